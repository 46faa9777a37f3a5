#include "tests/random/indices.h"

#include "tests/random/dice.h"

namespace sluice::testing {
namespace {

/// Every image may be read anywhere.
class Generator : Dice {
 public:
  using Dice::Dice;

  std::string run() {
    parameters_ = fill("a: {0}[H, W] border {1}, b: {2}[{4}] border {3}, k: i8",
                       {type(), border(), type(), border(), shape()});
    for (size_t count = 1 + below(3); count > 0; count--) add_stage();
    for (size_t count = 1 + below(2); count > 0; count--) add_output(fmt::format("d{}", count));
    return fmt::format("pipeline random({}) {{\n{}}}\n", parameters_, body_);
  }

 private:
  std::string type() { return one_of({"u8", "u8", "i16", "i32"}); }
  std::string border() {
    return one_of(
        {"clamp", "clamp", "mirror", "reflect", "wrap", "constant(9)", "(constant(5), mirror)"});
  }
  std::string extent(const std::string &size) {
    return fill(
        one_of({"{0}", "{0}", "{0}", "{0} + 2", "{0} / 2 + 1", "2 * {0}", "min({0}, 40)", "3"}),
        {size});
  }
  std::string shape() { return fill("{0}, {1}", {extent("H"), extent("W")}); }

  std::string index(const std::string &axis, const std::string &size) {
    if (below(2) == 0) return axis + one_of({"", "", " - 1", " + 2"});
    return fill(one_of({"-{0}",
                        "{1} - {0}",
                        "{0} / 3",
                        "({0} - 2) / 2",
                        "({0} + 1) >> 1",
                        "{0} % 5",
                        "{0} & 7",
                        "{0} ^ 1",
                        "3 * {0} - 2",
                        "{0} * 2 / 3",
                        "{0} - k",
                        "min({0}, 9)",
                        "max({0} - 70, 0)",
                        "abs({0} - 4)",
                        "{0} - {0} % 4",
                        "{0} % 2 == 0 ? {0} + 1 : {0} - 1",
                        "({0} + k) % max({1}, 1)",
                        "{1} - 1",
                        "{0} + ((x + y) & 1)",
                        "{0} + (a[y, x] & 3)",
                        "{0} / -2",
                        "{0} / 4 * 5 + {0} % 4",
                        "{0} / 32 + 1",
                        "6 * {0}",
                        "{0} / k",
                        "{1} - 1 - 2 * {0}",
                        "x + y - {0}"}),
                {axis, size});
  }

  std::string read(const std::string &down = "y", const std::string &across = "x") {
    return fill("i32({0}[{1}, {2}])", {below(2) == 0 ? images_.back() : one_of(images_),
                                       index(down, "H"), index(across, "W")});
  }

  std::string value() {
    const Words words{
        read(),
        read(),
        below(2) == 0 ? read("y", "(x + i)") : read("(y - i)", "x"),
        one_of({"-1..2", "0..k", "k..3", "-2..5 step 3", "0..(x & 3)", "0..min(y, 3)", "-6..7"}),
        one_of({"x < 3", "y + 1 < H", "x % 2 == 1", "x > y", "k > 0", "x >= W - 2 || y == 0"}),
        one_of(images_)};
    return fill(one_of({"{0} + 3 * {1}", "{0} - {1} + x", "sum(i in {3}: {2} * (i + 2))",
                        "{0} + (max(i in {3}: {2}) >> 1)", "argmin(i in {3}: {2})",
                        "{4} ? {0} : {1}", "{0} / {1} - {1} % k",
                        "i32(i64({0}) * ({1} * 40503 - k) >> 17)", "{4} ? sum(i in {3}: {2}) : y",
                        "sum(i in 0..5: (i + x % 3) * {5}[y, x * k / 5 + i])",
                        "argmax(i in 0..40: {5}[y + i / 8, x - i % 8] - {5}[y - 2, 2 * x + i])"}),
                words);
  }

  void add_stage() {
    const std::string name = fmt::format("s{}", images_.size());
    const Words words{name, border(), fill("{0}({1})", {type(), value()}), extent("H"),
                      extent("W")};
    // In the last, the border needs a wider type than the stage's own values do.
    body_ += fill(one_of({"  let {0}[y, x] = {2};\n", "  let {0}[y, x] = {2};\n",
                          "  let {0}[y: {3}, x: {4}] border {1} = {2};\n",
                          "  let {0}[y: {3}, x: {4}] border {1} = {2};\n",
                          "  let {0}[y: {3}, x: {4}] border constant(-40000) = {2} & 63;\n"}),
                  words);
    images_.push_back(name);
  }

  void add_output(const std::string &name) {
    const std::string stored = type();
    const Words extents{extent("H"), extent("W")};
    parameters_ += fmt::format(", {} {}: {}[{}, {}] border clamp", one_of({"out", "inout"}), name,
                               stored, extents[0], extents[1]);
    for (size_t count = 1 + below(2); count > 0; count--) {
      body_ += fill(one_of({"  {0}[y, x] = {1}({2});\n", "  {0}[y, x] += {1}({2});\n",
                            "  {0}[y in 1..{3}, x in 0..{4} step 2] = {1}({2});\n",
                            "  {0}[y, x in max(k, 0)..{4} - 1] max= {1}({2});\n",
                            "  {0}[y / 2, x - k] += {1}({2}) for y in 0..H, x in 0..W;\n",
                            "  for y in 0..min({3}, 5) {{ {0}[y, x] = {1}({2}); }}\n"}),
                    {name, stored, value(), extents[0], extents[1]});
      images_.push_back(name);
    }
  }

  Words images_{"b", "a"};
  std::string parameters_;
  std::string body_;
};

}  // namespace

std::string random_indices(uint64_t seed) { return Generator(seed).run(); }

}  // namespace sluice::testing
