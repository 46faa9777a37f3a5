#include "frontend/assignment.h"

#include <fmt/format.h>

#include "frontend/operators.h"
#include "frontend/survey.h"
#include "ir/print.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

Reduction reduction_for(Op update) {
  switch (update) {
    case Op::Mul: return Reduction::Prod;
    case Op::Min: return Reduction::Min;
    case Op::Max: return Reduction::Max;
    default: return Reduction::Sum;
  }
}

/// An array with no indices stands for its element at `point`, if it has the shape of `target`.
Value whole_value(const ast::Expr &e, const Array &target, const Exprs &point, Scope &scope,
                  Builder &builder) {
  const auto *symbol =
      e.kind == Kind::Name ? std::get_if<ArraySymbol>(&scope.resolve(e.name)) : nullptr;
  if (symbol == nullptr || builder.program[symbol->id].rank() == 0 || point.empty())
    return scope.check(e);
  const Array &array = builder.program[symbol->id];
  if (array.is_shapeless())
    throw InputError(Code::NeedsShape, e.span,
                     fmt::format("'{}' has no shape, so give indices on both sides", e.name.text));
  builder.require_same_shape(
      array.shape, target.shape,
      fmt::format("{} has the shape {}, but {} has {}", array.name, describe_shape(array.shape),
                  target.name, describe_shape(target.shape)),
      e.span);
  return element_of(*symbol, located_read(builder.program, symbol->id, point, Op::Read, e.span));
}

class AssignmentChecker {
 public:
  AssignmentChecker(const ast::Statement &source, Scope &scope, Builder &builder)
      : source_(source),
        name_(source.definition.name),
        scope_(scope),
        builder_(builder),
        target_(scope.assignable(name_)),
        next_(builder.next_version(target_.id)),
        point_(next_.shape.size()) {
    next_.comment = source.definition.comment;
    next_.span = name_.span;
  }

  void run() {
    const auto names = scope_.block();
    classify_axes();
    if (!source_.ranges.empty()) {
      scatter();
    } else if (std::ranges::count(axes_, Axis::Whole) == std::ssize(axes_)) {
      whole();
    } else {
      update();
    }
    target_.id = builder_.define(std::move(next_));
  }

 private:
  enum class Axis : uint8_t { Whole, Narrowed, Fixed };

  void classify_axes() {
    axes_.assign(point_.size(), Axis::Whole);
    if (source_.subscripts.empty()) return;
    scope_.require_index_count(name_.text, point_.size(), source_.subscripts.size(), name_.span);
    for (const ast::Expr &range : source_.ranges) index_names_.insert(range.name.text);
    for (size_t axis = 0; axis < axes_.size(); axis++) {
      const ast::Expr &index = source_.subscripts[axis];
      if (index.kind == Kind::Range && !index.name.text.empty()) {
        axes_[axis] = Axis::Narrowed;
      } else if (index_names_.contains(index.name.text) || !scope_.introduces(index, "an index")) {
        axes_[axis] = Axis::Fixed;
        continue;
      }
      index_names_.insert(index.name.text);
    }
  }

  void whole() {
    next_.indices = implicit_indices(point_.size());
    for (size_t axis = 0; axis < source_.subscripts.size(); axis++) {
      const ast::Name &name = source_.subscripts[axis].name;
      next_.indices[axis] = make_var(name.text, Type::I32, next_.indices[axis]->range);
      scope_.declare(name, next_.indices[axis]);
    }
    point_ = values_of(next_.indices);
    next_.definition = new_element(right_side(!point_.empty()));
  }

  void update() {
    for (size_t axis = 0; axis < axes_.size(); axis++) {
      if (axes_[axis] != Axis::Whole) require_independent(source_.subscripts[axis]);
    }
    fixed_axes();
    ranged_axes();
    finish_update(Op::Store, new_element(right_side(!ranges_.empty())), Reduction::Each);
  }

  void scatter() {
    const auto pointwise = scope_.use_host(nullptr);
    ranged_axes();
    for (const ast::Expr &range : source_.ranges) ranges_.push_back(scope_.declare_range(range));
    fixed_axes();
    const Value value = right_side(true);
    if (!source_.update)
      return finish_update(Op::Scatter, stored_as(value, next_.type), Reduction::Each);

    const Op op = *source_.update;
    const Type own = combined(op, value).natural_type();
    Expr term = with_type(value, own == Type::F16 ? Type::F32 : own);
    if (op == Op::Sub) term = fold(make(Op::Neg, {term}));
    const Reduction reduction = reduction_for(op);
    if (!point_.empty()) return finish_update(Op::Scatter, term, reduction);
    const Value total = typed_value(reduce(reduction, ranges_, term, value.span), value.span);
    next_.definition = explicit_cast(combined(combiner_of(reduction), total), next_.type, Op::Cast);
  }

  void require_independent(const ast::Expr &index) {
    for (const std::string &name : survey(index, scope_.file()).mentioned) {
      if (index_names_.contains(name))
        throw InputError(Code::NeedsScatter, index.span,
                         fmt::format("this depends on the index '{0}', which only a scatter "
                                     "allows; end the statement with 'for {0} in start..end'",
                                     name));
    }
  }

  void fixed_axes() {
    for (size_t axis = 0; axis < axes_.size(); axis++) {
      if (axes_[axis] == Axis::Fixed)
        point_[axis] = scope_.position(source_.subscripts[axis], "an index");
    }
  }

  void ranged_axes() {
    const std::vector<Var> unnamed = implicit_indices(axes_.size());
    for (size_t axis = 0; axis < axes_.size(); axis++) {
      if (axes_[axis] == Axis::Fixed) continue;
      const ast::Expr *index = source_.subscripts.empty() ? nullptr : &source_.subscripts[axis];
      if (axes_[axis] == Axis::Narrowed) {
        ranges_.push_back(scope_.range(*index));
      } else {
        const Expr &end = next_.shape[axis];
        ranges_.push_back(
            {Ranges(builder_.program)
                 .counter_for(index != nullptr ? index->name.text : unnamed[axis]->name, integer(0),
                              end),
             integer(0), end});
      }
      if (index != nullptr) scope_.declare(index->name, ranges_.back().var);
      point_[axis] = value_of(ranges_.back().var);
    }
  }

  Value right_side(bool has_many_points) {
    const ast::Expr &e = source_.definition.value;
    if (!has_many_points) return scope_.check(e);
    const auto pointwise = scope_.use_host(nullptr);
    return source_.subscripts.empty() ? whole_value(e, next_, point_, scope_, builder_)
                                      : scope_.check(e);
  }

  /// The element as it was, and `value`, under `op`.
  Value combined(Op op, const Value &value) {
    if (is_integer(next_.type))
      require_integer(value, fmt::format("what updates '{}'", name_.text));
    const Value old = typed_value(
        located_read(builder_.program, target_.id, point_, Op::Read, name_.span), name_.span);
    return apply_operator(op, {old, value}, source_.definition.value.span);
  }

  Expr new_element(const Value &value) {
    return source_.update ? explicit_cast(combined(*source_.update, value), next_.type, Op::Cast)
                          : stored_as(value, next_.type);
  }

  void finish_update(Op op, const Expr &value, Reduction combine) {
    next_.kind = Array::Kind::Update;
    next_.base = target_.id;
    next_.definition =
        reduce(Reduction::Each, ranges_, store(op, point_, value, combine, name_.span), name_.span);
  }

  const ast::Statement &source_;
  const ast::Name &name_;
  Scope &scope_;
  Builder &builder_;
  ArraySymbol &target_;
  Array next_;
  Exprs point_;
  std::vector<Axis> axes_;
  std::set<std::string> index_names_;
  std::vector<ReductionRange> ranges_;
};

}  // namespace

void check_variable(const ast::Statement &source, Scope &scope, Builder &builder) {
  const ast::Definition &definition = source.definition;
  const Type type = definition.type.value_or(Type::I32);
  Array first{.name = definition.name.text,
              .type = type,
              .shape = scope.shape(definition),
              .borders = scope.borders(definition, type),
              .indices = implicit_indices(definition.shape.size()),
              .definition = integer(0, type),
              .comment = definition.comment,
              .span = definition.name.span};
  builder.require_extents(first.shape, first.name, first.span);
  if (source.has_initializer && first.shape.empty()) {
    first.definition = stored_as(scope.check(definition.value), type);
  } else if (source.has_initializer) {
    const auto pointwise = scope.use_host(nullptr);
    first.definition = stored_as(
        whole_value(definition.value, first, values_of(first.indices), scope, builder), type);
  }
  scope.declare(definition.name, ArraySymbol{builder.define(std::move(first)), true});
}

void check_assignment(const ast::Statement &source, Scope &scope, Builder &builder) {
  AssignmentChecker(source, scope, builder).run();
}

}  // namespace sluice
