// On a GPU, a scatter that combines is atomic: by an instruction where there is one, and otherwise
// by a loop that swaps the word around the element.
#include "passes/stores.h"

#include "passes/collisions.h"

namespace sluice {
namespace {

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
      block_.emplace_back(Assign{target, combined_with(target)});
    } else if (has_instruction()) {
      // There is no signed 64-bit form, and the bits are the same.
      const Type type = type_ == Type::I64 ? Type::U64 : type_;
      const std::string name(store_->reduction == Reduction::Sum ? "add"
                                                                 : name_of(store_->reduction));
      block_.emplace_back(
          Evaluate{intrinsic("atomic_" + name, type, {place(), cast(type, term_)})});
    } else {
      swap_until_it_holds();
    }
  }

 private:
  [[nodiscard]] Expr combined_with(const Expr &old) const {
    return cast(type_, make(combiner_of(store_->reduction), {cast(term_->type, old), term_}));
  }

  [[nodiscard]] Expr place() const {
    const Expr found = builder_.element_in_memory(store_->array, target_of(store_));
    return address(found->vars[0], found->args);
  }

  [[nodiscard]] bool has_instruction() const {
    const bool is_word = type_ == Type::I32 || type_ == Type::U32;
    if (store_->reduction == Reduction::Min || store_->reduction == Reduction::Max)
      return is_word && term_->type == type_;
    if (store_->reduction != Reduction::Sum) return false;
    if (builder_.target().id != Target::Id::Cuda) return is_word;
    // CUDA's float addition flushes subnormals.
    return bytes_of(type_) >= 4 &&
           (is_integer(type_) || (term_->type == type_ && !builder_.program().is_strict));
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
