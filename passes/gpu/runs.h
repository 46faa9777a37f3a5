// A GPU thread takes a run of neighbouring columns at once. It loads what the run reads into
// registers, in vectors, and its points then slide along those.
#pragma once

#include "passes/analysis/offsets.h"

namespace sluice {

/// An access to memory whose points lie side by side.
struct MemoryRun {
  /// With its border, as the step has it.
  Expr value;
  /// What that comes to wherever all of `tests`, which are Inside nodes, hold.
  Expr load;
  Exprs tests;
  /// The index that follows the column. Only a pixel's channel can come after it.
  size_t axis = 0;
  int64_t channels = 1;
};

/// Whether an index is the same at every point of a run.
bool is_same_for_run(const Step &step, const Expr &e);
/// The Load in `e`, if `e` is no more than that and its border.
Expr bordered_load(const Expr &e);
/// `access`, a bordered load or a Load that stands for a store, as a run of `step`.
std::optional<MemoryRun> memory_run(const Program &program, const Step &step, const Expr &access);
/// The element that each point of the output step stores to in each array, as a Load.
Exprs stored_elements(const Program &program, const Group &group);

struct RunReplacer {
  std::function<Expr(const MemoryRun &)> in_memory;
  /// Gets a Read of a staged tile, and how its column moves.
  std::function<Expr(const Expr &, const Offset &)> in_tile;
};
/// `value` with each read that can be loaded for a whole run replaced.
Expr replace_runs(const Program &program, const Plan &plan, const Group &group, const Step &step,
                  const Expr &value, const RunReplacer &replacer);

/// How many elements of a staged tile a run loads at once, where its column moves by `offset`.
int64_t piece_of(int64_t run, const Offset &offset, Type type);

/// What a step needs if it is to go in runs.
struct RunNeeds {
  /// The bytes of its widest element.
  int widest = 1;
  /// The run must be at least this long.
  int64_t least = 2;
  bool reads_memory = false;
};
/// Nothing if the step goes better one column at a time.
std::optional<RunNeeds> run_needs(const Program &program, const Plan &plan, const Group &group,
                                  const Step &step);

}  // namespace sluice
