// `verify` catches wrong code, passes right code, and ends.
#include <fmt/format.h>

#include <filesystem>

#include "driver/arrays/array_files.h"
#include "driver/verify/verifier.h"
#include "frontend/frontend.h"
#include "tests/support/folders.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

constexpr const char *mask =
    "pipeline mask(s: f32[H, W], g: f32, out d: u8[H, W]) { d[y, x] = u8(s[y, x] * g > 0.5); }";
constexpr const char *gain =
    "pipeline gain(s: u8[H, W], g: f32, out d: u8[H, W]) { d[y, x] = sat_u8(round(s[y, x] * g)); }";
constexpr const char *fade =
    "pipeline fade(s: f32[N], out d: f32[N]) { d[i] = exp(s[i]) * 0.587 - s[i]; }";
constexpr const char *total = "pipeline total(s: f32[N], out m: f32) { m = sum(i in 0..N: s[i]); }";
constexpr const char *filter = R"(
    pipeline filter(inout d: f32[H, W]) {
      for y in 2..H { d[y, x] += 1.6 * d[y - 1, x] - 0.7 * d[y - 2, x]; }
    })";
constexpr const char *csr = R"(pipeline csr(start: i32[R + 1], column: i32[N] border constant(0),
    value: f64[N] border constant(0.0), x: f64[C] border wrap, out y: f64[R]) {
  y[r] = sum(p in start[r]..start[r + 1]: value[p] * x[column[p]]);
})";

using Inputs = std::map<std::string, Tensor>;

struct Fault {
  std::string kind;
  std::string right;
  std::string wrong;
};

/// The code must pass as it is generated, and fail with each fault.
void check_caught(const Compilation &compilation, const std::string &target_name,
                  const std::vector<Fault> &faults) {
  // Few enough steps to leave out the largest shapes.
  Verifier verifier(compilation, {.max_steps = 50'000'000});
  const Generated right(compilation, target_name);
  const auto findings_in = [&](const Generated &generated) {
    Runner runner = generated.build();
    return verifier.check(generated.module, generated.target, runner);
  };
  const Findings clean = findings_in(right);
  CHECK(clean.failure.value_or("") == "");
  CHECK(clean.warnings.empty());
  for (const Fault &fault : faults) {
    INFO(fault.kind);
    Generated wrong = right;
    wrong.files[0].text = replace_first(right.files[0].text, fault.right, fault.wrong);
    CHECK(has(findings_in(wrong).failure.value_or(""), ", but ref gives "));
  }
}

Outcome verify(const std::string &source, const Command &arguments = {}) {
  const TemporaryFolder folder;
  write_files({{folder / "p.pipe", source}});
  return sluice(Command{"verify", folder / "p.pipe", "--target", "c"} + arguments);
}

void check_matches(const Outcome &outcome) {
  CHECK_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
  CHECK(has(outcome.output, "matches ref"));
}

void check_no_false_alarm(const std::string &target_name) {
  for (const char *folder : {"examples", "examples/applications"}) {
    for (const std::string &path : programs_in(folder)) {
      INFO(path);
      check_matches(sluice({"verify", path, "--target", target_name}));
    }
  }
}

}  // namespace

TEST_CASE("verify catches faults that are planted on c") {
  check_caught(compile_text(mask), "c",
               {{"an inverted mask", "> 0.5f", "<= 0.5f"},
                {"a threshold that is slightly off", "> 0.5f", "> 0.5005f"}});
  check_caught(compile_text(gain), "c",
               {{"truncation for rounding", "rintf(", "truncf("},
                {"every pixel 1 too high", "rintf(", "1 + rintf("},
                {"a column at a seam never written", "to, left,", "to, left + (left > 0),"}});
  check_caught(example("blur"), "c",
               {{"a halo row missing at a seam", "row = top - 2;", "row = top > 0 ? top - 1 : -2;"},
                {"the wrong border", "sl_clamp_index(x - 1, W)", "(x + W - 1) % W"},
                {"the third strip's first column", "sl_max(left, 1)",
                 "sl_max(left, 1); src += left > tile_width"}});
  check_caught(compile_text(filter), "c",
               {{"a recurrence's coefficient off in its fourth digit", "0.7f", "0.7002f"}});
  check_caught(compile_text(fade), "c",
               {{"a weight off in its sixth digit", "0.587f", "0.587005f"}});
}

TEST_CASE("verify catches faults that are planted on cuda") {
  check_caught(
      example("blur"), "cuda",
      {{"interior tiles read the next row", "(y, height) * row_stride + first]",
        "(y + (top >= 0 && left >= 0 && left + columns <= width), height) * row_stride + first]"},
       {"a tail that is one short", "dst_run, W - first)", "dst_run, W - first - 1)"},
       {"a missing barrier", "__syncthreads();", ""},
       {"the bottom border taken for the interior", "y < y_end &&", "y < height &&"}});
  check_caught(
      compile_text(total), "cuda",
      {{"a split sum's last part lost", "part < segments;", "part < segments - 1;"},
       {"one term of a split sum lost", "if (i < N)", "if (i < N && (segments == 1 || i > 3))"},
       {"a warp's lanes half combined", "distance < warp_threads;",
        "distance < warp_threads / 2;"}});
}

TEST_CASE("verify catches faults that are planted on opencl") {
  check_caught(compile_text(gain), "opencl",
               {{"rounding up", "rint(", "ceil("},
                {"wrapping for saturation", "positive < 255 ? positive : 255", "(int)positive"},
                {"the last row never written", "y < H &&", "y < H - (H > 40) &&"}});
}

TEST_CASE("verify catches faults that are planted on hvx") {
  check_caught(example("blur"), "hvx",
               {{"a reciprocal that is one too low", "(7282)", "(7281)"},
                {"the wrong border", "SL_CLAMP)", "SL_MIRROR)"},
                {"an odd last row never written", "y < bottom; y += 2", "y + 1 < bottom; y += 2"},
                {"the rows above a seam", "sl_clamp_index(top + i - 1, H)",
                 "sl_clamp_index(top + i - 1 + (top > 0), H)"}});
}

TEST_CASE("verify passes a mean at 1080p and a tridiagonal solve on c") {
  check_matches(verify(R"(pipeline mean(s: u8[H, W], out m: f32) {
      m = sum(y in 0..H, x in 0..W: f32(s[y, x])) / (f32(H) * f32(W)); })",
                       {"--size", "H=1080", "--size", "W=1920"}));
  const Outcome solve = verify(R"(
      pipeline solve(a: f64[K, I], b: f64[K, I], c: f64[K, I], d: f64[K, I], out x: f64[K, I]) {
        var upper: f64[K, I];
        upper[0, i] = c[0, i] / b[0, i];
        x[0, i] = d[0, i] / b[0, i];
        for k in 1..K {
          let m[i: I] = 1.0 / (b[k, i] - a[k, i] * upper[k - 1, i]);
          upper[k, i] = c[k, i] * m[i];
          x[k, i] = (d[k, i] - a[k, i] * x[k - 1, i]) * m[i];
        }
        for k in reverse 0..K - 1 { x[k, i] -= upper[k, i] * x[k + 1, i]; }
      })");
  check_matches(solve);
  CHECK(solve.errors == "");
}

TEST_CASE("verify allows for imported C that is built with fused multiply-adds on c") {
  const TemporaryFolder folder;
  write_files({{folder / "level.h",
                "static inline float level(int v) { return (float)v * 0.1f - 1.0f; }\n"
                "static inline int sign(int v) { return level(v) > 0; }\n"}});
  check_matches(verify(R"(import "level.h";
      pipeline p(s: u8[N], out f: f32[N], out n: i32[N]) { f[i] = level(s[i]); n[i] = sign(s[i]); })",
                       {"-I", folder / ""}));
}

TEST_CASE("verify takes arrays from files, and keeps ranges that it makes up short") {
  check_matches(verify(csr));
  const TemporaryFolder folder;
  const auto with_starts = [&](const Tensor &starts, const Command &more) {
    const std::string path = folder / "start.npy";
    write_files({{path, encode_array(path, starts)}});
    return verify(csr, Command{"--in", "start=" + path} + more);
  };
  const Tensor starts = tensor_of(Type::I32, {4}, {0, 2, 2, 7});
  check_matches(with_starts(starts, {}));
  const Outcome misfit = with_starts(starts, {"--size", "R=4"});
  CHECK(misfit.status == 1);
  CHECK(has(misfit.errors, "start must be i32[R + 1], but its input holds i32[4]"));

  const Outcome endless =
      with_starts(tensor_of(Type::I32, {2}, {0, 2e9}), {"--max-steps", "100000"});
  CHECK(endless.status == 1);
  CHECK(has(endless.errors, "p.pipe:3:10: error: ref was still at work here after 100000 steps"));
}

TEST_CASE("verify stops a loop that has no end") {
  const Outcome outcome =
      verify("pipeline p(out n: u8) { while n != 1 { n += 2; } }", {"--max-steps", "100000"});
  CHECK(outcome.status == 1);
  CHECK(has(outcome.errors, "ref was still at work"));

  const Compilation compilation = compile_text(mask);
  Generated hanging(compilation, "c");
  hanging.files[0].text =
      replace_first(hanging.files[0].text, "sl_count_launch(ctx);", "for (;;) {}");
  Runner runner = hanging.build();
  Verifier verifier(compilation, {.max_steps = 1'000'000, .timeout = std::chrono::seconds(1)});
  CHECK_THROWS_WITH(verifier.check(hanging.module, hanging.target, runner),
                    doctest::Contains("stopped after 1 s"));
}

TEST_CASE("verify stops imported C that has no end") {
  const TemporaryFolder folder;
  write_files(
      {{folder / "wait.h", "#include <unistd.h>\nstatic inline void block(void) { pause(); }\n"},
       {folder / "p.pipe", "import \"wait.h\";\npipeline p(out n: i32) { block(); n = 1; }\n"}});
  const Outcome outcome = run_program(
      {build_folder() + "/sluice", "verify", folder / "p.pipe", "--target", "c", "--timeout", "1"});
  CHECK(outcome.status == 1);
  CHECK(has(outcome.errors, "ref has not ended after 1 s"));
}

TEST_CASE("verify says what it could not compare") {
  const auto findings_with = [](const std::string &source, const Inputs &inputs,
                                const Fault &fault) {
    const Compilation compilation = compile_text(source);
    Generated generated(compilation, "c");
    generated.files[0].text = replace_first(generated.files[0].text, fault.right, fault.wrong);
    Runner runner = generated.build();
    return Verifier(compilation, {.givens = givens_of(compilation.as_written(), {}, inputs),
                                  .max_steps = 1'000'000})
        .check(generated.module, generated.target, runner);
  };
  const Findings chaos = findings_with(
      "pipeline p(inout a: f32[50]) { for t in 0..90 { a[i] = 1.0 - 1.9 * a[i] * a[i]; } }", {},
      {.right = "1.9f", .wrong = "1.8f"});
  CHECK(has(chaos.failure.value_or(""), "cannot be compared with ref: "));

  const std::string edge = "pipeline p(a: f32, out n: i32) { if a / 3.0 < 2.0 { n = 1; } }";
  const Inputs six{{"a", tensor_of(Type::F32, {}, {6})}};
  const Findings other_course = findings_with(edge, six, {.right = "< 2.0f", .wrong = "<= 2.0f"});
  CHECK(has(other_course.failure.value_or(""), "cannot be compared with ref: "));
  REQUIRE(other_course.warnings.size() == 1);
  CHECK(has(other_course.warnings[0].message, "rounding can change the course of this statement"));
  check_matches(verify(edge, {"--in", "a=6"}));

  const Outcome small = verify(total, {"--max-steps", "15000"});
  CHECK(small.status == 0);
  CHECK(has(small.errors, "warning: no call reaches"));
}

TEST_SUITE("long") {
  TEST_CASE("verify passes every example and application on c") { check_no_false_alarm("c"); }
  TEST_CASE("verify passes every example and application on cuda") { check_no_false_alarm("cuda"); }
  TEST_CASE("verify passes every example and application on opencl") {
    check_no_false_alarm("opencl");
  }
  TEST_CASE("verify passes every example and application on hvx") { check_no_false_alarm("hvx"); }
}

}  // namespace sluice::testing
