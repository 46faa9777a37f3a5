#include "driver/lsp/answers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <filesystem>

#include "frontend/operators.h"
#include "frontend/syntax/formatter.h"
#include "frontend/syntax/parser.h"
#include "frontend/syntax/token_stream.h"
#include "ir/target.h"

namespace sluice::lsp {
namespace {

using Kind = Declared::Kind;

/// The protocol's numbers.
enum class ItemKind : uint8_t {
  Function = 3,
  Field = 5,
  Variable = 6,
  Class = 7,
  Keyword = 14,
  File = 17,
  Constant = 21
};

/// A table may go on for pages.
std::string shortened(const Span &head) {
  constexpr size_t most_bytes = 400;
  std::string text = head.file != nullptr ? llvm::StringRef(head.text()).trim().str() : "";
  std::erase(text, '\r');
  return text.size() > most_bytes ? text.substr(0, most_bytes) + " ..." : text;
}

std::string as_code(const std::string &text, std::string_view language) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}\n{2}\n{0}", fence, language, text);
}

std::string as_markdown(const Comment &comment) {
  std::string text;
  for (const char c : fmt::format("{}", fmt::join(comment, "\n"))) {
    if (llvm::StringRef("\\*_[]<>&#~|").contains(c) && std::ranges::count(text, '`') % 2 == 0)
      text += '\\';
    text += c;
  }
  return text;
}

/// Those of each assignment to the array or, if `word` is the target of one, those of that.
std::vector<std::string> facts_of(Names &names, const Token &word, const Json &facts) {
  std::string path = word.text;
  const Token *root = &word;
  for (; root - names.outline().tokens.data() >= 2 && root[-1].text == "."; root -= 2)
    path.insert(0, root[-2].text + ".");
  const std::optional<Declared> array = names.meaning_of(*root);
  if (!array || array->scope.file != &names.file() || array->head.file == nullptr) return {};
  std::vector<std::string> all;
  std::string only;
  for (const Json &fact : facts) {
    const size_t offset = fact.at("offset");
    if (fact.at("name") != path || offset < array->head.begin || offset > array->scope.end)
      continue;
    only = fact.at("text");
    if (offset == root->span.begin && offset != array->span.begin) return {only};
    all.push_back(fmt::format("Line {}: {}", Span{&names.file(), offset}.line(), only));
  }
  return all.size() == 1 ? std::vector{only} : all;
}

class Completions {
 public:
  void add(const std::string &label, ItemKind kind, const Declared *declared = nullptr) {
    if (!labels_.insert(label).second) return;
    // The nearest names come first.
    Json &item = items_.emplace_back(
        Json{{"label", label}, {"kind", kind}, {"sortText", fmt::format("{:05}", items_.size())}});
    if (declared == nullptr) return;
    if (declared->head.file != nullptr) item["detail"] = shortened(declared->head);
    if (!declared->comment.empty())
      item["documentation"] = fmt::format("{}", fmt::join(declared->comment, "\n"));
  }

  void add_all(const auto &labels, ItemKind kind) {
    for (const auto &label : labels) add(std::string(label), kind);
  }

  /// Those whose name is `owner` and then one word.
  void add_declared(Names &names, size_t offset, const std::string &owner, bool are_types) {
    constexpr std::array kinds{ItemKind::Constant, ItemKind::Class,    ItemKind::Function,
                               ItemKind::Field,    ItemKind::Variable, ItemKind::Variable,
                               ItemKind::Variable, ItemKind::Variable};
    const auto fits = [&](llvm::StringRef name, bool is_type) {
      return name.consume_front(owner) && !name.contains('.') && (is_type || !are_types);
    };
    for (const Declared *each : names.visible_at(offset)) {
      const bool is_being_typed = each->span.file == &names.file() && covers(each->span, offset);
      if (!is_being_typed && fits(each->name, each->kind == Kind::Type))
        add(each->name.substr(owner.size()), kinds.at(static_cast<size_t>(each->kind)), each);
    }
    for (const CDeclaration &each : names.imported().declarations) {
      if (!fits(each.name, each.role == NameRole::Type) || each.name[owner.size()] == '_') continue;
      add(each.name.substr(owner.size()), !owner.empty()                  ? ItemKind::Field
                                          : each.role == NameRole::Type   ? ItemKind::Class
                                          : each.role == NameRole::Callee ? ItemKind::Function
                                                                          : ItemKind::Constant);
    }
  }

  /// Each replaces all that has been typed of the string, slashes too.
  void add_files(const Names &names, const Span &typed, bool is_use) {
    namespace fs = std::filesystem;
    std::vector<std::string> folders{fs::absolute(names.file().path).parent_path()};
    llvm::append_range(folders, names.search().include_folders);
    const fs::path inner = fs::path(typed.text()).parent_path();
    for (const std::string &folder : folders) {
      std::error_code ignored;
      for (const fs::directory_entry &entry : fs::directory_iterator(folder / inner, ignored)) {
        if (entry.path().extension() == (is_use ? ".pipe" : ".h") &&
            !fs::equivalent(entry, names.file().path, ignored))
          add(inner / entry.path().filename(), ItemKind::File);
      }
    }
    for (const auto &[name, text] : standard_file_table()) {
      if (is_use) add("std/" + std::string(name), ItemKind::File);
    }
    for (Json &item : items_)
      item["textEdit"] = {{"range", range_of(typed)}, {"newText", item["label"]}};
  }

  [[nodiscard]] const Json &items() const { return items_; }

 private:
  Json items_ = Json::array();
  std::set<std::string> labels_;
};

bool is_in_comment(const Token &next, size_t offset) {
  return std::ranges::any_of(next.comments_before, [&](const Span &comment) {
    const bool takes_line = comment.text().starts_with("//");
    return offset > comment.begin &&
           (offset < comment.end || (takes_line && offset == comment.end));
  });
}

}  // namespace

Json definition_at(Names &names, size_t offset) {
  const Token *word = names.word_at(offset);
  if (word == nullptr) return nullptr;
  if (const std::optional<Span> file = names.file_named_by(*word)) return location_of(*file);
  const std::optional<Declared> meaning = names.meaning_of(*word);
  return meaning ? location_of(meaning->span) : Json();
}

Json hover_at(Names &names, size_t offset, const Json &facts) {
  const Token *word = names.word_at(offset);
  std::optional<Declared> meaning = word != nullptr ? names.meaning_of(*word) : std::nullopt;
  if (!meaning) return nullptr;
  std::vector<std::string> parts;
  if (meaning->head.file != nullptr) {
    const bool is_c = llvm::StringRef(meaning->span.file->path).ends_with(".h");
    parts.push_back(as_code(shortened(meaning->head), is_c ? "c" : "pipe"));
  } else {
    parts.push_back(fmt::format("`{}` is {}.", meaning->name,
                                meaning->kind == Kind::Type ? "a type that each call chooses"
                                : meaning->kind == Kind::Size
                                    ? "a size, an `i32` from the arguments"
                                    : "an index, an `i32`"));
  }
  if (!meaning->comment.empty()) parts.push_back(as_markdown(meaning->comment));
  llvm::append_range(parts, facts_of(names, *word, facts));
  return {
      {"contents", {{"kind", "markdown"}, {"value", fmt::format("{}", fmt::join(parts, "\n\n"))}}},
      {"range", range_of(word->span)}};
}

Json completions_at(Names &names, size_t offset) {
  const std::vector<Token> &tokens = names.outline().tokens;
  const Token *typed = names.word_at(offset);
  const Token &next =
      typed != nullptr ? *typed : *std::ranges::find_if(tokens, [&](const Token &t) {
        return t.span.end > offset || t.kind == Token::Kind::End;
      });
  const auto before = [&](ptrdiff_t count) {
    return &next - tokens.data() >= count ? (&next)[-count].text : "";
  };
  Completions found;
  if (is_in_comment(next, offset) || before(1) == "let" || before(1) == "var") return found.items();
  const Definition *within = names.definition_at(offset);
  const std::string word = within != nullptr ? within->word : "";
  const bool starts_statement = before(1) == ";" || before(1) == "{";
  const auto head =
      llvm::StringRef(names.file().text).slice(within ? within->span.begin : 0, offset);
  const bool is_in_body = head.count('{') > head.count('}');
  const bool is_past_end =
      !is_in_body && (before(1).empty() || before(1) == "}" || before(1) == ";");

  if (next.text.starts_with('"')) {
    const bool is_inside =
        offset > next.span.begin && (offset < next.span.end || next.kind != Token::Kind::String);
    if (is_inside)
      found.add_files(names, {next.span.file, next.span.begin + 1, offset}, word == "use");
  } else if (is_past_end) {
    found.add_all(definition_words(), ItemKind::Keyword);
  } else if (before(1) == "border" || (before(1) == "(" && before(2) == "border")) {
    found.add_all(border_names(), ItemKind::Keyword);
  } else if (before(1) == ".") {
    found.add_declared(names, offset, names.owner_of(next), false);
  } else if (word == "schedule" && starts_statement) {
    found.add_all(directive_verbs, ItemKind::Keyword);
  } else if (word == "schedule") {
    found.add_declared(names, offset, "", false);
    found.add_all(mapping_words, ItemKind::Keyword);
    for (const Target &target : targets) found.add(std::string(target.name), ItemKind::Keyword);
  } else {
    const bool is_type = before(1) == "->" || (before(1) == ":" && !is_in_body && word != "const");
    if (word == "record") found.add_declared(names, offset, within->name + ".", false);
    found.add_declared(names, offset, "", is_type);
    found.add_all(scalar_type_names(), ItemKind::Class);
    if (is_type) return found.items();
    found.add_all(builtin_names(), ItemKind::Function);
    found.add_all(reduction_names(), ItemKind::Function);
    found.add("extent", ItemKind::Function);
    found.add_all(keywords(), ItemKind::Keyword);
    found.add_all(std::array{"append", "step"}, ItemKind::Keyword);
  }
  return found.items();
}

Json formatting_of(const SourceFile &file) {
  try {
    const std::string text = format_source(file);
    if (text == file.text) return Json::array();
    return Json::array({{{"range", range_of({&file, 0, file.text.size()})}, {"newText", text}}});
  } catch (const InputError &) {
    return nullptr;
  }
}

}  // namespace sluice::lsp
