#include <fmt/format.h>

#include "frontend/frontend.h"
#include "ir/print.h"
#include "tests/random/shapes.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

constexpr const char *pipeline = R"(
  pipeline p(a: u8[H, W] border clamp, planes: i16[C, H, W] border clamp, out d: i32[H, W],
             out cols: i32[W], out mixed: i32[2, H, W]) {
    let cheap[y, x] = a[y, x] + 1;
    let dear[y, x] = sum(j in -2..3, i in -2..3: cheap[y + j, x + i] * cheap[y, x]);
    let far[y, x] = dear[y, x] / 7 + dear[y + 90, x + 300];
    d[y, x] = far[y - 1, x] + far[y + 1, x];
    cols[x] = sum(r in 0..H: a[r, x]);
    mixed[o, y, x] = sum(c in 0..C, k in 0..c + 1: planes[c, y, x] * (k + o));
  })";

Compilation scheduled(const std::string &lines) {
  return compile_text(fmt::format("{}\nschedule p {{\n{}\n}}", pipeline, lines));
}

std::string refusal_of(const Compilation &compilation, std::string_view target_name) {
  try {
    std::ignore = compilation.lower(target(target_name));
  } catch (const InputError &error) {
    return error.what();
  }
  return "";
}

/// Every schedule is honoured or refused with its place. The first few that are honoured also run.
void check_random_schedules(std::string_view target_name, uint64_t first, uint64_t programs,
                            int runs) {
  int honoured = 0;
  for (uint64_t seed = first; seed < first + programs; seed++) {
    int runs_left = runs;
    for (uint64_t variant = 0; variant < 12; variant++) {
      const std::string source = random_shapes(seed) + random_schedule(seed, variant);
      INFO("seed ", seed, " on ", target_name, ":\n", source);
      const Compilation compilation = compile_text(source);
      const std::string refusal = refusal_of(compilation, target_name);
      CHECK((refusal.empty() || has(refusal, "schedule random {")));
      if (!refusal.empty()) continue;
      honoured++;
      if (runs_left-- > 0) CHECK(difference_on(compilation, target_name) == "");
    }
  }
  CHECK(honoured >= programs);
}

Compilation with_more(const std::string &path, const std::string &text) {
  SourceFile source = read_source(path);
  return Compilation({source.path, source.text + text});
}

std::vector<std::string> texts_of(const Generated &generated) {
  std::vector<std::string> texts;
  texts.reserve(generated.files.size());
  for (const GeneratedFile &file : generated.files) texts.push_back(file.text);
  return texts;
}

void check_printed_schedules(const std::string &target_name) {
  for (const char *folder : {"examples", "examples/applications", "examples/schedules"}) {
    for (const std::string &path : programs_in(folder)) {
      const Outcome printed =
          sluice({"explain", path, "--target", target_name, "--format", "schedule"});
      INFO(path, ":\n", printed.output);
      REQUIRE(has(printed.output, ";"));
      const bool is_same = texts_of(Generated(with_more(path, printed.output), target_name)) ==
                           texts_of(Generated(with_more(path, ""), target_name));
      CHECK(is_same);
    }
  }
}

void check_scheduled_examples(std::string_view target_name) {
  for (const std::string &path : programs_in("examples/schedules"))
    CHECK_MESSAGE(difference_on(Compilation(read_source(path)), target_name) == "", path);
}

}  // namespace

TEST_CASE("a schedule overrides where each stage goes") {
  for (const Target &each : targets) {
    INFO(each.name);
    const auto placement = [&](const std::string &lines, const std::string &stage) {
      return placement_of(plan_of(scheduled(lines), each.name), stage);
    };
    REQUIRE(placement("", "cheap") != "written");
    CHECK(placement("stage cheap;", "cheap") == "staged");
    CHECK(placement("materialize cheap;", "cheap") == "written");
    CHECK(placement("inline dear;", "dear") == "inlined");
    CHECK(kernel_of(plan_of(scheduled("fuse cheap into d;"), each.name), "cheap")["name"] == "p_d");
    CHECK(kernel_of(plan_of(scheduled("tile d (y: 10, x: 128);"), each.name), "d")["tile"] ==
          Json{10, 128});
    CHECK(kernel_of(plan_of(scheduled("host cols;"), each.name), "cols").contains("on_host") ==
          each.is_gpu);
  }
}

TEST_CASE("explain does not call a costly fusion cheap when the schedule asked for it") {
  const std::string source = R"(
      pipeline p(a: u8[H, W] border clamp, out d: i32[H, W], out e: i32[H]) {
        let box[y: H, x: W] border clamp = sum(j in -5..6, i in -4..5: a[y + j, x + i] * (i ^ j));
        let up[y, x] = sum(j in -3..1, i in -2..3: box[(y + j) / 2, (x + i) / 2]);
        d[y in 1..H, x] = sum(j in -5..6, i in -4..5: up[y + j, x + i]);
        e[y] = min(x in 0..W: up[y, x]); })";
  const Json free = plan_of(compile_text(source), "c");
  CHECK(placement_of(free, "box") == "written");
  const auto is_box = [](const Json &entry) { return entry["producer"] == "box"; };
  CHECK(std::ranges::count_if(free["not_fused"], is_box) == 1);
  const std::string forced =
      plan_of(compile_text(source + "schedule p { fuse box into d; }"), "c").dump();
  CHECK(has(forced, R"("stage":"box","kind":"inlined","reason":"the schedule fuses it)"));
}

TEST_CASE("a line for one target overrides a line for all") {
  const Compilation compilation = compile_text(fmt::format(
      "{} schedule p {{ inline cheap; }} schedule p for c {{ materialize cheap; }}", pipeline));
  CHECK(placement_of(plan_of(compilation, "c"), "cheap") == "written");
  CHECK(placement_of(plan_of(compilation, "cuda"), "cheap") == "inlined");
}

TEST_CASE("reorder puts a reduction's loop around the points") {
  const auto outer_loops_of = [](const std::string &lines, std::string_view target_name) {
    size_t count = 0;
    const Module module = scheduled(lines).lower(target(target_name));
    for (const Group &group : module.pipelines[0].plan.groups)
      count += group.nest.reductions.size();
    return count;
  };
  for (const Target &each : targets) {
    CHECK(outer_loops_of("reorder cols (x, r);", each.name) == 0);
    CHECK(outer_loops_of("reorder cols (r, x); reorder mixed (o, c, y, x);", each.name) == 2);
  }
}

TEST_CASE("a schedule changes no result") {
  const Compilation compilation = scheduled(
      "tile d (y: 6, x: 128); stage a; stage cheap; materialize dear; reorder dear (x, y, i, j);"
      "reorder cols (r, x); host far; reorder mixed (y, o, c, x);");
  for (const Target &each : targets)
    CHECK_MESSAGE(difference_on(compilation, each.name) == "", each.name);
}

TEST_CASE("a line that cannot be honoured is a located error that says why") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"inline d;", "d must be in memory: it is an output"},
      {"inline cheap; materialize cheap;", "contradicts `inline cheap` on line 12"},
      {"stage dear;", "32 KiB of fast memory would not hold it"},
      {"fuse cols into d;", "d does not read cols"},
      {"materialize far; fuse dear into d;", "the schedule materializes it"},
      {"reorder mixed (k, c);", "the range of k depends on c"},
      {"reorder mixed (c, k, x);", "over a range that the host knows"},
      {"registers d (y: 2, x: 4);", "no sum, product, minimum or maximum"},
      {"march cols along r;", "r is no index of cols"},
      {"map mixed (k: threads);", "can run as `serial`, but not as `threads`"},
      {"ring planes along x;", "x is the innermost loop"},
      {"tile dear (y: 512, x: 512); stage cheap;", "would not hold it"},
      {"tile cols (x: 24);", "1, 2, 4 and so on"},
      {"tile d (z: 8);", "d has no index or reduction variable 'z'"},
      {"tile d (yy: 8);", "did you mean 'y'?"},
      {"materialize a;", "p does not compute a"}};
  for (const auto &entry : cases) {
    const std::string refusal = refusal_of(scheduled(entry.first), "cuda");
    INFO(entry.first, " gives ", refusal);
    CHECK(has(refusal, ":12:"));
    CHECK(has(refusal, entry.second));
  }
  CHECK(has(refusal_of(scheduled("tile d (x: 100);"), "hvx"), "multiple of 128"));
  const std::string floats =
      "pipeline p(a: f32[H, W] border clamp, out d: f32[H, W]) {"
      "d[y, x] = sum(j in 0..3, i in 0..3: a[y + j, x + i]); } schedule p { reorder d (i, j); }";
  CHECK(refusal_of(compile_text(floats), "c") == "");
  CHECK(has(refusal_of(compile_text(floats, true), "c"), "--strict-fp fixes the order"));
}

TEST_CASE("a line that asks for nothing, or is for another target, changes no code") {
  for (const std::string &path : programs_in("examples/applications")) {
    INFO(path);
    const Compilation plain(read_source(path));
    const Pipeline &last = plain.pipeline();
    const std::string &output = std::ranges::find_if(last.parameters, &Parameter::is_output)->name;
    const bool is_alone = std::ranges::count_if(last.parameters, &Parameter::is_output) == 1;
    const std::string lines =
        fmt::format("schedule {0} {{ {1} }} schedule {0} for cuda {{ tile {2} (y: 2, x: 32); }}",
                    last.name, is_alone ? "materialize " + output + ";" : "", output);
    CHECK(to_string(with_more(path, lines).plan(target("c")), target("c")) ==
          to_string(plain.plan(target("c")), target("c")));
  }
}

TEST_CASE("a printed schedule gives the same code on c") { check_printed_schedules("c"); }
TEST_CASE("a printed schedule gives the same code on cuda") { check_printed_schedules("cuda"); }
TEST_CASE("a printed schedule gives the same code on opencl") { check_printed_schedules("opencl"); }
TEST_CASE("a printed schedule gives the same code on hvx") { check_printed_schedules("hvx"); }

TEST_CASE("the scheduled examples match ref on c") { check_scheduled_examples("c"); }
TEST_CASE("the scheduled examples match ref on cuda") { check_scheduled_examples("cuda"); }
TEST_CASE("the scheduled examples match ref on opencl") { check_scheduled_examples("opencl"); }
TEST_CASE("the scheduled examples match ref on hvx") { check_scheduled_examples("hvx"); }

TEST_CASE("a few random schedules change no result") {
  uint64_t first = 0;
  for (const Target &each : targets) check_random_schedules(each.name, first += 2, 2, 1);
}

TEST_SUITE("long") {
  TEST_CASE("random schedules change no result on c") { check_random_schedules("c", 100, 12, 2); }
  TEST_CASE("random schedules change no result on cuda") {
    check_random_schedules("cuda", 200, 20, 2);
  }
  TEST_CASE("random schedules change no result on opencl") {
    check_random_schedules("opencl", 300, 6, 1);
  }
  TEST_CASE("random schedules change no result on hvx") {
    check_random_schedules("hvx", 400, 8, 1);
  }
}

TEST_CASE("hvx refuses to inline more loops than Clang can build") {
  const auto with_window = [](int width) {
    return compile_text(fmt::format(R"(
        pipeline p(a: u8[C, H, W] border clamp, out d: i32[H, W]) {{
          let s[y, x] = sum(c in 0..C, j in 0..C, i in 0..C: a[c, y + j, x + i] * (i + j));
          let rows[y, x] = sum(j in 0..13: s[y + j, x]);
          d[y, x] = sum(i in 0..{}: rows[y, x + i]); }}
        schedule p {{ inline s; inline rows; }})",
                                    width));
  };
  CHECK(has(refusal_of(with_window(14), "hvx"), "182 copies of its definition"));
  CHECK(refusal_of(with_window(14), "c") == "");
  CHECK(refusal_of(with_window(2), "hvx") == "");
}

}  // namespace sluice::testing
