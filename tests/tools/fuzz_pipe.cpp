// For libFuzzer: any text is refused with a diagnostic, or formats stably and compiles.
#include <llvm/ADT/StringRef.h>

#include "driver/compilation.h"
#include "frontend/syntax/formatter.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  using namespace sluice;
  const SourceFile source{"fuzzed.pipe", {data, size}};
  try {
    const std::string formatted = format_source(source);
    if (format_source({source.path, formatted}) != formatted) std::abort();
    // These would open whatever path a mutation spells.
    if (llvm::StringRef(source.text).contains('"')) return 0;
    const Compilation compilation(source);
    const Target &target = targets[size % targets.size()];
    emit(compilation.lower(target), target, compilation.emit_options());
  } catch (const InputError &) {
    return 0;
  }
  return 0;
}
