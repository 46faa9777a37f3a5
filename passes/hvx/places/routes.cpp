#include "passes/hvx/places/routes.h"

#include <llvm/ADT/STLExtras.h>

#include <optional>
#include <set>

namespace sluice::hvx {
namespace {

constexpr unsigned stages = 7;

/// In each stage, a byte stays or takes the one at some distance. vdelta starts with a distance of
/// 64 and vrdelta with 1, so each byte has just one path, and no two may disagree on the way.
std::optional<Hop> through_network(const ByteMap &map, bool is_reverse) {
  Hop hop{is_reverse ? "Q6_V_vrdelta_VV" : "Q6_V_vdelta_VV"};
  std::array<unsigned, hvx_vector_bytes> settled{};
  for (const auto &[target, source] : llvm::enumerate(map)) {
    size_t place = target;
    for (unsigned stage = 0; stage < stages && source != unused; stage++) {
      const unsigned distance = 1U << (is_reverse ? stages - 1 - stage : stage);
      const unsigned crosses =
          static_cast<unsigned>(place ^ static_cast<size_t>(source)) & distance;
      if ((settled.at(place) & distance & (hop.control.at(place) ^ crosses)) != 0)
        return std::nullopt;
      settled.at(place) |= distance;
      hop.control.at(place) |= crosses;
      place ^= crosses;
    }
  }
  return hop;
}

std::optional<Hop> one_hop(const ByteMap &map) {
  const std::optional<Hop> forward = through_network(map, false);
  return forward ? forward : through_network(map, true);
}

}  // namespace

std::vector<Hop> route_for(const ByteMap &map) {
  if (const std::optional<Hop> hop = one_hop(map))
    return hop->control == Hop().control ? std::vector<Hop>() : std::vector{*hop};
  // Bytes that keep their order, or reverse it, can be packed together and then spread out.
  std::set<int> sources(map.begin(), map.end());
  sources.erase(unused);
  ByteMap packed;
  packed.fill(unused);
  std::ranges::copy(sources, packed.begin());
  ByteMap spread = map;
  for (int &source : spread) {
    if (source != unused)
      source = static_cast<int>(std::distance(sources.begin(), sources.find(source)));
  }
  const std::optional<Hop> first = one_hop(packed);
  const std::optional<Hop> second = one_hop(spread);
  if (first && second) return {*first, *second};
  Hop look_up{"sl_hvx_pick"};
  for (auto [control, source] : llvm::zip(look_up.control, map))
    control = static_cast<uint8_t>(std::max(source, 0));
  return {look_up};
}

}  // namespace sluice::hvx
