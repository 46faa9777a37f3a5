#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "passes/roll/changes.h"
#include "passes/roll/generalise.h"
#include "passes/roll/passes.h"

namespace sluice {
namespace {

/// The most assignments in one round of a loop.
constexpr ptrdiff_t longest_round = 4;
constexpr ptrdiff_t least_rounds = 3;
constexpr ptrdiff_t most_early_results = 4;
/// A loop takes three lines of its own, and a line holds about a dozen operations.
constexpr int least_saved_nodes = 28;

const Exprs &extents_of(const Declaration &what) {
  return what.is_pointer ? what.pointer_counts : what.dimensions;
}

/// The constant subscripts of the element that `statement` sets in `array`, if it does.
std::optional<std::vector<int64_t>> subscripts_in(const Statement &statement, const Var &array) {
  const auto *assign = std::get_if<Assign>(&statement);
  if (assign == nullptr || assign->target->op != Op::Element || assign->target->vars[0] != array)
    return std::nullopt;
  std::vector<int64_t> subscripts;
  for (const Expr &index : assign->target->args) {
    if (index->op != Op::Constant) return std::nullopt;
    subscripts.push_back(index->value.integer);
  }
  return subscripts;
}

/// Whether it is more than a load or an address.
bool is_work(const Expr &value) {
  return contains(value, [](const Expr &e) {
    return e->name.starts_with("Q6_") || (!e->vars.empty() && e->op == Op::Intrinsic) ||
           (is_float(e->type) && e->op != Op::Element);
  });
}

/// What may differ from one round to the next. Empty for a statement that no round has.
std::vector<Expr *> operands_in(Statement &statement) {
  if (auto *assign = std::get_if<Assign>(&statement)) return {&assign->target, &assign->value};
  if (auto *evaluate = std::get_if<Evaluate>(&statement);
      evaluate != nullptr && !evaluate->call->vars.empty())
    return {&evaluate->call};
  auto *move = std::get_if<Move>(&statement);
  return move != nullptr && move->space == Space::Shared
             ? std::vector{&move->registers, &move->memory}
             : std::vector<Expr *>();
}

bool are_of_one_kind(const Statement &a, const Statement &b) {
  const auto *one = std::get_if<Move>(&a);
  const auto *other = std::get_if<Move>(&b);
  return a.index() == b.index() &&
         (one == nullptr || (one->length == other->length && one->piece == other->piece &&
                             one->is_store == other->is_store));
}

/// Moves the assignments to `array` up to the first, and into order, as far as they can go.
void gather(Block &block, const Var &array, const std::set<Var> &locals) {
  const auto sets = [&](const Statement &statement) {
    return subscripts_in(statement, array).has_value();
  };
  // Many results at once would not stay in registers.
  const bool is_long = std::ranges::count_if(block, sets) > most_early_results;
  auto first = std::ranges::find_if(block, sets);
  for (auto end = first, next = first; next != block.end();
       next = std::find_if(next + 1, block.end(), sets)) {
    const auto is_remark = [](const Statement &statement) {
      return std::holds_alternative<Remark>(statement);
    };
    if (std::any_of(end, next, is_remark) || (is_long && is_work(std::get<Assign>(*next).value)) ||
        !can_pass({*next}, {end, next}, locals))
      first = end = next;
    std::rotate(end, next, next + 1);
    for (auto own = end++;
         own != first && subscripts_in(*own, array) < subscripts_in(own[-1], array) &&
         can_pass({*own}, {own[-1]}, locals);
         --own)
      std::iter_swap(own, own - 1);
  }
}

bool differ_in_constants(const Expr &a, const Expr &b) {
  if (a->op == Op::Constant && b->op == Op::Constant) return true;
  // `v + 0` is written as `v`.
  const auto without_offset = [](const Expr &e) {
    return (e->op == Op::Add || e->op == Op::Sub) && e->args[1]->op == Op::Constant ? e->args[0]
                                                                                    : e;
  };
  const Expr one = without_offset(a);
  const Expr other = without_offset(b);
  return one->op == other->op && one->vars == other->vars && one->name == other->name &&
         std::ranges::equal(one->args, other->args, differ_in_constants);
}

/// Whether an instruction needs a constant where `e` has a counter.
bool needs_immediate(const Expr &e) {
  return contains(e, [](const Expr &node) {
    return node->op == Op::Intrinsic && node->name.starts_with("Q6_") &&
           llvm::StringRef(node->name).rsplit('_').second.contains('I') &&
           node->args.back()->op != Op::Constant;
  });
}

/// Whether an index has both counters, and not as a row and a column. Such loops fit only by
/// chance.
bool mixes(const Expr &e, const CountedLoops &loops) {
  if (e->type != Type::I32 || (e->op != Op::Add && e->op != Op::Sub))
    return std::ranges::any_of(e->args, [&](const Expr &arg) { return mixes(arg, loops); });
  const Linear sum = linearize(e);
  const Int128 outer = sum.factor_of(value_of(loops[0].counter));
  const Int128 inner = sum.factor_of(value_of(loops[1].counter));
  return outer != 0 && inner != 0 && outer != inner * loops[1].count;
}

class AssignmentRoller {
 public:
  AssignmentRoller(const Program &program, const Target &target, Block &body)
      : place_{program}, is_gpu_(target.is_gpu) {
    for (const Var &var : variables_in(body)) names_.insert(var->name);
    for_each_block(body, [&](const Block &block) {
      for (const Statement &statement : block) {
        const auto *declaration = std::get_if<Declare>(&statement);
        if (declaration == nullptr || extents_of(declaration->what).empty()) continue;
        if (declaration->what.is_pointer)
          pointers_.insert(declaration->what.var);
        else if (declaration->what.space == Space::Private)
          locals_.insert(declaration->what.var);
      }
    });
    visit_nodes(body, [&](const Expr &e) {
      if (e->op == Op::Address || e->op == Op::Variable) locals_.erase(e->vars[0]);
    });
    visit_assignments(body);
  }

  void run(Block &block) {
    std::vector<Var> arrays;
    for (const Statement &statement : block) {
      const auto *assign = std::get_if<Assign>(&statement);
      const Var var = assign != nullptr && assign->target->op == Op::Element
                          ? assign->target->vars[0]
                          : nullptr;
      if ((locals_.contains(var) || (var && assign->target->type == Type::Pointer)) &&
          !llvm::is_contained(arrays, var))
        arrays.push_back(var);
    }
    for (const Var &array : arrays) gather(block, array, locals_);
    for (auto next = block.begin(); next != block.end(); ++next) {
      if (suits_loop(*next)) next = roll(block, next);
    }
    for (const Var &array : arrays) initialise(block, array);
  }

 private:
  /// In a CPU's scalar code, an array with a counter for its subscript reaches registers too late.
  [[nodiscard]] bool suits_loop(const Statement &statement) const {
    const auto *assign = std::get_if<Assign>(&statement);
    return is_gpu_ || (assign != nullptr && assign->value->type >= Type::Vector &&
                       assign->value->type != Type::Pointer);
  }

  void visit_assignments(Block &body) {
    for_each_block(body, [&](const Block &block) {
      for (const Statement &statement : block) {
        const auto *assign = std::get_if<Assign>(&statement);
        if (assign != nullptr && assign->target->op == Op::Element &&
            (assign->target->type == Type::Pointer || !pointers_.contains(assign->target->vars[0])))
          assignments_[assign->target->vars[0]]++;
      }
    });
  }

  [[nodiscard]] Var counter(size_t level, int64_t count) const {
    std::vector<std::string> free;
    for (const char *name : {"k", "n", "m", "kk", "nn"}) {
      if (!names_.contains(name)) free.emplace_back(name);
    }
    return make_counter(level < free.size() ? free[level] : "round", 0, count - 1);
  }

  /// One loop or two with the statements of `model`, for `rounds`, which has their operands each
  /// time.
  [[nodiscard]] Block as_loops(const Block &model, const Exprs &rounds) const {
    const auto count = std::ssize(rounds);
    const auto divides = [](const Expr &e) { return e->op == Op::Div || e->op == Op::Mod; };
    Block best;
    for (int64_t inner = count; inner > 1; inner--) {
      if (count % inner != 0) continue;
      CountedLoops loops;
      if (inner < count) loops.push_back({counter(0, count / inner), 0, count / inner});
      loops.push_back({counter(loops.size(), inner), 0, inner});
      const Expr round = Generaliser(place_, loops).run(rounds);
      if (!round || needs_immediate(round) || (loops.size() > 1 && mixes(round, loops))) continue;
      Block body = model;
      auto operand = round->args.begin();
      for (Statement &statement : body) {
        for (Expr *own : operands_in(statement)) *own = *operand++;
      }
      for (const UnrolledLoops::Loop &loop : llvm::reverse(loops))
        body = {For{loop.counter, integer(0), integer(loop.count),
                    next_value(loop.counter, nullptr, 1), std::move(body), For::Hint::Unroll}};
      // Two loops are clearer than one that works out a row and a column.
      if (!contains(round, divides) || contains(rounds[0], divides)) return body;
      best = body;
    }
    return best;
  }

  /// Replaces the rounds that start at `first` with a loop, if there are enough.
  Block::iterator roll(Block &block, Block::iterator first) const {
    const auto end = std::find_if(
        first, block.end(), [](Statement &statement) { return operands_in(statement).empty(); });
    for (ptrdiff_t length = 1; length <= longest_round; length++) {
      Exprs rounds;
      for (auto next = first;
           end - next >= length && std::equal(next, next + length, first, are_of_one_kind);
           next += length) {
        Exprs parts;
        for (Statement &statement : std::span(next, next + length)) {
          for (const Expr *operand : operands_in(statement)) parts.push_back(*operand);
        }
        if (!rounds.empty() && !differ_in_constants(rounds[0], tuple(parts))) break;
        rounds.push_back(tuple(parts));
      }
      for (; std::ssize(rounds) >= least_rounds; rounds.pop_back()) {
        int nodes = 0;
        for_each_node(rounds[0], [&](const Expr &) { nodes++; });
        if (nodes * (std::ssize(rounds) - 1) < least_saved_nodes) break;
        Block loop = as_loops({first, first + length}, rounds);
        if (loop.empty()) continue;
        first = block.erase(first + 1, first + length * std::ssize(rounds)) - 1;
        *first = std::move(loop[0]);
        return first;
      }
    }
    return first;
  }

  /// An array whose elements are all set once, right after its declaration, is a constant.
  void initialise(Block &block, const Var &array) const {
    const auto own = std::ranges::find_if(block, [&](const Statement &statement) {
      const auto *declaration = std::get_if<Declare>(&statement);
      return declaration != nullptr && declaration->what.var == array && !declaration->value;
    });
    if (own == block.end()) return;
    Declare &declaration = std::get<Declare>(*own);
    int64_t size = 1;
    for (const Expr &extent : extents_of(declaration.what)) size *= as_integer(extent).value_or(0);
    if (size != assignments_.at(array) || block.end() - own <= size) return;
    Exprs values;
    std::optional<std::vector<int64_t>> last;
    for (const Statement &statement : std::span(own + 1, own + 1 + size)) {
      const auto subscripts = subscripts_in(statement, array);
      if (!subscripts || subscripts <= last ||
          subscripts->size() != extents_of(declaration.what).size() ||
          uses(std::get<Assign>(statement).value, array))
        return;
      last = subscripts;
      values.push_back(std::get<Assign>(statement).value);
    }
    for (const Expr &extent : llvm::reverse(extents_of(declaration.what))) {
      const Exprs inner = std::exchange(values, {});
      for (auto row = inner.begin(); row != inner.end(); row += extent->value.integer)
        values.push_back(tuple({row, row + extent->value.integer}));
    }
    declaration.value = values[0];
    if (!declaration.what.is_pointer) declaration.what.is_writable = false;
    block.erase(own + 1, own + 1 + size);
  }

  Surroundings place_;
  bool is_gpu_;
  std::set<std::string> names_;
  std::set<Var> locals_;
  std::set<Var> pointers_;
  std::map<Var, int64_t> assignments_;
};

}  // namespace

void roll_assignments(Module &module, const Target &target) {
  for_each_body(module, [&](Block &body) {
    AssignmentRoller roller(module.program, target, body);
    for_each_block(body, [&](Block &block) { roller.run(block); });
  });
}

}  // namespace sluice
