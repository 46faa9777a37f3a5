#include <fmt/format.h>

#include "driver/comparison.h"
#include "tests/support.h"

namespace sluice::testing {

TEST_CASE("the stencils take at most 30 packets for 128 pixels") {
  constexpr int64_t height = 256;
  constexpr int64_t width = 1024;
  for (const char *name : {"blur", "gaussian5", "sobel"}) {
    const Compilation compilation = example(name);
    const Call call = make_call(compilation.pipeline(), {{"src", random_bytes({height, width})}});
    const std::vector<Result> results =
        Generated(compilation, "hvx").build().run({{&call}, {&call}});
    const int64_t packets = results[0].count("packets");
    INFO(std::string(name));
    CHECK(first_difference(compilation.as_written(), run_reference(compilation.as_written(), call),
                           results[0].arguments)
              .value_or("") == "");
    CHECK(packets <= 30 * height * width / 128);
    // Each vector takes at least a load and a store.
    CHECK(packets >= 2 * height * width / 128);
    CHECK(packets == results[1].count("packets"));
  }
}

TEST_CASE("vector division by a constant is exact for every 16-bit value") {
  std::string parameters = "u: u16[N], s: i16[N]";
  std::string body;
  for (const int divisor : {3, 7, 9, 25, 255, 641, 16383}) {
    parameters += fmt::format(", out u{0}: i32[N], out s{0}: i32[N], out w{0}: i32[N]", divisor);
    body += fmt::format(
        "u{0}[i] = u[i] / {0}; s{0}[i] = s[i] % {0}; w{0}[i] = (u[i] * 601 + 5) / {0};", divisor);
  }
  const Compilation compilation =
      compile_text(fmt::format("pipeline p({}) {{ {} }}", parameters, body));
  Tensor unsigned_values(Type::U16, {65536});
  for (int64_t i = 0; i < unsigned_values.size(); i++) unsigned_values.set(i, {i});
  Tensor signed_values = unsigned_values;
  signed_values.type = Type::I16;
  const Generated generated(compilation, "hvx");
  CHECK(generated.module.pipelines[0].plan.groups.at(0).uses_vectors);
  Runner runner = generated.build();
  CHECK(difference_in(compilation, runner,
                      {make_call(compilation.pipeline(),
                                 {{"u", unsigned_values}, {"s", signed_values}})}) == "");
}

// Clang spills and reloads a register in one packet here, which QEMU 7.2 gets wrong.
TEST_CASE("a kernel that runs out of scalar registers stays inside its rows") {
  const Compilation compilation = compile_text(R"(
    pipeline p(a: u8[H, W] border mirror, b: u8[H, W] border clamp, out d: u8[H, W]) {
      d[y, x] = sat_u8(-i32(max(u32(-5 * W + b[y + 130, x + 1]), u32(a[y + 3, x - 2])) >> 3));
    })");
  const std::vector<Call> calls(
      3, make_call(compilation.pipeline(),
                   {{"a", random_bytes({97, 131})}, {"b", random_bytes({97, 131})}}));
  Runner runner = Generated(compilation, "hvx").build();
  CHECK(difference_in(compilation, runner, calls) == "");
}

TEST_CASE("vector loops are right at every width from 1 to 300" * doctest::test_suite("long")) {
  const Compilation compilation = compile_text(R"(
    pipeline p(a: u8[H, W] border mirror, out d: u8[H, W], out e: i32[H, W]) {
      d[y, x] = max(a[y, x - 2], a[y + 1, x + 1]);
      e[y, x] = 1000 * a[y - 1, x + 3];
    })");
  std::vector<Call> calls;
  for (int64_t width = 1; width <= 300; width++) {
    // The calls take the three layouts in turn.
    calls.insert(calls.end(), 3,
                 make_call(compilation.pipeline(),
                           {{"a", random_bytes({4, width}, static_cast<uint64_t>(width))}}));
  }
  Runner runner = Generated(compilation, "hvx").build();
  CHECK(difference_in(compilation, runner, calls) == "");
}

}  // namespace sluice::testing
