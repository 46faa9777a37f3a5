// If a loop's test needs the device's results, the host would wait for each round before it could
// launch the next. So the device makes the test, and notes the round in which the loop ended. The
// host looks at that only now and then. skip_late_rounds sees to the rounds in between.
#include <llvm/ADT/STLExtras.h>

#include "ir/plan.h"
#include "passes/analysis/scalar_sides.h"
#include "passes/program/passes.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

class TestMover {
 public:
  TestMover(Program &program, Loop &loop) : program_(program), loop_(loop), body_(loop.body) {}

  /// Returns what must come before the loop, or nothing if the test stays with the host.
  Body run() {
    auto exit = std::ranges::find_if(body_, may_leave);
    if (exit == body_.end() || !is_plain_exit(*exit) || loop_.is_reversed || loop_.step != 1 ||
        !is_all_device_work(*exit) || !needs_device(exit->as<Branch>()->condition) ||
        !can_carry_first(exit))
      return {};
    span_ = exit->span;
    if (const Expr test = loop_.leading_test();
        test && std::ranges::all_of(arrays_read_by(program_, test),
                                    [&](ArrayId id) { return program_[id].rank() == 0; })) {
      first_test = test;
      std::ranges::rotate(body_, body_.begin() + 1);
      exit = body_.end() - 1;
    }
    test_.stop = add_scalar(Array::Kind::Merge, nullptr);
    move_test(static_cast<size_t>(exit - body_.begin()));
    for (const Instruction &instruction : body_) {
      const auto *carry = instruction.as<Carry>();
      if (carry == nullptr || program_[carry->to].rank() > 0) continue;
      program_[carry->to].stays_on_device = true;
      if (program_[carry->from].kind == Array::Kind::Stage)
        program_[carry->from].stays_on_device = true;
    }
    const bool is_last = may_leave(body_.back());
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

  /// If the loop opened with its test, that is now at the end, and this must hold for it to start.
  Expr first_test;

 private:
  static bool is_carry(const Instruction &instruction) {
    return instruction.as<Carry>() != nullptr;
  }

  static bool is_plain_exit(const Instruction &exit) {
    const auto *branch = exit.as<Branch>();
    return branch != nullptr && branch->otherwise.empty() && !branch->then.empty() &&
           branch->then.back().as<Break>() != nullptr &&
           llvm::all_of(llvm::drop_end(branch->then), is_carry);
  }

  static bool are_same_carries(std::span<const Instruction> a, std::span<const Instruction> b) {
    return std::ranges::equal(a, b, [](const Instruction &one, const Instruction &other) {
      return is_carry(other) && one.as<Carry>()->from == other.as<Carry>()->from &&
             one.as<Carry>()->to == other.as<Carry>()->to;
    });
  }

  /// Whether the carries that go with the exit could be made in every round, before the test.
  [[nodiscard]] bool can_carry_first(Body::iterator exit) const {
    const Body &then = exit->as<Branch>()->then;
    const std::span carries = std::span(then).first(then.size() - 1);
    const std::span<const Instruction> rest(exit + 1, body_.end());
    return are_same_carries(carries, rest) ||
           std::ranges::all_of(carries, [&](const Instruction &instruction) {
             const Carry &carry = *instruction.as<Carry>();
             const auto reads_old = [&](const Instruction &later) {
               return effects_of(program_, {}, later).reads.contains(carry.to) &&
                      (program_[carry.to].rank() > 0 || is_carry(later) ||
                       program_[later.as<Define>()->array].base == carry.to);
             };
             const auto is_other_target = [&](const Instruction &other) {
               return is_carry(other) && other.as<Carry>()->from == carry.from &&
                      other.as<Carry>()->to != carry.to;
             };
             return program_[carry.from].kind != Array::Kind::Merge &&
                    program_[carry.from].borders == program_[carry.to].borders &&
                    std::ranges::none_of(rest, reads_old) &&
                    std::ranges::none_of(rest, is_other_target);
           });
  }

  /// Has the instructions after the exit do without `carries`, which are now made before it.
  /// Returns the stages that keep the old values which they need.
  Body follow_carries(const Body &carries, size_t exit) {
    Body rest(body_.begin() + static_cast<ptrdiff_t>(exit) + 1, body_.end());
    body_.resize(exit + 1);
    if (are_same_carries(carries, rest)) return {};
    Body kept;
    for (const Instruction &instruction : carries) {
      const Carry carry = *instruction.as<Carry>();
      const Array merge = program_[carry.to];
      std::optional<ArrayId> old;
      const auto old_value = [&] {
        if (!old)
          kept.push_back({Define{*(old = program_.add({.name = "old_" + merge.name,
                                                       .type = merge.type,
                                                       .definition = read(carry.to, merge.type, {}),
                                                       .span = merge.span,
                                                       .range = merge.range}))},
                          span_});
        return old.value_or(carry.to);
      };
      for (const ArrayId id : definitions_in(rest)) {
        const Expr definition = rewrite(Expr(program_[id].definition), [&](const Expr &e) {
          return !is_read(e)              ? e
                 : e->array == carry.from ? with_array(e, carry.to)
                 : e->array == carry.to   ? with_array(e, old_value())
                                          : e;
        });
        program_[id].definition = definition;
        for (const ArrayId result : defined_with(program_, id)) {
          if (program_[result].base == carry.from) program_[result].base = carry.to;
        }
      }
      std::erase_if(rest, [&](const Instruction &later) {
        return is_carry(later) && later.as<Carry>()->from == carry.from;
      });
    }
    llvm::append_range(body_, rest);
    return kept;
  }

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
    Body carries = std::move(std::get<Branch>(body_[exit].kind).then);
    carries.pop_back();
    Body before = follow_carries(carries, exit);
    size_t first = exit;
    for (; carries.empty() && first > 0 && body_[first - 1].as<Carry>() != nullptr; first--) {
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
    before.insert(before.end(), {{Define{next}, span_}, {Carry{next, test_.stop}, span_}});
    llvm::append_range(before, carries);
    body_.insert(body_.begin() + static_cast<ptrdiff_t>(first), before.begin(), before.end());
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
    for_each_body(pipeline.body, [&](Body &body) {
      for (Instruction &instruction : std::exchange(body, {})) {
        auto *loop = instruction.as<Loop>();
        // The end of its range must not change as it runs.
        if (loop == nullptr || (loop->counter && !is_entry_value(loop->end))) {
          body.push_back(std::move(instruction));
          continue;
        }
        TestMover mover(program, *loop);
        Body all = mover.run();
        const Span span = instruction.span;
        all.push_back(std::move(instruction));
        if (mover.first_test) all = {{Branch{mover.first_test, std::move(all)}, span}};
        std::ranges::move(all, std::back_inserter(body));
      }
    });
  }
}

}  // namespace sluice
