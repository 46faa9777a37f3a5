#include "frontend/syntax/parser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>

#include <map>

#include "frontend/limits.h"
#include "frontend/syntax/token_stream.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

const std::map<std::string_view, Op> border_modes{{"clamp", Op::ClampIndex},
                                                  {"mirror", Op::MirrorIndex},
                                                  {"reflect", Op::ReflectIndex},
                                                  {"wrap", Op::WrapIndex},
                                                  {"constant", Op::Inside}};
const std::map<std::string_view, Op> unary_operators{
    {"-", Op::Neg}, {"!", Op::Not}, {"~", Op::BitNot}};
const std::map<std::string_view, Op> updates{
    {"+=", Op::Add}, {"-=", Op::Sub}, {"*=", Op::Mul}, {"min", Op::Min}, {"max", Op::Max}};

const std::vector<std::string> statement_words{"let", "var",   "cached", "require",
                                               "for", "while", "if"};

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

class Parser : TokenStream {
  // It comes first, since its type is deduced.
  [[nodiscard]] auto nest() {
    if (depth_ == most_nesting)
      throw InputError(Code::TooDeep, peek().span,
                       fmt::format("this is nested more than {} deep", most_nesting));
    depth_++;
    return llvm::make_scope_exit([this] { depth_--; });
  }

  /// The arms of a chain of `else if` or `?:` stand side by side, though each is within the last.
  [[nodiscard]] auto add_arm() {
    if (arms_ == most_operands)
      throw InputError(
          Code::TooLarge, peek().span,
          fmt::format("this chooses among more than {} cases; use a table", most_operands));
    arms_++;
    return llvm::make_scope_exit([this] { arms_--; });
  }

 public:
  using TokenStream::TokenStream;

  ast::File file() {
    ast::File result;
    each_definition([&] {
      if (accept("const")) {
        result.constants.push_back(constant());
      } else if (accept("fn")) {
        result.functions.push_back(function());
      } else if (accept("pipeline")) {
        result.pipelines.push_back(pipeline());
      } else if (accept("use")) {
        result.uses.push_back(file_name());
      } else if (accept("import")) {
        result.imports.push_back(file_name());
      } else if (accept("record")) {
        result.records.push_back(record());
      } else if (accept("schedule")) {
        result.schedules.push_back(schedule());
      } else {
        throw expected("'pipeline', 'fn', 'const', 'record', 'schedule', 'use' or 'import'",
                       definition_words());
      }
    });
    return result;
  }

 private:
  template <class Item>
  void list(std::string_view close, const Item &item) {
    do item();
    while (accept(",") && !sees(close));
    if (!accept(close)) throw expected(fmt::format("',' or '{}'", close));
  }

  ast::Name name() {
    if (peek().kind == Token::Kind::Keyword)
      throw InputError(Code::ReservedWord, peek().span,
                       fmt::format("expected a name, found the reserved word '{}'", peek().text));
    if (peek().kind != Token::Kind::Name) throw expected("a name");
    const Token &token = take();
    return {token.text, token.span};
  }

  /// A member may have any name that C allows.
  ast::Name with_members(ast::Name path) {
    while (accept("."))
      path.text += "." + (peek().kind == Token::Kind::Keyword ? take().text : name().text);
    path.span = since(path.span);
    return path;
  }

  ast::Name file_name() {
    if (peek().kind != Token::Kind::String) throw expected("a file's name in double quotes");
    const Token &token = take();
    expect(";");
    return {token.text.substr(1, token.text.size() - 2), token.span};
  }

  ast::Record record() {
    ast::Record result{.name = name()};
    expect("{");
    each_statement([&] {
      ast::Definition &member =
          result.members.emplace_back(ast::Definition{.name = with_members(name())});
      expect(":");
      type_and_borders(member);
      expect(";");
      member.comment = take_comment();
    });
    return result;
  }

  ast::Schedule schedule() {
    ast::Schedule result{.pipeline = name()};
    if (accept("for")) {
      list("{", [&] { result.targets.push_back(name()); });
    } else {
      expect("{");
    }
    each_statement([&] { result.lines.push_back(schedule_line()); });
    take_comment();
    return result;
  }

  ast::ScheduledArray scheduled_array() {
    ast::ScheduledArray array{with_members(name())};
    if (accept("[")) {
      array.assignment = expr();
      expect("]");
    }
    return array;
  }

  /// The position of the next token among `words`.
  size_t one_of(std::span<const std::string_view> words, std::string_view last, Code code) {
    const auto found = std::ranges::find(words, peek().text);
    if (found == words.end())
      throw expected(
          fmt::format("{} or {}",
                      fmt::join(words.first(words.size() - (last.empty() ? 1 : 0)), ", "),
                      last.empty() ? words.back() : last),
          {words.begin(), words.end()}, code);
    take();
    return static_cast<size_t>(found - words.begin());
  }

  void axes_of(ast::ScheduleLine &line) {
    expect("(");
    list(")", [&] {
      line.axes.push_back(name());
      if (line.kind == Directive::Kind::Reorder) return;
      expect(":");
      if (line.kind == Directive::Kind::Map) {
        line.mappings.push_back(static_cast<Mapping>(one_of(mapping_words, "", Code::Syntax)));
      } else {
        line.extents.push_back(expr());
      }
    });
  }

  ast::ScheduleLine schedule_line() {
    using enum Directive::Kind;
    const Span first = peek().span;
    const auto verb =
        static_cast<Directive::Kind>(one_of(directive_verbs, "'}'", Code::UnknownDirective));
    ast::ScheduleLine line{verb, scheduled_array()};
    if (llvm::is_contained({Tile, Reorder, Split, Map, Registers}, verb)) axes_of(line);
    if (verb == March || verb == Ring) expect("along");
    if (verb == March || verb == Ring || (verb == Stage && accept("per")))
      line.axes.push_back(name());
    if (verb == Fuse) expect("into");
    if (verb == Fuse ||
        (llvm::is_contained({Stage, Ring, Inline, Materialize}, verb) && accept("in")))
      line.kernel = scheduled_array();
    line.span = since(first);
    expect(";");
    return line;
  }

  Type scalar() {
    const std::optional<Type> type = scalar_type_named(peek().text);
    if (!type)
      throw expected("a type such as u8, i32 or f32", scalar_type_names(), Code::UnknownType);
    take();
    return *type;
  }

  static void check_rank(size_t rank, const ast::Name &array) {
    if (rank > ast::max_rank)
      throw InputError(
          Code::BadShape, array.span,
          fmt::format("'{}' has {} axes; the most is {}", array.text, rank, ast::max_rank));
  }

  void type_and_borders(ast::Definition &definition) {
    definition.type = scalar();
    if (accept("[")) list("]", [&] { definition.shape.push_back(expr()); });
    check_rank(definition.shape.size(), definition.name);
    definition.borders = borders();
  }

  std::vector<ast::Border> borders() {
    std::vector<ast::Border> modes;
    if (peek().kind == Token::Kind::Name && !closest_name(peek().text, {"border"}).empty())
      expect("border");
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
    if (found == border_modes.end())
      throw expected("clamp, mirror, reflect, wrap or constant", border_names(),
                     Code::UnknownBorder);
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
    if (!accept("return")) throw expected("'let' or 'return'", {"let", "return"});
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
    each_statement([&] { result.body.push_back(statement()); });
    append_comment(result.body.empty() ? result.comment : result.body.back().definition.comment);
    return result;
  }

  ast::Definition parameter() {
    const bool is_input = !sees("out");
    const bool is_output = !accept("in") && (accept("out") || accept("inout"));
    ast::Definition definition{.name = name(), .is_input = is_input, .is_output = is_output};
    expect(":");
    if (peek().kind == Token::Kind::Name && !sees("[", 1)) {
      definition.c_type = name();
    } else {
      type_and_borders(definition);
    }
    return definition;
  }

  /// The comments so far are the statement's own.
  std::vector<ast::Statement> block(ast::Statement &owner) {
    const auto nested = nest();
    expect("{");
    append_comment(owner.definition.comment);
    std::vector<ast::Statement> body;
    each_statement([&] { body.push_back(statement()); });
    append_comment((body.empty() ? owner : body.back()).definition.comment);
    return body;
  }

  ast::Statement statement() {
    using Statement = ast::Statement::Kind;
    ast::Statement result{.span = peek().span, .is_cached = accept("cached")};
    if (result.is_cached && !sees("let")) expect("let");
    if (accept("let")) {
      result.definition = let();
      return result;
    }
    if (sees("if")) return conditional();
    if (accept("for")) {
      result.kind = Statement::For;
      const ast::Name counter = name();
      expect("in");
      result.is_reversed = accept("reverse");
      result.definition.value = range_from(expr(), counter);
      result.body = block(result);
      return result;
    }
    if (accept("while")) {
      result.kind = Statement::While;
      result.definition.value = expr();
      result.body = block(result);
      return result;
    }
    if (accept("do")) {
      result.kind = Statement::Do;
      result.body = block(result);
      expect("while");
      result.definition.value = expr();
    } else if (accept("var")) {
      result.kind = Statement::Var;
      result.definition.name = name();
      expect(":");
      type_and_borders(result.definition);
      result.has_initializer = accept("=");
      if (result.has_initializer) result.definition.value = expr();
    } else if (accept("require")) {
      result.kind = Statement::Require;
      result.definition.value = expr();
    } else if (accept("break")) {
      result.kind = Statement::Break;
    } else if (peek().kind != Token::Kind::Name || sees_misspelt_keyword()) {
      throw expected("a statement or '}'", statement_words);
    } else if (sees("(", 1)) {
      result.kind = Statement::Call;
      result.definition.value = primary();
    } else {
      assignment(result);
    }
    expect(";");
    append_comment(result.definition.comment);
    return result;
  }

  /// As in `lett x`: only `min=` and `max=` put a second name after an assignment's first.
  [[nodiscard]] bool sees_misspelt_keyword() const {
    return peek(1).kind == Token::Kind::Name && !updates.contains(peek(1).text) &&
           !closest_name(peek().text, statement_words).empty();
  }

  ast::Statement conditional() {
    const auto arm = add_arm();
    ast::Statement result{.kind = ast::Statement::Kind::If, .span = take().span};
    result.definition.value = expr();
    result.body = block(result);
    if (!accept("else")) return result;
    if (sees("if")) {
      result.otherwise.push_back(conditional());
    } else {
      result.otherwise = block(result);
    }
    return result;
  }

  void assignment(ast::Statement &result) {
    result.kind = ast::Statement::Kind::Assignment;
    result.definition.name = with_members(name());
    if (accept("["))
      list("]", [&] { result.subscripts.push_back(sees("in", 1) ? named_range() : subscript()); });
    if (const auto found = updates.find(peek().text); found != updates.end()) {
      result.update = found->second;
      if (take().kind == Token::Kind::Name) expect("=");
    } else if (!accept("=")) {
      throw expected("'=', '+=', '-=', '*=', 'min=' or 'max='");
    }
    result.definition.value = expr();
    if (!accept("for")) return;
    do result.ranges.push_back(named_range());
    while (accept(",") && !sees(";"));
  }

  ast::Expr range_from(ast::Expr start, const ast::Name &variable = {}) {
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

  ast::Expr named_range() {
    const ast::Name variable = name();
    expect("in");
    return range_from(expr(), variable);
  }

  /// An index, or a range that makes a slice.
  ast::Expr subscript() {
    if (sees("..")) return {.kind = Kind::Range, .span = take().span};
    ast::Expr index = expr();
    return sees("..") ? range_from(std::move(index)) : index;
  }

  ast::Expr argument() {
    const bool is_output = accept("out");
    ast::Expr result = expr();
    result.is_output = is_output;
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
          Code::BadShape, definition.name.span,
          fmt::format("give an extent for every index of '{}', or for none", definition.name.text));
    }
    if (accept(":")) definition.type = scalar();
    definition.borders = borders();
    value(definition, false);
    return definition;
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
    return choice();
  }

  ast::Expr choice() {
    const Span first = peek().span;
    ast::Expr test = binary(1);
    if (!accept("?")) return test;
    const auto arm = add_arm();
    ast::Expr chosen = expr();
    expect(":");
    ast::Expr otherwise = choice();
    return operation(Op::Select, first, std::move(test), std::move(chosen), std::move(otherwise));
  }

  ast::Expr binary(int least_precedence) {
    const Span first = peek().span;
    ast::Expr left = unary();
    size_t operands = 1;
    for (auto op = infix_operator(peek().text); op && precedence_of(*op) >= least_precedence;
         op = infix_operator(peek().text)) {
      if (++operands > most_operands)
        throw InputError(
            Code::TooLarge, peek().span,
            fmt::format("this joins more than {} operands; use a table and a reduction",
                        most_operands));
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
      inner.is_parenthesized = true;
      return inner;
    }
    const bool is_cast = scalar_type_named(peek().text) && sees("(", 1);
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
    return e;
  }

  void reduce(ast::Expr &e, Reduction reduction) {
    e.kind = Kind::Reduce;
    e.reduction = reduction;
    list(":", [&] { e.args.push_back(named_range()); });
    e.args.push_back(expr());
    expect(")");
  }

  size_t depth_ = 0;
  size_t arms_ = 0;
};

}  // namespace

ast::File parse(const SourceFile &file) {
  Faults faults;
  ast::File result = Parser(file, faults).file();
  faults.throw_if_any();
  return result;
}

std::vector<std::string> border_names() {
  std::vector<std::string> names;
  names.reserve(border_modes.size());
  for (const auto &[name, mode] : border_modes) names.emplace_back(name);
  return names;
}

std::vector<std::string> reduction_names() {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(Reduction::ArgMax); i++)
    names.emplace_back(name_of(static_cast<Reduction>(i)));
  return names;
}

}  // namespace sluice
