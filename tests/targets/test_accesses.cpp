// What kernels ask of memory, as the CUDA emulator and Oclgrind count it.
#include <fmt/format.h>

#include <regex>

#include "driver/verify/comparison.h"
#include "driver/verify/samples.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

const Sizes square{{"H", 512}, {"W", 512}};

Call call_at(const Compilation &compilation, const Sizes &sizes) {
  return sample_calls(compilation.pipeline(), sizes, 1).back();
}

/// Checks the results too.
std::vector<std::vector<LaunchCounts>> launches_of(const Compilation &compilation,
                                                   const Generated &generated,
                                                   const std::vector<Sizes> &sizes) {
  Runner runner = generated.build({.counts_accesses = true});
  std::vector<std::vector<LaunchCounts>> launches;
  launches.reserve(sizes.size());
  for (const Sizes &each : sizes) {
    CHECK(difference_in(compilation, runner, {call_at(compilation, each)}) == "");
    launches.push_back(runner.launches());
  }
  return launches;
}

std::vector<LaunchCounts> launches_of(const Compilation &compilation, const Sizes &sizes = square) {
  return launches_of(compilation, Generated(compilation, "cuda"), {sizes})[0];
}

void check_coalesced(const std::vector<LaunchCounts> &launches) {
  REQUIRE(!launches.empty());
  for (const LaunchCounts &launch : launches) {
    INFO(launch.kernel);
    CHECK(launch.ideal_sectors > 0);
    CHECK(4 * launch.sectors <= 5 * launch.ideal_sectors);
    // No one block reads more than a small part of an image.
    CHECK((launch.blocks > 1 || launch.sectors < 1024));
  }
}

/// Adds up the lines of `--inst-counts` for plain loads and stores. Vectors are among those.
int64_t global_bytes_in(const std::string &counts) {
  const std::regex line(R"((load|store) global \(([\d,]+) bytes\))");
  int64_t bytes = 0;
  for (std::sregex_iterator match(counts.begin(), counts.end(), line), end; match != end; ++match)
    bytes += std::stoll(std::regex_replace((*match)[2].str(), std::regex(","), ""));
  return bytes;
}

}  // namespace

TEST_CASE("pointwise, reduction and recurrence kernels touch few more sectors than they must") {
  for (const char *name : {"lut", "two_reductions", "equalize"})
    check_coalesced(launches_of(example(name)));
  const std::vector<LaunchCounts> integral = launches_of(example("integral"));
  CHECK(integral.size() <= 4);
  check_coalesced(integral);
  for (const LaunchCounts &launch : integral) CHECK(launch.bank_conflicts == 0);
}

TEST_CASE("a transposition is coalesced on both sides") {
  const std::vector<LaunchCounts> launches =
      launches_of(compile_text("pipeline p(a: f32[H, W], out d: f32[W, H]) { d[y, x] = a[x, y]; }"),
                  {{"H", 128}, {"W", 64}});
  check_coalesced(launches);
  CHECK(launches[0].bank_conflicts == 0);
}

TEST_CASE("each shape of reduction is coalesced and fills the device") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: f32[H, W], out rows: f32[H], out best: i32[H], out columns: f32[W]) {
        rows[y] = sum(x in 0..W: a[y, x]);
        best[y] = argmax(x in 0..W: a[y, x]);
        columns[x] = min(y in 0..H: a[y, x]);
      })");
  const auto launches =
      launches_of(compilation, Generated(compilation, "cuda"),
                  {square, {{"H", 1}, {"W", 300'000}}, {{"H", 20'000}, {"W", 16}}});
  for (const std::vector<LaunchCounts> &each : launches) {
    CHECK(each.size() == 2);
    check_coalesced(each);
  }
  // Four threads to each short row.
  CHECK(launches[2][0].blocks == 20'000 / 64 + 1);
  Runner opencl = Generated(compilation, "opencl").build();
  CHECK(difference_in(compilation, opencl,
                      {call_at(compilation, {{"H", 3}, {"W", 150'001}}),
                       call_at(compilation, {{"H", 9001}, {"W", 35}})}) == "");
}

TEST_CASE("stencils load their tiles in whole sectors, and have few bank conflicts") {
  for (const char *name : {"blur", "gaussian5", "sobel", "harris"}) {
    const LaunchCounts launch = launches_of(example(name)).at(0);
    MESSAGE(std::string(name), ": ", launch.sectors, " sectors for an ideal of ",
            launch.ideal_sectors, "; ", launch.bank_conflicts, " conflicts in ",
            launch.shared_accesses, " accesses");
    CHECK(launch.sectors <= 3 * launch.ideal_sectors);
    CHECK(launch.bank_conflicts < launch.shared_accesses);
  }
}

TEST_CASE("the counter sees scattered sectors and bank conflicts") {
  const Compilation sparse =
      compile_text("pipeline p(a: f32[H, W], out d: f32[H, W / 8]) { d[y, x] = a[y, 8 * x]; }");
  // A warp's store takes 4 sectors, and its load 32 where 4 would do.
  const LaunchCounts scattered = launches_of(sparse, {{"H", 64}, {"W", 512}}).at(0);
  CHECK(scattered.ideal_sectors == 2 * 64 * 64 * 4 / 32);
  CHECK(2 * scattered.sectors == 9 * scattered.ideal_sectors);

  const Compilation filter = compile_text(
      "pipeline p(inout d: i32[H, W]) { for x in 1..W { d[y, x] += d[y, x - 1] / 2; } }");
  Generated unpadded(filter, "cuda");
  unpadded.files[0].text = replace_first(unpadded.files[0].text, "tile_steps + 1", "tile_steps");
  CHECK(launches_of(filter, unpadded, {{{"H", 32}, {"W", 33}}})[0].at(0).bank_conflicts ==
        2 * 32 * 31);
}

TEST_CASE("stencils move at most 1.3 times the bytes that they must") {
  for (const char *name : {"blur", "gaussian5", "sobel", "harris", "channels"}) {
    const Compilation compilation = example(name);
    Sizes sizes = square;
    if (compilation.pipeline().sizes.size() == 3) sizes["C"] = 1;
    const Call call = call_at(compilation, sizes);
    Runner runner = Generated(compilation, "opencl").build();
    runner.run({{&call}}, {find_tool("oclgrind", "oclgrind"), "--inst-counts"});
    int64_t floor = 0;
    for (const Tensor &argument : call.arguments) floor += std::ssize(argument.bytes);
    const int64_t bytes = global_bytes_in(runner.output());
    MESSAGE(std::string(name), ": ", bytes, " bytes for a floor of ", floor);
    CHECK(bytes >= floor);
    CHECK(10 * bytes <= 13 * floor);
  }
}

}  // namespace sluice::testing
