// A call of an imported C function.
#pragma once

#include "emit/host_text.h"

namespace sluice {

/// Lends the callee its arrays, and takes back those that it may have written.
void write_call(const HostCall &call, HostText &out);

}  // namespace sluice
