#include "passes/gpu/combine_totals.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/lower/combining.h"

namespace sluice {
namespace {

/// Threads whose numbers differ by each power of two from `first` up to `end` exchange parts.
For exchange_loop(const Var &distance, const Expr &first, const Expr &end, Block body) {
  return {distance, first, end, make_exact(Op::Mul, {value_of(distance), integer(2)}),
          std::move(body)};
}

Var distance_variable() {
  return make_var("distance", Type::I32, Range::between(1, gpu_block_threads));
}

/// Takes in another thread's totals. `before`, unless it is null, takes in those of an earlier one.
void take_in(const Combiner &totals, const Var &before, const Var &distance, Block &body,
             const Places &other) {
  if (!before) return merge_totals(totals, other, body);
  const Combiner::Part &part = totals.parts[0];
  const Expr value = declare(body, renamed(part.total, "other"), other(part.total));
  If is_later{make(Op::Ne, {make(Op::BitAnd, {thread_index(), value_of(distance)}), integer(0)})};
  merge_totals(
      {{{part.reduction, before}}}, [&](const Var &) { return Expr(value); }, is_later.then);
  body.emplace_back(std::move(is_later));
  merge_totals(totals, [&](const Var &) { return Expr(value); }, body);
}

void exchange_by_shuffles(const Combiner &totals, const Var &before, const Expr &end,
                          Block &block) {
  const Var distance = distance_variable();
  Block body;
  take_in(totals, before, distance, body, [&](const Var &var) {
    const Type type = var->type == Type::Bool ? Type::I32 : promoted(var->type);
    return cast(var->type,
                intrinsic("shuffle_xor", type, {cast(type, value_of(var)), value_of(distance)}));
  });
  block.emplace_back(exchange_loop(distance, integer(1), end, std::move(body)));
}

/// Which threads combine their parts: those whose numbers differ in the bits from `first` up to
/// `end`.
struct Exchange {
  Expr first;
  Expr end;
  /// Where the bits that shuffles reach end, or null.
  Expr shuffles_end;
  bool needs_memory = true;
};

/// `parts` has the shared memory for each of the totals' values, if that is needed.
Block exchange(const Combiner &totals, const Exchange &how, const std::map<Var, Var> &parts,
               const Var &before = nullptr) {
  Block block;
  if (how.shuffles_end) exchange_by_shuffles(totals, before, how.shuffles_end, block);
  if (!how.needs_memory) return block;
  const Var distance = distance_variable();
  Block body;
  for (const Var &var : totals.values())
    body.emplace_back(Assign{element(parts.at(var), {thread_index()}), value_of(var)});
  body.emplace_back(Barrier{});
  const Expr other = make(Op::BitXor, {thread_index(), value_of(distance)});
  take_in(totals, before, distance, body,
          [&](const Var &var) { return element(parts.at(var), {other}); });
  body.emplace_back(Barrier{});
  block.emplace_back(exchange_loop(distance, how.first, how.end, std::move(body)));
  return block;
}

/// `count` is the number of threads that share each row, and `columns` the tile's columns, if it
/// has several threads down each.
Exchange exchange_for(KernelBuilder &builder, const Expr &count, const Range &range,
                      const Expr &columns) {
  if (columns) return {columns, builder.threads()};
  if (builder.target().id != Target::Id::Cuda) return {integer(1), count};
  if (range.hi <= warp_threads) return {.shuffles_end = count, .needs_memory = false};
  const Expr warp = builder.named_constant("warp_threads", warp_threads);
  return {warp, count, range.lo >= warp_threads ? warp : make(Op::Min, {count, warp})};
}

}  // namespace

Exchanger::Exchanger(KernelBuilder &builder, Combiner totals, Expr count, Expr columns)
    : builder_(builder),
      totals_(std::move(totals)),
      count_(std::move(count)),
      columns_(std::move(columns)) {}

const std::map<Var, Var> &Exchanger::memory() {
  if (!memory_.empty() ||
      !exchange_for(builder_, count_, range_of_entry(count_), columns_).needs_memory)
    return memory_;
  for (const Var &var : totals_.values())
    memory_[var] =
        builder_.declare_shared(renamed(var, var->name + "_parts"), {builder_.threads()});
  return memory_;
}

/// Such as `block_sum(total, row_threads, total_parts)`.
Expr Exchanger::call_for(Combiner::Part part, bool is_scan) {
  const Var total =
      std::exchange(part.total, make_var("value", part.total->type, part.total->range));
  const Var threads =
      make_var(columns_ ? "columns" : "threads", Type::I32, Range::between(1, gpu_block_threads));
  const Exchange how = exchange_for(builder_, value_of(threads), range_of_entry(count_),
                                    columns_ ? value_of(threads) : nullptr);
  const Variable name{
      .name = fmt::format("{}_{}{}",
                          columns_           ? "column"
                          : how.needs_memory ? "block"
                                             : "warp",
                          name_of(part.reduction), is_scan ? "_before" : ""),
      .type = total->type,
      .range = total->range,
      .comment = {fmt::format(
          "Combines the values of {}, and gives each the result{}.",
          columns_ ? "the threads that are `columns` apart" : "`threads` neighbouring threads",
          is_scan ? " in `total`. Returns that of the threads before this one" : "")}};
  Subroutine function{std::make_shared<Variable>(name), {{part.total}, {threads}}};
  Exprs args{value_of(total), columns_ ? columns_ : count_};
  std::map<Var, Var> parts;
  if (how.needs_memory) {
    function.parameters.push_back({.var = parts[part.total] = renamed(part.total, "parts"),
                                   .is_pointer = true,
                                   .is_writable = true,
                                   .space = Space::Shared,
                                   .may_alias = true});
    args.push_back(address(memory().at(total), {}));
  }
  if (!is_scan) {
    function.body = exchange({{part}}, how, parts);
    function.body.emplace_back(Return{value_of(part.total)});
    return builder_.call(std::move(function), std::move(args));
  }
  const Var pointer = renamed(part.total, "total");
  const Var before = renamed(part.total, "before");
  const Expr pointee = make({.op = Op::Pointee, .type = total->type, .args = {value_of(pointer)}});
  function.parameters[0] = {
      .var = pointer, .is_pointer = true, .is_writable = true, .may_alias = true};
  args[0] = make({.op = Op::PointerTo, .type = Type::Pointer, .args = {args[0]}});
  function.body = {Declare{{.var = part.total, .is_writable = true}, pointee},
                   Declare{{.var = before, .is_writable = true}, part.identity()}};
  llvm::append_range(function.body, exchange({{part}}, how, parts, before));
  function.body.insert(function.body.end(),
                       {Assign{pointee, value_of(part.total)}, Return{value_of(before)}});
  return builder_.call(std::move(function), std::move(args));
}

void Exchanger::combine(Block &block) {
  const Exchange how = exchange_for(builder_, count_, range_of_entry(count_), columns_);
  const auto has_position = [](const Combiner::Part &part) { return part.best != nullptr; };
  // Several values go together, so that they share their barriers.
  if (totals_.values().size() > 1 &&
      (how.needs_memory || std::ranges::any_of(totals_.parts, has_position)))
    return llvm::append_range(block, exchange(totals_, how, memory()));
  for (const Combiner::Part &part : totals_.parts)
    block.emplace_back(Assign{value_of(part.total), call_for(part, false)});
}

Expr Exchanger::scan() { return call_for(totals_.parts[0], true); }

}  // namespace sluice
