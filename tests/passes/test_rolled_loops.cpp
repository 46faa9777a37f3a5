// Windows that are planned term by term, and written as loops again, give what `ref` gives.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

/// Each output reduces one window, with what unrolling would simplify in some of its terms.
class WindowWriter {
 public:
  explicit WindowWriter(uint32_t seed) : random_(seed) {}

  std::string program(int outputs, bool has_floats) {
    std::string parameters;
    std::string body;
    for (int n = 0; n < outputs; n++) {
      const bool is_real = has_floats && below(2) == 0;
      const std::string type = is_real ? "f32" : pick({"u8", "i16", "u8", "i32"});
      parameters += fmt::format("{0}a{1}: {2}[H, W] border {3}, out d{1}: {4}[H, W]",
                                n == 0 ? "" : ", ", n, type, border(), is_real ? "f32" : "i32");
      body += window(n, is_real);
    }
    return fmt::format("{}pipeline p({}) {{\n{}}}", tables_, parameters, body);
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % static_cast<uint32_t>(limit)); }

  std::string pick(std::initializer_list<const char *> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }

  std::string border() { return pick({"clamp", "mirror", "wrap", "reflect", "constant(3)"}); }

  std::string table(int n, int rows, int columns, bool is_real) {
    std::vector<std::string> lines;
    for (int j = 0; j < rows; j++) {
      std::vector<int> weights(static_cast<size_t>(columns));
      for (int &weight : weights) weight = below(7) - 2;
      lines.push_back(fmt::format("[{}]", fmt::join(weights, ", ")));
    }
    tables_ += fmt::format("const k{}: {}[{}, {}] = [{}];\n", n, is_real ? "f32" : "i32", rows,
                           columns, fmt::join(lines, ", "));
    return fmt::format("k{}", n);
  }

  std::string window(int n, bool is_real) {
    const int rows = 1 + below(5);
    const int columns = 2 + below(5);
    const int top = -below(rows + 1);
    const int left = -below(columns + 1);
    const std::string own =
        below(2) == 0 ? fmt::format("[y: H, x: W] border {}", border()) : "[y, x]";
    const std::string stage =
        fmt::format("  let s{0}{1} = a{0}[y, x]{2};\n", n, own, pick({"", " + 1", " * 2 - 3"}));
    const std::string array = fmt::format("{}{}", pick({"a", "s"}), n);
    const std::string tap =
        array + pick({"[y + j, x + i]", "[y + j, x + i]", "[y - j, x - i]",
                      "[y + 2 * j, x + i - 1]", "[y / 2 + j, (x + i) / 2]", "[y + i, x + j]"});
    const std::string weight =
        fmt::format("{}[j - {}, i - {}]", table(n, rows, columns, is_real), top, left);
    const std::string form =
        below(5) == 0 && !is_real
            ? pick({"({0} < {2}[y, x] ? 1 : 0) << (i + 6)", "{0} >> (j + 5)", "{0} / (i + 7)"})
            : pick({"{0}", "{1} * {0}", "{0} * {1}", "{1} * {0} * {2}[y, x]",
                    "abs({0} - {2}[y, x]) + {1}", "{0} * i - j", "-{0}",
                    "i == j ? {2}[y, x] : {0}"});
    const std::string reduction =
        fmt::format("{}(j in {}..{}, i in {}..{}{}: {})", pick({"sum", "sum", "sum", "min", "max"}),
                    top, top + rows, left, left + columns, pick({"", "", "", " step 2"}),
                    fmt::format(fmt::runtime(form), tap, weight, array));
    return stage +
           fmt::format("  d{}[y, x] = {}{};\n", n, pick({"", "", "x % 3 == 0 ? 1 : "}), reduction);
  }

  std::mt19937 random_;
  std::string tables_;
};

void check_windows(std::string_view name, uint32_t first_seed, uint32_t count) {
  for (uint32_t seed = first_seed; seed < first_seed + count; seed++) {
    const std::string source = WindowWriter(seed).program(4, name != "hvx" || seed % 2 == 0);
    CAPTURE(source);
    CHECK(difference_on(compile_text(source), name) == "");
  }
}

}  // namespace

TEST_CASE("random windows match ref on c") { check_windows("c", 1, 2); }
TEST_CASE("random windows match ref on cuda") { check_windows("cuda", 11, 2); }
TEST_CASE("random windows match ref on opencl") { check_windows("opencl", 21, 2); }
TEST_CASE("random windows match ref on hvx") { check_windows("hvx", 31, 2); }

TEST_CASE("many random windows match ref on c" * doctest::test_suite("long")) {
  check_windows("c", 100, 30);
}
TEST_CASE("many random windows match ref on cuda" * doctest::test_suite("long")) {
  check_windows("cuda", 200, 30);
}
TEST_CASE("many random windows match ref on hvx" * doctest::test_suite("long")) {
  check_windows("hvx", 300, 30);
}

}  // namespace sluice::testing
