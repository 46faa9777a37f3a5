// The names of the imported C headers. Only this folder sees Clang's AST.
#pragma once

#include <algorithm>
#include <variant>

#include "frontend/syntax/sources.h"
#include "ir/tensor.h"

namespace sluice {

struct CConstant {
  Type type = Type::I32;
  Scalar value;
  /// An enumerator, or a macro for an `int` or a `double`, fits any type as a literal does.
  bool is_untyped = false;
  /// How host code can say it, if it is an integer.
  std::string spelling;
  /// What a use of its value relies on.
  std::vector<CAssumption> assumptions;
};

struct CTable {
  Type type = Type::I32;
  Shape shape;
  std::vector<Scalar> elements;
};

/// Some elements that a function may reach through a pointer, in terms of its parameters.
struct CTouch {
  /// Null ends mean all of them.
  Interval elements;
  bool is_write = false;
  /// Whether it reaches every one of them.
  bool is_certain = false;
  /// Each compares a bound with a limit, by `>=` or `<=`. If one fails, C's arithmetic wraps, and
  /// the function may reach any element.
  Exprs provisos;
};

struct CParameter {
  enum class Kind : uint8_t { Scalar, Pointer, Buffer, Other };

  Kind kind = Kind::Other;
  /// The name, and for a Scalar what `touches` know it by.
  Var var;
  /// A Scalar's type, or what a Pointer points to unless that is void.
  std::optional<Type> type;
  bool is_const = false;
  std::string spelling;
  /// Without typedefs or qualifiers. For a pointer, that of what it points to as well.
  std::string identity;
  std::string pointee_identity;
  /// Whether a value must be cast to it in C++, as to an enum.
  bool needs_cast = false;
  /// What the function may do to a Pointer's array.
  std::vector<CTouch> touches;
  /// Why a Pointer's array is still in use after the call. Empty if nothing shows that it is.
  std::string reason_kept;
  /// What passing an array relies on.
  std::vector<CAssumption> assumptions;

  [[nodiscard]] bool may_write() const {
    return kind == Kind::Buffer ? !is_const : std::ranges::any_of(touches, &CTouch::is_write);
  }
};

struct CFunction {
  std::string name;
  std::optional<Type> result;
  std::vector<CParameter> parameters;
  bool is_variadic = false;
  /// Why it is a host call. Empty if kernels can use it.
  std::string impurity;
  /// What a use of its result relies on.
  std::vector<CAssumption> assumptions;
};

/// A name that only a host call can take, such as MPI_DOUBLE or a global variable.
struct COpaque {};

struct CUnusable {
  std::string reason;
};

using CName = std::variant<CConstant, CTable, CFunction, COpaque, CUnusable>;

struct CMember {
  enum class Kind : uint8_t { Scalar, Pointer, Embedded };

  std::string path;
  Kind kind = Kind::Scalar;
  /// None for a pointer to void.
  std::optional<Type> type;
  bool is_const = false;
  Shape shape;
  /// What a use of it relies on.
  std::vector<CAssumption> assumptions;
};

struct CType {
  std::string spelling;
  std::string identity;
  std::optional<Type> scalar;
  bool is_struct = false;
  /// Those of nested structs too, by path.
  std::vector<CMember> members;
};

/// Whether C memory of `declared` elements, or of void, can hold `type`. C keeps f16 in a u16.
inline bool c_memory_holds(std::optional<Type> declared, Type type) {
  return !declared || declared == type || (declared == Type::U16 && type == Type::F16);
}

/// Where a name can stand, as far as a suggestion needs to know.
enum class NameRole : uint8_t { Value, Callee, Type };

class Imports {
 public:
  /// Reads the headers that `sources` import, and notes them in `code`. Throws Clang's errors.
  Imports(const Sources &sources, const SearchOptions &options, CCode &code);
  ~Imports();

  [[nodiscard]] std::optional<CName> find(const std::string &name);
  [[nodiscard]] std::optional<CType> find_type(const std::string &name);
  [[nodiscard]] std::vector<std::string> names(NameRole role) const;
  /// The header that declares a name which find() knows.
  [[nodiscard]] std::string origin_of(const std::string &name) const;
  /// Adds the definition of a pure function, and all that it needs, to the code.
  void carry(const CFunction &function);

  void rely_on(const std::vector<CAssumption> &assumptions);
  /// Notes a use of the value of `name`, if find() knows that as a constant.
  void rely_on_value(const std::string &name);
  /// Takes one such use back, and gives a Symbol in its place. Null unless `constant` is one that
  /// host code can name.
  [[nodiscard]] Expr by_name(const Expr &constant);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice
