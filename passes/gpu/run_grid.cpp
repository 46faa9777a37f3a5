#include "passes/gpu/run_grid.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

/// A run with no border is one line, and so is its loop's body.
constexpr size_t least_plain_runs = 3;

using Offsets = std::vector<Int128>;

/// How far `run` is from `origin` along each axis, if those are constants.
std::optional<Offsets> offsets_from(const MemoryRun &origin, const MemoryRun &run) {
  if (run.load->array != origin.load->array) return std::nullopt;
  Offsets offsets;
  for (const auto &[own, other] : llvm::zip(run.load->args, origin.load->args)) {
    const Linear offset = linearize(own) - linearize(other);
    if (!offset.is_constant()) return std::nullopt;
    offsets.push_back(offset.constant);
  }
  return offsets;
}

}  // namespace

std::optional<RunGrid> grid_of_runs(const KernelBuilder &builder, const Step &step,
                                    const Exprs &all, const Expr &value) {
  const Program &program = builder.program();
  const MemoryRun origin = memory_run(program, step, value).value_or(MemoryRun());
  std::map<Offsets, Expr> members;
  std::vector<std::set<Int128>> along(origin.load->args.size());
  for (const Expr &other : all) {
    const std::optional<Offsets> offsets =
        offsets_from(origin, memory_run(program, step, other).value_or(MemoryRun()));
    if (!offsets) continue;
    if (!members.emplace(*offsets, other).second) return std::nullopt;
    for (auto [seen, offset] : llvm::zip(along, *offsets)) seen.insert(offset);
  }
  RunGrid grid;
  CountedLoops loops;
  size_t points = 1;
  for (const auto &[axis, seen] : llvm::enumerate(along)) {
    points *= seen.size();
    if (seen.size() == 1) continue;
    const char *word = axis == origin.axis       ? "shift"
                       : axis + 1 == origin.axis ? "line"
                       : axis + 2 == origin.axis ? "layer"
                                                 : "volume";
    grid.counters.push_back(make_counter(builder.own_name(word, fmt::format("window_{}", word)), 0,
                                         std::ssize(seen) - 1));
    loops.push_back({grid.counters.back(), 0, std::ssize(seen)});
  }
  const bool is_plain = origin.tests.empty() && !builder.group().is_staged(step);
  if (points != members.size() || points < (is_plain ? least_plain_runs : 2)) return std::nullopt;

  Surroundings place = builder.surroundings(step);
  place.tables = nullptr;
  const Expr general = Generaliser(place, loops)
                           .run(Exprs(llvm::make_second_range(members).begin(),
                                      llvm::make_second_range(members).end()));
  // Like the host's values, the counters are the same for all of a run.
  std::vector<Var> fixed;
  fixed.reserve(grid.counters.size());
  for (const Var &counter : grid.counters)
    fixed.push_back(entry_variable(counter->name, Type::I32, counter->range));
  const std::optional<MemoryRun> run =
      general ? memory_run(program, step, substitute(general, grid.counters, values_of(fixed)))
              : std::nullopt;
  if (!run) return std::nullopt;
  grid.run = *run;
  grid.run.value = general;
  grid.run.load = substitute(run->load, fixed, values_of(grid.counters));
  for (Expr &test : grid.run.tests) test = substitute(test, fixed, values_of(grid.counters));
  for (const auto &[offsets, member] : members) {
    Exprs subscripts;
    for (const auto &[seen, offset] : llvm::zip(along, offsets)) {
      if (seen.size() > 1)
        subscripts.push_back(integer(std::distance(seen.begin(), seen.find(offset))));
    }
    grid.members.emplace_back(member, std::move(subscripts));
  }
  return grid;
}

}  // namespace sluice
