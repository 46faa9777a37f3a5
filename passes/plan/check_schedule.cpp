// Looks at the finished plan, so that no line of a schedule is ignored in silence.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/passes.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;

class Checker {
 public:
  Checker(const Program &program, const Plan &plan, const Directive &line)
      : program_(program), plan_(plan), line_(line) {}

  void run() const {
    if (line_.kind == Kind::Fuse) check_fused();
    for (const Group &group : plan_.groups) {
      for (const Placement &placement : group.placements) {
        if (program_[placement.array].name != line_.array) continue;
        if (line_.kind == Kind::Inline && placement.kind != Placement::Kind::Inlined)
          throw line_.refusal(
              fmt::format("{} must be in memory: {}", line_.array, placement.reason));
      }
      if (line_.kind == Kind::Stage || line_.kind == Kind::Reorder) check_rounds(group);
    }
    const auto is_given = [&](const Group &group) {
      return group.given_tile && group.given_tile->array == line_.array;
    };
    if (line_.kind == Kind::Tile && any_computes(line_.array) &&
        std::ranges::none_of(plan_.groups, is_given))
      throw line_.refusal(
          fmt::format("no kernel writes {} along those axes, since it is fused", line_.array));
  }

 private:
  [[nodiscard]] bool computes(const Group &group, const std::string &name) const {
    return std::ranges::any_of(group.placements, [&](const Placement &placement) {
      return program_[placement.array].name == name;
    });
  }

  /// A stage that nothing needs has no kernel, and no line about it can be broken.
  [[nodiscard]] bool any_computes(const std::string &name) const {
    return std::ranges::any_of(plan_.groups,
                               [&](const Group &group) { return computes(group, name); });
  }

  void check_fused() const {
    if (!any_computes(line_.array) || !any_computes(line_.consumer) ||
        std::ranges::any_of(plan_.groups, [&](const Group &group) {
          return computes(group, line_.array) && computes(group, line_.consumer);
        }))
      return;
    // Follows the boundaries from the array towards the consumer.
    std::string reason = fmt::format(
        "{} does not read {}, and they are not outputs of one shape that are computed together",
        line_.consumer, line_.array);
    for (const Group &group : plan_.groups) {
      for (const Boundary &boundary : plan_.boundaries) {
        const std::string &producer = program_[boundary.producer].name;
        if (computes(group, line_.array) && llvm::is_contained(group.written(), boundary.producer))
          reason = fmt::format("{} cannot be fused with {}: {}", producer,
                               program_[boundary.consumer].name, boundary.reason);
      }
    }
    throw line_.refusal(reason);
  }

  void check_rounds(const Group &group) const {
    const auto is_left_inside = [&](const Var &var) {
      return var->nesting == Variable::Nesting::Outside &&
             std::ranges::count(line_.axes, var->name, &Directive::Axis::name) != 0;
    };
    for (const Step *step : group.all_steps()) {
      for_each_node(step->value, [&](const Expr &e) {
        const auto var = std::ranges::find_if(e->vars, is_left_inside);
        if (e->op == Op::Reduce && var != e->vars.end())
          throw line_.refusal(fmt::format(
              "the loop over {} can go around a tile only for a kernel's one unconditional sum, "
              "product, minimum, maximum, any or all, over a range that the host knows",
              (*var)->name));
      });
    }
  }

  const Program &program_;
  const Plan &plan_;
  const Directive &line_;
};

}  // namespace

void check_schedule(Module &module, const Target & /*target*/) {
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Directive &line : lowered.pipeline.schedule)
      Checker(module.program, lowered.plan, line).run();
  }
}

}  // namespace sluice
