// What lies behind an expression's reads of other stages, before any of them is placed.
#pragma once

#include "ir/program.h"

namespace sluice {

/// Those of stages with more than one axis.
Exprs stage_reads_in(const Program &program, const Expr &root);

/// Whether a Reduce node has stencils of stages for each of its points. Unrolling it would repeat
/// them all.
bool has_stages_for_each(const Program &program, const Expr &reduction);

}  // namespace sluice
