#include "passes/hvx/sources.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "passes/analysis/footprint.h"

namespace sluice::hvx {
namespace {

using Role = StepAxis::Role;

/// Rows and columns that are further from the others are read apart.
constexpr int64_t widest_row_gap = 4;
constexpr int64_t widest_column_gap = 256;
/// The runtime keeps both edges of a row in one vector.
constexpr int64_t edge_bytes = hvx_vector_bytes / 2;

/// With more rows a pass, what the next 32 passes read would not stay in the cache.
constexpr int64_t tallest_prefetched_pass = 8;

Expr scaled(const Expr &e, int64_t factor, int64_t offset = 0) {
  return to_exact_expr(linearize(e) * factor + offset);
}

bool covers(const Access &whole, const Access &part) {
  const auto has_border = [](const Access::Index &a, const Access::Index &b) {
    return a.border || !b.border;
  };
  return whole.is_like(part) && has_border(whole.column, part.column) &&
         std::ranges::equal(whole.outer, part.outer, has_border) &&
         (whole.outside || !part.outside) && (whole.is_guarded || !part.is_guarded);
}

Lanes dealt(LaneWriter &writer, const std::string &name, const Exprs &vectors, int64_t ways,
            int64_t phase, int bytes) {
  Lanes lanes;
  for (int64_t part = 0; part < bytes / writer.unit(); part++)
    lanes.push_back(writer.deal(name, vectors, static_cast<size_t>(part * ways + phase), bytes));
  return lanes;
}

/// Each element is the value of two points.
Lanes doubled(LaneWriter &writer, const std::string &name, Exprs vectors, int64_t ways,
              int64_t phase, int bytes) {
  Lanes lanes;
  for (int64_t part = 0; bytes > writer.unit() && part < bytes / writer.unit(); part++)
    lanes.push_back(
        writer.deal(name, vectors, static_cast<size_t>(part / 2 * ways + phase), bytes));
  if (!lanes.empty()) return lanes;
  if (ways == 2 && bytes < 4)
    return each(fmt::format("{0}_vshuff{1}_{0}{0}", lane_name(bytes), phase == 0 ? 'e' : 'o'),
                {vectors, vectors});
  vectors.resize(static_cast<size_t>(ways), vectors.back());
  const Expr own =
      writer.share(name + "_coarse", writer.deal(name, vectors, static_cast<size_t>(phase), bytes));
  return {writer.weave(name, {own, own}, bytes)[0]};
}

int lane_bytes_of(const Workspace &workspace, ArrayId array) {
  const int bytes = workspace.element_bytes(array);
  if (bytes < workspace.unit) throw NeedsByteLanes();
  return bytes;
}

std::string row_name(const Program &program, const Access &access) {
  const Linear index =
      access.rolling || access.outer.empty() ? Linear() : linearize(access.outer.back().base);
  const Int128 row = index.is_constant() ? 0 : index.constant;
  return program[access.array].name + distance_word(static_cast<int64_t>(row), "above", "below");
}

}  // namespace

int64_t Sources::parity_of(const Access &access) const {
  return access.is_halved ? frame_.phase.value_or(0) & 1 : 0;
}

void Sources::note(Access access) {
  const int64_t row = access.row_offset();
  const int64_t column = access.column.offset + parity_of(access);
  const auto source = std::ranges::find_if(sources_, [&](const Source &each) {
    return each.access.is_like(access) && row >= each.top - widest_row_gap &&
           row <= each.bottom + widest_row_gap && column >= each.left - widest_column_gap &&
           column <= each.right + widest_column_gap;
  });
  if (source == sources_.end())
    return sources_.push_back({std::move(access), row, row, column, column});
  *source = {source->access, std::min(source->top, row), std::max(source->bottom, row),
             std::min(source->left, column), std::max(source->right, column)};
  Access &whole = source->access;
  for (auto [own, other] : llvm::zip(whole.outer, access.outer))
    own.border = own.border ? own.border : other.border;
  if (access.column.border) whole.column.border = access.column.border;
  if (access.outside) whole.outside = access.outside;
  whole.is_guarded = whole.is_guarded || access.is_guarded;
}

void Sources::open() {
  for (Source &source : sources_) open(source);
}

void Sources::open(Source &source) {
  const Access &access = source.access;
  const int bytes = lane_bytes_of(workspace_, access.array);
  const int64_t pixel_bytes = bytes * access.elements_per_pixel();
  const int64_t round_bytes =
      workspace_.points() * access.stride * pixel_bytes / (access.is_halved ? 2 : 1);
  int64_t before = std::max<int64_t>(access.is_halved ? -(source.left >> 1) : -source.left, 0);
  int64_t after = std::max<int64_t>(
      access.is_halved ? (source.right + 1) >> 1 : source.right + 1 - access.stride, 0);
  const bool is_near = std::max(before, after) * pixel_bytes <= edge_bytes || access.is_halved;
  const bool has_vector_edges = !access.column.border || before + after == 0 ||
                                std::has_single_bit(static_cast<uint64_t>(pixel_bytes));
  // A row that the loop also stores to is copied, so that its stores cannot alias its loads.
  source.is_in_place = is_near && has_vector_edges && frame_.phase.value_or(0) == 0 &&
                       round_bytes % hvx_vector_bytes == 0 &&
                       !workspace_.builder.writes_memory_of(access.array);
  int64_t extra = 0;
  if (!is_near) {
    source.origin = source.left;
    extra = source.right - source.left;
    before = after = 0;
  }
  const Expr count = access.is_halved ? make(Op::Div, {plus(frame_.count, 1), integer(2)})
                                      : scaled(frame_.count, access.stride, extra);
  Exprs fields;
  if (source.is_in_place)
    fields.push_back(field("vectors", scaled(frame_.rounds, round_bytes / hvx_vector_bytes)));
  const bool has_margins = before + after > 0;
  const std::string name = row_name(workspace_.program, access);
  Access middle = access;
  if (has_margins) middle.column.border.reset();
  Expr span = scalars_.record(
      name + (has_margins ? "_columns" : "_span"), "sl_hvx_span",
      span_of(workspace_, middle,
              pixel_at(access, plus(frame_.first, -parity_of(access)), source.origin), count,
              fields));
  if (has_margins)
    span = scalars_.record(
        name + "_span", "sl_hvx_span",
        intrinsic("sl_hvx_with_margins", Type::Void,
                  {span, integer(before), integer(after), runtime_border(access.column.border)}));
  const int64_t most_bytes =
      llvm::divideCeilSigned(frame_.most_points, workspace_.points()) * round_bytes +
      extra * pixel_bytes;
  open_rows(source, span, llvm::divideCeilSigned(most_bytes, hvx_vector_bytes) + spare_vectors);
}

void Sources::open_rows(Source &source, const Expr &span, int64_t line_vectors) {
  Access access = source.access;
  // After an odd number of rows, the second of a pass is not there.
  for (Access::Index &index : access.outer) {
    if (frame_.rows_per_pass > 1 && !index.border && !access.is_guarded &&
        values_.depends_on(index.base, frame_.row))
      index.border = Op::ClampIndex;
  }
  const std::string name = row_name(workspace_.program, access);
  const int64_t count = source.bottom - source.top + 1;
  const auto ring = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
  const Var lines =
      workspace_.add_lines(name + (ring > 1 ? "_lines" : "_line"),
                           ring > 1 ? std::vector{ring, line_vectors} : std::vector{line_vectors});
  const Expr reader =
      source.is_in_place
          ? scalars_.record(name + "_reader", "sl_hvx_reader",
                            reader_or_writer(workspace_, access, "sl_hvx_reader", span))
          : nullptr;
  source.reader = reader;
  const auto read_row = [&](const Expr &index) {
    const RowPlace place = place_of(workspace_, access, index);
    const Expr line =
        address(lines, ring > 1 ? Exprs{make(Op::BitAnd, {index, integer(ring - 1)}), integer(0)}
                                : Exprs{});
    if (reader)
      return intrinsic("sl_hvx_read", Type::Void, {reader, place.address, place.exists, line});
    return intrinsic(
        "sl_hvx_line", Type::Void,
        {intrinsic("sl_hvx_copy", Type::Pointer, {span, place.address, place.exists, line})});
  };
  const auto add_call = [&](Block &block, const std::string &function, Exprs args) {
    const Expr call = scalars_.compute(intrinsic(function, Type::Void, std::move(args)), block);
    block.emplace_back(Evaluate{call});
  };
  if (!access.rolling) {
    const Expr row = read_row(nullptr);
    if (!frame_.row && !access.is_guarded && !access.outside)
      add_call(scalars_.setup, "sl_hvx_prefetch_row",
               {span, place_of(workspace_, access, nullptr).address});
    // What the loop stores to must be read anew in each pass.
    Block &block =
        workspace_.builder.writes_memory_of(access.array) ? scalars_.pass : scalars_.block_for(row);
    source.rows = {
        declare_record(block, name + "_row", "sl_hvx_row", scalars_.compute(row, block))};
    return;
  }

  const size_t axis = *access.rolling;
  const Expr &base = access.outer[axis].base;
  if (access.advance <= tallest_prefetched_pass) {
    const Expr prefetch =
        scalars_.compute(prefetch_of(workspace_, frame_, access, span, source.top), scalars_.pass);
    scalars_.pass.emplace_back(Evaluate{prefetch});
  }
  if (count == 1) {
    source.rows = {
        declare_record(scalars_.pass, name + "_row", "sl_hvx_row",
                       scalars_.compute(read_row(moved(base, source.top)), scalars_.pass))};
    return;
  }
  const Expr rows = declare_record(scalars_.setup, name + "_rows", "sl_hvx_row",
                                   tuple({integer(0)}), true, count);
  for (int64_t i = 0; i < count; i++) source.rows.push_back(element(rows->vars[0], {integer(i)}));
  const auto roll = [&](Block &block, const Expr &index) {
    const Expr row = read_row(index);
    Exprs args{rows, integer(count)};
    llvm::append_range(args, reader ? row->args : Exprs{row});
    add_call(block, reader ? "sl_hvx_read_next" : "sl_hvx_roll", std::move(args));
  };
  const int64_t kept = std::max<int64_t>(count - access.advance, 0);
  const Expr first = moved(substitute(base, {frame_.row}, {frame_.top}), source.top);
  const auto below = [](const Expr &top, const Var &distance) {
    const Linear index = linearize(top) + Linear::of(value_of(distance));
    return top->exact || top->args.empty() ? to_exact_expr(index) : to_wrapping_expr(index);
  };
  if (kept == 0 && count > widest_row_gap) {
    const Var row = make_counter("i", 0, count - 1);
    Block body;
    const Expr value = scalars_.compute(read_row(below(moved(base, source.top), row)), body);
    body.emplace_back(Assign{element(rows->vars[0], {value_of(row)}), value});
    For loop = counted_loop(row, integer(0), integer(count), std::move(body));
    loop.hint = For::Hint::KeepRolled;
    return void(scalars_.pass.emplace_back(std::move(loop)));
  }
  if (kept == 1) {
    roll(scalars_.setup, first);
  } else if (kept > 1) {
    const Var ahead = make_counter("i", 0, kept - 1);
    Block body;
    roll(body, below(first, ahead));

    For loop = counted_loop(ahead, integer(0), integer(kept), std::move(body));
    loop.hint = For::Hint::KeepRolled;
    scalars_.setup.emplace_back(std::move(loop));
  }
  for (int64_t row = source.top + kept; row <= source.bottom; row++)
    roll(scalars_.pass, moved(base, row));
}

Exprs Sources::density_tests() const {
  Exprs tests;
  for (const Source &source : sources_) {
    const bool is_one_point = source.top == source.bottom && source.left == 0 && source.right == 0;
    tests.push_back(is_one_point && source.reader
                        ? is_dense(workspace_, frame_, source.access, source.reader)
                        : nullptr);
  }
  return tests;
}

Expr Sources::value_of_stream(ArrayId array, const std::string &name, Stream stream,
                              int64_t shift) {
  if (shift >= workspace_.points()) {
    stream.lead = shift / workspace_.points();
    shift %= workspace_.points();
  }
  for (const auto &[var, known] : streams_) {
    if (equal(known.row, stream.row) && known.phase == stream.phase && known.lead == stream.lead)
      return values_.neighbour(var, shift);
  }
  const Array &source = workspace_.program[array];
  const Var var = make_var(name == source.name ? name + "_here" : name, source.type, source.range);
  values_.add_stream(var);
  streams_[var] = std::move(stream);
  return values_.neighbour(var, shift);
}

Expr Sources::value_at(const Access &access) {
  const int64_t row = access.row_offset();
  const int64_t column = access.column.offset + parity_of(access);
  const Source &source = *std::ranges::find_if(sources_, [&](const Source &each) {
    return covers(each.access, access) && row >= each.top && row <= each.bottom &&
           column >= each.left && column <= each.right;
  });
  const int64_t ways = access.stride * access.elements_per_pixel();
  const int64_t element = (column - source.origin) * access.elements_per_pixel() + access.channel;
  const int64_t shift = llvm::divideFloorSigned(element, ways);
  const Stream stream{.row = source.rows[static_cast<size_t>(row - source.top)],
                      .bytes = workspace_.element_bytes(access.array),
                      .ways = ways,
                      .phase = element - shift * ways,
                      .is_halved = access.is_halved,
                      .is_in_place = source.is_in_place};
  const std::string phase =
      ways == 1 ? "" : fmt::format("_{}{}", access.stride == 1 ? "c" : "phase", stream.phase);
  return value_of_stream(
      access.array,
      row_name(workspace_.program, access) + distance_word(row, "above", "below") + phase, stream,
      shift);
}

Expr Sources::value_in_lines(const Expr &read) {
  const Array &array = workspace_.program[read->array];
  if (!workspace_.staged.contains(read->array))
    throw Obstacle{fmt::format("it reduces {}, which is in a line buffer", array.name)};
  std::string suffix;
  int64_t shift = 0;
  for (const auto &[axis, index] :
       llvm::zip(workspace_.group.staging(read->array)->axes, read->args)) {
    const Var &own = axis.role == Role::Column ? frame_.column : frame_.row;
    const Linear offset =
        axis.is_tiled() ? linearize(index) - Linear::of(value_of(own)) : linearize(index);
    const auto distance = static_cast<int64_t>(offset.constant);
    if (axis.role != Role::Outer && !offset.is_constant())
      throw Obstacle{fmt::format("it reads {} from a line buffer in a reduction that stays a loop",
                                 array.name)};
    if (axis.role == Role::Column) shift = distance + frame_.phase.value_or(0) - axis.lo;
    if (axis.role == Role::Row) suffix += distance_word(distance, "above", "below");
    if (axis.role == Role::Fixed) suffix += fmt::format("_c{}", distance - axis.lo);
  }
  const Expr row = scalars_.record(
      array.name + "_row" + suffix, "sl_hvx_row",
      intrinsic("sl_hvx_line", Type::Void, {staged_row(workspace_, read->array, read->args)}));
  return value_of_stream(
      read->array, array.name + suffix,
      {.row = row, .bytes = workspace_.staged_bytes(read->array), .is_staged = true}, shift);
}

bool Sources::is_loaded_whole(const Var &var) const {
  if (!provides(var)) return false;
  const Stream &stream = streams_.at(var);
  return stream.is_staged ||
         (stream.ways == 1 && !stream.is_halved && stream.bytes == workspace_.unit);
}

Lanes Sources::load(const Var &var, LaneWriter &writer, const Expr &round, const Expr &part) const {
  const Stream &stream = streams_.at(var);
  const int64_t round_bytes =
      workspace_.points() * stream.ways * stream.bytes / (stream.is_halved ? 2 : 1);
  const int64_t count = llvm::divideCeilSigned(round_bytes, hvx_vector_bytes);
  const Expr own_round = plus(round, stream.lead);
  Exprs vectors;
  for (int64_t i = 0; i < count; i++) {
    const Expr index = scaled(own_round, count, i);
    if (round_bytes % hvx_vector_bytes != 0) {
      vectors.push_back(intrinsic("sl_hvx_unaligned_at", Type::Vector,
                                  {member(stream.row, "vectors", Type::Pointer),
                                   scaled(own_round, round_bytes, i * hvx_vector_bytes)}));
    } else {
      vectors.push_back(part && stream.is_in_place
                            ? intrinsic("sl_hvx_ahead", Type::Vector, {stream.row, index, part})
                            : intrinsic("sl_hvx_at", Type::Vector, {stream.row, index}));
    }
  }
  if (stream.is_staged || (count == 1 && !stream.is_halved))
    return writer.named(var->name, vectors);
  const std::string name = stream.ways == 1 ? var->name : var->name.substr(0, var->name.rfind('_'));
  for (const auto &[i, vector] : llvm::enumerate(vectors))
    vector = writer.share(numbered(name + "_loaded", i, vectors.size()), vector);
  return writer.named(
      var->name,
      (stream.is_halved ? doubled(writer, name, vectors, stream.ways, stream.phase, stream.bytes)
                        : dealt(writer, name, vectors, stream.ways, stream.phase, stream.bytes)));
}

Expr staged_row(const Workspace &workspace, ArrayId array, const Exprs &indices) {
  return address(workspace.staged.at(array),
                 workspace.builder.staged_subscripts(
                     array, indices, [](const StepAxis &, const Expr &) { return integer(0); }));
}

Lanes load_loosely(Workspace &workspace, Scalars &scalars, LaneWriter &writer, const Access &access,
                   const Expr &column, const Expr &count) {
  const std::string name =
      row_name(workspace.program, access) + distance_word(access.column.offset, "left", "right");
  const int bytes = lane_bytes_of(workspace, access.array);
  const int64_t ways = access.stride * access.elements_per_pixel();
  const int64_t vector_count = ways * bytes / workspace.unit;
  Block &block = writer.block();
  if (access.column.border.value_or(Op::ClampIndex) == Op::ClampIndex && access.channels == 0 &&
      !access.is_guarded) {
    const Expr row = place_of(workspace, access, nullptr).address;
    const Expr extent = workspace.extent(access.array, access.outer.size());
    Exprs vectors;
    for (int64_t i = 0; i < vector_count; i++) {
      const Expr first =
          pixel_at(access, column, access.column.offset + i * hvx_vector_bytes / bytes);
      const Expr load =
          access.column.border
              ? intrinsic("sl_hvx_load_clamped", Type::Vector, {row, first, extent, integer(bytes)})
              : intrinsic("sl_hvx_load", Type::Vector,
                          {row, to_wrapping_expr(linearize(first) * bytes), scaled(extent, bytes)});
      vectors.push_back(writer.share(name + "_loaded", scalars.compute(load, block)));
    }
    return dealt(writer, name, vectors, ways, 0, bytes);
  }
  const Expr span = declare_record(
      block, name + "_span", "sl_hvx_span",
      scalars.compute(span_of(workspace, access, pixel_at(access, column, access.column.offset),
                              scaled(count, access.stride)),
                      block));
  const RowPlace place = place_of(workspace, access, nullptr);
  const Expr line =
      address(workspace.add_lines(name + "_line", {vector_count + spare_vectors}), {});
  const Expr row = declare_record(
      block, name + "_row", "sl_hvx_pixels",
      scalars.compute(
          intrinsic("sl_hvx_find", Type::Void, {span, place.address, place.exists, line}), block));
  Exprs vectors;
  for (int64_t i = 0; i < vector_count; i++)
    vectors.push_back(writer.share(
        name + "_loaded",
        intrinsic("sl_hvx_pixels_at", Type::Vector, {row, integer(Int128{i} * hvx_vector_bytes)})));
  return dealt(writer, name, vectors, ways, access.channel, bytes);
}

}  // namespace sluice::hvx
