#include "ir/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ir/print.h"

namespace sluice {
namespace {

class Verifier {
 public:
  explicit Verifier(const Module &module) : module_(module), program_(module.program) {
    for (size_t i = 0; i < program_.arrays.size(); i++) {
      if (program_.arrays[i].kind == Array::Kind::Table) tables_.insert(static_cast<ArrayId>(i));
    }
  }

  void run() {
    readable_ = loadable_ = tables_;
    for (const Function &function : program_.functions) {
      scope_ = {function.parameters.begin(), function.parameters.end()};
      expr(function.body);
    }
    for (const Pipeline &each : program_.pipelines) pipeline(each);
    for (const LoweredPipeline &lowered : module_.pipelines) {
      plan(lowered.pipeline, lowered.plan);
      for (const Kernel &each : lowered.kernels) kernel(each);
    }
  }

 private:
  void require(bool holds, std::string_view what, const Expr &e) const {
    if (!holds) throw InternalError(fmt::format("{}: {}", what, to_string(program_, e)));
  }
  static void require(bool holds, std::string_view what, const std::string &name) {
    if (!holds) throw InternalError(fmt::format("{}: {}", what, name));
  }

  /// Brings the entry values into scope, and returns the arrays that exist on entry.
  std::set<ArrayId> enter(const Pipeline &pipeline) {
    scope_.clear();
    std::set<ArrayId> arrays = tables_;
    for (const Size &size : pipeline.sizes) scope_.insert(size.var);
    for (const Parameter &parameter : pipeline.parameters) {
      if (parameter.scalar) {
        scope_.insert(parameter.scalar);
      } else if (!parameter.is_output) {
        arrays.insert(parameter.array);
      }
    }
    return arrays;
  }

  void entry_value(const Expr &e, Type type) {
    require(is_entry_value(e) && e->type == type, "not an entry value of the right type", e);
    expr(e);
  }

  void pipeline(const Pipeline &pipeline) {
    readable_ = enter(pipeline);
    for (const Check &check : pipeline.checks) entry_value(check.condition, Type::Bool);
    for (const ArrayId id : pipeline.body) {
      const Array &stage = program_[id];
      require(stage.kind == Array::Kind::Stage && stage.definition->type == stage.type,
              "a stage differs in type from its definition", stage.name);
      require(stage.borders.empty() || stage.borders.size() == stage.shape.size(),
              "borders do not match the shape", stage.name);
      for (const Expr &extent : stage.shape) entry_value(extent, Type::I32);
      within(stage.indices, [&] { expr(stage.definition); });
      require(readable_.insert(id).second, "a stage is defined twice", stage.name);
    }
    for (const Parameter &parameter : pipeline.parameters) {
      require(!parameter.is_output || readable_.contains(parameter.array), "an output has no value",
              parameter.name);
    }
  }

  void plan(const Pipeline &pipeline, const Plan &plan) {
    if (plan.groups.empty()) return;
    loadable_ = enter(pipeline);
    for (const Group &group : plan.groups) {
      // Until borders are made explicit, arrays in memory are read as well as loaded.
      readable_ = loadable_;
      for (const Step &step : group.steps) {
        std::vector<Var> indices;
        indices.reserve(step.axes.size());
        for (const StepAxis &axis : step.axes) indices.push_back(axis.var);
        within(indices, [&] { expr(step.value); });
        readable_.insert(step.arrays.begin(), step.arrays.end());
      }
      loadable_.insert(group.output().arrays.begin(), group.output().arrays.end());
    }
    for (const Parameter &parameter : pipeline.parameters) {
      require(!parameter.is_output || loadable_.contains(parameter.array),
              "no kernel writes an output", parameter.name);
    }
  }

  void kernel(const Kernel &kernel) {
    scope_.clear();
    readable_.clear();
    loadable_.clear();
    for (const NamedConstant &named : module_.constants) scope_.insert(named.var);
    for (const auto &[id, var] : module_.tables) scope_.insert(var);
    for (const KernelParameter &parameter : kernel.parameters) scope_.insert(parameter.what.var);
    block(kernel.body, true);
  }

  /// `all_threads` says whether every thread of a block gets here, as a barrier needs.
  void block(const Block &statements, bool all_threads) {
    std::vector<Var> declared;
    for (const Statement &statement : statements) {
      if (const auto *declare = std::get_if<Declare>(&statement)) {
        if (declare->value) expr(declare->value);
        if (declare->value && !declare->what.is_pointer)
          require(declare->value->type == declare->what.var->type, "a declaration changes type",
                  declare->value);
        require(scope_.insert(declare->what.var).second, "declared twice", declare->what.var->name);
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
          block(loop->body, false);
        });
      } else if (const auto *branch = std::get_if<If>(&statement)) {
        if (branch->condition) expr(branch->condition);
        block(branch->then, false);
        block(branch->otherwise, false);
      } else if (const auto *evaluate = std::get_if<Evaluate>(&statement)) {
        expr(evaluate->call);
      } else if (std::holds_alternative<Barrier>(statement)) {
        require(all_threads, "some threads may miss", "barrier");
      }
    }
    for (const Var &var : declared) scope_.erase(var);
  }

  void within(const std::vector<Var> &vars, const std::function<void()> &body) {
    for (const Var &var : vars) require(scope_.insert(var).second, "bound twice", var->name);
    body();
    for (const Var &var : vars) scope_.erase(var);
  }

  void expr(const Expr &e) {
    if (e->op == Op::Let || e->op == Op::Reduce) {
      for (size_t i = 0; i + 1 < e->args.size(); i++) expr(e->args[i]);
      require(e->args[0]->type == e->vars[0]->type, "a variable differs in type from its value", e);
      return within(e->vars, [&] { expr(e->args.back()); });
    }
    for (const Expr &arg : e->args) expr(arg);
    if (e->op == Op::Variable || e->op == Op::Element || e->op == Op::Address) {
      require(scope_.contains(e->vars[0]), "a variable is out of scope", e);
    } else if (e->op == Op::Read || e->op == Op::Load) {
      require((e->op == Op::Read ? readable_ : loadable_).contains(e->array),
              "an array is not available here", e);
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

  const Module &module_;
  const Program &program_;
  std::set<Var> scope_;
  std::set<ArrayId> tables_;
  std::set<ArrayId> readable_;
  std::set<ArrayId> loadable_;
};

}  // namespace

void verify(const Module &module) { Verifier(module).run(); }

}  // namespace sluice
