#include "passes/program/joint_update.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"

namespace sluice {
namespace {

/// Past this, repeating the lets at each use would swell the kernel.
constexpr size_t most_expansions = 64;

/// A stage as the update that writes all of it.
Expr as_stores(const Array &array) {
  if (array.kind == Array::Kind::Update) return array.definition;
  std::vector<ReductionRange> ranges;
  ranges.reserve(array.rank());
  for (size_t axis = 0; axis < array.rank(); axis++)
    ranges.push_back({array.indices[axis], integer(0), array.shape[axis]});
  return reduce(Reduction::Each, ranges,
                store(Op::Store, values_of(array.indices), array.definition));
}

/// Whether two accesses of one point are never to the same element.
bool are_apart(const Array &array, const Exprs &a, const Exprs &b) {
  return array.borders.empty() && llvm::any_of(llvm::zip(a, b), [](const auto &indices) {
           const Linear distance =
               linearize(std::get<0>(indices)) - linearize(std::get<1>(indices));
           return distance.is_constant() && static_cast<uint32_t>(distance.constant) != 0;
         });
}

}  // namespace

bool JointUpdate::Family::has(ArrayId id) const {
  return first == id || llvm::is_contained(later, id);
}

const JointUpdate::Family *JointUpdate::family_of(ArrayId id) const {
  const auto found =
      std::ranges::find_if(families_, [&](const Family &family) { return family.has(id); });
  return found == families_.end() ? nullptr : &*found;
}

void JointUpdate::start_from(ArrayId version) { families_.push_back({version}); }

void JointUpdate::add_let(ArrayId id) { lets_[id] = statements_.size(); }

bool JointUpdate::continue_family(ArrayId id) {
  const Array &array = program_[id];
  const bool is_whole = array.kind == Array::Kind::Stage;
  const auto family = std::ranges::find_if(families_, [&](const Family &each) {
    const Array &last = program_[each.last()];
    return is_whole ? last.name == array.name && last.type == array.type &&
                          equal(last.shape, array.shape)
                    : array.base == each.last();
  });
  if (family != families_.end()) {
    family->later.push_back(id);
    return true;
  }
  if (is_whole || (array.base && family_of(*array.base) != nullptr)) return false;
  families_.push_back({array.base, {id}});
  return true;
}

bool JointUpdate::add_assignment(ArrayId id) {
  const Array &array = program_[id];
  const Expr stores = as_stores(array);
  if (contains(stores, [](const Expr &e) { return e->op == Op::Scatter; })) return false;
  if (statements_.empty()) points_ = ranges_of(stores);
  const std::vector<ArrayId> results = defined_with(program_, id);
  if (!are_alike(points_, ranges_of(stores)) ||
      !std::ranges::all_of(results, [&](ArrayId each) { return continue_family(each); }))
    return false;
  Exprs point;
  for (const ReductionRange &range : points_) point.push_back(value_of(range.var));
  const Expr own =
      rewrite(substitute(stores->args.back(), stores->vars, point), [&](const Expr &e) {
        return is_store(e) && array.companions.empty() ? with_array(e, id) : e;
      });
  const auto reads_let = [&](const ReductionRange &range) {
    return contains(tuple({range.start, range.end}), [&](const Expr &e) {
      return e->op == Op::Read && (lets_.contains(e->array) || family_of(e->array) != nullptr);
    });
  };
  statements_.push_back({expanded(own, true), results});
  return expansions_ <= most_expansions && std::ranges::none_of(points_, reads_let);
}

/// A let that is sure to be read, at indices that no loop of the statement moves, gets a variable.
Expr JointUpdate::expanded(const Expr &e, bool is_certain) {
  Exprs args;
  for (const Expr &arg : e->args)
    args.push_back(expanded(
        arg, is_certain && !is_reduce(e) && e->op != Op::Let && (!e->guards || args.empty())));
  Expr own = with_args(e, std::move(args));
  if (e->op != Op::Read || !lets_.contains(e->array)) return own;
  const auto known =
      std::ranges::find_if(bindings_, [&](const Binding &each) { return equal(each.read, own); });
  if (known != bindings_.end()) return value_of(known->var);
  if (++expansions_ > most_expansions) return own;
  const Array &stage = program_[e->array];
  const bool is_bound =
      is_certain && !contains(tuple(own->args), [&](const Expr &node) {
        return is_read(node) || std::ranges::any_of(bindings_, [&](const Binding &each) {
                 return is_ref(node, each.var);
               });
      });
  Expr value = expanded(substitute(stage.definition, stage.indices, own->args), is_bound);
  if (!is_bound) return value;
  const Var var = Ranges(program_).variable_for(stage.name, value, e->array);
  bindings_.push_back({own, var, value, lets_.at(e->array)});
  return value_of(var);
}

/// Whether no statement before this one, or loop within it, has replaced what `read` wants.
bool JointUpdate::is_still_there(const Expr &read, size_t statement) const {
  const Family *family = read->op == Op::Read ? family_of(read->array) : nullptr;
  if (family == nullptr) return true;
  const auto age_of = [&](ArrayId id) {
    return id == family->first ? -1 : std::ranges::find(family->later, id) - family->later.begin();
  };
  for (size_t i = 0; i <= statement && i < statements_.size(); i++) {
    const bool is_ordered = program_[statements_[i].results.back()].is_recurrence;
    const auto replaces = [&](const Expr &e) {
      return is_store(e) && family->has(e->array) && age_of(e->array) > age_of(read->array) &&
             (is_ordered || !are_apart(program_[e->array], target_of(e), read->args));
    };
    if ((i < statement || is_ordered) && contains(statements_[i].work, replaces)) return false;
  }
  return true;
}

bool JointUpdate::are_points_independent(const Expr &work) const {
  std::vector<Var> vars;
  vars.reserve(points_.size());
  for (const ReductionRange &range : points_) vars.push_back(range.var);
  std::map<ArrayId, Writes> owners;
  for_each_node(work, [&](const Expr &e) {
    if (is_store(e)) owners.try_emplace(e->array, Writes{target_of(e), vars});
  });
  return !contains(work, [&](const Expr &e) {
    if (is_store(e)) return !owners.at(e->array).are_own(target_of(e));
    return e->op == Op::Read && owners.contains(e->array) && !owners.at(e->array).are_own(e->args);
  });
}

std::vector<std::pair<std::optional<ArrayId>, ArrayId>> JointUpdate::versions() const {
  std::vector<std::pair<std::optional<ArrayId>, ArrayId>> all;
  all.reserve(families_.size());
  for (const Family &family : families_) all.emplace_back(family.first, family.last());
  return all;
}

Expr JointUpdate::work(bool keeps_first) const {
  const auto is_stale = [&](const Expr &root, size_t statement) {
    return contains(root, [&](const Expr &e) { return !is_still_there(e, statement); });
  };
  Exprs rest;
  for (size_t i = statements_.size(); i-- > 0;) {
    if (is_stale(statements_[i].work, i)) return nullptr;
    rest.insert(rest.begin(), statements_[i].work);
    for (const Binding &binding : llvm::reverse(bindings_)) {
      if (binding.before != i) continue;
      if (is_stale(binding.value, i)) return nullptr;
      const Expr body = rest.size() == 1 ? rest[0] : tuple(rest);
      // One statement reads all that it needs before it stores, and is simpler with no Let.
      rest = {statements_.size() == 1 ? substitute(body, {binding.var}, {binding.value})
                                      : let(binding.var, binding.value, body)};
    }
  }
  Expr all = rewrite(rest.size() == 1 ? rest[0] : tuple(rest), [&](const Expr &e) {
    const Family *family = e->op == Op::Read || is_store(e) ? family_of(e->array) : nullptr;
    if (family == nullptr) return e;
    return with_array(e, keeps_first ? family->first.value_or(family->last()) : family->last());
  });
  return are_points_independent(all) ? all : nullptr;
}

void define_jointly(Program &program, ArrayId id, const Expr &stores,
                    const std::vector<std::pair<std::optional<ArrayId>, ArrayId>> &results,
                    bool is_joint) {
  std::vector<ArrayId> companions;
  for (const auto &[base, result] : results) {
    Array &array = program[result];
    array.kind = Array::Kind::Update;
    array.base = base;
    array.is_recurrence = true;
    array.is_joint = is_joint;
    array.companions.clear();
    array.definition = result == id ? stores : nullptr;
    if (result != id) companions.push_back(result);
  }
  program[id].companions = std::move(companions);
}

}  // namespace sluice
