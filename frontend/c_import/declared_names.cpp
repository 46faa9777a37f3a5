#include "frontend/c_import/declared_names.h"

#include <clang/Frontend/ASTUnit.h>
#include <clang/Lex/Preprocessor.h>

#include "frontend/c_import/clang_ast.h"

namespace sluice {
namespace {

class Collector {
 public:
  explicit Collector(const clang::SourceManager &files) : files_(files) {}

  void add(std::string name, NameRole role, clang::SourceLocation location) {
    const clang::SourceLocation place = files_.getFileLoc(location);
    const llvm::StringRef path = files_.getFilename(place);
    if (!path.empty() && !files_.isWrittenInMainFile(place))
      found.push_back({std::move(name), role, path.str(), files_.getFileOffset(place)});
  }

  void add_scope(const clang::DeclContext &scope) {
    for (const clang::Decl *each : scope.decls()) {
      const auto *named = llvm::dyn_cast<clang::NamedDecl>(each);
      if (named == nullptr || named->isImplicit() || llvm::isa<clang::FieldDecl>(named)) continue;
      if (const auto *tag = llvm::dyn_cast<clang::TagDecl>(named)) add_scope(*tag);
      if (!named->getName().empty()) add_named(*named);
    }
  }

  std::vector<CDeclaration> found;

 private:
  void add_named(const clang::NamedDecl &named) {
    const std::string name = named.getNameAsString();
    if (const auto *function = llvm::dyn_cast<clang::FunctionDecl>(&named)) {
      const clang::FunctionDecl *defined = function->getDefinition();
      add(name, NameRole::Callee, (defined != nullptr ? defined : function)->getLocation());
    } else if (const auto *type = llvm::dyn_cast<clang::TypeDecl>(&named)) {
      add(name, NameRole::Type, named.getLocation());
      add_members(name + ".", named.getASTContext().getTypeDeclType(type));
    } else {
      add(name, NameRole::Value, named.getLocation());
    }
  }

  void add_members(const std::string &prefix, clang::QualType type) {
    const clang::RecordDecl *record = type->getAsRecordDecl();
    if (record == nullptr || record->getDefinition() == nullptr) return;
    for (const clang::FieldDecl *field : record->getDefinition()->fields()) {
      const std::string path = prefix + field->getNameAsString();
      if (!field->getName().empty()) add(path, NameRole::Value, field->getLocation());
      add_members(field->getName().empty() ? prefix : path + ".", field->getType());
    }
  }

  const clang::SourceManager &files_;
};

}  // namespace

DeclaredNames declared_names(const std::vector<ast::Name> &imports, const SearchOptions &options) {
  Sources sources;
  sources.files.emplace_back().imports = imports;
  CCode code;
  const std::unique_ptr<clang::ASTUnit> unit = parse_headers(sources, options, code);
  if (!unit) return {};
  const clang::SourceManager &files = unit->getSourceManager();
  const clang::Preprocessor &preprocessor = unit->getPreprocessor();
  Collector collector(files);
  // Macros go first, since one hides any other meaning of its name.
  for (const auto &[name, state] : preprocessor.macros()) {
    if (const clang::MacroInfo *macro = preprocessor.getMacroInfo(name))
      collector.add(name->getName().str(),
                    macro->isObjectLike() ? NameRole::Value : NameRole::Callee,
                    macro->getDefinitionLoc());
  }
  collector.add_scope(*unit->getASTContext().getTranslationUnitDecl());

  DeclaredNames names{std::move(collector.found)};
  for (unsigned i = 0; i < files.local_sloc_entry_size(); i++) {
    const clang::SrcMgr::SLocEntry &entry = files.getLocalSLocEntry(i);
    if (!entry.isFile() || entry.getFile().getIncludeLoc().isInvalid()) continue;
    const llvm::StringRef path = entry.getFile().getName();
    for (const Header &header : code.headers) {
      if (header.is_system ? path.ends_with("/" + header.name) : path == header.path)
        names.headers.emplace(header.name, path);
    }
  }
  return names;
}

}  // namespace sluice
