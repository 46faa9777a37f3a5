// C programs that use generated code through the documented interface, as applications do.
#include <fmt/format.h>

#include "tests/support/application.h"

namespace sluice::testing {
namespace {

constexpr const char *increment =
    "pipeline increment(a: i32[N], out d: i32[N]) { d[i] = a[i] + 1; }";

}  // namespace

TEST_CASE("a call of one tile on c allocates nothing") {
  const TemporaryFolder folder;
  Generated(example("blur"), "c").write_to(folder);
  for (const std::string compiler : {"gcc", "clang-19"}) {
    require_success({find_tool(compiler, compiler), "-fopenmp", "-I", folder / ".",
                     project_file("tests/callers/small_call.c"), folder / "blur.c", "-lm", "-o",
                     folder / "program"});
    require_success({folder / "program"});
  }
}

TEST_CASE("a C program uses two targets through the documented interface") {
  const TemporaryFolder folder;
  write_files({{folder / "shift.pipe",
                "pipeline shift(a: u8[H, W], by: i32, out d: u8[H, M], out first: u8) { d[y, x] = "
                "a[y, x + by]; first = H > 0 ? 9 : 0; }"}});
  REQUIRE(sluice({"compile", folder / "shift.pipe", "--target", "c", "--prefix", "cpu_", "-o",
                  folder / "cpu"})
              .status == 0);
  REQUIRE(sluice({"compile", folder / "shift.pipe", "--target", "opencl", "--prefix", "gpu_", "-o",
                  folder / "gpu"})
              .status == 0);
  write_files({{folder / "both.h", "#include \"cpu/shift.h\"\n#include \"gpu/shift.h\"\n"}});
  require_success(Command{find_tool("gcc", "gcc"), "-include", folder / "both.h", "-I",
                          folder / "cpu", project_file("tests/callers/two_targets.c"),
                          folder / "cpu/shift.c", folder / "gpu/shift_opencl.c", "-lOpenCL", "-o",
                          folder / "caller"} +
                  strict_warnings());
  require_success({folder / "caller"});
  require_success({find_tool("g++", "g++"), "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-x",
                   "c++", folder / "both.h"});
}

TEST_CASE("halves stay on the device between separately compiled pipelines") {
  for (const char *name : gpu_targets) {
    Application(name)
        .add("shrink", "pipeline shrink(a: u8[N], out b: f16[N]) { b[i] = f16(a[i] * 0.5); }")
        .add("grow", "pipeline grow(b: f16[N], out c: f32[N]) { c[i] = 4.0 * b[i]; }")
        .run("frames.c");
  }
}

TEST_CASE("a member crosses in part and stays resident once attached") {
  for (const char *name : gpu_targets) {
    Application(name)
        .add("raise_rows", R"(import "members.h";
            record sheet { cells: i32[rows, columns]; spare: i32[rows]; }
            pipeline raise_rows(inout s: sheet) { s.cells[y in s.first..s.rows, x] += 1; })")
        .run("members.c");
  }
}

TEST_CASE("parts of a padded buffer stay right through swaps and random access") {
  for (const char *name : gpu_targets) {
    Application(name)
        .add("roll", R"(pipeline roll(inout u: i32[H, W] border wrap, seed: i32[1], steps: i32) {
              require steps >= 0;
              cached let table[i: 1] = seed[i];
              for t in 0..steps { u[y, x] = u[y, x - 1] + table[0]; }
            })")
        .run("parts.c");
  }
}

TEST_CASE("buffers agree with plain arrays through any use, apart or over the same memory") {
  for (const char *name : hosted_targets) {
    Application(name)
        .add("model", R"(import "members.h";
            record sheet { cells: i32[rows, columns]; }
            pipeline raise_rows(inout s: sheet) { s.cells[y in s.first..s.rows, x] += 1; }
            pipeline fold(a: i32[H, W], out d: i32[H, W]) {
              cached let turned[y: H, x: W] = a[H - 1 - y, W - 1 - x];
              d[y, x] = (a[y, x] + 2 * turned[y, x]) & 1023;
            })")
        .run("model.c");
  }
}

TEST_CASE("kernels launch past 65535 blocks and reach past element 2147483648" *
          doctest::test_suite("long")) {
  for (const char *name : hosted_targets) {
    Application(name)
        .add("ramp",
             "pipeline ramp(out d: u8[H, W], out ends: u8[H]) { d[y, x] = u8(x + 3 * y); ends[y] = "
             "d[y, W - 1]; } schedule ramp { materialize d; }")
        .run("large.c");
  }
}

TEST_CASE("a context adopts an OpenCL queue and memory and a device error sticks") {
  Application("opencl").add("increment", increment).run("own_queue.c");
}

TEST_CASE("a context adopts a CUDA stream and pointer and a DLPack tensor") {
  Application("cuda").add("increment", increment).run("own_stream.cu");
}

TEST_CASE("a call that needs no wait can be captured in a CUDA graph") {
  Application("cuda")
      .add("ring", R"(pipeline turn(inout a: f32[N] border wrap, out total: f32[1]) {
                        for t in 0..3 { a[i] = a[i - 1] + 1.0; }
                        total[0] = sum(i in 0..N: a[i]);
                      }
                      pipeline add_up(a: f32[N], out total: f32) { total = sum(i in 0..N: a[i]); })")
      .run("captured.cu");
}

TEST_CASE("heat on 2 and 4 MPI ranks equals heat on 1 and only halos cross in the loop") {
  const TemporaryFolder folder;
  // Without fused operations, where a row lies in its slab cannot change its rounding.
  REQUIRE(sluice({"compile", project_file("examples/heat/heat.pipe"), "--target", "opencl",
                  "--strict-fp", "-o", folder / "."})
              .status == 0);
  require_success({find_tool("mpicc", "libopenmpi-dev"), "-Wall", "-Wextra", "-Werror", "-I",
                   folder / ".", project_file("examples/heat/main.c"), folder / "heat_opencl.c",
                   "-lOpenCL", "-o", folder / "heat"});
  const auto field_after = [&](int ranks, int steps) {
    const Outcome outcome = run_program({find_tool("mpirun", "openmpi-bin"),
                                         "--allow-run-as-root",
                                         "--oversubscribe",
                                         "--mca",
                                         "pml",
                                         "ob1",
                                         "--mca",
                                         "btl",
                                         "self,vader",
                                         "--mca",
                                         "btl_vader_single_copy_mechanism",
                                         "none",
                                         "--mca",
                                         "oob_tcp_if_include",
                                         "lo",
                                         "-np",
                                         std::to_string(ranks),
                                         folder / "heat",
                                         std::to_string(steps),
                                         folder / "field"});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
    // The slab goes up once, with its halos, and comes down once. Each later step moves two rows.
    const int bytes = (96 / ranks + 2 + 2 * (steps - 1)) * 128 * 4;
    for (int rank = 0; rank < ranks; rank++)
      CHECK_MESSAGE(
          has(outcome.output, fmt::format("rank {0}: {1} bytes up, {1} bytes down", rank, bytes)),
          outcome.output);
    return read_file(folder / "field");
  };
  const std::string alone = field_after(1, 30);
  CHECK((alone != field_after(1, 29)));
  CHECK((alone == field_after(2, 30)));
  CHECK((alone == field_after(4, 30)));
}

}  // namespace sluice::testing
