#include "emit/carried_code.h"

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <ranges>
#include <regex>

#include "emit/literals.h"
#include "emit/words.h"
#include "ir/tables/c_tables.h"

namespace sluice {
namespace {

using Spellings = std::map<std::string, std::string>;

std::set<std::string> used_definitions(const Module &module) {
  std::set<std::string> names;
  const auto add = [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Extern) names.insert(e->name);
    });
  };
  for (const Routine &routine : module.routines) visit_expressions(routine.body, add);
  for (const Subroutine &part : module.subroutines) visit_expressions(part.body, add);
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Kernel &kernel : lowered.kernels) visit_expressions(kernel.body, add);
  }
  for (const CDefinition &definition : std::views::reverse(module.program.c_code.definitions)) {
    if (names.contains(definition.name))
      names.insert(definition.uses.begin(), definition.uses.end());
  }
  return names;
}

std::string respelled(const std::string &text, const Spellings &spellings, const Dialect &dialect) {
  // Characters and numbers are matched too, so that no part of one is taken for a name.
  static const std::regex token(R"('(?:\\.|[^'])*'|long long\b|\d[\w.]*|\w+)");
  std::string result;
  auto rest = text.begin();
  for (std::smatch match; std::regex_search(rest, text.end(), match, token);
       rest = match[0].second) {
    std::string word = match.str();
    if (const auto found = spellings.find(word); found != spellings.end()) {
      word = found->second;
    } else if (!dialect.has_long_long && word == "long long") {
      word = "long";
    } else if (!dialect.has_long_long && std::isdigit(word[0]) != 0 && word.ends_with("LL")) {
      word.pop_back();
    }
    result += match.prefix().str() + word;
  }
  return result.append(rest, text.end());
}

class Carrier {
 public:
  Carrier(const CCode &code, const Dialect &dialect, Namer &namer)
      : code_(code),
        dialect_(dialect),
        namer_(namer),
        spellings_{{"NAN", std::string(dialect.nan)}} {}

  const std::string &name(const CDefinition &definition, const std::string &prefix) {
    if (!definition.text.empty())
      return spellings_[definition.name] = namer_.claim(prefix + definition.name);
    const std::string spelling = dialect_.library_function(definition.name);
    // It may start with a cast.
    namer_.reserve(spelling.substr(spelling.rfind(')') + 1));
    return spellings_[definition.name] = spelling;
  }

  std::string define(const CDefinition &definition) {
    if (definition.text.empty()) return "";
    const Namer::Scope scope(namer_);
    Spellings spellings = spellings_;
    for (const std::string &local : definition.locals) {
      if (!local.empty() && std::ranges::count(definition.uses, local) == 0)
        spellings[local] = namer_.claim(local);
    }
    const std::string text = definition.is_table ? definition.text : with_own_tables(definition);
    return fmt::format(
        "{}{} {}\n", comment({}, fmt::format("The imported {}.", definition.name)),
        definition.is_table ? dialect_.table_qualifiers : dialect_.function_qualifiers,
        respelled(text, spellings, dialect_));
  }

 private:
  /// Where pointers have address spaces, a plain one can only point into a function's own table.
  [[nodiscard]] std::string with_own_tables(const CDefinition &function) const {
    std::string text = function.text;
    for (const CDefinition &table : code_.definitions) {
      if (table.is_table && !dialect_.global_space.empty() &&
          std::ranges::count(function.uses, table.name) != 0 && points_into(function.text, table))
        text.insert(text.find('{') + 1, "\nconst " + llvm::StringRef(table.text).rtrim().str());
    }
    return text;
  }

  const CCode &code_;
  const Dialect &dialect_;
  Namer &namer_;
  Spellings spellings_;
};

}  // namespace

std::string carry_c_code(const Module &module, const Dialect &dialect, const std::string &prefix,
                         Namer &namer, CPrinter &printer, Helpers &helpers) {
  const std::set<std::string> used = used_definitions(module);
  Carrier carrier(module.program.c_code, dialect, namer);
  std::string text;
  for (const CDefinition &definition : module.program.c_code.definitions) {
    if (!used.contains(definition.name)) continue;
    printer.name_import(definition.name, carrier.name(definition, prefix));
    text += carrier.define(definition);
    if (words_in(definition.text).contains("double")) helpers.types.insert(Type::F64);
  }
  return text;
}

}  // namespace sluice
