// That the loops which a plan gives lanes are vector code, by the C compilers' own reports.
#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <filesystem>
#include <regex>

#include "driver/verify/samples.h"
#include "tests/random/sweep.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

const Command &gcc_for_arm() {
  static const Command command{find_tool("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")};
  return command;
}

Command clang_for_arm() {
  return {find_tool("clang-19", "clang-19"), "--target=aarch64-linux-gnu"};
}

/// Clang would make a call of a loop that only fills or copies, and give no report.
std::vector<Command> reporting(const Command &gcc, const Command &clang) {
  return {gcc + Command{"-fopt-info-vec-optimized"},
          clang + Command{"-Rpass=loop-vectorize", "-fno-builtin-memset", "-fno-builtin-memcpy",
                          "-fno-builtin-memmove"}};
}

std::vector<Command> compilers_for(const std::string &processor) {
  if (processor == "neon") return reporting(gcc_for_arm(), clang_for_arm());
  return reporting({find_tool("gcc", "gcc"), "-march=" + processor},
                   {find_tool("clang-19", "clang-19"), "-march=" + processor});
}

Generated application(const std::string &name, const std::string &folder = "bench/applications") {
  return {Compilation(read_source(project_file(folder + "/" + name + ".pipe"))), "c"};
}

size_t end_of_loop(llvm::ArrayRef<llvm::StringRef> lines, size_t first) {
  const std::string closing = std::string(lines[first].find_first_not_of(' '), ' ') + "}";
  return static_cast<size_t>(std::find(lines.begin() + first, lines.end(), closing) -
                             lines.begin());
}

/// The line numbers that the pattern's first group finds, counted from 0.
std::set<size_t> lines_in(const std::string &text, const std::regex &pattern) {
  std::set<size_t> lines;
  for (auto match = std::sregex_iterator(text.begin(), text.end(), pattern);
       match != std::sregex_iterator(); ++match)
    lines.insert(std::stoul((*match)[1]) - 1);
  return lines;
}

void check_loops(const Generated &generated, const std::string &processor,
                 const std::string &source_folder) {
  const TemporaryFolder folder;
  generated.write_to(folder);
  const GeneratedFile &file = generated.files[0];
  const std::string name = std::filesystem::path(file.name).stem();
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::StringRef(file.text).split(lines, '\n');
  for (const Command &compiler : compilers_for(processor)) {
    const Outcome outcome =
        run_program(compiler + Command{"-O3", "-g1", "-S", "-I", project_file(source_folder),
                                       folder / file.name, "-o", folder / "code.s"});
    REQUIRE(outcome.status == 0);
    const std::regex report(name +
                            R"(\.c:(\d+):\d+: (optimized: loop vectorized|remark: vectorized))");
    const std::set<size_t> vectorized = lines_in(outcome.errors, report);
    const std::set<size_t> compiled =
        lines_in(read_file(folder / "code.s"), std::regex(R"(\.loc\s+\d+ (\d+))"));
    REQUIRE(!compiled.empty());
    REQUIRE(has(file.text, "SL_VECTORIZE"));
    for (size_t first = 0; first < lines.size(); first++) {
      // Without AVX-512, its blocks are dead code.
      if (processor != "x86-64-v4" && lines[first].contains("block_left < wide_right"))
        first = end_of_loop(lines, first);
      if (!lines[first].ltrim().starts_with("SL_VECTORIZE")) continue;
      const size_t last = end_of_loop(lines, first);
      // A compiler drops a loop that it can tell is empty.
      if (compiled.lower_bound(first + 2) == compiled.lower_bound(last)) continue;

      CHECK_MESSAGE(vectorized.lower_bound(first) != vectorized.upper_bound(last), compiler[0],
                    " for ", processor, " leaves ", name, ".c:", first + 2, " scalar");
    }
  }
}

void check_loops(const std::string &name, const std::string &processor,
                 const std::string &folder = "bench/applications") {
  const Generated generated = application(name, folder);
  // Those programs are meant to have lanes throughout.
  if (folder == "tests/lanes")
    CHECK_MESSAGE(!has(generated.files[0].text, "SL_INDEPENDENT_BY"), name);
  check_loops(generated, processor, folder);
}

void check_all(const std::string &processor, const std::string &folder = "bench/applications") {
  for (const std::string &path : programs_in(folder))
    check_loops(std::filesystem::path(path).stem(), processor, folder);
}

}  // namespace

TEST_CASE("the loops that have lanes on c are vectorised by GCC and Clang") {
  check_loops("hist", "neon");
  check_loops("depthwise_separable_conv", "x86-64-v3");
  check_loops("camera_pipe", "x86-64-v4");
  check_loops("deinterlace", "x86-64-v3", "tests/kernels");
}

TEST_CASE("the programs of tests/lanes are vector loops on c") {
  for (const char *processor : {"x86-64-v3", "x86-64-v4", "neon"})
    check_all(processor, "tests/lanes");
}

TEST_CASE("the programs of tests/lanes give the results of ref on c") {
  for (const std::string &path : programs_in("tests/lanes")) check_each_pipeline(path, "c");
  // These have another form where AVX-512 has no instruction to offer.
  const ScopedVariable compiler("CC", "gcc -mno-avx512f");
  check_each_pipeline(project_file("tests/lanes/operations.pipe"), "c");
}

TEST_CASE("rows that are wider than a tile are right on c") {
  for (const auto &[file, name] : {std::pair{"forks", "pasted"},
                                   {"forks", "moved"},
                                   {"pixels", "filtered"},
                                   {"peaks", "nearest"}}) {
    const Compilation compilation(
        read_source(project_file("tests/lanes/" + std::string(file) + ".pipe")), {name});
    Sizes sizes{{"H", 2}, {"W", 4200}};
    if (name == std::string("pasted")) sizes.insert({{"P", 2}, {"Q", 101}});
    std::vector<Call> calls;
    for (const int64_t shift : {-70, 0, 1, 4090, 5000}) {
      EntryValues values;
      for (const Parameter &parameter : compilation.pipeline().parameters) {
        if (parameter.scalar)
          values[parameter.scalar] =
              scalar_from_integer(parameter.type, values.empty() ? 1 : shift);
      }
      calls.push_back(sample_calls(compilation.pipeline(), sizes, 1, values).back());
    }
    Runner runner = Generated(compilation, "c").build();
    CHECK_MESSAGE(difference_in(compilation, runner, calls) == "", name);
  }
}

TEST_CASE("short rows keep their weights on c, and are right at each width") {
  const Compilation compilation(read_source(project_file("tests/lanes/pixels.pipe")),
                                {"depthwise"});
  const Generated generated(compilation, "c");
  CHECK(has(generated.files[0].text, "keeps its weights"));
  std::vector<Call> calls;
  for (const int64_t channels : {15, 16, 37, 128, 129})
    calls.push_back(
        sample_calls(compilation.pipeline(), {{"H", 3}, {"W", 67}, {"C", channels}}, 1).back());
  Runner runner = generated.build();
  CHECK(difference_in(compilation, runner, calls) == "");
}

TEST_CASE("c built for NEON gives the same results under QEMU") {
  const TemporaryFolder folder;
  Command sources{project_file("tests/callers/applications.c"), "-I", folder / ".",
                  "-ffp-contract=off"};
  for (const std::string name : {"camera_pipe", "hist", "depthwise_separable_conv"}) {
    application(name).write_to(folder);
    sources.push_back(folder / (name + ".c"));
  }
  sources = sources + Command{"-lm", "-o", folder / "program"};
  require_success(Command{find_tool("gcc", "gcc"), "-O0"} + sources);
  const Outcome expected = run_program({folder / "program"});
  REQUIRE(expected.status == 0);
  for (const Command &compiler : {gcc_for_arm(), clang_for_arm()}) {
    require_success(compiler + Command{"-O3", "-static"} + sources);
    CHECK(run_program({find_tool("qemu-aarch64", "qemu-user"), folder / "program"}).output ==
          expected.output);
  }
}

TEST_SUITE("long") {
  TEST_CASE("every application's loops with lanes are vectorised for AVX2") {
    check_all("x86-64-v3");
  }
  TEST_CASE("every application's loops with lanes are vectorised for AVX-512") {
    check_all("x86-64-v4");
  }
  TEST_CASE("the loops of random programs that have lanes are vectorised") {
    int checked = 0;
    for (uint64_t seed = 0; seed < 120; seed++) {
      // With constant sizes, a compiler may write a whole loop out, and report nothing.
      const Trial trial = trial_for(seed);
      if (trial.source.starts_with("const H") || has(trial.source, "schedule") ||
          has(trial.source, "import"))
        continue;
      INFO(trial.source);
      const Generated generated(compile_text(trial.source), "c");
      if (!has(generated.files[0].text, "SL_VECTORIZE")) continue;
      check_loops(generated, std::array{"x86-64-v3", "x86-64-v4", "neon"}[seed % 3],
                  "tests/programs");
      checked++;
    }
    CHECK(checked > 30);
  }
  TEST_CASE("every application's loops with lanes are vectorised for NEON") { check_all("neon"); }
}

}  // namespace sluice::testing
