#include "passes/lower/stores.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"

namespace sluice {
namespace {

/// Where a CPU's scatter goes: to memory, or to the bins of the column's set.
Expr place_of(const KernelBuilder &builder, const Expr &scatter) {
  Exprs indices = target_of(scatter);
  if (builder.bins.empty())
    return read(scatter->array, builder.program()[scatter->array].type, indices, Op::Load);
  const Step &step = builder.group().output();
  if (step.sets_of_bins > 1)
    indices.insert(indices.begin(),
                   make(Op::BitAnd, {value_of(step.axis(StepAxis::Role::Column)->var),
                                     integer(step.sets_of_bins - 1)}));
  return element(builder.bins.at(scatter->array), indices);
}

}  // namespace

Combiner::Part combiner_part_of(const Expr &scatter) { return {scatter->reduction}; }

void expand_stores(const KernelBuilder &builder, Block &block) {
  for_each_block(block, [&](Block &each) {
    for (Statement &statement : std::exchange(each, {})) {
      const auto *evaluate = std::get_if<Evaluate>(&statement);
      if (evaluate == nullptr || !is_store(evaluate->call)) {
        each.push_back(std::move(statement));
        continue;
      }
      const Expr &store = evaluate->call;
      const Expr &term = store->args.back();
      if (store->reduction == Reduction::Each) {
        each.emplace_back(Assign{
            read(store->array, builder.program()[store->array].type, target_of(store), Op::Load),
            term});
      } else if (builder.lower_scatter) {
        builder.lower_scatter(builder, store, each);
      } else {
        const Expr own = place_of(builder, store);
        each.emplace_back(Assign{own, combiner_part_of(store).combined(own, term)});
      }
    }
  });
}

Bins::Bins(const KernelBuilder &builder, ArrayId id) {
  const Group &group = builder.group();
  const Step &output = group.output();
  for_each_node(output.value, [&](const Expr &e) {
    if (e->op == Op::Scatter && e->array == id) scatter = e;
  });
  const Array &array = builder.program()[scatter->array];
  identity = constant(array.type, identity_of(scatter->reduction, array.type));
  memory = {
      .var = make_var(array.name + "_bins", array.type, Range::of_type(array.type), scatter->array),
      .is_writable = true};
  const auto add_axis = [&](const std::string &name, int64_t extent) {
    step.axes.push_back(make_axis(group, name, {.role = StepAxis::Role::Fixed, .hi = extent - 1}));
    memory.dimensions.push_back(integer(extent));
  };
  if (output.sets_of_bins > 1) add_axis("set", output.sets_of_bins);
  for (const auto &[axis, index] : llvm::enumerate(implicit_indices(array.rank())))
    add_axis(array.rank() == 1 ? "bin" : "bin_" + index->name,
             as_integer(array.shape[axis]).value_or(output.bins.at(id)));
}

Statement Bins::clear() const { return Assign{element(memory.var, point_of(step)), identity}; }

Statement Bins::if_changed(Block work) const {
  return If{make(Op::Ne, {element(memory.var, point_of(step)), identity}), std::move(work)};
}

Expr Bins::flush() const {
  const Exprs point = point_of(step);
  const Expr own = cast(scatter->args.back()->type, element(memory.var, point));
  return with_array(store(Op::Scatter, {point.end() - std::ssize(target_of(scatter)), point.end()},
                          own, scatter->reduction),
                    scatter->array);
}

}  // namespace sluice
