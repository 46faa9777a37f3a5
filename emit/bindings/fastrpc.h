// The files that let a CPU call an `hvx` module on the DSP.
#pragma once

#include "emit/emit.h"

namespace sluice {

/// The IDL, the DSP's entry, the CPU's wrapper and their runtime headers. They go beside what
/// emit() gives for `hvx`. Throws InputError for a pipeline that cannot be called remotely.
std::vector<GeneratedFile> emit_fastrpc(const Module &module, const EmitOptions &options);

}  // namespace sluice
