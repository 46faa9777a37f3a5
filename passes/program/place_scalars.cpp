// Scalars that the host holds become its variables, and kernels take them as arguments. The others
// stay arrays of rank 0.
#include "ir/value_ranges.h"
#include "passes/analysis/scalar_sides.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/timeline.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

class ScalarPlacer {
 public:
  ScalarPlacer(Program &program, Pipeline &pipeline)
      : program_(program), pipeline_(pipeline), on_device_(scalars_on_device(program, pipeline)) {}

  void run() {
    for (Parameter &parameter : pipeline_.parameters) {
      if (parameter.has_array() && parameter.shape.empty())
        parameter.cell = variable_of(parameter.array);
    }
    insert_before_each(pipeline_.body,
                       [&](Instruction &instruction, Body &before) { place(instruction, before); });
    for (const Var &merge : merges_) declare(merge);
  }

 private:
  const Var &variable_of(ArrayId id) {
    Var &var = variables_[id];
    if (var) return var;
    const Array &scalar = program_[id];
    const bool is_next_value = scalar.kind == Array::Kind::Stage &&
                               std::ranges::count(merges_, scalar.name, &Variable::name) != 0;
    var = entry_variable((is_next_value ? "new_" : "") + scalar.name, scalar.type, scalar.range);
    return var;
  }

  [[nodiscard]] bool is_on_host(ArrayId id) const {
    return program_[id].rank() == 0 && !on_device_.contains(id);
  }

  Expr with_variables(const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      if (e->op == Op::Variable && counters_.contains(e->vars[0]))
        return value_of(counters_[e->vars[0]]);
      return e->op == Op::Read && is_on_host(e->array) ? value_of(variable_of(e->array)) : e;
    });
  }

  /// The host has none of the device's functions.
  Expr for_host(const Expr &root) {
    return rewrite(with_variables(root), [&](const Expr &e) {
      return e->op == Op::Call ? for_host(inline_call(program_, e)) : e;
    });
  }

  Expr value_on_host(ArrayId id) {
    const Expr &definition = program_[id].definition;
    return definition && definition->op == Op::Constant
               ? definition
               : with_variables(read(id, program_[id].type, {}));
  }

  void place(Instruction &instruction, Body &before) {
    std::vector<std::pair<Expr, Var>> computed;
    rewrite_host_operands(program_, instruction, [&](const Expr &operand, const std::string &name) {
      Expr value = for_host(operand);
      if (is_entry_value(value)) return value;
      for (const auto &[known, var] : computed) {
        if (equal(known, value)) return value_of(var);
      }
      const Var var = entry_variable(name, value->type, Ranges(program_).of(value));
      before.push_back({Compute{.var = var, .value = value}, instruction.span,
                        std::exchange(instruction.comment, {})});
      return value_of(computed.emplace_back(value, var).second);
    });
    if (auto *loop = instruction.as<Loop>(); loop != nullptr && loop->counter) {
      loop->counter = counters_[loop->counter] =
          entry_variable(loop->counter->name, Type::I32, loop->counter->range);
    } else if (auto *call = instruction.as<HostCall>()) {
      place(*call, instruction.span, before);
    } else if (const auto *define = instruction.as<Define>()) {
      const ArrayId id = define->array;
      if (const std::optional<ArrayId> base = program_[id].base) {
        const ArrayId in_memory = to_device(*base, before);
        program_[id].base = in_memory;
      }
      Array &array = program_[id];
      array.definition =
          is_on_host(id) ? for_host(array.definition) : with_variables(array.definition);
      if (is_on_host(id))
        instruction = {Compute{.var = variable_of(id), .value = array.definition}, array.span,
                       array.comment};
    } else if (auto *carry = instruction.as<Carry>(); carry != nullptr && is_on_host(carry->to)) {
      if (!variables_.contains(carry->to)) merges_.push_back(variable_of(carry->to));
      instruction.kind =
          Compute{Compute::Kind::Assignment, variable_of(carry->to), value_on_host(carry->from)};
    } else if (carry != nullptr) {
      carry->from = to_device(carry->from, before);
    }
  }

  ArrayId to_device(ArrayId id, Body &before) {
    if (!is_on_host(id)) return id;
    const Array source = program_[id];

    const ArrayId copy = program_.add({.name = source.name,
                                       .type = source.type,
                                       .definition = value_on_host(id),
                                       .span = source.span,
                                       .range = source.range});
    on_device_.insert(copy);
    before.push_back({Define{copy}, source.span});
    return copy;
  }

  void place(HostCall &call, const Span &span, Body &before) {
    for (HostArgument &argument : call.arguments) {
      if (!argument.is_array() || program_[argument.array].rank() > 0) continue;
      const Array &scalar = program_[argument.array];
      argument.cell = entry_variable(scalar.name, scalar.type, Range::of_type(scalar.type));
      before.push_back(
          {Compute{Compute::Kind::Variable, argument.cell, value_on_host(argument.array)}, span});
      if (argument.result) variables_[*argument.result] = argument.cell;
      argument.result.reset();
    }
    if (call.result) call.returned = variable_of(*call.result);
    call.result.reset();
  }

  void declare(const Var &merge) {
    const auto assigns = [&](const Instruction &instruction) {
      return instruction.as<Compute>() != nullptr && instruction.as<Compute>()->var == merge;
    };
    const auto touches = [&](const Instruction &instruction) {
      Exprs values = operands_of(instruction);
      if (const auto *define = instruction.as<Define>())
        values.push_back(program_[define->array].definition);
      return assigns(instruction) ||
             std::ranges::any_of(values, [&](const Expr &e) { return uses(e, merge); });
    };
    const auto [body, first] = before_uses(pipeline_.body, touches, true);
    if (assigns(*first)) {
      std::get<Compute>(first->kind).kind = Compute::Kind::Variable;
    } else {
      body->insert(first,
                   {Compute{Compute::Kind::Variable, merge, integer(0, merge->type)}, first->span});
    }
  }

  Program &program_;
  Pipeline &pipeline_;
  std::set<ArrayId> on_device_;
  std::map<ArrayId, Var> variables_;
  std::map<Var, Var> counters_;
  std::vector<Var> merges_;
};

}  // namespace

void place_scalars(Program &program, const Target & /*target*/) {
  for (Pipeline &pipeline : program.pipelines) ScalarPlacer(program, pipeline).run();
}

}  // namespace sluice
