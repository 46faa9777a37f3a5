#include "frontend/frontend.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <array>

#include "frontend/check_pipeline.h"
#include "frontend/records.h"

namespace sluice {
namespace {

void check_schedule(const ast::Schedule &schedule, FileScope &file) {
  constexpr std::array<std::string_view, 4> targets{"c", "cuda", "hvx", "opencl"};
  const ast::Name &name = schedule.pipeline;
  if (std::get_if<PipelineSymbol>(file.find(name)) == nullptr)
    throw InputError(name.span, fmt::format("unknown pipeline '{}'", name.text));
  for (const ast::Name &target : schedule.targets) {
    if (!llvm::is_contained(targets, target.text))
      throw InputError(target.span, fmt::format("unknown target '{}'; the targets are {}",
                                                target.text, fmt::join(targets, ", ")));
  }
  file.program().warnings.push_back(
      diagnostic(name.span, "warning",
                 "schedules are parsed but not applied yet, so this one changes nothing"));
}

void check_definitions(const ast::File &source, FileScope &file) {
  for (const ast::Definition &constant : source.constants) file.find(constant.name);
  for (const ast::Function &function : source.functions) file.find(function.name);
  for (const ast::Record &record : source.records)
    members_of(record.name.text, file.imported_type(record.name), file);
  for (const ast::Schedule &schedule : source.schedules) check_schedule(schedule, file);
}

}  // namespace

Program check_source(const SourceFile &file, const SearchOptions &options) {
  const Sources sources = load_sources(file, options);
  Program program{.libraries = sources.libraries};
  FileScope names(sources, options, program);
  for (const ast::File &source : sources.files) check_definitions(source, names);

  const ast::File &own = sources.files.front();
  const auto note = [&](const auto &source) {
    if (!source.comment.empty()) program.notes.push_back({source.name.text, source.comment});
  };
  std::ranges::for_each(own.constants, note);
  std::ranges::for_each(own.functions, note);
  size_t host_calls = 0;
  for (const ast::Pipeline &source : own.pipelines)
    program.pipelines.push_back(check_pipeline(source, names, host_calls));

  // A library's pipelines are checked for their faults, and leave nothing in the result.
  Program result = program;
  for (const ast::File &library : llvm::drop_begin(sources.files)) {
    for (const ast::Pipeline &source : library.pipelines) check_pipeline(source, names, host_calls);
  }
  return result;
}

}  // namespace sluice
