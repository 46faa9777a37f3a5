#include "passes/hvx/row_loop.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/MathExtras.h>

#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/tile_sums.h"
#include "passes/hvx/select/look_up.h"
#include "passes/hvx/share_columns.h"

namespace sluice::hvx {
namespace {

/// The fewest points in a round.
constexpr int64_t least_points = 32;
/// With more, Clang 19 does not move a loop's test to its end. It then neither pipelines the loop
/// nor sees that it runs once, and can crash on what is left.
constexpr size_t most_windows_in_for_loop = 6;

Expr aligned(const Expr &window, int64_t bytes) {
  const auto vector = [&](const char *name) { return member(window, name, Type::Vector); };
  if (bytes % hvx_vector_bytes == 0)
    return vector(bytes == 0 ? "current" : bytes > 0 ? "next" : "previous");
  const char count = std::abs(bytes) < 8 ? 'I' : 'R';
  return bytes > 0 ? instruction(fmt::format("V_valign_VV{}", count),
                                 {vector("next"), vector("current"), integer(bytes)})
                   : instruction(fmt::format("V_vlalign_VV{}", count),
                                 {vector("current"), vector("previous"), integer(-bytes)});
}

/// A reduction across the columns of each point's tile takes just the point's own term, from each
/// lane.
Expr with_lanes_across_tiles(const Expr &value, const Var &column, const Var &lane) {
  return rewrite(value, [&](const Expr &e) {
    if (!is_reduce(e) || e->vars.size() != 1 || !is_across_lanes(e, ranges_of(e)[0])) return e;
    const int64_t width = ranges_of(e)[0].count().value_or(1);
    // A stand-in shows whether the column has any other use.
    const Var own = renamed(column, column->name);
    const Expr term =
        at_column(e->args.back(), linearize(tile_start(column, width)), e->vars[0], value_of(own),
                  make(Op::BitAnd, {value_of(lane), integer(width - 1)}));
    if (uses(e, lane) || uses(term, column) || !uses(term, own)) return e;
    return with_loops(
        reduce(e->reduction, ranges_of(e), substitute(term, {own}, {value_of(column)})),
        [](Variable &var, size_t) {
          var.loop = {.mapping = Mapping::Lanes, .is_contracted = true};
        });
  });
}

/// Whether the access is to the point's own column, of a temporary whose rows are whole vectors.
bool is_in_whole_vectors(const Workspace &workspace, const Access &access) {
  const Buffer &buffer = workspace.builder.plan().buffer_of(access.array);
  const Linear width = linearize(buffer.shape.back());
  const auto is_whole = [&](Int128 count) { return count % workspace.points() == 0; };
  return !buffer.parameter && !buffer.is_swapped && bytes_of(buffer.type) == workspace.unit &&
         is_whole(width.constant) &&
         std::ranges::all_of(width.terms, is_whole, &Linear::Term::factor) && access.stride == 1 &&
         access.channels == 0 && !access.is_guarded && !access.column.border &&
         access.column.offset == 0 && is_integer_value(access.column.base, 0);
}

Block tested_at_end(For loop) {
  const Expr has_more = make(Op::Lt, {value_of(loop.var), loop.end});
  loop.body.emplace_back(Assign{value_of(loop.var), loop.next});
  return {Declare{{.var = loop.var, .is_writable = true}, loop.start},
          If{has_more, {Repeat{std::move(loop.body), has_more}}}};
}

}  // namespace

Expr with_remainder(const Expr &e, const Var &var, int64_t modulus, const Expr &value) {
  return rewrite(e, [&](const Expr &node) {
    if (node->op != Op::Mod && node->op != Op::BitAnd) return node;
    const int64_t operand = as_integer(node->args[1]).value_or(-1);
    const bool is_remainder = node->op == Op::Mod ? operand > 0 && modulus % operand == 0
                                                  : operand >= 0 && operand < modulus;
    const Linear dividend = linearize(node->args[0]);
    const Int128 factor = dividend.factor_of(value_of(var));
    if (!is_remainder || factor == 0) return node;
    return fold(with_args(
        node, {to_wrapping_expr(dividend + (linearize(value) - Linear::of(value_of(var))) * factor),
               node->args[1]}));
  });
}

RowLoop::Phase::Phase(RowLoop &loop, bool is_ahead)
    : writer(block, loop.workspace_.unit, loop.workspace_.vector_stages),
      selector(loop.workspace_.program, loop.values, writer,
               {.variable =
                    [&loop, is_ahead](const Var &var) {
                      return loop.variable(var, is_ahead ? loop.ahead_ : loop.current_);
                    },
                .load = [&loop](Selector &own, const Expr &e) { return loop.load(own, e); },
                .scalar =
                    [&loop](const std::string &name, const Expr &e, Block *inner) {
                      return inner != nullptr ? loop.scalars.compute(e, *inner)
                                              : loop.scalars.hoist(name, e);
                    },
                .record =
                    [&loop](const std::string &name, std::string_view type, const Expr &e,
                            Block *inner) {
                      return inner != nullptr ? declare_record(*inner, name, type,
                                                               loop.scalars.compute(e, *inner))
                                              : loop.scalars.record(name, type, e);
                    },
                .before_loop =
                    [&loop, is_ahead](Selector &own, const Expr &e) {
                      if (!is_ahead) loop.places_.prepare_for(own, e);
                    }}) {
  writer.subject = {loop.workspace_.program[loop.stage_].name, loop.stage_};
}

RowLoop::RowLoop(Workspace &workspace, Frame where, Block &setup, Block &pass, ArrayId stage)
    : frame(std::move(where)),
      values(workspace.program),
      scalars(workspace, values, frame, setup, pass),
      round(make_var("v", Type::I32, Range::between(-2, frame.most_points))),
      part(count_variable("part")),
      workspace_(workspace),
      stage_(stage),
      sources_(workspace, values, frame, scalars),
      lane_(make_var("lane", Type::I32, Range::between(0, workspace.points() - 1))),
      places_(workspace, values, frame, scalars, round, lane_),
      ahead_(*this, true),
      current_(*this, false) {
  values.add_varying(frame.column);
  values.add_varying(lane_);
}

Exprs RowLoop::prepare(std::vector<Instance> instances) {
  for (Instance &instance : instances) {
    if (frame.phase)
      instance.value = with_remainder(instance.value, frame.column, least_points,
                                      plus(value_of(lane_), *frame.phase & (least_points - 1)));
    instance.value = simplify(workspace_.program, instance.value);
    if (frame.phase == 0)
      instance.value = with_lanes_across_tiles(instance.value, frame.column, lane_);
    instance.value = rewrite(instance.value, [&](const Expr &e) { return as_test_of_lane(e); });
  }
  const Expr all =
      share_columns(values, tuple(bind_instances(workspace_, values, frame, sources_, instances)));
  values.for_each_reached(all, [&](const Expr &e) {
    const auto found = e->op == Op::Variable ? values.as_neighbour(e->vars[0]) : std::nullopt;
    if (found && found->shift != 0) shifted_.insert(found->stream);
  });
  return all->args;
}

Expr RowLoop::as_test_of_lane(const Expr &test) {
  if (workspace_.unit == 4 || !llvm::is_contained({Op::Lt, Op::Le, Op::Gt, Op::Ge}, test->op) ||
      test->args[0]->type != Type::I32 || !uses(test, frame.column))
    return test;
  // The test holds where `margin` is at least 0.
  const Linear excess = exact_value(test->args[0]) - exact_value(test->args[1]);
  const Linear margin = (test->op == Op::Gt || test->op == Op::Ge ? excess : excess * -1) -
                        (test->op == Op::Gt || test->op == Op::Lt ? 1 : 0);
  const Int128 slope = margin.factor_of(value_of(frame.column));
  const Linear rest = margin - Linear::of(value_of(frame.column)) * slope;
  if (slope * slope != 1 || !is_entry_value(to_expr(rest))) return test;
  const Linear limit = slope > 0 ? rest * -1 : rest + 1;
  auto known = llvm::find_if(limits_, [&](const auto &each) { return each.second == limit; });
  if (known == limits_.end()) {
    const Var count = make_var(slope > 0 ? "lanes_before" : "lanes_within", Type::I32,
                               Range::between(0, workspace_.points()));
    values.add_varying(count);
    known = limits_.insert(known, {count, limit});
  }
  return make(slope > 0 ? Op::Ge : Op::Lt, {value_of(lane_), value_of(known->first)});
}

bool RowLoop::depends_on_place(const Expr &value) const {
  return values.depends_on(value, frame.row) || values.depends_on(value, frame.column) ||
         values.depends_on(value, lane_);
}

Expr RowLoop::first_column() const {
  return to_exact_expr(linearize(frame.first) + Linear::of(value_of(round)) * workspace_.points());
}

const Exprs &RowLoop::windows_of(const Var &stream) {
  if (const auto found = windows_.find(stream); found != windows_.end()) return found->second;
  const Lanes lanes = ahead_.selector.lanes_of(stream);
  llvm::StringRef stem = stream->name;
  stem.consume_back("_here");
  Exprs windows;
  for (const auto &[i, vector] : llvm::enumerate(lanes)) {
    const Expr window =
        declare_record(declarations_, part_name(stem.str(), i, lanes.size()) + "_window",
                       "sl_hvx_window", tuple({integer(0)}), true);
    ahead_.writer.assign(window, intrinsic("sl_hvx_slide", Type::Void, {window, vector}));
    windows.push_back(window);
  }
  has_computed_window_ = has_computed_window_ || !sources_.is_loaded_whole(stream);
  return windows_[stream] = windows;
}

Lanes RowLoop::neighbour(const Var &var, const Values::Neighbour &where, LaneWriter &writer) {
  const Exprs &windows = windows_of(where.stream);
  const int64_t count = std::ssize(windows);
  Lanes lanes;
  for (int64_t own = 0; own < count; own++) {
    const int64_t distance = llvm::divideFloorSigned(own + where.shift, count);
    lanes.push_back(aligned(windows[static_cast<size_t>(own + where.shift - distance * count)],
                            distance * count * writer.unit()));
  }
  return writer.named(var->name, lanes);
}

Lanes RowLoop::variable(const Var &var, Phase &phase) {
  LaneWriter &writer = phase.writer;
  if (&phase == &ahead_)
    return sources_.provides(var)
               ? sources_.load(var, writer, plus(value_of(round), 1), value_of(part))
               : Lanes();
  if (var == lane_)
    return writer.named("lane",
                        {intrinsic("sl_hvx_lane_numbers", Type::Vector, {integer(writer.unit())})});
  if (var == frame.column)
    return writer.named(var->name,
                        each("Vw_vadd_VwVw", {writer.splat(first_column(), 4),
                                              phase.selector.select(value_of(lane_), 4)}));
  for (const auto &[count, limit] : limits_) {
    if (var != count) continue;
    const Expr left = to_expr(limit - linearize(first_column()));
    const Expr lanes = make(Op::Min, {make(Op::Max, {left, integer(0, left->type)}),
                                      integer(workspace_.points(), left->type)});
    return writer.named(var->name, writer.splat(cast(Type::I32, lanes), writer.unit()));
  }
  const std::optional<Values::Neighbour> where = values.as_neighbour(var);
  if (where && (where->shift != 0 || shifted_.contains(var) || ahead_.selector.has_lanes_of(var)))
    return neighbour(var, *where, writer);
  return sources_.provides(var) ? sources_.load(var, writer, value_of(round), nullptr) : Lanes();
}

Lanes RowLoop::load_apart(Selector &selector, const Expr &e) {
  const auto follows_column = [&] { return values.depends_on(e, frame.column); };
  // A window computes the round ahead, of which only the streams are known.
  const bool is_current = &selector == &current_.selector;
  Lanes lanes = is_current ? places_.transposed(selector, e) : Lanes();
  if (lanes.empty() && is_current && (follows_column() || workspace_.element_bytes(e->array) > 2))
    lanes = places_.permuted(selector, e);
  if (!lanes.empty()) return lanes;
  return look_up(workspace_, selector, e,
                 [&] { return is_current ? places_.resampled(selector, e) : Lanes(); });
}

Lanes RowLoop::load(Selector &selector, const Expr &e) {
  std::optional<Access> access = selector.is_in_loop()
                                     ? access_of(workspace_, values, {.column = frame.column}, e)
                                     : std::nullopt;
  if (!access || access->is_halved) return load_apart(selector, e);
  access->is_guarded = e->guards;
  if (frame.phase == 0 && is_in_whole_vectors(workspace_, *access)) {
    const Expr load = intrinsic("sl_hvx_aligned_at", Type::Vector,
                                {place_of(workspace_, *access, nullptr).address,
                                 to_exact_expr(linearize(first_column()) * workspace_.unit)});
    return {selector.writer.share(workspace_.program[e->array].name + "_loaded",
                                  scalars.compute(load, selector.writer.block()))};
  }

  if (Lanes lanes = places_.in_band(selector.writer, *access); !lanes.empty()) return lanes;
  const Expr left =
      to_exact_expr(linearize(frame.count) - Linear::of(value_of(round)) * workspace_.points());
  return load_loosely(workspace_, scalars, selector.writer, *access, first_column(),
                      make(Op::Min, {left, integer(workspace_.points())}));
}

Block RowLoop::write(const std::function<void(Selector &)> &finish) {
  try {
    finish(current_.selector);
  } catch (Obstacle &obstacle) {
    if (!obstacle.stage) obstacle.stage = stage_;
    throw;
  }
  bool has_parts = !windows_.empty();
  visit_expressions(current_.block, [&](const Expr &e) { has_parts = has_parts || uses(e, part); });
  For loop = counted_loop(round, integer(0), frame.rounds, std::move(current_.block));
  // A row is so few vectors that an unrolled loop's remainder costs more than it saves.
  if (!frame.joins_rows) loop.hint = For::Hint::KeepRolled;
  // Clang 19's software pipeliner can end a loop with a stale half of a computed pair.
  if (has_computed_window_) loop.hint = For::Hint::InOrder;
  if (!has_parts) return {std::move(loop)};

  const Expr middle = symbol("SL_MIDDLE");
  if (!windows_.empty()) {
    ahead_.block.emplace_back(If{make(Op::Ge, {value_of(part), middle}), std::move(loop.body)});
    loop.body = std::move(ahead_.block);
  }
  loop.start = intrinsic("sl_hvx_start", Type::I32, {value_of(part), frame.rounds});
  loop.end = intrinsic("sl_hvx_start", Type::I32, {plus(value_of(part), 1), frame.rounds});
  For parts =
      counted_loop(part, windows_.empty() ? middle : symbol("SL_LEFT_EDGE"), symbol("SL_PARTS"),
                   declarations_.size() > most_windows_in_for_loop ? tested_at_end(std::move(loop))
                                                                   : Block{std::move(loop)});
  parts.hint = For::Hint::Unroll;
  declarations_.emplace_back(std::move(parts));
  return declarations_;
}

}  // namespace sluice::hvx
