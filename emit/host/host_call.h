// A call of an imported C function.
#pragma once

#include "emit/host/host_text.h"

namespace sluice {

/// Lends the callee its arrays, and takes back those that it may have written.
/// Declares what an array argument needs, adds to what must follow the call, and returns its text.
using Lender = std::function<std::string(const HostArgument &argument, std::string &ending)>;

/// With no `lender`, the runtime lends the arrays.
void write_call(const HostCall &call, HostText &out, const Lender &lender = nullptr);

}  // namespace sluice
