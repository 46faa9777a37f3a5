#include "emit/report/markup.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

#include <nlohmann/json.hpp>

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

std::string link(const std::string &id, const std::string &markup) {
  return fmt::format("<a href=\"#{}\">{}</a>", id, markup);
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string visible = llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
  std::ranges::replace_if(
      visible, [](char c) { return static_cast<unsigned char>(c) < ' ' && c != '\t'; }, '?');
  std::string markup;
  llvm::raw_string_ostream stream(markup);
  llvm::printHTMLEscaped(visible, stream);
  return markup;
}

std::string escaped_value(const Json &value) {
  return value.is_string() ? escaped(value.get<std::string>())
                           : fmt::format("{}", fmt::group_digits(value.get<int64_t>()));
}

std::string id_of(const SourceLine &line) { return fmt::format("s{}-{}", line.file, line.number); }

std::string id_of_generated(size_t file, size_t number) {
  return fmt::format("g{}-{}", file, number);
}

std::optional<SourceLine> line_of(const Json &entry, const Listing &listing) {
  const auto file = std::ranges::find(listing.sources, entry.value("file", listing.sources[0].name),
                                      &ListedFile::name);
  if (file == listing.sources.end() || entry["line"] == 0) return std::nullopt;
  return SourceLine{static_cast<size_t>(file - listing.sources.begin()), entry["line"]};
}

std::string linked_to_source(const std::string &markup, const Json &entry, const Listing &listing) {
  const std::optional<SourceLine> line = line_of(entry, listing);
  return line ? link(id_of(*line), markup) : markup;
}

std::string linked_to_kernel(const std::string &markup, const std::string &kernel,
                             const Listing &listing) {
  for (size_t file = 0; file < listing.generated.size(); file++) {
    const std::vector<ListedLine> &lines = listing.generated[file].lines;
    const auto first = std::ranges::find(lines, kernel, &ListedLine::kernel);
    if (first != lines.end())
      return link(id_of_generated(file, static_cast<size_t>(first - lines.begin()) + 1), markup);
  }
  return markup;
}

std::string summary_of(const Json &kernel) {
  std::string text = escaped_value(kernel["loops"]);
  if (kernel["shared_bytes"] != 0)
    text += fmt::format(", with {} bytes of shared memory", escaped_value(kernel["shared_bytes"]));
  if (kernel["line_buffer_bytes"] != 0)
    text +=
        fmt::format(", with {} bytes of line buffers", escaped_value(kernel["line_buffer_bytes"]));
  if (kernel.contains("scalar_reason")) text += ", as scalar code";
  return kernel.contains("on_host") ? text + ", on the host" : text;
}

}  // namespace sluice
