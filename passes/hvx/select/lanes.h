// Neighbouring values in HVX registers, and the shuffles that change their width.
#pragma once

#include "ir/kernel.h"

namespace sluice::hvx {

/// One round of a loop takes a vector's worth of its narrowest elements, whose width is its `unit`.
/// Values n times as wide take n vectors. Vector p then holds the values p, p + n, p + 2n and so
/// on: the order that widening instructions give and narrowing ones take, with no shuffle.
using Lanes = Exprs;

/// Whether `e` is a reduction whose terms are those of neighbouring lanes, and so has no loop.
inline bool is_shared_by_lanes(const Expr &e) {
  return is_reduce(e) && !e->vars.empty() && e->vars[0]->loop.mapping == Mapping::Lanes &&
         e->vars[0]->loop.is_contracted;
}

/// Thrown for something that has no vector code.
struct Obstacle {
  std::string reason;
  std::optional<ArrayId> stage;
};

/// Thrown where only a unit of 1 will do.
struct NeedsByteLanes {};
/// Thrown where a pass can take only one row.
struct NeedsSingleRows {};

/// Throws Obstacle for a float that the DSP has no vectors of.
void check_vectors_of(const Program &program, Type type, std::optional<ArrayId> stage = {});

/// The intrinsic Q6_`name`, whose first letter gives its type.
Expr instruction(std::string_view name, Exprs args);
/// "Vub", "Vh" and so on, as in the intrinsics' names.
std::string lane_name(int bytes, bool is_signed = true);
/// The same instruction on each vector of its operands.
Lanes each(std::string_view name, const std::vector<Lanes> &operands, const Expr &scalar = nullptr);
/// The same for the runtime's function sl_hvx_`name`, which takes `scalars` last.
Lanes each_call(std::string_view name, const std::vector<Lanes> &operands,
                const Exprs &scalars = {}, Type type = Type::Vector);
/// Halves the width with an instruction that takes the odd values and then the even ones.
Lanes pack(const Lanes &lanes, std::string_view name, const Expr &scalar = nullptr);
/// What tells one of `count` vectors from the others.
std::string part_name(const std::string &name, size_t part, size_t count);
/// The same for vectors in the order of memory.
std::string numbered(const std::string &name, size_t number, size_t count);

/// Writes the statements that vector values need.
class LaneWriter {
 public:
  LaneWriter(Block &block, int unit, std::map<ArrayId, VectorStage> &stages)
      : block_(&block), unit_(unit), stages_(stages) {}

  /// What is being computed. Temporaries get its name, and its stage is credited with the work.
  struct Subject {
    std::string name;
    ArrayId stage{};
  } subject;

  [[nodiscard]] Block &block() const { return *block_; }
  [[nodiscard]] int unit() const { return unit_; }
  [[nodiscard]] int bytes_in(const Lanes &lanes) const {
    return static_cast<int>(lanes.size()) * unit_;
  }
  /// Has `write` add to `inner`. What it declares is forgotten afterwards.
  void within(Block &inner, const std::function<void()> &write);
  void note_lanes(Type type);

  /// Declares `value`, unless it is a variable or has been declared.
  Expr share(const std::string &name, const Expr &value);
  Lanes named(const std::string &name, const Lanes &lanes);
  void assign(const Expr &target, const Expr &value);
  /// Assigns `lanes` to the variables of `accumulator`, which are declared first if it is empty.
  void accumulate(const std::string &name, Lanes &accumulator, const Lanes &lanes);
  /// From the pairs that a widening instruction gives, and back.
  Lanes halves(const std::string &name, const Exprs &pairs);
  static Exprs pairs_of(const Lanes &lanes);

  [[nodiscard]] Lanes splat(const Expr &scalar, int bytes) const;
  /// Keeps the low bytes of each value.
  [[nodiscard]] Lanes narrow(Lanes lanes, int bytes) const;
  Lanes widen(Lanes lanes, int bytes, bool is_signed);

  /// Of n vectors in the order of memory: every nth element, from `first` on.
  Expr deal(const std::string &name, const Exprs &vectors, size_t first, int bytes);
  /// The reverse, for all n of those.
  Exprs weave(const std::string &name, const Exprs &vectors, int bytes);

 private:
  void note_instructions(const Expr &value);

  Block *block_;
  int unit_;
  std::map<ArrayId, VectorStage> &stages_;
  std::vector<std::pair<Expr, Expr>> shared_;
};

}  // namespace sluice::hvx
