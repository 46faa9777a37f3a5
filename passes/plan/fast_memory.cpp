#include "passes/plan/fast_memory.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "passes/tuning/cpu.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

struct Tile {
  const Step *step;
  Type storage;
};

std::vector<Tile> tiles_of(const Program &program, const Group &group) {
  std::vector<Tile> tiles;
  for (const Step &step : llvm::drop_end(group.steps))
    tiles.push_back({&step, program[step.arrays[0]].storage_type()});
  return tiles;
}

/// `nest` stands in for the group's own.
int64_t bytes_of(const Tile &tile, const Group &group, const Nest &nest, const Target &target) {
  const Step &step = *tile.step;
  // A GPU builds a value up in registers.
  if (target.is_gpu && step.is_private()) return 0;
  int64_t elements = 1;
  for (const StepAxis *axis : step.stored_axes()) {
    int64_t extent = (axis->is_tiled() ? axis->zoomed(nest.tile(axis->along)) : 1) + axis->halo();
    if (axis == group.marched_axis(step) && group.is_ring(step))
      extent = ring_slices(group, step, target);
    if (axis->role == Role::Column)
      extent =
          step.width > 0 ? step.width : extent - axis->halo() + row_padding(group, step, target);
    if (axis == step.stored_axes().back()) extent += step.padding;
    elements = std::min<int64_t>(elements * extent, INT32_MAX);
  }
  const int64_t alignment = target.selects_vectors ? hvx_vector_bytes
                            : target.is_gpu        ? gpu_vector_bytes
                                                   : 1;
  return llvm::divideCeilSigned(elements * bytes_of(tile.storage), alignment) * alignment;
}

/// `tiles` are in the order in which they are computed.
std::vector<Pool> pools_for(const std::vector<Tile> &tiles, const Group &group, const Nest &nest,
                            const Target &target) {
  std::vector<Pool> own;
  int64_t total = 0;
  for (const Tile &tile : tiles)
    total +=
        own.emplace_back(Pool{tile.storage, bytes_of(tile, group, nest, target), tile.step->arrays})
            .bytes;
  // A loop within the tile needs each again.
  if (!target.is_gpu || !nest.loops.empty() || total <= gpu::most_unpooled_bytes) return own;
  std::map<ArrayId, size_t> last_reader;
  // The first tile reads no other, and may as yet have no value.
  for (size_t i = 1; i <= tiles.size(); i++) {
    for_each_node((i < tiles.size() ? *tiles[i].step : group.output()).value, [&](const Expr &e) {
      if (e->op == Op::Read) last_reader[e->array] = i;
    });
  }
  std::vector<Pool> pools;
  for (size_t i = 0; i < own.size(); i++) {
    const auto is_free = [&](const Pool &pool) {
      return pool.storage == own[i].storage && last_reader[pool.arrays.back()] < i;
    };
    const auto pool = std::ranges::find_if(pools, is_free);
    if (pool == pools.end()) {
      pools.push_back(own[i]);
    } else {
      pool->bytes = std::max(pool->bytes, own[i].bytes);
      pool->arrays.push_back(own[i].arrays[0]);
    }
  }
  return pools;
}

int64_t bytes_with(const Program &program, const std::vector<Tile> &tiles, const Group &group,
                   const Nest &nest, const Target &target) {
  int64_t bytes = 0;
  for (const auto &[id, count] : group.output().bins) bytes += count * bytes_of(program[id].type);
  for (const Step *step : group.all_steps()) {
    for (const Var &total : step->totals.values())
      bytes += gpu_block_threads * bytes_of(total->type);
  }
  for (const Pool &pool : pools_for(tiles, group, nest, target)) bytes += pool.bytes;
  return bytes;
}

}  // namespace

int64_t ring_slices(const Group &group, const Step &step, const Target &target) {
  if (!group.is_ring(step)) return 0;
  // Rows are small, and with a power of two of them a mask finds each.
  const bool is_masked = !target.is_gpu && group.marched_axis(step)->role == Role::Row;
  return is_masked ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(step.live_slices)))
                   : step.live_slices;
}

int64_t row_padding(const Group &group, const Step &step, const Target &target) {
  const int64_t halo = step.axis(Role::Column)->halo();
  // At most, to make its rows an odd number of words long.
  if (target.is_gpu && step.is_transposed()) return halo + 7;
  if (!target.is_plain_c()) return halo;
  if (step.axis(Role::Row) != nullptr && !group.is_ring(step))
    return (halo / cpu::tile_row_elements + 1) * cpu::tile_row_elements;
  return llvm::divideCeilSigned(halo, cpu::line_elements) * cpu::line_elements;
}

void pool_tiles(const Program &program, Group &group, const Target &target) {
  group.pools = pools_for(tiles_of(program, group), group, group.nest, target);
  std::erase_if(group.pools, [](const Pool &pool) { return pool.arrays.size() == 1; });
}

int64_t fast_bytes_of(const Program &program, const Group &group, const Target &target) {
  return bytes_with(program, tiles_of(program, group), group, group.nest, target);
}

int64_t most_fast_bytes(const Group &group, const Target &target) {
  // A copy for a whole tile takes the place in the cache of what it copies.
  const bool has_tile_copy =
      !target.is_gpu && std::ranges::any_of(group.steps, [](const Step &step) {
        return step.is_copy() && step.computed_in.empty() && step.axis(Role::Row) != nullptr;
      });
  return has_tile_copy ? target.fast_bytes * 3 / 2 : target.fast_bytes;
}

bool has_room_for(const Program &program, const Group &group, const Step &step, Type storage,
                  const Target &target) {
  const Tuning &tuning = tuning_of(target);
  Nest smallest = group.nest;
  const StepAxis *row = group.output().axis(Role::Row);
  // A GPU's tile of few rows stays wide enough for all of its threads.
  const bool stays_wide =
      target.is_gpu && (row == nullptr || (group.nest.shares_rows() && !group.is_given(Role::Row)));
  const int64_t scale =
      stays_wide ? std::max<int64_t>(tuning.tile_height / group.tile_height(), 1) : 1;
  if (const StepAxis *column = group.output().axis(Role::Column))
    smallest.set_tile(column->along, std::min(group.tile_width(), tuning.least_tile_width * scale));
  // A copy is worth a lower tile, which one more stage is not.
  if (target.is_gpu && step.is_copy() && group.tile_height() == tuning.tile_height)
    smallest.set_tile(row->along, tuning.tile_height / 2);
  // A CPU copies only what a schedule names, and its tile gives way to that.
  if (!target.is_gpu && step.is_copy() && row != nullptr) smallest.set_tile(row->along, 1);
  std::vector<Tile> tiles = tiles_of(program, group);
  tiles.insert(tiles.begin(), {&step, storage});
  return bytes_with(program, tiles, group, smallest, target) <= target.fast_bytes;
}

void fit_line_buffers(const Program &program, Group &group, const Target &target) {
  const auto fits = [&] {
    return fast_bytes_of(program, group, target) <= most_fast_bytes(group, target);
  };
  const int64_t narrowest = target.selects_vectors ? hvx_vector_bytes : cpu_vector_bytes;
  while (!fits() && !group.is_given(Role::Column) && group.tile_width() > narrowest)
    group.set_tile(Role::Column, group.tile_width() / 2);
  while (!fits() && !group.is_given(Role::Row) && group.tile_height() > 1)
    group.set_tile(Role::Row, group.tile_height() / 2);
  if (const Span line = group.given_tile(); !fits() && line.file != nullptr)
    throw refusal_at(
        line, fmt::format("it needs more than {} KiB of fast memory", target.fast_bytes / 1024));
  group.fast_bytes = fast_bytes_of(program, group, target);
  for (Step &step : llvm::drop_end(group.steps)) {
    if (const StepAxis *column = step.axis(Role::Column))
      step.width = column->zoomed(group.tile_width()) + row_padding(group, step, target);
  }
}

}  // namespace sluice
