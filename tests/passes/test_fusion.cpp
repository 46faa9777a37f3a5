// Which stages share a kernel on a GPU, and what `explain` says of those that do not.
#include <fmt/format.h>

#include "frontend/frontend.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

Compilation with_image(const std::string &outputs, const std::string &body) {
  return compile_text(fmt::format(R"(
      pipeline soften(src: f32[H, W] border mirror, out dst: f32[H, W]) {{
        dst[y, x] = sum(j in -2..3, i in -2..3: src[y + j, x + i]) * 0.04;
      }}
      pipeline p(a: f32[H, W] border clamp, b: u8[H, W], n: i32, {}) {{ {} }})",
                                  outputs, body));
}

void check_kernels(size_t count, const std::string &outputs, const std::string &body) {
  const Compilation compilation = with_image(outputs, body);
  for (const char *name : {"cuda", "opencl"})
    CHECK_MESSAGE(plan_of(compilation, name)["kernels"].size() == count, std::string(name), ": ",
                  body);
}

std::string chain(int length, const std::string &shape) {
  std::string body = "let s0[y, x] = a[y, x];";
  for (int i = 1; i <= length; i++)
    body += fmt::format("let s{}{} = sum(j in -2..3, i in -2..3: s{}[y + j, x + i]) * 0.04;", i,
                        shape, i - 1);
  return body + fmt::format("d[y, x] = s{}[y, x];", length);
}

constexpr const char *image = "out d: f32[H, W]";

}  // namespace

TEST_CASE("producers fuse through diamonds and across pipeline calls") {
  check_kernels(1, image,
                "let s[y, x] = exp(a[y, x]); let l[y, x] = s[y, x - 1] + s[y, x + 1];"
                "let r[y, x] = s[y - 1, x] * s[y + 1, x]; d[y, x] = l[y + 1, x] - r[y, x + 1];");
  check_kernels(1, image,
                "var t: f32[H, W]; var u: f32[H, W]; soften(a, t); soften(t, u); soften(u, d);");
}

TEST_CASE("siblings share a kernel") {
  check_kernels(1, "out d: f32[H, W], out e: u8[H, W]",
                "d[y, x] = a[y, x + 1]; e[y, x] = u8(a[y - 1, x]);");
  check_kernels(1, "out lo: f32[H], out hi: f32[H]",
                "lo[y] = min(x in 0..W: a[y, x]); hi[y] = max(x in 0..W: a[y, x]);");
  check_kernels(1, "out lo: f32[W], out hi: f32[W]",
                "lo[x] = min(y in 0..H: a[y, x]); hi[x] = max(y in 0..H: a[y, x]);");
  check_kernels(1, "out lo: u8, out total: i32, out e: u8[H, W]",
                "lo = min(y in 0..H, x in 0..W: b[y, x]); total = sum(y in 0..H, x in 0..W: b[y, "
                "x]); e[y, x] = u8(~b[y, x]);");
}

TEST_CASE("an initialisation fuses with its updates") {
  check_kernels(1, image,
                "d[y, x] = 1.0; d[y, x] += a[y, x]; d[0, x] = 5.0; d[y in 1..H - 1, x] *= 2.0;");
  check_kernels(1, image,
                "d[y, x] = b[y, x]; for k in 0..n { d[y, x] = d[y, x] * 0.5 + a[y, x + k]; }");
  check_kernels(1, image, "d[y, x] = b[y, x]; for x in 1..W { d[y, x] += 0.5 * d[y, x - 1]; }");
}

TEST_CASE("work before and after a reduction fuses with it") {
  check_kernels(1, "out d: f32[H]",
                "let s[y, x] = a[y, x] * a[y, x + 1]; let t[y] = sum(x in 0..W: s[y, x]); d[y] = "
                "sqrt(t[y]);");
  check_kernels(1, image,
                "let top[y] = max(x in 0..W: a[y, x]); let e[y, x] = exp(a[y, x] - top[y]);"
                "let t[y] = sum(x in 0..W: e[y, x]); d[y, x] = e[y, x] / t[y];");
}

TEST_CASE("a reduction of a reduction is one kernel") {
  check_kernels(1, "out d: i32",
                "let t[y] = sum(x in 0..W: b[y, x]); d = min(y in 0..H: t[y]) * 2;");
  check_kernels(1, "out d: f32", "d = sum(y in 0..H, x in 0..W: a[y, x]);");
}

TEST_CASE("resampling stages are staged at their own scale") {
  const Compilation compilation =
      with_image(image,
                 "let small[y, x] = sum(j in -2..3, i in -2..3: a[2 * y + j, 2 * x + i]);"
                 "d[y, x] = a[y, x] - small[y / 2, x / 2] - small[(y + 1) / 2, (x + 1) / 2];");
  const Json plan = plan_of(compilation, "cuda");
  CHECK(plan["kernels"].size() == 1);
  CHECK(placement_of(plan, "small") == "staged");
}

TEST_CASE("a chain of stencils becomes a few kernels") {
  for (const char *shape : {"[y, x]", "[y: H, x: W] border clamp"}) {
    const Json plan = plan_of(with_image(image, chain(32, shape)), "cuda");
    CHECK(plan["kernels"].size() > 1);
    CHECK(plan["kernels"].size() <= 8);
    CHECK(plan["not_fused"].size() == plan["kernels"].size() - 1);
  }
  CHECK(plan_of(with_image(image, chain(200, "[y, x]")), "opencl")["kernels"].size() <= 50);
}

TEST_CASE("one channel is in shared memory at a time") {
  const std::string scheduled = read_source(project_file("examples/channels.pipe")).text;
  const std::string convolution = R"(
      pipeline p(src: f32[C, H, W] border clamp, weights: f32[K, C, 5, 5], out dst: f32[K, H, W]) {
        dst[k, y, x] = sum(c in 0..C, j in 0..5, i in 0..5: weights[k, c, j, i] * src[c, y + j - 2, x + i - 2]);
      })";
  for (const std::string &text : {scheduled, scheduled.substr(0, scheduled.find("schedule")),
                                  convolution + "schedule p { stage src per c; }"}) {
    for (const char *name : {"cuda", "opencl"}) {
      const Json kernels = plan_of(compile_text(text), name)["kernels"];
      REQUIRE(kernels.size() == 1);
      const int columns = kernels[0]["tile"][1];
      CHECK(kernels[0]["shared_bytes"] == (36 * (columns + 8) + 25) * 4);
      CHECK(kernels[0]["copied_inputs"] == Json{"weights", "src"});
    }
  }
}

TEST_CASE("an f16 intermediate stays f16 in memory and rounds the same either way") {
  const std::string text =
      "pipeline p(a: f32[N] border clamp, out d: f32[N]) { let h[i] = f16(a[i] * 1.7); d[i] = h[i] "
      "- h[i + 1]; }";
  const Compilation apart = compile_text(text + "schedule p { materialize h; }", true);
  CHECK(apart.lower(target("cuda")).pipelines[0].plan.buffers.back().type == Type::F16);
  for (const char *name : {"cuda", "opencl"}) {
    CHECK(difference_on(apart, name) == "");
    CHECK(difference_on(compile_text(text, true), name) == "");
  }
}

TEST_CASE("CUDA computes two halves at once only where that rounds the same") {
  const auto halves = [](const std::string &value) {
    return compile_text(
        fmt::format(
            "pipeline p(a: f16[N] border clamp, b: f16[N], out d: f16[N]) {{ d[i] = f16({}); }}",
            value),
        true);
  };
  const Compilation paired = halves("f16(f16(a[i + 1] * b[i]) + 0.5) - f16(a[i] / b[i])");
  for (const char *instruction : {"__hadd2_rn", "__hsub2_rn", "__hmul2_rn"})
    CHECK(has(Generated(paired, "cuda").files[0].text, instruction));
  CHECK(difference_on(paired, "cuda") == "");
  for (const char *value : {"a[i] * b[i] + a[i]", "a[i] * 0.1"})
    CHECK(!has(Generated(halves(value), "cuda").files[0].text, "__half2 "));
}

TEST_CASE("the advice that explain gives does fuse the stages") {
  const std::string text =
      "pipeline p(a: f32[H, W], out d: f32[H, W]) {\n"
      "let t[x] = sum(y in 0..H: a[y, x]); d[y, x] = a[y, x] / t[x]; }";
  const Json pair = plan_of(compile_text(text), "cuda")["not_fused"].at(0);
  CHECK(pair["line"] == 2);
  CHECK(has(pair["reason"].get<std::string>(), "long reduction"));
  REQUIRE(has(pair["advice"].get<std::string>(), "`fuse t into d;`"));
  CHECK(plan_of(compile_text(text + "schedule p { fuse t into d; }"), "cuda")["kernels"].size() ==
        1);
}

TEST_CASE("a GPU keeps what a pixel's channels share in registers") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: f32[H, W], b: f32[H, W, 3], out d: f32[H, W, 3]) {
        let gain[y, x] = exp(a[y, x]);
        d[y, x, c] = gain[y, x] * b[y, x, c]; })");
  CHECK(plan_of(compilation, "cuda")["kernels"][0]["shared_bytes"] == 0);
  const std::string code = Generated(compilation, "cuda").files[0].text;
  REQUIRE(has(code, "c < 3"));
  CHECK(code.rfind("expf(") < code.find("c < 3"));
}

TEST_CASE("an estimate gives an unknown scalar a value that fits its type") {
  const Compilation compilation = compile_text(
      "pipeline p(a: i32[H, W] border clamp, k: u8, out d: i32[H]) { d[y] = sum(i in 0..k: a[y, "
      "i]); }");
  CHECK(plan_of(compilation, "c")["kernels"][0]["estimated_bytes_read"] == 1024 * 255 * 4);
}

TEST_CASE("explain estimates traffic, and draws the plan") {
  const auto explain = [](const std::string &name, const std::string &format) {
    return sluice({"explain", project_file("examples/" + name + ".pipe"), "--target", "cuda",
                   "--format", format, "--size", "H=100", "--size", "W=50"})
        .output;
  };
  const Json kernel = Json::parse(explain("lut", "json"))["kernels"][0];
  CHECK(kernel["estimated_bytes_read"].get<double>() == doctest::Approx(10000).epsilon(0.05));
  CHECK(kernel["estimated_bytes_written"] == 10000);
  const std::string graph = explain("equalize", "dot");
  CHECK(graph.starts_with("digraph \"equalize\" {"));
  CHECK(has(graph, "label=\"curve\\nstaged\""));
  CHECK(has(graph, "[style=dashed, label=\"each step of its loop needs the one before\"]"));
}

}  // namespace sluice::testing
