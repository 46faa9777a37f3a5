// With no runtime, a file carries the few helpers that it uses.
#pragma once

#include <string>
#include <vector>

namespace sluice {

/// The definitions in those runtime headers that `code` reaches, as a linker would pick them. A
/// header must come after those that it uses.
std::string helpers_for(const std::string &code, const std::vector<std::string_view> &headers);

}  // namespace sluice
