#include "frontend/frontend.h"

#include <llvm/ADT/STLExtras.h>

#include "frontend/check_pipeline.h"
#include "frontend/functions/calls.h"
#include "frontend/records.h"
#include "frontend/schedules.h"

namespace sluice {
namespace {

void check_definitions(const ast::File &source, FileScope &file) {
  for (const ast::Definition &constant : source.constants) file.find(constant.name);
  for (const ast::Definition &type : source.types) file.find(type.name);
  for (const ast::Function &function : source.functions) check_function(function, file);
  for (const ast::Record &record : source.records)
    file.faults().attempt(
        [&] { members_of(record.name.text, file.imported_type(record.name), file); });
  for (const ast::Schedule &schedule : source.schedules) check_schedule_head(schedule, file);
}

}  // namespace

Program check_source(const SourceFile &file, const SearchOptions &options) {
  const Sources sources = load_sources(file, options);
  Program program{.libraries = sources.libraries, .replacements = sources.replacements};
  Faults faults;
  FileScope names(sources, options, program, faults);
  // Of the standard library, only what is used is checked.
  std::vector<const ast::File *> own{&sources.files.front()};
  for (const auto &[library, parsed] :
       llvm::zip(sources.libraries, llvm::drop_begin(sources.files))) {
    if (!library->is_standard) own.push_back(&parsed);
  }
  for (const ast::File *source : own) check_definitions(*source, names);
  size_t host_calls = 0;
  const auto check = [&](const ast::Pipeline &source) {
    const size_t first_array = program.arrays.size();
    const size_t failures = faults.failures();
    CheckedPipeline checked;
    faults.attempt([&] { checked = check_pipeline(source, names, host_calls); });
    // A faulty statement leaves out the array that a schedule may name.
    if (faults.failures() == failures && !names.is_faulty(source.name))
      add_schedules(sources, names, first_array, checked);
    return std::move(checked.pipeline);
  };
  for (const ast::Pipeline &source : own[0]->pipelines) {
    if (source.is_generic())
      program.only_for_calling.push_back(source.name.text);
    else
      program.pipelines.push_back(check(source));
  }
  // A library's pipelines are checked for their faults, and leave nothing in the result.
  Program result = program;
  for (const ast::File *library : llvm::drop_begin(own)) {
    for (const ast::Pipeline &source : library->pipelines) {
      if (!source.is_generic()) check(source);
    }
  }
  faults.throw_if_any();
  return result;
}

}  // namespace sluice
