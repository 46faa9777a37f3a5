// Programs at the limits compile, and those past them are refused.
#include <fmt/format.h>

#include "driver/files.h"
#include "frontend/limits.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

/// `format` gets each number from 0 up to `count`, and the one after it.
std::string chained(size_t count, const std::string &format) {
  std::string text;
  for (size_t i = 0; i < count; i++) text += fmt::format(fmt::runtime(format), i, i + 1);
  return text;
}

std::string with_body(const std::string &body) {
  return "pipeline p(a: i32[N] border constant(0), out d: i32[N]) { " + body + " }\n";
}

std::string long_sum(size_t operands) {
  return with_body("d[i] = i" + chained(operands - 1, " + a[i]") + ";");
}

std::string many_stages(size_t statements) {
  return with_body("let s0[i] = a[i];" + chained(statements - 2, "let s{1}[i] = s{0}[i] ^ {0};") +
                   fmt::format("d[i] = s{}[i];", statements - 2));
}

/// A pipeline with a chain of `cases` of each kind.
std::string with_chains(size_t cases) {
  return R"(import "host.h";
      fn named(v: i32) -> i32 { return )" +
         chained(cases, "v == {0} ? {1} : ") + R"(0; }
      pipeline p(a: u8[N], k: u8, out d: i32[N], out e: i32[N], inout s: i32, out t: i32) {
        require N > 0;
        let v = k + 200;)" +
         "d[i] = named(a[i] * 2) + (" + chained(cases, "a[i] + v % 50 < {0} ? {1} : ") + "0);" +
         "e[i] = " + chained(cases, "v + i == {0} ? sum(j in 0..N: a[j] ^ {0}) : ") + "0;" +
         chained(cases, "if v == {0} {{ s += {1}; }} else ") + "{ t = 1; }" +
         chained(cases, "if d[0] == {0} {{ t += {1}; }} else ") + "{ s = 2; }" +
         "t += " + chained(cases, "v == {0} ? checksum(s, 1) + {0} : ") + "0; }";
}

}  // namespace

TEST_CASE("a program past a limit is refused with that limit") {
  const std::string first = "pipeline g0(inout d: i32[N]) { d[i] += 1; }\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {with_body("") + std::string(most_source_bytes, ' '), "larger than 8 MiB"},
      {long_sum(most_operands + 1), "more than 4096 operands"},
      {with_body("d[i] = " + chained(most_operands + 1, "i == {0} ? {1} : ") + "0;"),
       "more than 4096 cases"},
      {with_body(chained(most_operands + 1, "if N == {0} {{}} else ") + "{}"),
       "more than 4096 cases"},
      {many_stages(most_statements + 1), "more than 4096 statements"},
      {first + chained(60, "pipeline g{1}(inout d: i32[N]) {{ g{0}(d); g{0}(d); }}\n"),
       "more than 4096 statements"},
      {first + chained(most_nesting, "pipeline g{1}(inout d: i32[N]) {{ g{0}(d); }}\n"),
       "nested more than 256 deep"},
      {chained(most_nesting, "const c{} = c{};\n") + "const c256 = 0;" + with_body(""),
       "more than 256 definitions"},
      {with_body("d[i] = " + chained(60, "a[") + "i" + chained(60, "]") + ";"),
       "250000 operations"},
      {with_body("d[i] = " + chained(60, "lerp(") + "i" + chained(60, ", 1, 2)") + ";"),
       "250000 operations"}};
  for (const auto &[source, message] : cases)
    CHECK_MESSAGE(has(error_in(source), message), message);
}

TEST_CASE("a hash of many rounds can be an index") {
  const Compilation compilation = compile_text(
      "fn hash(v0: i32) -> i32 {" + chained(64, "let v{1} = v{0} ^ v{0} * 40503 >> 3;") +
      "return v64; }\n" + with_body("d[i] = a[hash(i) & 63] + a[hash(N) % 5] + hash(3);"));
  CHECK(difference_on(compilation, "c") == "");
}

TEST_CASE("chains of 300 cases are flat enough for Clang") {
  const Compilation compilation = compile_text(with_chains(300));
  const TemporaryFolder folder;
  for (const char *target_name : {"c", "opencl", "hvx"})
    Generated(compilation, target_name).write_to(folder);
  const Command check{"-fsyntax-only", "-I", folder / ".", "-I", project_file("tests/programs")};
  require_success(Command{find_tool("clang-19", "clang-19"), folder / "test.c", folder / "test.cl",
                          folder / "test_opencl.c"} +
                  check);
  require_success(hexagon_compiler() + check + Command{folder / "test_hvx.c"});
}

TEST_CASE("chains too long to nest match ref on c") {
  CHECK(difference_on(compile_text(with_chains(30)), "c") == "");
}

TEST_CASE("a program at a limit compiles" * doctest::test_suite("long")) {
  // The command line has the stack for it.
  for (const std::string &source : {long_sum(most_operands), many_stages(most_statements)}) {
    const TemporaryFolder folder;
    write_files({{folder / "test.pipe", source}});
    CHECK(
        sluice({"compile", folder / "test.pipe", "--target", "cuda", "-o", folder / "."}).status ==
        0);
    CHECK(has(read_file(folder / "test.cu"), "sl_status p("));
  }
}

}  // namespace sluice::testing
