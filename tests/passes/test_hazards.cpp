// Kinds of fault that compilers like this one are known for, and that no other test has.
#include <fmt/format.h>

#include "driver/verify/samples.h"
#include "tests/random/reducer.h"
#include "tests/random/sweep.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

std::string repeated(int count, const std::string &format) {
  std::string text;
  for (int i = 0; i < count; i++) text += fmt::format(fmt::runtime(format), i);
  return text;
}

/// Adds up more arrays than one launch can pass.
std::string many_inputs(int count, const std::string &target = "d[y, x]") {
  return fmt::format("pipeline p({}inout d: i32[H, W]) {{ {} = x{}; }}",
                     repeated(count, "a{}: u8[H, W], "), target,
                     repeated(count, " + {0} * a{0}[y, x]"));
}

void check_sweep(std::string_view target_name, uint64_t first, uint64_t count) {
  for (uint64_t seed = first; seed < first + count; seed++) {
    const Trial trial = trial_for(seed);
    const Verdict verdict = judge(trial, target(target_name));
    INFO("seed ", seed, " on ", target_name, ": ", verdict.message, "\n", trial.source);
    const bool blames_schedule =
        verdict.kind == Verdict::Kind::Refused && has(verdict.message, "\nschedule random {");
    CHECK((verdict.kind == Verdict::Kind::Right || blames_schedule));
  }
}

}  // namespace

TEST_CASE("the hazards match ref on every target") {
  for (const std::string &path : programs_in("tests/hazards")) {
    const Compilation compilation = compile_text(read_file(path));
    for (const Target &each : targets)
      CHECK_MESSAGE(difference_on(compilation, each.name) == "", path, " on ", each.name);
  }
}

TEST_CASE("a loop may carry what a C function overwrites, beside an array that it updates") {
  const Compilation compilation({"p.pipe", R"(import "host.h";
      pipeline p(inout d: i32[W], out q: i32[W]) {
        for round in 0..3 {
          d[x in 1..W] += d[x - 1] + q[x];
          count_up(out q, W, W);
        }
      })"},
                                {}, {}, {.include_folders = {project_file("tests/programs")}});
  CHECK(difference_on(compilation, "c") == "");
}

TEST_CASE("more arrays than a launch can pass take two kernels") {
  const std::string many_outputs =
      fmt::format("pipeline p({}a: u8[H, W]) {{ {} }}", repeated(70, "out d{}: i16[H, W], "),
                  repeated(70, "d{0}[y, x] = i16(a[y, x] + {0});"));
  for (const auto &[source, target_name] : {std::pair{many_inputs(70), "opencl"},
                                            {many_outputs, "opencl"},
                                            {many_inputs(260), "cuda"}}) {
    const Compilation compilation = compile_text(source);
    const Plan plan = compilation.lower(target(target_name)).pipelines[0].plan;
    CHECK(plan.groups.size() == 2);
    CHECK(has(plan.boundaries.at(0).reason, "bytes of arguments"));
    CHECK(difference_on(compilation, target_name) == "");
  }
  const Compilation update = compile_text(many_inputs(70, "d[y in 1..H, x]"));
  CHECK(update.lower(target("cuda")).pipelines[0].kernels.size() == 1);
  CHECK_THROWS_WITH_AS(std::ignore = update.lower(target("opencl")),
                       doctest::Contains("a launch on opencl passes 1024"), InputError);
}

TEST_CASE("a chain of partial updates makes code in proportion to its length") {
  for (const char *update :
       {"d[i in {0}..N] += a[i];", "d[i in {0}..N] += i > 99 ? d[i - 1] : 1;"}) {
    const Compilation compilation = compile_text(
        fmt::format("pipeline p(a: i32[N], inout d: i32[N]) {{ {} }}", repeated(40, update)));
    for (const Target &each : targets)
      CHECK(Generated(compilation, each.name).files[0].text.size() < 200'000);
    CHECK(difference_on(compilation, "c") == "");
  }
}

TEST_CASE("tables past OpenCL's constant memory are uploaded once") {
  const auto check = [](const std::string &tables, const std::string &value, int64_t bytes) {
    const Compilation compilation =
        compile_text(tables + "pipeline p(a: u16[N], out d: i32[N]) { d[i] = " + value + "; }");
    Runner runner = Generated(compilation, "opencl").build();
    CHECK(difference_in(compilation, runner, sample_calls(compilation.pipeline(), {}, 1)) == "");
    const Call call = make_call(compilation.pipeline(), {{"a", tensor_of(Type::U16, {1}, {5})}});
    CHECK(runner.run({{.call = &call, .repeat = 3}})[0].count("to_device_bytes") == bytes + 2);
  };
  const auto words = [](int count) {
    return fmt::format(
        "const t: i32[{}] border wrap = [{}]; fn at(k: i32) -> i32 {{ return t[k]; }}", count,
        repeated(count, "99999 * {}, "));
  };
  check(words(16384), "t[a[i]]", 0);
  check(words(16385), "t[a[i]] - at(i - 3)", 65540);
  check(repeated(9, "const t{0}: u8[2] = [{0}, 200];"), "i" + repeated(9, " + t{}[a[i] & 1]"), 2);
}

TEST_CASE("the reducer keeps only what a failure needs") {
  const auto has_division = [](const std::string &source) {
    return has(source, "/ 7") && error_in(source).empty();
  };
  CHECK(reduce_program("pipeline p(a: u8[N], out d: i32[N], k: i32) { let t[i] = a[i] * 3;"
                       "if k > 0 { d[i] = max(t[i], (abs(t[i] - k) / 7)); } d[i] += 2; }",
                       has_division) ==
        "pipeline p(a: u8[N], out d: i32[N], k: i32) { d[i] = ((1 / 7));  }");
}

TEST_CASE("a few random indices and floats and dependences match ref") {
  uint64_t first = 5;
  for (const Target &each : targets) check_sweep(each.name, first += 8, 3);
}

TEST_CASE("a chain of warps makes code in proportion to its length") {
  const auto bytes_for = [](int stages, const Target &each) {
    std::string lets;
    for (int i = 1; i <= stages; i++)
      lets += fmt::format("let t{0}[y, x] = t{1}[y + t{1}[y, x] % 3, x - t{1}[y, x + 1] % 3];", i,
                          i - 1);
    const Compilation chain = compile_text(
        fmt::format("pipeline p(t0: u8[H, W] border clamp, out d: u8[H, W]) {{ {} d[y, x] = t{}[y, "
                    "x]; }}",
                    lets, stages));
    return Generated(chain, each.name).files[0].text.size();
  };
  for (const Target &each : targets) CHECK(bytes_for(32, each) < 3 * bytes_for(16, each));
}

TEST_CASE("a total that feeds a recurrence is not found again in each round") {
  const Compilation scan = compile_text(R"(
      pipeline p(hist: i32[8, 256], out cdf: i32[8, 256]) {
        let excess[t] = sum(v in 0..256: hist[t, v]);
        cdf[t, v] = hist[t, v] + excess[t];
        for v in 1..256 { cdf[t, v] += cdf[t, v - 1]; }
      })");
  for (const char *target_name : {"c", "cuda"})
    CHECK(scan.lower(target(target_name)).pipelines[0].plan.groups.size() == 2);
}

TEST_SUITE("long") {
  TEST_CASE("hundreds of arrays are right on c and hvx") {
    for (const char *target_name : {"c", "hvx"})
      CHECK(difference_on(compile_text(many_inputs(140)), target_name) == "");
  }

  TEST_CASE("a sweep of every generator matches ref on c") { check_sweep("c", 7000, 32); }
  TEST_CASE("a sweep of every generator matches ref on cuda") { check_sweep("cuda", 8000, 16); }
  TEST_CASE("a sweep of every generator matches ref on hvx") { check_sweep("hvx", 9000, 16); }
  TEST_CASE("a sweep of every generator matches ref on opencl") { check_sweep("opencl", 6000, 8); }
}

}  // namespace sluice::testing
