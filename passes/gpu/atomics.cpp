// On a GPU, a scatter that combines is atomic: by an instruction where there is one, and otherwise
// by a loop that swaps the word around the element.
#include "passes/gpu/atomics.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/gpu/thread_point.h"

namespace sluice {
namespace {

/// Neighbouring columns often count into one bin, and would each wait for the one before.
int64_t sets_of_strip_bins(const KernelBuilder &builder) {
  constexpr int64_t most_bins_in_sets = 1024;
  const Group &group = builder.group();
  const bool has_columns = group.output().axis(StepAxis::Role::Column) != nullptr;
  return builder.target().is_plain_c() && has_columns && group.private_bins <= most_bins_in_sets
             ? 4
             : 1;
}

class StoreExpander {
 public:
  StoreExpander(const KernelBuilder &builder, const Expr &store, Block &block)
      : builder_(builder),
        store_(store),
        type_(builder.program()[store->array].type),
        term_(store->args.back()),
        block_(block) {}

  void run() {
    const Expr target = read(store_->array, type_, target_of(store_), Op::Load);
    if (store_->reduction == Reduction::Each) {
      block_.emplace_back(Assign{target, term_});
    } else if (!builder_.target().is_gpu) {
      const Expr own = builder_.private_bins ? strip_bin() : target;
      block_.emplace_back(Assign{own, combined_with(own)});
    } else if (builder_.private_bins) {
      add_to_private_bin();
    } else if (has_atomic(builder_.program(), store_, builder_.target())) {
      block_.push_back(atomic(place()));
    } else {
      swap_until_it_holds();
    }
  }

  [[nodiscard]] Expr place() const {
    const Expr found = builder_.element_in_memory(store_->array, target_of(store_));
    return address(found->vars[0], found->args);
  }

  [[nodiscard]] Statement atomic(const Expr &place) const {
    // There is no signed 64-bit form, and the bits are the same.
    const Type type = type_ == Type::I64 ? Type::U64 : type_;
    const std::string name(store_->reduction == Reduction::Sum ? "add"
                                                               : name_of(store_->reduction));
    return Evaluate{intrinsic("atomic_" + name, type, {place, cast(type, term_)})};
  }

 private:
  [[nodiscard]] Expr combined_with(const Expr &old) const {
    return cast(type_, make(combiner_of(store_->reduction), {cast(term_->type, old), term_}));
  }

  [[nodiscard]] Expr strip_bin() const {
    Exprs indices = target_of(store_);
    if (const int64_t sets = sets_of_strip_bins(builder_); sets > 1) {
      const Var &column = builder_.group().output().axis(StepAxis::Role::Column)->var;
      indices.insert(indices.begin(), make(Op::BitAnd, {value_of(column), integer(sets - 1)}));
    }
    return element(builder_.private_bins, indices);
  }

  void add_to_private_bin() {
    const Exprs indices = target_of(store_);
    if (as_integer(builder_.program()[store_->array].shape[0]))
      return block_.push_back(atomic(address(builder_.private_bins, indices)));
    if (!term_->args.empty()) term_ = declare(block_, make_var("term", term_->type), term_);
    block_.emplace_back(If{make(Op::Lt, {indices[0], integer(builder_.group().private_bins)}),
                           {atomic(address(builder_.private_bins, indices))},
                           {atomic(place())}});
  }

  [[nodiscard]] Type bits_type() const { return integer_type(bytes_of(type_), false); }

  /// The element's new bits, from its old ones.
  [[nodiscard]] Expr updated(const Expr &bits) const {
    if (!is_float(type_)) return cast(bits_type(), combined_with(cast(type_, bits)));
    return intrinsic("to_bits", bits_type(),
                     {combined_with(intrinsic("from_bits", type_, {bits}))});
  }

  void swap_until_it_holds() {
    const Type type = bytes_of(type_) == 8 ? Type::U64 : Type::U32;
    const bool is_narrow = bytes_of(type_) < 4;
    if (!term_->args.empty()) term_ = declare(block_, make_var("term", term_->type), term_);
    const Var word = make_var("word", type);
    block_.emplace_back(
        Declare{{.var = word, .is_pointer = true, .is_writable = true, .space = Space::Global},
                is_narrow ? intrinsic("word_around", Type::Pointer, {place()}) : place()});
    const Expr shift = is_narrow ? declare(block_, make_var("shift", Type::U32, {0, 24}),
                                           intrinsic("bits_into_word", Type::U32, {place()}))
                                 : nullptr;
    const auto start = [&](const std::string &name) {
      const Var var = make_var(name, type);
      block_.emplace_back(Declare{{.var = var, .is_writable = true}, integer(0, type)});
      return value_of(var);
    };
    const Expr seen = start("seen");
    const Expr expected = start("expected");
    Repeat attempt{{Assign{expected, seen}}, make(Op::Ne, {seen, expected})};
    Expr wanted = is_narrow ? nullptr : updated(expected);
    if (is_narrow) {
      const Expr old = declare(attempt.body, make_var("old", bits_type()),
                               cast(bits_type(), make(Op::Shr, {expected, shift})));
      const Expr change = make(Op::BitXor, {cast(type, old), cast(type, updated(old))});
      wanted = make(Op::BitXor, {expected, make(Op::Shl, {change, shift})});
    }
    attempt.body.emplace_back(
        Assign{seen, intrinsic("compare_and_swap", type, {address(word, {}), expected, wanted})});
    block_.emplace_back(std::move(attempt));
  }

  const KernelBuilder &builder_;
  Expr store_;
  Type type_;
  Expr term_;
  Block &block_;
};

/// The Scatter of a kernel with private bins, at each of them.
struct Bins {
  explicit Bins(const KernelBuilder &builder) {
    for_each_node(builder.group().output().value, [&](const Expr &e) {
      if (e->op == Op::Scatter) scatter = e;
    });
    const Array &array = builder.program()[scatter->array];
    identity = constant(array.type, identity_of(scatter->reduction, array.type));
    if (const int64_t sets = sets_of_strip_bins(builder); sets > 1) {
      step.axes.push_back(
          make_axis(builder.group(), "set", {.role = StepAxis::Role::Fixed, .hi = sets - 1}));
      dimensions.push_back(integer(sets));
    }
    for (const auto &[axis, index] : llvm::enumerate(implicit_indices(array.rank()))) {
      const int64_t extent = as_integer(array.shape[axis]).value_or(builder.group().private_bins);
      step.axes.push_back(make_axis(builder.group(),
                                    array.rank() == 1 ? "bin" : "bin_" + index->name,
                                    {.role = StepAxis::Role::Fixed, .hi = extent - 1}));
      dimensions.push_back(integer(extent));
    }
  }

  [[nodiscard]] For each(Block body) const {
    for (const StepAxis &axis : llvm::reverse(step.axes))
      body = {counted_loop(axis.var, integer(0), integer(axis.hi + 1), std::move(body))};
    return std::get<For>(body[0]);
  }

  Expr scatter;
  Expr identity;
  Step step;
  Exprs dimensions;
};

}  // namespace

bool has_atomic(const Program &program, const Expr &scatter, const Target &target) {
  const Type type = program[scatter->array].type;
  const bool has_own_type = scatter->args.back()->type == type;
  const bool is_word = type == Type::I32 || type == Type::U32;
  if (scatter->reduction == Reduction::Min || scatter->reduction == Reduction::Max)
    return is_word && has_own_type;
  if (scatter->reduction != Reduction::Sum) return false;
  if (target.id != Target::Id::Cuda) return is_word;
  return bytes_of(type) >= 4 && (is_integer(type) || has_own_type);
}

void clear_private_bins(KernelBuilder &builder) {
  const Bins bins(builder);
  const Array &array = builder.program()[bins.scatter->array];
  builder.private_bins =
      builder.declare_shared(make_var(array.name + "_bins", array.type), bins.dimensions);
  Block &body = builder.kernel().body;
  const Assign clear{element(builder.private_bins, point_of(bins.step)), bins.identity};
  body.insert(body.end(),
              {Remark{{},
                      fmt::format("The block has its own {}, so that few atomics go to memory.",
                                  array.name)},
               shared_out(builder, bins.step.axes, {clear}), Barrier{}, Remark{}});
}

void flush_private_bins(KernelBuilder &builder) {
  const Bins bins(builder);
  const Expr own = element(builder.private_bins, point_of(bins.step));
  const Expr scatter = with_array(
      store(Op::Scatter, point_of(bins.step), own, bins.scatter->reduction), bins.scatter->array);
  Block &body = builder.kernel().body;
  const StoreExpander expander(builder, scatter, body);
  // A bin past the end of the array is never touched, and so never stored.
  const If flush{make(Op::Ne, {own, bins.identity}), {expander.atomic(expander.place())}};
  body.insert(body.end(),
              {Barrier{}, Remark{{}, "Combine the bins that changed with those in memory."},
               shared_out(builder, bins.step.axes, {flush})});
}

void clear_strip_bins(KernelBuilder &builder) {
  const Bins bins(builder);
  const Array &array = builder.program()[bins.scatter->array];
  builder.private_bins = make_var(array.name + "_bins", array.type);
  Block &body = builder.kernel().body;
  body.insert(
      body.end(),
      {Remark{
           {},
           fmt::format("The strip has its own {}, so that threads need not wait.{}", array.name,
                       sets_of_strip_bins(builder) > 1 ? " Columns take the sets in turn." : "")},
       Declare{{.var = builder.private_bins, .dimensions = bins.dimensions, .is_writable = true}},
       bins.each({Assign{element(builder.private_bins, point_of(bins.step)), bins.identity}})});
}

void flush_strip_bins(KernelBuilder &builder) {
  const Bins bins(builder);
  const Expr own = element(builder.private_bins, point_of(bins.step));
  Exprs indices = point_of(bins.step);
  if (sets_of_strip_bins(builder) > 1) indices.erase(indices.begin());
  const Expr total = builder.element_in_memory(bins.scatter->array, indices);
  const Type wide = bins.scatter->args.back()->type;
  const Expr combined = cast(
      own->type, make(combiner_of(bins.scatter->reduction), {cast(wide, total), cast(wide, own)}));
  For flush = bins.each({If{make(Op::Ne, {own, bins.identity}), {Assign{total, combined}}}});
  flush.hint = For::Hint::Exclusive;
  Block &body = builder.kernel().body;
  body.insert(body.end(),
              {Remark{{}, "Combine the bins that changed with those in memory."}, flush});
}

void expand_stores(const KernelBuilder &builder, Block &block) {
  for_each_block(block, [&](Block &each) {
    for (Statement &statement : std::exchange(each, {})) {
      const auto *evaluate = std::get_if<Evaluate>(&statement);
      if (evaluate != nullptr && is_store(evaluate->call)) {
        StoreExpander(builder, evaluate->call, each).run();
      } else {
        each.push_back(std::move(statement));
      }
    }
  });
}

}  // namespace sluice
