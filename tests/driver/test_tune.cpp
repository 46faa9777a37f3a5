// `sluice tune`: how it judges noisy times, what it prints, and what it survives.
#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>

#include "driver/arrays/array_files.h"
#include "driver/tune/changes.h"
#include "driver/tune/turns.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

/// How often in 200 a program that takes `ratio` of another's time is called faster, on a machine
/// whose speed drifts, jitters by 5%, and halves for one run in ten.
int wins_of(double ratio) {
  std::mt19937_64 random(1);
  const auto around_one = [&](double width) {
    return 1 + width * (static_cast<double>(random() % 2001) / 1000 - 1);
  };
  double speed = 1;
  const auto time = [&](double cost) {
    speed *= around_one(0.03);
    const double stall = random() % 10 == 0 ? 2 : 1;
    return cost * speed * stall * around_one(0.05);
  };
  int wins = 0;
  for (int i = 0; i < 200; i++)
    wins += compare_in_turns([&] { return time(ratio); }, [&] { return time(1); }, firm_proof)
                .is_faster;
  return wins;
}

std::string changed(const std::string &lines, const std::string &change) {
  const Compilation compilation = compile_text(
      "pipeline p(a: f32[H, W], out d: f32[H, W]) { let s[y, x] = a[y, x]; d[y, x] = s[y, x]; }"
      "schedule p { " +
      lines + change + " }");
  const Schedule &all = compilation.as_written().pipelines.back().schedule;
  std::string text;
  for (const Directive &line : with_change({all.begin(), all.end() - 1}, all.back()))
    text += to_string(line) + ";";
  return text;
}

int64_t packets_of(const TemporaryFolder &folder, const std::string &text) {
  write_files({{folder / "counted.pipe", text}});
  const Outcome outcome = sluice({"run", folder / "counted.pipe", "--target", "hvx", "--in",
                                  "a=" + folder / "a.npy", "--stats", folder / "stats.json"});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  return nlohmann::json::parse(read_file(folder / "stats.json"))["packets"];
}

/// In a process of its own, whose number is in $TUNER.
Outcome tune_apart(const Command &variables, const Command &arguments) {
  return run_program(Command{find_tool("env", "coreutils")} + variables +
                     Command{"sh", "-c", R"(export TUNER=$$; exec "$@")", "sh",
                             build_folder() + "/sluice", "tune"} +
                     arguments);
}

/// A C compiler that spoils each plan of p.pipe in another way. It makes the default slow, so that
/// any plan which works is far faster.
constexpr std::string_view spoiling_compiler = R"sh(#!/bin/sh
for word; do case $word in */p.c) source=$word ;; esac; done
[ -n "$source" ] || exec gcc "$@"
echo >>"$0.plans"
case $(wc -l <"$0.plans") in
  1) value='(getppid(), 12345)' ;;
  2) value='not C' ;;
  3) value='(pause(), 12345)' ;;
  4) value='(__builtin_trap(), 12345)' ;;
  5) value=99999 ;;
  6) value=12346 ;;
  7) value=12345 ;;
  *) kill -TERM "$TUNER"; exec sleep 1000 ;;
esac
sed -i "s/12345/$value/" "$source"
exec gcc -include unistd.h "$@"
)sh";

}  // namespace

TEST_CASE("tune tells a gain from noise") {
  CHECK(wins_of(1.05) == 0);
  CHECK(wins_of(1) <= 10);
  CHECK(wins_of(0.8) >= 190);
}

TEST_CASE("a change by tune replaces the lines that it contradicts") {
  CHECK(changed("tile d (y: 8); stage s;", "inline s;") == "tile d (y: 8);inline s;");
  CHECK(changed("materialize s;", "stage s;") == "stage s;");
  CHECK(changed("tile d (y: 8);", "tile d (x: 64);") == "tile d (y: 8, x: 64);");
  CHECK(changed("tile d (y: 8, x: 64);", "tile d (y: 2);") == "tile d (y: 2, x: 64);");
}

TEST_CASE("tune on hvx keeps the user's lines, and its block gives the packets that it states") {
  const TemporaryFolder folder;
  const std::string text = R"(
    pipeline p(a: u8[H, W] border clamp, out d: u8[H, W]) {
      let s[y, x] = max(a[y - 1, x], a[y + 1, x]);
      d[y, x] = min(s[y - 2, x], s[y + 2, x]);
    }
    schedule p { stage s; }
    // This line has no end.)";
  write_files({{folder / "p.pipe", text},
               {folder / "a.npy", encode_array("a.npy", random_bytes({512, 256}))}});
  const Outcome tuned =
      sluice({"tune", folder / "p.pipe", "--target", "hvx", "--in", "a=" + folder / "a.npy",
              "--seconds", "900", "--max-plans", "3", "--max-steps", "2000000"});
  INFO(tuned.errors, tuned.output);
  REQUIRE(tuned.status == 0);
  CHECK(count_matches(tuned.errors, "of the best") == 3);
  CHECK(count_matches(tuned.errors, "(inline|materialize) s;") == 0);
  const int64_t before = packets_of(folder, text);
  const int64_t after = packets_of(folder, text + tuned.output);
  CHECK(has(tuned.errors, fmt::format("takes {} packets by default", before)));
  CHECK(after < before);
  CHECK(has(tuned.output, fmt::format("// {} packets", after)));
}

TEST_CASE(
    "tune on c passes over plans that fail, hang or are wrong, and keeps its best when stopped") {
  const TemporaryFolder folder;
  const std::string text =
      "pipeline p(a: u8[H, W] border clamp, out d: i32[H, W]) {\n"
      "  d[y, x] = (a[y - 1, x] + a[y, x + 1]) ^ 12345;\n}\n";
  write_files({{folder / "p.pipe", text}, {folder / "cc", std::string(spoiling_compiler)}});
  std::filesystem::permissions(folder / "cc", std::filesystem::perms::owner_all);
  create_folder(folder / "scratch");
  const Outcome tuned = tune_apart({"CC=" + folder / "cc", "TMPDIR=" + folder / "scratch",
                                    "XDG_CACHE_HOME=" + folder / "cache", "OMP_NUM_THREADS=1"},
                                   {folder / "p.pipe", "--target", "c", "--size", "H=256", "--size",
                                    "W=256", "--seconds", "900", "--max-steps", "2000000"});
  INFO(tuned.errors, tuned.output);
  REQUIRE(tuned.status == 0);
  CHECK(count_matches(tuned.errors,
                      "did not build\n.*took too long.*\n.*code failed\n.*far from the default's\n"
                      ".*but ref gives.*\n.*kept.*\ninterrupted, after 6 plans") == 1);
  CHECK(count_matches(tuned.output, R"(schedule p for c \{\n  .*;\n\}\n)") == 1);
  CHECK(Generated(compile_text(text + tuned.output), "c").files[0].text !=
        Generated(compile_text(text), "c").files[0].text);
  CHECK(std::filesystem::is_empty(folder / "scratch"));
}

TEST_CASE("tune times plans on an opencl device, but not under Oclgrind") {
  const Command call{project_file("examples/blur.pipe"),
                     "--target",
                     "opencl",
                     "--size",
                     "H=64",
                     "--size",
                     "W=256",
                     "--seconds",
                     "900",
                     "--max-plans",
                     "1",
                     "--max-steps",
                     "2000000"};
  const Outcome tuned = sluice(Command{"tune"} + call);
  CHECK_MESSAGE(tuned.status == 0, tuned.errors);
  CHECK(count_matches(tuned.errors, " ms by default\n.* of the best") == 1);
  const Outcome refused = run_program(
      Command{find_tool("oclgrind", "oclgrind"), build_folder() + "/sluice", "tune"} + call);
  CHECK(refused.status == 3);
  CHECK(has(refused.errors, "Oclgrind"));
}

TEST_CASE("tune needs sizes, and refuses an emulated cuda device") {
  const Command call{project_file("examples/blur.pipe"), "--target", "cuda", "--size", "H=64"};
  const Outcome unsized = sluice(Command{"tune"} + call);
  CHECK(unsized.status == 2);
  CHECK(has(unsized.errors, "--size W=N"));
  const Outcome emulated = tune_apart({"CUDA_VISIBLE_DEVICES="}, call + Command{"--size", "W=64"});
  CHECK(emulated.status == 3);
  CHECK(has(emulated.errors, "emulator's time"));
  CHECK(emulated.output == "");
}

}  // namespace sluice::testing
