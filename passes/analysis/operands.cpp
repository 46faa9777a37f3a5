#include "passes/analysis/operands.h"

#include <fmt/format.h>

#include <llvm/ADT/STLExtras.h>
#include "ir/diagnostics/diagnostic_codes.h"
#include "passes/analysis/footprint.h"
#include "passes/tuning/cpu.h"

namespace sluice {
namespace {

constexpr int64_t pointer_bytes = 8;

/// A narrower value still takes a word.
int64_t bytes_for(const Var &scalar) { return std::max<int64_t>(4, bytes_of(scalar->type)); }

class Arguments {
 public:
  explicit Arguments(const Program &program) : program_(program) {}

  void add(ArrayId id) {
    const Array &array = program_[id];
    if (array.kind == Array::Kind::Table || !arrays_.insert(id).second) return;
    for (const Expr &extent : array.shape) add(extent);
    for (const Border &border : array.borders) {
      if (border.outside) add(border.outside);
    }
  }

  void add(const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (is_read(e)) add(e->array);
      if (e->op == Op::Variable && e->vars[0]->is_entry) scalars_.insert(e->vars[0]);
    });
  }

  void remove(ArrayId id) { arrays_.erase(id); }

  [[nodiscard]] int64_t bytes() const {
    int64_t total = 0;
    for (const ArrayId id : arrays_)
      total += pointer_bytes * std::max<int64_t>(1, static_cast<int64_t>(program_[id].rank()));
    for (const Var &scalar : scalars_) total += bytes_for(scalar);
    return total;
  }

 private:
  const Program &program_;
  std::set<ArrayId> arrays_;
  std::set<Var> scalars_;
};

/// Whether a read is of one of many values that stay the same along a row.
bool is_weight(const Program &program, const Expr &read) {
  const Array &array = program[read->array];
  const auto moving = std::ranges::count_if(read->args, std::not_fn(is_entry_value));
  return moving == 0 ||
         (moving == 1 && llvm::any_of(llvm::zip(read->args, array.shape), [](const auto &axis) {
            const auto &[index, extent] = axis;
            return index->op == Op::Constant &&
                   as_integer(extent).value_or(max_extent) > most_channels;
          }));
}

int64_t spilled_bytes(const Program &program, const Expr &root) {
  std::set<size_t> weights;
  for_each_node(root, [&](const Expr &e) {
    if (is_read(e) && is_weight(program, e)) weights.insert(e->hash);
  });
  return std::ssize(weights) * cpu_vector_bytes;
}

}  // namespace

int64_t operand_bytes(const Program &program, const Expr &e, const Target &target) {
  if (!target.is_gpu) return target.is_plain_c() ? spilled_bytes(program, e) : 0;
  Arguments arguments(program);
  arguments.add(e);
  return arguments.bytes();
}

int64_t operand_budget(const Target &target) {
  // The rest is for the sizes and scratch memory that lowering adds.
  return target.is_gpu ? target.argument_bytes - 96 : cpu::most_spilled_bytes;
}

bool has_too_many_operands(const Program &program, const Group &group, ArrayId stage,
                           const Target &target) {
  Exprs values = group.expressions();
  if (!target.is_gpu) {
    // A stage with no weights of its own does not make matters worse.
    values.push_back(program[stage].definition);
    return operand_bytes(program, values.back(), target) > 0 &&
           !fits_one_kernel(program, tuple(std::move(values)), target);
  }
  Arguments arguments(program);
  for (const Expr &e : values) arguments.add(e);
  arguments.add(program[stage].definition);
  arguments.remove(stage);
  for (const Placement &placement : group.placements) arguments.remove(placement.array);
  for (const ArrayId id : group.written()) arguments.add(id);
  return arguments.bytes() > operand_budget(target);
}

}  // namespace sluice
