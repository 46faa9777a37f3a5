// Works back from the last instruction to the box of every array that each one reads.
#include <llvm/ADT/STLExtras.h>

#include "ir/diagnostics/blame.h"
#include "ir/diagnostics/faults.h"
#include "ir/rounded_products.h"
#include "passes/analysis/access_checker.h"
#include "passes/program/partial_stages.h"
#include "passes/program/passes.h"
#include "passes/program/stage_copies.h"

namespace sluice {
namespace {

using Placed = std::vector<std::pair<Instruction *, Place>>;

bool ends_in_break(const Body &body) { return !body.empty() && body.back().as<Break>() != nullptr; }

/// `carried` holds the merges that have a value already.
void find_places(Body &body, const Place &start, std::set<ArrayId> &carried, Placed &placed) {
  Place place = start;
  for (Instruction &instruction : body) {
    placed.emplace_back(&instruction, place);
    if (auto *loop = instruction.as<Loop>()) {
      Premises checked_later;
      find_places(loop->body,
                  loop->counter ? place.within({loop->counter, loop->start, loop->end, loop->step},
                                               checked_later)
                                : place,
                  carried, placed);
    } else if (auto *cached = instruction.as<Cached>()) {
      find_places(cached->body, place, carried, placed);
    } else if (auto *branch = instruction.as<Branch>()) {
      find_places(branch->then, place.guarded(nullptr, branch->condition, true), carried, placed);
      find_places(branch->otherwise, place.guarded(nullptr, branch->condition, false), carried,
                  placed);
      if (ends_in_break(branch->then) != ends_in_break(branch->otherwise))
        place = place.guarded(nullptr, branch->condition, ends_in_break(branch->otherwise));
    } else if (const auto *carry = instruction.as<Carry>();
               carry != nullptr && !carried.insert(carry->to).second) {
      place = start;  // What the tests so far said of the merge no longer holds.
    }
  }
}

/// Drops the checks that cannot fail, and returns what the others establish.
Place after_checks(const Program &program, std::vector<Check> &checks) {
  Place place(program);
  std::erase_if(checks, [&](const Check &check) {
    const auto [values, is_whole] = inequalities_in(check.condition);
    if (is_whole && std::ranges::all_of(values, [&](const Linear &value) {
          return place.prover().is_nonnegative(value);
        }))
      return true;
    place.assume(check.condition);
    return false;
  });
  return place;
}

/// How the program got to what an instruction reads: through pipelines, and then a function.
std::vector<Span> calls_to(const Instruction &instruction, const Program &program) {
  std::vector<Span> calls = instruction.calls;
  const Span &own = instruction.span;
  const auto is_elsewhere = [&](const Expr &e) {
    return is_read(e) && e->span.file != nullptr && e->span.file != own.file;
  };
  const auto *define = instruction.as<Define>();
  if (define != nullptr && contains(program[define->array].definition, is_elsewhere))
    calls.push_back(own);
  return calls;
}

void check_stage(Program &program, ArrayId id, Place place, AccessChecker &checker) {
  const Array array = program[id];
  for (const Expr &count : array.is_shapeless() ? array.needed_by : array.shape)
    place.add_count(count);
  for (size_t axis = 0; axis < array.rank(); axis++) {
    const Interval points = array.is_shapeless() ? array.region[axis] : Interval{};
    place.bind(array.indices[axis], points.lo ? exact_value(points.lo) : Linear(),
               points.hi ? exact_value(points.hi) : exact_value(array.shape[axis]) - 1);
  }
  const Expr definition =
      place.is_never_reached()
          ? integer(static_cast<Int128>(is_float(array.type) ? 0 : array.range.lo), array.type)
          : checker.check(array.definition, place);
  program[id].definition = definition;
}

void check_instruction(Program &program, Instruction &instruction, const Place &place,
                       AccessChecker &checker, PartialStages &partial,
                       std::map<ArrayId, ArrayId> &stand_ins) {
  if (const auto *define = instruction.as<Define>()) {
    const Array &array = program[define->array];

    if (array.base) {
      const Expr definition = checker.check(Expr(array.definition), place, define->array);
      program[define->array].definition = definition;
      return;
    }
    if (!array.is_shapeless()) {
      if (const AccessChecker::Demand *demand = checker.demand_for(define->array))
        partial.narrow(define->array, *demand);
      checker.copies()[define->array] = {define->array};
      return check_stage(program, define->array, place, checker);
    }
    std::vector<ArrayId> &copies = checker.copies()[define->array];
    stand_ins.merge(merge_copies(program, copies));
    for (const ArrayId id : copies) {
      check_stage(program, id, place, checker);
      if (copies.size() > 1) round_products(program, id);
    }
    return;
  }
  if (auto *loop = instruction.as<Loop>(); loop != nullptr && loop->counter)
    return checker.check_loop(*loop, place, instruction.span);
  if (const auto *call = instruction.as<HostCall>()) {
    for (const HostArgument &argument : call->arguments) {
      if (!argument.slice.empty()) checker.check_slice(argument, place, instruction.span);
    }
  }
  for (Expr *operand : operands_of(instruction)) *operand = checker.check(*operand, place);
}

}  // namespace

void find_regions(Program &program) {
  for (Pipeline &pipeline : program.pipelines) {
    Placed placed;
    std::set<ArrayId> carried;
    find_places(pipeline.body, after_checks(program, pipeline.checks), carried, placed);
    AccessChecker checker(program, pipeline);
    PartialStages partial(program);
    Faults faults;
    std::map<ArrayId, ArrayId> stand_ins;
    for (const auto &[instruction, place] : llvm::reverse(placed)) {
      const auto check = [&] {
        check_instruction(program, *instruction, place, checker, partial, stand_ins);
      };
      const auto shown = faults.within(calls_to(*instruction, program));
      faults.attempt([&] { blaming(instruction->span, check); });
    }
    faults.throw_if_any();
    for_each_body(pipeline.body, [&](Body &body) {
      for (Instruction &instruction : std::exchange(body, {})) {
        const auto *define = instruction.as<Define>();
        if (define == nullptr || !program[define->array].is_shapeless()) {
          body.push_back(std::move(instruction));
          continue;
        }
        for (const ArrayId copy : checker.copies()[define->array])
          body.push_back({Define{copy}, instruction.span});
      }
    });
    partial.apply_borders(pipeline.body);
    if (stand_ins.empty()) continue;
    rewrite_body(program, pipeline.body, [&](const Expr &root) {
      return rewrite(root, [&](const Expr &e) {
        return is_read(e) && stand_ins.contains(e->array) ? with_array(e, stand_ins[e->array]) : e;
      });
    });
  }
}

}  // namespace sluice
