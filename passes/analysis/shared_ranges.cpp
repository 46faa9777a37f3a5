#include "passes/analysis/shared_ranges.h"

#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

/// Whether `var` runs along the read's rows, past any channels.
bool runs_along(const Program &program, const Expr &read, const Var &var) {
  const Exprs &shape = program[read->array].shape;
  size_t axis = read->args.size() - 1;
  while (axis > 0 && !shape.empty() &&
         as_integer(shape[axis]).value_or(max_extent) <= most_channels)
    axis--;
  return linearize(read->args[axis]).factor_of(value_of(var)) != 0;
}

std::optional<SharedRange> shared_range(const Program &program, const Expr &e,
                                        const std::vector<Var> &point) {
  if (e->reduction == Reduction::Each || must_keep_order(program, e)) return std::nullopt;
  const ReductionRange range = ranges_of(e)[0];
  Invariants known;
  for (const Var &var : point) known.add(var);
  const bool is_short_row = point.size() == 1 && spans_short_rows(program, e);
  const LoopChoice &given = range.var->loop;
  const bool is_wanted = given.mapping == Mapping::Threads;
  if (range.step != 1 || !(given.mapping ? is_wanted : is_long(range) || is_short_row) ||
      !is_entry_value(range.start) || !is_entry_value(range.end) || !known.include(e) ||
      given.is_outside())
    return std::nullopt;
  const auto has_read_along = [&](const Var &var) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Read && uses(node, range.var) && runs_along(program, node, var) &&
             (point.empty() || uses(node, point.back()) || point.size() > 1);
    });
  };
  if (point.empty()) return SharedRange{count_of(range)};
  if (!has_read_along(point.back()))
    return has_read_along(range.var) || is_wanted ? std::optional(SharedRange{count_of(range)})
                                                  : std::nullopt;
  // Neighbouring points read neighbouring elements. With a thread for each, a whole plane of them
  // is work enough, and so is a window that slides with the point.
  const bool slides = has_read_along(range.var);
  if (!is_wanted && (point.size() > 1 || slides || given.place == LoopChoice::Place::Inside))
    return std::nullopt;
  return SharedRange{count_of(range), !slides};
}

/// Whether `e`, at `var`, is or reads a reduction along rows.
bool has_rows(const Program &program, const Expr &e, const Var &var, int depth = 4) {
  if (shared_range_of(program, {.indices = {var}, .definition = e})) return true;
  return depth > 0 && contains(e, [&](const Expr &node) {
           if (node->op != Op::Read || node->args.size() != 1 || !is_ref(node->args[0], var))
             return false;
           const Array &stage = program[node->array];
           return stage.kind == Array::Kind::Stage && stage.reason_to_store.empty() &&
                  has_rows(program, stage.definition, stage.indices[0], depth - 1);
         });
}

}  // namespace

Expr replace_suitable(const Program &program, const Expr &e, const std::vector<Var> &point,
                      const SharedReplacer &replacement, const std::string &name) {
  if (e->op == Op::Reduce) {
    const std::optional<SharedRange> range = shared_range(program, e, point);
    return range ? replacement(e, *range, name) : e;
  }
  Exprs args = e->args;
  for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++) {
    args[i] = replace_suitable(program, args[i], point, replacement,
                               e->op == Op::Let && i == 0 ? e->vars[0]->name : name);
  }
  return with_args(e, std::move(args));
}

std::optional<SharedRange> shared_range_of(const Program &program, const Array &stage) {
  std::optional<SharedRange> first;
  const auto measure = [&](const Expr &e, const SharedRange &range, const std::string &) {
    if (!first) first = range;
    return e;
  };
  replace_suitable(program, stage.definition, stage.indices, measure, "");
  return first;
}

bool spans_short_rows(const Program &program, const Expr &reduction) {
  const ReductionRange range = ranges_of(reduction)[0];
  return reduction->vars.size() == 1 && range.count() >= gpu::least_shared_row &&
         contains(reduction, [&](const Expr &e) {
           if (e->op != Op::Read || e->args.size() != 2) return false;
           const Exprs &shape = program[e->array].shape;
           return !shape.empty() && shape[0]->op != Op::Constant && equal(shape[1], range.end) &&
                  e->args[0]->op == Op::Variable && is_ref(e->args[1], range.var);
         });
}

Expr term_at(const Expr &e, const Expr &position) {
  std::vector<ReductionRange> ranges = ranges_of(e);
  const ReductionRange first = ranges[0];
  ranges.erase(ranges.begin());
  return substitute(ranges.empty() ? e->args.back() : reduce(e->reduction, ranges, e->args.back()),
                    {first.var}, {value_at(first, position)});
}

bool is_grand_total(const Program &program, const Array &scalar) {
  const Expr &e = scalar.definition;
  return e && is_reduce(e) && is_read(e->args.back()) && program[e->args.back()->array].is_terms;
}

bool has_terms(const Program &program, const Group &group) {
  return std::ranges::any_of(group.output().arrays,
                             [&](ArrayId id) { return program[id].is_terms; });
}

bool suits_atomics(const Program &program, const Expr &reduction, const Target &target) {
  if (!target.is_gpu || reduction->op != Op::Reduce || is_float(reduction->type) ||
      reduction->reduction == Reduction::Prod || reduction->reduction > Reduction::All)
    return false;
  if (bytes_of(reduction->type) == 8 &&
      (reduction->reduction != Reduction::Sum || target.id != Target::Id::Cuda))
    return false;
  const ReductionRange range = ranges_of(reduction)[0];
  const Var row = make_var(range.var->name, Type::I32);
  return range.var->loop.mapping != Mapping::Blocks && range.step == 1 && is_long(range) &&
         is_entry_value(range.start) && is_entry_value(range.end) &&
         has_rows(program, term_at(reduction, value_of(row)), row);
}

std::optional<Array> atomic_terms(const Program &program, const Array &stage,
                                  const Target &target) {
  if (stage.kind != Array::Kind::Stage || stage.rank() > 0 ||
      !suits_atomics(program, stage.definition, target))
    return std::nullopt;
  const Reduction kind = stage.definition->reduction;
  if (kind != Reduction::Sum && (kind != Reduction::Max || stage.type != Type::U32))
    return std::nullopt;
  const ReductionRange range = ranges_of(stage.definition)[0];
  const Var row = make_var(range.var->name, Type::I32, {0, max_extent - 1});
  return Array{.name = stage.name,
               .type = stage.type,
               .shape = {count_of(range)},
               .indices = {row},
               .definition = simplify(program, term_at(stage.definition, value_of(row))),
               .assignment = stage.assignment};
}

}  // namespace sluice
