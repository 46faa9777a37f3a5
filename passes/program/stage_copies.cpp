#include "passes/program/stage_copies.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"

namespace sluice {
namespace {

bool is_needed_whenever(const Array &stage, const Array &other) {
  const Prover prover(other.needed_by);
  return llvm::all_of(stage.needed_by, [&](const Expr &count) {
    return prover.is_nonnegative(exact_value(count) - 1);
  });
}

/// Whether `stage` can stand in for `other`. It may grow to do so if both are needed at the same
/// times.
bool take_over(Array &stage, const Array &other, bool may_grow) {
  if (!is_needed_whenever(stage, other)) return false;
  const Prover prover(other.needed_by);
  Box both;
  bool grows = false;
  for (const auto &[own, more] : llvm::zip(stage.region, other.region)) {
    const Linear lo = prover.min(exact_value(own.lo), exact_value(more.lo));
    const Linear hi = prover.max(exact_value(own.hi), exact_value(more.hi));
    grows = grows || lo != exact_value(own.lo) || hi != exact_value(own.hi);
    both.push_back({to_expr(lo), to_expr(hi)});
  }
  if (grows && (!may_grow || !is_needed_whenever(other, stage))) return false;
  if (grows) stage.region = both;
  return true;
}

}  // namespace

std::map<ArrayId, ArrayId> merge_copies(Program &program, std::vector<ArrayId> &copies) {
  std::map<ArrayId, ArrayId> stand_ins;
  if (copies.empty()) return stand_ins;
  const Expr &definition = program[copies[0]].definition;
  const bool must_agree = depends_on_order(program, definition) && has_long_reduction(definition);
  for (const ArrayId id : std::vector(copies)) {
    const auto taker = llvm::find_if(copies, [&](ArrayId each) {
      return each != id && take_over(program[each], program[id], must_agree);
    });
    if (taker == copies.end()) continue;
    for (auto &[replaced, stand_in] : stand_ins) {
      if (stand_in == id) stand_in = *taker;
    }
    stand_ins[id] = *taker;
    std::erase(copies, id);
  }
  return stand_ins;
}

}  // namespace sluice
