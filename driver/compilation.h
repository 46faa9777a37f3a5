// One source file on its way through the compiler.
#pragma once

#include <memory>
#include <ostream>

#include "emit/emit.h"

namespace sluice {

class Compilation {
 public:
  /// Keeps the pipelines named in `only`, or all if it is empty. `dump` gets the IR after each
  /// pass.
  explicit Compilation(SourceFile source, const std::vector<std::string> &only = {},
                       std::ostream *dump = nullptr);

  /// The program before any pass, which is what `ref` runs.
  [[nodiscard]] const Program &as_written() const { return as_written_; }
  /// The last pipeline, with its entry checks.
  [[nodiscard]] const Pipeline &pipeline() const { return analyzed_.program.pipelines.back(); }
  [[nodiscard]] Module lower(const Target &target) const;
  [[nodiscard]] EmitOptions emit_options() const;

 private:
  std::unique_ptr<SourceFile> source_;
  Program as_written_;
  Module analyzed_;
  std::ostream *dump_;
};

}  // namespace sluice
