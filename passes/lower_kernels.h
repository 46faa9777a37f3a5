// Hands each kernel's plan to its target.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// The kernels still have the language's arithmetic.
Module lower_kernels(const Planned &planned, const Target &target);

}  // namespace sluice
