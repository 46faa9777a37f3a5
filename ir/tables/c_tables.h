// What the text of imported C says about its tables.
#pragma once

#include "ir/c_code.h"
#include "ir/type.h"

namespace sluice {

struct CTableLayout {
  /// The elements' type, as C spells it.
  std::string element;
  Type type = Type::I32;
  std::vector<int64_t> shape;

  [[nodiscard]] int64_t bytes() const;
};

CTableLayout layout_of(const CDefinition &table);
/// Whether `text` does more with a table than read its elements.
bool points_into(const std::string &text, const CDefinition &table);

}  // namespace sluice
