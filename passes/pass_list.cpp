#include <fmt/format.h>

#include "ir/blame.h"
#include "ir/diagnostic.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/passes.h"

namespace sluice {
namespace {

template <class... Context>
struct Pass {
  std::string_view name;
  void (*run)(Module &, const Context &...);
};

constexpr auto analyses = std::to_array<Pass<>>({
    {"share_windows", share_windows},
    {"find_value_ranges", find_value_ranges},
    {"find_regions", find_regions},
});

constexpr auto transformations = std::to_array<Pass<Target>>({
    {"select_schedule", select_schedule},
    {"separate_windows", separate_windows},
    {"simplify_stages", simplify_stages},
    {"remove_dead_code", remove_dead_code},
    {"upload_tables", upload_tables},
    {"forward_copies", forward_copies},
    {"remove_dead_code", remove_dead_code},
    {"form_recurrences", form_recurrences},
    {"resolve_updates", resolve_updates},
    {"name_operands", name_operands},
    {"split_reductions", split_reductions},
    {"split_wide_values", split_wide_values},
    {"place_scalars", place_scalars},
    {"carry_recurrences", carry_recurrences},
    {"chain_recurrences", chain_recurrences},
    {"fuse_stages", fuse_stages},
    {"check_schedule", check_schedule},
    {"assign_buffers", assign_buffers},
    {"acquire_buffers", acquire_buffers},
    {"request_transfers", request_transfers},
    {"hoist_transfers", hoist_transfers},
    {"prune_transfers", prune_transfers},
    {"list_crossings", list_crossings},
    {"stage_inputs", stage_inputs},
    {"copy_for_rounds", copy_for_rounds},
    {"expose_borders", expose_borders},
    {"shape_tiles", shape_tiles},
    {"estimate_traffic", estimate_traffic},
    {"turn_loops_forward", turn_loops_forward},
    {"name_extents", name_extents},
    {"tidy_host_code", tidy_host_code},
    {"lower_to_kernels", lower_to_kernels},
    {"lower_host_code", lower_host_code},
    {"protect_long_sums", protect_long_sums},
    {"narrow_variables", narrow_variables},
    {"name_border_indices", name_border_indices},
    {"legalize", legalize},
    {"convert_halves_in_runs", convert_halves_in_runs},
    {"name_line_places", name_line_places},
    {"tidy_kernels", tidy_kernels},
    {"check_arguments", check_arguments},
    {"drop_namesakes", drop_namesakes},
    {"choose_lanes", choose_lanes},
    {"move_arrays_off_stack", move_arrays_off_stack},
    {"share_formulas", share_formulas},
    {"split_deep_expressions", split_deep_expressions},
    {"outline_scopes", outline_scopes},
});

/// A fault that no instruction takes the blame for gets the first pipeline's line.
void run_and_check(std::string_view pass, const Module &module, std::ostream *dump,
                   llvm::function_ref<void()> run) {
  const Span whole = !module.program.pipelines.empty() ? module.program.pipelines[0].span
                     : !module.pipelines.empty()       ? module.pipelines[0].pipeline.span
                                                       : Span{};
  try {
    blaming(whole, [&] {
      run();
      if (dump != nullptr) *dump << "=== after " << pass << "\n" << to_string(module);
      verify(module);
    });
  } catch (const LocatedError &error) {
    Diagnostic diagnostic = error.diagnostic();
    diagnostic.message = fmt::format("in {}: {}", pass, diagnostic.message);
    throw LocatedError(diagnostic);
  }
}

}  // namespace

Module analyze(Program program, std::ostream *dump) {
  Module module{.program = std::move(program)};
  run_and_check("the frontend", module, dump, [] {});
  for (const auto &pass : analyses)
    run_and_check(pass.name, module, dump, [&] { pass.run(module); });
  return module;
}

Module compile_for(Module module, const Target &target, std::ostream *dump) {
  for (const auto &pass : transformations)
    run_and_check(pass.name, module, dump, [&] { pass.run(module, target); });
  return module;
}

}  // namespace sluice
