// `--fastrpc`. The CPU's side runs here and the DSP's is emulated, with stand-ins for the
// transport, for QuRT and for qaic. If QAIC holds a command, the tests use that in place of the
// last.
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <filesystem>

#include "tests/support/stand_in_qaic.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

std::string stand_in(const std::string &name) {
  return project_file("tests/callers/fastrpc/" + name);
}

Command compile_command_for(const std::string &source, const std::string &folder) {
  return {"compile", source, "--target", "hvx", "--fastrpc", "-o", folder};
}

void require_compiles(const Command &command) {
  const Outcome outcome = sluice(command);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
}

/// Libraries on the DSP, and a program on the CPU that calls them.
class RemoteApplication {
 public:
  RemoteApplication() {
    create_folder(folder_ / "libc");
    for (const auto &[name, text] : freestanding_headers())
      write_tree({{folder_ / ("libc/" + name), std::string(text)}});
    // Only the real qaic's files include these.
    write_files({{folder_ / "AEEStdDef.h", ""},
                 {folder_ / "HAP_farf.h", "#define HAP_debug_v2 0\n#define FARF(...)\n"}});
  }

  /// The DSP's side may come from another version of the source.
  RemoteApplication &add(const std::string &cpu_source, const std::string &dsp_source,
                         const std::string &prefix) {
    const std::string stem = std::filesystem::path(cpu_source).stem();
    const std::string remote = prefix + stem + "_rpc";
    for (const auto &[source, side] : {std::pair{cpu_source, "cpu"}, {dsp_source, "dsp"}}) {
      require_compiles(compile_command_for(source, folder_ / side) + Command{"--prefix", prefix});
      run_qaic(folder_ / side, remote + ".idl");
    }
    cpu_files_.push_back(folder_ / ("cpu/" + stem + "_cpu.c"));
    stubs_.push_back(folder_ / ("cpu/" + remote + "_stub.c"));
    dsp_files_ = dsp_files_ + Command{folder_ / ("dsp/" + stem + "_dsp.c"),
                                      folder_ / ("dsp/" + stem + "_hvx.c")};
    skeletons_.push_back(folder_ / ("dsp/" + remote + "_skel.c"));
    skeleton_declarations_ += fmt::format(
        "#include \"{0}.h\"\nint {0}_skel_handle_invoke(remote_handle64, uint32_t, remote_arg "
        "*);\n",
        remote);
    skeleton_list_ += fmt::format("{{{0}_URI, {0}_skel_handle_invoke}}, ", remote);
    return *this;
  }

  void run(const std::string &caller, const Command &dsp_flags = {}) {
    build_dsp(dsp_flags);
    const Command compiler =
        Command{find_tool("gcc", "gcc"), "-D_GNU_SOURCE"} + search_flags("cpu");
    require_success(compiler + strict_warnings() + cpu_files_ +
                    Command{"-pedantic", "-fsyntax-only"});
    require_success(
        compiler + cpu_files_ + stubs_ +
        Command{stand_in(caller), stand_in("transport_cpu.c"), "-o", folder_ / "cpu/program"});
    require_success(
        {folder_ / "cpu/program", find_tool("qemu-hexagon", "qemu-user"), folder_ / "dsp/program"});
  }

 private:
  static void run_qaic(const std::string &folder, const std::string &idl) {
    const std::filesystem::path path(folder);
    if (const char *real = std::getenv("QAIC")) {
      llvm::SmallVector<llvm::StringRef> words;
      llvm::SplitString(real, words);
      return require_success(Command(words.begin(), words.end()) +
                             Command{"-mdll", "-o", folder, path / idl});
    }
    for (const GeneratedFile &file : compile_idl(read_file(path / idl)))
      write_files({{path / file.name, file.text}});
  }

  [[nodiscard]] Command search_flags(const std::string &side) const {
    return {"-I", folder_ / side, "-I", folder_ / ".", "-I", stand_in("."), "-I", stand_in("sdk")};
  }

  void build_dsp(const Command &flags) {
    write_files(
        {{folder_ / "skeletons.c",
          fmt::format("#include \"transport.h\"\n{}const skeleton skeletons[] = {{{}{{0}}}};\n",
                      skeleton_declarations_, skeleton_list_)}});
    const std::string harness = project_file("driver/harness/");
    const Command compiler = hexagon_compiler() + flags + search_flags("dsp") +
                             Command{"-isystem", folder_ / "libc", "-I", harness};
    require_success(compiler + strict_warnings() + dsp_files_ +
                    Command{"-Wno-unused-command-line-argument", "-fsyntax-only"});
    require_success(compiler + dsp_files_ + skeletons_ +
                    Command{folder_ / "skeletons.c", stand_in("transport_dsp.c"),
                            stand_in("qurt.c"), harness + "hexagon_system.c",
                            harness + "hexagon_library.c", harness + "hexagon_arithmetic.c",
                            harness + "hexagon_math.c", "-Wl,--wrap=malloc,--wrap=free", "-o",
                            folder_ / "dsp/program"});
  }

  TemporaryFolder folder_;
  Command cpu_files_;
  Command stubs_;
  Command dsp_files_;
  Command skeletons_;
  std::string skeleton_declarations_;
  std::string skeleton_list_;
};

/// The diagnostic for a file with this name and text, which must leave nothing behind.
std::string refusal_of(const std::string &name, const std::string &text) {
  const TemporaryFolder folder;
  write_files({{folder / name, text},
               {folder / "types.h", "typedef struct { int n; } box;\ntypedef void *token;\n"}});
  const Outcome outcome = sluice(compile_command_for(folder / name, folder / "out"));
  CHECK(outcome.status == 1);
  CHECK_FALSE(std::filesystem::exists(folder / "out"));
  return outcome.errors;
}

std::string with_inputs(int count) {
  std::string text = "pipeline p(\n";
  for (int i = 1; i <= count; i++) text += fmt::format("a{}: u8[1],\n", i);
  return text + "out d: u8[1]) { d = a1; }";
}

}  // namespace

TEST_CASE("fastrpc lays a table out twice in ten frames when it changes once") {
  const std::string lut = project_file("examples/lut.pipe");
  RemoteApplication().add(lut, lut, "").run("lut_frames.c");
}

TEST_CASE("fastrpc runs a library that is not optimised" * doctest::test_suite("long")) {
  const std::string lut = project_file("examples/lut.pipe");
  RemoteApplication().add(lut, lut, "").run("lut_frames.c", {"-O0"});
}

TEST_CASE("fastrpc keeps caches and padding and brings back copies and errors") {
  const TemporaryFolder newer;
  write_files({{newer / "old.pipe", replace_first(read_file(stand_in("old.pipe")), "changed(n: i32",
                                                  "changed(n: f32")}});
  RemoteApplication()
      .add(stand_in("glue.pipe"), stand_in("glue.pipe"), "")
      .add(newer / "old.pipe", stand_in("old.pipe"), "v2_")
      .run("glue.c", {"-DSL_RPC_SETUP"});
}

TEST_CASE("fastrpc adds files that --check and --depfile know") {
  const TemporaryFolder folder;
  const Command compile = compile_command_for(project_file("examples/lut.pipe"), folder / "out");
  require_compiles(compile + Command{"--depfile", folder / "lut.d"});
  require_compiles(compile + Command{"--check"});
  // The other files are as they would be without it.
  require_compiles({"compile", project_file("examples/lut.pipe"), "--target", "hvx", "-o",
                    folder / "out", "--check"});
  for (const std::string name : {"lut_rpc.idl", "lut_cpu.c", "lut_dsp.c", "sluice_rpc_qurt.h"}) {
    CHECK(has(read_file(folder / "lut.d"), "/out/" + name));
    write_files({{folder / ("out/" + name), "edited"}});
    const Outcome check = sluice(compile + Command{"--check"});
    CHECK(check.status == 1);
    CHECK(has(check.errors, name + ": error: out of date"));
  }
  require_success({find_tool("g++", "g++"), "-Wall", "-Wextra", "-Werror", "-pedantic",
                   "-fsyntax-only", "-I", stand_in("sdk"), "-x", "c++",
                   folder / "out/sluice_rpc_cpu.h"});
}

TEST_CASE("fastrpc refuses what cannot cross") {
  CHECK(
      has(refusal_of("p.pipe", "import \"types.h\";\npipeline p(b: box, out n: i32) { n = b.n; }"),
          "p.pipe:2:12: error: b is a record, which cannot cross FastRPC"));
  CHECK(
      has(refusal_of("p.pipe", "import \"types.h\";\npipeline p(t: token, out n: i32) { n = 1; }"),
          "p.pipe:2:12: error: t has the imported type token"));
  CHECK(has(
      refusal_of("p.pipe", with_inputs(254)),
      "p.pipe:255:1: error: a remote call takes at most 253 input arrays, and a254 is one more"));
  CHECK(has(refusal_of("p.pipe", "pipeline p_rpc_open(out n: i32) { n = 1; }"),
            "p.pipe:1:10: error: FastRPC needs the name p_rpc_open"));
  CHECK(has(refusal_of("remote.pipe", "pipeline p(out n: i32) { n = 1; }"),
            "remote.pipe: error: its header would hide the Hexagon SDK's remote.h"));
}

}  // namespace sluice::testing
