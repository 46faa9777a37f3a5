// The kernel that computes a scalar's terms combines them as well. The one thread that then has the
// total goes on to compute the scalars that would be the next launch.
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/shared_ranges.h"
#include "passes/analysis/work.h"
#include "passes/plan/kernel_names.h"
#include "passes/plan/new_groups.h"
#include "passes/plan/passes.h"

namespace sluice {
namespace {

class Folder {
 public:
  Folder(const Program &program, PlannedPipeline &own)
      : program_(program), pipeline_(own.pipeline), plan_(own.plan) {}

  void run() {
    for_each_body(pipeline_.body, [&](Body &body) { fold(body); });
    if (!has_folded_) return;
    std::vector<Group> groups = std::exchange(plan_.groups, {});
    for_each_instruction(pipeline_.body, [&](Instruction &instruction) {
      if (auto *launch = instruction.as<Launch>()) {
        plan_.groups.push_back(std::move(groups[launch->group]));
        launch->group = plan_.groups.size() - 1;
      }
    });
    for (Group &group : plan_.groups) drop_unread_totals(group);
    std::erase_if(plan_.boundaries, [&](const Boundary &boundary) {
      return program_[boundary.producer].is_terms ||
             std::ranges::any_of(plan_.groups, [&](const Group &group) {
               const auto has = [&](ArrayId id) {
                 return std::ranges::count(group.placements, id, &Placement::array) != 0;
               };
               return group.has_grand_totals() && has(boundary.producer) && has(boundary.consumer);
             });
    });
    name_kernels(program_, pipeline_, plan_);
  }

 private:
  void fold(Body &body) {
    std::vector<Group *> earlier;
    Group *last = nullptr;
    for (size_t i = 0; i < body.size(); i++) {
      const auto *launch = body[i].as<Launch>();
      Group *group = launch != nullptr ? &plan_.groups[launch->group] : nullptr;
      if (group != nullptr &&
          (take_total(*group, earlier) || (last != nullptr && take_scalars(*last, *group)))) {
        has_folded_ = true;
        erase_instruction(body, i--);
        continue;
      }
      if (group != nullptr) earlier.push_back(group);
      // A scalar of the host's may be what the next kernel needs.
      last = group;
    }
  }

  /// If `total` is the kernel of a grand total, has that of its terms do its work.
  bool take_total(const Group &total, const std::vector<Group *> &earlier) {
    const Expr &reduction = program_[total.result].definition;
    if (!is_grand_total(program_, program_[total.result])) return false;
    const ArrayId terms = reduction->args.back()->array;
    Group &group = **std::ranges::find_if(earlier, [&](const Group *each) {
      return llvm::is_contained(each->output().arrays, terms);
    });
    Step &output = group.steps.back();
    const auto position = std::ranges::find(output.arrays, terms) - output.arrays.begin();
    output.arrays.erase(output.arrays.begin() + position);
    output.value = with_results(output.value, [&](Exprs &results) {
      std::rotate(results.begin() + position, results.begin() + position + 1, results.end());
    });
    // Unnamed, the term can share a branch with the outputs.
    output.value = rewrite(output.value, [&](const Expr &e) {
      return e->op == Op::Let && e->vars[0]->array == terms && e->args[0]->op == Op::Select
                 ? substitute(e->args[1], e->vars, {e->args[0]})
                 : e;
    });
    const Array &array = program_[total.result];
    const Var var =
        make_var(array.name, array.type,
                 hull(array.range,
                      Range::of_value(array.type, identity_of(reduction->reduction, array.type))),
                 total.result);
    output.totals.parts.push_back({.reduction = reduction->reduction,
                                   .total = var,
                                   .counter = reduction->vars[0],
                                   .is_long = is_long_sum(program_, reduction)});
    if (!group.finish) group.finish = {.value = tuple({})};
    add_output(*group.finish, total.result, value_of(var));
    std::erase_if(group.placements,
                  [&](const Placement &placement) { return placement.array == terms; });
    group.placements.push_back(
        {total.result, Placement::Kind::Written, "its terms are combined as they are found"});
    if (group.result == terms)
      set_result(group, output.arrays.empty() ? total.result : output.arrays.back());
    return true;
  }

  void set_result(Group &group, ArrayId id) const {
    group.result = id;
    group.label = program_[id].name;
    std::ranges::replace(group.label, '.', '_');
  }

  /// If `scalars` is one thread's work on other scalars, makes it part of the group's finish.
  bool take_scalars(Group &group, const Group &scalars) const {
    const Expr &value = scalars.output().value;
    const auto needs_more = [](const Expr &e) {
      return is_reduce(e) || (is_read(e) && !e->args.empty());
    };
    if (!group.finish || !group.finish->axes.empty() || !group.atomic_totals.empty() ||
        !scalars.nest.domain.empty() || scalars.is_update || scalars.is_on_host ||
        scalars.steps.size() > 1 || contains(value, needs_more) ||
        !program_[scalars.result].reason_to_store.empty())
      return false;
    Step &finish = *group.finish;
    finish.value = with_lets_kept(finish.value, [&](const Expr &results) {
      std::vector<Var> vars;
      for (const auto &[id, result] : llvm::zip(finish.arrays, results->args))
        vars.push_back(result->op == Op::Variable
                           ? result->vars[0]
                           : Ranges(program_).variable_for("new_" + program_[id].name, result, id));
      Expr all = rewrite(value, [&](const Expr &e) {
        const auto own =
            is_read(e) ? std::ranges::find(finish.arrays, e->array) : finish.arrays.end();
        return own == finish.arrays.end()
                   ? e
                   : value_of(vars[static_cast<size_t>(own - finish.arrays.begin())]);
      });
      all = with_results(all, [&](Exprs &later) {
        const Exprs first = values_of(vars);
        later.insert(later.begin(), first.begin(), first.end());
      });
      for (const auto &[var, result] :
           llvm::zip(llvm::reverse(vars), llvm::reverse(results->args))) {
        if (!is_ref(result, var)) all = let(var, result, all);
      }
      return all;
    });
    llvm::append_range(finish.arrays, scalars.output().arrays);
    llvm::append_range(group.placements, scalars.placements);
    return true;
  }

  /// A total that only the finish needs has no use for memory.
  void drop_unread_totals(Group &group) const {
    if (!group.finish || !group.has_grand_totals()) return;
    Step &finish = *group.finish;
    for (size_t i = finish.arrays.size(); i-- > 0 && finish.arrays.size() > 1;) {
      const ArrayId id = finish.arrays[i];
      if (!is_grand_total(program_, program_[id]) ||
          std::ranges::any_of(pipeline_.body, [&](const Instruction &instruction) {
            return holds_within(instruction, [&](const Instruction &each) {
              return effects_of(program_, plan_, each).reads.contains(id);
            });
          }))
        continue;
      finish.arrays.erase(finish.arrays.begin() + static_cast<ptrdiff_t>(i));
      finish.value = with_results(finish.value, [&](Exprs &results) {
        results.erase(results.begin() + static_cast<ptrdiff_t>(i));
      });
      std::ranges::find(group.placements, id, &Placement::array)->kind = Placement::Kind::Inlined;
      if (group.result == id) set_result(group, finish.arrays.back());
    }
  }

  const Program &program_;
  Pipeline &pipeline_;
  Plan &plan_;
  bool has_folded_ = false;
};

}  // namespace

void fold_totals(Planned &planned, const Target &target) {
  if (!target.is_gpu) return;
  for (PlannedPipeline &own : planned.pipelines) Folder(planned.program, own).run();
}

}  // namespace sluice
