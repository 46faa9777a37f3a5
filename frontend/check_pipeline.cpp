#include "frontend/check_pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "frontend/operators.h"
#include "ir/print.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

const Range any_extent{0, max_extent};

Var entry_variable(const ast::Name &name, Type type, const Range &range) {
  return std::make_shared<Variable>(
      Variable{.name = name.text, .type = type, .range = range, .is_entry = true});
}

/// Indices for a statement that names none.
std::vector<Var> implicit_indices(size_t rank) {
  constexpr std::array names{"u", "v", "w", "z", "y", "x"};
  std::vector<Var> indices;
  for (size_t i = names.size() - rank; i < names.size(); i++)
    indices.push_back(make_var(names[i], Type::I32, {0, max_extent - 1}));
  return indices;
}

class PipelineChecker {
 public:
  PipelineChecker(const ast::Pipeline &source, Program &program, Scope &scope)
      : source_(source),
        program_(program),
        scope_(scope),
        pipeline_{.name = source.name.text, .comment = source.comment, .span = source.name.span} {}

  Pipeline run() {
    parameters();
    for (const ast::Statement &statement : source_.body) {
      if (statement.kind == ast::Statement::Kind::Let) {
        let(statement.definition);
      } else {
        assignment(statement);
      }
    }
    for (size_t i = 0; i < source_.parameters.size(); i++) {
      if (pipeline_.parameters[i].is_output)
        pipeline_.parameters[i].array =
            std::get<ArraySymbol>(*scope_.find_local(source_.parameters[i].name)).id;
    }
    return std::move(pipeline_);
  }

 private:
  /// Every name is declared before any shape is checked, since a shape may use a later parameter.
  void parameters() {
    for (const ast::Definition &source : source_.parameters) {
      Parameter parameter{.name = source.name.text,
                          .type = source.type.value_or(Type::I32),
                          .is_output = source.is_output,
                          .comment = source.comment,
                          .span = source.name.span};
      if (source.shape.empty() && !source.is_output) {
        parameter.scalar =
            entry_variable(source.name, parameter.type, Range::of_type(parameter.type));
        scope_.declare(source.name, typed_value(value_of(parameter.scalar), parameter.span));
      } else {
        parameter.array = add_parameter_array(parameter, source.shape.size());
        scope_.declare(source.name, ArraySymbol{parameter.array, source.is_output});
      }
      pipeline_.parameters.push_back(std::move(parameter));
    }
    sizes();
    for (size_t i = 0; i < source_.parameters.size(); i++) {
      Parameter &parameter = pipeline_.parameters[i];
      parameter.shape = shape(source_.parameters[i], true);
      std::vector<Border> borders = scope_.borders(source_.parameters[i], parameter.type);
      if (parameter.scalar) continue;
      program_[parameter.array].shape = parameter.shape;
      program_[parameter.array].borders = std::move(borders);
    }
  }

  ArrayId add_parameter_array(const Parameter &parameter, size_t rank) {
    Array array{.kind = Array::Kind::Input,
                .name = parameter.name,
                .type = parameter.type,
                .shape = Exprs(rank, integer(0)),
                .span = parameter.span};
    if (!parameter.is_output) return program_.add(std::move(array));
    array.kind = Array::Kind::Stage;
    array.indices = implicit_indices(rank);
    array.definition = integer(0, parameter.type);
    return add_stage(std::move(array));
  }

  void sizes() {
    for (size_t i = 0; i < source_.parameters.size(); i++) {
      const std::vector<ast::Expr> &extents = source_.parameters[i].shape;
      for (size_t axis = 0; axis < extents.size(); axis++) {
        const ast::Name &name = extents[axis].name;
        if (extents[axis].kind != Kind::Name || scope_.names_data(name)) continue;
        pipeline_.sizes.push_back({entry_variable(name, Type::I32, any_extent), i, axis});
        scope_.declare(name, typed_value(value_of(pipeline_.sizes.back().var), name.span));
      }
    }
    for (const ast::Definition &parameter : source_.parameters) {
      for (const ast::Expr &extent : parameter.shape) require_known_sizes(extent);
    }
  }

  void require_known_sizes(const ast::Expr &e) {
    if (e.kind == Kind::Name && !scope_.names_data(e.name)) {
      throw InputError(
          e.span,
          fmt::format("the size '{}' must stand alone as an extent at least once", e.name.text));
    }
    if (e.kind == Kind::Reduce) return;
    for (const ast::Expr &arg : e.args) require_known_sizes(arg);
  }

  Exprs shape(const ast::Definition &definition, bool is_parameter) {
    Exprs extents;
    for (const ast::Expr &source : definition.shape) {
      const Value value = scope_.check(source);
      require_integer(value, "an extent");
      const Expr extent =
          cast(Type::I32,
               scope_.entry_value(with_type(value, value.natural_type()), source.span, "an extent"),
               Op::SatCast);
      if (const auto count = as_integer(extent); count && (*count < 0 || *count > max_extent)) {
        throw InputError(source.span, fmt::format("an extent must be from 0 to {}", max_extent));
      }
      // A parameter's extent is compared with its buffer's, which is in range.
      const bool is_known = std::ranges::any_of(
          known_extents_, [&](const Expr &known) { return equal(known, extent); });
      if (!is_parameter && !is_known && extent->op != Op::Constant) {
        const std::string what =
            fmt::format("the extent {} of {}", describe(extent), definition.name.text);
        pipeline_.checks.push_back(
            {make(Op::Ge, {extent, integer(0)}), what + " is negative", source.span});
        pipeline_.checks.push_back(
            {make(Op::Le, {extent, integer(max_extent)}), what + " is too large", source.span});
      }
      if (!is_known) known_extents_.push_back(extent);
      extents.push_back(extent);
    }
    return extents;
  }

  ArrayId add_stage(Array stage) {
    pipeline_.body.push_back(program_.add(std::move(stage)));
    return pipeline_.body.back();
  }

  Var declare_index(const ast::Name &name, bool is_shaped) {
    Var index = make_var(name.text, Type::I32,
                         is_shaped ? Range{0, max_extent - 1} : Range::of_type(Type::I32));
    scope_.declare(name, typed_value(value_of(index), name.span));
    return index;
  }

  void let(const ast::Definition &source) {
    Exprs extents = shape(source, false);
    std::vector<Var> indices;
    indices.reserve(source.indices.size());
    for (const ast::Name &name : source.indices)
      indices.push_back(declare_index(name, !extents.empty()));
    const Value value = scope_.check(source.value);
    for (const ast::Name &name : source.indices) scope_.forget(name);

    const Type type = source.type.value_or(value.natural_type());
    scope_.declare(source.name, ArraySymbol{add_stage({.name = source.name.text,
                                                       .type = type,
                                                       .shape = std::move(extents),
                                                       .borders = scope_.borders(source, type),
                                                       .indices = std::move(indices),
                                                       .definition = stored_as(value, type),
                                                       .comment = source.comment,
                                                       .span = source.name.span})});
  }

  ArraySymbol &assignable(const ast::Name &name) {
    auto *target = std::get_if<ArraySymbol>(scope_.find_local(name));
    if (target != nullptr && target->is_assignable) return *target;
    if (!scope_.names_data(name))
      throw InputError(
          name.span,
          fmt::format("unknown name '{}'; to define a stage, start with 'let'", name.text));
    throw InputError(
        name.span,
        fmt::format("'{}' is read-only; only an 'out' parameter can be assigned", name.text));
  }

  void assignment(const ast::Statement &statement) {
    const ast::Definition &source = statement.definition;
    ArraySymbol &target = assignable(source.name);
    Array next = program_[target.id];
    const size_t rank = next.rank();
    const size_t given = statement.subscripts.size();
    if (given != 0 && given != rank)
      throw InputError(source.name.span, fmt::format("'{}' takes {} {}, not {}", next.name, rank,
                                                     rank == 1 ? "index" : "indices", given));

    next.indices = implicit_indices(rank);
    for (size_t axis = 0; axis < given; axis++) {
      const ast::Expr &index = statement.subscripts[axis];
      if (index.kind != Kind::Name || scope_.names_data(index.name))
        throw not_supported(index.span, "assigning at a fixed index is");
      next.indices[axis] = declare_index(index.name, true);
    }
    std::vector<Value> point;
    point.reserve(rank);
    for (const Var &index : next.indices)
      point.push_back(typed_value(value_of(index), source.name.span));
    const Value value =
        given == 0 ? whole_value(source.value, next, point) : scope_.check(source.value);
    for (const ast::Expr &index : statement.subscripts) scope_.forget(index.name);

    if (statement.update) {
      if (is_integer(next.type))
        require_integer(value, fmt::format("what updates '{}'", next.name));
      const Value old =
          typed_value(scope_.read_array(target.id, point, source.name.span), source.name.span);
      next.definition = explicit_cast(
          apply_operator(*statement.update, {old, value}, source.value.span), next.type, Op::Cast);
    } else {
      next.definition = stored_as(value, next.type);
    }
    next.comment = source.comment;
    next.span = source.name.span;
    target.id = add_stage(std::move(next));
  }

  /// The right side of an assignment with no indices: a scalar, or an array of the target's shape.
  Value whole_value(const ast::Expr &e, const Array &target, const std::vector<Value> &point) {
    const ArraySymbol *symbol = scope_.find_array(e);
    if (symbol == nullptr || program_[symbol->id].rank() == 0 || point.empty())
      return scope_.check(e);
    const Array &array = program_[symbol->id];
    if (array.is_shapeless())
      throw InputError(e.span,
                       fmt::format("'{}' has no shape, so give indices on both sides", array.name));
    const std::string mismatch =
        fmt::format("{} has the shape {}, but {} has {}", array.name, describe_shape(array.shape),
                    target.name, describe_shape(target.shape));
    if (array.rank() != target.rank()) throw InputError(e.span, mismatch);
    for (size_t axis = 0; axis < array.rank(); axis++) {
      if (!equal(array.shape[axis], target.shape[axis]))
        pipeline_.checks.push_back(
            {make(Op::Eq, {array.shape[axis], target.shape[axis]}), mismatch, e.span});
    }
    return typed_value(scope_.read_array(symbol->id, point, e.span), e.span);
  }

  const ast::Pipeline &source_;
  Program &program_;
  Scope &scope_;
  Pipeline pipeline_;
  Exprs known_extents_;
};

}  // namespace

Pipeline check_pipeline(const ast::Pipeline &source, Program &program, Scope &scope) {
  return PipelineChecker(source, program, scope).run();
}

}  // namespace sluice
