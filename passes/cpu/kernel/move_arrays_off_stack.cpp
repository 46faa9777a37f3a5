// A caller's thread may have little stack. As `restrict` parameters that start cache lines, a
// kernel's arrays tell a C compiler as much as they did as locals.
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <map>

#include "ir/value_ranges.h"
#include "passes/cpu/passes.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

int64_t size_of(const Declaration &array) {
  int64_t bytes = bytes_of(array.var->type);
  for (const Expr &extent : array.dimensions)
    bytes *= static_cast<int64_t>(range_of_entry(extent).hi);
  return llvm::divideCeilSigned(bytes, cpu_vector_bytes) * cpu_vector_bytes;
}

const Declaration *array_in(const Statement &statement) {
  const auto *declaration = std::get_if<Declare>(&statement);
  return declaration != nullptr && !declaration->what.is_pointer && !declaration->value &&
                 !declaration->what.dimensions.empty()
             ? &declaration->what
             : nullptr;
}

/// In the order of their declarations. Sibling scopes may declare one variable.
std::vector<Declaration> arrays_to_move(Block &body) {
  std::vector<Declaration> arrays;
  for_each_block(body, [&](const Block &block) {
    for (const Statement &statement : block) {
      const Declaration *array = array_in(statement);
      if (array != nullptr && std::ranges::count(arrays, array->var, &Declaration::var) == 0)
        arrays.push_back(*array);
    }
  });
  // Line buffers are marked as aligned. The other arrays have the first claim.
  std::multimap<std::pair<bool, int64_t>, Declaration> by_claim;
  for (const Declaration &array : arrays)
    by_claim.emplace(std::pair(array.is_aligned, size_of(array)), array);
  int64_t room = most_stack_bytes;
  for (const Declaration &array : llvm::make_second_range(by_claim)) {
    if (size_of(array) > room) continue;
    room -= size_of(array);
    std::erase_if(arrays, [&](const Declaration &each) { return each.var == array.var; });
  }
  return arrays;
}

void move_arrays(Kernel &kernel, bool says_alignment) {
  using Source = KernelParameter::Source;
  const std::vector<Declaration> arrays = arrays_to_move(kernel.body);
  for_each_block(kernel.body, [&](Block &block) {
    std::erase_if(block, [&](const Statement &statement) {
      const Declaration *array = array_in(statement);
      return array != nullptr && std::ranges::count(arrays, array->var, &Declaration::var) != 0;
    });
  });
  Block alignments;
  for (const Declaration &array : arrays) {
    const Declaration pointer{.var = array.var,
                              .is_pointer = true,
                              .dimensions = {array.dimensions.begin() + 1, array.dimensions.end()},
                              .is_writable = true};
    kernel.parameters.insert(
        std::ranges::find(kernel.parameters, Source::Tile, &KernelParameter::source),
        {.what = pointer, .source = Source::LineBuffer, .offset = kernel.line_bytes});
    kernel.line_bytes += size_of(array);
    alignments.emplace_back(
        Evaluate{intrinsic("SL_IS_ALIGNED", Type::Void, {value_of(array.var)})});
  }
  if (says_alignment) kernel.body.insert(kernel.body.begin(), alignments.begin(), alignments.end());
}

}  // namespace

void move_arrays_off_stack(Module &module, const Target &target) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      // A GPU's host code has none of the hints for vectors.
      if (lowered.plan.groups[kernel.group].runs_on(target).is_plain_c())
        move_arrays(kernel, target.is_plain_c());
    }
  }
}

}  // namespace sluice::cpu
