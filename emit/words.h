// What generated code mentions, as its compiler sees it.
#pragma once

#include <llvm/ADT/StringSet.h>

namespace sluice {

/// The names, keywords and numbers of `code`, outside its comments, which all start with `//`.
llvm::StringSet<> words_in(llvm::StringRef code);

}  // namespace sluice
