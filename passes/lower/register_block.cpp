#include "passes/lower/register_block.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/lower/combining.h"
#include "passes/lower/flatten.h"
#include "passes/lower/long_sums.h"

namespace sluice {
namespace {

bool is_around_block(const Expr &e) {
  return e->reduction != Reduction::Each &&
         e->vars[0]->loop.place == LoopChoice::Place::AroundPoints;
}

}  // namespace

Exprs reductions_around_block(const Expr &value) {
  Exprs siblings;
  for (const Expr &e : reductions_in(value)) {
    if (is_around_block(e) && !llvm::is_contained(siblings, e) &&
        (siblings.empty() || are_alike(ranges_of(e), ranges_of(siblings[0]))))
      siblings.push_back(e);
  }
  return siblings;
}

Expr reduce_in_block(const Program &program, const Expr &value, const RegisterBlock &registers,
                     const Rewriter &locate, Block &block) {
  const Exprs siblings = reductions_around_block(value);
  const bool has_others =
      !block.empty() || std::ranges::any_of(reductions_in(value), [&](const Expr &e) {
        return is_around_block(e) && !llvm::is_contained(siblings, e);
      });
  Combiner wholes;
  for (const Expr &e : siblings) {
    Combiner::Part &whole = wholes.parts.emplace_back(part_for(program, e));
    whole.total = renamed(whole.total, siblings.size() == 1
                                           ? (has_others ? e->vars[0]->name + "_totals" : "totals")
                                           : whole.total->name + "_of");
    whole.is_exact = false;
  }
  const Chunks split = std::ranges::any_of(wholes.parts, &Combiner::Part::is_long)
                           ? in_chunks(siblings[0], registers.chunk_terms)
                           : Chunks{.within = ranges_of(siblings[0])};
  Combiner own;
  for (const Combiner::Part &whole : wholes.parts) {
    const Type type = whole.total->type;
    own.parts.push_back(
        {whole.reduction, split.chunks.empty()
                              ? whole.total
                              : make_var("parts", type, Range::of_type(type), whole.total->array)});
  }
  const Places place = [&](const Var &var) { return element(var, registers.point); };
  const auto start = [&](const Combiner &totals) {
    Block all;
    Block each;
    for (const Combiner::Part &part : totals.parts) {
      all.emplace_back(
          Declare{{.var = part.total, .dimensions = registers.dimensions, .is_writable = true}});
      each.emplace_back(Assign{place(part.total), part.identity()});
    }
    all.emplace_back(registers.at_each_point(std::move(each)));
    return all;
  };

  Block body;
  const Expr terms = flatten(program, terms_of_siblings(siblings), body);
  add_terms(own, terms->args, nullptr, body, place);
  Block loops = in_loops(program, split.within, {registers.at_each_point(std::move(body))});
  if (!split.chunks.empty()) {
    Block chunk = start(own);
    llvm::append_range(chunk, loops);
    Exprs parts;
    for (const Var &part : own.values()) parts.push_back(place(part));
    Block add;
    add_terms(wholes, parts, nullptr, add, place);
    For flush = registers.at_each_point(std::move(add));
    if (!registers.unrolls_flush) flush.hint = For::Hint::None;
    chunk.emplace_back(std::move(flush));
    loops = in_loops(program, split.chunks, std::move(chunk));
  }
  rewrite_expressions(loops, locate);
  llvm::append_range(block, start(wholes));
  llvm::append_range(block, loops);
  const Rewriter with_totals = [&](const Expr &e) {
    const auto found = std::ranges::find(siblings, e);
    return found == siblings.end()
               ? e
               : place(wholes.values()[static_cast<size_t>(found - siblings.begin())]);
  };
  return rewrite(value, with_totals);
}

}  // namespace sluice
