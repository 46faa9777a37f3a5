// What --in, --out and --link mean for a pipeline.
#pragma once

#include "driver/commands.h"
#include "driver/run/c_environment.h"
#include "driver/run/call.h"

namespace sluice {

/// Throws UsageError for an --in or an --out that the pipeline has no parameter for.
void require_known_names(const Pipeline &pipeline, const Options &options);
/// Reads every --in but those of imported types.
std::map<std::string, Tensor> read_inputs(const Pipeline &pipeline, const Options &options);
Linkage read_linkage(const Pipeline &pipeline, const Options &options);

/// For a command that makes up its own arrays.
EntryValues given_scalars(const Pipeline &pipeline, const Options &options);

}  // namespace sluice
