// The part of `ref` that computes expressions.
#pragma once

#include <array>
#include <deque>
#include <unordered_map>

#include "ir/interpreter.h"

namespace sluice {

class Evaluator {
 public:
  Evaluator(const Program &program, const EntryValues &entry, Thunks thunks);

  Scalar evaluate(const Expr &e) { return evaluate(prepared(e)); }
  Scalar &cell(const Var &var) { return cells_[var]; }
  /// Null for a shapeless stage. Several arrays may share a tensor.
  std::shared_ptr<Tensor> &contents(ArrayId id) { return state(id).data; }

  /// Computes a stage whole or, if it is shapeless, forgets the points that are known.
  void define_stage(ArrayId id);
  /// Computes all of an update's stores, and then makes them in `target`.
  void apply_update(ArrayId id, Tensor &target);

 private:
  using Point = std::array<int32_t, 6>;
  struct PointHash {
    size_t operator()(const Point &point) const;
  };

  /// The points of a shapeless stage that have been computed, in runs along its last axis.
  class Memo {
   public:
    static constexpr int32_t run_length = 64;
    struct Run {
      uint64_t known = 0;
      std::vector<uint8_t> bytes;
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
    std::vector<Scalar *> cells;
    Thunk thunk = nullptr;
  };

  struct ArrayState {
    std::shared_ptr<Tensor> data;
    const Code *definition = nullptr;
    std::vector<Scalar *> index_cells;
    Memo memo;
  };

  ArrayState &state(ArrayId id) { return arrays_[static_cast<size_t>(id)]; }
  std::vector<Scalar *> cells_of(const std::vector<Var> &vars);
  const Code &prepared(const Expr &e);
  Code prepare(const Expr &e);
  Scalar evaluate(const Code &code);
  Scalar call(const Code &code);
  Scalar call_c(const Code &code);
  template <class Visitor>
  void for_each_point(const Code &code, size_t range, const Visitor &visitor);
  Scalar reduce(const Code &code);
  Scalar read(const Code &code);
  Scalar read_shapeless(const Array &stage, ArrayState &source, const Point &point);

  const Program &program_;
  const EntryValues &entry_;
  Thunks thunks_;
  std::map<Var, Scalar> cells_;
  std::deque<ArrayState> arrays_;
  std::unordered_map<Expr, Code> codes_;
};

}  // namespace sluice
