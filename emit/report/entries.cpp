#include "emit/report/entries.h"

#include <llvm/Support/CheckedArithmetic.h>
#include <llvm/Support/JSON.h>

#include <nlohmann/json.hpp>

namespace sluice {

nlohmann::ordered_json located(nlohmann::ordered_json entry, const Span &span,
                               const Pipeline &pipeline) {
  entry["line"] = span.line();
  if (span.file != nullptr && span.file != pipeline.span.file) entry["file"] = path_of(*span.file);
  return entry;
}

std::string path_of(const SourceFile &file) {
  return llvm::json::isUTF8(file.path) ? file.path : llvm::json::fixUTF8(file.path);
}

std::optional<int64_t> length_of(const Interval &interval, std::optional<int64_t> limit,
                                 const EntryValues &known) {
  const auto is_unknown = [&](const Expr &node) {
    return node->op == Op::Variable && !known.contains(node->vars[0]);
  };
  if (!limit || !interval.lo) return limit;
  if (contains(interval.lo, is_unknown) || contains(interval.hi, is_unknown)) return std::nullopt;
  const int64_t begin = std::clamp<int64_t>(evaluate_entry(interval.lo, known).integer, 0, *limit);
  return std::clamp(evaluate_entry(interval.hi, known).integer, begin, *limit) - begin;
}

std::optional<int64_t> product_of(std::optional<int64_t> a, std::optional<int64_t> b) {
  return a && b ? llvm::checkedMul(*a, *b) : std::nullopt;
}

}  // namespace sluice
