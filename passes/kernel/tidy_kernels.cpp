#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <set>

#include "passes/kernel/passes.h"

namespace sluice {
namespace {

struct Used {
  std::set<Var> vars;
  std::set<FunctionId> functions;

  void add(const Expr &e) {
    for_each_node(e, [&](const Expr &node) {
      vars.insert(node->vars.begin(), node->vars.end());
      if (node->op == Op::Call) functions.insert(node->function);
    });
  }
  void add(Used other) {
    vars.merge(other.vars);
    functions.merge(other.functions);
  }
  void add(const Block &block) {
    visit_expressions(block, [&](const Expr &e) { add(e); });
  }
};

/// Returns what the block uses once it declares nothing in vain. Sibling scopes may declare the
/// same variable, so only what follows a declaration in its own block counts.
Used drop_unused_declarations(Block &body) {
  Used used;
  for (size_t i = body.size(); i-- > 0;) {
    Statement &statement = body[i];
    const auto *declaration = std::get_if<Declare>(&statement);
    if (declaration != nullptr && !used.vars.contains(declaration->what.var)) {
      body.erase(body.begin() + static_cast<ptrdiff_t>(i));
      continue;
    }
    if (auto *loop = std::get_if<For>(&statement)) {
      used.add(drop_unused_declarations(loop->body));
      used.add(tuple({loop->start, loop->end, loop->next}));
    } else if (auto *repeat = std::get_if<Repeat>(&statement)) {
      used.add(drop_unused_declarations(repeat->body));
      used.add(repeat->condition);
    } else if (auto *branch = std::get_if<If>(&statement)) {
      used.add(drop_unused_declarations(branch->then));
      used.add(drop_unused_declarations(branch->otherwise));
      if (branch->condition) used.add(branch->condition);
    } else {
      used.add(Block{statement});
    }
  }
  return used;
}

void declare_named_constants(Block &body) {
  Block declarations;
  std::vector<std::pair<Expr, Var>> known;
  rewrite_expressions(body, [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      if (e->op != Op::Constant || e->vars.empty()) return e;
      const Variable &label = *e->vars[0];
      Variable own{.name = label.name, .type = e->type, .comment = label.comment};
      for (const auto &[value, var] : known) {
        if (value->vars[0]->name != label.name) continue;
        if (equal(value, e)) return value_of(var);
        own = {.name = label.name + "_" + std::string(name_of(e->type)), .type = e->type};
      }
      if (!own.comment.empty()) declarations.emplace_back(Remark{own.comment});
      known.emplace_back(e, std::make_shared<Variable>(std::move(own)));
      return declare(declarations, known.back().second, constant(e->type, e->value));
    });
  });
  body.insert(body.begin(), declarations.begin(), declarations.end());
}

/// An `if` that holds only another becomes one with both conditions.
void join_nested_tests(Block &block) {
  const auto as_plain_test = [](Statement &statement) {
    auto *branch = std::get_if<If>(&statement);
    return branch != nullptr && branch->condition && branch->otherwise.empty() ? branch : nullptr;
  };
  for (Statement &statement : block) {
    If *outer = as_plain_test(statement);
    while (outer != nullptr && outer->then.size() == 1 &&
           as_plain_test(outer->then[0]) != nullptr) {
      If &inner = std::get<If>(outer->then[0]);
      Exprs tests = terms_of(Op::And, outer->condition);
      const Exprs more = terms_of(Op::And, inner.condition);
      if (std::ranges::find_first_of(tests, more, limit_one_value) != tests.end()) break;
      llvm::append_range(tests, more);
      outer->condition = join(Op::And, tests);
      // The temporary outlives `inner`, which the assignment destroys.
      outer->then = Block(std::move(inner.then));
    }
  }
}

/// A count of tiles along an axis of constant length is a number.
Expr with_counts_folded(const Expr &root) {
  return rewrite(root, [](const Expr &e) {
    if (e->op != Op::Intrinsic || e->name != "ceil_div" || e->args[1]->op != Op::Variable) return e;
    const std::optional<int64_t> length = as_integer(e->args[0]);
    const Range &tile = e->args[1]->vars[0]->range;
    if (!length || tile.lo != tile.hi) return e;
    return integer(llvm::divideCeilSigned(*length, static_cast<int64_t>(tile.lo)));
  });
}

/// A loop up to min(start + 1, n) is a test.
void unloop(Block &block) {
  for (Statement &statement : block) {
    auto *loop = std::get_if<For>(&statement);
    const std::optional<int64_t> start = loop != nullptr ? as_integer(loop->start) : std::nullopt;
    if (!start || loop->end->op != Op::Min) continue;
    const Exprs &limits = loop->end->args;
    const auto one_more = std::ranges::find_if(
        limits, [&](const Expr &e) { return is_integer_value(e, *start + 1); });
    if (one_more == limits.end() || loop->hint == For::Hint::Exclusive) continue;
    If test{make(Op::Gt, {limits[one_more == limits.begin() ? 1 : 0], loop->start}),
            std::move(loop->body)};
    test.then.insert(test.then.begin(), Declare{{loop->var}, loop->start});
    statement = std::move(test);
  }
}

/// The target's own spelling needs a cast, which is better made once.
void name_if_repeated(Op index, const std::string &name, Block &body) {
  int count = 0;
  visit_expressions(body, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) { count += e->op == index ? 1 : 0; });
  });
  if (count < 2) return;
  const Var var = make_var(name, Type::I32);
  rewrite_expressions(body, [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) { return e->op == index ? value_of(var) : e; });
  });
  const auto after_shared = std::ranges::find_if(body, [](const Statement &statement) {
    const auto *declaration = std::get_if<Declare>(&statement);
    return declaration == nullptr || declaration->what.space != Space::Shared;
  });
  body.insert(after_shared, Declare{{var}, make({.op = index})});
}

}  // namespace

void tidy_kernels(Module &module, const Target & /*target*/) {
  Used anywhere;
  for (Subroutine &part : module.subroutines) {
    name_if_repeated(Op::ThreadIndex, "thread", part.body);
    declare_named_constants(part.body);
    anywhere.add(part.body);
  }
  for (LoweredPipeline &lowered : module.pipelines) {
    for (const Block &block : lowered.host_blocks) anywhere.add(block);
    for (Kernel &kernel : lowered.kernels) {
      rewrite_expressions(kernel.body, with_counts_folded);
      kernel.tiles = with_counts_folded(kernel.tiles);
      for_each_block(kernel.body, unloop);
      drop_unused_declarations(kernel.body);
      for_each_block(kernel.body, join_nested_tests);
      name_if_repeated(Op::ThreadIndex, "thread", kernel.body);
      name_if_repeated(Op::BlockIndex, "block", kernel.body);
      declare_named_constants(kernel.body);
      const Used used = drop_unused_declarations(kernel.body);
      std::erase_if(kernel.parameters, [&](const KernelParameter &parameter) {
        return !used.vars.contains(parameter.what.var);
      });
      anywhere.add(kernel.body);
      anywhere.add(kernel.tiles);
      anywhere.add(kernel.preamble);
      if (kernel.threads) anywhere.add(kernel.threads);
      if (kernel.scratch_bytes) anywhere.add(kernel.scratch_bytes);
      for (const KernelParameter &parameter : kernel.parameters)
        std::ranges::for_each(parameter.what.dimensions, [&](const Expr &e) { anywhere.add(e); });
      for (const KernelParameter &parameter : kernel.parameters) {
        if (parameter.table.constant) anywhere.vars.insert(parameter.table.constant);
      }
    }
  }
  for (Routine &routine : llvm::reverse(module.routines)) {
    if (!anywhere.functions.contains(routine.function)) continue;
    declare_named_constants(routine.body);
    const Used used = drop_unused_declarations(routine.body);
    for (const Var &parameter : routine.parameters) {
      if (!used.vars.contains(parameter))
        routine.body.insert(
            routine.body.begin(),
            Evaluate{make({.op = Op::Cast, .type = Type::Void, .args = {value_of(parameter)}})});
    }
    anywhere.add(routine.body);
  }
  std::erase_if(module.routines, [&](const Routine &routine) {
    return !anywhere.functions.contains(routine.function);
  });
  for (auto *tables : {&module.tables, &module.host_tables})
    std::erase_if(*tables,
                  [&](const auto &table) { return !anywhere.vars.contains(table.second); });
  std::erase_if(module.constants,
                [&](const NamedConstant &named) { return !anywhere.vars.contains(named.var); });
}

}  // namespace sluice
