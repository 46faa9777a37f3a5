#include "tests/random/abstractions.h"

#include "tests/random/dice.h"

namespace sluice::testing {
namespace {

/// In a form, `$` and a letter stand for something drawn afresh; see `draw`.
class Generator {
 public:
  explicit Generator(uint64_t seed) : dice_(seed) {}

  std::string run() {
    return expand(R"(
type narrow = $T;
fn walk<T>(p: T[.., ..], y: i32, x: i32) -> (i32, i32) {
  var m = y; var n = x; var w: i32[4]$b;
$F$F$F  return (m + w[n & 3], n);
}
fn blend<T>(p: T[.., ..], y: i32, x: i32) -> i32 {
  let here = i32(p[y, x$O]);
  if (here & 3) == 0 { return x; }
  return here $P p[y$O, x + (here & 1)];
}
pipeline smooth<T>(in p: T[.., ..], const count: i32, out q: T[.., ..]) {
  let once[y, x] = T$t(p[y$O, x$O] $P p[y$O, x$O]);
  if count == 0 { q = p; } else { q = smooth(once, count - 1); }
}
pipeline levels<T>(in p: T[A, B]$B, const count: i32, out q: T[A, B], out total: i32) {
  total = sum(y in 0..A, x in 0..B: p[y, x] & 3);
  if count > 0 {
    let half[y: (A + 1) / 2, x: (B + 1) / 2] = T(p[2 * y, 2 * x$O] $P p[2 * y + 1, 2 * x]);
    let (built, _) = levels(half, count - 1);
    q[y, x] = T(built[y / 2, x / 2] $P p[y, x$O]);
  }
}
pipeline random(inout a: i32[H, W]$B, inout b: i32[H, W]$B, in c: narrow[H, W]$B, out part: i32[5, 7],
    out list: i32[30, 2], inout h: i32[8], out count: i32, inout s: i32) {
require H >= 1 && W >= 1;
$S$S$S})");
  }

 private:
  std::string one_of(const Words &forms) { return expand(dice_.one_of(forms)); }

  std::string expand(const std::string &form) {
    std::string text;
    for (size_t i = 0; i < form.size(); i++)
      text += form[i] == '$' ? draw(form[++i]) : form.substr(i, 1);
    return text;
  }

  std::string draw(char kind) {
    switch (kind) {
      case 'B':
        return " border " + one_of({"clamp", "clamp", "wrap", "mirror", "reflect", "constant(3)"});
      case 'b': return one_of({"", "", "$B"});
      case 'T': return one_of({"u8", "u8", "i16", "u16", "i32"});
      case 't': return one_of({"", ".sat"});
      case 'O': return one_of({"", "", " - 1", " + 1", " + 2"});
      case 'P': return one_of({"+", "-", "^", "* 3 +"});
      case 'N': return one_of({"0", "1", "2"});
      case 'M': return one_of({"a", "b"});
      case 'R': return one_of({"a", "b", "c"});
      case 'v':
        return one_of({"m", "n", "x", "i32(p[y$O, x$O])", "i32(p[m & 3, n % 5])", "w[$N]",
                       "w[m % 6]", "($v $P $v)", "sum(j in 0..3: p[y + j, x] $P n)"});
      case 'c': return one_of({"($v & 1) == 0", "$v < $v", "m > n && p[m, n] > 0"});
      case 'e':
        return one_of(
            {"i32($R[y$O, x$O])", "i32($R[y, x])", "blend($R, y$O, x)", "($R[y$O, x] $P $e)", "s"});
      case 'C': return one_of({"($e & 3) == 0", "$e > $e", "x > y && c[y, x] > 9"});
      case 'F': return function_statement();
      default: return statement();
    }
  }

  std::string nested(const Words &forms) {
    depth_++;
    std::string text = one_of(forms);
    depth_--;
    return text;
  }

  std::string function_statement() {
    const std::string name = "v" + std::to_string(names_++);
    if (depth_ > 1 || dice_.below(2) == 0)
      return one_of({"m = $v;\n", "n += $v;\n", "w[$v & 3] = $v;\n", "w[n % 5] max= $v;\n",
                     "(m, n) = (n, $v);\n", "w[i] = w[3 - i] + m;\n",
                     "if $c { return ($v, $v); }\n",
                     "let " + name + " = $v; m = $v; n = n ^ 1; n += " + name + ";\n"})
          .insert(0, "  ");
    return nested(
        {"if $c {\n$F} else {\n$F}\n",
         "for " + name + " in 0..($v & 3) {\n$Fif $c { break; }\n$F}\n",
         "for " + name + " in reverse 0..5 step 2 {\nm += p[y, x + " + name + "];\n$F}\n",
         "var " + name + " = 0;\nwhile " + name + " < 3 && $c {\n$F" + name + " += 1;\n}\n"});
  }

  std::string statement() {
    const std::string name = "v" + std::to_string(names_++);
    if (depth_ == 0 && dice_.below(4) == 0)
      return nested({"for " + name + " in 0..(s & 3) {\n$S$S}\n", "if s > 0 {\n$S}\n"});
    return one_of(
        {"(a, b) = (b, a);\n", "a[y in 1..H, x] = $e;\n(a, b) = (b, a);\n",
         "(a, b)[y, x] = walk($R, y, x);\n",
         "let (" + name + ", _)[y, x] = walk($R, y$O, x);\n$M[y, x] += " + name + "[y, x$O] $P " +
             name + "[y$O, x];\n",
         "(s, h[1]) = walk($R, 1, s & 7);\n", "$M = smooth($M, $N);\n",
         "let " + name + " = smooth(c, $N);\n$M[y, x] = " + name + "[y$O, x] $P $e;\n",
         "($M, s) = levels($M, $N);\n",
         "let (" + name + ", _)$B = levels($R, $N);\npart[y, x] = " + name + "[y + H / 2, x$O];\n",
         "(a, b)[y, x] = argmin(j in -1..2, i in 0..3: $R[y + j, x + i] & 7);\n",
         "(s, h[0]) = argmax(y in 0..H, x in 0..min(y + 1, W): $e & 15);\n",
         "$M[y, x in min(y, W)..W] = $e;\n", "h[$e & 7] += 1 for y in 0..H, x in 0..W if $C;\n",
         "s += $e for y in 0..H, x in 0..W if $C;\n",
         "append list[count] = (x, $e) for y in 0..H, x in 0..W if $C;\n",
         "append list[count] = (y, x) for y in 1..H step 2, x in 0..min(y, W) if $C;\n"});
  }

  Dice dice_;
  int names_ = 0;
  int depth_ = 0;
};

}  // namespace

std::string random_abstractions(uint64_t seed) { return Generator(seed).run(); }

}  // namespace sluice::testing
