#include "emit/helpers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <array>

#include "emit/literals.h"

namespace sluice {
namespace {

/// A compiler might call a longer helper, and so leave its loop scalar, unless told to inline it.
constexpr int most_short_statements = 8;

bool floats(Type operand, Type /*result*/) { return is_float(operand); }
bool signed_integers(Type operand, Type /*result*/) { return is_signed_integer(operand); }
bool signed_words(Type operand, Type /*result*/) {
  return operand == Type::I32 || operand == Type::I64;
}
bool narrow(Type operand, Type /*result*/) { return bytes_of(operand) < 4 && is_integer(operand); }
bool to_narrow_unsigned(Type /*operand*/, Type result) {
  return result == Type::U8 || result == Type::U16;
}
bool to_narrow(Type /*operand*/, Type result) { return bytes_of(result) < 4; }

constexpr std::string_view product_comment =
    "Never fused with an addition, so that a value is the same wherever it is computed.";

// The first entry that accepts the types is used.
constexpr auto portable_helpers = std::to_array<Helper>({
    {"min", floats, "Ignores a NaN.", "a,b",
     "const $T lesser = a < b ? a : b; return b != b ? a : lesser;"},
    {"max", floats, "Ignores a NaN.", "a,b",
     "const $T greater = a > b ? a : b; return b != b ? a : greater;"},
    {"at_most", any, "Gives the limit for a NaN.", "a,limit", "return a < limit ? a : limit;"},
    {"at_least", any, "Gives the limit for a NaN.", "a,limit", "return a > limit ? a : limit;"},
    {"opaque", any, opaque_comment, "a",
     "\n#ifdef __CUDA_ARCH__\na ^= ($T)blockIdx.y;\n#endif\nreturn a;"},
    {"min", any, "", "a,b", "return a < b ? a : b;"},
    {"max", any, "", "a,b", "return a > b ? a : b;"},
    {"abs", signed_words, "", "a", "return ($T)(a < 0 ? 0u - ($U)a : ($U)a);"},
    {"abs", any, "", "a", "return ($T)(a < 0 ? -a : a);"},
    {"absdiff", signed_words, "", "a,b", "return ($T)(a > b ? ($U)a - ($U)b : ($U)b - ($U)a);"},
    // GCC 12 cannot vectorise a sum of the usual form in 16 bits.
    {"absdiff", signed_integers, "", "a,b", "return ($T)((a > b ? a : b) - (a > b ? b : a));"},
    {"absdiff", narrow, "", "a,b", "return ($T)(a > b ? a - b : b - a);"},
    {"absdiff", any, "", "a,b", "return a > b ? a - b : b - a;"},
    {"div", signed_integers, "Rounds down, and gives 0 for a divisor of 0.", "a,b",
     "if (b == 0) return 0; if (b == -1) return ($T)(0u - ($U)a); return a / b - (a % b != 0 && (a "
     "< 0) != (b < 0));"},
    {"div", any, "", "a,b", "return b == 0 ? 0 : a / b;"},
    {"mod", signed_integers, "Takes the divisor's sign, and gives 0 for a divisor of 0.", "a,b",
     "if (b == 0 || b == -1) return 0; const $T rest = a % b; return rest != 0 && (rest < 0) != (b "
     "< 0) ? rest + b : rest;"},
    {"mod", any, "", "a,b", "return b == 0 ? 0 : a % b;"},
    {"saturate", to_narrow_unsigned, "Saturates; NaN gives 0.", "a",
     "const $A positive = a > 0 ? a : 0; return ($T)(positive < $HI ? positive : $HI);"},
    {"saturate", to_narrow, "Saturates; NaN gives 0.", "a",
     "const $A number = a == a ? a : 0; const $A raised = number > $LO ? number : $LO; return "
     "($T)(raised < $HI ? raised : $HI);"},
    {"saturate", any, "Saturates; NaN gives 0.", "a",
     "if (a != a) return 0; return a >= ($A)$HI ? $HI : a <= ($A)$LO ? $LO : ($T)a;"},
    {"isnan", any, "", "a", "return a != a;"},
    {"choose", any, "Both values are computed first, so no branch is needed.", "bool test,a,b",
     "return test ? a : b;"},
    {"both", any, "Both tests are made first, so no branch is needed.", "a,b", "return a & b;"},
    {"either", any, "Both tests are made first, so no branch is needed.", "a,b", "return a | b;"},
    {"lerp", any, "", "a,b,t", "return a + t * (b - a);"},
    {"mul_rn", any, "Rounded here, so that no compiler can fuse it with an addition.", "a,b",
     "$T product = a * b; SL_OPAQUE(product); return product;"},
    // GCC alone fuses across a call, and this barrier is the one that it can vectorise.
    {"product", singles, product_comment, "a,b",
     "\n#if defined(__FP_FAST_FMAF) && !defined(__clang__)\n"
     "return __builtin_fmaf(a, b, -0.0f);\n#else\nreturn a * b;\n#endif\n"},
    {"product", any, product_comment, "a,b",
     "\n#if defined(__FP_FAST_FMA) && !defined(__clang__)\n"
     "return __builtin_fma(a, b, -0.0);\n#else\nreturn a * b;\n#endif\n"},
    {"lost_in_sum", any,
     "What rounding takes from `total + addend`, for the next addition to bring.", "total,addend",
     "const $T lost = addend - ((total + addend) - total); return lost - lost == 0 ? lost : 0;"},
    {"popcount", words, "", "a", "return ($T)__builtin_popcount(($U)a);"},
    {"popcount", any, "", "a", "return ($T)__builtin_popcountll(($U)a);"},
    {"clz", words, "", "a", "return a == 0 ? 32 : ($T)__builtin_clz(($U)a);"},
    {"clz", any, "", "a", "return a == 0 ? 64 : ($T)__builtin_clzll(($U)a);"},
    {"ceil_div", any, "", "a,b", "return (a + b - 1) / b;"},
    {"padded", any, "The length of rows that each start a vector. Short ones stay dense.",
     "length,multiple",
     "return length < 4 * multiple ? length : (length + multiple - 1) / multiple * multiple;"},
    {"next_step", any, "Stops at `end`, so that the sum cannot overflow.", "i,end,stride",
     "return i < end && ($U)end - ($U)i > ($U)stride ? i + stride : end;"},
    {"skip", any, "Jumps over the columns from `begin` up to `end`.", "x,begin,end",
     "return x >= begin && x < end ? end : x;"},
    {"inside", any, "", "i,n", "return i >= 0 && i < n;"},
    // Compilers would make branches of a single expression.
    {"clamp_index", any, "", "i,n",
     "const $T positive = i > 0 ? i : 0; return positive < n - 1 ? positive : n - 1;"},
    // These accept an empty axis, since a row's address is worked out before the guard on its read.
    {"wrap_index", any, "", "i,n",
     "if (i >= 0 && i < n) return i; if (n <= 1) return 0; return i < 0 ? n - 1 - (-1 - i) % n : i "
     "% n;"},
    {"mirror_index", any, "Reflects about the first and last elements.", "i,n",
     "if (i >= 0 && i < n) return i; if (n <= 1) return 0; const $U period = 2 * ($U)(n - 1); "
     "const $U phase = i < 0 ? ($U)(-1 - i) % period + 1 : ($U)i % period; return ($T)(phase < "
     "($U)n ? phase : period - phase);"},
    {"reflect_index", any, "Reflects about the edges, so the first and last elements repeat.",
     "i,n",
     "if (i >= 0 && i < n) return i; if (n <= 1) return 0; const $U period = 2 * ($U)n; const $U "
     "phase = ($U)(i < 0 ? -1 - i : i) % period; return ($T)(phase < ($U)n ? phase : period - 1 - "
     "phase);"},
});

std::string helper_name(std::string_view operation, Type operand, Type result) {
  if (operand != result && result != Type::Bool)
    return fmt::format("sl_{}_to_{}", name_of(operand), name_of(result));
  return operand == Type::I32 ? fmt::format("sl_{}", operation)
                              : fmt::format("sl_{}_{}", operation, name_of(operand));
}

std::string instantiate(const Helper &helper, const Dialect &dialect, const std::string &name,
                        Type operand, Type result) {
  std::vector<std::string> parameters;
  for (const llvm::StringRef parameter : llvm::split(helper.parameters, ','))
    parameters.push_back((parameter.contains(' ') ? "" : "$A ") + parameter.str());
  std::string text =
      fmt::format("$T {}({}) {{ {} }}\n", name, fmt::join(parameters, ", "), helper.body);
  const auto replace = [&](std::string_view key, const std::string &value) {
    for (size_t at = text.find(key); at != std::string::npos; at = text.find(key, at))
      text.replace(at, key.size(), value);
  };
  replace("$T", dialect.type(result));
  replace("$A", dialect.type(operand));
  replace("$U", dialect.type(integer_type(bytes_of(operand), false)));
  replace("$LO", literal(dialect, result, scalar_from_integer(result, lowest_integer(result))));
  replace("$HI", literal(dialect, result, scalar_from_integer(result, highest_integer(result))));
  return text;
}

}  // namespace

std::optional<std::string> Helpers::use(const Dialect &dialect, std::string_view operation,
                                        Type operand, Type result) {
  std::vector<Helper> candidates = dialect.helpers;
  candidates.insert(candidates.end(), portable_helpers.begin(), portable_helpers.end());
  const auto helper = std::ranges::find_if(candidates, [&](const Helper &each) {
    return each.operation == operation && each.accepts(operand, result);
  });
  if (helper == candidates.end()) return std::nullopt;
  std::string name = helper_name(operation, operand, result);
  const std::string_view qualifiers = std::ranges::count(helper->body, ';') > most_short_statements
                                          ? dialect.subroutine_qualifiers
                                          : dialect.function_qualifiers;
  if (!used_.contains(name))
    used_[name] = {helper->comment, instantiate(*helper, dialect, name, operand, result),
                   qualifiers};
  if (used_[name].qualifiers != qualifiers) used_[name].is_shared = true;
  return name;
}

void Helpers::define(const Dialect &dialect, const std::string &name, std::string_view comment,
                     std::string text) {
  used_[name] = {comment, std::move(text), dialect.function_qualifiers};
}

std::string Helpers::definitions(std::string_view shared_qualifiers) const {
  std::string text;
  for (const auto &[name, definition] : used_) {
    if (!definition.comment.empty()) text += fmt::format("// {}\n", definition.comment);
    text += fmt::format("{} {}\n", definition.is_shared ? shared_qualifiers : definition.qualifiers,
                        definition.text);
  }
  return text;
}

}  // namespace sluice
