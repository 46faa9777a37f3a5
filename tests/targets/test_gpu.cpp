// The checks that stand in for a GPU, and proof that they can fail.
#include <fmt/format.h>

#include "driver/verify/samples.h"
#include "frontend/frontend.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

void check_nvcc_accepts(const std::string &folder, bool may_spill = false) {
  for (const std::string &path : programs_in(folder)) {
    const TemporaryFolder output;
    const Generated generated(Compilation(read_source(path)), "cuda");
    generated.write_to(output);
    // A long contraction keeps its totals in local memory on purpose.
    const char *ptxas_flags = may_spill ? "-O1"
                              : has(generated.files[0].text, "volatile float")
                                  ? "-warn-spills"
                                  : "-warn-spills,-warn-lmem-usage";
    const Outcome nvcc = run_program(
        Command{find_tool("nvcc", "the CUDA toolkit"), "-arch=sm_90", "-Xptxas", ptxas_flags, "-I",
                output / ".", "-c", output / generated.files[0].name, "-o", output / "kernels.o"} +
        include_flags(generated.module.program.c_code));
    INFO(path);
    CHECK(nvcc.status == 0);
    CHECK(nvcc.output + nvcc.errors == "");
  }
}

constexpr const char *upload = "sl_need_on_device(sl_whole(src))";
constexpr const char *empty_upload = "sl_need_on_device(sl_narrow(sl_whole(src), 0, 0, 0))";

/// What running blur with one edit to its generated code gives: a difference, or an error.
std::string emulate_edited_blur(const std::string &old, const std::string &replacement,
                                uint64_t seed = 1, const std::string &file = "blur.cu") {
  const ScopedVariable no_gpu("CUDA_VISIBLE_DEVICES", "");
  const Compilation blur = example("blur");
  Generated generated(blur, "cuda");
  std::string &text = std::ranges::find(generated.files, file, &GeneratedFile::name)->text;
  text = replace_first(text, old, replacement);
  Runner runner = generated.build({seed});
  try {
    return difference_in(blur, runner,
                         {make_call(blur.pipeline(), {{"src", random_bytes({40, 70})}})});
  } catch (const std::runtime_error &error) {
    return error.what();
  }
}

Command oclgrind() { return {find_tool("oclgrind", "oclgrind"), "--data-races", "--check-api"}; }

/// Any option of our own keeps the kernels optimised, as they are in a user's program.
Command optimising_oclgrind() { return oclgrind() + Command{"--build-options", "-w"}; }

/// Oclgrind exits with 0 whatever it finds, so its log is the verdict.
void check_clean_under_oclgrind(const std::string &path, const Command &launcher,
                                const std::vector<std::string> &only = {}) {
  const Compilation compilation(read_source(path), only);
  std::vector<Call> calls = sample_calls(compilation.pipeline(), {}, 1);
  calls.resize(std::min<size_t>(5, calls.size()));
  Runner runner = Generated(compilation, "opencl").build();
  INFO(path, ": ", compilation.pipeline().name);
  const auto check = [&](const Command &more) {
    CHECK(difference_in(compilation, runner, calls, launcher + more) == "");
    CHECK(runner.log().substr(0, 500) == "");
  };
  check({});
  // That check loses track at a fill, and at a copy of part of a buffer.
  const std::string host_code = Generated(compilation, "opencl").files[0].text;
  if (has(host_code, "sl_narrow(") || has(host_code, "sl_zero(") || has(host_code, "SL_FETCH("))
    return;
  const ScopedVariable dense_arrays_only("OCLGRIND_UNINITIALIZED", "1");
  check({"--uninitialized"});
}

}  // namespace

TEST_CASE("nvcc compiles the examples with no warning and no spill") {
  check_nvcc_accepts("examples");
}
TEST_CASE("nvcc compiles the applications with no warning and no spill" *
          doctest::test_suite("long")) {
  for (const char *folder : {"examples/applications", "examples/simulation", "tests/kernels"})
    check_nvcc_accepts(folder);
}
TEST_CASE("nvcc compiles the test programs with no warning" * doctest::test_suite("long")) {
  check_nvcc_accepts("tests/programs", true);
}

TEST_CASE("the CUDA emulator catches a removed barrier") {
  CHECK(emulate_edited_blur("__syncthreads();", "__syncthreads();") == "");
  const std::string first = emulate_edited_blur("__syncthreads();", "");
  CHECK(has(first, "but ref gives"));
  // The order of threads, and so the wrong value, follows the seed.
  CHECK(emulate_edited_blur("__syncthreads();", "") == first);
  CHECK(emulate_edited_blur("__syncthreads();", "", 2) != first);
}

TEST_CASE("the CUDA emulator catches a removed copy") {
  CHECK(has(emulate_edited_blur(upload, empty_upload), "but ref gives"));
  CHECK(has(emulate_edited_blur("sl_overwrite_on_device(", "sl_need_on_device("), "but ref gives"));
  CHECK(has(emulate_edited_blur("(src->device)", "(src->host)"), "pointer to host memory"));
  CHECK(has(emulate_edited_blur("const int64_t tiles",
                                "*(volatile char *)dst->device.data = 0; const int64_t tiles"),
            "Segmentation fault"));
}

TEST_CASE("the CUDA emulator catches a read that does not wait for its download") {
  CHECK(has(emulate_edited_blur("copy->to.side == SL_HOST ? sl_cuda_wait(ctx) : (sl_status)SL_OK",
                                "SL_OK", 1, "sluice_cuda.h"),
            "but ref gives"));
}

TEST_CASE("the CUDA emulator refuses a copy whose ends overlap") {
  CHECK(
      has(emulate_edited_blur("const int64_t tiles",
                              "SL_TRY(sl_cuda_report(ctx, SL_ERROR_DEVICE, \"a copy\", "
                              "cudaMemcpyAsync((char *)dst->device.data + 8, dst->device.data, 9, "
                              "cudaMemcpyDeviceToDevice, 0))); const int64_t tiles"),
          "two ends of a copy overlap"));
}

TEST_CASE("the CUDA emulator enforces the limits of a launch") {
  CHECK(has(emulate_edited_blur("tiles, block_threads,", "tiles, 1025,"), "too many threads"));
  CHECK(has(emulate_edited_blur("kernel, blocks,", "kernel, dim3(1, 65536),", 1,
                                "sluice_internal/cuda_launch.h"),
            "grid is empty or too large"));
  CHECK(has(
      emulate_edited_blur("addresses, 0,", "addresses, 49153,", 1, "sluice_internal/cuda_launch.h"),
      "too much shared memory"));
  CHECK(has(emulate_edited_blur("__syncthreads();", "if (thread != 3) __syncthreads();"),
            "missed a barrier"));
  CHECK(has(emulate_edited_blur("+ j][column + 8]", "+ j][column + 9]"), "Illegal instruction"));
  CHECK(has(emulate_edited_blur("dst_run, W - first)", "dst_run, W - first + 1)"),
            "outside an allocation"));
}

TEST_CASE("a stencil and a histogram are clean under Oclgrind") {
  for (const char *path : {"examples/blur.pipe", "examples/equalize.pipe"})
    check_clean_under_oclgrind(project_file(path), optimising_oclgrind());
}

TEST_CASE("the examples are clean under Oclgrind" * doctest::test_suite("long")) {
  for (const std::string &path : programs_in("examples"))
    check_clean_under_oclgrind(path, optimising_oclgrind());
}

TEST_CASE("each kind of kernel is clean under Oclgrind" * doctest::test_suite("long")) {
  for (const char *folder : {"tests/kernels", "examples/simulation"}) {
    for (const std::string &path : programs_in(folder)) {
      const Compilation all(read_source(path));
      // Oclgrind cannot follow values through an optimised division.
      const bool divides = path.ends_with("volumes.pipe") || path.ends_with("edges.pipe") ||
                           path.ends_with("strips.pipe");
      Command launcher = divides ? oclgrind() : optimising_oclgrind();
      // It charges a kernel for the local memory of those whose names begin with its own.
      if (path.ends_with("windows.pipe") || path.ends_with("jacobi3d.pipe"))
        launcher = launcher + Command{"--local-mem-size", "131072"};
      for (const Pipeline &each : all.as_written().pipelines)
        check_clean_under_oclgrind(path, launcher, {each.name});
    }
  }
}

TEST_CASE("Oclgrind catches a removed barrier and a removed copy") {
  const Compilation blur = example("blur");
  Generated generated(blur, "opencl");
  generated.files[0].text =
      replace_first(generated.files[0].text, "barrier(CLK_LOCAL_MEM_FENCE);", "");
  generated.files[0].text = replace_first(generated.files[0].text, upload, empty_upload);
  const Call call = make_call(blur.pipeline(), {{"src", random_bytes({4, 4})}});
  Runner runner = generated.build();
  runner.run({{&call}}, oclgrind() + Command{"--uninitialized"});
  CHECK(has(runner.log(), "data race"));
  CHECK(has(runner.log(), "Uninitialized value written to local memory"));
}

TEST_CASE("the test programs are clean under Oclgrind" * doctest::test_suite("long")) {
  for (const std::string &path : programs_in("tests/programs"))
    check_clean_under_oclgrind(path, oclgrind());
}

}  // namespace sluice::testing
