// Borders and patterns that a source writes out, which c keeps out of its vector loops.
#include "driver/verify/samples.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

Compilation pipeline_named(const std::string &name) {
  return Compilation(read_source(project_file("tests/kernels/edges.pipe")), {name});
}

/// From the first vector loop up to the loop over the other columns.
std::string fast_loop_of(const std::string &code) {
  const size_t first = code.find("SL_VECTORIZE");
  return code.substr(first, code.find("// The columns", first) - first);
}

}  // namespace

TEST_CASE("what a source does at its edges stays out of the vector loop on c") {
  const std::map<std::string, std::string> slow_parts{
      {"clamped", "sl_min"},   {"reflected", "sl_abs"},  {"periodic", "mod"},
      {"tested", "x + 1 < W"}, {"framed", "x == W - 1"}, {"clipped", "< W"},
      {"cropped", "/ 2]"},     {"dithered", "x % 4"},    {"filtered", ", W)"},
      {"pixels", ", W)"}};
  for (const auto &[name, part] : slow_parts) {
    const Compilation compilation = pipeline_named(name);
    const Generated generated(compilation, "c");
    const std::string &code = generated.files[0].text;
    CHECK_MESSAGE(has(code, part), name);
    CHECK_MESSAGE(!has(fast_loop_of(code), part), name);
    std::vector<Call> calls = sample_calls(compilation.pipeline(), {}, 1);
    calls.push_back(sample_calls(compilation.pipeline(), {{"H", 5}, {"W", 203}}, 2).back());
    Runner runner = generated.build();
    CHECK_MESSAGE(difference_in(compilation, runner, calls) == "", name);
  }
}

TEST_CASE("quotients in vectors are exact on c") {
  const Compilation compilation = pipeline_named("quotients");
  const std::vector<double> values{
      0,        1, -1, 2, -2, 3, 7, -7, 65537, 715827882, INT32_MAX - 1, INT32_MAX, INT32_MIN + 1,
      INT32_MIN};
  const auto count = std::ssize(values);
  const Tensor each = tensor_of(Type::I32, {count}, values);
  const Generated generated(compilation, "c");
  CHECK(has(generated.files[0].text, "sl_vector_div"));
  Runner runner = generated.build();
  CHECK(difference_in(compilation, runner, {make_call(compilation.pipeline(), {{"a", each}})}) ==
        "");
}

TEST_CASE("a clipped window and a search along rows are vector code on hvx") {
  for (const char *name : {"clipped", "peaks"}) {
    const Compilation compilation = pipeline_named(name);
    const auto plan = plan_of(compilation, "hvx");
    for (const auto &kernel : plan["kernels"]) CHECK(kernel["vectorized"] == true);
    CHECK(difference_on(compilation, "hvx") == "");
    CHECK(difference_on(compilation, "c") == "");
  }
}

}  // namespace sluice::testing
