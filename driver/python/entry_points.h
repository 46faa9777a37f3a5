// What a library tells the Python package of its pipelines. The other end is
// python/sluice/_parameters.py.
#pragma once

#include "emit/emit.h"

namespace sluice {

/// C that defines `sl_python_description`, which is JSON, and for the pipeline number N:
/// `sl_python_pipeline_N`, which calls it, `sl_python_shapes_N`, which gives its parameters'
/// extents, and `sl_python_bytes_N`, the sizes of its imported types.
std::string python_entry_points(const Module &module, const EmitOptions &options);

}  // namespace sluice
