// On a GPU, a scatter that combines is atomic: by an instruction where there is one, and otherwise
// by a loop that swaps the word around the element.
#include "passes/gpu/atomics.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/gpu/thread_point.h"

namespace sluice {
namespace {

class AtomicWriter {
 public:
  AtomicWriter(const KernelBuilder &builder, const Expr &store, Block &block)
      : builder_(builder),
        store_(store),
        type_(builder.program()[store->array].type),
        term_(store->args.back()),
        block_(block) {}

  void run() {
    if (builder_.bins.contains(store_->array)) {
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
    return combiner_part_of(store_).combined(old, term_);
  }

  void add_to_private_bin() {
    const Exprs indices = target_of(store_);
    const Var &bins = builder_.bins.at(store_->array);
    if (as_integer(builder_.program()[store_->array].shape[0]))
      return block_.push_back(atomic(address(bins, indices)));
    if (!term_->args.empty()) term_ = declare(block_, make_var("term", term_->type), term_);
    block_.emplace_back(
        If{make(Op::Lt, {indices[0], integer(builder_.group().output().bins.at(store_->array))}),
           {atomic(address(bins, indices))},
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

void lower_atomic(const KernelBuilder &builder, const Expr &scatter, Block &block) {
  AtomicWriter(builder, scatter, block).run();
}

void clear_shared_bins(KernelBuilder &builder, std::span<const Bins> all) {
  std::vector<std::string> names;
  Block clear;
  for (const Bins &bins : all) {
    builder.bins[bins.scatter->array] =
        builder.declare_shared(bins.memory.var, bins.memory.dimensions);
    names.push_back(builder.program()[bins.scatter->array].name);
    clear.emplace_back(shared_out(builder, bins.step.axes, {bins.clear()}));
  }
  Block &body = builder.kernel().body;
  body.emplace_back(
      Remark{{},
             fmt::format("The block has its own {}, so that few atomics go to memory.",
                         fmt::join(names, " and "))});
  llvm::append_range(body, clear);
  body.insert(body.end(), {Barrier{}, Remark{}});
}

void flush_shared_bins(KernelBuilder &builder, std::span<const Bins> all) {
  Block &body = builder.kernel().body;
  body.insert(body.end(),
              {Barrier{}, Remark{{}, "Combine the bins that changed with those in memory."}});
  for (const Bins &bins : all) {
    const AtomicWriter writer(builder, bins.flush(), body);
    body.emplace_back(
        shared_out(builder, bins.step.axes, {bins.if_changed({writer.atomic(writer.place())})}));
  }
}

}  // namespace sluice
