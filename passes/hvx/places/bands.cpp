// A loop that searches or sums around each point reads a few rows many times. They are copied side
// by side with their borders, so that no load in the loop needs a test.
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "passes/hvx/places/places.h"
#include "passes/tuning/hvx.h"

namespace sluice::hvx {
namespace {

/// The terms of an index that keep their values while the loop runs.
Expr fixed_part(const Expr &index, const std::set<Var> &inner) {
  Linear fixed = linearize(index);
  fixed.constant = 0;
  std::erase_if(fixed.terms, [&](const Linear::Term &term) {
    return contains(term.atom, [&](const Expr &e) {
      return e->op == Op::Variable && inner.contains(e->vars[0]);
    });
  });
  return to_wrapping_expr(fixed);
}

Expr past(const Access::Index &index, const Access::Index &origin) {
  return to_wrapping_expr(linearize(index.base) + index.offset - linearize(origin.base));
}

/// Whether they differ only in their row and column.
bool share_plane(const Access &band, Access access) {
  access.column.base = band.column.base;
  if (!access.outer.empty() && access.array == band.array && access.channels == band.channels)
    access.outer.back().base = band.outer.back().base;
  return band.is_like(access) && band.column.border == access.column.border &&
         std::ranges::equal(band.outer, access.outer, {}, &Access::Index::border,
                            &Access::Index::border);
}

Expr row_past(const Access &access, const Access &origin) {
  return access.outer.empty() ? integer(0) : past(access.outer.back(), origin.outer.back());
}

int64_t count_in(const Range &range) { return static_cast<int64_t>(range.hi - range.lo) + 1; }

}  // namespace

void Places::note_band(std::vector<Band> &bands, const Expr &load, const std::set<Var> &inner,
                       double times) {
  const std::optional<Access> access =
      access_of(workspace_, values_, {.column = frame_.column}, load);
  if (!access || access->is_halved || workspace_.builder.writes_memory_of(load->array)) return;
  Access origin = *access;
  origin.is_guarded = true;
  origin.column = {fixed_part(origin.column.base, inner), 0, origin.column.border};
  if (!origin.outer.empty()) origin.outer.back().base = fixed_part(origin.outer.back().base, inner);
  for (const Access::Index &index : origin.outer) {
    if (linearize(index.base).terms.size() !=
            linearize(fixed_part(index.base, inner)).terms.size() ||
        contains(index.base, is_read))
      return;
  }
  if (contains(origin.column.base, is_read)) return;
  const Range rows = values_.ranges.of(row_past(*access, origin));
  const Range columns = values_.ranges.of(past(access->column, origin.column));
  const auto band = std::ranges::find_if(bands, [&](const Band &each) {
    return each.origin.is_like(origin) && share_plane(each.origin, origin);
  });
  if (band == bands.end()) return bands.push_back({origin, rows, columns, times});
  *band = {origin, hull(band->rows, rows), hull(band->columns, columns), band->loads + times};
}

void Places::open_bands(const Expr &reduction, const std::set<Var> &inner) {
  std::vector<Band> bands;
  const std::function<void(const Expr &, double)> visit = [&](const Expr &e, double times) {
    if (e->op == Op::Load && values_.varies(e)) note_band(bands, e, inner, times);
    if (is_reduce(e) && !is_shared_by_lanes(e))
      times *= std::min(points_of(e), static_cast<double>(values_.ranges.most_points(e)));
    for (const Expr &arg : e->args) visit(arg, times);
  };
  visit(reduction, 1);
  for (Band &band : bands) {
    if (count_in(band.rows) > most_band_rows || count_in(band.columns) > most_band_margin ||
        band.loads < static_cast<double>(least_loads_per_band_row * count_in(band.rows)))
      continue;
    copy_rows(band);
    bands_.push_back(std::move(band));
  }
}

void Places::copy_rows(Band &band) {
  Access access = band.origin;
  const std::string &name = workspace_.program[access.array].name;
  const int64_t pixel_bytes = workspace_.element_bytes(access.array) * access.elements_per_pixel();
  const int64_t margin = count_in(band.columns) - 1;
  const int64_t most_pixels = llvm::divideCeilSigned(frame_.most_points, workspace_.points()) *
                                  workspace_.points() * access.stride +
                              margin;
  band.lines = workspace_.add_lines(
      name + "_band",
      {count_in(band.rows),
       llvm::divideCeilSigned(most_pixels * pixel_bytes, hvx_vector_bytes) + spare_vectors});
  const Expr span =
      scalars_.record(name + "_span", "sl_hvx_span",
                      span_of(workspace_, access,
                              pixel_at(access, frame_.first, static_cast<int64_t>(band.columns.lo)),
                              to_exact_expr(linearize(frame_.count) * access.stride + margin)));
  const Var row = make_counter("i", 0, count_in(band.rows) - 1);
  if (!access.outer.empty())
    access.outer.back().base =
        to_wrapping_expr(linearize(access.outer.back().base) + Linear::of(value_of(row)) +
                         static_cast<Int128>(band.rows.lo));
  const RowPlace place = place_of(workspace_, access, nullptr);
  const Expr copy = intrinsic(
      "sl_hvx_copy", Type::Void,
      {span, place.address, place.exists, address(band.lines, {value_of(row), integer(0)})});
  Block body;
  const Expr call = scalars_.compute(copy, body);
  body.emplace_back(Evaluate{call});
  For loop = counted_loop(row, integer(0), integer(count_in(band.rows)), std::move(body));
  loop.hint = For::Hint::KeepRolled;
  scalars_.block_for(copy).emplace_back(std::move(loop));
}

Lanes Places::in_band(LaneWriter &writer, const Access &access) {
  const auto band = std::ranges::find_if(bands_, [&](const Band &each) {
    return share_plane(each.origin, access) &&
           values_.ranges.of(row_past(access, each.origin)).within(each.rows) &&
           values_.ranges.of(past(access.column, each.origin.column)).within(each.columns);
  });
  if (band == bands_.end()) return {};
  const std::string &name = workspace_.program[access.array].name;
  const int bytes = workspace_.element_bytes(access.array);
  if (bytes < workspace_.unit) throw NeedsByteLanes();
  const Linear row = linearize(row_past(access, band->origin)) - static_cast<Int128>(band->rows.lo);
  const Linear pixel = Linear::of(value_of(round_)) * workspace_.points() * access.stride +
                       linearize(past(access.column, band->origin.column)) -
                       static_cast<Int128>(band->columns.lo);
  const Expr line = address(band->lines, {to_exact_expr(row), symbol("SL_HVX_LINE_START")});
  const int64_t ways = access.stride * access.elements_per_pixel();
  Exprs vectors;
  for (int64_t i = 0; i < ways * bytes / workspace_.unit; i++) {
    const Expr byte =
        to_exact_expr(pixel * bytes * access.elements_per_pixel() + Int128{i} * hvx_vector_bytes);
    vectors.push_back(
        writer.share(name + "_loaded",
                     scalars_.compute(intrinsic("sl_hvx_unaligned_at", Type::Vector, {line, byte}),
                                      writer.block())));
  }
  Lanes lanes;
  for (int64_t part = 0; part < bytes / workspace_.unit; part++)
    lanes.push_back(
        writer.deal(name, vectors, static_cast<size_t>(part * ways + access.channel), bytes));
  return lanes;
}

}  // namespace sluice::hvx
