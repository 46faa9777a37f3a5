// The exported functions as Fortran sees them.
#pragma once

#include "emit/emit.h"

namespace sluice {

/// A module that binds the pipelines' C functions.
/// Throws InputError for a pipeline that Fortran cannot call.
GeneratedFile emit_fortran(const Module &module, const EmitOptions &options);

/// The two files of the runtime's module.
std::vector<GeneratedFile> fortran_runtime_files();

/// The text of a file in emit/bindings/fortran_runtime/.
std::string_view fortran_runtime_file(std::string_view name);

}  // namespace sluice
