#include "frontend/assignment.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "frontend/operators.h"
#include "frontend/survey.h"
#include "ir/print.h"
#include "ir/scalar.h"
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

/// One assignment's right side.
struct RightSide {
  /// It has `count` parts, of which this is the one at `part`.
  ast::Expr value;
  size_t part = 0;
  size_t count = 1;
  /// Whether it names the result of a call, which nothing else can read.
  bool is_result = false;
  /// What it must read of the variables that earlier parts were assigned to.
  Scope::Versions before;

  Value check(Scope &scope) const { return scope.parts_of(value, count)[part]; }
};

/// `b[y, x] = e;` or `b = a;`, where `b` is an output with no shape.
void define_open(const ast::Statement &source, const ast::Expr &target, const RightSide &right,
                 Scope &scope, Builder &builder) {
  const OpenOutput output = std::get<OpenOutput>(*scope.find_local(target.name.text));
  const auto is_index = [&](const ast::Expr &index) { return scope.introduces(index, "an index"); };
  if (source.update || !source.ranges.empty() || source.filter ||
      !std::ranges::all_of(target.args, is_index))
    scope.resolve(target.name);
  Array stage{.name = output.name,
              .type = output.type,
              .comment = source.definition.comment,
              .span = target.span};
  if (!target.args.empty())
    scope.require_index_count(target.name.text, output.rank, target.args.size(), target.span);
  const auto value = [&] {
    const auto names = scope.block();
    const auto pointwise = scope.use_host(nullptr);
    for (const auto &[axis, unnamed] : llvm::enumerate(implicit_indices(output.rank))) {
      stage.indices.push_back(
          make_var(target.args.empty() ? unnamed->name : target.args[axis].name.text, Type::I32));
      if (!target.args.empty()) scope.declare(target.args[axis].name, stage.indices.back());
    }
    return target.args.empty() && right.count == 1
               ? whole_value(right.value, stage, values_of(stage.indices), scope, builder)
               : right.check(scope);
  };
  stage.definition = stored_as(value(), output.type);
  // A stage of the callee's own needs no copy to be its result.
  const ArraySymbol *named = target.args.empty() ? scope.whole_array(right.value) : nullptr;
  const ArrayId from = stage.definition->array;
  const bool is_own = named != nullptr && !named->wide && is_whole_copy(stage) &&
                      from >= output.first && builder.program[from].is_shapeless();
  if (is_own) builder.skipped_names.push_back(builder.program[from].name);
  define_output(target.name, is_own ? from : builder.define(stage), scope, builder);
}

class AssignmentChecker {
 public:
  AssignmentChecker(const ast::Statement &source, const ast::Expr &target, const RightSide &right,
                    Scope &scope, Builder &builder)
      : source_(source),
        name_(target.name),
        subscripts_(target.args),
        right_(right),
        scope_(scope),
        builder_(builder),
        target_(scope.assignable(name_)),
        next_(builder.next_version(target_.id)),
        point_(next_.shape.size()) {
    if (&target == source.targets.data()) next_.comment = source.definition.comment;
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
    const bool is_result = right_.is_result && !next_.base && is_whole_copy(next_);
    target_.id =
        is_result ? builder_.adopt(next_, next_.definition->array) : builder_.define(next_);
  }

 private:
  enum class Axis : uint8_t { Whole, Narrowed, Fixed };

  void classify_axes() {
    axes_.assign(point_.size(), Axis::Whole);
    if (subscripts_.empty()) return;
    scope_.require_index_count(name_.text, point_.size(), subscripts_.size(), name_.span);
    for (const ast::Expr &range : source_.ranges) index_names_.insert(range.name.text);
    for (size_t axis = 0; axis < axes_.size(); axis++) {
      const ast::Expr &index = subscripts_[axis];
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
    for (size_t axis = 0; axis < subscripts_.size(); axis++) {
      const ast::Name &name = subscripts_[axis].name;
      next_.indices[axis] = make_var(name.text, Type::I32, next_.indices[axis]->range);
      scope_.declare(name, next_.indices[axis]);
    }
    point_ = values_of(next_.indices);
    next_.definition = new_element(right_side(!point_.empty()));
  }

  void update() {
    std::set<std::string> unknown = index_names_;
    for (size_t axis = 0; axis < axes_.size(); axis++) {
      const ast::Expr &index = subscripts_[axis];
      // A range may use the indices before it.
      if (axes_[axis] != Axis::Whole)
        require_independent(index, axes_[axis] == Axis::Fixed ? index_names_ : unknown);
      if (axes_[axis] != Axis::Fixed) unknown.erase(index.name.text);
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
    if (source_.filter) filter_ = scope_.condition(*source_.filter);
    const Value value = right_side(true);
    if (!source_.update)
      return finish_update(Op::Scatter, stored_as(value, next_.type), Reduction::Each);
    const Op op = *source_.update;
    const Type own = combined(op, value).natural_type();
    Expr term = with_type(value, own == Type::F16 ? Type::F32 : own);
    if (op == Op::Sub) term = fold(make(Op::Neg, {term}));
    const Reduction reduction = reduction_for(op);
    if (!point_.empty()) return finish_update(Op::Scatter, term, reduction);
    if (filter_)
      term = make(Op::Select,
                  {filter_, term, constant(term->type, identity_of(reduction, term->type))});
    const Value total = typed_value(reduce(reduction, ranges_, term, value.span), value.span);
    next_.definition = explicit_cast(combined(combiner_of(reduction), total), next_.type, Op::Cast);
  }

  void require_independent(const ast::Expr &index, const std::set<std::string> &indices) {
    for (const std::string &name : survey(index, scope_.file()).mentioned) {
      if (indices.contains(name))
        throw InputError(Code::NeedsScatter, index.span,
                         fmt::format("this depends on the index '{0}', which only a scatter "
                                     "allows; end the statement with 'for {0} in start..end'",
                                     name));
    }
  }

  void fixed_axes() {
    for (size_t axis = 0; axis < axes_.size(); axis++) {
      if (axes_[axis] == Axis::Fixed) point_[axis] = scope_.position(subscripts_[axis], "an index");
    }
  }

  void ranged_axes() {
    const std::vector<Var> unnamed = implicit_indices(axes_.size());
    for (size_t axis = 0; axis < axes_.size(); axis++) {
      if (axes_[axis] == Axis::Fixed) continue;
      const ast::Expr *index = subscripts_.empty() ? nullptr : &subscripts_[axis];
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
    Scope::Versions latest;
    for (const auto &[name, id] : right_.before)
      latest[name] = scope_.assignable({name, name_.span}).id;
    scope_.set_versions(right_.before);
    const auto restore = llvm::make_scope_exit([&] { scope_.set_versions(latest); });
    if (!has_many_points) return right_.check(scope_);
    const auto pointwise = scope_.use_host(nullptr);
    return subscripts_.empty() && right_.count == 1
               ? whole_value(right_.value, next_, point_, scope_, builder_)
               : right_.check(scope_);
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
    // A scalar has no index that could drop a point.
    if (filter_ && point_.empty())
      ranges_.push_back(
          {make_var("once", Type::I32, {0, 0}), integer(0), cast(Type::I32, filter_)});
    const Expr stores = op == Op::Store ? store(op, point_, value, combine, name_.span)
                                        : scatter_if(filter_, point_, value, combine, name_.span);
    next_.definition = reduce(Reduction::Each, ranges_, stores, name_.span);
  }

  const ast::Statement &source_;
  const ast::Name &name_;
  const std::vector<ast::Expr> &subscripts_;
  const RightSide &right_;
  Scope &scope_;
  Builder &builder_;
  ArraySymbol &target_;
  Array next_;
  Exprs point_;
  std::vector<Axis> axes_;
  std::set<std::string> index_names_;
  std::vector<ReductionRange> ranges_;
  Expr filter_;
};

/// A right side for each target.
std::vector<RightSide> right_sides(const ast::Statement &source, Scope &scope) {
  const ast::Expr &value = source.definition.value;
  const size_t count = source.targets.size();
  std::vector<RightSide> sides;
  // With indices, a scalar is all that a call can give.
  const bool may_be_whole = count > 1 || source.targets[0].args.empty();
  if (scope.pipeline_called_by(value) != nullptr && source.ranges.empty() && may_be_whole) {
    std::vector<std::string> names;
    for (const ast::Expr &target : source.targets) {
      const Symbol *symbol =
          target.args.empty() && !source.update ? scope.find_local(target.name.text) : nullptr;
      const auto *open = std::get_if<OpenOutput>(symbol);
      const auto *array = std::get_if<ArraySymbol>(symbol);
      names.push_back(open != nullptr    ? open->name
                      : array != nullptr ? scope.program()[array->id].name
                                         : "_");
    }
    for (ast::Expr &result : scope.results_of(value, count, names))
      sides.push_back({.value = std::move(result), .is_result = true});
  } else if (value.kind == Kind::Tuple) {
    require_part_count(value, value.args.size(), count);
    for (const ast::Expr &part : value.args) sides.push_back({part});
  } else if (count > 1 && has_host_call(value, scope.file())) {
    for (const Value &part : scope.parts_of(value, count))
      sides.push_back({scope.declare_hidden(value, part)});
  } else {
    for (size_t part = 0; part < count; part++) sides.push_back({value, part, count});
  }
  return sides;
}

}  // namespace

Value whole_value(const ast::Expr &e, const Array &target, const Exprs &point, Scope &scope,
                  Builder &builder) {
  const ArraySymbol *symbol = point.empty() ? nullptr : scope.whole_array(e);
  if (symbol == nullptr) return scope.check(e);
  const Array &array = builder.program[symbol->id];
  if (array.is_shapeless() || target.shape.empty()) {
    if (array.rank() != point.size())
      throw InputError(Code::ShapeMismatch, e.span,
                       fmt::format("{} has rank {}, but {} has rank {}", array.name, array.rank(),
                                   target.name, point.size()));
  } else {
    builder.require_same_shape(
        array.shape, target.shape,
        fmt::format("{} has the shape {}, but {} has {}",
                    array.name == target.name ? e.name.text : array.name,
                    describe_shape(array.shape), target.name, describe_shape(target.shape)),
        e.span);
  }
  return element_of(*symbol, located_read(builder.program, symbol->id, point, Op::Read, e.span));
}

bool is_whole_copy(const Array &stage) {
  const Expr &value = stage.definition;
  return !stage.indices.empty() && value->op == Op::Read &&
         equal(value->args, values_of(stage.indices));
}

std::vector<Var> indices_for(const Array &array) {
  std::vector<Var> indices = implicit_indices(array.rank());
  for (Var &index : indices) {
    if (array.is_shapeless()) index = make_var(index->name, Type::I32);
  }
  return indices;
}

void define_output(const ast::Name &name, ArrayId from, Scope &scope, Builder &builder) {
  Symbol &symbol = *scope.find_local(name.text);
  const auto *output = std::get_if<OpenOutput>(&symbol);
  if (output == nullptr) scope.assignable(name);
  if (output != nullptr && output->body != builder.body)
    throw InputError(Code::Misplaced, name.span,
                     fmt::format("'{}' has no shape, so it cannot be defined in a loop, or under "
                                 "an 'if' that is not on constants; choose with '?:' instead",
                                 name.text));
  symbol = ArraySymbol{.id = from, .is_defined_output = true};
}

Expr scatter_if(const Expr &condition, Exprs point, const Expr &value, Reduction combine,
                const Span &span) {
  if (!condition) return store(Op::Scatter, std::move(point), value, combine, span);
  // One index drops the point. Whatever else may be unsafe there needs the condition too.
  const auto only_if = [&](const Expr &e, int otherwise) {
    return make(Op::Select, {condition, e, integer(otherwise, e->type)});
  };
  const auto is_plain = [](const Expr &e) { return e->args.empty(); };
  const auto computed = std::ranges::find_if_not(point, is_plain);
  const Expr *dropping = point.empty()             ? nullptr
                         : computed != point.end() ? &*computed
                                                   : &point.back();
  for (Expr &index : point) {
    if (&index == dropping || !is_plain(index)) index = only_if(index, -1);
  }
  return store(Op::Scatter, std::move(point), is_plain(value) ? value : only_if(value, 0), combine,
               span);
}

void check_assignment(const ast::Statement &source, Scope &scope, Builder &builder) {
  if (source.filter && source.ranges.empty())
    throw InputError(
        Code::NeedsScatter, source.filter->span,
        "only a scatter ends in 'if'; give its ranges with 'for' first, or choose with '?:'");
  Scope::Versions before;
  std::vector<RightSide> sides = right_sides(source, scope);
  for (auto [target, right] : llvm::zip(source.targets, sides)) {
    const Symbol *symbol = scope.find_local(target.name.text);
    if (symbol == nullptr && target.name.text == "_" && sides.size() > 1) continue;
    if (std::get_if<OpenOutput>(symbol) != nullptr) {
      define_open(source, target, right, scope, builder);
      continue;
    }
    right.before = before;
    before.emplace(target.name.text, scope.assignable(target.name).id);
    AssignmentChecker(source, target, right, scope, builder).run();
  }
}

}  // namespace sluice
