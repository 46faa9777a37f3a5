// What the vector loops of one kernel share: line buffers, tables, and what is said of them.
#pragma once

#include "passes/hvx/select/lanes.h"
#include "passes/lower/kernel_builder.h"

namespace sluice::hvx {

class Workspace {
 public:
  explicit Workspace(KernelBuilder &kernel_builder)
      : builder(kernel_builder), program(builder.program()), group(builder.group()) {}

  KernelBuilder &builder;
  const Program &program;
  const Group &group;
  /// What selection has found, for the planner to note.
  std::map<ArrayId, VectorStage> vector_stages;
  std::vector<SlowWork> scalar_work;
  bool has_joined_rows = false;
  /// The bytes of the narrowest lanes.
  int unit = 1;
  /// The line buffers of each staged array: for each plane, a ring of rows.
  std::map<ArrayId, Var> staged;
  /// How many loads go one element at a time.
  int gathers = 0;
  /// For each array that is gathered through VTCM, and the axis of its rows: the state of that.
  std::map<std::pair<ArrayId, size_t>, Var> patches;
  bool has_patch_of_rows = false;
  /// How many vectors are permuted for each that the loops compute.
  int64_t routed_vectors = 0;

  /// How many points one iteration of a loop takes.
  [[nodiscard]] int64_t points() const { return hvx_vector_bytes / unit; }
  /// The bytes of an element in memory. Throws Obstacle if no lane holds it.
  [[nodiscard]] int element_bytes(ArrayId array) const;
  [[nodiscard]] int staged_bytes(ArrayId array) const;
  /// The narrowest element that `value` loads along `column`, or 4.
  [[nodiscard]] int narrowest_load(const Expr &value, const Var &column) const;
  /// Whether anything in the pipeline writes the array's memory.
  [[nodiscard]] bool is_ever_written(ArrayId array) const;
  /// The kernel gets whatever that takes as parameters.
  Expr extent(ArrayId array, size_t axis);
  /// An array in the worker's own memory.
  Var add_lines(const std::string &name, const std::vector<int64_t> &dimensions,
                Type type = Type::Vector);
  Expr table(const TableLayout &layout);
  Expr worker();
  void warn(ArrayId stage, const std::string &message);
};

/// Declares a struct of the runtime, or an array of `count` of them.
Expr declare_record(Block &block, const std::string &name, std::string_view record,
                    const Expr &value, bool is_writable = false, int64_t count = 0);

}  // namespace sluice::hvx
