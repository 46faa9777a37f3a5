// The tables that imported functions read, on `opencl`. They have first claim on constant memory.
// One that does not fit is uploaded, and goes to those functions as an argument.
#pragma once

#include <regex>

#include "ir/kernel.h"

namespace sluice {

/// What OpenCL promises. Each table may count as one of a kernel's constant arguments.
struct ConstantMemory {
  int64_t bytes = 65536;
  int64_t tables = 8;

  /// Whether there was room.
  bool take(int64_t table_bytes) {
    bytes -= table_bytes;
    return --tables >= 0 && bytes >= 0;
  }
};

struct ImportedTables {
  explicit ImportedTables(const CCode &code);

  ConstantMemory room_left;
  /// Whether the functions point into uploaded tables, and then into nothing else.
  bool has_global_pointers = false;
  /// For each function that has any, the uploaded tables that it or its callees read.
  std::map<std::string, std::set<std::string>> uploads;
  /// Each table that can be neither constant nor uploaded, by its name and by its readers'.
  std::map<std::string, std::string> misfits;
};

const CDefinition &definition_of(const CCode &code, const std::string &name);
/// A pointer has another size than its table.
std::string without_sizeof(const std::string &text, const CDefinition &table);
/// Matches a pointer's type in a function's text.
std::regex pointer_type();

}  // namespace sluice
