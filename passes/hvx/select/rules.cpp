#include "passes/hvx/select/rules.h"

#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

namespace sluice::hvx {
namespace {

/// The types in a part of a name, such as "WubRb".
std::vector<Type> types_in(llvm::StringRef part) {
  std::vector<Type> types;
  for (size_t i = 1; i < part.size(); i++) {
    const size_t width = llvm::StringRef("bhw").find(part[i]);
    if (width != llvm::StringRef::npos)
      types.push_back(integer_type(1 << width, part[i - 1] != 'u'));
  }
  return types;
}

/// The result, the operation, the operands, and then any options.
llvm::SmallVector<llvm::StringRef> parts_of(llvm::StringRef name) {
  llvm::SmallVector<llvm::StringRef> parts;
  name.split(parts, '_');
  return parts;
}

}  // namespace

Rule::Rule(Form computes, std::string name)
    : form(computes),
      instruction(std::move(name)),
      result(types_in(parts_of(instruction)[0])[0]),
      first(types_in(parts_of(instruction)[2]).front()),
      last(types_in(parts_of(instruction)[2]).back()) {}

std::string Rule::accumulating() const {
  const auto parts = parts_of(instruction);
  return fmt::format("{0}_{1}acc_{0}{2}", parts[0].str(), parts[1].str(), parts[2].str());
}

const std::vector<Rule> &rules() {
  static const std::vector<Rule> table{
      {Form::Min, "Vub_vmin_VubVub"},
      {Form::Min, "Vb_vmin_VbVb"},
      {Form::Min, "Vuh_vmin_VuhVuh"},
      {Form::Min, "Vh_vmin_VhVh"},
      {Form::Min, "Vw_vmin_VwVw"},
      {Form::Max, "Vub_vmax_VubVub"},
      {Form::Max, "Vb_vmax_VbVb"},
      {Form::Max, "Vuh_vmax_VuhVuh"},
      {Form::Max, "Vh_vmax_VhVh"},
      {Form::Max, "Vw_vmax_VwVw"},
      {Form::Abs, "Vb_vabs_Vb"},
      {Form::Abs, "Vh_vabs_Vh"},
      {Form::Abs, "Vw_vabs_Vw"},
      {Form::AbsDiff, "Vub_vabsdiff_VubVub"},
      {Form::AbsDiff, "Vuh_vabsdiff_VuhVuh"},
      {Form::AbsDiff, "Vuh_vabsdiff_VhVh"},
      {Form::AbsDiff, "Vuw_vabsdiff_VwVw"},
      {Form::Popcount, "Vh_vpopcount_Vh"},
      {Form::Clz, "Vuw_vcl0_Vuw"},
      {Form::ShiftRight, "Vub_vlsr_VubR"},
      {Form::ShiftRight, "Vuh_vlsr_VuhR"},
      {Form::ShiftRight, "Vh_vasr_VhR"},
      {Form::ShiftRight, "Vuw_vlsr_VuwR"},
      {Form::ShiftRight, "Vw_vasr_VwR"},
      {Form::ShiftRightByLane, "Vh_vasr_VhVh"},
      {Form::ShiftRightByLane, "Vw_vasr_VwVw"},
      {Form::ShiftLeftByLane, "Vh_vasl_VhVh"},
      {Form::ShiftLeftByLane, "Vw_vasl_VwVw"},
      {Form::Average, "Vub_vavg_VubVub"},
      {Form::Average, "Vb_vavg_VbVb"},
      {Form::Average, "Vuh_vavg_VuhVuh"},
      {Form::Average, "Vh_vavg_VhVh"},
      {Form::Average, "Vuw_vavg_VuwVuw"},
      {Form::Average, "Vw_vavg_VwVw"},
      {Form::RoundedAverage, "Vub_vavg_VubVub_rnd"},
      {Form::RoundedAverage, "Vb_vavg_VbVb_rnd"},
      {Form::RoundedAverage, "Vuh_vavg_VuhVuh_rnd"},
      {Form::RoundedAverage, "Vh_vavg_VhVh_rnd"},
      {Form::RoundedAverage, "Vuw_vavg_VuwVuw_rnd"},
      {Form::RoundedAverage, "Vw_vavg_VwVw_rnd"},
      {Form::HalfDifference, "Vb_vnavg_VubVub"},
      {Form::HalfDifference, "Vb_vnavg_VbVb"},
      {Form::HalfDifference, "Vh_vnavg_VhVh"},
      {Form::HalfDifference, "Vw_vnavg_VwVw"},
      {Form::SaturatingAdd, "Vub_vadd_VubVub_sat"},
      {Form::SaturatingAdd, "Vb_vadd_VbVb_sat"},
      {Form::SaturatingAdd, "Vuh_vadd_VuhVuh_sat"},
      {Form::SaturatingAdd, "Vh_vadd_VhVh_sat"},
      {Form::SaturatingAdd, "Vuw_vadd_VuwVuw_sat"},
      {Form::SaturatingAdd, "Vw_vadd_VwVw_sat"},
      {Form::SaturatingSubtract, "Vub_vsub_VubVub_sat"},
      {Form::SaturatingSubtract, "Vb_vsub_VbVb_sat"},
      {Form::SaturatingSubtract, "Vuh_vsub_VuhVuh_sat"},
      {Form::SaturatingSubtract, "Vh_vsub_VhVh_sat"},
      {Form::SaturatingSubtract, "Vuw_vsub_VuwVuw_sat"},
      {Form::SaturatingSubtract, "Vw_vsub_VwVw_sat"},
      {Form::FractionalProduct, "Vh_vmpy_VhVh_s1_rnd_sat"},

      {Form::Saturate, "Vub_vsat_VhVh"},
      {Form::Saturate, "Vuh_vsat_VuwVuw"},
      {Form::Saturate, "Vh_vsat_VwVw"},
      {Form::RoundHalf, "Vub_vround_VuhVuh_sat"},
      {Form::RoundHalf, "Vub_vround_VhVh_sat"},
      {Form::RoundHalf, "Vb_vround_VhVh_sat"},
      {Form::RoundHalf, "Vuh_vround_VuwVuw_sat"},
      {Form::RoundHalf, "Vuh_vround_VwVw_sat"},
      {Form::RoundHalf, "Vh_vround_VwVw_sat"},
      {Form::ShiftSaturate, "Vub_vasr_VuhVuhR_sat"},
      {Form::ShiftSaturate, "Vub_vasr_VhVhR_sat"},
      {Form::ShiftSaturate, "Vb_vasr_VhVhR_sat"},
      {Form::ShiftSaturate, "Vuh_vasr_VuwVuwR_sat"},
      {Form::ShiftSaturate, "Vuh_vasr_VwVwR_sat"},
      {Form::ShiftSaturate, "Vh_vasr_VwVwR_sat"},
      {Form::RoundShiftSaturate, "Vub_vasr_VuhVuhR_rnd_sat"},
      {Form::RoundShiftSaturate, "Vub_vasr_VhVhR_rnd_sat"},
      {Form::RoundShiftSaturate, "Vb_vasr_VhVhR_rnd_sat"},
      {Form::RoundShiftSaturate, "Vuh_vasr_VuwVuwR_rnd_sat"},
      {Form::RoundShiftSaturate, "Vuh_vasr_VwVwR_rnd_sat"},
      {Form::RoundShiftSaturate, "Vh_vasr_VwVwR_rnd_sat"},

      {Form::FourNeighbours, "Vw_vrmpy_VubRb"},
      {Form::FourNeighbours, "Vuw_vrmpy_VubRub"},
      {Form::ThreeNeighbours, "Wh_vtmpy_WubRb"},
      {Form::ThreeNeighbours, "Wh_vtmpy_WbRb"},
      {Form::ThreeNeighbours, "Ww_vtmpy_WhRb"},
      {Form::Difference, "Wh_vsub_VubVub"},
      {Form::Difference, "Ww_vsub_VuhVuh"},
      {Form::Difference, "Ww_vsub_VhVh"},
      {Form::Sum, "Wh_vadd_VubVub"},
      {Form::Sum, "Ww_vadd_VuhVuh"},
      {Form::Sum, "Ww_vadd_VhVh"},
      {Form::TwoNeighbours, "Vh_vdmpy_VubRb"},
      {Form::TwoNeighbours, "Vw_vdmpy_VhRb"},
      {Form::TwoTerms, "Wh_vmpa_WubRb"},
      {Form::TwoTerms, "Wh_vmpa_WubRub"},
      {Form::TwoTerms, "Ww_vmpa_WhRb"},
      {Form::TwoTerms, "Ww_vmpa_WuhRb"},
      {Form::OneTerm, "Wh_vmpy_VubRb"},
      {Form::OneTerm, "Wuh_vmpy_VubRub"},
      {Form::OneTerm, "Ww_vmpy_VhRh"},
      {Form::OneTerm, "Wuw_vmpy_VuhRuh"},
      {Form::Product, "Wuh_vmpy_VubVub"},
      {Form::Product, "Wh_vmpy_VubVb"},
      {Form::Product, "Wh_vmpy_VbVb"},
      {Form::Product, "Wuw_vmpy_VuhVuh"},
      {Form::Product, "Ww_vmpy_VhVuh"},
      {Form::Product, "Ww_vmpy_VhVh"},

      {Form::OneTerm, "Vh_vmpyi_VhRb"},
      {Form::OneTerm, "Vw_vmpyi_VwRb"},
      {Form::Shifted, "Vh_vasl_VhR"},
      {Form::Shifted, "Vw_vasl_VwR"},
      {Form::OneTerm, "Vw_vmpyi_VwRh"},
      {Form::Product, "Vh_vmpyi_VhVh"},
      {Form::Product, "Vw_vmpyie_VwVuh"},
  };
  return table;
}

}  // namespace sluice::hvx
