// C compilers cannot be led to a processor's f16 conversions, so the runtime makes them, a run at a
// time, before and after a loop that works in floats.
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/analysis/footprint.h"
#include "passes/cpu/passes.h"
#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {
namespace {

constexpr int64_t run_length = 128;
constexpr size_t most_runs = 32;

bool is_call_of(const Expr &e, std::string_view name, Type operand) {
  return e->op == Op::Intrinsic && e->name == name && e->args[0]->type == operand;
}

bool is_half_element(const Expr &e) { return e->op == Op::Element && e->type == Type::F16; }

bool stores_half(const Statement &statement) {
  const auto *assign = std::get_if<Assign>(&statement);
  return assign != nullptr && is_half_element(assign->target);
}

/// Whether the body's reads of f16 can all come before it, and its stores after it.
bool is_straight(const Block &body) {
  bool has_stored = false;
  for (const Statement &statement : body) {
    const auto *declaration = std::get_if<Declare>(&statement);
    const auto *assign = std::get_if<Assign>(&statement);
    bool has_halves = false;
    visit_expressions({statement},
                      [&](const Expr &e) { has_halves |= contains(e, is_half_element); });
    if (!has_halves) continue;
    if (declaration == nullptr && assign == nullptr) return false;
    const Expr &value = assign != nullptr ? assign->value : declaration->value;
    if (has_stored && contains(value, is_half_element)) return false;
    has_stored = has_stored || stores_half(statement);
  }
  return true;
}

class RunConverter {
 public:
  /// The loop takes `count` rounds from `first`, which is at most `capacity`.
  RunConverter(For &loop, Expr first, Expr count, Expr capacity)
      : loop_(loop),
        first_(std::move(first)),
        count_(std::move(count)),
        capacity_(std::move(capacity)) {}

  /// The conversions and the loop between them, or nothing if it has none to make.
  Block run() {
    for (Statement &statement : loop_.body) {
      if (auto *declaration = std::get_if<Declare>(&statement)) {
        const Declaration &what = declaration->what;
        if (declaration->value) declaration->value = with_runs(declaration->value);
        const bool is_known = declaration->value && !what.is_writable;
        locals_.emplace_back(what.var,
                             is_known ? expanded(declaration->value) : value_of(what.var));
      } else if (auto *assign = std::get_if<Assign>(&statement)) {
        assign->value = with_runs(assign->value);
        if (stores_half(statement)) store_in_run(*assign);
      }
    }
    if (before_.empty()) return {};
    before_.emplace_back(loop_);
    llvm::append_range(before_, after_);
    return before_;
  }

 private:
  /// `e` with the values of the body's variables in their place, if those are integers.
  [[nodiscard]] Expr expanded(const Expr &e) const {
    return rewrite(e, [&](const Expr &node) {
      const auto local =
          std::ranges::find_if(locals_, [&](const auto &each) { return is_ref(node, each.first); });
      return local != locals_.end() && node->type == Type::I32 && is_linear(local->second)
                 ? local->second
                 : node;
    });
  }

  static bool is_linear(const Expr &e) {
    return std::ranges::all_of(
        linearize(e).terms, [](const Linear::Term &term) { return term.atom->op == Op::Variable; });
  }

  [[nodiscard]] bool varies(const Expr &e) const {
    return uses(e, loop_.var) ||
           contains(e, [](const Expr &node) { return node->op == Op::Element; }) ||
           std::ranges::any_of(locals_, [&](const auto &local) { return uses(e, local.first); });
  }

  /// Whether the index goes up by one in each round.
  [[nodiscard]] bool steps(const Expr &index) const {
    if (is_ref(index, loop_.var)) return true;
    if (index->op == Op::Cast)
      return index->type == Type::I64 && index->args[0]->type == Type::I32 && steps(index->args[0]);
    if (index->op != Op::Add && index->op != Op::Sub) return false;
    return (steps(index->args[0]) && !varies(index->args[1])) ||
           (index->op == Op::Add && !varies(index->args[0]) && steps(index->args[1]));
  }

  /// The address of the element's first round, or null if its rounds are not a run.
  [[nodiscard]] Expr start_of(const Expr &half) const {
    if (!is_half_element(half) || half->args.empty() || varies(value_of(half->vars[0])))
      return nullptr;
    Exprs indices = expanded(half)->args;
    if (!steps(indices.back()) ||
        std::ranges::any_of(llvm::drop_end(indices), [&](const Expr &e) { return varies(e); }))
      return nullptr;
    indices.back() = rewrite(substitute(indices.back(), {loop_.var}, {first_}), [](const Expr &e) {
      return e->op == Op::Add && is_integer_value(e->args[1], 0) ? e->args[0] : e;
    });
    return address(half->vars[0], std::move(indices));
  }

  Var declare_run(const Expr &start) {
    std::string name = start->vars[0]->name;
    if (name.ends_with("_row")) name.resize(name.size() - 4);
    const auto distance = static_cast<int64_t>(linearize(start->args.back()).constant);
    const Var floats =
        make_var(name + distance_word(distance, "left", "right") + "_run", Type::F32);
    before_.emplace_back(Declare{
        {.var = floats, .dimensions = {capacity_}, .is_writable = true, .is_aligned = true}});
    return floats;
  }

  [[nodiscard]] Expr in_run(const Var &floats) const {
    return element(floats, {to_exact_expr(Linear::of(value_of(loop_.var)) - linearize(first_))});
  }

  Expr with_runs(const Expr &e) {
    if (const Expr start = is_call_of(e, "from_f16", Type::F16) ? start_of(e->args[0]) : nullptr) {
      for (const auto &[known, floats] : reads_) {
        if (equal(known, start)) return in_run(floats);
      }
      if (reads_.size() == most_runs) return e;
      const Var floats = reads_.emplace_back(start, declare_run(start)).second;
      before_.emplace_back(Evaluate{
          intrinsic("sl_floats_from_f16", Type::Void, {address(floats, {}), start, count_})});
      return in_run(floats);
    }
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++) args[i] = with_runs(args[i]);
    return with_args(e, std::move(args));
  }

  void store_in_run(Assign &assign) {
    const auto stores_beside = [&](const Statement &other) {
      const auto *store = std::get_if<Assign>(&other);
      return stores_half(other) && store != &assign && store->target->vars == assign.target->vars;
    };
    const Expr start = start_of(assign.target);
    if (!start || !is_call_of(assign.value, "to_f16", Type::F32) ||
        std::ranges::any_of(loop_.body, stores_beside))
      return;
    const Var floats = declare_run(start);
    after_.emplace_back(Evaluate{
        intrinsic("sl_f16_from_floats", Type::Void, {start, address(floats, {}), count_})});
    assign = {in_run(floats), assign.value->args[0]};
  }

  For &loop_;
  Expr first_;
  Expr count_;
  Expr capacity_;
  std::vector<std::pair<Var, Expr>> locals_;
  std::vector<std::pair<Expr, Var>> reads_;
  Block before_;
  Block after_;
};

/// What takes the place of the loop, or nothing if it stays.
Block in_runs(For loop, const Expr &length) {
  if (loop.hint != For::Hint::Vectorize || !is_straight(loop.body)) return {};
  if (const std::optional<int64_t> rounds = fixed_rounds(loop); rounds && *rounds <= run_length)
    return RunConverter(loop, loop.start, loop.end, loop.end).run();

  const Var first = make_var("run_left", Type::I32, loop.var->range);
  const Var count = count_variable("run_width");
  For runs = counted_loop(first, loop.start, loop.end, {}, length);
  declare(runs.body, count,
          make(Op::Min, {length, make_exact(Op::Sub, {loop.end, value_of(first)})}));
  loop.start = value_of(first);
  loop.end = make_exact(Op::Add, {loop.start, value_of(count)});
  const Block converted = RunConverter(loop, loop.start, value_of(count), length).run();
  llvm::append_range(runs.body, converted);
  return converted.empty() ? Block() : Block{std::move(runs)};
}

void convert_within(Block &block, const Expr &length) {
  for (Statement &statement : block) {
    if (auto *branch = std::get_if<If>(&statement)) {
      convert_within(branch->then, length);
      convert_within(branch->otherwise, length);
    } else if (auto *loop = std::get_if<For>(&statement)) {
      convert_within(loop->body, length);
    }
  }
  for (size_t i = block.size(); i-- > 0;) {
    const auto *loop = std::get_if<For>(&block[i]);
    const Block converted = loop != nullptr ? in_runs(*loop, length) : Block();
    if (converted.empty()) continue;
    const auto place = block.erase(block.begin() + static_cast<ptrdiff_t>(i));
    block.insert(place, converted.begin(), converted.end());
  }
}

}  // namespace

void convert_halves_in_runs(Module &module, const Target &target) {
  const auto is_half = [](const Array &array) { return array.type == Type::F16; };
  if (!target.is_plain_c() || std::ranges::none_of(module.program.arrays, is_half)) return;
  const Var length = make_var("f16_run", Type::I32, Range::between(run_length, run_length));
  module.constants.push_back({length, run_length});
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) convert_within(kernel.body, value_of(length));
  }
}

}  // namespace sluice::cpu
