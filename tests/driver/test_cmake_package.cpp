// find_package(Sluice) and sluice_add_pipeline(), in projects of their own.
#include <filesystem>

#include "tests/support/installation.h"

namespace sluice::testing {
namespace {

class Project {
 public:
  Project(const std::string &languages, const std::string &body) : prefix_(install_into(folder_)) {
    write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(User LANGUAGES " +
                                languages + ")\nfind_package(Sluice 0.1 REQUIRED)\n" + body);
  }

  [[nodiscard]] std::string source(const std::string &name) const {
    return folder_ / ("the source/" + name);
  }
  [[nodiscard]] std::string built(const std::string &name) const {
    return folder_ / ("the build/" + name);
  }
  [[nodiscard]] std::string compiler() const { return prefix_ + "/bin/sluice"; }
  void write(const std::string &name, const std::string &text) const { edit(source(name), text); }

  /// Debug, since these pipelines are not timed.
  [[nodiscard]] Command configure(const Command &options = {}) const {
    return cmake({"-S", source(""), "-B", built(""), "-DCMAKE_PREFIX_PATH=" + prefix_,
                  "-DCMAKE_BUILD_TYPE=Debug"}) +
           options;
  }
  [[nodiscard]] Command build() const { return cmake({"--build", built("")}); }

 private:
  TemporaryFolder folder_;
  std::string prefix_;
};

void check_rebuilds(const std::string &generator) {
  const Project project("C", R"(
      sluice_add_pipeline(total SOURCE "pipes/the total.pipe" TARGET c INCLUDE_DIRECTORIES shared)
      add_executable(main main.c)
      target_link_libraries(main PRIVATE total))");
  const auto write_pipeline = [&](const std::string &opening, const std::string &value) {
    project.write("pipes/the total.pipe",
                  opening + "pipeline total(out d: i32) { d = " + value + "; }");
  };
  const std::string imports = "use \"tens.pipe\"; import \"outer.h\";\n";
  write_pipeline(imports, "1 + tens + hundreds");
  project.write("shared/tens.pipe", "const tens = 10;");
  project.write("shared/outer.h", "#include \"the inner.h\"\n");
  project.write("shared/the inner.h", "enum { hundreds = 100 };\n");
  project.write("main.c", R"(#include <stdio.h>
      #include "the total.h"
      int main(void) {
        sl_context *ctx = sl_context_create();
        int32_t d = 0;
        const sl_status status = total(ctx, &d);
        sl_context_destroy(ctx);
        printf("%d", (int)d);
        return status;
      })");
  const auto check_idle = [&] {
    const std::string log = output_of(project.build());
    CHECK_MESSAGE(!has(log, "Generating total"), log);
    CHECK_MESSAGE(!has(log, "Building"), log);
  };
  const auto check_gives = [&](const std::string &expected) {
    std::string log = output_of(project.build());
    CHECK_MESSAGE(has(log, "Generating total"), log);
    CHECK(output_of({project.built("main")}) == expected);
    check_idle();
    return log;
  };
  require_success(project.configure({"-G", generator}));
  check_gives("111");

  project.write("shared/unused.h", "enum { thousands = 1000 };\n");
  check_idle();
  write_pipeline(imports, "2 + tens + hundreds");
  CHECK_FALSE(has(check_gives("112"), "main.c"));
  project.write("shared/tens.pipe", "const tens = 20;");
  check_gives("122");
  project.write("shared/the inner.h", "enum { hundreds = 200 };\n");
  check_gives("222");
  project.write("shared/tens.pipe", "const tens = 20; // This changes no output.");
  check_gives("222");
  std::filesystem::last_write_time(project.compiler(),
                                   std::filesystem::file_time_type::clock::now());
  check_gives("222");

  write_pipeline(imports, "missing");
  const Outcome broken = run_program(project.build());
  CHECK(broken.status != 0);
  CHECK(has(broken.output + broken.errors, "the total.pipe:2:"));

  write_pipeline("", "3");
  std::filesystem::remove(project.source("shared/tens.pipe"));
  check_gives("3");
}

}  // namespace

TEST_CASE("sluice_add_pipeline shares one runtime, or does without") {
  const Project project("C", R"(
      sluice_add_pipeline(first SOURCE first.pipe TARGET c RUNTIME external)
      sluice_add_pipeline(second SOURCE second.pipe TARGET c RUNTIME external)
      sluice_add_pipeline(third SOURCE third.pipe TARGET c RUNTIME none)
      add_executable(main main.c)
      target_link_libraries(main PRIVATE first second third))");
  for (const std::string name : {"first", "second", "third"})
    project.write(name + ".pipe", "pipeline " + name + "(inout d: i32) { d += 1; }");
  project.write("main.c", R"(#include "first.h"
      #include "second.h"
      #include "third.h"
      int main(void) {
        sl_context *ctx = sl_context_create();
        int32_t d = 0;
        const int status = first(ctx, &d) | second(ctx, &d) | third(&d, NULL, 0);
        sl_context_destroy(ctx);
        return status != 0 || d != 3;
      })");
  require_success(project.configure());
  require_success(project.build());
  require_success({project.built("main")});
  CHECK(std::filesystem::exists(project.built("sluice_runtime/sluice.h")));
  CHECK_FALSE(std::filesystem::exists(project.built("sluice_generated/first/sluice.h")));
}

TEST_CASE("Ninja regenerates a pipeline when its sources change and not otherwise") {
  check_rebuilds("Ninja");
}

TEST_CASE("Make regenerates a pipeline when its sources change and not otherwise") {
  check_rebuilds("Unix Makefiles");
}

TEST_CASE("sluice_add_pipeline links c and opencl into one program by their prefixes") {
  const Project project("C", R"(
      sluice_add_pipeline(cpu SOURCE two.pipe TARGET c PREFIX cpu_ PIPELINES half_of STRICT_FP)
      sluice_add_pipeline(gpu SOURCE two.pipe TARGET opencl PREFIX gpu_)
      add_executable(main main.c)
      target_link_libraries(main PRIVATE cpu gpu))");
  project.write("two.pipe", R"(pipeline half_of(a: f32[N], out d: f32[N]) { d[i] = a[i] * 0.5; }
                               pipeline root_of(a: f32[N], out d: f32[N]) { d[i] = sqrt(a[i]); })");
  project.write("main.c", R"(#include "cpu/two.h"
      #include "gpu/two.h"
      int main(void) {
        sl_context *ctx = sl_context_create();
        float a = 18, b = 0, c = 0;
        return cpu_half_of_host(ctx, &a, &b, 1) || gpu_root_of_host(ctx, &b, &c, 1) || c != 3;
      })");
  require_success(project.configure({"-G", "Ninja"}));
  require_success(project.build());
  require_success({project.built("main")});
  const std::string cpu = read_file(project.built("sluice_generated/cpu/two.c"));
  CHECK(has(cpu, "SL_STRICT_FP"));
  CHECK_FALSE(has(cpu, "root_of"));
}

TEST_CASE("sluice_add_pipeline builds hvx with a compiler for Hexagon and refuses another") {
  const Project project("C", "sluice_add_pipeline(blur SOURCE blur.pipe TARGET hvx)");
  project.write("blur.pipe", read_file(project_file("examples/blur.pipe")));
  CHECK(has(run_program(project.configure()).errors, "hvx needs a C compiler for Hexagon"));
  require_success(project.configure(
      {"--fresh", "-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_C_COMPILER=clang-19",
       "-DCMAKE_C_COMPILER_TARGET=hexagon", "-DCMAKE_C_FLAGS=-mv66 -ffreestanding",
       "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY", "-DCMAKE_BUILD_TYPE=Release"}));
  require_success(project.build());
  const std::string contents = output_of(
      {find_tool("readelf", "binutils"), "--file-header", "--symbols", project.built("libblur.a")});
  CHECK(has(contents, "DSP6"));
  CHECK(has(contents, "blur_host"));
}

TEST_CASE("sluice_add_pipeline knows the header of a file that is named like the C library's") {
  const Project project("C", "sluice_add_pipeline(curves SOURCE math.pipe TARGET c)");
  project.write("math.pipe", "pipeline wave(inout a: f32[N]) { a[i] = sin(a[i]); }");
  require_success(project.configure({"-G", "Ninja"}));
  require_success(project.build());
  CHECK(has(output_of(project.build()), "no work to do"));
}

TEST_CASE("sluice_add_pipeline says what is wrong with its arguments") {
  const Project project("NONE", "sluice_add_pipeline(blur ${ARGUMENTS})");
  const auto error_for = [&](const std::string &arguments) {
    return run_program(project.configure({"-DARGUMENTS=" + arguments})).errors;
  };
  CHECK(has(error_for("SOURCE;a.pipe;TARGET;metal"), "give SOURCE"));
  CHECK(has(error_for("a.pipe;TARGET;c"), "unknown argument a.pipe"));
  CHECK(has(error_for("SOURCE;a.pipe;TARGET;cuda"), "add CUDA to project"));
}

TEST_CASE("sluice_add_pipeline builds cuda with nvcc" * doctest::test_suite("long")) {
  const Project project("C CXX CUDA", R"(
      sluice_add_pipeline(blur SOURCE blur.pipe TARGET cuda)
      add_executable(main main.c)
      target_link_libraries(main PRIVATE blur))");
  project.write("blur.pipe", read_file(project_file("examples/blur.pipe")));
  project.write("main.c", read_file(project_file("examples/callers/from_c.c")));
  require_success(project.configure({"-G", "Ninja", "-DCMAKE_CUDA_ARCHITECTURES=80"}));
  require_success(project.build());
  // With no device, a refusal from the CUDA runtime shows that the program is whole.
  const ScopedVariable no_gpu("CUDA_VISIBLE_DEVICES", "");
  const Outcome outcome = run_program({project.built("main")});
  CHECK(outcome.status == 1);
  CHECK_MESSAGE(has(outcome.errors, "CUDA"), outcome.errors);
}

}  // namespace sluice::testing
