// A constant whose name is taken would be printed under another. Many need no name of their own.
#include <llvm/ADT/STLExtras.h>

#include <set>

#include "passes/kernel/passes.h"

namespace sluice {
namespace {

/// The variables that `block` may change or, `with_declared`, declares.
std::set<Var> changed_in(Block &block, bool with_declared) {
  std::set<Var> changed;
  for_each_block(block, [&](const Block &inner) {
    for (const Statement &statement : inner) {
      if (const auto *assign = std::get_if<Assign>(&statement))
        changed.insert(assign->target->vars.begin(), assign->target->vars.end());
      if (!with_declared) continue;
      if (const auto *declaration = std::get_if<Declare>(&statement))
        changed.insert(declaration->what.var);
      if (const auto *loop = std::get_if<For>(&statement)) changed.insert(loop->var);
    }
  });
  visit_expressions(block, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Address) changed.insert(e->vars[0]);
    });
  });
  return changed;
}

int count_uses(const Block &block, const Var &var) {
  int count = 0;
  visit_expressions(block, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) { count += llvm::is_contained(e->vars, var) ? 1 : 0; });
  });
  return count;
}

class Dropper {
 public:
  explicit Dropper(Kernel &kernel) : changed_(changed_in(kernel.body, false)) {
    for (const KernelParameter &parameter : kernel.parameters) visible_.push_back({parameter.what});
  }

  void run(Block &block) {
    const size_t outer = visible_.size();
    for (size_t i = 0; i < block.size();) {
      if (const auto *declaration = std::get_if<Declare>(&block[i])) {
        if (is_namesake(*declaration) && drop(block, i)) continue;
        visible_.push_back(*declaration);
      } else if (auto *loop = std::get_if<For>(&block[i])) {
        visible_.push_back({{loop->var}});
        run(loop->body);
        visible_.pop_back();
      } else if (auto *branch = std::get_if<If>(&block[i])) {
        run(branch->then);
        run(branch->otherwise);
      }
      i++;
    }
    visible_.resize(outer);
  }

 private:
  [[nodiscard]] bool is_namesake(const Declare &declaration) const {
    const Declaration &what = declaration.what;
    return !what.is_writable && !what.is_pointer && what.dimensions.empty() && declaration.value &&
           declaration.value->type == what.var->type && what.var->comment.empty() &&
           std::ranges::any_of(visible_, [&](const Declare &other) {
             return other.what.var->name == what.var->name;
           });
  }

  /// A variable that now holds `value`, or null.
  [[nodiscard]] Expr holder_of(const Expr &value) const {
    if (value->op == Op::Variable) return value;
    const auto may_vary = [&](const Expr &e) {
      if (e->op != Op::Variable) return e->op != Op::Constant && !is_scalar_operation(e->op);
      const auto declares_it = [&](const Declare &each) { return each.what.var == e->vars[0]; };
      return changed_.contains(e->vars[0]) || std::ranges::count_if(visible_, declares_it) > 1;
    };
    const auto twin = std::ranges::find_if(visible_, [&](const Declare &other) {
      return other.value && !other.what.is_writable && !other.what.is_pointer &&
             other.what.var->type == value->type && equal(other.value, value);
    });
    return twin == visible_.end() || contains(value, may_vary) ? nullptr : value_of(twin->what.var);
  }

  bool drop(Block &block, size_t index) const {
    const auto place = block.begin() + static_cast<ptrdiff_t>(index);
    const Declare &declaration = std::get<Declare>(*place);
    const Var &var = declaration.what.var;
    Block rest(place + 1, block.end());
    auto *store = rest.empty() ? nullptr : std::get_if<Assign>(rest.data());
    if (store != nullptr && is_ref(store->value, var) && count_uses(rest, var) == 1) {
      store->value = declaration.value;
    } else if (const Expr twin = holder_of(declaration.value)) {
      const std::set<Var> changed = changed_in(rest, true);
      if (changed.contains(var) || changed.contains(twin->vars[0])) return false;
      rewrite_expressions(rest, [&](const Expr &e) { return substitute(e, {var}, {twin}); });
    } else {
      return false;
    }
    block.erase(place, block.end());
    std::ranges::move(rest, std::back_inserter(block));
    return true;
  }

  std::set<Var> changed_;
  std::vector<Declare> visible_;
};

}  // namespace

void drop_namesakes(Module &module, const Target & /*target*/) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) Dropper(kernel).run(kernel.body);
  }
}

}  // namespace sluice
