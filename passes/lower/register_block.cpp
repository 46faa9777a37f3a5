#include "passes/lower/register_block.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/lower/combining.h"
#include "passes/lower/flatten.h"
#include "passes/lower/long_sums.h"

namespace sluice {
namespace {

bool is_around_block(const Expr &e) {
  return e->reduction != Reduction::Each &&
         e->vars[0]->loop.place == LoopChoice::Place::AroundPoints;
}

class BlockReducer {
 public:
  BlockReducer(const Program &program, const Exprs &siblings, const RegisterBlock &registers)
      : program_(program), siblings_(siblings), registers_(registers) {}

  /// `has_others` says whether the block has other reductions too. Returns a total for each
  /// sibling.
  Exprs run(bool has_others, const Rewriter &locate, Block &block) {
    for (const Expr &e : siblings_) {
      Combiner::Part &whole = wholes_.parts.emplace_back(part_for(program_, e));
      whole.total =
          renamed(whole.total, siblings_.size() > 1 || whole.best ? whole.total->name + "_of"
                               : has_others                       ? e->vars[0]->name + "_totals"
                                                                  : "totals");
      whole.is_exact = false;
    }
    const bool is_long = std::ranges::any_of(wholes_.parts, &Combiner::Part::is_long);
    const Chunks split = is_long ? in_chunks(siblings_[0], registers_.chunk_terms)
                                 : Chunks{.within = ranges_of(siblings_[0])};
    for (const Combiner::Part &whole : wholes_.parts) {
      const Type type = whole.total->type;
      own_.parts.push_back({whole.reduction,
                            split.chunks.empty()
                                ? whole.total
                                : make_var("parts", type, Range::of_type(type), whole.total->array),
                            whole.best});
    }
    Block loops = in_loops(program_, split.within, {registers_.at_each_point(one_term())});
    declare_all(wholes_, block);
    if (const Expr test = split.chunks.empty() ? nullptr : length_test()) {
      rewrite_expressions(loops, locate);
      add_chunks_if(test, split.chunks, std::move(loops), block);
      return places_of(own_);
    }
    block.emplace_back(cleared(wholes_));
    if (!split.chunks.empty()) {
      Block chunk;
      declare_all(own_, chunk);
      chunk.emplace_back(cleared(own_));
      llvm::append_range(chunk, loops);
      chunk.emplace_back(flush());
      loops = in_loops(program_, split.chunks, std::move(chunk));
    }
    rewrite_expressions(loops, locate);
    llvm::append_range(block, loops);
    return places_of(wholes_);
  }

 private:
  [[nodiscard]] Expr place(const Var &var) const { return element(var, registers_.point); }

  [[nodiscard]] Exprs places_of(const Combiner &totals) const {
    Exprs places;
    for (const Combiner::Part &part : totals.parts) places.push_back(place(part.total));
    return places;
  }

  void declare_all(const Combiner &totals, Block &block) const {
    for (const Var &var : totals.values())
      block.emplace_back(
          Declare{{.var = var, .dimensions = registers_.dimensions, .is_writable = true}});
  }

  [[nodiscard]] For cleared(const Combiner &totals) const {
    Block each;
    for (const Combiner::Part &part : totals.parts) {
      if (part.best) each.emplace_back(Assign{place(part.total), ranges_of(siblings_[0])[0].start});
      each.emplace_back(Assign{place(part.best ? part.best : part.total), part.identity()});
    }
    return registers_.at_each_point(std::move(each));
  }

  /// A search chooses what to store, since a vector loop has no branch.
  [[nodiscard]] Block one_term() const {
    Block body;
    const Expr terms = flatten(program_, terms_of_siblings(siblings_), body);
    for (const auto &[part, term] : llvm::zip(own_.parts, terms->args)) {
      if (!part.best) {
        add_terms({{part}}, Exprs{term}, nullptr, body, [&](const Var &var) { return place(var); });
        continue;
      }
      const Expr candidate = declare(body, renamed(part.best, "candidate"), term);
      const Expr wins =
          declare(body, make_var("wins", Type::Bool), part.wins(candidate, place(part.best)));
      for (const auto &[var, later] : {std::pair(part.best, candidate),
                                       std::pair(part.total, value_of(siblings_[0]->vars[0]))})
        body.emplace_back(Assign{place(var), make(Op::Select, {wins, later, place(var)})});
    }
    return body;
  }

  /// A loop that moves totals, and may have to stay rolled.
  [[nodiscard]] For between_chunks(For loop) const {
    if (!registers_.unrolls_flush) loop.hint = For::Hint::None;
    return loop;
  }

  [[nodiscard]] For flush() const {
    Block add;
    add_terms(wholes_, places_of(own_), nullptr, add, [&](const Var &var) { return place(var); });
    return between_chunks(registers_.at_each_point(std::move(add)));
  }

  /// The test of whether a sum needs its chunks, if only the run can tell. Otherwise null.
  [[nodiscard]] Expr length_test() const {
    const Expr &sum = siblings_[0];
    if (!registers_.tests_length || !sum->guards ||
        !std::ranges::all_of(llvm::drop_end(sum->args), is_entry_value))
      return nullptr;
    int64_t room = std::max(registers_.chunk_terms, static_cast<int64_t>(most_plain_terms));
    Exprs counts;
    for (const ReductionRange &range : ranges_of(sum)) {
      room /= std::max<int64_t>(range.count().value_or(1), 1);
      if (!range.count()) counts.push_back(count_of(range));
    }
    if (room == 0 || counts.empty() || counts.size() > 2) return nullptr;
    if (counts.size() == 1) return make(Op::Gt, {counts[0], integer(room, counts[0]->type)});
    return make(Op::Gt,
                {make_exact(Op::Mul, {cast(Type::I64, counts[0]), cast(Type::I64, counts[1])}),
                 integer(room, Type::I64)});
  }

  /// Short sums are common, and for them the totals would be much of the work.
  void add_chunks_if(const Expr &test, const std::vector<ReductionRange> &chunks, Block chunk,
                     Block &block) const {
    const Expr is_long = declare(block, make_var("is_long", Type::Bool), test);
    add_if(block, is_long, {between_chunks(cleared(wholes_))});
    declare_all(own_, block);
    block.emplace_back(cleared(own_));
    add_if(chunk, is_long, {flush(), cleared(own_)});
    llvm::append_range(block, in_loops(program_, chunks, std::move(chunk)));
    Block back;
    for (const auto &[own, whole] : llvm::zip(places_of(own_), places_of(wholes_)))
      back.emplace_back(Assign{own, whole});
    add_if(block, is_long, {between_chunks(registers_.at_each_point(std::move(back)))});
  }

  const Program &program_;
  const Exprs &siblings_;
  const RegisterBlock &registers_;
  Combiner wholes_;
  /// What the terms go into: the same, or the parts of one chunk.
  Combiner own_;
};

}  // namespace

Exprs reductions_around_block(const Expr &value) {
  Exprs siblings;
  for (const Expr &e : reductions_in(value)) {
    if (is_around_block(e) && !llvm::is_contained(siblings, e) &&
        (siblings.empty() ||
         (are_alike(ranges_of(e), ranges_of(siblings[0])) && !finds_position(e->reduction) &&
          !finds_position(siblings[0]->reduction))))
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
  const Exprs totals = BlockReducer(program, siblings, registers).run(has_others, locate, block);
  return rewrite(value, [&](const Expr &e) {
    const auto found = std::ranges::find(siblings, e);
    return found == siblings.end() ? e : totals[static_cast<size_t>(found - siblings.begin())];
  });
}

}  // namespace sluice
