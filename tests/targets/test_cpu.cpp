// How plain C is spelled, sizes that its kernels treat apart, and the applications. Their nests are
// in tests/plans.
#include <fmt/format.h>

#include "driver/verify/samples.h"
#include "tests/random/windows.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

Compilation application(const std::string &name) { return example("applications/" + name); }

/// The code has `part`, and gives the results of `ref`.
void check_spelling(const std::string &text, const std::string &part) {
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

TEST_CASE("what a point's channels share is computed once, with no line buffer") {
  CHECK(placement_of(plan_of(application("unsharp"), "c"), "gain") == "inlined");
}

TEST_CASE("a shift that is the same along a row leaves the border to the edges") {
  check_spelling(R"(pipeline p(a: u8[H, W] border clamp, out d: u8[H, W]) {
      d[y, x] = a[y, x - y]; })",
                 "= a_row[x - y];");
}

TEST_CASE("nested choices of narrow values are made without branches") {
  const std::string program = R"(pipeline p(a: u8[H, W] border wrap, out d: i16[H, W]) {
      let slope[y, x] = a[y, x + 1] - a[y, x - 1];
      d[y, x] = i16(3 * slope[y, x] < -40 ? -a[y, x] : slope[y, x] > 9 ? a[y + 1, x] : slope[y, x]); })";
  check_spelling(program, "sl_choose_i16(");
  check_spelling(program, "const int16_t slope");
  check_spelling(R"(pipeline p(a: u8[H, W] border wrap, out d: u8[H, W]) {
      d[y, x] = a[y, x] < 30 || (a[y, x] > 99 && a[y, x + 1] > 70) ? 1 : 0; })",
                 ") & (");
}

TEST_CASE("f16 is converted in runs, and a costly term is kept if its row fits") {
  const Compilation compilation = application("softmax");
  const Generated generated(compilation, "c");
  for (const std::string part : {"sl_floats_from_f16(", "sl_f16_from_floats("})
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

TEST_CASE("a resize is right whether or not its columns are close") {
  const ScopedVariable compiler("CC", "gcc -fsanitize=address,undefined -fno-sanitize-recover=all");
  const Compilation compilation = application("resize");
  std::vector<Call> calls;
  // On each side of twice the output's width, and of one tile.
  for (const auto &[width, new_width] :
       {std::pair<int64_t, int64_t>{1, 5}, {30, 70}, {140, 70}, {143, 70}, {8200, 4100}}) {
    const Shape shape{2, 3, width};
    const Tensor src = tensor_of(Type::F32, shape, values_of(random_bytes(shape)));
    calls.push_back(
        make_call(compilation.pipeline(), {{"src", src}}, {{"NewH", 4}, {"NewW", new_width}}));
  }
  Runner runner = Generated(compilation, "c").build();
  CHECK(difference_in(compilation, runner, calls) == "");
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
