// Clang uses its widest vectors only in a loop that says how many lanes it wants.
#include <bit>

#include "passes/cpu/passes.h"

namespace sluice::cpu {
namespace {

constexpr int64_t most_lanes = 64;
constexpr int most_short_accesses = 8;
constexpr int64_t short_rounds_at_once = 8;

int64_t lanes_for(const For &loop) {
  // A loop over a block of totals must become one step, or they will not stay in registers.
  const int64_t rounds = fixed_rounds(loop).value_or(0);
  if (rounds <= most_lanes && std::has_single_bit(static_cast<uint64_t>(rounds))) return rounds;
  // Arithmetic on bytes is mostly done in 16 bits. Indices are wider, but are not in vectors.
  int bytes = 2;
  visit_expressions(loop.body, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Element || is_float(e->type)) bytes = std::max(bytes, bytes_of(e->type));
    });
  });
  return cpu_vector_bytes / bytes;
}

bool is_short(const For &loop) {
  int accesses = 0;
  visit_expressions(loop.body, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) { accesses += e->op == Op::Element ? 1 : 0; });
  });
  return accesses <= most_short_accesses;
}

}  // namespace

void count_lanes(Module &module, const Target &target) {
  if (!target.is_plain_c()) return;
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      for_each_loop(kernel.body, [](For &loop) {
        if (loop.hint == For::Hint::Vectorize) loop.lanes = lanes_for(loop);
        if (loop.hint == For::Hint::LooksUp && is_short(loop)) loop.lanes = short_rounds_at_once;
      });
    }
  }
}

}  // namespace sluice::cpu
