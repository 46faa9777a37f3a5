#include "passes/gpu/load_tile.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/gpu/runs.h"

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
  const auto varies = [&](const StepAxis *axis) { return uses(offset, axis->var); };
  if (!tests.empty() || std::ranges::any_of(shared, varies) || contains(offset, is_read) ||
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
    const Var number = count_variable(run_ == 1 ? "point" : "run");
    Block each;
    Expr rest = value_of(number);
    Expr place;
    Exprs indices;
    for (size_t i = 0; i < axes_.size(); i++) {
      const bool is_last = i + 1 == axes_.size();
      if (i > 0 && !is_last) rest = declare(each, count_variable("rest"), rest);
      const Expr own = declare(each, count_variable(words_[i].place),
                               !is_last    ? make(Op::Div, {rest, runs_from(i + 1)})
                               : run_ == 1 ? rest
                                           : make_exact(Op::Mul, {rest, integer(run_)}));
      if (!is_last) rest = remainder_after(rest, own, runs_from(i + 1));
      place =
          place ? make_exact(Op::Add, {make_exact(Op::Mul, {place, axes_[i].count}), own}) : own;
      indices.push_back(make_exact(Op::Add, {axes_[i].begin, own}));
    }
    for (size_t i = 0; i < axes_.size(); i++)
      indices[i] = declare(
          each, index_variable(run_ > 1 && i + 1 == axes_.size() ? "first" : words_[i].index),
          indices[i]);
    if (run_ == 1) {
      each.emplace_back(Assign{element(tile_, {place}), value_at(indices)});
    } else {
      copy_run(indices, place, each);
    }
    part_.body.emplace_back(
        counted_loop(number, thread_index(), runs_from(0), std::move(each), builder_.threads()));
    part_.name = name();
    return builder_.call(std::move(part_), std::move(args_));
  }

 private:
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

  /// How many runs the box has along the axes from `first` on.
  [[nodiscard]] Expr runs_from(size_t first) const {
    Expr points = axes_[first].count;
    for (const BoxAxis &axis : llvm::drop_begin(axes_, first + 1))
      points = make_exact(Op::Mul, {points, axis.count});
    if (run_ == 1) return points;
    return make(Op::Div, {points, integer(run_)});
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

  [[nodiscard]] Expr value_at(Exprs indices) const {
    Exprs is_needed;
    Exprs is_inside;
    for (auto [axis, index] : llvm::zip(axes_, indices)) {
      if (axis.least) is_needed.push_back(make(Op::Ge, {index, axis.least}));
      is_needed.push_back(make(Op::Lt, {index, axis.end}));
      if (!axis.extent) continue;
      const Expr border = make(axis.border, {index, axis.extent});
      (axis.border == Op::Inside ? is_inside.emplace_back() : index) = border;
    }
    const Expr value = element(source_, {offset_of(indices)});
    return guarded(is_needed, outside_ ? guarded(is_inside, value, outside_) : value,
                   cast(tile_->type, filler_));
  }

  /// Whether all the points from `firsts`, as many as `lengths` says, are within `inner`.
  static Expr is_within(const std::vector<Interval> &inner, const Exprs &firsts,
                        const Exprs &lengths) {
    Exprs tests;
    for (const auto &[limits, first, length] : llvm::zip(inner, firsts, lengths)) {
      if (limits.lo) tests.push_back(make(Op::Ge, {first, limits.lo}));
      tests.push_back(length ? make(Op::Le, {make_exact(Op::Add, {first, length}), limits.hi})
                             : make(Op::Lt, {first, limits.hi}));
    }
    return join(Op::And, tests);
  }

  void copy_run(Exprs indices, const Expr &place, Block &each) {
    Exprs begins;
    Exprs counts;
    // The points that are needed, and to which no border applies.
    std::vector<Interval> inner;
    for (const auto &[axis, words] : llvm::zip(axes_, words_)) {
      begins.push_back(axis.begin);
      counts.push_back(axis.count);
      Interval &limits = inner.emplace_back(Interval{axis.least, axis.end});
      if (!axis.extent) continue;
      const auto named = [&](const char *word, const Expr &value) {
        return declare(part_.body, index_variable(fmt::format("inner_{}", word)), value);
      };
      limits.lo =
          axis.least ? named(words.least, make(Op::Max, {axis.least, integer(0)})) : integer(0);
      limits.hi = named(words.end, make(Op::Min, {axis.end, axis.extent}));
    }
    const Expr is_interior =
        declare(part_.body, make_var("is_interior", Type::Bool), is_within(inner, begins, counts));
    Exprs lengths(axes_.size());
    lengths.back() = integer(run_);
    const Var values = make_var("values", tile_->type);
    each.emplace_back(Declare{{.var = values, .dimensions = {integer(run_)}, .is_writable = true}});
    const Move load{.registers = address(values, {integer(0)}),
                    .memory = address(source_, {offset_of(indices)}),
                    .length = run_,
                    .piece = std::min(run_, gpu_vector_bytes / bytes_of(tile_->type))};
    const Expr is_whole = make(Op::Or, {is_interior, is_within(inner, indices, lengths)});
    const Var i = make_counter("i", 0, run_ - 1);
    Block one;
    indices.back() = declare(one, index_variable(words_.back().index),
                             make_exact(Op::Add, {indices.back(), value_of(i)}));
    one.emplace_back(Assign{element(values, {value_of(i)}), value_at(indices)});
    each.emplace_back(If{is_whole, {load}, {unrolled_loop(i, std::move(one))}});
    each.emplace_back(Move{.registers = load.registers,
                           .memory = address(tile_, {place}),
                           .space = Space::Shared,
                           .is_store = true,
                           .length = run_,
                           .piece = run_});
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
