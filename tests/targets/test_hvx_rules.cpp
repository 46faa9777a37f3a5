// Each rule of HVX instruction selection: that it is chosen, and its values at the edges.
#include <fmt/format.h>

#include <random>
#include <regex>

#include "passes/hvx/select/rules.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

/// `value` is of the unsigned inputs a and b and the signed s and t. a1 is the element after a.
struct Case {
  std::string instruction;
  std::string type;
  std::string value;
};

std::vector<Case> cases_of_bytes() {
  return {{"Vub_vmin_VubVub", "u8", "min(a, b)"},
          {"Vb_vmin_VbVb", "i8", "min(s, t)"},
          {"Vub_vmax_VubVub", "u8", "max(a, b)"},
          {"Vb_vmax_VbVb", "i8", "max(s, t)"},
          {"Vb_vabs_Vb", "u8", "abs(s)"},
          {"Vub_vabsdiff_VubVub", "u8", "abs(a - b)"},
          {"Vub_vlsr_VubR", "u8", "a >> 3"},
          {"Vub_vavg_VubVub", "u8", "(a + b) / 2"},
          {"Vb_vavg_VbVb", "i8", "(s + t) >> 1"},
          {"Vub_vavg_VubVub_rnd", "u8", "(a + b + 1) >> 1"},
          {"Vb_vavg_VbVb_rnd", "i8", "(s + t + 1) >> 1"},
          {"Vb_vnavg_VubVub", "i8", "(a - b) >> 1"},
          {"Vb_vnavg_VbVb", "i8", "(s - t) >> 1"},
          {"Vub_vadd_VubVub_sat", "u8", "min(a + b, 255)"},
          {"Vb_vadd_VbVb_sat", "i8", "sat_i8(s + t)"},
          {"Vub_vsub_VubVub_sat", "u8", "max(a - b, 0)"},
          {"Vb_vsub_VbVb_sat", "i8", "sat_i8(s - t)"},
          {"Vub_vsat_VhVh", "u8", "sat_u8(3 * a - 2 * b)"},
          {"Vub_vround_VuhVuh_sat", "u8", "sat_u8((a * b + a + 128) >> 8)"},
          {"Vub_vround_VhVh_sat", "u8", "sat_u8((a * t + 128) >> 8)"},
          {"Vb_vround_VhVh_sat", "i8", "sat_i8((s * t + 128) >> 8)"},
          {"Vub_vasr_VuhVuhR_sat", "u8", "sat_u8(a * b >> 7)"},
          {"Vub_vasr_VhVhR_sat", "u8", "sat_u8(a * t >> 3)"},
          {"Vb_vasr_VhVhR_sat", "i8", "sat_i8(s * t >> 5)"},
          {"Vub_vasr_VuhVuhR_rnd_sat", "u8", "sat_u8((a * b + 32) >> 6)"},
          {"Vub_vasr_VhVhR_rnd_sat", "u8", "sat_u8((a * t + 8) >> 4)"},
          {"Vb_vasr_VhVhR_rnd_sat", "i8", "sat_i8((s * t + 64) >> 7)"},
          {"Vw_vrmpy_VubRb", "i32", "127 * a - 128 * a1 + 120 * a2 + 99 * a3"},
          {"Vuw_vrmpy_VubRub", "i32", "255 * a + 254 * a1 + 129 * a2 + 200 * a3"},
          {"Wh_vtmpy_WubRb", "i16", "127 * a - 128 * a1 + a2"},
          {"Wh_vtmpy_WbRb", "i16", "127 * s - 127 * s1 + s2"},
          {"Wh_vsub_VubVub", "i16", "a - b"},
          {"Wh_vadd_VubVub", "i16", "a + b"},
          {"Vh_vdmpy_VubRb", "i16", "127 * a - 128 * a1"},
          {"Wh_vmpa_WubRb", "i16", "127 * a - 128 * b"},
          {"Wh_vmpa_WubRub", "u16", "255 * a + 2 * b"},
          {"Wh_vmpy_VubRb", "i16", "-128 * a"},
          {"Wuh_vmpy_VubRub", "u16", "255 * a"},
          {"Wuh_vmpy_VubVub", "u16", "a * b"},
          {"Wh_vmpy_VubVb", "i16", "a * t"},
          {"Wh_vmpy_VbVb", "i16", "s * t"},
          // Weights that are split to stay in halfwords, and a division that is a product.
          {"Vb_vshuffo_VbVb", "u8", "sat_u8((298 * (a - 16) + 409 * (b - 128) + 128) >> 8)"},
          {"Wuw_vmpy_VuhRuh", "u8", "(a * b + 127) / 255"}};
}

std::vector<Case> cases_of_halfwords() {
  return {{"Vuh_vmin_VuhVuh", "u16", "min(a, b)"},
          {"Vh_vmin_VhVh", "i16", "min(s, t)"},
          {"Vuh_vmax_VuhVuh", "u16", "max(a, b)"},
          {"Vh_vmax_VhVh", "i16", "max(s, t)"},
          {"Vh_vabs_Vh", "u16", "abs(s)"},
          {"Vuh_vabsdiff_VuhVuh", "u16", "absdiff(a, b)"},
          {"Vuh_vabsdiff_VhVh", "u16", "abs(s - t)"},
          {"Vh_vpopcount_Vh", "u16", "popcount(a)"},
          {"Vuh_vlsr_VuhR", "u16", "a >> 15"},
          {"Vh_vasr_VhR", "i16", "s >> 20"},
          {"Vh_vasr_VhVh", "i16", "s >> (b & 15)"},
          {"Vh_vasl_VhVh", "i16", "s << (b & 15)"},
          {"Vuh_vavg_VuhVuh", "u16", "(a + b) >> 1"},
          {"Vh_vavg_VhVh", "i16", "(s + t) / 2"},
          {"Vuh_vavg_VuhVuh_rnd", "u16", "(a + b + 1) >> 1"},
          {"Vh_vavg_VhVh_rnd", "i16", "(s + t + 1) >> 1"},
          {"Vh_vnavg_VhVh", "i16", "(s - t) >> 1"},
          {"Vuh_vadd_VuhVuh_sat", "u16", "sat_u16(a + b)"},
          {"Vh_vadd_VhVh_sat", "i16", "clamp(s + t, -32768, 32767)"},
          {"Vuh_vsub_VuhVuh_sat", "u16", "sat_u16(a - b)"},
          {"Vh_vsub_VhVh_sat", "i16", "sat_i16(s - t)"},
          {"Vh_vmpy_VhVh_s1_rnd_sat", "i16", "sat_i16((s * t + 16384) >> 15)"},
          {"Vuh_vsat_VuwVuw", "u16", "sat_u16(u32(a) * b)"},
          {"Vh_vsat_VwVw", "i16", "sat_i16(s * t)"},
          {"Vuh_vround_VuwVuw_sat", "u16", "sat_u16((u32(a) * b + 32768) >> 16)"},
          {"Vuh_vround_VwVw_sat", "u16", "sat_u16((s * t + 32768) >> 16)"},
          {"Vh_vround_VwVw_sat", "i16", "sat_i16((s * b + 32768) >> 16)"},
          {"Vuh_vasr_VuwVuwR_sat", "u16", "sat_u16(u32(a) * b >> 15)"},
          {"Vuh_vasr_VwVwR_sat", "u16", "sat_u16(s * b >> 9)"},
          {"Vh_vasr_VwVwR_sat", "i16", "sat_i16(s * t >> 12)"},
          {"Vuh_vasr_VuwVuwR_rnd_sat", "u16", "sat_u16((u32(a) * b + 16384) >> 15)"},
          {"Vuh_vasr_VwVwR_rnd_sat", "u16", "sat_u16((s * t + 2) >> 2)"},
          {"Vh_vasr_VwVwR_rnd_sat", "i16", "sat_i16((s * t + 2048) >> 12)"},
          {"Ww_vtmpy_WhRb", "i32", "127 * s - 128 * s1 + s2"},
          {"Ww_vsub_VuhVuh", "i32", "a - b"},
          {"Ww_vsub_VhVh", "i32", "s - t"},
          {"Ww_vadd_VuhVuh", "i32", "a + b"},
          {"Ww_vadd_VhVh", "i32", "s + t"},
          {"Vw_vdmpy_VhRb", "i32", "127 * s - 128 * s1"},
          {"Ww_vmpa_WhRb", "i32", "127 * s - 128 * t"},
          {"Ww_vmpa_WuhRb", "i32", "127 * a - 128 * b"},
          {"Ww_vmpy_VhRh", "i32", "-32768 * s"},
          {"Wuw_vmpy_VuhRuh", "u32", "65535 * u32(a)"},
          {"Wuw_vmpy_VuhVuh", "u32", "u32(a) * b"},
          {"Ww_vmpy_VhVuh", "i32", "s * b"},
          {"Ww_vmpy_VhVh", "i32", "s * t"},
          {"Vh_vmpyi_VhRb", "i16", "-127 * s"},
          {"Vh_vasl_VhR", "i16", "s << 9"},
          {"Vh_vmpyi_VhVh", "i16", "s * t"}};
}

std::vector<Case> cases_of_words() {
  return {{"Vw_vmin_VwVw", "i32", "min(s, t)"},
          {"Vw_vmax_VwVw", "i32", "max(s, t)"},
          {"Vw_vabs_Vw", "i32", "abs(s)"},
          {"Vuw_vabsdiff_VwVw", "u32", "absdiff(s, t)"},
          {"Vuw_vcl0_Vuw", "u32", "clz(a)"},
          {"Vuw_vlsr_VuwR", "u32", "a >> 31"},
          {"Vw_vasr_VwR", "i32", "s >> 7"},
          {"Vw_vasr_VwVw", "i32", "s >> t"},
          {"Vw_vasl_VwVw", "i32", "s << t"},
          {"Vuw_vavg_VuwVuw", "u32", "(i64(a) + i64(b)) >> 1"},
          {"Vw_vavg_VwVw", "i32", "(i64(s) + t) >> 1"},
          {"Vuw_vavg_VuwVuw_rnd", "u32", "(i64(a) + i64(b) + 1) >> 1"},
          {"Vw_vavg_VwVw_rnd", "i32", "(i64(s) + t + 1) >> 1"},
          {"Vw_vnavg_VwVw", "i32", "(i64(s) - t) >> 1"},
          {"Vuw_vadd_VuwVuw_sat", "u32", "sat_u32(i64(a) + i64(b))"},
          {"Vw_vadd_VwVw_sat", "i32", "sat_i32(i64(s) + t)"},
          {"Vuw_vsub_VuwVuw_sat", "u32", "sat_u32(i64(a) - i64(b))"},
          {"Vw_vsub_VwVw_sat", "i32", "sat_i32(i64(s) - t)"},
          {"Vw_vmpyi_VwRb", "i32", "-127 * s"},
          {"Vw_vasl_VwR", "i32", "s << 20"},
          {"Vw_vmpyi_VwRh", "i32", "-32767 * s"},
          {"Vw_vmpyie_VwVuh", "i32", "s * i32(b >> 16)"},
          {"Vw_vmpyieo_VhVh", "i32", "s * t"},
          {"W_vmpye_VwVuh", "i32", "s / 7 + i32(a % 1000)"}};
}

Compilation pipeline_of(const std::vector<Case> &cases, int bits) {
  std::string parameters =
      fmt::format("a: u{0}[N] border wrap, b: u{0}[N], s: i{0}[N] border wrap, t: i{0}[N]", bits);
  std::string body;
  for (const Case &each : cases) {
    const std::string value =
        std::regex_replace(std::regex_replace(each.value, std::regex(R"(\b([abst])\b)"), "$1[i]"),
                           std::regex(R"(\b([as])(\d)\b)"), "$1[i + $2]");
    parameters += fmt::format(", out {}: {}[N]", each.instruction, each.type);
    body += fmt::format("{}[i] = {}({});\n", each.instruction, each.type, value);
  }
  return compile_text(fmt::format("pipeline p({}) {{\n{}}}", parameters, body));
}

/// Every pair of values next to a power of two, and then such values in random order.
Call call_at_edges(const Pipeline &pipeline, int bytes) {
  std::vector<Int128> edges;
  for (int bit = 0; bit < 8 * bytes; bit += bit % 8 < 2 || bit % 8 > 5 ? 1 : 4) {
    for (const int nudge : {-1, 0, 1})
      edges.insert(edges.end(), {(Int128{1} << bit) + nudge, nudge - (Int128{1} << bit)});
  }
  const size_t pairs = edges.size() * edges.size();
  std::mt19937_64 random(static_cast<uint64_t>(bytes));
  const auto input = [&](bool is_signed, size_t period) {
    Tensor tensor(integer_type(bytes, is_signed), {static_cast<int64_t>(pairs) + 2000});
    for (size_t i = 0; i < pairs + 2000; i++)
      tensor.set(static_cast<int64_t>(i),
                 scalar_from_integer(tensor.type,
                                     edges[(i < pairs ? i / period : random()) % edges.size()]));
    return tensor;
  };
  return make_call(pipeline, {{"a", input(false, 1)},
                              {"b", input(false, edges.size())},
                              {"s", input(true, 1)},
                              {"t", input(true, edges.size())}});
}

void check_cases(const std::vector<Case> &cases, int bytes) {
  const Compilation all = pipeline_of(cases, 8 * bytes);
  const Generated generated(all, "hvx");
  for (const Case &each : cases) {
    INFO(each.instruction, " for ", each.value);
    const std::string call = "Q6_" + each.instruction + "(";
    CHECK(has(Generated(pipeline_of({each}, 8 * bytes), "hvx").files[0].text, call));
    CHECK(has(generated.files[0].text, call));
  }
  Runner runner = generated.build();
  CHECK(difference_in(all, runner, {call_at_edges(all.pipeline(), bytes)}) == "");
}

}  // namespace

TEST_CASE("HVX rules for bytes are chosen and exact") { check_cases(cases_of_bytes(), 1); }
TEST_CASE("HVX rules for halfwords are chosen and exact") { check_cases(cases_of_halfwords(), 2); }
TEST_CASE("HVX rules for words are chosen and exact") { check_cases(cases_of_words(), 4); }

TEST_CASE("every HVX rule has a case") {
  std::set<std::string> tested;
  for (const auto &cases : {cases_of_bytes(), cases_of_halfwords(), cases_of_words()}) {
    for (const Case &each : cases) tested.insert(each.instruction);
  }
  for (const hvx::Rule &rule : hvx::rules())
    CHECK_MESSAGE(tested.contains(rule.instruction), rule.instruction);
}

TEST_CASE("HVX widens and narrows with no shuffle between") {
  const std::string code =
      Generated(pipeline_of({{"d", "u8", "sat_u8((a * b * 300 + t * a1) >> 12)"}}, 8), "hvx")
          .files[0]
          .text;
  REQUIRE(has(code, "Q6_Vh_vasr_VwVwR_sat"));
  CHECK_FALSE(has(code, "vshuff"));
  CHECK_FALSE(has(code, "vdeal"));
}

}  // namespace sluice::testing
