#include "passes/hvx/share_columns.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <numeric>

#include "ir/linear.h"

namespace sluice::hvx {
namespace {

void add_operands(const Expr &e, Op op, Exprs &operands) {
  if (e->op != op) return operands.push_back(e);
  for (const Expr &arg : e->args) add_operands(arg, op, operands);
}

class ColumnSharer {
 public:
  explicit ColumnSharer(Values &values) : values_(values) {}

  Expr run(const Expr &e) {
    const Expr grouped = by_columns(e);
    values_.for_each_reached(grouped, [&](const Expr &node) {
      if (const std::optional<int64_t> shift = shift_of(node); shift && is_work(node))
        shifts_of(unshifted(node)).insert(*shift);
    });
    rewritten_.clear();
    return shared(grouped);
  }

 private:
  [[nodiscard]] const Values::Binding *binding_of(const Expr &e) const {
    return e->op == Op::Variable ? values_.binding_of(e->vars[0]) : nullptr;
  }

  /// Applies `rewriter` to the operands of `e`, or to the value that it names.
  Expr descend(const Expr &e, const Rewriter &rewriter) {
    if (!values_.varies(e) || e->op == Op::Reduce) {
      // A loop's own variables cannot be bound outside it, so only what it takes from there
      // changes.
      return rewrite(e, [&](const Expr &node) {
        return values_.varies(node) && binding_of(node) != nullptr ? rewriter(node) : node;
      });
    }
    const Values::Binding *binding = binding_of(e);
    if (binding == nullptr) return map_args(e, rewriter);
    const Var &var = e->vars[0];
    if (!rewritten_.contains(var)) {
      const Expr value = rewriter(binding->value);
      rewritten_[var] =
          value->op == Op::Variable
              ? value
              : values_.bind(var->name, {value, binding->stem, binding->stage}, var->comment);
    }
    return rewritten_.at(var);
  }

  /// The column, if all that varies in `e` is of one.
  std::optional<int64_t> shift_of(const Expr &e) {
    if (const auto found = shifts_.find(e); found != shifts_.end()) return found->second;
    std::optional<int64_t> shift;
    if (const Values::Binding *binding = binding_of(e)) {
      shift = shift_of(binding->value);
    } else if (e->op == Op::Variable) {
      if (const auto neighbour = values_.as_neighbour(e->vars[0])) shift = neighbour->shift;
    } else if (is_scalar_operation(e->op) || e->op == Op::Load) {
      std::set<std::optional<int64_t>> all;
      for (const Expr &arg : e->args) {
        if (values_.varies(arg)) all.insert(shift_of(arg));
      }
      if (all.size() == 1) shift = *all.begin();
    }
    return shifts_[e] = shift;
  }

  /// Widening and weighting cost nothing in a sum.
  Expr without_weight(const Expr &e) {
    if (!e->args.empty() && is_float(e->args[0]->type)) return e;
    if (e->op == Op::Cast || e->op == Op::Neg) return without_weight(e->args[0]);
    if (e->op != Op::Mul || (values_.varies(e->args[0]) && values_.varies(e->args[1]))) return e;
    return without_weight(e->args[values_.varies(e->args[0]) ? 0 : 1]);
  }

  bool is_work(const Expr &e) {
    const Values::Binding *binding = binding_of(e);
    if (e->type == Type::F32) {
      const Expr &value = binding == nullptr ? e : binding->value;
      const auto is_weight = [&](const Expr &arg) { return !values_.varies(arg); };
      return value->op != Op::Variable &&
             (value->op != Op::Mul || std::ranges::none_of(value->args, is_weight));
    }
    const Expr value = binding == nullptr ? e : without_weight(binding->value);
    return value->op != Op::Variable && without_weight(value) == value && !is_float(e->type) &&
           bytes_of(narrowest_type(e->type, values_.ranges.of(e))) <= 4;
  }

  /// For an expression of one column: the same in the loop's own.
  Expr unshifted(const Expr &e) {
    if (!values_.varies(e)) return e;
    if (e->op != Op::Variable) return map_args(e, [&](const Expr &arg) { return unshifted(arg); });
    const Var &var = e->vars[0];
    const Values::Binding *binding = binding_of(e);
    if (binding == nullptr)
      return value_of(values_.as_neighbour(var).value_or(Values::Neighbour{var}).stream);
    if (!unshifted_.contains(var)) {
      const Expr value = unshifted(binding->value);
      unshifted_[var] =
          values_.bind(binding->stem, {value, binding->stem, binding->stage}, var->comment);
    }
    return unshifted_.at(var);
  }

  std::set<int64_t> &shifts_of(const Expr &stream) {
    for (auto &[hash, use] : llvm::make_range(uses_.equal_range(stream->hash))) {
      if (equal(use.first, stream)) return use.second;
    }
    return uses_.emplace(stream->hash, std::pair{stream, std::set<int64_t>()})->second.second;
  }

  /// After the first value that it is made of.
  std::string name_for(const Expr &e) {
    if (e->op != Op::Variable)
      return name_for(
          *std::ranges::find_if(e->args, [&](const Expr &arg) { return values_.varies(arg); }));
    llvm::StringRef stem = e->vars[0]->name;
    stem.consume_back("_here");
    // A column has all of the window's rows, and not just its first.
    if (llvm::StringRef bare = stem.rtrim("0123456789");
        bare.consume_back("_above") || bare.consume_back("_below"))
      stem = bare;
    return stem.str() + "_column";
  }

  Expr shared(const Expr &e) {
    const std::optional<int64_t> shift = shift_of(e);
    if (!shift || !is_work(e) || shifts_of(unshifted(e)).size() < 2)
      return descend(e, [&](const Expr &inner) { return shared(inner); });
    Expr stream = unshifted(e);
    if (stream->op != Op::Variable)
      stream = values_.bind(name_for(stream), {stream, name_for(stream)});
    values_.add_stream(stream->vars[0]);
    return values_.neighbour(stream->vars[0], *shift);
  }

  /// Regroups sums, minima and maxima where that makes two columns alike.
  Expr by_columns(const Expr &e) {
    const auto inner = [&](const Expr &operand) { return by_columns(operand); };
    const bool is_sum = e->op == Op::Add || e->op == Op::Sub;
    if (!is_integer(e->type) || !values_.varies(e) ||
        (!is_sum && e->op != Op::Min && e->op != Op::Max))
      return descend(e, inner);
    Linear all;
    if (is_sum) {
      all = linearize(e);
    } else {
      Exprs operands;
      add_operands(e, e->op, operands);
      for (const Expr &operand : operands) all.terms.push_back({operand});
    }
    const auto combine = [&](const Linear &linear) {
      if (is_sum) return to_wrapping_expr(linear, e->type);
      Exprs operands;
      for (const Linear::Term &term : linear.terms) operands.push_back(term.atom);
      return join(e->op, operands);
    };
    Linear result = Linear::of(all.constant);
    std::map<int64_t, Linear> columns;
    for (const auto &[atom, factor] : all.terms) {
      const std::optional<int64_t> shift = shift_of(atom);
      (shift ? columns[*shift] : result).terms.push_back({atom, factor});
    }
    Exprs distinct;
    size_t count = 0;
    for (auto &[shift, column] : columns) {
      int64_t common = 0;
      for (const Linear::Term &term : column.terms)
        common = std::gcd(common, static_cast<int64_t>(term.factor % INT64_MAX));
      if (column.terms[0].factor < 0) common = -common;
      for (Linear::Term &term : column.terms) term.factor /= common;
      result.terms.push_back({combine(column), common});
      if (column.terms.size() == 1) continue;
      add_unique(distinct, unshifted(result.terms.back().atom));
      count++;
    }
    if (distinct.size() == count) return descend(e, inner);
    for (Linear::Term &term : result.terms) {
      if (!shift_of(term.atom)) term.atom = inner(term.atom);
    }
    return combine(result);
  }

  Values &values_;
  std::map<Var, Expr> rewritten_;
  std::map<Var, Expr> unshifted_;
  std::unordered_map<Expr, std::optional<int64_t>> shifts_;
  std::unordered_multimap<size_t, std::pair<Expr, std::set<int64_t>>> uses_;
};

}  // namespace

Expr share_columns(Values &values, const Expr &e) { return ColumnSharer(values).run(e); }

}  // namespace sluice::hvx
