#include "passes/hvx/sinks.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include "passes/analysis/collisions.h"
#include "passes/lower/stores.h"

namespace sluice::hvx {
namespace {

constexpr int64_t histogram_bins = 256;

Expr store_of(const Group &group) {
  Expr found;
  for_each_node(group.output().value, [&](const Expr &e) {
    if (is_store(e)) found = e;
  });
  return found;
}

Expr write_of(Exprs indices, const Expr &value) {
  indices.push_back(value);
  return tuple(std::move(indices));
}

/// Whether the choice is only that of a scatter whose target may be outside its array.
bool tests_target(const Expr &choice) {
  const auto is_of_target = [&](const Expr &test) {
    return test->op == Op::Inside &&
           std::ranges::any_of(target_of(choice->args[1]),
                               [&](const Expr &index) { return equal(index, test->args[0]); });
  };
  return is_store(choice->args[1]) &&
         std::ranges::all_of(terms_of(Op::And, choice->args[0]), is_of_target);
}

}  // namespace

bool is_histogram(const Group &group) {
  const Expr scatter = store_of(group);
  return scatter && scatter->op == Op::Scatter &&
         contains(tuple(target_of(scatter)), [&](const Expr &e) {
           return e->op == Op::Variable
                      ? !e->vars[0]->is_entry &&
                            std::ranges::count(group.output().axes, e->vars[0], &StepAxis::var) == 0
                      : is_read(e);
         });
}

Expr Sinks::as_writes(const Expr &value) const {
  const Group &group = workspace_.group;
  if (value->op == Op::Let) return with_args(value, {value->args[0], as_writes(value->args[1])});
  if (group.is_staged(step_)) return tuple({write_of(point_of(step_), value)});
  if (!group.is_update) {
    Exprs writes;
    for (const Expr &result : value->args) writes.push_back(write_of(point_of(step_), result));
    return tuple(writes);
  }
  if (value->op == Op::Tuple && value->args.size() == 1) return as_writes(value->args[0]);
  // The test of a scatter's target can wait until the bins are added.
  if (value->op == Op::Select && !tests_target(value))
    throw Obstacle{"its points must pass a test"};
  if (value->op == Op::Select && is_histogram(group)) return as_writes(value->args[1]);
  if (!is_store(value))
    throw Obstacle{workspace_.program[group.result].is_recurrence
                       ? "each step of its loop needs the one before"
                   : value->op == Op::Select ? "its targets may be outside the array"
                                             : "each point stores to several places"};
  Expr stored = value->args.back();
  if (value->reduction != Reduction::Each && !is_histogram(group)) {
    const Type type = workspace_.program[value->array].type;
    stored = combiner_part_of(value).combined(read(value->array, type, target_of(value), Op::Load),
                                              stored);
  }
  return tuple({write_of(target_of(value), stored)});
}

void Sinks::add_histogram(ArrayId array, const Exprs &indices, const Expr &term) {
  Values &values = loop_.values;
  const auto is_fixed = [&](const Expr &e) {
    return !values.varies(e) && !(loop_.frame.row && values.depends_on(e, loop_.frame.row));
  };
  const auto index = std::ranges::find_if_not(indices, is_fixed);
  if (store_of(workspace_.group)->reduction != Reduction::Sum || !is_fixed(term) ||
      is_float(term->type) || is_float(workspace_.program[array].type))
    throw Obstacle{"it scatters, and does more than count"};
  if (index == indices.end() || !std::all_of(index + 1, indices.end(), is_fixed) ||
      !values.ranges.of(*index).fits(Type::U8))
    throw Obstacle{fmt::format("its histogram may have more than the {} bins that vhist counts",
                               histogram_bins)};
  if (workspace_.unit > 1) throw NeedsByteLanes();
  sinks_.push_back({.array = array,
                    .indices = indices,
                    .values = {*index},
                    .term = term,
                    .axis = static_cast<size_t>(index - indices.begin())});
}

void Sinks::add(const Expr &writes, int64_t row) {
  for (const auto &[array, write] : llvm::zip(step_.arrays, writes->args)) {
    const Exprs indices(write->args.begin(), write->args.end() - 1);
    const Expr &value = write->args.back();
    if (workspace_.group.is_staged(step_)) {
      sinks_.push_back({array, indices, {value}});
      continue;
    }
    if (is_histogram(workspace_.group)) {
      add_histogram(array, indices, value);
      continue;
    }
    const std::optional<Access> access = access_of(workspace_, loop_.values, loop_.frame,
                                                   read(array, value->type, indices, Op::Load));
    if (!access || access->stride != 1 || access->is_halved || access->column.border)
      throw Obstacle{"its neighbouring points are not side by side in memory"};
    auto sink = std::ranges::find_if(sinks_, [&](const Sink &each) {
      return each.row == row && each.access && each.access->is_like(*access) &&
             each.access->column.offset == access->column.offset;
    });
    if (sink == sinks_.end())
      sink = sinks_.insert(
          sink,
          {array, indices, Exprs(static_cast<size_t>(access->elements_per_pixel())), row, access});
    if (std::exchange(sink->values[static_cast<size_t>(access->channel)], value))
      throw Obstacle{"several of its channels store to one place"};
  }
}

void Sinks::open() {
  // Two stores of a round to one row could overlap.
  if (workspace_.group.is_update && !is_histogram(workspace_.group) && sinks_.size() > 1 &&
      store_of(workspace_.group)->op == Op::Scatter)
    throw Obstacle{"each point stores to several places"};
  for (Sink &sink : sinks_) open(sink);
}

void Sinks::open(Sink &sink) {
  const Frame &frame = loop_.frame;
  Scalars &scalars = loop_.scalars;
  const std::string &name = workspace_.program[sink.array].name;
  const std::string own = name + (sink.row == 0 ? "" : "_lower");
  if (llvm::is_contained(sink.values, nullptr))
    throw Obstacle{"it stores only some of each pixel's channels"};
  const int bytes = sink.access ? workspace_.element_bytes(sink.array) : 1;
  const int64_t per_round = std::ssize(sink.values) * bytes / workspace_.unit;
  const Expr vectors = field("vectors", to_exact_expr(linearize(frame.rounds) * per_round));
  if (const std::optional<Access> &access = sink.access) {
    const Expr span = scalars.record(
        name + "_span", "sl_hvx_span",
        span_of(workspace_, *access, pixel_at(*access, frame.first, access->column.offset),
                frame.count, {vectors}));
    sink.place = {scalars.record(name + "_writer", "sl_hvx_writer",
                                 reader_or_writer(workspace_, *access, "sl_hvx_writer", span)),
                  place_of(workspace_, *access, nullptr).address,
                  sink.row == 0 ? integer(1, Type::Bool)
                                : make(Op::Lt, {plus(value_of(frame.row), sink.row), bottom_})};
  } else if (sink.term) {
    sink.bytes = workspace_.add_lines(
        name + "_values", {workspace_.group.tile_height() * frame.most_points + hvx_vector_bytes},
        Type::U8);
    const Expr span = scalars.record(
        name + "_span", "sl_hvx_span",
        tuple({field("element_bytes", integer(1)), field("count", frame.count), vectors}));
    const Expr writer =
        intrinsic("sl_hvx_writer_for", Type::Void, {span, address(sink.bytes, {}), frame.count});
    const Expr offset =
        frame.row ? make_exact(Op::Mul,
                               {make_exact(Op::Sub, {value_of(frame.row), frame.top}), frame.count})
                  : integer(0);
    sink.place = {scalars.record(name + "_writer", "sl_hvx_writer", writer),
                  address(sink.bytes, {offset}), integer(1, Type::Bool)};
  }
  Expr start;
  if (sink.place.empty()) {
    start = staged_row(workspace_, sink.array, sink.indices);
  } else {
    sink.place[1] = scalars.compute(sink.place[1], scalars.pass);
    Exprs args = sink.place;
    args.push_back(
        address(workspace_.add_lines(
                    own + "_line",
                    {llvm::divideCeilSigned(frame.most_points, workspace_.points()) * per_round}),
                {}));
    start = intrinsic("sl_hvx_begin_row", Type::Pointer, args);
  }
  sink.vectors = make_var(own + "_out", Type::Vector, {});
  scalars.pass.emplace_back(
      Declare{{.var = sink.vectors, .is_pointer = true, .is_writable = true}, start});
}

Exprs Sinks::density_tests() const {
  Exprs tests;
  for (const Sink &sink : sinks_) {
    std::optional<Access> access = sink.access;
    if (!access || loop_.depends_on_place(tuple(sink.values))) return {nullptr};
    access->rolling = access->outer.size() - 1;
    access->advance = 1;
    tests.push_back(is_dense(workspace_, loop_.frame, *access, sink.place[0]));
  }
  return tests;
}

void Sinks::store(Selector &selector) const {
  LaneWriter &writer = selector.writer;
  for (const Sink &sink : sinks_) {
    const std::string name = workspace_.program[sink.array].name + (sink.row == 0 ? "" : "_lower");
    const llvm::SaveAndRestore subject(writer.subject, {name, sink.array});
    const int bytes = sink.access ? workspace_.element_bytes(sink.array)
                      : sink.term ? 1
                                  : workspace_.staged_bytes(sink.array);
    const size_t channels = sink.values.size();
    Exprs vectors(channels * static_cast<size_t>(bytes / writer.unit()));
    for (const auto &[channel, value] : llvm::enumerate(sink.values)) {
      if (channels > 1) writer.subject.name = fmt::format("{}_c{}", name, channel);
      Lanes lanes = selector.select(value, bytes);
      if (channels > 1) lanes = writer.named(writer.subject.name, lanes);
      for (const auto &[part, vector] : llvm::enumerate(lanes))
        vectors[part * channels + channel] = vector;
    }
    writer.note_lanes(integer_type(bytes, selector.range_of(sink.values[0]).lo < 0));
    if (sink.term) workspace_.vector_stages[sink.array].instructions.insert("vhist");
    if (sink.access) vectors = writer.weave(name, vectors, bytes);
    for (const auto &[i, vector] : llvm::enumerate(vectors))
      writer.assign(
          element(sink.vectors,
                  {to_exact_expr(Linear::of(value_of(loop_.round)) * vectors.size() + i)}),
          vector);
  }
}

void Sinks::close() const {
  for (const Sink &sink : sinks_) {
    if (sink.place.empty()) continue;
    Exprs args = sink.place;
    args.push_back(address(sink.vectors, {}));
    loop_.scalars.pass.emplace_back(Evaluate{intrinsic("sl_hvx_end_row", Type::Void, args)});
  }
}

void Sinks::finish_tile(Block &block) const {
  const Frame &frame = loop_.frame;
  for (const Sink &sink : sinks_) {
    if (!sink.term) continue;
    const Array &array = workspace_.program[sink.array];
    const Var bins = make_var("bins", Type::I32, Range::between(0, INT32_MAX));
    const Var bin = make_counter("bin", 0, histogram_bins - 1);
    const Expr points =
        frame.row ? make_exact(Op::Mul, {make_exact(Op::Sub, {bottom_, frame.top}), frame.count})
                  : frame.count;
    Exprs indices = sink.indices;
    indices[sink.axis] = value_of(bin);
    const Expr count = element(bins, {value_of(bin)});
    Exprs tests{make(Op::Ne, {count, integer(0)})};
    for (const auto &[axis, index] : llvm::enumerate(indices)) {
      const Expr extent = workspace_.extent(sink.array, axis);
      if (!loop_.values.ranges.of(index).within({0, range_of_entry(extent).lo - 1}))
        tests.push_back(make(Op::Inside, {index, extent}));
    }
    const Type type = sink.term->type;
    const Expr added = is_integer_value(sink.term, 1)
                           ? cast(type, count)
                           : make(Op::Mul, {sink.term, cast(type, count)});
    Block body;
    If add{loop_.scalars.compute(join(Op::And, tests), body)};
    const Expr target = workspace_.builder.element_in_memory(
        sink.array, loop_.scalars.compute(tuple(indices), add.then)->args);
    const Expr sum = make(Op::Add, {cast(type, target), loop_.scalars.compute(added, add.then)});
    add.then.emplace_back(Assign{target, cast(target->type, sum)});
    body.emplace_back(std::move(add));
    block.insert(
        block.end(),
        {Remark{{}, fmt::format("Count the tile's values, and add the counts to {}.", array.name)},
         Declare{{.var = bins, .dimensions = {integer(histogram_bins)}, .is_writable = true}},
         Evaluate{intrinsic("sl_hvx_histogram", Type::Void,
                            {address(bins, {}), address(sink.bytes, {}), points})},
         counted_loop(bin, integer(0), integer(histogram_bins), std::move(body))});
  }
}

}  // namespace sluice::hvx
