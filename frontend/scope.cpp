#include "frontend/scope.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <cfloat>
#include <charconv>
#include <cmath>

#include "frontend/entry_values.h"
#include "frontend/float_widths.h"
#include "frontend/functions/calls.h"
#include "frontend/functions/locals.h"
#include "frontend/operators.h"
#include "frontend/reductions.h"
#include "frontend/survey.h"
#include "ir/linear.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

Value parse_integer(const ast::Name &literal) {
  uint64_t value = 0;
  if (llvm::StringRef(literal.text).getAsInteger(0, value))
    throw InputError(Code::BadNumber, literal.span, "this number needs more than 64 bits");
  return integer_literal(value, literal.span);
}

Value parse_real(const ast::Name &literal) {
  double value = 0;
  const std::string &text = literal.text;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    throw InputError(Code::BadNumber, literal.span, "this number is outside the range of f64");
  }
  return real_literal(value, literal.span);
}

InputError no_member_of_type(const Span &span) {
  return {Code::UnknownMember, span, "a type of numbers has only 'T.min', 'T.max' and 'T.sat(e)'"};
}

/// The least or the greatest finite value.
Value limit_of(Type type, const std::string &member, const Span &span) {
  if (type == Type::Bool || (member != "min" && member != "max")) throw no_member_of_type(span);
  if (is_integer(type))
    return typed_value(
        integer(member == "min" ? lowest_integer(type) : highest_integer(type), type), span);
  const double most = type == Type::F16 ? 65504 : type == Type::F32 ? FLT_MAX : DBL_MAX;
  return typed_value(constant(type, {.real = member == "min" ? -most : most}), span);
}

/// Half of a half is a quarter, so that a pyramid's extents are as short at any depth.
Expr with_one_quotient(const Expr &e) {
  constexpr int64_t most_divisor = 1 << 19;
  const auto divisor_of = [](const Expr &each) {
    return each->op == Op::Div ? as_integer(each->args[1]).value_or(0) : 0;
  };
  const auto is_shifted = [](const Linear &value, int64_t divisor) {
    return value.terms.size() == 1 && value.terms[0].factor == 1 && value.constant >= -divisor &&
           value.constant <= divisor;
  };
  const int64_t outer = divisor_of(e);
  if (outer <= 0 || outer > most_divisor || !is_shifted(linearize(e->args[0]), outer)) return e;
  const Linear dividend = linearize(e->args[0]);
  const Expr &quotient = dividend.terms[0].atom;
  const int64_t inner = divisor_of(quotient);
  if (inner <= 0 || inner > most_divisor / outer) return e;
  const Linear first = linearize(quotient->args[0]);
  const Linear both = first + dividend.constant * inner;
  if (!first.range().fits(Type::I32) || !both.range().fits(Type::I32)) return e;
  return make(Op::Div, {to_wrapping_expr(both), integer(Int128{inner} * outer)});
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

}  // namespace

Value element_of(const ArraySymbol &array, const Expr &read) {
  Value value = typed_value(read, read->span);
  if (!array.wide) return value;
  Node wide = *read;
  wide.array = *array.wide;
  wide.type = Type::F64;
  value.wide = make(std::move(wide));
  value.beyond_f32 = array.beyond_f32;
  return value;
}

void require_argument_count(const ast::Expr &call, size_t count) {
  if (call.args.size() != count)
    throw InputError(Code::ArgumentCount, call.span,
                     fmt::format("'{}' takes {} argument{}, not {}", call.name.text, count,
                                 count == 1 ? "" : "s", call.args.size()));
}

void require_part_count(const ast::Expr &e, size_t given, size_t count) {
  if (given == count) return;
  const std::string subject =
      e.kind == Kind::Call || e.kind == Kind::Reduce ? fmt::format("'{}'", e.name.text) : "this";
  throw InputError(
      Code::ArgumentCount, e.span,
      count == 1
          ? fmt::format("{} gives {} values; name each, as in 'let (a, b) = ...;'", subject, given)
          : fmt::format("{} gives {} value{}, not {}{}", subject, given, given == 1 ? "" : "s",
                        count, given > count ? "; write '_' for one that is not needed" : ""));
}

std::optional<bool> constant_test(const Program &program, const Expr &condition) {
  const Expr known = rewrite(expand(program, condition), [](const Expr &e) {
    if (e->op != Op::And && e->op != Op::Or) return fold(e);
    const auto decides = [&](const Expr &part) {
      return is_integer_value(part, e->op == Op::Or ? 1 : 0);
    };
    const auto found = std::ranges::find_if(e->args, decides);
    return found != e->args.end() ? *found : fold(e);
  });
  return known->op == Op::Constant ? std::optional(known->value.integer != 0) : std::nullopt;
}

void Scope::require_index_count(const std::string &array, size_t rank, size_t given,
                                const Span &span) {
  if (given == rank) return;
  reported_.insert(array);
  if (rank == 0)
    throw InputError(Code::WrongKind, span, fmt::format("'{}' is not an array", array));
  throw InputError(
      Code::IndexCount, span,
      fmt::format("'{}' takes {} {}, not {}", array, rank, rank == 1 ? "index" : "indices", given));
}

void Scope::declare(const ast::Name &name, const Symbol &symbol) {
  const auto [entry, is_new] = locals_.try_emplace(name.text, symbol, name.span);
  if (!is_new) throw declared_twice(name, entry->second.second);
  order_.push_back(name.text);
  reported_.erase(name.text);
}

void Scope::declare_faulty(const ast::Name &name) {
  if (find_local(name.text) == nullptr) return declare(name, Faulty{});
  reported_.insert(name.text);
}

void Scope::forget_after(size_t count) {
  for (; order_.size() > count; order_.pop_back()) locals_.erase(order_.back());
}

Symbol *Scope::find_local(const std::string &name) {
  const auto found = locals_.find(name);
  return found == locals_.end() ? nullptr : &found->second.first;
}

const Symbol &Scope::resolve(const ast::Name &name) {
  if (reported_.contains(name.text)) throw AlreadyReported();
  const Symbol *symbol = find_local(name.text);
  if (symbol == nullptr) symbol = file_.find(name);
  if (symbol == nullptr) throw InputError(unknown(name));
  if (std::holds_alternative<Faulty>(*symbol)) throw AlreadyReported();
  if (std::holds_alternative<OpenOutput>(*symbol))
    throw InputError(Code::NeedsShape, name.span,
                     fmt::format("'{0}' has no shape, so it does not start as 0; define it once, "
                                 "for all indices, as in '{0}[y, x] = ...;'",
                                 name.text));
  return *symbol;
}

Diagnostic Scope::unknown(const ast::Name &name) {
  if (!reported_.insert(name.text).second) throw AlreadyReported();
  const auto [owner, member] = llvm::StringRef(name.text).split('.');
  if (std::get_if<ArraySymbol>(find_local(owner.str())) != nullptr)
    return error_at(Code::UnknownMember, name.span,
                    fmt::format("an array has no members; the length of an axis is 'extent({}, 0)'",
                                owner.str()));
  if (std::get_if<ImportedParameter>(find_local(owner.str())) == nullptr) {
    std::vector<std::string> known(order_.rbegin(), order_.rend());
    llvm::append_range(known, file_.names(NameRole::Value));
    return error_at(Code::UnknownName, name.span, fmt::format("unknown name '{}'", name.text))
        .suggest(name.text, known);
  }
  std::vector<std::string> members;
  for (const std::string &local : order_) {
    if (local.starts_with(owner.str() + ".")) members.push_back(local.substr(owner.size() + 1));
  }
  Diagnostic error = error_at(
      Code::UnknownMember, name.span,
      fmt::format("'{}' has no member '{}' that is a scalar, or that a 'record' gives a shape",
                  owner.str(), member.str()));
  if (const std::string meant = closest_name(member, members); !meant.empty())
    error.suggestion = owner.str() + "." + meant;
  return error;
}

bool Scope::names_data(const ast::Name &name) {
  if (find_local(name.text) != nullptr) return true;
  if (file_.is_faulty(name)) throw AlreadyReported();
  const Symbol *symbol = file_.find(name);
  return std::get_if<Value>(symbol) != nullptr || std::get_if<ArraySymbol>(symbol) != nullptr;
}

bool Scope::introduces(const ast::Expr &e, std::string_view role) {
  if (e.kind != Kind::Name || e.name.text.find('.') != std::string::npos) return false;
  if (!names_data(e.name)) return true;
  if (e.is_parenthesized || find_local(e.name.text) != nullptr) return false;
  const std::optional<std::string> origin = file_.foreign_origin(e.name);
  if (origin && std::holds_alternative<Value>(resolve(e.name)))
    throw InputError(Code::AmbiguousName, e.span,
                     fmt::format("'{0}' looks like {1}, but is a constant from {2}; write "
                                 "({0}) to mean the constant, or choose another name",
                                 e.name.text, role, *origin));
  return origin.has_value();
}

ArraySymbol &Scope::assignable(const ast::Name &name) {
  if (!names_data(name) && name.text.find('.') == std::string::npos) {
    Diagnostic error = unknown(name);
    error.message += "; to define a stage, start with 'let'";
    throw InputError(error);
  }
  resolve(name);
  auto *target = std::get_if<ArraySymbol>(find_local(name.text));
  if (target != nullptr && target->is_assignable) return *target;
  reported_.insert(name.text);
  const auto local = locals_.find(name.text);
  if (target != nullptr && target->is_defined_output)
    throw InputError(
        Code::ReadOnly, name.span,
        fmt::format("'{}' has no shape, so it is defined only once; name the steps with 'let'",
                    name.text));
  throw InputError(
      error_at(
          Code::ReadOnly, name.span,
          fmt::format(
              "'{}' is read-only; only a 'var', or an 'out' or 'inout' parameter, can be assigned",
              name.text))
          .label(local == locals_.end() ? Span{} : local->second.second, "declared here"));
}

Scope::Versions Scope::versions() {
  Versions result;
  for (const std::string &name : order_) {
    const auto *array = std::get_if<ArraySymbol>(find_local(name));
    if (array != nullptr && array->is_assignable) result.emplace(name, array->id);
  }
  return result;
}

void Scope::set_versions(const Versions &versions) {
  for (const auto &[name, id] : versions) std::get<ArraySymbol>(*find_local(name)).id = id;
}

std::optional<Type> Scope::find_type(const ast::Name &name) {
  if (const std::optional<Type> type = scalar_type_named(name.text)) return type;
  const auto *own = std::get_if<TypeSymbol>(find_local(name.text));
  if (own == nullptr && file_.defines_type(name)) {
    if (file_.is_faulty(name)) throw AlreadyReported();
    own = std::get_if<TypeSymbol>(file_.find(name));
  }
  if (own != nullptr) return own->type;
  const std::optional<CType> imported = file_.imports().find_type(name.text);
  return imported ? imported->scalar : std::nullopt;
}

Type Scope::type_named(const ast::Name &name) {
  if (const std::optional<Type> type = find_type(name)) return *type;
  throw InputError(Code::WrongKind, name.span,
                   fmt::format("'{}' is not a scalar type", file_.imported_type(name).spelling));
}

std::optional<std::pair<Type, std::string>> Scope::member_of_type(const ast::Name &name) {
  const auto [owner, member] = llvm::StringRef(name.text).split('.');
  const Symbol *local = find_local(owner.str());
  if (local != nullptr && !std::holds_alternative<TypeSymbol>(*local)) return std::nullopt;
  const std::optional<Type> type = find_type({owner.str(), name.span});
  return type ? std::optional(std::pair(*type, member.str())) : std::nullopt;
}

const ArraySymbol *Scope::whole_array(const ast::Expr &e) {
  if (e.kind != Kind::Name ||
      (e.name.text.find('.') != std::string::npos && member_of_type(e.name)))
    return nullptr;
  const auto *array = std::get_if<ArraySymbol>(&resolve(e.name));
  return array != nullptr && program_[array->id].rank() > 0 ? array : nullptr;
}

const ast::Pipeline *Scope::pipeline_called_by(const ast::Expr &e) {
  const auto *callee =
      e.kind == Kind::Call ? std::get_if<PipelineSymbol>(file_.find_callee(e.name)) : nullptr;
  return callee != nullptr ? callee->source : nullptr;
}

std::vector<ast::Expr> Scope::results_of(const ast::Expr &call, size_t count,
                                         const std::vector<std::string> &names) {
  if (host_ == nullptr)
    throw InputError(Code::Misplaced, call.span,
                     fmt::format("'{0}' is a pipeline, so an array expression, a reduction or a "
                                 "'fn' cannot call it; call it first, as in 'let r = {0}(...);'",
                                 call.name.text));
  std::vector<ast::Expr> results = host_->results(call, *pipeline_called_by(call), names);
  require_part_count(call, results.size(), count);
  return results;
}

ast::Expr Scope::declare_hidden(const ast::Expr &e, const Symbol &symbol) {
  ast::Name name{e.name.text + "()", e.span};
  while (find_local(name.text) != nullptr) name.text += "'";
  declare(name, symbol);
  return {.span = e.span, .name = name};
}

Value Scope::next_part(const ast::Expr &e, size_t count, const std::vector<Value> &earlier) {
  if (e.kind == Kind::Reduce && finds_position(e.reduction)) {
    require_part_count(e, e.args.size() - 1, count);
    return check_position(e, earlier, *this);
  }
  if (e.kind != Kind::Tuple) return parts_of(e, count)[earlier.size()];
  require_part_count(e, e.args.size(), count);
  return check(e.args[earlier.size()]);
}

std::vector<Value> Scope::parts_of(const ast::Expr &e, size_t count) {
  if (count == 1) return {check(e)};
  if (pipeline_called_by(e) != nullptr) return check_all(results_of(e, count));
  std::vector<Value> parts;
  const auto *function =
      e.kind == Kind::Call ? std::get_if<FunctionSymbol>(file_.find_callee(e.name)) : nullptr;
  if (function != nullptr) {
    parts = call_function(e, *function->source, *this);
  } else if (e.kind == Kind::Tuple || (e.kind == Kind::Reduce && finds_position(e.reduction))) {
    while (parts.size() < count) parts.push_back(next_part(e, count, parts));
  } else {
    parts.push_back(check(e));
  }
  require_part_count(e, parts.size(), count);
  return parts;
}

std::vector<Value> Scope::check_all(const std::vector<ast::Expr> &list) {
  std::vector<Value> values;
  values.reserve(list.size());
  for (const ast::Expr &item : list) values.push_back(check(item));
  return values;
}

Value Scope::check(const ast::Expr &e) {
  if (e.is_output)
    throw InputError(Code::Misplaced, e.span,
                     "'out' marks only an argument that a pipeline or a host call writes");
  switch (e.kind) {
    case Kind::Integer: return parse_integer(e.name);
    case Kind::Real: return parse_real(e.name);
    case Kind::Bool: return typed_value(integer(e.name.text == "true" ? 1 : 0, Type::Bool), e.span);
    case Kind::Name: return named(e);
    case Kind::Subscript: return subscript(e);
    case Kind::Call: return call(e);
    case Kind::Operator: return operation(e);
    case Kind::Reduce: return check_reduction(e, *this);
    case Kind::Tuple: require_part_count(e, e.args.size(), 1); return check(e.args[0]);
    case Kind::Range:
      throw InputError(Code::Misplaced, e.span,
                       "a slice can only be an argument of a pipeline or of a host call; give an "
                       "index, or 'name in start..end' on the left");
    case Kind::Table: break;
  }
  throw InputError(Code::BadShape, e.span, "expected a single value, found a list");
}

Expr Scope::condition(const ast::Expr &e) {
  const Value value = check(e);
  require_bool(value);
  return value.typed;
}

Expr Scope::position(const ast::Expr &e, std::string_view role) {
  const Value value = check(e);
  require_integer(value, role);
  const Expr index = with_type(value, value.natural_type());
  return cast(Type::I32, index, holds_all(Type::I32, index->type) ? Op::Cast : Op::SatCast);
}

Value Scope::named(const ast::Expr &e) {
  if (const auto typed =
          e.name.text.find('.') != std::string::npos ? member_of_type(e.name) : std::nullopt)
    return limit_of(typed->first, typed->second, e.span);
  const Symbol &symbol = resolve(e.name);
  if (const auto *value = std::get_if<Value>(&symbol)) {
    if (find_local(e.name.text) == nullptr) file_.imports().rely_on_value(e.name.text);
    Value use = *value;
    use.span = e.span;
    return use;
  }
  if (std::holds_alternative<ArraySymbol>(symbol) || std::holds_alternative<LocalSymbol>(symbol))
    return subscript(e);
  std::string detail;
  if (const auto *unusable = std::get_if<CUnusable>(&symbol))
    detail = "; it is " + unusable->reason;
  if (std::holds_alternative<COpaque>(symbol) || std::holds_alternative<ImportedParameter>(symbol))
    detail = " that Sluice knows; it can only be passed to a host call";
  throw InputError(Code::WrongKind, e.span,
                   fmt::format("'{}' is not a value{}", e.name.text, detail));
}

Value Scope::subscript(const ast::Expr &e) {
  if (const auto *local = std::get_if<LocalSymbol>(&resolve(e.name))) {
    require_index_count(e.name.text, local->shape.size(), e.args.size(), e.span);
    return typed_value(read_local(*local, local_indices(*local, e.args, true, *this)), e.span);
  }
  const auto *array = std::get_if<ArraySymbol>(&resolve(e.name));
  const size_t rank = array == nullptr ? 0 : program_[array->id].rank();
  require_index_count(e.name.text, rank, e.args.size(), rank == 0 ? e.name.span : e.span);
  const std::vector<Value> indices = check_all(e.args);
  return element_of(*array, read_array(array->id, indices, e.span));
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

Value Scope::operation(const ast::Expr &e) {
  const bool is_lazy = e.op == Op::Select || e.op == Op::And || e.op == Op::Or;
  const auto calls_host = [&](const ast::Expr &operand) { return has_host_call(operand, file_); };
  if (host_ != nullptr && is_lazy && std::any_of(e.args.begin() + 1, e.args.end(), calls_host))
    return host_->choose(e);
  return apply_operator(e.op, check_all(e.args), e.span);
}

Value Scope::call(const ast::Expr &e) {
  const std::string &name = e.name.text;
  // Only functions can be called, so a value of the same name does not hide one.
  const Symbol *symbol = file_.find_callee(e.name);
  if (std::get_if<Faulty>(symbol) != nullptr) throw AlreadyReported();
  if (const auto *callee = std::get_if<FunctionSymbol>(symbol)) {
    require_part_count(e, callee->source->results.size(), 1);
    return call_function(e, *callee->source, *this)[0];
  }
  if (std::get_if<PipelineSymbol>(symbol) != nullptr) return result(e);
  if (is_builtin(name)) return apply_builtin(name, check_all(e.args), e.span);
  if (const auto *function = std::get_if<CFunction>(symbol)) return call_c(e, *function);
  if (const auto typed = member_of_type(e.name)) {
    const auto &[type, member] = *typed;
    if (!member.empty() && member != "sat") throw no_member_of_type(e.name.span);
    require_argument_count(e, 1);
    return apply_builtin(
        fmt::format("{}{}", !member.empty() && is_integer(type) ? "sat_" : "", name_of(type)),
        check_all(e.args), e.span);
  }
  if (name == "extent") return extent(e);
  if (symbol == nullptr && find_local(name) == nullptr) {
    if (!reported_.insert(name).second) throw AlreadyReported();
    if (llvm::is_contained({"len", "length", "size", "shape", "width", "height"}, name))
      throw InputError(
          Code::UnknownFunction, e.name.span,
          fmt::format(
              "unknown function '{}'; the length of an array's first axis is 'extent(a, 0)'",
              name));
    throw InputError(
        error_at(Code::UnknownFunction, e.name.span, fmt::format("unknown function '{}'", name))
            .suggest(name, file_.names(NameRole::Callee)));
  }
  std::string detail;
  if (std::holds_alternative<ArraySymbol>(resolve(e.name))) detail = "; index an array with [ ]";
  if (const auto *unusable = std::get_if<CUnusable>(symbol)) detail = "; it is " + unusable->reason;
  throw InputError(Code::WrongKind, e.name.span,
                   fmt::format("'{}' is not a function{}", name, detail));
}

Value Scope::result(const ast::Expr &e) {
  const ast::Expr name = with_result_named(e);
  if (program_[std::get<ArraySymbol>(resolve(name.name)).id].rank() > 0)
    throw InputError(
        Code::IndexCount, e.span,
        fmt::format(
            "'{0}' gives an array; name it, as in 'let r = {0}(...);', and then give it indices",
            e.name.text));
  return check(name);
}

Value Scope::extent(const ast::Expr &e) {
  require_argument_count(e, 2);
  const ast::Expr subject = with_result_named(e.args[0]);
  const Symbol *symbol = subject.kind == Kind::Name ? &resolve(subject.name) : nullptr;
  Exprs shape;
  if (const auto *local = std::get_if<LocalSymbol>(symbol)) shape = local->shape;
  if (const auto *array = std::get_if<ArraySymbol>(symbol)) {
    if (program_[array->id].is_shapeless())
      throw InputError(error_at(Code::NeedsShape, subject.span,
                                fmt::format("'{}' has no shape, so it has no extent; give each of "
                                            "its indices one, as in 'let t[y: H, x: W]'",
                                            subject.name.text))
                           .label(program_[array->id].span, "defined here"));
    shape = program_[array->id].shape;
  }
  if (shape.empty())
    throw InputError(Code::WrongKind, subject.span,
                     "'extent' takes the name of an array, and an axis");
  const int64_t axis = as_integer(expand(program_, position(e.args[1], "an axis"))).value_or(-1);
  if (axis < 0 || axis >= std::ssize(shape))
    throw InputError(Code::IndexCount, e.args[1].span,
                     fmt::format("an axis of '{}' is a constant from 0 to {}", subject.name.text,
                                 shape.size() - 1));
  return typed_value(shape[static_cast<size_t>(axis)], e.span);
}

Value Scope::call_c(const ast::Expr &e, const CFunction &function) {
  if (!function.impurity.empty() && host_ == nullptr)
    throw InputError(
        Code::HostOnly, e.span,
        fmt::format(
            "'{0}' runs on the host, because {1}, so an array expression, a reduction or a 'fn' "
            "cannot call it; call it first, as in 'let v = {0}(...);', or in a 'for' loop",
            e.name.text, function.impurity));
  if (!function.result)
    throw InputError(
        Code::WrongKind, e.span,
        fmt::format("'{}' returns no scalar; call it in a statement of its own", e.name.text));
  if (!function.impurity.empty()) return host_->call(e, function);
  require_argument_count(e, function.parameters.size());
  Node node{.op = Op::Extern, .type = *function.result, .name = function.name, .span = e.span};
  for (size_t i = 0; i < e.args.size(); i++)
    node.args.push_back(c_argument(e.args[i], function.parameters[i].var->type));
  file_.imports().carry(function);
  program_.c_code.visible_names.insert(function.name);
  return typed_value(make(std::move(node)), e.span);
}

Expr Scope::c_argument(const ast::Expr &e, Type type) {
  const Value value = check(e);
  // So that a size can be a size_t.
  const bool fits_by_range = value.typed && is_integer(value.typed->type) && is_integer(type) &&
                             Ranges(program_).of(value.typed).fits(type);
  return fits_by_range ? cast(type, value.typed) : stored_as(value, type);
}

ReductionRange Scope::range(const ast::Expr &e) {
  const auto bound = [&](const ast::Expr &source) {
    const Expr value = position(source, "a range's bound");
    const Expr known = as_entry_value(program_, value);
    return known ? known : value;
  };
  ReductionRange result{.start = bound(e.args[0]), .end = bound(e.args[1])};
  const std::optional<int64_t> step = as_integer(bound(e.args[2]));
  if (!step || *step <= 0)
    throw InputError(Code::BadRange, e.args[2].span, "a step must be a constant greater than 0");
  result.step = *step;
  result.var = Ranges(program_).counter_for(e.name.text, result.start, result.end, result.step);
  if (result.var->is_counter &&
      static_cast<int64_t>(result.var->range.hi) + result.step > highest_integer(Type::I32))
    throw InputError(Code::BadRange, e.args[1].span, "this range steps past the largest i32");
  return result;
}

ReductionRange Scope::declare_range(const ast::Expr &e) {
  ReductionRange result = range(e);
  declare(e.name, result.var);
  return result;
}

Exprs Scope::shape(const ast::Definition &definition) {
  Exprs extents;
  for (const ast::Expr &source : definition.shape) {
    if (source.kind == Kind::Range)
      throw InputError(Code::NeedsShape, source.span,
                       "only a parameter leaves its extents open; give them, or leave out the type "
                       "and give a value");
    const Expr extent = position(source, "an extent");
    if (contains(expand(program_, extent),
                 [](const Expr &e) { return e->op == Op::Variable && !e->vars[0]->is_entry; }))
      throw InputError(
          Code::NotEntryValue, source.span,
          "an extent cannot change with a loop's counter; for arrays of several sizes, write a "
          "pipeline that calls itself, and end that with a 'const' parameter");
    extents.push_back(with_one_quotient(entry_value(program_, extent, source.span, "an extent")));
    if (const auto count = as_integer(extents.back()); count && (*count < 0 || *count > max_extent))
      throw InputError(Code::BadShape, source.span,
                       fmt::format("an extent must be from 0 to {}", max_extent));
  }
  return extents;
}

std::vector<Border> Scope::borders(const ast::Definition &definition, Type type, size_t rank) {
  const size_t given = definition.borders.size();
  if (given == 0) return {};
  const Span &span = definition.borders[0].span;
  if (rank == 0)
    throw InputError(
        Code::NeedsShape, span,
        fmt::format("'{}' has no shape, so it cannot have a border", definition.name.text));
  if (given != 1 && given != rank)
    throw InputError(Code::BadShape, span,
                     fmt::format("give one border mode, or one for each axis: '{}' has {}",
                                 definition.name.text, rank));
  std::vector<Border> result;
  for (size_t axis = 0; axis < rank; axis++) {
    const ast::Border &border = definition.borders[given == 1 ? 0 : axis];
    result.push_back({border.mode, nullptr});
    if (border.outside)
      result.back().outside = entry_value(program_, stored_as(check(*border.outside), type),
                                          border.outside->span, "a border's constant");
  }
  return result;
}

}  // namespace sluice
