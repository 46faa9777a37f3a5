#include "tests/random/floats.h"

#include "tests/random/dice.h"

namespace sluice::testing {
namespace {

/// Every expression is an f32 or an f64, and every image may be read anywhere.
class Generator : Dice {
 public:
  using Dice::Dice;

  std::string run() {
    parameters_ = fill("a: {0}[H, W] border {1}, b: {2}[H, W] border {3}, g: {4}",
                       {type(), border(), one_of({"u8", "i16", type()}), border(), type()});
    for (size_t count = below(4); count > 0; count--) add_stage();
    for (size_t count = 1 + below(2); count > 0; count--) add_output(fmt::format("d{}", count));
    return fmt::format(
        "const weights: f32[4] border wrap = [0.1, -3.0, 65520.0, 1e-8];\n"
        "fn shade(v: f32, w: f16) -> f32 {{ let s = v * w; return s < 0.25 ? s - v : s / 3.0; }}\n"
        "pipeline random({}) {{\n{}}}\n",
        parameters_, body_);
  }

 private:
  std::string type() { return one_of({"f32", "f32", "f16", "f16", "f64"}); }
  std::string border() { return one_of({"clamp", "clamp", "mirror", "wrap", "constant(3)"}); }
  std::string number() {
    return one_of({"0.0", "1.0", "-1.0", "0.5", "2.0", "0.1", "3.0", "255.0", "-70000.0", "1e30"});
  }

  std::string read(const std::string &down = "", const std::string &across = "") {
    return fill("f32({0}[y{1}{3}, x{2}{4}])",
                {below(2) == 0 ? images_.back() : one_of(images_), one_of({"", "", " - 1", " + 1"}),
                 one_of({"", "", " - 1", " + 2"}), down, across});
  }

  std::string window() {
    return fill(one_of({"sum(j in {0}, i in {1}: {2} * weights[i - j])",
                        "sum(j in {0}, i in {1}: {2})", "sum(j in {0}: sum(i in {1}: {2} + 0.1))",
                        "prod(j in {0}, i in {1}: {2})", "(max(j in {0}, i in {1}: {2}) + 0.0)",
                        "f32(argmin(i in {1}: sum(j in {0}: {2})))"}),
                {one_of({"-1..2", "0..1", "0..2"}), one_of({"-1..2", "0..4", "-9..10", "0..0"}),
                 read(" + j", " + i")});
  }

  std::string value(int depth) {
    if (depth == 0)
      return below(6) != 0 ? read() : one_of({"f32(g)", "f32(x - y)", "f32(" + number() + ")"});
    const Words words{value(depth - 1), value(below(2) == 0 ? 0 : depth - 1), number(),
                      one_of({"u8", "i8", "i16", "u16", "i32", "u32", "i64"}),
                      one_of({"<", "<=", ">", "==", "!="})};
    switch (below(6)) {
      case 0:
      case 1:
        return fill(one_of({"({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} / {1})",
                            "({0} * {2} + {1})", "({0} / {2})", "({2} - {0})", "({0} - {0})",
                            "lerp({0}, {1}, {2})", "fma({0}, {1}, {2})", "({0} + {2} + {2})"}),
                    words);
      // Either zero is the least of two, so a sum follows that leaves only one.
      case 2:
        return fill(one_of({"(min({0}, {1}) + 0.0)", "(max({0}, {2}) + 0.0)", "absdiff({0}, {1})",
                            "(clamp({0}, -0.5, {2}) + 0.0)", "sqrt({0})", "abs({0})", "(-{0})",
                            "round({0} * 8.0)", "floor({0} * {2})", "ceil({0})", "trunc({0})"}),
                    words);
      case 3:
        return fill(one_of({"f32(f16({0}))", "f64({0})", "f32({0})", "f32({3}({0} * 300.0))",
                            "f32(sat_{3}({0} / {1}))", "shade(f32({0}), f16({1}))",
                            "f32(f16(f16({0}) * f16({1})))", "weights[i32({0} * 9.0)]"}),
                    words);
      case 4:
        return fill(one_of({"({0} {4} {1} ? {0} : {2})", "(!({0} {4} {2}) ? {1} : -{1})",
                            "(isnan({0}) ? {1} : {0})", "f32({0} {4} {1} || {1} {4} {2})"}),
                    words);
      default: return window();
    }
  }

  void add_stage() {
    const std::string name = fmt::format("s{}", images_.size());
    body_ += fill(
        one_of({"  let {0}[y, x] = {2}({3});\n", "  let {0}[y: H, x: W] border {1} = {2}({3});\n"}),
        {name, border(), type(), value(2)});
    images_.push_back(name);
  }

  void add_output(const std::string &name) {
    const std::vector<Words> kinds{
        {"{1}[H, W]", "{0}[y, x] = {1}({2});"},
        {"{1}[H, W]", "{0}[y, x] = {1}({2});"},
        {"u8[H, W]", "{0}[y, x] = sat_u8({2} * 100.0);"},
        {"{1}[H]", "{0}[y] = {1}({3}(x in 0..W: {2}));"},
        {"{1}[W]", "{0}[x] = {1}({3}(y in 0..H: {2}));"},
        {"{1}", "{0} = {1}(sum(y in 0..H: {3}(x in 0..W: {2})));"},
        {"{1}[5]", "{0}[(x + y) % 6] max= {1}({2}) for y in 0..H, x in 0..W;"},
        {"{1}[H, W]", "for r in 0..2 {{ {0}[y, x in 1..W] += {1}({2} * {0}[y, x - 1] + r); }}"},
        {"{1}[H, W]", "for x in 1..W {{ {0}[y, x] = {1}({0}[y, x - 1] * 0.3 + {2}); }}"}};
    const Words &kind = kinds[below(kinds.size())];
    const Words words{name, type(), value(2), one_of({"sum", "sum", "min", "argmax"})};
    parameters_ += fmt::format(", out {}: {}", name, fill(kind[0], words));
    body_ += "  " + fill(kind[1], words) + "\n";
  }

  Words images_{"a", "b"};
  std::string parameters_;
  std::string body_;
};

}  // namespace

std::string random_floats(uint64_t seed) { return Generator(seed).run(); }

}  // namespace sluice::testing
