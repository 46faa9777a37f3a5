// The files that let a CPU call an `hvx` module on the DSP.
#pragma once

#include "emit/emit.h"

namespace sluice {

/// The IDL, the DSP's entry, the CPU's wrapper, and a copy of their runtime if the options ask for
/// one. They go beside what emit() gives for `hvx`. Throws InputError for a pipeline that cannot be
/// called remotely.
std::vector<GeneratedFile> emit_fastrpc(const Module &module, const EmitOptions &options);
std::vector<GeneratedFile> fastrpc_runtime_files();

}  // namespace sluice
