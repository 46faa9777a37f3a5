// Without optimisation a C compiler gives every value, and every copy of one, a place of its own.
// With it, the values that it spills are fewer.
#include "emit/targets/hvx_stack.h"

#include <llvm/Support/MathExtras.h>

#include "ir/target.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

/// For host code, the runtime's functions and host calls.
constexpr int64_t reserve_bytes = 32768;
constexpr int64_t page_bytes = 4096;

int64_t bytes_for(const Node &value) {
  switch (value.type) {
    case Type::Vector:
    case Type::VectorMask: return hvx_vector_bytes;
    case Type::VectorPair: return 2 * hvx_vector_bytes;
    // A struct of the runtime, of which the largest is a window of three vectors.
    case Type::Void: return value.op == Op::Intrinsic ? 3 * hvx_vector_bytes : 8;
    default: return 8;
  }
}

/// An array's. Other variables are counted where they are used.
int64_t bytes_for(const Declaration &what) {
  if (what.is_pointer || what.dimensions.empty()) return 0;
  int64_t bytes = bytes_for(*value_of(what.var));
  for (const Expr &extent : what.dimensions)
    bytes *= static_cast<int64_t>(range_of_entry(extent).hi);
  return bytes;
}

int64_t frame_bytes(Block body) {
  int64_t bytes = 0;
  for_each_block(body, [&](const Block &block) {
    for (const Statement &statement : block) {
      if (const auto *declaration = std::get_if<Declare>(&statement))
        bytes += bytes_for(declaration->what);
    }
  });
  visit_expressions(body, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) { bytes += bytes_for(*e); });
  });
  return bytes;
}

/// Each call is inlined, and so has a frame of its own.
int64_t calls_bytes(const Module &module, const Block &body) {
  int64_t bytes = 0;
  visit_nodes(body, [&](const Expr &e) {
    if (e->op != Op::Intrinsic || e->vars.empty()) return;
    const auto part = std::ranges::find(module.subroutines, e->vars[0], &Subroutine::name);
    if (part != module.subroutines.end())
      bytes += frame_bytes(part->body) + calls_bytes(module, part->body);
  });
  return bytes;
}

}  // namespace

int64_t hvx_stack_bytes(const Module &module) {
  int64_t largest = 0;
  for (const LoweredPipeline &lowered : module.pipelines) {
    int64_t host = 0;
    for (const Block &block : lowered.host_blocks) host += frame_bytes(block);
    for (const Kernel &kernel : lowered.kernels) {
      largest =
          std::max(largest, host + frame_bytes(kernel.body) + calls_bytes(module, kernel.body));
    }
  }
  for (const Routine &routine : module.routines) largest += frame_bytes(routine.body);
  return std::max(usual_hvx_stack_bytes,
                  llvm::divideCeilSigned(reserve_bytes + largest, page_bytes) * page_bytes);
}

}  // namespace sluice
