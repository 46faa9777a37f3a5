// A float that only literals and integers lead to has no width of its own. It is built both as f32
// and as f64, and each use takes one.
#pragma once

#include "frontend/value.h"
#include "ir/program.h"

namespace sluice {

/// Whether `value` is such a float.
bool has_no_width(const Value &value);

/// What `operation` gives for `operands`, with its f64 form too if none of them fixes a width.
Value at_both_widths(std::vector<Value> operands,
                     llvm::function_ref<Value(std::vector<Value>)> operation);

/// The expression that a `let` with no declared type names. For a float with no width, it is the
/// f32 one, and only a use can be at fault if a literal is too large for that.
Expr named_form(const Value &value);

/// What a name for `value` stands for. `bind` gets each of its forms, and returns a use of the
/// name.
Value named(const Value &value, llvm::function_ref<Expr(const Expr &)> bind);

/// Takes out each of `forms` that nothing reads. They come in pairs, the f32 one first, and that
/// stays if neither is read.
void drop_unread_forms(const Program &program, Body &body,
                       const std::vector<std::pair<ArrayId, ArrayId>> &forms);

}  // namespace sluice
