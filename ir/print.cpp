#include "ir/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/print_nest.h"
#include "ir/procedures/procedure.h"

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
      case Op::Procedure:
        return fmt::format("{} {{ {} }}", call(head_of(program_, e).name, e->args[0]->args),
                           expr(e->args[1]));
      case Op::Extern:
      case Op::Symbol:
      case Op::Member:
      case Op::Field:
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
        for (const ReductionRange &each : ranges_of(e)) ranges.push_back(range(each));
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
      line(1, fmt::format("{}{} {}: {}{}", parameter.is_input ? "in" : "",
                          parameter.is_output ? "out" : "", parameter.name,
                          parameter.c_type.empty() ? name_of(parameter.type) : parameter.c_type,
                          subscript(parameter.shape)));
    }
    for (const Check &check : pipeline.checks) line(1, "check " + describe(check.condition));
    body(1, pipeline.body);
  }

  void group(const Group &group, const Target &target) {
    line(1, fmt::format("group {} over {}", group.name, subscript(group.nest.domain)));
    for (const std::string &text : print_nest(program_, group, target)) line(2, text);
    for (const Step *each : group.all_steps()) {
      const Step &step = *each;
      std::vector<std::string> axes;
      axes.reserve(step.axes.size());
      for (const StepAxis &axis : step.axes)
        axes.push_back(fmt::format("{} {:+}..{:+}", axis.var->name, axis.lo, axis.hi));
      line(2, fmt::format("{}[{}] = {}", step.arrays.empty() ? "" : program_[step.arrays[0]].name,
                          fmt::join(axes, ", "), expr(step.value)));
    }
  }

  void kernel(const Kernel &kernel) {
    line(1, fmt::format("kernel {} on {} tiles", kernel.name, expr(kernel.tiles)));
    block(2, kernel.body);
  }

  void subroutine(const Subroutine &part) {
    line(1, "subroutine " + part.name->name);
    block(2, part.body);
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

  [[nodiscard]] std::string range(const ReductionRange &range) const {
    return fmt::format("{} in {}..{}{}", range.var->name, expr(range.start), expr(range.end),
                       range.step == 1 ? "" : fmt::format(" step {}", range.step));
  }
  /// Versions share a name, so the number tells them apart.
  [[nodiscard]] std::string version(ArrayId id) const {
    return fmt::format("{}#{}", program_[id].name, static_cast<size_t>(id));
  }

  [[nodiscard]] std::string head(const Define &define) const {
    const Array &array = program_[define.array];
    return fmt::format("{}[{}]: {}{} = {}{}", version(define.array), names(array.indices),
                       name_of(array.type), subscript(array.shape),
                       array.base ? version(*array.base) + " with " : "", expr(array.definition));
  }
  [[nodiscard]] std::string head(const Carry &carry) const {
    return fmt::format("{} {} to {}", carry.means == Carry::Means::Swap ? "swap" : "carry",
                       version(carry.from), version(carry.to));
  }
  [[nodiscard]] std::string head(const Loop &loop) const {
    if (!loop.counter) return "loop";
    return (loop.is_reversed ? "for reverse " : "for ") +
           range({loop.counter, loop.start, loop.end, loop.step});
  }
  [[nodiscard]] std::string head(const Branch &branch) const {
    return "if " + expr(branch.condition);
  }
  static std::string head(const Break & /*exit*/) { return "break"; }
  [[nodiscard]] std::string head(const Cached &cached) const {
    return "cached " + version(cached.array);
  }
  static std::string head(const HostCall &call) { return "call " + call.function; }
  [[nodiscard]] std::string head(const Compute &compute) const {
    return "host " + compute.var->name + (compute.value ? " = " + expr(compute.value) : "");
  }
  static std::string head(const Launch &launch) { return fmt::format("launch {}", launch.group); }
  static std::string head(const Acquire &acquire) {
    return fmt::format("acquire buffer {}", acquire.buffer);
  }
  [[nodiscard]] std::string head(const Fill &fill) const { return "zero " + version(fill.array); }
  static std::string head(const Transfer &transfer) {
    return fmt::format("{} buffer {} on the {}",
                       transfer.kind == Transfer::Kind::Need ? "need" : "overwrite",
                       transfer.buffer, transfer.on_device ? "device" : "host");
  }

  void body(size_t depth, const Body &instructions) {
    for (const Instruction &instruction : instructions) {
      line(depth, std::visit([&](const auto &kind) { return this->head(kind); }, instruction.kind));
      const std::vector<const Body *> inner = bodies_in(instruction);
      for (size_t i = 0; i < inner.size(); i++) {
        if (i > 0 && !inner[i]->empty()) line(depth, "else");
        body(depth + 1, *inner[i]);
      }
    }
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
        constexpr std::array hints{"",         "vector ",    "unrolled ", "rolled ",
                                   "ordered ", "exclusive ", "look-up "};
        line(depth,
             fmt::format("{}for {} in {}..{} next {}", hints[static_cast<size_t>(loop->hint)],
                         loop->var->name, expr(loop->start), expr(loop->end), expr(loop->next)));
        block(depth + 1, loop->body);
      } else if (const auto *repeat = std::get_if<Repeat>(&statement)) {
        line(depth, "repeat while " + expr(repeat->condition));
        block(depth + 1, repeat->body);
      } else if (const auto *branch = std::get_if<If>(&statement)) {
        line(depth, branch->condition ? "if " + expr(branch->condition) : "scope");
        block(depth + 1, branch->then);
        if (!branch->otherwise.empty()) line(depth, "else");
        block(depth + 1, branch->otherwise);
      } else if (const auto *evaluate = std::get_if<Evaluate>(&statement)) {
        line(depth, expr(evaluate->call));
      } else if (const auto *move = std::get_if<Move>(&statement)) {
        line(depth, fmt::format("{} {} of {} at {}", move->is_store ? "store" : "load",
                                move->length, expr(move->registers), expr(move->memory)));
      } else if (std::holds_alternative<Barrier>(statement)) {
        line(depth, "barrier");
      } else if (std::holds_alternative<Leave>(statement)) {
        line(depth, "break");
      } else if (const auto *result = std::get_if<Return>(&statement)) {
        line(depth, result->value ? "return " + expr(result->value) : "return");
      }
    }
  }

  const Program &program_;
  std::string text_;
};

}  // namespace

std::string to_string(const Program &program, const Expr &e) { return Printer(program).expr(e); }

std::string describe(const Expr &e, const Program &program) {
  return to_string(program, rewrite(e, [](const Expr &node) {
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

std::string to_string(const Program &program) {
  Printer printer(program);
  for (const Function &function : program.functions) printer.function(function);
  for (const Pipeline &pipeline : program.pipelines) printer.pipeline(pipeline);
  return printer.text();
}

std::string to_string(const Planned &planned, const Target &target) {
  Printer printer(planned.program);
  for (const auto &[pipeline, plan] : planned.pipelines) {
    printer.pipeline(pipeline);
    for (const Group &group : plan.groups) printer.group(group, target);
  }
  return printer.text();
}

std::string to_string(const Module &module) {
  Printer printer(module.program);
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Kernel &kernel : lowered.kernels) printer.kernel(kernel);
  }
  for (const Subroutine &part : module.subroutines) printer.subroutine(part);
  return printer.text();
}

}  // namespace sluice
