#include "tests/random/statements.h"

#include <algorithm>
#include <random>
#include <vector>

namespace sluice::testing {
namespace {

using Words = std::vector<std::string>;

/// In a form, `$` and a letter stand for something drawn afresh; see `draw`.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  std::string run() {
    return expand(
        "import \"host.h\";\n"
        "pipeline step(inout p: i32[A, B] border clamp, in q: i32[A, B] border wrap) {\n"
        "  p[y, x] += q[y + 1, x] - p[y, x - 1];\n}\n"
        "pipeline scan(inout p: i32[A]) { for i in 1..A { p[i] += p[i - 1]; } }\n"
        "pipeline random(inout a: i32[H, W]$B, in c: i16[H, W]$B, out d: i32[H, W]$B,\n"
        "    inout r: i32[H]$B, out h: $T[8], inout s: i32, out t: i32, k: i8) {\n"
        "require H >= 3 && W >= 3;\n"
        "var v: i32[H, W]$B; var q: i32[W]$B = 1; var n: i32;\n"
        "$S$S$S$S}\n");
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  std::string one_of(const Words &forms) { return expand(forms[below(forms.size())]); }

  std::string expand(const std::string &form) {
    std::string text;
    for (size_t i = 0; i < form.size(); i++)
      text += form[i] == '$' ? draw(form[++i]) : form.substr(i, 1);
    return text;
  }

  std::string draw(char kind) {
    switch (kind) {
      case 'B': return " border " + one_of({"clamp", "clamp", "wrap", "mirror", "constant(3)"});
      case 'T': return one_of({"i32", "i32", "u8", "i16", "u16", "i64"});
      case 'M': return one_of({"a", "a", "d", "v"});
      case 'R':
        return below(2) == 0 && !stages_.empty() ? one_of(stages_) : one_of({"$M", "$M", "c"});
      case 'O': return one_of({"", "", "", " - 1", " + 1", " + 2"});
      case 'A': return one_of({"=", "=", "+=", "+=", "-=", "max="});
      case 'P': return one_of({"+", "+", "-", "^", "* 3 +"});
      case 'I': return one_of({"0", "1", "H - 1", "H - 2", "($s & 1)"});
      case 'J': return one_of({"0", "2", "W - 1", "W / 2"});
      case 'Y':
        return one_of(
            {"y", "y", "y in 1..H - 1", "y in 0..H step 2", "y in H / 2..H", "y in 0..($s & 3)"});
      case 'X': return one_of({"x", "x", "x in 1..W", "x in 1..W step 3", "x in 0..2"});
      case 's':
        return below(3) == 0 && !scalars_.empty()
                   ? one_of(scalars_)
                   : one_of({"s", "t", "n", "i32(k)", "W", "i32(5)"});
      case 'v':
        return one_of({"$s", "($s $P $s)", "i32($R[$I, $J])", "r[$I]", "sum(x in 0..W: q[x])",
                       "max(y in 0..H: r[y])", "sum(y in 0..H, x in 0..W: $R[y, x] & 7)",
                       "argmin(x in 0..W: $R[1, x])"});
      case 'e':
        return one_of({"i32($R[y$O, x$O])", "i32($R[y, x])", "($e $P $e)", "($R[y$O, x$O] $P $e)",
                       "$s", "r[y$O]", "q[x$O]", "(x - y)", "sum(j in -1..2: $R[y + j, x$O])",
                       "(x > $s ? $e : 7)"});
      case 'y':
        return one_of({"r[y$O]", "i32($R[y, $J])", "sum(x in 0..W: $e)", "max(x in 0..W: $e)",
                       "($y $P $s)", "sum(j in 0..(y & 3): $R[y, j])"});
      case 'x': return one_of({"q[x$O]", "i32($R[$I, x$O])", "min(y in 0..H: $e)", "($x $P $s)"});
      case 'C':
        return one_of(
            {"($v & 1) == 0", "k > 2", "$s < $s", "is_odd($s)", "any(y in 0..H: r[y] == $s)"});
      case 'S': return below(2) == 0 ? statement() : expand("$z$z");
      case 'z': return statement();
      default: return block();
    }
  }

  std::string block() {
    const Words stages = stages_;
    const Words scalars = scalars_;
    depth_++;
    std::string text = expand("{\n$S}\n");
    depth_--;
    stages_ = stages;
    scalars_ = scalars;
    return text;
  }

  std::string loop(const std::string &name) {
    const std::string range =
        one_of({"0..2", "0..k / 2", "reverse 1..4", "0..($s & 3)", "-1..4 step 2"});
    const bool is_counted = below(3) != 0;
    loops_++;
    scalars_.push_back(name);
    std::string body = block();
    scalars_.pop_back();
    loops_--;
    if (is_counted) return "for " + name + " in " + range + " " + body;
    body.insert(2, name + " += 1;\n");
    const std::string test = name + " < 3";
    return "var " + name + ": i32;\n" +
           (below(2) == 0 ? "while " + test + " " + body
                          : "do " + body + "while " + test + expand(" && $C;\n"));
  }

  std::string statement() {
    const std::string name = "w" + std::to_string(names_++);
    const std::string m = draw('M');
    switch (below(depth_ < 2 ? 15 : 11)) {
      case 0:
      case 1: return one_of({"$M[y, x] $A $e;\n", "$M[y, x] $A $e;\n", "$M = $M;\n", "$M = 0;\n"});
      case 2:
      case 3:
        return one_of({"$M[$Y, $X] $A $e;\n", "$M[$I, $X] $A $x;\n", "$M[$Y, $J] $A $y;\n",
                       "$M[$I, $J] $A $v;\n"});
      case 4: return one_of({"r[$Y] $A $y;\n", "r[y] $A $y;\n", "q[$X] $A $x;\n"});
      case 5:
        return one_of({"s $A $v;\n", "t $A $v;\n", "n $A $v;\n",
                       "n += $e for y in 0..H, x in 0..W;\n",
                       "var " + name + ": i32 = s; s = n; n = " + name + ";\n"});
      case 6:
        return one_of({"h[$e & 15] += $e & 3 for y in 0..H, x in 0..W;\n",
                       "h[$y % 9] += 1 for y in 0..H;\n",
                       "r[$e % (H + 1)] max= $e for y in 0..H, x in 0..W step 2;\n",
                       "$M[y, $e & 3] = 9 for y in 0..H, x in 0..min(y, W);\n"});
      case 7: {
        const bool is_scalar = below(4) == 0;
        std::string text =
            "let " + name +
            (is_scalar ? expand(" = $v;\n") : one_of({"[y, x] = $e;\n", "[y: H, x: W]$B = $e;\n"}));
        (is_scalar ? scalars_ : stages_).push_back(name);
        return text;
      }
      case 8:
        return one_of({"copy_run($M[$I, ..], $M[$I, ..], W);\n", "copy_run($M[.., $J], r, H);\n",
                       "add_to_odd($M[$I, 1..W], W - 1, $s);\n", "count_up(out q, W, $s);\n",
                       "n = checksum($M[0..2, 1..3], 4);\n", "bump(s);\n", "t += checksum(r, H);\n",
                       "negate_buffer($M);\n", "add_to_odd($M, W, 1);\n"});
      case 9:
        return one_of(
            {"step($M, $M);\n", "scan($M[$I, ..]);\n", "scan(r);\n",
             "step($M[1..H, 0..2], $M[0..H - 1, 1..3]);\n",
             "var " + name + ": i32[H, W] = a; a = v; v = " + name + ";\n",
             "for x in 1..min(W, 40) { " + m + "[y, x] += " + m + "[y, x - 1] $P c[y, x]; }\n",
             "for y in reverse 0..min(H - 1, 9) { " + m + "[y, x] -= " + m + "[y + 1, x$O]; }\n"});
      case 10: return loops_ > 0 ? expand("if $C { break; }\n") : statement();
      case 11:
        return one_of(
            {"if $C $b", "if $C $belse $b",
             // What one branch copies, the code after it needs again.
             m + " += 1; if $C { t += checksum(" + m + ", W); } n = checksum(" + m + ", W);\n",
             "add_to_odd(" + m + ", W, 1); if $C { " + m + " += 2; } " + m + " += 3;\n"});
      default: return loop(name);
    }
  }

  std::mt19937_64 random_;
  Words stages_;
  Words scalars_;
  int names_ = 0;
  int depth_ = 0;
  int loops_ = 0;
};

}  // namespace

std::string random_statements(uint64_t seed) { return Generator(seed).run(); }

}  // namespace sluice::testing
