#include "passes/roll/changes.h"

namespace sluice {
namespace {

bool may_overlap(const Expr &a, const Expr &b) {
  const auto may_be_equal = [](const Expr &one, const Expr &other) {
    return one->op != Op::Constant || other->op != Op::Constant || equal(one, other);
  };
  return a->vars[0] == b->vars[0] && (a->op != b->op || a->args.size() != b->args.size() ||
                                      std::ranges::equal(a->args, b->args, may_be_equal));
}

}  // namespace

Changes::Changes(Block block, const std::set<Var> &locals) {
  // It gives a value, but may also replace the patch that earlier gathers read.
  visit_nodes(block, [&](const Expr &e) { stores_ = stores_ || e->name == "sl_hvx_cover"; });
  for_each_block(block, [&](const Block &inner) {
    for (const Statement &statement : inner) {
      if (const auto *evaluate = std::get_if<Evaluate>(&statement)) {
        for_each_node(evaluate->call, [&](const Expr &e) {
          if (e->op == Op::PointerTo) targets_.push_back(e->args[0]);
        });
      }
      const auto *assign = std::get_if<Assign>(&statement);
      if (assign == nullptr || assign->target->vars.empty()) {
        stores_ = stores_ || assign != nullptr || std::holds_alternative<Evaluate>(statement) ||
                  std::holds_alternative<Move>(statement) ||
                  std::holds_alternative<Barrier>(statement);
      } else if (assign->target->op == Op::Variable || assign->target->type == Type::Pointer ||
                 locals.contains(assign->target->vars[0])) {
        targets_.push_back(assign->target);
      } else {
        arrays_.insert(assign->target->vars[0]->array);
      }
    }
  });
}

bool Changes::affect(const Expr &e) const {
  return contains(e, [&](const Expr &node) {
    if (node->op == Op::Element && (stores_ || arrays_.contains(node->vars[0]->array))) return true;
    if (node->op == Op::Variable || node->op == Op::Element || node->op == Op::Address)
      return std::ranges::any_of(targets_,
                                 [&](const Expr &target) { return may_overlap(target, node); });
    // Of the intrinsics, only the processor's own are sure to leave memory alone.
    const bool may_read = is_read(node) || node->op == Op::Procedure ||
                          (node->op == Op::Intrinsic && !node->name.starts_with("Q6_") &&
                           node->name != "sl_hvx_shifted");
    return may_read && !set_only_variables();
  });
}

bool can_pass(const Block &moved, const Block &passed, const std::set<Var> &locals) {
  const Changes own(moved, locals);
  const Changes others(passed, locals);
  bool is_free = true;
  visit_expressions(moved, [&](const Expr &e) { is_free = is_free && !others.affect(e); });
  visit_expressions(passed, [&](const Expr &e) { is_free = is_free && !own.affect(e); });
  const std::set<Var> used = variables_in(moved);
  return is_free && std::ranges::none_of(passed, [&](const Statement &statement) {
           const auto *declaration = std::get_if<Declare>(&statement);
           return declaration != nullptr && used.contains(declaration->what.var);
         });
}

}  // namespace sluice
