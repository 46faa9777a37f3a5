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
  /// Whether it was an OpenOutput.
  bool is_defined_output = false;
};

/// A `var` of a `fn`, or an array of its own.
struct LocalSymbol {
  Var var;
  /// Constants.
  Exprs shape;
  std::vector<Border> borders;
  /// It changes wherever the value may.
  int64_t version = 0;
  bool is_assignable = true;
};

/// An `out` parameter with no shape, until it is defined.
struct OpenOutput {
  /// What its stage is called.
  std::string name;
  Type type = Type::I32;
  size_t rank = 0;
  /// The instructions that the call stands among.
  const Body *body = nullptr;
  /// The first array that the callee may make.
  ArrayId first{};
};

struct TypeSymbol {
  Type type = Type::I32;
};

struct FunctionSymbol {
  const ast::Function *source = nullptr;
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

using Symbol =
    std::variant<Value, ArraySymbol, LocalSymbol, OpenOutput, TypeSymbol, FunctionSymbol,
                 PipelineSymbol, ImportedParameter, CFunction, COpaque, CUnusable, Faulty>;

}  // namespace sluice
