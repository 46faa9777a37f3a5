#include "frontend/syntax/expression_parser.h"

#include <fmt/format.h>

#include <map>

#include "frontend/limits.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

const std::map<std::string_view, Op> unary_operators{
    {"-", Op::Neg}, {"!", Op::Not}, {"~", Op::BitNot}};

std::optional<Op> infix_operator(const std::string &text) {
  for (auto i = static_cast<int>(Op::And); i <= static_cast<int>(Op::BitXor); i++) {
    const auto op = static_cast<Op>(i);
    if (precedence_of(op) != 0 && name_of(op) == text) return op;
  }
  return std::nullopt;
}

std::optional<Reduction> reduction_named(const std::string &text) {
  for (int i = 0; i <= static_cast<int>(Reduction::ArgMax); i++) {
    if (name_of(static_cast<Reduction>(i)) == text) return static_cast<Reduction>(i);
  }
  return std::nullopt;
}

}  // namespace

llvm::SaveAndRestore<size_t> ExpressionParser::nest() {
  if (depth_ == most_nesting)
    throw InputError(Code::TooDeep, peek().span,
                     fmt::format("this is nested more than {} deep", most_nesting));
  return {depth_, depth_ + 1};
}

llvm::SaveAndRestore<size_t> ExpressionParser::add_arm() {
  if (arms_ == most_operands)
    throw InputError(
        Code::TooLarge, peek().span,
        fmt::format("this chooses among more than {} cases; use a table", most_operands));
  return {arms_, arms_ + 1};
}

void ExpressionParser::list(std::string_view close, llvm::function_ref<void()> item) {
  do item();
  while (accept(",") && !sees(close));
  if (!accept(close)) throw expected(fmt::format("',' or '{}'", close));
}

ast::Name ExpressionParser::name() {
  if (peek().kind == Token::Kind::Keyword)
    throw InputError(Code::ReservedWord, peek().span,
                     fmt::format("expected a name, found the reserved word '{}'", peek().text));
  if (peek().kind != Token::Kind::Name) throw expected("a name");
  const Token &token = take();
  return {token.text, token.span};
}

ast::Name ExpressionParser::with_members(ast::Name path) {
  while (accept("."))
    path.text += "." + (peek().kind == Token::Kind::Keyword ? take().text : name().text);
  path.span = since(path.span);
  return path;
}

ast::Expr ExpressionParser::range_from(ast::Expr start, const ast::Name &variable) {
  ast::Expr range{.kind = Kind::Range, .span = start.span, .name = variable};
  range.args.push_back(std::move(start));
  expect("..");
  range.args.push_back(expr());
  range.args.push_back(
      accept("step")
          ? expr()
          : ast::Expr{.kind = Kind::Integer, .span = range.span, .name = {"1", range.span}});
  range.span = since(range.span);
  return range;
}

ast::Expr ExpressionParser::named_range() {
  const ast::Name variable = name();
  expect("in");
  return range_from(expr(), variable);
}

ast::Expr ExpressionParser::subscript() {
  if (sees("..")) return {.kind = Kind::Range, .span = take().span};
  ast::Expr index = expr();
  return sees("..") ? range_from(std::move(index)) : index;
}

ast::Expr ExpressionParser::argument() {
  const bool is_output = accept("out");
  ast::Expr result = expr();
  result.is_output = is_output;
  return result;
}

ast::Expr ExpressionParser::table_or_expr() {
  if (!sees("[")) return expr();
  const auto nested = nest();
  ast::Expr table{.kind = Kind::Table, .span = take().span};
  list("]", [&] { table.args.push_back(table_or_expr()); });
  table.span = since(table.span);
  return table;
}

template <class... Operands>
ast::Expr ExpressionParser::operation(Op op, Span first, Operands... operands) {
  ast::Expr e{.kind = Kind::Operator, .span = since(first), .op = op};
  (e.args.push_back(std::move(operands)), ...);
  return e;
}

ast::Expr ExpressionParser::expr() {
  const auto nested = nest();
  return choice();
}

ast::Expr ExpressionParser::choice() {
  const Span first = peek().span;
  ast::Expr test = binary(1);
  if (!accept("?")) return test;
  const auto arm = add_arm();
  ast::Expr chosen = expr();
  expect(":");
  ast::Expr otherwise = choice();
  return operation(Op::Select, first, std::move(test), std::move(chosen), std::move(otherwise));
}

ast::Expr ExpressionParser::binary(int least_precedence) {
  const Span first = peek().span;
  ast::Expr left = unary();
  size_t operands = 1;
  for (auto op = infix_operator(peek().text); op && precedence_of(*op) >= least_precedence;
       op = infix_operator(peek().text)) {
    if (++operands > most_operands)
      throw InputError(Code::TooLarge, peek().span,
                       fmt::format("this joins more than {} operands; use a table and a reduction",
                                   most_operands));
    take();
    ast::Expr right = binary(precedence_of(*op) + 1);
    left = operation(*op, first, std::move(left), std::move(right));
  }
  return left;
}

ast::Expr ExpressionParser::unary() {
  const auto found = unary_operators.find(peek().text);
  if (found == unary_operators.end() && !sees("+")) return primary();
  const auto nested = nest();
  const Span first = take().span;
  ast::Expr operand = unary();
  // An Add with one operand is unary plus.
  return operation(found == unary_operators.end() ? Op::Add : found->second, first,
                   std::move(operand));
}

ast::Expr ExpressionParser::leaf(Kind kind) {
  const Token &token = take();
  return {.kind = kind, .span = token.span, .name = {token.text, token.span}};
}

ast::Expr ExpressionParser::primary() {
  if (peek().kind == Token::Kind::Integer) return leaf(Kind::Integer);
  if (peek().kind == Token::Kind::Real) return leaf(Kind::Real);
  if (sees("true") || sees("false")) return leaf(Kind::Bool);
  if (sees("(")) return parenthesized();
  const bool is_cast = scalar_type_named(peek().text) && (sees("(", 1) || sees(".", 1));
  if (!is_cast && peek().kind != Token::Kind::Name) throw expected("an expression");
  ast::Expr e = leaf(Kind::Name);
  e.name = with_members(e.name);
  if (accept("[")) {
    e.kind = Kind::Subscript;
    list("]", [&] { e.args.push_back(subscript()); });
  } else if (accept("(")) {
    e.kind = Kind::Call;
    if (const auto reduction = reduction_named(e.name.text); reduction && sees("in", 1)) {
      reduce(e, *reduction);
    } else if (!accept(")")) {
      list(")", [&] { e.args.push_back(argument()); });
    }
  }
  e.span = since(e.span);
  if (e.kind == Kind::Call && sees("["))
    throw InputError(
        Code::Syntax, peek().span,
        fmt::format("a call takes no indices; name its result first, as in 'let r = {}(...);'",
                    e.name.text));
  if (e.kind == Kind::Name && sees("<") && scalar_type_named(peek(1).text) &&
      (sees(">", 2) || sees(",", 2)))
    throw InputError(Code::Syntax, peek().span,
                     fmt::format("a call names no types, since they come from its arguments; cast "
                                 "one, as in '{}({}(v))'",
                                 e.name.text, peek(1).text));
  return e;
}

ast::Expr ExpressionParser::parenthesized() {
  ast::Expr tuple{.kind = Kind::Tuple, .span = take().span};
  tuple.args.push_back(expr());
  if (accept(",")) {
    list(")", [&] { tuple.args.push_back(expr()); });
    tuple.span = since(tuple.span);
    return tuple;
  }
  expect(")");
  tuple.args[0].is_parenthesized = true;
  return std::move(tuple.args[0]);
}

void ExpressionParser::reduce(ast::Expr &e, Reduction reduction) {
  e.kind = Kind::Reduce;
  e.reduction = reduction;
  list(":", [&] { e.args.push_back(named_range()); });
  e.args.push_back(expr());
  expect(")");
}

}  // namespace sluice
