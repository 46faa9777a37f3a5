#include "emit/standalone/link.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <map>
#include <set>

#include "emit/emit.h"

namespace sluice {
namespace {

using Names = std::set<std::string>;

/// Every name of the runtime has this prefix, and no other name in generated code does.
void add_names(llvm::StringRef code, Names &names) {
  const auto is_in_name = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  while (!(code = code.drop_until(is_in_name)).empty()) {
    const llvm::StringRef name = code.take_while(is_in_name);
    if (name.starts_with_insensitive("sl_")) names.insert(name.str());
    code = code.drop_front(name.size());
  }
}

/// A declaration or a directive at file scope, with its comment. All of an #if is one.
struct Unit {
  std::string text;
  Names mentioned;
  /// Those that it may be the one to define.
  Names candidates;
  bool is_directive = false;
};

std::vector<Unit> units_in(llvm::StringRef header) {
  // Without its opening comment and its guard.
  header = header.split("#define ").second.split('\n').second.rsplit("#endif").first;
  std::vector<Unit> units;
  Unit unit;
  bool has_code = false;
  ptrdiff_t depth = 0;
  for (const llvm::StringRef line : llvm::split(header, '\n')) {
    if (line.starts_with("// clang-format")) continue;
    const llvm::StringRef code = line.split("//").first.trim();
    if (!has_code && (line.empty() || code.starts_with("#include \""))) {
      unit = {};
      continue;
    }
    unit.text += line.str() + "\n";
    if (code.empty()) continue;
    if (!std::exchange(has_code, true)) unit.is_directive = code.starts_with("#");
    add_names(code, unit.mentioned);
    if (!code.starts_with("#if") && !code.starts_with("#e")) add_names(code, unit.candidates);
    depth += static_cast<ptrdiff_t>(code.count('{') + (code.starts_with("#if") ? 1 : 0)) -
             static_cast<ptrdiff_t>(code.count('}') + (code.starts_with("#endif") ? 1 : 0));
    const bool ends =
        unit.is_directive ? !code.ends_with("\\") : code.ends_with("}") || code.ends_with(";");
    if (depth > 0 || !ends) continue;
    units.push_back(std::exchange(unit, {}));
    has_code = false;
  }
  return units;
}

}  // namespace

std::string helpers_for(const std::string &code, const std::vector<std::string_view> &headers) {
  std::vector<Unit> units;
  std::map<std::string, size_t> definitions;
  std::vector<size_t> pending;
  for (const std::string_view header : headers) {
    for (Unit &unit : units_in(runtime_header(header))) {
      const size_t known = definitions.size();
      for (const std::string &name : unit.candidates) definitions.try_emplace(name, units.size());
      const bool defines = definitions.size() > known;
      if (!defines && !unit.is_directive) {
        // An overload or a specialisation.
        units.back().text += "\n" + unit.text;
        units.back().mentioned.merge(unit.mentioned);
        continue;
      }
      if (!defines) pending.push_back(units.size());
      units.push_back(std::move(unit));
    }
  }
  const auto reach = [&](const Names &names) {
    for (const std::string &name : names) {
      if (definitions.contains(name)) pending.push_back(definitions.at(name));
    }
  };
  Names used;
  for (const llvm::StringRef line : llvm::split(code, '\n')) {
    // OpenCL's kernels are in strings, and have helpers of their own.
    if (!line.ltrim().starts_with("//") && !line.ltrim().starts_with("\"")) add_names(line, used);
  }
  reach(used);
  std::set<size_t> kept;
  while (!pending.empty()) {
    const size_t next = pending.back();
    pending.pop_back();
    if (kept.insert(next).second) reach(units[next].mentioned);
  }
  std::string text;
  bool is_after_line = true;
  std::set<std::string> lines;
  for (const size_t i : kept) {
    const bool is_line = units[i].is_directive && std::ranges::count(units[i].text, '\n') == 1;
    if (is_line && !lines.insert(units[i].text).second) continue;
    text += (is_line && is_after_line ? "" : "\n") + units[i].text;
    is_after_line = is_line;
  }
  return text;
}

}  // namespace sluice
