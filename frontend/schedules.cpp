#include "frontend/schedules.h"

#include <fmt/format.h>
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
    throw InputError(e.span,
                     fmt::format("a tile's extent must be a constant from 1 to {}", longest_tile));
  return *extent;
}

}  // namespace

void check_schedule_head(const ast::Schedule &schedule, FileScope &file) {
  const ast::Name &name = schedule.pipeline;
  if (std::get_if<PipelineSymbol>(file.find(name)) == nullptr)
    throw InputError(name.span, fmt::format("unknown pipeline '{}'", name.text));
  for (const ast::Name &target : schedule.targets) {
    if (target_named(target.text) == nullptr)
      throw InputError(
          target.span,
          fmt::format("unknown target '{}'; the targets are c, cuda, hvx, opencl", target.text));
  }
}

void add_schedule(const ast::Schedule &schedule, FileScope &file, size_t first_array,
                  Pipeline &pipeline) {
  const auto array_named = [&](const ast::Name &name) {
    const std::span arrays = std::span(file.program().arrays).subspan(first_array);
    if (std::ranges::count(arrays, name.text, &Array::name) == 0)
      throw InputError(name.span, fmt::format("'{}' has no array '{}'", pipeline.name, name.text));
    return name.text;
  };
  for (const ast::ScheduleLine &line : schedule.lines) {
    Directive directive{.kind = line.kind, .array = array_named(line.array), .span = line.span};
    if (line.consumer) directive.consumer = array_named(*line.consumer);
    for (const auto &[i, axis] : llvm::enumerate(line.axes)) {
      if (std::ranges::count(directive.axes, axis.text, &Directive::Axis::name) != 0)
        throw InputError(axis.span, fmt::format("'{}' is named twice", axis.text));
      directive.axes.push_back(
          {axis.text, axis.span, line.extents.empty() ? 0 : tile_extent(line.extents[i], file)});
    }
    for (const ast::Name &target : schedule.targets) directive.targets.push_back(target.text);
    pipeline.schedule.push_back(std::move(directive));
  }
}

}  // namespace sluice
