// What the compiler decided for one pipeline on one target, each decision with its reason.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ir/program.h"

namespace sluice {

/// How an index of a step moves as its kernel goes from tile to tile.
struct StepAxis {
  enum class Role : uint8_t {
    Outer,   ///< One value a tile: the position along the kernel's axis `along`.
    Row,     ///< The tile's rows, from `lo` past its first to `hi` past its last.
    Column,  ///< Likewise for the tile's columns.
    Fixed,   ///< Always lo to hi inclusive, as for colour channels.
  };

  Var var;
  Role role = Role::Outer;
  size_t along = 0;
  int64_t lo = 0;
  int64_t hi = 0;

  /// How many more points than the tile's own it covers.
  [[nodiscard]] int64_t halo() const { return hi - lo; }
};

/// One loop nest of a kernel. It fills a stage's tile in fast memory, or writes the outputs.
struct Step {
  /// The staged array, or every output.
  std::vector<ArrayId> arrays;
  std::vector<StepAxis> axes;
  /// Inlined stages are Lets. A Read is of an earlier step, a Load is from memory, and the value of
  /// the last step ends in a Tuple.
  Expr value;
  /// How many rows a line buffer must hold at once.
  int64_t live_rows = 1;
  /// Whether it only brings part of an array from memory.
  bool is_copy = false;

  /// The axis that has this role, if any.
  [[nodiscard]] const StepAxis *axis(StepAxis::Role role) const {
    for (const StepAxis &candidate : axes) {
      if (candidate.role == role) return &candidate;
    }
    return nullptr;
  }
};

/// The indices of the point that a step is at.
inline Exprs point_of(const Step &step) {
  Exprs point;
  for (const StepAxis &axis : step.axes) point.push_back(value_of(axis.var));
  return point;
}

/// Where a stage is computed inside a kernel, and why there.
struct Placement {
  enum class Kind : uint8_t { Inlined, Staged, Written };

  ArrayId array{};
  Kind kind = Kind::Inlined;
  std::string reason;
};

/// Stages that run as one kernel.
struct Group {
  std::string name;
  /// The extents of its outputs.
  Exprs domain;
  /// Producers first. The last writes the outputs.
  std::vector<Step> steps;
  /// Producers first.
  std::vector<Placement> placements;
  int64_t tile_height = 1;
  int64_t tile_width = 1;
  /// Shared memory a block, or line buffers a thread.
  int64_t fast_bytes = 0;
  /// For a target with vector instructions of its own: whether they are used, or what prevents it.
  bool uses_vectors = false;
  std::string scalar_reason;

  [[nodiscard]] const Step &output() const { return steps.back(); }
  /// The step that stages `array`, if any.
  [[nodiscard]] const Step *staging(ArrayId array) const {
    for (size_t i = 0; i + 1 < steps.size(); i++) {
      if (steps[i].arrays[0] == array) return &steps[i];
    }
    return nullptr;
  }
};

/// A producer that is not in its consumer's kernel.
struct Boundary {
  ArrayId producer{};
  ArrayId consumer{};
  std::string reason;
};

/// The memory that holds an array between kernels.
struct Buffer {
  ArrayId array{};
  /// What is stored, which for a temporary is as narrow as its values allow.
  Type type = Type::I32;
  Exprs shape;
  /// The parameter that it is, if any.
  std::optional<size_t> parameter;
  /// The slot of the context's scratch memory that it takes, if any.
  std::optional<size_t> slot;
};

struct Launch {
  size_t group = 0;
};

/// A request that a parameter be current on the device or on the host.
struct Transfer {
  size_t parameter = 0;
  bool to_device = true;
  std::string reason;
  Span span;
};

using Action = std::variant<Launch, Transfer>;

struct Plan {
  std::vector<Group> groups;
  std::vector<Boundary> boundaries;
  std::vector<Buffer> buffers;
  /// What a call does, in order.
  std::vector<Action> actions;

  [[nodiscard]] const Buffer &buffer_of(ArrayId array) const {
    for (const Buffer &buffer : buffers) {
      if (buffer.array == array) return buffer;
    }
    throw InternalError("an array in memory has no buffer");
  }
};

}  // namespace sluice
