// `compile --fortran`, through gfortran.
#include <filesystem>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

/// With the C preprocessor and OpenMP's directives on, as many builds have them.
Command gfortran(const TemporaryFolder &folder) {
  return {find_tool("gfortran", "gfortran"),
          "-cpp",
          "-fopenmp",
          "-Wall",
          "-Wextra",
          "-Werror",
          "-Wno-compare-reals",
          "-J",
          folder / "."};
}

Outcome compile_for_fortran(const std::string &path, const TemporaryFolder &folder,
                            const Command &options = {}) {
  return sluice(Command{"compile", path, "--target", "c", "--fortran", "-o", folder / "out"} +
                options);
}

}  // namespace

TEST_CASE("Fortran passes every type and reaches every name") {
  const TemporaryFolder folder;
  const std::string sources = project_file("tests/downstream/");
  REQUIRE(compile_for_fortran(sources + "types.pipe", folder, {"--prefix", "my_"}).errors == "");
  REQUIRE(compile_for_fortran(sources + "names.pipe", folder).errors == "");
  Command objects;
  for (const std::string stem : {"types", "names", "sluice_fortran"}) {
    objects.push_back(folder / (stem + ".o"));
    require_success(Command{find_tool("gcc", "gcc"), "-I", sources, "-c",
                            folder / ("out/" + stem + ".c"), "-o", objects.back()} +
                    strict_warnings());
  }
  require_success(gfortran(folder) + objects +
                  Command{"-std=f2018", "-pedantic", "-O2", folder / "out/sluice.f90",
                          folder / "out/types.f90", folder / "out/names.f90",
                          sources + "bindings.f90", "-o", folder / "program"});
  require_success({folder / "program"});

  CHECK(has(read_file(folder / "out/names.f90"), "! $omp parallel / * größe & \\"));
  const std::string types = read_file(folder / "out/types.f90");
  CHECK(has(types, "intent(out) :: d(2, W, H)"));
  CHECK(has(types, "intent(out) :: firsts(*)"));
}

TEST_CASE("every example's module is standard Fortran") {
  const TemporaryFolder folder;
  Command modules;
  for (const std::string &path : programs_in("examples")) {
    REQUIRE(compile_for_fortran(path, folder).errors == "");
    modules.push_back(folder / ("out/" + std::filesystem::path(path).stem().string() + ".f90"));
  }
  require_success(gfortran(folder) + Command{"-std=f2018", "-pedantic", "-fsyntax-only"} + modules);
}

TEST_CASE("what Fortran cannot call is an error at its place and nothing is written") {
  const TemporaryFolder folder;
  std::string crowded = "pipeline crowded(out d: i32";
  for (int i = 0; i < 300; i++)
    crowded += ", " + std::string(55, 'a') + std::to_string(i) + ": i32";
  write_files(
      {{folder / "handle.h", "typedef struct thing *handle;\n"},
       {folder / "sluice_fortran.pipe", "pipeline fine(out d: i32) {}"},
       {folder / "p.pipe", "import \"handle.h\";\npipeline opaque(h: handle, out d: i32) {}\n" +
                               crowded + ") {}\npipeline fine(out d: i32) {}"}});
  const auto error_for = [&](const std::string &file, const std::string &pipeline) {
    const Outcome outcome = compile_for_fortran(folder / file, folder, {"--pipeline", pipeline});
    CHECK(outcome.status == 1);
    return outcome.errors;
  };
  const std::string opaque = error_for("p.pipe", "opaque");
  CHECK(has(opaque, "p.pipe:2:17: error"));
  CHECK(has(opaque, "h has the imported type handle"));
  CHECK(has(error_for("p.pipe", "crowded"), "p.pipe:3:"));
  CHECK(has(error_for("sluice_fortran.pipe", "fine"), "rename this file"));
  CHECK_FALSE(std::filesystem::exists(folder / "out"));
  CHECK(compile_for_fortran(folder / "p.pipe", folder, {"--pipeline", "fine"}).status == 0);
}

}  // namespace sluice::testing
