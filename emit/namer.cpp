// One list serves every target, so that a name is spelled alike in all of them.
#include "emit/namer.h"
#include "ir/names.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Support/Regex.h>

#include <algorithm>

namespace sluice {
namespace {

constexpr const char *reserved_words =
    // C and C++.
    "alignas alignof and and_eq asm auto bitand bitor case catch char class co_await co_return "
    "co_yield compl concept const_cast consteval constexpr constinit continue decltype default "
    "delete double dynamic_cast enum explicit export extern float friend goto inline int long "
    "mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires restrict short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw try typedef typeid typename typeof "
    "typeof_unqual union unsigned using virtual void volatile xor xor_eq "
    // What their headers define as macros.
    "errno stdin stdout stderr linux unix i386 assert offsetof math_errhandling "
    // OpenCL and CUDA.
    "kernel global local constant generic uniform pipe read_only write_only read_write complex "
    "imaginary vec_step dim3 threadIdx blockIdx blockDim gridDim warpSize "
    // The functions that generated code calls.
    "min max abs abs_diff barrier popcount clz isnan get_group_id get_local_id atomicAdd atomicMin "
    "atomicMax atomicCAS atomic_add atomic_min atomic_max atomic_cmpxchg atom_cmpxchg";

/// Families of types and functions.
constexpr const char *reserved_single_words =
    "^((u?(char|short|int|long|longlong)|float|double|half|quad|bool)(1|2|3|4|8|16)?|"
    "v(load|store).*|"
    "(fabs|fmin|fmax|floor|ceil|rint|trunc|r?sqrt|exp2?|log2?|pow|sin|cos|tanh?|atan2|fma)f?)$";
constexpr const char *reserved_compounds =
    "^([a-z0-9_]+_t$|convert_|as_(u?(char|short|int|long)|float|double|half)|v(load|store))";

constexpr const char *reserved_in_capitals =
    "^(NULL|EOF|BUFSIZ|FILE|NAN|INFINITY|MAXFLOAT|NZERO|HUGE_VAL.*|BYTE_ORDER|BIG_ENDIAN|"
    "LITTLE_ENDIAN|W(NOHANG|UNTRACED|STOPPED|EXITED|CONTINUED|NOWAIT)|"
    "(U?INT[A-Z0-9_]*|[SU]?CHAR|U?SHRT|U?L?LONG|S?SIZE|PTRDIFF|WCHAR|WINT|RAND|PATH|NAME|LINE|TMP|"
    "PIPE|IOV|TTY_NAME|HOST_NAME|FILENAME|FOPEN)_(MIN|MAX|BIT|WIDTH|C|BUF)|"
    "(FLT|DBL|LDBL|HALF|FP|CLK|CLOCK|CLOCKS|SEEK|EXIT|MATH)_[A-Z0-9_]+|"
    "M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_2|PI_4|1_PI|2_PI|2_SQRTPI|SQRT2|SQRT1_2)(_F|_H|f|l)?)$";

constexpr const char *reserved_prefixes =
    "^(_|sl_|SL_|Q6_|HVX_|HEXAGON_|CL_|cl_|cl[A-Z]|cuda[A-Z]|CUDA|CU_|SLUICE_)";

/// Functions of the C library and of CUDA that LLVM's own list lacks.
constexpr const char *more_library_names =
    "^(main|std|abort|exit|atexit|index|rindex|time|clock|difftime|div|ldiv|rand|srand|random|"
    "select|signal|raise|link|sync|pause|sleep|step|advance|bsearch|isinf|isfinite|signbit|tm|"
    "close|timezone|daylight|umin|umax|llmin|llmax|saturate|"
    "(s?random|rand|s?[dejlmn]?rand48|lgamma[fl]?|(local|gm|c|asc)time|strtok|strerror|qsort|"
    "(set|init)state|q?[ef]cvt)_r|(at_)?quick_exit|on_exit|timespec_get|"
    "clock_(gettime|settime|getres|adjtime|nanosleep)|timer_(create|delete|[gs]ettime)|"
    "([jy][01n]|[lt]?gamma|erfc?|erfc?inv|erfcx|r?hypot|r?norm|r?norm[34]d|normcdf|r?cbrt|nan|"
    "finite|drem|scalb|significand|nextafter|fdim|remainder|remquo|l?l?round|l?l?rint|sincos|"
    "sinpi|cospi|fadd|fsub|fmul|fdiv|canonicalize)[fl]?)$";

/// A match takes time in proportion to the whole pattern, so each name meets just one.
bool is_reserved_word(const std::string &name) {
  static const llvm::StringSet<> words(llvm::split(reserved_words, ' '));
  static const llvm::Regex single_words(reserved_single_words);
  static const llvm::Regex compounds(reserved_compounds);
  static const llvm::Regex capitals(reserved_in_capitals);
  if (llvm::isUpper(name[0])) return capitals.match(name);
  return words.contains(name) ||
         (llvm::StringRef(name).contains('_') ? compounds : single_words).match(name);
}

bool is_library_name(const std::string &name) {
  static const llvm::TargetLibraryInfoImpl library;
  static const llvm::Regex more(more_library_names);
  llvm::LibFunc function{};
  return library.getLibFunc(name, function) || more.match(name);
}

std::string legal_name(std::string name) {
  static const llvm::Regex prefixes(reserved_prefixes);
  std::ranges::replace(name, '.', '_');
  if (prefixes.match(name)) name = "user_" + llvm::StringRef(name).ltrim('_').str();
  if (!is_reserved_word(name)) return name;
  name += "_";
  return is_reserved_word(name) ? "user_" + name : name;
}

}  // namespace

Namer::Namer(const CCode &imported) : imported_(imported), reserved_(imported.visible_names) {
  for (const CDefinition &definition : imported.definitions) reserve(definition.name);
}

std::string Namer::claim(const std::string &wanted) {
  const bool is_file_scope = scopes_.size() == 1;
  const auto is_imported = [&](const std::string &name) {
    return reserved_.contains(name) || (is_file_scope && imported_.file_scope_names.contains(name));
  };
  std::string &known = legal_names_[wanted];
  if (known.empty()) known = legal_name(wanted);
  std::string base = known;
  if (is_imported(base) || (is_file_scope && is_library_name(base))) base += "_";

  const auto is_taken = [&](const std::string &name) {
    return is_imported(name) ||
           std::ranges::any_of(
               scopes_, [&](const std::set<std::string> &scope) { return scope.contains(name); });
  };
  // Within a loop or a branch, a namesake beside it is another value of the same kind.
  const bool has_twin = scopes_.size() > 2 && scopes_.back().contains(base);
  const std::string stem = llvm::StringRef(base).rtrim('_').str();
  std::string name = base;
  if (is_taken(name)) name = has_twin ? "other_" + stem : stem + "_value";
  for (size_t place = 2; is_taken(name); place++) name = ordinal(place) + "_" + stem;
  scopes_.back().insert(name);
  return name;
}

std::string to_identifier(const std::string &text) {
  std::string name = text.empty() || llvm::isDigit(text[0]) ? "pipe_" + text : text;
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
  return name;
}

}  // namespace sluice
