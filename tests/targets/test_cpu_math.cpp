// The functions of f32 that `c` writes out: their errors, and that their loops are vector code.
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

void check_errors(const std::string &compiler, const Command &flags) {
  INFO(compiler, " ", flags.back());
  const TemporaryFolder folder;
  Generated(Compilation(read_source(project_file("tests/callers/math_functions.pipe"))), "c")
      .write_to(folder);
  require_success(Command{find_tool(compiler, compiler)} + strict_warnings() + flags +
                  Command{"-O3", folder / "math_functions.c",
                          project_file("tests/callers/math_errors.c"), "-I", folder / ".", "-lm",
                          "-o", folder / "program"});
  const Outcome outcome = run_program({folder / "program"});
  CHECK_MESSAGE(outcome.status == 0, (outcome.output + outcome.errors));
}

}  // namespace

TEST_CASE("the functions that c writes out are as close as their comments say") {
  check_errors("gcc", {"-march=native"});
  check_errors("clang-19", {"-march=native", "-ffp-contract=off"});
}

TEST_CASE("the functions that c writes out are vectorised by GCC and Clang") {
  // Each is called twice, which a compiler would rather not inline.
  const Compilation compilation = compile_text(R"(
    pipeline p(a: f32[N], b: f32[N], out d: f32[N]) {
      d[i] = pow(a[i], b[i]) + pow(b[i], 2.2) + sin(a[i]) * sin(b[i]) + cos(a[i]) * cos(b[i]) +
             tanh(a[i]) * tanh(b[i]) + exp(a[i]) * exp(b[i]) + log(a[i]) * log(b[i]);
    })");
  const TemporaryFolder folder;
  const Generated generated(compilation, "c");
  generated.write_to(folder);
  for (const auto &[compiler, report] :
       {std::pair<std::string, std::string>{"gcc", "-fopt-info-vec-optimized"},
        {"clang-19", "-Rpass=loop-vectorize"}}) {
    for (const std::string processor : {"x86-64-v3", "x86-64-v4"}) {
      INFO(compiler, " ", processor);
      const Outcome outcome =
          run_program({find_tool(compiler, compiler), "-O3", "-march=" + processor, report, "-S",
                       folder / generated.files[0].name, "-o", "-"});
      REQUIRE(outcome.status == 0);
      CHECK(count_matches(outcome.errors, "loop vectorized|vectorized loop") > 0);
      CHECK(count_matches(outcome.output, R"(call\w*\s+(sl_)?(pow|sin|cos|tanh|exp|log|rint))") ==
            0);
      CHECK(count_matches(outcome.output, R"(v(round|rndscale)pd.*[yz]mm)") > 0);
    }
  }
}

TEST_SUITE("long") {
  TEST_CASE("the functions that c writes out are that close on a dense sweep") {
    for (const std::string compiler : {"gcc", "clang-19"})
      check_errors(compiler, {"-march=native", "-DSTRIDE=61"});
  }
}

}  // namespace sluice::testing
