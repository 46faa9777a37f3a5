// NVIDIA's assembler makes one instruction of max(max(-a, b), c) from sm_90 on, and loses the sign.
// So an operand that the compiler could bring to that form goes through a function that it cannot
// see through.
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/gpu/passes.h"

namespace sluice {
namespace {

constexpr int most_names_in_sum = 32;

/// What expressions may come to once functions are inlined and loops unrolled.
class Foldings {
 public:
  explicit Foldings(Module &module) {
    for (const auto &[array, var] : module.tables) tables_.insert(var);
    for (Routine &routine : module.routines) {
      parameters_[routine.function] = routine.parameters;
      results_[routine.function] = make_var("result", routine.type);
    }
    for (const Subroutine &part : module.subroutines) parts_[part.name] = &part;
    for (Routine &routine : module.routines) note_values(routine.body, results_[routine.function]);
    for (Subroutine &part : module.subroutines) note_values(part.body, part.name);
    for (LoweredPipeline &lowered : module.pipelines) {
      for (Kernel &kernel : lowered.kernels) note_values(kernel.body, nullptr);
    }
  }

  bool may_be_negation(const Expr &e) {
    known_.clear();
    return may_be(Form::Negative, e);
  }

 private:
  /// Negative: all that is not constant is subtracted. Positive: it is all added.
  enum class Form : uint8_t { Constant, Negative, Positive };

  static Form opposite(Form form) {
    return form == Form::Negative ? Form::Positive : Form::Negative;
  }

  void note_values(Block &body, const Var &result) {
    for_each_block(body, [&](Block &block) {
      for (const Statement &statement : block) note_value(statement, result);
    });
    visit_nodes(body, [&](const Expr &e) {
      if (e->op == Op::Call) {
        for (const auto &[var, arg] : llvm::zip(parameters_[e->function], e->args))
          values_[var].push_back(arg);
      } else if (e->op == Op::Intrinsic && !e->vars.empty() && parts_.contains(e->vars[0])) {
        for (const auto &[what, arg] : llvm::zip(parts_.at(e->vars[0])->parameters, e->args)) {
          if (!what.is_pointer) values_[what.var].push_back(arg);
        }
      }
    });
  }

  void note_value(const Statement &statement, const Var &result) {
    if (const auto *declaration = std::get_if<Declare>(&statement)) {
      const Declaration &what = declaration->what;
      if (what.is_pointer || what.space != Space::Private) return;
      Exprs &values = values_[what.var];
      // A Move may fill an array, with what is no constant.
      if (!what.dimensions.empty()) values.push_back(unknown_);
      if (declaration->value) values.push_back(declaration->value);
    } else if (const auto *assign = std::get_if<Assign>(&statement)) {
      const Expr &target = assign->target;
      if (!target->vars.empty() &&
          (target->op == Op::Variable || values_.contains(target->vars[0])))
        values_[target->vars[0]].push_back(assign->value);
    } else if (const auto *loop = std::get_if<For>(&statement)) {
      values_[loop->var].push_back(loop->start);
      counters_.insert(loop->var);
    } else if (const auto *end = std::get_if<Return>(&statement); end != nullptr && end->value) {
      values_[result].push_back(end->value);
    }
  }

  bool may_be(Form form, const Expr &e) {
    const auto arg = [&](Form own, size_t i) { return may_be(own, e->args[i]); };
    if (e->op == Op::Constant) return form == Form::Constant;
    if (e->op == Op::Extern) return form != Form::Constant;
    if (e->op == Op::Call) return may_hold(form, results_.at(e->function));
    if (!e->vars.empty()) return may_hold(form, e->vars[0]);
    if (e->op == Op::Select) return arg(form, 1) || arg(form, 2);
    if (form == Form::Constant)
      return !e->args.empty() &&
             std::ranges::all_of(e->args, [&](const Expr &each) { return may_be(form, each); });
    switch (e->op) {
      case Op::Cast:
      case Op::Shl: return arg(form, 0);
      case Op::Neg: return arg(opposite(form), 0);
      case Op::Add:
      case Op::Sub: {
        const bool second = arg(e->op == Op::Sub ? opposite(form) : form, 1);
        return cancels_to(form, e) || (second && may_be_zero(e->args[0])) ||
               (arg(form, 0) && (second || may_be_zero(e->args[1])));
      }
      case Op::Mul:
      case Op::Div:
        return may_scale(form, e->args[0], e->args[1]) || may_scale(form, e->args[1], e->args[0]);
      default: return form == Form::Positive;
    }
  }

  /// With the value of each variable that has only one, as far as `fuel` lasts.
  [[nodiscard]] Linear spelt_out(const Expr &e, int &fuel) const {
    const Linear written = linearize(e);
    Linear sum = Linear::of(written.constant);
    for (const auto &[atom, factor] : written.terms) {
      const Expr &own =
          atom->op == Op::Cast && is_integer(atom->args[0]->type) ? atom->args[0] : atom;
      const auto values = own->op == Op::Variable ? values_.find(own->vars[0]) : values_.end();
      const bool is_named = values != values_.end() && values->second.size() == 1 &&
                            !counters_.contains(own->vars[0]);
      const Expr &meaning = is_named ? values->second[0] : own;
      sum = sum +
            (meaning != atom && fuel-- > 0 ? spelt_out(meaning, fuel) : Linear::of(atom)) * factor;
    }
    return sum;
  }

  /// As `a - (a + b)` does.
  [[nodiscard]] bool cancels_to(Form form, const Expr &e) const {
    int fuel = most_names_in_sum;
    const Linear sum = spelt_out(e, fuel);
    return !sum.is_constant() && std::ranges::all_of(sum.terms, [&](const Linear::Term &term) {
      return (term.factor < 0) == (form == Form::Negative);
    });
  }

  bool may_hold(Form form, const Var &var) {
    if (tables_.contains(var) || var->range.lo == var->range.hi) return form == Form::Constant;
    const auto values = values_.find(var);
    if (values == values_.end()) return form == Form::Positive;
    const auto [known, is_new] = known_.try_emplace({form, var}, false);
    if (is_new)
      known->second =
          std::ranges::any_of(values->second, [&](const Expr &e) { return may_be(form, e); });
    return known->second;
  }

  /// Whether it may be a constant, and have a value in that range.
  bool may_be_within(const Expr &e, long double least, long double most) {
    const Expr &own = e->op == Op::Cast ? e->args[0] : e;
    const auto is_opaque = [](const Expr &node) {
      return node->op != Op::Constant && node->op != Op::Variable && !is_scalar_operation(node->op);
    };
    const Range range = own->op == Op::Element     ? own->vars[0]->range
                        : contains(own, is_opaque) ? Range::of_type(own->type)
                                                   : range_of_entry(own);
    return range.lo <= most && range.hi >= least && may_be(Form::Constant, e);
  }

  bool may_be_zero(const Expr &e) { return may_be_within(e, 0, 0); }

  bool may_scale(Form form, const Expr &value, const Expr &factor) {
    if (may_be_within(factor, INT64_MIN, -1) && may_be(opposite(form), value)) return true;
    return (factor->op != Op::Constant || may_be_within(factor, 1, INT64_MAX)) &&
           may_be(form, value);
  }

  std::set<Var> tables_;
  std::set<Var> counters_;
  std::map<FunctionId, std::vector<Var>> parameters_;
  std::map<FunctionId, Var> results_;
  std::map<Var, const Subroutine *> parts_;
  /// All that each variable, thread's array or function's result is ever given.
  std::map<Var, Exprs> values_;
  Expr unknown_ = value_of(make_var("unknown", Type::I32));
  std::map<std::pair<Form, Var>, bool> known_;
};

/// Which operands of `e` the compiler may take the least or the greatest of.
std::vector<size_t> compared_operands(const Expr &e) {
  const auto is_at_risk = [](Type type) {
    return type == Type::I32 || type == Type::I16 || type == Type::U16;
  };
  if (e->op == Op::Extern) {
    std::vector<size_t> all;
    for (const auto &[i, arg] : llvm::enumerate(e->args)) {
      if (is_at_risk(arg->type)) all.push_back(i);
    }
    return all;
  }
  if (!is_at_risk(e->type)) return {};
  if (e->op == Op::Min || e->op == Op::Max) return {0, 1};
  std::vector<size_t> arms;
  const Op test = e->op == Op::Select ? e->args[0]->op : Op::Constant;
  // The test may be in a variable.
  if (test == Op::Variable || (test >= Op::Lt && test <= Op::Ge)) arms = {1, 2};
  return arms;
}

}  // namespace

void hide_negations(Module &module, const Target &target) {
  if (!target.is_gpu) return;
  Foldings foldings(module);
  const auto hide = [&](Block &body) {
    rewrite_nodes(body, [&](const Expr &e) {
      Exprs args = e->args;
      for (const size_t i : compared_operands(e)) {
        if (foldings.may_be_negation(args[i]))
          args[i] = intrinsic("opaque", args[i]->type, {args[i]});
      }
      return with_args(e, std::move(args));
    });
  };
  for (Routine &routine : module.routines) hide(routine.body);
  for_each_body(module, hide);
}

}  // namespace sluice
