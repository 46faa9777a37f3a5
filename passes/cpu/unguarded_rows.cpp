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

/// A stage may not have been computed where a guard kept it from being read.
bool is_within_input(const Program &program, const Place &place, const Expr &load) {
  const Array &array = program[load->array];
  if (array.kind != Array::Kind::Input && array.kind != Array::Kind::Table) return false;
  const auto is_proved = [&](const Linear &room) { return place.prover().is_nonnegative(room); };
  return llvm::all_of(llvm::zip(load->args, array.shape), [&](const auto &axis) {
    const auto &[index, extent] = axis;
    Premises premises;
    const Bounds bounds = place.bounds_of(index, premises);
    return is_proved(bounds.lo) && is_proved(exact_value(extent) - 1 - bounds.hi) &&
           std::ranges::all_of(premises.obligations, is_proved);
  });
}

Place place_in(const Place &place, const Expr &e, size_t operand) {
  return e->op == Op::Let && operand == 1 ? place.with_values(e->vars, {e->args[0]}) : place;
}

bool is_safe(const Program &program, const Place &place, const Expr &e) {
  if (e->op == Op::Load ? !is_within_input(program, place, e) : may_fail(e)) return false;
  std::set<FunctionId> called;
  if (e->op == Op::Call) add_called_functions(program, e, called);
  if (std::ranges::any_of(called,
                          [&](FunctionId id) { return contains(program[id].body, may_fail); }))
    return false;
  return llvm::all_of(llvm::enumerate(e->args), [&](const auto &arg) {
    return is_safe(program, place_in(place, e, arg.index()), arg.value());
  });
}

/// It moves out from under any other test, so it must be safe anywhere.
Expr fixed_comparison_in(const Expr &test, const Invariants &along_row) {
  if (test->op == Op::And || test->op == Op::Or || test->op == Op::Not) {
    for (const Expr &part : test->args) {
      if (Expr found = fixed_comparison_in(part, along_row)) return found;
    }
  }
  const auto is_plain = [](const Expr &side) {
    return side->op == Op::Variable || (is_entry_value(side) && !contains(side, [](const Expr &e) {
                                          return e->exact && !linearize(e).range().fits(e->type);
                                        }));
  };
  return is_comparison(test->op) && std::ranges::all_of(test->args, is_plain) &&
                 along_row.include(test)
             ? test
             : nullptr;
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

Place place_of(const Program &program, std::span<const StepAxis> axes, const Var &along,
               const Interior &interior) {
  Place place(program);
  for (const StepAxis &axis : axes) {
    if (axis.end)
      place.bind(axis.var, Linear::of(static_cast<Int128>(axis.var->range.lo)),
                 exact_value(axis.end) - 1);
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

Expr without_idle_guards(const Program &program, const Place &place, const Expr &value) {
  if (value->op == Op::Procedure || !contains(value, [](const Expr &e) { return e->guards; }))
    return value;
  Node node = *value;
  for (const auto &[i, arg] : llvm::enumerate(node.args))
    arg = without_idle_guards(program, place_in(place, value, i), arg);
  if (is_choice(value->op) && node.guards)
    node.guards = !std::ranges::all_of(llvm::drop_begin(node.args), [&](const Expr &operand) {
      return is_safe(program, place, operand);
    });
  return make(std::move(node));
}

Expr fixed_test_of_reads(const Expr &value, const Var &column, const Invariants &along_row,
                         bool takes_any) {
  const auto reads_along = [&](const Expr &e) { return is_read(e) && uses(e, column); };
  Expr found;
  for_each_node(value, [&](const Expr &e) {
    if (found || !is_choice(e->op) || !contains(e, reads_along)) return;
    if ((takes_any && e->op == Op::Select) || (e->guards && !along_row.include(e->args[0])))
      found = fixed_comparison_in(e->args[0], along_row);
  });
  return found;
}

Expr with_outcome(const Program &program, const Expr &value, const Expr &test, bool holds) {
  return simplify(program, rewrite(value, [&](const Expr &e) {
                    return equal(e, test) ? integer(holds ? 1 : 0, Type::Bool) : e;
                  }));
}

}  // namespace sluice::cpu
