// The `c` target, whose kernels work in the caller's memory.
#ifndef SLUICE_C_H
#define SLUICE_C_H

#include "sluice_internal/c_options.h"
// Each of these needs the last.
#include "sluice.h"
#include "sluice_internal/c_kernels.h"

#endif
