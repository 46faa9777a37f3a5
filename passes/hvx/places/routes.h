// The instructions that move the bytes of one vector to given lanes.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/target.h"

namespace sluice::hvx {

/// For each byte of the result: the byte that it comes from, or `unused`.
using ByteMap = std::array<int, hvx_vector_bytes>;
constexpr int unused = -1;

struct Hop {
  /// A function of the vector and the control, which ignores the top bit of each byte of that.
  std::string_view function;
  std::array<uint8_t, hvx_vector_bytes> control{};
};

/// As few hops as will do, and none if each byte is in its place.
std::vector<Hop> route_for(const ByteMap &map);

}  // namespace sluice::hvx
