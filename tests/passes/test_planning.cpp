// What the passes decide, seen through entry checks and reports.
#include <fmt/format.h>

#include "frontend/frontend.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

using Strings = std::vector<std::string>;

Strings checks_of(const std::string &parameters, const std::string &body) {
  const Compilation compilation =
      compile_text(fmt::format("pipeline p({}) {{ {} }}", parameters, body));
  Strings conditions;
  for (const Check &check : compilation.pipeline().checks)
    conditions.push_back(describe(check.condition));
  return conditions;
}

using testing::plan_of;

Json plan_of(const std::string &body, std::string_view name) {
  return plan_of(
      compile_text("pipeline p(a: u8[H, W] border clamp, g: f32, out d: i32[H, W]) {" + body + "}"),
      name);
}

}  // namespace

TEST_CASE("reads that are provably in range need no check") {
  for (const char *value :
       {"a[i]", "a[N - 1 - i]", "a[i / 2]", "a[clamp(n[i], 0, N - 1)]", "a[n[i] % N]",
        "i > 0 ? a[i - 1] : 0", "i + 1 == N ? 0 : a[i + 1]", "t[a[i] >> 5]", "t[i * 2654435 & 7]",
        "n[i] >= 0 && n[i] < 8 ? t[n[i]] : 0", "a[min(i + 3, N - 1)]", "a[absdiff(i, N - 1)]"}) {
    CHECK_MESSAGE(
        checks_of("a: u8[N], n: i32[N], t: u8[8], out d: u8[N]", fmt::format("d[i] = {};", value))
            .empty(),
        std::string(value));
  }
  CHECK(checks_of("a: u8[N], out d: u8[N / 2]", "d[i] = a[2 * i + 1];").empty());
  CHECK(checks_of("a: u8[N], out d: u8[(N + 1) / 2]", "d[i] = a[2 * i];").empty());
  CHECK(checks_of("a: u8[N], out d: i32[N - 2]",
                  "let s[i] = a[i] + a[i + 1]; d[i] = s[i] + s[i + 1];")
            .empty());
}

TEST_CASE("bounds that depend on entry values are checked once") {
  CHECK(checks_of("a: u8[N], out d: u8[M]", "d[i] = max(a[i], a[i]);") ==
        Strings{"M == 0 || M <= N"});
  CHECK(checks_of("a: u8[N], t: u8[T], out d: u8[N]", "d[i] = t[a[i]];") ==
        Strings{"N == 0 || T >= 256"});
  CHECK(checks_of("a: u8[N] border wrap, out d: u8[4]", "d[i] = a[i];") == Strings{"N >= 1"});
  CHECK(checks_of("a: u8[N] border constant(0), out d: u8[4]", "d[i] = a[i];").empty());
  CHECK(checks_of("a: u8[N], on: bool, out d: u8", "d = on ? a[2] : 0;") ==
        Strings{"!on || N >= 3"});
  CHECK(checks_of("a: u8[N] border clamp, k: i32, out d: u8[N]", "d[i] = a[i + k];") ==
        Strings{"N == 0 || N + k <= 2147483648"});
  CHECK(checks_of("a: u8[N], out d: u8[M]", "d = a;").front() == "N == M");
  CHECK(checks_of("a: u8[N], out d: u8", "let s[i: N - 4] = 1;") == Strings{"N - 4 >= 0"});
}

TEST_CASE("each stencil example is one kernel on every target") {
  for (const Target &each : targets) {
    for (const char *name : {"blur", "gaussian5", "sobel", "harris"}) {
      const Json plan = plan_of(example(name), each.name);
      CHECK(plan["kernels"].size() == 1);
      CHECK(plan["not_fused"].empty());
      CHECK(plan["transfers"].size() == (each.is_gpu ? 2 : 0));
    }
  }
  CHECK(plan_of(example("harris"), "cuda")["kernels"][0]["stages"] ==
        Json{"gray", "down", "across", "gx", "gy", "xx", "yy", "xy", "trace", "response"});
  // A tile of bytes with a vector of halo on each side, and of row sums that fit 16 bits.
  CHECK(plan_of(example("blur"), "cuda")["kernels"][0]["shared_bytes"] == 34 * 288);
}

TEST_CASE("fusion inlines what is cheap and stages what is not") {
  const Json plan = plan_of(R"(
      let unused[y, x] = a[y, x] * 3;
      let cheap[y, x] = a[y, x] + 1;
      let dear[y, x] = i32(exp(f32(cheap[y, x - 1] + cheap[y, x + 1])));
      d[y, x] = dear[y - 1, x] + dear[y + 1, x];)",
                            "c");
  CHECK(placement_of(plan, "unused") == "absent");
  CHECK(placement_of(plan, "cheap") == "inlined");
  CHECK(placement_of(plan, "dear") == "staged");
}

TEST_CASE("a stage that is not fused has a reason and a line") {
  const Json plan = plan_of(
      "\nlet curve[v: 4096] = i32(pow(f32(v), g));\nd[y, x] = curve[a[y, x] * 16];", "cuda");
  CHECK(plan["kernels"].size() == 2);
  REQUIRE(plan["not_fused"].size() == 1);
  const Json &pair = plan["not_fused"][0];
  CHECK(pair["producer"] == "curve");
  CHECK(pair["consumer"] == "d");
  CHECK(pair["line"] == 2);
  CHECK(has(pair["reason"].get<std::string>(), "index v is not a fixed distance"));
  CHECK(has(pair["advice"].get<std::string>(), "`fuse curve into d;`"));
}

TEST_CASE("explain tells of a copy in each iteration") {
  const Json plan = plan_of(compile_text(R"(
    pipeline p(inout a: i32[N, N]) {
      for k in 0..N { a[a[i, 0] & 7, k] += a[k, i] for i in 0..N; }
 })"),
                            "cuda");
  REQUIRE(plan["copies"].size() == 1);
  CHECK(plan["copies"][0]["in_loop"] == true);
  CHECK(plan["copies"][0]["side"] == "device");
  CHECK(!has(report_as_text(plan), "in place"));
}

TEST_CASE("explain tells of work that one thread or the host is left with") {
  const Json serial = plan_of(compile_text(R"(
    pipeline p(inout a: f32[N]) { for i in 1..N { a[i] += 0.5 * a[i - 1]; } })"),
                              "cuda");
  CHECK(serial["kernels"][0]["loops"] == "on one thread");
  CHECK(serial["kernels"][0]["warnings"].size() == 1);
  const Json hosted = plan_of(compile_text(R"(
    pipeline p(inout a: f32[N], steps: i32) { for t in 0..steps { a[i] = a[N - 1 - i] * 0.5; } }
    schedule p { host a; })"),
                              "cuda");
  CHECK(hosted["warnings"][0]["stage"] == "a");
}

TEST_CASE("a long chain is cut to fit fast memory and its buffers are reused") {
  std::string body = "let s0[y, x] = i32(a[y, x]);";
  for (int i = 1; i <= 60; i++)
    body +=
        fmt::format("let s{}[y, x] = sum(j in -2..3, i in -2..3: s{}[y + j, x + i]);", i, i - 1);
  const Compilation compilation = compile_text(
      "pipeline p(a: u8[H, W] border clamp, out d: i32[H, W]) {" + body + "d[y, x] = s60[y, x]; }");
  for (const Target &each : targets) {
    const Plan plan = compilation.lower(each).pipelines[0].plan;
    CHECK(plan.groups.size() > 1);
    CHECK(plan.groups.size() <= 30);
    for (const Group &group : plan.groups) CHECK(group.fast_bytes <= each.fast_bytes);
    for (const Buffer &buffer : plan.buffers) CHECK(buffer.slot.value_or(0) < 2);
  }
}

TEST_CASE("outputs of one shape share a kernel and an unread input is not uploaded") {
  const Json plan = plan_of(compile_text("pipeline p(a: u8[N], b: u8[N], out d: u8[N], out e: "
                                         "i32[N]) { d = a; e[i] = d[i] + 1; }"),
                            "opencl");
  CHECK(plan["kernels"].size() == 1);
  Strings transfers;
  for (const Json &transfer : plan["transfers"])
    transfers.push_back(transfer["array"].get<std::string>() + " " +
                        transfer["direction"].get<std::string>());
  CHECK(transfers == Strings{"a to_device", "d to_host", "e to_host"});
}

TEST_CASE("the verifier refuses a stage with no shape whose index cannot be negative") {
  const Compilation blur = example("blur");
  Program program = blur.as_written();
  CHECK_NOTHROW(verify(program));
  const auto rows = std::ranges::find(program.arrays, "rows", &Array::name);
  REQUIRE(rows != program.arrays.end());
  rows->indices = implicit_indices(2);
  CHECK_THROWS_WITH_AS(verify(program), doctest::Contains("bounded index"), InternalError);
}

TEST_CASE("the verifier catches steps out of order") {
  const Compilation blur = example("blur");
  Planned planned = blur.plan(target("cuda"));
  CHECK_NOTHROW(verify(planned));
  std::vector<Step> &steps = planned.pipelines[0].plan.groups[0].steps;
  std::swap(steps[0], steps[1]);
  CHECK_THROWS_WITH_AS(verify(planned), doctest::Contains("not available"), InternalError);
}

TEST_CASE("the verifier catches broken kernels") {
  const Compilation blur = example("blur");
  Module module = blur.lower(target("cuda"));
  CHECK_NOTHROW(verify(module));
  Block &body = module.pipelines[0].kernels[0].body;
  std::string fault;
  SUBCASE("a lost declaration") {
    body.erase(body.begin());
    fault = "out of scope";
  }
  SUBCASE("a barrier under a condition") {
    body.emplace_back(If{integer(1, Type::Bool), {Barrier{}}});
    fault = "may miss";
  }
  SUBCASE("mixed operands") {
    body.emplace_back(Evaluate{make(Op::Add, {integer(1), integer(1, Type::I64)})});
    fault = "differ in type";
  }
  CHECK_THROWS_WITH_AS(verify(module), doctest::Contains(fault.c_str()), InternalError);
}

}  // namespace sluice::testing
