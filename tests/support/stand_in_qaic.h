// Stands in for qaic, the Hexagon SDK's IDL compiler, on the little of IDL that Sluice writes.
#pragma once

#include "emit/emit.h"

namespace sluice::testing {

/// The header, the stub and the skeleton. Fails the test on any other IDL.
std::vector<GeneratedFile> compile_idl(const std::string &idl);

}  // namespace sluice::testing
