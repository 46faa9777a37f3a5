// C compilers honour `restrict` only on parameters, and pipeline a loop only if its stores cannot
// change what it loads.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <set>

#include "passes/kernel/outliner.h"
#include "passes/kernel/passes.h"

namespace sluice {
namespace {

/// Those that are used. What says where an array's elements are follows the array.
std::vector<Declaration> with_arrays_together(std::vector<Declaration> visible,
                                              const std::set<Var> &used) {
  std::erase_if(visible, [&](const Declaration &what) { return !used.contains(what.var); });
  const auto array_of = [&](const Declaration &what) {
    return std::ranges::find_if(visible, [&](const Declaration &array) {
      llvm::StringRef rest = what.var->name;
      return array.space == Space::Global && !what.is_pointer &&
             rest.consume_front(array.var->name + "_") &&
             (rest.ends_with("_stride")
                  ? rest.count('_') == 1
                  : llvm::is_contained({"stride", "top", "bottom", "left", "right"}, rest));
    });
  };
  std::vector<Declaration> ordered;
  for (auto each = visible.begin(); each != visible.end(); ++each) {
    if (array_of(*each) != visible.end()) continue;
    ordered.push_back(*each);
    std::ranges::copy_if(visible, std::back_inserter(ordered),
                         [&](const Declaration &what) { return array_of(what) == each; });
  }
  return ordered;
}

/// The variables of `visible` that `body` uses become parameters.
Statement outline(If &scope, const std::vector<Declaration> &visible, Module &module) {
  const std::set<Var> used = variables_in(scope.then);
  const std::set<Var> written = written_in(scope.then);
  Subroutine part{.name = scope.function, .body = std::move(scope.then)};
  Exprs args;
  for (Declaration what : with_arrays_together(visible, used)) {
    if (!what.is_pointer && !what.dimensions.empty()) {
      what.dimensions.erase(what.dimensions.begin());
      what.is_pointer = true;
      what.is_writable = false;
    }
    if (what.space == Space::Global && !written.contains(what.var)) what.is_writable = false;
    args.push_back(value_of(what.var));
    part.parameters.push_back(std::move(what));
  }
  return Evaluate{call_of(module.subroutines.emplace_back(std::move(part)).name, std::move(args))};
}

void outline_within(Block &block, std::vector<Declaration> visible, Module &module) {
  for (Statement &statement : block) {
    if (const auto *declaration = std::get_if<Declare>(&statement)) {
      visible.push_back(declaration->what);
    } else if (auto *loop = std::get_if<For>(&statement)) {
      visible.push_back({loop->var});
      outline_within(loop->body, visible, module);
      visible.pop_back();
    } else if (auto *scope = std::get_if<If>(&statement); scope != nullptr && scope->function) {
      statement = outline(*scope, visible, module);
    } else if (scope != nullptr) {
      outline_within(scope->then, visible, module);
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
      outline_within(kernel.body, visible, module);
    }
  }
}

}  // namespace sluice
