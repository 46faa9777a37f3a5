#include "ir/print_nest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <span>

#include "ir/print.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;
using Steps = std::span<const Step>;

struct LoopText {
  std::string range;
  std::string_view mapping;
};
using LoopTexts = std::vector<LoopText>;

std::string range_text(const std::string &name, int64_t step) {
  return step == 1 ? name : fmt::format("{} by {}", name, step);
}

std::string range_text(const std::string &name, const NestLoop &loop) {
  if (loop.is_fitted) return name + " by as many as suit the sizes";
  return range_text(name, loop.step) +
         (loop.wide_step > 0 ? fmt::format(" ({} with AVX-512)", loop.wide_step) : "");
}

/// The Reduce nodes of `e` that are within no other, and the Lets that share their loops.
void add_outermost(const Expr &e, std::vector<Exprs> &found) {
  const auto is_around_block = [](const Expr &each) {
    return is_reduce(each) && each->reduction != Reduction::Each &&
           each->vars[0]->loop.place == LoopChoice::Place::AroundPoints;
  };
  const auto block = std::ranges::find_if(found, [&](const Exprs &each) {
    return is_around_block(each[0]) && is_reduce(e) && are_alike(ranges_of(each[0]), ranges_of(e));
  });
  if (is_around_block(e) && block != found.end()) return block->push_back(e);
  if (is_reduce(e)) return found.push_back({e});
  const bool shares = e->op == Op::Let && e->vars[0]->shares_loop && !found.empty();
  if (shares) found.back().push_back(e->args[0]);
  for (const Expr &arg : llvm::drop_begin(e->args, shares ? 1 : 0)) add_outermost(arg, found);
}

class NestPrinter {
 public:
  NestPrinter(const Program &program, const Group &group, const Target &target)
      : program_(program), group_(group), nest_(group.nest), target_(group.runs_on(target)) {}

  std::vector<std::string> run() {
    LoopTexts tiles = texts_of(nest_.tiles);
    for (LoopText &text : tiles) {
      if (group_.is_on_host) text.mapping = name_of(Mapping::Serial);
      if (!target_.is_gpu && text.mapping == name_of(Mapping::Blocks))
        text.mapping = name_of(Mapping::Threads);
    }
    LoopTexts strips;
    LoopTexts iterations;
    for (const StripPart &part : group_.strip) {
      const std::string &name = group_.axis_name(part.axis);
      if (part.is_iteration) {
        iterations.push_back({name, "in the last kernel's loops"});
        continue;
      }
      const std::string step =
          as_integer(part.step) ? " by " + describe(part.step) : " by as many as suit the halo";
      strips.push_back({is_integer_value(part.step, 1) ? name : name + step, "strips on threads"});
    }
    for (LoopText &text : tiles) {
      if (!strips.empty()) text.mapping = name_of(Mapping::Serial);
    }
    const size_t depth = add_loops(tiles, add_loops(iterations, add_loops(strips, 0)));
    if (nest_.shares_rows()) {
      add_shared_rows(depth);
    } else {
      add_steps(group_.steps, 0, depth);
    }
    if (group_.finish && group_.has_grand_totals()) add_computation({&*group_.finish, 1}, {}, 0);
    return std::move(lines_);
  }

 private:
  void add(size_t depth, const std::string &text) {
    lines_.push_back(std::string(2 * depth, ' ') + text);
  }

  [[nodiscard]] LoopTexts texts_of(std::span<const NestLoop> loops) const {
    LoopTexts texts;
    for (const NestLoop &loop : loops)
      texts.push_back({range_text(group_.axis_name(loop.axis), loop), name_of(loop.mapping)});
    return texts;
  }

  [[nodiscard]] std::string_view word_for(Mapping mapping) const {
    return mapping == Mapping::Lanes && may_stay_scalar_ ? "independent" : name_of(mapping);
  }

  /// Neighbours that run alike share a line. Returns the depth inside them.
  size_t add_loops(std::span<const LoopText> loops, size_t depth) {
    std::string ranges;
    for (size_t i = 0; i < loops.size(); i++) {
      ranges += (ranges.empty() ? "" : ", ") + loops[i].range;
      if (i + 1 == loops.size() || loops[i + 1].mapping != loops[i].mapping)
        add(depth++, fmt::format("{}: {}", std::exchange(ranges, ""), loops[i].mapping));
    }
    return depth;
  }

  [[nodiscard]] std::string names_of(Steps steps) const {
    std::vector<std::string> names;
    for (const Step &step : steps) {
      for (const ArrayId id : step.arrays) names.push_back(program_[id].name);
      for (const Combiner::Part &part : step.totals.parts) names.push_back(part.total->name);
    }
    return fmt::to_string(fmt::join(names, ", "));
  }

  void add_storage(const Step &step, size_t depth) {
    const std::string_view fast = target_.is_gpu ? "shared memory" : "a line buffer";
    for (const auto &[id, count] : step.bins)
      add(depth, fmt::format("{}: {} bins of the tile's own", program_[id].name,
                             count * step.sets_of_bins));
    if (step.memory == Step::Memory::Global) return;
    const std::string what = step.initial     ? "totals"
                             : step.ring > 1  ? fmt::format("a ring of {} along {}", step.ring,
                                                            group_.axis_name(nest_.march()->axis))
                             : step.ring == 1 ? "one slice"
                                              : "stored";
    add(depth, fmt::format("{}: {} in {}", names_of({&step, 1}), what,
                           step.memory == Step::Memory::Fast ? fast : "registers"));
  }

  /// `level` of the nest's loops are around them all.
  void add_steps(Steps steps, size_t level, size_t depth) {
    for (const Step &step : steps) {
      if (step.stored_in == level) add_storage(step, depth);
    }
    while (!steps.empty()) {
      const Steps first = steps.first(steps_together(steps, level));
      if (first[0].computed_in.size() > level) {
        const auto loop =
            std::ranges::find(nest_.loops, first[0].computed_in[level], &NestLoop::axis);
        add_steps(first, level + 1, add_loops(texts_of({&*loop, 1}), depth));
      } else {
        add_computation(first, {}, depth);
      }
      steps = steps.subspan(first.size());
    }
  }

  void add_shared_rows(size_t depth) {
    Steps steps = group_.steps;
    for (; steps[0].axis(Role::Column) == nullptr; steps = steps.subspan(1))
      add_steps(steps.first(1), 0, depth);
    std::vector<NestLoop> along = nest_.loops;
    std::vector<NestLoop> rows = along;
    const size_t column = nest_.domain.size() - 1;
    std::erase_if(rows, [&](const NestLoop &loop) { return loop.axis == column; });
    std::erase_if(along, [&](const NestLoop &loop) { return loop.axis != column; });
    depth = add_loops(texts_of(rows), depth);
    const LoopTexts serial{
        {group_.axis_name(column), "serial, a piece for the row's threads at a time"}};
    for (const RowStage &stage : group_.row_stages) {
      add_storage(stage.result, depth);
      add_computation({&stage.terms, 1}, serial, depth);
      add_computation({&stage.result, 1}, {}, depth);
    }
    if (steps.size() == 1) {
      add_computation(steps, serial, depth);
    } else {
      add_steps(steps, 0, add_loops(texts_of(std::span(along).first(1)), depth));
    }
    if (group_.finish) add_computation({&*group_.finish, 1}, {}, depth);
  }

  [[nodiscard]] std::string heading_of(Steps steps) const {
    const Step &step = steps[0];
    std::string text = (step.is_copy()           ? "copy "
                        : group_.is_staged(step) ? "compute "
                        : step.arrays.empty()    ? "reduce "
                                                 : "write ") +
                       names_of(steps);
    if (const StepAxis *axis = group_.marched_axis(step); axis != nullptr && axis->hi != 0)
      text += fmt::format(" at {} {} {}", group_.axis_name(axis->along), axis->hi < 0 ? '-' : '+',
                          std::abs(axis->hi));
    const auto applies_border = [](const Expr &e) {
      return is_index_remap(e->op) || e->op == Op::Inside;
    };
    if (step.centre) text += ", loading only its halo";
    if (step.has_column_tables) text += ", with tables of its columns";
    if (contains(step.value, applies_border)) text += ", with tests at the edges";
    if (step.border_fill) text += ", and then fill in its border";
    if (step.kept_term) text += fmt::format(", keeping a row of {}", step.kept_term->term->name);
    if (std::ranges::any_of(step.arrays,
                            [&](ArrayId id) { return group_.atomic_totals.contains(id); }))
      text += ", by atomics";
    if (!step.obstacle.empty()) text += ", perhaps in scalar code, since a loop " + step.obstacle;
    return text;
  }

  void add_computation(Steps steps, LoopTexts loops, size_t depth) {
    const Step &step = steps[0];
    add(depth++, heading_of(steps));
    const llvm::SaveAndRestore doubt(may_stay_scalar_, !step.obstacle.empty());
    // What is the same at each of the step's points comes before its loops.
    std::vector<Var> varying;
    varying.reserve(step.loops.size());
    for (const NestLoop &loop : step.loops) varying.push_back(step.axes[loop.axis].var);
    std::vector<Exprs> before;
    std::vector<Exprs> within;
    Expr rest = step.value;
    for (; rest->op == Op::Let; rest = Expr(rest->args[1])) {
      const bool varies =
          std::ranges::any_of(varying, [&](const Var &var) { return uses(rest->args[0], var); });
      if (varies) varying.push_back(rest->vars[0]);
      add_outermost(with_args(rest, {rest->args[0], tuple({})}), varies ? within : before);
    }
    add_outermost(rest, within);
    add_reductions(before, {}, depth);
    LoopTexts innermost;
    for (const NestLoop &loop : step.loops) {
      const StepAxis &axis = step.axes[loop.axis];
      const bool is_inner =
          !innermost.empty() || loop.mapping >= Mapping::Unrolled ||
          (axis.role == Role::Column && step.loops_over(Role::Column).size() == 1);
      (is_inner ? innermost : loops)
          .push_back({range_text(axis.var->name, loop), word_for(loop.mapping)});
    }
    if (std::ranges::none_of(within, goes_outside))
      llvm::append_range(loops, std::exchange(innermost, {}));
    add_reductions(within, innermost, add_loops(loops, depth));
  }

  static bool goes_outside(const Exprs &siblings) {
    return !siblings[0]->vars.empty() && siblings[0]->vars[0]->loop.is_outside();
  }

  /// `points` are loops that are still to come.
  void add_reductions(const std::vector<Exprs> &all, const LoopTexts &points, size_t depth) {
    if (all.empty()) add_loops(points, depth);
    for (const Exprs &siblings : all) {
      const Expr &e = siblings[0];
      const bool is_outside = goes_outside(siblings);
      LoopTexts loops = is_outside ? LoopTexts() : points;
      LoopTexts later = is_outside ? points : LoopTexts();
      std::vector<std::string_view> kinds;
      std::vector<Exprs> inner;
      for (const Expr &each : siblings) {
        kinds.push_back(each->reduction == Reduction::Each ? "stores" : name_of(each->reduction));
        add_outermost(each->args.back(), inner);
      }
      for (const Var &var : e->vars) {
        const Mapping mapping = mapping_of(e, var);
        const bool is_split = mapping == var->loop.mapping.value_or(mapping) && var->loop.split > 1;
        if (is_split) loops.push_back({range_text(var->name, var->loop.split), "serial"});
        if (var->loop.place == LoopChoice::Place::AroundTile)
          llvm::append_range(loops, std::exchange(later, {}));
        loops.push_back({var->name, word_for(mapping)});
      }
      const size_t inside = add_loops(loops, depth);
      if (!e->vars.empty()) lines_.back() += fmt::format(", for {}", fmt::join(kinds, " and "));
      if (!e->vars.empty() && e->vars.back()->loop.prefetches)
        lines_.back() += ", prefetching the next row";
      add_reductions(inner, later, inside);
    }
  }

  const Program &program_;
  const Group &group_;
  const Nest &nest_;
  const Target &target_;
  std::vector<std::string> lines_;
  /// Whether the step that is being printed has an obstacle.
  bool may_stay_scalar_ = false;
};

}  // namespace

std::vector<std::string> print_nest(const Program &program, const Group &group,
                                    const Target &target) {
  return NestPrinter(program, group, target).run();
}

Mapping mapping_of(const Expr &reduction, const Var &var) {
  // Around a block, lanes serve only the columns that are left over.
  const Mapping mapping = var->loop.mapping.value_or(Mapping::Serial);
  return mapping == Mapping::Lanes && reduction->vars[0]->loop.is_outside() ? Mapping::Serial
                                                                            : mapping;
}

}  // namespace sluice
