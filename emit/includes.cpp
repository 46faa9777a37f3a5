#include "emit/includes.h"

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <regex>

#include "emit/literals.h"
#include "emit/namer.h"

namespace sluice {
namespace {

constexpr auto library_headers = std::to_array<std::string_view>({
#include "cmake/SluiceLibraryHeaders.inc"
});

/// The generated header would hide its namesake, and the output must hold no absolute path.
std::optional<std::string> name_of_copy(const Header &header, const std::string &stem) {
  const std::filesystem::path path = std::filesystem::path(header.name).lexically_normal();
  const bool is_hidden = llvm::StringRef(path.native()).equals_insensitive(header_name(stem));
  if (header.is_system || (!is_hidden && !path.is_absolute())) return std::nullopt;
  return path.stem().string() + "_imported.h";
}

/// The runtime includes these itself, and has its own <math.h> where there is no C library.
bool comes_with_runtime(const Header &header) {
  return header.is_system && (header.name == "math.h" || header.name == "sluice.h");
}

std::string include_line(const Header &header, const std::string &stem) {
  return header.is_system
             ? fmt::format("#include <{}>\n", header.name)
             : fmt::format("#include \"{}\"\n", name_of_copy(header, stem).value_or(header.name));
}

std::string for_cpp_only(const std::string &lines, Language language) {
  if (language == Language::C) return "";
  return language == Language::Cpp ? lines : "#ifdef __cplusplus\n" + lines + "#endif\n";
}

/// Lets C++ read a header that was written with only C in mind.
std::string as_c(const std::string &line, const Header &header, Language language) {
  static const std::regex restrict_keyword(R"(\brestrict\b)");
  std::string opening = "extern \"C\" {\n";
  std::string closing = "}\n";
  if (std::regex_search(header.text, restrict_keyword)) {
    opening += "#define restrict __restrict__\n";
    closing = "#undef restrict\n" + closing;
  }
  return for_cpp_only(opening, language) + line + for_cpp_only(closing, language);
}

}  // namespace

std::string header_name(const std::string &stem) {
  // Some file systems ignore case.
  const bool is_taken = std::ranges::count(library_headers, llvm::StringRef(stem).lower()) != 0;
  return stem + (is_taken ? "_pipe.h" : ".h");
}

bool exports_imported_types(const Module &module) {
  return std::ranges::any_of(module.pipelines, [](const LoweredPipeline &lowered) {
    return std::ranges::any_of(lowered.pipeline.parameters, [](const Parameter &parameter) {
      return !parameter.c_type.empty();
    });
  });
}

std::string include_lines(const CCode &code, const std::string &stem, Language language) {
  std::string lines;
  if (code.uses_mpi && language != Language::C) {
    lines = "// MPI's C++ bindings would need a library of their own.\n";
    for (const char *macro : {"OMPI_SKIP_MPICXX", "MPICH_SKIP_MPICXX"})
      lines += fmt::format("#ifndef {0}\n#define {0} 1\n#endif\n", macro);
  }
  for (const Header &header : code.headers) {
    if (comes_with_runtime(header)) continue;
    const std::string line = include_line(header, stem);
    const bool knows_cpp = header.is_system || llvm::StringRef(header.text).contains("__cplusplus");
    lines += knows_cpp ? line : as_c(line, header, language);
  }
  return lines.empty() ? "" : lines + "\n";
}

std::string assertion_lines(const CCode &code, const Target &target) {
  // Sorted, so that the order of uses changes nothing.
  std::map<std::pair<std::string, std::string>, bool> distinct;
  for (const CAssumption &each : code.assumptions) {
    if (target.is_gpu || !each.is_for_devices)
      distinct[{each.name, each.condition}] = each.is_macro;
  }
  std::string lines;
  for (const auto &[assumption, is_macro] : distinct) {
    const auto &[name, condition] = assumption;
    const std::string line = fmt::format("SL_RELY_ON({}, {});\n", condition, string_literal(name));
    lines += is_macro ? fmt::format("#ifdef {}\n{}#endif\n", name, line) : line;
  }
  return lines.empty() ? "" : "// What this file takes from the imported headers.\n" + lines + "\n";
}

std::vector<GeneratedFile> copied_headers(const CCode &code, const std::string &stem) {
  std::vector<GeneratedFile> files;
  for (const Header &header : code.headers) {
    const std::optional<std::string> name = name_of_copy(header, stem);
    if (!name) continue;
    const std::string banner = fmt::format(
        "Copied by Sluice from the {} that {}.pipe imports. Change that file and compile again.",
        std::filesystem::path(header.name).filename().string(), stem);
    llvm::StringRef text = header.text;
    text.consume_front("\xEF\xBB\xBF");
    files.push_back(
        {*name, fmt::format("{0}#ifndef SLUICE_{1}\n#define SLUICE_{1}\n\n{2}\n\n#endif\n",
                            comment({banner}), llvm::StringRef(to_identifier(*name)).upper(),
                            text.rtrim().str())});
  }
  return files;
}

}  // namespace sluice
