// What a loop needs on one side, and never changes on the other, is copied once before it. A loop
// that may not run is tested first, so that hoisting never adds a copy.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/boxes.h"
#include "passes/analysis/symbolic.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

class Hoister {
 public:
  Hoister(const Program &program, const Plan &plan, Loop &loop)
      : program_(program), plan_(plan), loop_(loop) {
    own_.insert(loop.counter);
    for_each_instruction(loop.body, [&](const Instruction &instruction) { survey(instruction); });
  }

  /// The requests to make before the loop.
  Body take_requests() {
    // The leading test of a `while` is made before the loop too.
    return take_from(loop_.body, loop_.leading_test() ? 1 : 0, true);
  }

  /// Whether the loop's body runs at all; null if it must.
  [[nodiscard]] Expr entry_test() const {
    if (!loop_.counter) return loop_.leading_test();
    const bool must_run =
        Prover({}).is_nonnegative(exact_value(loop_.end) - exact_value(loop_.start) - 1);
    return must_run ? nullptr : make(Op::Gt, {loop_.end, loop_.start});
  }

 private:
  void survey(const Instruction &instruction) {
    const auto disturb = [&](size_t buffer) {
      disturbed_.insert({{buffer, false}, {buffer, true}});
    };
    if (const auto *compute = instruction.as<Compute>()) own_.insert(compute->var);
    if (const auto *call = instruction.as<HostCall>()) own_.insert(call->returned);
    if (const auto *inner = instruction.as<Loop>()) own_.insert(inner->counter);
    if (const auto *acquire = instruction.as<Acquire>()) disturb(acquire->buffer);
    for (const size_t buffer : buffers_handed_out_by(plan_, instruction)) disturb(buffer);
    if (const auto *transfer = instruction.as<Transfer>();
        transfer != nullptr && transfer->kind == Transfer::Kind::Overwrite) {
      disturbed_.insert({transfer->buffer, !transfer->on_device});
      overwritten_[transfer->buffer].push_back(transfer->box);
    }
    if (const auto *transfer = instruction.as<Transfer>();
        transfer != nullptr && transfer->kind == Transfer::Kind::Need)
      needed_.push_back(*transfer);
    if (const auto *fill = instruction.as<Fill>())
      overwritten_[plan_.homes.at(fill->array)].emplace_back();
    if (const auto *carry = instruction.as<Carry>();
        carry != nullptr && carry->means == Carry::Means::Swap) {
      for (const bool on_device : {false, true}) {
        if (disturbed_.contains({plan_.homes.at(carry->from), on_device}))
          disturbed_.insert({plan_.homes.at(carry->to), on_device});
      }
    }
    if (const auto *carry = instruction.as<Carry>();
        carry != nullptr && carry->means == Carry::Means::Copy)
      disturb(plan_.homes.at(carry->to));
    note_writes(instruction, written_);
  }

  void note_writes(const Instruction &instruction, std::set<size_t> &buffers) const {
    for (const ArrayId id : effects_of(program_, plan_, instruction).writes)
      buffers.insert(plan_.homes.at(id));
    if (const auto *carry = instruction.as<Carry>();
        carry != nullptr && carry->means == Carry::Means::Swap)
      buffers.insert(plan_.homes.at(carry->from));
  }

  [[nodiscard]] bool is_invariant(const Expr &e) const {
    return !contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && own_.contains(node->vars[0]);
    });
  }

  Body take_from(Body &body, size_t first, bool is_top_level) {
    Body taken;
    for (size_t i = first; i < body.size() && !may_leave(body[i]); i++) {
      if (auto *branch = body[i].as<Branch>();
          branch != nullptr && is_invariant(branch->condition)) {
        Branch requests{branch->condition, take_from(branch->then, 0, false),
                        take_from(branch->otherwise, 0, false)};
        if (requests.then.empty())
          requests = {negation_of(branch->condition), std::move(requests.otherwise)};
        if (!requests.then.empty()) taken.push_back({std::move(requests), body[i].span});
      } else if (const auto *transfer = body[i].as<Transfer>()) {
        // A swap brings other memory, so that request stays until it is shown to be met.
        const bool stays =
            plan_.buffers[transfer->buffer].is_swapped && written_.contains(transfer->buffer);
        if (std::optional<Transfer> whole = for_all_rounds(*transfer);
            whole && (is_top_level || !stays)) {
          taken.push_back({std::move(*whole), body[i].span});
          if (!stays) erase_instruction(body, i--);
          continue;
        }
        if (std::optional<Transfer> hull =
                is_top_level ? upload_for_all_rounds(*transfer) : std::nullopt) {
          taken.push_back({std::move(*hull), body[i].span});
          if (!stays) erase_instruction(body, i--);
          continue;
        }
      }
      note_writes(body[i], written_earlier_);
      for (const Body *inner : bodies_in(body[i]))
        for_each_instruction(*inner,
                             [&](const Instruction &each) { note_writes(each, written_earlier_); });
    }
    return taken;
  }

  [[nodiscard]] std::optional<Transfer> for_all_rounds(const Transfer &transfer) const {
    if (transfer.kind != Transfer::Kind::Need || written_earlier_.contains(transfer.buffer) ||
        disturbed_.contains({transfer.buffer, transfer.on_device}))
      return std::nullopt;
    Transfer whole = transfer;
    whole.is_hoisted = true;
    const auto varies = [&](const Interval &interval) {
      return interval.lo && !(is_invariant(interval.lo) && is_invariant(interval.hi));
    };
    const auto axis = std::ranges::find_if(whole.box, varies);
    if (varies(whole.elements) ||
        (axis != whole.box.end() &&
         (whole.elements.lo || !reads_all_it_writes(transfer) || !sweep(*axis))))
      return std::nullopt;
    return std::ranges::any_of(whole.box, varies) ? std::nullopt : std::optional(whole);
  }

  /// A box that holds what any round asks for. One large upload takes less time than many small.
  [[nodiscard]] std::optional<Transfer> upload_for_all_rounds(const Transfer &transfer) const {
    if (transfer.kind != Transfer::Kind::Need || !transfer.on_device || transfer.elements.lo ||
        disturbed_.contains({transfer.buffer, true}) || !loop_.counter ||
        std::ranges::any_of(loop_.body, may_leave) || is_made_by_loop(transfer.buffer))
      return std::nullopt;
    Transfer hull = transfer;
    hull.is_hoisted = true;
    for (Interval &interval : hull.box) {
      if (!interval.lo || (is_invariant(interval.lo) && is_invariant(interval.hi))) continue;
      interval = {extreme_of(interval.lo, false), extreme_of(interval.hi, true)};
      if (!interval.lo || !interval.hi) interval = {};
    }
    return hull;
  }

  /// The least or the greatest that `e` is in any round, or null if that is not known.
  [[nodiscard]] Expr extreme_of(const Expr &e, bool is_greatest) const {
    const Linear value = exact_value(e);
    const Expr counter = value_of(loop_.counter);
    const Int128 slope = value.factor_of(counter);
    const Linear round =
        (slope > 0) == is_greatest ? exact_value(loop_.end) - 1 : exact_value(loop_.start);
    const Expr extreme = to_expr(value + (round - Linear::of(counter)) * slope);
    return is_invariant(extreme) ? extreme : nullptr;
  }

  /// Whether the device overwrites some of the buffer without reading it, which then needs no
  /// upload.
  [[nodiscard]] bool is_made_by_loop(size_t buffer) const {
    const auto boxes = overwritten_.find(buffer);
    if (boxes == overwritten_.end())
      return written_.contains(buffer) && !plan_.buffers[buffer].is_swapped;
    return !std::ranges::all_of(boxes->second, [&](const Box &box) {
      return std::ranges::any_of(needed_, [&](const Transfer &need) {
        return need.buffer == buffer && covers(need.box, box);
      });
    });
  }

  /// Otherwise, later rounds may be asking for what earlier ones wrote.
  [[nodiscard]] bool reads_all_it_writes(const Transfer &transfer) const {
    if (!written_.contains(transfer.buffer)) return true;
    const auto boxes = overwritten_.find(transfer.buffer);
    return !plan_.buffers[transfer.buffer].is_swapped && boxes != overwritten_.end() &&
           std::ranges::all_of(boxes->second,
                               [&](const Box &box) { return covers(transfer.box, box); });
  }

  /// Widens an interval to all that it covers as the counter moves it, if that leaves no gap.
  bool sweep(Interval &interval) const {
    if (!loop_.counter || loop_.step != 1 || std::ranges::any_of(loop_.body, may_leave))
      return false;
    const Expr counter = value_of(loop_.counter);
    const Linear lo = exact_value(interval.lo);
    const Linear hi = exact_value(interval.hi);
    const Int128 slope = lo.factor_of(counter);
    if (slope != hi.factor_of(counter) ||
        !Prover({}).is_nonnegative(hi - lo + 1 - std::max(slope, -slope)))
      return false;
    const Linear to_first = (exact_value(loop_.start) - Linear::of(counter)) * slope;
    const Linear to_last = (exact_value(loop_.end) - 1 - Linear::of(counter)) * slope;
    interval = {to_expr(lo + (slope > 0 ? to_first : to_last)),
                to_expr(hi + (slope > 0 ? to_last : to_first))};
    return true;
  }

  const Program &program_;
  const Plan &plan_;
  Loop &loop_;
  /// The variables that the loop declares or changes.
  std::set<Var> own_;
  /// Buffers that may become stale, each with whether it is on the device that they may.
  std::set<std::pair<size_t, bool>> disturbed_;
  std::map<size_t, std::vector<Box>> overwritten_;
  std::vector<Transfer> needed_;
  std::set<size_t> written_;
  std::set<size_t> written_earlier_;
};

}  // namespace

void hoist_transfers(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines) {
    for_each_body(own.pipeline.body, [&](Body &body) {
      for (Instruction &instruction : std::exchange(body, {})) {
        Body run;
        Expr test;
        if (auto *loop = instruction.as<Loop>()) {
          Hoister hoister(planned.program, own.plan, *loop);
          run = hoister.take_requests();
          if (!run.empty()) test = hoister.entry_test();
        }
        const Span span = instruction.span;
        run.push_back(std::move(instruction));
        if (test)
          run = {
              {Branch{.condition = test, .then = std::move(run), .only_guards_loop = true}, span}};
        std::ranges::move(run, std::back_inserter(body));
      }
    });
  }
}

}  // namespace sluice
