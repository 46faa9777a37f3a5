// What tests/diagnostics cannot show: faults that hide one another, and the forms of output.
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <nlohmann/json.hpp>

#include "frontend/syntax/lexer.h"
#include "ir/diagnostics/diagnostic.h"
#include "tests/support/support.h"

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
  CHECK(llvm::StringRef(error).count(": error: ") == 1);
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

Outcome explain(const std::string &name, const Command &flags) {
  return sluice(
      Command{"explain", project_file("tests/diagnostics/" + name + ".pipe"), "--target", "c"} +
      flags);
}

std::vector<nlohmann::json> json_lines(const Outcome &outcome) {
  std::vector<nlohmann::json> lines;
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(outcome.errors).rtrim(), '\n'))
    lines.push_back(nlohmann::json::parse(line.str()));
  return lines;
}

size_t errors_in(const std::string &text) {
  try {
    compile_text(text);
  } catch (const InputError &error) {
    return error.diagnostics().size();
  }
  return 0;
}

}  // namespace

TEST_CASE("a read that cannot be in range is a located error") {
  check_statements({
      {"d[y, @n[0]] = 1;", "no bound"},
      {"@d[y, W] = 1;", "is written from W to W"},
      {"d[y, x] = a[y, @max(n[x], 0)];", "no bound"},
      {"d[y, x] = n[x] < W ? a[y, @n[x]] : 0;", "no bound"},
      {"d[y, x] = a[y, @i32(f[y, x])];", "no bound"},
      {"let t[x] = @a[0, x];\nd[y, x] = t[n[x]];", "no bound"},

      {"d[y, x] = x > 0 ? a[y, @x - 2] : 0;", "no border"},
  });
  check_files({{"pipeline p(t: u8[8], a: u8[N], out d: u8[N]) { d[i] = t[@a[i] >> 4]; }",
                "read from 0 to 15"},
               {"const t: u8[2] = [1, 2];\nfn f(i: i32) -> u8 { let v = @t[i]; return i < 2 ? v : "
                "0; }\npipeline p(out d: u8[3]) { d[i] = f(i); }",
                "read from 0 to 2"}});
}

TEST_CASE("a diagnostic after parsing has the code of its kind") {
  check_files(
      {{"const t: u8[3] = @[1, 2];", "has 2 items, but the shape of 't' says 3 [bad-shape]"},
       {"const k = @99999999999999999999;", "more than 64 bits [bad-number]"},
       {"pipeline p(k: @i23) {}", "did you mean 'i32'?"},
       {"import \"host.h\";\npipeline p(k: @uint8t) {}", "did you mean 'uint8_t'?"},
       {"import @\"absent.h\";\npipeline p(k: i32) {}", "-I [file-not-found]"}});
}

TEST_CASE("one slip gives one diagnostic") {
  const SourceFile file{"test.pipe", R"(const taps: i32[3] = [1, 2, 1];
fn quarter(v: i32) -> u8 { return sat_u8((v + 2) >> 2); }
pipeline smooth(in src: u8[H, W] border mirror, out dst: u8[H, W]) {
  let total[y, x] = sum(k in 0..3: taps[k] * src[y, x + k - 1]);
  var rounds: i32;
  do {
    if rounds > 1 {
      break;
    } else {
      dst[y, x] = quarter(total[y, x] + total[y - 1, x]);
    }
    rounds += 1;
  } while rounds < 3;
  for i in 1..H { dst[i, x] max= dst[i - 1, x]; }
}
schedule smooth for cuda {
  tile dst (y: 32, x: 32);
  inline total;
})"};
  REQUIRE(errors_in(file.text) == 0);
  for (const Token &token : tokenize(file)) {
    for (const char *slip : {"", "zzz", "{", "}", ";", "$"}) {
      std::string text = file.text;
      text.replace(token.span.begin, token.text.size(), fmt::format(" {} ", slip));
      CHECK_MESSAGE(errors_in(text) <= 1, error_in(text));
    }
  }
}

TEST_CASE("a diagnostic suggests only a name that is close") {
  const std::vector<std::string> known{"src", "weights", "W", "x"};
  CHECK(closest_name("scr", known) == "src");

  CHECK(closest_name("weight", known) == "weights");
  CHECK(closest_name("w", known) == "W");
  CHECK(closest_name("y", known) == "");
  CHECK(closest_name("dst", known) == "");
}

TEST_CASE("diagnostics as JSON have their ranges and labels and suggestions") {
  const auto errors = json_lines(explain("mixed-signs", {"--diagnostics", "json"}));
  REQUIRE(errors.size() == 2);
  nlohmann::json expected = nlohmann::json::parse(R"({
    "severity": "error", "code": "mixed-signs", "suggestion": null,
    "message": "this mixes u32 with i32; cast one of them",
    "line": 3, "column": 17, "end_line": 4, "end_column": 21, "labels": [
      {"line": 3, "column": 17, "end_line": 3, "end_column": 18, "message": "this is u32"},
      {"line": 4, "column": 17, "end_line": 4, "end_column": 21, "message": "this is i32"}]})");
  expected["file"] = project_file("tests/diagnostics/mixed-signs.pipe");
  for (nlohmann::json &label : expected["labels"]) label["file"] = expected["file"];
  CHECK(errors[1] == expected);
  CHECK(json_lines(explain("unknown-name", {"--diagnostics=json"}))[0]["suggestion"] == "src");

  const auto clang = json_lines(explain("c-error", {"--diagnostics", "json"})).back();
  CHECK(clang["file"].get<std::string>().ends_with("support/broken.h"));
  CHECK(clang["line"] == 3);
  CHECK(clang["column"] == 27);

  const Outcome usage = sluice({"compile", "--bogus", "--diagnostics", "json"});
  CHECK(usage.status == 2);
  CHECK(json_lines(usage)[0]["code"] == "usage");
  CHECK(json_lines(usage)[0]["file"].is_null());
}

TEST_CASE("a warning is a diagnostic in JSON too") {
  const TemporaryFolder folder;
  // With no compiler, the run stops after the warning.
  const ScopedVariable path("PATH", folder / "");
  write_files({{folder / "p.pipe", "pipeline p(out d: i32[N]) { d[i] = i32(i * 0.5); }"}});
  const auto lines =
      json_lines(sluice({"run", folder / "p.pipe", "--target", "hvx", "--size", "N=1", "--stats",
                         folder / "stats", "--diagnostics", "json"}));
  CHECK(lines[0]["severity"] == "warning");
  CHECK(lines[0]["code"] == "scalar-code");
  CHECK(lines.back()["code"] == "missing-tool");
}

TEST_CASE("diagnostics have colour only when it is wanted") {
  CHECK_FALSE(has(explain("read-only", {}).errors, "\x1b"));
  CHECK(has(explain("read-only", {"--color", "always"}).errors, "\x1b[1;31merror:\x1b[0m"));
  CHECK_FALSE(
      has(explain("read-only", {"--color", "always", "--diagnostics", "json"}).errors, "\x1b"));
}

TEST_CASE("the user's text cannot steer a terminal or break a JSON diagnostic") {
  const TemporaryFolder folder;
  const std::string path = folder / "a\x1b[2J\n\"\xFF.pipe";
  write_files({{path, "use \"\x1b]0;title\x07\"; // \xC2\x9B\x7F"}});
  const std::string text = sluice({"explain", path, "--target", "c"}).errors;
  CHECK(has(text, "a?[2J?\"\uFFFD.pipe:1:5: error: cannot find '?]0;title?'"));
  CHECK(has(text, "\nuse \"?]0;title?\"; // ??\n"));
  const auto lines =
      json_lines(sluice({"explain", path, "--target", "c", "--diagnostics", "json"}));
  REQUIRE(lines.size() == 1);
  CHECK(has(lines[0]["message"].get<std::string>(), "'\x1b]0;title\x07'"));
}

TEST_CASE("mpi.h imports on every target but hvx") {
  const Command command{"explain", project_file("examples/heat/heat.pipe"), "--target"};
  for (const char *name : {"c", "cuda", "opencl"})
    CHECK(sluice(command + Command{name}).status == 0);
  CHECK(has(sluice(command + Command{"hvx"}).errors, "hvx has no MPI"));
}

TEST_CASE("misuse of calls and types says what to write") {
  const std::string head = "pipeline p(a: u8[H, W], n: i32, out d: u8[H, W]) { ";
  const std::string same = "pipeline same(a: u8[.., ..], out b: u8[.., ..]) { b = a; }\n";
  check_files({
      {"pipeline r(const k: i32, out b: i32) { b = @r(k + 1) + r(k + 1); }\n" + head +
           "let v = r(0); }",
       "no constant ends that within 64 levels"},
      {"pipeline r(k: i32, out b: i32) { if k > 0 { @r(k - 1, b); } }", "in a 'const' parameter"},
      {"pipeline r(const k: i32, out b: i32) {}\n" + head + "let v = r(@n); }",
       "must be known when compiling"},
      {"pipeline make<T>(out b: T[4]) {}\n" + head + "let v = @make(); }", "cannot be inferred"},
      {"fn one<T>(v: T) -> T { return 1; }\n" + head + "let v = one@<f32>(1); }",
       "as in 'one(f32(v))'"},
      {"pipeline grow(a: u8[H, W], out b: u8[A, B]) {}\n" + head + "let v = @grow(a); }",
       "no argument fixes the size 'A' of 'grow'; pass a 'var' as 'b'"},
      {same + "pipeline q(a: u8[H, W], out b: i32) {}\n" + head + "let v = q(@same(a)); }",
       "has no shape, so give it one"},
      {same + head + "d[y, x] = @same(a); }", "call it first"},
      {same + head + "d[y, x] = same(a)@[y, x]; }", "name its result first"},
      {same + head + "@same(a); }", "or name its result"},
      {"pipeline q(out b: u8[..]) { @b[0] = 1; }\n" + head + "let v = q(); }",
       "define it once, for all indices"},
      {"pipeline q(out b: u8[..]) { b = 1; @b = 2; }\n" + head + "let v = q(); }",
       "defined only once"},
      {"pipeline q(k: i32, out b: u8[..]) { if k > 0 { @b = 1; } }\n" + head + "let v = q(n); }",
       "choose with '?:'"},
      {"pipeline q(out @b: u8[..]) {}\n" + head + "let v = q(); }", "is never defined"},
      {"pipeline q(a: u8[4]) @-> u8[4] {}", "its last 'out' parameters"},
      {"pipeline q<T>(a: T) {}\n" + head + "let v = @T(1); }", "unknown function 'T'"},
  });
  check_statements({
      {"for k in 0..3 { var t: u8[@H >> k, W]; }", "write a pipeline that calls itself"},
      {"let h = @len(a);", "'extent(a, 0)'"},
      {"let h = @a.shape[0];", "'extent(a, 0)'"},
      {"let h = extent(a, @2);", "from 0 to 1"},
      {"let (i, j) = @(1, 2, 3);", "write '_'"},
      {"let i = @argmin(y in 0..H, x in 0..W: a[y, x]);", "'let (a, b) = ...;'"},
      {"d[y, x] = 1 if @a[y, x] > 0;", "only a scatter ends in 'if'"},
      {"var l: i32[4]; append l[@k] = 1 for y in 0..H;", "'var k: i32;'"},
      {"var l: i32[4]; var k = 0; append l[k] = i for i in @0..n[0];", "limit it by a size"},
      {"@return 1;", "only a 'fn' returns"},
  });
}

TEST_CASE("misuse of a function's statements says what to write") {
  check_files({
      {"fn @f(v: i32) -> i32 { if v > 0 { return 1; } }", "end each of its paths with 'return'"},
      {"fn f(v: i32) -> i32 { @v = 1; return v; }", "only its own 'var's"},
      {"fn f(v: i32) -> i32 { var w: i32[@v]; return 0; }", "'const' parameter"},
      {"fn f(v: i32) -> i32 { var @w: i32[2000]; return 0; }", "at most 4096 bytes"},
      {"fn f(v: i32) -> i32 { var w: i32[2]; return w[@2]; }", "outside 'w'"},
      {"fn f(out @v: i32) -> i32 { return 0; }", "return a tuple"},
      {"fn f(a: u8[..]) -> u8 { return a[0]; }\npipeline p(a: u8[H, W], out b: u8[H]) { b[y] = "
       "f(@a[y, ..]); }",
       "pass its indices too"},
  });
}

TEST_CASE("an error in a generic definition shows the calls that led there") {
  const std::string error = error_in(R"(fn low<T>(v: T) -> T { return T(v & 1); }
      pipeline lows<T>(a: T[N], out b: T[N]) { b[i] = low(a[i]); }
      pipeline p(a: f32[N], out b: f32[N]) { b = lows(a); })");
  CHECK(
      count_matches(
          error,
          R"(pipe:1:\d+: error[^]*pipe:2:\d+: note: called from here[^]*pipe:3:\d+: note: called from here)") ==
      1);
  CHECK(count_matches(
            error_in("use \"std/filter.pipe\";\npipeline p(a: u8[H, W], out b: u8[H, W]) { b = "
                     "box(a, 1); }"),
            R"(std/filter.pipe:\d+:\d+: error[^]*test.pipe:2:\d+: note: called from here)") == 1);
}

}  // namespace sluice::testing
