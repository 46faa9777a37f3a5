#include "tests/random/program.h"

#include <fmt/format.h>

#include <random>
#include <vector>

namespace sluice::testing {
namespace {

/// Every expression is an i32, or narrower. Draws happen in statements of their own or in braces,
/// since the order of a call's arguments differs between compilers.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed), is_regular_(seed % 2 == 0) {}

  std::string run() {
    std::string parameters = "k: i8";
    for (int count = 1 + below(3); count > 0; count--) {
      const Parts parts{type(), border()};
      parameters += fmt::format(", in a{}: {}[H, W]{}", count, parts[0], parts[1]);
      arrays_.push_back({fmt::format("a{}", count), !parts[1].empty()});
    }
    std::string body;
    for (int count = below(6); count > 0; count--) {
      const bool is_shaped = below(4) == 0;
      const Parts parts{is_shaped ? border() : "", stored(type())};
      body += fmt::format("  let s{}[{}]{} = {};\n", count, is_shaped ? "y: H, x: W" : "y, x",
                          parts[0], parts[1]);
      arrays_.push_back({fmt::format("s{}", count), !is_shaped || !parts[0].empty()});
    }
    for (int count = 1 + below(2); count > 0; count--) {
      const Parts parts{type(), border()};
      parameters += fmt::format(", out d{}: {}[H, W]{}", count, parts[0], parts[1]);
      body += fmt::format("  d{}[y, x] = {};\n", count, stored(parts[0]));
      arrays_.push_back({fmt::format("d{}", count), !parts[1].empty()});
      if (below(4) == 0) body += fmt::format("  d{}[y, x] += {}({});\n", count, parts[0], expr(2));
    }
    return fmt::format(
        "const taps: i8[4] = [3, -1, 0, 100];\n"
        "fn mix(a: i32, b: i32) -> i32 {{ let c = a - b; return c > 0 ? c * 3 : b; }}\n"
        "pipeline random({}) {{\n{}}}\n",
        parameters, body);
  }

 private:
  using Parts = std::vector<std::string>;
  struct Source {
    std::string name;
    bool is_total = false;
  };

  int below(int limit) { return static_cast<int>(random_() % static_cast<uint64_t>(limit)); }
  std::string one_of(const Parts &choices) {
    return choices[static_cast<size_t>(below(static_cast<int>(choices.size())))];
  }
  static std::string fill(const std::string &format, const Parts &parts) {
    return fmt::format(fmt::runtime(format), parts.front(), parts[parts.size() / 2], parts.back());
  }

  std::string type() {
    return one_of({"u8", "u8", "u8", "i8", "u16", "i16", "i32", "u32", is_regular_ ? "u8" : "i64"});
  }
  std::string border() {
    return one_of({is_regular_ ? " border clamp" : "", " border clamp", " border clamp",
                   " border mirror", " border reflect", " border wrap", " border constant(7)",
                   " border (wrap, constant(1))"});
  }
  std::string number() {
    return one_of({"1", "2", "3", "4", "7", "9", "16", "100", "128", "255", "256", "1000", "40000",
                   "-1", "-5", "-200"});
  }
  std::string stored(const std::string &as) {
    return fill("{0}{1}({2})", {one_of({"", "sat_"}), as, expr(3)});
  }

  std::string index(const std::string &axis, const std::string &extent) {
    if (!counters_.empty() && below(2) == 0) return axis + " + " + one_of(counters_);
    if (is_regular_ || below(8) != 0)
      return axis +
             one_of({"", "", "", " - 1", " + 1", " - 2", " + 3", below(8) == 0 ? " + 130" : ""});
    return fill(one_of({"2 * {0} + 1", "{0} / 2", "{1} - 1 - {0}", "{0} + k", "1", "y + x",
                        "{0} + (i32(a1[clamp(y, 0, H - 1), clamp(x, 0, W - 1)]) & 3)"}),
                {axis, extent});
  }

  std::string read() {
    // Later arrays are likelier, which makes chains.
    const int count = static_cast<int>(arrays_.size());
    const Source &source = arrays_[static_cast<size_t>(below(2) == 0 ? count - 1 : below(count))];
    const Parts parts{source.name, index("y", "H"), index("x", "W")};
    if (source.is_total) return fill("i32({0}[{1}, {2}])", parts);
    if (below(2) == 0) return fill("i32({0}[clamp({1}, 0, H - 1), clamp({2}, 0, W - 1)])", parts);
    return fill("({1} >= 0 && {1} < H && !({2} < 0 || {2} >= W) ? i32({0}[{1}, {2}]) : 5)", parts);
  }

  std::string test(int depth) {
    if (depth > 0 && below(3) == 0)
      return fill(one_of({"({0} && {1})", "({0} || !{1})", "({0} != {1})"}),
                  {test(depth - 1), test(depth - 1)});
    return fill("({0} {1} {2})", {expr(depth), one_of({"<", "<=", ">", ">=", "==", "!="}),
                                  below(2) == 0 ? number() : expr(depth)});
  }

  std::string reduction(int depth) {
    counters_.push_back(fmt::format("r{}", counters_.size()));
    const std::string kind = one_of({"sum", "sum", "min", "max", is_regular_ ? "sum" : "argmax"});
    const std::string range = one_of({"-1..2", "0..2", "-2..3 step 2",
                                      is_regular_ || counters_.size() > 1 ? "0..1" : "-30..40"});
    const std::string body = expr(depth);
    std::string text = fmt::format("{}({} in {}: {})", kind, counters_.back(), range, body);
    counters_.pop_back();
    return text;
  }

  std::string expr(int depth) {
    if (depth == 0)
      return below(8) == 0 ? one_of({"x", "y", "i32(k)", "W", "i32(" + number() + ")"}) : read();
    depth -= 1 + (depth > 1 && below(3) == 0 ? 1 : 0);
    switch (below(is_regular_ ? 9 : 11)) {
      case 0:
      case 1: return fill(one_of({"({0} + {1})", "({0} - {1})"}), {expr(depth), expr(depth)});
      case 2: return fill("({0} * {1} + {2})", {number(), expr(depth), expr(depth)});
      case 3:
        return fill(one_of({"({0} * {1})", "({0} & {1})", "({0} | {1})", "({0} ^ {1})",
                            "min({0}, {1})", "max({0}, {1})", "absdiff({0}, {1})", "mix({0}, {1})",
                            "({0} >> {1})", "({0} << {1})", "i32(max(u32({0}), u32({1})) >> 3)"}),
                    {expr(depth), expr(depth)});
      case 4:
        return fill(one_of({"({0} / {1})", "({0} % {1})", "({0} >> {1})", "({0} << {1})",
                            "({0} & {1})", "min({0}, {1})"}),
                    {expr(depth), one_of({"1", "2", "3", "7", "8", "9", "16", "25", "255"})});
      case 5:
        return fill(one_of({"i32({1}({0}))", "i32(sat_{1}({0}))", "abs({0})", "(-{0})", "(~{0})",
                            "clamp({0}, -3, 300)"}),
                    {expr(depth), type()});
      case 6:
        return fill(one_of({"({0} ? {1} : {2})", "(i32({0}) + {1})"}),
                    {test(depth), expr(depth), expr(depth)});
      case 7:
      case 8: return reduction(depth);
      case 9:
        return fill(one_of({"({0} / {1})", "({0} % {1})", "sat_i32(i64({0}) * {1} >> 7)",
                            "i32(u64(u32({0})) * u32({1}) >> 33)"}),
                    {expr(depth), expr(depth)});
      default:
        return fill(one_of({"i32(taps[{0} & 3])", "popcount({0})", "clz({0})",
                            "i32(max(f32({0}), -2.5))", "i32(f16({0}))"}),
                    {expr(depth)});
    }
  }

  std::mt19937_64 random_;
  bool is_regular_;
  std::vector<Source> arrays_;
  Parts counters_;
};

}  // namespace

std::string random_program(uint64_t seed) { return Generator(seed).run(); }

}  // namespace sluice::testing
