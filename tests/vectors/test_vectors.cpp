// What `hvx` has vector code for beyond stencils: permutations, wide and divided integers, and
// floats.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <random>

#include "driver/files.h"
#include "driver/verify/samples.h"
#include "passes/hvx/places/routes.h"
#include "tests/support/dsp_rules.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

Compilation pipeline_in(const std::string &file, const std::string &name) {
  return Compilation(read_source(project_file("tests/vectors/" + file + ".pipe")), {name}, {},
                     {.hexagon = "v68"});
}

Generated vector_code(const Compilation &compilation) {
  Generated generated(compilation, "hvx");
  for (const Group &group : generated.module.pipelines.back().plan.groups) {
    CHECK(group.scalar_reason == "");
    CHECK(group.slow_work.empty());
  }
  generated.files = under_dsp_rules(generated.files);
  return generated;
}

void check_places(std::initializer_list<const char *> names) {
  for (const char *name : names) {
    INFO(std::string(name));
    const Compilation compilation = pipeline_in("places", name);
    Runner runner = vector_code(compilation).build();
    CHECK(difference_in(compilation, runner, sample_calls(compilation.pipeline(), {}, 1)) == "");
  }
}

/// Calls it with every pair of `edges` as `a` and `b`, and then with pairs from `draw`.
void check_pairs(const Compilation &compilation, Type type, const std::vector<double> &edges,
                 const std::function<double(std::mt19937 &)> &draw) {
  INFO(compilation.pipeline().name);
  std::vector<double> a;
  std::vector<double> b;
  for (const double first : edges) {
    a.insert(a.end(), edges.size(), first);
    b.insert(b.end(), edges.begin(), edges.end());
  }
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  while (a.size() < 20'000) {
    a.push_back(draw(random));
    b.push_back(draw(random));
  }
  Runner runner = vector_code(compilation).build();
  const Shape shape{std::ssize(a)};
  CHECK(difference_in(compilation, runner,
                      {make_call(compilation.pipeline(), {{"a", tensor_of(type, shape, a)},
                                                          {"b", tensor_of(type, shape, b)}})}) ==
        "");
}

void check_floats(const std::string &name) {
  std::vector<double> edges{NAN};
  for (const double size :
       {0.0,     0x1p-149, 0x1p-126,     0x1p-25,      0x1p-14,       0.5,
        1.0,     1.5,      2.0,          2.5,          3.0,           49.0,
        88.7,    103.9,    127.5,        65504.0,      65520.0,       0x1p23,
        0x1p31,  0x1p32,   0x1.921fb6p0, 0x1.921fb6p1, 0x1.f37c8ap95, 0x1.fffffep127,
        HUGE_VAL})
    edges.insert(edges.end(), {size, -size});
  check_pairs(pipeline_in("floats", name), Type::F32, edges, [](std::mt19937 &random) -> double {
    const auto bits = static_cast<uint32_t>(random());
    if (random() % 4 == 0) return std::bit_cast<float>(bits);
    const double size =
        std::ldexp(static_cast<int32_t>(bits), static_cast<int>(random() % 10) - 33);
    return static_cast<float>(random() % 4 == 0 ? 1 + size / 256 : size);
  });
}

/// For 128 elements of the last output, in a second call.
double packets_of(const Compilation &compilation, const Sizes &sizes) {
  const Call call = sample_calls(compilation.pipeline(), sizes, 1)[0];
  const std::vector<Result> results =
      Generated(compilation, "hvx").build().run({{&call}, {&call, Layout::Dense, 2}});
  return static_cast<double>(results[1].count("packets") - results[0].count("packets")) * 128 /
         static_cast<double>(call.arguments.back().size());
}

}  // namespace

TEST_CASE(
    "a route takes one instruction where one will do, and two for any map that keeps its order") {
  const auto hops = [](const std::function<int(int)> &source_of) {
    hvx::ByteMap map{};
    for (size_t i = 0; i < map.size(); i++) map.at(i) = source_of(static_cast<int>(i));
    std::string names;
    for (const hvx::Hop &hop : hvx::route_for(map)) names += fmt::format("{} ", hop.function);
    return names;
  };
  CHECK(hops([](int i) { return i; }) == "");
  CHECK(hops([](int i) { return 127 - i; }) == "Q6_V_vdelta_VV ");
  CHECK(hops([](int i) { return i < 40 ? 3 * i : hvx::unused; }) == "Q6_V_vdelta_VV ");
  CHECK(count_matches(hops([](int i) { return i * i / 128; }), "delta") == 2);
  CHECK(hops([](int i) { return i % 16 * 8 + i / 16; }) == "sl_hvx_pick ");
}

TEST_CASE("reversed, packed, strided and enlarged rows are permutations") {
  check_places({"mirror_pixels", "mirror_words", "raw10", "raw12", "decimate", "bands", "enlarge",
                "mosaic", "shuffled"});
}

TEST_CASE("transposes, resampling, long tables, sums over tiles and filters are vector code") {
  check_places({"quarter_turn", "transposes", "thirds", "resample", "scattered", "long_table",
                "tile_sums", "placed_windows", "packed_bits", "filtered"});
}

TEST_CASE("searches and long filters load from bands of rows, and resampling ones are transposed") {
  check_places({"correlation", "disparities", "decimated", "lanes_at_edges", "rescaled"});
  for (const char *name : {"correlation", "disparities", "decimated"})
    CHECK(has(Generated(pipeline_in("places", name), "hvx").files[0].text, "_band["));
  CHECK(!has(Generated(pipeline_in("places", "rescaled"), "hvx").files[0].text, "sl_hvx_resample"));
}

TEST_CASE("permutations and Q31 products stay under their ceilings of packets") {
  const Sizes sizes{{"H", 128}, {"W", 512}};
  CHECK(packets_of(pipeline_in("places", "quarter_turn"), sizes) < 20);
  CHECK(packets_of(pipeline_in("places", "raw10"), sizes) < 24);
  CHECK(packets_of(pipeline_in("places", "raw12"), sizes) < 24);
  CHECK(packets_of(
            compile_text("pipeline p(a: u8[H, W], out d: u8[H, W]) { d[y, x] = a[y, W - 1 - x]; }"),
            sizes) < 8);
  CHECK(packets_of(compile_text("pipeline p(a: i32[H, W], m: i32, out d: i8[H, W]) {"
                                "d[y, x] = sat_i8(i32((i64(a[y, x]) * m + (1 << 30)) >> 31)); }"),
                   sizes) < 20);
}

TEST_CASE("sums of products of bytes use vrmpy in any layout") {
  for (const auto &[name, instruction] : {std::pair{"channels_last", "Vw_vrmpyacc_VwVbVb"},
                                          {"channels_first", "Vw_vrmpyacc_VwVubRb"},
                                          {"few_channels", "Vuw_vrmpyacc_VuwVubRub"},
                                          {"with_zero_points", "Vuw_vrmpyacc_VuwVubRub"},
                                          {"transposed_right", "Vw_vrmpyacc_VwVubRb"}}) {
    const Compilation compilation = pipeline_in("products", name);
    const Generated generated = vector_code(compilation);
    CHECK(has(generated.files[0].text, instruction));
    CHECK(has(generated.files[0].text, "sl_cached"));
    Runner runner = generated.build();
    // The reference takes a thousand steps for each pixel of many channels.
    const Sizes few_rows = name == std::string("channels_last") ? Sizes{{"H", 3}} : Sizes();
    CHECK(difference_in(compilation, runner, sample_calls(compilation.pipeline(), few_rows, 1)) ==
          "");
  }
  CHECK(packets_of(pipeline_in("products", "channels_last"), {{"H", 8}, {"W", 128}}) < 1000);
}

TEST_CASE("recurrences along rows and down columns are vector code") {
  for (const char *name :
       {"there_and_back", "distances", "two_arrays", "running_total", "down_columns"}) {
    INFO(std::string(name));
    const Compilation compilation = pipeline_in("recurrences", name);
    Runner runner = vector_code(compilation).build();
    CHECK(difference_in(compilation, runner, sample_calls(compilation.pipeline(), {}, 1)) == "");
  }
}

TEST_CASE("running totals along rows need no transpose, and carry on from run to run") {
  for (const char *name : {"one_line", "peaks_so_far", "from_deltas", "summed_area"}) {
    INFO(std::string(name));
    const Compilation compilation = pipeline_in("recurrences", name);
    const Generated generated = vector_code(compilation);
    CHECK(!has(generated.files[0].text, "sl_hvx_transpose"));
    std::vector<Call> calls = sample_calls(compilation.pipeline(), {}, 1);
    if (name == std::string("one_line"))
      calls.push_back(sample_calls(compilation.pipeline(), {{"N", 9000}}, 1)[0]);
    Runner runner = generated.build();
    CHECK(difference_in(compilation, runner, calls) == "");
  }
  CHECK(packets_of(pipeline_in("recurrences", "one_line"), {{"N", 65536}}) < 30);
}

TEST_CASE("gathers from arrays of any size go through VTCM where it is lent") {
  const std::map<std::string, Sizes> cases{
      {"sheared", {{"SH", 1100}, {"SW", 1300}, {"H", 140}, {"W", 520}}},
      {"planes", {{"SH", 100}, {"SW", 500}, {"H", 140}, {"W", 512}}},
      {"cube", {{"N", 33}, {"H", 140}, {"W", 512}}}};
  for (const auto &each : cases) {
    INFO(each.first);
    const Compilation compilation = pipeline_in("gathers", each.first);
    const Call call = sample_calls(compilation.pipeline(), each.second, 1).back();
    const auto packets = [&](bool lends_vtcm) {
      Generated generated(compilation, "hvx");
      generated.files = under_dsp_rules(generated.files, lends_vtcm);
      Runner runner = generated.build();
      CHECK(difference_in(compilation, runner, {call}) == "");
      return runner.run({{&call}})[0].count("packets");
    };
    CHECK(packets(true) < packets(false));
  }
}

TEST_CASE("a gather comes before the next read moves its patch") {
  const Compilation compilation = pipeline_in("gathers", "two_rows");
  Generated generated(compilation, "hvx");
  generated.files = under_dsp_rules(generated.files, true);
  Runner runner = generated.build();
  CHECK(difference_in(compilation, runner, sample_calls(compilation.pipeline(), {}, 1)) == "");
}

TEST_CASE("wide products and quotients of variables are exact in vectors") {
  const std::vector<double> edges{0,          1,         -1,         2,        -2,    3,
                                  7,          -7,        255,        65535,    65536, 1 << 30,
                                  -(1 << 30), INT32_MAX, -INT32_MAX, INT32_MIN};
  for (const char *name : {"fractions", "products", "quotients", "row_quotients"})
    check_pairs(pipeline_in("words", name), Type::I32, edges, [](std::mt19937 &random) {
      const auto word = static_cast<int32_t>(random());
      return word >> random() % 32;
    });
}

TEST_CASE("vectors of floats keep the language's rules for every kind of value") {
  for (const char *name : {"arithmetic", "functions", "conversions"}) check_floats(name);
}

TEST_CASE("for v68, floats are IEEE vector instructions") {
  const TemporaryFolder folder;
  vector_code(pipeline_in("floats", "functions")).write_to(folder);
  const Command compiler =
      hexagon_compiler() + Command{"-mv68", "-S", folder / "floats_hvx.c", "-o", folder / "code.s"};
  CHECK(
      has(run_program(compiler + Command{"-mv66", "-USL_HVX_SCALAR_FLOATS"}).errors, "need -mv68"));
  require_success(compiler + strict_warnings() +
                  Command{"-mhvx-ieee-fp", "-Wno-unused-command-line-argument"});
  const std::string code = read_file(folder / "code.s");
  CHECK(has(code, ".sf = vmpy("));
  CHECK(!has(code, "qf32"));
  CHECK(!has(code, "sfmpy"));
}

TEST_CASE("scalar work leaves its neighbours in vectors") {
  const auto vectorized = [](const std::string &outputs, const std::string &statement) {
    const Json plan =
        plan_of(compile_text(fmt::format(R"(pipeline p(a: u8[H, W] border clamp, {}) {{
        let peak[y, x] = max(j in -2..3, i in -2..3: a[y + j, x + i]);
        {} }})",
                                         outputs, statement)),
                "hvx");
    return kernel_of(plan, "peak")["vectorized"] == true;
  };
  CHECK(vectorized("out wide: i64[H, W], out d: u8[H, W]",
                   "wide[y, x] = i64(a[y, x]) << 40; d[y, x] = peak[y, x];"));
  CHECK(vectorized("out d: f32[H, W]", "d[y, x] = sqrt(f32(peak[y, x]));"));
  CHECK(vectorized(
      "out d: u8[H, W]",
      "let root[y, x] = u8(sqrt(f32(a[y, x]))); d[y, x] = max(peak[y, x], root[y, x]);"));
}

TEST_CASE("the applications match ref with vectors of floats" * doctest::test_suite("long")) {
  for (const char *name :
       {"bilateral", "block_dct", "diffusion", "max_filter", "resize", "softmax", "unsharp"}) {
    const Compilation compilation(
        read_source(project_file(fmt::format("examples/applications/{}.pipe", name))), {}, {},
        {.hexagon = "v68"});
    CHECK_MESSAGE(difference_on(compilation, "hvx") == "", std::string(name));
  }
}

}  // namespace sluice::testing
