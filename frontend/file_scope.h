// The names that a file defines, uses and imports.
#pragma once

#include <llvm/Support/SaveAndRestore.h>

#include "frontend/functions/instance.h"
#include "frontend/symbol.h"
#include "ir/diagnostics/faults.h"

namespace sluice {

class Builder;

/// Checks each constant and function when it is first used, so that their order does not matter.
class FileScope {
 public:
  FileScope(const Sources &sources, const SearchOptions &options, Program &program, Faults &faults);

  Program &program() { return program_; }
  Imports &imports() { return imports_; }
  Faults &faults() { return faults_; }
  FunctionInstances &instances() { return instances_; }
  /// That of the pipeline which is being checked, if any.
  Builder *builder = nullptr;
  /// Counts a definition that waits for `name`, while the result lives.
  [[nodiscard]] llvm::SaveAndRestore<size_t> wait_for(const ast::Name &name);

  /// Null for a name that nothing defines.
  const Symbol *find(const ast::Name &name);
  /// The same, but null if `name(...)` calls a built-in.
  const Symbol *find_callee(const ast::Name &name);
  [[nodiscard]] bool is_faulty(const ast::Name &name) {
    return std::get_if<Faulty>(find(name)) != nullptr;
  }
  [[nodiscard]] bool defines_type(const ast::Name &name) {
    const Entry *entry = entry_for(name);
    return entry != nullptr && entry->role == NameRole::Type;
  }
  /// What a misspelt name could have been, the file's own names first.
  [[nodiscard]] std::vector<std::string> names(NameRole role) const;
  [[nodiscard]] const std::vector<std::string> &pipeline_names() const { return pipeline_names_; }
  /// The file that defines a name which find() knows, unless that is where `name` stands.
  [[nodiscard]] std::optional<std::string> foreign_origin(const ast::Name &name);

  /// Throws if no header declares it.
  CType imported_type(const ast::Name &name);
  /// Null if the struct has none.
  [[nodiscard]] const ast::Record *record_for(const CType &type) const;

 private:
  struct Entry {
    Span span;
    NameRole role;
    std::function<Symbol()> check;
    bool is_started = false;
    std::optional<Symbol> symbol;
  };

  void add(const ast::Name &name, NameRole role, std::function<Symbol()> check);
  void add_record(const ast::Record &record);
  /// The standard library sees only its own names, and any other definition hides one of those.
  [[nodiscard]] Entry *entry_for(const ast::Name &name);
  const Symbol *find_import(const ast::Name &name);
  Symbol imported_symbol(const ast::Name &name, const CName &meaning);

  Program &program_;
  Faults &faults_;
  Imports imports_;
  /// How many definitions are waiting for one that they use.
  size_t depth_ = 0;
  std::map<std::string, Entry> entries_;
  std::map<std::string, Entry> standard_entries_;
  FunctionInstances instances_;
  std::map<std::string, Symbol> imported_;
  std::vector<std::string> pipeline_names_;
  /// By the identity of the struct.
  std::map<std::string, const ast::Record *> records_;
};

/// For a name that is declared at `earlier` and again at `later`.
InputError declared_twice(const ast::Name &later, const Span &earlier);

}  // namespace sluice
