// The bundle for a machine with a GPU. Here, a script named nvcc builds it for the emulator.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "tests/support.h"

namespace sluice::testing {

TEST_CASE("a bundle checks and times a pipeline, and catches a wrong result") {
  const TemporaryFolder folder;
  REQUIRE(sluice({"bundle", project_file("examples/sobel.pipe"), "--target", "cuda", "-o",
                  folder / "bundle", "--size", "H=300", "--size", "W=256"})
              .status == 0);
  const std::string nvcc = find_tool("nvcc", "the CUDA toolkit");
  require_success(
      {nvcc, "-arch=sm_90", "-c", folder / "bundle/check.cu", "-o", folder / "check.o"});

  create_folder(folder / "tools");
  write_files(
      {{folder / "tools/nvcc", fmt::format(R"(#!/bin/bash
      for word; do
        case $word in
          -O* | -arch=*) ;;
          *.cu) sed -E 's/(\w+)<<</sl_emulated_launch("", \1, /; s/>>>/)/' "$word" >"$word.cpp"; words+=("$word.cpp") ;;
          *.c) words+=(-x c "$word" -x none) ;;
          *) words+=("$word") ;;
        esac
      done
      exec '{}' "${{words[@]}}" -lstdc++ -lm)",
                                           fmt::join(cuda_emulator_command(folder, {}, 1), "' '"))},
       {folder / "tools/compute-sanitizer", "#!/bin/sh\nshift 4; exec \"$@\""}});
  for (const char *tool : {"tools/nvcc", "tools/compute-sanitizer"})
    std::filesystem::permissions(folder / tool, std::filesystem::perms::owner_all);
  const ScopedVariable path("PATH", folder / "tools:/usr/bin:/bin");
  const Command run{"/bin/sh", folder / "bundle/run.sh"};
  const Outcome good = run_program(run);
  CHECK_MESSAGE(good.status == 0, good.errors);
  CHECK(has(good.output, "| sobel | match | clean | "));

  const std::string source = folder / "bundle/sobel/sobel.cu";
  write_files({{source, replace_first(read_file(source), "__syncthreads();", "")}});
  const Outcome bad = run_program(run);
  CHECK(bad.status == 1);
  CHECK(has(bad.output, "| sobel | FAILED |"));
  CHECK(has(bad.errors, "but ref gives"));
}

}  // namespace sluice::testing
