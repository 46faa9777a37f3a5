#include "passes/gpu/runs.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

bool is_border_test(const Expr &e) {
  return e->op == Op::And ? std::ranges::all_of(e->args, is_border_test) : e->op == Op::Inside;
}

/// Whether that operand of `e` is computed only where a test of borders holds.
bool is_within_border(const Expr &e, size_t operand) {
  return e->op == Op::Select && e->guards && operand == 1 && is_border_test(e->args[0]);
}

bool loads_outside_borders(const Expr &e, ArrayId array) {
  return (e->op == Op::Load && e->array == array) ||
         llvm::any_of(llvm::enumerate(e->args), [&](const auto &arg) {
           return !is_within_border(e, arg.index()) && loads_outside_borders(arg.value(), array);
         });
}

/// Whether `e` is arithmetic on entry values and the variables of the axes that `allows`.
bool is_made_of_axes(const Step &step, const Expr &e, bool (*allows)(Role)) {
  return !contains(e, [&](const Expr &node) {
    if (node->op != Op::Variable) return node->op != Op::Constant && !is_scalar_operation(node->op);
    const auto axis = std::ranges::find(step.axes, node->vars[0], &StepAxis::var);
    return !node->vars[0]->is_entry && (axis == step.axes.end() || !allows(axis->role));
  });
}

bool steps_with_column(const Step &step, const Expr &index) {
  const Linear rest = linearize(index) - Linear::of(value_of(step.axis(Role::Column)->var));
  return std::ranges::all_of(
      rest.terms, [&](const Linear::Term &term) { return is_same_for_run(step, term.atom); });
}

/// How the column moves, if `e` reads a staged tile and all of a run's points read one row of it.
std::optional<Offset> tile_run(const Group &group, const Step &step, const Expr &e) {
  const Step *staged = e->op == Op::Read ? group.staging(e->array) : nullptr;
  if (staged == nullptr || staged->is_private() || staged->is_transposed() ||
      staged->axis(Role::Column) == nullptr)
    return std::nullopt;
  std::optional<Offset> column;
  for (const auto &[axis, index] : llvm::zip(staged->axes, e->args)) {
    if (axis.role == Role::Column) {
      column = scaled_offset_of(step, index);
    } else if (!is_made_of_axes(step, index, [](Role role) { return role != Role::Column; })) {
      return std::nullopt;
    }
  }
  return column && column->lo == column->hi ? column : std::nullopt;
}

struct RunFinder {
  const Program &program;
  const Plan &plan;
  const Group &group;
  const Step &step;
  const RunReplacer &replacer;

  /// `borders` are those of the guards around `e` that test the point's place, or null.
  [[nodiscard]] Expr replace(const Expr &e, bool is_guarded, const Expr &borders) const {
    if (const std::optional<MemoryRun> run = run_within(borders, e))
      return replacer.in_memory(*run);
    if (const std::optional<MemoryRun> run = memory_run(program, step, e);
        run && can_load(*run, is_guarded))
      return replacer.in_memory(*run);
    if (const std::optional<Offset> column = tile_run(group, step, e))
      return replacer.in_tile(e, *column);
    Exprs args;
    for (const Expr &arg : e->args) {
      const Expr inner = !is_within_border(e, args.size()) ? borders
                         : borders                         ? make(Op::And, {borders, e->args[0]})
                                                           : e->args[0];
      args.push_back(replace(arg, is_guarded || (e->guards && !args.empty()), inner));
    }
    return with_args(e, std::move(args));
  }

  /// Of an array that is read only within borders, the rest may never have reached the device.
  [[nodiscard]] std::optional<MemoryRun> run_within(const Expr &borders, const Expr &e) const {
    if (!borders || e->op != Op::Load || loads_outside_borders(step.value, e->array))
      return std::nullopt;
    const std::optional<MemoryRun> plain = memory_run(program, step, e);
    if (!plain || !can_load(*plain, true)) return std::nullopt;
    return memory_run(program, step,
                      make({.op = Op::Select,
                            .type = e->type,
                            .args = {borders, e, filler_for(program[e->array])},
                            .guards = true}));
  }

  [[nodiscard]] bool can_load(const MemoryRun &run, bool is_guarded) const {
    const ArrayId id = run.load->array;
    // What is loaded and not needed may be another thread's to store.
    const bool is_written = std::ranges::any_of(group.written(), [&](ArrayId output) {
      return plan.homes.at(output) == plan.homes.at(id);
    });
    if (is_written && (run.channels > 1 || is_guarded)) return false;
    if (is_guarded && !run.tests.empty()) return false;
    return !is_guarded ||
           llvm::all_of(llvm::zip(run.load->args, program[id].shape), [&](const auto &axis) {
             return stays_inside(program, group, step, std::get<0>(axis), std::get<1>(axis));
           });
  }
};

/// Whether `e` still goes to memory or to a tile at a place that follows the column.
bool follows_column(const Group &group, const Step &step, const Expr &e) {
  std::set<Var> moving{step.axis(Role::Column)->var};
  const auto moves = [&](const Expr &value) {
    return contains(value, [&](const Expr &node) {
      return node->op == Op::Variable && moving.contains(node->vars[0]);
    });
  };
  return contains(e, [&](const Expr &node) {
    if (node->op == Op::Let && moves(node->args[0])) moving.insert(node->vars[0]);
    if (node->op == Op::Read) {
      const Step *staged = group.staging(node->array);
      return !staged->is_private() && staged->axis(Role::Column) != nullptr;
    }
    if (node->op == Op::Scatter) return std::ranges::any_of(target_of(node), moves);
    return node->op == Op::Load && moves(node);
  });
}

}  // namespace

bool is_same_for_run(const Step &step, const Expr &e) {
  return is_made_of_axes(step, e,
                         [](Role role) { return role != Role::Column && role != Role::Fixed; });
}

Expr bordered_load(const Expr &e) {
  if (e->op == Op::Select && is_border_test(e->args[0]) && is_entry_value(e->args[2]))
    return bordered_load(e->args[1]);
  return e->op == Op::Load ? e : nullptr;
}

std::optional<MemoryRun> memory_run(const Program &program, const Step &step, const Expr &access) {
  const Expr load = bordered_load(access);
  if (!load || load->args.empty() || program[load->array].kind == Array::Kind::Table)
    return std::nullopt;
  MemoryRun run{.value = access, .axis = load->args.size() - 1};
  const Var &column = step.axis(Role::Column)->var;
  if (run.axis > 0 && !uses(load->args.back(), column)) {
    run.axis--;
    run.channels = as_integer(program[load->array].shape.back()).value_or(0);
    if (run.channels < 2 || run.channels > most_channels ||
        !is_made_of_axes(step, load->args.back(), [](Role role) { return role == Role::Fixed; }))
      return std::nullopt;
  }
  for (Expr choice = access; choice != load; choice = Expr(choice->args[1])) {
    for_each_node(choice->args[0], [&](const Expr &e) {
      if (e->op == Op::Inside) run.tests.push_back(e);
    });
  }
  Exprs indices = load->args;
  for (size_t axis = 0; axis <= run.axis; axis++) {
    for (; is_index_remap(indices[axis]->op); indices[axis] = Expr(indices[axis]->args[0]))
      run.tests.push_back(make(Op::Inside, indices[axis]->args));
    if (!(axis == run.axis ? steps_with_column : is_same_for_run)(step, indices[axis]))
      return std::nullopt;
  }
  // Under two borders, the outer one's index is known only once the inner one is removed.
  for (Expr &test : run.tests) {
    while (is_index_remap(test->args[0]->op) &&
           std::ranges::any_of(run.tests, [&](const Expr &inner) {
             return equal(inner->args, test->args[0]->args);
           }))
      test = with_args(test, {test->args[0]->args[0], test->args[1]});
    if (!steps_with_column(step, test->args[0]) && !is_same_for_run(step, test->args[0]))
      return std::nullopt;
  }
  run.load = with_args(load, std::move(indices));
  return run;
}

Exprs stored_elements(const Program &program, const Group &group) {
  const Step &step = group.output();
  Exprs elements;
  if (group.is_update) {
    for_each_node(step.value, [&](const Expr &e) {
      if (e->op == Op::Store)
        elements.push_back(read(e->array, program[e->array].type, target_of(e), Op::Load));
    });
    return elements;
  }
  for (const ArrayId id : step.arrays)
    elements.push_back(read(id, program[id].type, point_of(step), Op::Load));
  return elements;
}

Expr replace_runs(const Program &program, const Plan &plan, const Group &group, const Step &step,
                  const Expr &value, const RunReplacer &replacer) {
  return RunFinder{program, plan, group, step, replacer}.replace(value, false, nullptr);
}

int64_t piece_of(int64_t run, const Offset &offset, Type type) {
  return std::clamp<int64_t>(StepAxis{.zoom = offset.zoom}.zoomed(run), 1,
                             gpu_vector_bytes / bytes_of(type));
}

std::optional<RunNeeds> run_needs(const Program &program, const Plan &plan, const Group &group,
                                  const Step &step) {
  const bool is_output = &step == &group.output();
  const auto has_stores_in_loop = [](const Expr &e) {
    return e->op == Op::Reduce && e->reduction == Reduction::Each;
  };
  if (step.axis(Role::Column) == nullptr || group.runs_down() ||
      (is_output && program[group.result].is_recurrence) ||
      contains(step.value, has_stores_in_loop) ||
      (is_output && !group.atomic_totals.empty() && !group.finish))
    return std::nullopt;
  RunNeeds needs;
  bool has_runs = false;
  const auto note = [&](Type type) {
    needs.widest = std::max(needs.widest, bytes_of(type));
    has_runs = true;
  };
  const auto stand_in = [](const Expr &e) { return value_of(make_var("element", e->type)); };
  const Expr rest =
      replace_runs(program, plan, group, step, step.value,
                   {[&](const MemoryRun &run) {
                      note(plan.buffer_of(run.load->array).type);
                      needs.reads_memory = true;
                      return stand_in(run.value);
                    },
                    [&](const Expr &e, const Offset &column) {
                      note(program[e->array].storage_type());
                      needs.least = std::max<int64_t>(needs.least, 1 << std::max(-column.zoom, 0));
                      return stand_in(e);
                    }});
  if (follows_column(group, step, rest)) return std::nullopt;
  if (group.is_staged(step)) note(program[step.arrays[0]].storage_type());
  for (const Expr &element : is_output ? stored_elements(program, group) : Exprs()) {
    const std::optional<MemoryRun> run = memory_run(program, step, element);
    const StepAxis *channel = step.axis(Role::Fixed);
    // A run is stored whole, so each of its elements must be set once.
    if (!run ||
        std::ranges::count(step.axes, Role::Fixed, &StepAxis::role) !=
            (run->channels > 1 ? 1 : 0) ||
        (channel != nullptr &&
         (!is_ref(element->args.back(), channel->var) || channel->halo() + 1 != run->channels)))
      return std::nullopt;
    note(plan.buffer_of(element->array).type);
  }
  return has_runs ? std::optional(needs) : std::nullopt;
}

}  // namespace sluice
