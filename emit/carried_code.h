// Imported C functions and tables, rewritten for a device that cannot include their headers.
#pragma once

#include "emit/c_printer.h"

namespace sluice {

/// The definitions that the module's kernels and routines use. Their names, which start with
/// `prefix`, are claimed at file scope and given to `printer`.
std::string carry_c_code(const Module &module, const Dialect &dialect, const std::string &prefix,
                         Namer &namer, CPrinter &printer, Helpers &helpers);

}  // namespace sluice
