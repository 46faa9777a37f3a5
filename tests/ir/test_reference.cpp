// `ref` against values that come from the language's definition, or from plain loops.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "driver/arrays/array_files.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

using Values = std::vector<double>;

Tensor last_output(const Compilation &compilation, const std::map<std::string, Tensor> &inputs) {
  return run_reference(compilation.as_written(), make_call(compilation.pipeline(), inputs)).back();
}

struct Expected {
  std::string expression;
  std::string type;
  std::string value;
};

/// Each expression may use these scalars, so that it is computed when it runs and not folded.
void check_values(const std::vector<Expected> &cases) {
  const std::map<std::string, Tensor> inputs{{"seven", tensor_of(Type::I32, {}, {7})},
                                             {"zero", tensor_of(Type::I32, {}, {0})},
                                             {"lowest", tensor_of(Type::I32, {}, {-2147483648.0})},
                                             {"byte", tensor_of(Type::U8, {}, {200})},
                                             {"word", tensor_of(Type::U32, {}, {4000000000.0})},
                                             {"one", tensor_of(Type::F32, {}, {1})}};
  for (const auto &[expression, type, value] : cases) {
    const Compilation compilation =
        compile_text(fmt::format("const big = 1 << 40; const taps: i8[2, 2] border mirror = [[1, "
                                 "2], [3, twice(2) > 3 ? 4 : 0]];\n"
                                 "fn twice(v: i32) -> i32 {{ let sum = v + v; return sum; }}\n"
                                 "pipeline p(seven: i32, zero: i32, lowest: i32, byte: u8, word: "
                                 "u32, one: f32, out d: {}) {{ let e = {}; d = e; }}",
                                 type, expression));
    const Tensor result = last_output(compilation, inputs);
    INFO(expression);
    CHECK(to_string(result.type, result.get(0)) == value);
    const Program &program = compilation.as_written();
    CHECK(name_of(program[definitions_in(program.pipelines[0].body)[1]].type) == type);
  }
}

/// An image with a clamped border.
auto clamped(const Tensor &image, int64_t channel = 0) {
  return [&image, channel](int64_t y, int64_t x) {
    const int64_t pixel = std::clamp<int64_t>(y, 0, image.shape[0] - 1) * image.shape[1] +
                          std::clamp<int64_t>(x, 0, image.shape[1] - 1);
    return static_cast<double>(
        image.get(image.shape.size() == 3 ? 3 * pixel + channel : pixel).integer);
  };
}

double correlate(const auto &image, int64_t y, int64_t x, const Values &down,
                 const Values &across) {
  double sum = 0;
  const int64_t radius = std::ssize(down) / 2;
  for (int64_t j = -radius; j <= radius; j++) {
    for (int64_t i = -radius; i <= radius; i++)
      sum += down[static_cast<size_t>(j + radius)] * across[static_cast<size_t>(i + radius)] *
             image(y + j, x + i);
  }
  return sum;
}

double largest_error(const Tensor &result, const auto &expected) {
  const Values values = values_of(result);
  double largest = 0;
  for (int64_t i = 0; i < result.size(); i++)
    largest = std::max(largest, std::abs(values[static_cast<size_t>(i)] -
                                         expected(i / result.shape[1], i % result.shape[1])));
  return largest;
}

}  // namespace

TEST_CASE("ref follows the integer rules") {
  check_values({
      {"-seven / 2", "i32", "-4"},
      {"seven / -2", "i32", "-4"},
      {"-seven % 3", "i32", "2"},
      {"seven % -3", "i32", "-2"},
      {"seven / zero", "i32", "0"},
      {"seven % zero", "i32", "0"},
      {"lowest / -1", "i32", "-2147483648"},
      {"lowest - 1", "i32", "2147483647"},
      {"abs(lowest)", "i32", "-2147483648"},
      {"seven << 33", "i32", "14"},
      {"-seven >> 1", "i32", "-4"},
      {"1 << -seven", "i32", "33554432"},
      {"byte + byte", "i32", "400"},
      {"~byte", "i32", "-201"},
      {"word + word", "u32", "3705032704"},
      {"word / byte", "u32", "20000000"},
      {"i64(seven) * big", "i64", "7696581394432"},
      {"u64(-seven)", "u64", "18446744073709551609"},
      {"big / (big >> 3)", "i32", "8"},
      {"u8(byte + 100)", "u8", "44"},
      {"sat_u8(byte + 100)", "u8", "255"},
      {"i8(byte)", "i8", "-56"},
      {"sat_i8(byte)", "i8", "127"},
      {"sat_u32(-seven)", "u32", "0"},
      {"min(byte, 9)", "u8", "9"},
      {"max(byte, 300)", "i32", "300"},
      {"clamp(byte, 9, 3)", "u8", "3"},
      {"seven > 0 ? byte : 1", "u8", "200"},
      {"byte * (seven > 0 ? 1 : 0)", "i32", "200"},
      {"absdiff(seven, byte)", "i32", "193"},
      {"popcount(-seven)", "i32", "30"},
      {"clz(byte)", "i32", "24"},
      {"clz(i64(zero))", "i64", "64"},
      {"bool(seven) && !bool(zero)", "bool", "true"},
      {"2 + 3 * seven << 1 & 0xF | 64", "i32", "78"},
      {"twice(twice(seven))", "i32", "28"},
      {"taps[-1, seven]", "i8", "4"},
  });
}

TEST_CASE("ref follows the float rules") {
  check_values({
      {"seven * 0.5", "f32", "3.5"},
      {"1 / 2 + one", "f32", "1.0"},
      {"one + 1e-8", "f32", "1.0"},
      {"f64(one) + 1e-8", "f64", "1.00000001"},
      {"round(2.5 * one)", "f32", "2.0"},
      {"round(3.5 * one)", "f32", "4.0"},
      {"floor(-0.5 * one)", "f32", "-1.0"},
      {"i32(-2.9 * one)", "i32", "-2"},
      {"u8(300 * one)", "u8", "255"},
      {"u8(-one)", "u8", "0"},
      {"i32(sqrt(-one))", "i32", "0"},
      {"i64(one / zero)", "i64", "9223372036854775807"},
      {"min(sqrt(-one), 2)", "f32", "2.0"},
      {"max(3, sqrt(-one))", "f32", "3.0"},
      {"f32(16777217 + zero)", "f32", "16777216.0"},
      {"f16(2049 * one)", "f16", "2048.0"},
      {"f16(2051 * one)", "f16", "2052.0"},
      {"f16(65520 * one)", "f16", "inf"},
      {"f16(one) + f16(one)", "f32", "2.0"},
      {"sqrt(seven + 2)", "f32", "3.0"},
      {"lerp(2, 4, 0.25 * one)", "f32", "2.5"},
      {"pow(2 * one, 10)", "f32", "1024.0"},
      {"isnan(log(-one))", "bool", "true"},
      {"fma(4097 * one, 4097, -16785408)", "f32", "1.0"},
  });
}

TEST_CASE("ref follows the reduction rules") {
  check_values({
      {"sum(i in 0..3: byte)", "i32", "600"},
      {"max(i in 0..3: byte)", "u8", "200"},
      {"prod(i in 1..8 step 3: i + zero)", "i32", "28"},
      {"sum(j in 0..2, i in 0..2: taps[j, i] * (j + 1))", "i32", "17"},
      {"sum(i in 3..0: seven)", "i32", "0"},
      {"prod(i in 0..0: one)", "f32", "1.0"},
      {"min(i in 0..0: byte)", "u8", "255"},
      {"max(i in 0..0: one)", "f32", "-inf"},
      {"all(i in 0..0: false)", "bool", "true"},
      {"any(i in 0..9: i == seven)", "bool", "true"},
      {"argmin(i in 2..9: (i + zero) % 3)", "i32", "3"},
      {"argmax(i in 5..5: i)", "i32", "5"},
      {"argmax(i in 1..4: sqrt((i - 2) * one))", "i32", "3"},
      {"argmin(i in 1..4: sqrt(-one))", "i32", "1"},
  });
}

TEST_CASE("ref follows the table of borders") {
  const std::map<std::string, Values> borders{{"clamp", {1, 1, 1, 2, 3, 4, 4, 4}},
                                              {"mirror", {3, 2, 1, 2, 3, 4, 3, 2}},
                                              {"reflect", {2, 1, 1, 2, 3, 4, 4, 3}},
                                              {"wrap", {3, 4, 1, 2, 3, 4, 1, 2}},
                                              {"constant(9)", {9, 9, 1, 2, 3, 4, 9, 9}}};
  const auto read_with = [](const std::string &border, const std::string &index) {
    const Compilation compilation = compile_text(fmt::format(
        "pipeline p(a: u8[N] border {}, out d: u8[8]) {{ d[i] = a[{}]; }}", border, index));
    return values_of(last_output(compilation, {{"a", tensor_of(Type::U8, {4}, {1, 2, 3, 4})}}));
  };
  for (const auto &[border, expected] : borders)
    CHECK_MESSAGE(read_with(border, "i - 2") == expected, border);
  // 24 is a multiple of every period.
  for (const char *border : {"mirror", "reflect", "wrap"}) {
    CHECK(read_with(border, "i - 2 - 24 * 1000000") == borders.at(border));
    CHECK(read_with(border, "i64(i) - 2 + (24 << 40)") == borders.at(border));
  }
}

TEST_CASE("ref treats arrays as values") {
  const Compilation compilation = compile_text(R"(
    pipeline p(a: i32[N], out d: i32[N] border constant(50)) {
      d += a;
      let before[i] = d[i];
      d[i] = d[i - 1];
      d[i] -= before[i];
      d max= -2;
    })");
  CHECK(values_of(last_output(compilation, {{"a", tensor_of(Type::I32, {4}, {1, 2, 7, 3})}})) ==
        Values{49, -1, -2, 4});
}

TEST_CASE("ref agrees with direct convolution on a photograph") {
  const Tensor camera = read_array(project_file("examples/images/camera.png"), 2);
  const auto image = clamped(camera);
  const auto error_of = [&](const std::string &name, const auto &expected) {
    return largest_error(last_output(example(name), {{"src", camera}}), expected);
  };
  CHECK(error_of("blur", [&](int64_t y, int64_t x) {
          return std::floor(correlate(image, y, x, {1, 1, 1}, {1, 1, 1}) / 9);
        }) == 0);
  CHECK(error_of("gaussian5", [&](int64_t y, int64_t x) {
          return std::floor(correlate(image, y, x, {1, 4, 6, 4, 1}, {1, 4, 6, 4, 1}) / 256 + 0.5);
        }) == 0);
  CHECK(error_of("sobel", [&](int64_t y, int64_t x) {
          return std::min(std::abs(correlate(image, y, x, {-1, 0, 1}, {1, 2, 1})) +
                              std::abs(correlate(image, y, x, {1, 2, 1}, {-1, 0, 1})),
                          255.0);
        }) == 0);
}

TEST_CASE("ref agrees with the Harris response worked out in doubles") {
  const Tensor rgb = random_bytes({23, 31, 3});
  const auto gray = [&](int64_t y, int64_t x) {
    return (0.299 * clamped(rgb, 0)(y, x) + 0.587 * clamped(rgb, 1)(y, x) +
            0.114 * clamped(rgb, 2)(y, x)) /
           255;
  };
  const auto gx = [&](int64_t y, int64_t x) {
    return correlate(gray, y, x, {1, 2, 1}, {-1, 0, 1});
  };
  const auto gy = [&](int64_t y, int64_t x) {
    return correlate(gray, y, x, {-1, 0, 1}, {1, 2, 1});
  };
  const auto response = [&](int64_t y, int64_t x) {
    const auto window = [&](const auto &a, const auto &b) {
      return correlate([&](int64_t j, int64_t i) { return a(j, i) * b(j, i); }, y, x, {1, 1, 1},
                       {1, 1, 1});
    };
    return window(gx, gx) * window(gy, gy) - std::pow(window(gx, gy), 2) -
           0.04 * std::pow(window(gx, gx) + window(gy, gy), 2);
  };
  CHECK(std::abs(response(9, 9)) > 1);
  CHECK(largest_error(last_output(example("harris"), {{"rgb", rgb}}), response) < 1e-3);
}

TEST_CASE("ref's float sums are accurate, and under --strict-fp keep their order and width") {
  const auto sum_of = [](Type type, int64_t count, double term, bool is_strict) {
    const std::string source = fmt::format(
        "pipeline p(v: {}, n: i32, out d: f64) {{ d = sum(i in 0..n: v); }}", name_of(type));
    return values_of(
        last_output(compile_text(source, is_strict),
                    {{"v", tensor_of(type, {}, {term})},
                     {"n", tensor_of(Type::I32, {}, {static_cast<double>(count)})}}))[0];
  };
  CHECK(sum_of(Type::F32, 1'000'000, 200, false) == 2e8);
  CHECK(sum_of(Type::F32, 1'000'000, 0.1, false) == 1e5);
  CHECK(sum_of(Type::F32, 1'000'000, 0.1, true) == 100958.34375);
  CHECK(sum_of(Type::F64, 1'000'000, 0.1, false) == 1e5);
  CHECK(sum_of(Type::F64, 1'000'000, 0.1, true) == 100000.00000133288);
  CHECK(sum_of(Type::F64, 3, HUGE_VAL, false) == HUGE_VAL);
}

TEST_CASE("ref computes each point of a stage once") {
  // Computed afresh at each use, this would take 3^40 steps.
  std::string source = "pipeline p(a: u64[N] border wrap, out d: u64[N]) {\nlet s0[i] = a[i];\n";
  for (int i = 1; i <= 40; i++)
    source += fmt::format("let s{0}[i] = s{1}[i - 1] + s{1}[i] + s{1}[i + 1];\n", i, i - 1);
  const Tensor result = last_output(compile_text(source + "d[i] = s40[i]; }"),
                                    {{"a", tensor_of(Type::U64, {2}, {1, 1})}});
  CHECK(to_string(Type::U64, result.get(1)) == "12157665459056928801");
}

}  // namespace sluice::testing
