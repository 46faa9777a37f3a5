// C programs that call generated code on an emulated Hexagon.
#include <cmath>
#include <regex>
#include <sstream>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

class HexagonProgram {
 public:
  explicit HexagonProgram(const std::string &stem) : HexagonProgram("hexagon/", stem, stem) {}

  HexagonProgram(const std::string &folder, const std::string &stem, const std::string &caller)
      : source_(project_file("tests/callers/" + folder + stem)),
        files_{project_file("tests/callers/" + folder + caller + ".c"),
               folder_ / ("hvx/" + stem + "_hvx.c"), folder_ / ("plain/" + stem + ".c")} {
    REQUIRE(
        sluice({"compile", source_ + ".pipe", "--target", "hvx", "-o", folder_ / "hvx"}).status ==
        0);
    REQUIRE(sluice({"compile", source_ + ".pipe", "--target", "c", "--prefix", "plain_", "-o",
                    folder_ / "plain"})
                .status == 0);
    for (const auto &[name, text] : freestanding_headers())
      write_tree({{folder_ / name, std::string(text)}});
  }

  HexagonProgram &with_fault(const std::string &old, const std::string &replacement,
                             const std::string &header = "sluice_internal/hvx_rows.h") {
    const std::string path = folder_ / ("hvx/" + header);
    write_files({{path, replace_first(read_file(path), old, replacement)}});
    return *this;
  }

  [[nodiscard]] Outcome run() const {
    const std::string harness = project_file("driver/harness/");
    require_success(hexagon_compiler() + files_ +
                    Command{harness + "hexagon_system.c", harness + "hexagon_library.c",
                            harness + "hexagon_arithmetic.c", harness + "hexagon_math.c", "-I",
                            harness, "-I", folder_ / ".", "-I", folder_ / "hvx", "-I",
                            project_file("tests/callers"), "-include",
                            project_file("tests/callers/hexagon/dsp_rules.h"),
                            "-ffunction-sections", "-Wl,--gc-sections", "-o", folder_ / "program"});
    return run_program({find_tool("qemu-hexagon", "qemu-user"), folder_ / "program"});
  }

 private:
  TemporaryFolder folder_;
  std::string source_;
  Command files_;
};

}  // namespace

TEST_CASE("hvx stays inside its rows at every width from 1 to 300") {
  const Outcome outcome = HexagonProgram("rows").run();
  CHECK_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
}

TEST_CASE("the canaries and guard pages catch a store and a load too many" *
          doctest::test_suite("long")) {
  const Outcome store =
      HexagonProgram("rows").with_fault("size & 127, vectors", "(size & 127) + 1, vectors").run();
  CHECK(has(store.output, "is wrong at width 1 "));
  const Outcome load =
      HexagonProgram("rows")
          .with_fault("* bytes + 127) >> 7;\n#pragma", "* bytes + 128) >> 7;\n#pragma")
          .run();
  CHECK(load.status != 0);
  CHECK(load.output == "");
}

TEST_CASE("hvx lays tables out when they change and uses the VTCM and hooks that it is given") {
  const Outcome outcome = HexagonProgram("tables").run();
  CHECK_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
}

TEST_CASE("vgather reads tables of each size and stays within VTCM") {
  const Outcome outcome = HexagonProgram("gathers").run();
  CHECK_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
}

TEST_CASE("a gather outside VTCM and an empty store outside the rows are caught" *
          doctest::test_suite("long")) {
  const Outcome gather = HexagonProgram("gathers")
                             .with_fault("*)(memory + bytes)", "*)slot->host.data", "sluice_hvx.h")
                             .run();
  CHECK(gather.status != 0);
  CHECK(gather.output == "");
  const Outcome store = HexagonProgram("rows")
                            .with_fault("if (offset + count > 128)", "if (offset + count >= 128)")
                            .run();
  CHECK(store.status != 0);
  CHECK(store.output == "");
}

TEST_CASE("each allocation on hvx can fail, with no leak and no false result") {
  const Outcome outcome = HexagonProgram("faults/", "settle", "each_in_turn").run();
  CHECK_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
}

TEST_CASE("emulated hvx takes the sine of an angle of any size") {
  const Compilation compilation = compile_text(
      "pipeline p(a: f64[N], out s: f64[N], out c: f64[N]) { s[i] = sin(a[i]); c[i] = cos(a[i]); "
      "}");
  const std::vector<double> angles{0x1p28, -0x1p28, 1e10, -3e15, 1e22, 1e100, -1e300, 1.7e308};
  const Call call = make_call(compilation.pipeline(), {{"a", tensor_of(Type::F64, {8}, angles)}});
  const Result result = Generated(compilation, "hvx").build().run({{&call}})[0];
  for (size_t i = 0; i < angles.size(); i++) {
    CHECK(std::abs(values_of(result.arguments[1])[i] - std::sin(angles[i])) < 1e-15);
    CHECK(std::abs(values_of(result.arguments[2])[i] - std::cos(angles[i])) < 1e-15);
  }
}

TEST_CASE("an optimised hvx build stops unless it avoids Clang's fault") {
  const TemporaryFolder folder;
  Generated(example("blur"), "hvx").write_to(folder);
  const Command plain{find_tool("clang-19", "clang-19"),
                      "--target=hexagon",
                      "-mv66",
                      "-mhvx",
                      "-ffreestanding",
                      "-fsyntax-only",
                      folder / "blur_hvx.c"};
  CHECK(has(run_program(plain + Command{"-O2"}).errors, "build with -mllvm -rdf-opt=false"));
  require_success(plain + Command{"-O0"});

  std::smatch documented;
  const std::string manual = read_file(project_file("docs/commands.md"));
  REQUIRE(std::regex_search(manual, documented, std::regex("`clang (--target=hexagon [^`]*)`")));
  CHECK(has(documented.str(1), "-mllvm -rdf-opt=false"));
  Command command{plain[0], "-c", plain.back(), "-o", folder / "blur.o"};
  std::istringstream flags(documented.str(1));
  for (std::string flag; flags >> flag;) command.push_back(flag);
  require_success(command);
}

}  // namespace sluice::testing
