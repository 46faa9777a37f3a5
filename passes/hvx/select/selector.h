// Chooses HVX instructions for integer expressions, in the narrowest lanes that value ranges allow.
#pragma once

#include "passes/hvx/select/lanes.h"
#include "passes/hvx/select/rules.h"
#include "passes/hvx/values.h"

namespace sluice::hvx {

class Selector {
 public:
  /// What the loop around the selected code provides.
  struct Surroundings {
    /// The lanes of a variable, or none if they are to be computed from its binding.
    std::function<Lanes(const Var &)> variable;
    /// A Load whose place varies from lane to lane, in lanes as wide as the array's elements.
    std::function<Lanes(Selector &, const Expr &)> load;
    /// Scalar code for what is the same in every lane: in the block or, with none, before the loop.
    std::function<Expr(const std::string &name, const Expr &, Block *)> scalar;
    /// The same for a struct of the runtime.
    std::function<Expr(const std::string &name, std::string_view type, const Expr &, Block *)>
        record;
    /// Hears of each outermost loop before it is written.
    std::function<void(Selector &, const Expr &)> before_loop;
  };

  Selector(const Program &source, Values &named, LaneWriter &output, Surroundings surroundings)
      : program(source), values(named), writer(output), around_(std::move(surroundings)) {}

  const Program &program;
  Values &values;
  LaneWriter &writer;

  /// The low `bytes` bytes of `e`. Throws Obstacle if there is no vector code for it.
  Lanes select(const Expr &e, int bytes);
  /// All of a variable's value.
  Lanes lanes_of(const Var &var);
  void provide(const Var &var, Lanes lanes) { variables_[var] = std::move(lanes); }
  [[nodiscard]] bool has_lanes_of(const Var &var) const { return variables_.contains(var); }
  [[nodiscard]] bool is_in_loop() const { return is_in_loop_; }
  Expr scalar(const std::string &name, const Expr &e);

  Range range_of(const Expr &e) { return values.ranges.of(e); }
  bool fits(const Expr &e, Type type) { return range_of(e).fits(type); }
  /// The narrowest lanes of at least `least_bytes` that hold all of `operands`, if any do.
  Type lane_type(const Exprs &operands, int least_bytes = 1);
  int width_of(const Expr &e) { return bytes_of(lane_type({e})); }
  /// The first rule of this form that takes `operands`, and that `is_suitable` accepts.
  const Rule *find_rule(Form form, const Exprs &operands,
                        const std::function<bool(const Rule &)> &is_suitable = {});
  Lanes apply(const Rule &rule, const Exprs &operands, const Expr &scalar_operand = nullptr);

  /// An sl_hvx_wide for each word of lanes, with the whole value of a 64-bit integer.
  Exprs wide_lanes_of(const Var &var);
  [[nodiscard]] bool is_wide(const Expr &e) { return is_integer(e->type) && width_of(e) > 4; }
  [[noreturn]] void refuse(const std::string &reason) const {
    throw Obstacle{reason, writer.subject.stage};
  }

 private:
  void check_floats(const Expr &e) const;
  Lanes quotient(const Expr &e);
  Lanes across_lanes(const Expr &reduction);
  /// From vectors that have -1 in each word where a test holds.
  Lanes mask_of_words(const Lanes &words, int bytes);
  Lanes narrow_mask(Lanes mask, int bytes) const;
  Expr bind_lets(Expr e);
  Expr expanded(const Expr &e);
  Lanes compute(const Var &var, const Values::Binding &binding);
  std::vector<Lanes> select_all(const Exprs &operands, int bytes);
  Lanes operation(const Expr &e, int bytes);
  Lanes by_rule(Form form, const Expr &e);
  Lanes conversion(const Expr &e, int bytes);
  Lanes shift(const Expr &e, int bytes);
  Lanes mask(const Expr &test, int bytes);
  Lanes comparison(const Expr &test, int bytes);
  Lanes loop(const Expr &reduction, int bytes);

  Surroundings around_;
  std::map<Var, Lanes> variables_;
  std::map<std::pair<Var, int>, Lanes> masks_;
  std::map<Var, Exprs> wide_variables_;
  /// The values of the Lets that have been bound.
  std::map<Var, Expr> lets_;
  bool is_in_loop_ = false;
};

/// For a sum, a product or a shift to the left by one count. Gives lanes of `bytes` or wider.
Lanes select_sum(Selector &selector, const Expr &e, int bytes);
/// For shifts and clamps that are one with what they apply to. Gives no lanes for any other.
Lanes select_fixed_point(Selector &selector, const Expr &e, int bytes);
/// For an operation that takes or gives floats. A test gives -1 in each word where it holds.
Lanes select_float(Selector &selector, const Expr &e);
/// An sl_hvx_wide for each word of lanes. With `is_whole`, that is so even if words would do.
Exprs select_wide(Selector &selector, const Expr &e, bool is_whole = false);
/// Gives -1 in each word where a comparison of 64-bit integers holds.
Lanes compare_wide(Selector &selector, const Expr &test);

}  // namespace sluice::hvx
