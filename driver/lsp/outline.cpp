#include "driver/lsp/outline.h"

#include <llvm/ADT/STLExtras.h>

#include "frontend/syntax/parser.h"

namespace sluice::lsp {
namespace {

using Kind = Declared::Kind;

/// Positions are those of tokens, and ranges of them are half open.
class Outliner {
 public:
  explicit Outliner(const SourceFile &file) : outline_{tokenize(file)} {
    closer_.resize(outline_.tokens.size());
  }

  Outline run() {
    const size_t last = outline_.tokens.size() - 1;
    for (size_t first = 0; first < last;) {
      size_t end = first + 1;
      while (end < last && !starts_definition(end)) end++;
      pair_brackets(first, end);
      add_definition(first, end);
      first = end;
    }
    return std::move(outline_);
  }

 private:
  /// Past either end, it is the last, which has no text.
  [[nodiscard]] const Token &token(size_t at) const {
    return outline_.tokens[std::min(at, outline_.tokens.size() - 1)];
  }
  [[nodiscard]] bool is(size_t at, std::initializer_list<std::string_view> texts) const {
    return llvm::is_contained(texts, token(at).text);
  }
  [[nodiscard]] bool is_name(size_t at) const { return token(at).kind == Token::Kind::Name; }
  [[nodiscard]] Span text_of(size_t first, size_t end) const {
    return token(first).span.to(token(std::max(end, first + 1) - 1).span);
  }
  /// With the blanks before `end`, where the cursor may be.
  [[nodiscard]] Span reach_of(size_t first, size_t end) const {
    return {token(first).span.file, token(first).span.begin, token(end).span.begin};
  }
  [[nodiscard]] Comment comments_in(size_t first, size_t end) const {
    Comment comment;
    for (size_t at = first; at < end; at++) llvm::append_range(comment, token(at).comment);
    return comment;
  }

  [[nodiscard]] bool starts_definition(size_t at) const {
    if (is(at, {"const"})) return !is(at - 1, {",", "("});
    if (is(at, {"type"})) return is_name(at + 1) && is(at + 2, {"="});
    return is(at, {"use", "import", "fn", "record", "pipeline", "schedule"});
  }

  /// A bracket that is left open ends with its statement, and a brace with its definition.
  void pair_brackets(size_t first, size_t end) {
    std::vector<size_t> open;
    const auto close = [&](size_t at) {
      closer_[open.back()] = at;
      open.pop_back();
    };
    const auto is_in_bracket = [&] { return !open.empty() && !is(open.back(), {"{"}); };
    for (size_t at = first; at < end; at++) {
      while (is(at, {";", "{", "}", "let", "var"}) && is_in_bracket()) close(at);
      if (is(at, {")", "]"}) ? is_in_bracket() : is(at, {"}"}) && !open.empty()) close(at);
      if (is(at, {"(", "[", "{"})) open.push_back(at);
    }
    while (!open.empty()) close(end);
  }

  /// The items of the list in the bracket at `open`.
  [[nodiscard]] std::vector<std::pair<size_t, size_t>> items_in(size_t open) const {
    std::vector<std::pair<size_t, size_t>> items;
    for (size_t first = open + 1; first < closer_[open];) {
      size_t end = first;
      while (end < closer_[open] && !is(end, {","}))
        end = is(end, {"(", "["}) ? closer_[end] + 1 : end + 1;
      items.emplace_back(first, std::min(end, closer_[open]));
      first = end + 1;
    }
    return items;
  }

  void declare(size_t at, Declared declared) {
    if (!is_name(at)) return;
    if (declared.name.empty()) declared.name = token(at).text;
    declared.span = token(at).span;
    outline_.declared.push_back(std::move(declared));
  }

  void add_definition(size_t first, size_t end) {
    const std::string &word = token(first).text;
    const Token &name = token(first + 1);
    outline_.definitions.push_back({word, name.text, reach_of(first, end)});
    size_t body = first + 1;
    while (body < end && !is(body, {"{", ";"})) body++;
    const Span head = text_of(first, body);
    if (is(first, {"use", "import"}) && name.kind == Token::Kind::String) {
      (word == "use" ? outline_.uses : outline_.imports)
          .push_back({name.text.substr(1, name.text.size() - 2), name.span});
    } else if (is(first, {"const", "type"})) {
      declare(first + 1, {.kind = word == "type" ? Kind::Type : Kind::Constant,
                          .head = head,
                          .comment = comments_in(first, std::min(body + 1, end))});
    } else if (is(first, {"fn", "pipeline"})) {
      declare(first + 1, {.kind = Kind::Callable, .head = head, .comment = token(first).comment});
      add_parameters(first + 2, body, reach_of(first, end));
      add_statements(body, end);
    } else if (word == "record") {
      add_members(name.text, body, end);
    }
  }

  void add_members(const std::string &record, size_t body, size_t end) {
    for (size_t first = body + 1; first < end;) {
      size_t last = first;
      std::string path = record + "." + token(first).text;
      for (; is(last + 1, {"."}); last += 2) path += "." + token(last + 2).text;
      size_t stop = first;
      while (stop < end && !is(stop, {";", "}"})) stop++;
      declare(last, {.kind = Kind::Member,
                     .name = path,
                     .head = text_of(first, stop),
                     .comment = comments_in(first, stop + 1)});
      first = stop + 1;
    }
  }

  void add_parameters(size_t open, size_t end, const Span &scope) {
    for (; open < end && !is(open, {"("}); open++)
      declare(open, {.kind = Kind::Type, .scope = scope});
    if (open >= end) return;
    for (const auto &[first, stop] : items_in(open)) {
      const size_t name = is(first, {"in", "out", "inout", "const"}) ? first + 1 : first;
      if (name >= stop) continue;
      declare(name, {.kind = Kind::Parameter,
                     .head = text_of(first, stop),
                     .comment = comments_in(first, is(stop, {","}) ? stop + 1 : stop),
                     .scope = scope,
                     .type = token(name + 2).text});
      if (name + 3 < stop && is(name + 3, {"["})) add_implicit(name + 3, Kind::Size, scope);
    }
  }

  void add_implicit(size_t open, Kind kind, const Span &scope) {
    for (const auto &[first, end] : items_in(open)) {
      if (end == first + 1) declare(first, {.kind = kind, .scope = scope, .is_implicit = true});
    }
  }

  void add_statements(size_t body, size_t end) {
    std::vector<size_t> block_ends{end};
    for (size_t first = body; first < end;) {
      if (is(first, {"{"})) block_ends.push_back(closer_[first]);
      if (is(first, {"}"}) && block_ends.size() > 1) block_ends.pop_back();
      size_t stop = first + 1;
      if (!is(first, {"{", "}", ";"})) {
        if (is(first, {"cached"}) && stop < end) stop++;
        while (stop < end && !is(stop, {";", "{", "}", "let", "var", "cached"})) stop++;
        add_statement(first, stop, block_ends.back());
      }
      first = stop;
    }
  }

  void add_statement(size_t first, size_t end, size_t block_end) {
    const bool is_loop = is(first, {"for"}) && is(end, {"{"});
    const Span scope = reach_of(first, is_loop ? closer_[end] : end);
    if (is(first, {"let", "var", "cached"})) {
      add_names(first, end, block_end);
    } else if (is_name(first) || is(first, {"("})) {
      size_t sign = first;
      while (sign < end && !is(sign, {"=", "+=", "-=", "*="})) sign++;
      for (size_t at = first; sign < end && at < sign; at++) {
        if (is(at, {"["})) add_implicit(at, Kind::Index, scope);
      }
    }
    std::vector<size_t> reductions;
    for (size_t at = first; at < end; at++) {
      while (!reductions.empty() && closer_[reductions.back()] <= at) reductions.pop_back();
      if (is(at, {"("}) && llvm::is_contained(reduction_words_, token(at - 1).text))
        reductions.push_back(at);
      if (!is(at + 1, {"in"})) continue;
      declare(at, {.kind = Kind::Index,
                   .scope = reductions.empty() ? scope : reach_of(at, closer_[reductions.back()])});
    }
  }

  /// Those of a `let` or a `var`.
  void add_names(size_t first, size_t end, size_t block_end) {
    size_t at = first + (is(first, {"cached"}) ? 2 : 1);
    if (at >= end) return;
    Declared array{.head = text_of(first, end),
                   .comment = comments_in(first, is(end, {";"}) ? end + 1 : end),
                   .scope = reach_of(end, block_end)};
    // The statement itself still sees an earlier meaning.
    array.scope.begin++;
    declare(at, array);
    if (is(at, {"("})) {
      for (const auto &[name, stop] : items_in(at)) declare(name, array);
      at = closer_[at];
    }
    if (at + 1 >= end || !is(at + 1, {"["})) return;
    for (const auto &[name, stop] : items_in(at + 1))
      declare(name, {.kind = Kind::Index, .scope = reach_of(first, end)});
  }

  Outline outline_;
  /// For each opening bracket, the token that ends it.
  std::vector<size_t> closer_;
  std::vector<std::string> reduction_words_ = reduction_names();
};

}  // namespace

Outline outline_of(const SourceFile &file) { return Outliner(file).run(); }

}  // namespace sluice::lsp
