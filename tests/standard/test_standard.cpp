// The standard library: against its peers, on each target, and its page.
#include <filesystem>

#include "frontend/syntax/formatter.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

void check_library(std::string_view target_name) {
  for (const std::string &path : programs_in("tests/standard"))
    check_each_pipeline(path, target_name);
}

}  // namespace

TEST_CASE("the standard library agrees with OpenCV and SciPy") {
  // `./setup test` installs them there.
  const char *cache = std::getenv("XDG_CACHE_HOME");
  const char *home = std::getenv("HOME");
  REQUIRE((cache != nullptr || home != nullptr));
  const std::string python =
      (cache != nullptr ? cache : home + std::string("/.cache")) + "/sluice/venv/bin/python";
  const auto compiler = std::filesystem::canonical("/proc/self/exe").replace_filename("sluice");
  require_success({python, project_file("tests/standard/test_peers.py"), compiler});
}

TEST_CASE("the standard library's page is that of its comments") {
  const Outcome page =
      run_program({find_tool("python3", "python3"), project_file("tests/tools/standard_page.py")});
  CHECK(has(page.output, "pipeline gaussian<T>("));
  CHECK((page.output == read_file(project_file("docs/standard-library.md"))));
  for (const std::string &path : programs_in("std"))
    CHECK_MESSAGE((format_source(read_source(path)) == read_file(path)), path);
}

TEST_CASE("the standard library and its user do not see each other's names") {
  const Compilation compilation({"own/test.pipe", R"(
      use "std/filter.pipe";
      const y = 3;
      const H = 4;
      fn round_to(v: i32) -> i32 { return v + y; }
      pipeline box(in a: u8[H], out b: u8[H]) { b = a; }
      pipeline p(in a: u8[A, B] border clamp, out b: u8[A, B], out c: i32) {
        b = opening(a, 1);
        b = gaussian(a, 1, 1.0);
        c = round_to(H);
      })"});
  CHECK(compilation.as_written().pipelines.size() == 2);
  CHECK(has(error_in("use \"std/filters.pipe\";"), "it has color.pipe, "));
}

TEST_SUITE("long") {
  TEST_CASE("the standard library matches ref on c") { check_library("c"); }
  TEST_CASE("the standard library matches ref on cuda") { check_library("cuda"); }
  TEST_CASE("the standard library matches ref on opencl") { check_library("opencl"); }
  TEST_CASE("the standard library matches ref on hvx") { check_library("hvx"); }
}

}  // namespace sluice::testing
