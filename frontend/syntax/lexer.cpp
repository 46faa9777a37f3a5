#include "frontend/syntax/lexer.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <array>

#include "frontend/limits.h"
#include "ir/diagnostics/diagnostic.h"
#include "ir/type.h"

namespace sluice {
namespace {

constexpr auto long_symbols = std::to_array<std::string_view>(
    {"..", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*="});
constexpr std::string_view short_symbols = "+-*/%&|^~!<>=?:;,.()[]{}";

bool continues_name(char c) { return llvm::isAlnum(c) || c == '_'; }

class Lexer {
 public:
  explicit Lexer(const SourceFile &file) : file_(file), text_(file.text) {}

  std::vector<Token> run() {
    if (size_t bad = 0; !llvm::json::isUTF8(text_, &bad)) {
      throw InputError(Code::BadEncoding, span(bad, bad + 1),
                       "the file is not UTF-8; save it with that encoding");
    }
    do {
      skip_blanks_and_comments();
      const size_t begin = at_;
      next_.kind = scan();
      next_.text = text_.slice(begin, at_).str();
      next_.span = span(begin, at_);
      tokens_.push_back(std::exchange(next_, {}));
    } while (tokens_.back().kind != Token::Kind::End);
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] Span span(size_t begin, size_t end) const { return {&file_, begin, end}; }
  [[nodiscard]] char peek(size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  [[nodiscard]] bool sees(llvm::StringRef prefix) const {
    return text_.substr(at_).starts_with(prefix);
  }
  [[nodiscard]] size_t line_end(size_t from) const {
    return std::min(text_.find_first_of("\r\n", from), text_.size());
  }

  /// The parser reports it when it gets there, so that errors come in order.
  Token::Kind invalid(Code code, std::string complaint) {
    next_.fault = code;
    next_.complaint = std::move(complaint);
    return Token::Kind::Invalid;
  }

  void skip(bool (*test)(char)) {
    while (test(peek())) at_++;
  }

  void skip_blanks_and_comments() {
    for (skip(llvm::isSpace); sees("//") || sees("/*"); skip(llvm::isSpace)) {
      if (sees("/*")) {
        const size_t close = text_.find("*/", at_ + 2);
        if (close == llvm::StringRef::npos) return;
        next_.comments_before.push_back(span(at_, close + 2));
        at_ = close + 2;
        continue;
      }
      if (sees("///") && peek(3) != '/') {
        llvm::StringRef line = text_.slice(at_ + 3, line_end(at_)).rtrim();
        line.consume_front(" ");
        const bool trails = !tokens_.empty() && line_end(tokens_.back().span.end) > at_;
        (trails ? tokens_.back().comment : next_.comment).push_back(line.str());
      }
      next_.comments_before.push_back(span(at_, line_end(at_)));
      at_ = line_end(at_);
    }
  }

  Token::Kind scan() {
    const size_t begin = at_;
    if (at_ == text_.size()) return Token::Kind::End;
    if (sees("/*")) {
      at_ = text_.size();
      return invalid(Code::Unclosed, "this comment is never closed");
    }
    if (llvm::isDigit(peek())) return number();
    if (continues_name(peek())) {
      skip(continues_name);
      const std::string_view word = text_.slice(begin, at_);
      const bool reserved = scalar_type_named(word) || std::ranges::count(keywords(), word) != 0;
      return reserved ? Token::Kind::Keyword : Token::Kind::Name;
    }
    if (peek() == '"') {
      at_ = text_.find('"', begin + 1);
      if (at_ >= line_end(begin)) {
        at_ = line_end(begin);
        return invalid(Code::Unclosed, "this string is never closed");
      }
      at_++;
      return Token::Kind::String;
    }
    if (peek() == '.' && llvm::isDigit(peek(1))) {
      at_++;
      skip(llvm::isDigit);
      return invalid(Code::BadNumber, "a number needs a digit before its point, as in 0.5");
    }
    if (std::ranges::any_of(long_symbols, [&](std::string_view symbol) { return sees(symbol); })) {
      at_ += 2;
    } else if (short_symbols.find(peek()) != std::string_view::npos) {
      at_++;
    } else {
      return unexpected_character();
    }
    return Token::Kind::Symbol;
  }

  Token::Kind unexpected_character() {
    if (llvm::isPrint(peek()))
      return invalid(Code::BadCharacter, fmt::format("unexpected character '{}'", text_[at_++]));
    const llvm::UTF8 *next = text_.bytes_begin() + at_;
    llvm::UTF32 code = 0;
    llvm::convertUTF8Sequence(&next, text_.bytes_end(), &code, llvm::strictConversion);
    at_ = static_cast<size_t>(next - text_.bytes_begin());
    return invalid(
        Code::BadCharacter,
        fmt::format("unexpected character U+{:04X}; outside comments, a file is plain ASCII",
                    code));
  }

  Token::Kind number() {
    const size_t begin = at_;
    Token::Kind kind = Token::Kind::Integer;
    if ((sees("0x") || sees("0X")) && llvm::isHexDigit(peek(2))) {
      at_ += 2;
      skip(llvm::isHexDigit);
    } else {
      skip(llvm::isDigit);
      if (text_[begin] == '0' && at_ > begin + 1)
        return invalid(Code::BadNumber, "a number may not start with 0; there is no octal");
      if (peek() == '.' && peek(1) != '.') {
        at_++;
        if (!llvm::isDigit(peek()))
          return invalid(Code::BadNumber, "a number needs a digit after its point, as in 1.0");
        skip(llvm::isDigit);
        kind = Token::Kind::Real;
      }
      const size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
      if (llvm::toLower(peek()) == 'e' && llvm::isDigit(peek(1 + sign))) {
        at_ += 1 + sign;
        skip(llvm::isDigit);
        kind = Token::Kind::Real;
      }
    }
    if (continues_name(peek())) {
      skip(continues_name);
      return invalid(Code::BadNumber,
                     "a number takes no suffix; to give it a type, use a cast such as f32(1)");
    }
    return kind;
  }

  const SourceFile &file_;
  llvm::StringRef text_;
  size_t at_ = 0;
  Token next_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(const SourceFile &file) {
  if (file.text.size() > most_source_bytes) {
    throw InputError(Diagnostic{
        .code = Code::TooLarge,
        .message = fmt::format("this file is larger than {} MiB; pass long tables as inputs",
                               most_source_bytes >> 20),
        .path = file.path});
  }
  return Lexer(file).run();
}

const std::vector<std::string> &keywords() {
  static const std::vector<std::string> words{
      "use",     "import", "const",  "fn",  "record", "pipeline", "schedule", "in",    "out",
      "inout",   "border", "cached", "let", "var",    "return",   "require",  "break", "for",
      "reverse", "while",  "do",     "if",  "else",   "true",     "false"};
  return words;
}

std::vector<std::string> scalar_type_names() {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(Type::F64); i++)
    names.emplace_back(name_of(static_cast<Type>(i)));
  return names;
}

}  // namespace sluice
