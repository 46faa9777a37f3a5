#include "emit/words.h"

#include <llvm/ADT/StringExtras.h>

namespace sluice {

llvm::StringSet<> words_in(llvm::StringRef code) {
  const auto is_in_word = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  llvm::StringSet<> words;
  for (const llvm::StringRef line : llvm::split(code, '\n')) {
    llvm::StringRef rest = line.split("//").first.drop_until(is_in_word);
    for (; !rest.empty(); rest = rest.drop_while(is_in_word).drop_until(is_in_word))
      words.insert(rest.take_while(is_in_word));
  }
  return words;
}

}  // namespace sluice
