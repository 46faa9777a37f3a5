#include "tests/random/dependences.h"

#include "tests/random/dice.h"

namespace sluice::testing {
namespace {

/// Every image may be read anywhere. `d` and `e` can be assigned.
class Generator : Dice {
 public:
  using Dice::Dice;

  std::string run() {
    std::string parameters = fill("a: {0}[H, W] border {1}, b: u8[H, W] border {2}, k: i8, ",
                                  {one_of({"u8", "i16", "i32"}), border(), border()});
    parameters += fill("{0} d: i32[H, W] border {1}, {2} e: i32[H, W] border {3}, ",
                       {direction(), border(), direction(), border()});
    for (size_t count = 1 + below(2); count > 0; count--) add_statement();
    return fmt::format(
        "{}pipeline random({}out r: i32[H], out s: i32) {{\n  require H >= 3 && W >= 3;\n{}}}\n",
        preamble_, parameters, body_);
  }

 private:
  std::string direction() { return one_of({"out", "inout"}); }
  std::string border() {
    return one_of(
        {"clamp", "clamp", "mirror", "reflect", "wrap", "constant(9)", "(constant(5), clamp)"});
  }
  std::string target() { return one_of({"d", "d", "e"}); }
  static std::string other(const std::string &target) { return target == "d" ? "e" : "d"; }
  std::string name(const std::string &stem) { return stem + std::to_string(names_++); }

  std::string read() {
    return fill("i32({0}[y{1}, x{2}])",
                {one_of(images_), one_of({"", "", "", " - 1"}), one_of({"", "", " + 1", " - 2"})});
  }

  std::string value() {
    return fill(one_of({"{0}", "{0}", "({0} + {1})", "({0} * 3 - x)", "({0} ^ ({1} + y))"}),
                {read(), read()});
  }

  std::string moved(const std::string &index) {
    return fill(one_of({"{0}", "{0} - b[y, x]", "{0} + ({1} & 3)", "{0} - {1} % 5", "({1} & 7)",
                        "2 * {0} - b[y, x] / 64", "b[y, x] - {0}", "{0} + k * ({1} & 1)",
                        "{0} + (r[y] & 1)", "clamp({0} + {1}, 0, 20)"}),
                {index, read()});
  }

  void add_scatter() {
    const std::string combine = one_of({"+=", "max=", "min=", "-="});
    body_ += fill(one_of({"  {0}[y, {2}] {3} {4} for y in 0..H, x in 0..W;\n",
                          "  {0}[{1}, x] {3} {4} for y in 0..H, x in 0..W;\n",
                          "  {0}[{1}, {2}] {3} {4} for y in 1..H, x in 0..W step 2;\n",
                          "  {0}[{1}, {2}] = 7 for x in 0..W, y in 0..H;\n",
                          "  r[{1}] {3} {4} for y in 0..H, x in 0..W;\n"}),
                  {target(), moved("y"), moved("x"), combine, value()});
  }

  void add_fed_recurrence() {
    const std::string total = name("total");
    const Words kinds{total, one_of({"sum", "sum", "max", "argmin"}), value()};
    const size_t shape = below(4);
    body_ +=
        fill(Words{"  let {0}[y] = {1}(x in 0..W: {2});\n", "  let {0}[x] = {1}(y in 0..H: {2});\n",
                   "  let {0} = sum(y in 0..H: {1}(x in 0..W: {2}));\n",
                   "  let {0}[y] = {1}(x in 0..3: {2});\n"}[shape],
             kinds);
    const std::string fed = total + Words{"[y]", "[x]", "", "[y]"}[shape];
    const Words words{target(), value(), fed, one_of({"", "", " + " + fed, " / 2 - " + fed})};
    body_ += fill(one_of({"  {0}[y, x] = {1} + {2};\n", "  {0}[y, x] = {1} + {2};\n",
                          "  {0}[y, x] = min({1}, {2});\n", "  {0}[y, x] = {1};\n"}),
                  words);
    body_ += fill(one_of({"  for x in 1..W {{ {0}[y, x] += {0}[y, x - 1]{3}; }}\n",
                          "  for y in 1..H {{ {0}[y, x] += {0}[y - 1, x]{3}; }}\n",
                          "  for x in reverse 0..W - 1 {{ {0}[y, x] max= {0}[y, x + 1]{3}; }}\n",
                          "  for x in 2..W {{ {0}[y, x] -= {0}[y, x - 2] + {0}[y, x - 1]{3}; }}\n",
                          "  for x in 0..W {{ r[y] = r[y] * 3 + {0}[y, x]{3}; }}\n"}),
                  words);
  }

  /// As in a solver's sweep, each round reads what the round before stored in several arrays.
  void add_loop() {
    const bool is_down = below(2) == 0;
    const bool is_reversed = below(3) == 0;
    const std::string axis = is_down ? "y" : "x";
    const std::string earlier = axis + (is_reversed ? " + 1" : " - 1");
    const std::string before = is_down ? earlier + ", x" : "y, " + earlier;
    body_ += fill(is_reversed ? "  for {0} in reverse 0..min({1} - 1, 40) {{\n"
                              : "  for {0} in 1..min({1}, 40) {{\n",
                  {axis, is_down ? "H" : "W"});
    std::string carried = value();
    if (below(2) == 0) {
      const std::string stage = name("pivot");
      const std::string across = is_down ? "x" : "y";
      body_ +=
          fill("    let {0}[{1}] = {2} - {3}[{4}];\n", {stage, across, carried, target(), before});
      carried = fill("{0}[{1}]", {stage, across});
    }
    for (size_t count = 2 + below(2); count > 0; count--) {
      const std::string own = target();
      body_ += fill(one_of({"    {0}[y, x] = {1}[{2}] + {3};\n", "    {0}[y, x] += {0}[{2}] / 2;\n",
                            "    {0}[y, x] = ({0}[{2}] ^ {1}[y, x]) - {3};\n",
                            "    {0}[y, x] max= {1}[{2}] * ({3} & 3);\n",
                            "    if k > 0 {{ {0}[y, x] -= {1}[{2}]; }}\n",
                            "    s += sum({4}: {0}[y, x] & 15);\n"}),
                    {own, other(own), before, carried, is_down ? "x in 0..W" : "y in 0..H"});
    }
    body_ += "  }\n";
  }

  void add_call() {
    const std::string callee = name("filter");
    const std::string work = one_of(
        {"q[y, x] = p[y - 1, x] + 2 * p[y, x + 1];",
         "q[y, x] = sum(j in -1..2, i in -2..3: p[y + j, x + i]);",
         "let m[y: A, x: B] border clamp = p[y, x - 1] - p[y, x + 2]; q[y, x] = m[y + 1, x];",
         "q[y, x] = p[2 * y, x / 2 - 1]; q[y, x] += q[y, x + 1];",
         "q[y, x] = p[x, y]; for x in 1..B { q[y, x] += q[y, x - 1] + p[y - 1, x]; }"});
    preamble_ += fill(
        "pipeline {0}(p: i32[A, B] border {1}, {2} q: i32[A, B] border {3}) {{\n"
        "  {4}\n}}\n",
        {callee, border(), direction(), border(), work});
    std::string source = target();
    if (below(2) == 0) {
      source = name("stage");
      body_ += fill("  let {0}[y: H, x: W] border {1} = {2};\n", {source, border(), value()});
      images_.push_back(source);
    }
    body_ += fill(
        one_of({"  {0}({1}, {2});\n", "  {0}({1}, {2});\n", "  {0}({1}, {2}); {0}({2}, {3});\n",
                "  {0}({1}[1..H, 0..W - 1], {2}[0..H - 1, 1..W]);\n",
                "  {0}({1}[.., 1..3], {2}[.., W - 2..W]);\n",
                "  for pass in 0..2 {{ {0}({1}, {2}); }}\n"}),
        {callee, source, target(), target()});
  }

  /// Kernels on each side of it make the right elements cross each way.
  void add_host_call() {
    if (!preamble_.starts_with("import")) preamble_.insert(0, "import \"indexing.h\";\n");
    const std::string own = target();
    body_ += fill("  {0}[y, x] = {1};\n", {own, value()});
    const std::string part = one_of({"", "[1, ..]", "[.., W - 1]", "[H - 1, ..]"});
    const Words words{own + part, part == "[.., W - 1]" ? "H" : "W",
                      one_of({"1", "2", "(1 + (k & 1))", "(1 + (b[0, 0] & 1))"})};
    body_ +=
        fill(one_of({"  s = at_wrapped({0}, u32(-{2}));\n", "  s = at_low_byte({0}, {2} - 512);\n",
                     "  s = at_short({0}, u16(-{2}));\n", "  s = from_third({0}, i8(-{2}));\n",
                     "  s = before_end({0}, {1}, {2});\n", "  s = around_middle({0}, {1});\n",
                     "  set_from_end({0}, u32({1}), u32({2}), k);\n",
                     "  fill_backward({0}, u32({1} - {2}), k);\n",
                     "  flip_shifted({0}, u32({1}), u32(1 - {2}));\n"}),
             words);
    body_ += fill("  {0}[y, x] += {1}[y + 1, x] + s;\n", {target(), own});
  }

  void add_statement() {
    switch (below(5)) {
      case 0: return add_scatter();
      case 1: return add_fed_recurrence();
      case 2: return add_loop();
      case 3: return add_call();
      default: return add_host_call();
    }
  }

  Words images_{"a", "a", "b", "d", "e"};
  std::string preamble_;
  std::string body_;
  int names_ = 0;
};

}  // namespace

std::string random_dependences(uint64_t seed) { return Generator(seed).run(); }

}  // namespace sluice::testing
