// A line buffer starts at the first column that its step computes, so a reader's offsets are never
// negative. A copy keeps the order of memory; a computed line keeps the order of hvx::Lanes.
#include "passes/hvx/vector_row.h"

#include "passes/footprint.h"
#include "passes/given_loops.h"
#include "passes/hvx/selector.h"

namespace sluice {
namespace {

using hvx::Lanes;
using Role = StepAxis::Role;

size_t storage_bytes(const Array &array) {
  return static_cast<size_t>(bytes_of(array.storage_type()));
}

Expr scaled(const Expr &e, size_t factor, int64_t offset = 0) {
  return to_exact_expr(linearize(e) * factor + offset);
}

hvx::Selector::Surroundings surroundings_of(const Group &group, const Step &step) {
  return {.column = step.axis(Role::Column)->var,
          .is_staged = [&](ArrayId id) { return group.staging(id) != nullptr; }};
}

class VectorLoop {
 public:
  VectorLoop(const KernelBuilder &builder, const Step &step, RowPointers &pointers)
      : builder_(builder), step_(step), pointers_(pointers) {}

  Statement run(const Expr &value, const Expr &start, const Expr &end) {
    const Group &group = builder_.group();
    const Expr column =
        declare(body_, step_.axis(Role::Column)->var,
                to_exact_expr(linearize(start) + Linear::of(value_of(vector_)) * hvx_vector_bytes));
    hvx::Selector::Surroundings around = surroundings_of(group, step_);
    around.load = [&](const Expr &e) { return load(e); };
    around.scalar = [&](const Expr &e) { return scalar(e); };
    hvx::Selector selector(builder_.program(), writer_, around);

    const Expr result = selector.bind_lets(value);
    for (size_t i = 0; i < step_.arrays.size(); i++) {
      const ArrayId id = step_.arrays[i];
      const Array &array = builder_.program()[id];
      writer_.subject = array.name;
      if (&step_ == &group.output()) {
        const auto bytes = static_cast<size_t>(bytes_of(builder_.memory_of(id)->type));
        store(id, writer_.interleave(array.name, selector.select(result->args[i], bytes), bytes),
              column, end);
      } else {
        keep(id, selector.select(result, storage_bytes(array)));
      }
    }
    const Expr count =
        intrinsic("ceil_div", Type::I32,
                  {to_exact_expr(linearize(end) - linearize(start)), integer(hvx_vector_bytes)});
    For loop = counted_loop(vector_, integer(0), count, std::move(body_));
    // A row is so few vectors that an unrolled loop's remainder costs more than it saves.
    loop.hint = For::Hint::KeepRolled;
    return loop;
  }

 private:
  Expr scalar(const Expr &e) {
    Block block;
    const Expr flat = flatten(builder_.program(), e, block);
    const Rewriter locate = [&](const Expr &each) { return pointers_.locate(each, true); };
    rewrite_expressions(block, locate);
    body_.insert(body_.end(), block.begin(), block.end());
    return locate(flat);
  }

  [[nodiscard]] Expr vector_of(const Var &line, size_t bytes, int64_t offset) const {
    return element(line, {scaled(value_of(vector_), bytes, offset)});
  }

  Lanes load(const Expr &e) {
    const Step &source = *builder_.group().staging(e->array);
    const Array &array = builder_.program()[e->array];
    const StepAxis &staged = *source.axis(Role::Column);
    const Expr &index = e->args[static_cast<size_t>(&staged - source.axes.data())];
    const auto distance =
        static_cast<int64_t>(linearize(index).constant) + step_.axis(Role::Column)->lo - staged.lo;
    const size_t bytes = storage_bytes(array);
    const auto count = static_cast<int64_t>(bytes);
    const Var line = pointers_.row_of(e, Type::Vector);

    Exprs vectors;
    for (int64_t part = 0; part < count; part++) {
      const int64_t phase = (part + distance) % count;
      const int64_t byte =
          source.is_copy ? distance * count + part * hvx_vector_bytes : part + distance - phase;
      const int64_t stride = source.is_copy ? 1 : count;
      const int64_t first = byte / hvx_vector_bytes * stride + (source.is_copy ? 0 : phase);
      vectors.push_back(vector_of(line, bytes, first));
      if (byte % hvx_vector_bytes != 0) {
        vectors.back() =
            hvx::vector_op("V_valign_VVR", {vector_of(line, bytes, first + stride), vectors.back(),
                                            integer(byte % hvx_vector_bytes)});
      }
    }
    const std::string suffix = position_suffix(step_, e->args);
    const std::string name = array.name + (suffix.empty() ? "_here" : suffix);
    return source.is_copy && bytes > 1 ? writer_.deal(name, vectors, bytes)
                                       : writer_.named(name, vectors);
  }

  void keep(ArrayId id, const Lanes &lanes) {
    const Var line =
        pointers_.row_of(read(id, builder_.program()[id].type, point_of(step_)), Type::Vector);
    for (size_t part = 0; part < lanes.size(); part++)
      body_.emplace_back(
          Assign{vector_of(line, lanes.size(), static_cast<int64_t>(part)), lanes[part]});
  }

  void store(ArrayId id, const Exprs &vectors, const Expr &column, const Expr &end) {
    const Type type = builder_.memory_of(id)->type;
    const Expr row = address(pointers_.row_of(read(id, type, point_of(step_), Op::Load), type), {});
    for (size_t i = 0; i < vectors.size(); i++) {
      const Expr first_byte =
          scaled(column, vectors.size(), static_cast<int64_t>(i) * hvx_vector_bytes);
      body_.emplace_back(Evaluate{intrinsic(
          "sl_hvx_store", Type::Void, {row, first_byte, scaled(end, vectors.size()), vectors[i]})});
    }
  }

  const KernelBuilder &builder_;
  const Step &step_;
  RowPointers &pointers_;
  Var vector_ = count_variable("v");
  Block body_;
  hvx::LaneWriter writer_{body_};
};

/// Selects instructions for a step and throws them away.
void try_vectors(const Program &program, const Group &group, const Step &step) {
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) throw hvx::Obstacle{"its channels are interleaved"};
  }
  for (const ArrayId id : step.arrays) {
    if (is_float(program[id].type))
      throw hvx::Obstacle{"it computes with floats, which HVX v66 has no vectors of"};
    if (bytes_of(program[id].type) > 4) throw hvx::Obstacle{"it needs 64-bit lanes"};
  }
  if (step.is_copy) return;
  Block block;
  hvx::LaneWriter writer(block);
  hvx::Selector::Surroundings around = surroundings_of(group, step);
  around.load = [&](const Expr &e) {
    return hvx::splat(integer(0), storage_bytes(program[e->array]));
  };
  around.scalar = [](const Expr &e) { return e; };
  hvx::Selector selector(program, writer, around);
  const Expr result = selector.bind_lets(step.value);
  for (const Expr &value : result->op == Op::Tuple ? result->args : Exprs{result})
    selector.select(value, static_cast<size_t>(bytes_of(value->type)));
}

}  // namespace

std::string obstacle_to_vectors(const Program &program, const Group &group) {
  if (group.update) return "it updates part of an array";
  if (group.domain.empty()) return "it computes a single value";
  if (!group.rounds.empty() || !has_natural_order(group)) return "the schedule reorders its loops";
  try {
    for (const Step &step : group.steps) try_vectors(program, group, step);
  } catch (const hvx::Obstacle &obstacle) {
    return obstacle.reason;
  }
  return "";
}

Statement vector_loop(const KernelBuilder &builder, const Step &step, const Expr &value,
                      RowPointers &pointers, const Expr &start, const Expr &end) {
  return VectorLoop(builder, step, pointers).run(value, start, end);
}

Expr vector_copy(const KernelBuilder &builder, const Step &step, const Expr &value,
                 RowPointers &pointers, const Expr &start, const Expr &end) {
  const StepAxis &column = *step.axis(Role::Column);
  const Array &copy = builder.program()[step.arrays[0]];
  if (value->op != Op::Load || !is_ref(value->args.back(), column.var) ||
      builder.program()[value->array].kind == Array::Kind::Table ||
      builder.memory_of(value->array)->type != copy.storage_type()) {
    return nullptr;
  }
  const size_t bytes = storage_bytes(copy);
  const Expr row = address(pointers.row_of(value, value->type), {});
  const Expr line = address(
      pointers.row_of(read(step.arrays[0], copy.type, point_of(step)), copy.storage_type()), {});
  const Expr origin = plus(builder.tile_start(Role::Column), column.lo);
  return intrinsic("sl_hvx_copy", Type::Void,
                   {line, row, scaled(origin, bytes), scaled(start, bytes), scaled(end, bytes)});
}

}  // namespace sluice
