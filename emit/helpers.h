// The helpers that one generated file uses.
#pragma once

#include <optional>

#include <set>
#include "emit/dialect.h"
#include "ir/expr.h"

namespace sluice {

// What a Helper accepts.
inline bool any(Type /*operand*/, Type /*result*/) { return true; }
inline bool singles(Type operand, Type /*result*/) { return operand == Type::F32; }
inline bool words(Type operand, Type /*result*/) { return bytes_of(operand) == 4; }

inline constexpr std::string_view opaque_comment =
    "Gives `a`: the grid has one row. NVIDIA's assembler loses the sign in max(max(-a, b), c).";

class Helpers {
 public:
  /// The name of the helper for an operation, or nothing if there is none.
  std::optional<std::string> use(const Dialect &dialect, std::string_view operation, Type operand,
                                 Type result);
  /// Adds a helper that the dialect has written out itself.
  void define(const Dialect &dialect, const std::string &name, std::string_view comment,
              std::string text);
  /// What else the file's code has, and so what must be declared or switched on before it.
  std::set<Var> variables;
  std::set<Type> types;
  /// Each with the type of its result.
  std::set<std::pair<std::string, Type>> operations;

  /// The definitions. A helper gets `shared_qualifiers` if more than one dialect uses it.
  [[nodiscard]] std::string definitions(std::string_view shared_qualifiers = "") const;

 private:
  struct Definition {
    std::string_view comment;
    std::string text;
    std::string_view qualifiers;
    bool is_shared = false;
  };

  std::map<std::string, Definition> used_;
};

}  // namespace sluice
