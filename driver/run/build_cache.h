// Objects that `run` and `verify` have built before, kept in the user's cache folder.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "driver/files.h"
#include "driver/process.h"

namespace sluice {

/// Makes the file `output`, by calling `build` unless `compiler` has made it from the same text
/// before. `source` is in `folder`, and may include only the system's headers, and those that lie
/// beside it or below it.
void build_once(const TemporaryFolder &folder, const Command &compiler, const std::string &source,
                const std::string &output, llvm::function_ref<void()> build);

}  // namespace sluice
