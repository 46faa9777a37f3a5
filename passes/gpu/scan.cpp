#include "passes/gpu/scan.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/gpu/thread_point.h"
#include "passes/lower/combining.h"
#include "passes/lower/recurrence.h"
#include "passes/lower/stores.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

struct Scan {
  Expr loop;
  Expr store;
  Reduction reduction = Reduction::Sum;
  /// With the Lets of the loop's body around it.
  Expr term;
  /// The Previous node, which has the value before the first.
  Expr previous;
};

bool is_previous(const Expr &e) { return e->op == Op::Previous; }

/// Without the casts that keep the bits which the array's type has.
Expr bare(const Expr &e, Type type) {
  const bool keeps_bits = e->op == Op::Cast && is_integer(e->type) &&
                          is_integer(e->args[0]->type) &&
                          bytes_of(e->args[0]->type) >= bytes_of(type);
  return keeps_bits ? bare(e->args[0], type) : e;
}

std::optional<Scan> scan_of(const Program &program, const Step &step) {
  Scan scan{main_loop(step.value)};
  if (!scan.loop || scan.loop->vars.size() != 1 || step.value->op == Op::Let) return std::nullopt;
  scan.store = under_lets(scan.loop->args.back());
  if (scan.store->op != Op::Store) return std::nullopt;
  const Type type = program[scan.store->array].type;
  const Expr &stored = scan.store->args.back();
  const Expr value = bare(stored, type);
  constexpr std::array kinds{Reduction::Sum, Reduction::Prod, Reduction::Min, Reduction::Max};
  const auto *kind = std::ranges::find(kinds, value->op, combiner_of);
  // A sum or a product may wrap at any time. The others must compare the values that are stored.
  const bool may_wrap = value->op == Op::Add || value->op == Op::Mul;
  if (kind == kinds.end() || !is_integer(type) || (!may_wrap && value != stored))
    return std::nullopt;
  Exprs terms;
  for (const Expr &term : terms_of(value->op, value)) {
    const Expr own = may_wrap ? bare(term, type) : term;
    if (is_previous(own) && !scan.previous) {
      scan.previous = own;
    } else {
      terms.push_back(term);
    }
  }
  if (!scan.previous || under_lets(scan.previous->args[1])->args.size() != 1) return std::nullopt;
  scan.reduction = *kind;
  scan.term = with_lets_kept(scan.loop->args.back(),
                             [&](const Expr &) { return cast(type, join(value->op, terms)); });
  return scan;
}

}  // namespace

bool is_scan(const Program &program, const Group &group) {
  const Step &step = group.output();
  const Array &array = program[group.result];
  const std::optional<Scan> scan =
      array.is_recurrence && !array.is_joint ? scan_of(program, step) : std::nullopt;
  if (!scan || group.steps.size() > 1 || !group.nest.loops.empty() ||
      step.axis(Role::Fixed) != nullptr)
    return false;
  const ReductionRange range = ranges_of(scan->loop)[0];
  const Exprs target = target_of(scan->store);
  Invariants point;
  point.add(range.var);
  for (const StepAxis &axis : step.axes) point.add(axis.var);
  const auto needs_earlier_step = [&](const Expr &e) {
    return is_previous(e) ||
           (e->op == Op::Load && e->array == group.result && !equal(e->args, target));
  };
  return range.step == 1 && as_integer(range.start) >= 0 && is_entry_value(range.end) &&
         uses(tuple(target), range.var) && point.include(tuple(target)) &&
         !contains(scan->term, needs_earlier_step);
}

void lower_scan(KernelBuilder &builder) {
  const Program &program = builder.program();
  const Step &step = builder.group().output();
  const Scan scan = scan_of(program, step).value_or(Scan());
  const ReductionRange range = ranges_of(scan.loop)[0];
  const ArrayId id = scan.store->array;
  const Array &array = program[id];
  const auto variable = [&](const std::string &suffix) {
    return make_var(array.name + suffix, array.type, Range::of_type(array.type), id);
  };
  const Combiner own{{{scan.reduction, variable("_own")}}};
  const Expr total = value_of(own.parts[0].total);
  const Var parts = builder.declare_shared(variable("_parts"), {builder.threads()});
  const Assign publish{element(parts, {thread_index()}), total};

  Block body;
  for (const StepAxis &axis : step.axes) {
    if (axis.is_tiled()) declare(body, axis.var, builder.tile_start(axis.along));
  }
  body.emplace_back(builder.introduce(step));
  If ends{make(Op::Eq, {thread_index(), integer(0)})};
  flatten(program, without(step.value, scan.loop), ends.then);
  expand_stores(builder, ends.then);
  if (!ends.then.empty()) body.emplace_back(std::move(ends));
  const Expr last = value_of(variable("_last"));
  body.emplace_back(Declare{{.var = last->vars[0], .is_writable = true}, own.parts[0].identity()});
  If runs{make(Op::Gt, {range.end, range.start})};
  const Expr start = flatten(program, scan.previous->args[1], runs.then)->args[0];
  runs.then.emplace_back(Assign{last, start});
  body.emplace_back(std::move(runs));

  const Var begin = count_variable(range.var->name + "_begin");
  const auto at_own_step = [&](Block work) {
    work.insert(work.begin(),
                Declare{{range.var}, make_exact(Op::Add, {value_of(begin), thread_index()})});
    return If{make(Op::Lt, {thread_index(), make_exact(Op::Sub, {range.end, value_of(begin)})}),
              std::move(work)};
  };
  Block piece;
  declare_totals(own, nullptr, piece);
  Block load;
  const Expr term = flatten(program, scan.term, load);
  load.emplace_back(Assign{total, term});
  piece.emplace_back(at_own_step(std::move(load)));

  const Var distance = make_var("distance", Type::I32, Range::between(1, gpu_block_threads));
  If has_earlier{make(Op::Ge, {thread_index(), value_of(distance)})};
  merge_totals(
      own,
      [&](const Var &) {
        return element(parts, {make_exact(Op::Sub, {thread_index(), value_of(distance)})});
      },
      has_earlier.then);
  // A border may have led the first read to an element that another thread stores.
  const Barrier barrier{.covers_global = !array.borders.empty()};
  piece.insert(
      piece.end(),
      {Remark{{}, "Each thread takes in the terms before its own, twice as many each time."},
       For{distance,
           integer(1),
           builder.threads(),
           make_exact(Op::Mul, {value_of(distance), integer(2)}),
           {publish, barrier, std::move(has_earlier), Barrier{}}},
       Remark{}});
  merge_totals(own, [&](const Var &) { return Expr(last); }, piece);
  piece.insert(
      piece.end(),
      {at_own_step({Assign{read(id, array.type, target_of(scan.store), Op::Load), total}}), publish,
       Barrier{}, Assign{last, element(parts, {plus(builder.threads(), -1)})}, Barrier{}});
  body.insert(body.end(), {Remark{}, For{begin, range.start, range.end,
                                         intrinsic("next_step", Type::I32,
                                                   {value_of(begin), range.end, builder.threads()}),
                                         std::move(piece)}});
  rewrite_expressions(body, [&](const Expr &e) { return ThreadPoint(builder, step).locate(e); });
  llvm::append_range(builder.kernel().body, body);
}

}  // namespace sluice
