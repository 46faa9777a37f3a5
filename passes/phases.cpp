#include "passes/phases.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>

#include <sstream>

#include "ir/diagnostics/blame.h"
#include "ir/diagnostics/diagnostic.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/cpu/passes.h"
#include "passes/gpu/passes.h"
#include "passes/host/passes.h"
#include "passes/hvx/passes.h"
#include "passes/kernel/passes.h"
#include "passes/lower/passes.h"
#include "passes/lower_kernels.h"
#include "passes/plan/passes.h"
#include "passes/plan/schedule/callees_lines.h"
#include "passes/plan/schedule/honoured_lines.h"
#include "passes/plan/schedule/schedule_lines.h"
#include "passes/program/passes.h"
#include "passes/roll/passes.h"

namespace sluice {
namespace {

template <class... Arguments>
struct Pass {
  std::string_view name;
  void (*run)(Arguments &...);
};

constexpr auto analyses = std::to_array<Pass<Program>>({
    {"share_windows", share_windows},
    {"find_value_ranges", find_value_ranges},
    {"find_regions", find_regions},
});

constexpr auto program_passes = std::to_array<Pass<Program, const Target>>({
    {"mark_loops", mark_loops},
    {"build_up_windows", build_up_windows},
    {"form_scans", form_scans},
    {"turn_recurrences", hvx::turn_recurrences},
    {"turn_resampling", hvx::turn_resampling},
    {"keep_contractions", keep_contractions},
    {"lay_out_factors", cpu::lay_out_factors},
    {"separate_windows", separate_windows},
    {"widen_tile_sums", widen_tile_sums},
    {"split_searches", split_searches},
    {"name_look_ups", name_look_ups},
    {"simplify_stages", simplify_stages},
    {"remove_dead_code", remove_dead_code},
    {"upload_tables", upload_tables},
    {"forward_copies", forward_copies},
    {"remove_dead_code", remove_dead_code},
    {"form_recurrences", form_recurrences},
    {"fuse_updates", fuse_updates},
    {"resolve_updates", resolve_updates},
    {"drop_unread_bases", drop_unread_bases},
    {"remove_dead_code", remove_dead_code},
    {"join_scatters", join_scatters},
    {"name_operands", name_operands},
    {"split_reductions", split_reductions},
    {"split_wide_values", split_wide_values},
    {"test_on_device", test_on_device},
    {"place_scalars", place_scalars},
    {"carry_recurrences", carry_recurrences},
    {"chain_recurrences", chain_recurrences},
});

constexpr auto plan_passes = std::to_array<Pass<Planned, const Target>>({
    {"fuse_stages", fuse_stages},
    {"fold_totals", fold_totals},
    {"rebase_steps", rebase_steps},
    {"check_reduction_loops", check_reduction_loops},
    {"explain_boundaries", explain_boundaries},
    {"assign_buffers", assign_buffers},
    {"shape_tiles", cpu::shape_tiles},
    {"plan_strips", cpu::plan_strips},
    {"acquire_buffers", acquire_buffers},
    {"request_transfers", request_transfers},
    {"skip_late_rounds", skip_late_rounds},
    {"hoist_transfers", hoist_transfers},
    {"prune_transfers", prune_transfers},
    {"list_copies", list_copies},
    {"stage_inputs", stage_inputs},
    {"stage_operands", stage_operands},
    {"copy_for_iterations", cpu::copy_for_iterations},
    {"place_steps", place_steps},
    {"slide_sums", cpu::slide_sums},
    {"expose_borders", expose_borders},
    {"plan_blocks", plan_blocks},
    {"fit_tiles", cpu::fit_tiles},
    {"estimate_traffic", estimate_traffic},
    {"estimate_efforts", estimate_efforts},
    {"turn_loops_forward", turn_loops_forward},
    {"name_extents", name_extents},
    {"tidy_host_code", tidy_host_code},
    {"mark_bounded_counters", mark_bounded_counters},
    {"clear_atomic_totals", clear_atomic_totals},
    {"plan_loops", cpu::plan_loops},
    {"plan_vectors", hvx::plan_vectors},
    {"find_serial_work", find_serial_work},
});

/// Those up to `legalize` have the language's arithmetic, and the rest C's.
constexpr auto kernel_passes = std::to_array<Pass<Module, const Target>>({
    {"pass_imported_tables", pass_imported_tables},
    {"outline_procedures", outline_procedures},
    {"lower_host_code", lower_host_code},
    {"protect_long_sums", protect_long_sums},
    {"merge_loops", merge_loops},
    {"find_window_rows", find_window_rows},
    {"name_rows", name_rows},
    {"find_obstacles", cpu::find_obstacles},
    {"narrow_variables", cpu::narrow_variables},
    {"name_border_indices", name_border_indices},
    {"name_long_extents", name_long_extents},
    {"legalize", legalize},
    {"keep_bools_as_bytes", cpu::keep_bools_as_bytes},
    {"convert_halves_in_runs", cpu::convert_halves_in_runs},
    {"name_line_places", cpu::name_line_places},
    {"tidy_kernels", tidy_kernels},
    {"check_arguments", check_arguments},
    {"drop_namesakes", drop_namesakes},
    {"count_lanes", cpu::count_lanes},
    {"keep_short_loops_rolled", keep_short_loops_rolled},
    {"hide_negations", hide_negations},
    {"move_arrays_off_stack", cpu::move_arrays_off_stack},
    {"pair_iterations", hvx::pair_iterations},
    {"share_formulas", hvx::share_formulas},
    {"split_deep_expressions", split_deep_expressions},
    {"shorten_vector_code", hvx::shorten_vector_code},
    {"share_values", share_values},
    {"name_families", name_families},
    {"roll_assignments", roll_assignments},
    {"outline_scopes", outline_scopes},
    {"share_subroutines", share_subroutines},
    {"share_kernels", share_kernels},
    {"share_steps", share_steps},
    {"share_subroutines", share_subroutines},
    {"flatten_tiles", flatten_tiles},
});

/// Runs passes, verifies what each leaves, and names it in any error.
class PassRunner {
 public:
  /// A fault that no instruction takes the blame for gets the line of `whole`.
  PassRunner(const Span &whole, const Dump &dump) : whole_(whole), dump_(dump) {}

  /// `target` is there if the IR needs it to be printed.
  void run(std::string_view pass, llvm::function_ref<void()> work, const auto &ir,
           const auto &...target) const {
    try {
      blaming(whole_, [&] {
        work();
        if (dump_.out != nullptr && (dump_.pass.empty() || dump_.pass == pass))
          *dump_.out << "=== after " << pass << "\n" << to_string(ir, target...);
        verify(ir);
      });
    } catch (const LocatedError &error) {
      Diagnostic diagnostic = error.diagnostic();
      diagnostic.message = fmt::format("in {}: {}", pass, diagnostic.message);
      throw LocatedError(diagnostic);
    }
  }

 private:
  Span whole_;
  const Dump &dump_;
};

Span first_span(const Program &program) {
  return program.pipelines.empty() ? Span{} : program.pipelines[0].span;
}

Program with_lines(Program program, const std::vector<Schedule> &lines) {
  for (const auto &[i, pipeline] : llvm::enumerate(program.pipelines))
    pipeline.schedule = i < lines.size() ? lines[i] : Schedule();
  return program;
}

void run_analyses(Program &program, const Dump &dump) {
  const PassRunner runner(first_span(program), dump);
  for (const auto &pass : analyses) runner.run(pass.name, [&] { pass.run(program); }, program);
}

/// The lines of each pipeline's schedules, and which of them are in force.
class Demands {
 public:
  explicit Demands(std::vector<Schedule> lines) : wanted(std::move(lines)) {
    for (const Schedule &each : wanted) is_in_force_.emplace_back(each.size());
  }

  [[nodiscard]] std::vector<Schedule> in_force() const {
    std::vector<Schedule> all(wanted.size());
    for (size_t i = 0; i < all.size(); i++) {
      for (size_t j = 0; j < wanted[i].size(); j++) {
        if (is_in_force_[i][j]) all[i].push_back(wanted[i][j]);
      }
    }
    return all;
  }

  /// Puts in force the lines that `is_needed`, of the first block that has any. So a block that
  /// asks for what the blocks before it lead to changes nothing. Returns whether there were any.
  bool enforce(llvm::function_ref<bool(size_t pipeline, const Directive &)> is_needed) {
    bool has_grown = false;
    for (size_t i = 0; i < wanted.size(); i++) {
      const Directive *first = nullptr;
      for (const auto &[j, line] : llvm::enumerate(wanted[i])) {
        if (is_in_force_[i][j] || (first != nullptr && line.block != first->block) ||
            !is_needed(i, line))
          continue;
        is_in_force_[i][j] = has_grown = true;
        first = &line;
      }
    }
    return has_grown;
  }

  std::vector<Schedule> wanted;

 private:
  std::vector<std::vector<bool>> is_in_force_;
};

}  // namespace

Analysed analyse(const Program &program, const Dump &dump) {
  Analysed analysed{with_lines(program, {}), program};
  PassRunner(first_span(program), dump).run("the frontend", [] {}, program);
  run_analyses(analysed.program, dump);
  return analysed;
}

Planned plan_with(const Analysed &analysed, const std::vector<Schedule> &lines,
                  const Target &target, const Dump &dump) {
  // Analysis rebuilds long windows, but not one whose loops a line names.
  const bool names_axes = std::ranges::any_of(lines, [](const Schedule &own) {
    return std::ranges::any_of(own, [](const Directive &line) {
      return !line.axes.empty() && line.kind != Directive::Kind::Tile;
    });
  });
  Planned planned;
  Program &program = planned.program;
  if (names_axes || target.selects_vectors) program = with_lines(analysed.written, lines);
  if ((target.selects_vectors && hvx::pack_products(program)) || names_axes) {
    run_analyses(program, {});
  } else {
    program = with_lines(analysed.program, lines);
  }

  const PassRunner runner(first_span(program), dump);
  for (const auto &pass : program_passes)
    runner.run(pass.name, [&] { pass.run(program, target); }, program);
  for (const auto &pass : plan_passes)
    runner.run(pass.name, [&] { pass.run(planned, target); }, planned, target);
  for (const auto &[each, source] : llvm::zip(planned.pipelines, analysed.written.pipelines)) {
    for (const Directive &line : each.pipeline.schedule)
      check_names(analysed.written, source, program, each.plan, line);
    for (const Directive &line : each.pipeline.schedule) check_line(program, each, line, target);
  }
  return planned;
}

namespace {

/// Throws unless every line of `wanted` can be honoured.
Planned plan_as_asked(const Analysed &analysed, const std::vector<Schedule> &wanted,
                      const Target &target, const Dump &dump) {
  Demands demands(wanted);
  // Only the last attempt is of interest.
  std::ostringstream attempt;
  const auto show = llvm::make_scope_exit([&] {
    if (dump.out != nullptr) *dump.out << attempt.view();
  });
  for (;;) {
    attempt.str("");
    Planned planned;
    try {
      planned = plan_with(analysed, demands.in_force(), target,
                          {dump.out != nullptr ? &attempt : nullptr, dump.pass});
    } catch (const InputError &) {
      // A line may be possible only beside others, which the last plan honoured anyway.
      if (demands.enforce([](size_t, const Directive &) { return true; })) continue;
      throw;
    }
    if (demands.enforce([&](size_t i, const Directive &line) {
          return !is_honoured(planned.program, planned.pipelines[i], line, target);
        }))
      continue;
    for (const auto &[each, source, lines] :
         llvm::zip(planned.pipelines, analysed.written.pipelines, demands.wanted)) {
      for (const Directive &line : lines)
        check_names(analysed.written, source, planned.program, each.plan, line);
      each.pipeline.schedule = lines;
    }
    return planned;
  }
}

}  // namespace

Planned plan(const Analysed &analysed, const Target &target, const Dump &dump) {
  return plan_with_callees_lines(analysed.written, target, [&](const std::vector<Schedule> &lines) {
    return plan_as_asked(analysed, lines, target, dump);
  });
}

Module lower(const Planned &planned, const Target &target, const Dump &dump) {
  Module module;
  const PassRunner runner(planned.pipelines[0].pipeline.span, dump);
  runner.run("lower_kernels", [&] { module = lower_kernels(planned, target); }, module);
  for (const auto &pass : kernel_passes)
    runner.run(pass.name, [&] { pass.run(module, target); }, module);
  return module;
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  const auto add = [&](const auto &passes) {
    for (const auto &pass : passes) {
      if (!llvm::is_contained(names, pass.name)) names.emplace_back(pass.name);
    }
  };
  add(analyses);
  add(program_passes);
  add(plan_passes);
  names.emplace_back("lower_kernels");
  add(kernel_passes);
  return names;
}

bool run_alone(std::string_view pass, Program &program, const Target &target) {
  const auto *found = std::ranges::find(program_passes, pass, &Pass<Program, const Target>::name);
  if (found == program_passes.end()) return false;
  PassRunner(first_span(program), {}).run(pass, [&] { found->run(program, target); }, program);
  return true;
}

}  // namespace sluice
