// If a recurrence reads back only what it has just stored, and covers its array, the assignment
// before it joins its kernel. A GPU keeps those values in registers.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/running_totals.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/plan/scalar_work.h"
#include "passes/program/passes.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

class Carrier {
 public:
  Carrier(Program &program, ArrayId id, const Target &target)
      : program_(program),
        id_(id),
        uses_registers_(target.is_gpu),
        needs_one_loop_(target.selects_vectors),
        update_(program[id]),
        loop_(update_.definition->args.back()),
        target_(target_of(store_in(loop_))) {}

  void run(const Timeline &timeline) {
    if (!is_store(loop_->args.back()) || !find_scan_axis()) return;
    const ArrayId base = update_.base.value_or(id_);
    const bool takes_in_base = is_only_use(timeline, base) && covers_array();
    // In memory, what comes before the first round must be elements that are stored before it.
    if (!uses_registers_ && (!takes_in_base || !axis_ || !update_.borders.empty())) return;
    const Expr stores = carried(loop_->args.back(), takes_in_base ? base : id_, false);
    if (!is_whole_) return;
    if (needs_one_loop_) return start_at_first_element(stores, base);
    Expr body = reduce(Reduction::Each, {range_}, stores);
    if (takes_in_base) {
      Exprs loops = untouched_ends(base);
      loops.push_back(body);
      body = tuple(std::move(loops));
      program_[id_].base.reset();
    }
    program_[id_].definition = reduce(Reduction::Each, ranges_of(update_.definition), body);
  }

 private:
  /// A running total of the base needs no loop for its first element, and so keeps vectors aligned.
  void start_at_first_element(const Expr &stores, ArrayId base) {
    const size_t axis = axis_.value_or(0);
    const std::optional<RunningTotal> total =
        running_total_along(update_, id_, stores, range_, axis);
    const Array &terms = program_[base];
    const auto is_read_across = [&](const Expr &e) {
      return is_read(e) && !e->args.empty() &&
             uses(tuple({e->args.begin(), e->args.end() - 1}), terms.indices.back());
    };
    if (!total || !equal(total->term, read(base, update_.type, target_)) ||
        !is_integer_value(range_.start, 1) || !equal(range_.end, update_.shape[axis]) ||
        needs_scalars(program_, terms) || contains(terms.definition, is_read_across))
      return;
    const Var step = make_var(range_.var->name, Type::I32, {0, max_extent - 1}, range_.var->array);
    const Type type = update_.type;
    const Expr previous =
        make({.op = Op::Select,
              .type = type,
              .args = {make(Op::Gt, {value_of(range_.var), integer(0)}), total->previous,
                       constant(type, identity_of(total->reduction, type))},
              .guards = true});
    const Type wide = bytes_of(type) < 4 ? Type::I32 : type;
    const Expr value = cast(
        type, make(combiner_of(total->reduction), {cast(wide, previous), cast(wide, total->term)}));
    Exprs args = target_;
    args.push_back(value);
    const Expr each = substitute(with_args(stores, args), {range_.var}, {value_of(step)});
    program_[id_].base.reset();
    program_[id_].definition =
        reduce(Reduction::Each, ranges_of(update_.definition),
               reduce(Reduction::Each, {{step, integer(0), range_.end}}, each));
  }

  /// The target must stay where it is, or move by one along one axis.
  bool find_scan_axis() {
    for (const auto &[axis, index] : llvm::enumerate(target_)) {
      if (contains(index, is_read)) return false;
      if (!uses(index, range_.var)) continue;
      const Linear linear = linearize(index);
      slope_ = linear.factor_of(value_of(range_.var));
      const Expr rest = to_wrapping_expr(linear - Linear::of(value_of(range_.var)) * slope_);
      if (axis_ || (slope_ != 1 && slope_ != -1) || range_.step != 1 || !is_entry_value(rest))
        return false;
      axis_ = axis;
    }
    return true;
  }

  [[nodiscard]] bool is_only_use(const Timeline &timeline, ArrayId base) const {
    const Array &stage = program_[base];
    return stage.kind == Array::Kind::Stage && stage.reason_to_store.empty() && stage.rank() > 0 &&
           timeline.of(base).block == timeline.of(id_).block &&
           timeline.uses_in_memory(base).size() == 1;
  }

  /// Whether the points together have every line along the scan axis.
  [[nodiscard]] bool covers_array() const {
    std::vector<ReductionRange> points = ranges_of(update_.definition);
    for (size_t axis = 0; axis < target_.size(); axis++) {
      const auto spans = [&](const ReductionRange &range) {
        return is_ref(target_[axis], range.var) && range.step == 1 &&
               is_integer_value(range.start, 0) && equal(range.end, update_.shape[axis]);
      };
      if (axis != axis_ && std::erase_if(points, spans) != 1) return false;
    }
    return points.empty() && is_entry_value(range_.start) && is_entry_value(range_.end);
  }

  /// How many rounds ago the element was stored; 0 or less if it is yet to be.
  [[nodiscard]] std::optional<int64_t> age_of(const Expr &access) const {
    int64_t age = axis_ ? 0 : 1;
    for (size_t axis = 0; axis < target_.size(); axis++) {
      const Linear distance = linearize(target_[axis]) - linearize(access->args[axis]);
      if (!distance.is_constant() || (axis != axis_ && distance.constant != 0)) return std::nullopt;
      if (axis == axis_) age = static_cast<int64_t>(distance.constant * slope_);
    }
    // Further out, a border may lead to an element that has changed since the start.
    const bool may_return = axis_ && !update_.borders.empty() && !update_.borders[*axis_].outside;
    return age > gpu::most_carried || (may_return && age != 0 && age != 1) ? std::nullopt
                                                                           : std::optional(age);
  }

  /// The element `age` places before the first that is stored.
  [[nodiscard]] Expr before_start(ArrayId source, int64_t age, bool is_guarded) const {
    Exprs indices = target_;
    if (!axis_) return read(source, update_.type, indices);
    Expr &index = indices[*axis_];
    index =
        to_wrapping_expr(linearize(substitute(index, {range_.var}, {range_.start})) - slope_ * age);
    Expr value = read(source, update_.type, indices);
    if (!is_guarded || !update_.borders.empty()) return value;
    return make(
        {.op = Op::Select,
         .type = value->type,
         .args = {make(Op::Inside, {index, update_.shape[*axis_]}), value, integer(0, value->type)},
         .guards = true});
  }

  Expr carried(const Expr &e, ArrayId source, bool is_guarded) {
    Exprs args;
    for (const Expr &arg : e->args)
      args.push_back(carried(arg, source, is_guarded || (e->guards && !args.empty())));
    if (e->op != Op::Read || e->array != id_) return with_args(e, std::move(args));
    const std::optional<int64_t> age = age_of(e);
    is_whole_ = is_whole_ && age;
    if (!age || *age <= 0) return with_array(e, source);
    if (!uses_registers_) return e;
    Exprs starts;
    for (int64_t each = 1; each <= *age; each++)
      starts.push_back(before_start(source, each, is_guarded));
    return make({.op = Op::Previous,
                 .type = e->type,
                 .args = {integer(1, Type::Bool), tuple(std::move(starts))},
                 .array = id_,
                 .guards = true});
  }

  /// Stores of the elements of a line that the loop leaves as they were.
  [[nodiscard]] Exprs untouched_ends(ArrayId base) const {
    const auto keep = [&](const Exprs &indices) {
      return store(Op::Store, indices, read(base, update_.type, indices));
    };
    const Prover prover({});
    const Linear count = exact_value(range_.end) - exact_value(range_.start);
    if (!axis_) {
      if (prover.is_nonnegative(count - 1)) return {};
      return {make({.op = Op::Select,
                    .type = Type::Void,
                    .args = {make(Op::Le, {range_.end, range_.start}), keep(target_), tuple({})},
                    .guards = true})};
    }
    const Linear extent = exact_value(update_.shape[*axis_]);
    const Linear first =
        linearize(target_[*axis_]) - Linear::of(value_of(range_.var)) * slope_ +
        (slope_ > 0 ? exact_value(range_.start) : exact_value(range_.end) - 1) * slope_;
    Exprs loops;
    // If the loop does not run, the two parts meet or overlap.
    for (const auto &[from, to] : {std::pair{Linear(), prover.min(first, extent)},
                                   {prover.max(first + count, {}), extent}}) {
      if (prover.is_nonnegative(from - to)) continue;
      const Var position = make_var(range_.var->name, Type::I32, {0, max_extent - 1});
      Exprs indices = target_;
      indices[*axis_] = value_of(position);
      const auto bound = [](const Linear &value) {
        return cast(Type::I32, to_expr(value), Op::SatCast);
      };
      loops.push_back(reduce(Reduction::Each, {{position, bound(from), bound(to)}}, keep(indices)));
    }
    return loops;
  }

  Program &program_;
  ArrayId id_;
  bool uses_registers_;
  bool needs_one_loop_;
  const Array update_;
  Expr loop_;
  Exprs target_;
  ReductionRange range_ = ranges_of(loop_)[0];
  std::optional<size_t> axis_;
  Int128 slope_ = 0;
  /// Whether every read of the recurrence's own array is understood.
  bool is_whole_ = true;
};

}  // namespace

void carry_recurrences(Program &program, const Target &target) {
  for (const Pipeline &pipeline : program.pipelines) {
    const Timeline timeline(program, pipeline);
    for (const ArrayId id : definitions_in(pipeline.body)) {
      const Array &array = program[id];
      const auto is_known = [](const ReductionRange &range) {
        return is_entry_value(range.start) && is_entry_value(range.end);
      };
      if (array.is_recurrence && !array.is_joint &&
          std::ranges::all_of(ranges_of(array.definition), is_known) &&
          directive_for(pipeline.schedule, Directive::Kind::Host, array) == nullptr)
        Carrier(program, id, target).run(timeline);
    }
  }
}

}  // namespace sluice
