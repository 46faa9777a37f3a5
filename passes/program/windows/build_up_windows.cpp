// A window whose length is known only at run time is made of runs of 64 terms, runs of 8, and
// single terms. Neighbouring points share the runs. No term outside a window comes into its total,
// so floats lose nothing by cancellation, and a NaN stays where it belongs.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/empty_reductions.h"
#include "ir/value_ranges.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/plan/shapeless_memory.h"
#include "passes/program/passes.h"
#include "passes/program/windows/slides.h"

namespace sluice {
namespace {

/// A run is made of this many shorter ones.
constexpr int64_t radix = 8;
constexpr int64_t longest_run = 64;
/// Runs pay only if a window can hold this many of them.
constexpr int64_t least_runs = 3;
/// Of a window that becomes a stencil.
constexpr int64_t farthest_term = 32;

/// One range of a reduction, which moves along an axis of its stage.
struct Window {
  size_t range = 0;
  size_t axis = 0;
  /// The range's first value, in terms of the stage's index.
  Expr start;
  Expr length;
  /// If the source cuts the window short: the least value that counts, and the one past the last.
  Expr least;
  Expr end;
};

/// Takes a limit that is the same at every point off `bound`.
Expr take_limit(Expr &bound, Op op) {
  for (size_t side = 0; bound->op == op && side < 2; side++) {
    if (is_entry_value(bound->args[side]) && !is_entry_value(bound->args[1 - side]))
      return std::exchange(bound, Expr(bound->args[1 - side]))->args[side];
  }
  return nullptr;
}

/// Whether a reduction goes along that axis of a stage, itself or through the stages that read it.
bool is_swept(const Program &program, ArrayId id, size_t axis) {
  return llvm::any_of(llvm::enumerate(program.arrays), [&](const auto &each) {
    const Array &reader = each.value();
    const auto follows = [&](const Expr &within, const Var &var) {
      return contains(within, [&](const Expr &e) {
        return is_read(e) && e->array == id &&
               linearize(e->args[axis]).factor_of(value_of(var)) == 1;
      });
    };
    if (reader.kind != Array::Kind::Stage || !reader.definition) return false;
    const auto sweeps = [&](const Expr &e) {
      return is_reduce(e) &&
             std::ranges::any_of(e->vars, [&](const Var &var) { return follows(e, var); });
    };
    return contains(reader.definition, sweeps) ||
           llvm::any_of(llvm::enumerate(reader.indices), [&](const auto &index) {
             return follows(reader.definition, index.value()) &&
                    is_swept(program, static_cast<ArrayId>(each.index()), index.index());
           });
  });
}

class WindowBuilder {
 public:
  WindowBuilder(Program &program, const Target &target, const Schedule &schedule, ArrayId id,
                Body &before)
      : program_(program),
        target_(target),
        schedule_(schedule),
        id_(id),
        stage_(program[id]),
        before_(before) {
    for (const Var &index : stage_.indices) point_.add(index);
  }

  void run() {
    const auto has_open_range = [](const Expr &e) { return is_reduce(e) && e->guards; };
    if (stage_.kind != Array::Kind::Stage || !contains(stage_.definition, has_open_range) ||
        !is_worth_holding())
      return;
    const Expr definition = replace(stage_.definition);
    program_[id_].definition = definition;
  }

 private:
  /// Runs are computed at every point that may be read, and loose bounds make those too many.
  [[nodiscard]] bool is_worth_holding() const {
    Exprs shape = shape_in_memory(stage_);
    if (shape.size() != stage_.rank()) return false;
    // `needed_by` has no constant counts.
    for (const auto &[axis, extent] : llvm::enumerate(shape)) {
      if (as_integer(extent) && is_swept(program_, id_, axis)) extent = integer(1);
    }
    return !stage_.is_shapeless() ||
           typical_points(shape) <= most_values_per_read * typical_points(stage_.needed_by);
  }

  /// Only what is computed whenever `e` is.
  Expr replace(const Expr &e) {
    if (is_reduce(e)) {
      const std::optional<Window> window = window_in(e);
      return window ? built_up(e, *window) : centred(e);
    }
    if (e->op == Op::Procedure) return e;
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards || is_empty_case(e)); i++)
      args[i] = replace(args[i]);
    return with_args(e, std::move(args));
  }

  /// What the reduction combines at one value of one of its ranges.
  static Expr others_in(const Expr &e, size_t range) {
    std::vector<ReductionRange> others = ranges_of(e);
    others.erase(others.begin() + static_cast<ptrdiff_t>(range));
    return others.empty() ? e->args.back() : reduce(e->reduction, others, e->args.back(), e->span);
  }

  /// For a range such as `y - r..y + r + 1`, perhaps cut short at the array's ends.
  [[nodiscard]] std::optional<Window> moving_range(ReductionRange range, size_t axis) const {
    Window window{.axis = axis,
                  .least = take_limit(range.start, Op::Max),
                  .end = take_limit(range.end, Op::Min)};
    const Linear position = Linear::of(value_of(stage_.indices[axis]));
    Linear first = linearize(range.start) - position;
    Linear end = linearize(range.end) - position;
    if (!is_entry_value(to_wrapping_expr(first)) || !is_entry_value(to_wrapping_expr(end)) ||
        (end - first).is_constant())
      return std::nullopt;
    // Beyond these, no point has a term.
    const Prover prover({});
    const Interval points = region_of(stage_)[axis];
    if (window.least) first = prover.max(first, exact_value(window.least) - exact_value(points.hi));
    if (window.end) end = prover.min(end, exact_value(window.end) - exact_value(points.lo));
    window.start =
        make_exact(Op::Add, {value_of(stage_.indices[axis]), cast(Type::I32, to_expr(first))});
    window.length = cast(Type::I32, to_expr(prover.max(end - first, {})), Op::SatCast);
    return window;
  }

  [[nodiscard]] std::optional<Window> window_along(const Expr &e, size_t which, size_t axis) const {
    const ReductionRange range = ranges_of(e)[which];
    const Var &index = stage_.indices[axis];
    const Expr term = others_in(e, which);
    if (range.step != 1 || range.count() || !uses(term, range.var) ||
        as_integer(shape_in_memory(stage_)[axis]).value_or(max_extent) < radix)
      return std::nullopt;
    if (!is_entry_value(range.start) || !is_entry_value(range.end))
      return uses(term, index) ? std::nullopt : moving_range(range, axis);
    if (!slides(term, index, range.var)) return std::nullopt;
    return Window{.axis = axis, .start = range.start, .length = count_of(range)};
  }

  [[nodiscard]] bool may_rewrite(const Expr &e) const {
    const auto is_used_by_range = [&](const Var &var) {
      return uses(tuple({e->args.begin(), e->args.end() - 1}), var);
    };
    return e->guards &&
           llvm::is_contained({Reduction::Sum, Reduction::Min, Reduction::Max}, e->reduction) &&
           e->type != Type::Bool && !must_keep_order(program_, e) &&
           !names_loops(schedule_, stage_, e->vars) && point_.include(e) &&
           std::ranges::none_of(e->vars, is_used_by_range);
  }

  /// A short window such as `max(x - 2, 0)..min(x + 3, W)` becomes a stencil, over `-2..3`.
  [[nodiscard]] Expr centred(const Expr &e) const {
    if (!may_rewrite(e)) return e;
    std::vector<ReductionRange> ranges = ranges_of(e);
    Expr term = e->args.back();
    Exprs tests;
    for (ReductionRange &range : ranges) {
      if (range.count()) continue;
      const Expr least = take_limit(range.start, Op::Max);
      const Expr end = take_limit(range.end, Op::Min);
      const Linear first = linearize(range.start);
      const Linear length = linearize(range.end) - first;
      const auto is_middle = [&](const Var &index) {
        return first - first.constant == Linear::of(value_of(index));
      };
      if (range.step != 1 || !length.is_constant() || length.constant < 1 ||
          !Range::between(first.constant, first.constant + length.constant)
               .within(Range::between(-farthest_term, farthest_term)) ||
          std::ranges::none_of(stage_.indices, is_middle))
        return e;
      const auto start = static_cast<int64_t>(first.constant);
      const auto last = static_cast<int64_t>(start + length.constant - 1);
      const Var offset = make_counter(range.var->name, start, last);
      const Expr place = make_exact(Op::Add, {first.terms[0].atom, value_of(offset)});
      term = substitute(term, {range.var}, {place});
      if (least) tests.push_back(make(Op::Ge, {place, least}));
      if (end) tests.push_back(make(Op::Lt, {place, end}));
      range = {offset, integer(start), integer(last + 1)};
    }
    return reduce(e->reduction, ranges, only_if(tests, term, e), e->span);
  }

  /// A term of `e` that counts only if the tests pass.
  static Expr only_if(const Exprs &tests, const Expr &term, const Expr &e) {
    if (tests.empty()) return term;
    return make({.op = Op::Select,
                 .type = e->type,
                 .args = {join(Op::And, tests), term,
                          constant(e->type, identity_of(e->reduction, e->type))},
                 .guards = true});
  }

  [[nodiscard]] std::optional<Window> window_in(const Expr &e) const {
    if (!may_rewrite(e)) return std::nullopt;
    for (size_t axis = stage_.rank(); axis-- > 0;) {
      for (size_t range = 0; range < e->vars.size(); range++) {
        std::optional<Window> window = window_along(e, range, axis);
        if (!window || range_of_entry(window->length).hi < least_runs * radix) continue;
        window->range = range;
        return window;
      }
    }
    return std::nullopt;
  }

  /// A stage whose point i stands for `run` terms, from the first of the window at i on.
  [[nodiscard]] Array stage_of_runs(const Expr &e, const Window &window, int64_t run) const {
    const std::string &along = stage_.indices[window.axis]->name;
    Array runs{.name = run == 1 ? fmt::format("{}_{}_terms", stage_.name, along)
                                : fmt::format("{}_{}_{}_runs", stage_.name, along,
                                              run == radix ? "short" : "long"),
               .type = e->type,
               .span = stage_.span};
    for (const Var &index : stage_.indices)
      runs.indices.push_back(make_var(index->name, Type::I32));
    const Linear spare = exact_value(window.length) - run;
    runs.region = region_of(stage_);
    runs.region[window.axis].hi = to_expr(exact_value(runs.region[window.axis].hi) + spare);
    runs.needed_by = stage_.is_shapeless() ? stage_.needed_by : stage_.shape;
    runs.needed_by.push_back(cast(Type::I64, to_expr(spare + 1)));
    return runs;
  }

  ArrayId define(Array stage) {
    stage.range = Ranges(program_).of(stage.definition);
    const ArrayId id = program_.add(std::move(stage));
    WindowBuilder(program_, target_, schedule_, id, before_).run();
    before_.push_back({Define{id}, stage_.span});
    return id;
  }

  ArrayId define_terms(const Expr &e, const Window &window) {
    Array terms = stage_of_runs(e, window, 1);
    Expr term = substitute(others_in(e, window.range), {e->vars[window.range]}, {window.start});
    Exprs tests;
    if (window.least) tests.push_back(make(Op::Ge, {window.start, window.least}));
    if (window.end) tests.push_back(make(Op::Lt, {window.start, window.end}));
    term = is_reduce(term)
               ? with_args(term, with_last(term->args, only_if(tests, term->args.back(), e)))
               : only_if(tests, term, e);
    terms.definition = substitute(term, stage_.indices, values_of(terms.indices));
    return define(std::move(terms));
  }

  static Exprs with_last(Exprs args, const Expr &last) {
    args.back() = last;
    return args;
  }

  /// Combines `count` runs that follow one another, from `offset` past the point.
  static Expr combined(const Expr &e, const Window &window, const std::vector<Var> &point,
                       ArrayId runs, int64_t run, const Expr &offset, const Expr &count,
                       const std::string &name) {
    const auto most = static_cast<int64_t>(range_of_entry(count).hi) - 1;
    const Var counter = as_integer(count) ? make_counter(name, 0, most)
                                          : make_var(name, Type::I32, Range::between(0, most));
    Exprs indices = values_of(point);
    Expr &index = indices[window.axis];
    if (offset) index = make_exact(Op::Add, {index, offset});
    index = make_exact(Op::Add, {index, to_exact_expr(Linear::of(value_of(counter)) * run)});
    Node all = *reduce(e->reduction, {{counter, integer(0), count}}, read(runs, e->type, indices),
                       e->span);
    all.guards = !as_integer(count);
    return make(std::move(all));
  }

  /// A sum of integers is exactly the difference of two running totals.
  Expr from_running_totals(const Expr &e, const Window &window) {
    const ArrayId terms = define_terms(e, window);
    Array totals = stage_of_runs(e, window, 1);
    totals.name = fmt::format("{}_{}", stage_.name, totals.indices[window.axis]->name);
    Interval &points = totals.region[window.axis];
    points.hi = to_expr(exact_value(points.hi) + 1);
    const Var counter = make_var(e->vars[window.range]->name, Type::I32);
    Exprs indices = values_of(totals.indices);
    const Expr end = std::exchange(indices[window.axis], value_of(counter));
    Node all = *reduce(Reduction::Sum, {{counter, cast(Type::I32, points.lo), end}},
                       read(terms, e->type, indices), e->span);
    all.guards = true;
    totals.definition = make(std::move(all));
    const ArrayId id = define(std::move(totals));
    Exprs after = values_of(stage_.indices);
    after[window.axis] = make_exact(Op::Add, {after[window.axis], window.length});
    return make({.op = Op::Select,
                 .type = e->type,
                 .args = {make(Op::Gt, {window.length, integer(0)}),
                          make(Op::Sub, {read(id, e->type, after),
                                         read(id, e->type, values_of(stage_.indices))}),
                          integer(0, e->type)},
                 .guards = true});
  }

  Expr built_up(const Expr &e, const Window &window) {
    // On HVX, each term of a loop costs about as much as a step of a recurrence.
    if (target_.selects_vectors && e->reduction == Reduction::Sum && is_integer(e->type) &&
        bytes_of(e->type) == 4 && stage_.rank() > 1)
      return from_running_totals(e, window);

    const Expr &length = window.length;
    const std::string &name = e->vars[window.range]->name;
    ArrayId shorter = define_terms(e, window);
    Exprs parts;
    for (int64_t run = 1;; run *= radix) {
      const int64_t next = run * radix;
      const bool is_last = next > longest_run ||
                           range_of_entry(length).hi < static_cast<long double>(least_runs * next);
      const Expr rest = is_last ? length : make(Op::Mod, {length, integer(next)});
      parts.push_back(combined(e, window, stage_.indices, shorter, run,
                               is_last ? nullptr : make(Op::BitAnd, {length, integer(-next)}),
                               run == 1 ? rest : make(Op::Div, {rest, integer(run)}),
                               name + (run == 1       ? ""
                                       : run == radix ? "_short"
                                                      : "_long")));
      if (is_last) break;
      Array runs = stage_of_runs(e, window, next);
      runs.definition =
          combined(e, window, runs.indices, shorter, run, nullptr, integer(radix), name);
      runs.reason_to_store = fmt::format("windows of any length share its runs of {} terms", next);
      shorter = define(std::move(runs));
    }
    std::ranges::reverse(parts);
    return join(combiner_of(e->reduction), parts);
  }

  Program &program_;
  const Target &target_;
  const Schedule &schedule_;
  ArrayId id_;
  const Array stage_;
  Body &before_;
  Invariants point_;
};

}  // namespace

void build_up_windows(Program &program, const Target &target) {
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      if (const auto *define = instruction.as<Define>())
        WindowBuilder(program, target, pipeline.schedule, define->array, before).run();
    });
  }
}

}  // namespace sluice
