#include "ir/tables/imported_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/tables/c_tables.h"

namespace sluice {
namespace {

/// Otherwise each thread has its own copy of a table that a function points into.
constexpr int64_t most_private_table_bytes = 1024;

constexpr std::string_view scalar_type =
    R"((?:(?:unsigned|signed|long) )*(?:bool|char|short|int|long|float|double))";

bool points_into_table(const CCode &code, const CDefinition &function, const std::string &name) {
  const CDefinition &table = definition_of(code, name);
  return table.is_table && points_into(without_sizeof(function.text, table), table);
}

/// The tables that functions do more with than read their elements.
std::set<std::string> tables_pointed_into(const CCode &code) {
  std::set<std::string> names;
  for (const CDefinition &function : code.definitions) {
    for (const std::string &used : function.uses) {
      if (points_into_table(code, function, used)) names.insert(used);
    }
  }
  return names;
}

/// OpenCL's pointers have an address space, so this is when all can be made global.
bool pointers_are_only_into_tables(const CCode &code) {
  const auto has_pointers = [&](const std::string &name) {
    const CDefinition &each = definition_of(code, name);
    return !each.is_table && std::regex_search(each.text, pointer_type());
  };
  return std::ranges::none_of(code.definitions, [&](const CDefinition &function) {
    if (!has_pointers(function.name) && std::ranges::none_of(function.uses, has_pointers))
      return false;
    // Clang prints no space after a unary `&`.
    return std::regex_search(function.text,
                             std::regex(fmt::format(R"(\b{} \w+\[|&\(*({})\b(?!\[))", scalar_type,
                                                    fmt::join(function.locals, "|"))));
  });
}

}  // namespace

const CDefinition &definition_of(const CCode &code, const std::string &name) {
  return *std::ranges::find(code.definitions, name, &CDefinition::name);
}

std::string without_sizeof(const std::string &text, const CDefinition &table) {
  return std::regex_replace(
      text, std::regex(fmt::format(R"(\bsizeof ?(\({0}\)|{0}\b(?!\[)))", table.name)),
      fmt::format("{}UL", layout_of(table).bytes()));
}

std::regex pointer_type() {
  return std::regex(fmt::format(R"(\b(?:const )?{} \(?\*)", scalar_type));
}

ImportedTables::ImportedTables(const CCode &code) {
  const std::set<std::string> pointed_into = tables_pointed_into(code);
  const bool can_point_to_uploads = !pointed_into.empty() && pointers_are_only_into_tables(code);
  // Those that have to stay come first, and then the smallest.
  std::multimap<std::pair<bool, int64_t>, std::string> claims;
  for (const CDefinition &table : code.definitions) {
    const bool can_leave = can_point_to_uploads || !pointed_into.contains(table.name);
    if (table.is_table) claims.emplace(std::pair(can_leave, layout_of(table).bytes()), table.name);
  }
  std::set<std::string> left_over;
  for (const auto &[claim, name] : claims) {
    const auto [can_leave, bytes] = claim;
    ConstantMemory rest = room_left;
    const bool fits =
        rest.take(bytes) && (bytes <= most_private_table_bytes || !pointed_into.contains(name));
    if (!can_leave && bytes > ConstantMemory().bytes) {
      misfits[name] = name;
    } else if (fits || !can_leave) {
      room_left = rest;
    } else {
      left_over.insert(name);
      has_global_pointers = has_global_pointers || pointed_into.contains(name);
    }
  }
  if (has_global_pointers) left_over.insert(pointed_into.begin(), pointed_into.end());
  for (const CDefinition &function : code.definitions) {
    for (const std::string &used : function.uses) {
      if (left_over.contains(used)) uploads[function.name].insert(used);
      if (misfits.contains(used)) misfits[function.name] = misfits[used];
      if (const auto callee = uploads.find(used); callee != uploads.end())
        uploads[function.name].insert(callee->second.begin(), callee->second.end());
    }
  }
}

}  // namespace sluice
