// `--runtime copy`, `external` and `none`, and `sluice runtime`.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <filesystem>

#include "driver/run/toolchains.h"
#include "driver/verify/samples.h"
#include "emit/interface.h"
#include "frontend/frontend.h"
#include "tests/support/application.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

std::string blur() { return project_file("examples/blur.pipe"); }

std::vector<GeneratedFile> standalone_files(const Generated &generated) {
  return emit(generated.module, generated.target, {"plain", "plain_", "", Runtime::None});
}

/// The usual function, by way of the one with no runtime. Its scratch memory is a buffer's.
std::string adapter_for(const Generated &generated) {
  const Pipeline &pipeline = generated.module.pipelines.back().pipeline;
  const Target &target = generated.target;
  Namer namer(generated.module.program.c_code);
  const Exports exports = claim_exports(generated.module, generated.options, namer).back();
  const Namer::Scope scope(namer);
  const Signature signature = signature_of(pipeline, exports, false, namer);
  const bool is_opencl = target.id == Target::Id::OpenCl;
  const std::string side = target.is_gpu ? "device" : "host";
  std::vector<std::string> arguments;
  std::vector<std::string> values;
  for (const auto &[parameter, name] : llvm::zip(pipeline.parameters, signature.names)) {
    if (parameter.scalar || parameter.is_record) values.push_back(name);
    arguments.push_back(parameter.shape.empty()
                            ? name
                            : fmt::format("({})sl_{}_{}({})",
                                          is_opencl ? "cl_mem" : plain_type(parameter), side,
                                          parameter.is_output ? "write" : "read", name));
    for (size_t axis = 0; axis + 1 < parameter.shape.size(); axis++)
      arguments.push_back(
          fmt::format("sl_{}stride({}, {})", target.is_gpu ? "device_" : "", name, axis));
  }
  for (const Size &size : pipeline.sizes)
    arguments.push_back(values.emplace_back(
        fmt::format("sl_extent({}, {})", signature.names[size.parameter], size.axis)));
  const std::string queue = is_opencl       ? ", sl_opencl_queue(ctx)"
                            : target.is_gpu ? ", sl_cuda_stream(ctx)"
                                            : "";
  return fmt::format(R"(
      #include "sluice_{0}.h"
      #include "{1}.h"
      #include "plain.h"
      {2} {{
        {3}
        const int64_t sl_bytes = (int64_t)plain_{4}_scratch_bytes({5});
        sl_buffer *sl_spare;
        SL_TRY(sl_temporary(ctx, __func__, 0, SL_U8, 1, &sl_bytes, SL_HOST, &sl_spare));
        if (sl_bytes > 0) memset(sl_host_write(sl_spare), 0xCD, (size_t)sl_bytes);
        return (sl_status)plain_{4}({6}{7}, ({8})sl_{9}_write(sl_spare), (size_t)sl_bytes{10});
      }})",
                     target.name, generated.options.stem, signature.text,
                     is_opencl
                         ? "SL_TRY(sl_opencl_start(ctx)); cl_program sl_program;"
                           "SL_TRY(plain_plain_build_kernels(sl_opencl_queue(ctx), &sl_program));"
                     : target.is_gpu ? "SL_TRY(sl_cuda_start(ctx));"
                                     : "",
                     pipeline.name, fmt::join(values, ", "), is_opencl ? "sl_program, " : "",
                     fmt::join(arguments, ", "), is_opencl ? "cl_mem" : "void *", side, queue);
}

/// Returns whether the pipeline can do without the runtime.
bool check_standalone(const std::string &path, std::string_view target_name) {
  INFO(path, " on ", target_name);
  const Compilation compilation(read_source(path));
  Generated generated(compilation, target_name);
  std::vector<GeneratedFile> plain;
  try {
    plain = standalone_files(generated);
  } catch (const InputError &) {
    return false;
  }
  const TemporaryFolder folder;
  for (const GeneratedFile &file : plain) write_files({{folder / file.name, file.text}});
  generated.files[0].text = adapter_for(generated);
  generated.files.push_back({"plain.h", read_file(folder / "plain.h")});
  Runner runner = generated.build({}, {.files = {folder / plain[0].name}});
  CHECK(difference_in(compilation, runner, sample_calls(compilation.pipeline(), {}, 1)) == "");
  return true;
}

void check_some_standalone(std::string_view target_name) {
  for (const char *name :
       {"tests/programs/held_arrays", "examples/tone", "examples/two_reductions"})
    CHECK(check_standalone(project_file(name + std::string(".pipe")), target_name));
}

void check_all_standalone(std::string_view target_name) {
  size_t refused = 0;
  for (const std::string &path : programs_in("examples") + programs_in("tests/programs")) {
    // That one's arrays are members, which would be in host memory here.
    if (target(target_name).is_gpu && path.ends_with("/field.pipe")) continue;
    refused += check_standalone(path, target_name) ? 0 : 1;
  }
  CHECK(refused <= (target(target_name).is_gpu ? 10 : 1));
}

std::set<std::string> names_in(const std::string &folder) {
  std::set<std::string> names;
  for (const fs::path &path : fs::directory_iterator(folder)) names.insert(path.filename());
  return names;
}

Outcome build_c(const std::string &source, const std::string &runtime) {
  return run_program({find_tool("gcc", "gcc"), "-fsyntax-only", "-I", runtime, source});
}

}  // namespace

TEST_CASE("the callers' header is short") {
  CHECK(std::ranges::count(runtime_header("sluice.h"), '\n') <= 250);
}

TEST_CASE("an external runtime is written once, and checked") {
  const TemporaryFolder folder;
  const Command runtime{"runtime", "-o", folder / "runtime"};
  const Command compile{"compile",   blur(),     "--target", "c",
                        "--runtime", "external", "-o",       folder / "own"};
  CHECK(has(sluice(runtime + Command{"--check"}).errors, "sluice.h: error: missing"));
  for (const Command &command : {runtime, compile}) {
    REQUIRE(sluice(command).status == 0);
    CHECK(sluice(command + Command{"--check"}).status == 0);
  }
  CHECK(names_in(folder / "own") == std::set<std::string>{"blur.c", "blur.h"});
  CHECK(build_c(folder / "own/blur.c", folder / "runtime").status == 0);
  write_files({{folder / "runtime/sluice_internal/calls.h", "edited"}});
  CHECK(sluice(runtime + Command{"--check"}).errors ==
        folder / "runtime/sluice_internal/calls.h: error: out of date\n");

  REQUIRE(sluice({"runtime", "-o", folder / "some", "--target", "c", "--fortran"}).status == 0);
  CHECK(names_in(folder / "some") == std::set<std::string>{"sluice.f90", "sluice.h", "sluice_c.h",
                                                           "sluice_fortran.c", "sluice_internal"});
}

TEST_CASE("files of two releases stop the build, and say what to do") {
  const TemporaryFolder folder;
  REQUIRE(sluice({"compile", blur(), "--target", "c", "-o", folder / "."}).status == 0);
  // As release 0.1 began each call.
  write_files({{folder / "old.c", R"(#include "sluice_c.h"
      sl_status old(sl_context *ctx) { SL_TRY(sl_begin_call(ctx, "old", NULL, 0)); return 0; })"}});
  CHECK(has(build_c(folder / "old.c", folder / ".").errors, "generate_it_again"));
  write_files({{folder / "sluice.h", replace_first(read_file(folder / "sluice.h"),
                                                   "SL_ABI_VERSION ", "SL_ABI_VERSION 1")}});
  CHECK(has(build_c(folder / "blur.c", folder / ".").errors,
            "generate this file and the runtime again"));
}

TEST_CASE("a caller with its own memory needs no runtime on c, cuda and opencl") {
  for (const auto &[name, flag] :
       {std::pair{"c", "-DOWN_C"}, {"cuda", "-DOWN_CUDA"}, {"opencl", "-DOWN_OPENCL"}})
    Application(name)
        .add("blur", read_file(blur()), {"--runtime", "none"})
        .with({flag})
        .run("own_memory.c");
}

TEST_CASE("a caller with its own memory needs no runtime on hvx") {
  const TemporaryFolder folder;
  REQUIRE(sluice({"compile", blur(), "--target", "hvx", "--runtime", "none", "-o", folder / "own"})
              .status == 0);
  CHECK(names_in(folder / "own") == std::set<std::string>{"blur.h", "blur_hvx.c"});
  const std::string harness = project_file("driver/harness/");
  require_success(hexagon_compiler() +
                  Command{project_file("tests/callers/own_memory.c"), folder / "own/blur_hvx.c",
                          harness + "hexagon_system.c", harness + "hexagon_arithmetic.c", "-I",
                          folder / "own", "-I", project_file("runtime_headers"), "-o",
                          folder / "program"});
  require_success({find_tool("qemu-hexagon", "qemu-user"), folder / "program"});
}

TEST_CASE("with no runtime, little comes with a kernel") {
  for (const auto &[name, most] : {std::pair{"c", 300}, {"cuda", 400}, {"hvx", 800}}) {
    ptrdiff_t lines = 0;
    for (const GeneratedFile &file : standalone_files(Generated(example("gaussian5"), name)))
      lines += std::ranges::count(file.text, '\n');
    CHECK_MESSAGE(lines <= most, std::string(name));
  }
}

TEST_CASE("with no runtime, a GPU's data cannot come to the host in mid-flight") {
  const TemporaryFolder folder;
  write_files({{folder / "p.pipe",
                "pipeline p(inout a: f32[N]) {\n  while sum(i in 0..N: a[i]) > 1.0 { a[i] = 0.5 * "
                "a[i]; }\n}"}});
  const auto compile = [&](const std::string &path, const char *name) {
    return sluice({"compile", path, "--target", name, "--runtime", "none", "-o", folder / name});
  };
  const Outcome loop = compile(folder / "p.pipe", "cuda");
  CHECK(loop.status == 1);
  CHECK(count_matches(loop.errors, "p.pipe:2:.* in mid-flight") == 1);
  CHECK(has(compile(project_file("examples/converge.pipe"), "opencl").errors,
            "settled needs an array on the host"));
  CHECK_FALSE(fs::exists(folder / "cuda"));
  CHECK(compile(folder / "p.pipe", "c").status == 0);
  CHECK(compile(blur(), "c,cuda").status == 2);
}

TEST_CASE("code with no runtime builds with no warning") {
  const std::string clang = find_tool("clang-19", "clang-19");
  const Command hexagon{clang, "--target=hexagon", "-mv66", "-mhvx", "-ffreestanding"};
  for (const std::string &path :
       programs_in("examples") + Command{project_file("tests/programs/held_arrays.pipe")}) {
    const Compilation compilation(read_source(path));
    for (const auto &[name, compiler] :
         {std::pair<std::string, Command>{"c", {find_tool("gcc", "gcc")}},
          {"c", {clang, "-fopenmp"}},
          {"opencl", {clang}},
          {"hvx", hexagon}}) {
      if (name != "c" && !compilation.as_written().c_code.headers.empty()) continue;
      INFO(path, " on ", name);
      const TemporaryFolder folder;
      const Generated generated(compilation, name);
      const std::vector<GeneratedFile> files = standalone_files(generated);
      for (const GeneratedFile &file : files) write_files({{folder / file.name, file.text}});
      require_success(compiler + strict_warnings() +
                      include_flags(generated.module.program.c_code) +
                      Command{"-fsyntax-only", folder / files[0].name});
    }
  }
}

TEST_CASE("nvcc compiles code with no runtime") {
  for (const char *name : {"tests/programs/held_arrays", "examples/half_chain"}) {
    const TemporaryFolder folder;
    for (const GeneratedFile &file : standalone_files(Generated(
             Compilation(read_source(project_file(name + std::string(".pipe")))), "cuda")))
      write_files({{folder / file.name, file.text}});
    require_success({find_tool("nvcc", "the CUDA toolkit"), "-Werror", "all-warnings", "-c",
                     folder / "plain.cu", "-o", folder / "plain.o"});
  }
}

TEST_CASE("code with no runtime matches ref on c") {
  check_some_standalone("c");
  CHECK(check_standalone(project_file("examples/edge_rows.pipe"), "c"));
}
TEST_CASE("code with no runtime matches ref on cuda") { check_some_standalone("cuda"); }
TEST_CASE("code with no runtime matches ref on opencl") { check_some_standalone("opencl"); }
TEST_CASE("code with no runtime matches ref on hvx") { check_some_standalone("hvx"); }

TEST_SUITE("long") {
  TEST_CASE("every program matches ref with no runtime on c") { check_all_standalone("c"); }
  TEST_CASE("every program matches ref with no runtime on cuda") { check_all_standalone("cuda"); }
  TEST_CASE("every program matches ref with no runtime on opencl") {
    check_all_standalone("opencl");
  }
  TEST_CASE("every program matches ref with no runtime on hvx") { check_all_standalone("hvx"); }
}

}  // namespace sluice::testing
