// 128 neighbouring values in HVX registers, and the shuffles that change their width.
#pragma once

#include "ir/kernel.h"

namespace sluice::hvx {

/// 128 integers of 1, 2 or 4 bytes, in as many vectors. Of n vectors, vector p holds the values
/// p, p + n, p + 2n and so on: the order that widening instructions give and narrowing ones take.
using Lanes = Exprs;

/// Thrown, with the reason, for something that has no vector code.
struct Obstacle {
  std::string reason;
};

Expr vector_op(const std::string &name, Exprs args);
Expr pair_op(const std::string &name, Exprs args);
/// "Vub", "Vh" and so on, as in the intrinsics' names.
std::string lane_name(Type type);
/// The same operation on each vector of its operands.
Lanes each(const std::string &name, const std::vector<Lanes> &operands,
           const Expr &scalar = nullptr);
Lanes splat(const Expr &scalar, size_t bytes);
/// Halves the width with `instruction`, which takes the odd values and then the even ones.
Lanes pack(const Lanes &lanes, const std::string &instruction);
/// Keeps the low bytes of each value.
Lanes narrow(Lanes lanes, size_t bytes);

/// Writes the statements that vector values need.
class LaneWriter {
 public:
  explicit LaneWriter(Block &block) : block_(&block) {}

  /// What is being computed, which temporaries are named after.
  std::string subject;

  [[nodiscard]] Block &block() const { return *block_; }
  /// Declares each vector that is more than a variable or an element.
  Lanes named(const std::string &name, const Lanes &lanes);
  /// Assigns `lanes` to the variables of `accumulator`, which are declared first if it is empty.
  void accumulate(const std::string &name, Lanes &accumulator, const Lanes &lanes);
  /// The low and the high vector of a pair.
  Lanes halves(const std::string &name, const Expr &pair);
  Lanes widen(Lanes lanes, size_t bytes, bool is_signed);
  /// From vectors in the order of memory, and back.
  Lanes deal(const std::string &name, const Exprs &vectors, size_t bytes);
  Exprs interleave(const std::string &name, const Lanes &lanes, size_t bytes);

 private:
  Expr share(const std::string &name, const Expr &value);

  Block *block_;
  std::vector<std::pair<Expr, Expr>> shared_;
};

}  // namespace sluice::hvx
