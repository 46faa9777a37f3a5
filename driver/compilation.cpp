#include "driver/compilation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/Path.h>

#include <algorithm>

#include "driver/errors.h"
#include "driver/run/c_environment.h"
#include "ir/diagnostics/diagnostic.h"

namespace sluice {

namespace {

std::string only_for_calling(const std::string &pipeline) {
  return fmt::format(
      "'{}' is only for calling, since a type, a constant or a shape is left open; write a "
      "pipeline that calls it",
      pipeline);
}

}  // namespace

Compilation::Compilation(SourceFile source, std::vector<std::string> only, Dump dump,
                         SourceOptions options)
    : source_(std::make_unique<SourceFile>(std::move(source))),
      only_(std::move(only)),
      dump_(std::move(dump)),
      options_(std::move(options)),
      analysed_(analyse(check(options_.is_for_hexagon), dump_)) {}

Program Compilation::check(bool is_for_hexagon) const {
  SearchOptions search = search_options(options_.include_folders, is_for_hexagon);
  search.replacements = options_.replacements;
  Program program = check_source(*source_, search);
  program.is_strict = options_.is_strict;
  program.has_hvx_floats = options_.hexagon != "v66";
  std::vector<Pipeline> &pipelines = program.pipelines;
  if (pipelines.empty())
    throw InputError(Code::NoPipeline, Span{source_.get()},
                     program.only_for_calling.empty()
                         ? "this file has no pipeline"
                         : only_for_calling(program.only_for_calling[0]));
  std::vector<std::string> names;
  names.reserve(pipelines.size());
  for (const Pipeline &each : pipelines) names.push_back(each.name);
  for (const std::string &name : only_) {
    if (std::ranges::count(program.only_for_calling, name) != 0)
      throw UsageError(only_for_calling(name));
    if (std::ranges::count(names, name) == 0)
      throw UsageError(fmt::format("{} has no pipeline '{}'; it has {}", source_->path, name,
                                   fmt::join(names, ", ")),
                       closest_name(name, names));
  }
  std::erase_if(pipelines, [&](const Pipeline &each) {
    return !only_.empty() && std::ranges::count(only_, each.name) == 0;
  });
  return program;
}

const Analysed &Compilation::analysed_for(const Target &target) const {
  const bool is_for_hexagon = target.id == Target::Id::Hvx;
  if (as_written().c_code.headers.empty() || is_for_hexagon == options_.is_for_hexagon)
    return analysed_;
  if (!other_analysed_) other_analysed_ = analyse(check(is_for_hexagon), dump_);
  return *other_analysed_;
}

Planned Compilation::plan(const Target &target) const {
  return sluice::plan(analysed_for(target), target, dump_);
}

Module Compilation::lower(const Target &target) const {
  return sluice::lower(plan(target), target, dump_);
}

EmitOptions Compilation::emit_options() const {
  const llvm::StringRef stem = llvm::sys::path::stem(source_->path);
  if (stem.find_first_of("\"\\\r\n") != llvm::StringRef::npos || stem.contains("?\?")) {
    throw InputError(source_->path,
                     "C cannot #include a header named after this file; take the quotes, "
                     "backslashes, line breaks or ?? out of its name");
  }
  for (const std::string_view taken :
       {"sluice", "sluice_c", "sluice_cuda", "sluice_opencl", "sluice_hvx", "sluice_rpc",
        "sluice_rpc_cpu", "sluice_rpc_dsp", "sluice_rpc_qurt"}) {
    if (stem.equals_insensitive(taken))
      throw InputError(
          source_->path,
          fmt::format("its header would replace the runtime's {}.h; rename this file", taken));
  }
  return {stem.str()};
}

}  // namespace sluice
