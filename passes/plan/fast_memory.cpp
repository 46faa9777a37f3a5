#include "passes/plan/fast_memory.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "passes/plan/staging.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Up to this, each tile has an array of its own, which reads better.
constexpr int64_t most_unshared_bytes = 16384;
/// Rows of a line buffer are a multiple of this, so that a vector seldom spans two cache lines.
constexpr int64_t line_elements = 32;
constexpr int64_t tile_row_elements = 16;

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

/// `tiles` are in the order in which they are computed.
std::vector<Pool> pools_for(const std::vector<Tile> &tiles, const Group &group,
                            const Target &target, int64_t tile_height, int64_t tile_width) {
  std::vector<Pool> own;
  int64_t total = 0;
  for (const auto &[step, storage] : tiles)
    total +=
        own.emplace_back(
               Pool{storage, staged_bytes(*step, storage, target, tile_height, tile_width), {step}})
            .bytes;
  if (!target.is_gpu || !group.rounds.empty() || group.takes_whole_rows() ||
      total <= most_unshared_bytes)
    return own;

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
      return pool.storage == own[i].storage && last_reader[pool.steps.back()->arrays[0]] < i;
    };
    const auto pool = std::ranges::find_if(pools, is_free);
    if (pool == pools.end()) {
      pools.push_back(own[i]);
    } else {
      pool->bytes = std::max(pool->bytes, own[i].bytes);
      pool->steps.push_back(tiles[i].step);
    }
  }
  return pools;
}

int64_t bytes_with(const Program &program, const std::vector<Tile> &tiles, const Group &group,
                   const Target &target, int64_t tile_height, int64_t tile_width) {
  int64_t bytes = group.update ? group.private_bins * bytes_of(program[*group.update].type) : 0;
  std::vector<RowTotal> totals = group.totals;
  for (const RowStage &stage : group.row_stages) llvm::append_range(totals, stage.totals);
  for (const RowTotal &total : totals)
    bytes += gpu_block_threads *
             (bytes_of(total.var->type) + (total.best ? bytes_of(total.best->type) : 0));
  for (const Pool &pool : pools_for(tiles, group, target, tile_height, tile_width))
    bytes += pool.bytes;
  return bytes;
}

}  // namespace

int64_t ring_rows(const Step &step) {
  if (step.holds_tile) return step.live_rows;
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(step.live_rows)));
}

int64_t row_padding(const Step &step, const Target &target) {
  const int64_t halo = step.axis(Role::Column)->halo();
  // At most, to make its rows an odd number of words long.
  if (target.is_gpu && is_transposed(step)) return halo + 7;
  // Rows that are a power of two apart would contend for a few sets of the cache.
  if (step.holds_tile) return (halo / tile_row_elements + 1) * tile_row_elements;
  return target.is_plain_c() ? llvm::divideCeilSigned(halo, line_elements) * line_elements : halo;
}

int64_t staged_bytes(const Step &step, Type storage, const Target &target, int64_t tile_height,
                     int64_t tile_width) {
  // A GPU builds a value up in registers.
  if (target.is_gpu && step.initial) return 0;
  int64_t elements = 1;
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) elements *= axis.halo() + 1;
    if (axis.role == Role::Row)
      elements *= target.is_gpu ? axis.zoomed(tile_height) + axis.halo() : ring_rows(step);
    if (axis.role == Role::Column)
      elements *= step.width > 0 ? step.width : axis.zoomed(tile_width) + row_padding(step, target);
  }
  const int64_t alignment = target.selects_vectors ? hvx_vector_bytes
                            : target.is_gpu        ? gpu_vector_bytes
                                                   : 1;
  return llvm::divideCeilSigned(elements * bytes_of(storage), alignment) * alignment;
}

std::vector<Pool> pools_of(const Program &program, const Group &group, const Target &target) {
  return pools_for(tiles_of(program, group), group, target, group.tile_height, group.tile_width);
}

int64_t fast_bytes_of(const Program &program, const Group &group, const Target &target) {
  return bytes_with(program, tiles_of(program, group), group, target, group.tile_height,
                    group.tile_width);
}

int64_t most_fast_bytes(const Group &group, const Target &target) {
  const auto is_tile_copy = [](const Step &step) { return step.is_copy && step.holds_tile; };
  // Such a copy takes the place in the cache of what it copies.
  return std::ranges::any_of(group.steps, is_tile_copy) ? target.fast_bytes * 3 / 2
                                                        : target.fast_bytes;
}

bool has_room_for(const Program &program, const Group &group, const Step &step, Type storage,
                  const Target &target) {
  int64_t height = group.tile_height;
  int64_t width = group.tile_width;
  if (!group.given_tile) {
    const int64_t scale = target.is_gpu ? target.tile_height / group.tile_height : 1;
    width = std::min(width, target.least_tile_width * scale);
    // A copy is worth a lower tile, which one more stage is not.
    if (target.is_gpu && step.is_copy && height == target.tile_height) height /= 2;
  }
  std::vector<Tile> tiles = tiles_of(program, group);
  tiles.insert(tiles.begin(), {&step, storage});
  return bytes_with(program, tiles, group, target, height, width) <= target.fast_bytes;
}

}  // namespace sluice
