#include <fmt/format.h>

#include <sstream>

#include "driver/console.h"
#include "driver/verify/comparison.h"
#include "driver/verify/samples.h"
#include "tests/support/dsp_rules.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

std::string warnings_in(const Module &module) {
  std::ostringstream text;
  Console{text, text}.report_warnings(module);
  return text.str();
}

/// For 1024x256 output pixels, with the call's own checks.
void check_packets(const std::string &name, double most_for_128_pixels, const Sizes &sizes) {
  INFO(name);
  constexpr double vectors = 1024.0 * 256 / 128;
  const Compilation compilation = example(name);
  const Generated generated(compilation, "hvx");
  CHECK(warnings_in(generated.module) == "");
  const Call call = sample_calls(compilation.pipeline(), sizes, 1)[0];
  Runner runner = generated.build();
  const std::vector<Result> results = runner.run({{&call}, {&call}});
  CHECK(first_difference(compilation.as_written(), Reference(compilation.as_written()).expect(call),
                         results[0].arguments)
            .value_or("") == "");
  const double packets = static_cast<double>(results[0].count("packets")) / vectors;
  CHECK(packets <= most_for_128_pixels);
  // Each vector takes at least a load and a store.
  CHECK(packets >= 2);
  CHECK(results[0].count("packets") == results[1].count("packets"));
  CHECK(difference_in(compilation, runner, sample_calls(compilation.pipeline(), {}, 1)) == "");
}

void check_packets(const std::string &name, double most_for_128_pixels) {
  check_packets(name, most_for_128_pixels, {{"H", 256}, {"W", 1024}});
}

std::string warnings_of(const Compilation &compilation) {
  return warnings_in(compilation.lower(target("hvx")));
}

std::string instructions_of(const Compilation &compilation) {
  return plan_of(compilation, "hvx")["kernels"].back()["placements"].back()["instructions"].dump();
}

}  // namespace

TEST_CASE("stencils and a table stay under their ceilings of packets") {
  check_packets("gaussian5", 13);
  check_packets("sobel", 15);
  check_packets("conv3x3", 12);
  check_packets("dilate", 12);
  check_packets("median", 20);
  check_packets("lut", 8.3);
}

// The ceilings are Halide's, from docs/benchmarks.md. For fir it is that of Halide's own borders.
TEST_CASE("a filter and three conversions take no more packets than Halide") {
  check_packets("fir", 35.2, {{"N", 1024 * 256}});
  check_packets("downsample", 23.7, {{"H", 512}, {"W", 2048}});
  check_packets("nv12_to_rgb", 22.5);
  check_packets("demosaic", 19.5);
}

TEST_CASE("each row of a stencil is loaded once and prefetched") {
  const std::string code = Generated(example("median"), "hvx").files[0].text;
  // A pass computes two rows from four.
  CHECK(count_matches(code, R"(k < 4; k\+\+\) \{\s*src_at\[k\] = sl_hvx_ahead\(src_rows\[k\])") ==
        1);
  CHECK(count_matches(code, R"(sl_hvx_(at|ahead)\()") == 1);
  CHECK(has(code, "sl_hvx_shifted(low_window, 1)"));
  CHECK(has(code, "sl_hvx_prefetch("));
}

TEST_CASE("each prefetch starts in mapped memory and has no field of 0") {
  const Compilation one_row = compile_text(R"(
      pipeline p(a: u8[N], out d: u8[N]) { d[x] = u8(a[x] + 1); })");
  const Compilation many_rows = example("blur");
  const Compilation no_planes = compile_text(R"(
      pipeline p(a: u8[C, H, W] border constant(3), out d: u8[H, W]) {
        require C == 0;
        d[y, x] = max(a[1, y - 1, x], a[1, y + 1, x]); })");
  for (const Compilation *each : {&one_row, &many_rows, &no_planes}) {
    const Compilation &compilation = *each;
    Generated generated(compilation, "hvx");
    generated.files = under_dsp_rules(generated.files);
    Runner runner = generated.build();
    CHECK(difference_in(compilation, runner, sample_calls(compilation.pipeline(), {}, 1)) == "");
  }
}

TEST_CASE("instructions that a loop repeats are written once") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: u8[H, W] border mirror, out d: u8[H, W]) {
        /// The brightest of three.
        let wide[y, x] = max(max(a[y, x - 2], a[y, x]), a[y, x + 2]);
        d[y, x] = min(min(wide[y - 1, x], wide[y, x]), wide[y + 1, x]); })");
  const std::string code = Generated(compilation, "hvx").files[0].text;
  CHECK(has(code, "_of(sl_hvx_window a_window)"));
  CHECK(has(code, "// The brightest of three."));
  CHECK(code.find("Q6_V_valign") == code.rfind("Q6_V_valign"));
  CHECK(difference_on(compilation, "hvx") == "");
}

TEST_CASE("tables of up to 256 entries use vlut whatever their kind and index") {
  for (const char *source : {
           "const t: u8[3] = [9, 0, 200]; pipeline p(a: u8[N], out d: u8[N]) { d[i] = t[a[i] % 3]; "
           "}",
           "pipeline p(a: i32[N], t: i16[256], out d: i32[N]) { d[i] = t[clamp(a[i], 0, 255)]; }",
           "pipeline p(a: u8[N], t: u16[5, 3, 17], out d: u16[N]) { d[i] = t[a[i] % 5, i % 3, a[i] "
           "/ 16]; }",
           "pipeline p(a: u8[N, 3], t: i8[3, 256], out d: i8[N, 3]) { d[i, c] = t[c, a[i, c]]; }",
           "pipeline p(a: u8[N], k: i32, out d: i16[N]) { cached let t[v: 129] = i16(k * v * v); "
           "d[i] = t[(a[i] + 1) / 2]; }",
       }) {
    INFO(std::string(source));
    const Compilation compilation = compile_text(source);
    CHECK(warnings_of(compilation) == "");
    CHECK(has(instructions_of(compilation), "vlut32"));
    CHECK(difference_on(compilation, "hvx") == "");
  }
}

TEST_CASE("tables are right on both sides of each size that an instruction handles") {
  std::string parameters = "a: u32[N]";
  std::string body;
  for (const int entries : {32, 33, 128, 129, 256, 257, 1024, 1025, 65536, 65537}) {
    parameters += fmt::format(", b{0}: u8[{0}], h{0}: i16[{0}], out d{0}: i32[N]", entries);
    body += fmt::format("d{0}[i] = 65536 * b{0}[a[i] % {0}] + h{0}[min(a[i] >> 15, {0} - 1)];",
                        entries);
  }
  CHECK(difference_on(compile_text(fmt::format("pipeline p({}) {{ {} }}", parameters, body)),
                      "hvx") == "");
}

TEST_CASE("a large table takes fewer packets for the same result once VTCM is lent") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: u16[H, W], t: u8[4096], out d: u8[H, W]) { d[y, x] = t[a[y, x] & 4095]; })");
  const Call call = sample_calls(compilation.pipeline(), {{"H", 64}, {"W", 512}}, 1)[0];
  const auto packets = [&](bool lends_vtcm) {
    Generated generated(compilation, "hvx");
    CHECK(can_use_vtcm(generated.files));
    generated.files = under_dsp_rules(generated.files, lends_vtcm);
    Runner runner = generated.build();
    CHECK(difference_in(compilation, runner, {call}) == "");
    return runner.run({{&call}})[0].count("packets");
  };
  CHECK(2 * packets(true) < packets(false));
}

TEST_CASE("channels and strides and reductions and histograms are vector code") {
  for (const auto &[instruction, statements] : std::map<std::string, std::string>{
           {"vmux", "out d: u8[3, H, W]) { d[c, y, x] = rgb[y, x, c]; }"},
           {"vdeal",
            "out d: u8[4, H / 2, W / 2]) { d[c, y, x] = a[2 * y + c / 2, 2 * x + c % 2]; }"},
           {"vrmpyacc",
            "out d: i32[H]) { d[y] = sum(x in 0..W: absdiff(a[y, x], rgb[y, x, 1])); }"},
           {"vmax", "out d: u8[W]) { d[x] = max(y in 0..H: a[y, x]); }"},
           {"vhist", "inout d: u32[256]) { d[a[y, x]] += 1 for y in 0..H, x in 0..W; }"}}) {
    INFO(statements);
    const Compilation compilation =
        compile_text("pipeline p(a: u8[H, W], rgb: u8[H, W, 3], " + statements);
    CHECK(warnings_of(compilation) == "");
    CHECK(has(instructions_of(compilation), instruction));
    CHECK(difference_on(compilation, "hvx") == "");
  }
}

TEST_CASE("a long reduction does not write out short ranges of a large term") {
  const auto unrolled_loops_with = [](const std::string &window) {
    const std::string code = Generated(compile_text(fmt::format(R"(
        pipeline p(a: i16[C, H, W] border clamp, out d: i32[H, W]) {{
          d[y, x] = sum(c in 0..C, {}:
              sum(k in 0..16, l in 0..8: a[c, y + j + k, x + i + l] / -3)); }})",
                                                                window)),
                                       "hvx")
                                 .files[0]
                                 .text;
    return count_matches(code, R"(#pragma unroll\s*for \(int32_t [ijkl] )");
  };
  const ptrdiff_t for_one_point = unrolled_loops_with("j in 0..1, i in 0..1");
  CHECK(for_one_point >= 2);
  CHECK(unrolled_loops_with("j in 0..4, i in 0..4") == for_one_point);
}

TEST_CASE("integer arithmetic of every width is vector code") {
  CHECK(warnings_of(Compilation(read_source(project_file("tests/programs/lanes.pipe")))) == "");
}

TEST_CASE("scalar work gets a located warning with its cause") {
  for (const auto &[value, warning] : std::map<std::string, std::string>{
           {"i32(a[i] * 0.5)", "is scalar code, because it computes with floats"},
           {"i32((i64(a[i]) << 20) / a[i])", "is scalar code, because it needs 64-bit lanes"},
           {"a[i] / -3", "is scalar code, because it divides by a constant"},
           {"grid[a[i] & 3, a[i] >> 4 & 3]", "reads grid one element at a time"},
           {"t[a[i] & 2047]", "reads t one element at a time unless the caller lends VTCM"}}) {
    const std::string warnings = warnings_of(compile_text(
        fmt::format("pipeline p(a: i32[N], t: u8[2048], grid: i32[4, 4], out d: i32[N]) "
                    "{{\n  let s[i] = {};\n  d[i] = s[i] + 1;\n}}",
                    value)));
    CHECK_MESSAGE(has(warnings, "test.pipe:2:7: warning: s " + warning), warnings);
  }
  const TemporaryFolder folder;
  const Outcome outcome = sluice(
      {"compile", project_file("examples/harris.pipe"), "--target", "hvx", "-o", folder / "."});
  CHECK(outcome.status == 0);
  CHECK(has(outcome.errors, "harris.pipe:12:3: warning: response is scalar code"));
}

TEST_CASE("explain gives each stage its lanes and instructions") {
  const Json kernel = plan_of(example("sobel"), "hvx")["kernels"][0];
  CHECK(kernel["vectorized"] == true);
  for (const Json &placement : kernel["placements"]) {
    INFO(placement.dump());
    CHECK(placement.contains("lanes"));
    CHECK_FALSE(placement["instructions"].empty());
  }
  CHECK(has(sluice({"explain", project_file("examples/dilate.pipe"), "--target", "hvx"}).output,
            "in u8 lanes, with valign vlalign vmax"));
  CHECK(has(plan_of(example("harris"), "hvx")["kernels"][0]["scalar_reason"].get<std::string>(),
            "floats"));
}

TEST_CASE("vector division by a constant is exact for every 16-bit value") {
  std::string parameters = "u: u16[N], s: i16[N]";
  std::string body;
  for (const int divisor : {3, 7, 9, 25, 255, 641, 16383}) {
    parameters += fmt::format(", out u{0}: i32[N], out s{0}: i32[N], out w{0}: i32[N]", divisor);
    body += fmt::format(
        "u{0}[i] = u[i] / {0}; s{0}[i] = s[i] % {0}; w{0}[i] = (u[i] * 601 + 5) / {0};", divisor);
  }
  const Compilation compilation =
      compile_text(fmt::format("pipeline p({}) {{ {} }}", parameters, body));
  Tensor unsigned_values(Type::U16, {65536});
  for (int64_t i = 0; i < unsigned_values.size(); i++) unsigned_values.set(i, {i});
  Tensor signed_values = unsigned_values;
  signed_values.type = Type::I16;
  const Generated generated(compilation, "hvx");
  CHECK(generated.module.pipelines[0].plan.groups.at(0).scalar_reason == "");
  Runner runner = generated.build();
  CHECK(difference_in(compilation, runner,
                      {make_call(compilation.pipeline(),
                                 {{"u", unsigned_values}, {"s", signed_values}})}) == "");
}

// Clang spills and reloads a register in one packet here, which QEMU 7.2 gets wrong.
TEST_CASE("a kernel that runs out of scalar registers stays inside its rows") {
  const Compilation compilation = compile_text(R"(
    pipeline p(a: u8[H, W] border mirror, b: u8[H, W] border clamp, out d: u8[H, W]) {
      d[y, x] = sat_u8(-i32(max(u32(-5 * W + b[y + 130, x + 1]), u32(a[y + 3, x - 2])) >> 3));
    })");
  const std::vector<Call> calls(
      3, make_call(compilation.pipeline(),
                   {{"a", random_bytes({97, 131})}, {"b", random_bytes({97, 131})}}));
  Runner runner = Generated(compilation, "hvx").build();
  CHECK(difference_in(compilation, runner, calls) == "");
}

// With its software pipeliner, Clang 19 gets the last vector but one wrong.
TEST_CASE("a window of computed halfwords is right to the end of its row") {
  const Compilation compilation = compile_text(R"(
    pipeline p(b: u16[H, W], rgb: u8[H, W, 3] border wrap, out d: u8[H, W]) {
      d[y, x] = u8(sum(c in 0..3, i in 1..4: rgb[y, x + i, c] * (c + 1) - b[y, x]));
    })");
  CHECK(difference_on(compilation, "hvx") == "");
}

TEST_CASE("a vector update of a range that ends before it starts stores nothing") {
  CHECK(difference_on(compile_text("pipeline p(a: u8[H, W], out d: i16[H, W]) { d[y in 1..H, x in "
                                   "3..W - 1] = a[y, x]; }"),
                      "hvx") == "");
}

}  // namespace sluice::testing
