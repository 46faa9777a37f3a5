// Each assignment to a scalar made a new constant. This gives the host back the source's own
// variables, and drops the values and checks that are of no use.
#include "passes/host/passes.h"

namespace sluice {
namespace {

class HostTidier {
 public:
  explicit HostTidier(PlannedPipeline &own) : pipeline_(own.pipeline), plan_(own.plan) {}

  void run() {
    std::erase_if(pipeline_.checks,
                  [&](const Check &check) { return is_made_by_runtime(check.condition); });
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for_each_body(pipeline_.body, [&](Body &body) {
        for (size_t i = body.size(); i-- > 0;) {
          if (is_idle(body[i]) || merge_forward(body, i)) {
            erase_instruction(body, i);
            has_changed = true;
          }
        }
      });
    }
    for_each_instruction(pipeline_.body, [&](Instruction &instruction) {
      if (auto *call = instruction.as<HostCall>();
          call != nullptr && call->returned && readers_of(call->returned) == 0)
        call->returned = nullptr;
    });
  }

 private:
  /// The runtime refuses a member's bad extent when it makes the member's buffer.
  [[nodiscard]] bool is_made_by_runtime(const Expr &condition) const {
    return std::ranges::any_of(pipeline_.parameters, [&](const Parameter &member) {
      return member.record && member.is_used &&
             std::ranges::any_of(member.shape, [&](const Expr &extent) {
               return equal(condition, make(Op::Ge, {extent, integer(0)})) ||
                      equal(condition, make(Op::Le, {extent, integer(max_extent)}));
             });
    });
  }

  [[nodiscard]] bool reads(const Instruction &instruction, const Var &var) const {
    if (const auto *call = instruction.as<HostCall>();
        call != nullptr && std::ranges::count(call->arguments, var, &HostArgument::cell) != 0)
      return true;
    return std::ranges::any_of(host_values_of(plan_, instruction),
                               [&](const Expr &e) { return uses(e, var); });
  }

  /// The caller reads an output.
  [[nodiscard]] size_t readers_of(const Var &var) const {
    auto count =
        static_cast<size_t>(std::ranges::count(pipeline_.parameters, var, &Parameter::cell));
    for_each_instruction(std::as_const(pipeline_.body),
                         [&](const Instruction &each) { count += reads(each, var) ? 1 : 0; });
    return count;
  }

  [[nodiscard]] bool is_idle(const Instruction &instruction) const {
    const auto *compute = instruction.as<Compute>();
    return compute != nullptr &&
           (is_ref(compute->value, compute->var) || readers_of(compute->var) == 0);
  }

  /// If `body[at]` only hands a constant on to a variable, has the constant's value go there.
  bool merge_forward(Body &body, size_t at) const {
    const auto *handover = body[at].as<Compute>();
    if (handover == nullptr || handover->kind == Compute::Kind::Constant ||
        handover->value->op != Op::Variable)
      return false;
    const Var &source = handover->value->vars[0];
    for (size_t i = at; i-- > 0;) {
      auto *compute = body[i].as<Compute>();
      if (compute != nullptr && compute->var == source &&
          compute->kind == Compute::Kind::Constant) {
        if (readers_of(source) != 1) return false;
        compute->kind = handover->kind;
        compute->var = handover->var;
        return true;
      }
      if (holds_within(body[i], [&](const Instruction &each) {
            const auto *other = each.as<Compute>();
            return each.as<Break>() != nullptr || reads(each, handover->var) ||
                   (other != nullptr && other->var == handover->var);
          }))
        return false;
    }
    return false;
  }

  Pipeline &pipeline_;
  const Plan &plan_;
};

}  // namespace

void tidy_host_code(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines) HostTidier(own).run();
}

}  // namespace sluice
