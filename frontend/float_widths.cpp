#include "frontend/float_widths.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/plan.h"

namespace sluice {
namespace {

std::optional<ArrayId> array_made_by(const Instruction &instruction) {
  if (const auto *define = instruction.as<Define>()) return define->array;
  if (const auto *cached = instruction.as<Cached>()) return cached->array;
  if (const auto *carry = instruction.as<Carry>()) return carry->to;
  return std::nullopt;
}

}  // namespace

bool has_no_width(const Value &value) {
  return value.typed ? value.wide != nullptr : value.is_real;
}

Value at_both_widths(std::vector<Value> operands,
                     llvm::function_ref<Value(std::vector<Value>)> operation) {
  const auto fixes_width = [](const Value &value) {
    return value.is_floating() && !has_no_width(value);
  };
  if (std::ranges::any_of(operands, fixes_width)) return operation(std::move(operands));
  std::vector<Value> narrow = operands;
  std::optional<Span> beyond_f32;
  for (Value &operand : narrow) {
    const std::optional<Span> literal = literal_beyond_f32(operand);
    if (!literal) continue;
    beyond_f32 = literal;
    operand = typed_value(named_form(operand), operand.span);
  }
  Value result = operation(beyond_f32 ? std::move(narrow) : operands);
  if (!result.typed || result.typed->type != Type::F32)
    return beyond_f32 ? operation(std::move(operands)) : result;
  for (Value &operand : operands) {
    if (!operand.is_bool()) operand = typed_value(with_type(operand, Type::F64), operand.span);
  }
  result.wide = operation(std::move(operands)).typed;
  result.beyond_f32 = beyond_f32;
  return result;
}

Expr named_form(const Value &value) {
  if (!literal_beyond_f32(value)) return stored_as(value, value.natural_type());
  return cast(Type::F32, with_type(value, Type::F64));
}

Value named(const Value &value, llvm::function_ref<Expr(const Expr &)> bind) {
  Value name = typed_value(bind(named_form(value)), value.span);
  if (has_no_width(value)) name.wide = bind(with_type(value, Type::F64));
  name.beyond_f32 = literal_beyond_f32(value);
  return name;
}

void drop_unread_forms(const Program &program, Body &body,
                       const std::vector<std::pair<ArrayId, ArrayId>> &forms) {
  std::map<ArrayId, std::set<ArrayId>> sources;
  for (const auto &[narrow, wide] : forms) sources[narrow] = sources[wide] = {};
  std::set<ArrayId> read;
  for_each_instruction(body, [&](const Instruction &instruction) {
    const std::optional<ArrayId> made = array_made_by(instruction);
    (made && sources.contains(*made) ? sources[*made] : read)
        .merge(effects_of(program, {}, instruction).reads);
  });
  for (const auto &[narrow, wide] : llvm::reverse(forms)) {
    if (!read.contains(wide)) read.insert(narrow);
    for (const ArrayId id : {narrow, wide}) {
      if (read.contains(id)) read.merge(sources[id]);
    }
  }
  for_each_body(body, [&](Body &each) {
    std::erase_if(each, [&](const Instruction &instruction) {
      const std::optional<ArrayId> made = array_made_by(instruction);
      return made && sources.contains(*made) && !read.contains(*made);
    });
  });
}

}  // namespace sluice
