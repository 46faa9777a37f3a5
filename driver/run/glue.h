// The C that joins the driver's untyped values to a pipeline, or to the functions that it imports.
#pragma once

#include "driver/run/c_environment.h"

namespace sluice {

/// Calls `function` with `sl_ctx`, and with `sl_values`, which has one address for each parameter.
std::string call_statements(const Pipeline &pipeline, const Linkage &linkage,
                            const std::string &function);

/// Defines what harness/sluice_harness.h expects of a pipeline. `function` is its exported name.
/// Throws UsageError if `linkage` lacks the value of a parameter.
std::string call_source(const CCode &code, const Pipeline &pipeline, const Linkage &linkage,
                        const std::string &header, const std::string &function,
                        const std::string &results_path, int64_t vtcm_bytes = 0);

/// Whether `ref` needs thunks to run the last pipeline.
bool calls_imported_c(const Program &program);
/// Defines `sl_thunk_NAME` for each thunk that the last pipeline needs, as
/// ir/reference/interpreter.h says.
std::string thunk_source(const Program &program, const Linkage &linkage);

}  // namespace sluice
