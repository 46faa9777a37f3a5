// A lowered module as files. Nothing here decides anything.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "ir/target.h"

namespace sluice {

class Trace;

/// Whether the runtime is written beside the code, kept elsewhere, or done without.
enum class Runtime : uint8_t { Copy, External, None };

struct EmitOptions {
  /// The source file's name without its folder or extension.
  std::string stem;
  /// Goes before each exported name.
  std::string prefix;
  /// A .clang-format file, or empty.
  std::string style_file;
  Runtime runtime = Runtime::Copy;
};

struct GeneratedFile {
  std::string name;
  std::string text;
};

/// The file that the user compiles, the other generated files, and then any of the runtime's.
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
    {"sluice.h", "sluice_internal/runtime.h", "sluice_internal/context.h",
     "sluice_internal/floats.h", "sluice_internal/strict.h", "sluice_internal/buffers.h",
     "sluice_internal/access.h", "sluice_internal/calls.h", "sluice_internal/imports.h"});
/// All that a target's code includes of the runtime.
std::vector<GeneratedFile> runtime_files(const Target &target);
/// The text of a file in runtime_headers/.
std::string_view runtime_header(std::string_view name);

}  // namespace sluice
