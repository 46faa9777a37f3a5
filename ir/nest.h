// A kernel's plan: a nest of loops over its axes, and the steps that are computed in those.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/bound.h"
#include "ir/combiner.h"
#include "ir/program.h"
#include "ir/target.h"

namespace sluice {

/// A loop over an axis, or over the part of it that the loops outside leave.
struct NestLoop {
  size_t axis = 0;
  /// How many points of the axis each iteration takes.
  int64_t step = 1;
  Mapping mapping = Mapping::Serial;
  /// Whether the host fits the step to the sizes of each call.
  bool is_fitted = false;
  /// The step with AVX-512, if that differs.
  int64_t wide_step = 0;
  /// The line of the schedule that fixes the step, if any.
  Span given;

  [[nodiscard]] bool is_given() const { return given.file != nullptr; }
};

/// The loops that a kernel's steps share.
struct Nest {
  /// The extent of each axis of the kernel's points.
  Exprs domain;
  /// The axes after those: reductions whose loops go around steps.
  std::vector<ReductionRange> reductions;
  /// If the last of those is wider than what each point needs: that, in terms of the point.
  std::optional<ReductionRange> own_range;
  /// The loops over tiles, outermost first. A tile is one block's work, or one call's.
  std::vector<NestLoop> tiles;
  /// The loops within a tile, outermost first.
  std::vector<NestLoop> loops;

  [[nodiscard]] bool is_reduction(size_t axis) const { return axis >= domain.size(); }
  [[nodiscard]] const ReductionRange &reduction(size_t axis) const {
    return reductions[axis - domain.size()];
  }
  /// The outermost loop over the axis, or null if each tile has all of it.
  [[nodiscard]] const NestLoop *loop_over(size_t axis) const;
  [[nodiscard]] NestLoop *loop_over(size_t axis);
  /// How many points of the axis a tile has at once. Of a reduction, that is 1.
  [[nodiscard]] int64_t tile(size_t axis) const;
  /// Does nothing if a schedule has fixed it.
  void set_tile(size_t axis, int64_t extent);
  /// Whether a block's threads share each row, and go along all of it.
  [[nodiscard]] bool shares_rows() const;
  /// The loop that goes through a tile a slice at a time, or null.
  [[nodiscard]] const NestLoop *march() const;
};

/// How an index of a step moves as its kernel goes from tile to tile.
struct StepAxis {
  enum class Role : uint8_t {
    Outer,   ///< One value at a time: the position along the nest's axis `along`.
    Plane,   ///< The tile's part of that axis, from `lo` past its first to `hi` past its last.
    Row,     ///< Likewise, for the axis of the second innermost loop.
    Column,  ///< Likewise, for that of the innermost.
    Fixed,   ///< Always lo to hi inclusive, as for colour channels.
  };

  Var var;
  Role role = Role::Outer;
  size_t along = 0;
  int64_t lo = 0;
  int64_t hi = 0;
  /// It has 2 to this power points for each of the tile's, as where a stage is resampled.
  int zoom = 0;
  /// All the tiles together need it from `first` up to `end`. A Fixed axis has no `end`.
  int64_t first = 0;
  Expr end;

  /// How many more points than the tile's own it covers.
  [[nodiscard]] int64_t halo() const { return hi - lo; }
  [[nodiscard]] bool is_tiled() const { return role != Role::Outer && role != Role::Fixed; }
  /// A length along the tile, in its own points.
  [[nodiscard]] int64_t zoomed(int64_t length) const {
    return zoom < 0 ? length >> -zoom : length << zoom;
  }
};

/// Fills in the points of a staged tile that are outside the stage, from those inside it.
struct BorderFill {
  /// The step's axes, as far as its readers go.
  std::vector<StepAxis> axes;
  Expr value;
};

/// A term of a reduction along a row, which is stored there for the loop along the row to use.
struct KeptTerm {
  /// The Let in the reduction, and the reduction's variable.
  Var term;
  Var position;
  /// The Let in the step's value that repeats it.
  Var repeat;
};

/// Computes one staged array, or a kernel's outputs.
struct Step {
  /// Fast memory is a GPU's shared memory, or a CPU's line buffers.
  enum class Memory : uint8_t { Global, Fast, Registers };

  /// The staged array, or every output.
  std::vector<ArrayId> arrays;
  std::vector<StepAxis> axes;
  /// Inlined stages are Lets. A Read is of an earlier step, and a Load is from memory. Unless the
  /// step is staged, it ends in a Tuple: outputs' values or stores, and then the terms of `totals`.
  Expr value;
  /// What the threads of a row reduce together.
  Combiner totals;
  /// For a step that builds up a reduction by reading itself: what that starts as.
  Expr initial;
  /// If it only brings part of an array from memory: that array.
  std::optional<ArrayId> source;

  /// Where it is computed: the axes of the nest's loops around it, outermost first.
  std::vector<size_t> computed_in;
  /// Where it is stored: how many of those loops are around its memory too.
  size_t stored_in = 0;
  Memory memory = Memory::Global;
  /// How many slices along the axis of the march its readers need at once.
  int64_t live_slices = 1;
  /// How many slices its ring has, or 0 if its memory holds the whole tile.
  int64_t ring = 0;
  /// The columns that it has, with padding. `origin` is like an axis's `lo`.
  int64_t origin = 0;
  int64_t width = 0;
  /// Elements after each row of its memory, which keep a column's in different banks.
  int64_t padding = 0;
  /// Whether it holds a factor of a contraction's terms, and whether the memory that it reads runs
  /// along the reduction.
  bool is_operand = false;
  bool runs_along_terms = false;
  /// Whether it is a ring in registers, where each thread has its own points of the last few
  /// slices.
  bool is_queue = false;
  /// Such a queue, if that has the tile's own points already. The step then loads only its halo.
  std::optional<ArrayId> centre;
  /// For each array of a scatter, how many targets a tile has its own copy of; and how many copies.
  std::map<ArrayId, int64_t> bins;
  int64_t sets_of_bins = 1;
  std::optional<BorderFill> border_fill;
  std::optional<KeptTerm> kept_term;
  /// Whether what its look-ups would work out alike in every row is worked out once for the tile.
  bool has_column_tables = false;

  /// Its own loops, outermost first. Each one's `axis` is a position in `axes`.
  std::vector<NestLoop> loops;
  /// Whether it is in the loops of the step before it.
  bool shares_loops = false;
  /// What may keep a C compiler from vectorising its loops, if anything. Its code tells that.
  std::string obstacle;

  /// Whether, on a GPU, each thread holds just those of its points that it goes on to write.
  [[nodiscard]] bool is_private() const { return initial || is_queue; }
  [[nodiscard]] bool is_copy() const { return source.has_value(); }
  /// The first axis that has this role, if any.
  [[nodiscard]] const StepAxis *axis(StepAxis::Role role) const;
  /// The axis that covers part of the nest's axis `along`, if any.
  [[nodiscard]] const StepAxis *axis_along(size_t along) const;
  [[nodiscard]] size_t position_of(const StepAxis &axis) const {
    return static_cast<size_t>(&axis - axes.data());
  }
  /// The axes that its fast memory has, outermost first.
  [[nodiscard]] std::vector<const StepAxis *> stored_axes() const;
  /// Its own loops over the axis with this role.
  [[nodiscard]] std::vector<NestLoop> loops_over(StepAxis::Role role) const;
  /// How many neighbours along that axis a thread, or a CPU's iteration, takes.
  [[nodiscard]] int64_t share(StepAxis::Role role) const;
  /// How many neighbouring columns are in the lanes of one run. 1 if none are.
  [[nodiscard]] int64_t run() const;
  [[nodiscard]] bool has_lanes() const;
  /// Whether it copies an array whose rows run down the tile.
  [[nodiscard]] bool is_transposed() const;
};

/// The indices of the point that a step is at.
Exprs point_of(const Step &step);

/// How many of the first steps share their next loop, inside `level` of the nest's loops.
size_t steps_together(std::span<const Step> steps, size_t level);

/// A stage with one value for each row, which the row's threads find together and then all hold.
struct RowStage {
  Step terms;
  Step result;
};

/// Shared memory that holds the tiles of one array after another.
struct Pool {
  Type storage = Type::I32;
  int64_t bytes = 0;
  std::vector<ArrayId> arrays;
};

/// Where a stage is computed inside a kernel, and why there.
struct Placement {
  enum class Kind : uint8_t { Inlined, Staged, Written };

  ArrayId array{};
  Kind kind = Kind::Inlined;
  std::string reason;
};

/// An estimate of the bytes that a kernel moves to or from one array.
struct Traffic {
  ArrayId array{};
  bool is_write = false;
  /// To be multiplied by each of `counts`.
  double bytes = 0;
  Exprs counts;
};

/// The vector code of one stage.
struct VectorStage {
  Type lanes = Type::U8;
  std::set<std::string> instructions;
};

/// Work that is much slower than the target could make it.
struct SlowWork {
  /// Scalar is one element at a time amid vectors. Serial is one thread of a GPU, or its host.
  enum class Kind : uint8_t { Scalar, Serial };

  Kind kind = Kind::Scalar;
  std::string stage;
  Span span;
  /// What follows the stage's name.
  std::string message;
};

/// What a kernel computes of one of its axes for strip number n: from `n * step + lo` up to
/// `(n + 1) * step + hi`, as far as the axis goes. The three are entry values.
struct StripPart {
  size_t axis = 0;
  /// The axis of the last kernel, along which n counts.
  size_t along = 0;
  Expr step;
  Expr lo;
  Expr hi;
  /// Hold those two ends.
  Var begin;
  Var end;
  /// Whether `along` is a reduction around the last kernel's tile, and n one of its values.
  bool is_iteration = false;
};

/// Stages that run as one kernel.
struct Group {
  std::string name;
  /// The same without the pipeline's name.
  std::string label;
  /// The array that it was made for.
  ArrayId result{};
  /// Whether it makes the stores of an update, which `result` then is.
  bool is_update = false;
  /// Whether a schedule has taken it off the GPU.
  bool is_on_host = false;
  /// Whether its threads take blocks of points, which share the operands of a reduction.
  bool is_contraction = false;
  /// A scalar that makes it do nothing, unless that is 0.
  std::optional<ArrayId> stop;
  Nest nest;
  /// How many threads a block has.
  int64_t threads = 1;
  /// Where threads share rows: what is computed before they go along a row. Producers first.
  std::vector<RowStage> row_stages;
  /// Producers first. The last writes the outputs.
  std::vector<Step> steps;
  /// What follows each row that threads share, or else the whole kernel, and writes what depends on
  /// the totals.
  std::optional<Step> finish;
  /// Scalars among the outputs that every point contributes to, atomically.
  std::map<ArrayId, Reduction> atomic_totals;

  std::vector<Pool> pools;

  /// If a CPU's thread takes several kernels through a strip, one after another: this one's part.
  std::vector<StripPart> strip;
  /// For the last of those, which alone is launched: the others, in order.
  std::vector<size_t> strip_producers;
  /// For those others: the last.
  std::optional<size_t> strip_consumer;

  // What `explain` says of it.

  /// Producers first.
  std::vector<Placement> placements;
  std::vector<Traffic> traffic;
  std::vector<Effort> efforts;
  /// Shared memory a block, or line buffers a thread.
  int64_t fast_bytes = 0;
  /// For a target with vector instructions of its own: what prevents their use, if anything.
  std::string scalar_reason;
  std::map<ArrayId, VectorStage> vector_stages;
  std::vector<SlowWork> slow_work;

  [[nodiscard]] const Step &output() const { return steps.back(); }
  /// Whether all its points add to the same totals.
  [[nodiscard]] bool has_grand_totals() const { return finish && !nest.shares_rows(); }
  /// Those of `row_stages`, then `steps`, and then `finish`.
  [[nodiscard]] std::vector<Step *> all_steps();
  [[nodiscard]] std::vector<const Step *> all_steps() const;
  [[nodiscard]] std::vector<ArrayId> written() const;
  /// Its extents, and the values of its steps.
  [[nodiscard]] Exprs expressions() const;
  [[nodiscard]] bool is_staged(const Step &step) const {
    return !step.arrays.empty() && staging(step.arrays[0]) == &step;
  }
  /// Null if it computes all of the axis for each strip.
  [[nodiscard]] const StripPart *strip_part(size_t axis) const;
  /// The step that stages `array`, if any.
  [[nodiscard]] const Step *staging(ArrayId array) const;
  /// What it is planned for, in a module for `target`.
  [[nodiscard]] const Target &runs_on(const Target &target) const {
    return is_on_host ? host_target : target;
  }

  // Questions about the nest. Roles are those of the output's axes.

  [[nodiscard]] const std::string &axis_name(size_t axis) const;
  /// The tile's extent along the axis with this role, or 1 if there is none.
  [[nodiscard]] int64_t tile(StepAxis::Role role) const;
  [[nodiscard]] int64_t tile_height() const { return tile(StepAxis::Role::Row); }
  [[nodiscard]] int64_t tile_width() const { return tile(StepAxis::Role::Column); }
  /// Those of one slice, if the kernel marches and `is_for_slice`.
  [[nodiscard]] int64_t tile_points(bool is_for_slice = false) const;
  void set_tile(StepAxis::Role role, int64_t extent);
  [[nodiscard]] bool is_given(StepAxis::Role role) const;
  /// A line of the schedule that fixes some of the tile. Its file is null if none does.
  [[nodiscard]] Span given_tile() const;
  /// Whether a tile goes along whole rows.
  [[nodiscard]] bool takes_whole_rows() const;
  /// Whether one thread does so.
  [[nodiscard]] bool spans_rows() const { return takes_whole_rows() && !nest.shares_rows(); }
  /// Whether neighbouring threads take neighbouring rows, which are then the arrays' columns.
  [[nodiscard]] bool runs_down() const;
  [[nodiscard]] bool is_in_reduction(const Step &step) const;
  /// The step's axis that the march around it gives a value, or null if it is outside any.
  [[nodiscard]] const StepAxis *marched_axis(const Step &step) const;
  /// Whether its memory holds only the slices that the march still needs.
  [[nodiscard]] bool is_ring(const Step &step) const;
};

}  // namespace sluice
