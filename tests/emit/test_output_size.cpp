// Output grows with the source, and not with what the source repeats.
#include <fmt/format.h>

#include <regex>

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

/// The file with the kernels.
std::string code_of(const Compilation &compilation, std::string_view name) {
  const Generated generated(compilation, name);
  const auto is_device_code = [](const GeneratedFile &file) { return file.name.ends_with(".cl"); };
  const auto found = std::ranges::find_if(generated.files, is_device_code);
  return (found != generated.files.end() ? *found : generated.files[0]).text;
}

/// How many operations and operands the kernels and their functions have.
int64_t size_of_kernels(const std::string &source, std::string_view name) {
  Module module = compile_text(source).lower(target(name));
  int64_t nodes = 0;
  for_each_body(module,
                [&](const Block &body) { visit_nodes(body, [&](const Expr &) { nodes++; }); });
  return nodes;
}

std::string chain(int stages) {
  std::string body;
  for (int i = 1; i <= stages; i++)
    body += fmt::format(
        "{}s{}[y, x] = u16(sum(j in 0..3, i in 0..3: k[j, i] * s{}[y + j - 1, x + i - 1]));\n",
        i < stages ? "let " : "", i, i - 1);
  return fmt::format(
      "const k: i32[3, 3] = [[1, 2, 3], [5, 7, 2], [3, 1, 4]];\n"
      "pipeline p(s0: u16[H, W] border clamp, out s{}: u16[H, W]) {{\n{}}}",
      stages, body);
}

void check_chain(std::string_view name) {
  const Compilation compilation = compile_text(chain(24));
  // The first stage has a border, and a kernel's first and last have memory on one side.
  CHECK(count_matches(code_of(compilation, name),
                      name == "hvx" ? R"(void \w+_loop\()" : R"(\+= test_k\[)") <= 8);
  CHECK(difference_on(compilation, name) == "");
}

}  // namespace

TEST_CASE("a chain's stages share their code on c") { check_chain("c"); }
TEST_CASE("a chain's stages share their code on cuda") { check_chain("cuda"); }
TEST_CASE("a chain's stages share their code on opencl") { check_chain("opencl"); }
TEST_CASE("a chain's stages share their code on hvx") { check_chain("hvx"); }

TEST_CASE("a window's code is as long at any radius") {
  for (const auto &[parameters, value] :
       std::initializer_list<std::pair<const char *, const char *>>{
           {"a: f32[H, W] border clamp, out d: f32[H, W]",
            "d[y, x] = sum(WINDOW: exp(-abs(a[y + j, x + i] - a[y, x])))"},
           {"a: f32[H, W] border constant(1.5), w: f32[7, 7], out d: f32[H, W]",
            "d[y, x] = sum(WINDOW: w[j + 3, i + 3] * a[y + j, x + i])"},
           {"a: f64[H, W, 3] border mirror, out d: f64[H, W, 3]",
            "d[y, x, c] = max(WINDOW: a[y + j, x + i, c] * f64(i * j + 20))"}}) {
    const auto source = [&, signature = parameters, body = value](int radius) {
      return fmt::format(
          "pipeline p({}) {{ {}; }}", signature,
          replace_first(body, "WINDOW",
                        fmt::format("j in -{0}..{0} + 1, i in -{0}..{0} + 1", radius)));
    };
    for (const Target &each : targets) {
      CAPTURE(source(3));
      CAPTURE(each.name);
      CHECK(size_of_kernels(source(3), each.name) <= size_of_kernels(source(1), each.name) + 30);
    }
  }
}

TEST_CASE("a window's weights are read from the source's own table") {
  const Compilation compilation = compile_text(R"(
      const ring: i32[5, 5] = [[0, 1, 2, 1, 0], [1, -2, -4, -2, 1], [2, -4, 16, -4, 2],
                               [1, -2, -4, -2, 3], [0, 1, 2, 1, 0]];
      pipeline p(a: u8[H, W] border constant(7), out d: i16[H, W]) {
        d[y, x] = i16(sum(j in 0..5, i in 0..5: ring[j, i] * a[y + j - 2, x + i - 2])); })");
  for (const char *name : {"c", "cuda"}) {
    CHECK(has(code_of(compilation, name), "if (test_ring[j][i] != 0)"));
    CHECK(has(code_of(compilation, name), "sum += test_ring[j][i] *"));
  }
}

TEST_CASE("sums over one window share a loop, and what they both compute") {
  const std::string code = code_of(example("applications/bilateral"), "c");
  // One for the interior, and one for the edges.
  CHECK(count_matches(code, R"(= sl_exp_f32\(|=\n\s*sl_exp_f32\()") == 2);
  CHECK(count_matches(code, R"(for \(int32_t i = -2)") == 2);
}

TEST_CASE("each input's tile is one call, and so is each combination of a row's parts") {
  for (const char *name : {"cuda", "opencl"}) {
    const std::string code = code_of(compile_text(R"(
        pipeline p(a: f32[H, W] border clamp, b: f32[H, W] border clamp, out d: f32[H, W]) {
          d[y, x] = sum(j in -1..2, i in -1..2: a[y + j, x + i] * b[y - j, x - i]); })"),
                                     name);
    CHECK(count_matches(code, R"(  load_clamped_tile\()") == 2);
    CHECK(count_matches(code, R"(\binner_end =)") == 1);
    CHECK(has(code_of(example("applications/softmax"), name), "= block_max("));
  }
}

TEST_CASE("a window at an offset of its own is a loop on hvx") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: u16[H, W] border clamp, shift: i8[TH, TW], out d: i32[TH, TW]) {
        d[y, x] = sum(j in 0..16, i in 0..16: a[8 * y + j + shift[y, x], 8 * x + i]); })");
  CHECK(count_matches(code_of(compilation, "hvx"), "\n") < 200);
  CHECK(difference_on(compilation, "hvx") == "");
}

TEST_CASE("no name that Sluice makes up spells two offsets, or numbers a stage") {
  const std::regex spelled(
      R"(\b\w+(_(above|below|left|right|before|after)\d*){2}\w*|\b\w+_(part|read|c|weights)?\d+\b)");
  for (const char *folder : {"examples", "examples/applications"}) {
    for (const std::string &path : programs_in(folder)) {
      const Compilation compilation(read_source(path));
      for (const char *name : {"c", "cuda", "hvx"}) {
        const std::string code = code_of(compilation, name);
        for (const std::smatch &match : std::ranges::subrange(
                 std::sregex_iterator(code.begin(), code.end(), spelled), std::sregex_iterator()))
          FAIL_CHECK(path << " on " << std::string(name) << " has " << match.str());
      }
    }
  }
}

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
