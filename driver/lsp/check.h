// What the compiler finds in an open file.
#pragma once

#include "driver/compilation.h"
#include "driver/lsp/child.h"
#include "frontend/frontend.h"

namespace sluice::lsp {

SearchOptions search_for(const SourceOptions &options, const Target &target);

/// Sends `diagnostics` and `facts` once the file is checked, and again once it is planned, which
/// takes longer.
void check_file(const SourceFile &file, const SourceOptions &options, const Target &target,
                const Child::Send &send);

}  // namespace sluice::lsp
