// A tile that suits a large image would leave most threads idle on a narrow one, and most of the
// device on a small one.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// Fits the tile to the extents that are constant.
void fit_to_constants(Group &group);
/// Marks the loops over tiles that the host can fit to each call.
void leave_to_host(Group &group);
/// Has the host work those out.
void declare_fitted_extents(KernelBuilder &builder);

}  // namespace sluice
