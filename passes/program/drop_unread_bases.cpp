// If assignments to parts of an array read only what they have themselves stored, and leave nothing
// as it was, then what it held before need not be computed, filled or uploaded.
#include <llvm/ADT/STLExtras.h>

#include "ir/plan.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/coverage.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

constexpr size_t most_parts = 16;

using Loops = std::vector<ReductionRange>;

/// What an index comes to over the loops, if it follows at most one. Crosses that off.
std::optional<Stride> stride_of(const Expr &index, Loops &loops) {
  const Linear value = linearize(index);
  const auto loop = std::ranges::find_if(
      loops, [&](const ReductionRange &each) { return uses(index, each.var); });
  const Int128 slope = loop == loops.end() ? 0 : value.factor_of(value_of(loop->var));
  const Linear rest = slope == 0 ? value : value - Linear::of(value_of(loop->var)) * slope;
  if (!is_entry_value(to_wrapping_expr(rest)) || !rest.range().fits(Type::I32)) return std::nullopt;
  if (loop == loops.end()) return Stride{rest, rest + 1};
  const ReductionRange range = std::move(*loop);
  loops.erase(loop);
  // The end of a sweep's part may be its own counter.
  const Linear start = exact_value(range.start);
  const Linear end = exact_value(range.end);
  if (slope == 1) return Stride{rest + start, rest + end, range.step};
  if (range.step != 1 || slope == 0 || slope < -1 || slope > 16) return std::nullopt;
  if (slope == -1) return Stride{rest - end + 1, rest - start + 1};
  return Stride{rest + start * slope, rest + end * slope, static_cast<int64_t>(slope)};
}

/// Follows the versions of one array through the updates that make them.
class Tracker {
 public:
  Tracker(const Program &program, ArrayId base)
      : program_(program), versions_{base}, prover_(program[base].shape) {}

  /// Returns whether the update reads nothing but what has been stored.
  bool add(ArrayId update, ArrayId version) {
    const Array &array = program_[update];
    versions_.insert(version);
    is_named_ = !array.companions.empty();
    version_ = version;
    const Loops points = ranges_of(array.definition);
    return parts_.size() < most_parts && std::ranges::all_of(points, is_known) &&
           walk(array.definition->args.back(), points, prover_, parts_);
  }

  [[nodiscard]] bool is_whole() const {
    Part all;
    for (const Expr &extent : program_[version_].shape) all.push_back({{}, exact_value(extent)});
    return is_covered(all, parts_, prover_);
  }

 private:
  static bool is_known(const ReductionRange &range) {
    return is_entry_value(range.start) && is_entry_value(range.end);
  }

  /// The part that a store is sure to write as the loops run.
  [[nodiscard]] std::optional<Part> part_of(const Expr &store, Loops loops) const {
    if (store->op != Op::Store || (is_named_ && store->array != version_)) return std::nullopt;
    Part part;
    for (const Expr &index : target_of(store)) {
      const std::optional<Stride> stride = stride_of(index, loops);
      if (!stride) return std::nullopt;
      part.push_back(*stride);
    }
    return loops.empty() ? std::optional(part) : std::nullopt;
  }

  [[nodiscard]] bool are_stored(const Expr &e, const Loops &loops, Prover prover,
                                const std::vector<Part> &parts) const {
    for (const ReductionRange &loop : loops) {
      prover.assume_nonnegative(Linear::of(value_of(loop.var)) - exact_value(loop.start));
      prover.assume_nonnegative(exact_value(loop.end) - 1 - Linear::of(value_of(loop.var)));
    }
    return !contains(e, [&](const Expr &node) {
      if (node->op != Op::Read || !versions_.contains(node->array)) return false;
      Part element;
      for (const Expr &index : node->args)
        element.push_back({exact_value(index), exact_value(index) + 1});
      return !is_covered(element, parts, prover);
    });
  }

  /// A point's statements run in order. No point reads what another stores.
  bool walk(const Expr &e, const Loops &loops, const Prover &prover,
            std::vector<Part> &parts) const {
    if (e->op == Op::Tuple)
      return std::ranges::all_of(
          e->args, [&](const Expr &item) { return walk(item, loops, prover, parts); });
    if (e->op == Op::Let)
      return are_stored(e->args[0], loops, prover, parts) && walk(e->args[1], loops, prover, parts);
    if (is_reduce(e) && e->vars.size() == 1 && is_known(ranges_of(e)[0]))
      return walk_sweep(e, loops, prover, parts);
    if (!is_store(e) || !are_stored(e, loops, prover, parts)) return false;
    if (e->op == Op::Scatter) return is_named_ && e->array != version_;
    if (const std::optional<Part> part = part_of(e, loops)) parts.push_back(*part);
    return true;
  }

  /// An iteration finds what those before it have stored.
  bool walk_sweep(const Expr &e, Loops loops, const Prover &prover,
                  std::vector<Part> &parts) const {
    const ReductionRange range = ranges_of(e)[0];
    const auto add_stores = [&](const Expr &end, std::vector<Part> &to) {
      Loops until = loops;
      until.push_back({range.var, range.start, end, range.step});
      const std::function<void(const Expr &)> add = [&](const Expr &node) {
        if (node->op == Op::Tuple) std::ranges::for_each(node->args, add);
        if (node->op == Op::Let) add(node->args[1]);
        if (const std::optional<Part> part = part_of(node, until)) to.push_back(*part);
      };
      add(e->args.back());
    };
    std::vector<Part> earlier = parts;
    add_stores(value_of(range.var), earlier);
    add_stores(range.end, parts);
    loops.push_back(range);
    return are_stored(e->args.back(), loops, prover, earlier) &&
           !contains(e, [](const Expr &node) { return node->op == Op::Scatter; });
  }

  const Program &program_;
  std::set<ArrayId> versions_;
  /// If the array is empty, there is nothing to prove.
  Prover prover_;
  std::vector<Part> parts_;
  ArrayId version_{};
  /// Whether the stores say which array they are to.
  bool is_named_ = false;
};

class Dropper {
 public:
  Dropper(Program &program, const Pipeline &pipeline) : program_(program) {
    for_each_instruction(pipeline.body, [&](const Instruction &instruction) {
      for (const ArrayId id : effects_of(program, {}, instruction).reads)
        readers_[id].push_back(&instruction);
    });
  }

  void run(const Body &body) {
    for (const Instruction &instruction : body) {
      const auto *define = instruction.as<Define>();
      for (const ArrayId id :
           define != nullptr ? defined_with(program_, define->array) : std::vector<ArrayId>()) {
        if (program_[id].rank() > 0 && program_[id].base && is_base_unread(body, define->array, id))
          program_[id].base.reset();
      }
    }
  }

 private:
  bool is_base_unread(const Body &body, ArrayId update, ArrayId version) {
    Tracker tracker(program_, program_[version].base.value_or(version));
    while (tracker.add(update, version)) {
      const std::vector<const Instruction *> &readers = readers_[version];
      if (readers.empty() || tracker.is_whole()) return true;
      const auto *next = readers[0]->as<Define>();
      if (readers.size() > 1 || next == nullptr ||
          std::ranges::none_of(body, [&](const Instruction &each) { return &each == readers[0]; }))
        return false;
      update = next->array;
      const std::vector<ArrayId> results = defined_with(program_, update);
      const auto result =
          std::ranges::find_if(results, [&](ArrayId id) { return program_[id].base == version; });
      if (result == results.end()) return false;
      version = *result;
    }
    return false;
  }

  Program &program_;
  std::map<ArrayId, std::vector<const Instruction *>> readers_;
};

}  // namespace

void drop_unread_bases(Program &program, const Target & /*target*/) {
  for (Pipeline &pipeline : program.pipelines) {
    Dropper dropper(program, pipeline);
    for_each_body(pipeline.body, [&](Body &body) { dropper.run(body); });
  }
}

}  // namespace sluice
