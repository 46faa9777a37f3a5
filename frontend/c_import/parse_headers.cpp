#include <clang/Basic/DiagnosticLex.h>
#include <clang/Frontend/ASTUnit.h>
#include <clang/Lex/Lexer.h>
#include <clang/Tooling/Tooling.h>
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <filesystem>

#include <mutex>
#include <set>
#include "frontend/c_import/clang_ast.h"
#include "ir/diagnostics/faults.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr const char *built_in_folder = "/sluice-built-in";
/// Each import is a #line and an #include.
constexpr unsigned lines_per_import = 2;

/// Keeps the headers' errors, each at its own place. A macro that is no value fails only its probe.
class ErrorCollector : public clang::DiagnosticConsumer {
 public:
  ErrorCollector(const std::vector<ast::Name> &imports, const SearchOptions &options)
      : imports_(imports), options_(options) {}

  void BeginSourceFile(const clang::LangOptions &language, const clang::Preprocessor *) override {
    language_ = language;
  }

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic &info) override {
    const clang::FullSourceLoc place =
        info.getLocation().isValid()
            ? clang::FullSourceLoc(info.getLocation(), info.getSourceManager()).getExpansionLoc()
            : clang::FullSourceLoc();
    const bool is_note = level == clang::DiagnosticsEngine::Note;
    const bool is_in_probe = import_at(place) >= imports_.size();
    if (!is_note) is_ignoring_ = is_in_probe || errors.size() == most_kept;
    if (is_ignoring_ || is_in_probe) return;

    llvm::SmallString<128> message;
    info.FormatDiagnostic(message);
    if (is_note) {
      errors.back().label(span_at(place), message.str().str());
      return;
    }
    errors.push_back(info.getID() == clang::diag::err_pp_file_not_found
                         ? not_found(info.getArgStdStr(0), place)
                         : error_at(Code::CError, span_at(place), message.str().str()));
    if (place.isInvalid() || import_at(place)) return;
    clang::FullSourceLoc includer = place;
    while (includer.isValid() && !import_at(includer))
      includer = clang::FullSourceLoc(place.getManager().getIncludeLoc(includer.getFileID()),
                                      place.getManager());
    errors.back().label(span_at(includer), "imported here");
  }

  std::vector<Diagnostic> errors;
  bool lacks_mpi = false;

 private:
  /// A file that is not C at all has an error on every line.
  static constexpr size_t most_kept = 100;

  /// None within a header. The probes come after the last import.
  static std::optional<size_t> import_at(const clang::FullSourceLoc &place) {
    if (place.isInvalid() || !place.getManager().isWrittenInMainFile(place)) return std::nullopt;
    return (place.getSpellingLineNumber() - 1) / lines_per_import;
  }

  Span span_at(const clang::FullSourceLoc &place) {
    if (place.isInvalid()) return {};
    if (const std::optional<size_t> import = import_at(place)) return imports_[*import].span;
    const clang::SourceManager &files = place.getManager();
    header_ = {files.getBufferName(place).str(), place.getBufferData().str()};
    const size_t begin = place.getFileOffset();
    return {&header_, begin, begin + clang::Lexer::MeasureTokenLength(place, files, language_)};
  }

  Diagnostic not_found(const std::string &header, const clang::FullSourceLoc &place) {
    lacks_mpi = header == "mpi.h";
    const char *advice = "put it beside this file, or name its folder with -I";
    if (options_.is_for_hexagon)
      advice = lacks_mpi ? "hvx has no MPI, so compile this file for another target"
                         : "name its folder with -I (hvx does not use this machine's C library)";
    return error_at(Code::FileNotFound, span_at(place),
                    fmt::format("cannot find the header '{}'; {}", header, advice));
  }

  const std::vector<ast::Name> &imports_;
  const SearchOptions &options_;
  clang::LangOptions language_;
  /// What the latest span points into.
  SourceFile header_;
  bool is_ignoring_ = true;
};

/// Where <stddef.h> and its kind are. A self-contained installation brings its own.
std::string clang_resources() {
  const fs::path program = llvm::sys::fs::getMainExecutable("sluice", nullptr);
  const fs::path own = program.parent_path().parent_path() / "lib/sluice/clang";
  std::error_code ignored;
  return fs::exists(own, ignored) ? own.string() : SLUICE_CLANG_RESOURCES;
}

std::vector<std::string> clang_arguments(const SearchOptions &options, const CCode &code) {
  std::vector<std::string> arguments{"-xc",           "-std=gnu11",     "-w", "-ferror-limit=0",
                                     "-resource-dir", clang_resources()};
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
        throw InputError(Code::BadImport, name.span, "C cannot #include a header of this name");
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
        throw InputError(Code::BadImport, name.span,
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

/// They are never freed: the AST reads them in place for as long as it lives.
const clang::tooling::FileContentMappings &built_in_files(const SearchOptions &options) {
  static std::mutex mutex;
  static std::set<clang::tooling::FileContentMappings> kept;
  clang::tooling::FileContentMappings files;
  for (const auto &[name, text] : options.built_in_headers)
    files.emplace_back(fmt::format("{}/{}", built_in_folder, name), text);
  const std::scoped_lock lock(mutex);
  return *kept.insert(std::move(files)).first;
}

}  // namespace

std::string probe_for(const std::string &macro) { return "sl_probe_" + macro; }

std::unique_ptr<clang::ASTUnit> parse_headers(const Sources &sources, const SearchOptions &options,
                                              CCode &code) {
  const std::vector<ast::Name> imports = find_headers(sources, options, code);
  if (imports.empty()) return nullptr;

  const clang::tooling::FileContentMappings &built_in = built_in_files(options);

  for (bool may_add_mpi = options.find_mpi != nullptr;; may_add_mpi = false) {
    ErrorCollector collector(imports, options);
    std::unique_ptr<clang::ASTUnit> unit = clang::tooling::buildASTFromCodeWithArgs(
        main_file(sources, imports, code), clang_arguments(options, code), "imports.c", "sluice",
        std::make_shared<clang::PCHContainerOperations>(),
        clang::tooling::getClangStripDependencyFileAdjuster(), built_in, &collector);
    if (unit) unit->getDiagnostics().setClient(new clang::IgnoringDiagConsumer);
    if (unit && collector.errors.empty()) return unit;
    if (collector.lacks_mpi && may_add_mpi) {
      for (std::string &folder : options.find_mpi())
        code.include_folders.push_back(std::move(folder));
      continue;
    }
    Faults faults;
    for (const Diagnostic &error : collector.errors) faults.add(error);
    faults.throw_if_any();
    throw InternalError("Clang did not read the imported headers, and gave no reason");
  }
}

}  // namespace sluice
