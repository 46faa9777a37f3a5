// What every kernel has: parameters, the tile's place, and where elements are.
#pragma once

#include <map>

#include "ir/kernel.h"
#include "ir/linear.h"
#include "passes/analysis/footprint.h"
#include "passes/lower/flatten.h"
#include "passes/roll/generalise.h"

namespace sluice {

class KernelBuilder {
 public:
  /// `module` has the tables, and gets the named constants.
  KernelBuilder(const Planned &planned, const PlannedPipeline &pipeline, const Group &group,
                const Target &target, Module &module);

  [[nodiscard]] const Program &program() const { return program_; }
  [[nodiscard]] const Group &group() const { return group_; }
  [[nodiscard]] const Plan &plan() const { return plan_; }
  [[nodiscard]] const Target &target() const { return target_; }
  Kernel &kernel() { return kernel_; }

  /// These come first, in this order. Only a GPU has threads.
  void declare_threads();
  void declare_staging();
  /// `tile` is the tile's number. `rows`, if given, takes the place of the tile's height.
  void locate_tile(Expr tile, const Expr &rows = nullptr);
  /// The same for a CPU, where the tile's number is a parameter.
  void locate_tile_of_call();
  /// In place of that, where the loops over tiles are inside the kernel.
  void set_tile_ends(size_t axis, const Expr &start, const Expr &end);
  /// The name for where a tile starts or ends along an axis.
  [[nodiscard]] std::string edge_name(const StepAxis &axis, bool is_end) const;
  /// Makes it a part of `whole`, with the same names for memory.
  void share_memory_with(const KernelBuilder &whole);

  /// Declares where the tile ends along an axis.
  void declare_end(size_t axis);

  [[nodiscard]] const Expr &threads() const { return kernel_.threads; }
  /// The threads that a block asks for, and the fewest that an OpenCL device may give it. Any count
  /// between the two is a power of two.
  [[nodiscard]] int64_t most_threads() const { return most_threads_; }
  [[nodiscard]] int64_t least_threads() const { return least_threads_; }
  /// How many turns the block's threads take to share out `runs`.
  [[nodiscard]] Expr turns_for(int64_t runs) const;
  /// Whether every thread then has a run in each turn.
  [[nodiscard]] bool shares_evenly(int64_t runs) const {
    return runs % most_threads_ == 0 &&
           (least_threads_ == most_threads_ || (most_threads_ & (most_threads_ - 1)) == 0);
  }
  Expr tile_count(const Expr &rows);
  Var declare_shared(const Var &var, Exprs dimensions);
  /// Makes a parameter of an array in the memory of an HVX worker.
  void add_line_buffer(Declaration array, int64_t element_bytes);
  /// The bytes that those take so far.
  int64_t line_bytes = 0;
  /// For each array, the fast memory that takes a scatter's stores first.
  std::map<ArrayId, Var> bins;
  /// The tile's extents that the host fits to each call, by the nest's axes.
  std::map<size_t, Expr> fitted_extents;
  /// Like flatten, for the value of an update's step.
  std::function<void(const Expr &, Block &)> lower_update;
  /// Appends the statements of a Scatter that combines, if other threads may have its target too.
  void (*lower_scatter)(const KernelBuilder &, const Expr &scatter, Block &) = nullptr;
  /// Gets the first try at each reduction.
  ReductionLowering lower_reduction;

  /// `word`, or `fuller` if the source has a better claim to that name in this kernel.
  [[nodiscard]] std::string own_name(const std::string &word, const std::string &fuller) const {
    return source_names_.contains(word) ? fuller : word;
  }
  /// Where two calls of a pipeline bring stages of one name, each is named for its result too.
  [[nodiscard]] std::string name_in_kernel(ArrayId array) const;
  /// A letter that no counter of the source has in this kernel, or else `word`.
  [[nodiscard]] std::string own_letter(const std::string &word) const;
  /// A value from 1 to `most` that the host works out before the launch.
  Expr host_value(const std::string &name, int64_t most, const Expr &value);
  /// Adds it to the module, and returns a call of it.
  Expr call(Subroutine part, Exprs args);
  /// Makes parameters of those that `value` uses.
  void add_entry_values(const Expr &value);
  /// A named constant of the module. Kernels that agree on its value share it.
  /// With `least`, a device may lower it that far.
  Expr named_constant(const std::string &name, int64_t value, std::optional<int64_t> least = {});
  /// How many points a tile has along one of the nest's axes.
  Expr tile_extent(size_t axis);
  Expr tile_extent(StepAxis::Role role) { return tile_extent(along(role)); }
  /// The tile's first point along it, and the one past its last. An axis of which a tile has one
  /// value at a time starts at that value.
  [[nodiscard]] Expr tile_start(size_t axis) const;
  [[nodiscard]] Expr tile_start(StepAxis::Role role) const { return tile_start(along(role)); }
  [[nodiscard]] Expr tile_end(size_t axis) const;
  [[nodiscard]] Expr tile_end(StepAxis::Role role) const { return tile_end(along(role)); }
  [[nodiscard]] Expr extent_along(const StepAxis &axis) const {
    return group_.nest.domain[axis.along];
  }
  /// Whether the last tile's halo is all that the axis has beyond the domain.
  [[nodiscard]] bool ends_with_domain(const StepAxis &axis) const;
  /// How many points a step covers in a tile, along one of its axes.
  Expr staged_extent(const Step &step, const StepAxis &axis);

  /// The pointer to an array in memory, or a table.
  [[nodiscard]] const Var &memory_of(ArrayId array) const { return memory_.at(array); }
  /// Whether the kernel writes the buffer that holds the array.
  [[nodiscard]] bool writes_memory_of(ArrayId array) const;
  /// The offset of an element. A null index adds nothing.
  [[nodiscard]] Expr offset_in_memory(ArrayId array, const Exprs &indices) const;
  [[nodiscard]] Expr element_in_memory(ArrayId array, const Exprs &indices) const;
  [[nodiscard]] const Expr &stride_of(ArrayId array, size_t axis) const {
    return strides_.at(array)[axis];
  }

  /// The fast memory of a staged array. It has its step's `stored_axes`.
  [[nodiscard]] const Declaration &staging_of(ArrayId array) const { return staging_.at(array); }
  /// Whether the step's tile takes turns with others in one piece of memory.
  [[nodiscard]] bool is_pooled(const Step &step) const {
    return !step.arrays.empty() && pools_.contains(step.arrays[0]);
  }
  /// Subscripts of that memory. `place` turns an index along a tiled axis into one, unless a ring
  /// does.
  [[nodiscard]] Exprs staged_subscripts(
      ArrayId array, const Exprs &indices,
      const std::function<Expr(const StepAxis &, const Expr &)> &place) const;

  /// Opens a step with its source's comment, and a sentence on what it computes and why here.
  [[nodiscard]] Remark introduce(const Step &step) const;
  /// What is known at a point of `step`.
  [[nodiscard]] Surroundings surroundings(const Step &step) const;
  /// Turns the step's unrolled reductions in `block` back into loops, as roll_loops does.
  void roll(const Step &step, Block &block, const Expr &later = nullptr) const;
  /// The statements for one point of `step`. `locate` turns Loads and Reads into elements.
  Block compute_point(const Step &step, const Expr &value, const Rewriter &locate) const;
  /// The same for one of its channels.
  Block compute_element(const Step &step, const Expr &value, const Rewriter &locate) const;

 private:
  void add_memory(size_t index, const std::vector<ArrayId> &touched);
  void add_entry_values(const Pipeline &pipeline);
  void add_results(const Step &step, Exprs results, Block &block) const;
  void add_staging(const Step &step);
  void declare_tile(const Step &step, Declaration what);
  [[nodiscard]] size_t along(StepAxis::Role role) const {
    return group_.output().axis(role)->along;
  }
  /// Whether the axis goes along the rows of the arrays, which is what it is named for.
  [[nodiscard]] bool lies_across(StepAxis::Role role) const;
  /// How many tiles there are along an axis.
  Expr tiles_along(const StepAxis &axis, const Expr &rows);

  const Program &program_;
  Module &module_;
  const Plan &plan_;
  const Group &group_;
  const Target &target_;
  Kernel kernel_;
  /// Goes before the names of its constants, so that no other pipeline's can change them.
  std::string constant_prefix_;
  int64_t most_threads_ = 1;
  int64_t least_threads_ = 1;
  std::set<std::string> source_names_;
  std::set<std::string> unrolled_names_;
  std::shared_ptr<ConstantTables> constant_tables_;
  std::map<ArrayId, Var> memory_;
  std::map<ArrayId, Exprs> strides_;
  std::map<ArrayId, Declaration> staging_;
  std::map<ArrayId, Var> pools_;
  std::map<size_t, Expr> starts_;
  std::map<size_t, Expr> ends_;
};

/// What a kernel computes, as a sentence.
std::string describe_stages(const Program &program, const Group &group);
/// A loop that counts by `stride`.
For counted_loop(const Var &var, const Expr &start, const Expr &end, Block body,
                 const Expr &stride = integer(1));
/// Not `%`: LLVM joins that with the division by an instruction that Oclgrind cannot check.
Expr remainder_after(const Expr &dividend, const Expr &quotient, const Expr &divisor);
/// A length along the tile, in the axis's own points.
Linear zoomed_along(const StepAxis &axis, const Expr &length);
/// A variable for an index or a count, which is never negative.
Var count_variable(const std::string &name, Type type = Type::I32);

}  // namespace sluice
