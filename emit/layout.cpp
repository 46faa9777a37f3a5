#include "emit/layout.h"

#include <clang/Format/Format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Parallel.h>

#include "ir/diagnostics/source.h"

namespace sluice {
namespace {

using clang::format::FormatStyle;

FormatStyle own_style() {
  FormatStyle style = clang::format::getLLVMStyle();
  style.ColumnLimit = 100;
  style.AllowShortIfStatementsOnASingleLine = FormatStyle::SIS_WithoutElse;
  style.KeepEmptyLines.AtStartOfBlock = false;
  // Comments and messages stay as they were written.
  style.ReflowComments = false;
  style.BreakStringLiterals = false;
  return style;
}

FormatStyle users_style(const std::string &path) {
  llvm::Expected<FormatStyle> style =
      clang::format::getStyle("file:" + path, "generated.cpp", "none");
  if (!style) throw InputError(path, llvm::toString(style.takeError()));
  // The printer leaves all indentation to the style.
  return style->DisableFormat ? own_style() : *style;
}

std::string formatted(llvm::StringRef code, const FormatStyle &style) {
  code = code.ltrim('\n');
  const clang::tooling::Replacements edits =
      clang::format::reformat(style, code, {{0, static_cast<unsigned>(code.size())}});
  return llvm::cantFail(clang::tooling::applyAllReplacements(code, edits));
}

}  // namespace

std::string lay_out(std::string code, const std::string &style_file) {
  // OpenCL's source is laid out and then quoted, and a style's CRLF would end each string early.
  std::erase(code, '\r');
  FormatStyle style = style_file.empty() ? own_style() : users_style(style_file);
  // Each would parse the file again, for what generated code does not have.
  style.FixNamespaceComments = false;
  style.SortUsingDeclarations = FormatStyle::SUD_Never;
  style.StatementMacros.insert(
      style.StatementMacros.end(),
      {"SL_VECTORIZE", "SL_VECTORIZE_BY", "SL_VECTORIZE_ROW", "SL_INDEPENDENT_BY", "SL_KEEP_ROLLED",
       "SL_LOOKS_UP", "SL_LOOKS_UP_BY", "SL_UNROLL", "SL_UNROLL_BY", "SL_PARALLEL_FOR"});
  const std::string cut = "\n" + std::string(page_break);
  std::vector<std::string> pages;
  for (const llvm::StringRef page : llvm::split(code, cut)) pages.push_back(page.str() + "\n");
  // A user's style may derive settings from the whole file, or set the gaps between functions.
  if (!style_file.empty()) pages = {llvm::join(pages, "\n")};
  llvm::parallelForEach(pages, [&](std::string &page) { page = formatted(page, style); });
  std::erase_if(pages,
                [](const std::string &page) { return llvm::StringRef(page).trim().empty(); });
  return llvm::join(pages, "\n");
}

}  // namespace sluice
