// What is known to be current flows forward through the body. A request that is met on every path
// to it is dropped.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/boxes.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

using Kind = Transfer::Kind;

/// Requests that would do nothing. An Overwrite among them is always of a whole buffer, since the
/// runtime may copy a part to keep its lists short.
using Facts = std::vector<Transfer>;
/// Nothing where no path leads.
using State = std::optional<Facts>;

bool implies(const Transfer &fact, const Transfer &request) {
  return fact.buffer == request.buffer && fact.on_device == request.on_device &&
         fact.kind >= request.kind && covers(fact.box, request.box) &&
         (!fact.elements.lo ||
          (covers(request.box, fact.box) && covers({fact.elements}, {request.elements})));
}

bool is_met(const Transfer &request, const Facts &facts) {
  return std::ranges::any_of(facts, [&](const Transfer &fact) { return implies(fact, request); });
}

State meet(const State &a, const State &b) {
  if (!a || !b) return a ? a : b;
  Facts both;
  for (const Transfer &fact : llvm::concat<const Transfer>(*a, *b)) {
    if (is_met(fact, *a) && is_met(fact, *b) && !is_met(fact, both)) both.push_back(fact);
  }
  return both;
}

void forget(Facts &facts, size_t buffer) {
  std::erase_if(facts, [&](const Transfer &fact) { return fact.buffer == buffer; });
}

/// Once a side may have asked for some of a buffer, the other no longer has it alone.
void share(Facts &facts, size_t buffer, bool on_device) {
  for (Transfer &fact : facts) {
    if (fact.buffer == buffer && fact.on_device != on_device) fact.kind = Kind::Need;
  }
}

void learn(Facts &facts, Transfer request) {
  share(facts, request.buffer, request.on_device);
  if (request.kind == Kind::Overwrite) {
    std::erase_if(facts, [&](const Transfer &fact) {
      return fact.buffer == request.buffer && fact.on_device != request.on_device;
    });
  }
  if (!is_whole(request.box) || request.elements.lo) request.kind = Kind::Need;
  if (!is_met(request, facts)) facts.push_back(std::move(request));
}

class Pruner {
 public:
  Pruner(const Program &program, Plan &plan) : program_(program), plan_(plan) {}

  void run(Body &body) {
    State no_exit;
    flow(body, Facts(), no_exit);
    for_each_body(body, [&](Body &each) {
      std::vector<size_t> dropped;
      for (size_t i = 0; i < each.size(); i++) {
        if (const auto found = is_met_.find(&each[i]); found != is_met_.end() && found->second)
          dropped.push_back(i);
      }
      for (const size_t i : dropped) record(each[i]);
      for (const size_t i : llvm::reverse(dropped)) erase_instruction(each, i);
    });
    for_each_body(body, drop_idle_tests);
  }

 private:
  State flow(const Body &body, State state, State &at_exit) {
    for (const Instruction &instruction : body) {
      if (!state) break;
      if (const auto *loop = instruction.as<Loop>()) {
        state = flow(*loop, *state);
      } else if (const auto *branch = instruction.as<Branch>()) {
        const State then = flow(branch->then, state, at_exit);
        state = meet(then, flow(branch->otherwise, state, at_exit));
      } else if (const auto *cached = instruction.as<Cached>()) {
        state = meet(state, flow(cached->body, state, at_exit));
      } else if (instruction.as<Break>() != nullptr) {
        at_exit = meet(at_exit, std::exchange(state, std::nullopt));
      } else {
        apply(instruction, *state);
      }
    }
    return state;
  }

  State flow(const Loop &loop, Facts head) {
    for (;;) {
      State at_exit;
      const State end = flow(loop.body, head, at_exit);
      if (!end ||
          std::ranges::all_of(head, [&](const Transfer &fact) { return is_met(fact, *end); }))
        return loop.counter ? meet(head, at_exit) : at_exit;
      head = meet(head, end).value_or(Facts());
    }
  }

  void apply(const Instruction &instruction, Facts &facts) {
    if (const auto *transfer = instruction.as<Transfer>()) {
      is_met_[&instruction] = is_met(*transfer, facts);
      learn(facts, *transfer);
    } else if (const auto *acquire = instruction.as<Acquire>()) {
      renew(facts, acquire->buffer);
    } else if (const auto *fill = instruction.as<Fill>()) {
      renew(facts, plan_.homes.at(fill->array));
    } else if (const auto *carry = instruction.as<Carry>()) {
      apply(*carry, facts);
    } else if (const auto *compute = instruction.as<Compute>()) {
      for (const size_t buffer : buffers_touched_by(program_, plan_, instruction))
        share(facts, buffer, false);
      std::erase_if(facts, [&](const Transfer &fact) {
        return std::ranges::any_of(operands_of(Instruction{fact}),
                                   [&](const Expr &e) { return uses(e, compute->var); });
      });
    }
    for (const size_t buffer : buffers_handed_out_by(plan_, instruction)) forget(facts, buffer);
  }

  void renew(Facts &facts, size_t index) const {
    forget(facts, index);
    if (plan_.buffers[index].on_host) facts.push_back({.buffer = index});
    if (plan_.buffers[index].on_device) facts.push_back({.buffer = index, .on_device = true});
  }

  void apply(const Carry &carry, Facts &facts) const {
    const size_t from = plan_.homes.at(carry.from);
    const size_t to = plan_.homes.at(carry.to);
    if (carry.means == Carry::Means::Swap) {
      for (Transfer &fact : facts) {
        if (fact.buffer == from || fact.buffer == to) fact.buffer = from + to - fact.buffer;
      }
      return;
    }
    forget(facts, to);
    const Buffer &buffer = plan_.buffers[to];
    if (buffer.on_host != buffer.on_device) {
      facts.push_back({.kind = Kind::Overwrite, .buffer = to, .on_device = buffer.on_device});
    } else {
      for (const bool on_device : {false, true}) share(facts, from, on_device);
    }
  }

  void record(const Instruction &instruction) {
    const auto &transfer = std::get<Transfer>(instruction.kind);
    if (transfer.kind == Kind::Overwrite || transfer.reason.empty() || transfer.is_hoisted) return;
    plan_.spared.push_back({transfer, instruction.span});
    plan_.spared.back().transfer.reason +=
        fmt::format(", but it is on the {} already", transfer.on_device ? "device" : "host");
  }

  static void drop_idle_tests(Body &body) {
    for (Instruction &instruction : body) {
      const auto *branch = instruction.as<Branch>();
      if (branch != nullptr && branch->only_guards_loop && branch->then.size() == 1)
        instruction = Instruction(branch->then[0]);
    }
    std::erase_if(body, [](const Instruction &instruction) {
      const auto *branch = instruction.as<Branch>();
      return branch != nullptr && branch->then.empty() && branch->otherwise.empty();
    });
  }

  const Program &program_;
  Plan &plan_;
  /// Within a loop, the last visit is the one that holds for every round.
  std::map<const Instruction *, bool> is_met_;
};

}  // namespace

void prune_transfers(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines)
    Pruner(planned.program, own.plan).run(own.pipeline.body);
}

}  // namespace sluice
