// After this pass, C's operators give the language's results. Where value ranges show that they
// already do, the code is left as the user wrote it.
#include <llvm/Support/MathExtras.h>
#include <bit>
#include <set>

#include "ir/called_functions.h"
#include "ir/rounded_products.h"
#include "ir/value_ranges.h"
#include "passes/kernel/passes.h"

namespace sluice {
namespace {

/// As sl_padded gives it.
Expr padded_row(const Expr &length, int64_t multiple) {
  const std::optional<int64_t> known = as_integer(length);
  if (!known)
    return intrinsic("padded", Type::I64, {cast(Type::I64, length), integer(multiple, Type::I64)});
  return *known < 4 * multiple
             ? length
             : integer(Int128{llvm::divideCeilSigned(*known, multiple)} * multiple);
}

Type unsigned_of(Type type) { return integer_type(bytes_of(type), false); }

/// Converts without going through a type that changes nothing on the way.
Expr convert(Type type, const Expr &e) {
  if (e->op == Op::Cast && is_integer(type) && is_integer(e->type) &&
      is_integer(e->args[0]->type)) {
    const Expr &inner = e->args[0];
    if (bytes_of(type) <= bytes_of(e->type) || holds_all(e->type, inner->type))
      return convert(type, inner);
  }
  return cast(type, e);
}

std::optional<int> exponent_of(const Expr &e) {
  const auto value = static_cast<uint64_t>(std::max<int64_t>(as_integer(e).value_or(0), 0));
  return std::has_single_bit(value) ? std::optional(std::countr_zero(value)) : std::nullopt;
}

std::set<Expr> in_vectorized_loops(Block &body) {
  std::set<Expr> found;
  for_each_loop(body, [&](const For &loop) {
    if (loop.hint == For::Hint::Vectorize)
      visit_expressions(loop.body, [&](const Expr &e) { found.insert(e); });
  });
  return found;
}

bool must_wait(const Expr &e) { return e->guards || e->op == Op::Extern; }

bool has_call(const Expr &e) {
  return contains(e, [](const Expr &node) { return node->op == Op::Call; });
}

/// A read or a call after `&&` or `||` may be made lane by lane.
bool is_better_unconditional(const Expr &e) {
  const auto needs_branch = [](const Expr &node) {
    const bool is_narrow =
        node->op == Op::Variable && is_integer(node->type) && bytes_of(node->type) <= 2;
    return is_narrow || node->op == Op::Element || node->op == Op::Call;
  };
  return contains(e->args[1], needs_branch) && !contains(e, must_wait);
}

/// `&&` or `||` with no branch. Clang warns of `&` between two calls.
Expr unconditional(bool is_and, const Exprs &sides) {
  const auto is_spelt_with_call = [](const Expr &side) {
    return contains(side, [](const Expr &node) {
      return !node->args.empty() && node->op != Op::Element && node->op != Op::Cast &&
             precedence_of(node->op) == 0;
    });
  };
  return std::ranges::all_of(sides, is_spelt_with_call)
             ? intrinsic(is_and ? "both" : "either", Type::Bool, sides)
             : make(is_and ? Op::BitAnd : Op::BitOr, sides);
}

/// Whether a test is one of a loop's, which compare an integer with its counter. Clang 19 makes a
/// switch of their branches, and then no vectors.
bool is_case(const Expr &test) {
  const auto is_counter = [](const Expr &e) {
    return e->op == Op::Variable && e->vars[0]->is_counter;
  };
  return test->op == Op::Eq && test->args[1]->op != Op::Constant &&
         is_counter(test->args[0]) != is_counter(test->args[1]);
}

/// Whether an arm of a choice reads an element that its test does not.
bool reads_in_arm(const Expr &choice) {
  const auto is_new = [&](const Expr &e) {
    return e->op == Op::Element &&
           !contains(choice->args[0], [&](const Expr &tested) { return equal(tested, e); });
  };
  return contains(choice->args[1], is_new) || contains(choice->args[2], is_new);
}

class Legalizer {
 public:
  /// With `narrows`, operations say when they fit 16 bits, so that a C compiler uses narrow lanes.
  /// Host code has no `target`.
  Legalizer(const Program &program, bool narrows, const Target *target)
      : ranges_(program),
        narrows_(narrows),
        is_strict_(program.is_strict),
        is_cuda_(target != nullptr && target->id == Target::Id::Cuda),
        is_plain_c_(target != nullptr && target->is_plain_c()) {}

  Expr run(const Expr &e) {
    Expr legal = map_args(e, [&](const Expr &arg) { return run(arg); });
    if (e->op == Op::Constant && e->type == Type::F16)
      return intrinsic("to_f16", Type::F16, {constant(Type::F32, e->value)});
    if (e->op == Op::Cast || e->op == Op::SatCast) return conversion(e, legal->args[0]);
    if (e->type == Type::Bool && e->op >= Op::BitAnd && e->op <= Op::BitXor) {
      if (narrows_ && e->op != Op::BitXor && is_better_unconditional(e))
        return unconditional(e->op == Op::BitAnd, legal->args);
      return make(e->op == Op::BitAnd  ? Op::And
                  : e->op == Op::BitOr ? Op::Or
                                       : Op::Ne,
                  legal->args);
    }
    if (is_plain_c_ && is_float(e->type) && (e->op == Op::Min || e->op == Op::Max))
      return float_extremum(e, legal);
    if (narrows_ && (e->op == Op::And || e->op == Op::Or) && is_better_unconditional(e))
      return unconditional(e->op == Op::And, legal->args);
    if (narrows_ && is_comparison(e->op) && is_integer(e->args[0]->type))
      return with_args(legal, {narrowed_operand(e, legal, 0), narrowed_operand(e, legal, 1)});
    if (narrows_ && e->op == Op::Select) return without_branches(e, legal);
    if (is_strict_ && is_float(e->type)) return rounded_exactly(legal);
    if (e->is_rounded) return intrinsic("product", e->type, legal->args);
    if (!is_integer(e->type)) return legal;
    switch (e->op) {
      case Op::Neg:
      case Op::Add:
      case Op::Sub:
      case Op::Mul:
        return is_signed_integer(e->type) && ranges_.may_wrap(e)
                   ? in_unsigned(legal, legal->args.size())
                   : legal;
      case Op::Div:
      case Op::Mod: return division(e, legal);
      case Op::Shl:
      case Op::Shr: return shift(e, legal);
      case Op::Popcount:
      case Op::Clz:
        return narrows_ ? intrinsic("vector_" + std::string(name_of(e->op)), e->type, legal->args)
                        : legal;
      case Op::Abs:
        if (ranges_.of(e->args[0]).lo >= 0) return legal->args[0];
        [[fallthrough]];
      case Op::Min:
      case Op::Max:
      case Op::AbsDiff: return in_narrow_type(e, legal);
      default: return legal;
    }
  }

 private:
  /// Spells out what a compiler's flags could otherwise fuse or approximate.
  [[nodiscard]] Expr rounded_exactly(const Expr &e) const {
    const Exprs &args = e->args;
    if (e->op == Op::Mul) return intrinsic("mul_rn", e->type, args);
    if (e->op == Op::Lerp)
      return make(Op::Add, {args[0], intrinsic("mul_rn", e->type,
                                               {args[2], make(Op::Sub, {args[1], args[0]})})});
    if (is_cuda_ && e->type == Type::F32 && (e->op == Op::Div || e->op == Op::Sqrt))
      return intrinsic(e->op == Op::Div ? "div_rn" : "sqrt_rn", e->type, args);
    return e;
  }

  /// With one operand that is never NaN, it is one instruction. A swap may pick the other zero.
  Expr float_extremum(const Expr &e, const Expr &legal) {
    Exprs args = legal->args;
    if (ranges_.of(e->args[1]).may_be_nan) {
      if (is_strict_ || ranges_.of(e->args[0]).may_be_nan) return legal;
      std::swap(args[0], args[1]);
    }
    return intrinsic(e->op == Op::Min ? "at_most" : "at_least", e->type, std::move(args));
  }

  /// Unsigned arithmetic wraps. The first `count` operands are converted.
  static Expr in_unsigned(const Expr &e, size_t count) {
    Exprs args = e->args;
    for (size_t i = 0; i < count; i++) args[i] = convert(unsigned_of(e->type), args[i]);
    return cast(e->type, make(e->op, std::move(args)));
  }

  Type narrow_type(Type type, const Range &range) const {
    const Type narrow = narrowest_type(type, range);
    return narrows_ && bytes_of(narrow) <= 2 ? narrow : type;
  }

  /// An operand of `legal`, through a cast that shows how few bits it has.
  Expr narrowed_operand(const Expr &e, const Expr &legal, size_t side = 0) {
    const Expr &operand = legal->args[side];
    const bool is_arithmetic = operand->op >= Op::Add && operand->op <= Op::Mul;
    return is_arithmetic
               ? cast(operand->type,
                      cast(narrow_type(operand->type, ranges_.of(e->args[side])), operand))
               : operand;
  }

  /// A read in an arm needs a masked load, which NEON lacks, as AVX2 does for narrow elements.
  /// Clang moves reads into the arms of nested choices, or after two calls of one function. GCC
  /// gives up where five branches meet, or where those of a `bool` do.
  Expr without_branches(const Expr &e, const Expr &legal) {
    const auto arms = std::span(e->args).subspan(1);
    const auto is_choice = [](const Expr &arm) { return arm->op == Op::Select; };
    const bool needs_call = e->type == Type::Bool || std::ranges::any_of(arms, is_choice) ||
                            std::ranges::all_of(arms, has_call) || is_case(e->args[0]) ||
                            reads_in_arm(e);
    if (!needs_call || contains(e, must_wait)) return legal;
    if (e->type == Type::Bool)
      return make(Op::Ne, {as_calls(Type::U8, legal), integer(0, Type::U8)});
    const Type type = narrow_type(e->type, hull(ranges_.of(arms[0]), ranges_.of(arms[1])));
    return cast(e->type, as_calls(type, legal));
  }

  static Expr as_calls(Type type, const Expr &legal) {
    if (legal->op != Op::Select) return convert(type, legal);
    return intrinsic(
        "choose", type,
        {legal->args[0], as_calls(type, legal->args[1]), as_calls(type, legal->args[2])});
  }

  Expr in_narrow_type(const Expr &e, const Expr &legal) {
    Range range = ranges_.of(e);
    for (const Expr &arg : e->args) range = hull(range, ranges_.of(arg));
    const Type type = narrow_type(e->type, range);
    // Clang would widen the usual form, the greater less the lesser, to 32 bits.
    if (narrows_ && e->op == Op::AbsDiff && bytes_of(type) == 2 &&
        range.within(Range::between(0, INT16_MAX))) {
      const Expr difference = make_exact(
          Op::Sub, {convert(Type::I32, legal->args[0]), convert(Type::I32, legal->args[1])});
      return cast(e->type, make(Op::Abs, {cast(Type::I16, difference)}));
    }
    Exprs args;
    for (const Expr &arg : legal->args) args.push_back(convert(type, arg));
    return cast(e->type, make(e->op, std::move(args)));
  }

  Expr division(const Expr &e, const Expr &legal) {
    if (narrows_ && bits_of(e->type) == 32 && e->args[1]->op != Op::Constant && !is_entry_value(e))
      return intrinsic(e->op == Op::Div ? "vector_div" : "vector_mod", e->type, legal->args);
    if (ranges_.of(e->args[0]).lo >= 0 && ranges_.of(e->args[1]).lo > 0)
      return with_args(legal, {narrowed_operand(e, legal), legal->args[1]});
    if (const std::optional<int> exponent = exponent_of(e->args[1])) {
      const Expr &dividend = legal->args[0];
      return e->op == Op::Div
                 ? make(Op::Shr, {dividend, integer(*exponent)})
                 : make(Op::BitAnd, {dividend, integer((Int128{1} << *exponent) - 1, e->type)});
    }
    return intrinsic(e->op == Op::Div ? "div" : "mod", e->type, legal->args);
  }

  /// Whether a shift is of values that fit 16 bits, by a count that may differ from lane to lane.
  bool shifts_short_lanes_apart(const Expr &e) {
    const auto may_differ = [](const Expr &node) {
      return node->op == Op::Element ||
             (node->op == Op::Variable && !node->vars[0]->is_entry && !node->vars[0]->is_counter);
    };
    const Range shorts = Range::between(e->op == Op::Shl ? 0 : INT16_MIN, UINT16_MAX);
    return bytes_of(e->type) == 4 && contains(e->args[1], may_differ) &&
           hull(ranges_.of(e->args[0]), ranges_.of(e)).within(shorts);
  }

  Expr shift(const Expr &e, const Expr &legal) {
    Expr count = legal->args[1];
    const int last_bit = bits_of(e->type) - 1;
    if (!ranges_.of(e->args[1]).within(Range::between(0, last_bit)))
      count = fold(make(Op::BitAnd, {count, integer(last_bit, count->type)}));
    if (narrows_ && shifts_short_lanes_apart(e))
      return intrinsic(e->op == Op::Shl ? "vector_shl" : "vector_shr", e->type,
                       {legal->args[0], convert(e->type, count)});
    if (e->op == Op::Shr) return with_args(legal, {narrowed_operand(e, legal), count});
    const Expr shifted = with_args(legal, {legal->args[0], count});
    return is_signed_integer(e->type) && (ranges_.of(e->args[0]).lo < 0 || ranges_.may_wrap(e))
               ? in_unsigned(shifted, 1)
               : shifted;
  }

  Expr conversion(const Expr &e, Expr operand) {
    if (operand->type == Type::F16) operand = intrinsic("from_f16", Type::F32, {operand});
    // An integer that f32 would round is far beyond the largest f16.
    if (e->type == Type::F16)
      return intrinsic("to_f16", Type::F16,
                       {is_float(operand->type) ? operand : cast(Type::F32, operand)});
    if (e->type == Type::Bool) return make(Op::Ne, {operand, integer(0, operand->type)});
    const Range range = ranges_.of(e->args[0]);
    const Range all = Range::of_type(e->type);
    if (!is_integer(e->type) || range.within(all)) return convert(e->type, operand);
    if (is_float(operand->type)) return intrinsic("saturate", e->type, {operand});
    if (e->op == Op::Cast) return convert(e->type, operand);

    const Type type = narrow_type(operand->type, range);
    operand = convert(type, operand);
    if (range.lo < all.lo)
      operand =
          make(Op::Max,
               {operand, integer(std::min(lowest_integer(e->type), highest_integer(type)), type)});
    if (range.hi > all.hi)
      operand = make(Op::Min, {operand, integer(highest_integer(e->type), type)});
    return cast(e->type, operand);
  }

  Ranges ranges_;
  bool narrows_;
  bool is_strict_;
  bool is_cuda_;
  bool is_plain_c_;
};

void legalize_host_code(const Program &program, LoweredPipeline &lowered) {
  Legalizer legalizer(program, false, nullptr);
  const Rewriter legal = [&](const Expr &e) { return legalizer.run(e); };
  const auto legal_shape = [&](Exprs shape) {
    std::ranges::transform(shape, shape.begin(), legal);
    return shape;
  };
  for (Check &check : lowered.pipeline.checks) check.condition = legal(check.condition);
  for (const Parameter &parameter : lowered.pipeline.parameters)
    lowered.parameter_shapes.push_back(legal_shape(parameter.shape));
  for (const Buffer &buffer : lowered.plan.buffers) {
    Exprs &shape = lowered.buffer_shapes.emplace_back(legal_shape(buffer.shape));
    if (buffer.row_multiple > 1) shape.back() = padded_row(shape.back(), buffer.row_multiple);
    if (buffer.strips)
      shape[0] =
          make_exact(Op::Mul, {cast(Type::I64, shape[0]),
                               intrinsic("SL_STRIPS_AT_ONCE", Type::I64, {legal(buffer.strips)})});
  }
  for (Kernel &kernel : lowered.kernels) {
    kernel.tiles = legal(kernel.tiles);
    rewrite_expressions(kernel.preamble, legal);
    if (lowered.plan.groups[kernel.group].is_on_host) rewrite_expressions(kernel.body, legal);
  }
  for (Block &block : lowered.host_blocks) rewrite_expressions(block, legal);
  for_each_instruction(lowered.pipeline.body, [&](Instruction &instruction) {
    if (instruction.as<Compute>() != nullptr) return;
    for (Expr *operand : operands_of(instruction)) *operand = legal(*operand);
  });
}

}  // namespace

void legalize(Module &module, const Target &target) {
  Legalizer narrowing(module.program, target.is_plain_c(), &target);
  Legalizer plain(module.program, false, &target);
  const bool fuses_shared_products = target.id == Target::Id::Cuda;
  const std::set<FunctionId> in_lanes =
      functions_in_lanes(module.program, module.pipelines, target);
  for (Routine &routine : module.routines) {
    if (fuses_shared_products) round_shared_products(module.program, routine.body);
    Legalizer &own = in_lanes.contains(routine.function) ? narrowing : plain;
    rewrite_expressions(routine.body, [&](const Expr &e) { return own.run(e); });
  }
  for (Subroutine &part : module.subroutines)
    rewrite_expressions(part.body, [&](const Expr &e) { return plain.run(e); });
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      if (lowered.plan.groups[kernel.group].is_on_host) continue;
      if (fuses_shared_products) round_shared_products(module.program, kernel.body);
      const std::set<Expr> vectorized = in_vectorized_loops(kernel.body);
      rewrite_expressions(kernel.body, [&](const Expr &e) {
        return (vectorized.contains(e) ? narrowing : plain).run(e);
      });
    }
    legalize_host_code(module.program, lowered);
  }
}

}  // namespace sluice
