// The bounds that `ref` puts on rounding: they hold every right result, and little else.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "driver/verify/comparison.h"
#include "driver/verify/samples.h"
#include "ir/reference/arithmetic.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

using Values = std::vector<double>;
using Inputs = std::map<std::string, Tensor>;

Tensor floats(const Values &values) { return tensor_of(Type::F32, {std::ssize(values)}, values); }

/// A pipeline whose last parameter is its output.
class Expected {
 public:
  Expected(const std::string &source, const Inputs &inputs)
      : compilation_(compile_text(source)),
        call_(make_call(compilation_.pipeline(), inputs)),
        expected_(Reference(compilation_.as_written()).expect(call_)) {}

  [[nodiscard]] const BoundedTensor &output() const { return expected_.arguments.back(); }
  [[nodiscard]] std::string difference(const Values &values) const {
    std::vector<Tensor> actual = call_.arguments;
    actual.back() = tensor_of(output().type, output().shape, values);
    return first_difference(compilation_.as_written(), expected_, actual).value_or("");
  }
  [[nodiscard]] bool allows(const Values &values) const { return difference(values).empty(); }
  [[nodiscard]] double widest() const {
    double width = 0;
    for (int64_t i = 0; i < output().size(); i++) {
      if (!output().is_exact(i))
        width = std::max(width, output().bounds_at(i).hi - output().bounds_at(i).lo);
    }
    return width;
  }

 private:
  Compilation compilation_;
  Call call_;
  Expectation expected_;
};

Expected each(const std::string &type, const std::string &value, const Values &a) {
  return {
      fmt::format("pipeline p(a: f32[N] border clamp, out d: {}[N]) {{ d[i] = {}; }}", type, value),
      {{"a", floats(a)}}};
}

/// Operands that are near the places where operations jump, wrap or have poles.
class Operands {
 public:
  /// An estimate, and a value within its bounds.
  std::pair<Estimate, Scalar> next(Type type) {
    static constexpr std::array centres{0.0,   0.5,   1.0,          1.5708, 3.0, 31.0,
                                        127.0, 255.0, 2147483647.0, 1e18,   1e38};
    static constexpr std::array widths{0.0, 1e-7, 1e-3, 1.0, 3.0, 40.0, 1e12};
    const double centre = centres[random_() % centres.size()] * (random_() % 2 == 0 ? 1 : -1);
    const double width = widths[random_() % widths.size()];
    std::array<Scalar, 4> points;
    for (Scalar &point : points)
      point = scalar_from_real(type,
                               centre + width * std::uniform_real_distribution(-1.0, 1.0)(random_));
    if (is_float(type) && random_() % 16 == 0)
      points[random_() % 4].real = random_() % 2 == 0 ? NAN : HUGE_VAL;
    Estimate estimate{points[0]};
    for (const Scalar &point : points) estimate = arithmetic.either(type, estimate, {point});
    return {estimate, points[random_() % 4]};
  }

  Arithmetic arithmetic{Arithmetic::Tracking::Bounds, false};

 private:
  std::mt19937_64 random_;
};

void check_bounds_hold(Op op, Type result, Type operand, size_t arity) {
  Operands operands;
  for (int trial = 0; trial < 2000; trial++) {
    std::vector<Estimate> args(arity);
    std::array<Scalar, 3> point;
    for (size_t i = 0; i < arity; i++) std::tie(args[i], point[i]) = operands.next(operand);
    const Bounds bounds = bounds_of(result, operands.arithmetic.apply(op, result, operand, args));
    const Scalar actual = apply(op, result, operand, point.data());
    if (hull_of(bounds, bounds_of(result, {actual})) == bounds) continue;
    FAIL_CHECK(fmt::format("{} of {} {}, {}, {} is {}, outside {} to {}", name_of(op),
                           name_of(operand), to_string(operand, point[0]),
                           to_string(operand, point[1]), to_string(operand, point[2]),
                           to_string(result, actual), bounds.lo, bounds.hi));
    return;
  }
}

}  // namespace

TEST_CASE("rounding: an operation's bounds hold its result for any operands within theirs") {
  for (const Type type : {Type::F32, Type::F64, Type::I32, Type::U32, Type::I64, Type::U64}) {
    for (const Op op : {Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge})
      check_bounds_hold(op, Type::Bool, type, 2);
    for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max, Op::AbsDiff})
      check_bounds_hold(op, type, type, 2);
    for (const Op op : {Op::Neg, Op::Abs}) check_bounds_hold(op, type, type, 1);
    for (const Type to : {Type::Bool, Type::U8, Type::I32, Type::U64, Type::F16, Type::F32})
      check_bounds_hold(Op::Cast, to, type, 1);
    check_bounds_hold(Op::SatCast, Type::I8, type, 1);
    if (is_float(type)) {
      for (const Op op : {Op::Floor, Op::Ceil, Op::Round, Op::Trunc, Op::Sqrt, Op::Rsqrt, Op::Exp,
                          Op::Exp2, Op::Log, Op::Log2, Op::Sin, Op::Cos, Op::Tan, Op::Tanh})
        check_bounds_hold(op, type, type, 1);
      for (const Op op : {Op::Pow, Op::Atan2}) check_bounds_hold(op, type, type, 2);
      for (const Op op : {Op::Fma, Op::Lerp}) check_bounds_hold(op, type, type, 3);
      check_bounds_hold(Op::IsNan, Type::Bool, type, 1);
    } else {
      for (const Op op : {Op::Mod, Op::Shl, Op::Shr, Op::BitAnd, Op::BitOr, Op::BitXor})
        check_bounds_hold(op, type, type, 2);
      for (const Op op : {Op::BitNot, Op::Popcount, Op::Clz}) check_bounds_hold(op, type, type, 1);
    }
  }
}

TEST_CASE("rounding: what no rounding reaches must be equal") {
  CHECK(each("u8", "u8(a[i] * 2.0)", {1, 2, 3}).difference({2, 3, 6}) ==
        "d[1] is 3, but ref gives 4");
  CHECK(each("f32", "a[i]", {1, 2}).difference({1.0001, 2}) == "d[0] is 1.0001, but ref gives 1.0");
  CHECK(each("f32", "a[i] + a[i + 1] - 0.3", {0.1, 0.7, 1e-9}).output().is_exact());
  CHECK(each("f32", "sum(k in 0..N: a[k])", {0.25, 1000, -3}).output().is_exact());
  CHECK(each("f32", "sqrt(a[i])", {-1}).difference({0}) == "d[0] is 0.0, but ref gives -nan");
}

TEST_CASE("rounding: a product may be fused with a sum") {
  const float third = 1.0F / 3;
  const Expected expected = each("f32", "a[i] * 3.0 - 1.0", {third, 0.1});
  const double other = values_of(expected.output())[1];
  CHECK(expected.allows({0, other}));
  CHECK(expected.allows({std::fma(third, 3.0F, -1.0F), other}));
  CHECK(expected.difference({1e-6, other}) ==
        "d[0] is 1e-06, but ref gives 0.0 and rounding allows 0.0 to 1.1920929e-07");
  CHECK(!expected.allows({0, other + 3e-7}));
}

TEST_CASE("rounding: a step may go either way only at the elements that are on its edge") {
  const Values a{1.0 / 3, 0.2, 0.5};
  const Expected mask = each("u8", "u8(a[i] * 3.0 - 1.0 > 0.0)", a);
  CHECK(mask.allows({0, 0, 1}));
  CHECK(mask.allows({1, 0, 1}));
  CHECK(!mask.allows({0, 1, 1}));
  CHECK(!mask.allows({0, 0, 0}));

  const Expected choice = each("f32", "a[i] * 3.0 - 1.0 > 0.0 ? 100.0 : a[i + 1]", a);
  CHECK(choice.allows({100, 0.5, 100}));
  CHECK(!choice.allows({100, 100, 100}));

  // A quotient may be just under 2.
  const Expected pixel = each("f32", "a[i32(a[i] / 3.0)]", {6, 10, 20, 4});
  CHECK(pixel.allows({20, 4, 4, 10}));
  CHECK(pixel.allows({10, 4, 4, 10}));
  CHECK(!pixel.allows({6, 4, 4, 10}));
  CHECK(!pixel.allows({20, 4, 4, 6}));

  const Expected best = each("i32", "argmax(k in 0..N: exp(a[k]))", {1, 2, 2.0000002, 0});
  CHECK(best.allows({1, 2, 1, 2}));
  CHECK(!best.allows({1, 2, 1, 0}));
  CHECK(!best.allows({1, 2, 1, 3}));
}

TEST_CASE("rounding: a branch that ref does not take may read outside an array") {
  const Expected guarded(
      "pipeline p(a: f32[N], out d: f32[N]) { let k[i] = i32(a[i] / 3.0);\n"
      "d[i] = k[i] >= 0 && k[i] < N ? a[k[i]] : -1.0; }",
      {{"a", floats({6, 1})}});
  CHECK(guarded.allows({-1, 6}));
  CHECK(guarded.allows({1, 6}));
  CHECK(!guarded.allows({1, 1}));
}

TEST_CASE("rounding: a scatter may move only the points that are on an edge") {
  const Expected counts(
      "pipeline p(a: f32[N], out d: i32[4]) { d[i32(a[i] / 3.0)] += 1 for i in 0..N; }",
      {{"a", floats({6, 1, 10, 10})}});
  CHECK(counts.allows({1, 0, 1, 2}));
  CHECK(counts.allows({1, 1, 0, 2}));
  CHECK(!counts.allows({1, 0, 1, 1}));
  CHECK(!counts.allows({0, 1, 1, 2}));

  const Expected winner("pipeline p(a: f32[N], out d: i32[2]) { d[i32(a[i])] = i for i in 0..N; }",
                        {{"a", floats({0, 0, 1})}});
  CHECK(winner.allows({0, 2}));
  CHECK(winner.allows({1, 2}));
  CHECK(!winner.allows({1, 1}));
}

TEST_CASE("rounding: a sum may be in any order, and must be accurate") {
  const std::string total = "pipeline p(a: f32[N], out d: f32) { d = sum(i in 0..N: a[i]); }";
  const Expected cancelling(total, {{"a", floats({1e8, 1, -1e8})}});
  CHECK(cancelling.allows({0}));
  CHECK(cancelling.allows({1}));
  CHECK(!cancelling.allows({100}));
  const Expected tenths(total, {{"a", floats(Values(100'000, 0.1))}});
  CHECK(tenths.allows({10000.01}));
  // What adding them in order gives.
  CHECK(!tenths.allows({9998.557}));
}

TEST_CASE("rounding: a stable recurrence keeps narrow bounds, and a chaotic one has none") {
  Values signal(3000);
  for (size_t i = 0; i < signal.size(); i++) signal[i] = std::sin(static_cast<double>(i * i));
  const auto iterate = [&](const std::string &step) {
    return Expected("pipeline p(inout d: f32[N]) { for i in 2..N { d[i] = " + step + "; } }",
                    {{"d", floats(signal)}});
  };
  CHECK(iterate("d[i] + 1.6 * d[i - 1] - 0.7 * d[i - 2]").widest() < 0.01);
  CHECK(iterate("1.0 - 1.9 * d[i - 1] * d[i - 1]").widest() > 2);
}

}  // namespace sluice::testing
