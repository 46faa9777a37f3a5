// What the compiler decided for one pipeline on one target, each decision with its reason.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/nest.h"

namespace sluice {

/// Why two arrays are in different kernels.
struct Boundary {
  ArrayId producer{};
  ArrayId consumer{};
  std::string reason;
  /// What change would let them fuse, if one would.
  std::string advice;
  /// Otherwise their kernels only follow one another.
  bool is_read = true;
};

/// Memory that holds one array after another between kernels.
struct Buffer {
  std::string name;
  /// What is stored, which for a temporary is as narrow as its values allow.
  Type type = Type::I32;
  Exprs shape;
  /// Holds whatever a read gives.
  Range range;
  /// The parameter that it is, if any.
  std::optional<size_t> parameter;
  /// Otherwise, the slot of the context's memory that it takes.
  std::optional<size_t> slot;
  /// The sides that touch it, or a buffer that it is swapped with.
  bool on_host = false;
  bool on_device = false;
  bool is_swapped = false;
  bool is_cached = false;
  /// Long rows are padded to a multiple of this many elements.
  int64_t row_multiple = 1;
  /// Whether the runtime must be told where it is read and written.
  bool is_tracked = false;
  /// If each thread has its own, for a strip at a time: how many strips there are. `shape` is then
  /// a strip's, and `origins` say where it starts along each axis, or are null for 0.
  Expr strips;
  std::vector<Var> origins;
};

/// A copy between host and device, as `explain` tells of it. Its intervals end before their `hi`.
struct ListedTransfer {
  Transfer transfer;
  Span span;
};

/// The pipeline's body says what a call does, in order.
struct Plan {
  std::vector<Group> groups;
  std::vector<Boundary> boundaries;
  std::vector<Buffer> buffers;
  /// The buffer of each array in memory.
  std::map<ArrayId, size_t> homes;
  std::vector<ListedTransfer> transfers;
  /// Copies that are not made, each with the reason.
  std::vector<ListedTransfer> spared;
  /// What a GPU's host does by itself in a loop.
  std::vector<SlowWork> slow_work;

  /// The groups that a launch runs, in order.
  [[nodiscard]] std::vector<size_t> groups_of(const Launch &launch) const;
  [[nodiscard]] const Buffer &buffer_of(ArrayId array) const { return buffers[homes.at(array)]; }
};

/// Its body launches the plan's groups.
struct PlannedPipeline {
  Pipeline pipeline;
  Plan plan;
};

/// Every decision for one target. The pipelines have moved here from the program.
struct Planned {
  Program program;
  std::vector<PlannedPipeline> pipelines;
};

/// The arrays that an instruction reads and writes itself, apart from those nested in it.
struct Effects {
  std::set<ArrayId> reads;
  std::vector<ArrayId> writes;
};
Effects effects_of(const Program &program, const Plan &plan, const Instruction &instruction);

std::set<size_t> buffers_touched_by(const Program &program, const Plan &plan,
                                    const Instruction &instruction);
/// A C function that is given a buffer itself may do anything with it.
std::vector<size_t> buffers_handed_out_by(const Plan &plan, const Instruction &instruction);
/// The expressions whose entry values the host needs for the instruction itself.
Exprs host_values_of(const Plan &plan, const Instruction &instruction);

}  // namespace sluice
