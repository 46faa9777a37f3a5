// One source file on its way through the compiler.
#pragma once

#include <memory>
#include <ostream>

#include "emit/emit.h"
#include "passes/phases.h"

namespace sluice {

struct SourceOptions {
  std::vector<std::string> include_folders;
  bool is_strict = false;
  /// Whether as_written() and pipeline() see imported headers as Hexagon does.
  bool is_for_hexagon = false;
  /// Those of `-D`.
  std::vector<std::string> replacements;
  /// The oldest Hexagon that `hvx` code is for.
  std::string hexagon = "v66";
};

class Compilation {
 public:
  /// Keeps the pipelines named in `only`, or all if it is empty.
  explicit Compilation(SourceFile source, std::vector<std::string> only = {}, Dump dump = {},
                       SourceOptions options = {});

  /// The program before any pass, which is what `ref` runs.
  [[nodiscard]] const Program &as_written() const { return analysed_.written; }
  /// The last pipeline, with its entry checks.
  [[nodiscard]] const Pipeline &pipeline() const { return analysed_.program.pipelines.back(); }
  /// Checks the source again if `target` sees its imports differently.
  [[nodiscard]] const Analysed &analysed_for(const Target &target) const;
  [[nodiscard]] Planned plan(const Target &target) const;
  [[nodiscard]] Module lower(const Target &target) const;
  [[nodiscard]] EmitOptions emit_options() const;

 private:
  [[nodiscard]] Program check(bool is_for_hexagon) const;

  std::unique_ptr<SourceFile> source_;
  std::vector<std::string> only_;
  Dump dump_;
  SourceOptions options_;
  Analysed analysed_;
  /// For the other ABI, once a target has needed it.
  mutable std::optional<Analysed> other_analysed_;
};

}  // namespace sluice
