#include <llvm/ADT/StringExtras.h>

#include <filesystem>
#include <random>

#include "frontend/syntax/formatter.h"
#include "frontend/syntax/lexer.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

std::string formatted(const std::string &text) { return format_source({"test.pipe", text}); }

void check_layout(const std::string &text, const std::string &expected) {
  CHECK(formatted(text) == expected);
  CHECK(formatted(expected) == expected);
}

std::vector<std::string> programs_under(const std::string &folder) {
  std::vector<std::string> paths;
  for (const auto &entry : fs::recursive_directory_iterator(project_file(folder))) {
    if (entry.path().extension() == ".pipe") paths.push_back(entry.path());
  }
  REQUIRE(!paths.empty());
  return paths;
}

/// The tokens and comments in order, with each `///` line again after the token that owns it.
std::vector<std::string> contents_of(const std::string &text) {
  const SourceFile file{"test.pipe", text};
  std::vector<std::string> contents;
  for (const Token &token : tokenize(file)) {
    for (const Span &comment : token.comments_before)
      contents.push_back(llvm::StringRef(comment.text()).rtrim().str());
    contents.push_back(token.text);
    contents.insert(contents.end(), token.comment.begin(), token.comment.end());
  }
  return contents;
}

/// `text` with one of `fillers` before some of its tokens.
std::string scrambled(const std::string &text, const std::vector<std::string> &fillers,
                      uint64_t seed) {
  std::mt19937_64 random(seed);
  const SourceFile file{"test.pipe", text};
  std::string result;
  size_t copied = 0;
  for (const Token &token : tokenize(file)) {
    result += text.substr(copied, token.span.begin - copied);
    if (random() % 4 == 0) result += fillers[random() % fillers.size()];
    copied = token.span.begin;
  }
  return result;
}

}  // namespace

TEST_CASE("fmt spaces each construct as the manual does") {
  check_layout(
      R"(use"a.pipe";const t:i32[2,2]border(clamp,constant(-1))=[[1,-2],[+3,- -4]];
record r{a . in:f32[ n ];}


fn f(a:i32)->i32{return a>0?-a:~a- 1;}
pipeline p(in a:u8[H,W]border wrap,out d:i32[H,W])
{

	let step=2;let min[y:H,x:W]:i32=sum(k in-1 .. 2 step(step):a[y,x+k]*step-1);
  for i in reverse 0..W{d[y,i]max =min[y,i];}
      if!(H>1)
  {g(out d[..,0],d[0,..]);
  }
  else if true{ }else{
  do{
  break;}
  while-1<0;

  }
}
schedule p for c,hvx{tile d(y:2*(4),x:f(1));})",
      R"(use "a.pipe";
const t: i32[2, 2] border (clamp, constant(-1)) = [[1, -2], [+3, - -4]];
record r { a.in: f32[n]; }

fn f(a: i32) -> i32 { return a > 0 ? -a : ~a - 1; }
pipeline p(in a: u8[H, W] border wrap, out d: i32[H, W]) {
  let step = 2;
  let min[y: H, x: W]: i32 = sum(k in -1..2 step (step): a[y, x + k] * step - 1);
  for i in reverse 0..W { d[y, i] max= min[y, i]; }
  if !(H > 1) {
    g(out d[.., 0], d[0, ..]);
  } else if true {} else {
    do {
      break;
    } while -1 < 0;
  }
}
schedule p for c, hvx { tile d (y: 2 * (4), x: f(1)); }
)");
}

TEST_CASE("fmt lines up continued lines and tables and comments") {
  check_layout(R"(const k: i32[2, 2] = [
[-1,  0],
     [10, 11],
   ];
pipeline p(a: u8[N], /// größe
out d: u8[N]) { // why
/* first */ d[i] = a[i] > 0 ? a[i]
: f(/* x */1,
2)/* y */;
d[a[i]] +=
1
for i in 0..N;
    // last

}
/* the
   end */)",
               R"(const k: i32[2, 2] = [
  [-1,  0],
  [10, 11],
];
pipeline p(a: u8[N],        /// größe
           out d: u8[N]) {  // why
  /* first */ d[i] = a[i] > 0 ? a[i]
                              : f(/* x */ 1,
                                          2) /* y */;
  d[a[i]] +=
      1
      for i in 0..N;
  // last
}
/* the
   end */
)");
  check_layout(" \n\n", "");
  check_layout("const a=1; // é \r\n/* b\r\n*/\nconst c=2;",
               "const a = 1;  // é\r\n/* b\r\n*/\r\nconst c = 2;\r\n");
  check_layout("const a=1;\rconst c=2;", "const a = 1;\rconst c = 2;\r");
}

TEST_CASE("fmt keeps every token and comment and is idempotent") {
  const std::vector<std::string> fillers{"\n",      "\n\n\n",   "\t",          " /* é */ ",
                                         " // a\n", " /// b\n", "\n/// c\n\n", " /* d\n e */"};
  for (const std::string &path : programs_under("examples") + programs_under("tests/programs")) {
    const std::string original = read_file(path);
    for (uint64_t seed = 0; seed < 6; seed++) {
      const std::string text = seed == 0 ? original : scrambled(original, fillers, seed);
      INFO(path, " with seed ", seed);
      const std::string once = formatted(text);
      CHECK(contents_of(once) == contents_of(text));
      CHECK(formatted(once) == once);
    }
  }
}

TEST_CASE("fmt does not change the generated code") {
  for (const std::string name : {"names", "control"}) {
    const std::string text = scrambled(read_file(project_file("tests/programs/" + name + ".pipe")),
                                       {"\n", "  ", " /// note\n"}, 1);
    REQUIRE(formatted(text) != text);
    const Generated before(compile_text(text), "cuda");
    const Generated after(compile_text(formatted(text)), "cuda");
    CHECK(std::ranges::equal(before.files, after.files, {}, &GeneratedFile::text,
                             &GeneratedFile::text));
  }
}

TEST_CASE("the examples pass fmt --check") {
  const Outcome outcome = sluice(Command{"fmt", "--check"} + programs_under("examples"));
  CHECK_MESSAGE(outcome.status == 0, outcome.errors);
}

TEST_CASE("fmt rewrites only what it must and nothing if a file is faulty") {
  const TemporaryFolder folder;
  const OutputFile messy{folder / "messy.pipe",
                         "\xEF\xBB\xBF"
                         "const\ta=1;\r\n// 大"};
  const OutputFile tidy{folder / "tidy.pipe", "const a = unknown;\n"};
  const OutputFile broken{folder / "broken.pipe", "const a=;"};
  write_files({messy, tidy, broken});
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(messy.path, private_file);
  fs::create_symlink(messy.path, folder / "link.pipe");
  const auto written = fs::last_write_time(tidy.path);

  const Outcome check = sluice({"fmt", "--check", messy.path, tidy.path});
  CHECK(check.status == 1);
  CHECK(has(check.errors, "messy.pipe:1:6: error: "));
  CHECK_FALSE(has(check.errors, "tidy.pipe"));
  const Outcome refusal = sluice({"fmt", messy.path, broken.path, folder / "absent.pipe"});
  CHECK(refusal.status == 1);
  CHECK(has(refusal.errors, "broken.pipe:1:9: error: expected an expression"));
  CHECK(has(refusal.errors, "absent.pipe: error: cannot read"));
  CHECK(is_current(messy));
  CHECK(is_current(broken));

  CHECK(sluice({"fmt", folder / "link.pipe", messy.path, tidy.path}).status == 0);
  CHECK(read_file(messy.path) ==
        "\xEF\xBB\xBF"
        "const a = 1;\r\n// 大\r\n");
  CHECK(fs::status(messy.path).permissions() == private_file);
  CHECK(fs::is_symlink(folder / "link.pipe"));
  CHECK(fs::last_write_time(tidy.path) == written);
}

}  // namespace sluice::testing
