#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "ir/blame.h"
#include "ir/value_ranges.h"
#include "passes/analysis/simplify.h"
#include "passes/hvx/lower_group.h"
#include "passes/kernel/imported_tables.h"
#include "passes/lower/flatten.h"
#include "passes/lower/kernel_builder.h"
#include "passes/lower/tables.h"
#include "passes/passes.h"

namespace sluice {
namespace {

Routine lower_function(const Module &module, FunctionId id) {
  const Function &function = module.program[id];
  Routine routine{id, function.parameters, function.body->type};
  const Expr result = flatten(module.program, function.body, routine.body);
  routine.body.emplace_back(Return{result});
  locate_tables(routine.body, module.tables);
  return routine;
}

/// The host has none of the device's functions.
void inline_calls(const Program &program, Group &group) {
  const Rewriter expand = [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      return e->op == Op::Call ? expand(inline_call(program, e)) : e;
    });
  };
  for (Step *step : group.all_steps()) step->value = expand(step->value);
}

std::vector<Kernel> lower_group(Module &module, LoweredPipeline &lowered, size_t index,
                                const Target &target) {
  if (lowered.plan.groups[index].runs_on(target).selects_vectors)
    return {hvx::lower_group(module, lowered, index, target)};
  KernelBuilder builder(module, lowered, index, target);
  return builder.target().is_gpu ? lower_to_blocks(builder) : std::vector{lower_to_strips(builder)};
}

int64_t shared_bytes_of(const Kernel &kernel) {
  int64_t total = 0;
  for (const Statement &statement : kernel.body) {
    const auto *declaration = std::get_if<Declare>(&statement);
    if (declaration == nullptr || declaration->what.space != Space::Shared ||
        declaration->what.is_pointer)
      continue;
    int64_t bytes = bytes_of(declaration->what.var->type);
    for (const Expr &extent : declaration->what.dimensions)
      bytes *= static_cast<int64_t>(range_of_entry(extent).hi);
    total += bytes;
  }
  return total;
}

std::string describe_stages(const Program &program, const Group &group) {
  std::vector<std::string> written;
  std::vector<std::string> fused;
  for (const Placement &placement : group.placements) {
    std::vector<std::string> &names = placement.kind == Placement::Kind::Written ? written : fused;
    if (std::ranges::count(names, program[placement.array].name) == 0)
      names.push_back(program[placement.array].name);
  }
  std::erase_if(fused,
                [&](const std::string &name) { return std::ranges::count(written, name) != 0; });
  const std::string with =
      fused.empty() ? "" : fmt::format(", fused with {}", fmt::join(fused, ", "));
  return fmt::format("Computes {}{}{}.", fmt::join(written, ", "),
                     group.is_on_host ? " on the host" : "", with);
}

}  // namespace

void lower_to_kernels(Module &module, const Target &target) {
  const Program &program = module.program;
  module.tables = table_variables(program);
  module.host_tables = table_variables(program);
  for (size_t i = 0; i < program.functions.size(); i++)
    module.routines.push_back(lower_function(module, static_cast<FunctionId>(i)));
  for (LoweredPipeline &lowered : module.pipelines) {
    for (const auto &[index, group] : llvm::enumerate(lowered.plan.groups)) {
      if (group.is_on_host) inline_calls(program, group);
      const Target &own = group.runs_on(target);
      std::vector<Kernel> kernels;
      blaming(program[group.written().back()].span,
              [&, position = index] { kernels = lower_group(module, lowered, position, target); });
      std::string &description = kernels[0].description;
      description.insert(0, describe_stages(program, group) + (description.empty() ? "" : " "));
      if (own.is_gpu) group.fast_bytes = shared_bytes_of(kernels[0]);
      if (own.is_gpu && group.fast_bytes > 0)
        description += fmt::format(" It has {} bytes of shared memory.", group.fast_bytes);
      llvm::append_range(lowered.kernels, kernels);
    }
  }
  if (target.id == Target::Id::OpenCl) pass_imported_tables(module);
}

}  // namespace sluice
