#include "passes/plan/inlining.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/simplify.h"
#include "passes/plan/borders.h"

namespace sluice {
namespace {

/// Whether an index is plain enough to repeat, and for borders and staging to see through.
bool is_plain(const Expr &index) {
  return std::ranges::all_of(linearize(index).terms, [](const Linear::Term &term) {
    const Expr &atom = term.atom;
    const int64_t operand = atom->op == Op::Div || atom->op == Op::Shr
                                ? as_integer(atom->args[1]).value_or(max_extent)
                                : max_extent;
    const bool is_scaled = operand <= 4 || operand == term.factor;
    return atom->op == Op::Variable || is_entry_value(atom) ||
           ((is_index_remap(atom->op) || is_scaled) && is_plain(atom->args[0]));
  });
}

Exprs certain_reads(const Expr &e, ArrayId stage);

/// The reads of `stage` that a `?:` makes whichever way it goes.
Exprs reads_in_both_branches(const Expr &select, ArrayId stage) {
  Exprs reads = certain_reads(select->args[1], stage);
  if (reads.empty()) return reads;
  const Exprs others = certain_reads(select->args[2], stage);
  std::erase_if(reads, [&](const Expr &read) {
    return std::ranges::none_of(others, [&](const Expr &other) { return equal(read, other); });
  });
  return reads;
}

/// The reads of `stage` that `e` always makes, at indices which are known outside it.
Exprs certain_reads(const Expr &e, ArrayId stage) {
  if (e->op == Op::Reduce) return {};
  if (e->op == Op::Read && e->array == stage) return {e};
  Exprs reads = e->guards && e->op == Op::Select ? reads_in_both_branches(e, stage) : Exprs();
  for (const Expr &arg : llvm::ArrayRef(e->args).take_front(e->guards ? 1 : e->args.size()))
    llvm::append_range(reads, certain_reads(arg, stage));
  if (e->op == Op::Let)
    std::erase_if(reads, [&](const Expr &read) { return uses(read, e->vars[0]); });
  return reads;
}

class Inliner {
 public:
  Inliner(const Program &program, const Group &group, const Step &step, ArrayId stage)
      : program_(program),
        group_(group),
        step_(step),
        stage_(stage),
        comment_(program[stage].comment) {}

  /// A scope is what a Let may not leave: the whole step, a guarded operand or a reduction's body.
  Expr scope(const Expr &e) {
    const size_t outer = bindings_.size();
    const bool is_let = e->op == Op::Let;
    Expr result = replace(is_let ? e->args[0] : e);
    if (is_let) result = with_args(e, {result, scope(e->args[1])});
    for (; bindings_.size() > outer; bindings_.pop_back())
      result = let(bindings_.back().var, bindings_.back().value, result);
    return result;
  }

 private:
  struct Binding {
    Expr read;
    Var var;
    Expr value;
  };

  Expr replace(const Expr &e) {
    if (e->op == Op::Let) return scope(e);
    // The values from before the first iteration are computed before the loop, and so before its
    // Lets.
    if (e->op == Op::Previous) {
      const llvm::SaveAndRestore hidden(bindings_, {});
      return with_args(e, {e->args[0], scope(e->args[1])});
    }
    // With a copy in each branch, a chain of partial updates would double at each link.
    if (e->guards && e->op == Op::Select) {
      for (const Expr &read : reads_in_both_branches(e, stage_)) replace(read);
    }
    Exprs args;
    for (const Expr &arg : e->args) {
      const bool opens_scope = (e->guards && !args.empty()) || e->op == Op::Reduce;
      args.push_back(opens_scope ? scope(arg) : replace(arg));
    }
    const Expr replaced = with_args(e, std::move(args));
    return e->op == Op::Read && e->array == stage_ ? bind(replaced) : replaced;
  }

  Expr bind(const Expr &read) {
    for (const Binding &binding : bindings_) {
      if (binding.read && equal(binding.read, read)) return value_of(binding.var);
    }
    const Array &stage = program_[stage_];
    const std::string name = stage.name + position_suffix(step_, read->args);
    Ranges ranges(program_);
    Exprs indices = read->args;
    for (size_t axis = 0; axis < indices.size(); axis++) {
      if (is_plain(indices[axis])) continue;
      bindings_.push_back(
          {nullptr,
           ranges.variable_for(name + "_" + stage.indices[axis]->name, indices[axis], stage_),
           indices[axis]});
      indices[axis] = value_of(bindings_.back().var);
    }
    Expr value = stage_value(program_, group_, step_, with_args(read, indices));
    if (value->op == Op::Constant && stage.comment.empty()) return value;
    bindings_.push_back(
        {read, ranges.variable_for(name, value, stage_, std::exchange(comment_, {})), value});
    return value_of(bindings_.back().var);
  }

  const Program &program_;
  const Group &group_;
  const Step &step_;
  ArrayId stage_;
  /// Goes with the first Let only.
  Comment comment_;
  std::vector<Binding> bindings_;
};

}  // namespace

Expr stage_value(const Program &program, const Group &group, const Step &step, const Expr &read) {
  const Array &stage = program[read->array];
  return simplify(program, with_border(program, group, step, read, [&](const Exprs &indices) {
                    return substitute(stage.definition, stage.indices, indices);
                  }));
}

void inline_stage(const Program &program, const Group &group, Step &step, ArrayId stage) {
  step.value = simplify(program, Inliner(program, group, step, stage).scope(step.value));
}

void hoist_stage(const Program &program, const Group &group, Step &step, ArrayId stage) {
  const Expr read = uses_of(group, stage)[0].read;
  const Expr value = stage_value(program, group, step, read);
  const Var var =
      Ranges(program).variable_for(program[stage].name, value, stage, program[stage].comment);
  step.value =
      let(var, value,
          rewrite(step.value, [&](const Expr &e) { return equal(e, read) ? value_of(var) : e; }));
}

}  // namespace sluice
