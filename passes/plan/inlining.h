// Puts a stage's definition in the steps that read it.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// What `read` gives at a point of `step`, computed from the stage's definition and border.
Expr stage_value(const Program &program, const Group &group, const Step &step, const Expr &read);

/// Replaces each distinct read of `stage` in `step` by a Let that is named after it.
void inline_stage(const Program &program, const Group &group, Step &step, ArrayId stage);
/// The same for a stage that has one distinct read, whose Let then goes before all else.
void hoist_stage(const Program &program, const Group &group, Step &step, ArrayId stage);

}  // namespace sluice
