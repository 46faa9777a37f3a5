#include "driver/tolerance.h"

#include <algorithm>
#include <map>
#include <regex>

namespace sluice {
namespace {

/// What an array's value depends on, beside its definition and its base.
struct Causes {
  std::vector<ArrayId> arrays;
  Exprs values;
  bool is_from_c = false;
};

/// The conditions under which a loop with this body ends early.
void add_exits(const Body &body, Exprs &conditions) {
  for (const Instruction &instruction : body) {
    const auto *branch = instruction.as<Branch>();
    if (branch == nullptr || !may_leave(instruction)) continue;
    conditions.push_back(branch->condition);
    add_exits(branch->then, conditions);
    add_exits(branch->otherwise, conditions);
  }
}

bool computes_with_floats(const CCode &code, const std::string &function) {
  static const std::regex floats(R"(\b(float|double|\d+\.\d*))");
  const auto definition = std::ranges::find(code.definitions, function, &CDefinition::name);
  return definition != code.definitions.end() &&
         (std::regex_search(definition->text, floats) ||
          std::ranges::any_of(definition->uses, [&](const std::string &used) {
            return computes_with_floats(code, used);
          }));
}

class ToleranceFinder {
 public:
  explicit ToleranceFinder(const Program &program) : program_(program) {
    find_causes(program.pipelines.back().body, {});
  }

  Tolerance of(ArrayId output) {
    add(output);
    if (!rounds_) return {};
    return {coarsest_ == Type::F16 ? 2e-3 : coarsest_ == Type::F32 ? 1e-4 : 1e-9, has_steps_};
  }

 private:
  /// `controls` decide whether, and how often, `body` runs.
  void find_causes(const Body &body, const Exprs &controls) {
    for (const Instruction &instruction : body) {
      Exprs values = operands_of(instruction);
      values.insert(values.end(), controls.begin(), controls.end());
      if (const auto *loop = instruction.as<Loop>()) add_exits(loop->body, values);
      for (const Body *inner : bodies_in(instruction)) find_causes(*inner, values);
      if (const auto *carry = instruction.as<Carry>()) note(carry->to, {{carry->from}, values});
      if (const auto *call = instruction.as<HostCall>()) note(*call, values);
    }
  }

  void note(ArrayId array, const Causes &causes) { causes_.emplace(array, causes); }

  void note(const HostCall &call, const Exprs &values) {
    Causes causes{.values = values, .is_from_c = true};
    for (const HostArgument &argument : call.arguments) {
      if (argument.is_array()) causes.arrays.push_back(argument.array);
    }
    for (const HostArgument &argument : call.arguments) {
      if (argument.result) note(*argument.result, causes);
    }
    if (call.result) note(*call.result, causes);
  }

  /// A C compiler may fuse or reorder the arithmetic of imported code, even under --strict-fp.
  void note_c(Type operand, Type result) {
    if (!is_float(operand)) return;
    rounds_ = true;
    coarsest_ = std::min(coarsest_, operand);
    has_steps_ = has_steps_ || !is_float(result);
  }

  void add(ArrayId id) {
    if (!arrays_.insert(id).second) return;
    const Array &array = program_[id];
    if (array.definition) add(array.definition);
    if (array.base) add(*array.base);
    for (auto [at, end] = causes_.equal_range(id); at != end; ++at) {
      const Causes &causes = at->second;
      for (const ArrayId source : causes.arrays) add(source);
      for (const Expr &value : causes.values) add(value);
      if (!causes.is_from_c) continue;
      note_c(array.type, array.type);
      for (const ArrayId source : causes.arrays) note_c(program_[source].type, array.type);
      for (const Expr &value : causes.values) note_c(value->type, array.type);
    }
  }

  /// For an operation on floats.
  [[nodiscard]] bool is_inexact(const Expr &e) const {
    if (e->op == Op::Scatter)
      return e->reduction == Reduction::Sum || e->reduction == Reduction::Prod;
    if (is_transcendental(e->op) && e->op != Op::Sqrt) return true;
    const bool is_arithmetic = (e->op >= Op::Add && e->op <= Op::Div) ||
                               (e->op >= Op::Sqrt && e->op <= Op::Lerp) || e->op == Op::AbsDiff ||
                               e->op == Op::Reduce;
    return is_arithmetic && !program_.is_strict;
  }

  void add_import(const Expr &call) {
    note_c(call->type, call->type);
    for (const Expr &argument : call->args) note_c(argument->type, call->type);
    if (!is_float(call->type) && computes_with_floats(program_.c_code, call->name))
      note_c(Type::F32, call->type);
  }

  void add(const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Read) add(e->array);
      if (e->op == Op::Call && functions_.insert(e->function).second)
        add(program_[e->function].body);
      if (e->op == Op::Extern) return add_import(e);
      if (e->args.empty() || !is_float(e->args.back()->type)) return;
      rounds_ = rounds_ || is_inexact(e);
      if (is_float(e->type)) coarsest_ = std::min(coarsest_, e->type);
      if (e->op == Op::Scatter) coarsest_ = std::min(coarsest_, e->args.back()->type);
      const bool leaves_floats = !is_float(e->type) && e->type != Type::Void;
      if (leaves_floats || (e->op >= Op::Floor && e->op <= Op::Trunc)) has_steps_ = true;
    });
  }

  const Program &program_;
  std::multimap<ArrayId, Causes> causes_;
  std::set<ArrayId> arrays_;
  std::set<FunctionId> functions_;
  bool rounds_ = false;
  bool has_steps_ = false;
  Type coarsest_ = Type::F64;
};

}  // namespace

Tolerance tolerance_of(const Program &program, ArrayId output) {
  return ToleranceFinder(program).of(output);
}

}  // namespace sluice
