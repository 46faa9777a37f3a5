// A shapeless stage is read only when an array that needs it is not empty. With a copy for each
// shape, that is one condition, and the stage's region is one box.
#include <algorithm>
#include <map>

#include "passes/passes.h"

namespace sluice {
namespace {

class Splitter {
 public:
  explicit Splitter(Program &program) : program_(program) {}

  std::vector<ArrayId> run(const std::vector<ArrayId> &body) {
    for (const ArrayId id : body) {
      if (program_[id].is_shapeless()) continue;
      const Expr definition = redirect(program_[id].definition, Exprs(program_[id].shape));
      program_[id].definition = definition;
    }
    std::vector<ArrayId> split;
    for (const ArrayId id : body) {
      if (!program_[id].is_shapeless()) split.push_back(id);
      split.insert(split.end(), copies_[id].begin(), copies_[id].end());
    }
    return split;
  }

 private:
  /// `e` is a copy because adding arrays moves them.
  Expr redirect(const Expr e, const Exprs &shape) {  // NOLINT(performance-unnecessary-value-param)
    return rewrite(e, [&](const Expr &node) {
      if (node->op != Op::Read || !program_[node->array].is_shapeless()) return node;
      Node redirected = *node;
      redirected.array = copy_for(node->array, shape);
      return make(std::move(redirected));
    });
  }

  ArrayId copy_for(ArrayId id, const Exprs &shape) {
    std::vector<ArrayId> &copies = copies_[id];
    const auto found = std::ranges::find_if(
        copies, [&](ArrayId copy) { return equal(program_[copy].needed_by, shape); });
    if (found != copies.end()) return *found;
    Array copy = program_[id];
    copy.needed_by = shape;
    copy.definition = redirect(copy.definition, shape);
    copies.push_back(program_.add(std::move(copy)));
    return copies.back();
  }

  Program &program_;
  std::map<ArrayId, std::vector<ArrayId>> copies_;
};

}  // namespace

void split_shapeless_stages(Module &module) {
  for (Pipeline &pipeline : module.program.pipelines)
    pipeline.body = Splitter(module.program).run(pipeline.body);
}

}  // namespace sluice
