// Output grows with the source, and not with what the source repeats.
#include <fmt/format.h>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

/// Each level is an output, so that each has a kernel on every target.
std::string pyramid(int levels, const std::string &type, const std::string &shape,
                    const std::string &channel) {
  std::string parameters;
  std::string body;
  for (int level = 1; level <= levels; level++) {
    parameters +=
        fmt::format(", out level{0}: {1}[(H + {2}) / {3}, (W + {2}) / {3}{4}] border clamp", level,
                    type, (1 << level) - 1, 1 << level, shape);
    body += fmt::format(
        "level{0}[y, x{2}] = {3}(sum(j in -1..2, i in -1..2: level{1}[2 * y + j, 2 * x + i{2}]) / "
        "9);\n",
        level, level - 1, channel, type);
  }
  return fmt::format("pipeline pyramid(level0: {}[H, W{}] border clamp{}) {{\n{}}}", type, shape,
                     parameters, body);
}

ptrdiff_t bodies_in(const Module &module) {
  return std::ranges::count_if(module.pipelines.back().kernels,
                               [](const Kernel &kernel) { return !kernel.same_as; });
}

void check_pyramids(std::string_view name) {
  for (const auto &[type, shape, channel] :
       {std::tuple{"u8", "", ""}, {name == "hvx" ? "i16" : "f32", ", 3", ", c"}}) {
    const Compilation deep = compile_text(pyramid(6, type, shape, channel));
    CHECK(bodies_in(deep.lower(target(name))) ==
          bodies_in(compile_text(pyramid(3, type, shape, channel)).lower(target(name))));
    CHECK(difference_on(deep, name) == "");
  }
}

}  // namespace

TEST_CASE("a pyramid's levels share a kernel on c") { check_pyramids("c"); }
TEST_CASE("a pyramid's levels share a kernel on cuda") { check_pyramids("cuda"); }
TEST_CASE("a pyramid's levels share a kernel on opencl") { check_pyramids("opencl"); }
TEST_CASE("a pyramid's levels share a kernel on hvx") { check_pyramids("hvx"); }

TEST_CASE("kernels are shared only if they compute the same") {
  const auto bodies = [](const std::string &second) {
    const Compilation compilation = compile_text(fmt::format(
        "pipeline p(a: i32[N], b: i32[M], g: i32, h: i32, out d: i32[N], out e: i32[M]) {{"
        "d[i] = max(a[i], g) >> 1; e[i] = {}; }}",
        second));
    CHECK(difference_on(compilation, "c") == "");
    return bodies_in(compilation.lower(target("c")));
  };
  CHECK(bodies("max(b[i], h) >> 1") == 1);
  CHECK(bodies("max(b[i], h) >> 2") == 2);
  CHECK(bodies("min(b[i], h) >> 1") == 2);
}

TEST_CASE("a GPU thread's windows are one array at any radius on cuda") {
  const auto loads = [](int radius) {
    const Compilation compilation =
        compile_text(fmt::format("pipeline p(a: f32[H, W] border clamp, out d: f32[H, W]) {{ d[y, "
                                 "x] = sum(j in -{0}..{0}: a[y + j, x]); }}",
                                 radius));
    return count_matches(Generated(compilation, "cuda").files[0].text, "sl_load_aligned");
  };
  CHECK(loads(2) == 1);
  CHECK(loads(4) == 1);
}

TEST_CASE("a counter that its loop keeps below a limit cannot wrap") {
  const auto is_plain = [](const std::string &loop) {
    const Compilation compilation = compile_text(fmt::format(
        "pipeline p(inout a: f32[N], start: i32, limit: i32, out n: i32) {{ {} }}", loop));
    return has(Generated(compilation, "c").files[0].text, "n_value++");
  };
  CHECK(is_plain("n = start; while n < limit { a[i] = 2.0 * a[i]; n += 1; }"));
  CHECK(is_plain("do { a[i] = 2.0 * a[i]; n += 1; } while limit > n;"));
  CHECK_FALSE(is_plain("n = start; do { a[i] = 2.0 * a[i]; n += 1; } while n < limit;"));
  CHECK_FALSE(is_plain("n = start; while n <= limit { a[i] = 2.0 * a[i]; n += 1; }"));
}

}  // namespace sluice::testing
