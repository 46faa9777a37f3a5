#include "driver/reference.h"

#include <llvm/Support/DynamicLibrary.h>

#include <cstdio>

#include "driver/errors.h"
#include "driver/glue.h"
#include "driver/toolchains.h"

namespace sluice {

Reference::Reference(const Program &program, const Linkage &linkage) : program_(program) {
  if (!calls_imported_c(program)) return;
  const TemporaryFolder folder;
  const std::string path =
      build_library(folder, thunk_source(program, linkage), program.c_code, linkage);
  // It stays loaded, since MPI ends only when the process does.
  std::string error;
  auto library = llvm::sys::DynamicLibrary::getPermanentLibrary(path.c_str(), &error);
  if (!library.isValid()) throw RunError("the imported C did not load: " + error);
  thunks_ = [library](const std::string &name) mutable {
    void *thunk = library.getAddressOfSymbol(("sl_thunk_" + name).c_str());
    if (thunk == nullptr) throw InternalError("there is no thunk for " + name);
    return reinterpret_cast<Thunk>(thunk);
  };
}

std::vector<Tensor> Reference::run(const Call &call) const {
  std::vector<Tensor> arguments = call.arguments;
  interpret(program_, program_.pipelines.back(), call.entry, arguments, thunks_);
  // What host calls printed comes before whatever the driver has to say.
  std::ignore = std::fflush(stdout);
  return arguments;
}

std::vector<std::vector<Tensor>> Reference::run(const std::vector<Call> &calls) const {
  std::vector<std::vector<Tensor>> results;
  results.reserve(calls.size());
  for (const Call &call : calls) results.push_back(run(call));
  return results;
}

}  // namespace sluice
