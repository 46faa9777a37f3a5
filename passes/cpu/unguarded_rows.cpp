#include "passes/cpu/unguarded_rows.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/called_functions.h"
#include "ir/value_ranges.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"

namespace sluice::cpu {
namespace {

/// The load of a border's Select with its tested indices clamped, or null if that may be unsafe.
Expr clamped_load(const Program &program, const Prover &prover, const Expr &choice) {
  const Expr &load = choice->args[1];
  if (load->op != Op::Load || program[load->array].borders.empty()) return nullptr;
  const Exprs &shape = program[load->array].shape;
  Exprs indices = load->args;
  for (const Expr &test : terms_of(Op::And, choice->args[0])) {
    if (test->op != Op::Inside || !prover.is_nonnegative(exact_value(test->args[1]) - 1))
      return nullptr;
    bool is_of_axis = false;
    for (const auto &[index, extent] : llvm::zip(indices, shape)) {
      if (!equal(test->args, {index, extent})) continue;
      index = make(Op::ClampIndex, test->args);
      is_of_axis = true;
    }
    if (!is_of_axis) return nullptr;
  }
  return with_args(load, std::move(indices));
}

/// Whether a node does more than arithmetic that is defined for all operands.
bool may_fail(const Expr &e) {
  return is_read(e) || is_store(e) || is_reduce(e) || e->op == Op::Extern ||
         e->op == Op::Procedure || e->op == Op::Element;
}

/// Whether a load of what the kernel writes is along a line that only this iteration stores to.
bool is_of_own_line(const KernelBuilder &builder, const Expr &load) {
  const Step &step = builder.group().output();
  return builder.program()[load->array].base && builder.group().is_update &&
         !contains(step.value, [&](const Expr &e) {
           if (!is_store(e)) return false;
           const auto is_other = [&](const auto &pair) {
             const auto &[stored, loaded] = pair;
             return !equal(stored, loaded) &&
                    std::ranges::any_of(
                        step.axes, [&](const StepAxis &axis) { return uses(stored, axis.var); });
           };
           return e->op == Op::Scatter || e->args.size() != load->args.size() + 1 ||
                  llvm::any_of(llvm::zip(e->args, load->args), is_other);
         });
}

/// Whether all of the array is in memory, with values that no other thread changes.
bool is_settled(const KernelBuilder &builder, const Place &place, const Expr &load) {
  const Array &array = builder.program()[load->array];
  if (array.kind == Array::Kind::Table) return true;
  const Buffer &buffer = builder.plan().buffer_of(load->array);
  const auto is_positive = [&](const Expr &count) {
    return place.prover().is_nonnegative(exact_value(count) - 1);
  };
  return !array.is_shapeless() && !buffer.strips &&
         std::ranges::all_of(array.needed_by, is_positive) &&
         (!builder.writes_memory_of(load->array) || is_of_own_line(builder, load));
}

bool is_within_array(const KernelBuilder &builder, const Place &place, const Expr &load) {
  return is_settled(builder, place, load) &&
         llvm::all_of(
             llvm::zip(load->args, builder.program()[load->array].shape), [&](const auto &axis) {
               const auto &[index, extent] = axis;
               Prover prover = place.prover();
               prover.assume_nonnegative(Linear::of(max_extent + extent_slack) -
                                         exact_value(extent));
               Premises premises;
               const Bounds bounds = place.bounds_of(index, premises);
               const auto is_proved = [&](const Linear &room) {
                 return prover.is_nonnegative(room);
               };
               return is_proved(bounds.lo) && is_proved(exact_value(extent) - 1 - bounds.hi) &&
                      std::ranges::all_of(premises.obligations, is_proved);
             });
}

Place place_in(const Place &place, const Expr &e, size_t operand) {
  return e->op == Op::Let && operand == 1 ? place.with_values(e->vars, {e->args[0]}) : place;
}

bool is_safe(const KernelBuilder &builder, const Place &place, const Expr &e) {
  const Program &program = builder.program();
  if (e->op == Op::Load ? !is_within_array(builder, place, e) : may_fail(e)) return false;
  std::set<FunctionId> called;
  if (e->op == Op::Call) add_called_functions(program, e, called);
  if (std::ranges::any_of(called,
                          [&](FunctionId id) { return contains(program[id].body, may_fail); }))
    return false;
  return llvm::all_of(llvm::enumerate(e->args), [&](const auto &arg) {
    return is_safe(builder, place_in(place, e, arg.index()), arg.value());
  });
}

/// It moves out from under any other test, so it must be safe anywhere.
bool can_go_before_row(const Expr &test, const Invariants &along_row) {
  return along_row.include(test) && !contains(test, [&](const Expr &e) {
           return may_fail(e) || e->op == Op::Call || e->op == Op::Let ||
                  (test->op != Op::Inside && e->exact && !linearize(e).range().fits(e->type));
         });
}

Expr fixed_part_of(const Expr &test, const Invariants &along_row) {
  if (can_go_before_row(test, along_row)) return test;
  if (test->op == Op::Not) return fixed_part_of(test->args[0], along_row);
  if (test->op != Op::And && test->op != Op::Or) return nullptr;
  for (const Expr &part : test->args) {
    if (Expr found = fixed_part_of(part, along_row)) return found;
  }
  return nullptr;
}

}  // namespace

Expr with_unguarded_rows(const Program &program, const Step &step, const Expr &value,
                         const Expr &start, const Expr &end, const Invariants &along_row) {
  const Array &stage = program[step.arrays.at(0)];
  Exprs counts = stage.needed_by;
  llvm::append_range(counts, stage.shape);
  const Prover prover(counts);
  std::vector<std::pair<Var, Expr>> limits;
  const Expr result = rewrite(value, [&](const Expr &e) {
    const Expr load = e->op == Op::Select && e->guards && along_row.include(e->args[0])
                          ? clamped_load(program, prover, e)
                          : nullptr;
    if (!load) return e;
    // Named, or it would be loaded only if it is chosen.
    const Var nearest =
        Ranges(program).variable_for(program[load->array].name + "_nearest", load, load->array);
    // GCC 12 vectorises a comparison with the column, but not a choice by a plain `bool`.
    const Var limit = make_var(program[load->array].name + "_row_end", Type::I32,
                               Range::of_type(Type::I32), load->array);
    limits.emplace_back(limit, make(Op::Select, {e->args[0], end, start}));
    const Expr exists =
        make(Op::Lt, {value_of(step.axis(StepAxis::Role::Column)->var), value_of(limit)});
    return let(nearest, load, make(Op::Select, {exists, value_of(nearest), e->args[2]}));
  });
  if (contains(result, [](const Expr &e) { return e->guards; })) return nullptr;
  Expr before = tuple({});
  for (const auto &[limit, column] : llvm::reverse(limits)) before = let(limit, column, before);
  return tuple({before, result});
}

Place place_of(const Program &program, const Step &step, std::span<const StepAxis> axes,
               const Var &along, const Interior &interior) {
  Place place(program);
  // The loops of an update may be around the row.
  for (Expr e = under_lets(step.value); !e->args.empty(); e = under_lets(Expr(e->args.back()))) {
    if (!is_reduce(e) && (e->op != Op::Tuple || e->args.size() > 1)) break;
    for (const ReductionRange &range :
         is_reduce(e) ? ranges_of(e) : std::vector<ReductionRange>()) {
      if (range.step > 0 && is_entry_value(range.start) && is_entry_value(range.end))
        place.bind(range.var, exact_value(range.start), exact_value(range.end) - 1);
    }
  }
  for (const StepAxis &axis : axes) {
    if (!axis.end) continue;
    const auto first = static_cast<Int128>(axis.var->range.lo);
    place.bind(axis.var, Linear::of(first), exact_value(axis.end) - 1);
    place.add_count(exact_value(axis.end) - first);
  }
  if (!interior.start) return place;
  Expr end = interior.end;
  if (interior.depends_on_row) {
    place = place.guarded(nullptr, end->args[0], true);
    end = Expr(end->args[1]);
  }
  const Expr column = value_of(along);
  for (const auto &[test, limits] : {std::pair(Op::Ge, terms_of(Op::Max, interior.start)),
                                     std::pair(Op::Lt, terms_of(Op::Min, end))}) {
    for (const Expr &saturated : limits) {
      const Expr &limit = saturated->op == Op::SatCast ? saturated->args[0] : saturated;
      if (is_entry_value(limit))
        place = place.guarded(nullptr, make(test, {cast(limit->type, column), limit}), true);
    }
  }
  return place;
}

Expr without_idle_guards(const KernelBuilder &builder, const Place &place, const Expr &value) {
  if (value->op == Op::Procedure || !contains(value, [](const Expr &e) { return e->guards; }))
    return value;
  Node node = *value;
  for (const auto &[i, arg] : llvm::enumerate(node.args))
    arg = without_idle_guards(builder, place_in(place, value, i), arg);
  if (is_choice(value->op) && node.guards)
    node.guards = !std::ranges::all_of(llvm::drop_begin(node.args), [&](const Expr &operand) {
      return is_safe(builder, place, operand);
    });
  return make(std::move(node));
}

Expr fixed_test_of_reads(const Expr &value, const Var &column, const Invariants &along_row,
                         bool takes_any) {
  const auto reads_along = [&](const Expr &e) { return is_read(e) && uses(e, column); };
  Expr found;
  for_each_node(value, [&](const Expr &e) {
    if (found || !is_choice(e->op) || !contains(e, reads_along)) return;
    if ((takes_any && e->op == Op::Select) || e->guards)
      found = fixed_part_of(e->args[0], along_row);
  });
  return found;
}

Expr with_outcome(const Program &program, const Expr &value, const Expr &test, bool holds) {
  return simplify(program, rewrite(value, [&](const Expr &e) {
                    return equal(e, test) ? integer(holds ? 1 : 0, Type::Bool) : e;
                  }));
}

}  // namespace sluice::cpu
