// Keeps the lines of the schedule that hold for the target, and carries out the part of them that
// changes definitions. Fusion reads the rest.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/diagnostic.h"
#include "passes/passes.h"
#include "passes/plan/cost_model.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;
using Nesting = Variable::Nesting;

bool contradicts(const Directive &a, const Directive &b) {
  if (a.array != b.array) return false;
  if (a.kind == b.kind) return a.kind != Kind::Fuse && a.span.text() != b.span.text();
  const auto either_is = [&](Kind kind) { return a.kind == kind || b.kind == kind; };
  const bool is_stored = either_is(Kind::Materialize) || either_is(Kind::Host);
  return (either_is(Kind::Inline) &&
          (is_stored || either_is(Kind::Stage) || either_is(Kind::Tile))) ||
         (either_is(Kind::Fuse) && is_stored);
}

/// A line for this target overrides one for every target.
Schedule lines_for(const Schedule &all, const Target &target) {
  Schedule lines;
  for (const bool is_general : {false, true}) {
    for (const Directive &line : all) {
      if (is_general ? !line.targets.empty() : !llvm::is_contained(line.targets, target.name))
        continue;
      if (line.kind == Kind::Host && !target.is_gpu) continue;
      const auto other = std::ranges::find_if(
          lines, [&](const Directive &known) { return contradicts(known, line); });
      if (other == lines.end()) {
        lines.push_back(line);
      } else if (other->targets.empty() == is_general) {
        throw line.refusal(
            fmt::format("it contradicts `{}` on line {}", other->span.text(), other->span.line()));
      }
    }
  }
  return lines;
}

Expr with_nesting(const Expr &e, const std::function<Nesting(const Var &)> &nesting_of) {
  std::vector<ReductionRange> ranges = ranges_of(e);
  Exprs values;
  for (ReductionRange &range : ranges) {
    Variable marked = *range.var;
    marked.nesting = nesting_of(range.var);
    range.var = std::make_shared<Variable>(std::move(marked));
    values.push_back(value_of(range.var));
  }
  for (ReductionRange &range : ranges) {
    range.start = substitute(range.start, e->vars, values);
    range.end = substitute(range.end, e->vars, values);
  }
  return reduce(e->reduction, ranges, substitute(e->args.back(), e->vars, values), e->span);
}

class Reorderer {
 public:
  Reorderer(const Program &program, const Directive &line) : program_(program), line_(line) {}

  Expr run(const Array &array) {
    last_index_ = 0;
    for (const Var &index : array.base ? array.definition->vars : array.indices)
      last_index_ = std::max(last_index_, place_of(index).value_or(0));
    return rewrite(array.definition, [&](const Expr &e) {
      return e->op == Op::Reduce && e->reduction != Reduction::Each && names_any(e)
                 ? reordered(merged(e))
                 : e;
    });
  }

 private:
  /// From 1.
  [[nodiscard]] std::optional<size_t> place_of(const Var &var) const {
    const auto found = std::ranges::find(line_.axes, var->name, &Directive::Axis::name);
    if (found == line_.axes.end()) return std::nullopt;
    return static_cast<size_t>(found - line_.axes.begin()) + 1;
  }

  [[nodiscard]] bool names_any(const Expr &e) const {
    return e->op == Op::Reduce &&
           std::ranges::any_of(e->vars, [&](const Var &var) { return place_of(var).has_value(); });
  }

  [[nodiscard]] Nesting nesting_of(const Var &var) const {
    const std::optional<size_t> place = place_of(var);
    if (!place || last_index_ == 0) return Nesting::Free;
    return *place < last_index_ ? Nesting::Outside : Nesting::Inside;
  }

  /// A sum of sums is one sum, whose ranges can change places.
  [[nodiscard]] Expr merged(const Expr &e) const {
    const Expr &inner = e->args.back();
    if (names_any(inner) && inner->reduction == e->reduction && !finds_position(e->reduction) &&
        !must_keep_order(program_, e)) {
      std::vector<ReductionRange> ranges = ranges_of(e);
      llvm::append_range(ranges, ranges_of(inner));
      return reduce(e->reduction, ranges, inner->args.back(), e->span);
    }
    for_each_node(inner, [&](const Expr &node) {
      if (node->op != Op::Reduce) return;
      for (const Var &within : node->vars) {
        for (const Var &own : e->vars) {
          if (place_of(within) && place_of(within) < place_of(own))
            throw line_.refusal(fmt::format(
                "the reduction over {} is finished for each value of {}", within->name, own->name));
        }
      }
    });
    return e;
  }

  /// The named ranges fill each other's places, but those that go outside the points come first.
  [[nodiscard]] Expr reordered(const Expr &e) const {
    const std::vector<ReductionRange> before = ranges_of(e);
    std::multimap<std::optional<size_t>, ReductionRange> named;
    for (const ReductionRange &range : before) {
      if (place_of(range.var)) named.emplace(place_of(range.var), range);
    }
    std::vector<ReductionRange> after;
    std::vector<ReductionRange> inside;
    auto next = named.begin();
    for (const ReductionRange &old : before) {
      const ReductionRange &range = place_of(old.var) ? (next++)->second : old;
      (nesting_of(range.var) == Nesting::Outside ? after : inside).push_back(range);
    }
    llvm::append_range(after, inside);
    for (const auto &[i, range] : llvm::enumerate(after)) {
      if (range.var != before[i].var && must_keep_order(program_, e))
        throw line_.refusal("--strict-fp fixes the order in which floats are combined");
      for (const ReductionRange &later : llvm::drop_begin(after, i)) {
        if (uses(range.start, later.var) || uses(range.end, later.var))
          throw line_.refusal(
              fmt::format("the range of {} depends on {}", range.var->name, later.var->name));
      }
    }
    return with_nesting(reduce(e->reduction, after, e->args.back(), e->span), [&](const Var &var) {
      return place_of(var) ? nesting_of(var) : var->nesting;
    });
  }

  const Program &program_;
  const Directive &line_;
  size_t last_index_ = 0;
};

/// Where a reduction over the `per` variable reads the array, its loop goes around the tile.
Expr with_rounds_for(const Program &program, const Directive &line, const Expr &definition) {
  return rewrite(definition, [&](const Expr &e) {
    const auto per = std::ranges::find(e->vars, line.axes[0].name, &Variable::name);
    const auto reads_array = [&](const Expr &node) {
      return node->op == Op::Read && program[node->array].name == line.array;
    };
    if (e->op != Op::Reduce || e->reduction == Reduction::Each || per == e->vars.end() ||
        !contains(e, reads_array))
      return e;
    const Directive order{.axes = {line.axes[0], {"point"}}, .span = line.span};
    return Reorderer(program, order)
        .run({.indices = {make_var("point", Type::I32)}, .definition = e});
  });
}

/// The indices, reduction variables and loop counters that the line may name.
std::set<std::string> variables_for(const Program &program, const Pipeline &pipeline,
                                    const Directive &line) {
  std::set<std::string> names;
  for_each_instruction(pipeline.body, [&](const Instruction &instruction) {
    const auto *loop = instruction.as<Loop>();
    if (loop != nullptr && loop->counter && line.kind == Kind::Reorder &&
        std::ranges::any_of(definitions_in(loop->body),
                            [&](ArrayId id) { return program[id].name == line.array; }))
      names.insert(loop->counter->name);
    const auto *define = instruction.as<Define>();
    if (define == nullptr) return;
    const Array &array = program[define->array];
    if (array.name != line.array && line.kind != Kind::Stage) return;
    for (const Var &index : array.indices) names.insert(index->name);
    for_each_node(array.definition, [&](const Expr &e) {
      if (e->op != Op::Reduce) return;
      for (const Var &var : e->vars) names.insert(var->name);
    });
  });
  return names;
}

void check_names(const Program &program, const Pipeline &pipeline, const Directive &line) {
  const bool is_computed = std::ranges::any_of(
      definitions_in(pipeline.body), [&](ArrayId id) { return program[id].name == line.array; });
  if (!is_computed && line.kind != Kind::Stage) {
    // A stage that nothing reads is gone, and no line about it can be broken.
    if (std::ranges::count(pipeline.parameters, line.array, &Parameter::name) == 0) return;
    throw line.refusal(fmt::format("{} does not compute {}", pipeline.name, line.array));
  }
  const std::set<std::string> names = variables_for(program, pipeline, line);
  for (const Directive::Axis &axis : line.axes) {
    if (!names.contains(axis.name))
      throw InputError(
          error_at(Code::UnknownName, axis.span,
                   fmt::format("{} has no index or reduction variable '{}'",
                               line.kind == Kind::Stage ? pipeline.name : line.array, axis.name))
              .suggest(axis.name, {names.begin(), names.end()}));
  }
}

}  // namespace

void select_schedule(Module &module, const Target &target) {
  Program &program = module.program;
  for (Pipeline &pipeline : program.pipelines) {
    pipeline.schedule = lines_for(pipeline.schedule, target);
    for (const Directive &line : pipeline.schedule) {
      check_names(program, pipeline, line);
      for (const ArrayId id : definitions_in(pipeline.body)) {
        Array &array = program[id];
        if (line.kind == Kind::Stage && !line.axes.empty())
          array.definition = with_rounds_for(program, line, array.definition);
        if (array.name != line.array || equal(array.definition, integer(0, array.type))) continue;
        if (line.kind == Kind::Reorder) array.definition = Reorderer(program, line).run(array);
        if (line.kind == Kind::Materialize) array.reason_to_store = "the schedule materializes it";
        if (line.kind == Kind::Host && array.reason_to_store.empty())
          array.reason_to_store = "the schedule puts it on the host";
      }
    }
  }
}

}  // namespace sluice
