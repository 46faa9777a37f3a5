#include "passes/program/grand_totals.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/shared_ranges.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"

namespace sluice {
namespace {

/// A range that leaves out no more than this of an axis is nearly the whole.
constexpr Int128 widest_rim = 16;

bool is_nearly_whole(const ReductionRange &range, const Expr &extent) {
  const Linear after = exact_value(extent) - exact_value(range.end);
  const int64_t before = as_integer(range.start).value_or(-1);
  return before >= 0 && after.is_constant() && after.constant >= 0 &&
         before + after.constant <= widest_rim;
}

bool has_long_reduction_behind(const Program &program, const Expr &e, std::set<ArrayId> &seen) {
  return has_long_reduction(e) || std::ranges::any_of(arrays_read_by(program, e), [&](ArrayId id) {
           const Array &stage = program[id];
           return stage.kind == Array::Kind::Stage && stage.rank() > 0 &&
                  stage.reason_to_store.empty() && seen.insert(id).second &&
                  has_long_reduction_behind(program, stage.definition, seen);
         });
}

/// Over `shape`, if that is given. Points outside the ranges then have no effect.
Array terms_for(const Program &program, const Expr &reduction, const Exprs *shape) {
  Array terms{.type = reduction->type};
  Exprs point;
  Exprs tests;
  for (const auto &[axis, range] : llvm::enumerate(ranges_of(reduction))) {
    const Expr index = value_of(
        terms.indices.emplace_back(make_var(range.var->name, Type::I32, {0, max_extent - 1})));
    const Expr &extent =
        terms.shape.emplace_back(shape != nullptr ? (*shape)[axis] : count_of(range));
    point.push_back(shape != nullptr ? index : value_at(range, index));
    if (shape != nullptr && (!is_integer_value(range.start, 0) || !equal(range.end, extent)))
      tests.push_back(make(Op::Inside, {make_exact(Op::Sub, {index, range.start}),
                                        cast(Type::I32, to_expr(exact_value(range.end) -
                                                                exact_value(range.start)))}));
  }
  terms.definition = substitute(reduction->args.back(), reduction->vars, point);
  const Expr identity = constant(terms.type, identity_of(reduction->reduction, terms.type));
  if (!tests.empty())
    terms.definition = make({.op = Op::Select,
                             .type = terms.type,
                             .args = {join(Op::And, tests), terms.definition, identity},
                             .guards = true});
  terms.range = Ranges(program).of(terms.definition);
  terms.is_terms = true;
  terms.reason_to_store = "its terms are combined as they are found";
  return terms;
}

}  // namespace

Neighbours neighbours_of(const Program &program, const Body &body, ArrayId scalar) {
  const auto is_stage = [&](const Instruction &each) {
    return each.as<Define>() != nullptr &&
           program[each.as<Define>()->array].kind == Array::Kind::Stage;
  };
  const auto own = std::ranges::find_if(body, [&](const Instruction &each) {
    return is_stage(each) && each.as<Define>()->array == scalar;
  });
  Neighbours found;
  const auto first =
      std::find_if_not(std::make_reverse_iterator(own), body.rend(), is_stage).base();
  for (const Instruction &each : std::span(first, std::find_if_not(own, body.end(), is_stage))) {
    const Array &stage = program[each.as<Define>()->array];
    if (stage.rank() == 0) continue;
    if (has_long_reduction(stage.definition)) {
      found.have_rows = true;
    } else if (!stage.is_shapeless() && stage.definition->op != Op::Constant) {
      found.shapes.push_back(stage.shape);
    }
  }
  return found;
}

std::optional<ArrayId> add_grand_total(Program &program, const Array &scalar, const Expr &reduction,
                                       const Neighbours &neighbours, const Target &target,
                                       Body &before) {
  const std::vector<ReductionRange> ranges = ranges_of(reduction);
  const auto is_plain = [](const ReductionRange &range) {
    return range.step == 1 && is_entry_value(range.start) && is_entry_value(range.end) &&
           !range.var->loop.mapping;
  };
  const auto has_let = [&](const Expr &e) {
    return e->op == Op::Let && uses(reduction, e->vars[0]) &&
           !contains(reduction, [&](const Expr &own) { return own == e; });
  };
  std::set<ArrayId> seen;
  if (!target.is_gpu || scalar.rank() > 0 || finds_position(reduction->reduction) ||
      must_keep_order(program, reduction) || !std::ranges::all_of(ranges, is_plain) ||
      std::ranges::none_of(ranges, is_long) || ranges.size() > 6 || neighbours.have_rows ||
      contains(scalar.definition, has_let) ||
      has_long_reduction_behind(program, reduction->args.back(), seen))
    return std::nullopt;
  const auto shape = std::ranges::find_if(neighbours.shapes, [&](const Exprs &each) {
    return std::ranges::equal(ranges, each, is_nearly_whole);
  });
  const bool has_company = shape != neighbours.shapes.end();
  // Alone, these need one launch anyway, or rows are what its threads would do best with.
  if (!has_company && (ranges.size() == 1 || suits_atomics(program, reduction, target)))
    return std::nullopt;

  Array terms = terms_for(program, reduction, has_company ? &*shape : nullptr);
  terms.name = scalar.name + "_term";
  terms.span = scalar.span;
  std::vector<ReductionRange> points;
  Exprs point;
  for (const auto &[index, extent] : llvm::zip(terms.indices, terms.shape)) {
    Variable counter = *index;
    counter.loop.mapping = Mapping::Blocks;
    point.push_back(value_of(
        points.emplace_back(ReductionRange{std::make_shared<Variable>(counter), integer(0), extent})
            .var));
  }
  Array total{.name = scalar.name + "_" + std::string(name_of(reduction->reduction)),
              .type = reduction->type,
              .span = scalar.span};
  total.range = Ranges(program).of(reduction);
  total.reason_to_store = "it is known only when all the blocks are done";
  const ArrayId id = program.add(std::move(terms));
  total.definition =
      reduce(reduction->reduction, points, read(id, reduction->type, point), reduction->span);
  const ArrayId result = program.add(std::move(total));
  before.insert(before.end(), {{Define{id}, scalar.span}, {Define{result}, scalar.span}});
  return result;
}

}  // namespace sluice
