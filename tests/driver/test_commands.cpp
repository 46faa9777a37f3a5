#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "driver/arrays/array_files.h"
#include "driver/arrays/npy.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

std::string blur() { return project_file("examples/blur.pipe"); }
std::string camera() { return project_file("examples/images/camera.png"); }

void check_fails(const Command &arguments, int status, const std::string &message) {
  const Outcome outcome = sluice(arguments);
  INFO(outcome.errors);
  CHECK(outcome.status == status);
  CHECK(has(outcome.errors, message));
}

}  // namespace

TEST_CASE("compile writes each target's files and --check watches them") {
  const TemporaryFolder folder;
  const Command compile{"compile",           blur(), "--target",
                        "cuda,opencl,hvx,c", "-o",   folder / "new/out"};
  check_fails(compile + Command{"--check"}, 1, "blur.cu: error: missing");
  CHECK_FALSE(std::filesystem::exists(folder / "new"));
  REQUIRE(sluice(compile).status == 0);
  std::set<std::string> names;
  for (const auto &entry : std::filesystem::directory_iterator(folder / "new/out"))
    names.insert(entry.path().filename());
  CHECK(names == std::set<std::string>{"blur.h", "blur.cu", "blur.cl", "blur_opencl.c",
                                       "blur_hvx.c", "blur.c", "sluice.h", "sluice_internal",
                                       "sluice_c.h", "sluice_cuda.h", "sluice_hvx.h",
                                       "sluice_opencl.h"});
  CHECK(sluice(compile + Command{"--check"}).status == 0);

  write_files({{folder / "new/out/blur.cl", "edited"}});
  CHECK(sluice(compile + Command{"--check"}).errors ==
        folder / "new/out/blur.cl: error: out of date\n");
  const auto written = std::filesystem::last_write_time(folder / "new/out/blur.c");
  CHECK(sluice(compile).status == 0);
  CHECK(std::filesystem::last_write_time(folder / "new/out/blur.c") == written);
}

TEST_CASE("compile takes a pipeline and a style and writes a depfile") {
  const TemporaryFolder folder;
  write_files(
      {{folder / "two part.pipe", "pipeline one(out d: u8[N]) {} pipeline two(out d: u8[N]) {}"},
       {folder / "style", "IndentWidth: 7\n"}});
  REQUIRE(sluice({"compile", folder / "two part.pipe", "--target", "c", "-o", folder / "",
                  "--pipeline", "one", "--style", folder / "style", "--depfile", folder / "deps"})
              .status == 0);
  const std::string code = read_file(folder / "two part.c");
  CHECK(has(code, "sl_status one("));
  CHECK_FALSE(has(code, "sl_status two("));
  CHECK(has(code, "\n       return sl_end_call("));
  CHECK(has(read_file(folder / "deps"), ": " + folder / "two\\ part.pipe"));
}

TEST_CASE("a source file compiles the same however it was saved") {
  const auto output_for = [](const std::string &text) {
    const TemporaryFolder folder;
    write_files({{folder / "blur.pipe", text}});
    REQUIRE(sluice({"compile", folder / "blur.pipe", "--target", "c", "-o", folder / ""}).status ==
            0);
    return read_file(folder / "blur.c") + read_file(folder / "blur.h");
  };
  const std::string clean = read_file(blur());
  const auto replaced = [&](const char *pattern, const char *replacement) {
    return std::regex_replace(clean, std::regex(pattern), replacement);
  };
  for (const std::string &variant :
       {"\xEF\xBB\xBF" + clean, replaced("\n", "\r\n"), replaced("\n", "\r"),
        replaced("\n", " \t\n"), replaced("  ", "\t"), replaced("\n$", ""),
        "// ünïcödé\n" + clean}) {
    CHECK(output_for(variant) == output_for(clean));
  }
}

TEST_CASE("run reads an image and writes an image and statistics") {
  const TemporaryFolder folder;
  const Command run{"run", blur(), "--in", "src=" + camera(), "--stats", folder / "stats.json"};
  REQUIRE(sluice(run + Command{"--target", "ref", "--out", "dst=" + folder / "ref.npy"}).status ==
          0);
  for (const Target &each : targets) {
    const ScopedVariable no_gpu("CUDA_VISIBLE_DEVICES", "");
    const Outcome outcome = sluice(run + Command{"--target", std::string(each.name), "--repeat",
                                                 "3", "--out", "dst=" + folder / "out.png"});
    REQUIRE(outcome.status == 0);
    CHECK(read_array(folder / "out.png", 2).bytes == read_array(folder / "ref.npy", 2).bytes);
    const auto stats = nlohmann::json::parse(read_file(folder / "stats.json"));
    const bool is_emulated = each.name == "cuda" || each.name == "hvx";
    CHECK(stats["launches"] == 3);
    CHECK(stats["to_device_bytes"] == (each.is_gpu ? 512 * 512 : 0));
    CHECK(stats["peak_device_bytes"] == (each.is_gpu ? 2 * 512 * 512 : 0));
    CHECK(stats["time_ms"].is_number());
    CHECK(stats["emulated"] == is_emulated);
    CHECK(has(outcome.errors, "is emulated") == is_emulated);
    CHECK(stats.contains("packets") == (each.name == "hvx"));
  }
}

TEST_CASE("run takes scalars and sizes and gives scalars") {
  const TemporaryFolder folder;
  write_files({{folder / "p.pipe",
                "pipeline ramp(start: i16, by: f32, out d: f32[N], out count: i32) { d[i] = start "
                "+ i * by; count = N; }\npipeline last(out d: u8) {}"}});
  const Command run{"run",
                    folder / "p.pipe",
                    "--pipeline",
                    "ramp",
                    "--target",
                    "c",
                    "--in",
                    "by=0.5",
                    "--out",
                    "d=" + folder / "d.npy",
                    "count=" + folder / "count.npy"};
  REQUIRE(sluice(run + Command{"--in", "start=-3", "--size", "N=3"}).status == 0);
  CHECK(values_of(read_array(folder / "d.npy", 1)) == std::vector<double>{-3, -2.5, -2});
  CHECK(read_file(folder / "count.npy") == encode_npy(tensor_of(Type::I32, {}, {3})));
  check_fails(run + Command{"--in", "start=-3"}, 2, "give --size N=N");
  check_fails(run + Command{"--in", "start=40000", "--size", "N=3"}, 1,
              "p.pipe:1:15: error: start is i16, and '40000'");
}

TEST_CASE("run links host calls and takes a record's members by path") {
  const TemporaryFolder folder;
  const Tensor ones = tensor_of(Type::I32, {3}, {1, 1, 1});
  write_files({{folder / "list.h",
                "typedef struct { int count; int *items; } list;\nvoid twice(int *v, int n);\n"},
               {folder / "twice.c", "void twice(int *v, int n) { while (n-- > 0) v[n] *= 2; }\n"},
               {folder / "items.npy", encode_npy(ones)},
               {folder / "p.pipe", R"(import "list.h";
                  record list { items: i32[count]; }
                  pipeline p(inout l: list) { l.items[i] += i; twice(l.items[1..l.count], l.count - 1); })"}});
  for (const char *name : {"ref", "c", "cuda", "opencl", "hvx"}) {
    const std::string result = folder / (std::string(name) + ".npy");
    const Command run{"run",
                      folder / "p.pipe",
                      "--target",
                      name,
                      "--in",
                      "l.items=" + folder / "items.npy",
                      "l.count=3",
                      "--out",
                      "l.items=" + result};
    if (name == std::string_view("ref")) check_fails(run, 1, "--link");
    const Outcome outcome = sluice(run + Command{"--link", folder / "twice.c", "--repeat", "2"});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
    CHECK(values_of(read_array(result, 1)) == std::vector<double>{1, 10, 16});
  }
}

// MPI leaks by design, so this stays out of the sanitizers' round.
TEST_CASE("verify starts MPI as one rank" * doctest::test_suite("long")) {
  const Outcome outcome = sluice({"verify", project_file("examples/heat/heat.pipe"), "--target",
                                  "c,cuda,opencl", "--in", "above=0", "below=0"});
  CHECK_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
}

TEST_CASE("compile does not replace a header that the pipeline imports") {
  const TemporaryFolder folder;
  const OutputFile header{folder / "p.h", "enum { gain = 2 };\n"};
  write_files(
      {header, {folder / "p.pipe", "import \"p.h\";\npipeline p(out d: i32) { d = gain; }"}});
  check_fails({"compile", folder / "p.pipe", "--target", "c", "-o", folder / "."}, 1,
              "would replace");
  CHECK(is_current(header));
}

TEST_CASE("explain gives text and JSON") {
  const Outcome text = sluice({"explain", blur(), "--target", "cuda"});
  CHECK(has(text.output,
            "rows (line 3) is inlined: a thread's neighbouring points share its values"));
  const auto report =
      nlohmann::json::parse(sluice({"explain", blur(), "--target", "cuda", "--format", "json",
                                    "--size", "H=2", "--size", "W=8"})
                                .output);
  CHECK(report["kernels"][0]["name"] == "blur_dst");
  CHECK(report["kernels"][0]["stages"] == nlohmann::json{"rows", "dst"});
  const nlohmann::json &upload = report["transfers"][0];
  CHECK(upload["array"] == "src");
  CHECK(upload["direction"] == "to_device");
  CHECK(upload["region"] == "[0..H, 0..W]");
  CHECK(upload["line"] == 2);
  CHECK(upload["bytes"] == 16);
  CHECK(report["not_fused"] == nlohmann::json::array());
}

TEST_CASE("verify passes good code and names the first difference in bad") {
  CHECK(sluice({"verify", blur(), "--target", "c,hvx", "--seed", "5"}).output ==
        "c: matches ref in 11 calls\nhvx (emulated): matches ref in 11 calls\n");
  // A compiler that makes the line buffer too narrow.
  const TemporaryFolder folder;
  write_files({{folder / "narrow.h", "#include <stdint.h>\n#define uint16_t uint8_t\n"}});
  const ScopedVariable compiler("CC", "cc -include " + folder / "narrow.h");
  const Outcome outcome =
      sluice({"verify", blur(), "--target", "c", "--size", "H=9", "--size", "W=7"});
  CHECK(outcome.status == 1);
  CHECK(std::regex_match(
      outcome.output,
      std::regex(R"(c: dst\[\d, \d\] is \d+, but ref gives \d+ \(H = 9, W = 7\)\n)")));
}

TEST_CASE("bad input exits with 1 and leaves outputs as they were") {
  const TemporaryFolder folder;
  const std::vector<OutputFile> outputs{{folder / "bad.c", "kept"},
                                        {folder / "bad.h", "kept"},
                                        {folder / "out.npy", "kept"},
                                        {folder / "stats.json", "kept"}};
  write_files(outputs);
  const Command compile{"compile", folder / "bad.pipe", "--target", "c", "-o", folder / ""};
  check_fails(compile, 1, "bad.pipe: error: cannot read this file: No such file");
  for (const char *value : {"a[i", "a[i]", "b[i]", "u8(a[a[i]])"}) {
    write_files({{folder / "bad.pipe", "pipeline p(a: i32[N], out d: u8[N]) {\n  d[i] = " +
                                           std::string(value) + ";\n}"}});
    check_fails(compile, 1, "bad.pipe:2:");
  }
  write_files({{folder / "bad.pipe",
                "pipeline p(a: u8[H, W], b: u8[H, M], out d: u8[H, W]) {\n  d[y, x] = b[y, x];\n}"},
               {folder / "floats.npy", encode_npy(tensor_of(Type::F32, {1, 2}, {3, 0.5}))},
               {folder / "short.npy", encode_npy(Tensor(Type::U8, {3, 512}))},
               {folder / "narrow.npy", encode_npy(Tensor(Type::U8, {512, 3}))}});
  const Command run{"run",   folder / "bad.pipe",       "--target", "c",
                    "--out", "d=" + folder / "out.npy", "--in",     "a=" + camera()};
  const auto with_b = [&](const std::string &path) {
    return run + Command{"b=" + path, "--stats", folder / "stats.json"};
  };
  check_fails(with_b(folder / "absent.png"), 1, "absent.png: error: cannot read");
  check_fails(with_b(folder / "floats.npy"), 1,
              "bad.pipe:1:25: error: b is u8, which cannot hold the 0.5 at [0, 1] in " +
                  folder / "floats.npy");
  check_fails(with_b(project_file("examples/images/astronaut.png")), 1, "holds u8[512, 512, 3]");
  check_fails(with_b(folder / "short.npy"), 1, "b must be u8[H, M] (H = 512, M = 512)");
  check_fails(with_b(folder / "narrow.npy"), 1,
              "bad.pipe:2:13: error: b is read from 0 to W - 1 on axis 1");
  check_fails(run + Command{"b=" + camera(), "--stats", folder / "absent/stats.json"}, 1,
              "cannot write this file");
  check_fails(compile + Command{"--fastrpc"}, 2, "--fastrpc needs --target hvx");
  for (const OutputFile &file : outputs) CHECK(is_current(file));
  CHECK(std::distance(std::filesystem::directory_iterator(folder / ""), {}) == 8);
}

TEST_CASE("wrong usage exits with 2") {
  check_fails({}, 2, "subcommand");
  check_fails({"compile", blur(), "--target", "metal", "-o", "out"}, 2, "metal");
  check_fails({"compile", blur(), "--target", "c"}, 2, "-o is required");
  check_fails({"explain", blur(), "--target", "c,cuda"}, 2, "--target");
  check_fails({"explain", blur(), "--target", "c", "--pipeline", "sharpen"}, 2, "it has blur");
  check_fails({"explain", blur(), "--target", "c", "--size", "Q=1"}, 2, "no size 'Q'");
  check_fails({"run", blur(), "--target", "c", "--out", "dst=out.png"}, 2, "needs --in src=FILE");
  check_fails({"run", blur(), "--target", "c", "--in", "source=a.png"}, 2,
              "no input named 'source'");
  check_fails({"run", blur(), "--target", "c", "--in", "a.png"}, 2, "NAME=VALUE");
  check_fails({"complie", blur()}, 2, "did you mean 'compile'? [usage]\n");
  check_fails({"explain", blur(), "--traget", "c"}, 2, "did you mean '--target'?");
  check_fails({"run", blur(), "--target", "c", "--in", "scr=a.png"}, 2, "did you mean 'src'?");
  check_fails({"explain", blur(), "--target", "c", "--size", "h=1"}, 2, "did you mean 'H'?");
}

TEST_CASE("--version names the release and the examples in --help work") {
  CHECK(std::regex_match(sluice({"--version"}).output, std::regex(R"(sluice \d+\.\d+\.\d+\n)")));
  const TemporaryFolder folder;
  write_files({{folder / "blur.pipe", read_file(blur())},
               {folder / "photo.png", encode_array("photo.png", random_bytes({8, 8}))}});
  const auto go_back = llvm::make_scope_exit([from = std::filesystem::current_path()] {
    std::error_code ignored;
    std::filesystem::current_path(from, ignored);
  });
  std::filesystem::current_path(folder / "");
  for (const std::string name :
       {"", "compile", "run", "explain", "verify", "tune", "bundle", "fmt"}) {
    const Outcome help = sluice(name.empty() ? Command{"--help"} : Command{name, "--help"});
    CHECK(help.status == 0);
    CHECK(has(help.output, "\n  sluice " + name));
    for (llvm::StringRef line : llvm::split(help.output, '\n')) {
      if (!line.consume_front("  sluice ")) continue;
      Command example;
      for (const llvm::StringRef word : llvm::split(line, ' ')) example.push_back(word.str());
      const Outcome outcome = sluice(example);
      CHECK_MESSAGE(outcome.status == 0, line.str(), "\n", outcome.errors);
    }
  }
}

TEST_CASE("a missing toolchain or device exits with 3") {
  const TemporaryFolder empty;
  {
    const ScopedVariable vendors("OCL_ICD_VENDORS", empty / "");
    check_fails({"verify", blur(), "--target", "opencl"}, 3, "pocl-opencl-icd");
  }
  const ScopedVariable path("PATH", empty / "");
  const ScopedVariable compiler("CC", "");
  check_fails({"verify", blur(), "--target", "hvx"}, 3, "install qemu-user");
  check_fails({"verify", blur(), "--target", "c"}, 3, "install gcc");
}

}  // namespace sluice::testing
