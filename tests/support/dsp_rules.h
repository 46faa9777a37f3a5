// Puts generated hvx code under the rules of tests/callers/hexagon/dsp_rules.h.
#pragma once

#include "emit/emit.h"

namespace sluice::testing {

/// The code then stops where a DSP would raise an exception. With `lends_vtcm`, each context has
/// VTCM by the time that it lays out a table or launches a kernel.
std::vector<GeneratedFile> under_dsp_rules(std::vector<GeneratedFile> files,
                                           bool lends_vtcm = false);

/// Whether VTCM would change which instructions run.
bool can_use_vtcm(const std::vector<GeneratedFile> &files);

}  // namespace sluice::testing
