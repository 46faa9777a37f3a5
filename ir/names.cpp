#include "ir/names.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <array>

namespace sluice {

std::string common_name(const std::vector<Var> &vars) {
  std::vector<llvm::StringRef> words;
  for (const llvm::StringRef word : llvm::split(vars[0]->name, '_')) {
    const auto has_word = [&](const Var &var) {
      return llvm::is_contained(llvm::split(var->name, '_'), word);
    };
    if (std::ranges::all_of(vars, has_word)) words.push_back(word);
  }
  return llvm::join(words, "_");
}

Expr with_variable(const Expr &e, const Var &old, const Var &var) {
  if (e->op == Op::Constant || e->vars.size() != 1 || e->vars[0] != old) return e;
  Node own = *e;
  own.vars = {var};
  return make(std::move(own));
}

std::string ordinal(size_t position) {
  constexpr std::array words{"first",     "second",      "third",      "fourth",     "fifth",
                             "sixth",     "seventh",     "eighth",     "ninth",      "tenth",
                             "eleventh",  "twelfth",     "thirteenth", "fourteenth", "fifteenth",
                             "sixteenth", "seventeenth", "eighteenth", "nineteenth", "twentieth"};
  return position < words.size() ? words[position] : "number" + std::to_string(position + 1);
}

std::string with_names(llvm::StringRef text, const std::map<std::string, std::string> &names) {
  std::string result;
  const auto is_in_name = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  while (!text.empty()) {
    llvm::StringRef word = is_in_name(text[0]) ? text.take_while(is_in_name) : text.take_front();
    text = text.drop_front(word.size());
    // The longest comes first.
    for (const auto &[old, name] : llvm::reverse(names)) {
      if (word != old && !word.starts_with(old + "_")) continue;
      result += name;
      word = word.drop_front(old.size());
      break;
    }
    result += word;
  }
  return result;
}

}  // namespace sluice
