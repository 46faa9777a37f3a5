// Exact counts of launches and bytes, as the runtime makes them on both kinds of device.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "driver/verify/comparison.h"
#include "emit/report/report.h"
#include "frontend/frontend.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

using Inputs = std::map<std::string, Tensor>;
using Counts = std::map<std::string, int64_t>;
using Json = nlohmann::ordered_json;

constexpr int64_t height = 45;
constexpr int64_t width = 300;
constexpr int64_t pixels = height * width;

Tensor random_array(Type type, const Shape &shape, uint64_t seed = 1) {
  std::vector<double> values = values_of(random_bytes(shape, seed));
  if (is_float(type)) std::ranges::for_each(values, [](double &value) { value /= 1024; });
  return tensor_of(type, shape, values);
}

Tensor image(Type type, uint64_t seed = 1) { return random_array(type, {height, width}, seed); }
Tensor number(double value, Type type = Type::I32) { return tensor_of(type, {}, {value}); }

Counts traffic(int64_t up, int64_t down, Counts more = {}) {
  more.insert(
      {{"to_device_bytes", up}, {"to_host_bytes", down}, {"fills", 0}, {"device_copy_bytes", 0}});
  return more;
}

void check_counts(const Compilation &compilation, const Inputs &inputs, const Counts &counts,
                  int64_t repeat = 1) {
  const Call call = make_call(compilation.pipeline(), inputs);
  const Expectation expected = Reference(compilation.as_written()).expect(call);
  for (const char *target_name : {"cuda", "opencl"}) {
    INFO(compilation.pipeline().name, " on ", std::string(target_name));
    const Generated generated(compilation, target_name);
    const Result result = generated.build().run({{&call, Layout::Dense, repeat}})[0];
    CHECK(first_difference(compilation.as_written(), expected, result.arguments).value_or("") ==
          "");
    // On cuda, the blocks that share a total count themselves, from a zero that is filled in once.
    const bool has_counters = has(generated.files[0].text, "sl_counters(");
    for (const auto &count : counts)
      CHECK_MESSAGE(
          result.count(count.first) == count.second + (has_counters && count.first == "fills"),
          count.first);
  }
}

/// `a` is the only input.
void check_body(const std::string &parameters, const std::string &body, const Counts &counts) {
  INFO(body);
  check_counts(
      compile_text(fmt::format("import \"host.h\"; pipeline p({}) {{ {} }}", parameters, body)),
      {{"a", image(Type::I32)}}, counts);
}

Inputs edge_rows_inputs(int steps) {
  return {{"u", image(Type::F32)}, {"rate", image(Type::F32, 2)}, {"steps", number(steps)}};
}

Inputs field_inputs() {
  return {{"cu.data", image(Type::F64)},   {"p.data", image(Type::F64, 2)},
          {"u.data", image(Type::F64, 3)}, {"cu.inner.y0", number(3)},
          {"cu.inner.y1", number(23)},     {"cu.inner.x0", number(5)},
          {"cu.inner.x1", number(105)}};
}

std::vector<std::string> listed(const Json &crossings) {
  std::vector<std::string> lines;
  for (const Json &each : crossings) {
    CHECK(!each["reason"].get<std::string>().empty());
    lines.push_back(fmt::format("{}{} {} {}{}", each["array"].get<std::string>(),
                                each["region"].get<std::string>(),
                                each["direction"].get<std::string>(), each["line"].get<int>(),
                                each.contains("hoisted") ? " hoisted" : ""));
  }
  return lines;
}

}  // namespace

TEST_CASE("converge takes one launch a round and only its changes cross") {
  Tensor marker(Type::U8, {height, width});
  marker.bytes[0] = 200;
  const Inputs inputs{{"marker", marker}, {"mask", image(Type::U8)}};
  const Compilation converge = example("converge");
  const int64_t rounds =
      run_reference(converge.as_written(), make_call(converge.pipeline(), inputs))[2]
          .get(0)
          .integer;
  REQUIRE(rounds > 10);
  check_counts(converge, inputs,
               traffic(2 * pixels, pixels + 4 * height * rounds, {{"launches", rounds}}));
}

TEST_CASE("edge_rows moves two rows each way a step") {
  // The first step's rows are on the host already, and rate's first and last are never read.
  check_counts(example("edge_rows"), edge_rows_inputs(7),
               traffic(8 * pixels - 8 * width + 8 * width * 6, 4 * pixels + 8 * width * 6,
                       {{"launches", 7}}));
  check_counts(example("edge_rows"), edge_rows_inputs(0), traffic(0, 0, {{"launches", 0}}));
}

TEST_CASE("field moves one rectangle of each member that it uses") {
  constexpr int64_t rows = 20;
  check_counts(example("field"), field_inputs(),
               traffic(8 * rows * 201, 8 * rows * 100,
                       {{"launches", 1}, {"to_device_copies", 2}, {"to_host_copies", 1}}));
}

TEST_CASE("tone builds its table once and uploads an unchanged input once") {
  check_counts(example("tone"), {{"src", image(Type::U8)}, {"gamma", number(0.5, Type::F32)}},
               traffic(pixels, pixels, {{"launches", 6}, {"device_allocations", 3}}), 5);
}

TEST_CASE("the other examples meet their budgets") {
  const Inputs bytes{{"src", image(Type::U8)}};
  check_counts(example("half_chain"),
               {{"p", random_array(Type::F16, {999})}, {"q", random_array(Type::F16, {999}, 2)}},
               traffic(int64_t{4} * 999, int64_t{2} * 999, {{"launches", 1}}));
  check_counts(example("two_reductions"), bytes,
               traffic(pixels, 4 * height + 4, {{"launches", 1}, {"fills", 1}}));
  check_counts(example("channels"),
               {{"src", random_array(Type::F32, {3, height, width})},
                {"weights", random_array(Type::F32, {5, 5})}},
               traffic(12 * pixels + 100, 12 * pixels, {{"launches", 1}}));
  check_counts(example("lut"),
               {{"a", image(Type::U8)},
                {"b", image(Type::U8, 2)},
                {"table", random_array(Type::I16, {8, 8})}},
               traffic(2 * pixels + 128, 2 * pixels, {{"launches", 1}}));
  check_counts(example("equalize"), bytes,
               traffic(pixels, pixels, {{"fills", 1}, {"launches", 3}}));
  check_counts(example("integral"), bytes, traffic(pixels, 4 * pixels, {{"launches", 2}}));
}

TEST_CASE("the OpenCL counts agree with a count of the calls themselves") {
  const TemporaryFolder folder;
  require_success({find_tool("gcc", "gcc"), "-D_GNU_SOURCE", "-shared", "-fPIC",
                   project_file("tests/callers/opencl_counter.c"), "-o", folder / "counter.so"});
  const auto check = [&](const std::string &name, const Inputs &inputs) {
    const Compilation compilation = example(name);
    const Call call = make_call(compilation.pipeline(), inputs);
    Runner runner = Generated(compilation, "opencl").build();
    const Result result = runner.run(
        {{&call}}, {find_tool("env", "coreutils"), "LD_PRELOAD=" + folder / "counter.so"})[0];
    CHECK(runner.log() == fmt::format("{} {} {}\n", result.count("launches"),
                                      result.count("to_device_bytes"),
                                      result.count("to_host_bytes")));
  };
  check("edge_rows", edge_rows_inputs(4));
  check("field", field_inputs());
}

TEST_CASE("a host call brings only what it touches") {
  const std::string parameters = "a: i32[H, W], out n: i32";
  const std::string start = "var v: i32[H, W]; v[y, x] = a[y, x] + 1;";
  check_body(parameters, start + "n = checksum(v[.., 3], H);",
             traffic(4 * pixels, 4 * height, {{"to_host_copies", 1}}));
  check_body(parameters, start + "var q: i32[W]; copy_run(v[2, ..], q, 5); n = checksum(q, W);",
             traffic(4 * pixels, 20));
  check_body(parameters, start + "n = i32(is_odd(v[1, 1])); bump(n); n += v[2, 2];", traffic(8, 5));
  check_body(parameters, start + "negate_buffer(v); n = sum(y in 0..H, x in 0..W: v[y, x]);",
             traffic(4 * pixels + 4 * width, 4 * width + 4, {{"fills", 1}}));
  check_body(parameters, start + "count_up(out v[0, ..], W, 1); n = sum(y in 0..H: v[y, 0]);",
             traffic(4 * pixels + 4, 4));
}

TEST_CASE("a kernel brings only what it reads or keeps") {
  check_body("a: i32[H, W], out d: i32[H]", "d[y] = a[y, 7] + a[y, W - 1];",
             traffic(8 * height, 4 * height, {{"to_device_copies", 2}}));
  check_body("inout a: i32[H, W]", "a[y in 2..4, x] = y;",
             traffic(0, 8 * width, {{"device_allocations", 1}}));
  check_body("inout a: i32[H, W]", "a[y, 0] += a[y, 1];",
             traffic(8 * height, 4 * height, {{"device_allocations", 1}}));
  check_body("inout a: i32[H, W]", "for y in 1..H { a[y, x] += a[y - 1, W - 1 - x]; }",
             traffic(4 * pixels, 4 * (pixels - width), {{"to_device_copies", 1}}));
  check_body("a: i32[H, W], out d: i32[W]", "for t in 1..H { d[x] = d[W - 1 - x] + a[t, x]; }",
             traffic(4 * (pixels - width), 4 * width, {{"to_device_copies", 1}, {"fills", 1}}));
}

TEST_CASE("a loop that tests a residual brings one number to the host") {
  check_body("inout a: i32[H, W] border clamp", R"(
      for t in 0..3 {
        let next[y: H, x: W] = (a[y - 1, x] + a[y, x + 1]) / 2;
        let change = max(y in 0..H, x in 0..W: abs(next[y, x] - a[y, x]));
        a = next;
        if change == 0 { break; }
      })",
             traffic(4 * pixels, 4 * pixels + 4, {{"to_host_copies", 2}, {"fills", 1}}));
}

TEST_CASE("buffers are updated in place or swapped or reused") {
  const std::string parameters = "inout a: i32[H, W] border wrap";
  check_body(parameters, "for t in 0..3 { a[0, 0] += a[1, 1]; a[y, x] *= 3; }",
             traffic(4 * pixels, 4 * pixels, {{"device_allocations", 1}}));
  check_body(parameters, "for t in 0..3 { a[y, x] += a[y - 1, x]; }",
             traffic(4 * pixels, 4 * pixels, {{"device_allocations", 2}, {"launches", 3}}));
  std::string chain;
  for (const char *name : {"b", "c", "d"})
    chain += fmt::format(
        "var {0}: i32[H, W]; {0}[a[y, x] & 7, x] += 1 for y in 0..H, x in 0..W; a[y, x] += {0}[y, "
        "x]; a[1, k] += 1 for k in 0..2;",
        name);
  check_body(parameters, chain, {{"peak_device_bytes", 8 * pixels}, {"device_copy_bytes", 0}});
}

TEST_CASE("explain lists the copies that are made and hoisted and removed") {
  const Compilation edge_rows = example("edge_rows");
  const Module module = edge_rows.lower(target("cuda"));
  const Json plan = report_plan(module.program, module.pipelines[0], target("cuda"), {});
  CHECK(listed(plan["transfers"]) ==
        std::vector<std::string>{"rate[1..H - 1, 0..W] to_device 4 hoisted",
                                 "u[H - 2..H - 1, 0..W] to_host 7", "u[1..2, 0..W] to_host 8",
                                 "u[0..H, 0..W] to_device 10", "u[0..H, 0..W] to_host 6"});
  CHECK(listed(plan["removed_transfers"]) ==
        std::vector<std::string>{"rate[0..H, 0..W] to_host 4", "u_next[0..H, 0..W] to_host 10"});
  CHECK(has(report_as_text(plan), "reads this part of rate; hoisted out of its loop"));
  CHECK(has(Generated(edge_rows, "cuda").files[0].text,
            "// pass_row reads this part of u.\n      SL_TRY(sl_need_on_host("));
}

}  // namespace sluice::testing
