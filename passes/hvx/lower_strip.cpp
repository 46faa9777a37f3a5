#include "passes/hvx/lower_strip.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "passes/hvx/sinks.h"
#include "passes/plan/cost_model.h"
#include "passes/plan/fast_memory.h"

namespace sluice::hvx {
namespace {

using Role = StepAxis::Role;

constexpr size_t most_channel_points = 16;
/// Beyond this, two rows a pass would not fit in registers.
constexpr double most_paired_work = 300;
constexpr double most_register_work = 200;
/// So few operations, done again for each further row, cost less than a line buffer.
constexpr int64_t most_repeated_operations = 4;
constexpr int64_t most_joined_rows = 16;

bool has_loops_or_calls(const Expr &e) {
  return contains(e,
                  [](const Expr &node) { return node->op == Op::Reduce || node->op == Op::Call; });
}

/// The arithmetic in `e`, but for that of indices.
int64_t operations_in(const Expr &e) {
  if (is_read(e)) return contains(tuple(e->args), is_read) ? most_repeated_operations + 1 : 0;
  int64_t count = is_scalar_operation(e->op) && e->op != Op::Cast ? 1 : 0;
  for (const Expr &arg : e->args) count += operations_in(arg);
  return count;
}

/// Whether all that `value` reads is in the column that it is for.
bool stays_in_column(const Expr &value, const Var &column) {
  return !contains(value, [&](const Expr &e) {
    return is_read(e) && std::ranges::any_of(e->args, [&](const Expr &index) {
             return !contains(index, is_read) && uses(index, column) &&
                    !is_ref(is_index_remap(index->op) ? index->args[0] : index, column);
           });
  });
}

/// Whether `value` uses its row and column only to read at that same place.
bool is_pointwise(const Expr &value, const Var &row, const Var &column) {
  const Expr rest = rewrite(value, [&](const Expr &e) {
    if (e->op != Op::Load) return e;
    const auto place = std::ranges::adjacent_find(
        e->args, [&](const Expr &a, const Expr &b) { return is_ref(a, row) && is_ref(b, column); });
    return place == e->args.end() ? e : constant(e->type, {});
  });
  return !uses(rest, row) && !uses(rest, column);
}

class StripLowerer {
 public:
  explicit StripLowerer(Workspace &workspace)
      : workspace_(workspace),
        builder_(workspace.builder),
        program_(workspace.program),
        group_(workspace.group),
        body_(builder_.kernel().body) {}

  void run(bool needs_byte_lanes) {
    find_loops();
    workspace_.unit = needs_byte_lanes ? 1 : narrowest_element();
    builder_.locate_strip();
    right_ = builder_.declare_end(Role::Column);
    const StepAxis *row = group_.output().axis(Role::Row);
    if (row != nullptr) bottom_ = builder_.declare_end(Role::Row);
    const bool is_single = loops_.size() == 1;
    if (is_single && row != nullptr && !group_.update && !has_loops_or_calls(loops_[0].second)) {
      may_join_rows_ =
          is_pointwise(loops_[0].second, row->var, group_.output().axis(Role::Column)->var);
      if (!may_join_rows_ && pairs_rows()) rows_per_pass_ = 2;
    }
    row_step_ = integer(rows_per_pass_);
    int64_t lead = 0;
    for (const auto &[step, value] : loops_)
      lead = std::max(lead, row != nullptr ? step->axis(Role::Row)->halo() : 0);

    const Var counter = is_single && row != nullptr
                            ? row->var
                            : make_var(builder_.own_name("row", "strip_row"), Type::I32);
    Block pass;
    for (const auto &[step, value] : loops_) {
      const Remark remark = builder_.introduce(*step);
      pass.emplace_back(is_single ? Remark{remark.source} : remark);
      If scope;
      if (const StepAxis *axis = step->axis(Role::Row); axis != nullptr && !is_single) {
        if (axis->halo() < lead)
          scope.condition = make(
              Op::Ge, {value_of(counter), plus(builder_.tile_start(Role::Row), -axis->halo())});
        declare(scope.then, axis->var, plus(value_of(counter), axis->hi));
      }
      lower_step(*step, value, is_single ? pass : scope.then);
      if (!is_single) pass.emplace_back(std::move(scope));
    }
    if (row != nullptr)
      pass = {Remark{}, counted_loop(counter, plus(builder_.tile_start(Role::Row), -lead), bottom_,
                                     std::move(pass), row_step_)};
    llvm::append_range(body_, pass);
    llvm::append_range(body_, epilogue_);
    builder_.kernel().description = description();
  }

 private:
  /// A stage that is cheap, or is needed in one row at a time, has no loop of its own.
  void find_loops() {
    std::map<ArrayId, std::pair<const Step *, Expr>> in_registers;
    for (const Step &step : group_.steps) {
      const Expr value = rewrite(step.value, [&](const Expr &e) {
        if (e->op != Op::Read || !in_registers.contains(e->array)) return e;
        const auto &[source, definition] = in_registers.at(e->array);
        std::vector<Var> indices;
        indices.reserve(source->axes.size());
        for (const StepAxis &axis : source->axes) indices.push_back(axis.var);
        const Array &array = program_[e->array];
        const Var var =
            std::make_shared<Variable>(Variable{.name = array.name + position_suffix(step, e->args),
                                                .type = array.type,
                                                .range = array.range,
                                                .comment = array.comment});
        return let(var, substitute(definition, indices, e->args), value_of(var));
      });
      if (!can_stay_in_registers(step, value)) {
        loops_.emplace_back(&step, value);
        continue;
      }
      in_registers[step.arrays[0]] = {&step, value};
      workspace_.in_registers.insert(step.arrays[0]);
    }
  }

  [[nodiscard]] bool can_stay_in_registers(const Step &step, const Expr &value) const {
    if (!group_.is_staged(step) || step.is_copy || has_loops_or_calls(value)) return false;
    const std::vector<Use> all = uses_of(group_, step.arrays[0]);
    const StepAxis &column = *step.axis(Role::Column);
    if (std::ranges::any_of(all, [](const Use &use) { return use.repeats != 1; }) ||
        (column.halo() > 0 && !stays_in_column(value, column.var)))
      return false;
    const bool has_one_reader = std::ranges::count(all, all[0].step, &Use::step) == std::ssize(all);
    if (step.live_rows <= 1 && has_one_reader)
      return work_of(program_, value) <= most_register_work;
    return !contains(value, [](const Expr &e) { return e->op == Op::Read; }) &&
           operations_in(value) * std::max<int64_t>(step.live_rows - 1, 1) <=
               most_repeated_operations;
  }

  [[nodiscard]] int narrowest_element() const {
    int bytes = 4;
    for (const auto &[step, value] : loops_)
      bytes = std::min(bytes, workspace_.narrowest_load(value, step->axis(Role::Column)->var));
    for (const ArrayId id : group_.output().arrays)
      bytes = std::min(bytes, workspace_.element_bytes(id));
    return bytes;
  }

  /// Two rows a pass share their loads, and the cost of starting a row.
  [[nodiscard]] bool pairs_rows() const {
    const Step &output = group_.output();
    const Expr &value = loops_[0].second;
    return group_.tile_height % 2 == 0 && work_of(program_, value) <= most_paired_work &&
           std::ranges::none_of(output.arrays, [&](ArrayId id) {
             return contains(value, [&](const Expr &e) {
               return e->op == Op::Load && builder_.writes_memory_of(e->array) &&
                      builder_.memory_of(e->array) == builder_.memory_of(id);
             });
           });
  }

  static std::vector<Instance> channels_of(const Step &step, const Expr &writes) {
    std::vector<Instance> instances{{writes}};
    for (const StepAxis &axis : step.axes) {
      if (axis.role != Role::Fixed) continue;
      for (const Instance &whole : std::exchange(instances, {})) {
        for (int64_t channel = axis.lo; channel <= axis.hi; channel++)
          instances.push_back({substitute(whole.value, {axis.var}, {integer(channel)}), "",
                               whole.channel_suffix + fmt::format("_c{}", channel - axis.lo)});
      }
      if (instances.size() > most_channel_points)
        throw Obstacle{"it has too many channels", step.arrays[0]};
    }
    return instances;
  }

  Frame frame_of(const Step &step) {
    const StepAxis &column = *step.axis(Role::Column);
    const StepAxis *row = step.axis(Role::Row);
    const Expr left = builder_.tile_start(Role::Column);
    Frame frame{.column = column.var,
                .first = plus(left, column.lo),
                .most_points = group_.tile_width + column.halo(),
                .phase = column.lo,
                .row = row != nullptr ? row->var : nullptr,
                .top = row != nullptr ? plus(builder_.tile_start(Role::Row), row->lo) : nullptr,
                .rows_per_pass = rows_per_pass_};
    auto &[count, rounds] = lengths_[column.halo()];
    if (!count) {
      const std::string prefix = column.halo() == 0 ? "" : program_[step.arrays[0]].name + "_";
      const Range range = Range::between(1, frame.most_points);
      count = declare(body_, make_var(prefix + "count", Type::I32, range),
                      to_exact_expr(linearize(right_) - linearize(left) + column.halo()));
      rounds = declare(body_, make_var(prefix + "vectors", Type::I32, range),
                       intrinsic("ceil_div", Type::I32, {count, integer(workspace_.points())}));
    }
    frame.count = count;
    frame.rounds = rounds;
    return frame;
  }

  void add_staging(const Step &step, const Frame &frame) {
    const ArrayId id = step.arrays[0];
    std::vector<int64_t> dimensions;
    for (const StepAxis &axis : step.axes) {
      if (axis.role == Role::Fixed) dimensions.push_back(axis.halo() + 1);
    }
    if (ring_rows(step) > 1) dimensions.push_back(ring_rows(step));
    dimensions.push_back(llvm::divideCeilSigned(frame.most_points, workspace_.points()) *
                         workspace_.staged_bytes(id) / workspace_.unit);
    workspace_.staged[id] = workspace_.add_lines(program_[id].name + "_lines", dimensions);
  }

  void join_rows(RowLoop &loop, const Sinks &sinks, Block &pass) {
    Exprs tests = loop.sources().density_tests();
    llvm::append_range(tests, sinks.density_tests());
    if (llvm::is_contained(tests, nullptr)) return;
    body_.emplace_back(Remark{{}, "Rows with nothing between them are taken as one run."});
    Exprs conditions;
    for (const Expr &both : tests) llvm::append_range(conditions, both->args);
    const Expr is_dense =
        declare(body_, make_var("is_dense", Type::Bool), join(Op::And, conditions));
    row_step_ =
        declare(body_, make_var("rows_per_run", Type::I32, Range::between(1, most_joined_rows)),
                make(Op::Select, {is_dense, integer(most_joined_rows), integer(1)}));
    Frame &frame = loop.frame;
    const Expr rows =
        make(Op::Min, {row_step_, make_exact(Op::Sub, {bottom_, value_of(frame.row)})});
    frame.rounds =
        declare(pass, make_var("run_vectors", Type::I32, Range::between(1, frame.most_points)),
                make_exact(Op::Mul, {rows, frame.rounds}));
    frame.joins_rows = true;
  }

  void lower_step(const Step &step, const Expr &value, Block &pass) {
    const ArrayId stage = step.arrays.back();
    RowLoop loop(workspace_, frame_of(step), body_, pass, stage);
    if (group_.is_staged(step)) add_staging(step, loop.frame);
    Sinks sinks(workspace_, step, loop, bottom_);
    std::vector<Instance> instances = channels_of(step, sinks.as_writes(value));
    const size_t per_row = instances.size();
    if (rows_per_pass_ == 2) {
      const Var &row = loop.frame.row;
      for (size_t i = 0; i < per_row; i++)
        instances.push_back({substitute(instances[i].value, {row}, {plus(value_of(row), 1)}),
                             "_lower", instances[i].channel_suffix, true});
      for (Instance &instance : instances)
        instance.value = with_remainder(instance.value, row, 2, integer(0));
    }
    const Exprs results = loop.prepare(instances);
    for (const auto &[i, writes] : llvm::enumerate(results))
      sinks.add(writes, static_cast<int64_t>(i / per_row));
    sinks.open();
    if (may_join_rows_) join_rows(loop, sinks, pass);
    const std::string what = fmt::format("{} of {}, {} points a round.",
                                         rows_per_pass_ == 2     ? "Two rows"
                                         : loop.frame.joins_rows ? "One run"
                                         : loop.frame.row        ? "One row"
                                                                 : "One run",
                                         program_[stage].name, workspace_.points());
    const Var function = std::make_shared<Variable>(Variable{.name = program_[stage].name + "_loop",
                                                             .type = Type::Void,
                                                             .range = {},
                                                             .comment = {what}});
    If scope{.then = loop.write([&](Selector &selector) { sinks.store(selector); }),
             .function = function};
    pass.emplace_back(std::move(scope));
    sinks.close();
    sinks.finish_tile(epilogue_);
  }

  [[nodiscard]] std::string description() const {
    if (!bottom_) return fmt::format("Each call takes a run of {} elements.", group_.tile_width);
    return fmt::format("Each call takes {} rows by {} columns{}.", group_.tile_height,
                       group_.tile_width, rows_per_pass_ == 2 ? ", two rows a pass" : "");
  }

  Workspace &workspace_;
  KernelBuilder &builder_;
  const Program &program_;
  const Group &group_;
  Block &body_;
  Block epilogue_;
  /// The steps that have loops, with the others inlined in their values.
  std::vector<std::pair<const Step *, Expr>> loops_;
  Expr right_;
  Expr bottom_;
  int64_t rows_per_pass_ = 1;
  bool may_join_rows_ = false;
  Expr row_step_;
  /// For each halo: how many points and rounds a row has.
  std::map<int64_t, std::pair<Expr, Expr>> lengths_;
};

}  // namespace

void lower_strip(Workspace &workspace, bool needs_byte_lanes) {
  const Group &group = workspace.group;
  if (group.output().axis(Role::Column) == nullptr) throw Obstacle{"it computes a single value"};
  if (!group.rounds.empty()) throw Obstacle{"the schedule reorders its loops"};
  StripLowerer(workspace).run(needs_byte_lanes);
}

}  // namespace sluice::hvx
