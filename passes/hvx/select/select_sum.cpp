// A sum is a list of terms. The rules take as many at a time as they can, and widen as they add.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "passes/hvx/select/selector.h"

namespace sluice::hvx {
namespace {

/// A longer sum is written one instruction to a statement.
constexpr size_t most_nested_terms = 3;

/// `atom` times `factor`. Either may vary, and in a product both do.
struct Term {
  Expr atom;
  Expr factor;
};

Expr times(const Expr &a, const Expr &b) {
  if (is_integer_value(a, 1) || is_integer_value(b, 1)) return is_integer_value(a, 1) ? b : a;
  return fold(make(Op::Mul, {a, b}));
}

Expr plus(const Expr &a, const Expr &b) {
  return is_integer_value(a, 0) ? b : fold(make(Op::Add, {a, b}));
}

bool is_unit(const Expr &factor) {
  return is_integer_value(factor, 1) || is_integer_value(factor, -1);
}

bool is_byte(const Expr &e) {
  return e->op == Op::Cast && holds_all(e->type, Type::U8)
             ? is_byte(e->args[0])
             : e->op == Op::Variable && e->vars[0]->range.fits(Type::U8);
}

/// One of the four bytes of a word, as a number.
struct Byte {
  Expr word;
  int64_t position = 0;
  bool is_signed = false;
};

std::optional<Byte> as_byte(Expr e) {
  if (e->op == Op::Cast && bytes_of(e->type) == 4) e = Expr(e->args[0]);
  Byte byte{.is_signed = e->type == Type::I8};
  const bool is_narrowed = e->op == Op::Cast && (e->type == Type::I8 || e->type == Type::U8);
  if (is_narrowed) e = Expr(e->args[0]);
  const int64_t shift = e->op == Op::Shr ? as_integer(e->args[1]).value_or(1) : 0;
  byte.word = e->op == Op::Shr ? e->args[0] : e;
  byte.position = shift / 8;
  const bool is_byte =
      byte.word->type == Type::U32 && shift % 8 == 0 && (is_narrowed || shift == 24);
  return is_byte ? std::optional(byte) : std::nullopt;
}

class SumSelector {
 public:
  SumSelector(Selector &selector, int bytes)
      : selector_(selector),
        values_(selector.values),
        writer_(selector.writer),
        bytes_(bytes),
        name_(writer_.subject.name) {}

  Lanes run(const Expr &e) {
    collect(e, integer(1));
    for (Term &term : terms_) term.factor = wrapped(term.factor);
    std::erase_if(terms_, [](const Term &term) { return is_integer_value(term.factor, 0); });
    constant_ = wrapped(constant_);
    if (bytes_ == 1 && !std::ranges::all_of(terms_, [&](const Term &term) {
          return is_unit(term.factor) || stays_in_byte(term);
        }))
      return SumSelector(selector_, 2).run(e);
    is_long_ = terms_.size() > most_nested_terms;

    start();
    while (bytes_ == 4 && take_bytes_of_words()) {
    }
    apply_rules([](const Rule &rule) { return rule.form == Form::FourNeighbours; });
    if (bytes_ == 4 && writer_.unit() == 1) sum_bytes_in_halfwords();
    apply_rules([](const Rule &rule) { return rule.widens(); });
    join_equal_weights();
    for (const int sign : {1, -1}) {
      while (const std::optional<Term> term =
                 take([&](const Term &each) { return is_integer_value(each.factor, sign); }))
        add(selector_.select(term->atom, bytes_), sign);
      if (sign == 1) apply_rules([](const Rule &rule) { return !rule.widens(); });
    }
    for (const Term &term : terms_) add(multiply(term), 1);
    if (!is_integer_value(constant_, 0) || sum_.empty())
      add(selector_.select(constant_, bytes_), 1);
    return vectors();
  }

 private:
  void collect(const Expr &e, const Expr &weight) {
    if (!values_.varies(e)) {
      constant_ = plus(constant_, times(weight, cast(Type::I32, e)));
      return;
    }
    const Exprs &args = e->args;
    const Expr negative = times(integer(-1), weight);
    if (e->op == Op::Cast && is_integer(args[0]->type) &&
        (bytes_of(e->type) >= bytes_ || selector_.fits(args[0], e->type)) &&
        e->type != Type::Bool && (bytes_of(args[0]->type) >= bytes_ || args[0]->args.empty()))
      return collect(args[0], weight);
    if (e->op == Op::Neg) return collect(args[0], negative);
    if ((e->op == Op::Add || e->op == Op::Sub) && is_unit(weight)) {
      collect(args[0], weight);
      return collect(args[1], e->op == Op::Add ? weight : negative);
    }
    if (e->op == Op::Shl && !values_.varies(args[1]))
      return collect(
          args[0],
          times(weight, cast(Type::I32, fold(make(Op::Shl, {integer(1, e->type), args[1]})))));
    if (e->op == Op::Mul) {
      for (size_t side = 0; side < 2; side++) {
        if (!values_.varies(args[side]))
          return collect(args[1 - side], times(weight, cast(Type::I32, args[side])));
      }
      if (is_integer_value(weight, 1)) return terms_.push_back({args[0], args[1]});
    }
    const auto same = std::ranges::find_if(terms_, [&](const Term &term) {
      return equal(term.atom, e) && term.factor->op == Op::Constant;
    });
    if (same == terms_.end() || weight->op != Op::Constant) return terms_.push_back({e, weight});
    same->factor = plus(same->factor, weight);
  }

  [[nodiscard]] Expr wrapped(const Expr &factor) const {
    if (factor->op != Op::Constant) return factor;
    return integer(llvm::SignExtend64(static_cast<uint64_t>(factor->value.integer),
                                      static_cast<unsigned>(8 * bytes_)));
  }

  /// Whether bytes can be multiplied as halfwords. Lanes beyond the row hold any value, so what
  /// bounds the atom must be its own operation.
  bool stays_in_byte(const Term &term) {
    Expr atom = term.atom;
    if (const Values::Binding *binding =
            atom->op == Op::Variable ? values_.binding_of(atom->vars[0]) : nullptr)
      atom = binding->value;
    const int64_t operand = atom->args.size() == 2 ? as_integer(atom->args[1]).value_or(-1) : -1;
    int64_t most = 255;
    if (atom->op == Op::BitAnd && operand >= 0) most = std::min(most, operand);
    if (atom->op == Op::Shr && operand >= 0 && operand < 8 && is_byte(atom->args[0]))
      most >>= operand;
    const int64_t factor = as_integer(term.factor).value_or(0);
    return factor > 0 && most * factor <= 255;
  }

  std::optional<Term> take(const std::function<bool(const Term &)> &test) {
    const auto found = std::ranges::find_if(terms_, test);
    if (found == terms_.end()) return std::nullopt;
    Term term = *found;
    terms_.erase(found);
    return term;
  }

  /// What is as wide as the sum already can be added to for nothing.
  void start() {
    if (const std::optional<Term> wide = take([&](const Term &term) {
          return is_integer_value(term.factor, 1) && selector_.width_of(term.atom) >= bytes_;
        })) {
      sum_ = selector_.select(wide->atom, bytes_);
    } else if (!is_integer_value(constant_, 0)) {
      sum_ = selector_.select(std::exchange(constant_, integer(0)), bytes_);
    }
  }

  Lanes vectors() { return is_in_pairs() ? writer_.halves(name_ + "_sum", sum_) : sum_; }
  [[nodiscard]] bool is_in_pairs() const {
    return !sum_.empty() && sum_[0]->type == Type::VectorPair;
  }

  void advance(Exprs next) {
    sum_ = std::move(next);
    if (!is_long_) return;
    Exprs &accumulator = is_in_pairs() ? pairs_ : total_;
    writer_.accumulate(name_ + (is_in_pairs() ? "_sum" : "_total"), accumulator, sum_);
    sum_ = accumulator;
  }

  void add(const Lanes &lanes, int sign) {
    if (sum_.empty() && sign > 0) return void(sum_ = lanes);
    advance(each(fmt::format("{0}_{1}_{0}{0}", lane_name(bytes_), sign > 0 ? "vadd" : "vsub"),
                 {sum_.empty() ? writer_.splat(integer(0), bytes_) : vectors(), lanes}));
  }

  void accumulate(const Rule &rule, std::vector<Lanes> operands, const Expr &scalar = nullptr) {
    if (sum_.empty()) return advance(each(rule.instruction, operands, scalar));
    operands.insert(operands.begin(), !rule.gives_pair() ? vectors()
                                      : is_in_pairs()    ? sum_
                                                         : LaneWriter::pairs_of(sum_));
    advance(each(rule.accumulating(), operands, scalar));
  }

  Expr weights(const Rule &rule, const Exprs &factors) {
    const std::string function = bytes_of(rule.last) == 2 ? "halfword"
                                 : factors.size() == 1    ? "byte"
                                                          : fmt::format("{}_bytes", factors.size());
    return selector_.scalar(
        is_long_ ? fmt::format("{}_weights{}", name_, weight_count_++) : name_ + "_weights",
        intrinsic("sl_hvx_" + function, Type::I32, factors));
  }

  /// Where nothing is widened, only an operand's low bytes matter.
  bool takes(const Rule &rule, const Expr &operand, Type type) {
    return bytes_of(type) >= bytes_of(rule.result) || selector_.fits(operand, type);
  }

  bool is_weighted(const Rule &rule, const Term &term) {
    return !values_.varies(term.factor) && takes(rule, term.atom, rule.first) &&
           selector_.fits(term.factor, rule.last);
  }

  Lanes operand(const Rule &rule, const Expr &atom) {
    return selector_.select(atom, bytes_of(rule.first));
  }

  void apply_rules(const std::function<bool(const Rule &)> &is_wanted) {
    for (const Rule &rule : rules()) {
      if (rule.form < Form::FourNeighbours || bytes_of(rule.result) != bytes_ ||
          bytes_of(rule.first) < writer_.unit() || !is_wanted(rule))
        continue;
      while (apply(rule)) {
      }
    }
  }

  bool apply(const Rule &rule) {
    switch (rule.form) {
      case Form::FourNeighbours: return take_neighbours(rule, 4) || take_neighbours(rule, 3);
      case Form::ThreeNeighbours: return take_neighbours(rule, 3);
      case Form::TwoNeighbours: return take_neighbours(rule, 2);
      case Form::Sum:
      case Form::Difference:
      case Form::TwoTerms: return take_two(rule);
      case Form::Product: return take_product(rule);
      default: return take_one(rule);
    }
  }

  bool take_one(const Rule &rule) {
    const std::optional<Term> term = take([&](const Term &each) {
      const auto factor = static_cast<uint32_t>(as_integer(each.factor).value_or(0));
      if (rule.form == Form::Shifted) return factor > 1 && std::has_single_bit(factor);
      // Negation is a subtraction, and widening alone needs no multiplier.
      if (rule.widens() ? sum_.empty() && is_integer_value(each.factor, 1) : is_unit(each.factor))
        return false;
      return is_weighted(rule, each);
    });
    if (!term) return false;
    const Expr scalar =
        rule.form == Form::Shifted
            ? integer(std::countr_zero(static_cast<uint32_t>(term->factor->value.integer)))
            : weights(rule, {term->factor});
    accumulate(rule, {operand(rule, term->atom)}, scalar);
    return true;
  }

  bool take_two(const Rule &rule) {
    const bool is_weighing = rule.form == Form::TwoTerms;
    // No instruction accumulates a difference.
    if (rule.form == Form::Difference && (!sum_.empty() || terms_.size() > 2)) return false;
    const std::vector<Term> before = terms_;
    const auto next = [&](int factor) {
      return take([&](const Term &term) {
        return is_weighing
                   ? is_weighted(rule, term)
                   : is_integer_value(term.factor, factor) && selector_.fits(term.atom, rule.first);
      });
    };
    const std::optional<Term> a = next(1);
    const std::optional<Term> b = next(rule.form == Form::Difference ? -1 : 1);
    if (!a || !b) {
      terms_ = before;
      return false;
    }
    const Lanes first = operand(rule, a->atom);
    const Lanes second = operand(rule, b->atom);
    if (is_weighing) {
      accumulate(rule, {each("W_vcombine_VV", {second, first})},
                 weights(rule, {a->factor, b->factor}));
    } else {
      accumulate(rule, {first, second});
    }
    return true;
  }

  bool take_product(const Rule &rule) {
    const auto fits = [&](const Expr &a, const Expr &b) {
      return takes(rule, a, rule.first) && takes(rule, b, rule.last);
    };
    std::optional<Term> term = take([&](const Term &each) {
      return !is_unit(each.factor) &&
             (fits(each.atom, each.factor) || fits(each.factor, each.atom));
    });
    if (!term) return false;
    if (!fits(term->atom, term->factor)) std::swap(term->atom, term->factor);
    accumulate(rule, {operand(rule, term->atom), operand(rule, term->factor)});
    return true;
  }

  /// These instructions find neighbours in the next lanes, so those must be in the row's order.
  bool take_neighbours(const Rule &rule, int64_t count) {
    if (bytes_of(rule.first) != writer_.unit()) return false;
    for (const Term &head : terms_) {
      const auto first =
          head.atom->op == Op::Variable ? values_.as_neighbour(head.atom->vars[0]) : std::nullopt;
      if (!first || first->shift + 4 > hvx_vector_bytes / writer_.unit()) continue;
      const auto at = [&](int64_t distance) {
        return values_.neighbour(first->stream, first->shift + distance);
      };
      Exprs atoms;
      Exprs factors;
      for (int64_t i = 0; i < count; i++) {
        const Expr atom = at(i);
        const auto term = std::ranges::find_if(terms_, [&](const Term &each) {
          return equal(each.atom, atom) && is_weighted(rule, each);
        });
        if (term == terms_.end()) break;
        atoms.push_back(atom);
        factors.push_back(term->factor);
      }
      if (std::ssize(atoms) < count ||
          (rule.form == Form::ThreeNeighbours && !is_integer_value(factors[2], 1)))
        continue;
      for (const Expr &atom : atoms)
        take([&](const Term &each) { return equal(each.atom, atom) && is_weighted(rule, each); });
      factors.resize(rule.form == Form::FourNeighbours ? 4 : 2, integer(0));
      Lanes lanes;
      if (rule.gives_pair()) {
        lanes = each("W_vcombine_VV", {operand(rule, at(2)), operand(rule, at(0))});
      } else {
        for (int64_t part = 0; part < std::ssize(factors); part++)
          lanes.push_back(operand(rule, at(part))[0]);
      }
      accumulate(rule, {lanes}, weights(rule, factors));
      return true;
    }
    return false;
  }

  /// The four bytes of a word, each times the same byte of another, or times 1.
  bool take_bytes_of_words() {
    const Expr ones = integer(0x01010101, Type::U32);
    for (const Term &head : terms_) {
      const bool is_plain = is_integer_value(head.factor, 1);
      std::optional<Byte> a = as_byte(head.atom);
      std::optional<Byte> b = is_plain ? Byte{ones} : as_byte(head.factor);
      if (!a || !b) continue;
      const auto is_byte_of = [](const Expr &e, const Byte &whole, int64_t position) {
        const std::optional<Byte> own = as_byte(e);
        return own && equal(own->word, whole.word) && own->is_signed == whole.is_signed &&
               own->position == position;
      };
      std::vector<Term> rest = terms_;
      for (int64_t position = 0; position < 4; position++) {
        const auto term = std::ranges::find_if(rest, [&](const Term &each) {
          return is_byte_of(each.atom, *a, position) &&
                 (is_plain ? is_integer_value(each.factor, 1)
                           : is_byte_of(each.factor, *b, position));
        });
        if (term != rest.end()) rest.erase(term);
      }
      if (rest.size() + 4 != terms_.size()) continue;
      terms_ = std::move(rest);
      add_products(*a, *b);
      return true;
    }
    return false;
  }

  /// A scalar can be only the second operand, and only if the first is unsigned.
  void add_products(Byte a, Byte b) {
    if (a.is_signed && !b.is_signed) std::swap(a, b);
    if (!b.is_signed && !values_.varies(a.word)) std::swap(a, b);
    const bool has_scalar = !a.is_signed && !values_.varies(b.word);
    const char *total = b.is_signed ? "Vw" : "Vuw";
    const std::string operands = fmt::format("{}{}{}", lane_name(1, a.is_signed),
                                             has_scalar ? 'R' : 'V', b.is_signed ? "b" : "ub");
    std::vector<Lanes> vectors{selector_.select(a.word, 4)};
    if (!has_scalar) vectors.push_back(selector_.select(b.word, 4));
    const Expr scalar =
        has_scalar ? selector_.scalar(name_ + "_weights", cast(Type::I32, b.word)) : nullptr;
    if (!sum_.empty()) vectors.insert(vectors.begin(), this->vectors());
    advance(each(sum_.empty() ? fmt::format("{}_vrmpy_{}", total, operands)
                              : fmt::format("{0}_vrmpyacc_{0}{1}", total, operands),
                 vectors, scalar));
  }

  /// Halfwords take half the instructions, for as many terms as they can hold.
  void sum_bytes_in_halfwords() {
    std::vector<Term> parts;
    for (const Term &term : std::exchange(terms_, {})) {
      const Expr product = times(cast(Type::I32, term.factor), cast(Type::I32, term.atom));
      if (selector_.width_of(term.atom) > 1 || selector_.width_of(product) > 2) {
        terms_.push_back(term);
      } else if (const Expr joined = parts.empty()
                                         ? nullptr
                                         : plus(times(cast(Type::I32, parts.back().factor),
                                                      cast(Type::I32, parts.back().atom)),
                                                product);
                 joined && selector_.width_of(joined) <= 2) {
        parts.back() = {joined, integer(1)};
      } else {
        parts.push_back({product, integer(1)});
      }
    }
    llvm::append_range(terms_, parts);
  }

  void join_equal_weights() {
    for (size_t i = 0; i < terms_.size(); i++) {
      const Expr factor = terms_[i].factor;
      if (factor->op != Op::Constant || is_unit(factor) || bytes_ == 1) continue;
      for (size_t j = terms_.size() - 1; j > i; j--) {
        if (!equal(terms_[j].factor, factor)) continue;
        terms_[i].atom =
            make(Op::Add, {cast(Type::I32, terms_[i].atom), cast(Type::I32, terms_[j].atom)});
        terms_.erase(terms_.begin() + static_cast<ptrdiff_t>(j));
      }
    }
  }

  /// What no rule takes: bytes that cannot carry, and whole words.
  Lanes multiply(const Term &term) {
    const Lanes atom = selector_.select(term.atom, bytes_);
    if (bytes_ == 1)
      return each("Vh_vmpyi_VhRb", {atom}, intrinsic("sl_hvx_byte", Type::I32, {term.factor}));
    const Lanes a = writer_.named(name_ + "_multiplicand", atom);
    const Lanes b = writer_.named(name_ + "_multiplier", selector_.select(term.factor, bytes_));
    return each("Vw_vmpyieacc_VwVwVuh", {each("Vw_vmpyieo_VhVh", {a, b}), a, b});
  }

  Selector &selector_;
  Values &values_;
  LaneWriter &writer_;
  int bytes_;
  std::string name_;
  std::vector<Term> terms_;
  /// The sum of what is the same in all lanes.
  Expr constant_ = integer(0);
  bool is_long_ = false;
  int weight_count_ = 0;
  /// The terms so far, as lanes or as pairs, and the variables that have held each.
  Exprs sum_;
  Lanes total_;
  Exprs pairs_;
};

}  // namespace

Lanes select_sum(Selector &selector, const Expr &e, int bytes) {
  return SumSelector(selector, bytes).run(e);
}

}  // namespace sluice::hvx
