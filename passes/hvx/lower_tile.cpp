#include "passes/hvx/lower_tile.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "ir/diagnostics/diagnostic.h"
#include "passes/cpu/passes.h"
#include "passes/hvx/filters.h"
#include "passes/hvx/passes.h"
#include "passes/hvx/sinks.h"
#include "passes/hvx/totals.h"
#include "passes/lower/lower_nest.h"
#include "passes/lower/recurrence.h"
#include "passes/tuning/hvx.h"

namespace sluice::hvx {
namespace {

using Role = StepAxis::Role;

/// The loop of a recurrence that has nothing else, or null.
Expr recurrence_in(const Group &group) {
  const Expr &ending = under_lets(group.output().value);
  if (!group.is_update || group.steps.size() > 1 || ending->args.size() != 1) return nullptr;
  const Expr &loop = ending->args[0];
  const bool is_plain = is_reduce(loop) && loop->vars.size() == 1 && ranges_of(loop)[0].step == 1 &&
                        std::ranges::all_of(llvm::drop_end(loop->args), is_entry_value) &&
                        under_lets(loop->args.back())->op == Op::Store;
  return is_plain ? loop : nullptr;
}

class VectorWriter : public StepLowering {
 public:
  explicit VectorWriter(Workspace &workspace)
      : workspace_(workspace),
        builder_(workspace.builder),
        program_(workspace.program),
        group_(workspace.group),
        body_(builder_.kernel().body),
        march_(group_.nest.march()),
        rows_per_pass_(march_ != nullptr && !march_->is_fitted ? march_->step : 1),
        row_step_(integer(rows_per_pass_)) {}

  void run() {
    workspace_.unit = static_cast<int>(hvx_vector_bytes / group_.output().share(Role::Column));
    builder_.locate_tile_of_call();
    lower_nest(builder_, *this);
    llvm::append_range(body_, epilogue_);
    builder_.kernel().description = description();
  }

  void introduce(Steps steps, Block &block) override {
    block.emplace_back(builder_.introduce(steps[0]));
  }

  void compute(Steps steps, Block &block) override {
    If scope;
    const bool needs_scope = march_ == nullptr && group_.steps.size() > 1;
    Block &own = needs_scope ? scope.then : block;
    if (const Expr steps_down = recurrence_in(group_)) {
      lower_recurrence(steps[0], steps_down, own);
    } else {
      lower_step(steps[0], frame_of(steps[0]), body_, own);
    }
    if (needs_scope) block.emplace_back(std::move(scope));
  }

  void close_loop(Steps /*inside*/, size_t /*level*/, For &loop, Block &block) override {
    loop.next = make_exact(Op::Add, {value_of(loop.var), row_step_});
    block.emplace_back(Remark{});
  }

 private:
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
                .most_points = group_.tile_width() + column.halo(),
                .phase = column.lo,
                .row = row != nullptr ? row->var : nullptr,
                .top = row != nullptr ? plus(builder_.tile_start(Role::Row), row->lo) : nullptr,
                .rows_per_pass = rows_per_pass_,
                .most_rows = row != nullptr ? group_.tile_height() + row->halo() : 1};
    auto &[count, rounds] = lengths_[column.halo()];
    if (!count) {
      const std::string prefix = column.halo() == 0 ? "" : program_[step.arrays[0]].name + "_";
      const Range range = Range::between(1, frame.most_points);
      count = declare(body_, make_var(prefix + "count", Type::I32, range, step.arrays[0]),
                      to_exact_expr(linearize(builder_.tile_end(Role::Column)) - linearize(left) +
                                    column.halo()));
      rounds = declare(body_, make_var(prefix + "vectors", Type::I32, range, step.arrays[0]),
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
    if (step.ring > 1) dimensions.push_back(step.ring);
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
    row_step_ = declare(body_, make_var("rows_per_run", Type::I32, Range::between(1, march_->step)),
                        make(Op::Select, {is_dense, integer(march_->step), integer(1)}));
    Frame &frame = loop.frame;
    const Expr rows =
        make(Op::Min,
             {row_step_, make_exact(Op::Sub, {builder_.tile_end(Role::Row), value_of(frame.row)})});
    frame.rounds =
        declare(pass, make_var("run_vectors", Type::I32, Range::between(1, frame.most_points)),
                make_exact(Op::Mul, {rows, frame.rounds}));
    frame.joins_rows = workspace_.has_joined_rows = true;
  }

  /// The steps of its loop are the rows that the vectors go along.
  void lower_recurrence(Step step, const Expr &steps_down, Block &block) {
    const ReductionRange range = ranges_of(steps_down)[0];
    step.value =
        with_lets_kept(step.value, [&](const Expr &) { return tuple({steps_down->args.back()}); });
    Frame frame = frame_of(step);
    frame.row = range.var;
    frame.top = range.start;
    frame.most_rows = max_extent;
    If has_steps{make(Op::Lt, {range.start, range.end})};
    For rows = counted_loop(range.var, range.start, range.end, {});
    lower_step(step, std::move(frame), has_steps.then, rows.body);
    has_steps.then.emplace_back(std::move(rows));
    block.emplace_back(std::move(has_steps));
  }

  void lower_step(const Step &step, Frame frame, Block &setup, Block &pass) {
    const ArrayId stage = step.arrays.back();
    RowLoop loop(workspace_, std::move(frame), setup, pass, stage);
    if (filter_of(builder_)) return lower_filtered_row(workspace_, step, loop, pass);
    if (group_.is_staged(step)) add_staging(step, loop.frame);
    Sinks sinks(workspace_, step, loop, march_ != nullptr ? builder_.tile_end(Role::Row) : nullptr);
    std::vector<Instance> instances = channels_of(step, sinks.as_writes(step.value));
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
    if (march_ != nullptr && march_->is_fitted) join_rows(loop, sinks, pass);
    const std::string what = fmt::format("{} of {}, {} points an iteration.",
                                         rows_per_pass_ == 2     ? "Two rows"
                                         : loop.frame.joins_rows ? "One run"
                                         : loop.frame.row        ? "One row"
                                                                 : "One run",
                                         program_[stage].name, workspace_.points());
    const Var function = std::make_shared<Variable>(Variable{.name = program_[stage].name + "_loop",
                                                             .type = Type::Void,
                                                             .range = {},
                                                             .array = stage,
                                                             .comment = {what}});
    If scope{.then = loop.write([&](Selector &selector) { sinks.store(selector); }),
             .function = function};
    pass.emplace_back(std::move(scope));
    sinks.close();
    sinks.finish_tile(epilogue_);
  }

  [[nodiscard]] std::string description() const {
    if (march_ == nullptr)
      return fmt::format("Each call takes a run of {} elements.", group_.tile_width());
    return fmt::format("Each call takes {} rows by {} columns{}.", group_.tile_height(),
                       group_.tile_width(), rows_per_pass_ == 2 ? ", two rows a pass" : "");
  }

  Workspace &workspace_;
  KernelBuilder &builder_;
  const Program &program_;
  const Group &group_;
  Block &body_;
  Block epilogue_;
  const NestLoop *march_;
  int64_t rows_per_pass_;
  Expr row_step_;
  /// For each halo: how many points and rounds a row has.
  std::map<int64_t, std::pair<Expr, Expr>> lengths_;
};

}  // namespace

Kernel lower_in_vectors(Workspace &workspace) {
  VectorWriter(workspace).run();
  return workspace.builder.kernel();
}

Kernel lower_in_scalars(Workspace &workspace, const TotalReport &report) {
  workspace.builder.lower_reduction = [&](const Exprs &siblings, Block &block) -> Exprs {
    const Expr &reduction = siblings[0];
    if (reduction->vars[0]->loop.mapping != Mapping::Lanes) return {};
    try {
      const Expr total =
          vector_total(workspace, reduction, workspace.group.output().arrays.back(), block);
      report(reduction, nullptr);
      return {total};
    } catch (const Obstacle &obstacle) {
      report(reduction, &obstacle);
      return {};
    }
  };
  workspace.builder.lower_update = [&](const Expr &value, Block &block) {
    const Expr steps = main_loop(value);
    if (!steps || steps->vars.empty() || steps->vars[0]->loop.mapping != Mapping::Lanes)
      return void(flatten(workspace.program, value, block));
    flatten(workspace.program, without(value, steps), block);
    try {
      vector_scan(workspace, steps, block);
      report(steps, nullptr);
    } catch (const Obstacle &obstacle) {
      report(steps, &obstacle);
    }
  };
  return cpu::lower_to_calls(workspace.builder);
}

Kernel lower_group(KernelBuilder &builder) {
  Workspace workspace(builder);
  const Group &group = builder.group();
  if (group.output().has_lanes()) return lower_in_vectors(workspace);
  Kernel kernel = lower_in_scalars(workspace, [](const Expr &, const Obstacle *obstacle) {
    if (obstacle != nullptr)
      throw InternalError("a reduction has no vector code after all: " + obstacle->reason);
  });
  if (!group.scalar_reason.empty())
    kernel.description += fmt::format("{}It is scalar code, because {}.",
                                      kernel.description.empty() ? "" : " ", group.scalar_reason);
  return kernel;
}

}  // namespace sluice::hvx
