// A round loads the vectors that its pattern reaches, and routes the bytes of each to their lanes.
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "passes/hvx/places/places.h"
#include "passes/hvx/places/routes.h"
#include "passes/tuning/hvx.h"

namespace sluice::hvx {
namespace {

/// Marks the bytes of a control whose lanes the route fills.
constexpr uint8_t is_taken = 128;

/// The bytes between neighbouring lanes, if that is a wide power of two. Otherwise 0.
int64_t wide_stride_of(const std::map<size_t, int64_t> &places, int bytes) {
  const int64_t first = places.begin()->second;
  const int64_t apart = places.contains(1) ? places.at(1) - first : 0;
  const bool is_even = std::ranges::all_of(places, [&](const auto &entry) {
    return entry.second == first + static_cast<int64_t>(entry.first) * apart;
  });
  return is_even && apart > 4 * int64_t{bytes} && hvx_vector_bytes % apart == 0 ? apart : 0;
}

/// Loads start at whole vectors from the pattern's start, and so are shared, unless that takes
/// more.
int64_t origin_for(int64_t least, int64_t most) {
  const int64_t whole = llvm::divideFloorSigned(least, hvx_vector_bytes) * hvx_vector_bytes;
  return (most - whole) / hvx_vector_bytes == (most - least) / hvx_vector_bytes ? whole : least;
}

}  // namespace

Places::FoundRow Places::find_row(Selector &selector, const Access &access,
                                  const Pattern &columns) {
  const std::string &name = workspace_.program[access.array].name;
  const int64_t pixel_bytes = workspace_.element_bytes(access.array) * access.elements_per_pixel();
  const auto [least, most] = std::ranges::minmax(columns.offsets);
  const RowPlace place = place_of(workspace_, access, nullptr);
  const Linear moved = Linear::of(value_of(round_)) * columns.advance;
  const bool is_for_round = selector.is_in_loop();
  const Linear length =
      is_for_round ? Linear() : (linearize(frame_.rounds) - 1) * std::abs(columns.advance);
  const Linear before = is_for_round ? moved : columns.advance < 0 ? length * -1 : Linear();
  const Expr span = span_of(workspace_, access, to_wrapping_expr(columns.start + before + least),
                            to_exact_expr(length + (most - least + 1)));
  if (!is_for_round) prefetch(access, scalars_.record(name + "_span", "sl_hvx_span", span));
  if (!access.column.border && !access.is_guarded && access.channels == 0) {
    const Expr size = to_exact_expr(
        linearize(workspace_.extent(access.array, access.outer.size())) * pixel_bytes);
    const Expr start =
        selector.scalar(name + "_start", to_wrapping_expr(columns.start * pixel_bytes));
    return {declare_where_needed(selector, name + "_row", "sl_hvx_pixels",
                                 intrinsic("sl_hvx_whole_row", Type::Void, {place.address, size})),
            linearize(start) + moved * pixel_bytes};
  }
  const Exprs row = remembered(tuple({place.address, place.exists, span}), !is_for_round, [&] {
    const int64_t rounds =
        is_for_round ? 0 : llvm::divideCeilSigned(frame_.most_points, workspace_.points());
    const int64_t bytes = (rounds * std::abs(columns.advance) + most - least + 1) * pixel_bytes;
    const Var line = workspace_.add_lines(
        name + "_line", {llvm::divideCeilSigned(bytes, hvx_vector_bytes) + spare_vectors});
    return Exprs{declare_where_needed(
        selector, name + "_row", "sl_hvx_pixels",
        intrinsic("sl_hvx_find", Type::Void,
                  {declare_where_needed(selector, name + "_span", "sl_hvx_span", span),
                   place.address, place.exists, address(line, {})}))};
  });
  return {row[0], (moved - before - least) * pixel_bytes};
}

/// `moves` has each byte of the result that `source` gives, and where that is in `source`.
Expr Places::route(LaneWriter &writer, const std::string &name, const Expr &source,
                   const std::vector<std::pair<size_t, int>> &moves, const Expr &others) {
  ByteMap map;
  map.fill(unused);
  for (const auto &[target, place] : moves) map.at(target) = place;
  const auto table_of = [&](const Hop &hop) {
    Exprs bytes;
    for (const uint8_t byte : hop.control) bytes.push_back(integer(byte));
    return scalars_.record(name + "_route", "sl_hvx_bytes", tuple(bytes));
  };
  const bool is_tail = moves.front().first + moves.size() == map.size();
  const bool is_head = moves.back().first + 1 == moves.size();
  const bool needs_marks = others && !is_tail && !is_head;
  std::vector<Hop> hops = route_for(map);
  if (hops.empty() && needs_marks) hops.emplace_back();
  for (const auto &move : moves) {
    if (needs_marks) hops.back().control.at(move.first) |= is_taken;
  }
  Expr routed = source;
  for (const Hop &hop : hops) {
    if (!hop.function.empty())
      routed = intrinsic(std::string(hop.function), Type::Vector, {routed, table_of(hop)});
  }
  if (!others) return routed;
  const Expr rest = writer.share(name + "_routed", others);
  if (needs_marks)
    return intrinsic("sl_hvx_merge", Type::Vector, {table_of(hops.back()), routed, rest});
  return intrinsic("sl_hvx_first_bytes", Type::Vector,
                   is_head ? Exprs{integer(moves.size()), routed, rest}
                           : Exprs{integer(moves.front().first), rest, routed});
}

Lanes Places::permuted(Selector &selector, const Expr &load) {
  const Array &array = workspace_.program[load->array];
  if (array.kind == Array::Kind::Table || workspace_.builder.writes_memory_of(load->array))
    return {};
  const int64_t last_extent = as_integer(array.shape.back()).value_or(max_extent);
  const bool has_channels = array.rank() > 1 && last_extent <= most_permuted_channels &&
                            values_.varies(load->args.end()[-2]);
  Access access = row_of(load, array.rank() - (has_channels ? 2 : 1));
  access.channels = has_channels ? last_extent : 0;
  const std::optional<Pattern> columns = pattern(access.column.base);
  const std::optional<Pattern> channels = pattern(has_channels ? load->args.back() : integer(0));
  const auto is_channel = [&](int64_t offset) { return offset >= 0 && offset < last_extent; };
  if (!columns || !channels || channels->advance != 0 || channels->start != Linear() ||
      !std::ranges::all_of(channels->offsets, is_channel))
    return {};
  std::vector<Pattern> outer;
  for (const Access::Index &index : access.outer) {
    const std::optional<Pattern> own = pattern(index.base);
    if (!own || own->advance != 0) return {};
    outer.push_back(*own);
  }

  // For each row that is read: each lane that reads it, and at which byte.
  const int bytes = workspace_.element_bytes(load->array);
  std::map<std::vector<int64_t>, std::map<size_t, int64_t>> rows;
  for (const auto &[lane, pixel] : llvm::enumerate(columns->offsets)) {
    std::vector<int64_t> row;
    row.reserve(outer.size());
    for (const Pattern &own : outer) row.push_back(own.offsets[lane]);
    rows[row][lane] = (pixel * access.elements_per_pixel() + channels->offsets[lane]) * bytes;
  }
  const auto [least, most] = std::ranges::minmax(columns->offsets);
  const int64_t reach =
      std::max(most - least + 1, std::abs(columns->advance)) * access.elements_per_pixel();
  workspace_.routed_vectors += reach * std::ssize(rows) / workspace_.points();
  if (reach * std::ssize(rows) >
          (selector.is_in_loop() ? most_stride_in_loop : most_permuted_stride) *
              workspace_.points() ||
      workspace_.routed_vectors > most_routed_vectors || rows.size() > most_permuted_rows)
    return {};
  if (bytes < workspace_.unit) throw NeedsByteLanes();

  LaneWriter &writer = selector.writer;
  Lanes lanes(static_cast<size_t>(bytes / workspace_.unit));
  for (const auto &[row, places] : rows) {
    for (const auto &[axis, offset] : llvm::enumerate(row))
      access.outer[axis].base = to_wrapping_expr(outer[axis].start + offset);
    const FoundRow found = find_row(selector, access, *columns);
    if (const int64_t apart = rows.size() == 1 ? wide_stride_of(places, bytes) : 0) {
      Exprs vectors;
      for (int64_t i = 0; i < std::ssize(lanes); i++) {
        const Linear byte =
            found.byte + places.at(0) + Int128{i} * (hvx_vector_bytes / bytes) * apart;
        vectors.push_back(writer.share(array.name + "_loaded",
                                       intrinsic("sl_hvx_every_nth", Type::Vector,
                                                 {found.pixels, to_exact_expr(byte),
                                                  integer(apart / bytes), integer(bytes)})));
      }
      for (const auto &[part, vector] : llvm::enumerate(lanes))
        vector = writer.deal(array.name, vectors, part, bytes);
      continue;
    }
    const auto [low, high] = std::ranges::minmax(llvm::make_second_range(places));
    const int64_t origin = origin_for(low, high);
    // By the vector that is loaded, and then by the one of the result.
    std::map<int64_t, std::map<size_t, std::vector<std::pair<size_t, int>>>> moves;
    for (const auto &[lane, place] : places) {
      for (int byte = 0; byte < bytes; byte++)
        moves[(place - origin) / hvx_vector_bytes][lane % lanes.size()].emplace_back(
            lane / lanes.size() * static_cast<size_t>(bytes) + static_cast<size_t>(byte),
            (place - origin) % hvx_vector_bytes + byte);
    }
    for (const auto &[vector, parts] : moves) {
      const Expr byte = to_exact_expr(found.byte + (origin + vector * hvx_vector_bytes));
      const Expr source =
          writer.share(array.name + "_loaded",
                       intrinsic("sl_hvx_pixels_at", Type::Vector, {found.pixels, byte}));
      for (const auto &[part, own] : parts)
        lanes[part] = route(writer, array.name, source, own, lanes[part]);
    }
  }
  return writer.named(array.name + "_picked", lanes);
}

}  // namespace sluice::hvx
