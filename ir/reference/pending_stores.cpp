#include "ir/reference/pending_stores.h"

#include <unordered_map>
#include <unordered_set>

#include "ir/reference/totals.h"

namespace sluice {

void PendingStores::add(int64_t offset, const Estimate &value, Makers makers) {
  entries_.push_back({offset, value.value, makers, value.is_exact});
  if (!value.is_exact) estimates_.push_back(value);
}

template <class Visitor>
void PendingStores::for_each(const Visitor &visitor) const {
  auto estimate = estimates_.begin();
  for (const Entry &entry : entries_)
    visitor(entry, entry.is_exact ? Estimate{entry.value} : *estimate++);
}

void PendingStores::make_in(EstimateTensor &target) const {
  if (store_.reduction == Reduction::Each) return assign_in(target);
  combine_in(target);
}

void PendingStores::assign_in(EstimateTensor &target) const {
  // Where a scatter's points meet, any one of them may win.
  const bool may_meet = store_.op == Op::Scatter && arithmetic_.has_bounds();
  std::unordered_set<int64_t> written;
  for_each([&](const Entry &entry, const Estimate &value) {
    const bool is_rival = may_meet && !written.insert(entry.offset).second;
    if (entry.makers == Makers::All && !is_rival) return target.set_estimate(entry.offset, value);
    const Estimate old = target.estimate_at(entry.offset);
    target.set_estimate(entry.offset, entry.makers == Makers::Others
                                          ? arithmetic_.either(target.type, old, value)
                                          : arithmetic_.either(target.type, value, old));
  });
}

void PendingStores::combine_in(EstimateTensor &target) const {
  const Reduction reduction = store_.reduction;
  const bool depends_on_order = arithmetic_.has_bounds() && is_float(target.type) &&
                                is_float(type_) &&
                                (reduction == Reduction::Sum || reduction == Reduction::Prod);
  std::unordered_map<int64_t, UnorderedTotal> totals;
  for_each([&](const Entry &entry, const Estimate &value) {
    const Estimate old = target.estimate_at(entry.offset);
    const auto combined = [&](const Estimate &term) {
      const std::array pair{arithmetic_.convert(type_, target.type, old), term};
      return arithmetic_.convert(target.type, type_,
                                 arithmetic_.apply(combiner_of(reduction), type_, type_, pair));
    };
    const auto or_else = [&](Type type, const Estimate &made, const Estimate &unmade) {
      return entry.makers == Makers::All          ? made
             : entry.makers == Makers::SomeAndRef ? arithmetic_.either(type, made, unmade)
                                                  : arithmetic_.either(type, unmade, made);
    };
    target.set_estimate(entry.offset, or_else(target.type, combined(value), old));
    if (!depends_on_order) return;
    const auto [total, is_new] =
        totals.try_emplace(entry.offset, reduction, std::min(type_, target.type));
    if (is_new) total->second.add(arithmetic_, old);
    total->second.add(arithmetic_, or_else(type_, value, {identity_of(reduction, type_)}));
  });
  for (const auto &[offset, total] : totals) {
    Estimate estimate = total.around(arithmetic_, target.get(offset));
    arithmetic_.narrow(target.type, estimate);
    target.set_estimate(offset, estimate);
  }
}

}  // namespace sluice
