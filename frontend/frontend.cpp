#include "frontend/frontend.h"

#include <llvm/ADT/STLExtras.h>

#include "frontend/check_pipeline.h"
#include "frontend/records.h"
#include "frontend/schedules.h"

namespace sluice {
namespace {

void check_definitions(const ast::File &source, FileScope &file) {
  for (const ast::Definition &constant : source.constants) file.find(constant.name);
  for (const ast::Function &function : source.functions) file.find(function.name);
  for (const ast::Record &record : source.records)
    file.faults().attempt(
        [&] { members_of(record.name.text, file.imported_type(record.name), file); });
  for (const ast::Schedule &schedule : source.schedules) check_schedule_head(schedule, file);
}

}  // namespace

Program check_source(const SourceFile &file, const SearchOptions &options) {
  const Sources sources = load_sources(file, options);
  Program program{.libraries = sources.libraries};
  Faults faults;
  FileScope names(sources, options, program, faults);
  for (const ast::File &source : sources.files) check_definitions(source, names);

  const ast::File &own = sources.files.front();
  size_t host_calls = 0;
  const auto check = [&](const ast::Pipeline &source) {
    const size_t first_array = program.arrays.size();
    const size_t failures = faults.failures();
    Pipeline pipeline;
    faults.attempt([&] { pipeline = check_pipeline(source, names, host_calls); });
    // A faulty statement leaves out the array that a schedule may name.
    if (faults.failures() != failures || names.is_faulty(source.name)) return pipeline;
    number_assignments(program, pipeline);
    for (const ast::File &each : sources.files) {
      for (const ast::Schedule &schedule : each.schedules) {
        if (schedule.pipeline.text == pipeline.name)
          add_schedule(schedule, names, first_array, pipeline);
      }
    }
    return pipeline;
  };
  for (const ast::Pipeline &source : own.pipelines) program.pipelines.push_back(check(source));

  // A library's pipelines are checked for their faults, and leave nothing in the result.
  Program result = program;
  for (const ast::File &library : llvm::drop_begin(sources.files)) {
    for (const ast::Pipeline &source : library.pipelines) check(source);
  }
  faults.throw_if_any();
  return result;
}

}  // namespace sluice
