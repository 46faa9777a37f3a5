#include "emit/bindings/fortran_text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>
#include <regex>

namespace sluice {
namespace {

constexpr size_t longest_name = 63;
constexpr size_t line_width = 100;

constexpr const char *intrinsics =
    "abs achar acos acosh adjustl adjustr aimag aint all allocated anint any asin asinh "
    "associated atan atan2 atanh bessel_j0 bessel_j1 bessel_jn bessel_y0 bessel_y1 bessel_yn bge "
    "bgt bit_size ble blt btest ceiling char cmplx command_argument_count conjg cos cosh coshape "
    "count cpu_time cshift date_and_time dble digits dim dot_product dprod dshiftl dshiftr "
    "eoshift epsilon erf erfc erfc_scaled exp exponent extends_type_of failed_images findloc "
    "float floor fraction gamma get_team huge hypot iachar iall iand iany ibclr ibits ibset ichar "
    "ieor image_index image_status index int ior iparity is_contiguous is_iostat_end "
    "is_iostat_eor ishft ishftc kind lbound lcobound leadz len len_trim lge lgt lle llt log log10 "
    "log_gamma logical maskl maskr matmul max maxexponent maxloc maxval merge merge_bits min "
    "minexponent minloc minval mod modulo move_alloc mvbits nearest new_line nint norm2 not null "
    "num_images out_of_range pack parity popcnt poppar precision present product radix "
    "random_number random_seed range rank real reduce repeat reshape rrspacing same_type_as scale "
    "scan selected_char_kind selected_int_kind selected_real_kind set_exponent shape shifta "
    "shiftl shiftr sign sin sinh size spacing spread sqrt stopped_images storage_size sum "
    "system_clock tan tanh team_number this_image tiny trailz transfer transpose trim ubound "
    "ucobound unpack verify";

}  // namespace

std::string FortranNames::claim(const std::string &wanted) {
  const bool is_reserved =
      !llvm::isAlpha(wanted[0]) || llvm::StringRef(wanted).starts_with_insensitive("sl_");
  const std::string base =
      is_reserved ? "user_" + llvm::StringRef(wanted).ltrim('_').str() : wanted;
  for (int attempt = 1;; attempt++) {
    const std::string suffix = attempt == 1 ? "" : "_" + std::to_string(attempt);
    std::string name = base.substr(0, longest_name - suffix.size()) + suffix;
    if (taken_.insert(llvm::StringRef(name).lower()).second) return name;
  }
}

std::string FortranNames::claim_for_function(const std::string &wanted) {
  static const llvm::StringSet<> hidden(llvm::split(intrinsics, ' '));
  return claim(hidden.contains(llvm::StringRef(wanted).lower()) ? wanted + "_" : wanted);
}

std::string fortran_statement(size_t depth, std::string_view text) {
  std::string lines;
  std::string start(2 * depth, ' ');
  while (start.size() + text.size() > line_width) {
    const size_t room = line_width - start.size() - 2;
    const size_t space = text.rfind(' ', room);
    // With an & on both sides, a line may end inside a name or a string.
    const bool splits_word = space == std::string_view::npos;
    lines.append(start).append(text.substr(0, splits_word ? room : space + 1)).append("&\n");
    text.remove_prefix(splits_word ? room : space + 1);
    start = std::string(2 * depth + 4, ' ') + (splits_word ? "&" : "");
  }
  return lines.append(start).append(text).append("\n");
}

std::string fortran_comment(size_t depth, const Comment &lines) {
  // Many builds put Fortran through the C preprocessor, to which these would mean something.
  static const std::regex comment_opener(R"(/\*)");
  std::string text;
  for (std::string line : lines) {
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
    const std::string kept = llvm::StringRef("! " + line).rtrim().str();
    text.append(2 * depth, ' ').append(std::regex_replace(kept, comment_opener, "/ *"));
    text += kept.ends_with('\\') ? " !\n" : "\n";
  }
  return text;
}

}  // namespace sluice
