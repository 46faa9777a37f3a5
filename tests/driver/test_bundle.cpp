// The bundle for a machine with a GPU. With none, its script emulates.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

struct BundleRun {
  Outcome outcome;
  nlohmann::json report;
};

BundleRun run_bundle(const TemporaryFolder &folder, const Command &options) {
  const Outcome outcome =
      run_program(Command{"/bin/sh", folder / "a bundle/run.sh", folder / "results"} + options);
  return {outcome, nlohmann::json::parse(read_file(folder / "results/report.json"))};
}

void add_to_bundle(const TemporaryFolder &folder, const std::string &file, const Command &options) {
  const Outcome outcome = sluice(Command{"bundle", project_file(file), "--target", "cuda", "-o",
                                         folder / "a bundle", "--stored-bytes", "3000"} +
                                 options);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
}

}  // namespace

TEST_CASE("a bundle checks and times a pipeline on cuda, and a fault loses only its own steps") {
  const TemporaryFolder folder;
  add_to_bundle(folder, "examples/converge.pipe", {"--size", "H=20", "--size", "W=40"});
  add_to_bundle(folder, "examples/simulation/even_odd.pipe", {"--size", "N=100000000"});
  // Only the timed call is large enough to meet this fault.
  const std::string source = folder / "a bundle/even_odd/even_odd.cu";
  const std::string size = "const int32_t N = sl_extent(a, 0)";
  write_files({{source, replace_first(read_file(source), size, size + " % 10000")}});

  auto [outcome, report] = run_bundle(folder, {"--skip", "opencl", "sanitize", "count"});
  INFO(outcome.errors);
  CHECK(outcome.status == 1);
  CHECK(report["finished"] == true);
  CHECK(has(outcome.output, "| converge | ok |"));
  CHECK(has(outcome.output, "| even_odd | FAILED |"));
  nlohmann::json &wrong = report["pipelines"]["even_odd"]["cuda"];
  CHECK(wrong["small"]["status"] == "ok");
  CHECK(has(wrong["timed"].value("message", ""), "but c gives"));

  // A solved problem would take one round, and so launch each kernel once.
  nlohmann::json &timed = report["pipelines"]["converge"]["cuda"]["timed"];
  REQUIRE(!timed["kernels"].empty());
  int64_t launches = 0;
  for (const nlohmann::json &kernel : timed["kernels"]) {
    CHECK(kernel["launches"] > 2);
    launches += kernel["launches"].get<int64_t>();
  }
  CHECK(timed["call"]["launches"] == launches);
  CHECK(timed["copy"]["bytes_moved"] == 3 * 20 * 40 + 4);
}

TEST_CASE("a bundle leaves a report when its time runs out") {
  const TemporaryFolder folder;
  add_to_bundle(folder, "examples/simulation/faces.pipe", {});
  CHECK(std::filesystem::exists(folder / "a bundle/faces/exchange.h"));
  auto [outcome, report] = run_bundle(folder, {"--minutes", "0"});
  CHECK(outcome.status == 1);
  CHECK(report["pipelines"]["faces"]["cuda"]["build"]["status"] == "out of time");
}

TEST_CASE("a bundle carries linked C and the headers that it includes" *
          doctest::test_suite("long")) {
  const TemporaryFolder folder;
  create_folder(folder / "include");
  write_files({{folder / "include/gain.h", "#define GAIN 2\n"},
               {folder / "include/scale.h", "#include \"gain.h\"\nvoid scale(int *v, int n);\n"},
               {folder / "scale.c",
                "#include <scale.h>\nvoid scale(int *v, int n) { while (n--) v[n] /= GAIN; }\n"},
               {folder / "math.pipe",
                "import \"scale.h\";\npipeline p(inout a: i32[N]) { a[i] += i; scale(a, N); }"}});
  REQUIRE(sluice({"bundle", folder / "math.pipe", "--target", "cuda", "-o", folder / "a bundle",
                  "-I", folder / "include", "--link", folder / "scale.c"})
              .status == 0);
  std::filesystem::remove_all(folder / "include");
  const Outcome outcome = run_bundle(folder, {"--skip", "opencl"}).outcome;
  CHECK_MESSAGE(outcome.status == 0, outcome.errors);
}

TEST_CASE("a bundle's small calls catch a missing barrier on cuda, and pass on opencl" *
          doctest::test_suite("long")) {
  const TemporaryFolder folder;
  add_to_bundle(folder, "examples/harris.pipe", {});
  const std::string source = folder / "a bundle/harris/harris.cu";
  write_files({{source, replace_first(read_file(source), "__syncthreads();", "")}});
  auto [outcome, report] = run_bundle(folder, {});
  CHECK(outcome.status == 1);
  CHECK(has(outcome.errors, "but ref gives"));
  CHECK(report["pipelines"]["harris"]["opencl"]["small"]["status"] == "ok");
  CHECK(report["pipelines"]["harris"]["opencl"]["timed"]["status"] == "ok");
}

}  // namespace sluice::testing
