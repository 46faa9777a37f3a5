// A reduction of a whole array to a few values would leave one thread or block with all the work.
// It becomes a stage of partial results, one for each value of its first range. On a GPU, integers
// need none: each row adds its own to the scalar.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/shared_ranges.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/program/grand_totals.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

class Splitter {
 public:
  Splitter(Program &program, Body &before, const Target &target, std::set<ArrayId> &combining,
           std::optional<Neighbours> neighbours)
      : program_(program),
        before_(before),
        target_(target),
        combining_(combining),
        neighbours_(std::move(neighbours)) {}

  void split(ArrayId id) {
    const Array stage = program_[id];
    if (stage.kind != Array::Kind::Stage || stage.is_shapeless() || stage.rank() > 1) return;
    if (atomic_terms(program_, stage, target_)) {
      const Expr total = grand_total(stage, stage.definition);
      return total ? void(program_[id].definition = total) : mark_atomic(id);
    }
    const Expr definition = split(stage, stage.definition);
    program_[id].definition = definition;
    if (definition != stage.definition) combining_.insert(id);
  }

 private:
  /// A read of it, or null.
  Expr grand_total(const Array &stage, const Expr &e) {
    const std::optional<ArrayId> total =
        neighbours_ ? add_grand_total(program_, stage, e, *neighbours_, target_, before_)
                    : std::nullopt;
    if (total) combining_.insert(*total);
    return total ? read(*total, e->type, {}) : nullptr;
  }

  void mark_atomic(ArrayId id) {
    if (program_[id].reason_to_store.empty())
      program_[id].reason_to_store = "every row adds to it, so it is known only when all are done";
    combining_.insert(id);
  }

  /// Atomics take 32 bits or more, and a fill gives only 0. With the bits of its identity flipped,
  /// a minimum, a maximum, an `any` or an `all` is an unsigned maximum that starts there.
  Expr by_atomics(const Array &stage, const Expr &e) {
    Array total{.name = stage.name + "_" + std::string(name_of(e->reduction)),
                .type = e->type,
                .definition = e,
                .span = stage.span};
    const Type bits = integer_type(bytes_of(e->type), false);
    const Expr identity =
        cast(Type::U32, cast(bits, constant(e->type, identity_of(e->reduction, e->type))));
    const auto flipped = [&](const Expr &value) {
      return is_integer_value(identity, 0) ? value : make(Op::BitXor, {value, identity});
    };
    const bool is_sum = e->reduction == Reduction::Sum;
    if (!is_sum) {
      const std::vector<ReductionRange> ranges = ranges_of(e);
      const Expr row = ranges.size() == 1 ? e->args.back()
                                          : reduce(e->reduction, {ranges.begin() + 1, ranges.end()},
                                                   e->args.back(), e->span);
      total.type = Type::U32;

      total.definition =
          reduce(Reduction::Max, {ranges[0]}, flipped(cast(Type::U32, cast(bits, row))), e->span);
      if (!is_integer_value(identity, 0))
        total.comment = {fmt::format(
            "{} has bits flipped, so that it starts at 0 and the best value is the greatest.",
            total.name)};
      total.range = Range::of_type(Type::U32);
    }
    const ArrayId id = program_.add(std::move(total));
    mark_atomic(id);
    before_.push_back({Define{id}, stage.span});
    return is_sum ? read(id, e->type, {}) : cast(e->type, flipped(read(id, Type::U32, {})));
  }

  Expr split(const Array &stage, const Expr &e) {
    if (e->op != Op::Reduce)
      return e->guards || e->op == Op::Let
                 ? e
                 : map_args(e, [&](const Expr &arg) { return split(stage, arg); });
    if (e->vars[0]->loop.is_outside()) return e;
    if (const Expr total = grand_total(stage, e)) return total;
    if (stage.rank() == 0 && suits_atomics(program_, e, target_)) return by_atomics(stage, e);
    std::vector<ReductionRange> inner = ranges_of(e);
    const ReductionRange first = inner[0];
    inner.erase(inner.begin());
    const Expr part =
        inner.empty() ? e->args.back() : reduce(e->reduction, inner, e->args.back(), e->span);
    if (!is_entry_value(first.start) || !is_entry_value(first.end) || !has_long_reduction(part) ||
        arrays_read_by(program_, part).empty() || (!inner.empty() && must_keep_order(program_, e)))
      return e;

    // The parts of parts are named for the whole.
    const auto whole = wholes_.find(stage.name);
    const std::string whole_name = whole != wholes_.end() ? whole->second : stage.name;
    Array partial{.name = whole_name + "_by_" + first.var->name,
                  .type = part->type,
                  .shape = stage.shape,
                  .span = stage.span};
    partial.reason_to_store = "its parts are reduced side by side, and then combined";
    partial.is_partial = true;
    wholes_[partial.name] = whole_name;
    for (const Var &index : stage.indices)
      partial.indices.push_back(std::make_shared<Variable>(*index));
    Exprs point = values_of(partial.indices);
    partial.shape.push_back(count_of(first));
    partial.indices.push_back(make_var(first.var->name, Type::I32, {0, max_extent - 1}));
    point.push_back(value_at(first, value_of(partial.indices.back())));
    std::vector<Var> vars = stage.indices;
    vars.push_back(first.var);
    partial.definition = substitute(part, vars, point);
    const ArrayId id = program_.add(std::move(partial));
    split(id);
    combining_.erase(id);
    before_.push_back({Define{id}, stage.span});

    const Var position = program_[id].indices.back();
    const Var index = std::make_shared<Variable>(*position);
    point = values_of(stage.indices);
    point.push_back(value_of(index));
    const Expr combined = reduce(e->reduction, {{index, integer(0), program_[id].shape.back()}},
                                 read(id, part->type, point), e->span);
    return finds_position(e->reduction) ? value_at(first, combined) : combined;
  }

  Program &program_;
  Body &before_;
  const Target &target_;
  std::set<ArrayId> &combining_;
  /// Nothing if a schedule has its own plans for the scalar.
  std::optional<Neighbours> neighbours_;
  std::map<std::string, std::string> wholes_;
};

/// Moves a combining stage, and what needs it, after the stages that follow. Those can then share
/// the parts' kernel.
void combine_late(const Program &program, Body &body, const std::set<ArrayId> &combining) {
  const auto is_stage = [&](const Instruction &each) {
    return each.as<Define>() != nullptr &&
           program[each.as<Define>()->array].kind == Array::Kind::Stage;
  };
  for (auto run = body.begin(); run != body.end(); run = std::find_if(run, body.end(), is_stage)) {
    const auto end = std::find_if_not(run, body.end(), is_stage);
    // Combining stages that need no other come together, so that they can share a kernel too.
    std::map<ArrayId, int> turns;
    std::multimap<int, Instruction> stages;
    for (const Instruction &each : std::span(run, end)) {
      const ArrayId id = each.as<Define>()->array;
      const bool needs_late =
          std::ranges::any_of(arrays_read_by(program, program[id].definition),
                              [&](ArrayId source) { return turns[source] > 0; });
      stages.emplace(turns[id] = needs_late ? 2 : combining.contains(id) ? 1 : 0, each);
    }
    for (const auto &[turn, each] : stages) *run++ = each;
  }
}

}  // namespace

void split_reductions(Program &program, const Target &target) {
  if (target.selects_vectors) return;  // Its vectors go along the reduction instead.
  for (Pipeline &pipeline : program.pipelines) {
    std::set<ArrayId> combining;
    std::map<ArrayId, std::optional<Neighbours>> neighbours;
    for_each_body(pipeline.body, [&](Body &body) {
      for (const Instruction &instruction : body) {
        const auto *define = instruction.as<Define>();
        const Array *scalar = define != nullptr ? &program[define->array] : nullptr;
        if (scalar != nullptr && scalar->rank() == 0 && has_long_reduction(scalar->definition) &&
            std::ranges::none_of(pipeline.schedule, [&](const Directive &line) {
              return llvm::StringRef(line.array.text).starts_with(scalar->name);
            }))
          neighbours[define->array] = neighbours_of(program, body, define->array);
      }
    });

    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define != nullptr && directive_for(pipeline.schedule, Directive::Kind::Host,
                                             program[define->array]) == nullptr)
        Splitter(program, before, target, combining, neighbours[define->array])
            .split(define->array);
    });
    for_each_body(pipeline.body, [&](Body &body) { combine_late(program, body, combining); });
  }
}

}  // namespace sluice
