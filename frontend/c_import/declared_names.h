// Where the imported headers declare each name, for an editor.
#pragma once

#include "frontend/c_import/imports.h"

namespace sluice {

struct CDeclaration {
  /// A struct's member goes by its path from the type, such as `field.inner.x0`.
  std::string name;
  NameRole role = NameRole::Value;
  /// The header, and the name's first byte in it.
  std::string path;
  size_t offset = 0;
};

struct DeclaredNames {
  std::vector<CDeclaration> declarations;
  /// The path of each header, by what the `import` calls it.
  std::map<std::string, std::string> headers;
};

/// Throws Clang's errors.
DeclaredNames declared_names(const std::vector<ast::Name> &imports, const SearchOptions &options);

}  // namespace sluice
