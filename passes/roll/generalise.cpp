#include "passes/roll/generalise.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ir/names.h"

namespace sluice {
namespace {

using Test = llvm::function_ref<bool(const Expr &)>;

/// The first copy that is there and passes, or null.
Expr first_with(const Exprs &copies, Test test) {
  const auto found = std::ranges::find_if(copies, [&](const Expr &e) { return e && test(e); });
  return found == copies.end() ? nullptr : *found;
}

Expr first_of(const Exprs &copies) {
  return first_with(copies, [](const Expr &) { return true; });
}

bool all_have(const Exprs &copies, Test test) {
  return !first_with(copies, [&](const Expr &e) { return !test(e); });
}

Exprs each(Exprs copies, llvm::function_ref<Expr(const Expr &)> part) {
  for (Expr &e : copies) e = e ? part(e) : nullptr;
  return copies;
}

bool is_constant(const Expr &e) { return e->op == Op::Constant; }

/// An expression as something and a constant, which is null if it has none.
struct Split {
  Expr rest;
  Expr constant;
};

Expr negative(const Expr &constant) { return fold(make(Op::Neg, {constant})); }

Split split_offset(const Expr &e) {
  if (e->unrolled || (e->op != Op::Add && e->op != Op::Sub)) return {e};
  if (is_constant(e->args[1]))
    return {e->args[0], e->op == Op::Add ? e->args[1] : negative(e->args[1])};
  return e->op == Op::Add && is_constant(e->args[0]) ? Split{e->args[1], e->args[0]} : Split{e};
}

Split split_weight(const Expr &e) {
  if (e->op == Op::Neg) {
    const auto [rest, weight] = split_weight(e->args[0]);
    return {rest, negative(weight ? weight : integer(1, e->type))};
  }
  if (e->op != Op::Mul || e->unrolled) return {e};
  if (is_constant(e->args[0])) return {e->args[1], e->args[0]};
  return is_constant(e->args[1]) ? Split{e->args[0], e->args[1]} : Split{e};
}

/// Whether `e` shifts or divides an integer by a constant, which in another copy may do nothing.
bool is_scaling(const Expr &e) {
  return (e->op == Op::Shl || e->op == Op::Shr || e->op == Op::Div) && is_constant(e->args[1]);
}

/// The tests under which `e` is what its array holds, and not its constant border.
Exprs border_tests(const Expr &e) {
  if (e->op != Op::Select) return {};
  const Exprs tests = terms_of(Op::And, e->args[0]);
  return all_have(tests, [](const Expr &test) { return test->op == Op::Inside; }) ? tests : Exprs();
}

bool have_one_operation(const Exprs &copies) {
  const Expr model = first_of(copies);
  return model->op != Op::Let && model->op != Op::Reduce && all_have(copies, [&](const Expr &e) {
           return e->op == model->op && e->args.size() == model->args.size() &&
                  e->vars == model->vars && e->array == model->array &&
                  e->function == model->function && e->name == model->name;
         });
}

}  // namespace

Generaliser::Generaliser(const Surroundings &place, CountedLoops loops)
    : place_(place), loops_(std::move(loops)), points_(1), ranges_(place.program) {
  for (const UnrolledLoops::Loop &loop : loops_) {
    for (const std::vector<int64_t> &outer : std::exchange(points_, {})) {
      for (int64_t i = 0; i < loop.count; i++)
        points_.emplace_back(outer).push_back(loop.start + i * loop.step);
    }
  }
}

Expr Generaliser::general(const Exprs &copies, bool is_index) {
  Expr model = first_of(copies);
  if (all_have(copies, [&](const Expr &e) { return equal(e, model); })) return model;
  if (!all_have(copies, [&](const Expr &e) { return e->type == model->type; })) return nullptr;
  if (all_have(copies, is_constant))
    return of_constants(copies, is_index ? "offsets" : "constants");
  if (all_have(copies, [](const Expr &e) { return e->op == Op::Variable; }))
    return of_variables(copies, is_index);
  if (const Expr bordered = first_with(copies, [](const Expr &e) { return is_index_remap(e->op); }))
    return with_border(copies, bordered);

  const llvm::SaveAndRestore is_part_of_index(read_extent_, Expr());
  if (first_with(copies, [](const Expr &e) { return !border_tests(e).empty(); }))
    return with_border_tests(copies, is_index);
  const auto has_offset = [](const Expr &e) { return split_offset(e).constant != nullptr; };
  // Only an integer loses an offset of 0.
  if (is_integer(model->type) ? first_with(copies, has_offset) != nullptr
                              : all_have(copies, has_offset) && !have_one_operation(copies))
    return with_offset(copies, is_index);
  const auto has_weight = [](const Expr &e) { return split_weight(e).constant != nullptr; };
  const auto is_negation = [](const Expr &e) { return e->op == Op::Neg; };
  if (first_with(copies, has_weight) && !all_have(copies, is_negation))
    return with_weight(copies, is_index);
  const Expr scaled = first_with(copies, is_scaling);
  if (!scaled) return of_operands(copies, is_index);
  const Expr nothing = integer(scaled->op == Op::Div ? 1 : 0, scaled->args[1]->type);
  return of_operands(each(copies,
                          [&](const Expr &e) {
                            return e->op == scaled->op ? e : with_args(scaled, {e, nothing});
                          }),
                     is_index);
}

std::optional<Linear> Generaliser::affine(const Exprs &constants) const {
  const Expr model = first_of(constants);
  if (model->type != Type::I32) return std::nullopt;
  std::vector<int64_t> slopes(loops_.size());
  size_t apart = 1;
  for (size_t level = loops_.size(); level-- > 0;) {
    for (size_t i = 0; i + apart < constants.size() && slopes[level] == 0; i++) {
      const int64_t moved = points_[i + apart][level] - points_[i][level];
      if (constants[i] && constants[i + apart] && moved > 0)
        slopes[level] = (constants[i + apart]->value.integer - constants[i]->value.integer) / moved;
    }
    apart *= static_cast<size_t>(loops_[level].count);
  }
  std::set<Int128> origins;
  for (const auto &[value, point] : llvm::zip(constants, points_)) {
    if (!value) continue;
    Int128 origin = value->value.integer;
    for (const auto &[slope, count] : llvm::zip(slopes, point)) origin -= Int128{slope} * count;
    origins.insert(origin);
  }
  if (origins.size() > 1) return std::nullopt;
  Linear line = Linear::of(*origins.begin());
  for (const auto &[slope, loop] : llvm::zip(slopes, loops_))
    line = line + Linear::of(value_of(loop.counter)) * slope;
  return to_expr(line)->type == Type::I32 ? std::optional(line) : std::nullopt;
}

Expr Generaliser::of_constants(const Exprs &copies, std::string_view role) {
  Expr model = first_of(copies);
  if (all_have(copies, [&](const Expr &e) { return equal(e, model); })) return model;
  const Exprs whole =
      each(copies, [](const Expr &e) { return cast(Type::I32, constant(e->type, e->value)); });
  const bool are_whole = llvm::all_of(llvm::zip(copies, whole), [](const auto &pair) {
    const auto &[own, as_integer] = pair;
    return !own || equal(cast(own->type, as_integer), own);
  });
  if (!are_whole || model->type == Type::Bool) return in_table(copies, role);
  if (const std::optional<Linear> line = affine(whole))
    return cast(model->type, to_exact_expr(*line));
  const Expr place = role == "weights" ? nullptr : in_rows(whole);
  return place ? cast(model->type, place) : in_table(copies, role);
}

/// For one loop through a window, a few terms at a time: the row `k / 5`, or the column `k % 5`.
Expr Generaliser::in_rows(const Exprs &constants) {
  // Fewer, or shorter rows, would often fit by chance.
  constexpr size_t least_copies = 8;
  constexpr int64_t shortest_row = 3;
  constexpr int64_t longest_row = 16;
  constexpr int64_t most_terms_at_once = 4;
  if (loops_.size() > 1 || loops_[0].start != 0 || loops_[0].step != 1 ||
      constants.size() < least_copies || llvm::is_contained(constants, nullptr))
    return nullptr;
  // The terms of one round start one after another.
  for (int64_t first = 0; walk_ && first < walk_->length; first++) {
    if (Expr place = along({walk_->pace, walk_->length, first}, constants)) return place;
  }
  if (walk_) return nullptr;
  for (int64_t pace = 1; pace <= most_terms_at_once; pace++) {
    for (int64_t length = std::max(pace + 1, shortest_row);
         length <= longest_row && 3 * length <= 2 * pace * std::ssize(constants); length++) {
      for (int64_t first = 0; first < length; first++) {
        Expr place = along({pace, length, first}, constants);
        if (!place) continue;
        walk_ = {pace, length, first};
        return place;
      }
    }
  }
  return nullptr;
}

Expr Generaliser::along(const Walk &walk, const Exprs &constants) const {
  const Expr term = to_exact_expr(Linear::of(value_of(loops_[0].counter)) * walk.pace + walk.first);
  for (const Op op : {Op::Div, Op::Mod}) {
    const auto at = [&](size_t i) {
      const int64_t own = walk.pace * static_cast<int64_t>(i) + walk.first;
      return op == Op::Div ? own / walk.length : own % walk.length;
    };
    size_t other = 1;
    while (at(other) == at(0)) other++;
    if (other >= constants.size()) continue;
    const int64_t slope =
        (constants[other]->value.integer - constants[0]->value.integer) / (at(other) - at(0));
    const int64_t origin = constants[0]->value.integer - slope * at(0);
    const Linear line = Linear::of(make(op, {term, integer(walk.length)})) * slope + origin;
    if (to_expr(line)->type == Type::I32 &&
        llvm::all_of(llvm::enumerate(constants), [&](const auto &each) {
          return each.value()->value.integer == origin + slope * at(each.index());
        }))
      return to_exact_expr(line);
  }
  return nullptr;
}

/// The table has an axis for each loop along which the constants differ.
Expr Generaliser::in_table(const Exprs &constants, std::string_view role) {
  const Expr model = first_of(constants);
  if (place_.tables == nullptr || model->type == Type::F16) return nullptr;
  Array table{.kind = Array::Kind::Table, .name = std::string(role), .type = model->type};
  if (const std::optional<ArrayId> stage = loops_[0].counter->array) {
    table.name = place_.program[*stage].name + "_" + table.name;
    table.span = place_.program[*stage].span;
    table.comment = {fmt::format("Worked out for each term of {}.", place_.program[*stage].name)};
  }
  Exprs values = constants;
  std::ranges::replace(values, nullptr, model);
  Exprs subscripts;
  size_t apart = values.size();
  for (const UnrolledLoops::Loop &loop : loops_) {
    const auto count = static_cast<size_t>(loop.count);
    apart /= count;
    Exprs firsts;
    bool differs = false;
    for (const auto &[i, value] : llvm::enumerate(values)) {
      const size_t along = i / apart % count;
      if (along == 0) firsts.push_back(value);
      differs = differs || !equal(value, values[i - along * apart]);
    }
    if (!differs) {
      values = firsts;
      continue;
    }
    const Expr along = to_exact_expr(Linear::of(value_of(loop.counter)) - loop.start);
    subscripts.push_back(loop.step == 1 ? along : make(Op::Div, {along, integer(loop.step)}));
    table.shape.push_back(integer(loop.count));
  }
  for (const Expr &value : values) table.elements.push_back(value->value);
  const Var var = place_.tables->find_or_add(std::move(table));
  return var ? cast(model->type, element(var, subscripts)) : nullptr;
}

Expr Generaliser::of_variables(const Exprs &copies, bool is_index) {
  const auto is_known = [&](const Expr &e) { return place_.values.contains(e->vars[0]); };
  if (!all_have(copies, is_known)) return nullptr;
  const auto is_same = [](const Expr &a, const Expr &b) { return a && b ? equal(a, b) : a == b; };
  for (const auto &[others, local] : known_) {
    if (std::ranges::equal(others, copies, is_same)) return local;
  }
  const llvm::SaveAndRestore is_computed_anyway(read_extent_, Expr());
  const Expr value =
      general(each(copies, [&](const Expr &e) { return place_.values.at(e->vars[0]); }), is_index);
  if (!value) return nullptr;
  Variable local = *first_of(copies)->vars[0];
  std::vector<Var> vars;
  for (const Expr &e : copies) {
    if (!e) continue;
    const Variable &own = *vars.emplace_back(e->vars[0]);
    local.range = hull(local.range, own.range);
    if (local.comment.empty()) local.comment = own.comment;
  }
  if (const std::string name = common_name(vars); !name.empty()) local.name = name;
  if (!local.comment.empty()) locals_.emplace_back(Remark{local.comment});
  return known_.emplace_back(copies, declare(locals_, std::make_shared<Variable>(local), value))
      .second;
}

bool Generaliser::never_wrap(const Exprs &copies) {
  return all_have(copies, [&](const Expr &e) {
    return e->op < Op::Neg || e->op > Op::Shl || (is_integer(e->type) && !ranges_.may_wrap(e));
  });
}

Expr Generaliser::with_offset(const Exprs &copies, bool is_index) {
  const Expr rest =
      general(each(copies, [](const Expr &e) { return split_offset(e).rest; }), is_index);
  const Exprs offsets = each(copies, [](const Expr &e) {
    const Expr offset = split_offset(e).constant;
    return offset ? offset : integer(0, e->type);
  });
  const Expr offset = rest ? of_constants(offsets, is_index ? "offsets" : "constants") : nullptr;
  if (!offset) return nullptr;
  // To subtract is to add the negative, if the type has that.
  const bool is_exact =
      is_signed_integer(rest->type) && never_wrap(copies) && all_have(offsets, [](const Expr &e) {
        return integer_value(e->type, e->value) != lowest_integer(e->type);
      });
  if (is_integer(rest->type) && !contains(offset, [](const Expr &e) {
        return e->op == Op::Element || e->op == Op::Cast || (is_constant(e) && !e->vars.empty());
      })) {
    // As `x + i - 2`, unless that could wrap on the way where the copies could not.
    Expr sum = rest;
    bool fits = true;
    const auto add = [&](Int128 sign, const Linear &part) {
      sum = make(sign < 0 ? Op::Sub : Op::Add,
                 {sum, to_exact_expr(part * (sign < 0 ? -1 : 1), rest->type)});
      fits = fits && !ranges_.may_wrap(sum);
    };
    const Linear line = linearize(offset);
    for (const Linear::Term &term : line.terms) add(term.factor, {.terms = {term}});
    if (line.constant != 0) add(line.constant, Linear::of(line.constant));
    if (rest->type == Type::I32 && line.constant != INT32_MIN && (fits || !is_exact)) return sum;
  }
  return make({.op = Op::Add, .type = rest->type, .args = {rest, offset}, .exact = is_exact});
}

Expr Generaliser::with_weight(const Exprs &copies, bool is_index, bool needs_zeros) {
  const Expr rest =
      general(each(copies, [](const Expr &e) { return split_weight(e).rest; }), is_index);
  if (!rest) return nullptr;
  Exprs weights = each(copies, [](const Expr &e) {
    const Expr weight = split_weight(e).constant;
    return weight ? weight : integer(1, e->type);
  });
  if (needs_zeros) std::ranges::replace(weights, nullptr, integer(0, rest->type));
  const Expr weight = of_constants(weights, "weights");
  if (!weight) return nullptr;
  const Exprs products =
      each(copies, [](const Expr &e) { return e->op == Op::Neg ? e->args[0] : e; });
  const bool is_rounded = !all_have(products, [](const Expr &e) { return !e->is_rounded; });
  // To round a product that is exact changes no value, but keeps it from fusing with an addition.
  if (is_rounded && !place_.may_round_all &&
      !all_have(products, [](const Expr &e) { return e->is_rounded; }))
    return nullptr;
  Exprs factors{weight, rest};
  if (is_constant(weight) &&
      all_have(copies, [](const Expr &e) { return e->op == Op::Mul && is_constant(e->args[1]); }))
    std::swap(factors[0], factors[1]);
  return make({.op = Op::Mul,
               .type = rest->type,
               .args = factors,
               .exact = is_signed_integer(rest->type) && never_wrap(copies) && never_wrap(products),
               .is_rounded = is_rounded});
}

bool Generaliser::is_inside(const Expr &index, const Expr &extent) const {
  return (read_extent_ && equal(extent, read_extent_)) ||
         (place_.stays_inside && place_.stays_inside(index, extent));
}

Expr Generaliser::with_border(const Exprs &copies, const Expr &model) {
  const auto has_it = [&](const Expr &e) {
    return e->op == model->op && equal(e->args[1], model->args[1]);
  };
  if (!all_have(copies, [&](const Expr &e) { return has_it(e) || is_inside(e, model->args[1]); }))
    return nullptr;
  const llvm::SaveAndRestore is_under_border(read_extent_, Expr());
  const Expr index =
      general(each(copies, [&](const Expr &e) { return has_it(e) ? e->args[0] : e; }), true);
  return index ? with_args(model, {index, model->args[1]}) : nullptr;
}

Expr Generaliser::with_border_tests(const Exprs &copies, bool is_index) {
  Expr model = first_of(copies);
  for (const Expr &e : copies) {
    if (e && border_tests(e).size() > border_tests(model).size()) model = e;
  }
  const auto is_like = [&](const Expr &e) {
    return !border_tests(e).empty() && equal(e->args[2], model->args[2]);
  };
  const Expr inside =
      general(each(copies, [&](const Expr &e) { return is_like(e) ? e->args[1] : e; }), is_index);
  if (!inside) return nullptr;
  // Each copy's own tests are crossed off as they are matched.
  std::vector<Exprs> left;
  left.reserve(copies.size());
  for (const Expr &e : copies) left.push_back(e && is_like(e) ? border_tests(e) : Exprs());
  Exprs tests;
  for (const Expr &test : border_tests(model)) {
    Exprs indices(copies.size());
    for (auto [own, index] : llvm::zip(left, indices)) {
      const auto found = std::ranges::find_if(own, [&](const Expr &other) {
        return equal(other->args[1], test->args[1]) &&
               (linearize(other->args[0]) - linearize(test->args[0])).is_constant();
      });
      if (found == own.end()) continue;
      index = (*found)->args[0];
      own.erase(found);
    }
    const Expr index = general(indices, true);
    if (!index) return nullptr;
    for (const auto &[copy, own, point] : llvm::zip(copies, indices, points_)) {
      if (!copy || own) continue;
      Expr here = index;
      for (const auto &[loop, value] : llvm::zip(loops_, point))
        here = substitute(here, {loop.counter}, {integer(value)});
      if (!is_inside(to_wrapping_expr(linearize(here)), test->args[1])) return nullptr;
    }
    tests.push_back(with_args(test, {index, test->args[1]}));
  }
  if (!std::ranges::all_of(left, &Exprs::empty)) return nullptr;
  return with_args(model, {join(Op::And, tests), inside, model->args[2]});
}

Expr Generaliser::of_operands(const Exprs &copies, bool is_index) {
  if (!have_one_operation(copies)) return nullptr;
  const Expr model = first_of(copies);
  const bool is_access = is_read(model) || model->op == Op::Element;
  Node node = *model;
  node.exact = never_wrap(copies) && !all_have(copies, [](const Expr &e) { return !e->exact; });
  node.is_rounded = !all_have(copies, [](const Expr &e) { return !e->is_rounded; });
  node.guards = !all_have(copies, [](const Expr &e) { return !e->guards; });
  for (const auto &[i, arg] : llvm::enumerate(node.args)) {
    if (model->op == Op::Load) read_extent_ = place_.program[model->array].shape[i];
    arg = general(each(copies, [side = i](const Expr &e) { return e->args[side]; }),
                  is_index || is_access);
    if (!arg) return nullptr;
  }
  return make(std::move(node));
}

}  // namespace sluice
