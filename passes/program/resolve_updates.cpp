// An assignment to part of an array is done in place if it can be. Otherwise it becomes a stage
// that chooses between the old value and the new, or its new values go through a temporary.
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/bounds.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

/// A part that leaves out no more than this along each axis is nearly the whole.
constexpr Int128 widest_rim = 16;
constexpr int most_definitions = 256;

class Resolver {
 public:
  Resolver(Program &program, ArrayId id)
      : program_(program),
        id_(id),
        update_(program[id]),
        base_(update_.base.value_or(id)),
        ranges_(ranges_of(update_.definition)),
        store_(store_in(update_.definition)) {}

  /// Returns an array that must be defined first, if any. `is_reduced` says that a scalar combines
  /// its elements, which only the kernel of a stage can do on the way.
  std::optional<ArrayId> run(const Timeline &timeline, bool is_reduced) {
    const Array &base = program_[base_];
    const bool can_fuse_base = base.kind == Array::Kind::Stage && base.reason_to_store.empty() &&
                               timeline.of(base_).block == timeline.of(id_).block &&
                               timeline.uses_in_memory(base_).size() == 1;
    if (!can_fuse_base && !(is_reduced && is_nearly_whole()) && is_safe_in_place())
      return std::nullopt;
    if (can_fuse_base || is_nearly_whole()) {
      choose_at_each_point();
      return std::nullopt;
    }
    return through_temporary();
  }

 private:
  /// A range, where those before it have the values of `point`.
  [[nodiscard]] ReductionRange at(ReductionRange range, const Exprs &point) const {
    const std::vector<Var> earlier{update_.definition->vars.begin(),
                                   update_.definition->vars.begin() + std::ssize(point)};
    for (Expr *end : {&range.start, &range.end}) *end = substitute(*end, earlier, point);
    return range;
  }

  bool is_safe_in_place() {
    Exprs steps;
    std::vector<ReductionRange> positions;
    for (const ReductionRange &range : ranges_) {
      const ReductionRange own = at(range, steps);
      // With a step, the last position is lower than this.
      positions.push_back({range.var, integer(0), make(Op::Sub, {own.end, own.start})});
      steps.push_back(value_at(own, value_of(range.var)));
    }
    const Expr stepped = substitute(store_, update_.definition->vars, steps);
    for_each_node(stepped, [&](const Expr &e) {
      if (is_reduce(e)) llvm::append_range(positions, ranges_of(e));
    });
    return !collides({target_of(stepped), update_.definition->vars, positions}, stepped);
  }

  /// Looks through the stages that fusion may put in the kernel.
  bool collides(const Writes &writes, const Expr &root) {
    return contains(root, [&](const Expr &e) {
      if (e->op != Op::Read) return false;
      if (e->array == base_) return writes.collide_with(program_, e);
      if (!depends_on_base(e->array)) return false;
      const Expr definition =
          ++definitions_ < most_definitions ? definition_of(program_, e) : nullptr;
      return !definition || collides(writes, definition);
    });
  }

  bool depends_on_base(ArrayId id) {
    if (const auto known = depends_.find(id); known != depends_.end()) return known->second;
    const Array &stage = program_[id];
    return depends_[id] = id == base_ || (stage.kind == Array::Kind::Stage && stage.rank() > 0 &&
                                          std::ranges::any_of(
                                              arrays_read_by(program_, stage.definition),
                                              [&](ArrayId read) { return depends_on_base(read); }));
  }

  [[nodiscard]] bool is_nearly_whole() const {
    return ranges_.size() == update_.rank() &&
           llvm::all_of(llvm::zip(ranges_, update_.shape), [](const auto &axis) {
             const auto &[range, extent] = axis;
             const Linear rim =
                 exact_value(extent) - exact_value(range.end) + exact_value(range.start);
             return range.step == 1 && rim.is_constant() && rim.constant <= widest_rim;
           });
  }

  static void add_tests(const ReductionRange &range, const Expr &index, const Expr &extent,
                        Exprs &tests) {
    const bool is_plain = as_integer(range.start) >= 0 && is_entry_value(range.end);
    const Linear length = is_plain ? exact_value(range.end) - exact_value(range.start) : Linear();
    // Loops over a row know how to leave this test out of their middle.
    if (is_plain && length.range().fits(Type::I32)) {
      if (!equal(range.end, extent) || !is_integer_value(range.start, 0))
        tests.push_back(make(Op::Inside, {make_exact(Op::Sub, {index, range.start}),
                                          cast(Type::I32, to_expr(length))}));
    } else {
      tests.insert(tests.end(),
                   {make(Op::Ge, {index, range.start}), make(Op::Lt, {index, range.end})});
    }
    if (range.step != 1)
      tests.push_back(make(
          Op::Eq,
          {make(Op::Mod, {make(Op::Sub, {index, range.start}), integer(range.step)}), integer(0)}));
  }

  void choose_at_each_point() {
    std::vector<Var> indices = implicit_indices(update_.rank());
    Exprs tests;
    Exprs fixed;
    Exprs point;
    for (size_t axis = 0; axis < indices.size(); axis++) {
      const Expr &target = store_->args[axis];
      if (point.size() < ranges_.size() && is_ref(target, ranges_[point.size()].var)) {
        indices[axis] = make_var(target->vars[0]->name, Type::I32, indices[axis]->range);
        add_tests(at(ranges_[point.size()], point), value_of(indices[axis]), update_.shape[axis],
                  tests);
        point.push_back(value_of(indices[axis]));
      } else {
        fixed.push_back(make(Op::Eq, {value_of(indices[axis]), target}));
      }
    }
    const auto guarded = [&](Op op, const Exprs &args) {
      return make({.op = op, .type = args[1]->type, .args = args, .guards = true});
    };
    // A fixed index may read what is in range only if some point is written.
    Expr test = tests.empty() ? integer(1, Type::Bool) : join(Op::And, tests);
    if (!fixed.empty()) test = guarded(Op::And, {test, join(Op::And, fixed)});
    Array &stage = program_[id_];
    stage.definition =
        guarded(Op::Select, {test, substitute(store_->args.back(), update_.definition->vars, point),
                             read(base_, stage.type, values_of(indices))});
    stage.kind = Array::Kind::Stage;
    stage.indices = indices;
    stage.base.reset();
  }

  std::optional<ArrayId> through_temporary() {
    Array values{.name = update_.name + "_new",
                 .type = update_.type,
                 .span = update_.span,
                 .range = update_.range};
    values.reason_to_store = "the assignment reads elements that it overwrites";
    Exprs point;
    Exprs positions;
    for (const ReductionRange &range : ranges_) {
      const std::optional<int64_t> count = range.count();
      if (!count && (!is_entry_value(range.start) || !is_entry_value(range.end)))
        return through_part_of_temporary();
      values.shape.push_back(count ? integer(*count) : count_of(range));
      values.indices.push_back(make_var(range.var->name, Type::I32, {0, max_extent - 1}));
      point.push_back(value_at(at(range, point), value_of(values.indices.back())));
      positions.push_back(make(
          Op::Div, {make_exact(Op::Sub, {value_of(range.var), range.start}), integer(range.step)}));
    }
    values.definition = substitute(store_->args.back(), update_.definition->vars, point);
    const ArrayId temporary = program_.add(std::move(values));
    program_[id_].definition =
        reduce(Reduction::Each, ranges_,
               store(Op::Store, target_of(store_), read(temporary, update_.type, positions)));
    return temporary;
  }

  /// The part differs from one time to the next, so the temporary has room for any.
  ArrayId through_part_of_temporary() {
    Array values{.kind = Array::Kind::Update,
                 .name = update_.name + "_new",
                 .type = update_.type,
                 .shape = update_.shape,
                 .definition = substitute(update_.definition, {}, {}),
                 .span = update_.span,
                 .range = update_.range};
    const ArrayId temporary = program_.add(std::move(values));
    const Exprs target = target_of(store_);
    program_[id_].definition = reduce(
        Reduction::Each, ranges_, store(Op::Store, target, read(temporary, update_.type, target)));
    return temporary;
  }

  Program &program_;
  ArrayId id_;
  const Array update_;
  ArrayId base_;
  std::vector<ReductionRange> ranges_;
  Expr store_;
  std::map<ArrayId, bool> depends_;
  int definitions_ = 0;
};

}  // namespace

void resolve_updates(Program &program, const Target &target) {
  for (Pipeline &pipeline : program.pipelines) {
    const Timeline timeline(program, pipeline);
    std::map<ArrayId, ArrayId> temporaries;
    std::set<ArrayId> reduced;
    for (const ArrayId id :
         target.is_gpu ? definitions_in(pipeline.body) : std::vector<ArrayId>()) {
      if (program[id].rank() == 0 && has_long_reduction(program[id].definition))
        reduced.merge(arrays_read_by(program, program[id].definition));
    }
    for (const ArrayId id : definitions_in(pipeline.body)) {
      const Array &array = program[id];
      if (!array.base || array.is_recurrence || store_in(array.definition)->op != Op::Store)
        continue;
      if (const std::optional<ArrayId> temporary =
              Resolver(program, id).run(timeline, reduced.contains(id)))
        temporaries[id] = *temporary;
    }
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define != nullptr && temporaries.contains(define->array))
        before.push_back({Define{temporaries[define->array]}, instruction.span});
    });
  }
}

}  // namespace sluice
