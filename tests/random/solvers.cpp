#include "tests/random/solvers.h"

#include "tests/random/dice.h"

#include <array>

namespace sluice::testing {
namespace {

/// All is in integers, so that any order gives the same result.
class Generator : Dice {
 public:
  using Dice::Dice;

  std::string run() {
    parameters_ = fill("a: {0}[H, W] border {1}, b: {2}[W, H] border {3}, ",
                       {type(), border(), type(), border()});
    parameters_ += fill("v: {0}[D, H, W] border {1}, n: u8", {type(), border()});
    constexpr std::array kinds{&Generator::product, &Generator::scan,   &Generator::sweep,
                               &Generator::volume,  &Generator::search, &Generator::loop,
                               &Generator::part,    &Generator::window, &Generator::rescaled,
                               &Generator::gather};
    for (size_t count = 1 + below(2); count > 0; count--) {
      name_ = count == 1 ? "d" : "e";
      (this->*kinds[below(kinds.size())])();
    }
    return fmt::format("pipeline random({}) {{\n{}}}\n", parameters_, body_);
  }

 private:
  std::string type() { return one_of({"u8", "i8", "i16", "i32", "i32"}); }
  std::string border() { return one_of({"clamp", "mirror", "wrap", "constant(5)"}); }
  std::string combiner() { return one_of({"sum", "sum", "min", "max"}); }
  std::string term() {
    return one_of({"a[y, x]", "(a[y, x] * 3 - b[x, y])", "(a[y - 1, x] ^ a[y, x + 1])",
                   "(a[y, x] > 9 ? x : y)", "a[y, x + 2]"});
  }

  /// In each, {0} is the output's name.
  void add(const std::string &parameter, const std::string &statements, Words words = {}) {
    words.insert(words.begin(), name_);
    parameters_ += ", " + fill(parameter, words);
    body_ += "  " + fill(statements, words) + "\n";
  }

  void product() {
    if (below(3) == 0)
      return add("{0}_p: {1}[H, W], {0}_q: {2}[W, H], out {0}: i32[H, H]",
                 "{0}[y, x] = sum(k in 0..W: ({0}_p[y, k] {3}) * ({4}));",
                 {one_of({"u8", "i8"}), one_of({"u8", "i8"}), one_of({"", "- n", "+ 3"}),
                  fill(one_of({"{0}_q[k, x]", "{0}_p[x, k]", "{0}_q[k, x] - 128"}), {name_})});

    const Words words{one_of({"a[y, k]", "b[k, y]", "(a[y, k] - a[y, k + 1])", "(a[y, k] + k)"}),
                      one_of({"b[k, x]", "a[x, k]", "(b[k, x] & 15)", "b[k, x - 1]"}),
                      one_of({"0..W", "0..W", "1..W - 1", "0..min(y + 1, W)", "0..19", "x..W"}),
                      combiner()};
    switch (below(4)) {
      case 0: return add("out {0}: i32[H, H]", "{0}[y, x] = {4}(k in {3}: {1} * {2}) + x;", words);
      case 1:
        return add("inout {0}: i16[H, H]", "{0}[y, x] += i16({4}(k in {3}: {1} + {2}));", words);
      case 2:
        return add("out {0}: i32[D, H, H]", "{0}[z, y, x] = {4}(k in {3}: v[z, y, k] * {2});",
                   words);
      default:
        return add("out {0}: i32[H, W]",
                   "{0}[y, x] = {4}(j in 0..n % 11, i in -3..n % 13: b[j, i] * a[y + j, x + i]);",
                   words);
    }
  }

  void scan() {
    const Words words{type(), term(), combiner(), one_of({"0", "1", "3"})};
    add("out {0}: {1}[H, W]",
        one_of({"let {0}_t[y, x] = {2}; {0}[y, x] = {1}({3}(i in 0..x + 1: {0}_t[y, i]));",
                "let {0}_t[y, x] = {2}; {0}[y, x] = {1}({3}(j in y..H: {0}_t[j, x]));",
                "let {0}_t[y, x] = {2}; {0}[y, x] = {1}(sum(j in 0..y, i in 0..x: {0}_t[j, i]));",
                "for x in 1 + {4}..W {{ {0}[y, x] = {1}({0}[y, x - 1] + {2}); }}",
                "{0}[y, x] = {1}({2}); for y in 1..H {{ {0}[y, x] *= {0}[y - 1, x]; }}",
                ("{0}[y, x] = {1}({2}); "
                 "for x in reverse {4}..W - 1 {{ {0}[y, x] = max({0}[y, x], {0}[y, x + 1]); }}")}),
        words);
  }

  void window() {
    const Words words{combiner(), one_of({"n % 80", "n % 13", "n % 40 - 3"}), type()};
    add("out {0}: {3}[H, W]",
        one_of({"{0}[y, x] = {3}({1}(j in -({2})..{2} + 1: a[y + j, x] * b[x, y + j]));",
                "{0}[y, x] = {3}({1}(j in 0..n % 30, i in 1..{2}: a[y + j - 2, x + i]));",
                "{0}[y, x] = {3}({1}(i in max(x - ({2}), 0)..min(x + 2, W): a[y, i] + i));",
                "{0}[y, x] = {3}({1}(j in y..y + {2}: a[j, x - 1]) + a[y, x]);"}),
        words);
  }

  /// What a CPU cannot fuse, it may take through a strip.
  void rescaled() {
    const Words words{one_of({"2", "2", "4", "3"}), border(),
                      one_of({"- 2", "+ 1", "+ 3", "+ n % 5"}), combiner()};
    add("out {0}: i32[H, W]",
        "let {0}_small[y: (H + {1} - 1) / {1}, x: W] border {2} = {4}(j in -1..3, i in -1..2: "
        "a[{1} * y + j, x + i] / 3); "
        "let {0}_mixed[y, x] = {4}(j in -1..2, i in 0..4: {0}_small[y {3} + j, x - i] / 5); "
        "{0}[y, x] = {0}_mixed[y / {1}, x] - {0}_mixed[(y {3}) / {1} + 1, x + 1] + {0}_small[y / "
        "{1}, x];",
        words);
  }

  void gather() {
    const Words words{one_of({"(a[y, x] & 7)", "x / 5", "a[y, x]"}),
                      one_of({"(a[y, x + 1] & 3)", "y", "-x"})};
    add("out {0}: i32[H, W]",
        one_of({"{0}[y, x] = b[x + {1}, y + {2}];", "{0}[y, x] = v[n & 3, y + {1}, x + {2}];",
                "{0}[y, x] = v[{1}, y + {2}, x] + a[y - {1}, x];"}),
        words);
  }

  void sweep() {
    const bool is_down = below(2) == 0;
    const auto at = [&](const std::string &distance) {
      return fill(is_down ? "[y{0}, x]" : "[y, x{0}]", {distance});
    };
    const std::string loop = is_down ? "y in {0}..H{1}" : "x in {0}..W{1}";
    std::string statements = "var {0}_t: i32[H, W]; for " + fill(loop, {"2", " - 1"}) + " {{ ";
    for (size_t count = 1 + below(3); count > 0; count--) {
      const Words words{
          one_of({"{0}", "{0}_t"}) + at(one_of({"", "", " + 1"})), one_of({"=", "+=", "-="}),
          one_of({"{0}", "{0}_t"}) + at(one_of({" - 1", " - 2", "", " + 1"})), term()};
      statements += fill("{0} {1} {2} / 2 + {3}; ", words);
    }
    statements += "}}";
    if (below(2) == 0)
      statements += " for " + fill(loop, {"reverse 0", " - 1"}) + " {{ {0}[y, x] -= {0}" +
                    at(" + 1") + " * 3 + {0}_t[y, x]; }}";
    add(below(2) == 0 ? "out {0}: i32[H, W]" : "inout {0}: i32[H, W]", statements);
  }

  void volume() {
    const Words words{one_of({"1", "1", "2", "4"}), one_of({"0", "1", "3"}), type(),
                      one_of({"z, y, x", "z, y, x", "z in 1..D - 1, y in 1..H - 1, x in 2..W"})};
    add("inout {0}: {3}[D, H, W]",
        one_of(
            {"{0}[{4}] = {3}(v[z - {1}, y, x] + v[z + {2}, y, x] * v[z, y - {1}, x] - "
             "v[z, y + {2}, x] + v[z, y, x - {1}] * v[z, y, x + {2}]);",
             "{0}[{4}] += {3}(max(k in -{1}..2, j in -1..2, i in 0..2: v[z + k, y + j, x + i]));",
             "let {0}_t[z, y, x] = (v[z + 1, y, x] - v[z, y, x]) * v[z, y + {2}, x - 1] / 7; "
             "{0}[{4}] = {3}({0}_t[z, y, x] - {0}_t[z - {1}, y, x] + {0}_t[z, y - 1, x + 1]);"}),
        words);
  }

  void search() {
    const Words words{one_of({"-2..3", "0..7", "0..n % 9"}), one_of({"-1..2", "-2..3"}),
                      one_of({"sum", "argmin", "argmax", "max"})};
    const std::string cost =
        "let {0}_gap[s, y, x] = absdiff(a[y, x], a[y + 1, x - s]) & 255; "
        "let {0}_cost[s, y, x] = sum(j in {2}, i in {2}: {0}_gap[s, y + j, x + i]); ";
    if (below(2) == 0)
      return add("out {0}: i32[H, W]", cost + "{0}[y, x] = {3}(s in {1}: {0}_cost[s, y, x]);",
                 words);
    add("out {0}: i32[3, H, W]",
        cost +
            "let {0}_all[y, x] = sum(s in {1}: {0}_cost[s, y, x]); "
            "{0}[c, y, x] = sum(s in {1}: {0}_cost[s, y, x] * a[y + c, x + s]) - {0}_all[y, x];",
        words);
  }

  void loop() {
    const Words words{
        one_of({"{0}[y, x] = ({0}[y - 1, x] + {0}[y, x + 1]) / 3 + (a[y, x] & 1);",
                "{0}[y in 1..H - 1, x in 1..W - 1] = ({0}[y - 1, x] - {0}[y, x + 1]) / 4;",
                "{0}[y, x] = {0}[y, x] / 2;",
                "({0}, {0}_old) = ({0}_old, {0}); {0}[y, x] += {0}_old[y, x];"}),
        one_of({"sum(y in 0..H, x in 0..W: {0}[y, x] & 3) % 23 == 0",
                "max(y in 0..H, x in 0..W: {0}[y, x]) < n", "all(y in 0..H: {0}[y, 0] % 5 != 1)"})};
    add("inout {0}: i32[H, W] border clamp, out {0}_rounds: i32",
        "var {0}_old: i32[H, W]; " +
            fill(one_of(
                     {"for t in 0..n % 40 {{{{ {0} {{0}}_rounds += 1; if {1} {{{{ break; }}}} }}}}",
                      "do {{{{ {0} {{0}}_rounds += 1; }}}} while !({1}) && {{0}}_rounds < 35;",
                      "while {{0}}_rounds < 19 && !({1}) {{{{ {0} {{0}}_rounds += 1; }}}}",
                      "for t in 0..20 {{{{ {0} if {1} {{{{ break; }}}} {{0}}[y, x] += t; }}}}"}),
                 words));
  }

  void part() {
    const Words words{one_of({"0", "1", "2"}), one_of({"2", "2", "3"}), term(), combiner()};
    add("inout {0}: i32[H, W] border clamp, out {0}_total: i32",
        one_of({"for k in 0..min(min(H, W), 6) {{ "
                "{0}[y in k + {1}..H, x in k + 1..W] -= {0}[y, k] * {0}[k, x]; }}",
                "{0}[y, x in 0..W step {2}] = {3}; {0}[y, x in 1..W step {2}] = y;",
                "{0}[y in {1}..H, x in 1..W - {1}] += {3}; "
                "{0}_total = {4}(y in 0..H, x in 0..W: {0}[y, x]);",
                "{0}[y, x] *= {3}; {0}_total = {4}(y in 0..H, x in 0..W: {0}[y, x] / {2});"}),
        words);
  }

  std::string name_;
  std::string parameters_;
  std::string body_;
};

}  // namespace

std::string random_solvers(uint64_t seed) { return Generator(seed).run(); }

}  // namespace sluice::testing
