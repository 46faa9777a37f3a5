// The part of `ref` that computes expressions.
#pragma once

#include <array>
#include <deque>
#include <unordered_map>

#include "ir/reference/arithmetic.h"

namespace sluice {

class Evaluator {
 public:
  struct Setup {
    Thunks thunks;
    Thunks fused_thunks;
    Arithmetic::Tracking tracking = Arithmetic::Tracking::Values;
    int64_t max_steps = INT64_MAX;
  };

  Evaluator(const Program &program, const EntryValues &entry, const Setup &setup);

  Estimate evaluate(const Expr &e) { return evaluate(prepared(e)); }
  Scalar &cell(const Var &var) { return cells_[var].value; }
  /// Null for a shapeless stage. Several arrays may share a tensor.
  std::shared_ptr<EstimateTensor> &contents(ArrayId id) { return state(id).data; }
  Arithmetic &arithmetic() { return arithmetic_; }

  /// Computes a stage whole or, if it is shapeless, forgets the points that are known.
  void define_stage(ArrayId id);
  /// Computes all of an update's stores, and then makes them in `target`.
  void apply_update(ArrayId id, EstimateTensor &target);

  [[nodiscard]] int64_t steps() const { return steps_; }
  /// Throws TooManySteps, at `span`, if that takes them past the limit.
  void take_steps(int64_t count, const Span &span) {
    steps_ += count;
    if (steps_ > setup_.max_steps) stop(span);
  }

 private:
  using Point = std::array<int32_t, 6>;
  struct PointHash {
    size_t operator()(const Point &point) const;
  };

  /// The point that `ref` reads or writes, and the box of those that a target may.
  struct Place {
    Point point{};
    bool is_exact = true;
    Point first{};
    Point last{};
  };

  /// The points of a shapeless stage that have been computed, in runs along its last axis.
  class Memo {
   public:
    static constexpr int32_t run_length = 64;
    struct Run {
      uint64_t known = 0;
      std::optional<EstimateTensor> values;
    };

    /// The run that starts at `first`. It stays where it is while others are added.
    Run &run_at(const Point &first);

   private:
    std::unordered_map<Point, Run, PointHash> runs_;
    std::array<std::pair<Point, Run *>, 61> recent_{};
  };

  /// An expression with its variables looked up beforehand.
  struct Code {
    const Node *node = nullptr;
    std::vector<Code> args;
    /// Nothing is recursive, so each variable needs only one cell.
    std::vector<Estimate *> cells;
    Thunk thunk = nullptr;
    Thunk fused_thunk = nullptr;
    /// Whether it is made of indices, entry values and constants, with no rounding.
    bool is_plain = false;
  };

  enum class Flow : uint8_t { Next, Break, Return };
  /// One run of a procedure.
  struct Activation {
    size_t wanted = 0;
    Estimate result;
  };
  /// A variable of a procedure.
  struct LocalState {
    Shape shape;
    std::vector<Estimate> elements;
  };

  struct ArrayState {
    std::shared_ptr<EstimateTensor> data;
    const Code *definition = nullptr;
    std::vector<Estimate *> index_cells;
    Memo memo;
  };

  [[noreturn]] void stop(const Span &span) const;
  ArrayState &state(ArrayId id) { return arrays_[static_cast<size_t>(id)]; }
  std::vector<Estimate *> cells_of(const std::vector<Var> &vars);
  const Code &prepared(const Expr &e);
  Code prepare(const Expr &e);
  static Scalar evaluate_plain(const Code &code);
  Estimate evaluate(const Code &code);
  /// For storing: with the narrowest bounds that are known.
  Estimate evaluate_narrowly(const Code &code);
  Estimate choose(const Code &code);
  Estimate call(const Code &code);
  Estimate call_c(const Code &code);
  /// Sets the cells of `code` to `values`.
  void bind(const Code &code, const std::vector<Code> &values);
  Estimate run_procedure(const Code &code);
  Flow execute(const Code &code, Activation &call);
  Flow execute_loop(const Code &code, Activation &call);
  /// A value that decides what a procedure does next.
  int64_t decide(const Code &code);
  /// What a Get reads, or a Set writes.
  Estimate &element_of(const Code &access);
  template <class Visitor>
  bool for_each_point(const Code &code, size_t range, const Visitor &visitor);
  Estimate reduce(const Code &code);
  Estimate find_position(const Code &code);
  Place place_of(const Code &code, size_t rank);
  Estimate read(const Code &code);
  Estimate read_at(const Code &code, const Point &point);
  Estimate read_shapeless(const Array &stage, ArrayState &source, const Point &point);
  Estimate give_up_guess(Type type);

  const Program &program_;
  const EntryValues &entry_;
  Setup setup_;
  Arithmetic arithmetic_;
  int64_t steps_ = 0;
  std::map<Var, Estimate> cells_;
  /// Those of `let`s and functions, which can hold any value.
  std::set<Var> named_values_;
  std::deque<ArrayState> arrays_;
  std::unordered_map<Expr, Code> codes_;
  /// Whether this is a branch or a point that a target may take, but `ref` does not.
  bool is_guessing_ = false;
  int64_t guesses_given_up_ = 0;
  /// By their cells.
  std::unordered_map<const Estimate *, LocalState> locals_;
  /// Whether rounding may take a target another way through the procedure that is running.
  bool may_fork_ = false;
};

}  // namespace sluice
