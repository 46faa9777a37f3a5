// A `for` around one assignment moves into that assignment's kernel, if each point that the
// assignment writes needs nothing from the other points' earlier steps.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"
#include "passes/passes.h"

namespace sluice {
namespace {

/// Past this, repeating the loop's `let`s at each use would swell the kernel.
constexpr size_t most_expansions = 64;

/// A stage as the update that writes all of it.
Expr as_stores(const Array &array) {
  if (array.base) return array.definition;
  std::vector<ReductionRange> ranges;
  ranges.reserve(array.rank());
  for (size_t axis = 0; axis < array.rank(); axis++)
    ranges.push_back({array.indices[axis], integer(0), array.shape[axis]});
  return reduce(Reduction::Each, ranges,
                store(Op::Store, values_of(array.indices), array.definition));
}

/// The line that says where the loop goes among the array's own, if any.
const Directive *order_for(const Loop &loop, const std::string &array, const Schedule &schedule) {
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
    const Directive *line = order_for(loop, array.name, schedule);
    if (line == nullptr) continue;
    const std::vector<Var> &indices = array.base ? array.definition->vars : array.indices;
    for (const Directive::Axis &axis : line->axes) {
      if (axis.name == loop.counter->name) break;
      if (std::ranges::count(indices, axis.name, &Variable::name) != 0)
        throw line->refusal(
            fmt::format("the loop over {} can go inside {} only as the innermost, around one "
                        "assignment whose points need nothing of each other's earlier steps",
                        loop.counter->name, axis.name));
    }
  }
}

class Former {
 public:
  Former(Program &program, const Loop &loop) : program_(program), loop_(loop) {}

  /// The merge that the loop carries, and its definition as a recurrence.
  std::optional<std::pair<ArrayId, Expr>> run(const Target &target, const Schedule &schedule) {
    const Body &body = loop_.body;
    const Carry *carry = body.size() < 2 ? nullptr : body.back().as<Carry>();
    const Define *last = carry == nullptr ? nullptr : body[body.size() - 2].as<Define>();
    if (!loop_.counter || last == nullptr || last->array != carry->from) return std::nullopt;
    const Array &update = program_[last->array];
    const ArrayId merge = carry->to;
    for (const Instruction &instruction : llvm::drop_end(body, 2)) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr || !program_[define->array].shape.empty() ||
          program_[define->array].base)
        return std::nullopt;
      lets_.insert(define->array);
    }
    Expr stores = expanded(as_stores(update));
    if (expansions_ > most_expansions || store_in(stores)->op != Op::Store ||
        update.base.value_or(merge) != merge)
      return std::nullopt;
    std::set<ArrayId> reads = arrays_read_by(program_, stores);
    // An inner recurrence must not need the values from before it began.
    if (update.is_recurrence && reads.contains(merge)) return std::nullopt;
    // Scalars alone are cheaper to step on the host.
    if (update.rank() == 0 &&
        std::ranges::all_of(reads, [&](ArrayId id) { return program_[id].rank() == 0; }))
      return std::nullopt;
    stores = rewrite(stores, [&](const Expr &e) {
      return e->op == Op::Read && e->array == last->array ? with_array(e, merge) : e;
    });

    const Writes writes{target_of(store_in(stores)), stores->vars};
    const std::vector<ReductionRange> ranges = ranges_of(stores);
    const auto varies = [&](const ReductionRange &range) {
      return uses(range.start, loop_.counter) || uses(range.end, loop_.counter);
    };
    if (std::ranges::any_of(ranges, varies) || contains(stores, [&](const Expr &e) {
          return e->op == Op::Read && e->array == merge && !writes.are_own(e->args);
        }))
      return std::nullopt;
    const Directive *order = order_for(loop_, update.name, schedule);
    if (order != nullptr && order->axes.back().name != loop_.counter->name) return std::nullopt;
    // HVX does better to go along each row, with the loop outside.
    if (order == nullptr && target.selects_vectors && !ranges.empty() &&
        is_ref(writes.target.back(), ranges.back().var) &&
        ranges.back().count().value_or(max_extent) > most_channels)
      return std::nullopt;
    const Var forward =
        loop_.is_reversed ? make_var(loop_.counter->name + "_step", Type::I32, loop_.counter->range)
                          : loop_.counter;
    const Expr step =
        substitute(stores->args.back(), {loop_.counter}, {counter_at(loop_, value_of(forward))});
    return std::pair(merge, reduce(Reduction::Each, ranges,
                                   reduce(Reduction::Each,
                                          {{forward, loop_.start, loop_.end, loop_.step}}, step)));
  }

 private:
  Expr expanded(const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      if (e->op != Op::Read || !lets_.contains(e->array) || ++expansions_ > most_expansions)
        return e;
      const Array &stage = program_[e->array];
      return expanded(substitute(stage.definition, stage.indices, e->args));
    });
  }

  Program &program_;
  const Loop &loop_;
  std::set<ArrayId> lets_;
  size_t expansions_ = 0;
};

}  // namespace

void form_recurrences(Module &module, const Target &target) {
  Program &program = module.program;
  for (Pipeline &pipeline : program.pipelines) {
    for_each_body(pipeline.body, [&](Body &body) {
      for (size_t i = 1; i < body.size(); i++) {
        const auto *loop = body[i].as<Loop>();
        const auto *start = body[i - 1].as<Carry>();
        const auto formed = loop != nullptr && start != nullptr
                                ? Former(program, *loop).run(target, pipeline.schedule)
                                : std::nullopt;
        if (!formed || formed->first != start->to) continue;
        const Array &assignment = program[std::get<Carry>(loop->body.back().kind).from];
        Array &merge = program[start->to];
        merge.kind = Array::Kind::Update;
        merge.base = start->from;
        merge.definition = formed->second;
        merge.is_recurrence = true;
        merge.span = assignment.span;
        merge.comment = body[i].comment;
        for (const ArrayId id : definitions_in(loop->body))
          merge.comment.insert(merge.comment.end(), program[id].comment.begin(),
                               program[id].comment.end());
        body[i - 1] = {Define{start->to}, assignment.span};
        body.erase(body.begin() + static_cast<ptrdiff_t>(i));
      }
    });
    for_each_instruction(pipeline.body, [&](const Instruction &instruction) {
      if (const auto *loop = instruction.as<Loop>()) check_order(program, *loop, pipeline.schedule);
    });
  }
}

}  // namespace sluice
