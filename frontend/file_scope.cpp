#include "frontend/file_scope.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <utility>

#include "frontend/definitions.h"
#include "frontend/limits.h"
#include "frontend/operators.h"
#include "frontend/scope.h"
#include "frontend/syntax/lexer.h"
#include "frontend/syntax/parser.h"

namespace sluice {
namespace {

/// Of two in one file, the second is at fault. Otherwise it is the one that uses the other's file.
Diagnostic defined_twice(const std::string &name, Span earlier, Span later) {
  const bool is_same_file = earlier.file == later.file;
  if (!is_same_file || later.begin < earlier.begin) std::swap(earlier, later);
  return error_at(Code::DuplicateName, later,
                  fmt::format("'{}' is already defined, on line {}{}", name, earlier.line(),
                              is_same_file ? "" : " of " + earlier.file->path))
      .label(earlier, "first defined here");
}

Value imported_constant(const ast::Name &name, const CConstant &source) {
  if (!source.is_untyped)
    return typed_value(make({.type = source.type,
                             .vars = {make_var(name.text, source.type)},
                             .value = source.value}),
                       name.span);
  Value value = is_float(source.type) ? real_literal(source.value.real, name.span)
                                      : integer_literal(source.value.integer, name.span);
  value.label = make_var(name.text, value.natural_type());
  return value;
}

}  // namespace

FileScope::FileScope(const Sources &sources, const SearchOptions &options, Program &program,
                     Faults &faults)
    : program_(program), faults_(faults), imports_(sources, options, program.c_code) {
  for (const ast::File &file : sources.files) {
    for (const ast::Definition &source : file.constants)
      add(source.name, NameRole::Value, [this, &source] { return check_constant(source, *this); });
    for (const ast::Function &source : file.functions)
      add(source.name, NameRole::Callee, [&source] { return FunctionSymbol{&source}; });
    for (const ast::Definition &source : file.types)
      add(source.name, NameRole::Type,
          [this, &source] { return TypeSymbol{Scope(*this).type_of(source)}; });
    for (const ast::Pipeline &source : file.pipelines) {
      add(source.name, NameRole::Callee, [&source] { return PipelineSymbol{&source}; });
      pipeline_names_.push_back(source.name.text);
    }
    for (const ast::Record &source : file.records) faults.attempt([&] { add_record(source); });
  }
  // A record that fits no struct leaves every use of its members in doubt.
  if (faults.failures() != 0) faults.throw_if_any();
}

void FileScope::add(const ast::Name &name, NameRole role, std::function<Symbol()> check) {
  auto &entries = name.span.file->is_standard ? standard_entries_ : entries_;
  const auto [entry, is_new] =
      entries.try_emplace(name.text, Entry{name.span, role, std::move(check)});
  if (is_new) return;
  faults_.add(defined_twice(name.text, entry->second.span, name.span));
  entry->second.symbol = Faulty{};
}

void FileScope::add_record(const ast::Record &record) {
  const ast::Name &name = record.name;
  const std::optional<CType> type = imports_.find_type(name.text);
  if (!type || !type->is_struct)
    throw InputError(
        error_at(Code::UnknownType, name.span,
                 fmt::format("'{}' is not an imported struct; import the header that defines it",
                             name.text))
            .suggest(name.text, imports_.names(NameRole::Type)));
  const auto [entry, is_new] = records_.try_emplace(type->identity, &record);
  if (!is_new) throw InputError(defined_twice(name.text, entry->second->name.span, name.span));
}

FileScope::Entry *FileScope::entry_for(const ast::Name &name) {
  const bool is_standard = name.span.file != nullptr && name.span.file->is_standard;
  if (const auto own = entries_.find(name.text); own != entries_.end() && !is_standard)
    return &own->second;
  const auto found = standard_entries_.find(name.text);
  return found != standard_entries_.end() && (is_standard || find_import(name) == nullptr)
             ? &found->second
             : nullptr;
}

llvm::SaveAndRestore<size_t> FileScope::wait_for(const ast::Name &name) {
  if (depth_ == most_nesting)
    throw InputError(
        Code::TooDeep, name.span,
        fmt::format("more than {} definitions each need a later one; define '{}' first",
                    most_nesting, name.text));
  return {depth_, depth_ + 1};
}

const Symbol *FileScope::find(const ast::Name &name) {
  Entry *found = entry_for(name);
  if (found == nullptr) return find_import(name);
  Entry &entry = *found;
  if (entry.symbol) return &*entry.symbol;
  const auto deeper = wait_for(name);
  if (std::exchange(entry.is_started, true))
    throw InputError(Code::Recursion, name.span,
                     fmt::format("'{}' is defined in terms of itself", name.text));
  Symbol checked = Faulty{};
  faults_.attempt([&] { checked = entry.check(); });
  return &entry.symbol.emplace(std::move(checked));
}

const Symbol *FileScope::find_callee(const ast::Name &name) {
  return is_builtin(name.text) && entry_for(name) == nullptr ? nullptr : find(name);
}

const Symbol *FileScope::find_import(const ast::Name &name) {
  if (name.span.file != nullptr && name.span.file->is_standard) return nullptr;
  if (const auto found = imported_.find(name.text); found != imported_.end()) return &found->second;
  const std::optional<CName> meaning = imports_.find(name.text);
  return meaning ? &imported_.emplace(name.text, imported_symbol(name, *meaning)).first->second
                 : nullptr;
}

Symbol FileScope::imported_symbol(const ast::Name &name, const CName &meaning) {
  if (const auto *constant = std::get_if<CConstant>(&meaning))
    return imported_constant(name, *constant);
  if (const auto *function = std::get_if<CFunction>(&meaning)) return *function;
  if (const auto *unusable = std::get_if<CUnusable>(&meaning)) return *unusable;
  const auto *source = std::get_if<CTable>(&meaning);
  if (source == nullptr || source->shape.size() > ast::max_rank) return COpaque{};
  Array table{.kind = Array::Kind::Table,
              .name = name.text,
              .type = source->type,
              .elements = source->elements,
              .span = name.span};
  for (const int64_t extent : source->shape) table.shape.push_back(integer(extent));
  return ArraySymbol{program_.add(std::move(table))};
}

std::vector<std::string> FileScope::names(NameRole role) const {
  std::vector<std::string> found;
  for (const auto *entries : {&entries_, &standard_entries_}) {
    for (const auto &[name, entry] : *entries) {
      if (entry.role == role) found.push_back(name);
    }
  }
  if (role == NameRole::Type) llvm::append_range(found, scalar_type_names());
  if (role == NameRole::Callee) {
    llvm::append_range(found, builtin_names());
    llvm::append_range(found, reduction_names());
    found.emplace_back("extent");
  }
  llvm::append_range(found, imports_.names(role));
  return found;
}

std::optional<std::string> FileScope::foreign_origin(const ast::Name &name) {
  const Entry *entry = entry_for(name);
  if (entry == nullptr) return imports_.origin_of(name.text);
  const SourceFile *file = entry->span.file;
  return file == name.span.file ? std::nullopt : std::optional(file->path);
}

CType FileScope::imported_type(const ast::Name &name) {
  if (std::optional<CType> type = imports_.find_type(name.text)) return std::move(*type);
  throw InputError(error_at(Code::UnknownType, name.span,
                            fmt::format("unknown type '{}'; expected one such as u8, i32 or f32, "
                                        "or one from an imported header",
                                        name.text))
                       .suggest(name.text, names(NameRole::Type)));
}

const ast::Record *FileScope::record_for(const CType &type) const {
  const auto found = records_.find(type.identity);
  return found == records_.end() ? nullptr : found->second;
}

InputError declared_twice(const ast::Name &later, const Span &earlier) {
  return InputError(
      error_at(Code::DuplicateName, later.span,
               fmt::format("'{}' is already declared, on line {}", later.text, earlier.line()))
          .label(earlier, "first declared here"));
}

}  // namespace sluice
