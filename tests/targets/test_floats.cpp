// The values that the language promises of floats, on ref and on every target.
#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

using Values = std::vector<double>;
using Outputs = std::map<std::string, Values>;

Tensor scalar_of(Type type, double value) { return tensor_of(type, {}, {value}); }

Tensor filled(Type type, const Shape &shape, double value) {
  Tensor tensor(type, shape);
  const Scalar element = scalar_from_real(type, value);
  for (int64_t i = 0, size = tensor.size(); i < size; i++) tensor.set(i, element);
  return tensor;
}

/// `place` is a target or "ref".
Outputs outputs_on(const std::string &place, const Compilation &compilation,
                   const std::map<std::string, Tensor> &inputs) {
  const Call call = make_call(compilation.pipeline(), inputs);
  const std::vector<Tensor> arguments =
      place == "ref" ? run_reference(compilation.as_written(), call)
                     : Generated(compilation, place).build().run({{&call}})[0].arguments;
  Outputs outputs;
  for (const auto &[parameter, tensor] : llvm::zip(compilation.pipeline().parameters, arguments)) {
    if (parameter.is_output) outputs[parameter.name] = values_of(tensor);
  }
  return outputs;
}

void check_everywhere(const std::string &source, const std::map<std::string, Tensor> &inputs,
                      const std::function<void(Outputs)> &check) {
  const Compilation compilation = compile_text(source);
  for (const std::string place : {"ref", "c", "cuda", "opencl", "hvx"}) {
    INFO(place);
    check(outputs_on(place, compilation, inputs));
  }
}

double worst_error(const Values &values, double exact) {
  double worst = 0;
  for (const double value : values) worst = std::max(worst, std::abs(value / exact - 1));
  return std::ranges::any_of(values, [](double value) { return std::isnan(value); }) ? NAN : worst;
}

void check_long_sums(const std::string &place, int64_t rows, int64_t columns) {
  const Compilation compilation = compile_text(R"(
      fn repeated(v: f32, n: i32) -> f32 { return sum(i in 0..n: v); }
      pipeline p(a: f32[N], tall: f32[M, 70] border clamp, frames: f32[M, 2, 9] border clamp,
                 s: u8[H, W], out total: f32, out mean: f32, out columns: f32[70],
                 out products: f32[7, 70], out smoothed: f32[2, 9], out strided: f32[2],
                 out called: f32[2]) {
        require N >= 2;
        total = sum(i in 0..N: a[i]);
        mean = sum(y in 0..H, x in 0..W: f32(s[y, x])) / (f32(H) * f32(W));
        columns[x] = sum(y in 0..M: tall[y, x]);
        products[j, x] = sum(y in 0..M: tall[y, j] * tall[y, x]);
        smoothed[y, x] = sum(t in 0..M, i in -1..2: frames[t, y, x + i]);
        strided[j] = sum(i in j..N step 2: a[i]);
        called[j] = repeated(a[j], M);
      })");
  const int64_t count = rows * columns;
  const int64_t height = count / 200;
  const double tenth = 0.1F;
  Outputs outputs = outputs_on(place, compilation,
                               {{"a", filled(Type::F32, {count}, tenth)},
                                {"tall", filled(Type::F32, {height, 70}, tenth)},
                                {"frames", filled(Type::F32, {height, 2, 9}, tenth)},
                                {"s", filled(Type::U8, {rows, columns}, 200)}});
  const double down = tenth * static_cast<double>(height);
  CHECK(worst_error(outputs["total"], tenth * static_cast<double>(count)) < 1e-6);
  CHECK(worst_error(outputs["mean"], 200) < 1e-6);
  CHECK(worst_error(outputs["columns"], down) < 1e-6);
  CHECK(worst_error(outputs["products"], down * tenth) < 2e-5);
  CHECK(worst_error(outputs["smoothed"], 3 * down) < 1e-6);
  CHECK(worst_error(outputs["strided"], tenth * static_cast<double>(count) / 2) < 1e-6);
  CHECK(worst_error(outputs["called"], down) < 1e-6);
}

}  // namespace

TEST_CASE("a float with no width is as exact as what it meets") {
  check_everywhere(
      R"(const root = sqrt(3.0);
      fn fall(t: f64) -> f64 { let g = 9.81; let half = g / 2; return half * t * t; }
      pipeline copy(from: f64[2], out to: f64[2]) { to = from; }
      pipeline p(x: f64, n: i32, out wide: f64[9], out narrow: f64[4], out whole: i32,
                 out ramp: f64[2], out passed: f64[2]) {
        let g = 9.81;
        let large = 1e300 / n;
        let fixed: f32 = 9.81;
        let w[i] = 0.1 * i + g;
        cached let steps[i: 2] = (i + 1) / 3.0;
        wide[0] = g * x;
        wide[1] = 1.0 / n * x;
        wide[2] = sqrt(2.0) * x;
        wide[3] = root;
        wide[4] = fall(x);
        wide[5] = large * x;
        wide[6] = sum(i in 0..2: w[i]) * x;
        wide[7] = f64(clamp(0.1 * n, 0.2, 0.9));
        wide[8] = (n > 3 ? g / n : 0.3) + x;
        narrow[0] = f32(g) * x;
        narrow[1] = fixed * x;
        narrow[2] = g * f32(x);
        narrow[3] = f32(1.0 / n) * x;
        whole = i32(16777217 * (n - 6) * 1.0);
        ramp = steps;
        copy(steps, passed);
      })",
      {{"x", scalar_of(Type::F64, 1)}, {"n", scalar_of(Type::I32, 7)}}, [](Outputs outputs) {
        const Values exact{9.81,      1.0 / 7,           std::sqrt(2.0), std::sqrt(3.0), 9.81 / 2,
                           1e300 / 7, 9.81 + 0.1 + 9.81, 0.1 * 7,        9.81 / 7 + 1};
        for (const auto &[value, expected] : llvm::zip(outputs["wide"], exact))
          CHECK(worst_error({value}, expected) < 1e-15);
        CHECK(outputs["narrow"] == Values{9.81F, 9.81F, 9.81F, 1.0F / 7});
        CHECK(outputs["whole"] == Values{16777216});
        CHECK(outputs["ramp"] == Values{1.0 / 3, 2.0 / 3});
        CHECK(outputs["passed"] == outputs["ramp"]);
      });
}

TEST_CASE("a float with no width is built only at the widths that are used") {
  const auto widths_of_g = [](const std::string &statements) {
    const Compilation compilation = compile_text(
        "pipeline p(n: i32, out a: f32, out b: f64) { let g = 0.1 * n; " + statements + " }");
    std::vector<Type> widths;
    for (const ArrayId id : definitions_in(compilation.pipeline().body)) {
      const Array &array = compilation.as_written()[id];
      if (array.name == "g") widths.push_back(array.type);
    }
    return widths;
  };
  CHECK(widths_of_g("a = g;") == std::vector{Type::F32});
  CHECK(widths_of_g("b = g;") == std::vector{Type::F64});
  CHECK(widths_of_g("a = g; b = g;") == std::vector{Type::F32, Type::F64});
  CHECK(has(error_in("pipeline p(n: i32, out a: f32) {\nlet g = 1e300 * n;\na = g; }"),
            "2:9: error: this value does not fit f32"));
}

TEST_CASE("a stage has one value at a point wherever it is computed") {
  check_everywhere(
      R"(fn scaled(v: f32, by: f32) -> f32 { return v * by; }
      pipeline p(a: f32[N] border clamp, flat: f32[64] border clamp, scale: f32, out e: f32[N],
                 out f: f32[N], out slope: f32[64], out fraction: f32[N], out g: f32[N, 2]) {
        let s[x] = a[x] * scale;
        let top = max(x in 0..N: s[x]);
        e[x] = exp(s[x] - top);
        let called[x] = scaled(a[x], scale);
        let best = max(x in 0..N: called[x]);
        f[x] = exp(called[x] - best);
        let spread[x] = a[x] * scale + a[x];
        let most = max(x in 0..N: spread[x]);
        g[x, k] = exp(spread[x] - most);
        let level[x] = flat[x] * scale;
        slope[x] = level[x + 1] - level[x];
        let position[x] = a[x] * (scale + 4096);
        fraction[x] = position[x] - floor(position[x]);
      })",
      {{"a", tensor_of(Type::F32, {2}, {0.7, 0.1})},
       {"flat", filled(Type::F32, {64}, 0.7)},
       {"scale", scalar_of(Type::F32, 1e10)}},
      [](Outputs outputs) {
        CHECK(outputs["e"] == Values{1, 0});
        CHECK(outputs["f"] == Values{1, 0});
        CHECK(outputs["g"] == Values{1, 1, 0, 0});
        CHECK(outputs["slope"] == Values(64, 0));
        CHECK(outputs["fraction"] == Values{0, 0});
      });
}

TEST_CASE("a float sum that two kernels read is computed once") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: f32[H, W], out b: f32[H, W], out c: f32[H]) {
        let total[y] = sum(x in 0..W: a[y, x]);
        b[y, x] = a[y, x] / total[y];
        let top = max(y in 0..H: total[y]);
        c[y] = total[y] - top;
      })");
  for (const Target &each : targets) {
    const Module module = compilation.lower(each);
    int places = 0;
    for (const Group &group : module.pipelines[0].plan.groups) {
      places += llvm::any_of(group.placements, [&](const Placement &placement) {
        return module.program[placement.array].name == "total";
      });
    }
    CHECK_MESSAGE(places == 1, each.name);
  }
}

TEST_CASE("the extreme of only NaNs is NaN and of nothing is an infinity") {
  check_everywhere(
      R"(pipeline p(a: f32[2], b: f32[N] border clamp, none: i32, out nans: f32[4],
                 out window: f32[N], out empty: f32[3], out mixed: f32) {
        nans[0] = max(x in 0..2: a[x]);
        nans[1] = min(x in 0..N: b[x]);
        nans[2] = max(j in 0..2, x in 0..j: b[x]);
        nans[3] = max(f16(b[0]), max(x in 0..N: f16(b[x])));
        window[x] = max(i in -20..21: b[x + i]);
        empty[0] = max(x in 0..none: b[x]);
        empty[1] = min(j in 0..2, x in 0..j * none: b[x]);
        empty[2] = max(x in 3..3: b[x]);
        mixed = max(x in 0..N: x == 7 ? -2.0 : b[x]);
      })",
      {{"a", filled(Type::F32, {2}, NAN)},
       {"b", filled(Type::F32, {300}, NAN)},
       {"none", scalar_of(Type::I32, 0)}},
      [](Outputs outputs) {
        const auto is_nan = [](double value) { return std::isnan(value); };
        CHECK(std::ranges::all_of(outputs["nans"], is_nan));
        CHECK(std::ranges::all_of(outputs["window"], is_nan));
        CHECK(outputs["empty"] == Values{-HUGE_VAL, HUGE_VAL, -HUGE_VAL});
        CHECK(outputs["mixed"] == Values{-2});
      });
}

TEST_CASE("a sum starts from plus zero and keeps an infinity") {
  check_everywhere(
      R"(pipeline p(a: f32[N] border clamp, b: f32[M], out r: f32[N], out s: f32[N, N],
                 out t: f32[N], out far: f32[2]) {
        r[i] = 1.0 / sum(k in 0..3: a[i + k]);
        s[y, x] = 1.0 / sum(j in 0..3, i in 0..3: 0.3 * a[y + j] * abs(a[x + i]));
        t[i] = 1.0 / sum(k in 0..21: a[i + k]);
        far[j] = sum(i in j..M: i == 5 ? 1.0 / a[0] : b[i]);
      })",
      {{"a", filled(Type::F32, {1}, -0.0)}, {"b", filled(Type::F32, {700}, 1)}},
      [](Outputs outputs) {
        for (const char *name : {"r", "s", "t"}) CHECK(outputs[name] == Values{HUGE_VAL});
        CHECK(outputs["far"] == Values{-HUGE_VAL, -HUGE_VAL});
      });
}

TEST_CASE("long sums are accurate on c") { check_long_sums("c", 3000, 4000); }
TEST_CASE("long sums are accurate on cuda") { check_long_sums("cuda", 500, 2000); }
TEST_CASE("long sums are accurate on opencl") { check_long_sums("opencl", 3000, 4000); }
TEST_CASE("long sums are accurate on hvx") { check_long_sums("hvx", 500, 2000); }

}  // namespace sluice::testing
