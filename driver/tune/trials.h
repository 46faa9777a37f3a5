// Builds, checks and measures the plans of one pipeline, each against the best so far.
#pragma once

#include <set>

#include "driver/commands.h"
#include "driver/tune/isolation.h"
#include "driver/tune/turns.h"
#include "driver/verify/verifier.h"

namespace sluice {

struct Verdict {
  enum class Kind : uint8_t {
    /// The compiler or the user's own lines rule it out.
    Refused,
    /// Its code is that of a plan that was tried.
    Repeated,
    Failed,
    CutShort,
    NoFaster,
    /// It is now the best.
    Faster,
  };

  Kind kind = Kind::Failed;
  /// Against the best before it.
  Standing standing;
  /// Why it failed.
  std::string reason;
};

class Trials {
 public:
  using Clock = std::chrono::steady_clock;

  /// Builds and checks the default plan, which is the first best. Throws MissingTool if all that
  /// could be measured is an emulator's time.
  Trials(const Compilation &compilation, const Options &options, Console console);

  Verdict attempt(const Schedule &lines, Clock::time_point deadline);
  /// Whether the lines give the code of the best plan.
  bool gives_best(const Schedule &lines);
  /// Measures the best afresh against the default. If that is cut short, the last standing holds.
  Standing final_standing();

  /// Those that the user's own lines allow.
  [[nodiscard]] Schedule changes_to_best() const;
  /// The best against the default, as the product of the steps between them.
  [[nodiscard]] const Standing &standing() const { return standing_; }
  /// With its unit.
  [[nodiscard]] std::string describe_cost(double cost) const;
  /// The sizes and scalars.
  [[nodiscard]] std::string describe_call() const;
  [[nodiscard]] std::string block_of(const Schedule &lines) const;

 private:
  struct Variant {
    std::unique_ptr<Compilation> compilation;
    Module module;
    std::vector<GeneratedFile> files;
    size_t code_hash = 0;
    std::unique_ptr<Runner> runner;
    /// On hvx, once they are counted.
    std::optional<int64_t> packets;
  };

  [[nodiscard]] std::shared_ptr<Variant> compile(const Schedule &lines) const;
  void build(Variant &variant) const;
  void refuse_emulated_time() const;
  void measure_default();
  void verify_default(const Givens &givens, Console console);

  Result run_once(Variant &variant) const;
  [[nodiscard]] std::optional<std::string> difference_from_default(const Result &result) const;
  Standing compare(Variant &challenger, Variant &holder, const Proof &proof) const;
  /// These two are isolated work.
  Verdict screen(const Schedule &lines, size_t &code_hash);
  Verdict confirm(Variant &variant);
  Verdict isolated(llvm::function_ref<Verdict(size_t &code_hash)> work, Clock::time_point deadline);

  const Options &options_;
  const Target &target_;
  const Compilation &compilation_;
  const Pipeline &pipeline_;
  Linkage linkage_;
  Call call_;
  /// Null if `ref` cannot judge even the default.
  std::unique_ptr<Verifier> verifier_;
  std::vector<Tensor> default_results_;
  std::shared_ptr<Variant> default_;
  std::shared_ptr<Variant> best_;
  Standing standing_;
  std::set<size_t> tried_code_;
  /// How many calls make one measurement.
  int64_t repeat_ = 1;
  /// For making a candidate, and for running it once.
  std::chrono::seconds build_limit_{};
  std::chrono::seconds run_limit_{};
};

}  // namespace sluice
