#include "driver/tune/changes.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "emit/report/report.h"
#include "passes/plan/schedule/honoured_lines.h"
#include "passes/plan/schedule/schedule_lines.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;
using Role = StepAxis::Role;

/// How likely a kind of change is to gain. It is multiplied by the kernel's share of the traffic.
constexpr double likely = 1;
constexpr double possible = 0.5;
constexpr double unlikely = 0.15;

/// Each kernel's estimated bytes, as a share of all.
std::vector<double> kernel_weights(const Module &module, const Target &target,
                                   const EntryValues &entry) {
  const nlohmann::ordered_json report =
      report_plan(module.program, module.pipelines.back(), target, entry);
  std::vector<double> weights;
  double total = 0;
  for (const auto &kernel : report["kernels"]) {
    weights.push_back(1 + kernel["estimated_bytes_read"].get<double>() +
                      kernel["estimated_bytes_written"].get<double>());
    total += weights.back();
  }
  for (double &weight : weights) weight /= total;
  return weights;
}

class Neighbours {
 public:
  Neighbours(const Module &module, const Target &target, const EntryValues &entry)
      : program_(module.program), planned_(module.pipelines.back()), target_(target) {
    // Each phase has variables of its own.
    for (const auto &[var, value] : entry) values_[var->name] = value;
    for (const Group &group : planned_.plan.groups) {
      for (const Placement &placement : group.placements)
        assignments_[program_[placement.array].name].insert(program_[placement.array].assignment);
    }
    EntryValues own;
    for (const Size &size : planned_.pipeline.sizes) own[size.var] = values_[size.var->name];
    const std::vector<double> weights = kernel_weights(module, target, own);
    for (const auto &[group, weight] : llvm::zip(planned_.plan.groups, weights)) {
      weight_ = weight;
      add_placements(group);
      add_inputs(group);
      add_tiles(group);
      add_shares(group);
      add_orders(group);
      add_inner_loops(group);
    }
  }

  [[nodiscard]] Schedule in_order() const {
    std::multimap<double, Directive, std::greater<>> sorted;
    for (const Change &change : changes_) sorted.emplace(change.promise, change.line);
    Schedule lines;
    for (const auto &[promise, line] : sorted) lines.push_back(line);
    return lines;
  }

 private:
  struct Change {
    Directive line;
    double promise = 0;
  };

  void add_line(const Directive &line, double promise) {
    const auto [place, is_new] = places_.try_emplace(to_string(line), changes_.size());
    if (is_new) changes_.push_back({line});
    changes_[place->second].promise += promise * weight_;
  }

  /// Where a name has several assignments, as the levels of a pyramid do, it is for all of them,
  /// and for this one alone.
  void add(Kind kind, ArrayId id, double promise, const std::vector<Directive::Axis> &axes = {},
           const ArrayName &kernel = {}) {
    const Array &array = program_[id];
    add_line({kind, {array.name}, axes, kernel}, promise);
    if (array.assignment > 0 && assignments_[array.name].size() > 1)
      add_line({kind, {array.name, array.assignment}, axes, kernel}, promise * possible);
  }

  void add_extent(Kind kind, ArrayId id, const Var &axis, int64_t extent, double promise) {
    if (extent > 0) add(kind, id, promise, {{.name = axis->name, .extent = extent}});
  }

  /// INT64_MAX if the call's values do not give it.
  [[nodiscard]] int64_t value_of(const Expr &extent) const {
    EntryValues known;
    const bool is_open = contains(extent, [&](const Expr &e) {
      if (e->op != Op::Variable) return e->op != Op::Constant && (e->args.empty() || is_read(e));
      const auto found = values_.find(e->vars[0]->name);
      if (found != values_.end()) known[e->vars[0]] = found->second;
      return found == values_.end();
    });
    return is_open ? INT64_MAX : evaluate_entry(extent, known).integer;
  }

  void add_placements(const Group &group) {
    for (const Placement &placement : group.placements) {
      const ArrayId id = placement.array;
      if (program_[id].indices.empty()) continue;
      switch (placement.kind) {
        case Placement::Kind::Inlined:
          add(Kind::Stage, id, likely);
          add(Kind::Materialize, id, unlikely);
          break;
        case Placement::Kind::Staged:
          add(Kind::Inline, id, likely);
          add(Kind::Materialize, id, possible);
          break;
        case Placement::Kind::Written: add_fusions(id); break;
      }
    }
  }

  void add_fusions(ArrayId id) {
    for (const Boundary &boundary : planned_.plan.boundaries) {
      if (boundary.producer != id || !boundary.is_read) continue;
      add(Kind::Stage, id, likely);
      add(Kind::Inline, id, possible);
      add(Kind::Fuse, id, possible, {}, {program_[boundary.consumer].name});
    }
  }

  void add_inputs(const Group &group) {
    for (const Traffic &traffic : group.traffic) {
      if (!traffic.is_write && program_[traffic.array].kind == Array::Kind::Input)
        add(Kind::Stage, traffic.array, possible);
    }
  }

  void add_tiles(const Group &group) {
    for (const NestLoop &loop : group.nest.tiles) {
      const StepAxis *axis = group.output().axis_along(loop.axis);
      if (axis == nullptr) axis = &group.output().axes[loop.axis];
      // Beyond the array's extent, all tiles are alike.
      const int64_t whole = value_of(group.nest.domain[loop.axis]);
      const int64_t step = whole < loop.step
                               ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(whole)))
                               : loop.step;
      const double promise = axis->is_tiled() ? likely : unlikely;
      // A long stride finds the slope through noise, and a short one the summit.
      for (const auto &[factor, share] : {std::pair{4, likely}, {2, possible}, {16, unlikely}}) {
        add_extent(Kind::Tile, group.result, axis->var, step / factor, promise * share);
        if (step * factor / 2 < whole)
          add_extent(Kind::Tile, group.result, axis->var, step * factor, promise * share);
      }
    }
  }

  void add_shares(const Group &group) {
    const StepAxis *row = group.output().axis(Role::Row);
    const StepAxis *column = group.output().axis(Role::Column);
    if (row != nullptr && column != nullptr && !inner_loops_of(group, target_).empty()) {
      const int64_t columns = target_.is_gpu ? 4 : 32;
      for (const int64_t rows : {4, 8, 2}) {
        for (const int64_t width : {columns, columns * 2, columns / 2})
          add(Kind::Registers, group.result, has_register_block(group) ? likely : unlikely,
              {{.name = row->var->name, .extent = rows},
               {.name = column->var->name, .extent = width}});
      }
    }
    if (has_register_block(group)) return;
    for (const StepAxis *axis : {column, row}) {
      if (axis == nullptr) continue;
      const int64_t share = share_of(group, *axis);
      for (const int64_t other : {share * 2, share / 2, share * 4})
        add_extent(Kind::Split, group.result, axis->var, other, target_.is_gpu ? likely : unlikely);
    }
  }

  void add_orders(const Group &group) {
    const std::vector<StepAxis> &axes = group.output().axes;
    for (size_t i = 0; i + 1 < axes.size(); i++) {
      const std::string &outer = axes[i].var->name;
      const std::string &inner = axes[i + 1].var->name;
      add(Kind::March, group.result, i + 2 < axes.size() ? possible : unlikely, {{outer}});
      // The plan may have either order already.
      add(Kind::Reorder, group.result, unlikely, {{inner}, {outer}});
      add(Kind::Reorder, group.result, unlikely, {{outer}, {inner}});
    }
  }

  void add_inner_loops(const Group &group) {
    for (const InnerLoop &loop : inner_loops_of(group, target_)) {
      const std::optional<ArrayId> owner = loop.var->array;
      if (!owner) continue;
      for (const int64_t terms : loop.split > 0 ? std::vector{loop.split * 2, loop.split / 2}
                                                : std::vector<int64_t>{1, 16})
        add_extent(Kind::Split, *owner, loop.var, terms, possible);
      for (const Mapping mapping : {Mapping::Unrolled, Mapping::Serial, Mapping::Lanes}) {
        if (mapping != loop.mapping)
          add(Kind::Map, *owner, possible, {{.name = loop.var->name, .mapping = mapping}});
      }
    }
  }

  const Program &program_;
  const PlannedPipeline &planned_;
  const Target &target_;
  std::map<std::string, Scalar> values_;
  std::map<std::string, std::set<int>> assignments_;
  /// Of the kernel at hand.
  double weight_ = 0;
  std::vector<Change> changes_;
  std::map<std::string, size_t> places_;
};

bool places_stage(const Directive &line) {
  return llvm::is_contained({Kind::Inline, Kind::Stage, Kind::Ring, Kind::Materialize, Kind::Fuse},
                            line.kind);
}

}  // namespace

Schedule changes_to(const Module &module, const Target &target, const EntryValues &entry) {
  return Neighbours(module, target, entry).in_order();
}

bool are_rivals(const Directive &a, const Directive &b) {
  return contradicts(a, b) || (places_stage(a) && places_stage(b) && a.array.overlaps(b.array));
}

Schedule with_change(Schedule lines, Directive change) {
  const auto is_alike = [&](const Directive &line) {
    return line.kind == change.kind && line.array == change.array && line.has_extents();
  };
  if (const auto earlier = std::ranges::find_if(lines, is_alike); earlier != lines.end()) {
    Directive joined = *earlier;
    for (const Directive::Axis &axis : change.axes) {
      const auto own = std::ranges::find(joined.axes, axis.name, &Directive::Axis::name);
      (own == joined.axes.end() ? joined.axes.emplace_back() : *own) = axis;
    }
    change = joined;
  }
  std::erase_if(lines, [&](const Directive &line) {
    return is_alike(line) || are_rivals(line, change) || to_string(line) == to_string(change);
  });
  lines.push_back(change);
  return lines;
}

}  // namespace sluice
