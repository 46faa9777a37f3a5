#include "emit/report/listing.h"

#include <llvm/ADT/STLExtras.h>

#include "emit/report/entries.h"
#include "emit/trace.h"

namespace sluice {
namespace {

/// A source may end its lines in any way, but generated code has only line feeds.
ListedFile split_lines(std::string name, const std::string &text, const char *line_ends,
                       std::vector<size_t> &starts) {
  ListedFile file{std::move(name)};
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of(line_ends, at), text.size());
    starts.push_back(at);
    file.lines.push_back({text.substr(at, end - at)});
    at = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return file;
}

class Lister {
 public:
  void add_source(const SourceFile &file) {
    Index &index = indices_[&file] = {listing.sources.size()};
    listing.sources.push_back(split_lines(path_of(file), file.text, "\r\n", index.starts));
  }

  void add_header(const Header &header) {
    std::vector<size_t> starts;
    listing.sources.push_back(split_lines(header.path, header.text, "\r\n", starts));
  }

  void add_generated(const GeneratedFile &file, const std::vector<Origin> &origins) {
    std::vector<size_t> starts;
    ListedFile listed = split_lines(file.name, file.text, "\n", starts);
    for (const auto &[line, origin] : llvm::zip_equal(listed.lines, origins)) {
      for (const Span &span : origin.spans) add_lines(span, line.sources);
      line.is_support = origin.is_support;
      line.kernel = origin.kernel;
    }
    const bool has_kernels =
        std::ranges::any_of(origins, [](const Origin &origin) { return !origin.kernel.empty(); });
    listing.generated.insert(has_kernels ? listing.generated.begin() : listing.generated.end(),
                             std::move(listed));
  }

  Listing listing;

 private:
  struct Index {
    size_t file = 0;
    std::vector<size_t> starts;
  };

  void add_lines(const Span &span, std::set<SourceLine> &lines) const {
    const auto found = indices_.find(span.file);
    if (found == indices_.end()) return;
    const auto &[file, starts] = found->second;
    auto number =
        static_cast<size_t>(std::ranges::upper_bound(starts, span.begin) - starts.begin());
    lines.insert({file, number});
    while (number < starts.size() && starts[number] < span.end) lines.insert({file, ++number});
  }

  std::map<const SourceFile *, Index> indices_;
};

}  // namespace

Listing list_code(const Module &module, const Target &target, const EmitOptions &options) {
  Lister lister;
  lister.add_source(*module.pipelines.back().pipeline.span.file);
  for (const auto &library : module.program.libraries) lister.add_source(*library);
  for (const Header &header : module.program.c_code.headers) {
    if (!header.is_system) lister.add_header(header);
  }
  Trace trace;
  for (const GeneratedFile &file : emit(module, target, options, &trace)) {
    if (const std::vector<Origin> *origins = trace.origins_in(file.text))
      lister.add_generated(file, *origins);
  }
  return std::move(lister.listing);
}

}  // namespace sluice
