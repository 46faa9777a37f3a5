#include "frontend/builder.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "frontend/entry_values.h"
#include "ir/plan.h"
#include "ir/print.h"
#include "ir/value_ranges.h"

namespace sluice {

Expr located_read(const Program &program, ArrayId id, Exprs indices, Op op, const Span &span) {
  return make(
      {.op = op, .type = program[id].type, .args = std::move(indices), .array = id, .span = span});
}

Body Builder::collect(const Expr &condition, const std::function<void()> &work) {
  Body collected;
  const llvm::SaveAndRestore inner(body, &collected);
  conditions_.push_back(condition);
  const auto leave = llvm::make_scope_exit([&] { conditions_.pop_back(); });
  work();
  return collected;
}

void Builder::emit(decltype(Instruction::kind) kind, const Comment &comment) {
  body->push_back({std::move(kind), span, comment, calls});
}

ArrayId Builder::define(Array array) {
  const ArrayId id = program.add(std::move(array));
  emit(Define{id});
  return id;
}

ArrayId Builder::define_zero(Array version) {
  version.indices = implicit_indices(version.shape.size());
  version.definition = integer(0, version.type);
  return define(std::move(version));
}

ArrayId Builder::define_copy(Array version, ArrayId from) {
  version.indices = implicit_indices(version.shape.size());
  version.definition = located_read(program, from, values_of(version.indices), Op::Read, span);
  return define(std::move(version));
}

ArrayId Builder::adopt(Array version, ArrayId result) {
  const auto bars = [&](const Instruction &instruction) {
    const auto *define = instruction.as<Define>();
    return define == nullptr || define->array == result ||
           effects_of(program, {}, instruction).reads.contains(result);
  };
  const auto last = std::find_if(body->rbegin(), body->rend(), bars);
  Array &stage = program[result];
  const bool is_unread =
      last != body->rend() && last->as<Define>() != nullptr && last->as<Define>()->array == result;
  if (!is_unread || stage.kind != Array::Kind::Stage || !stage.reason_to_store.empty()) {
    const bool is_alike = equal(stage.shape, version.shape) && stage.borders == version.borders &&
                          stage.name == version.name;
    const bool stays_shapeless = version.shape.empty() && stage.rank() > 0;
    return is_alike || stays_shapeless ? result : define_copy(std::move(version), result);
  }
  if (stage.is_shapeless() && !version.shape.empty()) {
    const std::vector<Var> unbounded = stage.indices;
    for (Var &index : stage.indices) index = make_var(index->name, Type::I32, {0, max_extent - 1});
    stage.definition = substitute(stage.definition, unbounded, values_of(stage.indices));
  }
  stage.name = version.name;
  stage.shape = version.shape;
  stage.borders = version.borders;
  stage.comment.insert(stage.comment.begin(), version.comment.begin(), version.comment.end());
  return result;
}

ArrayId Builder::define_scalar(const std::string &name, const Expr &value) {
  return define({.name = name, .type = value->type, .definition = value, .span = span});
}

Array Builder::next_version(ArrayId id, Array::Kind kind) const {
  const Array &last = program[id];
  return {.kind = kind,
          .name = last.name,
          .type = last.type,
          .shape = last.shape,
          .borders = last.borders,
          .span = span};
}

void Builder::require(const Expr &condition, const std::string &message, const Span &place) {
  if (is_integer_value(condition, 1)) return;
  Exprs alternatives;
  for (const Expr &enclosing : conditions_) {
    const Expr known = enclosing ? as_entry_value(program, enclosing) : nullptr;
    if (!known || is_integer_value(known, 1)) continue;
    if (is_integer_value(known, 0)) return;
    alternatives.push_back(negation_of(known));
  }
  alternatives.push_back(condition);
  const Expr excused = join(Op::Or, alternatives);
  if (std::ranges::none_of(pipeline.checks, [&](const Check &check) {
        return equal(check.condition, condition) || equal(check.condition, excused);
      }))
    pipeline.checks.push_back({excused, message, place});
}

void Builder::require_extents(const Exprs &shape, const std::string &name, const Span &place) {
  for (const Expr &extent : shape) {
    // A parameter's extent is compared with its buffer's, which is in range. A member has no
    // buffer.
    const auto is_compared = [&](const Parameter &parameter) {
      return !parameter.record && std::ranges::any_of(parameter.shape, [&](const Expr &known) {
        return equal(known, extent);
      });
    };
    if (std::ranges::any_of(pipeline.parameters, is_compared)) continue;
    const Range range = range_of_entry(extent);
    const std::string what = fmt::format("the extent {} of {}", describe(extent), name);
    if (range.lo < 0) require(make(Op::Ge, {extent, integer(0)}), what + " is negative", place);
    if (range.hi > max_extent)
      require(make(Op::Le, {extent, integer(max_extent)}), what + " is too large", place);
  }
}

void Builder::require_same_shape(const Exprs &a, const Exprs &b, const std::string &mismatch,
                                 const Span &place) {
  if (a.size() != b.size()) throw InputError(Code::ShapeMismatch, place, mismatch);
  for (const auto &[one, other] : llvm::zip(a, b)) {
    if (equal(one, other)) continue;
    const Expr agree = fold(make(Op::Eq, {one, other}));
    if (is_integer_value(agree, 0) && is_at_top_level())
      throw InputError(Code::ShapeMismatch, place, mismatch);
    require(agree, mismatch, place);
  }
}

}  // namespace sluice
