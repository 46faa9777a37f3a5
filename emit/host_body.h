// A pipeline's body as host code: loops, copies, launches and calls.
#pragma once

#include "emit/host_text.h"

namespace sluice {

void write_body(HostText &out);

}  // namespace sluice
