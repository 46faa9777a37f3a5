#include "ir/bound.h"

#include <algorithm>

namespace sluice {

size_t Bound::longest() const {
  return static_cast<size_t>(std::ranges::max_element(nanoseconds) - nanoseconds.begin());
}

Bound bound_of(std::span<const Effort> efforts, llvm::function_ref<double(const Expr &)> count_of) {
  using enum Effort::Kind;
  Bound bound;
  for (const Effort &effort : efforts) {
    double total = effort.amount;
    for (const Expr &count : effort.counts) total *= std::max(count_of(count), 0.0);
    (effort.kind == Fill ? bound.fill : bound.nanoseconds.at(static_cast<size_t>(effort.kind))) +=
        total;
  }
  bound.fill = std::min(bound.fill, 1.0);
  for (const Effort::Kind kind : {Memory, Accesses, Arithmetic}) {
    double &time = bound.nanoseconds.at(static_cast<size_t>(kind));
    time = bound.fill > 0 ? time / bound.fill : 0;
  }
  return bound;
}

}  // namespace sluice
