// The tests of sizes and scalars that come before a pipeline's work.
#pragma once

#include "emit/host/host_text.h"

namespace sluice {

/// In the pipeline's order. Neighbours share the conditions and messages that they have in common.
void write_entry_checks(HostText &out);

}  // namespace sluice
