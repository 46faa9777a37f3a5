// The shapes of kernel that only plain C has, and the applications.
#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include <cmath>
#include <limits>

#include "driver/verify/samples.h"
#include "tests/random/windows.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

Compilation application(const std::string &name) { return example("applications/" + name); }

/// The code has `part`, and gives the results of `ref`.
void check_shape(const std::string &text, const std::string &part) {
  INFO(text);
  const Compilation compilation = compile_text(text);
  CHECK(has(Generated(compilation, "c").files[0].text, part));
  CHECK(difference_on(compilation, "c") == "");
}

void check_applications(std::string_view target_name) {
  for (const std::string &path : programs_in("examples/applications"))
    CHECK_MESSAGE(difference_on(Compilation(read_source(path)), target_name) == "", path);
}

/// Each builds with no warning, and gives the results of `ref`.
void check_random_windows(uint64_t first, uint64_t count) {
  for (uint64_t seed = first; seed < first + count; seed++) {
    const std::string source = random_windows(seed);
    INFO("seed ", seed, ":\n", source);
    const Compilation compilation = compile_text(source);
    const TemporaryFolder folder;
    const Generated generated(compilation, "c");
    generated.write_to(folder);
    for (const std::string compiler : {"gcc", "clang-19"})
      require_success(Command{find_tool(compiler, compiler), "-fsyntax-only",
                              folder / generated.files[0].name} +
                      strict_warnings());
    CHECK(difference_on(compilation, "c") == "");
  }
}

/// The greatest error of `function` on `c`, in units of the last place.
double worst_error(const std::string &function, const std::vector<double> &arguments,
                   double (*exact)(double)) {
  const Compilation compilation = compile_text(
      fmt::format("pipeline p(a: f32[N], out d: f32[N]) {{ d[i] = {}(a[i]); }}", function));
  const Tensor input = tensor_of(Type::F32, {std::ssize(arguments)}, arguments);
  const Call call = make_call(compilation.pipeline(), {{"a", input}});
  const std::vector<double> results =
      values_of(Generated(compilation, "c").build().run({{&call}})[0].arguments[1]);
  double worst = 0;
  size_t i = 0;
  for (const double argument : values_of(input)) {
    const double actual = results[i++];
    const double expected = exact(argument);
    const auto rounded = static_cast<float>(expected);
    if (actual == rounded || (std::isnan(actual) && std::isnan(expected))) continue;
    const float place = std::nextafter(std::abs(rounded), HUGE_VALF) - std::abs(rounded);
    const double error = std::abs(actual - expected) / place;
    worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
  }
  return worst;
}

}  // namespace

TEST_CASE("the applications fuse on c") {
  for (const auto &[name, kernels] : {std::pair<std::string, size_t>{"unsharp", 1},
                                      {"camera", 2},
                                      {"nl_means", 1},
                                      {"max_filter", 1},
                                      {"iir_blur", 2},
                                      {"conv_layer", 1},
                                      {"softmax", 1},
                                      {"stereo", 1},
                                      {"motion_mask", 1},
                                      {"sauvola", 1},
                                      {"laplacian", 14}})
    CHECK_MESSAGE(plan_of(application(name), "c")["kernels"].size() == kernels, name);
  CHECK(placement_of(plan_of(application("camera"), "c"), "clipped") == "staged");
}

TEST_CASE("a few applications match ref on c") {
  for (const std::string name : {"camera", "iir_blur", "softmax"})
    CHECK_MESSAGE(difference_on(application(name), "c") == "", name);
}

TEST_CASE("long windows share their runs") {
  check_shape(R"(pipeline p(a: i16[H, W] border mirror, out d: i32[H, W]) {
      d[y, x] = sum(j in -9..12, i in 0..19: a[y + j, x + i]); })",
              "d_sum16");
  check_shape(R"(pipeline p(a: f32[N] border constant(2.0), out d: f32[N]) {
      d[x] = min(i in -40..31: a[x + i]); })",
              "d_min64");
}

TEST_CASE("a window's columns are a stage, unless its terms depend on where they are in it") {
  const auto program = [](const std::string &term) {
    return fmt::format(
        "pipeline p(a: f32[H, W, 3] border mirror, w: f32[5], out d: f32[H, W, 3]) "
        "{{ d[y, x, c] = sum(j in -2..3, i in -1..4: {}); }}",
        term);
  };
  const auto is_separated = [](const Compilation &compilation) {
    return placement_of(plan_of(compilation, "c"), "d_column") != "absent";
  };
  for (const auto &[term, separates] : {std::pair<std::string, bool>{"a[y + j, x + i, c]", true},
                                        {"w[j + 2] * a[y, 2 * (x + i) + j, c]", true},
                                        {"w[j + 2] * w[i + 1] * a[y + j, x + i, c]", false},
                                        {"a[y + j, x + i, c] * a[y, x, c]", false},
                                        {"a[y - j, x - i, c]", false}}) {
    INFO(term);
    const Compilation compilation = compile_text(program(term));
    CHECK(is_separated(compilation) == separates);
    CHECK(difference_on(compilation, "c") == "");
  }
  CHECK_FALSE(is_separated(compile_text(program("a[y + j, x + i, c]"), true)));
}

TEST_CASE("stages share a loop only if they share reads, and none reads another's neighbours") {
  const auto loops_in = [](const std::string &second) {
    const Compilation compilation = compile_text(fmt::format(
        R"(pipeline p(a: f32[H, W] border clamp, b: f32[H, W] border wrap, out d: f32[H, W]) {{
          let s[y, x] = a[y, x - 1] + a[y, x] * a[y, x + 1];
          let t[y, x] = {};
          d[y, x] = s[y - 1, x - 1] * t[y - 1, x + 1] + s[y, x] + t[y, x] +
                    s[y + 1, x + 1] * t[y + 1, x - 1];
        }}
        schedule p {{ stage s; stage t; }})",
        second));
    CHECK_MESSAGE(difference_on(compilation, "c") == "", second);
    return llvm::StringRef(Generated(compilation, "c").files[0].text).count("SL_VECTORIZE_BY");
  };
  CHECK(loops_in("a[y, x] - b[y, x + 2]") == 2);
  CHECK(loops_in("s[y, x] * b[y, x]") == 2);
  CHECK(loops_in("b[y, x] * b[y, x + 2]") == 3);
  CHECK(loops_in("s[y, x + 1] * a[y, x]") == 3);
}

TEST_CASE("a stage joins a later loop, unless one between them reads it") {
  const auto loops_in = [](const std::string &between) {
    const Compilation compilation = compile_text(fmt::format(
        R"(pipeline p(a: f32[H, W] border clamp, b: f32[H, W] border clamp, out d: f32[H, W]) {{
          let s[y, x] = a[y, x] * a[y + 1, x];
          let m[y, x] = {};
          let t[y, x] = a[y, x] - a[y + 1, x];
          d[y, x] = s[y, x - 1] * s[y, x + 1] + m[y, x] + t[y, x - 1] * t[y, x + 1];
        }}
        schedule p {{ stage s; stage m; stage t; }})",
        between));
    CHECK_MESSAGE(difference_on(compilation, "c") == "", between);
    return llvm::StringRef(Generated(compilation, "c").files[0].text).count("SL_VECTORIZE_BY");
  };
  CHECK(loops_in("b[y, x] * b[y, x + 1]") == 3);
  CHECK(loops_in("s[y, x] * s[y, x + 1]") == 4);
}

TEST_CASE("what a point's channels share is computed once, with no line buffer") {
  CHECK(placement_of(plan_of(application("unsharp"), "c"), "gain") == "inlined");
}

TEST_CASE("stages that are read in blocks are staged, and no further than the last block") {
  const std::string text = R"(
      pipeline p(a: u8[H, W], k: i8[8, 8], out d: i32[H / 8 * 8, W / 8 * 8]) {
        let across[y, x] = sum(i in 0..8: k[x % 8, i] * a[y, x / 8 * 8 + i]);
        let down[y, x] = sum(j in 0..8: k[y % 8, j] * across[y / 8 * 8 + j, x]) >> 4;
        d[y, x] = sum(i in 0..8: k[i, x % 8] * down[y, x / 8 * 8 + i]); })";
  CHECK(plan_of(compile_text(text), "c")["kernels"].size() == 1);
  const ScopedVariable compiler("CC", "gcc -fsanitize=address");
  check_shape(text, "k_by_lane");
}

TEST_CASE("a search through stencils of stages goes around the tile") {
  for (const std::string search :
       {"argmin(k in 0..9: cost[k, y, x])", "argmax(k in -3..min(W, 5): cost[k, y, x] / 64)",
        "argmin(k in 0..7: sqrt(f32(cost[k, y, x] - 300))) + min(k in 0..7: cost[k, y, x])"}) {
    check_shape(fmt::format(R"(pipeline p(a: u8[H, W] border mirror, out d: i32[H, W]) {{
        let gap[k, y, x] = absdiff(a[y, x], a[y, x - k]);
        let cost[k, y, x] = sum(j in -1..2, i in -1..2: gap[k, y + j, x + i]);
        d[y, x] = {}; }})",
                            search),
                "d_best");
  }
}

TEST_CASE("a shift that is the same along a row leaves the border to the edges") {
  check_shape(R"(pipeline p(a: u8[H, W] border clamp, out d: u8[H, W]) {
      d[y, x] = a[y, x - y]; })",
              "= a_row[x - y];");
}

TEST_CASE("nested choices of narrow values are made without branches") {
  const std::string program = R"(pipeline p(a: u8[H, W] border wrap, out d: i16[H, W]) {
      let slope[y, x] = a[y, x + 1] - a[y, x - 1];
      d[y, x] = i16(3 * slope[y, x] < -40 ? -a[y, x] : slope[y, x] > 9 ? a[y + 1, x] : slope[y, x]); })";
  check_shape(program, "sl_choose_i16(");
  check_shape(program, "const int16_t slope");
  check_shape(R"(pipeline p(a: u8[H, W] border wrap, out d: u8[H, W]) {
      d[y, x] = a[y, x] < 30 || (a[y, x] > 99 && a[y, x + 1] > 70) ? 1 : 0; })",
              ") & (");
}

TEST_CASE("a border is left out of a flip or a reduction only if it cannot apply") {
  const auto has_border = [](const std::string &value) {
    const Compilation compilation = compile_text(fmt::format(
        "pipeline p(a: u8[H, W] border clamp, out d: i32[H, W]) {{ d[y, x] = {}; }}", value));
    CHECK_MESSAGE(difference_on(compilation, "c") == "", value);
    return has(Generated(compilation, "c").files[0].text, "sl_clamp_index(");
  };
  CHECK_FALSE(has_border("a[H - 1 - y, W - 1 - x] + sum(i in 1..W: a[y, i] * a[y, i - 1])"));
  for (const std::string value : {"a[y, W - x]", "a[y, W - 2 - x]", "sum(i in 0..W: a[y, i + 1])",
                                  "sum(i in 0..W: a[y, i - 1])"})
    CHECK_MESSAGE(has_border(value), value);
}

TEST_CASE("a transpose goes in narrow strips") {
  check_shape("pipeline p(a: u8[H, W], out d: u8[W, H]) { d[x, y] = a[y, x]; }",
              "256 rows by 32 columns");
}

TEST_CASE("columns go in pairs where their parity matters") {
  check_shape(R"(pipeline p(a: u8[H, W] border clamp, out d: u8[H, 2 * W + 1]) {
      let s[y, x] = a[y - 1, x] + a[y + 1, x];
      d[y, x] = u8((x + 1) % 2 == y % 2 ? s[y, (x - 3) / 2] : s[y, x / 2] + s[y, (x + 1) >> 1]); })",
              "pair");
}

TEST_CASE("reductions keep their totals in lanes or in blocks") {
  check_shape("pipeline p(a: f32[H, W], out d: f32[H]) { d[y] = max(x in 0..W: a[y, x]); }",
              "lane_max");
  check_shape(R"(pipeline p(a: i16[M, K], b: i16[K, N], out d: i32[M, N]) {
      d[y, x] = sum(k in 0..K: a[y, k] * b[k, x]); })",
              "totals[block_rows][block_columns]");
}

TEST_CASE("columns that share a quotient go in cells") {
  check_shape(R"(pipeline p(a: f32[H, (W + 7) / 8] border clamp, b: f32[H, W], out d: f32[H, W]) {
      d[y, x] = b[y, x] * lerp(a[y, x / 8], a[y, x / 8 + 1], f32(x % 8) / 8.0); })",
              "x_cell");
}

TEST_CASE("f16 is converted in runs, and a costly term is kept if its row fits") {
  const Compilation compilation = application("softmax");
  const Generated generated(compilation, "c");
  for (const std::string part : {"sl_floats_from_f16(", "sl_f16_from_floats(", "raised_row["})
    CHECK_MESSAGE(has(generated.files[0].text, part), part);
  Runner runner = generated.build();
  for (const int64_t width : {127, 129, 16384, 16385}) {
    std::vector<double> logits = values_of(random_bytes({2, width}));
    for (double &logit : logits) logit /= 32;
    const Call call =
        make_call(compilation.pipeline(), {{"src", tensor_of(Type::F16, {2, width}, logits)}});
    CHECK_MESSAGE(difference_in(compilation, runner, {call}) == "", width);
  }
}

TEST_CASE("blocks of totals are right with wide vectors and without") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: u8[M, K], b: u8[K, N], out d: i32[M, N]) {
        d[y, x] = sum(k in 0..K: a[y, k] * b[k, x]);
      })");
  const Call call = make_call(compilation.pipeline(),
                              {{"a", random_bytes({13, 9})}, {"b", random_bytes({9, 163})}});
  for (const std::string flag : {"-DSL_WIDE_VECTORS=0", "-DSL_WIDE_VECTORS=1"}) {
    const ScopedVariable compiler("CC", "clang-19 " + flag);
    Runner runner = Generated(compilation, "c").build();
    CHECK_MESSAGE(difference_in(compilation, runner, {call}) == "", flag);
  }
}

TEST_CASE("a loop of look-ups is marked, and one of plain reads is not") {
  const std::string head = "pipeline p(a: u8[H, W], t: u8[256], out d: u8[H, W]) { d[y, x] = ";
  check_shape(head + "t[a[y, x]]; }", "SL_LOOKS_UP");
  const Generated plain(compile_text(head + "u8(a[y, x] ^ t[7]); }"), "c");
  CHECK_FALSE(has(plain.files[0].text, "SL_LOOKS_UP"));
}

TEST_CASE("a scatter's short loops go outside the one over its owners") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: u8[H, W] border clamp, out d: i32[H, 4, W]) {
        d[v, z, u] = 0;
        d[v, a[v, u + tap] >> 6, u] += tap for v in 0..H, u in 0..W, tap in 0..5;
      })");
  const std::string code = Generated(compilation, "c").files[0].text;
  REQUIRE(has(code, "for (int32_t u = "));
  CHECK(code.find("for (int32_t tap = ") < code.find("for (int32_t u = "));
  CHECK(difference_on(compilation, "c") == "");
}

TEST_CASE("threads share a scatter through bins of their own") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: u8[H, W], out counts: i32[256]) {
        counts[v] = 1;
        counts[a[y, x]] += x for y in 0..H, x in 0..W;
      })");
  const Generated generated(compilation, "c");
  CHECK(has(generated.files[0].text, "SL_ONE_THREAD_AT_A_TIME"));
  Runner runner = generated.build();
  const Call call = make_call(compilation.pipeline(), {{"a", random_bytes({700, 500})}});
  CHECK(difference_in(compilation, runner, {call}) == "");
}

TEST_CASE("a row's index is read before the loop only if nothing guards it") {
  const auto reads_early = [](const std::string &value) {
    const Compilation compilation = compile_text(
        fmt::format("pipeline p(a: u8[H, W] border clamp, rows: i32[N], out d: i32[H, W]) {{ "
                    "d[y, x] = {}; }}",
                    value));
    return has(Generated(compilation, "c").files[0].text, "= &a[sl_clamp_index(rows[");
  };
  CHECK(reads_early("a[rows[y], x]"));
  CHECK_FALSE(reads_early("y < N ? sum(i in 0..W: a[rows[y], i]) + x : 0"));
}

TEST_CASE("exp and log on c are as close as their comments say") {
  std::vector<double> exponents{0, -HUGE_VAL, HUGE_VAL, std::numeric_limits<double>::quiet_NaN()};
  std::vector<double> positives = exponents;
  for (int step = -110'000; step < 95'000; step++) {
    exponents.push_back(step / 1000.0);
    positives.push_back(std::exp(step / 1000.0));
    positives.push_back(1 + step / 100'000.0);
  }
  CHECK(worst_error("exp", exponents, std::exp) <= 3);
  CHECK(worst_error("log", positives, std::log) <= 2);
}

TEST_CASE("a few random windows match ref on c") { check_random_windows(0, 4); }

TEST_SUITE("long") {
  TEST_CASE("random windows match ref on c") { check_random_windows(100, 80); }

  TEST_CASE("random windows match ref on c with Clang and its checks") {
    const ScopedVariable compiler(
        "CC", "clang-19 -fsanitize=address,undefined -fno-sanitize-recover=all");
    check_random_windows(200, 30);
  }

  TEST_CASE("the applications match ref on cuda") { check_applications("cuda"); }
  TEST_CASE("the applications match ref on opencl") { check_applications("opencl"); }
  TEST_CASE("the applications match ref on hvx") { check_applications("hvx"); }

  TEST_CASE("the applications match ref on c under sanitizers") {
    const ScopedVariable compiler("CC",
                                  "gcc -fsanitize=address,undefined -fno-sanitize-recover=all");
    check_applications("c");
  }
}

}  // namespace sluice::testing
