// A sum of integers down a column differs from the one above it by two terms. So it is kept in a
// line buffer, and each row after a tile's first adds one term and takes one away. Floats would
// keep the rounding and the NaNs of terms that have left.
#include "passes/cpu/slide_sums.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/analysis/simplify.h"
#include "passes/cpu/passes.h"
#include "passes/plan/fast_memory.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

constexpr std::string_view has_row_above = "has_row_above";
/// A term is written out in full, so it must be short.
constexpr int64_t most_term_nodes = 64;

class SumSlider {
 public:
  SumSlider(Program &program, Group &group, size_t position)
      : program_(program),
        group_(group),
        position_(position),
        reader_(group.steps[position]),
        row_(reader_.axis(Role::Row)->var) {}

  /// Returns how many steps it has put before the reader.
  size_t run() {
    const size_t first = position_;
    const Expr sum = under_lets(reader_.value);
    const Expr value = replace(reader_.value, program_[reader_.arrays[0]].name, sum);
    if (position_ > first) group_.steps[position_].value = simplify(program_, value);
    return position_ - first;
  }

 private:
  /// Only what is computed at every point.
  Expr replace(const Expr &e, const std::string &name, const Expr &whole) {
    if (e->op == Op::Let) {
      const Expr value = replace(e->args[0], e->vars[0]->name, whole);
      lets_.push_back(e);
      const Expr body = replace(e->args[1], name, whole);
      lets_.pop_back();
      return with_args(e, {value, body});
    }
    if (e->guards || is_reduce(e) || e->op == Op::Procedure) return e;
    if (const Exprs terms = sliding_terms(e); !terms.empty()) {
      if (e == whole && group_.is_staged(group_.steps[position_]) && group_.is_ring(reader_)) {
        group_.steps[position_].value = value_of_step(reader_, e, terms);
        return e;
      }
      if (const Expr kept = keep(e, terms, name)) return kept;
    }
    return map_args(e, [&](const Expr &arg) { return replace(arg, name, whole); });
  }

  /// Null if it has more than `room` nodes.
  [[nodiscard]] Expr written_out(const Expr &e, int64_t &room) const {
    if (--room < 0 || e->op == Op::Let) return nullptr;
    for (const Expr &each : lets_) {
      if (is_ref(e, each->vars[0])) return written_out(each->args[0], room);
    }
    Exprs args;
    for (const Expr &arg : e->args) {
      if (!args.emplace_back(written_out(arg, room))) return nullptr;
    }
    return with_args(e, std::move(args));
  }

  /// With its indices in one form, so that terms can be compared.
  [[nodiscard]] Expr moved_down(const Expr &term, int64_t rows) const {
    const Expr row = to_wrapping_expr(Linear::of(value_of(row_)) + rows);
    return rewrite(substitute(term, {row_}, {row}), [](const Expr &e) {
      return is_read(e) ? map_args(e, [](const Expr &i) { return to_wrapping_expr(linearize(i)); })
                        : e;
    });
  }

  /// Whether a term has the very same value when it leaves, and what it reads is still there.
  [[nodiscard]] bool can_repeat(const Expr &term) const {
    return !contains(term, [&](const Expr &e) {
      if (e->op == Op::Call) return !can_repeat(program_[e->function].body);
      const Step *staged = is_read(e) ? group_.staging(e->array) : nullptr;
      if (staged != nullptr && group_.is_ring(*staged) && staged->live_slices >= staged->ring)
        return true;
      return (is_float(e->type) && !is_read(e)) || is_reduce(e) || e->op == Op::Extern ||
             e->op == Op::Procedure;
    });
  }

  /// The terms from the top down, or none if `e` is no such sum.
  [[nodiscard]] Exprs sliding_terms(const Expr &e) const {
    if (e->op != Op::Add || !is_integer(e->type)) return {};
    Exprs terms = terms_of(Op::Add, e);
    if (std::ssize(terms) < least_sliding_terms) return {};
    for (const auto &[rows, term] : llvm::enumerate(terms)) {
      int64_t room = most_term_nodes;
      term = written_out(term, room);
      if (!term || !equal(moved_down(term, 0), moved_down(terms[0], static_cast<int64_t>(rows))))
        return {};
    }
    const bool varies = uses(terms[0], row_) && uses(terms[0], reader_.axis(Role::Column)->var);
    return varies && can_repeat(terms[0]) ? terms : Exprs();
  }

  [[nodiscard]] Expr value_of_step(const Step &step, const Expr &sum, const Exprs &terms) const {
    const auto combined = [&](Op op, Exprs args) {
      return sum->exact ? make_exact(op, std::move(args)) : make(op, std::move(args));
    };
    const Expr above = moved_down(read(step.arrays[0], sum->type, point_of(reader_)), -1);
    const Expr slid =
        combined(Op::Add, {combined(Op::Sub, {above, moved_down(terms[0], -1)}), terms.back()});
    Expr whole = sum;
    for (const Expr &each : llvm::reverse(lets_)) whole = with_args(each, {each->args[0], whole});
    return make({.op = Op::Select,
                 .type = sum->type,
                 .args = {intrinsic(std::string(has_row_above), Type::Bool, {value_of(row_)}),
                          simplify(program_, slid), simplify(program_, whole)},
                 .guards = true});
  }

  /// Returns a read of a new step, or null if there is no room for one.
  Expr keep(const Expr &sum, const Exprs &terms, const std::string &name) {
    Step step{.axes = reader_.axes,
              .computed_in = reader_.computed_in,
              .stored_in = reader_.computed_in.size() - 1,
              .memory = Step::Memory::Fast,
              .ring = 1};
    Array totals{.name = name + "_down",
                 .type = sum->type,
                 .span = program_[reader_.arrays[0]].span,
                 .range = Ranges(program_).of(sum)};
    if (!has_room_for(program_, group_, step, totals.storage_type(), host_target)) return nullptr;
    for (const StepAxis &axis : step.axes) totals.indices.push_back(axis.var);
    const ArrayId id = program_.add(std::move(totals));
    step.arrays = {id};
    step.value = value_of_step(step, sum, terms);
    group_.placements.insert(group_.placements.begin(),
                             {id, Placement::Kind::Staged, "each row's sum follows from the last"});
    group_.steps.insert(group_.steps.begin() + static_cast<ptrdiff_t>(position_++),
                        std::move(step));
    return read(id, sum->type, point_of(reader_));
  }

  Program &program_;
  Group &group_;
  size_t position_;
  const Step reader_;
  const Var row_;
  /// Those around the expression at hand, outermost first.
  Exprs lets_;
};

/// Whether it is computed one row after another, with no other loop between two of them.
bool goes_down(const Group &group, const Step &step) {
  const StepAxis *row = group.marched_axis(step);
  return !step.arrays.empty() && row != nullptr && row->role == Role::Row && row->zoom == 0 &&
         step.computed_in.back() == row->along && group.nest.march()->step == 1 &&
         step.axis(Role::Column) != nullptr && step.axis(Role::Plane) == nullptr;
}

}  // namespace

bool is_sliding_sum(const Step &step) {
  return step.value->op == Op::Select && step.value->args[0]->name == has_row_above;
}

void slide_sums(Planned &planned, const Target &target) {
  if (!target.is_plain_c()) return;
  for (PlannedPipeline &each : planned.pipelines) {
    for (Group &group : each.plan.groups) {
      if (group.is_update || group.takes_whole_rows()) continue;
      for (size_t position = 0; position < group.steps.size(); position++) {
        if (goes_down(group, group.steps[position]))
          position += SumSlider(planned.program, group, position).run();
      }
    }
  }
}

}  // namespace sluice::cpu
