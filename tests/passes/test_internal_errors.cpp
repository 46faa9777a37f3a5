// A fault of the compiler's own names a line of the source.
#include "ir/diagnostics/blame.h"
#include "ir/diagnostics/diagnostic.h"
#include "tests/support/support.h"

namespace sluice::testing {

TEST_CASE("an internal error names its pass and the line of its statement") {
  const Compilation compilation = compile_text(R"(pipeline p(a: u8[N], out d: i32[N]) {
      let t[i] = a[i] * 2;
      d[i] = t[i] + 1;
    })");
  Program broken = compilation.as_written();
  const auto stage = std::ranges::find(broken.arrays, "t", &Array::name);
  stage->definition = value_of(make_var("stray", Type::I32));
  CHECK_THROWS_WITH_AS(
      std::ignore = analyse(broken),
      doctest::Contains("test.pipe:2:7: internal error: in the frontend: a variable is out"),
      LocatedError);
}

TEST_CASE("a crash names a line and exits with status 1") {
  const TemporaryFolder folder;
  write_files(
      {{folder / "crash.h", "#include <signal.h>\nstatic void stop(void) { raise(SIGSEGV); }\n"},
       {folder / "p.pipe", "import \"crash.h\";\npipeline p(out d: i32) { stop(); }\n"}});
  const Outcome outcome = run_program({build_folder() + "/sluice", "run", folder / "p.pipe",
                                       "--target", "ref", "--out", "d=" + folder / "d.npy"});
  CHECK(outcome.status == 1);
  CHECK(has(outcome.errors, "p.pipe:2: internal error: SIGSEGV stopped Sluice"));
}

}  // namespace sluice::testing
