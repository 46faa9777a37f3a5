#include "ir/tables/c_tables.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <regex>

namespace sluice {
namespace {

Type type_spelled(llvm::StringRef element) {
  if (element == "float") return Type::F32;
  if (element == "double") return Type::F64;
  if (element == "bool") return Type::Bool;
  const int bytes = element.contains("char")    ? 1
                    : element.contains("short") ? 2
                    : element.contains("long")  ? 8
                                                : 4;
  return integer_type(bytes, !element.contains("unsigned"));
}

}  // namespace

int64_t CTableLayout::bytes() const {
  int64_t total = bytes_of(type);
  for (const int64_t extent : shape) total *= extent;
  return total;
}

CTableLayout layout_of(const CDefinition &table) {
  // Such as "unsigned char levels[4][256] = ...".
  const auto [start, extents] = llvm::StringRef(table.text).split("] =").first.split('[');
  const llvm::StringRef element = start.rsplit(' ').first;
  CTableLayout layout{element.str(), type_spelled(element), {}};
  for (const llvm::StringRef extent : llvm::split(extents, "]["))
    layout.shape.push_back(std::stoll(extent.str()));
  return layout;
}

bool points_into(const std::string &text, const CDefinition &table) {
  const std::regex mention(R"((&\(*)?\b)" + table.name + R"(\b)");
  const auto rank = std::ranges::count(table.text, '[');
  for (std::sregex_iterator use(text.begin(), text.end(), mention), end; use != end; ++use) {
    int64_t subscripts = 0;
    int depth = 0;
    for (auto c = (*use)[0].second; c != text.end() && (depth > 0 || *c == '['); ++c) {
      if (*c == '[' && depth++ == 0) subscripts++;
      if (*c == ']') depth--;
    }
    if ((*use)[1].matched || subscripts < rank) return true;
  }
  return false;
}

}  // namespace sluice
