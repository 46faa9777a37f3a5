// Strips, which keep a CPU's temporaries small, and windows of a size that only the call knows.
#include <cmath>

#include "driver/verify/samples.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

Compilation pipeline_in(const std::string &file, const std::string &name) {
  return Compilation(read_source(project_file("tests/kernels/" + file + ".pipe")), {name});
}

/// The names of the temporaries that are whole in memory.
std::set<std::string> whole_temporaries(const Compilation &compilation) {
  const Module module = compilation.lower(target("c"));
  std::set<std::string> names;
  for (const Buffer &buffer : module.pipelines.back().plan.buffers) {
    if (!buffer.parameter && !buffer.strips) names.insert(buffer.name);
  }
  return names;
}

Call call_with(const Compilation &compilation, const Sizes &sizes, int64_t length) {
  EntryValues values;
  for (const Parameter &parameter : compilation.pipeline().parameters) {
    if (parameter.scalar) values[parameter.scalar] = scalar_from_integer(parameter.type, length);
  }
  return sample_calls(compilation.pipeline(), sizes, 1, values).back();
}

}  // namespace

TEST_CASE("c holds only a strip of what it cannot fuse") {
  const std::map<std::string, Sizes> cases{
      {"mosaic", {{"H", 151}, {"W", 41}}},
      {"mixed_channels", {{"N", 2}, {"H", 3}, {"W", 210}, {"C", 5}, {"D", 18}}},
      {"layers", {{"D", 37}, {"H", 70}, {"W", 9}}},
      {"displaced", {{"H", 140}, {"W", 20}}}};
  for (const auto &each : cases) {
    INFO(each.first);
    const Compilation compilation = pipeline_in("strips", each.first);
    CHECK(plan_of(compilation, "c")["kernels"].size() > 1);
    CHECK(whole_temporaries(compilation).empty());
    Runner runner = Generated(compilation, "c").build();
    const Call call = call_with(compilation, each.second, 0);
    CHECK(difference_in(compilation, runner, {call}) == "");
    CHECK(runner.run({{&call}})[0].count("launches") == 1);
  }
  CHECK(whole_temporaries(pipeline_in("strips", "in_place")) == std::set<std::string>{"small"});
}

TEST_CASE("c holds one slice of a volume that a reduction goes through") {
  const Compilation compilation(read_source(project_file("tests/plans/iterations.pipe")),
                                {"stereo"});
  const Module module = compilation.lower(target("c"));
  int volumes = 0;
  for (const Buffer &buffer : module.pipelines.back().plan.buffers) {
    if (buffer.parameter) continue;
    CHECK_MESSAGE(is_integer_value(buffer.shape[0], 1), buffer.name);
    volumes++;
  }
  CHECK(volumes > 1);
  Runner runner = Generated(compilation, "c").build();
  CHECK(difference_in(compilation, runner,
                      {call_with(compilation, {{"H", 35}, {"W", 20}}, 19),
                       call_with(compilation, {{"H", 2}, {"W", 1100}}, 9)}) == "");
}

TEST_CASE("a volume that one kernel only picks from is not whole on c") {
  const Compilation compilation(
      read_source(project_file("bench/applications/local_laplacian.pipe")));
  CHECK(!whole_temporaries(compilation).contains("toned"));
  CHECK(whole_temporaries(compilation).contains("gray"));
}

TEST_CASE("weights of integers that are a column's times a row's take two passes on c") {
  for (const std::string name : {"smooth", "edges", "wrapping", "inseparable", "floats"}) {
    INFO(name);
    const Compilation compilation = pipeline_in("weights", name);
    CHECK(has(Generated(compilation, "c").files[0].text, "d_column") ==
          (name != "inseparable" && name != "floats"));
    CHECK(difference_on(compilation, "c") == "");
  }
}

TEST_CASE("a solver's temporaries are each tile's own on c") {
  const Compilation thomas = example("simulation/thomas");
  CHECK(whole_temporaries(thomas).empty());
  Runner runner = Generated(thomas, "c").build();
  CHECK(difference_in(thomas, runner, {call_with(thomas, {{"K", 5}, {"J", 3}, {"I", 1100}}, 0)}) ==
        "");
}

TEST_CASE("materialize keeps a temporary whole") {
  const std::string source = R"(pipeline p(a: f32[H, W] border clamp, out d: f32[H, W]) {
      let small[y, x] = sum(j in -2..3, i in -2..3: sqrt(a[2 * y + j, 2 * x + i]));
      d[y, x] = small[y / 2, x / 2] + small[y / 2 + 1, x / 2];
    })";
  CHECK(whole_temporaries(compile_text(source)).empty());
  CHECK(whole_temporaries(compile_text(source + "schedule p { materialize small; }")).size() == 1);
}

TEST_CASE("sums of integers slide down the columns on c") {
  for (const std::string name :
       {"box", "differences", "rgb", "planes", "costs", "floats", "full_ring"}) {
    INFO(name);
    const Compilation compilation = pipeline_in("sliding", name);
    const Generated generated(compilation, "c");
    CHECK(has(generated.files[0].text, "One term leaves") ==
          (name != "floats" && name != "full_ring"));
    Sizes sizes{{"H", 270}, {"W", 37}};
    if (name == "planes") sizes["C"] = 2;
    Runner runner = generated.build();
    CHECK(difference_in(compilation, runner, {call_with(compilation, sizes, 0)}) == "");
  }
}

TEST_CASE("windows of run-time size are right around each length of run") {
  for (const auto &[name, target_name] :
       {std::pair{"box", "c"}, {"box", "hvx"}, {"clipped", "opencl"}, {"moving_sum", "cuda"}}) {
    const Compilation compilation = pipeline_in("windows", name);
    const bool is_line = compilation.pipeline().sizes.size() == 1;
    std::vector<Call> calls;
    for (const int64_t length : {0, 3, 4, 7, 8, 31, 32, 63, 64, 100})
      calls.push_back(
          call_with(compilation, is_line ? Sizes{{"N", 300}} : Sizes{{"H", 5}, {"W", 9}}, length));
    Runner runner = Generated(compilation, target_name).build();
    CHECK(difference_in(compilation, runner, calls) == "");
  }
}

TEST_CASE("a window twenty times as long takes under twice the packets") {
  for (const char *combined : {"sum", "max"}) {
    const Compilation compilation =
        compile_text("pipeline p(a: u8[H, W] border clamp, r: i32, out d: i32[H, W]) { d[y, x] = " +
                     std::string(combined) + "(j in -r..r + 1: a[y + j, x]); }");
    Runner runner = Generated(compilation, "hvx").build();
    const auto packets = [&](int64_t radius) {
      const Call call = call_with(compilation, {{"H", 1024}, {"W", 256}}, radius);
      return runner.run({{&call}})[0].count("packets");
    };
    CHECK(packets(150) < 2 * packets(7));
  }
}

TEST_CASE("a NaN and a huge term stay in their own windows") {
  const Compilation compilation = pipeline_in("windows", "moving_sum");
  std::vector<double> terms(600, 0.25);
  terms[10] = NAN;
  terms[250] = 1e30;
  Call call = make_call(compilation.pipeline(), {{"src", tensor_of(Type::F32, {600}, terms)},
                                                 {"n", tensor_of(Type::U8, {}, {99})}});
  for (const char *target_name : {"c", "cuda"}) {
    Runner runner = Generated(compilation, target_name).build();
    CHECK(difference_in(compilation, runner, {call}) == "");
  }
}

}  // namespace sluice::testing
