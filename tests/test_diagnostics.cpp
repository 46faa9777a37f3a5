#include <fmt/format.h>

#include "tests/support.h"

namespace sluice::testing {
namespace {

struct Fault {
  /// `@` marks where the error must point.
  std::string source;
  std::string message;
};

void check_fault(const std::string &marked, const std::string &message) {
  const size_t at = marked.find('@');
  const auto line =
      1 + std::count(marked.begin(), marked.begin() + static_cast<ptrdiff_t>(at), '\n');
  const size_t column = at - marked.rfind('\n', at);
  const std::string error = error_in(replace_first(marked, "@", ""));
  INFO(marked, "\n", error);
  CHECK(error.starts_with(fmt::format("test.pipe:{}:{}: error: ", line, column)));
  CHECK(has(error, message));
}

void check_statements(const std::vector<Fault> &faults) {
  for (const auto &[statement, message] : faults) {
    check_fault("pipeline p(a: u8[H, W], f: f32[H, W], n: i32[W], u: u32, out d: u8[H, W]) {\n" +
                    statement + "\n}",
                message);
  }
}

void check_files(const std::vector<Fault> &faults) {
  for (const auto &[source, message] : faults) check_fault(source, message);
}

}  // namespace

TEST_CASE("a diagnostic shows its line and a caret") {
  CHECK(error_in("pipeline p(out d: u8[N]) {\n\t/* é */ d[i] = oops + 1;\n}") ==
        "test.pipe:2:17: error: unknown name 'oops'\n\t/* é */ d[i] = oops + 1;\n\t               "
        "^~~~");
}

TEST_CASE("syntax errors are located") {
  check_statements({
      {"d[y, x] = a[y, x]@", "expected ';'"},
      {"d[y, x] = a[y, x@;", "expected ',' or ']'"},
      {"d[y, x] = @;", "expected an expression"},
      {"d[y, x] @/= 2;", "expected '='"},
      {"let @in = 1;", "reserved word"},
      {"let k = @012;", "no octal"},
      {"let k = @1.;", "digit after its point"},
      {"let k = @.5;", "digit before its point"},
      {"let k = @1.0f;", "no suffix"},
      {"let k = 2 @\u2212 1;", "U+2212"},
      {"@/* never closed", "never closed"},
      {"let @t[y: H, x] = 1;", "every index"},
      {"let t[y: H] border @repeat = 1;", "expected clamp"},
      {"let k = " + std::string(256, '(') + "@" + std::string(99, '(') + "1;", "nested more than"},
  });
  check_files({{"pipeline p(a: u8[N]) {@", "end of the file"},
               {"// caf@\xE9\n", "not UTF-8"},
               {"@", "no pipeline"},
               {"pipeline p(@a: u8[1, 1, 1, 1, 1, 1, 1]) {}", "7 axes"}});
}

TEST_CASE("type errors are located") {
  check_statements({
      {"d[y, x] = @a[y, x] + 1;", "sat_u8"},
      {"d[y, x] = @256;", "256 does not fit u8"},
      {"d[y, x] = @x > 0 ? 1 : -1;", "does not fit u8"},
      {"d[y, x] = @0.5;", "does not fit u8"},
      {"d[y, x] += @f[y, x];", "must be an integer"},
      {"let t[y, x] = @u + x;", "mixes u32 with i32"},
      {"let t[y, x] = u + @-1;", "does not fit u32"},
      {"let t[y, x] = 1 + (@x > 0);", "bool is not a number"},
      {"let t[y, x] = @x ? 1 : 2;", "expected a bool"},
      {"let t[y, x] = @f[y, x] % 2;", "must be an integer"},
      {"let t[y, x] = a[y, @0.5];", "must be an integer"},
      {"let t[y, x] = @a[y];", "takes 2 indices"},
      {"let t[y, x]: f32 = @x;", "cannot always hold"},
      {"let k = @min(1);", "takes 2 arguments"},
      {"let k = @3000000000;", "does not fit i32"},
      {"let k = argmin(i in 0..2, @j in 0..2: i);", "one range"},
      {"let k = sum(i in 0..2 step @0: i);", "greater than 0"},
      {"let t[x] border @clamp = x;", "no shape"},
      {"let t[x: @n[0]] = x;", "only constants, sizes"},
      {"d = @n;", "has the shape [W]"},
  });
  check_files({{"const t: u8[3] = @[1, 2];", "has 2 items"},
               {"fn f() -> u8 { return @1 - 2; }", "does not fit"}});
}

TEST_CASE("name errors are located") {
  check_statements({
      {"d[y, x] = @b[y, x];", "unknown name 'b'"},
      {"d[y, x] = @blur(1);", "unknown function"},
      {"d[y, x] = @a(y, x);", "index an array with [ ]"},
      {"@e[y, x] = 1;", "start with 'let'"},
      {"@a[y, x] = 1;", "read-only"},
      {"let @W = 1;", "already declared, on line 1"},
      {"let t[x] = sum(@x in 0..2: x);", "already declared"},
      {"let t[x] = @t[x - 1];", "unknown name 't'"},
  });
  check_files({
      {"pipeline p(a: u8[@N + 1]) {}", "must stand alone"},
      {"const a = b;\nconst b = @a;", "in terms of itself"},
      {"fn f(v: i32) -> i32 { return @f(v); }", "in terms of itself"},
      {"fn f() -> u8 { return 1; }\nconst @f = 1;", "already defined"},
  });
}

TEST_CASE("a read that cannot be in range is a located error") {
  check_statements({
      {"d[y, x] = a[y, @n[x]];", "no bound"},
      {"d[y, x] = a[y, @max(n[x], 0)];", "no bound"},
      {"d[y, x] = n[x] < W ? a[y, @n[x]] : 0;", "no bound"},
      {"d[y, x] = a[y, @i32(f[y, x])];", "no bound"},
      {"let t[x] = @a[0, x];\nd[y, x] = t[n[x]];", "no bound"},
      {"d[y, x] = a[y, @x + 1];", "read from 1 to W on axis 1"},
      {"d[y, x] = x > 0 ? a[y, @x - 2] : 0;", "no border"},
  });
  check_files({{"pipeline p(t: u8[8], a: u8[N], out d: u8[N]) { d[i] = t[@a[i] >> 4]; }",
                "read from 0 to 15"},
               {"const t: u8[2] = [1, 2];\nfn f(i: i32) -> u8 { let v = @t[i]; return i < 2 ? v : "
                "0; }\npipeline p(out d: u8[3]) { d[i] = f(i); }",
                "read from 0 to 2"}});
}

TEST_CASE("faults in statements are located") {
  check_statements({
      {"@break;", "inside a loop"},
      {"if @W { }", "expected a bool"},
      {"require @n[0] > 0;", "only constants, sizes"},
      {"for i in 0..2 { @cached let k = 1; }", "top level"},
      {"var v: i32[W]; v[0] = 1; cached let @k = v[0];", "depends on 'v'"},
      {"d[y, @y + 1] = 1;", "only a scatter"},
      {"d[y, @n[0]] = 1;", "no bound"},
      {"@d[y, W] = 1;", "is written from W to W"},
      {"for i in 0..2 { @i = 1; }", "read-only"},
  });
}

TEST_CASE("faults in calls and imports are located and say what to do") {
  const std::string host = "import \"host.h\";\npipeline p(a: i32[N], out d: i32[N]) { ";
  check_files({
      {"pipeline p(out d: u8[N]) { @p(d); }", "use a 'for' or a 'while' loop"},
      {"pipeline q(out a: u8[N], out b: u8[N]) {}\npipeline p(out d: u8[N]) { q(d, @d); }",
       "overlap"},
      {"pipeline q(a: u8[N]) {}\npipeline p(a: i8[N]) { q(@a); }", "u8"},
      {"import @\"absent.h\";\npipeline p(k: i32) {}", "-I"},
      {"use @\"absent.pipe\";\npipeline p(k: i32) {}", "-I"},
      {host + "d[i] = @checksum(a, i); }", "call it first"},
      {host + "count_up(@a, N, 0); }", "read-only"},
      {host + "var f: f32[N]; count_up(@f, N, 0); }", "holds f32"},
      {"use \"library/filters.pipe\";\npipeline p(out d: u8[4]) { d[@gain] = 1; }", "gain"},
  });
}

TEST_CASE("Clang's errors keep their own places") {
  const TemporaryFolder folder;
  write_files({{folder / "broken.h", "int fine(void);\nint broken(void) { return absent; }\n"},
               {folder / "p.pipe", "import \"broken.h\";\npipeline p(k: i32) {}"}});
  const Outcome outcome = sluice({"explain", folder / "p.pipe", "--target", "c"});
  CHECK(outcome.status == 1);
  CHECK(has(outcome.errors, "broken.h:2:27: error: use of undeclared identifier 'absent'"));
}

TEST_CASE("mpi.h imports on every target but hvx") {
  const Command explain{"explain", project_file("examples/heat/heat.pipe"), "--target"};
  for (const char *name : {"c", "cuda", "opencl"})
    CHECK(sluice(explain + Command{name}).status == 0);
  CHECK(has(sluice(explain + Command{"hvx"}).errors, "hvx has no MPI"));
}

}  // namespace sluice::testing
