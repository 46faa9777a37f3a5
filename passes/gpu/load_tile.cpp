#include "passes/gpu/load_tile.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/gpu/runs.h"
#include "passes/gpu/visit.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

constexpr int64_t most_points = 1 << 16;

/// What the function calls things along an axis. The last is along a row.
struct Words {
  const char *count;
  const char *place;
  const char *index;
  const char *begin;
  const char *least;
  const char *end;
  const char *extent;
  const char *stride;
};

constexpr std::array<Words, 3> all_words{{
    {"planes", "plane", "z", "front", "z_begin", "z_end", "depth", "plane_stride"},
    {"rows", "row", "y", "top", "y_begin", "y_end", "height", "row_stride"},
    {"columns", "column", "x", "left", "x_begin", "x_end", "width", ""},
}};

/// An axis of the box: the call's arguments or, in the function, its parameters.
struct BoxAxis {
  Expr count;
  Expr begin;
  /// The points that are needed. `least` is null if the box cannot start before it.
  Expr least;
  Expr end;
  /// Null if no border applies.
  Expr extent;
  Expr stride;
  Op border = Op::ClampIndex;
};

struct TileCopy {
  std::vector<BoxAxis> axes;
  Expr tile;
  Expr memory;
  /// The value of a constant border, or null.
  Expr outside;
};

/// Takes the borders off `index`, which must then be the axis plus a constant.
std::optional<BoxAxis> box_axis(const ThreadPoint &point, const StepAxis &axis, Expr index,
                                Exprs &tests) {
  BoxAxis found{.count = point.builder.staged_extent(point.step, axis)};
  if (is_index_remap(index->op)) {
    found.border = index->op;
    found.extent = index->args[1];
    index = Expr(index->args[0]);
  } else if (const auto test = std::ranges::find_if(
                 tests, [&](const Expr &e) { return equal(e->args[0], index); });
             test != tests.end()) {
    found.border = Op::Inside;
    found.extent = (*test)->args[1];
    tests.erase(test);
  }
  const Linear shift = linearize(index) - Linear::of(value_of(axis.var));
  if (!shift.is_constant()) return std::nullopt;
  // A run may start early, to be aligned.
  if (origin_of(point.step, axis) < axis.first ||
      (axis.role == StepAxis::Role::Column && point.step.run() > 1))
    found.least = integer(axis.first + shift.constant);
  found.begin = to_exact_expr(point.tile_begin(point.step, axis) + shift);
  found.end = to_exact_expr(linearize(axis.end) + shift);
  return found;
}

std::optional<TileCopy> as_tile_copy(const ThreadPoint &point, const Expr &value) {
  const KernelBuilder &builder = point.builder;
  const Step &step = point.step;
  const Expr load = bordered_load(value);
  const std::vector<const StepAxis *> shared = point.shared_axes();
  const std::vector<const StepAxis *> stored = step.stored_axes();
  if (!load || step.memory != Step::Memory::Fast || step.initial ||
      step.axis(StepAxis::Role::Fixed) != nullptr || shared.empty() ||
      shared.back() != step.axis(StepAxis::Role::Column) || load->args.size() < shared.size() ||
      !std::equal(shared.rbegin(), shared.rend(), stored.rbegin()) ||
      builder.program()[load->array].kind == Array::Kind::Table ||
      builder.writes_memory_of(load->array) || (value != load && value->args[1] != load))
    return std::nullopt;
  const Var &tile = builder.staging_of(step.arrays[0]).var;
  TileCopy copy{.outside = value != load ? value->args[2] : nullptr};
  Exprs tests = value != load ? terms_of(Op::And, value->args[0]) : Exprs();
  Exprs outer = load->args;
  for (const auto &[i, axis] : llvm::enumerate(shared)) {
    const size_t position = outer.size() - shared.size() + i;
    std::optional<BoxAxis> own =
        box_axis(point, *axis, std::exchange(outer[position], nullptr), tests);
    if (!own) return std::nullopt;
    if (axis != shared.back()) own->stride = builder.stride_of(load->array, position);
    copy.axes.push_back(*own);
  }
  const Expr offset = builder.offset_in_memory(load->array, outer);
  const Expr outside_box = tuple({offset, tuple(tests)});
  const auto varies = [&](const StepAxis *axis) { return uses(outside_box, axis->var); };
  if (std::ranges::any_of(shared, varies) || contains(outside_box, is_read) ||
      tile->type != builder.memory_of(load->array)->type)
    return std::nullopt;
  copy.memory = address(builder.memory_of(load->array), {offset});
  copy.tile = address(
      tile, builder.staged_subscripts(
                step.arrays[0], point_of(step), [&](const StepAxis &axis, const Expr &index) {
                  return llvm::is_contained(shared, &axis) ? integer(0)
                                                           : point.subscript(step, axis, index);
                }));
  if (shared.size() > 1)
    copy.tile = flat_address(
        tile, {copy.tile->args.begin(), copy.tile->args.end() - std::ssize(shared)}, Space::Shared);
  // Where the array's border cannot apply it does no harm, and more copies are then alike.
  const Array &array = builder.program()[load->array];
  const auto bordered =
      std::ranges::find_if(copy.axes, [](const BoxAxis &axis) { return axis.extent != nullptr; });
  for (size_t i = 0; i < shared.size() && bordered != copy.axes.end(); i++) {
    if (copy.axes[i].extent) continue;
    copy.axes[i].border = bordered->border;
    copy.axes[i].extent = array.shape[array.rank() - shared.size() + i];
  }
  if (tests.empty()) return copy;
  // A slice that is outside the array is as one with no rows.
  BoxAxis &first = copy.axes[0];
  if (!first.extent || first.border != Op::Inside) return std::nullopt;
  first.extent = make(Op::Select, {join(Op::And, tests), first.extent, integer(0)});
  return copy;
}

class TileLoader {
 public:
  TileLoader(KernelBuilder &builder, const TileCopy &copy, int64_t run, Expr filler)
      : builder_(builder),
        axes_(copy.axes),
        words_(std::span(all_words).last(axes_.size())),
        run_(run),
        array_(copy.memory->vars[0]->array),
        filler_(std::move(filler)) {
    const auto pointer = [&](const char *name, const Expr &start, bool is_tile) {
      // Oclgrind cannot run what inlining makes of `restrict`. The kernel has said it already.
      Var var = make_var(name, start->vars[0]->type);
      part_.parameters.push_back({.var = var,
                                  .is_pointer = true,
                                  .is_writable = is_tile,
                                  .space = is_tile ? Space::Shared : Space::Global,
                                  .may_alias = true});
      args_.push_back(start);
      return var;
    };
    tile_ = pointer("tile", copy.tile, true);
    pass(&BoxAxis::count, &Words::count);
    source_ = pointer("source", copy.memory, false);
    pass(&BoxAxis::stride, &Words::stride);
    pass(&BoxAxis::extent, &Words::extent);
    pass(&BoxAxis::begin, &Words::begin);
    for (auto [axis, words] : llvm::zip(axes_, words_)) {
      if (axis.least) axis.least = parameter(words.least, axis.least, Range::of_type(Type::I32));
      axis.end = parameter(words.end, axis.end, Range::of_type(Type::I32));
    }
    if (copy.outside)
      outside_ = parameter("outside", cast(tile_->type, copy.outside), Range::of_type(tile_->type));
  }

  Expr call() {
    if (run_ == 1) {
      copy_points();
    } else {
      runs_ = declare(part_.body, count_variable("runs"), all_runs());
      declare_inner_columns();
      copy_whole_runs();
      copy_cut_runs();
    }
    part_.name = name();
    return builder_.call(std::move(part_), std::move(args_));
  }

 private:
  /// Where a point, or the first of a run, is in the tile and in the source.
  struct Location {
    Expr place;
    Exprs indices;
  };

  static Var index_variable(const std::string &name) {
    return make_var(name, Type::I32, Range::between(-extent_slack, max_extent + 2 * extent_slack));
  }

  Expr parameter(const char *name, const Expr &argument, const Range &range) {
    args_.push_back(argument);
    part_.parameters.push_back({make_var(name, argument->type, range)});
    return value_of(part_.parameters.back().var);
  }

  void pass(Expr BoxAxis::*value, const char *Words::*word) {
    for (auto [axis, words] : llvm::zip(axes_, words_)) {
      const Expr argument = axis.*value;
      if (!argument) continue;
      // The same for every call, so that each gives the same code.
      const int64_t least = &axis == &axes_.back() ? run_ : 1;
      const Range range = value == &BoxAxis::count ? Range::between(least, most_points)
                                                   : Range::of_type(argument->type);
      axis.*value = parameter(words.*word, argument, range);
    }
  }

  /// How many runs the box has along the axes from `first` up to `end`.
  [[nodiscard]] Expr runs_along(size_t first, size_t end) const {
    Expr points = axes_[first].count;
    for (size_t i = first + 1; i < end; i++) points = make_exact(Op::Mul, {points, axes_[i].count});
    return run_ == 1 || end < axes_.size() ? points : make(Op::Div, {points, integer(run_)});
  }
  [[nodiscard]] Expr all_runs() const { return runs_along(0, axes_.size()); }

  /// Declares the place along each axis, up to `end`, of the `number`th run of those axes.
  Exprs declare_places(Expr number, size_t end, Block &block) const {
    Exprs places;
    for (size_t i = 0; i < end; i++) {
      const bool is_last = i + 1 == end;
      if (i > 0 && !is_last) number = declare(block, count_variable("rest"), number);
      places.push_back(declare(block, count_variable(words_[i].place),
                               !is_last ? make(Op::Div, {number, runs_along(i + 1, end)})
                               : end < axes_.size() ? number
                                                    : scaled_by(number, run_)));
      if (!is_last) number = remainder_after(number, places.back(), runs_along(i + 1, end));
    }
    return places;
  }

  Location locate(const Exprs &places, Block &block) const {
    Location location;
    for (const auto &[axis, words, own] : llvm::zip(axes_, words_, places)) {
      location.place =
          location.place
              ? make_exact(Op::Add, {make_exact(Op::Mul, {location.place, axis.count}), own})
              : own;
      location.indices.push_back(
          declare(block, index_variable(run_ > 1 && &axis == &axes_.back() ? "first" : words.index),
                  make_exact(Op::Add, {axis.begin, own})));
    }
    return location;
  }

  [[nodiscard]] Expr offset_of(const Exprs &indices) const {
    Expr offset;
    for (const auto &[axis, index] : llvm::zip(axes_, indices)) {
      const Expr term =
          axis.stride ? make_exact(Op::Mul, {cast(axis.stride->type, index), axis.stride}) : index;
      offset = offset ? make_exact(Op::Add, {offset, cast(offset->type, term)}) : term;
    }
    return offset;
  }

  static Expr guarded(const Exprs &tests, const Expr &value, const Expr &otherwise) {
    return make({.op = Op::Select,
                 .type = value->type,
                 .args = {join(Op::And, tests), value, otherwise},
                 .guards = true});
  }

  struct Tests {
    Exprs is_needed;
    Exprs is_inside;
  };

  /// Puts the first `count` indices through their borders.
  Tests apply_borders(Exprs &indices, size_t count) const {
    Tests tests;
    for (auto [axis, index] : llvm::zip(std::span(axes_).first(count), indices)) {
      if (axis.least) tests.is_needed.push_back(make(Op::Ge, {index, axis.least}));
      tests.is_needed.push_back(make(Op::Lt, {index, axis.end}));
      if (!axis.extent) continue;
      const Expr border = make(axis.border, {index, axis.extent});
      (axis.border == Op::Inside ? tests.is_inside.emplace_back() : index) = border;
    }
    return tests;
  }

  [[nodiscard]] Expr value_at(Exprs indices) const {
    const auto [is_needed, is_inside] = apply_borders(indices, axes_.size());
    const Expr value = element(source_, {offset_of(indices)});
    return guarded(is_needed, outside_ ? guarded(is_inside, value, outside_) : value,
                   cast(tile_->type, filler_));
  }

  void copy_points() {
    const Var point = count_variable("point");
    Block each;
    const auto [place, indices] = locate(declare_places(value_of(point), axes_.size(), each), each);
    each.emplace_back(Assign{element(tile_, {place}), value_at(indices)});
    part_.body.emplace_back(
        counted_loop(point, thread_index(), all_runs(), std::move(each), builder_.threads()));
  }

  void declare_inner_columns() {
    const BoxAxis &axis = axes_.back();
    inner_ = {axis.least, axis.end};
    if (!axis.extent) return;
    inner_.lo =
        declare(part_.body, index_variable("inner_begin"), make(Op::Max, {axis.least, integer(0)}));
    inner_.hi =
        declare(part_.body, index_variable("inner_end"), make(Op::Min, {axis.end, axis.extent}));
  }

  [[nodiscard]] Expr is_inner(const Expr &first, const Expr &length) const {
    return make(Op::And, {make(Op::Ge, {first, inner_.lo}),
                          make(Op::Le, {make_exact(Op::Add, {first, length}), inner_.hi})});
  }

  /// Loads a run, unless it is cut. One that is not needed or is outside keeps its first values.
  Block load_whole_run(const Expr &run, const Expr &registers, const Expr &is_whole) const {
    Block block;
    Location at = locate(declare_places(run, axes_.size(), block), block);
    const Expr first = at.indices.back();
    const Expr is_inside = is_inner(first, integer(run_));
    block.emplace_back(Assign{
        is_whole,
        make(Op::And, {make(Op::Lt, {run, runs_}),
                       make(Op::Or, {is_inside, make(Op::Ge, {first, axes_.back().end})})})});
    auto [tests, borders] = apply_borders(at.indices, axes_.size() - 1);
    llvm::append_range(tests, borders);
    tests.insert(tests.begin(), {is_whole, make(Op::Lt, {first, axes_.back().end})});
    block.emplace_back(If{join(Op::And, tests),
                          {Move{.registers = registers,
                                .memory = address(source_, {offset_of(at.indices)}),
                                .length = run_,
                                .piece = run_}}});
    return block;
  }

  void copy_whole_runs() {
    const Var batch = count_variable("batch");
    const Var turn = make_counter("turn", 0, gpu::loads_in_flight - 1);
    const Expr turns = integer(gpu::loads_in_flight);
    const Expr start = make_exact(
        Op::Add, {value_of(batch), make_exact(Op::Mul, {value_of(turn), builder_.threads()})});
    const Expr number = make_exact(Op::Add, {start, thread_index()});
    const Var values = make_var("values", tile_->type);
    const Var is_whole = make_var("is_whole", Type::Bool);
    const Expr registers = address(values, {value_of(turn), integer(0)});
    const Expr unloaded = outside_ ? outside_ : cast(tile_->type, filler_);
    const bool is_zero = equal(fold(unloaded), integer(0, tile_->type));

    Block load;
    const Var i = make_counter("i", 0, run_ - 1);
    if (!is_zero)
      load = {unrolled_loop(i, {Assign{element(values, {value_of(turn), value_of(i)}), unloaded}})};
    llvm::append_range(load, load_whole_run(declare(load, count_variable("run"), number), registers,
                                            element(is_whole, {value_of(turn)})));
    // Of constants alone, so that the target's compiler drops the turns that no thread has.
    const If has_turn{make(Op::Lt, {start, runs_}), std::move(load)};
    const If store{element(is_whole, {value_of(turn)}),
                   {Move{.registers = registers,
                         .memory = address(tile_, {scaled_by(number, run_)}),
                         .space = Space::Shared,
                         .is_store = true,
                         .length = run_,
                         .piece = run_}}};
    Block each{Declare{{.var = values, .dimensions = {turns, integer(run_)}, .is_writable = true},
                       is_zero ? tuple({tuple({unloaded})}) : nullptr},
               Declare{{.var = is_whole, .dimensions = {turns}, .is_writable = true},
                       tuple({integer(0, Type::Bool)})},
               unrolled_loop(turn, {has_turn}), unrolled_loop(turn, {store})};
    part_.body.insert(part_.body.end(),
                      {Remark{{}, "A thread asks for several whole runs before it waits for any."},
                       counted_loop(batch, integer(0), runs_, std::move(each),
                                    make_exact(Op::Mul, {turns, builder_.threads()}))});
  }

  /// The threads go down the columns. Along the rows, every turn of every warp would have a cut
  /// run, and wait for it.
  void copy_cut_runs() {
    const size_t outer = axes_.size() - 1;
    const Var run = count_variable("run");
    Block each;
    Exprs places;
    Expr across = value_of(run);
    if (outer > 0) {
      const Expr rows = runs_along(0, outer);
      across = declare(each, count_variable("across"), make(Op::Div, {value_of(run), rows}));
      places = declare_places(remainder_after(value_of(run), across, rows), outer, each);
    }
    places.push_back(declare(each, count_variable(words_.back().place), scaled_by(across, run_)));
    auto [place, indices] = locate(places, each);
    const Expr first = indices.back();
    const Var i = make_counter("i", 0, run_ - 1);
    Block one;
    indices.back() = declare(one, index_variable(words_.back().index),
                             make_exact(Op::Add, {first, value_of(i)}));
    one.emplace_back(
        Assign{element(tile_, {make_exact(Op::Add, {place, value_of(i)})}), value_at(indices)});
    each.emplace_back(If{make(Op::And, {make(Op::Lt, {first, axes_.back().end}),
                                        make(Op::Not, {is_inner(first, integer(run_))})}),
                         {unrolled_loop(i, std::move(one))}});
    part_.body.insert(
        part_.body.end(),
        {Remark{{}, "A run that an edge cuts goes point by point."},
         If{make(Op::Not, {is_inner(axes_.back().begin, axes_.back().count)}),
            {counted_loop(run, thread_index(), runs_, std::move(each), builder_.threads())}}});
  }

  [[nodiscard]] Var name() const {
    const BoxAxis &last = axes_.back();
    const char *border = !last.extent                     ? ""
                         : last.border == Op::ClampIndex  ? "clamped_"
                         : last.border == Op::WrapIndex   ? "wrapped_"
                         : last.border == Op::Inside      ? "padded_"
                         : last.border == Op::MirrorIndex ? "mirrored_"
                                                          : "reflected_";
    std::string corner;
    for (const Words &words : words_)
      corner += fmt::format("{}{}", corner.empty() ? "" : ", ", words.begin);
    return std::make_shared<Variable>(
        Variable{.name = fmt::format("load_{}{}", border,
                                     axes_.size() == 1   ? "line"
                                     : axes_.size() == 2 ? "tile"
                                                         : "box"),
                 .type = Type::Void,
                 .range = {},
                 .array = array_,
                 .comment = {fmt::format(
                     "The block's threads fill `tile` from ({}) of `source` on. They load only the "
                     "points that are needed, which the last arguments give.",
                     corner)}});
  }

  KernelBuilder &builder_;
  std::vector<BoxAxis> axes_;
  std::span<const Words> words_;
  int64_t run_;
  std::optional<ArrayId> array_;
  Expr filler_;
  Subroutine part_;
  Exprs args_;
  Var tile_;
  Var source_;
  Expr outside_;
  /// The columns that are needed, and to which no border applies.
  Interval inner_;
  Expr runs_;
};

}  // namespace

Expr load_tile(const ThreadPoint &point, const Expr &value) {
  const std::optional<TileCopy> copy = as_tile_copy(point, value);
  if (!copy) return nullptr;
  return TileLoader(point.builder, *copy, point.step.run(),
                    filler_for(point.builder.program()[point.step.arrays[0]]))
      .call();
}

}  // namespace sluice
