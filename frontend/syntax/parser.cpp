#include "frontend/syntax/parser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>

#include <map>

#include "frontend/syntax/expression_parser.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

const std::map<std::string_view, Op> border_modes{{"clamp", Op::ClampIndex},
                                                  {"mirror", Op::MirrorIndex},
                                                  {"reflect", Op::ReflectIndex},
                                                  {"wrap", Op::WrapIndex},
                                                  {"constant", Op::Inside}};
const std::map<std::string_view, Op> updates{
    {"+=", Op::Add}, {"-=", Op::Sub}, {"*=", Op::Mul}, {"min", Op::Min}, {"max", Op::Max}};

const std::vector<std::string> statement_words{"let", "var",   "cached", "require",
                                               "for", "while", "if",     "return"};

class Parser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  ast::File file() {
    ast::File result;
    each_definition([&] {
      if (accept("const")) {
        result.constants.push_back(constant());
      } else if (accept("type")) {
        result.types.push_back(alias());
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
        throw expected("'pipeline', 'fn', 'const', 'type', 'record', 'schedule', 'use' or 'import'",
                       definition_words());
      }
    });
    return result;
  }

 private:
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

  ast::Name type_name() {
    if (peek().kind != Token::Kind::Name && !scalar_type_named(peek().text))
      throw expected("a type such as u8, i32 or f32");
    const Token &token = take();
    return {token.text, token.span};
  }

  ast::Definition alias() {
    ast::Definition definition{.name = name()};
    expect("=");
    definition.type = type_name();
    if (sees("["))
      throw InputError(Code::BadShape, peek().span,
                       "a 'type' names a scalar type; give the shape where it is used");
    expect(";");
    take_comment();
    return definition;
  }

  static void check_rank(size_t rank, const ast::Name &array) {
    if (rank > ast::max_rank)
      throw InputError(
          Code::BadShape, array.span,
          fmt::format("'{}' has {} axes; the most is {}", array.text, rank, ast::max_rank));
  }

  /// `..` stands for an extent that is left open.
  void type_and_borders(ast::Definition &definition) {
    definition.type = type_name();
    std::vector<ast::Expr> &shape = definition.shape;
    if (accept("[")) list("]", [&] { shape.push_back(sees("..") ? subscript() : expr()); });
    for (const ast::Expr &extent : shape) {
      if ((extent.kind == Kind::Range) != definition.is_shapeless())
        throw InputError(Code::BadShape, extent.span,
                         fmt::format("give every extent of '{}', or write '..' for all of them",
                                     definition.name.text));
    }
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

  void name_and_types(ast::Callable &result) {
    result.name = name();
    if (accept("<")) list(">", [&] { result.type_parameters.push_back(name()); });
    expect("(");
  }

  void body_of(ast::Callable &result) {
    expect("{");
    append_comment(result.comment);
    each_statement([&] { result.body.push_back(statement()); });
    append_comment(result.body.empty() ? result.comment : result.body.back().definition.comment);
  }

  ast::Function function() {
    ast::Function result;
    name_and_types(result);
    if (!accept(")")) list(")", [&] { result.parameters.push_back(parameter()); });
    expect("->");
    if (accept("(")) {
      list(")", [&] { result.results.push_back(type_name()); });
    } else {
      result.results.push_back(type_name());
    }
    if (sees("["))
      throw InputError(
          Code::WrongKind, peek().span,
          "a 'fn' returns scalars; for an array, write a pipeline with an 'out' parameter");
    body_of(result);
    return result;
  }

  void append_comment(Comment &to) {
    for (std::string &line : take_comment()) to.push_back(std::move(line));
  }

  ast::Pipeline pipeline() {
    ast::Pipeline result;
    name_and_types(result);
    result.comment = take_comment();
    do {
      result.parameters.push_back(parameter());
      const bool has_comma = accept(",");
      if (!has_comma && !sees(")")) throw expected("',' or ')'");
      result.parameters.back().comment = take_comment();
    } while (!accept(")"));
    if (sees("->"))
      throw InputError(
          Code::Syntax, peek().span,
          "a pipeline's results are its last 'out' parameters, which a call may leave out");
    body_of(result);
    return result;
  }

  ast::Definition parameter() {
    const bool is_const = accept("const");
    const bool is_input = is_const || !sees("out");
    const bool is_output = !is_const && !accept("in") && (accept("out") || accept("inout"));
    ast::Definition definition{
        .name = name(), .is_input = is_input, .is_output = is_output, .is_const = is_const};
    expect(":");
    type_and_borders(definition);
    if (is_const && !definition.shape.empty())
      throw InputError(Code::WrongKind, definition.name.span,
                       "a 'const' parameter is a scalar; pass a table to an 'in' parameter");
    if (definition.is_shapeless() && is_input && is_output)
      throw InputError(Code::NeedsShape, definition.name.span,
                       "an 'inout' parameter needs a shape; name its extents, as in [H, W]");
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
      let(result);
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
      variable(result);
    } else if (accept("return")) {
      result.kind = Statement::Return;
      result.definition.value = expr();
    } else if (sees("append") && peek(1).kind == Token::Kind::Name && !sees("=", 2)) {
      take();
      assignment(result);
      result.kind = Statement::Append;
    } else if (accept("require")) {
      result.kind = Statement::Require;
      result.definition.value = expr();
    } else if (accept("break")) {
      result.kind = Statement::Break;
    } else if (!sees("(") && (peek().kind != Token::Kind::Name || sees_misspelt_keyword())) {
      throw expected("a statement or '}'", statement_words);
    } else if (!sees("(") && sees("(", 1)) {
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

  void variable(ast::Statement &result) {
    if (sees("("))
      throw InputError(Code::Syntax, peek().span,
                       "a 'var' has one name; declare each, and then write '(a, b) = ...;'");
    result.definition.name = name();
    const bool has_type = accept(":");
    if (has_type) {
      type_and_borders(result.definition);
    } else {
      result.definition.borders = borders();
    }
    result.has_initializer = accept("=");
    if (!has_type && !result.has_initializer) throw expected("':' or '='");
    if (result.has_initializer) result.definition.value = expr();
  }

  void add_subscripts(ast::Expr &target) {
    target.kind = Kind::Subscript;
    list("]", [&] { target.args.push_back(sees("in", 1) ? named_range() : subscript()); });
  }

  ast::Expr target() {
    ast::Expr result{.name = with_members(name())};
    result.span = result.name.span;
    if (accept("[")) add_subscripts(result);
    return result;
  }

  void targets(ast::Statement &result) {
    if (!accept("(")) return result.targets.push_back(target());
    list(")", [&] { result.targets.push_back(target()); });
    // `(a, b)[y, x]` is short for `(a[y, x], b[y, x])`.
    if (std::ranges::count(result.targets, Kind::Subscript, &ast::Expr::kind) != 0 || !accept("["))
      return;
    ast::Expr shared;
    add_subscripts(shared);
    for (ast::Expr &each : result.targets) {
      each.kind = Kind::Subscript;
      each.args = shared.args;
    }
  }

  void assignment(ast::Statement &result) {
    result.kind = ast::Statement::Kind::Assignment;
    targets(result);
    if (const auto found = updates.find(peek().text); found != updates.end()) {
      result.update = found->second;
      if (take().kind == Token::Kind::Name) expect("=");
    } else if (!accept("=")) {
      throw expected("'=', '+=', '-=', '*=', 'min=' or 'max='");
    }
    result.definition.value = expr();
    if (accept("for")) {
      do result.ranges.push_back(named_range());
      while (accept(",") && !sees(";") && !sees("if"));
    }
    // On a line of its own, an `if` is more likely to follow a forgotten semicolon.
    const bool may_filter = !result.ranges.empty() || !starts_line();
    if (may_filter && accept("if")) result.filter = expr();
  }

  void let(ast::Statement &result) {
    const auto add_name = [&] { result.targets.push_back({.span = peek().span, .name = name()}); };
    accept("(") ? list(")", add_name) : add_name();
    ast::Definition &definition = result.definition;
    definition.name = result.targets[0].name;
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
    if (accept(":")) definition.type = type_name();
    if (definition.type && sees("["))
      throw InputError(
          Code::BadShape, peek().span,
          fmt::format("a 'let' has its extents beside its indices, as in 'let {}[y: H, x: W]'",
                      definition.name.text));
    definition.borders = borders();
    value(definition, false);
  }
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
