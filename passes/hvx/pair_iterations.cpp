// Clang unrolls a window's loops too late to see that the next column reads much the same pixels.
// With two columns an iteration, it does.
#include <cmath>

#include "ir/linear.h"
#include "passes/hvx/passes.h"

namespace sluice::hvx {
namespace {

/// Two longer bodies would not stay in registers.
constexpr double most_reads = 32;

/// With its loops unrolled. A loop that stays counts as too many.
double reads_in(const Block &block) {
  double reads = 0;
  for (const Statement &statement : block) {
    const auto *loop = std::get_if<For>(&statement);
    if (loop == nullptr) {
      visit_nodes({statement}, [&](const Expr &e) { reads += e->op == Op::Element ? 1 : 0; });
    } else if (loop->var->loop.mapping == Mapping::Unrolled) {
      reads +=
          static_cast<double>(loop->var->range.hi - loop->var->range.lo + 1) * reads_in(loop->body);
    } else {
      return INFINITY;
    }
  }
  return reads;
}

/// Whether it has a short loop alone, or a window that slides along its row.
bool gains(For &along) {
  std::vector<Var> counters;
  for_each_loop(along.body, [&](const For &loop) { counters.push_back(loop.var); });
  bool slides = false;
  visit_nodes(along.body, [&](const Expr &e) {
    if (e->op != Op::Element || e->args.empty()) return;
    const Linear column = linearize(e->args.back());
    slides = slides || (column.factor_of(value_of(along.var)) != 0 &&
                        std::ranges::any_of(counters, [&](const Var &counter) {
                          return column.factor_of(value_of(counter)) == 1;
                        }));
  });
  return slides || counters.size() == 1;
}

}  // namespace

void pair_iterations(Module &module, const Target &target) {
  if (!target.selects_vectors) return;
  const auto pair = [](For &loop) {
    const double reads = reads_in(loop.body);
    if (loop.hint != For::Hint::None || loop.var->is_counter || loop.next->op != Op::Add ||
        !gains(loop) || reads > most_reads)
      return;
    loop.hint = For::Hint::Unroll;
    loop.lanes = 2;
  };
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      if (!lowered.plan.groups[kernel.group].scalar_reason.empty())
        for_each_loop(kernel.body, pair);
    }
  }
}

}  // namespace sluice::hvx
