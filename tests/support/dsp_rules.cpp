#include "tests/support/dsp_rules.h"

#include <algorithm>

#include "driver/files.h"
#include "tests/support/folders.h"

namespace sluice::testing {
namespace {

constexpr std::string_view start_of_lay_out = "  size_t bytes = sl_hvx_table_bytes(source);";
constexpr std::string_view loan = R"(
  static _Alignas(128) char vtcm[256 << 10];
  the_vtcm.start = (uintptr_t)vtcm;
  the_vtcm.bytes = sizeof vtcm;
  if (ctx->extension == NULL) SL_TRY(sl_hvx_use_vtcm(ctx, vtcm, sizeof vtcm));
)";

}  // namespace

std::vector<GeneratedFile> under_dsp_rules(std::vector<GeneratedFile> files, bool lends_vtcm) {
  std::string &runtime = std::ranges::find(files, "sluice_hvx.h", &GeneratedFile::name)->text;
  // If the runtime no longer has that line, `insert` throws.
  if (lends_vtcm) runtime.insert(runtime.find(start_of_lay_out), loan);
  runtime.insert(0, read_file(project_file("tests/callers/hexagon/dsp_rules.h")));
  return files;
}

bool can_use_vtcm(const std::vector<GeneratedFile> &files) {
  return files[0].text.find("SL_FOR_VGATHER") != std::string::npos;
}

}  // namespace sluice::testing
