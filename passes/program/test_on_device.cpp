// If a loop's test needs the device's results, the host would wait for each round before it could
// launch the next. So the device makes the test, and notes the round in which the loop ended. The
// host looks at that only now and then. skip_late_rounds sees to the rounds in between.
#include <llvm/ADT/STLExtras.h>

#include "ir/plan.h"
#include "passes/analysis/scalar_sides.h"
#include "passes/analysis/timeline.h"
#include "passes/program/passes.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

class TestMover {
 public:
  TestMover(Program &program, Loop &loop) : program_(program), loop_(loop), body_(loop.body) {}

  /// Returns what must come before the loop.
  Body run() {
    const auto exit = std::ranges::find_if(body_, may_leave);
    if (exit == body_.end() || exit->as<Branch>() == nullptr ||
        !exit->as<Branch>()->is_only_exit() || loop_.is_reversed || loop_.step != 1 ||
        !is_all_device_work(*exit) || !needs_device(exit->as<Branch>()->condition))
      return {};
    span_ = exit->span;
    for (const Instruction &instruction : body_) {
      if (const auto *carry = instruction.as<Carry>();
          carry != nullptr && program_[carry->to].rank() == 0)
        program_[carry->to].stays_on_device = true;
    }
    const bool is_last = exit + 1 == body_.end();
    test_.stop = add_scalar(Array::Kind::Merge, nullptr);
    move_test(static_cast<size_t>(exit - body_.begin()));
    const Expr next = make(Op::Mod, {value_of(test_.round), period()});
    body_.insert(body_.begin(), {Compute{Compute::Kind::Assignment, test_.round,
                                         make_exact(Op::Add, {next, integer(1)})},
                                 span_});
    loop_.device_test = test_;
    const ArrayId zero = add_scalar(Array::Kind::Stage, integer(0));
    // If work follows the test, the host must know that the first round does it.
    return {{Define{zero}, span_},
            {Carry{zero, test_.stop}, span_},
            {Compute{Compute::Kind::Variable, test_.round,
                     integer(is_last ? 0 : gpu::rounds_per_wait - 1)},
             span_}};
  }

 private:
  static Expr period() { return integer(gpu::rounds_per_wait); }

  ArrayId add_scalar(Array::Kind kind, const Expr &definition) {
    Array scalar{.kind = kind, .name = "last_round", .definition = definition, .span = span_};
    scalar.stays_on_device = true;
    return program_.add(std::move(scalar));
  }

  /// Whether the host has nothing to do but launch, with nothing that a round computes.
  bool is_all_device_work(const Instruction &exit) {
    std::set<ArrayId> own;
    for (const Instruction &instruction : body_) {
      if (&instruction != &exit && instruction.as<Define>() == nullptr &&
          instruction.as<Carry>() == nullptr)
        return false;
      for (const ArrayId id : effects_of(program_, {}, instruction).writes) own.insert(id);
    }
    return std::ranges::none_of(definitions_in(body_), [&](ArrayId id) {
      const Array &array = program_[id];
      if (array.kind != Array::Kind::Update) return false;
      return std::ranges::any_of(
          arrays_read_by(program_,
                         tuple({array.definition->args.begin(), array.definition->args.end() - 1})),
          [&](ArrayId source) { return own.contains(source) || program_[source].rank() > 0; });
    });
  }

  /// Whether `e` depends on what a kernel of the loop computes.
  bool needs_device(const Expr &e) {
    return std::ranges::any_of(arrays_read_by(program_, e), [&](ArrayId id) {
      if (!seen_.insert(id).second) return false;
      return std::ranges::any_of(body_, [&](const Instruction &instruction) {
        if (!llvm::is_contained(effects_of(program_, {}, instruction).writes, id)) return false;
        const Array &array = program_[id];
        if (array.rank() > 0) return true;
        if (const auto *carry = instruction.as<Carry>())
          return needs_device(read(carry->from, array.type, {}));
        return array.base || needs_kernel(program_, array.definition) ||
               needs_device(array.definition);
      });
    });
  }

  /// It goes before the carries, so that it can share a kernel with the scalars that it tests.
  void move_test(size_t exit) {
    Expr condition = body_[exit].as<Branch>()->condition;
    size_t first = exit;
    for (; first > 0 && body_[first - 1].as<Carry>() != nullptr; first--) {
      const Carry carry = *body_[first - 1].as<Carry>();
      if (program_[carry.from].borders != program_[carry.to].borders) break;
      condition = rewrite(condition, [&](const Expr &e) {
        return is_read(e) && e->array == carry.to ? with_array(e, carry.from) : e;
      });
    }
    const Expr stop = read(test_.stop, Type::I32, {});
    const ArrayId next =
        add_scalar(Array::Kind::Stage, make(Op::Select, {condition, value_of(test_.round), stop}));
    Expr is_due = make(Op::Eq, {value_of(test_.round), period()});
    if (loop_.counter)
      is_due = make(
          Op::Or, {is_due, make(Op::Eq, {make_exact(Op::Add, {value_of(loop_.counter), integer(1)}),
                                         loop_.end})});
    const Expr has_ended = make(Op::Ne, {value_of(test_.last_round), integer(0)});
    body_[exit].kind = Branch{is_due,
                              {{Compute{.var = test_.last_round, .value = stop}, span_},
                               {Branch{has_ended, {{Break{}, span_}}}, span_}}};
    body_[exit].comment.emplace_back(
        "The device makes the test, so the host waits only now and then.");
    body_.insert(body_.begin() + static_cast<ptrdiff_t>(first),
                 {{Define{next}, span_}, {Carry{next, test_.stop}, span_}});
  }

  Program &program_;
  Loop &loop_;
  Body &body_;
  Span span_;
  std::set<ArrayId> seen_;
  DeviceTest test_{
      .round = entry_variable("round_number", Type::I32, Range::between(0, gpu::rounds_per_wait)),
      .last_round = entry_variable("ended_in", Type::I32, Range::between(0, gpu::rounds_per_wait))};
};

}  // namespace

void test_on_device(Program &program, const Target &target) {
  if (!target.is_gpu) return;
  for (Pipeline &pipeline : program.pipelines) {
    if (std::ranges::count(pipeline.schedule, Directive::Kind::Host, &Directive::kind) != 0)
      continue;
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      auto *loop = instruction.as<Loop>();
      // The end of its range must not change as it runs.
      if (loop != nullptr && (!loop->counter || arrays_read_by(program, loop->end).empty()))
        llvm::append_range(before, TestMover(program, *loop).run());
    });
  }
}

}  // namespace sluice
