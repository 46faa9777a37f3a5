// How generated files include the headers that a program imports.
#pragma once

#include "emit/emit.h"

namespace sluice {

/// What the file with the #include lines is compiled as.
enum class Language : uint8_t { C, Cpp, Either };

/// `stem`.h, unless that would hide a library's header once its folder is on the include path.
std::string header_name(const std::string &stem);

/// Whether an exported function has a parameter of an imported type. If so, the generated header
/// includes the imported ones. Otherwise the source files do.
bool exports_imported_types(const Module &module);

std::string include_lines(const CCode &code, const std::string &stem, Language language);

/// Static assertions of what the code relies on in those headers. They need `assertion_header`.
std::string assertion_lines(const CCode &code, const Target &target);
constexpr std::string_view assertion_header = "sluice_internal/imports.h";

/// Copies of the headers that generated files cannot include by their own names.
std::vector<GeneratedFile> copied_headers(const CCode &code, const std::string &stem);

}  // namespace sluice
