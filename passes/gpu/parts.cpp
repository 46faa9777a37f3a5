#include "passes/gpu/parts.h"

#include "passes/analysis/offsets.h"
#include "passes/lower/combining.h"
#include "passes/tuning/gpu.h"

namespace sluice {

Parts::Parts(KernelBuilder &builder, Combiner totals, const Expr &rows)
    : totals_(std::move(totals)), values_(totals_.values()) {
  const bool has_one_type =
      std::ranges::all_of(values_, [&](const Var &var) { return var->type == values_[0]->type; });
  scratch_ = make_var("parts", has_one_type ? values_[0]->type : Type::U64);
  Kernel &kernel = builder.kernel();
  kernel.parameters.push_back(
      {{.var = scratch_, .is_pointer = true, .is_writable = true, .space = Space::Global},
       KernelParameter::Source::Scratch});
  // As many as can be, so that a later call at another size seldom allocates.
  kernel.scratch_bytes = builder.named_constant("most_segments", gpu::most_segments);
  for (const Expr &factor :
       {rows, integer(Int128{bytes_of(scratch_->type)} * std::ssize(values_))}) {
    if (!is_integer_value(factor, 1))
      kernel.scratch_bytes = make_exact(Op::Mul, {kernel.scratch_bytes, factor});
  }
}

Expr Parts::element_for(const Var &var, Expr slot) const {
  if (values_.size() > 1)
    slot = plus(make_exact(Op::Mul, {slot, integer(std::ssize(values_))}),
                std::ranges::find(values_, var) - values_.begin());
  return element(scratch_, {slot});
}

Block Parts::store(const Expr &slot) const {
  Block block;
  for (const Var &var : values_) {
    Expr value = value_of(var);
    if (is_float(var->type) && var->type != scratch_->type)
      value = intrinsic("to_bits", integer_type(bytes_of(var->type), false), {value});
    block.emplace_back(Assign{element_for(var, slot), cast(scratch_->type, value)});
  }
  return block;
}

For Parts::merge(const Expr &first, const Expr &end, const Expr &stride,
                 const Rewriter &slot_of) const {
  const Var number = count_variable("part");
  Block body;
  const Places part = [&](const Var &var) {
    const Expr stored = element_for(var, slot_of(value_of(number)));
    if (!is_float(var->type) || var->type == scratch_->type) return cast(var->type, stored);
    return intrinsic("from_bits", var->type,
                     {cast(integer_type(bytes_of(var->type), false), stored)});
  };
  merge_totals(totals_, part, body);
  return counted_loop(number, first, end, std::move(body), stride);
}

Block Parts::restart() const {
  Block block;
  declare_totals(totals_, integer(0), block);
  for (Statement &statement : block) {
    const Declare declaration = std::get<Declare>(statement);
    statement = Assign{value_of(declaration.what.var), declaration.value};
  }
  return block;
}

Block leave_unless_last(KernelBuilder &builder, const Expr &counter, const Expr &blocks) {
  const Var counters = make_var("counters", Type::U32);
  builder.kernel().parameters.push_back(
      {{.var = counters, .is_pointer = true, .is_writable = true, .space = Space::Global},
       KernelParameter::Source::Counters});
  const Expr is_last =
      intrinsic("sl_is_last_block", Type::Bool, {address(counters, {counter}), blocks});
  return {If{make(Op::Not, {is_last}), {Return{}}}};
}

void follow_parts(KernelBuilder &builder) {
  Kernel &kernel = builder.kernel();
  kernel.preamble.clear();
  kernel.scratch_bytes = nullptr;
  std::ranges::find(kernel.parameters, KernelParameter::Source::Scratch, &KernelParameter::source)
      ->what.is_writable = false;
}

Expr if_split(const Expr &segments, const Expr &count) {
  if (count->op == Op::Cast) return cast(count->type, if_split(segments, count->args[0]));
  if (count->type == Type::I64 && is_integer_value(count, 1))
    return cast(Type::I64, if_split(segments, integer(1)));
  return make(Op::Select, {make(Op::Gt, {segments, integer(1)}), count, integer(0, count->type)});
}

}  // namespace sluice
