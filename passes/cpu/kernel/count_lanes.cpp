// Clang uses its widest vectors only in a loop that says how many lanes it wants.
#include <bit>

#include "passes/cpu/kernel/rounds.h"
#include "passes/cpu/passes.h"

namespace sluice::cpu {
namespace {

constexpr int64_t most_lanes = 64;
constexpr int most_short_accesses = 8;
constexpr int64_t short_rounds_at_once = 8;
/// What SL_UNROLL asks for.
constexpr int64_t usual_unrolling = 8;

int64_t lanes_for(const For &loop) {
  // A loop over a block of totals must become one step, or they will not stay in registers.
  const int64_t rounds = fixed_rounds(loop).value_or(0);
  if (rounds <= most_lanes && std::has_single_bit(static_cast<uint64_t>(rounds))) return rounds;
  if (rounds == 0 && loop.var->is_counter) return short_rounds_at_once;
  // Arithmetic on bytes is mostly done in 16 bits. Indices are wider, but are not in vectors.
  int bytes = 2;
  visit_expressions(loop.body, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Element || is_float(e->type)) bytes = std::max(bytes, bytes_of(e->type));
    });
  });
  return cpu_vector_bytes / bytes;
}

/// With each loop within it unrolled.
double accesses_in(const Block &block) {
  double accesses = 0;
  for (const Statement &statement : block) {
    if (const auto *loop = std::get_if<For>(&statement);
        loop != nullptr && loop->hint == For::Hint::Unroll) {
      accesses += static_cast<double>(most_rounds(*loop)) * accesses_in(loop->body);
    } else {
      visit_nodes({statement}, [&](const Expr &e) { accesses += e->op == Op::Element ? 1 : 0; });
    }
  }
  return accesses;
}

}  // namespace

void count_lanes(Module &module, const Target &target) {
  if (!target.is_plain_c()) return;
  const auto count = [](For &loop) {
    if (loop.hint == For::Hint::Vectorize) loop.lanes = lanes_for(loop);
    if (loop.hint == For::Hint::LooksUp && accesses_in(loop.body) <= most_short_accesses)
      loop.lanes = short_rounds_at_once;
    if (loop.var->loop.mapping == Mapping::Unrolled && loop.var->is_counter &&
        most_rounds(loop) > usual_unrolling && most_rounds(loop) <= most_lanes)
      loop.lanes = most_rounds(loop);
  };
  for (Routine &routine : module.routines) for_each_loop(routine.body, count);
  for_each_body(module, [&](Block &body) { for_each_loop(body, count); });
}

}  // namespace sluice::cpu
