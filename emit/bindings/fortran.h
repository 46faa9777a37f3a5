// The exported functions as Fortran sees them.
#pragma once

#include "emit/emit.h"

namespace sluice {

/// A module that binds the pipelines' C functions, and the two files of the runtime's module.
/// Throws InputError for a pipeline that Fortran cannot call.
std::vector<GeneratedFile> emit_fortran(const Module &module, const EmitOptions &options);

/// The text of a file in emit/bindings/fortran_runtime/.
std::string_view fortran_runtime_file(std::string_view name);

}  // namespace sluice
