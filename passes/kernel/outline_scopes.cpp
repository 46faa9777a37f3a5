// C compilers honour `restrict` only on parameters, and pipeline a loop only if its stores cannot
// change what it loads.
#include <set>

#include "passes/kernel/passes.h"

namespace sluice {
namespace {

/// The variables of `visible` that `body` uses become parameters.
Statement outline(If &scope, const std::vector<Declaration> &visible, Kernel &kernel) {
  std::set<Var> used;
  visit_expressions(scope.then, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) { used.insert(e->vars.begin(), e->vars.end()); });
  });
  Subroutine part{.name = scope.function, .body = std::move(scope.then)};
  Node call{.op = Op::Intrinsic, .type = Type::Void, .vars = {part.name}, .name = part.name->name};
  for (Declaration what : visible) {
    if (!used.contains(what.var)) continue;
    if (!what.is_pointer && !what.dimensions.empty()) {
      what.dimensions.erase(what.dimensions.begin());
      what.is_pointer = true;
      what.is_writable = false;
    }
    call.args.push_back(value_of(what.var));
    part.parameters.push_back(std::move(what));
  }
  kernel.subroutines.push_back(std::move(part));
  return Evaluate{make(std::move(call))};
}

void outline_within(Block &block, std::vector<Declaration> visible, Kernel &kernel) {
  for (Statement &statement : block) {
    if (const auto *declaration = std::get_if<Declare>(&statement)) {
      visible.push_back(declaration->what);
    } else if (auto *loop = std::get_if<For>(&statement)) {
      visible.push_back({loop->var});
      outline_within(loop->body, visible, kernel);
      visible.pop_back();
    } else if (auto *scope = std::get_if<If>(&statement); scope != nullptr && scope->function) {
      statement = outline(*scope, visible, kernel);
    } else if (scope != nullptr) {
      outline_within(scope->then, visible, kernel);
    }
  }
}

}  // namespace

void outline_scopes(Module &module, const Target & /*target*/) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      std::vector<Declaration> visible;
      visible.reserve(kernel.parameters.size());
      for (const KernelParameter &parameter : kernel.parameters) visible.push_back(parameter.what);
      outline_within(kernel.body, visible, kernel);
    }
  }
}

}  // namespace sluice
