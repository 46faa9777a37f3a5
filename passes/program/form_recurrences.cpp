// A `for` moves into the kernel of its assignments, if each point that they write needs nothing
// from the other points' earlier steps.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/operands.h"
#include "passes/program/joint_update.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

/// The line that says where the loop goes among the array's own, if any.
const Directive *order_for(const Loop &loop, const Array &array, const Schedule &schedule) {
  const Directive *line = directive_for(schedule, Directive::Kind::Reorder, array);
  return line != nullptr && loop.counter && line->axes.size() > 1 &&
                 std::ranges::count(line->axes, loop.counter->name, &Directive::Axis::name) != 0
             ? line
             : nullptr;
}

/// A loop that is left on the host goes around every index.
void check_order(const Program &program, const Loop &loop, const Schedule &schedule) {
  for (const ArrayId id : definitions_in(loop.body)) {
    const Array &array = program[id];
    const Directive *line = order_for(loop, array, schedule);
    if (line == nullptr) continue;
    const std::vector<Var> &indices = array.base ? array.definition->vars : array.indices;
    for (const Directive::Axis &axis : line->axes) {
      if (axis.name == loop.counter->name) break;
      if (std::ranges::count(indices, axis.name, &Variable::name) != 0)
        throw line->refusal(fmt::format(
            "the loop over {} can go inside {} only as the innermost, around "
            "assignments over one range whose points need nothing of each other's earlier steps",
            loop.counter->name, axis.name));
    }
  }
}

class Former {
 public:
  Former(Program &program, const Loop &loop, const Target &target, const Schedule &schedule)
      : program_(program), loop_(loop), target_(target), schedule_(schedule), joint_(program) {
    for (const Instruction &instruction : loop.body) {
      if (const auto *carry = instruction.as<Carry>()) carries_.push_back(*carry);
    }
  }

  /// As many instructions before the loop must give those arrays their first values.
  [[nodiscard]] size_t carried() const { return carries_.size(); }

  /// Returns the array that now stands for the loop, if it can be moved.
  std::optional<ArrayId> run(std::span<const Instruction> starts, const Comment &comment) {
    std::vector<std::pair<std::optional<ArrayId>, ArrayId>> results;
    for (const Carry &carry : carries_) {
      const auto start = std::ranges::find_if(starts, [&](const Instruction &each) {
        return each.as<Carry>() != nullptr && each.as<Carry>()->to == carry.to;
      });
      if (start == starts.end()) return std::nullopt;
      results.emplace_back(start->as<Carry>()->from, carry.to);
    }
    const Expr stores = add_body() ? in_loop(joint_.work(true)) : nullptr;
    if (!stores) return std::nullopt;
    const ArrayId id = std::ranges::max(carries_, {}, &Carry::from).to;
    for (const Carry &carry : carries_) {
      program_[carry.to].span = program_[carry.from].span;
      program_[carry.to].assignment = program_[carry.from].assignment;
    }
    Comment all = comment;
    bool is_joint = joint_.size() > 1;
    for (const ArrayId each : definitions_in(loop_.body)) {
      llvm::append_range(all, program_[each].comment);
      is_joint = is_joint || program_[each].is_joint;
    }
    program_[id].comment = std::move(all);
    define_jointly(program_, id, stores, results, is_joint);
    return id;
  }

 private:
  /// Whether the body is only lets and assignments, and carries the last version of each array.
  bool add_body() {
    for (const Carry &carry : carries_) joint_.start_from(carry.to);
    for (const Instruction &instruction : llvm::drop_end(loop_.body, carries_.size())) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr) return false;
      const Array &array = program_[define->array];
      const bool is_carried = std::ranges::any_of(
          carries_, [&](const Carry &carry) { return carry.from == define->array; });
      if (array.shape.empty() && !array.base && !is_carried) {
        joint_.add_let(define->array);
      } else if (!may_move(array) || !joint_.add_assignment(define->array)) {
        return false;
      }
    }
    return joint_.size() > 0 &&
           std::ranges::equal(joint_.versions(), carries_, [](const auto &own, const Carry &carry) {
             return own.first == carry.to && own.second == carry.from && carry.from != carry.to;
           });
  }

  bool may_move(const Array &array) {
    const Directive *order = order_for(loop_, array, schedule_);
    is_wanted_ = is_wanted_ || order != nullptr ||
                 std::ranges::any_of(schedule_, [&](const Directive &line) {
                   return line.kind == Directive::Kind::Fuse &&
                          (line.array.names(array) || line.kernel.names(array));
                 });
    if (order != nullptr && order->axes.back().name != loop_.counter->name) return false;
    // Each of these has a kernel of its own, and a scalar has a place that its readers decide.
    const bool is_apart = !array.reason_to_store.empty() || array.rank() == 0;
    has_one_apart_ = has_one_apart_ || is_apart;
    return joint_.size() == 0 || !has_one_apart_;
  }

  /// The recurrence that does `work` at each step, or null if the loop had better stay.
  [[nodiscard]] Expr in_loop(const Expr &work) const {
    const std::vector<ReductionRange> &points = joint_.points();
    const auto varies = [&](const ReductionRange &range) {
      return uses(range.start, loop_.counter) || uses(range.end, loop_.counter);
    };
    if (!work || std::ranges::any_of(points, varies) ||
        (joint_.size() > 1 && !fits_one_kernel(program_, work, target_)))
      return nullptr;
    // Scalars alone are cheaper to step on the host.
    const auto is_scalar = [&](ArrayId id) { return program_[id].rank() == 0; };
    if (is_scalar(carries_[0].to) && std::ranges::all_of(arrays_read_by(program_, work), is_scalar))
      return nullptr;
    // HVX's kernels take only one statement down the rows. For more, the loop stays outside.
    if (!is_wanted_ && target_.selects_vectors && !points.empty() &&
        (joint_.size() > 1 || loop_.step != 1 || !is_entry_value(loop_.start) ||
         !is_entry_value(loop_.end) || !uses(tuple(target_of(store_in(work))), loop_.counter)) &&
        is_ref(target_of(store_in(work)).back(), points.back().var) &&
        points.back().count().value_or(max_extent) > most_channels)
      return nullptr;
    const Var forward = make_var(loop_.counter->name + (loop_.is_reversed ? "_step" : ""),
                                 Type::I32, loop_.counter->range, carries_.back().to);
    const Expr step = substitute(work, {loop_.counter}, {counter_at(loop_, value_of(forward))});
    return reduce(Reduction::Each, points,
                  reduce(Reduction::Each, {{forward, loop_.start, loop_.end, loop_.step}}, step));
  }

  Program &program_;
  const Loop &loop_;
  const Target &target_;
  const Schedule &schedule_;
  JointUpdate joint_;
  std::vector<Carry> carries_;
  /// Whether the schedule asks for the move.
  bool is_wanted_ = false;
  bool has_one_apart_ = false;
};

}  // namespace

void form_recurrences(Program &program, const Target &target) {
  for (Pipeline &pipeline : program.pipelines) {
    for_each_body(pipeline.body, [&](Body &body) {
      for (size_t i = 1; i < body.size(); i++) {
        const auto *loop = body[i].as<Loop>();
        if (loop == nullptr || !loop->counter) continue;
        Former former(program, *loop, target, pipeline.schedule);
        const size_t count = former.carried();
        if (count == 0 || count > i) continue;
        const std::optional<ArrayId> id =
            former.run(std::span(body).subspan(i - count, count), body[i].comment);
        if (!id) continue;
        i -= count;
        body[i] = {Define{*id}, program[*id].span};
        const auto next = body.begin() + static_cast<ptrdiff_t>(i) + 1;
        body.erase(next, next + static_cast<ptrdiff_t>(count));
      }
    });
    for_each_instruction(pipeline.body, [&](const Instruction &instruction) {
      if (const auto *loop = instruction.as<Loop>()) check_order(program, *loop, pipeline.schedule);
    });
  }
}

}  // namespace sluice
