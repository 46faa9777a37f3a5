// A lowered module as files. Nothing here decides anything.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "ir/target.h"

namespace sluice {

class Trace;

struct EmitOptions {
  /// The source file's name without its folder or extension.
  std::string stem;
  /// Goes before each exported name.
  std::string prefix;
  /// A .clang-format file, or empty.
  std::string style_file;
};

struct GeneratedFile {
  std::string name;
  std::string text;
};

/// The file that the user compiles, the other generated files, and then the runtime's headers.
/// `trace`, if given, learns where their lines come from.
std::vector<GeneratedFile> emit(const Module &module, const Target &target,
                                const EmitOptions &options, Trace *trace = nullptr);

/// The C function that a pipeline of `module` becomes.
std::string exported_name(const Module &module, size_t pipeline, const EmitOptions &options);
/// How C spells a scalar type, and the runtime's constant for it.
std::string c_type(Type type);
std::string runtime_type(Type type);

/// The files of runtime_headers/ that every target needs.
constexpr auto common_runtime_headers = std::to_array<std::string_view>(
    {"sluice.h", "sluice_buffers.h", "sluice_access.h", "sluice_calls.h"});
/// The text of a file in runtime_headers/.
std::string_view runtime_header(std::string_view name);

}  // namespace sluice
