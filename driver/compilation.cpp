#include "driver/compilation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/Path.h>

#include <algorithm>

#include "driver/errors.h"
#include "frontend/frontend.h"
#include "passes/passes.h"

namespace sluice {

Compilation::Compilation(SourceFile source, const std::vector<std::string> &only,
                         std::ostream *dump)
    : source_(std::make_unique<SourceFile>(std::move(source))),
      as_written_(check_source(*source_)),
      dump_(dump) {
  std::vector<Pipeline> &pipelines = as_written_.pipelines;
  if (pipelines.empty()) throw InputError(Span{source_.get()}, "this file has no pipeline");
  std::vector<std::string> names;
  names.reserve(pipelines.size());
  for (const Pipeline &each : pipelines) names.push_back(each.name);
  for (const std::string &name : only) {
    if (std::ranges::count(names, name) == 0)
      throw UsageError(fmt::format("{} has no pipeline '{}'; it has {}", source_->path, name,
                                   fmt::join(names, ", ")));
  }
  std::erase_if(pipelines, [&](const Pipeline &each) {
    return !only.empty() && std::ranges::count(only, each.name) == 0;
  });
  analyzed_ = analyze(as_written_, dump_);
}

Module Compilation::lower(const Target &target) const {
  return compile_for(analyzed_, target, dump_);
}

EmitOptions Compilation::emit_options() const {
  const llvm::StringRef stem = llvm::sys::path::stem(source_->path);
  if (stem.find_first_of("\"\\\r\n") != llvm::StringRef::npos || stem.contains("?\?")) {
    throw InputError(source_->path,
                     "C cannot #include a header named after this file; take the quotes, "
                     "backslashes, line breaks or ?? out of its name");
  }
  for (const std::string_view taken :
       {"sluice", "sluice_c", "sluice_cuda", "sluice_opencl", "sluice_hvx"}) {
    if (stem.equals_insensitive(taken))
      throw InputError(
          source_->path,
          fmt::format("its header would replace the runtime's {}.h; rename this file", taken));
  }
  return {stem.str()};
}

}  // namespace sluice
