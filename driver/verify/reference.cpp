#include "driver/verify/reference.h"

#include <llvm/Support/DynamicLibrary.h>

#include <cstdio>
#include <regex>

#include "driver/errors.h"
#include "driver/run/glue.h"
#include "driver/run/toolchains.h"
#include "ir/reference/expectation.h"

namespace sluice {
namespace {

bool computes_with_floats(const CCode &code, const std::string &function) {
  static const std::regex floats(R"(\b(float|double|\d+\.\d*))");
  const auto definition = std::ranges::find(code.definitions, function, &CDefinition::name);
  return definition != code.definitions.end() &&
         (std::regex_search(definition->text, floats) ||
          std::ranges::any_of(definition->uses, [&](const std::string &used) {
            return computes_with_floats(code, used);
          }));
}

Thunks load_imported_c(const Program &program, const Linkage &linkage, const Command &flags) {
  const TemporaryFolder folder;
  const std::string path =
      build_library(folder, thunk_source(program, linkage), program.c_code, linkage, flags);
  // It stays loaded, since MPI ends only when the process does.
  std::string error;
  auto library = llvm::sys::DynamicLibrary::getPermanentLibrary(path.c_str(), &error);
  if (!library.isValid()) throw RunError("the imported C did not load: " + error);
  return [library](const std::string &name) mutable {
    void *thunk = library.getAddressOfSymbol(("sl_thunk_" + name).c_str());
    if (thunk == nullptr) throw InternalError("there is no thunk for " + name);
    return reinterpret_cast<Thunk>(thunk);
  };
}

}  // namespace

Reference::Reference(const Program &program, const Linkage &linkage) : program_(program) {
  if (!calls_imported_c(program)) return;
  thunks_ = load_imported_c(program, linkage, {});
  // Few programs need this second build, so it waits until one does.
  fused_thunks_ = [&program, linkage,
                   library = std::make_shared<Thunks>()](const std::string &name) -> Thunk {
    if (!computes_with_floats(program.c_code, name)) return nullptr;
    if (!*library)
      *library = load_imported_c(program, linkage, {"-O2", "-march=native", "-ffp-contract=fast"});
    return (*library)(name);
  };
}

std::vector<Tensor> Reference::run(const Call &call) const {
  std::vector<Tensor> arguments = call.arguments;
  interpret(program_, program_.pipelines.back(), call.entry, arguments, thunks_);
  // What host calls printed comes before whatever the driver has to say.
  std::ignore = std::fflush(stdout);
  return arguments;
}

Expectation Reference::expect(const Call &call, int64_t max_steps) const {
  Expectation expected = sluice::expect(program_, program_.pipelines.back(), call.entry,
                                        call.arguments, thunks_, fused_thunks_, max_steps);
  std::ignore = std::fflush(stdout);
  return expected;
}

std::vector<Expectation> Reference::expect(const std::vector<Call> &calls) const {
  std::vector<Expectation> results;
  results.reserve(calls.size());
  for (const Call &call : calls) results.push_back(expect(call));
  return results;
}

}  // namespace sluice
