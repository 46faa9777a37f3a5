#include "passes/analysis/scalar_sides.h"

#include <llvm/ADT/STLExtras.h>
#include <map>

namespace sluice {
namespace {

constexpr int most_fetches = 4;

using Edges = std::map<ArrayId, std::set<ArrayId>>;

void spread(ArrayId id, const Edges &edges, const std::function<bool(ArrayId)> &may_pass,
            std::set<ArrayId> &reached) {
  if (!may_pass(id) || !reached.insert(id).second || !edges.contains(id)) return;
  for (const ArrayId next : edges.at(id)) spread(next, edges, may_pass, reached);
}

}  // namespace

bool needs_kernel(const Program &program, const Expr &e) {
  const auto reads_array = [&](const Expr &node) {
    return node->op == Op::Read && !node->args.empty() &&
           program[node->array].kind != Array::Kind::Table;
  };
  int fetches = 0;
  return contains(e, [&](const Expr &node) {
    if (node->op == Op::Procedure) return true;
    if (node->op == Op::Reduce) return contains(node->args.back(), reads_array);
    return reads_array(node) && (++fetches > most_fetches || program[node->array].is_shapeless());
  });
}

void rewrite_host_operands(Program &program, Instruction &instruction,
                           const std::function<Expr(const Expr &, const std::string &)> &rewriter) {
  const auto rewrite_range = [&](const Var &var, Expr &start, Expr &end) {
    start = rewriter(start, var->name + "_start");
    end = rewriter(end, var->name + "_end");
  };
  if (auto *loop = instruction.as<Loop>(); loop != nullptr && loop->counter)
    rewrite_range(loop->counter, loop->start, loop->end);
  if (auto *branch = instruction.as<Branch>())
    branch->condition = rewriter(branch->condition, "condition");
  if (auto *call = instruction.as<HostCall>()) {
    for (HostArgument &argument : call->arguments) {
      const auto rewrite_interval = [&](Interval &interval) {
        if (interval.lo)
          interval = {rewriter(interval.lo, argument.name + "_first"),
                      rewriter(interval.hi, argument.name + "_last")};
      };
      if (argument.value) argument.value = rewriter(argument.value, argument.name);
      std::ranges::for_each(argument.slice, rewrite_interval);
      for (Touch &touch : argument.touches) rewrite_interval(touch.elements);
    }
  }
  const auto *define = instruction.as<Define>();
  if (define == nullptr || program[define->array].kind != Array::Kind::Update) return;
  const Expr stores = program[define->array].definition;
  std::vector<ReductionRange> ranges = ranges_of(stores);
  for (auto &[var, start, end, step] : ranges) {
    // What follows an empty range must not be computed, so only the first may read arrays.
    const auto is_unsafe = [&, is_first = var == stores->vars[0]](const Expr &e) {
      return e->op == Op::Variable
                 ? std::ranges::count(stores->vars, e->vars[0]) != 0
                 : !is_first && (e->op == Op::Call || (e->op == Op::Read && !e->args.empty()));
    };
    if (contains(start, is_unsafe) || contains(end, is_unsafe)) break;
    rewrite_range(var, start, end);
  }
  program[define->array].definition =
      reduce(Reduction::Each, ranges, stores->args.back(), stores->span);
}

std::set<ArrayId> scalars_on_device(Program &program, Pipeline &pipeline) {
  Edges sources;
  Edges readers;
  std::set<ArrayId> pinned;
  std::set<ArrayId> fed_by_arrays;
  std::set<ArrayId> operands;
  std::set<ArrayId> results;
  const auto link = [&](ArrayId from, ArrayId to) {
    if (program[from].rank() > 0) return void(fed_by_arrays.insert(to));
    sources[to].insert(from);
    readers[from].insert(to);
  };
  std::set<ArrayId> parameters;
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.has_array()) parameters.insert(parameter.array);
  }
  for_each_instruction(pipeline.body, [&](Instruction &instruction) {
    rewrite_host_operands(program, instruction, [&](const Expr &e, const std::string &) {
      operands.merge(arrays_read_by(program, e));
      return e;
    });
    if (const auto *define = instruction.as<Define>();
        define != nullptr && program[define->array].rank() == 0) {
      const Array &scalar = program[define->array];
      if (scalar.base || scalar.stays_on_device || needs_kernel(program, scalar.definition))
        pinned.insert(define->array);
      for (const ArrayId id : arrays_read_by(program, scalar.definition)) link(id, define->array);
    } else if (const auto *carry = instruction.as<Carry>();
               carry != nullptr && program[carry->to].rank() == 0) {
      parameters.contains(carry->to) ? void(results.insert(carry->from))
                                     : link(carry->from, carry->to);
    } else if (const auto *call = instruction.as<HostCall>()) {
      for (const HostArgument &argument : call->arguments) {
        if (argument.is_array()) operands.insert(argument.array);
      }
    } else if (const auto *cached = instruction.as<Cached>()) {
      for (const ArrayId id : definitions_in(cached->body)) {
        if (program[id].rank() == 0) pinned.insert(id);
      }
    }
  });

  for (const ArrayId id : llvm::make_first_range(sources)) {
    if (program[id].stays_on_device) pinned.insert(id);
  }
  std::set<ArrayId> on_device;

  fed_by_arrays.insert(pinned.begin(), pinned.end());
  for (const ArrayId id : fed_by_arrays)
    spread(id, readers, [](ArrayId) { return true; }, on_device);
  std::set<ArrayId> on_host;
  for (const ArrayId id : operands)
    spread(id, sources, [&](ArrayId each) { return !pinned.contains(each); }, on_host);
  // A result that a loop builds up is fetched once, after the loop.
  for (const ArrayId id : results)
    spread(
        id, sources,
        [&](ArrayId each) {
          return !pinned.contains(each) && program[each].kind == Array::Kind::Stage;
        },
        on_host);
  std::erase_if(on_device, [&](ArrayId id) { return on_host.contains(id); });
  return on_device;
}

}  // namespace sluice
