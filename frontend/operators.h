// The types that operators and built-in functions take and give.
#pragma once

#include <string>

#include "frontend/value.h"

namespace sluice {

Value apply_operator(Op op, std::vector<Value> operands, const Span &span);

/// Whether `name` is a built-in function or a cast.
bool is_builtin(const std::string &name);
/// All of those but the types.
std::vector<std::string> builtin_names();
Value apply_builtin(const std::string &name, std::vector<Value> operands, const Span &span);

/// Throws unless `value` is of the kind named.
void require_bool(const Value &value);
void require_number(const Value &value);
void require_integer(const Value &value, std::string_view role);

}  // namespace sluice
