#include "frontend/parser.h"

#include <fmt/format.h>
#include <llvm/ADT/ScopeExit.h>

#include <map>

#include "frontend/lexer.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

constexpr int max_nesting = 256;
constexpr size_t max_rank = 6;

const std::map<std::string_view, std::string_view> unsupported_keywords{
    {"use", "'use' is"},
    {"import", "'import' is"},
    {"record", "records are"},
    {"schedule", "schedules are"},
    {"inout", "'inout' parameters are"},
    {"cached", "'cached' is"},
    {"var", "'var' is"},
    {"require", "'require' is"},
    {"break", "'break' is"},
    {"for", "'for' is"},
    {"while", "'while' is"},
    {"do", "'do' is"},
    {"if", "'if' is"}};
const std::map<std::string_view, Op> border_modes{{"clamp", Op::ClampIndex},
                                                  {"mirror", Op::MirrorIndex},
                                                  {"reflect", Op::ReflectIndex},
                                                  {"wrap", Op::WrapIndex},
                                                  {"constant", Op::Inside}};
const std::map<std::string_view, Op> unary_operators{
    {"-", Op::Neg}, {"!", Op::Not}, {"~", Op::BitNot}};
const std::map<std::string_view, Op> updates{
    {"+=", Op::Add}, {"-=", Op::Sub}, {"*=", Op::Mul}, {"min", Op::Min}, {"max", Op::Max}};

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

class Parser {
 public:
  explicit Parser(const SourceFile &file) : tokens_(tokenize(file)) {}

  ast::File file() {
    ast::File result;
    while (peek().kind != Token::Kind::End) {
      if (accept("const")) {
        result.constants.push_back(constant());
      } else if (accept("fn")) {
        result.functions.push_back(function());
      } else if (accept("pipeline")) {
        result.pipelines.push_back(pipeline());
      } else {
        refuse_unsupported();
        throw expected("'pipeline', 'fn' or 'const'");
      }
    }
    return result;
  }

 private:
  [[nodiscard]] const Token &peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  [[nodiscard]] bool sees(std::string_view text, size_t ahead = 0) const {
    return peek(ahead).text == text;
  }
  [[nodiscard]] Span since(const Span &first) const { return first.to(tokens_[at_ - 1].span); }

  const Token &take() {
    comment_.insert(comment_.end(), peek().comment.begin(), peek().comment.end());
    return tokens_[at_++];
  }

  /// The `///` lines on the tokens taken since the last call.
  Comment take_comment() { return std::exchange(comment_, {}); }

  bool accept(std::string_view text) {
    if (!sees(text)) return false;
    take();
    return true;
  }

  [[nodiscard]] InputError expected(std::string_view what) const {
    const std::string found =
        peek().kind == Token::Kind::End ? "the end of the file" : "'" + peek().text + "'";
    return {peek().span, fmt::format("expected {}, found {}", what, found)};
  }

  void expect(std::string_view text) {
    if (accept(text)) return;
    // A forgotten semicolon belongs on the line before the token that reveals it.
    if (const Span &last = tokens_[at_ - 1].span;
        text == ";" && last.line() != peek().span.line()) {
      throw InputError(Span{last.file, last.end, last.end}, "expected ';' at the end of this line");
    }
    throw expected(fmt::format("'{}'", text));
  }

  void refuse_unsupported() const {
    const auto found = unsupported_keywords.find(peek().text);
    if (found != unsupported_keywords.end())
      throw not_supported(peek().span, std::string(found->second));
  }

  template <class Item>
  void list(std::string_view close, const Item &item) {
    do item();
    while (accept(",") && !sees(close));
    if (!accept(close)) throw expected(fmt::format("',' or '{}'", close));
  }

  ast::Name name() {
    if (peek().kind == Token::Kind::Keyword)
      throw InputError(peek().span,
                       fmt::format("expected a name, found the reserved word '{}'", peek().text));
    if (peek().kind != Token::Kind::Name) throw expected("a name");
    const Token &token = take();
    if (sees(".")) throw not_supported(peek().span, "members of records are");
    return {token.text, token.span};
  }

  Type scalar() {
    const std::optional<Type> type = scalar_type_named(peek().text);
    if (!type) throw expected("a type such as u8, i32 or f32");
    take();
    return *type;
  }

  static void check_rank(size_t rank, const ast::Name &array) {
    if (rank > max_rank)
      throw InputError(array.span,
                       fmt::format("'{}' has {} axes; the most is {}", array.text, rank, max_rank));
  }

  void type_and_borders(ast::Definition &definition) {
    definition.type = scalar();
    if (accept("[")) list("]", [&] { definition.shape.push_back(expr()); });
    check_rank(definition.shape.size(), definition.name);
    definition.borders = borders();
  }

  std::vector<ast::Border> borders() {
    std::vector<ast::Border> modes;
    if (!accept("border")) return modes;
    if (accept("(")) {
      list(")", [&] { modes.push_back(border()); });
    } else {
      modes.push_back(border());
    }
    return modes;
  }

  ast::Border border() {
    const auto found = border_modes.find(peek().text);
    if (found == border_modes.end()) throw expected("clamp, mirror, reflect, wrap or constant");
    ast::Border result{.mode = found->second, .span = take().span};
    if (result.mode == Op::Inside) {
      expect("(");
      result.outside = expr();
      expect(")");
    }
    return result;
  }

  void value(ast::Definition &definition, bool may_be_table) {
    expect("=");
    definition.value = may_be_table ? table_or_expr() : expr();
    expect(";");
    definition.comment = take_comment();
  }

  ast::Definition constant() {
    ast::Definition definition{.name = name()};
    if (accept(":")) type_and_borders(definition);
    value(definition, true);
    return definition;
  }

  ast::Function function() {
    ast::Function result{.name = name()};
    expect("(");
    if (!accept(")")) {
      list(")", [&] {
        result.parameters.push_back({.name = name()});
        expect(":");
        result.parameters.back().type = scalar();
      });
    }
    expect("->");
    result.type = scalar();
    expect("{");
    result.comment = take_comment();
    while (accept("let")) {
      ast::Definition &let = result.lets.emplace_back(ast::Definition{.name = name()});
      if (accept(":")) let.type = scalar();
      value(let, false);
    }
    if (!accept("return")) throw expected("'let' or 'return'");
    result.result = expr();
    expect(";");
    expect("}");
    append_comment(result.comment);
    return result;
  }

  void append_comment(Comment &to) {
    for (std::string &line : take_comment()) to.push_back(std::move(line));
  }

  ast::Pipeline pipeline() {
    ast::Pipeline result{.name = name()};
    expect("(");
    result.comment = take_comment();
    do {
      result.parameters.push_back(parameter());
      const bool has_comma = accept(",");
      if (!has_comma && !sees(")")) throw expected("',' or ')'");
      result.parameters.back().comment = take_comment();
    } while (!accept(")"));
    expect("{");
    append_comment(result.comment);
    while (!accept("}")) result.body.push_back(statement());
    append_comment(result.body.empty() ? result.comment : result.body.back().definition.comment);
    return result;
  }

  ast::Definition parameter() {
    refuse_unsupported();
    const bool is_output = !accept("in") && accept("out");
    ast::Definition definition{.name = name(), .is_output = is_output};
    expect(":");
    if (peek().kind == Token::Kind::Name && !sees("[", 1)) {
      throw not_supported(
          peek().span,
          fmt::format("'{}' is not a scalar type, and parameters of imported types are",
                      peek().text));
    }
    type_and_borders(definition);
    return definition;
  }

  ast::Statement statement() {
    refuse_unsupported();
    if (accept("let")) return {.definition = let()};
    if (peek().kind != Token::Kind::Name) throw expected("a statement or '}'");
    ast::Statement result{.kind = ast::Statement::Kind::Assignment, .definition = {.name = name()}};
    if (sees("(")) throw not_supported(result.definition.name.span, "calls as statements are");
    if (accept("[")) {
      list("]", [&] {
        if (sees("in", 1)) throw not_supported(peek().span, "assigning to part of an axis is");
        result.subscripts.push_back(expr());
      });
    }
    if (const auto found = updates.find(peek().text); found != updates.end()) {
      result.update = found->second;
      if (take().kind == Token::Kind::Name) expect("=");
    } else if (!accept("=")) {
      throw expected("'=', '+=', '-=', '*=', 'min=' or 'max='");
    }
    result.definition.value = expr();
    if (sees("for")) throw not_supported(peek().span, "scatters are");
    expect(";");
    result.definition.comment = take_comment();
    return result;
  }

  ast::Definition let() {
    ast::Definition definition{.name = name()};
    if (accept("[")) {
      list("]", [&] {
        definition.indices.push_back(name());
        if (accept(":")) definition.shape.push_back(expr());
      });
    }
    check_rank(definition.indices.size(), definition.name);
    if (!definition.shape.empty() && definition.shape.size() != definition.indices.size()) {
      throw InputError(
          definition.name.span,
          fmt::format("give an extent for every index of '{}', or for none", definition.name.text));
    }
    if (accept(":")) definition.type = scalar();
    definition.borders = borders();
    value(definition, false);
    return definition;
  }

  [[nodiscard]] auto nest() {
    if (++depth_ > max_nesting)
      throw InputError(peek().span, fmt::format("this is nested more than {} deep", max_nesting));
    return llvm::make_scope_exit([this] { depth_--; });
  }

  ast::Expr table_or_expr() {
    if (!sees("[")) return expr();
    const auto nested = nest();
    ast::Expr table{.kind = Kind::Table, .span = take().span};
    list("]", [&] { table.args.push_back(table_or_expr()); });
    table.span = since(table.span);
    return table;
  }

  template <class... Operands>
  ast::Expr operation(Op op, Span first, Operands... operands) {
    ast::Expr e{.kind = Kind::Operator, .span = since(first), .op = op};
    (e.args.push_back(std::move(operands)), ...);
    return e;
  }

  ast::Expr expr() {
    const auto nested = nest();
    const Span first = peek().span;
    ast::Expr test = binary(1);
    if (!accept("?")) return test;
    ast::Expr chosen = expr();
    expect(":");
    ast::Expr otherwise = expr();
    return operation(Op::Select, first, std::move(test), std::move(chosen), std::move(otherwise));
  }

  ast::Expr binary(int least_precedence) {
    const Span first = peek().span;
    ast::Expr left = unary();
    for (auto op = infix_operator(peek().text); op && precedence_of(*op) >= least_precedence;
         op = infix_operator(peek().text)) {
      take();
      ast::Expr right = binary(precedence_of(*op) + 1);
      left = operation(*op, first, std::move(left), std::move(right));
    }
    return left;
  }

  ast::Expr unary() {
    const auto found = unary_operators.find(peek().text);
    if (found == unary_operators.end() && !sees("+")) return primary();
    const auto nested = nest();
    const Span first = take().span;
    ast::Expr operand = unary();
    // An Add with one operand is unary plus.
    return operation(found == unary_operators.end() ? Op::Add : found->second, first,
                     std::move(operand));
  }

  ast::Expr leaf(Kind kind) {
    const Token &token = take();
    return {.kind = kind, .span = token.span, .name = {token.text, token.span}};
  }

  ast::Expr primary() {
    if (peek().kind == Token::Kind::Integer) return leaf(Kind::Integer);
    if (peek().kind == Token::Kind::Real) return leaf(Kind::Real);
    if (sees("true") || sees("false")) return leaf(Kind::Bool);
    if (accept("(")) {
      ast::Expr inner = expr();
      expect(")");
      return inner;
    }
    const bool is_cast = scalar_type_named(peek().text) && sees("(", 1);
    if (!is_cast && peek().kind != Token::Kind::Name) throw expected("an expression");
    ast::Expr e = leaf(Kind::Name);
    if (sees(".")) throw not_supported(peek().span, "members of records are");
    if (accept("[")) {
      e.kind = Kind::Subscript;
      list("]", [&] { e.args.push_back(expr()); });
    } else if (accept("(")) {
      e.kind = Kind::Call;
      if (const auto reduction = reduction_named(e.name.text); reduction && sees("in", 1)) {
        reduce(e, *reduction);
      } else if (!accept(")")) {
        list(")", [&] { e.args.push_back(expr()); });
      }
    }
    e.span = since(e.span);
    return e;
  }

  void reduce(ast::Expr &e, Reduction reduction) {
    e.kind = Kind::Reduce;
    e.reduction = reduction;
    list(":", [&] {
      e.variables.push_back(name());
      expect("in");
      e.args.push_back(expr());
      expect("..");
      e.args.push_back(expr());
      e.args.push_back(
          accept("step") ? expr()
                         : ast::Expr{.kind = Kind::Integer, .span = e.span, .name = {"1", e.span}});
    });
    e.args.push_back(expr());
    expect(")");
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
  Comment comment_;
};

}  // namespace

ast::File parse(const SourceFile &file) { return Parser(file).file(); }

}  // namespace sluice
