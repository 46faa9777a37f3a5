// What a hover says of each array that a file defines: its type, its range, and its place in the
// plan.
#pragma once

#include "driver/lsp/places.h"
#include "passes/phases.h"

namespace sluice::lsp {

class Facts {
 public:
  explicit Facts(const SourceFile &file) : file_(file) {}

  void add_types(const Analysed &analysed);
  void add_places(const Module &module, const Target &target);
  /// Each has the `name` and the `offset` of a definition or an assignment, and its `text`.
  [[nodiscard]] Json json() const;

 private:
  /// There are several of each if a pipeline is called several times.
  struct Entry {
    std::set<std::string> types;
    std::set<std::string> places;
    /// To say if it has no place. Empty for an input.
    std::string why_unplaced;
    bool is_read = false;
  };
  /// The pipeline, and the array's name and span. Passes keep these, and not its number.
  using Identity = std::tuple<std::string, std::string, const SourceFile *, size_t>;

  void add_pipeline(const Program &program, const Pipeline &pipeline);
  Entry *add(const Pipeline &pipeline, const Array &array, const Span &place, bool is_read);

  const SourceFile &file_;
  std::map<std::pair<size_t, std::string>, Entry> entries_;
  std::multimap<Identity, Entry *> by_identity_;
};

}  // namespace sluice::lsp
