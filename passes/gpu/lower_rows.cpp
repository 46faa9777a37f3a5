// The host fits the shape to the sizes: short rows get a few threads each, long ones a warp or a
// block, and a few very long ones several blocks, whose parts are then combined.
#include "passes/gpu/lower_rows.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/gpu/combine_totals.h"
#include "passes/gpu/keep_rows.h"
#include "passes/gpu/parts.h"
#include "passes/lower/combining.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

Expr wide(const Expr &e) { return cast(Type::I64, e); }

bool is_tile(const Group &group, const Step &step) {
  return group.is_staged(step) && step.axis(Role::Column) != nullptr;
}

class RowLowerer {
 public:
  explicit RowLowerer(KernelBuilder &builder)
      : group_(builder.group()),
        program_(builder.program()),
        totals_(group_.output().totals),
        length_(group_.nest.domain.back()),
        has_tiles_(std::ranges::any_of(group_.steps,
                                       [&](const Step &step) { return is_tile(group_, step); })) {
    declare_rows(builder);
    if (!group_.nest.tiles.empty() &&
        group_.nest.tiles.back().axis == group_.nest.domain.size() - 1)
      declare_segments(builder);
  }

  std::vector<Kernel> run(KernelBuilder &builder) {
    KernelBuilder second = builder;
    lower_main(builder);
    if (!segments_ || last_block_finishes(builder.target())) return {builder.kernel()};
    lower_combiner(second);
    return {builder.kernel(), second.kernel()};
  }

 private:
  [[nodiscard]] std::string count_name() const {
    return group_.runs_down() ? "column_threads" : "row_threads";
  }

  void declare_rows(KernelBuilder &builder) {
    const bool has_rows = group_.output().axis(Role::Row) != nullptr;
    if (!has_rows || !group_.nest.loop_over(group_.nest.domain.size() - 2)->is_fitted) {
      if (!has_rows) {
        count_ = builder.threads();
      } else if (builder.least_threads() == builder.most_threads()) {
        count_ = builder.named_constant(count_name(), gpu_block_threads / group_.tile_height());
      }
      rows_ = has_rows ? builder.tile_extent(Role::Row) : integer(1);
      return;
    }
    Expr rows = wide(group_.nest.domain[0]);
    for (const Expr &extent : llvm::drop_end(llvm::drop_begin(group_.nest.domain)))
      rows = make_exact(Op::Mul, {rows, wide(extent)});
    // Rows that are read again get all the threads that they can use, so that they stay in cache.
    if (!group_.row_stages.empty()) rows = integer(1, Type::I64);
    const int64_t run = group_.output().run();
    const Expr runs =
        run == 1 ? length_ : intrinsic("ceil_div", Type::I32, {length_, integer(run)});
    const Expr count = builder.host_value("row_threads", gpu_block_threads,
                                          intrinsic("sl_row_threads", Type::I32, {rows, runs}));
    rows_ = builder.host_value("block_rows", gpu_block_threads,
                               make(Op::Div, {builder.threads(), count}));
    if (builder.least_threads() == builder.most_threads()) count_ = count;
  }

  void declare_segments(KernelBuilder &builder) {
    const Expr points = is_integer_value(rows_, 1)
                            ? wide(length_)
                            : make_exact(Op::Mul, {wide(length_), wide(rows_)});
    segments_ = builder.host_value(
        "segments", gpu::most_segments,
        intrinsic("sl_segments", Type::I32, {builder.tile_count(rows_), points}));
    parts_.emplace(builder, totals_, rows_);
    builder.kernel().scratch_bytes = if_split(segments_, builder.kernel().scratch_bytes);
  }

  /// Has `work` add to the kernel what its threads do for their rows. An OpenCL device may give a
  /// block fewer threads than it has rows, and they then take the rows in turns.
  void on_rows(KernelBuilder &builder, const std::function<void(const Lanes &)> &work) const {
    Block &body = builder.kernel().body;
    const bool takes_turns = range_of_entry(rows_).hi > builder.least_threads();
    Expr count = count_;
    if (!count) {
      Expr share = make(Op::Div, {builder.threads(), rows_});
      if (takes_turns) share = make(Op::Max, {share, integer(1)});
      count = declare(body, make_var(count_name(), Type::I32, range_of_entry(share)), share);
    }
    if (!takes_turns) return work(declare_lanes(builder, count, nullptr));
    Block before = std::exchange(body, {});
    const Var first = make_var(group_.runs_down() ? "first_column" : "first_row", Type::I32,
                               Range::between(0, gpu_block_threads));
    work(declare_lanes(builder, count, value_of(first)));
    // Shared memory is declared at the front, and must stay in the outermost scope.
    const auto rest = std::ranges::find_if(body, [](const Statement &statement) {
      return std::get<Declare>(statement).what.space != Space::Shared;
    });
    Block turn(rest, body.end());
    body.erase(rest, body.end());
    llvm::append_range(body, before);
    body.emplace_back(
        Remark{{}, "This runs once, unless the device limits a block to fewer threads than rows."});
    body.emplace_back(counted_loop(first, integer(0), rows_, std::move(turn), builder.threads()));
  }

  /// `first` is the turn's first row within the tile, or null if there is only one turn.
  Lanes declare_lanes(KernelBuilder &builder, const Expr &count, const Expr &first) const {
    Block &body = builder.kernel().body;
    const StepAxis *axis = group_.output().axis(Role::Row);
    if (axis == nullptr) return {count, thread_index()};
    Lanes lanes{count};
    // Neighbouring threads read neighbouring elements.
    const Expr inner = group_.runs_down() ? rows_ : count;
    const Var row = count_variable(group_.runs_down() ? "own_column" : "own_row");
    const Var lane = count_variable("lane");
    const Expr outer =
        declare(body, group_.runs_down() ? lane : row, make(Op::Div, {thread_index(), inner}));
    declare(body, group_.runs_down() ? row : lane, remainder_after(thread_index(), outer, inner));
    lanes.lane = value_of(lane);
    lanes.row = first ? make_exact(Op::Add, {first, value_of(row)}) : value_of(row);
    const Expr index =
        declare(body, axis->var, make_exact(Op::Add, {builder.tile_start(Role::Row), lanes.row}));
    lanes.has_row = make(Op::Lt, {index, builder.extent_along(*axis)});
    return lanes;
  }

  /// Where the row's part from one segment is kept.
  [[nodiscard]] Expr slot_of(const Expr &tile, const Lanes &lanes, const Expr &segment) const {
    if (!lanes.row) return segment;
    const Step &output = group_.output();
    const Expr row = output.axis(Role::Outer) == nullptr
                         ? value_of(output.axis(Role::Row)->var)
                         : make_exact(Op::Add, {make_exact(Op::Mul, {tile, rows_}), lanes.row});
    return make_exact(Op::Add, {make_exact(Op::Mul, {row, segments_}), segment});
  }

  [[nodiscard]] Exchanger exchanger(KernelBuilder &builder, const Combiner &totals,
                                    const Lanes &lanes) const {
    return {builder, totals, lanes.count,
            group_.runs_down() ? builder.tile_extent(Role::Row) : nullptr};
  }

  void combine(Exchanger &threads, const Lanes &lanes, Block &block) const {
    if (range_of_entry(lanes.count).hi == 1) return;
    block.emplace_back(Remark{
        {}, fmt::format("Combine the parts of each {}.", group_.runs_down() ? "column" : "row")});
    threads.combine(block);
  }

  void combine_segments(Exchanger &threads, const Expr &tile, const Lanes &lanes,
                        Block &block) const {
    if (!parts_) return;
    add_if(block, lanes.has_row,
           {parts_->merge(lanes.lane, segments_, lanes.count,
                          [&](const Expr &segment) { return slot_of(tile, lanes, segment); })});
    combine(threads, lanes, block);
  }

  static Expr leads_row(const Lanes &lanes) {
    const Expr is_first = make(Op::Eq, {lanes.lane, integer(0)});
    return lanes.has_row ? make(Op::And, {is_first, lanes.has_row}) : is_first;
  }

  /// Returns the counter of its loop along the row.
  Var lower_row_stage(KernelBuilder &builder, StepWriter &writer, const RowStage &stage,
                      const Lanes &lanes) const {
    Block &body = builder.kernel().body;
    const Array &array = program_[stage.result.arrays[0]];
    body.emplace_back(
        Remark{array.comment, fmt::format("Each row's threads find its {} together.", array.name)});
    declare_totals(stage.terms.totals, integer(0), body);
    Var counter = writer.along_row(stage.terms, lanes, body);
    Exchanger threads = exchanger(builder, stage.terms.totals, lanes);
    combine(threads, lanes, body);
    body.emplace_back(Declare{builder.staging_of(stage.result.arrays[0]),
                              cast(array.storage_type(), filler_for(array))});
    // With no shape, it has a value only in rows that have points.
    const Expr has_points = make(Op::Gt, {length_, integer(0)});
    add_if(body,
           array.is_shapeless() &&
                   contains(stage.result.value, [](const Expr &e) { return e->op == Op::Load; })
               ? make(Op::And, {lanes.has_row, has_points})
               : lanes.has_row,
           writer.at_one_point(stage.result));
    return counter;
  }

  /// The same, or null if it goes through tiles.
  Var lower_sweep(KernelBuilder &builder, StepWriter &writer, const Lanes &lanes) const {
    Block &body = builder.kernel().body;
    if (!has_tiles_) return writer.along_row(group_.output(), lanes, body);
    Block tile;
    for (const Step &step : group_.steps) {
      if (is_tile(group_, step)) writer.over_tile(step, tile);
    }
    writer.along_tile(group_.output(), lanes, tile);
    // The next tile replaces what is in shared memory.
    tile.emplace_back(Barrier{});
    body.emplace_back(loop_along_row(builder.tile_start(Role::Column)->vars[0], integer(0),
                                     builder.tile_extent(Role::Column), length_, lanes,
                                     std::move(tile)));
    return nullptr;
  }

  /// `otherwise` takes the place of the finish when there are segments.
  void lower_finish(KernelBuilder &builder, const Lanes &lanes, Block otherwise) const {
    if (!group_.finish) return;
    Block &body = builder.kernel().body;
    body.emplace_back(builder.introduce(*group_.finish));
    Block finish;
    const Expr is_alone = otherwise.empty() ? nullptr : make(Op::Eq, {segments_, integer(1)});
    add_if(finish, is_alone, StepWriter(builder).at_one_point(*group_.finish),
           std::move(otherwise));
    body.emplace_back(If{leads_row(lanes), std::move(finish)});
  }

  void lower_main(KernelBuilder &builder) const {
    Kernel &kernel = builder.kernel();
    Expr tile = make({.op = Op::BlockIndex});
    Expr segment = tile;
    if (segments_ && group_.nest.domain.size() > 1) {
      tile = declare(kernel.body, count_variable("tile"), make(Op::Div, {segment, segments_}));
      segment = declare(kernel.body, count_variable("segment"),
                        remainder_after(segment, tile, segments_));
    }
    builder.locate_tile(tile, rows_);
    StepWriter writer(builder);
    for (const Step &step : llvm::drop_end(group_.steps)) {
      if (!is_tile(group_, step)) writer.over_tile(step, kernel.body);
    }
    writer.synchronize(kernel.body);
    on_rows(builder, [&](Lanes lanes) {
      lanes.segments = segments_;
      lanes.segment = segment;
      std::vector<Var> sweeps;
      sweeps.reserve(group_.row_stages.size() + 1);
      for (const RowStage &stage : group_.row_stages)
        sweeps.push_back(lower_row_stage(builder, writer, stage, lanes));
      declare_totals(totals_, integer(0), kernel.body);
      sweeps.push_back(lower_sweep(builder, writer, lanes));
      if (!segments_) keep_rows(builder, sweeps);
      Exchanger threads = exchanger(builder, totals_, lanes);
      if (!totals_.empty()) combine(threads, lanes, kernel.body);
      Block keep = parts_ ? parts_->store(slot_of(tile, lanes, segment)) : Block();
      if (parts_ && last_block_finishes(builder.target())) {
        Block last{If{leads_row(lanes), std::exchange(keep, {})}};
        llvm::append_range(
            last, leave_unless_last(builder, group_.nest.domain.size() > 1 ? tile : integer(0),
                                    segments_));
        llvm::append_range(last, parts_->restart());
        combine_segments(threads, tile, lanes, last);
        kernel.body.insert(
            kernel.body.end(),
            {Remark{
                 {},
                 "Of the blocks that share a reduction, the last to finish combines their parts."},
             If{.condition = make(Op::Gt, {segments_, integer(1)}),
                .then = std::move(last),
                .is_uniform = true}});
      }
      lower_finish(builder, lanes, std::move(keep));
    });
    kernel.description = describe();
    if (segments_)
      kernel.tiles = is_integer_value(kernel.tiles, 1)
                         ? wide(segments_)
                         : make_exact(Op::Mul, {kernel.tiles, wide(segments_)});
  }

  void lower_combiner(KernelBuilder &builder) const {
    Kernel &kernel = builder.kernel();
    kernel.name += "_combine";
    kernel.prefix = "combine_";
    kernel.description = fmt::format(
        "Finishes {} from the parts that its blocks leave when they share rows.", group_.name);
    follow_parts(builder);
    const Expr tile = make({.op = Op::BlockIndex});
    builder.locate_tile(tile, rows_);
    on_rows(builder, [&](const Lanes &lanes) {
      declare_totals(totals_, integer(0), kernel.body);
      Exchanger threads = exchanger(builder, totals_, lanes);
      combine_segments(threads, tile, lanes, kernel.body);
      lower_finish(builder, lanes, {});
    });
    kernel.tiles = if_split(segments_, kernel.tiles);
  }

  [[nodiscard]] std::string describe() const {
    std::string text =
        group_.nest.domain.size() == 1 ? "The threads of a block share the reduction."
        : group_.runs_down()           ? fmt::format(
                                   "Each block takes {} neighbouring columns, so that a warp's "
                                             "accesses are contiguous, and its threads share each.",
                                   group_.tile_height())
        : has_tiles_ ? fmt::format("Each block takes {} whole rows, {} columns at a time.",
                                   group_.tile_height(), group_.tile_width())
                     : "Neighbouring threads share each row, more of them the longer it is.";
    if (segments_)
      text += " If that would leave too few blocks, each takes only a segment of the reduction.";
    return text;
  }

  const Group &group_;
  const Program &program_;
  const Combiner &totals_;
  Expr length_;
  bool has_tiles_;
  /// The threads to each row, unless the device has a say, and the rows to each block.
  Expr count_;
  Expr rows_;
  Expr segments_;
  std::optional<Parts> parts_;
};

}  // namespace

std::vector<Kernel> lower_rows(KernelBuilder &builder) { return RowLowerer(builder).run(builder); }

}  // namespace sluice
