// The stores of one update, which `ref` makes once it has computed them all.
#pragma once

#include "ir/reference/arithmetic.h"

namespace sluice {

class PendingStores {
 public:
  /// `store` is a Store or a Scatter.
  PendingStores(const Node &store, Arithmetic &arithmetic)
      : store_(store), type_(store.args.back()->type), arithmetic_(arithmetic) {}

  /// Of the runs that rounding allows: whether all make a store, some with `ref`, or only others.
  enum class Makers : uint8_t { All, SomeAndRef, Others };
  void add(int64_t offset, const Estimate &value, Makers makers);

  void make_in(EstimateTensor &target) const;

 private:
  struct Entry {
    int64_t offset;
    Scalar value;
    Makers makers;
    bool is_exact;
  };

  void assign_in(EstimateTensor &target) const;
  void combine_in(EstimateTensor &target) const;
  template <class Visitor>
  void for_each(const Visitor &visitor) const;

  const Node &store_;
  Type type_;
  Arithmetic &arithmetic_;
  std::vector<Entry> entries_;
  /// For the entries that are not exact, in order.
  std::vector<Estimate> estimates_;
};

}  // namespace sluice
