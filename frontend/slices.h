// The part of a variable that an argument names, and copies from it and back.
#pragma once

#include "frontend/builder.h"

namespace sluice {

struct Slice {
  struct Axis {
    /// With no variable. A fixed axis has one point.
    ReductionRange range;
    /// A fixed axis is not one of the slice's own.
    bool is_fixed = false;
  };

  ast::Name name;
  /// Empty for the whole variable.
  std::vector<Axis> axes;
  Span span;
  /// Whether it is of the f64 form of a float with no width.
  bool is_wide = false;

  [[nodiscard]] bool is_whole() const { return axes.empty(); }
  /// The latest version of the variable.
  [[nodiscard]] ArraySymbol symbol(Scope &scope) const {
    const auto &found = std::get<ArraySymbol>(scope.resolve(name));
    return is_wide && found.wide ? ArraySymbol{*found.wide} : found;
  }
};

/// None unless `e` is a shaped array or a scalar variable, or part of one.
std::optional<Slice> slice_in(const ast::Expr &e, Scope &scope);
/// How many values a range has. Throws unless that is an entry value.
Expr extent_of(const ReductionRange &range, const Program &program, const Span &span);
/// Throws unless the extents are entry values.
Exprs shape_of(const Slice &slice, Scope &scope, Builder &builder);
/// A condition under which two slices of one variable share no element. It is an entry value.
Expr are_disjoint(const Slice &a, const Slice &b, const Program &program);

/// Defines `copy`, which has the slice's shape, as that part of `from`.
ArrayId define_slice(Array copy, const Slice &slice, ArrayId from, Builder &builder);
/// Defines the version after `base`, which has `from` in place of the slice.
ArrayId replace_slice(ArrayId base, const Slice &slice, ArrayId from, Builder &builder);

}  // namespace sluice
