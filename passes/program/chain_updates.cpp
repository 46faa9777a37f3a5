// Updates that follow one another over the same independent points can share a kernel, which takes
// each point through all of them while its elements are in cache.
#include <llvm/ADT/STLExtras.h>

#include "ir/plan.h"
#include "passes/analysis/operands.h"
#include "passes/program/joint_update.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;

/// Whether the second update should join the kernel of the first.
using Wish = std::function<bool(const Array &, const Array &)>;

class Chainer {
 public:
  Chainer(Program &program, Pipeline &pipeline, const Target &target, Wish wish)
      : program_(program), pipeline_(pipeline), target_(target), wish_(std::move(wish)) {}

  /// From the end, so that each update meets all that has joined the next.
  void run() {
    for_each_body(pipeline_.body, [&](Body &body) {
      for (size_t last = body.size(); last-- > 1;) {
        while (is_update(body[last]) && chain(body, last)) {
        }
      }
    });
  }

 private:
  [[nodiscard]] bool is_update(const Instruction &instruction) const {
    const auto *define = instruction.as<Define>();
    return define != nullptr && program_[define->array].kind == Array::Kind::Update;
  }

  [[nodiscard]] bool reads_any(const Instruction &instruction,
                               const std::set<ArrayId> &arrays) const {
    return std::ranges::any_of(effects_of(program_, {}, instruction).reads,
                               [&](ArrayId id) { return arrays.contains(id); });
  }

  /// Has the update at `last` do the work of the one before it too, if it can. Only stages may lie
  /// between them. Those that read the first are computed in the kernel.
  bool chain(Body &body, size_t &last) {
    if (last == 0) return false;
    size_t first = last - 1;
    while (first > 0 && body[first].as<Define>() != nullptr && !is_update(body[first])) first--;
    if (!is_update(body[first])) return false;
    const ArrayId earlier = body[first].as<Define>()->array;
    const ArrayId later = body[last].as<Define>()->array;
    JointUpdate joint(program_);
    if (!wish_(program_[earlier], program_[later]) || !joint.add_assignment(earlier)) return false;
    const std::vector<ArrayId> written = defined_with(program_, earlier);
    std::set<ArrayId> gone(written.begin(), written.end());
    std::set<const Instruction *> taken{&body[first]};
    for (size_t i = first + 1; i < last; i++) {
      if (!reads_any(body[i], gone)) continue;
      const ArrayId id = body[i].as<Define>()->array;
      if (!program_[id].shape.empty()) return false;
      joint.add_let(id);
      gone.insert(id);
      taken.insert(&body[i]);
    }
    const Expr work = joint.add_assignment(later) ? joint.work(false) : nullptr;
    if (!work || joint.points().empty() || !fits_one_kernel(program_, work, target_)) return false;
    for (const auto &[base, result] : joint.versions()) gone.erase(result);
    bool is_needed = false;
    for_each_instruction(std::as_const(pipeline_.body), [&](const Instruction &each) {
      is_needed =
          is_needed || (&each != &body[last] && !taken.contains(&each) && reads_any(each, gone));
    });
    if (is_needed) return false;
    const Comment &comment = program_[earlier].comment;
    program_[later].comment.insert(program_[later].comment.begin(), comment.begin(), comment.end());
    define_jointly(program_, later, reduce(Reduction::Each, joint.points(), work), joint.versions(),
                   true);
    for (size_t i = last; i-- > first;) {
      if (!taken.contains(&body[i])) continue;
      erase_instruction(body, i);
      last--;
    }
    return true;
  }

  Program &program_;
  Pipeline &pipeline_;
  const Target &target_;
  Wish wish_;
};

/// The name of the array whose kernel the schedule puts `array` in. Empty if it says nothing.
std::string kernel_for(const Schedule &schedule, const Array &array) {
  for (const Directive &line : schedule) {
    if ((line.kind == Kind::Fuse || line.kind == Kind::Materialize) && !line.kernel.text.empty() &&
        (line.array.names(array) || line.kernel.names(array)))
      return line.kernel.text;
  }
  return "";
}

/// A GPU's threads can share a scan only if it has a kernel of its own.
bool may_be_scan(const Array &array) {
  if (!array.is_recurrence || array.is_joint || (!is_integer(array.type) && !array.may_reorder))
    return false;
  Expr value = store_in(array.definition)->args.back();
  while (value->op == Op::Cast) value = Expr(value->args[0]);
  return llvm::is_contained({Op::Add, Op::Mul, Op::Min, Op::Max}, value->op);
}

/// The updates that follow one another along the same lines, where those have loops over several
/// arrays, as a tridiagonal solve has. A loop over one array has better ways.
std::set<ArrayId> updates_of_solvers(const Program &program, Pipeline &pipeline) {
  std::set<ArrayId> all;
  for_each_body(pipeline.body, [&](Body &body) {
    std::vector<ArrayId> run;
    const auto finish = [&] {
      std::set<std::string> swept;
      bool is_joint = false;
      for (const ArrayId id : run) {
        if (program[id].is_recurrence) swept.insert(program[id].name);
        is_joint = is_joint || program[id].is_joint;
      }
      if (is_joint || swept.size() > 1) all.insert(run.begin(), run.end());
      run.clear();
    };
    for (const Instruction &instruction : body) {
      const auto *define = instruction.as<Define>();
      if (define != nullptr && program[define->array].kind != Array::Kind::Update) continue;
      const Array *update = define != nullptr ? &program[define->array] : nullptr;
      const bool suits =
          update != nullptr && update->reason_to_store.empty() && !may_be_scan(*update);
      if (!suits || (!run.empty() && !are_alike(ranges_of(update->definition),
                                                ranges_of(program[run[0]].definition))))
        finish();
      if (suits) run.push_back(define->array);
    }
    finish();
  });
  return all;
}

}  // namespace

void fuse_updates(Program &program, const Target &target) {
  for (Pipeline &pipeline : program.pipelines) {
    const std::set<ArrayId> in_solvers =
        target.selects_vectors ? std::set<ArrayId>() : updates_of_solvers(program, pipeline);
    const auto is_in_solver = [&](const Array &array) {
      return std::ranges::any_of(in_solvers, [&](ArrayId id) { return &program[id] == &array; });
    };
    Chainer(program, pipeline, target, [&](const Array &first, const Array &second) {
      const std::string kernel = kernel_for(pipeline.schedule, first);
      return (!kernel.empty() && kernel == kernel_for(pipeline.schedule, second)) ||
             (is_in_solver(first) && is_in_solver(second));
    }).run();
  }
}

void chain_recurrences(Program &program, const Target &target) {
  if (target.selects_vectors) return;
  for (Pipeline &pipeline : program.pipelines) {
    Chainer(program, pipeline, target, [&](const Array &first, const Array &second) {
      return first.is_recurrence && second.is_recurrence && first.name == second.name &&
             first.reason_to_store.empty() &&
             (!target.is_gpu || (!may_be_scan(first) && !may_be_scan(second)));
    }).run();
  }
}

}  // namespace sluice
