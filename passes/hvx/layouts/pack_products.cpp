// vrmpy multiplies the four bytes of each word, and adds the products. So the factors of a sum of
// products of bytes are packed in words along the sum, with the lanes' axis last.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/bounds.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/timeline.h"
#include "passes/hvx/layouts/turned.h"
#include "passes/hvx/passes.h"
#include "passes/tuning/hvx.h"

namespace sluice::hvx {
namespace {

constexpr int64_t word_bytes = 4;
constexpr int64_t vector_words = hvx_vector_bytes / word_bytes;

/// A byte of an array, plus a value that the host knows.
struct Factor {
  Expr read;
  Linear offset;
  /// The axis that the packed range goes along.
  size_t summed = 0;
};

std::optional<Factor> factor_in(const Program &program, const Expr &e) {
  Factor factor{.offset = linearize(e)};
  const auto varies = [](const Linear::Term &term) { return !is_entry_value(term.atom); };
  const auto term = std::ranges::find_if(factor.offset.terms, varies);
  if (std::ranges::count_if(factor.offset.terms, varies) != 1 || term->factor != 1)
    return std::nullopt;
  factor.read = term->atom->op == Op::Cast ? term->atom->args[0] : term->atom;
  factor.offset.terms.erase(term);
  if (factor.read->op != Op::Read) return std::nullopt;
  if (factor.read->type == Type::U8 || factor.read->type == Type::I8) return factor;
  const Expr definition =
      factor.read->type == Type::I32 && program[factor.read->array].is_shapeless()
          ? definition_of(program, factor.read)
          : nullptr;
  std::optional<Factor> inner = definition ? factor_in(program, definition) : std::nullopt;
  if (inner) inner->offset = inner->offset + factor.offset;
  return inner;
}

/// The only axis whose index uses `var`.
std::optional<size_t> axis_with(const Expr &read, const Var &var) {
  const auto has_it = [&](const Expr &index) { return uses(index, var); };
  if (std::ranges::count_if(read->args, has_it) != 1) return std::nullopt;
  return std::ranges::find_if(read->args, has_it) - read->args.begin();
}

Expr byte_of(const Expr &word, int64_t byte, Type type) {
  return cast(
      Type::I32,
      cast(type, byte == 0 ? word : make(Op::Shr, {word, integer(Int128{8} * byte, Type::U32)})));
}

Expr rounded_up(const Expr &count, int64_t multiple) {
  return fold(
      make(Op::Div, {fold(make(Op::Add, {count, integer(multiple - 1)})), integer(multiple)}));
}

class Packer {
 public:
  Packer(Program &program, const Pipeline &pipeline, ArrayId id, Body &before, Body &first)
      : program_(program),
        pipeline_(pipeline),
        stage_(program[id]),
        before_(before),
        first_(first) {
    for (const Var &index : stage_.indices) point_.add(index);
  }

  /// Only what is computed whenever `e` is.
  Expr replace(const Expr &e) {
    if (is_reduce(e)) return suits(e) ? packed(e) : e;
    const bool may_skip = is_choice(e->op) || e->op == Op::Procedure;
    return may_skip ? e : map_args(e, [&](const Expr &arg) { return replace(arg); });
  }

 private:
  bool suits(const Expr &e) {
    const Expr &term = e->args.back();
    if (e->reduction != Reduction::Sum || term->op != Op::Mul || term->type != Type::I32 ||
        !point_.include(e) || names_loops(pipeline_.schedule, stage_, e->vars) ||
        !std::ranges::all_of(llvm::drop_end(e->args), is_entry_value))
      return false;
    for (const auto &[factor, operand] : llvm::zip(factors_, term->args)) {
      const std::optional<Factor> found = factor_in(program_, operand);
      if (!found || contains(tuple(found->read->args), is_read)) return false;
      factor = *found;
    }
    ranges_ = ranges_of(e);
    return choose_range() && choose_lanes();
  }

  bool choose_range() {
    for (packed_ = ranges_.size(); packed_-- > 0;) {
      const ReductionRange &range = ranges_[packed_];
      const auto goes_along = [&](Factor &factor) {
        const std::optional<size_t> axis = axis_with(factor.read, range.var);
        factor.summed = axis.value_or(0);
        return axis && is_ref(factor.read->args[factor.summed], range.var);
      };
      if (range.step == 1 && is_integer_value(range.start, 0) &&
          range.count().value_or(max_extent) >= least_packed_terms &&
          std::ranges::all_of(factors_, goes_along))
        return true;
    }
    return false;
  }

  /// Lanes go along the last axis that only one factor has, unless it is known to be short.
  bool choose_lanes() {
    for (lanes_ = stage_.rank(); lanes_-- > 0;) {
      const Var &index = stage_.indices[lanes_];
      for (const auto &[side, factor] : llvm::enumerate(factors_)) {
        const std::optional<size_t> axis = axis_with(factor.read, index);
        if (!axis || uses(factors_.at(1 - side).read, index)) continue;
        const Array &array = program_[factor.read->array];
        if (array.is_shapeless() ||
            as_integer(array.shape[*axis]).value_or(max_extent) >= least_packed_lanes)
          return true;
      }
    }
    return false;
  }

  /// Whether the factor is a whole input that many rows share, and so is packed only when it
  /// changes.
  [[nodiscard]] bool is_weights(const Factor &factor) const {
    const Array &array = program_[factor.read->array];
    const auto is_it = [&](const Parameter &parameter) {
      return parameter.has_array() && parameter.array == factor.read->array && !parameter.is_output;
    };
    const auto is_used = [&](const Var &index) { return uses(factor.read, index); };
    const Factor &other = factors_.at(&factor == factors_.data() ? 1 : 0);
    const auto first_of = [&](const Factor &each) {
      return std::ranges::find_if(stage_.indices,
                                  [&](const Var &index) { return uses(each.read, index); });
    };
    const auto own = std::ranges::count_if(stage_.indices, is_used);
    const auto others = std::ranges::count_if(
        stage_.indices, [&](const Var &index) { return uses(other.read, index); });
    return std::ranges::any_of(pipeline_.parameters, is_it) && array.borders.empty() &&
           equal(array.shape[factor.summed], ranges_[packed_].end) &&
           (own < others || (own == others && first_of(factor) > first_of(other)));
  }

  /// Bytes past the end of the range are 0.
  [[nodiscard]] Array words_of(const Factor &factor) const {
    const Array &source = program_[factor.read->array];
    Array words{.name = source.name + "_words",
                .type = Type::U32,
                .indices = implicit_indices(source.rank()),
                .reason_to_store = "vrmpy takes four of its bytes at a time",
                .span = stage_.span};
    for (Var &index : words.indices) index = make_var(index->name, Type::I32);
    const ReductionRange &range = ranges_[packed_];
    Exprs bytes;
    for (int64_t byte = 0; byte < word_bytes; byte++) {
      Exprs indices = values_of(words.indices);
      Expr &index = indices[factor.summed];
      index = to_wrapping_expr(linearize(index) * word_bytes + byte);
      Expr value = cast(Type::U32, cast(Type::U8, with_args(factor.read, indices)));
      if (byte > 0 && range.count().value_or(1) % word_bytes != 0)
        value = make(Op::Select, {make(Op::Lt, {index, range.end}), value, integer(0, Type::U32)});
      bytes.push_back(byte == 0 ? value
                                : make(Op::Shl, {value, integer(Int128{8} * byte, Type::U32)}));
    }
    words.definition = join(Op::BitOr, bytes);
    return words;
  }

  /// Rows of whole vectors need no test and no alignment when they are loaded.
  static void pad_rows(Array &turned) {
    const Expr last = fold(make(Op::Sub, {turned.shape.back(), integer(1)}));
    const Var &column = turned.indices.back();
    if (as_integer(turned.shape.back()).value_or(1) % vector_words == 0) return;
    turned.shape.back() =
        fold(make(Op::Mul, {rounded_up(turned.shape.back(), vector_words), integer(vector_words)}));
    turned.definition =
        substitute(turned.definition, {column}, {make(Op::Min, {value_of(column), last})});
  }

  /// Returns the read of the word that takes the factor's place.
  Expr pack(const Factor &factor, const Var &word) {
    const bool is_kept = is_weights(factor);
    Array words = words_of(factor);
    if (is_kept) {
      words.shape = program_[factor.read->array].shape;
      words.shape[factor.summed] = rounded_up(words.shape[factor.summed], word_bytes);
    }
    Exprs indices = factor.read->args;
    indices[factor.summed] = value_of(word);
    ArrayId id = program_.add(std::move(words));
    Body body{{Define{id}, stage_.span}};
    if (const std::optional<size_t> lanes = axis_with(factor.read, stage_.indices[lanes_]);
        lanes && (is_kept || *lanes + 1 < indices.size())) {
      Array turned = with_axis_last(program_, id, *lanes);
      if (is_kept) pad_rows(turned);
      if (*lanes + 1 == indices.size()) program_[id].reason_to_store.clear();
      indices = with_item_last(indices, *lanes);
      body.push_back({Define{id = program_.add(std::move(turned))}, stage_.span});
    }
    if (is_kept) {
      Cached cached{.array = id, .body = std::move(body), .inputs = {factor.read->array}};
      for_each_node(tuple(program_[factor.read->array].shape), [&](const Expr &e) {
        if (e->op == Op::Variable && !llvm::is_contained(cached.scalars, e->vars[0]))
          cached.scalars.push_back(e->vars[0]);
      });
      first_.push_back({std::move(cached), stage_.span});
    } else {
      llvm::append_range(before_, body);
    }
    return read(id, Type::U32, indices);
  }

  /// Adds a stage for the sum of the products of the words' bytes, and returns a read of it.
  Expr sum_of(const std::string &name, const std::vector<size_t> &sides, const Exprs &words) {
    std::vector<Var> vars;
    vars.reserve(sides.size());
    for (const size_t side : sides)
      vars.push_back(make_var(program_[factors_.at(side).read->array].name + "_word", Type::U32));
    Exprs products;
    for (int64_t byte = 0; byte < word_bytes; byte++) {
      Exprs bytes;
      for (const auto &[side, var] : llvm::zip(sides, vars))
        bytes.push_back(byte_of(value_of(var), byte, factors_.at(side).read->type));
      products.push_back(join(Op::Mul, bytes));
    }
    Expr term = join(Op::Add, products);
    for (size_t i = sides.size(); i-- > 0;) term = let(vars[i], words[sides[i]], term);
    const Expr sum = with_loops(reduce(Reduction::Sum, ranges_, term, stage_.span),
                                [](Variable &var, size_t) { var.loop.is_contracted = true; });
    std::vector<Var> indices = with_item_last(stage_.indices, lanes_);
    std::erase_if(indices, [&](const Var &index) { return !uses(sum, index); });
    Array stage{.name = name, .span = stage_.span};
    if (!indices.empty())
      stage.reason_to_store = "its vectors are of words, whatever its readers' are";
    for (const Var &index : indices) stage.indices.push_back(make_var(index->name, Type::I32));
    stage.definition = substitute(sum, indices, values_of(stage.indices));
    const ArrayId id = program_.add(std::move(stage));
    before_.push_back({Define{id}, stage_.span});
    return read(id, Type::I32, values_of(indices));
  }

  /// (a + p)(b + q) is ab + qa + pb + pq, also where sums wrap.
  Expr packed(const Expr &e) {
    Linear terms = Linear::of(1);
    for (const ReductionRange &range : ranges_)
      terms = linearize(fold(make(Op::Mul, {to_wrapping_expr(terms), count_of(range)})));
    const ReductionRange &range = ranges_[packed_];
    const Var word = make_var(range.var->name + "_group", Type::I32);
    const Exprs words{pack(factors_[0], word), pack(factors_[1], word)};
    ranges_[packed_] = {word, integer(0), rounded_up(range.end, word_bytes)};
    Exprs parts{sum_of(stage_.name + "_products", {0, 1}, words)};
    const Exprs offsets{to_wrapping_expr(factors_[0].offset), to_wrapping_expr(factors_[1].offset)};
    for (const size_t side : {0U, 1U}) {
      if (is_integer_value(offsets[1 - side], 0)) continue;
      parts.push_back(make(Op::Mul, {offsets[1 - side],
                                     sum_of(program_[factors_.at(side).read->array].name + "_total",
                                            {side}, words)}));
    }
    if (parts.size() == 3)
      parts.push_back(join(Op::Mul, {offsets[0], offsets[1], to_wrapping_expr(terms)}));
    return cast(e->type, join(Op::Add, parts));
  }

  Program &program_;
  const Pipeline &pipeline_;
  const Array stage_;
  Body &before_;
  Body &first_;
  Invariants point_;

  // Of the sum at hand.
  std::array<Factor, 2> factors_;
  std::vector<ReductionRange> ranges_;
  size_t packed_ = 0;
  size_t lanes_ = 0;
};

}  // namespace

bool pack_products(Program &program) {
  const size_t arrays = program.arrays.size();
  for (Pipeline &pipeline : program.pipelines) {
    Body first;
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr || program[define->array].kind != Array::Kind::Stage ||
          program[define->array].rank() < 2)
        return;
      const Expr definition = program[define->array].definition;
      const Expr replaced =
          Packer(program, pipeline, define->array, before, first).replace(definition);
      program[define->array].definition = replaced;
    });
    pipeline.body.insert(pipeline.body.begin(), first.begin(), first.end());
  }
  return program.arrays.size() > arrays;
}

}  // namespace sluice::hvx
