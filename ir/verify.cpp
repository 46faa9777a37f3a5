#include "ir/verify.h"

#include <fmt/format.h>
#include <llvm/ADT/DenseSet.h>

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include "ir/diagnostics/blame.h"
#include "ir/print.h"

namespace sluice {
namespace {

/// Every use of a variable is looked up after every pass, so this must be quick.
class Scope {
 public:
  bool insert(const Var &var) { return vars_.insert(var.get()).second; }
  void erase(const Var &var) { vars_.erase(var.get()); }
  [[nodiscard]] bool contains(const Var &var) const { return vars_.contains(var.get()); }

 private:
  llvm::DenseSet<const Variable *> vars_;
};

class Verifier {
 public:
  explicit Verifier(const Program &program) : program_(program) {
    for (size_t i = 0; i < program_.arrays.size(); i++) {
      if (program_.arrays[i].kind == Array::Kind::Table) tables_.insert(static_cast<ArrayId>(i));
    }
  }

  void run() {
    available_ = tables_;
    for (const Function &function : program_.functions) {
      within(function.parameters, [&] { expr(function.body); });
    }
    for (const Pipeline &each : program_.pipelines) pipeline(each, {});
  }

  void run(const Planned &planned) {
    run();
    for (const PlannedPipeline &each : planned.pipelines) pipeline(each.pipeline, each.plan);
  }

  void run(const Module &module) {
    for (const LoweredPipeline &lowered : module.pipelines) {
      for (const Kernel &each : lowered.kernels) {
        const ArrayId written = lowered.plan.groups[each.group].written().back();
        blaming(program_[written].span, [&] { kernel(module, each); });
      }
    }
  }

 private:
  void require(bool holds, std::string_view what, const Expr &e) const {
    if (!holds) throw InternalError(fmt::format("{}: {}", what, to_string(program_, e)));
  }
  static void require(bool holds, std::string_view what, const std::string &name) {
    if (!holds) throw InternalError(fmt::format("{}: {}", what, name));
  }

  void entry_value(const Expr &e, Type type) {
    require(is_entry_value(e) && e->type == type, "not an entry value of the right type", e);
    expr(e);
  }

  void pipeline(const Pipeline &pipeline, const Plan &plan) {
    scope_ = {};
    available_ = tables_;
    for (const Size &size : pipeline.sizes) scope_.insert(size.var);
    for (const Parameter &parameter : pipeline.parameters) {
      scope_.insert(parameter.scalar);
      scope_.insert(parameter.cell);
      if (parameter.has_array() && parameter.is_input) available_.insert(parameter.array);
    }
    // Once carries are resolved, what has a buffer is there.
    for (const auto &[id, buffer] : plan.homes) available_.insert(id);
    for (const Check &check : pipeline.checks) entry_value(check.condition, Type::Bool);
    body(pipeline.body, plan);
    for (const Parameter &parameter : pipeline.parameters) {
      require(
          !parameter.has_array() || parameter.shape.empty() || available_.contains(parameter.array),
          "an output has no value", parameter.name);
    }
  }

  void body(const Body &instructions, const Plan &plan) {
    const Scope outer = scope_;
    for (const Instruction &instruction : instructions)
      blaming(instruction.span, [&] { step(instruction, plan); });
    scope_ = outer;
  }

  void step(const Instruction &instruction, const Plan &plan) {
    for (const Expr &operand : operands_of(instruction)) expr(operand);
    if (const auto *define = instruction.as<Define>()) definition(define->array);
    if (const auto *launch = instruction.as<Launch>()) {
      for (const size_t index : plan.groups_of(*launch)) {
        group(plan.groups[index]);
        for (const ArrayId id : plan.groups[index].written()) available_.insert(id);
      }
    }
    if (const auto *compute = instruction.as<Compute>()) scope_.insert(compute->var);
    if (const auto *call = instruction.as<HostCall>()) scope_.insert(call->returned);
    if (const auto *carry = instruction.as<Carry>()) {
      require(available_.contains(carry->from), "a carry has no source", program_[carry->to].name);
      require(program_[carry->from].type == program_[carry->to].type, "a carry changes type",
              program_[carry->to].name);
    }
    for (const ArrayId id : written_by(plan, instruction)) available_.insert(id);
    const auto *loop = instruction.as<Loop>();
    within(loop != nullptr && loop->counter ? std::vector{loop->counter} : std::vector<Var>(), [&] {
      for (const Body *inner : bodies_in(instruction)) body(*inner, plan);
    });
  }

  /// Spares effects_of its search for reads, where that is long.
  [[nodiscard]] std::vector<ArrayId> written_by(const Plan &plan,
                                                const Instruction &instruction) const {
    if (const auto *define = instruction.as<Define>()) return defined_with(program_, define->array);
    if (const auto *launch = instruction.as<Launch>()) return plan.groups[launch->group].written();
    return effects_of(program_, plan, instruction).writes;
  }

  void definition(ArrayId id) {
    const Array &array = program_[id];
    require(array.definition->type == (array.kind == Array::Kind::Update ? Type::Void : array.type),
            "an array differs in type from its definition", array.name);
    require(array.borders.empty() || array.borders.size() == array.shape.size(),
            "borders do not match the shape", array.name);
    require(!array.base || available_.contains(*array.base), "an update has no base", array.name);
    require(!available_.contains(id), "an array is defined twice", array.name);
    for (const Expr &extent : array.shape) entry_value(extent, Type::I32);
    for (const Var &index : array.indices) {
      require(!array.is_shapeless() || !array.region.empty() ||
                  Range::of_type(Type::I32).within(index->range),
              "a stage with no shape has a bounded index", array.name);
    }
    if (array.is_recurrence) available_.insert(id);
    available_.insert(array.companions.begin(), array.companions.end());
    within(array.indices, [&] { expr(array.definition); });
  }

  void group(const Group &group) {
    const llvm::DenseSet<ArrayId> in_memory = available_;

    if (group.is_update)
      available_.insert(group.output().arrays.begin(), group.output().arrays.end());
    // A table is computed before any row stage.
    for (const Step &step : group.steps) {
      if (!group.row_stages.empty() && step.axis(StepAxis::Role::Column) == nullptr)
        available_.insert(step.arrays[0]);
      // Totals and sliding sums read their own earlier values.
      if (step.initial || step.ring > 0) available_.insert(step.arrays[0]);
    }
    for (const Step *step : group.all_steps()) {
      std::vector<Var> vars;
      vars.reserve(step->axes.size());
      for (const StepAxis &axis : step->axes) vars.push_back(axis.var);
      for (const Step *other : group.all_steps()) llvm::append_range(vars, other->totals.values());
      for (const size_t axis : step->computed_in) {
        require(group.nest.loop_over(axis) != nullptr, "a step is in no loop", group.name);
        if (group.nest.is_reduction(axis) &&
            !llvm::is_contained(vars, group.nest.reduction(axis).var))
          vars.push_back(group.nest.reduction(axis).var);
      }
      within(vars, [&] { expr(step->value); });
      available_.insert(step->arrays.begin(), step->arrays.end());
    }
    available_ = in_memory;
  }

  void kernel(const Module &module, const Kernel &kernel) {
    scope_ = {};
    available_.clear();
    for (const NamedConstant &named : module.constants) scope_.insert(named.var);
    for (const auto *tables : {&module.tables, &module.host_tables}) {
      for (const auto &[id, var] : *tables) scope_.insert(var);
    }
    for (const KernelParameter &parameter : kernel.parameters) scope_.insert(parameter.what.var);
    block(kernel.body, true);
    for (const KernelParameter &parameter : kernel.parameters) scope_.erase(parameter.what.var);
    for (const Subroutine *part : subroutines_in(module, kernel.body)) {
      std::vector<Var> vars;
      vars.reserve(part->parameters.size());
      for (const Declaration &parameter : part->parameters) vars.push_back(parameter.var);
      within(vars, [&] { block(part->body, true); });
    }
  }

  /// `all_threads` says whether every thread of a block gets here, as a barrier needs.
  void block(const Block &statements, bool all_threads) {
    std::vector<Var> declared;
    for (const Statement &statement : statements) {
      if (const auto *declare = std::get_if<Declare>(&statement)) {
        if (declare->value) expr(declare->value);
        if (declare->value && !declare->what.is_pointer && declare->what.dimensions.empty())
          require(declare->value->type == declare->what.var->type, "a declaration changes type",
                  declare->value);
        require(scope_.insert(declare->what.var), "declared twice", declare->what.var->name);
        declared.push_back(declare->what.var);
      } else if (const auto *assign = std::get_if<Assign>(&statement)) {
        expr(assign->target);
        expr(assign->value);
        require(assign->target->type == assign->value->type, "an assignment changes type",
                assign->value);
      } else if (const auto *loop = std::get_if<For>(&statement)) {
        expr(loop->start);
        expr(loop->end);
        within({loop->var}, [&] {
          expr(loop->next);
          block(loop->body, all_threads && !contains(loop->start, [](const Expr &e) {
                              return e->op == Op::ThreadIndex;
                            }));
        });
      } else if (const auto *repeat = std::get_if<Repeat>(&statement)) {
        block(repeat->body, false);
        expr(repeat->condition);
      } else if (const auto *branch = std::get_if<If>(&statement)) {
        if (branch->condition) expr(branch->condition);
        block(branch->then, all_threads && (!branch->condition || branch->is_uniform));
        block(branch->otherwise, false);
      } else if (const auto *evaluate = std::get_if<Evaluate>(&statement)) {
        expr(evaluate->call);
      } else if (const auto *result = std::get_if<Return>(&statement)) {
        if (result->value) expr(result->value);
      } else if (const auto *move = std::get_if<Move>(&statement)) {
        visit_expressions({statement}, [&](const Expr &e) { expr(e); });
        require(move->registers->vars[0]->type == move->memory->vars[0]->type &&
                    move->length % move->piece == 0,
                "a run does not match its memory", move->memory);
      } else if (std::holds_alternative<Barrier>(statement)) {
        require(all_threads, "some threads may miss", "barrier");
      }
    }
    for (const Var &var : declared) scope_.erase(var);
  }

  void within(const std::vector<Var> &vars, llvm::function_ref<void()> body) {
    for (const Var &var : vars) require(scope_.insert(var), "bound twice", var->name);
    body();
    for (const Var &var : vars) scope_.erase(var);
  }

  /// Each variable is in scope for the ranges after its own.
  void binding(const Expr &e, size_t next) {
    if (next == e->vars.size()) return expr(e->args.back());
    expr(e->args[3 * next]);
    if (e->op == Op::Reduce) expr(e->args[3 * next + 1]);
    require(e->args[3 * next]->type == e->vars[next]->type,
            "a variable differs in type from its value", e);
    within({e->vars[next]}, [&] { binding(e, next + 1); });
  }

  void expr(const Expr &e) {
    if (e->op == Op::Let || e->op == Op::Reduce) return binding(e, 0);
    if (binds_variables(e->op)) {
      expr(e->args[0]);
      return within(e->vars, [&] { expr(e->args[1]); });
    }
    for (const Expr &arg : e->args) expr(arg);
    if (e->op == Op::Variable || e->op == Op::Element || e->op == Op::Address) {
      require(scope_.contains(e->vars[0]), "a variable is out of scope", e);
    } else if (e->op == Op::Read || e->op == Op::Load) {
      require(available_.contains(e->array), "an array is not available here", e);
      require(e->args.size() == program_[e->array].rank() && e->type == program_[e->array].type,
              "a read does not match its array", e);
      for (const Expr &index : e->args) require(index->type == Type::I32, "an index is not i32", e);
    } else if (is_scalar_operation(e->op) && e->op != Op::Cast && e->op != Op::SatCast) {
      operand_types(e);
    }
  }

  void operand_types(const Expr &e) const {
    const size_t first = e->op == Op::Select ? 1 : 0;
    const Type operand = e->args[first]->type;
    require(e->type == (yields_bool(e->op) ? Type::Bool : operand), "a result has the wrong type",
            e);
    require(first == 0 || e->args[0]->type == Type::Bool, "a test is not bool", e);
    if (e->op == Op::Shl || e->op == Op::Shr) return;
    for (size_t i = first; i < e->args.size(); i++)
      require(e->args[i]->type == operand, "operands differ in type", e);
  }

  const Program &program_;
  Scope scope_;
  llvm::DenseSet<ArrayId> tables_;
  llvm::DenseSet<ArrayId> available_;
};

}  // namespace

void verify(const Program &program) { Verifier(program).run(); }

void verify(const Planned &planned) { Verifier(planned.program).run(planned); }

void verify(const Module &module) { Verifier(module.program).run(module); }

}  // namespace sluice
