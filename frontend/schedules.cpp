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

Directive check_line(const ast::ScheduleLine &line, const std::vector<std::string> &arrays,
                     const std::string &pipeline, FileScope &file) {
  const auto array_named = [&](const ast::Name &name) {
    if (!llvm::is_contained(arrays, name.text))
      throw InputError(error_at(Code::UnknownName, name.span,
                                fmt::format("'{}' has no array '{}'", pipeline, name.text))
                           .suggest(name.text, arrays));
    return name.text;
  };
  Directive directive{.kind = line.kind, .array = array_named(line.array), .span = line.span};
  if (line.consumer) directive.consumer = array_named(*line.consumer);
  for (const auto &[i, axis] : llvm::enumerate(line.axes)) {
    const auto earlier = std::ranges::find(directive.axes, axis.text, &Directive::Axis::name);
    if (earlier != directive.axes.end())
      throw InputError(
          error_at(Code::DuplicateName, axis.span, fmt::format("'{}' is named twice", axis.text))
              .label(earlier->span, "first named here"));
    directive.axes.push_back(
        {axis.text, axis.span, line.extents.empty() ? 0 : tile_extent(line.extents[i], file)});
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

void add_schedule(const ast::Schedule &schedule, FileScope &file, size_t first_array,
                  Pipeline &pipeline) {
  std::vector<std::string> arrays;
  for (const Array &array : std::span(file.program().arrays).subspan(first_array))
    arrays.push_back(array.name);
  for (const ast::ScheduleLine &line : schedule.lines) {
    file.faults().attempt([&] {
      Directive directive = check_line(line, arrays, pipeline.name, file);
      for (const ast::Name &target : schedule.targets) directive.targets.push_back(target.text);
      pipeline.schedule.push_back(std::move(directive));
    });
  }
}

}  // namespace sluice
