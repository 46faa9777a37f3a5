#include "passes/analysis/access_checker.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/diagnostics/diagnostic.h"
#include "ir/empty_reductions.h"
#include "ir/print.h"
#include "ir/procedures/procedure.h"
#include "passes/analysis/timeline.h"

namespace sluice {
namespace {

/// A tree that shares no node, so that each can be told from the others by its address.
Expr unshared(const Expr &e) { return make(*map_args(e, unshared)); }

/// The axes of a new box come in order.
void include(Box &box, size_t axis, const Bounds &bounds, const Prover &prover) {
  if (box.size() == axis) box.push_back({to_expr(bounds.lo), to_expr(bounds.hi)});
  box[axis] = {to_expr(prover.min(exact_value(box[axis].lo), bounds.lo)),
               to_expr(prover.max(exact_value(box[axis].hi), bounds.hi))};
}

bool is_same_set(const Exprs &a, const Exprs &b) {
  return std::ranges::is_permutation(a, b,
                                     [](const Expr &x, const Expr &y) { return equal(x, y); });
}

}  // namespace

AccessChecker::AccessChecker(Program &program, Pipeline &pipeline)
    : program_(program), checks_(pipeline.checks) {
  for (size_t i = 0; i < program.functions.size(); i++) {
    Expr &body = program.functions[i].body;
    if (is_partial(body)) partial_functions_.insert(static_cast<FunctionId>(i));
    body = rewrite(body, [&](const Expr &e) {
      Node node = *e;
      node.guards = node.guards || (is_choice(e->op) && is_partial(e));
      return make(std::move(node));
    });
  }
  for (const ArrayId id : definitions_in(pipeline.body)) {
    if (program[id].is_shapeless() && is_partial(program[id].definition))
      partial_stages_.insert(id);
  }
  const Timeline timeline(program, pipeline);
  for (const ArrayId id : definitions_in(pipeline.body)) {
    const Array &stage = program[id];
    if (stage.kind == Array::Kind::Stage && !stage.shape.empty() && stage.reason_to_store.empty() &&
        timeline.uses_in_memory(id).empty())
      demands_[id];
  }
}

const AccessChecker::Demand *AccessChecker::demand_for(ArrayId id) const {
  const auto found = demands_.find(id);
  return found == demands_.end() || found->second.box.empty() ? nullptr : &found->second;
}

/// Whether a node could go outside an array.
bool AccessChecker::is_risky(const Expr &e) const {
  if (e->op == Op::Call) return partial_functions_.contains(e->function);
  if (e->op != Op::Read) return e->op == Op::Load || e->op == Op::Store;
  const Array &array = program_[e->array];
  return array.is_shapeless() ? partial_stages_.contains(e->array)
                              : !e->args.empty() && array.borders.empty();
}

bool AccessChecker::is_partial(const Expr &e) const {
  return contains(e, [&](const Expr &node) { return is_risky(node); });
}

Expr AccessChecker::check(const Expr &e, const Place &place, ArrayId updated) {
  updated_ = updated;
  const Expr own = unshared(e);
  walk(own, place);
  return marked(own);
}

void AccessChecker::check_loop(Loop &loop, const Place &place, const Span &span) {
  const ReductionRange range{loop.counter, unshared(loop.start), unshared(loop.end), loop.step};
  enter(range, place, span);
  loop.start = marked(range.start);
  loop.end = marked(range.end);
}

void AccessChecker::check_slice(const HostArgument &argument, const Place &place,
                                const Span &span) {
  std::vector<ReductionRange> ranges;
  Exprs point;
  for (const auto &[lo, hi] : argument.slice) {
    const Expr first = cast(Type::I32, lo, Op::SatCast);
    const Expr end = cast(Type::I32, fold(make(Op::Add, {hi, integer(1, hi->type)})), Op::SatCast);
    if (!equal(lo, hi)) ranges.push_back({make_var("i", Type::I32), first, end});
    point.push_back(equal(lo, hi) ? first : value_of(ranges.back().var));
  }
  const Expr element = make({.op = Op::Load,
                             .type = program_[argument.array].type,
                             .args = point,
                             .array = argument.array,
                             .span = span});
  walk(reduce(Reduction::Each, ranges, element, span), place);
}

Expr AccessChecker::marked(const Expr &e) const {
  Node node = *map_args(e, [&](const Expr &arg) { return marked(arg); });
  node.exact = node.exact || used_.exact.contains(e);
  // A procedure may never end for arguments that a test keeps from it.
  node.guards = node.guards || used_.guards.contains(e) ||
                (is_choice(e->op) && !program_.procedures.empty() &&
                 std::ranges::any_of(llvm::drop_begin(e->args), has_procedure));
  if (node.op == Op::Load) node.op = Op::Read;
  if (node.op == Op::Read && program_[node.array].is_shapeless()) {
    const auto copy = redirected_.find(e);
    if (copy == redirected_.end()) return integer(0, node.type);  // It is never reached.
    node.array = copy->second;
  }
  return make(std::move(node));
}

void AccessChecker::walk(const Expr &e, const Place &place) {
  if (place.is_never_reached()) return;
  // A guarded reduction could not be shared among threads.
  if (is_choice(e->op) && !is_empty_case(e)) {
    walk(e->args[0], place);
    walk(e->args[1], place.guarded(e, e->args[0], e->op != Op::Or));
    if (e->op == Op::Select) walk(e->args[2], place.guarded(e, e->args[0], false));
  } else if (e->op == Op::Let) {
    walk(e->args[0], place);
    walk(e->args[1], place.with_values(e->vars, {e->args[0]}));
  } else if (e->op == Op::Procedure) {
    walk(e->args[0], place);
    walk(e->args[1], place.with_values(e->vars, e->args[0]->args));
  } else if (e->op == Op::Loop && !e->vars.empty()) {
    walk(e->args[1], enter(range_of_loop(e), place, e->span));
  } else if (e->op == Op::Sequence) {
    walk_sequence(e, place);
  } else if (e->op == Op::Reduce) {
    walk_reduction(e, place);
  } else {
    for (const Expr &arg : e->args) walk(arg, place);
    if (is_read(e)) read(e, place);
    for (size_t axis = 0; e->op == Op::Store && axis + 1 < e->args.size(); axis++)
      require_inside(e, updated_, axis, place);
    if (e->op == Op::Call && is_risky(e))
      walk(substitute(program_[e->function].body, program_[e->function].parameters, e->args),
           place);
  }
}

/// What follows `if c { return 0; }` knows that `c` is false.
void AccessChecker::walk_sequence(const Expr &e, Place place) {
  for (const Expr &statement : e->args) {
    walk(statement, place);
    if (statement->op != Op::Select) continue;
    const bool holds = always_leaves(statement->args[2]);
    if (holds != always_leaves(statement->args[1]))
      place = place.guarded(nullptr, statement->args[0], holds);
  }
}

void AccessChecker::walk_reduction(const Expr &e, Place place) {
  const bool is_bounded_by_array =
      e->args.back()->op == Op::Store || e->args.back()->op == Op::Load;
  for (const ReductionRange &range : ranges_of(e)) {
    if (place.is_never_reached()) return;
    // Such a range may become an axis of a kernel.
    if (!is_bounded_by_array && e->guards && is_entry_value(range.start) &&
        is_entry_value(range.end)) {
      const Linear length = exact_value(range.end) - exact_value(range.start);
      require(Linear::of(Int128{max_extent + extent_slack} * range.step) - length, place, e->span,
              fmt::format("the range of {} is too long", range.var->name));
    }
    place = enter(range, place, e->span);
  }
  walk(e->args.back(), place);
}

Place AccessChecker::enter(const ReductionRange &range, const Place &place, const Span &span) {
  walk(range.start, place);
  walk(range.end, place);
  Premises premises;
  Place inner = place.within(range, premises);
  rely_on(std::move(premises), place, span, "the range of " + range.var->name);
  return inner;
}

void AccessChecker::read(const Expr &e, const Place &place) {
  if (program_[e->array].is_shapeless()) return read_shapeless(e, place);
  const Array &array = program_[e->array];
  const auto demand = demands_.find(e->array);
  if (demand != demands_.end()) {
    Demand &known = demand->second;
    if (known.box.empty()) known.counts = place.counts();
    // Under a guard, the bounds may not hold where nothing is read.
    known.is_one_box =
        known.is_one_box && place.guards().empty() && is_same_set(known.counts, place.counts());
  }
  for (size_t axis = 0; axis < e->args.size(); axis++) {
    const Bounds bounds = is_risky(e) ? require_inside(e, e->array, axis, place)
                                      : bound_index(e, e->array, axis, place);
    if (demand != demands_.end()) include(demand->second.box, axis, bounds, place.prover());
    if (!is_risky(e) && !array.borders[axis].outside)
      require(exact_value(array.shape[axis]) - 1, place, e->span,
              fmt::format("{} is empty, so its border has nothing to repeat", array.name));
  }
}

void AccessChecker::read_shapeless(const Expr &e, const Place &place) {
  // An argument is met again in the body of the function that it is passed to.
  if (redirected_.contains(e)) return;
  Exprs counts = place.counts();
  for (const Expr &reason : is_risky(e) ? excuses_at(place) : Exprs())
    add_unique(counts, cast(Type::I64, negation_of(reason)));
  std::vector<ArrayId> &copies = copies_[e->array];
  auto found = std::ranges::find_if(
      copies, [&](ArrayId copy) { return is_same_set(program_[copy].needed_by, counts); });
  if (found == copies.end()) {
    Array copy = program_[e->array];
    copy.needed_by = counts;
    found = copies.insert(copies.end(), program_.add(std::move(copy)));
  }
  redirected_[e] = *found;
  Box &region = program_[*found].region;
  for (size_t axis = 0; axis < e->args.size(); axis++) {
    include(region, axis, bound_index(e, e->array, axis, place), place.prover());
  }
}

/// Guards are used only where they are needed, since a guarded read cannot be moved.
Bounds AccessChecker::bound_index(const Expr &access, ArrayId id, size_t axis, const Place &place) {
  const Array &array = program_[id];
  Premises premises;
  Bounds bounds = place.bounds_of(access->args[axis], premises, false);
  const bool is_inside =
      !array.is_shapeless() && place.prover().is_nonnegative(bounds.lo) &&
      place.prover().is_nonnegative(exact_value(array.shape[axis]) - 1 - bounds.hi);
  if (!place.guards().empty() && is_risky(access) && !is_inside) {
    premises = {};
    bounds = place.bounds_of(access->args[axis], premises);
  }
  rely_on(std::move(premises), place, access->span, "an index of " + array.name);
  return bounds;
}

void AccessChecker::rely_on(Premises premises, const Place &place, const Span &span,
                            const std::string &subject) {
  for (const Linear &room : premises.obligations)
    require(room, place, span, subject + " overflows");
  used_.exact.merge(premises.exact);
  used_.guards.merge(premises.guards);
}

Bounds AccessChecker::require_inside(const Expr &access, ArrayId id, size_t axis,
                                     const Place &place) {
  const Bounds bounds = bound_index(access, id, axis, place);
  const Array &array = program_[id];
  const Span &span =
      access->args[axis]->span.file != nullptr ? access->args[axis]->span : access->span;
  const bool is_plain_read = access->op == Op::Read;
  if (is_unbounded(bounds)) {
    throw InputError(
        error_at(
            Code::UnboundedIndex, span,
            is_plain_read
                ? fmt::format("this index has no bound; clamp it, guard it, or give '{}' a border",
                              array.name)
                : "this index has no bound; clamp it, or guard it with 'if'")
            .label(is_plain_read ? array.span : Span{},
                   fmt::format("'{}' has no border", array.name)));
  }
  const std::string message =
      fmt::format("{} is {} from {} to {}{}, but has the extent {}{}", array.name,
                  is_plain_read             ? "read"
                  : access->op == Op::Store ? "written"
                                            : "sliced",
                  describe(to_expr(bounds.lo)), describe(to_expr(bounds.hi)),
                  array.rank() == 1 ? "" : fmt::format(" on axis {}", axis),
                  describe(array.shape[axis]), is_plain_read ? " and no border" : "");
  require(bounds.lo, place, span, message);
  require(exact_value(array.shape[axis]) - 1 - bounds.hi, place, span, message);
  return bounds;
}

/// Proves `value >= 0`, or has it checked on entry whenever `place` can be reached.
void AccessChecker::require(const Linear &value, const Place &place, const Span &span,
                            const std::string &message) {
  if (place.prover().is_nonnegative(value)) return;
  Exprs excuses = excuses_at(place);
  if (excuses.empty() && place.prover().is_nonnegative(value * -1 - 1))
    throw InputError(Code::OutOfBounds, span, message);
  for (const Expr &count : place.counts()) add_unique(excuses, is_empty(count));
  if (std::ranges::any_of(checked_, [&](const auto &earlier) {
        const Linear slack = value - earlier.second;
        return slack.is_constant() && slack.constant >= 0 && equal(earlier.first, excuses);
      }))
    return;
  checked_.emplace_back(excuses, value);
  if (!value.is_constant()) excuses.push_back(nonnegative_condition(value));
  const Expr condition = join(Op::Or, excuses);
  if (std::ranges::none_of(checks_,
                           [&](const Check &check) { return equal(check.condition, condition); }))
    checks_.push_back({condition, message, span});
}

/// The conditions on entry values under which a guard keeps `place` from being reached.
Exprs AccessChecker::excuses_at(const Place &place) {
  Exprs excuses;
  for (const BoundsAnalysis::Guard &guard : place.guards())
    excuse(guard.test, guard.holds, guard.owner, excuses);
  return excuses;
}

void AccessChecker::excuse(const Expr &test, bool holds, const Expr &owner, Exprs &excuses) {
  // The host and a device need not agree on float arithmetic.
  if (is_entry_value(test) && !contains(test, [](const Expr &node) {
        return is_float(node->type) && !node->args.empty();
      })) {
    excuses.push_back(holds ? negation_of(test) : test);
    used_.guards.insert(owner);
  } else if (test->op == (holds ? Op::And : Op::Or)) {
    for (const Expr &part : test->args) excuse(part, holds, owner, excuses);
  } else if (test->op == Op::Not) {
    excuse(test->args[0], !holds, owner, excuses);
  } else if (const Expr definition = test->args.empty() ? definition_of(program_, test) : nullptr) {
    excuse(definition, holds, owner, excuses);
  }
}

}  // namespace sluice
