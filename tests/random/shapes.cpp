#include "tests/random/shapes.h"

#include "tests/random/dice.h"

namespace sluice::testing {
namespace {

std::vector<const char *> lines_for(std::string_view statement) {
  const auto has = [&](std::string_view part) { return statement.find(part) != statement.npos; };
  if (has("_flat"))
    return {"march {0} along z;", "march {0} along z; ring {0}_flat along z;",
            "march {0} along z; ring planes along z in {0};", "tile {0} (z: 2, y: 4, x: 128);",
            "tile {0} (z: 3, y: 5, x: 128); stage {0}_flat;"};
  if (has("(c in"))
    return {"registers {0} (y: 2, x: 4);", "split {0} (c: 4);",
            "split {0} (c: 8); stage planes in {0}; registers {0} (y: 4, x: 2);"};
  if (has("_up")) return {"fuse {0}_up into {0};"};
  if (has("for x in")) return {"map {0} (x: threads);", "map {0} (x: serial);"};
  if (has("(x in")) return {"map {0} (x: serial);", "map {0} (x: threads);"};
  return {"march {0} along y;", "split {0} (x: 2);", "split {0} (y: 2, x: 8);", "vectorize {0};"};
}

/// Every image may be read anywhere.
class Generator : Dice {
 public:
  using Dice::Dice;

  std::string run() {
    parameters_ = fill("a: {0}[H, W] border {1}, b: {2}[H, W] border {3}, ",
                       {type(), border(), type(), border()});
    parameters_ +=
        fill("planes: {0}[C, H, W] border clamp, rgb: {1}[H, W, 3] border {2}, t: i8[5, 4]",
             {type(), type(), border()});
    for (size_t count = 1 + below(4); count > 0; count--) add_stage();
    for (size_t count = 1 + below(2); count > 0; count--) add_output();
    return fmt::format("pipeline random({}) {{\n{}}}\n", parameters_, body_);
  }

  Words images{"a", "b"};
  Words outputs;
  /// Lines of a schedule that suit one of the outputs.
  Words fitting_lines;

 private:
  std::string type() { return one_of({"u8", "u8", "i16", "i32", "u16"}); }
  std::string border() {
    return one_of({"clamp", "clamp", "mirror", "reflect", "wrap", "constant(9)"});
  }
  std::string image() { return below(3) != 0 ? images.back() : one_of(images); }

  std::string value() {
    const Words words{image(), image(), one_of({"-1..2", "0..2", "-2..3", "-3..1"}),
                      one_of({"-1..2", "0..1", "-2..3", "1..4"})};
    return fill(
        one_of({"({0}[y, x] * 3 + {1}[y, x])", "({0}[y, x - 1] - {1}[y + 1, x] + x)",
                "sum(j in {2}, i in {3}: {0}[y + j, x + i] * (j + 2 * i))",
                "sum(j in {2}, i in {3}: {0}[y + j, x + i] / (({1}[y, x] & 7) + 1))",
                "i32(max(j in {2}, i in {3}: {0}[y + j, x + i]))",
                "sum(j in {2}, i in {3}: {0}[2 * y + j, 2 * x + i])",
                "sum(j in {2}, i in {3}: {0}[(y + j) / 2, (x + i) / 2])",
                "sum(j in 0..5, i in 0..4: t[j, i] * {0}[y + j - 2, x + i - 1])",
                "(t[{0}[y, x] % 5, {1}[y, x + 1] & 3] + 0)",
                "sum(c in 0..C, j in {2}, i in {3}: planes[c, y + j, x + i] * (c + 1) + {0}[y, x])",
                "sum(c in 0..3, i in {3}: rgb[y, x + i, c] * (c + 1) - {0}[y, x])",
                "(y > 0 && x + 2 < W ? {0}[y - 1, x] - {0}[y, x + 2] * {1}[y, x] : 5)",
                "({0}[x + 1, y] + {1}[y, x])", "sum(j in -5..6, i in -4..5: {0}[y + j, x + i])"}),
        words);
  }

  void add_stage() {
    const std::string name = fmt::format("s{}", images.size() - 1);
    const Words words{name, border(), type(), value(), image()};
    body_ += fill(
        one_of({"  let {0}[y, x] = {2}({3});\n", "  let {0}[y: H, x: W] border {1} = {2}({3});\n",
                "  let {0}[y: H, x: W] border {1} = sat_{2}({3});\n",
                "  let {0}[y: (H + 1) / 2, x: (W + 1) / 2] border {1} = {2}({3});\n",
                "  let {0}[y, x] = ({3} & 63) + 1;\n"}),
        words);
    images.push_back(name);
  }

  void add_output() {
    const std::string name = fmt::format("d{}", outputs.size() + 1);
    const std::vector<Words> kinds{
        {"{1}[H, W]", "{0}[y, x] = {1}({2});"},
        {"{1}[H, W]", "{0}[y, x] = {1}({2});"},
        {"{1}[H, W, 3]", "{0}[y, x, k] = {1}({2} + rgb[y - 1, x, k] - rgb[y, x + 1, k]);"},
        {"{1}[H]", "{0}[y] = {1}({3}(x in 0..W: {2}));"},
        {"{1}[W]", "{0}[x] = {1}({3}(y in 0..H: {2}));"},
        {"{1}", "{0} = {1}(max(y in 0..H: {3}(x in 0..W: {2})));"},
        {"{1}[H, W]",
         "let {0}_row[y] = {3}(x in 0..W: {2}); {0}[y, x] = {1}({4}[y, x] - {0}_row[y]);"},
        {"i32[40]", "{0}[{2} & 63] += {4}[y, x] for y in 0..H, x in 0..W;"},
        {"{1}[H, W]",
         "{0}[y, x] = {1}({2}); for x in 1..W {{ {0}[y, x] += {0}[y, x - 1] / 2 + {4}[y, x]; }}"},
        {"{1}[H, W]", "{0}[y, x] = {1}({2}); for y in 2..H {{ {0}[y, x] += {0}[y - 2, x]; }}"},
        {"{1}[H, W]", "{0}[y in 1..H, x in 3..W - 1] = {1}({2});"},
        {"{1}[H, W]", "{0}[y, x] = {1}({3}(c in 0..C: planes[0, y, c] * planes[0, c, x]) + {2});"},
        {"{1}[C, H, W]",
         "let {0}_flat[z, y, x] = planes[z, y, x + 1] * 3 + {4}[y, x]; "
         "{0}[z, y, x] = {1}({0}_flat[z - 1, y, x] - {0}_flat[z + 2, y - 1, x] + {2});"},
        {"{1}[H, W]", "{0}[y, x] = {1}({2}); for x in 1..W {{ {0}[y, x] += {0}[y, x - 1]; }}"},
        {"{1}[H, W]",
         "var {0}_up: i32[H, W]; for y in 1..H {{ {0}_up[y, x] = {0}_up[y - 1, x] / 2 + {2}; "
         "{0}[y, x] = {1}({0}[y - 1, x] + {0}_up[y, x]); }} "
         "for y in reverse 0..H - 1 {{ {0}[y, x] -= {1}({0}[y + 1, x] ^ {0}_up[y, x]); }}"}};
    const Words &kind = kinds[below(kinds.size())];
    const Words words{name, type(), value(), one_of({"sum", "sum", "min", "argmax"}), image()};
    parameters_ += fmt::format(", out {}: {}", name, fill(kind[0], words));
    body_ += "  " + fill(kind[1], words) + "\n";
    outputs.push_back(name);
    for (const char *line : lines_for(kind[1])) fitting_lines.push_back(fill(line, words));
  }

  std::string parameters_;
  std::string body_;
};

}  // namespace

std::string random_shapes(uint64_t seed) { return Generator(seed).run(); }

std::string random_schedule(uint64_t seed, uint64_t variant) {
  Generator program(seed);
  program.run();
  const Words stages(program.images.begin() + 2, program.images.end());
  Dice dice(seed * 1000 + variant);
  std::string lines;
  for (size_t count = 1 + dice.below(3); count > 0; count--) {
    const Words words{dice.one_of(stages), dice.one_of(program.outputs),
                      dice.one_of(dice.below(2) == 0 ? stages : program.outputs),
                      dice.one_of({"1", "2", "5", "8", "16", "64"}),
                      dice.one_of({"1", "7", "24", "32", "128", "128", "256"})};
    const std::string any = dice.one_of({"tile {2} (y: {3}, x: {4});",
                                         "tile {1} (y: {3}, x: {4});",
                                         "stage {0};",
                                         "stage a;",
                                         "stage rgb;",
                                         "stage t;",
                                         "stage planes per c;",
                                         "inline {0};",
                                         "materialize {2};",
                                         "fuse {0} into {1};",
                                         "fuse {2} into {1};",
                                         "reorder {2} (x, y);",
                                         "reorder {1} (y, x);",
                                         "reorder {2} (i, j);",
                                         "reorder {2} (j, y, x);",
                                         "reorder {2} (y, i, j, x);",
                                         "host {2};",
                                         "march {1} along y; ring {0} along y;",
                                         "march {1} along y; ring a along y;",
                                         "split {2} (y: {3});",
                                         "split {2} (j: 2);",
                                         "registers {2} (y: 2, x: 2);",
                                         "map {2} (x: serial);",
                                         "map {2} (x: threads);",
                                         "map {2} (y: blocks);",
                                         "map {2} (j: serial, i: unrolled);",
                                         "stage {0} in {1};"});
    lines += (dice.below(3) == 0 ? dice.one_of(program.fitting_lines) : fill(any, words)) + " ";
  }
  return fmt::format("schedule random {{ {}}}\n", lines);
}

}  // namespace sluice::testing
