// A C compiler does not move a branch or a division out of a loop along a row, and then cannot
// vectorise that loop. So the rows of a window that need one are found before it.
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/roll/changes.h"
#include "passes/roll/passes.h"
#include "passes/roll/row_places.h"

namespace sluice {
namespace {

/// Short loops, without their bodies, outermost first.
using Loops = std::vector<For>;

struct Window {
  Expr row;
  Loops loops;
  /// An array with a pointer for each of their points.
  Var pointers;
};

bool is_short(const For &loop) {
  return loop.hint == For::Hint::Unroll && loop.start->op == Op::Constant &&
         loop.end->op == Op::Constant && loop.next->op == Op::Add;
}

bool is_costly(const Expr &row) {
  return contains(row, [](const Expr &e) {
    return (is_index_remap(e->op) && e->op != Op::ClampIndex) || e->op == Op::Div ||
           e->op == Op::Mod || e->op == Op::Element || e->op == Op::Call;
  });
}

Exprs subscripts_for(const Loops &loops) {
  Exprs subscripts;
  for (const For &loop : loops) {
    const Expr along = to_exact_expr(Linear::of(value_of(loop.var)) - loop.start->value.integer);
    const Expr &step = loop.next->args[1];
    subscripts.push_back(is_integer_value(step, 1) ? along : make(Op::Div, {along, step}));
  }
  return subscripts;
}

class WindowFinder {
 public:
  /// Pointers are declared at the end of `before`.
  WindowFinder(const RowPlaces &places, Block &before) : places_(places), before_(before) {}

  void run(For &along) {
    own_ = declared_in({along});
    is_in_lanes_ = along.hint == For::Hint::Vectorize;
    changes_ = Changes(along.body);
    visit(along.body, {}, false);
  }

  void pass(const Statement &statement) {
    const Changes changes({statement});
    std::erase_if(known_, [&](const Window &window) { return changes.affect(window.row); });
  }

 private:
  /// With `is_sparse`, some of the loops' points are left out.
  void visit(Block &block, const Loops &loops, bool is_sparse) {
    for (Statement &statement : block) {
      if (auto *loop = std::get_if<For>(&statement); loop != nullptr && is_short(*loop)) {
        Loops inner = loops;
        inner.push_back({loop->var, loop->start, loop->end, loop->next, {}, loop->hint});
        visit(loop->body, inner, is_sparse);
      } else if (auto *branch = std::get_if<If>(&statement)) {
        visit(branch->then, loops, true);
        visit(branch->otherwise, loops, true);
      } else if (auto *assign = std::get_if<Assign>(&statement)) {
        assign->value = located(assign->value, loops, is_sparse);
      } else if (auto *declaration = std::get_if<Declare>(&statement);
                 declaration != nullptr && declaration->value) {
        declaration->value = located(declaration->value, loops, is_sparse);
      }
    }
  }

  Expr located(const Expr &e, const Loops &around, bool may_be_unread) {
    Exprs args;
    for (const Expr &arg : e->args)
      args.push_back(located(arg, around, may_be_unread || (e->guards && !args.empty())));
    Expr inner = with_args(e, std::move(args));
    const RowPlace place = places_.of(inner);
    if (!place.row || !is_costly(place.row) || changes_.affect(place.row)) return inner;
    Loops loops = around;
    std::erase_if(loops, [&](const For &loop) { return !uses(place.row, loop.var); });
    const auto is_rolled = [](const For &loop) {
      return loop.var->loop.mapping == Mapping::Unrolled;
    };
    const auto must_wait = [&](const Expr &part) {
      if (may_be_unread && (part->op == Op::Element || part->op == Op::Extern)) return true;
      return !part->vars.empty() && own_.contains(part->vars[0]) &&
             std::ranges::count(loops, part->vars[0], &For::var) == 0;
    };
    // Only a border keeps a row that is not read inside its array.
    const auto is_border = [](const Expr &part) { return is_index_remap(part->op); };
    const bool gains = is_in_lanes_ ? !loops.empty() : std::ranges::any_of(loops, is_rolled);
    if (!gains || contains(place.row, must_wait) ||
        (may_be_unread && !contains(place.row, is_border)))
      return inner;
    Exprs subscripts = subscripts_for(loops);
    subscripts.push_back(place.column);
    return element(pointers_to(place.row, loops), subscripts);
  }

  static Expr with_counters(const Expr &e, const Loops &old, const Loops &loops) {
    Expr result = e;
    for (const auto &[from, to] : llvm::zip(old, loops))
      result = substitute(result, {from.var}, {value_of(to.var)});
    return result;
  }

  Var pointers_to(const Expr &row, const Loops &loops) {
    const auto count_alike = [](const For &a, const For &b) {
      return equal(a.start, b.start) && equal(a.end, b.end) &&
             equal(a.next->args[1], b.next->args[1]);
    };
    for (const Window &window : known_) {
      if (std::ranges::equal(window.loops, loops, count_alike) &&
          equal(with_counters(window.row, window.loops, loops), row))
        return window.pointers;
    }
    Declaration what = places_.pointer_to(row, "_rows", "_window");
    for (const For &loop : loops)
      what.pointer_counts.push_back(
          integer((loop.end->value.integer - loop.start->value.integer - 1) /
                      loop.next->args[1]->value.integer +
                  1));
    Node target = *element(what.var, subscripts_for(loops));
    target.type = Type::Pointer;
    Block fill{Assign{make(std::move(target)), row}};
    for (For loop : llvm::reverse(loops)) {
      loop.body = std::move(fill);
      fill = {std::move(loop)};
    }
    before_.insert(before_.end(), {Declare{what}, fill[0]});
    return known_.emplace_back(Window{row, loops, what.var}).pointers;
  }

  const RowPlaces &places_;
  Block &before_;
  std::vector<Window> known_;
  /// What the loop along the row declares, and what it changes.
  std::set<Var> own_;
  Changes changes_{Block()};
  bool is_in_lanes_ = false;
};

}  // namespace

void find_window_rows(Module &module, const Target &target) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      if (lowered.plan.groups[kernel.group].runs_on(target).is_gpu) continue;
      const RowPlaces places(kernel, target);
      for_each_block(kernel.body, [&](Block &block) {
        WindowFinder finder(places, block);
        for (Statement &statement : std::exchange(block, {})) {
          if (auto *loop = std::get_if<For>(&statement); loop != nullptr && !is_short(*loop))
            finder.run(*loop);
          finder.pass(statement);
          block.push_back(std::move(statement));
        }
      });
    }
  }
}

}  // namespace sluice
