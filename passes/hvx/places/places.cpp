#include "passes/hvx/places/places.h"

namespace sluice::hvx {

Exprs Places::remembered(const Expr &key, bool lasts, llvm::function_ref<Exprs()> work_out) {
  for (const auto &[known, value] : known_) {
    if (equal(known, key)) return value;
  }
  Exprs value = work_out();
  if (lasts) known_.emplace_back(key, value);
  return value;
}

Access Places::row_of(const Expr &load, size_t axis) const {
  const Exprs &shape = workspace_.program[load->array].shape;
  Access access{.array = load->array,
                .column = without_border(load->args[axis], shape[axis]),
                .is_guarded = load->guards};
  for (size_t i = 0; i < axis; i++) {
    Access::Index &index = access.outer.emplace_back(without_border(load->args[i], shape[i]));
    // The second row of a pass, or a lane beyond the last, may choose a row that is not there.
    const bool may_be_spare =
        values_.varies(index.base) ||
        (frame_.rows_per_pass > 1 && values_.depends_on(index.base, frame_.row));
    if (may_be_spare && !index.border && !access.is_guarded) index.border = Op::ClampIndex;
  }
  return access;
}

Expr Places::declare_where_needed(Selector &selector, const std::string &name,
                                  std::string_view record, const Expr &value) {
  if (!selector.is_in_loop()) return scalars_.record(name, record, value);
  Block &block = selector.writer.block();
  return declare_record(block, name, record, scalars_.compute(value, block));
}

void Places::prefetch(Access access, const Expr &span) {
  if (!frame_.row) return;
  find_rolling_axis(values_, frame_, access);
  if (!access.rolling || !prefetched_.insert(access.array).second) return;
  const Expr call = scalars_.compute(
      prefetch_of(workspace_, frame_, access, span, access.row_offset()), scalars_.pass);
  scalars_.pass.emplace_back(Evaluate{call});
}

}  // namespace sluice::hvx
