// What Sluice works out about imported C, and what it relies on.
#include <fmt/format.h>

#include <numeric>

#include "driver/verify/comparison.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

constexpr int64_t length = 300;

/// `t` is on the device before `calls`, and is needed there after them.
Compilation around(const std::string &calls, const std::string &parameters = "") {
  return compile_text(fmt::format(R"(import "../imports/wrapping.h";
      pipeline p(in s: i32[N], out d: i32[N]{}) {{
        var t: i32[N];
        t[i] = s[i] + 1;
        {}
        d[i] = t[i] * 2;
      }})",
                                  parameters, calls));
}

Tensor ramp() {
  std::vector<double> values(length);
  std::iota(values.begin(), values.end(), 100);
  return tensor_of(Type::I32, {length}, values);
}

}  // namespace

TEST_CASE("an unsigned index with a negative term copies just its elements") {
  const Compilation compilation = around("fill_before(t, u32(N));");
  const Call call = make_call(compilation.pipeline(), {{"s", ramp()}});
  const Result result = Generated(compilation, "opencl").build().run({{&call}})[0];
  std::vector<double> expected(length, 14);
  expected.back() = 2 * (100 + length);
  CHECK(values_of(result.arguments[1]) == expected);
  CHECK(result.count("to_host_bytes") == 4 * length);
  CHECK(result.count("to_device_bytes") == 4 * length + 4 * (length - 1));
}

TEST_CASE("a host call gets the elements that C's wrapping reaches") {
  const Compilation compilation = around(R"(
      if which == 0 { fill_shifted(t, u32(a), u32(a) + 5, i32(b)); }
      if which == 1 { fill_from_end(t, u64(N), u64(a)); }
      if which == 2 { set_product(t, u32(a), u32(b)); }
      if which == 3 { set_low_half(t, a); }
      if which == 4 { fill_ring(t, i32(a), i32(b)); }
      if which == 5 { fill_unless_negative(t, i32(a), u32(b)); }
      if which == 6 { clear_bytes(t, u32(a)); }
      if which == 7 { add_to_few(t, a); }
      if which == 8 { t[0] = length_of(t); }
      if which == 9 { set_product(t, 65536, 65536); fill_ring(t, -2, 4); })",
                                         ", which: i32, a: i64, b: i64");
  const std::vector<std::array<double, 3>> cases{{0, 3, -2},
                                                 {0, 0x1p32 - 10, 20},
                                                 {1, 6},
                                                 {2, 3, 4},
                                                 {2, 65536, 65536},
                                                 {3, 7},
                                                 {3, 0x1p32 + 7},
                                                 {4, 10, 9},
                                                 {4, 250, 10},
                                                 {4, -3, 6},
                                                 {5, 1, 9},
                                                 {5, -4, 9},
                                                 {6, 5},
                                                 {6, 0x1p30 + 5},
                                                 {7, 3},
                                                 {7, 0x1p62 + 1024},
                                                 {7, 0x1p62},
                                                 {8},
                                                 {9}};
  std::vector<Call> calls;
  calls.reserve(cases.size());
  for (const auto &[which, a, b] : cases)
    calls.push_back(make_call(compilation.pipeline(), {{"s", ramp()},
                                                       {"which", tensor_of(Type::I32, {}, {which})},
                                                       {"a", tensor_of(Type::I64, {}, {a})},
                                                       {"b", tensor_of(Type::I64, {}, {b})}}));
  Runner runner = Generated(compilation, "cuda").build();
  CHECK(difference_in(compilation, runner, calls) == "");
  // Where nothing wraps, only what was written goes back.
  CHECK(runner.run({{calls.data()}})[0].count("to_device_bytes") == 4 * (length + 5));
}

TEST_CASE("a host call that always reaches before its argument is refused") {
  CHECK_THROWS_WITH(around("copy_left(t[1..N], N - 1);"),
                    doctest::Contains("'copy_left' reads element -1 of this argument"));
}

TEST_CASE("a host call that keeps a pointer is refused") {
  const auto error_for = [](const std::string &calls) {
    return error_in(fmt::format(R"(import "../imports/keeping.h";
        pipeline p(inout u: f32[H, W], inout order: i32[W], inout flag: i32) {{ {} }})",
                                calls));
  };
  CHECK(has(error_for("MPI_Irecv(u[.., 0], H, requests); MPI_Wait(requests, NULL);"),
            "'MPI_Irecv' keeps this pointer, since MPI_Irecv goes on using it"));
  CHECK(has(error_for("MPI_Put(u[0, ..], W, 0);"), "'MPI_Put' keeps this pointer"));
  CHECK(has(error_for("start_receiving(u[.., 0], H); finish_receiving();"),
            "'start_receiving' keeps this pointer, since MPI_Irecv"));
  const std::string stored = error_for("remember(u[1, ..], u[0, ..], W);");
  CHECK(has(stored, ":2:99: error: 'remember' keeps this pointer, since it is stored in pending"));
  CHECK(error_for("receive(u[.., 0], H); put_and_fence(u[0, ..], W); borrow(u);"
                  "sort_by(u[0, ..], order, W); MPI_Test(requests, flag, NULL);") == "");
}

TEST_CASE("a file with the name of a C header does not hide that header") {
  const TemporaryFolder folder;
  Command build = Command{find_tool("gcc", "gcc"), "-fsyntax-only", "-fopenmp"} + strict_warnings();
  std::string caller = "#include <math.h>\n#include <time.h>\n";
  for (const char *stem : {"features", "math", "stdint", "time", "omp"}) {
    const std::string source = folder / fmt::format("{}.pipe", stem);
    write_files(
        {{source, fmt::format("pipeline my_{}(inout a: f32[N]) {{ a[i] = sin(a[i]); }}", stem)}});
    REQUIRE(sluice({"compile", source, "--target", "c", "-o", folder / "out"}).status == 0);
    build.push_back(folder / fmt::format("out/{}.c", stem));
    caller += fmt::format("#include \"{}_pipe.h\"\n", stem);
  }
  write_files({{folder / "main.c", caller + R"(int main(void) {
      float a = cosf((float)time(NULL));
      return my_math_host(sl_context_create(), &a, 1);
    })"}});
  require_success(build + Command{"-I", folder / "out", folder / "main.c"});
}

TEST_CASE("a constant that only goes to a host call follows the header of the build") {
  const Compilation compilation = compile_text(R"(import "../imports/settings.h";
      pipeline p(rank: i32, out first: i32, out second: i32) {
        let above = rank == 0 ? NOBODY : rank - 1;
        let peer = above;
        send(first, peer, ANY_TAG, mode_fast);
        send(second, NOBODY, above == NOBODY ? 0 : ANY_TAG, rank == 0 ? mode_fast : 0);
      })");
  const Call call = make_call(compilation.pipeline(), {{"rank", tensor_of(Type::I32, {}, {0})}});
  CHECK(values_of(run_reference(compilation.as_written(), call)[1])[0] == 50000 - 200 + 3);
  for (const char *target_name : {"c", "cuda"}) {
    Generated generated(compilation, target_name);
    generated.files[0].text.insert(
        0, "#define NOBODY -1\n#define ANY_TAG 4 | 8\n#define MODE_START 7\n");
    const Result result = generated.build().run({{&call}})[0];
    CHECK(values_of(result.arguments[1])[0] == 70000 - 100 + 12);
    CHECK(values_of(result.arguments[2])[0] == 70000 - 100);
  }
}

TEST_CASE("a build stops if a value or a layout that was relied on differs") {
  const Compilation compilation = compile_text(R"(import "../imports/settings.h";
      record signal_t { samples: i16[count]; }
      pipeline p(in s: signal_t, out d: f32[N], out r: i32) {
        require N >= 8 && N <= s.count;
        let peer = NOBODY;
        d[i] = f32(stepped(s.samples[i] >> SHIFT) + peer + mode_fast) * s.taps[1] * GAIN;
        clear_margin(d);
        send(r, peer, ANY_TAG, 0);
      })");
  const TemporaryFolder folder;
  for (const char *target_name : {"c", "opencl", "cuda"})
    Generated(compilation, target_name).write_to(folder);
  const Command flags{"-fsyntax-only", "-pedantic-errors", "-I", project_file("tests/programs")};
  const Command on_cpu = Command{find_tool("gcc", "gcc"), folder / "test.c"} + flags;
  const Command on_gpu =
      Command{find_tool("clang-19", "clang-19"), folder / "test_opencl.c"} + flags;
  require_success(on_cpu + Command{"-DANY_TAG=0", "-DSTEP=1", "-DMARGIN=8"});
  require_success(on_gpu + Command{"-DANY_TAG=0"});

  const Command changes{"-DNOBODY=-1", "-DSHIFT=2",     "-DMODE_START=6",
                        "-DGAIN=0.2",  "-DREAL=double", "-DSAMPLE=uint16_t",
                        "-DTAPS=4",    "-DSTEP=1",      "-DMARGIN=8"};
  const Command in_cpp = cuda_emulator_command(folder, {folder / "test.cu"}, 1) + flags;
  for (const Command &command : {on_cpu, on_gpu, in_cpp}) {
    const std::string errors = run_program(command + changes).errors;
    for (const char *name : {"NOBODY", "SHIFT", "mode_fast", "GAIN", "real", "samples of signal_t",
                             "taps of signal_t"})
      CHECK_MESSAGE(has(errors, fmt::format("{} differs from what Sluice read", name)), name);
    for (const char *name : {"STEP", "MARGIN"})
      CHECK(has(errors, fmt::format("{} differs", name)) == (command != on_cpu));
  }
}

}  // namespace sluice::testing
