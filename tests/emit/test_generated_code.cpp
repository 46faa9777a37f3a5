// The generated files as their reviewers and their builds see them.
#include <fmt/format.h>

#include <regex>

#include "frontend/frontend.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

std::string all_text(const Generated &generated) {
  std::string text;
  for (const GeneratedFile &file : generated.files) text += file.text;
  return text;
}

}  // namespace

TEST_CASE("the committed files of blur are current") {
  const Outcome check =
      sluice({"compile", project_file("examples/blur.pipe"), "--target", "cuda,opencl,hvx,c", "-o",
              project_file("examples/generated"), "--check"});
  CHECK_MESSAGE(check.status == 0, check.errors, "Refresh them as docs/development.md says.");
}

TEST_CASE("the manual shows the pipeline and its kernel as they are") {
  CHECK(has(read_file(project_file("README.md")), read_file(project_file("examples/blur.pipe"))));
  const std::string page = read_file(project_file("docs/output.md"));
  const size_t start = page.find("```cuda\n") + 8;
  CHECK(has(read_file(project_file("examples/generated/blur.cu")),
            page.substr(start, page.find("```", start) - start)));
}

TEST_CASE("the output keeps names and comments and numbers nothing") {
  const Compilation names(read_source(project_file("tests/programs/names.pipe")));
  for (const Target &each : targets) {
    INFO(each.name);
    const std::string text = all_text(Generated(names, each.name));
    for (const char *kept : {"The kept comment of a local.", "The image.",
                             "A stage that is kept \\", "const int32_t tile_width"})
      CHECK_MESSAGE(has(text, kept), std::string(kept));
    // Vector code folds this constant away, and its comment goes with it.
    for (const char *kept : {"could break out: */ \"", "größe, 大小"})
      CHECK_MESSAGE(has(text, kept) == !each.selects_vectors, std::string(kept));
    const std::string harris = Generated(example("harris"), each.name).files[0].text;
    for (const char *name :
         {"gray_", "down_left", "across_above", "gx_", "float xx =", "float trace ="})
      CHECK_MESSAGE(has(harris, name), std::string(name));
    for (const std::string &path : programs_in("examples")) {
      const std::string code = Generated(Compilation(read_source(path)), each.name).files[0].text;
      // A constant row or element of an array is named by its index.
      CHECK_FALSE(std::regex_search(
          code, std::regex(R"(\b([a-z]{1,4}|(?!weights_row_|row_|area_0)\w+_)[0-9]+ =)")));
      CHECK_FALSE(has(code, project_file("")));
    }
  }
}

TEST_CASE("the file with the kernels is short enough to review") {
  for (const auto &[name, most_lines] : {std::pair{"blur", 160}, {"harris", 300}}) {
    for (const Target &each : targets) {
      const std::vector<GeneratedFile> files = Generated(example(name), each.name).files;
      const GeneratedFile &kernels = files[each.id == Target::Id::OpenCl ? 1 : 0];
      CHECK_MESSAGE(std::ranges::count(kernels.text, '\n') <= most_lines, kernels.name);
    }
  }
}

TEST_CASE("the compiler's own names give way to the source's") {
  const Compilation compilation = compile_text(R"(
      pipeline p(first: f32[H, W] border clamp, out d: f32[H, W]) {
        let left[y, x] = first[y, x - 1] * first[y, x];
        let row[y, x] = first[y + 1, x] * left[y, x];
        let column[y, x] = sqrt(row[y, x]) + left[y, x];
        d[y, x] = column[y - 1, x] + column[y + 1, x + 1] * left[y, x] - row[y, x]; })");
  for (const Target &each : targets) {
    const std::string code = Generated(compilation, each.name).files[0].text;
    CHECK_MESSAGE(has(code, "tile_left"), each.name);
    CHECK_MESSAGE(!std::regex_search(code, std::regex("(left|row|column|first)_value")), each.name);
  }
}

TEST_CASE("a border's index is worked out once for all the reads that use it") {
  const std::string code = Generated(compile_text(R"(
      pipeline p(a: u8[H, W] border clamp, out d: i32[H, W]) {
        d[y, x] = a[y - 1, x - 2] * a[y, x - 2] + a[y + 1, x - 2]; })"),
                                     "c")
                               .files[0]
                               .text;
  CHECK(has(code, "clamped_x_minus2 = sl_clamp_index(x - 2, W);"));
  CHECK(code.find("(x - 2, W)") == code.rfind("(x - 2, W)"));
}

TEST_CASE("an index that passes two borders is worked out once and named for its place") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: u8[H, W] border mirror, out d: i32[H, W]) {
        let s[y: H, x: W] border wrap = a[y - 1, x + 1] * a[y, x + 1] + a[y + 1, x + 1];
        d[y, x] = s[y, x - 2]; }
      schedule p { inline s; })");
  const std::string code = Generated(compilation, "c").files[0].text;
  const std::string index = "sl_mirror_index(wrapped_x_minus2 + 1, W)";
  CHECK(has(code, " mirrored_x_minus1 = " + index));
  CHECK(code.find(index) == code.rfind(index));
  CHECK(difference_on(compilation, "c") == "");
}

TEST_CASE("each file declares only the constants that it uses") {
  const std::regex constant(R"((\w+) = \d+)");
  for (const std::string &path : programs_in("examples")) {
    const Compilation compilation(read_source(path));
    const std::vector<GeneratedFile> files = Generated(compilation, "opencl").files;
    // The host's file starts with the kernels' text.
    const std::string &host = files[0].text;
    for (const std::string &code : {host.substr(host.rfind("clang-format on")), files[1].text}) {
      std::smatch list;
      REQUIRE(std::regex_search(code, list, std::regex(R"(enum \{[^}]*\})")));
      for (std::sregex_iterator each(list[0].first, list[0].second, constant), end; each != end;
           ++each)
        CHECK_MESSAGE(count_matches(code, "\\b" + each->str(1) + "\\b") > 1, path, ": ",
                      each->str(1));
    }
  }
}

TEST_CASE("a buffer that is zeroed on the device is not claimed for it again") {
  for (const auto &[name, buffer] :
       {std::pair{"two_reductions", "largest"}, {"equalize", "counts"}}) {
    const std::string code = Generated(example(name), "cuda").files[0].text;
    CHECK(has(code, fmt::format("sl_zero({}", buffer)));
    CHECK_FALSE(has(code, fmt::format("sl_overwrite_on_device(sl_whole({}", buffer)));
  }
}

TEST_CASE("a launch of one tile is neither counted nor tested") {
  for (const Target &each : targets) {
    INFO(each.name);
    const std::string code = Generated(example("tone"), each.name).files[0].text;
    CHECK(count_matches(code, "const int64_t tiles =") == 1);
  }
}

TEST_CASE("entry checks share their premises and messages and none follows from another") {
  const std::string code = Generated(compile_text(R"(
      pipeline p(a: i32[N], b: i32[M], first: i32, end: i32, inout d: i32[N]) {
        d[i in first..end] = a[i] + a[i - 1] + b[i]; })"),
                                     "c")
                               .files[0]
                               .text;
  CHECK(count_matches(code, "end > first") == 1);
  CHECK(has(code, "if (first < 0 || end > N) {"));
  CHECK(has(code, "if (first < 1) {"));
  CHECK(has(code, "if (end > M) {"));
  CHECK(count_matches(code, "sl_fail") == 4);
}

TEST_CASE("checks that no value passes together are not joined into a tautology") {
  const auto code_for = [](int extent) {
    return Generated(compile_text(fmt::format(R"(
        pipeline p(a: i32[{}], k: i32, wide: bool, inout d: i32[N]) {{
          d[x] = wide ? sum(i in 0..8: a[k + i]) : 0; }})",
                                              extent)),
                     "c")
        .files[0]
        .text;
  };
  CHECK(has(code_for(8), "(k < 0 || k > 0)"));
  CHECK(has(code_for(7), "if (k < 0) {"));
}

TEST_CASE("limits have their names and masks are hexadecimal") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: i32[N], b: u32[N], out d: i32[N], out e: u32[N]) {
        d[i] = a[i] == -2147483648 ? 2147483647 : a[i] & 255;
        e[i] = b[i] & 0xFF00FF00; })");
  const std::string c = Generated(compilation, "c").files[0].text;
  CHECK(has(c, "a[i] == INT32_MIN ? INT32_MAX : a[i] & 255"));
  CHECK(has(c, "b[i] & 0xFF00FF00u"));
  CHECK(has(Generated(compilation, "opencl").files[1].text, "== INT_MIN ? INT_MAX"));
  for (const char *name : {"c", "opencl"}) CHECK(difference_on(compilation, name) == "");
}

TEST_CASE("a split reduction indexes its parts by row and only reads them afterwards") {
  const std::string code = Generated(example("two_reductions"), "opencl").files[1].text;
  CHECK(count_matches(code, R"(parts\[y \* segments \+ (segment|part)\])") == 2);
  CHECK(count_matches(code, "const int \\*restrict parts") == 1);
}

TEST_CASE("an if that holds only another is joined with it") {
  const Compilation filter = compile_text(
      "pipeline p(inout d: i32[H, W]) { for y in 1..H { d[y, x] += d[y - 1, x] / 2; } }");
  CHECK(has(Generated(filter, "cuda").files[0].text, "if (x < W && H > 1) {"));
}

TEST_CASE("generated C builds with no warning under GCC and Clang") {
  // An imported header includes <math.h>, which a user has from the Hexagon SDK.
  const TemporaryFolder sdk;
  write_files(
      {{sdk / "math.h", std::string(runtime_header("sluice_internal/freestanding_math.h"))}});
  const std::vector<std::string> paths = programs_in("examples") + programs_in("tests/programs");
  for (const std::string &path : paths) {
    INFO(path);
    const Compilation compilation(read_source(path));
    const auto check = [&](std::string_view target_name, const Command &compiler) {
      const TemporaryFolder folder;
      const Generated generated(compilation, target_name);
      generated.write_to(folder);
      require_success(
          compiler + strict_warnings() + include_flags(generated.module.program.c_code) +
          Command{"-I", folder / ".", "-fsyntax-only", folder / generated.files[0].name});
    };
    const std::string clang = find_tool("clang-19", "clang-19");
    check("c", {find_tool("gcc", "gcc")});
    check("c", {clang, "-fopenmp"});
    check("opencl", {find_tool("gcc", "gcc")});
    check("hvx",
          {clang, "--target=hexagon", "-mv66", "-mhvx", "-ffreestanding", "-isystem", sdk / "."});
  }
}

}  // namespace sluice::testing
