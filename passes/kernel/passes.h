// Passes from kernels to kernels, which legalise and tidy. passes/phases.cpp gives their order.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// On `opencl`, passes uploaded tables to the imported functions that read them.
void pass_imported_tables(Module &module, const Target &target);
/// Declares once each extent that takes a kernel several steps to work out.
void name_long_extents(Module &module, const Target &target);
/// Declares once each index that a border maps, where several reads use it.
void name_border_indices(Module &module, const Target &target);
/// Rewrites the operations that C defines differently, or not at all.
void legalize(Module &module, const Target &target);
/// Declares the source's constants by name, and drops whatever is not used.
void tidy_kernels(Module &module, const Target &target);
/// Throws InputError for a kernel that still needs more arguments than a launch can pass.
void check_arguments(Module &module, const Target &target);
/// Does without the constants whose names are taken, where it can.
void drop_namesakes(Module &module, const Target &target);
/// Names the parts of an expression that would nest too deeply for a C compiler.
void split_deep_expressions(Module &module, const Target &target);
/// Moves each scope that has a name into a function.
void outline_scopes(Module &module, const Target &target);
/// Makes a function of a stage that is computed at many points in one place.
void share_values(Module &module, const Target &target);
/// Makes one function of steps that differ only in their arrays and their sizes.
void share_steps(Module &module, const Target &target);
/// On `opencl`, declares a tile that a function gets whole as one row.
void flatten_tiles(Module &module, const Target &target);
void outline_procedures(Module &module, const Target &target);
/// Keeps one of the subroutines that are alike.
void share_subroutines(Module &module, const Target &target);
/// Gives kernels that differ only in their arrays and sizes one body.
void share_kernels(Module &module, const Target &target);

}  // namespace sluice
