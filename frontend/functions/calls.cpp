#include "frontend/functions/calls.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "frontend/builder.h"
#include "frontend/functions/body.h"
#include "frontend/limits.h"
#include "frontend/parameters.h"
#include "frontend/slices.h"
#include "ir/names.h"
#include "ir/print.h"
#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

constexpr int most_repeated_nodes = 7;

/// The standard library's smallest functions are written in place, as a user would write them.
constexpr int most_inlined_nodes = 20;

bool has_at_most(int nodes, const Expr &e) {
  return !contains(e, [&](const Expr &) { return --nodes < 0; });
}

bool is_array(const ast::Definition &parameter) { return !parameter.shape.empty(); }

bool has_loop(const std::vector<ast::Statement> &body) {
  using Kind = ast::Statement::Kind;
  return std::ranges::any_of(body, [](const ast::Statement &each) {
    return each.kind == Kind::If ? has_loop(each.body) || has_loop(each.otherwise)
                                 : !each.body.empty();
  });
}

bool depends_on_call(const ast::Function &source) {
  return source.is_generic() || std::ranges::any_of(source.parameters, is_array);
}

/// Whether a value can stand at each of its uses. A stencil then stays one through a call.
bool is_plain(const Expr &value) {
  const auto is_costly = [](const Expr &e) {
    return is_read(e) ||
           (!e->args.empty() && (e->type != Type::I32 || e->op < Op::Neg || e->op > Op::Mul));
  };
  return has_at_most(most_repeated_nodes, value) && !contains(value, is_costly);
}

/// Whether `e` has one use of the variable, which is in no loop.
bool is_used_once(const Var &var, const Expr &e) {
  int count = 0;
  for_each_node(e, [&](const Expr &node) {
    const bool may_repeat = node->op == Op::Reduce || node->op == Op::Procedure;
    count += is_ref(node, var) || (may_repeat && uses(node, var)) ? 1 : 0;
  });
  return count == 1;
}

/// Drops the Lets that are unused, and puts the plain values in their places.
Expr tidied(const Expr &e) {
  if (e->op == Op::Procedure) return with_args(e, {tidied(e->args[0]), e->args[1]});
  if (e->op != Op::Let) return fold(map_args(e, tidied));
  const Expr value = tidied(e->args[0]);
  if (is_plain(value) && e->vars[0]->comment.empty())
    return tidied(substitute(e->args[1], e->vars, {value}));
  const Expr body = tidied(e->args[1]);
  return uses(body, e->vars[0]) ? let(e->vars[0], value, body) : body;
}

/// Each is named for what the last `return` gives, if that has a name.
std::vector<Var> results_of(const Expr &body, const std::vector<Type> &types) {
  Exprs last(types.size(), tuple({}));
  const std::function<void(const Expr &)> visit = [&](const Expr &e) {
    if (e->op == Op::Return) last = e->args;
    if (e->type == Type::Void) std::ranges::for_each(e->args, visit);
  };
  visit(body);
  std::vector<Var> results;
  for (const auto &[value, type] : llvm::zip(last, types)) {
    const Expr &named = value->op == Op::Get ? value->args[0] : value;
    const bool has_name = named->op == Op::Variable &&
                          std::ranges::count(results, named->vars[0]->name, &Variable::name) == 0;
    results.push_back(make_var(has_name ? named->vars[0]->name : ordinal(results.size()), type));
  }
  return results;
}

class FunctionCall {
 public:
  FunctionCall(const ast::Expr &call, const ast::Function &callee, FileScope &file)
      : call_(call),
        callee_(callee),
        file_(file),
        program_(file.program()),
        scope_(file),
        key_{&callee, {}} {}

  std::vector<Value> run(Scope &caller) {
    require_argument_count(call_, callee_.parameters.size());
    for (const auto &[parameter, argument] : llvm::zip(callee_.parameters, call_.args))
      take(parameter, argument, caller);
    declare_types(callee_, hints_, call_.span, scope_);
    for (const ast::Name &name : callee_.type_parameters)
      key_.second.push_back(static_cast<int64_t>(scope_.type_named(name)));
    stays_apart_ = stays_apart();
    if (stays_apart_) key_.second.push_back(0);
    Exprs values;
    for (const auto &[parameter, argument, source] :
         llvm::zip(callee_.parameters, arguments_, call_.args)) {
      const Type type = scope_.type_of(parameter);
      if (!parameter.shape.empty()) {
        bind_array(parameter, argument, source.span);
      } else if (parameter.is_const) {
        const Value value = constant_argument(parameter, type, std::get<Value>(argument), program_);
        key_.second.insert(key_.second.end(), {value.typed->value.integer,
                                               std::bit_cast<int64_t>(value.typed->value.real)});
        scope_.declare(parameter.name, value);
      } else {
        values.push_back(stored_as(std::get<Value>(argument), type));
      }
    }
    return results(instance(), values);
  }

  const FunctionInstance &instance() {
    FunctionInstances &all = file_.instances();
    const auto is_callee = [&](const FunctionInstances::Key &open) {
      return open.first == &callee_;
    };
    if (llvm::is_contained(all.open, key_) ||
        std::cmp_greater(std::ranges::count_if(all.open, is_callee), most_levels))
      throw endless_recursion(call_);
    if (!all.known.contains(key_)) {
      if (all.known.size() + all.open.size() >= most_instances)
        throw InputError(
            Code::TooLarge, call_.span,
            fmt::format(
                "functions are called with more than {} sets of types, constants and arrays",
                most_instances));
      const auto deeper = file_.wait_for(call_.name);
      const auto shown = file_.faults().within(depends_on_call(callee_) ? std::vector{call_.span}
                                                                        : std::vector<Span>());
      std::optional<FunctionInstance> checked;
      all.open.push_back(key_);
      file_.faults().attempt([&] { checked = check(); });
      all.open.pop_back();
      all.known.emplace(key_, std::move(checked));
    }
    const std::optional<FunctionInstance> &found = all.known.at(key_);
    if (!found) throw AlreadyReported();
    return *found;
  }

 private:
  void take(const ast::Definition &parameter, const ast::Expr &given, Scope &caller) {
    if (parameter.shape.empty()) {
      const Value value = caller.check(given);
      arguments_.emplace_back(value);
      return hints_.push_back(hint_of(value));
    }
    const ast::Expr argument = caller.with_result_named(given);
    const Symbol *symbol =
        argument.kind == ast::Expr::Kind::Name ? &caller.resolve(argument.name) : nullptr;
    if (const auto *array = std::get_if<ArraySymbol>(symbol)) {
      hints_.push_back(hint_of(*array, program_));
    } else if (const auto *own = std::get_if<LocalSymbol>(symbol)) {
      hints_.push_back({own->var->type});
    } else {
      throw bad_argument(callee_, parameter, argument.span,
                         "takes the name of an array; for a part of one, pass its indices too");
    }
    arguments_.push_back(*symbol);
  }

  void bind_array(const ast::Definition &parameter, Symbol &argument, const Span &span) {
    const Type type = scope_.type_of(parameter);
    auto *own = std::get_if<LocalSymbol>(&argument);
    auto *array = std::get_if<ArraySymbol>(&argument);
    if (array != nullptr)
      *array = {type == Type::F64 ? array->wide.value_or(array->id) : array->id};
    if (own != nullptr) own->is_assignable = false;
    const Type given = own != nullptr ? own->var->type : program_[array->id].type;
    const size_t rank = own != nullptr ? own->shape.size() : program_[array->id].rank();
    if (given != type)
      throw bad_argument(callee_, parameter, span,
                         fmt::format("holds {}, not {}", name_of(type), name_of(given)));
    if (rank != parameter.shape.size())
      throw bad_argument(callee_, parameter, span,
                         fmt::format("has rank {}, not {}", parameter.shape.size(), rank));
    scope_.declare(parameter.name, argument);
    key_.second.push_back(own != nullptr ? -own->version : static_cast<int64_t>(array->id));
    // The instance may define stages, which only this statement is sure to have.
    if (file_.builder != nullptr)
      key_.second.insert(key_.second.end(),
                         {static_cast<int64_t>(file_.builder->pipeline.span.begin),
                          static_cast<int64_t>(file_.builder->statements)});
  }

  Exprs shape_of(const ast::Definition &parameter) {
    const Symbol &symbol = *scope_.find_local(parameter.name.text);
    const auto *own = std::get_if<LocalSymbol>(&symbol);
    return own != nullptr ? own->shape : program_[std::get<ArraySymbol>(symbol).id].shape;
  }

  /// Gives an array the shape and the border that its parameter declares.
  void conform(const ast::Definition &parameter, const Span &span) {
    const std::vector<Border> borders = scope_.borders(parameter, scope_.type_of(parameter));
    if (parameter.is_shapeless()) return;
    const Exprs given = shape_of(parameter);
    const Exprs declared = scope_.shape(parameter);
    if (!given.empty() && !equal(given, declared)) {
      const std::string mismatch = fmt::format(
          "{} has the shape {}, but the parameter {} of {} needs {}", span.text(),
          describe_shape(given), parameter.name.text, callee_.name.text, describe_shape(declared));
      if (file_.builder == nullptr) throw InputError(Code::ShapeMismatch, span, mismatch);
      file_.builder->require_same_shape(given, declared, mismatch, span);
    }
    Symbol &symbol = *scope_.find_local(parameter.name.text);
    if (auto *own = std::get_if<LocalSymbol>(&symbol)) return void(own->borders = borders);
    ArrayId &id = std::get<ArraySymbol>(symbol).id;
    Array copy = program_[id];
    if (!given.empty() && copy.borders == borders) return;
    copy.borders = borders;
    id = copy.kind == Array::Kind::Table
             ? program_.add(std::move(copy))
             : file_.builder->define_copy({.name = parameter.name.text,
                                           .type = copy.type,
                                           .shape = given.empty() ? declared : given,
                                           .borders = borders,
                                           .span = span},
                                          id);
  }

  void declare_parameters(FunctionInstance &instance) {
    for (const ast::Definition &parameter : callee_.parameters) {
      if (parameter.is_output)
        throw InputError(Code::Misplaced, parameter.name.span,
                         "a 'fn' only reads its parameters; return a tuple, or write a pipeline");
      if (parameter.is_const || !parameter.shape.empty()) continue;
      scope_.borders(parameter, Type::I32);
      scope_.declare(parameter.name, instance.parameters.emplace_back(
                                         make_var(parameter.name.text, scope_.type_of(parameter))));
    }
    declare_sizes(callee_, scope_, [&](size_t position, size_t axis) {
      const Exprs shape = shape_of(callee_.parameters[position]);
      return shape.empty() ? nullptr : shape[axis];
    });
    for (const auto &[parameter, argument] : llvm::zip(callee_.parameters, call_.args)) {
      if (std::ranges::any_of(parameter.shape, [&](const ast::Expr &extent) {
            return scope_.introduces(extent, "a size");
          }))
        throw bad_argument(callee_, parameter, argument.span,
                           "needs a shape, and this has none; give it one, or write '..' for the "
                           "parameter's extents");
    }
    require_fixed_sizes(callee_, scope_);
    for (const auto &[parameter, argument] : llvm::zip(callee_.parameters, call_.args)) {
      if (!parameter.shape.empty()) conform(parameter, argument.span);
    }
  }

  /// The output has a function for each set of types.
  std::string name_in_output() {
    std::string name = callee_.name.text;
    for (const ast::Name &type : callee_.type_parameters)
      name += "_" + std::string(name_of(scope_.type_named(type)));
    return name;
  }

  std::vector<ProcedureHead::ArrayParameter> array_parameters() {
    std::vector<ProcedureHead::ArrayParameter> arrays;
    for (const ast::Definition &parameter : callee_.parameters) {
      const auto *array = std::get_if<ArraySymbol>(scope_.find_local(parameter.name.text));
      if (array == nullptr) continue;
      arrays.push_back({array->id, parameter.name.text});
      for (const ast::Expr &extent : parameter.shape)
        arrays.back().sizes.push_back(extent.kind == ast::Expr::Kind::Name ? extent.name.text : "");
    }
    return arrays;
  }

  /// Whether it is called from code that goes one point at a time anyway, so that it loses nothing
  /// by staying a function. The bounds of an integer would be lost.
  bool stays_apart() {
    const auto &open = file_.instances().open;
    const auto is_real = [&](const ast::Name &type) { return is_float(scope_.type_named(type)); };
    return !open.empty() && has_loop(open.back().first->body) && callee_.body.size() > 1 &&
           std::ranges::any_of(callee_.parameters, is_array) &&
           std::ranges::all_of(callee_.results, is_real);
  }

  FunctionInstance check() {
    FunctionInstance instance;
    declare_parameters(instance);
    std::vector<Type> types;
    types.reserve(callee_.results.size());
    for (const ast::Name &result : callee_.results) types.push_back(scope_.type_named(result));
    Comment comment = callee_.comment;
    const Expr body = check_function_body(callee_, scope_, comment);
    require_workable_size(program_, body, callee_.name.span);
    if (stays_apart_ || !as_expression(body, 0)) {
      instance.body = body;
      instance.head = program_.procedures.size();
      program_.procedures.push_back(
          {name_in_output(), results_of(body, types), comment, array_parameters()});
      return instance;
    }
    for (size_t i = 0; i < types.size(); i++)
      instance.expressions.push_back(as_expression(body, i));
    const bool stands_alone = instance.parameters.size() == callee_.parameters.size() &&
                              types.size() == 1 && !has_procedure(body);
    const bool is_slight = callee_.name.span.file->is_standard &&
                           has_at_most(most_inlined_nodes, instance.expressions[0]);
    if (stands_alone && !is_slight) {
      instance.function = static_cast<FunctionId>(program_.functions.size());
      program_.functions.push_back(
          {name_in_output(), instance.parameters, instance.expressions[0], comment});
    }
    return instance;
  }

  Expr in_place(const FunctionInstance &instance, const Expr &expression, const Exprs &values) {
    std::vector<Var> vars;
    for (const auto &[parameter, value] : llvm::zip(instance.parameters, values))
      vars.push_back(
          Ranges(program_).variable_for(callee_.name.text + "_" + parameter->name, value));
    Expr all = substitute(expression, instance.parameters, values_of(vars));
    for (size_t i = vars.size(); i-- > 0;)
      all = is_used_once(vars[i], all) ? substitute(all, {vars[i]}, {values[i]})
                                       : let(vars[i], substitute(values[i], {}, {}), all);
    require_workable_size(program_, all, call_.span);
    return tidied(all);
  }

  std::vector<Value> results(const FunctionInstance &instance, const Exprs &values) {
    std::vector<Value> all;
    for (size_t i = 0; i < callee_.results.size(); i++) {
      Expr value;
      if (instance.function) {
        value = make({.op = Op::Call,
                      .type = instance.expressions[0]->type,
                      .args = values,
                      .function = *instance.function,
                      .span = call_.span});
      } else {
        value = instance.body ? procedure(program_, instance.head, i, instance.parameters, values,
                                          instance.body)
                              : in_place(instance, instance.expressions[i], values);
      }
      all.push_back(typed_value(value, call_.span));
    }
    return all;
  }

  const ast::Expr &call_;
  const ast::Function &callee_;
  FileScope &file_;
  Program &program_;
  Scope scope_;
  FunctionInstances::Key key_;
  std::vector<Symbol> arguments_;
  std::vector<TypeHint> hints_;
  bool stays_apart_ = false;
};

}  // namespace

std::vector<Value> call_function(const ast::Expr &call, const ast::Function &callee,
                                 Scope &caller) {
  return FunctionCall(call, callee, caller.file()).run(caller);
}

void check_function(const ast::Function &source, FileScope &file) {
  const ast::Expr call{.span = source.name.span, .name = source.name};
  if (!depends_on_call(source))
    file.faults().attempt([&] { FunctionCall(call, source, file).instance(); });
}

}  // namespace sluice
