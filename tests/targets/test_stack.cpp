// How much of its thread's stack generated code takes.
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <numeric>

#include "driver/verify/samples.h"
#include "emit/targets/hvx_stack.h"
#include "tests/support/application.h"

namespace sluice::testing {
namespace {

/// The frames of the functions in the generated file itself, as `compiler` reports them.
std::vector<int64_t> frames_of(const Generated &generated, const Command &compiler) {
  const TemporaryFolder folder;
  generated.write_to(folder);
  const std::string &name = generated.files[0].name;
  require_success(compiler + Command{"-Qunused-arguments", "-fstack-usage", "-c", folder / name,
                                     "-o", folder / "frames.o"});
  const std::string report = read_file(folder / "frames.su");
  std::vector<int64_t> frames;
  for (const llvm::StringRef line : llvm::split(report, '\n')) {
    if (line.contains(name + ":")) frames.push_back(std::stoll(line.split('\t').second.str()));
  }
  REQUIRE(!frames.empty());
  return frames;
}

/// The runtime's deepest chain of calls on a DSP takes less than this without optimisation.
constexpr int64_t runtime_bytes = 16384;

void check_hvx_stack(const Generated &generated, const char *level) {
  std::vector<int64_t> frames = frames_of(generated, hexagon_compiler() + Command{level});
  // A pipeline's two forms, a kernel's entry, the kernel, a loop, a formula and a function.
  std::ranges::sort(frames, std::greater());
  frames.resize(7);
  CHECK(std::reduce(frames.begin(), frames.end()) + runtime_bytes <=
        hvx_stack_bytes(generated.module));
}

std::string wide_filter(int taps) {
  return fmt::format(R"(pipeline wide(in src: i16[H, W] border clamp, in taps: i16[{0}, {0}],
                                      out dst: i32[H, W]) {{
        dst[y, x] = sum(j in 0..{0}, i in 0..{0}: abs(src[y + j, x + i] - taps[j, i]));
      }})",
                     taps);
}

}  // namespace

TEST_CASE("threads with small stacks call a pipeline on c at once and allocate only at first") {
  for (const Command &flags : {Command{"-O0"}, Command{"-O2", "-fopenmp"}})
    Application("c")
        .add("harris", read_file(project_file("examples/harris.pipe")))
        .with(flags + Command{"-D_POSIX_C_SOURCE=200809L", "-pthread"})
        .run("small_stack.c");
}

TEST_CASE("no kind of array stays on the stack on c") {
  // Copies of inputs, a kept term, tables of columns, bins and runs of f16.
  for (const char *name : {"applications/nl_means", "applications/softmax", "applications/resize",
                           "equalize", "half_chain"}) {
    const std::vector<int64_t> frames =
        frames_of(Generated(example(name), "c"), {find_tool("clang-19", "clang-19"), "-O0"});
    CHECK_MESSAGE(std::ranges::max(frames) <= 8192, name);
  }
}

TEST_CASE("the C compiler's spills fit the stack on c, however many weights are written out") {
  std::string terms = "0.0";
  for (int j = 0; j < 13; j++) {
    for (int i = 0; i < 13; i++) terms += fmt::format(" + w[{0}, {1}] * a[y + {0}, x + {1}]", j, i);
  }
  const Compilation compilation = compile_text(fmt::format(
      "pipeline p(a: f32[H, W], w: f32[13, 13], out d: f32[H - 12, W - 12]) {{ d[y, x] = {}; }}",
      terms));
  const Command compiler{find_tool("clang-19", "clang-19"), "-O2", "--target=x86_64-linux-gnu",
                         "-march=skylake-avx512"};
  CHECK(std::ranges::max(frames_of(Generated(compilation, "c"), compiler)) <= 12288);
  Runner runner = Generated(compilation, "c").build();
  CHECK(difference_in(compilation, runner,
                      {sample_calls(compilation.pipeline(), {{"H", 15}, {"W", 50}}, 1)[0]}) == "");
}

TEST_CASE("a kernel that a schedule takes off a cuda device keeps its lines in the context") {
  const Compilation compilation = compile_text(R"(
      pipeline p(in a: f32[H, W] border clamp, out d: f32[H, W]) {
        let rows[y, x] = a[y, x - 1] * a[y, x + 1];
        d[y, x] = max(rows[y - 1, x], rows[y + 1, x]);
      }
      schedule p { host d; stage rows; })");
  CHECK(has(Generated(compilation, "cuda").files[0].text, "sl_line_memory(ctx, 1, "));
  CHECK(difference_on(compilation, "cuda") == "");
}

TEST_CASE("an unoptimised hvx kernel fits the stack of a FastRPC worker") {
  const Generated blur(example("blur"), "hvx");
  CHECK(hvx_stack_bytes(blur.module) == usual_hvx_stack_bytes);
  check_hvx_stack(blur, "-O0");
  const Generated wide(compile_text(wide_filter(11)), "hvx");
  CHECK(hvx_stack_bytes(wide.module) > usual_hvx_stack_bytes);
  check_hvx_stack(wide, "-O0");
}

TEST_CASE("every example fits its stack on c and hvx" * doctest::test_suite("long")) {
  for (const char *folder : {"examples", "examples/applications"}) {
    for (const std::string &path : programs_in(folder)) {
      INFO(path);
      const Compilation compilation(read_source(path));
      if (!compilation.as_written().c_code.headers.empty()) continue;
      for (const char *level : {"-O0", "-O2"}) {
        const std::vector<int64_t> frames =
            frames_of(Generated(compilation, "c"),
                      {find_tool("clang-19", "clang-19"), "-march=native", level});
        CHECK(std::ranges::max(frames) <= 12288);
        check_hvx_stack(Generated(compilation, "hvx"), level);
      }
    }
  }
}

}  // namespace sluice::testing
