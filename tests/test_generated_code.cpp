// The generated files as their reviewers and their builds see them.
#include <regex>

#include "frontend/frontend.h"
#include "tests/support.h"

namespace sluice::testing {
namespace {

const Command strict_warnings{"-std=c11", "-Wall",        "-Wextra",
                              "-Wshadow", "-Wconversion", "-Werror"};

void require_success(const Command &command) {
  const Outcome outcome = run_program(command);
  REQUIRE_MESSAGE(outcome.status == 0, (outcome.output + outcome.errors).substr(0, 3000));
}

std::string all_text(const Generated &generated) {
  std::string text;
  for (const GeneratedFile &file : generated.files) text += file.text;
  return text;
}

}  // namespace

TEST_CASE("the committed files of blur are current") {
  const Outcome check =
      sluice({"compile", project_file("examples/blur.pipe"), "--target", "cuda,opencl,hvx,c", "-o",
              project_file("examples/generated"), "--check"});
  CHECK_MESSAGE(check.status == 0, check.errors, "Refresh them as docs/development.md says.");
}

TEST_CASE("the README shows the pipeline and its kernel as they are") {
  const std::string readme = read_file(project_file("README.md"));
  CHECK(has(readme, read_file(project_file("examples/blur.pipe"))));
  const size_t start = readme.find("```cuda\n") + 8;
  CHECK(has(read_file(project_file("examples/generated/blur.cu")),
            readme.substr(start, readme.find("```", start) - start)));
}

TEST_CASE("the output keeps names and comments and numbers nothing") {
  const Compilation names(read_source(project_file("tests/programs/names.pipe")));
  for (const Target &each : targets) {
    INFO(each.name);
    const std::string text = all_text(Generated(names, each.name));
    for (const char *kept :
         {"could break out: */ \"", "größe, 大小", "The kept comment of a local.", "The image.",
          "A stage that is kept \\", "const int32_t tile_width"}) {
      CHECK_MESSAGE(has(text, kept), std::string(kept));
    }
    const std::string harris = Generated(example("harris"), each.name).files[0].text;
    for (const char *name :
         {"gray_", "down_left", "across_above", "gx_", "float xx =", "float trace ="})
      CHECK_MESSAGE(has(harris, name), std::string(name));
    for (const std::string &path : programs_in("examples")) {
      const std::string code = Generated(Compilation(read_source(path)), each.name).files[0].text;
      CHECK_FALSE(std::regex_search(code, std::regex(R"(\b([a-z]{1,4}|\w+_)[0-9]+ =)")));
      CHECK_FALSE(has(code, project_file("")));
    }
  }
}

TEST_CASE("generated C builds with no warning under GCC and Clang") {
  std::vector<std::string> paths = programs_in("examples") + programs_in("tests/programs");
  for (const std::string &path : paths) {
    INFO(path);
    const Compilation compilation(read_source(path));
    const auto check = [&](std::string_view target_name, const Command &compiler) {
      const TemporaryFolder folder;
      const Generated generated(compilation, target_name);
      generated.write_to(folder);
      require_success(compiler + strict_warnings +
                      Command{"-fsyntax-only", folder / generated.files[0].name});
    };
    const std::string clang = find_tool("clang-19", "clang-19");
    check("c", {find_tool("gcc", "gcc")});
    check("c", {clang, "-fopenmp"});
    check("opencl", {find_tool("gcc", "gcc")});
    check("hvx", {clang, "--target=hexagon", "-mv66", "-mhvx", "-ffreestanding"});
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
                          folder / "cpu", project_file("tests/caller.c"), folder / "cpu/shift.c",
                          folder / "gpu/shift_opencl.c", "-lOpenCL", "-o", folder / "caller"} +
                  strict_warnings);
  require_success({folder / "caller"});
  require_success({find_tool("g++", "g++"), "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-x",
                   "c++", folder / "both.h"});
}

}  // namespace sluice::testing
