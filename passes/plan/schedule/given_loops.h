// What a schedule asks of a kernel and its loops.
#pragma once

#include "ir/nest.h"

namespace sluice {

/// The first such line for `array` that holds in `group`, or null.
const Directive *line_in(const Program &program, const Schedule &schedule, Directive::Kind kind,
                         const Array &array, const Group &group);
/// The same for a `stage` or a `ring`.
const Directive *staging_line(const Program &program, const Schedule &schedule, const Array &array,
                              const Group &group);
/// The group's steps that hold the array in fast memory.
std::vector<const Step *> steps_holding(const Program &program, const Group &group,
                                        const ArrayName &name);
/// Whether a line names one of the array's indices, other than for a tile of the last two.
bool shapes_loops(const Schedule &schedule, const Array &array);
/// Whether the kernel has its output's last two axes as its tile, and no more loops than that.
bool has_natural_order(const Group &group);

/// What the lines for an array ask of one of its indices.
struct GivenAxis {
  /// The lines that name it, or null.
  const Directive *tile = nullptr;
  const Directive *split = nullptr;
  const Directive *map = nullptr;
  const Directive *march = nullptr;
  int64_t tile_extent = 0;
  /// How many neighbours one thread takes.
  int64_t share = 0;
  std::optional<Mapping> mapping;
};
GivenAxis given_axis(const Program &program, const Schedule &schedule, const Array &array,
                     const std::string &index, const Target &target);
/// The same for the output's axis with this role, from the lines for all that `group` writes.
GivenAxis given_axis(const Program &program, const Schedule &schedule, const Group &group,
                     StepAxis::Role role, const Target &target);
/// The first such line for an array that `group` writes, or null.
const Directive *line_for_kernel(const Program &program, const Schedule &schedule,
                                 Directive::Kind kind, const Group &group);
/// The output's axis that `array`, which `group` writes, has this name for. May be null.
const StepAxis *axis_named(const Group &group, const Array &array, const std::string &name);

/// The positions of `indices`, from the outermost loop to the innermost.
std::vector<size_t> loop_order(const Schedule &schedule, const Array &array,
                               const std::vector<Var> &indices);
/// Gives `group`, which writes `array`, the extents that the schedule asks for.
void take_given_tile(const Program &program, const Schedule &schedule, const Array &array,
                     const Target &target, Group &group);

}  // namespace sluice
