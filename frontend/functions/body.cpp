#include "frontend/functions/body.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "frontend/declarations.h"
#include "frontend/entry_values.h"
#include "frontend/float_widths.h"
#include "frontend/functions/locals.h"
#include "frontend/limits.h"
#include "frontend/operators.h"
#include "frontend/survey.h"
#include "ir/linear.h"
#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

using Kind = ast::Statement::Kind;

/// A block's statements so far. Each Let and Local is yet to get the statements that follow it.
using Steps = Exprs;

Expr closed(const Steps &steps, const std::set<Var> &optional = {}) {
  Exprs rest;
  const auto all = [&] {
    return rest.size() == 1 ? rest[0] : sequence({rest.rbegin(), rest.rend()});
  };
  for (const Expr &step : llvm::reverse(steps)) {
    const bool is_open =
        (step->op == Op::Let || step->op == Op::Local) && step->args[1]->op == Op::Tuple;
    if (!is_open) {
      rest.push_back(step);
    } else if (!optional.contains(step->vars[0]) || uses(all(), step->vars[0])) {
      rest = {with_args(step, {step->args[0], all()})};
    }
  }
  return all();
}

bool reads_variable(const Expr &e) {
  return contains(e, [](const Expr &node) { return node->op == Op::Get; });
}

class BodyChecker {
 public:
  BodyChecker(const ast::Function &source, Scope &scope, Comment &comment)
      : source_(source), scope_(scope), program_(scope.program()), comment_(comment) {}

  Expr run() {
    const Expr body = block(source_.body);
    if (!always_leaves(body))
      throw InputError(
          Code::Misplaced, source_.name.span,
          fmt::format("'{}' may end with no value; end each of its paths with 'return'",
                      source_.name.text));
    return body;
  }

 private:
  Expr collect(llvm::function_ref<void()> work) {
    const auto names = scope_.block();
    const llvm::SaveAndRestore outer(steps_, Steps());
    work();
    return closed(steps_, optional_);
  }

  Expr block(const std::vector<ast::Statement> &statements) {
    return collect([&] { add_all(statements); });
  }

  void add_all(const std::vector<ast::Statement> &statements) {
    for (const ast::Statement &each : statements) {
      // What follows a `return` or a `break` is checked, and dropped.
      const size_t before = steps_.size();
      const bool is_reached = steps_.empty() || !always_leaves(steps_.back());
      add(each);
      if (!is_reached) steps_.resize(before);
      if (each.kind != Kind::Let && each.kind != Kind::Var)
        llvm::append_range(comment_, each.definition.comment);
      // The rest is as much ruled out as an `else` would be, and may be what a constant ends.
      if (each.kind == Kind::If && always_leaves(steps_.back())) return;
    }
  }

  void add(const ast::Statement &source) {
    const bool is_for_pipelines = source.is_cached || !source.ranges.empty() || source.filter;
    switch (is_for_pipelines ? Kind::Append : source.kind) {
      case Kind::Let:
        return source.definition.indices.empty() ? name_values(source) : name_array(source);
      case Kind::Var: return variable(source);
      case Kind::Assignment: return assignment(source);
      case Kind::Return: return give_results(source.definition.value);
      case Kind::If: return conditional(source);
      case Kind::For:
      case Kind::While:
      case Kind::Do: return loop(source);
      case Kind::Break:
        if (loops_ == 0)
          throw InputError(Code::Misplaced, source.span, "'break' must be inside a loop");
        return steps_.push_back(break_out());
      case Kind::Call:
        scope_.check(source.definition.value);
        throw InputError(Code::UnusedValue, source.span,
                         "this only gives a value; assign it, or name it with 'let'");
      default:
        throw InputError(Code::Misplaced, source.span,
                         "only a pipeline has 'require', 'cached', 'append' and scatters; in a "
                         "'fn', use 'for' and 'if'");
    }
  }

  Expr bind(const std::string &name, const Expr &value, const Comment &comment = {}) {
    const Var var = Ranges(program_).variable_for(name, value, {}, comment);
    // The two forms of a float may not bind the same variables.
    steps_.push_back(let(var, substitute(value, {}, {}), tuple({})));
    return value_of(var);
  }

  /// `value` as it is now, whatever is assigned later.
  Value kept(const std::string &name, const Value &value, const Comment &comment = {}) {
    return named(value, [&](const Expr &e) {
      const Expr use = bind(name, e, comment);
      if (has_no_width(value)) optional_.insert(use->vars[0]);
      return use;
    });
  }

  void name_values(const ast::Statement &source) {
    const ast::Definition &definition = source.definition;
    scope_.borders(definition, Type::I32);
    const size_t count = source.targets.size();
    std::vector<Value> parts;
    for (const ast::Expr &target : source.targets) {
      const Value value = count == 1 ? scope_.check(definition.value)
                                     : scope_.next_part(definition.value, count, parts);
      const Comment comment = parts.empty() ? definition.comment : Comment();
      const std::string name = target.name.text == "_" ? "skipped" : target.name.text;
      parts.push_back(
          definition.type
              ? typed_value(bind(name, stored_as(value, scope_.type_of(definition)), comment),
                            target.span)
              : kept(name, value, comment));
    }
    for (size_t i = 0; i < count; i++) declare_part(source, i, parts[i], scope_);
  }

  Exprs shape_of(const ast::Definition &definition) {
    Exprs shape;
    for (const ast::Expr &source : definition.shape) {
      shape.push_back(expand(program_, scope_.position(source, "an extent")));
      if (as_integer(shape.back()).value_or(0) < 1)
        throw InputError(Code::BadShape, source.span,
                         "an array of a 'fn' has constant extents above 0; pass this one as a "
                         "'const' parameter");
    }
    return shape;
  }

  LocalSymbol add_local(const ast::Definition &definition, const Expr &initial,
                        const Exprs &shape) {
    int64_t bytes = bytes_of(initial->type);
    for (const Expr &extent : shape)
      bytes = std::min(bytes * extent->value.integer, most_local_bytes + 1);
    if (bytes > most_local_bytes)
      throw InputError(
          Code::TooLarge, definition.name.span,
          fmt::format(
              "an array of a 'fn' holds at most {} bytes; make this one a stage, and pass it",
              most_local_bytes));
    const Var var = std::make_shared<Variable>(Variable{
        .name = definition.name.text, .type = initial->type, .comment = definition.comment});
    steps_.push_back(local(var, initial, shape, tuple({})));
    return {var, shape, scope_.borders(definition, var->type, shape.size()), new_version()};
  }

  int64_t new_version() { return ++scope_.file().instances().versions; }

  /// A counter for each axis.
  std::vector<ReductionRange> ranges_over(const Exprs &shape, const std::vector<ast::Name> &names) {
    std::vector<ReductionRange> ranges;
    for (const auto &[axis, unnamed] : llvm::enumerate(implicit_indices(shape.size()))) {
      const std::string &name = names.empty() ? unnamed->name : names[axis].text;
      ranges.push_back(
          {make_counter(name, 0, shape[axis]->value.integer - 1), integer(0), shape[axis]});
      if (!names.empty()) scope_.declare(names[axis], ranges.back().var);
    }
    return ranges;
  }

  static Exprs point_of(const std::vector<ReductionRange> &ranges) {
    Exprs point;
    for (const ReductionRange &range : ranges) point.push_back(value_of(range.var));
    return point;
  }

  void fill(const LocalSymbol &array, const std::vector<ReductionRange> &ranges,
            const Expr &value) {
    Expr work = set(array.var, value, point_of(ranges));
    for (const ReductionRange &range : llvm::reverse(ranges))
      work = loop_over(range, work, value->span);
    steps_.push_back(substitute(work, {}, {}));
  }

  /// `e`, or its element at `point` if it names an array of the `shape`.
  Value whole_value(const ast::Expr &e, const Exprs &shape, const Exprs &point) {
    const auto *other = e.kind == ast::Expr::Kind::Name
                            ? std::get_if<LocalSymbol>(scope_.find_local(e.name.text))
                            : nullptr;
    if (other != nullptr && equal(other->shape, shape))
      return typed_value(read_local(*other, point), e.span);
    const ArraySymbol *array = scope_.whole_array(e);
    if (array == nullptr || !equal(program_[array->id].shape, shape)) return scope_.check(e);
    return element_of(*array, located_read(program_, array->id, point, Op::Read, e.span));
  }

  void name_array(const ast::Statement &source) {
    const ast::Definition &definition = source.definition;
    if (definition.shape.empty() || source.targets.size() > 1)
      throw InputError(
          Code::NeedsShape, definition.name.span,
          fmt::format("an array of a 'fn' has one name and constant extents, as in 'let {}[i: 4]'",
                      definition.name.text));
    const Exprs shape = shape_of(definition);
    std::vector<ReductionRange> ranges;
    const auto checked = [&] {
      const auto names = scope_.block();
      ranges = ranges_over(shape, definition.indices);
      return scope_.check(definition.value);
    };
    const Value value = checked();
    const Type type = definition.type ? scope_.type_of(definition) : value.natural_type();
    LocalSymbol array = add_local(definition, integer(0, type), shape);
    fill(array, ranges, stored_as(value, type));
    array.is_assignable = false;
    scope_.declare(definition.name, array);
  }

  void variable(const ast::Statement &source) {
    const ast::Definition &definition = source.definition;
    const Exprs shape = shape_of(definition);
    const std::vector<ReductionRange> ranges = ranges_over(shape, {});
    const Value value =
        source.has_initializer ? whole_value(definition.value, shape, point_of(ranges)) : Value();
    const Type type = definition.type ? scope_.type_of(definition) : value.natural_type();
    const Expr initial = source.has_initializer ? stored_as(value, type) : integer(0, type);
    const LocalSymbol own =
        add_local(definition, shape.empty() ? initial : integer(0, type), shape);
    if (!shape.empty() && !equal(initial, integer(0, type))) fill(own, ranges, initial);
    scope_.declare(definition.name, own);
  }

  LocalSymbol &assignable(const ast::Name &name) {
    scope_.resolve(name);
    auto *own = std::get_if<LocalSymbol>(scope_.find_local(name.text));
    if (own == nullptr || !own->is_assignable)
      throw InputError(
          Code::ReadOnly, name.span,
          fmt::format("'{}' is read-only; a 'fn' assigns only its own 'var's", name.text));
    return *own;
  }

  static Expr new_element(const ast::Statement &source, const LocalSymbol &own, const Exprs &point,
                          const Value &value) {
    const Type type = own.var->type;
    if (!source.update) return stored_as(value, type);
    if (is_integer(type)) require_integer(value, fmt::format("what updates '{}'", own.var->name));
    // The write has the same test of its indices.
    const Value old =
        typed_value(get(own.var, own.version, substitute(tuple(point), {}, {})->args), value.span);
    return explicit_cast(apply_operator(*source.update, {old, value}, value.span), type, Op::Cast);
  }

  void assign_element(const ast::Statement &source, const ast::Expr &target, const Value &value) {
    LocalSymbol &own = assignable(target.name);
    scope_.require_index_count(target.name.text, own.shape.size(), target.args.size(), target.span);
    const Exprs point = local_indices(own, target.args, false, scope_);
    steps_.push_back(write_local(own, point, new_element(source, own, point, value)));
    own.version = new_version();
  }

  void assign_all(const ast::Statement &source, LocalSymbol &own) {
    const auto names = scope_.block();
    std::vector<ast::Name> indices;
    for (const ast::Expr &index : source.targets[0].args) indices.push_back(index.name);
    const std::vector<ReductionRange> ranges = ranges_over(own.shape, indices);
    const Exprs point = point_of(ranges);
    const ast::Expr &e = source.definition.value;
    Expr value = new_element(source, own, point,
                             indices.empty() ? whole_value(e, own.shape, point) : scope_.check(e));
    const auto is_of_other_point = [&](const Expr &node) {
      const bool is_own = node->op == Op::Get && is_ref(node->args[0], own.var);
      return is_own && !equal(indices_of(node), point);
    };
    // The right side reads what was there before.
    if (contains(value, is_of_other_point)) {
      const LocalSymbol next = add_local({.name = {"new_" + own.var->name, source.span}},
                                         integer(0, value->type), own.shape);
      fill(next, ranges, value);
      value = read_local(next, point);
    }
    fill(own, ranges, value);
    own.version = new_version();
  }

  void assignment(const ast::Statement &source) {
    const ast::Expr &first = source.targets[0];
    if (source.targets.size() == 1) {
      LocalSymbol &own = assignable(first.name);
      const auto is_index = [&](const ast::Expr &index) {
        return scope_.introduces(index, "an index");
      };
      const bool is_whole = first.args.empty() || (first.args.size() == own.shape.size() &&
                                                   std::ranges::all_of(first.args, is_index));
      return is_whole && !own.shape.empty()
                 ? assign_all(source, own)
                 : assign_element(source, first, scope_.check(source.definition.value));
    }
    std::vector<Value> parts = scope_.parts_of(source.definition.value, source.targets.size());
    for (auto [target, part] : llvm::zip(source.targets, parts)) {
      if (!part.is_literal()) part = kept("new_" + target.name.text, part);
    }
    for (const auto &[target, part] : llvm::zip(source.targets, parts)) {
      if (target.name.text != "_" || scope_.find_local("_") != nullptr)
        assign_element(source, target, part);
    }
  }

  void give_results(const ast::Expr &e) {
    const std::vector<Value> parts = scope_.parts_of(e, source_.results.size());
    Exprs values;
    for (const auto &[part, type] : llvm::zip(parts, source_.results))
      values.push_back(stored_as(part, scope_.type_named(type)));
    steps_.push_back(return_with(std::move(values)));
  }

  /// The variables that `body` may assign.
  std::vector<LocalSymbol *> changed_by(const std::vector<ast::Statement> &body) {
    std::vector<LocalSymbol *> changed;
    for (const std::string &name : survey(body, scope_.file()).assigned) {
      if (auto *own = std::get_if<LocalSymbol>(scope_.find_local(name))) changed.push_back(own);
    }
    return changed;
  }

  void forget_values(const std::vector<ast::Statement> &body) {
    for (LocalSymbol *own : changed_by(body)) own->version = new_version();
  }

  void conditional(const ast::Statement &source) {
    const Expr condition = scope_.condition(source.definition.value);
    if (const std::optional<bool> holds = constant_test(program_, condition))
      return steps_.push_back(block(*holds ? source.body : source.otherwise));
    std::map<LocalSymbol *, int64_t> before;
    for (LocalSymbol *own : changed_by(source.body)) before[own] = own->version;
    const Expr then = block(source.body);
    for (const auto &[own, version] : before) own->version = version;
    steps_.push_back(branch(condition, then, block(source.otherwise)));
    if (!always_leaves(then)) forget_values(source.body);
    forget_values(source.otherwise);
  }

  void leave_unless(const ast::Expr &test) {
    const Expr condition = scope_.condition(test);
    if (constant_test(program_, condition) != true)
      steps_.push_back(branch(negation_of(condition), break_out(), sequence({})));
  }

  /// Returns the range that the loop goes forward through.
  ReductionRange declare_counter(const ast::Statement &source, ReductionRange range) {
    const Var counter = range.var;
    scope_.declare(source.definition.value.name, counter);
    if (!source.is_reversed) return range;
    range.var = renamed(counter, counter->name + "_step");
    Linear last = linearize(range.end) - 1;
    if (range.step != 1) {
      const Expr length =
          make(Op::Sub, {cast(Type::I64, to_wrapping_expr(last)), cast(Type::I64, range.start)});
      last = last -
             linearize(fold(cast(
                 Type::I32, fold(make(Op::Mod, {fold(length), integer(range.step, Type::I64)})))));
    }
    steps_.push_back(let(
        counter, to_wrapping_expr(last + linearize(range.start) - Linear::of(value_of(range.var))),
        tuple({})));
    return range;
  }

  void loop(const ast::Statement &source) {
    const ast::Expr &head = source.definition.value;
    ReductionRange range = source.kind == Kind::For ? scope_.range(head) : ReductionRange();
    if (range.var && source.is_reversed && !range.start->args.empty())
      range.start = bind(range.var->name + "_start", range.start);
    if (range.var && (reads_variable(range.end) || has_procedure(range.end)))
      range.end = bind(range.var->name + "_end", range.end);
    forget_values(source.body);
    const llvm::SaveAndRestore deeper(loops_, loops_ + 1);
    const Expr body = collect([&] {
      if (range.var) range = declare_counter(source, range);
      if (source.kind == Kind::While) leave_unless(head);
      if (source.kind != Kind::Do) return add_all(source.body);
      steps_.push_back(block(source.body));
      if (!always_leaves(steps_.back())) leave_unless(head);
    });
    steps_.push_back(range.var ? loop_over(range, body, source.span)
                               : endless_loop(body, source.span));
    forget_values(source.body);
  }

  const ast::Function &source_;
  Scope &scope_;
  Program &program_;
  Comment &comment_;
  Steps steps_;
  /// The forms of floats with no width, which are dropped if nothing uses them.
  std::set<Var> optional_;
  size_t loops_ = 0;
};

/// `rest` is the value if `statement` goes on to what follows it.
Expr value_after(const Expr &statement, const Expr &rest, size_t result) {
  const Exprs &args = statement->args;
  switch (statement->op) {
    case Op::Return: return args[result];
    case Op::Let: {
      const Expr body = value_after(args[1], rest, result);
      return body ? let(statement->vars[0], args[0], body) : nullptr;
    }
    case Op::Sequence: {
      Expr value = rest;
      for (const Expr &each : llvm::reverse(args)) {
        value = value_after(each, value, result);
        if (!value) break;
      }
      return value;
    }
    case Op::Select: {
      // What follows would be written twice.
      if (!always_leaves(args[1]) && !always_leaves(args[2])) return nullptr;
      const Exprs arms{value_after(args[1], rest, result), value_after(args[2], rest, result)};
      return arms[0] && arms[1] ? make(Op::Select, {args[0], arms[0], arms[1]}) : nullptr;
    }
    default: return nullptr;
  }
}

}  // namespace

Expr check_function_body(const ast::Function &source, Scope &scope, Comment &comment) {
  return BodyChecker(source, scope, comment).run();
}

Expr as_expression(const Expr &statements, size_t result) {
  return value_after(statements, nullptr, result);
}

}  // namespace sluice
