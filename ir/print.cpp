#include "ir/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace sluice {
namespace {

constexpr int unary_precedence = 11;

class Printer {
 public:
  explicit Printer(const Program &program) : program_(program) {}

  [[nodiscard]] std::string expr(const Expr &e, int context = 0) const {
    const auto enclose = [&](int precedence, const std::string &text) {
      return precedence < context ? "(" + text + ")" : text;
    };
    if (const int precedence = precedence_of(e->op)) {
      return enclose(precedence, fmt::format("{} {} {}", expr(e->args[0], precedence),
                                             name_of(e->op), expr(e->args[1], precedence + 1)));
    }
    switch (e->op) {
      case Op::Constant: return to_string(e->type, e->value);
      case Op::Variable: return e->vars[0]->name;
      case Op::Read: return program_[e->array].name + subscript(e->args);
      case Op::Load: return "load " + program_[e->array].name + subscript(e->args);
      case Op::Element: return e->vars[0]->name + subscript(e->args);
      case Op::Address: return "&" + e->vars[0]->name + subscript(e->args);
      case Op::Call: return call(program_[e->function].name, e->args);
      case Op::Intrinsic: return call(e->name, e->args);
      case Op::Cast: return call(name_of(e->type), e->args);
      case Op::SatCast: return call(fmt::format("sat_{}", name_of(e->type)), e->args);
      case Op::Neg:
      case Op::Not:
      case Op::BitNot:
        return fmt::format("{}{}", name_of(e->op), expr(e->args[0], unary_precedence));
      case Op::Select:
        return enclose(0, fmt::format("{} ? {} : {}", expr(e->args[0], 1), expr(e->args[1], 1),
                                      expr(e->args[2])));
      case Op::Let:
        return enclose(0, fmt::format("let {} = {}; {}", e->vars[0]->name, expr(e->args[0], 1),
                                      expr(e->args[1])));
      case Op::Reduce: {
        std::vector<std::string> ranges;
        for (const ReductionRange &range : ranges_of(e)) {
          ranges.push_back(fmt::format("{} in {}..{}", range.var->name, range.start, range.end));
          if (range.step != 1) ranges.back() += fmt::format(" step {}", range.step);
        }
        return fmt::format("{}({}: {})", name_of(e->reduction), fmt::join(ranges, ", "),
                           expr(e->args.back()));
      }
      default: return call(name_of(e->op), e->args);
    }
  }

  void function(const Function &function) {
    line(0, fmt::format("fn {}({}) = {}", function.name, names(function.parameters),
                        expr(function.body)));
  }

  void pipeline(const Pipeline &pipeline) {
    line(0, "pipeline " + pipeline.name);
    for (const Parameter &parameter : pipeline.parameters) {
      line(1, fmt::format("{} {}: {}{}", parameter.is_output ? "out" : "in", parameter.name,
                          name_of(parameter.type), subscript(parameter.shape)));
    }
    for (const Check &check : pipeline.checks) line(1, "check " + describe(check.condition));
    for (const ArrayId id : pipeline.body) {
      const Array &stage = program_[id];
      line(1, fmt::format("{}[{}]: {}{} = {}", stage.name, names(stage.indices),
                          name_of(stage.type), subscript(stage.shape), expr(stage.definition)));
    }
  }

  void group(const Group &group) {
    line(1, fmt::format("group {} over {}", group.name, subscript(group.domain)));
    for (const Step &step : group.steps) {
      std::vector<std::string> axes;
      axes.reserve(step.axes.size());
      for (const StepAxis &axis : step.axes)
        axes.push_back(fmt::format("{} {:+}..{:+}", axis.var->name, axis.lo, axis.hi));
      line(2, fmt::format("{}[{}] = {}", program_[step.arrays[0]].name, fmt::join(axes, ", "),
                          expr(step.value)));
    }
  }

  void kernel(const Kernel &kernel) {
    line(1, fmt::format("kernel {} on {} tiles", kernel.name, expr(kernel.tiles)));
    block(2, kernel.body);
  }

  [[nodiscard]] const std::string &text() const { return text_; }

 private:
  [[nodiscard]] std::string list(const Exprs &items) const {
    std::string text;
    for (const Expr &item : items) text += (text.empty() ? "" : ", ") + expr(item);
    return text;
  }
  [[nodiscard]] std::string subscript(const Exprs &items) const {
    return items.empty() ? "" : "[" + list(items) + "]";
  }
  [[nodiscard]] std::string call(std::string_view name, const Exprs &args) const {
    return fmt::format("{}({})", name, list(args));
  }
  static std::string names(const std::vector<Var> &vars) {
    std::string text;
    for (const Var &var : vars) text += (text.empty() ? "" : ", ") + var->name;
    return text;
  }

  void line(size_t depth, const std::string &text) {
    text_ += std::string(2 * depth, ' ') + text + "\n";
  }

  void block(size_t depth, const Block &statements) {
    for (const Statement &statement : statements) {
      if (const auto *declare = std::get_if<Declare>(&statement)) {
        const Declaration &what = declare->what;
        line(depth, fmt::format("{}: {}{}{}{}", what.var->name, what.is_pointer ? "*" : "",
                                name_of(what.var->type), subscript(what.dimensions),
                                declare->value ? " = " + expr(declare->value) : ""));
      } else if (const auto *assign = std::get_if<Assign>(&statement)) {
        line(depth, expr(assign->target) + " = " + expr(assign->value));
      } else if (const auto *loop = std::get_if<For>(&statement)) {
        line(depth, fmt::format("for {} in {}..{} next {}", loop->var->name, expr(loop->start),
                                expr(loop->end), expr(loop->next)));
        block(depth + 1, loop->body);
      } else if (const auto *branch = std::get_if<If>(&statement)) {
        line(depth, branch->condition ? "if " + expr(branch->condition) : "scope");
        block(depth + 1, branch->then);
        if (!branch->otherwise.empty()) line(depth, "else");
        block(depth + 1, branch->otherwise);
      } else if (const auto *evaluate = std::get_if<Evaluate>(&statement)) {
        line(depth, expr(evaluate->call));
      } else if (std::holds_alternative<Barrier>(statement)) {
        line(depth, "barrier");
      }
    }
  }

  const Program &program_;
  std::string text_;
};

}  // namespace

std::string to_string(const Program &program, const Expr &e) { return Printer(program).expr(e); }

std::string describe(const Expr &e) {
  return to_string(Program{}, rewrite(e, [](const Expr &node) {
                     const bool widens = node->op == Op::Cast && is_integer(node->type) &&
                                         holds_all(node->type, node->args[0]->type);
                     return widens ? node->args[0] : node;
                   }));
}

std::string describe_shape(const Exprs &shape) {
  std::vector<std::string> extents;
  for (const Expr &extent : shape) extents.push_back(describe(extent));
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

std::string to_string(const Module &module) {
  Printer printer(module.program);
  for (const Function &function : module.program.functions) printer.function(function);
  for (const Pipeline &pipeline : module.program.pipelines) printer.pipeline(pipeline);
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Group &group : lowered.plan.groups) printer.group(group);
    for (const Kernel &kernel : lowered.kernels) printer.kernel(kernel);
  }
  return printer.text();
}

}  // namespace sluice
