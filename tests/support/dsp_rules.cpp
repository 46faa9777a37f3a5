#include "tests/support/dsp_rules.h"

#include <algorithm>

#include "driver/files.h"
#include "tests/support/folders.h"

namespace sluice::testing {
namespace {

constexpr std::string_view start_of_lay_out = "  size_t bytes = sl_hvx_table_bytes(source);";
constexpr std::string_view start_of_launch = "  enum { margin = SL_HVX_LINE_MARGIN };";
constexpr std::string_view loan = R"(
  the_vtcm.start = (uintptr_t)lent_vtcm;
  the_vtcm.bytes = sizeof lent_vtcm;
  if (ctx->extension == NULL) SL_TRY(sl_hvx_use_vtcm(ctx, lent_vtcm, sizeof lent_vtcm));
)";

}  // namespace

std::vector<GeneratedFile> under_dsp_rules(std::vector<GeneratedFile> files, bool lends_vtcm) {
  std::string &runtime = std::ranges::find(files, "sluice_hvx.h", &GeneratedFile::name)->text;
  // If the runtime no longer has that line, `insert` throws.
  if (lends_vtcm) {
    for (const std::string_view line : {start_of_lay_out, start_of_launch})
      runtime.insert(runtime.find(line), loan);
    runtime.insert(0, "__attribute__((weak)) _Alignas(128) char lent_vtcm[256 << 10];\n");
  }
  runtime.insert(0, read_file(project_file("tests/callers/hexagon/dsp_rules.h")));
  return files;
}

bool can_use_vtcm(const std::vector<GeneratedFile> &files) {
  return files[0].text.find("SL_FOR_VGATHER") != std::string::npos ||
         files[0].text.find("sl_hvx_cover") != std::string::npos;
}

}  // namespace sluice::testing
