#include "frontend/scope.h"

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include <charconv>
#include <set>

#include "frontend/operators.h"
#include "ir/interpreter.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

Value parse_integer(const ast::Name &literal) {
  uint64_t value = 0;
  if (llvm::StringRef(literal.text).getAsInteger(0, value))
    throw InputError(literal.span, "this number needs more than 64 bits");
  return integer_literal(value, literal.span);
}

Value parse_real(const ast::Name &literal) {
  double value = 0;
  const std::string &text = literal.text;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    throw InputError(literal.span, "this number is outside the range of f64");
  }
  return real_literal(value, literal.span);
}

/// An i32 that reads the same element as `index`, which may be wider.
Expr narrow_index(const Expr &index, const Array &array, size_t axis) {
  if (holds_all(Type::I32, index->type)) return cast(Type::I32, index);
  const Op mode = array.borders.empty() ? Op::ClampIndex : array.borders[axis].mode;
  if (mode == Op::ClampIndex || mode == Op::Inside) return cast(Type::I32, index, Op::SatCast);
  const Expr extent = cast(Type::I64, array.shape[axis]);
  Expr period = mode == Op::MirrorIndex ? make(Op::Sub, {extent, integer(1, Type::I64)}) : extent;
  if (mode != Op::WrapIndex) period = make(Op::Mul, {integer(2, Type::I64), period});
  const Expr phase = cast(Type::I64, make(Op::Mod, {index, cast(index->type, period)}));
  // Centred on 0, since a whole period may not fit i32.
  return cast(Type::I32,
              make(Op::Sub, {make(Op::Mod, {make(Op::Add, {phase, extent}), period}), extent}));
}

bool is_closed(const Program &program, const Expr &e) {
  std::set<Var> bound;
  return !contains(e, [&](const Expr &node) {
    if (node->op == Op::Reduce || node->op == Op::Let)
      bound.insert(node->vars.begin(), node->vars.end());
    if (node->op == Op::Read) return program[node->array].kind != Array::Kind::Table;
    return node->op == Op::Variable && !bound.contains(node->vars[0]);
  });
}

}  // namespace

void Scope::declare(const ast::Name &name, const Symbol &symbol) {
  const auto [entry, is_new] = locals_.try_emplace(name.text, symbol, name.span);
  if (!is_new)
    throw InputError(name.span, fmt::format("'{}' is already declared, on line {}", name.text,
                                            entry->second.second.line()));
}

Symbol *Scope::find_local(const ast::Name &name) {
  const auto found = locals_.find(name.text);
  return found == locals_.end() ? nullptr : &found->second.first;
}

bool Scope::names_data(const ast::Name &name) {
  if (find_local(name) != nullptr) return true;
  const Symbol *symbol = file_lookup_(name);
  return symbol != nullptr &&
         (std::holds_alternative<Value>(*symbol) || std::holds_alternative<ArraySymbol>(*symbol));
}

const Symbol &Scope::resolve(const ast::Name &name) {
  if (const Symbol *local = find_local(name)) return *local;
  if (const Symbol *global = file_lookup_(name)) return *global;
  throw InputError(name.span, fmt::format("unknown name '{}'", name.text));
}

std::vector<Value> Scope::check_all(const std::vector<ast::Expr> &list) {
  std::vector<Value> values;
  values.reserve(list.size());
  for (const ast::Expr &item : list) values.push_back(check(item));
  return values;
}

Value Scope::check(const ast::Expr &e) {
  switch (e.kind) {
    case Kind::Integer: return parse_integer(e.name);
    case Kind::Real: return parse_real(e.name);
    case Kind::Bool: return typed_value(integer(e.name.text == "true" ? 1 : 0, Type::Bool), e.span);
    case Kind::Name: return named(e);
    case Kind::Subscript: return subscript(e);
    case Kind::Call: return call(e);
    case Kind::Operator: return apply_operator(e.op, check_all(e.args), e.span);
    case Kind::Reduce: return reduce(e);
    case Kind::Table: break;
  }
  throw InputError(e.span, "expected a single value, found a list");
}

Value Scope::named(const ast::Expr &e) {
  const Symbol &symbol = resolve(e.name);
  if (const auto *value = std::get_if<Value>(&symbol)) {
    Value use = *value;
    use.span = e.span;
    return use;
  }
  if (std::holds_alternative<ArraySymbol>(symbol)) return subscript(e);
  throw InputError(e.span, fmt::format("'{}' is not a value", e.name.text));
}

Value Scope::subscript(const ast::Expr &e) {
  const auto *array = std::get_if<ArraySymbol>(&resolve(e.name));
  const size_t rank = array == nullptr ? 0 : program_[array->id].rank();
  if (rank != e.args.size()) {
    if (rank == 0) throw InputError(e.name.span, fmt::format("'{}' is not an array", e.name.text));
    throw InputError(e.span, fmt::format("'{}' takes {} {}, not {}", e.name.text, rank,
                                         rank == 1 ? "index" : "indices", e.args.size()));
  }
  return typed_value(read_array(array->id, check_all(e.args), e.span), e.span);
}

Expr Scope::read_array(ArrayId id, const std::vector<Value> &indices, const Span &span) {
  Node node{.op = Op::Read, .type = program_[id].type, .array = id, .span = span};
  for (const Value &index : indices) {
    require_integer(index, "an index");
    node.args.push_back(
        narrow_index(with_type(index, index.natural_type()), program_[id], node.args.size()));
  }
  return make(std::move(node));
}

Value Scope::call(const ast::Expr &e) {
  const std::string &name = e.name.text;
  // Only functions can be called, so a value of the same name does not hide one.
  const Symbol *symbol = file_lookup_(e.name);
  const auto *callee = std::get_if<FunctionSymbol>(symbol);
  if (callee == nullptr) {
    if (is_builtin(name)) return apply_builtin(name, check_all(e.args), e.span);
    if (symbol == nullptr && find_local(e.name) == nullptr)
      throw InputError(e.name.span, fmt::format("unknown function '{}'", name));
    const bool is_array = std::holds_alternative<ArraySymbol>(resolve(e.name));
    throw InputError(e.name.span, fmt::format("'{}' is not a function{}", name,
                                              is_array ? "; index an array with [ ]" : ""));
  }
  const std::vector<Value> values = check_all(e.args);
  const Function &function = program_[callee->id];
  const size_t count = function.parameters.size();
  if (values.size() != count)
    throw InputError(e.span, fmt::format("'{}' takes {} argument{}, not {}", name, count,
                                         count == 1 ? "" : "s", values.size()));
  Node node{.op = Op::Call, .type = function.body->type, .function = callee->id, .span = e.span};
  for (size_t i = 0; i < count; i++)
    node.args.push_back(stored_as(values[i], function.parameters[i]->type));
  return typed_value(make(std::move(node)), e.span);
}

int64_t Scope::range_bound(const ast::Expr &e) {
  const Value value = check(e);
  require_integer(value, "a range's bound");
  const Expr bound = expand(with_type(value, value.natural_type()));
  if (bound->op != Op::Constant)
    throw not_supported(e.span, "reductions over ranges that are not constant are");
  return with_type(integer_literal(integer_value(bound->type, bound->value), e.span), Type::I32)
      ->value.integer;
}

Value Scope::reduce(const ast::Expr &e) {
  const Reduction reduction = e.reduction;
  if (finds_position(reduction) && e.variables.size() > 1)
    throw InputError(e.variables[1].span, fmt::format("'{}' takes one range", name_of(reduction)));
  Node node{.op = Op::Reduce, .reduction = reduction, .span = e.span};
  for (size_t i = 0; i < e.variables.size(); i++) {
    const ReductionRange range{nullptr, range_bound(e.args[3 * i]), range_bound(e.args[3 * i + 1]),
                               range_bound(e.args[3 * i + 2])};
    if (range.step <= 0) throw InputError(e.args[3 * i + 2].span, "a step must be greater than 0");
    const int64_t last = range.start + std::max<int64_t>(range.count() - 1, 0) * range.step;
    if (last + range.step > highest_integer(Type::I32))
      throw InputError(e.args[3 * i + 1].span, "this range steps past the largest i32");
    node.vars.push_back(make_counter(e.variables[i].text, range.start, last));
    node.args.insert(node.args.end(),
                     {integer(range.start), integer(range.end), integer(range.step)});
    declare(e.variables[i], typed_value(value_of(node.vars.back()), e.span));
  }
  const Value body = check(e.args.back());
  for (const ast::Name &variable : e.variables) forget(variable);

  const bool is_logical = reduction == Reduction::Any || reduction == Reduction::All;
  (is_logical ? require_bool : require_number)(body);
  const Type own = body.natural_type();
  const bool keeps_type = reduction == Reduction::Min || reduction == Reduction::Max;
  node.args.push_back(with_type(body, keeps_type && own != Type::F16 ? own : promoted(own)));
  node.type = finds_position(reduction) ? Type::I32 : node.args.back()->type;
  const Expr result = make(std::move(node));
  return typed_value(keeps_type ? cast(own, result) : result, e.span);
}

/// Replaces scalar stages and calls by their definitions, and computes what is constant.
Expr Scope::expand(const Expr &e) {
  if (e->op == Op::Constant) return e;
  if (is_closed(program_, e)) return constant(e->type, evaluate_closed(program_, e));
  if (e->op == Op::Read && e->args.empty()) return expand(program_[e->array].definition);
  if (e->op == Op::Call) return expand(expand_call(program_, e));
  const Expr expanded = map_args(e, [&](const Expr &arg) { return expand(arg); });
  return is_closed(program_, expanded) ? expand(expanded) : expanded;
}

Expr Scope::entry_value(const Expr &e, const Span &span, std::string_view role) {
  Expr expanded = expand(e);
  if (!is_entry_value(expanded))
    throw InputError(span, fmt::format("{} may use only constants, sizes and 'in' scalars", role));
  return expanded;
}

std::vector<Border> Scope::borders(const ast::Definition &definition, Type type) {
  const size_t given = definition.borders.size();
  const size_t rank = definition.shape.size();
  if (given == 0) return {};
  const Span &span = definition.borders[0].span;
  if (rank == 0)
    throw InputError(
        span, fmt::format("'{}' has no shape, so it cannot have a border", definition.name.text));
  if (given != 1 && given != rank)
    throw InputError(span, fmt::format("give one border mode, or one for each axis: '{}' has {}",
                                       definition.name.text, rank));
  std::vector<Border> result;
  for (size_t axis = 0; axis < rank; axis++) {
    const ast::Border &border = definition.borders[given == 1 ? 0 : axis];
    result.push_back({border.mode, nullptr});
    if (border.outside)
      result.back().outside = entry_value(stored_as(check(*border.outside), type),
                                          border.outside->span, "a border's constant");
  }
  return result;
}

}  // namespace sluice
