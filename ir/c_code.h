// What a program takes from the C headers that it imports.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace sluice {

struct Header {
  /// As the `import` spells it.
  std::string name;
  std::string path;
  std::string text;
  bool is_system = false;
};

/// A function with no side effects, or a table that one reads.
struct CDefinition {
  /// Which C compilers can vectorise a loop that uses it, apart from what it uses in turn.
  enum class Vectorizers : uint8_t { All, Some, None };

  std::string name;
  bool is_table = false;
  /// C with no macro, typedef or enum left in it. Empty for a function of <math.h>.
  std::string text;
  /// The names that it declares, and the other definitions that it uses.
  std::vector<std::string> locals;
  std::vector<std::string> uses;
  Vectorizers vectorizers = Vectorizers::All;
};

/// Something that a header said, and that generated code would be wrong without.
struct CAssumption {
  /// What it is about.
  std::string name;
  /// A constant expression of C.
  std::string condition;
  /// A macro may be missing from a build, as M_PI is from strict C.
  bool is_macro = false;
  /// Whether it matters only where C is carried to a device, or arrays are copied for it.
  bool is_for_devices = false;

  bool operator==(const CAssumption &) const = default;
};

struct CCode {
  std::vector<Header> headers;
  /// Each comes after those that it uses.
  std::vector<CDefinition> definitions;
  /// One for each use.
  std::vector<CAssumption> assumptions;
  /// Names that generated code must not hide, and names that it must not define again.
  std::set<std::string> visible_names;
  std::set<std::string> file_scope_names;
  /// What a C compiler needs to find the headers.
  std::vector<std::string> include_folders;
  /// Every header that was read, outside the system's folders.
  std::vector<std::string> paths;
  bool uses_mpi = false;
};

}  // namespace sluice
