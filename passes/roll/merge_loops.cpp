#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"
#include "passes/roll/changes.h"
#include "passes/roll/passes.h"

namespace sluice {
namespace {

For *as_rolled_loop(Statement &statement) {
  auto *loop = std::get_if<For>(&statement);
  return loop != nullptr && loop->var->loop.mapping == Mapping::Unrolled &&
                 loop->start->op == Op::Constant && loop->end->op == Op::Constant &&
                 Changes(loop->body).set_only_variables()
             ? loop
             : nullptr;
}

bool count_alike(const For &a, const For &b) {
  return a.var->name == b.var->name && equal(a.start, b.start) && equal(a.end, b.end) &&
         equal(a.next, substitute(b.next, {b.var}, {value_of(a.var)}));
}

void replace(Block &block, const Var &old, const Var &var) {
  rewrite_nodes(block, [&](const Expr &e) { return with_variable(e, old, var); });
}

/// Appends `more` to `body`, without the constants that it has already.
void append_body(Block &body, Block more) {
  const Changes changes([&] {
    Block both = body;
    llvm::append_range(both, more);
    return both;
  }());
  // Constants go with the others, so that the loops that follow them can be one too.
  auto place = std::ranges::find_if(body,
                                    [](const Statement &statement) {
                                      const auto *declaration = std::get_if<Declare>(&statement);
                                      return declaration != nullptr
                                                 ? declaration->what.is_writable
                                                 : !std::holds_alternative<Remark>(statement);
                                    }) -
               body.begin();
  Block remarks;
  bool is_leading = true;
  for (const Statement &statement : more) {
    if (std::holds_alternative<Remark>(statement)) {
      remarks.push_back(statement);
      continue;
    }
    const auto *own = std::get_if<Declare>(&statement);
    const bool is_constant = own != nullptr && !own->what.is_writable && !own->what.is_pointer &&
                             !changes.affect(own->value);
    is_leading = is_leading && is_constant;
    const auto same = std::ranges::find_if(body, [&](const Statement &earlier) {
      const auto *other = std::get_if<Declare>(&earlier);
      return is_constant && other != nullptr && !other->what.is_writable &&
             equal(other->value, own->value);
    });
    Block added = std::exchange(remarks, {});
    if (same != body.end()) {
      is_leading = is_leading && same - body.begin() < place;
      replace(more, own->what.var, std::get<Declare>(*same).what.var);
      continue;
    }
    added.push_back(statement);
    body.insert(is_leading ? body.begin() + place : body.end(), added.begin(), added.end());
    if (is_leading) place += std::ssize(added);
  }
}

/// The declarations of the totals that the loop at `place` starts with.
Block::iterator totals_before(Block &block, Block::iterator place) {
  for (; place != block.begin(); --place) {
    const auto *declaration = std::get_if<Declare>(&place[-1]);
    if (declaration == nullptr || !declaration->what.is_writable || declaration->what.is_pointer ||
        !declaration->what.dimensions.empty())
      break;
  }
  return place;
}

void merge_within(Block &block) {
  for (auto later = block.begin(); later != block.end(); ++later) {
    For *loop = as_rolled_loop(*later);
    if (loop == nullptr) continue;
    const auto totals = totals_before(block, later);
    for (auto earlier = block.begin(); earlier != totals; ++earlier) {
      For *first = as_rolled_loop(*earlier);
      if (first == nullptr || !count_alike(*first, *loop) ||
          !can_pass({totals, later + 1}, {earlier, totals}))
        continue;
      replace(loop->body, loop->var, first->var);
      append_body(first->body, std::move(loop->body));
      std::rotate(earlier, totals, later);
      later = block.erase(later) - 1;
      break;
    }
  }
}

/// Two points of a stage may share an index, and so a row.
void drop_repeated_indices(Block &block) {
  const auto as_index = [](const Statement &statement) {
    const auto *declaration = std::get_if<Declare>(&statement);
    return declaration != nullptr && declaration->value && declaration->what.var->array &&
                   declaration->what.var->comment.empty() &&
                   (declaration->what.is_pointer ||
                    (!declaration->what.is_writable && declaration->what.var->type == Type::I32))
               ? declaration
               : nullptr;
  };
  for (auto later = block.begin(); later != block.end(); ++later) {
    const Declare *own = as_index(*later);
    if (own == nullptr) continue;
    const Var var = own->what.var;
    const auto earlier = std::find_if(block.begin(), later, [&](const Statement &statement) {
      const Declare *other = as_index(statement);
      return other != nullptr && other->what.var->array == var->array &&
             other->what.var->type == var->type &&
             other->what.is_writable == own->what.is_writable && other->what.dimensions.empty() &&
             equal(other->value, own->value);
    });
    if (earlier == later || Changes({earlier, later}).affect(own->value)) continue;
    const Var kept = std::get<Declare>(*earlier).what.var;
    later = block.erase(later) - 1;
    Block rest(std::make_move_iterator(later + 1), std::make_move_iterator(block.end()));
    rewrite_nodes(rest, [&](const Expr &e) { return with_variable(e, var, kept); });
    std::ranges::move(rest, later + 1);
  }
}

}  // namespace

void merge_loops(Module &module, const Target & /*target*/) {
  for_each_body(module, [](Block &body) {
    for_each_block(body, merge_within);
    for_each_block(body, drop_repeated_indices);
  });
}

}  // namespace sluice
