// Which reductions a GPU's threads would do well to share.
#pragma once

#include <functional>

#include "ir/nest.h"
#include "ir/program.h"
#include "ir/target.h"

namespace sluice {

/// The axis that a reduction would become.
struct SharedRange {
  Expr length;
  /// Whether neighbouring points, and not neighbouring terms, are side by side in memory.
  bool runs_down = false;
};

using SharedReplacer =
    std::function<Expr(const Expr &reduction, const SharedRange &range, const std::string &name)>;

/// Replaces the suitable reductions that are computed whenever `e` is. `name` is a Let's.
Expr replace_suitable(const Program &program, const Expr &e, const std::vector<Var> &point,
                      const SharedReplacer &replacement, const std::string &name);
/// For the stage's first reduction that threads would share.
std::optional<SharedRange> shared_range_of(const Program &program, const Array &stage);
/// Whether a Reduce node over a constant range goes along the whole of an array's rows.
bool spans_short_rows(const Program &program, const Expr &reduction);
/// What a reduction combines at the `position`th value of its first range.
Expr term_at(const Expr &e, const Expr &position);

/// Whether the scalar only combines a stage of terms, which their kernel is to do.
bool is_grand_total(const Program &program, const Array &scalar);
/// Whether the group's kernel has such terms among its outputs.
bool has_terms(const Program &program, const Group &group);

/// Whether a Reduce node combines the totals of rows in a way that atomics can.
bool suits_atomics(const Program &program, const Expr &reduction, const Target &target);
/// For a scalar that is such a reduction, and starts at 0 in 32 bits or more: its terms, as a
/// stage.
std::optional<Array> atomic_terms(const Program &program, const Array &stage, const Target &target);

}  // namespace sluice
