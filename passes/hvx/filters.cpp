#include "passes/hvx/filters.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "passes/analysis/offsets.h"
#include "passes/analysis/simplify.h"

namespace sluice::hvx {
namespace {

Expr test_in(const Expr &e) {
  if (e->op == Op::Let) {
    const Expr test = test_in(e->args[1]);
    return test ? with_args(e, {e->args[0], test}) : nullptr;
  }
  if (e->op == Op::Tuple && e->args.size() == 1) return test_in(e->args[0]);
  // A loop as long as the data say, such as that over a word's bits, is mostly empty.
  if (is_reduce(e) && !e->vars.empty() && contains(e->args[1], is_read))
    return make(Op::Lt, {e->args[0], e->args[1]});
  if (e->op != Op::Select || contains(e->args[2], is_store)) return nullptr;
  // That a target is inside its array rules out few points.
  Exprs tests = terms_of(Op::And, e->args[0]);
  while (!tests.empty() && tests.back()->op == Op::Inside) tests.pop_back();
  if (tests.empty()) return nullptr;
  Expr test = e->args[0];
  while (terms_of(Op::And, test).size() > tests.size() && test->args[1]->op == Op::Inside)
    test = Expr(test->args[0]);
  return test;
}

}  // namespace

Expr filter_of(const KernelBuilder &builder) {
  const Group &group = builder.group();
  const Step &step = group.output();
  const Expr test =
      group.is_update && group.steps.size() == 1 && step.axis(StepAxis::Role::Fixed) == nullptr
          ? test_in(step.value)
          : nullptr;
  if (!test || contains(test, [&](const Expr &e) {
        return e->op == Op::Load && builder.writes_memory_of(e->array);
      }))
    return nullptr;
  return simplify(builder.program(), test);
}

void lower_filtered_row(Workspace &workspace, const Step &step, RowLoop &loop, Block &pass) {
  if (workspace.unit > 1) throw NeedsByteLanes();
  KernelBuilder &builder = workspace.builder;
  const Frame &frame = loop.frame;
  const Expr test = loop.prepare({{filter_of(builder)}})[0];
  const Var passes =
      workspace.add_lines("passes", {llvm::divideCeilSigned(frame.most_points, hvx_vector_bytes)});
  const Block tests = loop.write([&](Selector &selector) {
    selector.writer.assign(element(passes, {value_of(loop.round)}),
                           selector.select(cast(Type::U8, test), 1)[0]);
  });
  pass.insert(pass.end(), {Remark{{}, "Test the whole row, and then visit the points that pass."},
                           If{.then = tests}});

  const Var place = make_var("passing", Type::I32, Range::between(0, frame.most_points));
  const auto next_from = [&](const Expr &first) {
    return intrinsic("sl_hvx_next_set", Type::I32, {address(passes, {}), first, frame.count});
  };
  Block body{Declare{{frame.column}, make_exact(Op::Add, {frame.first, value_of(place)})}};
  const Rewriter locate = [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      return e->op == Op::Load ? cast(e->type, builder.element_in_memory(e->array, e->args)) : e;
    });
  };
  llvm::append_range(body, builder.compute_point(step, step.value, locate));
  pass.emplace_back(For{place, next_from(integer(0)), frame.count,
                        next_from(plus(value_of(place), 1)), std::move(body), For::Hint::InOrder});
}

}  // namespace sluice::hvx
