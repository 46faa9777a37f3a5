// What a name can stand for.
#pragma once

#include <variant>

#include "frontend/c_import/imports.h"
#include "frontend/value.h"

namespace sluice {

/// An array or a scalar, as its latest version.
struct ArraySymbol {
  ArrayId id{};
  bool is_assignable = false;
  /// For a `let` of a float with no width, as in Value.
  std::optional<ArrayId> wide;
  std::optional<Span> beyond_f32;
};

struct FunctionSymbol {
  FunctionId id{};
};

struct PipelineSymbol {
  const ast::Pipeline *source = nullptr;
};

/// A parameter of an imported type. A record's members are symbols of their own.
struct ImportedParameter {
  size_t position = 0;
  std::string identity;
};

/// A name whose definition has an error. Its uses are passed over.
struct Faulty {};

using Symbol = std::variant<Value, ArraySymbol, FunctionSymbol, PipelineSymbol, ImportedParameter,
                            CFunction, COpaque, CUnusable, Faulty>;

}  // namespace sluice
