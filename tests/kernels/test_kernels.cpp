// The kinds of kernel beyond stencils: that they are right, and that they have an expert's counts.
#include <fmt/format.h>

#include "driver/verify/samples.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

using Counts = std::map<std::string, int64_t>;

Compilation kernel(const std::string &file, const std::string &name) {
  return Compilation(read_source(project_file("tests/kernels/" + file + ".pipe")), {name});
}

Json kernels_of(const Compilation &compilation, const std::string &target_name = "cuda") {
  return plan_of(compilation, target_name)["kernels"];
}

Call call_at(const Compilation &compilation, const Sizes &sizes, const Counts &scalars = {}) {
  EntryValues values;
  for (const Parameter &parameter : compilation.pipeline().parameters) {
    if (scalars.contains(parameter.name))
      values[parameter.scalar] = scalar_from_integer(parameter.type, scalars.at(parameter.name));
  }
  return sample_calls(compilation.pipeline(), sizes, 1, values).back();
}

/// Checks the results too.
Result run_on(const Compilation &compilation, const std::string &target_name, const Call &call) {
  Runner runner = Generated(compilation, target_name).build();
  CHECK(difference_in(compilation, runner, {call}) == "");
  return runner.run({{&call}})[0];
}

void check_counts(const std::string &name, const Sizes &sizes, const Counts &counts,
                  const Counts &scalars = {}) {
  const Compilation compilation = example("simulation/" + name);
  const Call call = call_at(compilation, sizes, scalars);
  for (const char *target_name : {"cuda", "opencl"}) {
    const Result result = run_on(compilation, target_name, call);
    for (const auto &count : counts)
      CHECK_MESSAGE(result.count(count.first) == count.second, name, ": ", count.first);
  }
}

std::vector<LaunchCounts> launches_of(const Compilation &compilation, const Sizes &sizes) {
  Runner runner = Generated(compilation, "cuda").build({.counts_accesses = true});
  CHECK(difference_in(compilation, runner, {call_at(compilation, sizes)}) == "");
  return runner.launches();
}

void check_all(std::string_view target_name) {
  for (const char *folder : {"tests/kernels", "examples/simulation"}) {
    for (const std::string &path : programs_in(folder)) check_each_pipeline(path, target_name);
  }
}

}  // namespace

TEST_CASE("a contraction in any layout reads under 0.08 words for each term") {
  const auto check = [](const Compilation &compilation, double terms, double word_bytes) {
    INFO(compilation.pipeline().name);
    const Json kernels = kernels_of(compilation);
    REQUIRE(kernels.size() == 1);
    CHECK(kernels[0]["estimated_bytes_read"].get<double>() < 0.08 * terms * word_bytes);
    CHECK(kernels[0]["bound"]["set_by"] != "memory");
  };
  constexpr double cube = 0x1p30;
  check(example("simulation/matmul"), cube, 4);
  check(example("applications/conv_layer"), cube * 1024 * 9, 4);
  for (const char *name : {"transposed_right", "triangular", "distances", "shortest"})
    check(kernel("contractions", name), cube, 4);
  check(kernel("contractions", "transposed_left"), cube, 8);
  check(kernel("contractions", "batched"), cube * 1024, 1);
  const Compilation matmul = example("simulation/matmul");
  run_on(matmul, "cuda", call_at(matmul, {{"M", 131}, {"K", 37}, {"N", 70}}));
}

TEST_CASE("a contraction on c reads vectors in any layout, at any width") {
  const auto check = [](const std::string &name, const std::string &copy, const std::string &width,
                        Sizes sizes) {
    INFO(name);
    const Compilation compilation = kernel("contractions", name);
    const Generated generated(compilation, "c");
    CHECK(has(generated.files[0].text, copy));
    CHECK(has(generated.files[0].text, "block_rows"));
    Runner runner = generated.build();
    for (const int columns : {0, 6, 37, 150}) {
      sizes[width] = columns;
      CHECK(difference_in(compilation, runner, {call_at(compilation, sizes)}) == "");
    }
  };
  check("planar_layer", "src_padded", "W", {{"C", 3}, {"H", 5}, {"O", 7}});
  check("strided_layer", "src_packed", "W", {{"C", 3}, {"H", 5}, {"O", 7}});
  check("filter_bank", "src_padded", "W", {{"H", 5}, {"O", 7}});
  for (const int taps : {0, 2, 20})
    check("decimating_bank", "src_packed", "N", {{"K", taps}, {"O", 7}});
  check("reversed_bank", "src_packed", "N", {{"O", 7}});
  check("patches", "src_packed", "W", {{"C", 2}, {"H", 3}, {"O", 7}});
  check("filters_first", "w_turned", "O", {{"C", 3}, {"H", 2}, {"W", 7}});
}

TEST_CASE("a long scan fills the device in two launches and three passes over memory") {
  constexpr int64_t length = 1 << 20;
  const std::vector<LaunchCounts> launches =
      launches_of(example("simulation/cumsum"), {{"N", length}});
  REQUIRE(launches.size() == 2);
  CHECK(std::min(launches[0].blocks, launches[1].blocks) >= 128);
  CHECK(launches[0].sectors + launches[1].sectors < 3.05 * length * 4 / 32);
}

TEST_CASE("sweeps along columns are one coalesced kernel in either layout") {
  check_counts("thomas", {{"K", 21}, {"J", 3}, {"I", 40}}, {{"launches", 1}});
  check_counts("borrow", {{"K", 60}, {"N", 70}}, {{"launches", 1}, {"to_device_copies", 1}});
  const std::vector<LaunchCounts> rows =
      launches_of(kernel("sweeps", "solve_rows"), {{"J", 64}, {"K", 64}});
  REQUIRE(rows.size() == 1);
  CHECK(2 * rows[0].sectors <= 3 * rows[0].ideal_sectors);
  CHECK(kernels_of(example("simulation/thomas"), "c").size() == 1);
  CHECK(kernels_of(example("simulation/trisolv"))[0]["threads"] == 256);
}

TEST_CASE("an update of a part copies nothing whole") {
  check_counts("lu", {{"N", 20}}, {{"device_copy_bytes", 0}, {"to_device_copies", 1}});
  check_counts("even_odd", {{"N", 99}}, {{"to_device_bytes", 0}});
  check_counts("sibling_scatters", {{"N", 99}}, {{"launches", 1}});
  CHECK(!has(Generated(example("simulation/lu"), "c").files[0].text, "sl_copy"));
}

TEST_CASE("a face of a field is one copy each way") {
  const Compilation faces = example("simulation/faces");
  const auto after = [&](int steps) {
    return run_on(faces, "cuda", call_at(faces, {{"K", 9}, {"J", 12}, {"I", 14}}, {{"T", steps}}));
  };
  const Result before = after(3);
  const Result more = after(4);
  for (const char *count : {"to_device_copies", "to_host_copies"})
    CHECK(more.count(count) - before.count(count) == 2);
}

TEST_CASE("a stencil in three dimensions marches, and swaps its time levels") {
  const Compilation acoustic = example("simulation/acoustic");
  const Json kernel = kernels_of(acoustic)[0];
  CHECK(has(kernel["nest"].dump(), "z: serial"));
  const Sizes sizes{{"Z", 12}, {"Y", 11}, {"X", 40}, {"S", 2}, {"R", 2}, {"T", 4}};
  CHECK(run_on(acoustic, "cuda", call_at(acoustic, sizes)).count("device_copy_bytes") == 0);
}

TEST_CASE("a solver's test stays on the device, and it makes as many sweeps") {
  const Compilation jacobi = example("simulation/jacobi3d");
  const Call call =
      call_at(jacobi, {{"NZ", 6}, {"NY", 7}, {"NX", 9}}, {{"max_sweeps", 64}, {"tol", -1}});
  for (const auto &[name, launches] : Counts{{"cuda", 64}, {"opencl", 128}}) {
    const Result result = run_on(jacobi, name, call);
    CHECK(result.count("launches") <= launches + 1);
    CHECK(result.count("to_host_copies") <= 64 / 8);
  }
}

TEST_CASE("reductions over shifts share their terms in one kernel") {
  for (const char *name : {"applications/nl_means", "applications/stereo"})
    CHECK(kernels_of(example(name)).size() == 1);
  CHECK(count_matches(Generated(example("applications/nl_means"), "cuda").files[0].text,
                      "expf\\(") == 1);
}

TEST_CASE("explain gives each kernel's bound, and what sets it") {
  const auto cause = [](const std::string &text) {
    return kernels_of(compile_text("pipeline p" + text)).back()["bound"]["set_by"];
  };
  CHECK(cause("(a: f32[N], out d: f32[N]) { d[i] = a[i] + 1.0; }") == "launch");
  CHECK(cause("(a: f32[D, H, W], out d: f32[D, H, W]) { d[z, y, x] = a[z, y, x] + 1.0; }") ==
        "memory");
  CHECK(cause("(a: f32[H, W], out d: f32[H, W]) {"
              "d[y, x] = sum(k in 0..99: sin(a[y, x] * f32(k))); }") == "arithmetic");
  CHECK(cause("(inout d: f32[N]) { for i in 1..N { d[i] += 0.5 * d[i - 1]; } }") == "latency");
}

TEST_CASE("heavy terms leave a serial chain for a kernel of their own") {
  const auto count = [](const std::string &shape, const std::string &line) {
    return kernels_of(compile_text(fmt::format(R"(pipeline p(a: f32[N{0}], inout d: f32[N{0}]) {{
        let heavy[i{1}] = exp(sin(a[i{1}]));
        for i in 1..N {{ d[i{1}] = 0.5 * d[i - 1{1}] + heavy[i{1}]; }}
      }})",
                                               shape, line)))
        .size();
  };
  CHECK(count("", "") == 2);
  CHECK(count(", H, W", ", y, x") == 1);
}

TEST_SUITE("long") {
  TEST_CASE("each kind of kernel matches ref on c") { check_all("c"); }
  TEST_CASE("each kind of kernel matches ref on cuda") { check_all("cuda"); }
  TEST_CASE("each kind of kernel matches ref on hvx") { check_all("hvx"); }
  TEST_CASE("each kind of kernel matches ref on opencl, in work-groups of 64") {
    const ScopedVariable limit("POCL_MAX_WORK_GROUP_SIZE", "64");
    check_all("opencl");
  }
}

TEST_CASE("a negated operand of a minimum or a maximum is hidden from NVIDIA's assembler") {
  const Compilation all(read_source(project_file("tests/kernels/negations.pipe")));
  for (const char *name : {"cuda", "opencl"}) {
    const auto hides = [&](const Compilation &compilation) {
      return has(Generated(compilation, name).files[0].text, "sl_opaque");
    };
    for (const Pipeline &each : all.as_written().pipelines)
      CHECK_MESSAGE(hides(kernel("negations", each.name)), each.name);
    // It costs an instruction, so a difference or a load goes without.
    CHECK_FALSE(hides(example("applications/fast_corners")));
  }
  CHECK(difference_on(kernel("negations", "negative_weights"), "opencl") == "");
}

TEST_CASE("a row that is used again is read once where it fits, and is right where it does not") {
  for (const Compilation &compilation :
       {example("applications/softmax"), kernel("totals", "layer_norm")}) {
    const int64_t bytes = bytes_of(compilation.pipeline().parameters[0].type);
    const auto passes = [&](int64_t width) {
      return launches_of(compilation, {{"H", 3}, {"W", width}})[0].sectors * 32 /
             (3 * width * bytes);
    };
    CHECK(passes(4096) == 2);
    CHECK(passes(9216) == 4);
  }
  CHECK(has(Generated(example("applications/softmax"), "cuda").files[0].text,
            "row_fits ? raised_runs[run][i] :"));
}

}  // namespace sluice::testing
