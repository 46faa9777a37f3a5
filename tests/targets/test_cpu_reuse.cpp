// What plain C copies, tabulates or fetches ahead, so as not to do it again or wait for it.
#include <fmt/format.h>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

/// The code, once it has given the results of `ref` with no stray access, also on `calls`.
std::string checked_code(const Compilation &compilation, const std::vector<Call> &calls = {}) {
  const ScopedVariable compiler("CC", "gcc -fsanitize=address,undefined -fno-sanitize-recover=all");
  const Generated generated(compilation, "c");
  if (calls.empty()) {
    CHECK(difference_on(compilation, "c") == "");
  } else {
    Runner runner = generated.build();
    CHECK(difference_in(compilation, runner, calls) == "");
  }
  return generated.files[0].text;
}

std::string search_over(const std::string &border, const std::string &range,
                        const std::string &extra = "0") {
  return checked_code(compile_text(fmt::format(
      R"(pipeline p(a: i32[2, H, W] border {}, out d: i32[H, W]) {{
        let gap[k, y, x] = (a[0, y, x] ^ a[1, y + k, x - k]) + {};
        let down[k, y, x] = sum(j in -2..3: gap[k, y + j, x]);
        let cost[k, y, x] = sum(i in -1..4: down[k, y, x + i]);
        d[y, x] = max(k in {}: cost[k, y, x]); }})",
      border, extra, range)));
}

constexpr std::string_view copy_of_a = "Copy what the rounds read of a";
constexpr std::string_view whole_vectors = "x < right + 15;";

}  // namespace

TEST_CASE("many rounds read a copy of their input, in lines of whole vectors") {
  for (const std::string border : {"mirror", "constant(-5)"}) {
    const std::string code = search_over(border, "-4..5");
    CHECK(has(code, copy_of_a));
    CHECK(has(code, whole_vectors));
  }
}

TEST_CASE("a line that depends on its column is no longer than is needed") {
  const std::string code = search_over("clamp", "-4..5", "x");
  CHECK(has(code, copy_of_a));
  CHECK_FALSE(has(code, whole_vectors));
}

TEST_CASE("rounds that may be few read the input itself") {
  CHECK_FALSE(has(search_over("clamp", "0..min(W, 9)"), copy_of_a));
}

TEST_CASE("a resize finds its columns once, and combines rows first if they are close") {
  const Compilation compilation = example("applications/resize");
  std::vector<Call> calls;
  // On each side of twice the output's width, and of one strip.
  for (const auto &[width, new_width] :
       {std::pair<int64_t, int64_t>{1, 5}, {30, 70}, {140, 70}, {143, 70}, {8200, 4100}}) {
    const Shape shape{2, 3, width};
    const Tensor src = tensor_of(Type::F32, shape, values_of(random_bytes(shape)));
    calls.push_back(
        make_call(compilation.pipeline(), {{"src", src}}, {{"NewH", 4}, {"NewW", new_width}}));
  }
  const std::string code = checked_code(compilation, calls);
  CHECK(has(code, "down_x_by_column["));
  CHECK(has(code, "if (columns_are_close)"));
}

TEST_CASE("a look-up that a row changes, or that a guard keeps safe, has no table") {
  for (const std::string value : {"a[y, from[x] + y]", "x < N ? a[y, few[x] + 1] : 0"}) {
    const std::string code = checked_code(
        compile_text(fmt::format("pipeline p(a: u8[H, W] border wrap, from: i16[W], few: i16[N], "
                                 "out d: i32[H, W]) {{ d[y, x] = {}; }}",
                                 value)));
    CHECK_MESSAGE(!has(code, "_by_column"), value);
  }
}

TEST_CASE("a recurrence along rows carries only the value that the last round stored") {
  const auto carries = [](const std::string &loop) {
    return has(checked_code(compile_text(
                   fmt::format("pipeline p(inout d: i16[H, W], a: u8[H, W]) {{ {} }}", loop))),
               "d_last[lane] = new_d;");
  };
  CHECK(carries("for x in reverse 0..W - 1 { d[y, x] += d[y, x + 1] * a[y, x]; }"));
  CHECK_FALSE(carries("for x in 2..W { d[y, x] += d[y, x - 2]; }"));
}

TEST_CASE("a second pass along a row fetches the next, and stays inside the arrays") {
  const auto code_of = [](const std::string &result) {
    return checked_code(compile_text(fmt::format(
        R"(pipeline p(a: f32[C, H, W], out d: f32[C, H, W]) {{
          let peak[c, y] = max(x in 0..W: a[c, y, x]);
          let depth[c, y] = max(x in 0..W: peak[c, y] - a[c, y, x]);
          d[c, y, x] = a[c, y, x] - {}[c, y]; }})",
        result)));
  };
  CHECK(has(code_of("peak[c, y] - depth"),
            "sl_prefetch(&a[c * a_plane_stride + sl_min(y + 1, H - 1)"));
  CHECK_FALSE(has(code_of("peak"), "sl_prefetch("));
}

}  // namespace sluice::testing
