#include "frontend/schedules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "frontend/entry_values.h"
#include "frontend/scope.h"
#include "ir/target.h"

namespace sluice {
namespace {

/// Small enough that no index of a tile leaves i32.
constexpr int64_t longest_tile = 1 << 16;

int64_t tile_extent(const ast::Expr &e, FileScope &file) {
  const std::optional<int64_t> extent =
      as_integer(expand(file.program(), Scope(file).position(e, "a tile's extent")));
  if (!extent || *extent < 1 || *extent > longest_tile)
    throw InputError(Code::BadTile, e.span,
                     fmt::format("a tile's extent must be a constant from 1 to {}", longest_tile));
  return *extent;
}

ArrayName array_named(const ast::ScheduledArray &written, std::span<const Array> arrays,
                      const std::string &pipeline, FileScope &file) {
  const ast::Name &name = written.name;
  std::vector<std::string> names;
  int assignments = 0;
  for (const Array &array : arrays) {
    names.push_back(array.name);
    if (array.name == name.text) assignments = std::max(assignments, array.assignment);
  }
  if (!may_be_scheduled(name.text, names))
    throw InputError(error_at(Code::UnknownName, name.span,
                              fmt::format("'{}' has no array '{}'", pipeline, name.text))
                         .suggest(name.text, names));
  if (!written.assignment) return {name.text};
  const int64_t number =
      as_integer(expand(file.program(),
                        Scope(file).position(*written.assignment, "an assignment's number")))
          .value_or(0);
  if (number < 1 || number > assignments)
    throw InputError(Code::UnknownName, written.assignment->span,
                     fmt::format("'{}' has {} assignment{}, counted from 1", name.text, assignments,
                                 assignments == 1 ? "" : "s"));
  return {name.text, static_cast<int>(number)};
}

Directive check_line(const ast::ScheduleLine &line, std::span<const Array> arrays,
                     const std::string &pipeline, FileScope &file) {
  Directive directive{.kind = line.kind,
                      .array = array_named(line.array, arrays, pipeline, file),
                      .span = line.span};
  if (line.kernel) directive.kernel = array_named(*line.kernel, arrays, pipeline, file);
  for (const auto &[i, axis] : llvm::enumerate(line.axes)) {
    const auto earlier = std::ranges::find(directive.axes, axis.text, &Directive::Axis::name);
    if (earlier != directive.axes.end())
      throw InputError(
          error_at(Code::DuplicateName, axis.span, fmt::format("'{}' is named twice", axis.text))
              .label(earlier->span, "first named here"));
    directive.axes.push_back(
        {axis.text, axis.span, line.extents.empty() ? 0 : tile_extent(line.extents[i], file)});
    if (!line.mappings.empty()) directive.axes.back().mapping = line.mappings[i];
  }
  return directive;
}

}  // namespace

void check_schedule_head(const ast::Schedule &schedule, FileScope &file) {
  const ast::Name &name = schedule.pipeline;
  if (std::get_if<PipelineSymbol>(file.find(name)) == nullptr && !file.is_faulty(name))
    file.faults().add(
        error_at(Code::UnknownName, name.span, fmt::format("unknown pipeline '{}'", name.text))
            .suggest(name.text, file.pipeline_names()));
  const std::vector<std::string> known{"c", "cuda", "hvx", "opencl"};
  for (const ast::Name &target : schedule.targets) {
    if (target_named(target.text) == nullptr)
      file.faults().add(error_at(Code::UnknownTarget, target.span,
                                 fmt::format("unknown target '{}'; the targets are {}", target.text,
                                             fmt::join(known, ", ")))
                            .suggest(target.text, known));
  }
}

void number_assignments(Program &program, const Pipeline &pipeline) {
  std::map<std::string, int> counts;
  for (const ArrayId id : definitions_in(pipeline.body)) {
    Array &array = program[id];
    // The zeros that an array starts as are no assignment.
    if (array.base || !equal(array.definition, integer(0, array.type)))
      array.assignment = ++counts[array.name];
  }
}

void add_schedule(const ast::Schedule &schedule, FileScope &file, size_t first_array,
                  Pipeline &pipeline) {
  const std::vector<Array> arrays(
      file.program().arrays.begin() + static_cast<ptrdiff_t>(first_array),
      file.program().arrays.end());
  const size_t block = pipeline.schedule.empty() ? 0 : pipeline.schedule.back().block + 1;
  for (const ast::ScheduleLine &line : schedule.lines) {
    file.faults().attempt([&] {
      Directive directive = check_line(line, arrays, pipeline.name, file);
      directive.block = block;
      for (const ast::Name &target : schedule.targets) directive.targets.push_back(target.text);
      pipeline.schedule.push_back(std::move(directive));
    });
  }
}

}  // namespace sluice
