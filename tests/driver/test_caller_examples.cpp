// The programs in examples/callers, built against an installed compiler.
#include "tests/support/installation.h"

namespace sluice::testing {
namespace {

void check_examples(const std::string &target_name, const std::string &generator) {
  const TemporaryFolder folder;
  const std::string prefix = install_into(folder);
  const std::string examples = prefix + "/share/doc/sluice/examples/callers";
  const std::string warnings = "-Wall -Wextra -Werror";
  require_success(cmake(
      {"-S", examples, "-B", folder / "build", "-G", generator, "-DCMAKE_PREFIX_PATH=" + prefix,
       "-DCMAKE_BUILD_TYPE=Debug", "-DBLUR_TARGET=" + target_name, "-DCMAKE_C_FLAGS=" + warnings,
       "-DCMAKE_CXX_FLAGS=" + warnings, "-DCMAKE_Fortran_FLAGS=-std=f2018 " + warnings}));
  require_success(cmake({"--build", folder / "build"}));
  const std::string idle = output_of(cmake({"--build", folder / "build"}));
  CHECK_MESSAGE(!has(idle, "Generating"), idle);
  CHECK_MESSAGE(!has(idle, "Building"), idle);

  CHECK(output_of({folder / "build/from_c"}) ==
        " 10 10 10  0  0  0\n"
        "  0 10 10 10  0  0\n"
        "  0  0 10 10 10  0\n");
  // A clamped corner counts four times in its own sum, and twice in its neighbours'.
  CHECK(output_of({folder / "build/from_opencv"}) ==
        "[ 77,  77,  77,  77,  77,  77,  77,  77;\n"
        "  77,  40,  20,   0,   0,   0,  77,  77;\n"
        "  77,  20,  10,   0,   0,   0,  77,  77;\n"
        "  77,   0,   0,   0,   0,   0,  77,  77;\n"
        "  77,  77,  77,  77,  77,  77,  77,  77]\n");
  CHECK(output_of({folder / "build/from_fortran"}) ==
        " 20 20 20  0  0\n"
        " 10 10 10  0  0\n"
        "  0  0  0  0  0\n"
        " 16 16 11  5  0\n"
        " 10 10  6  3  0\n"
        "  3  3  2  1  0\n");

  // Debian's NumPy is for its own Python.
  const Command python{"/usr/bin/python3", "-B"};
  const std::string library = folder / "build/libblur_numpy.so";
  CHECK(output_of(python + Command{examples + "/from_numpy.py", library}) ==
        "[[77 77 77 77 77 77 77 77]\n"
        " [77 40 20  0  0  0 77 77]\n"
        " [77 20 10  0  0  0 77 77]\n"
        " [77  0  0  0  0  0 77 77]\n"
        " [77 77 77 77 77 77 77 77]]\n");
  if (target_name != "c") return;
  const ScopedVariable search_path("PYTHONPATH", examples);
  require_success(python + Command{project_file("tests/downstream/no_copy.py"), library});
}

}  // namespace

TEST_CASE("C and OpenCV and NumPy and Fortran call blur on c") { check_examples("c", "Ninja"); }

TEST_CASE("C and OpenCV and NumPy and Fortran call blur on opencl" * doctest::test_suite("long")) {
  check_examples("opencl", "Unix Makefiles");
}

}  // namespace sluice::testing
