// Program, analyse, Analysed, plan, Planned, lower, Module. Each phase leaves its input as it was.
#pragma once

#include <ostream>

#include "ir/kernel.h"

namespace sluice {

/// Where the IR goes after each pass, if anywhere.
struct Dump {
  std::ostream *out = nullptr;
  /// If not empty, only after this pass.
  std::string pass;
};

/// A program with the range of each value, the region of each stage, and its checks on entry.
struct Analysed {
  Program program;
  /// Before any pass, with the schedules for all targets.
  Program written;
};

/// Throws InputError for a read that cannot be shown in range.
Analysed analyse(const Program &program, const Dump &dump = {});
/// Makes every decision. A line of a schedule comes into force only if the plan would break it
/// otherwise. Throws InputError for one that cannot be honoured.
Planned plan(const Analysed &analysed, const Target &target, const Dump &dump = {});
/// The same with exactly these lines in force, one list for each pipeline.
Planned plan_with(const Analysed &analysed, const std::vector<Schedule> &lines,
                  const Target &target, const Dump &dump = {});
Module lower(const Planned &planned, const Target &target, const Dump &dump = {});

/// Every pass that `Dump` can name, in order.
std::vector<std::string> pass_names();
/// Runs one pass from a program to a program. Returns false if there is none of that name.
bool run_alone(std::string_view pass, Program &program, const Target &target);

}  // namespace sluice
