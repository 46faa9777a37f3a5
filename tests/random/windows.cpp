#include "tests/random/windows.h"

#include "tests/random/dice.h"

namespace sluice::testing {
namespace {

class Generator : Dice {
 public:
  using Dice::Dice;

  std::string run() {
    const std::string head =
        fill("pipeline random(a: {0}[H, W] border {1}, b: u8[H, W] border {2}, out d: i32[H, W])",
             {one_of({"u8", "u8", "i8", "u16", "i16"}), border(), border()});
    for (size_t count = 1 + below(4); count > 0; count--) add_stage();
    const std::string result = fill("{0}[y, x] + {1} - {2}", {images_.back(), near(), near()});
    return fmt::format("{} {{\n{}  d[y, x] = {};\n}}\n", head, body_, result);
  }

 private:
  std::string border() { return one_of({"clamp", "clamp", "mirror", "wrap", "constant(7)"}); }
  std::string image() { return one_of(images_); }
  std::string short_range() { return one_of({"-1..2", "-1..2", "0..3", "-3..1", "0..2", "2..6"}); }

  std::string near() {
    return fill("{0}[y{1}, x{2}]",
                {image(), one_of({"", "", " - 1", " + 1"}), one_of({"", "", " - 1", " + 2"})});
  }

  std::string window() {
    const std::string term =
        fill(one_of({"{0}[y + j, x + i]", "{0}[y + j, x + i] * {1}[y + j, x + i + 1]",
                     "(j + 2) * {0}[y - j, x + i]", "absdiff({0}[y + j, x + i], {1}[y, x])",
                     "{0}[y + j, x + i + j] & 15", "i * {0}[y + j, x + i]"}),
             {image(), image()});
    return fill("{0}(j in {1}, i in {2}: i32({3}))",
                {one_of({"sum", "sum", "min", "max"}), short_range(),
                 below(6) == 0 ? "-9..10" : short_range(), term});
  }

  std::string test() {
    return fill(one_of({"{0} < {1}", "3 * {0} - {1} >= 100", "{0} > 90 && {1} < 200",
                        "{0} - {1} < -20 || abs({1} - 128) < 30", "({0} < 128) == ({1} < 0)"}),
                {near(), near()});
  }

  std::string choice() {
    return fill("{0} ? {1} : {2} ? -{3} : {4}",
                {test(), near(), test(), near(), one_of({"0", "300", "a[y, x] / 3"})});
  }

  std::string block() {
    return fill(one_of({"{0}[y, x / {1} * {1} + {2}] - {3}", "{0}[y / {1} * {1} + {2}, x] + {3}",
                        "sum(i in 0..{1}: {0}[y, x / {1} * {1} + i] * b[x % {1}, i])",
                        "sum(j in 0..{1}: {0}[y / {1} * {1} + j, x] * b[y % {1}, j])",
                        "max(j in -1..3, i in 0..2: {0}[y / 4 * 4 + j, (x >> 3) * 8 + i])"}),
                {image(), one_of({"2", "4", "8", "16"}), one_of({"0", "1", "-3", "9"}), near()});
  }

  std::string search(const std::string &name) {
    body_ += fill("  let {0}_gap[k, y, x] = absdiff(i32({1}[y, x]), i32({2}[y, x - k])) >> {3};\n",
                  {name, image(), one_of({"a", "b"}), one_of({"0", "6"})});
    body_ += fill("  let {0}_cost[k, y, x] = sum(j in {1}, i in {2}: {0}_gap[k, y + j, x + i]);\n",
                  {name, short_range(), short_range()});
    return fill("{0}(k in {1}: {2}_cost[k, y, x])",
                {one_of({"argmin", "argmax", "min"}),
                 one_of({"0..6", "-2..9", "0..8", "1..min(H, 4)"}), name});
  }

  /// Rows that are combined, and then looked up at columns that a table gives.
  std::string resample(const std::string &name) {
    body_ += fill("  let {0}_from[x: W] = {1};\n",
                  {name, one_of({"x * 3 / 4", "i32(b[0, x]) - 9", "5 * x - W", "W - x"})});
    body_ += fill("  let {0}_rows[y, x] = i32({1}[y, x]) + 3 * {1}[y + 1, x];\n",
                  {name, one_of({"a", "b"})});
    return fill(
        "{0}_rows[y, {0}_from[clamp(x, 0, W - 1)]] - {0}_rows[y, {0}_from[clamp(x, 0, W - 1)] + 1]",
        {name});
  }

  void add_stage() {
    const std::string name = fmt::format("s{}", images_.size());
    const size_t kind = below(11);
    const std::string value =
        kind < 3   ? window()
        : kind < 5 ? choice()
        : kind < 6 ? search(name)
        : kind < 8 ? block()
        : kind < 9 ? resample(name)
                   : fill(one_of({"{0} + 2 * {1} - {2}", "{0} - a[H - 1 - y, W - 1 - x]",
                                  "{0} + b[y, x + y]"}),
                          {near(), near(), near()});
    body_ += fmt::format("  let {}[y, x] = i32({});\n", name, value);
    images_.push_back(name);
  }

  Words images_{"a", "b"};
  std::string body_;
};

}  // namespace

std::string random_windows(uint64_t seed) { return Generator(seed).run(); }

}  // namespace sluice::testing
