#include <clang/Basic/DiagnosticLex.h>
#include <clang/Frontend/ASTUnit.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Tooling/Tooling.h>
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <filesystem>

#include "frontend/c_import/clang_ast.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr const char *built_in_folder = "/sluice-built-in";
/// Each import is a #line and an #include.
constexpr unsigned lines_per_import = 2;

/// Keeps the headers' errors as Clang prints them. A macro that is no value fails only its probe.
class ErrorCollector : public clang::DiagnosticConsumer {
 public:
  explicit ErrorCollector(size_t imports) : imports_(imports) {}

  void BeginSourceFile(const clang::LangOptions &language,
                       const clang::Preprocessor *preprocessor) override {
    printer_.BeginSourceFile(language, preprocessor);
  }
  void EndSourceFile() override { printer_.EndSourceFile(); }

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic &info) override {
    std::optional<size_t> import;
    if (info.getLocation().isValid()) {
      const clang::SourceManager &files = info.getSourceManager();
      const clang::SourceLocation place = files.getExpansionLoc(info.getLocation());
      if (files.isWrittenInMainFile(place))
        import = (files.getSpellingLineNumber(place) - 1) / lines_per_import;
    }
    if (level != clang::DiagnosticsEngine::Note) is_in_probe_ = import >= imports_;
    if (is_in_probe_) return;
    if (info.getID() == clang::diag::err_pp_file_not_found) {
      missing = info.getArgStdStr(0);
      missing_import = import;
    }
    printer_.HandleDiagnostic(level, info);
  }

  std::string text;
  std::string missing;
  std::optional<size_t> missing_import;

 private:
  llvm::raw_string_ostream stream_{text};
  clang::TextDiagnosticPrinter printer_{stream_, new clang::DiagnosticOptions};
  size_t imports_;
  bool is_in_probe_ = false;
};

std::vector<std::string> clang_arguments(const SearchOptions &options, const CCode &code) {
  std::vector<std::string> arguments{
      "-xc", "-std=gnu11", "-w", "-ferror-limit=0", "-resource-dir", SLUICE_CLANG_RESOURCES};
  if (options.is_for_hexagon)
    arguments.insert(arguments.end(),
                     {"--target=hexagon", "-mv66", "-mhvx", "-ffreestanding", "-nostdlibinc"});
  for (const std::string &folder : code.include_folders)
    arguments.insert(arguments.end(), {"-I", folder});
  arguments.insert(arguments.end(), {"-idirafter", built_in_folder});
  return arguments;
}

/// Returns the imports, without repeats, in the order of `code.headers`.
std::vector<ast::Name> find_headers(const Sources &sources, const SearchOptions &options,
                                    CCode &code) {
  std::vector<ast::Name> imports;
  for (const ast::File &file : sources.files) {
    for (const ast::Name &name : file.imports) {
      if (name.text.empty() || name.text.find_first_of("\\>") != std::string::npos)
        throw InputError(name.span, "C cannot #include a header of this name");
      Header header{.name = name.text, .is_system = true};
      if (const std::optional<std::string> path = find_file(name, options.include_folders)) {
        header = {name.text, fs::canonical(*path), read_source(*path).text};
        const std::string folder = fs::absolute(name.span.file->path).parent_path();
        if (std::ranges::count(code.include_folders, folder) == 0)
          code.include_folders.push_back(folder);
      }
      if (std::ranges::any_of(code.headers, [&](const Header &known) {
            return known.path == header.path && (!header.is_system || known.name == header.name);
          }))
        continue;
      if (std::ranges::count(code.headers, header.name, &Header::name) != 0)
        throw InputError(name.span,
                         fmt::format("another header is imported as '{}'; rename one", name.text));
      code.headers.push_back(std::move(header));
      imports.push_back(name);
    }
  }
  code.include_folders.insert(code.include_folders.end(), options.include_folders.begin(),
                              options.include_folders.end());
  return imports;
}

std::string main_file(const Sources &sources, const std::vector<ast::Name> &imports,
                      const CCode &code) {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (size_t i = 0; i < imports.size(); i++) {
    const Header &header = code.headers[i];
    out << "#line " << imports[i].span.line() << " \"";
    out.write_escaped(imports[i].span.file->path) << "\"\n#include ";
    out << (header.is_system ? "<" + header.name + ">\n" : "\"" + header.path + "\"\n");
  }
  for (const std::string &word : sources.words)
    out << fmt::format("#ifdef {0}\nvoid {1}(void) {{ ({0}); }}\n#endif\n", word, probe_for(word));
  return text;
}

}  // namespace

std::string probe_for(const std::string &macro) { return "sl_probe_" + macro; }

std::unique_ptr<clang::ASTUnit> parse_headers(const Sources &sources, const SearchOptions &options,
                                              CCode &code) {
  const std::vector<ast::Name> imports = find_headers(sources, options, code);
  if (imports.empty()) return nullptr;

  clang::tooling::FileContentMappings built_in;
  for (const auto &[name, text] : options.built_in_headers)
    built_in.emplace_back(fmt::format("{}/{}", built_in_folder, name), text);

  for (bool may_add_mpi = options.find_mpi != nullptr;; may_add_mpi = false) {
    ErrorCollector errors(imports.size());
    std::unique_ptr<clang::ASTUnit> unit = clang::tooling::buildASTFromCodeWithArgs(
        main_file(sources, imports, code), clang_arguments(options, code), "imports.c", "sluice",
        std::make_shared<clang::PCHContainerOperations>(),
        clang::tooling::getClangStripDependencyFileAdjuster(), built_in, &errors);
    if (unit) unit->getDiagnostics().setClient(new clang::IgnoringDiagConsumer);
    if (unit && errors.text.empty()) return unit;
    const bool wants_mpi = errors.missing == "mpi.h";
    if (wants_mpi && may_add_mpi) {
      for (std::string &folder : options.find_mpi())
        code.include_folders.push_back(std::move(folder));
      continue;
    }
    const std::string advice =
        wants_mpi && options.is_for_hexagon
            ? "hvx has no MPI, so compile this file for another target"
        : options.is_for_hexagon
            ? "name its folder with -I (hvx does not use this machine's C library)"
            : "put it beside this file, or name its folder with -I";
    if (errors.missing_import)
      throw InputError(imports[*errors.missing_import].span,
                       fmt::format("cannot find the header '{}'; {}",
                                   imports[*errors.missing_import].text, advice));
    throw InputError(llvm::StringRef(errors.text).rtrim().str() +
                     (errors.missing.empty() ? "" : "\nnote: " + advice));
  }
}

}  // namespace sluice
