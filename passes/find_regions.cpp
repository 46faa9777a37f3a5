// Works back from each shaped stage to the box of every array that it reads.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/print.h"
#include "passes/bounds.h"
#include "passes/passes.h"

namespace sluice {
namespace {

Expr mark(const Expr &e, const std::function<void(const Expr &, Node &)> &set_flags) {
  Node node = *map_args(e, [&](const Expr &arg) { return mark(arg, set_flags); });
  set_flags(e, node);
  return make(std::move(node));
}

/// The shapeless stages and the functions that are safe only at some arguments.
class PartialDefinitions {
 public:
  explicit PartialDefinitions(const Program &program) : program_(program) {
    for (const Function &function : program.functions)
      functions_.push_back(is_partial(function.body));
    for (const Pipeline &pipeline : program.pipelines) {
      for (const ArrayId id : pipeline.body) {
        if (program[id].is_shapeless() && is_partial(program[id].definition)) stages_.insert(id);
      }
    }
  }

  /// Whether a Read or a Call could go outside an array.
  [[nodiscard]] bool is_risky(const Expr &e) const {
    if (e->op == Op::Call) return functions_[static_cast<size_t>(e->function)];
    if (e->op != Op::Read || e->args.empty()) return false;
    return program_[e->array].is_shapeless() ? stages_.contains(e->array)
                                             : program_[e->array].borders.empty();
  }
  [[nodiscard]] bool is_partial(const Expr &e) const {
    return contains(e, [&](const Expr &node) { return is_risky(node); });
  }

 private:
  const Program &program_;
  std::vector<bool> functions_;
  std::set<ArrayId> stages_;
};

class StageWalker {
 public:
  StageWalker(Program &program, const PartialDefinitions &partial, ArrayId id,
              std::vector<Check> &checks)
      : program_(program),
        partial_(partial),
        stage_(program[id]),
        checks_(checks),
        nonzero_(stage_.is_shapeless() ? stage_.needed_by : stage_.shape),
        prover_(nonzero_),
        analysis_(program, prover_) {}

  void run() {
    const bool is_never_read = stage_.is_shapeless() && stage_.region.empty();
    if (is_never_read || std::ranges::any_of(nonzero_, [](const Expr &extent) {
          return is_integer_value(extent, 0);
        })) {
      stage_.definition =
          integer(static_cast<Int128>(is_float(stage_.type) ? 0 : stage_.range.lo), stage_.type);
      return;
    }
    for (size_t axis = 0; axis < stage_.rank(); axis++) {
      if (stage_.is_shapeless()) {
        analysis_.bind(stage_.indices[axis], exact_value(stage_.region[axis].lo),
                       exact_value(stage_.region[axis].hi));
      } else {
        analysis_.bind(stage_.indices[axis], {}, exact_value(stage_.shape[axis]) - 1);
      }
    }
    walk(stage_.definition);
    stage_.definition = mark(stage_.definition, [&](const Expr &original, Node &node) {
      node.exact = used_.exact.contains(original);
      node.guards = used_.guards.contains(original);
    });
  }

 private:
  void walk_guarded(const Expr &owner, size_t operand, bool holds) {
    guards_.push_back({owner, owner->args[0], holds});
    walk(owner->args[operand]);
    guards_.pop_back();
  }

  void walk(const Expr &e) {
    if (e->op == Op::Select || e->op == Op::And || e->op == Op::Or) {
      walk(e->args[0]);
      walk_guarded(e, 1, e->op != Op::Or);
      if (e->op == Op::Select) walk_guarded(e, 2, false);
    } else if (e->op == Op::Let) {
      walk(e->args[0]);
      walk(substitute(e->args[1], e->vars, {e->args[0]}));
    } else if (e->op == Op::Reduce) {
      for (const Var &var : e->vars)
        analysis_.bind(var, Linear::of(static_cast<Int128>(var->range.lo)),
                       Linear::of(static_cast<Int128>(var->range.hi)));
      if (points_of(e) > 0) walk(e->args.back());
    } else {
      for (const Expr &arg : e->args) walk(arg);
      if (e->op == Op::Read) read(e);
      if (e->op == Op::Call && partial_.is_risky(e))
        walk(substitute(program_[e->function].body, program_[e->function].parameters, e->args));
    }
  }

  void read(const Expr &e) {
    Array &array = program_[e->array];
    const bool is_first = array.region.empty();
    for (size_t axis = 0; axis < e->args.size(); axis++) {
      const Bounds bounds = bound_index(e, axis);
      if (array.is_shapeless()) {
        if (is_first) array.region.push_back({to_expr(bounds.lo), to_expr(bounds.hi)});
        Interval &known = array.region[axis];
        known = {to_expr(prover_.min(exact_value(known.lo), bounds.lo)),
                 to_expr(prover_.max(exact_value(known.hi), bounds.hi))};
      } else if (array.borders.empty()) {
        require_inside(e, axis, bounds);
      } else if (!array.borders[axis].outside) {
        require(exact_value(array.shape[axis]) - 1, e->span,
                fmt::format("{} is empty, so its border has nothing to repeat", array.name));
      }
    }
  }

  /// Guards are used only where they are needed, since a guarded read cannot be moved.
  Bounds bound_index(const Expr &read, size_t axis) {
    const Array &array = program_[read->array];
    Premises premises;
    Bounds bounds = analysis_.of(read->args[axis], {}, premises);
    const bool is_inside = !array.is_shapeless() && prover_.is_nonnegative(bounds.lo) &&
                           prover_.is_nonnegative(exact_value(array.shape[axis]) - 1 - bounds.hi);
    if (!guards_.empty() && partial_.is_risky(read) && !is_inside) {
      premises = {};
      bounds = analysis_.of(read->args[axis], guards_, premises);
    }
    for (const Linear &room : premises.obligations)
      require(room, read->span, fmt::format("an index of {} overflows", array.name));
    used_.exact.merge(premises.exact);
    used_.guards.merge(premises.guards);
    return bounds;
  }

  void require_inside(const Expr &read, size_t axis, const Bounds &bounds) {
    const Array &array = program_[read->array];
    const Span &span = read->args[axis]->span.file != nullptr ? read->args[axis]->span : read->span;
    const std::string place = array.rank() == 1 ? "" : fmt::format(" on axis {}", axis);
    if (is_unbounded(bounds)) {
      throw InputError(
          span, fmt::format("this index has no bound; clamp it, guard it, or give '{}' a border",
                            array.name));
    }
    const std::string message =
        fmt::format("{} is read from {} to {}{}, but has the extent {} and no border", array.name,
                    describe(to_expr(bounds.lo)), describe(to_expr(bounds.hi)), place,
                    describe(array.shape[axis]));
    require(bounds.lo, span, message);
    require(exact_value(array.shape[axis]) - 1 - bounds.hi, span, message);
  }

  /// Proves `value >= 0`, or has it checked on entry whenever this place can be reached.
  void require(const Linear &value, const Span &span, const std::string &message) {
    if (prover_.is_nonnegative(value)) return;
    Exprs excuses;
    for (const BoundsAnalysis::Guard &guard : guards_)
      excuse(guard.test, guard.holds, guard.owner, excuses);
    if (excuses.empty() && prover_.is_nonnegative(value * -1 - 1)) throw InputError(span, message);
    for (const Expr &extent : nonzero_) {
      if (extent->op != Op::Constant) add_unique(excuses, make(Op::Eq, {extent, integer(0)}));
    }
    if (!value.is_constant()) excuses.push_back(nonnegative_condition(value));
    const Expr condition = join(Op::Or, excuses);
    if (std::ranges::none_of(checks_,
                             [&](const Check &check) { return equal(check.condition, condition); }))
      checks_.push_back({condition, message, span});
  }

  /// Adds the conditions on entry values under which a guard keeps this place from being reached.
  void excuse(const Expr &test, bool holds, const Expr &owner, Exprs &excuses) {
    if (is_entry_value(test) && !contains(test, [](const Expr &node) {
          return is_float(node->type) && !node->args.empty();
        })) {
      excuses.push_back(holds ? make(Op::Not, {test}) : test);
      used_.guards.insert(owner);
    } else if (test->op == (holds ? Op::And : Op::Or)) {
      for (const Expr &part : test->args) excuse(part, holds, owner, excuses);
    } else if (test->op == Op::Read && test->args.empty()) {
      excuse(analysis_.definition_of(test), holds, owner, excuses);
    }
  }

  Program &program_;
  const PartialDefinitions &partial_;
  Array &stage_;
  std::vector<Check> &checks_;
  Exprs nonzero_;
  Prover prover_;
  BoundsAnalysis analysis_;
  BoundsAnalysis::Guards guards_;
  Premises used_;
};

}  // namespace

void find_regions(Module &module) {
  Program &program = module.program;
  const PartialDefinitions partial(program);
  for (Function &function : program.functions) {
    function.body = mark(function.body, [&](const Expr &original, Node &node) {
      node.guards = (node.op == Op::Select || node.op == Op::And || node.op == Op::Or) &&
                    partial.is_partial(original);
    });
  }
  for (Pipeline &pipeline : program.pipelines) {
    std::erase_if(pipeline.checks, [](const Check &check) {
      const Expr &test = check.condition;
      const Linear excess = exact_value(test->args[0]) - exact_value(test->args[1]);
      return (test->op == Op::Le || excess.range().lo >= 0) &&
             (test->op == Op::Ge || Prover({}).is_nonnegative(excess * -1));
    });
    for (const ArrayId id : llvm::reverse(pipeline.body))
      StageWalker(program, partial, id, pipeline.checks).run();
  }
}

}  // namespace sluice
