#include "passes/gpu/sweep.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"
#include "passes/gpu/runs.h"
#include "passes/gpu/thread_point.h"
#include "passes/lower/flatten.h"
#include "passes/lower/recurrence.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

/// The accesses to one line of an array that the loop writes. At each iteration they move on by
/// one element, or all stay put. Offsets count from `origin`, in the direction of travel.
struct Window {
  ArrayId array{};
  Exprs origin;
  std::optional<size_t> axis;
  Int128 slope = 0;
  std::set<int64_t> reads;
  /// How many stores are still to come at each offset.
  std::map<int64_t, int> stores;
  /// What each element holds, as far as the iteration has come.
  std::map<int64_t, Expr> values;
  std::map<int64_t, Var> registers;

  [[nodiscard]] Exprs indices_at(int64_t offset) const {
    Exprs indices = origin;
    if (axis && offset != 0)
      indices[*axis] = to_wrapping_expr(linearize(origin[*axis]) + slope * offset);
    return indices;
  }
};

Exprs indices_in(const Expr &access) { return is_store(access) ? target_of(access) : access->args; }

/// Calls `visitor` on each access of `e`, with whether `e` is sure to make it.
void for_each_access(const Expr &e, bool is_certain,
                     llvm::function_ref<void(const Expr &, bool)> visitor) {
  for (const auto &[i, arg] : llvm::enumerate(e->args))
    for_each_access(arg, is_certain && (i == 0 || !e->guards), visitor);
  if (e->op == Op::Load || is_store(e)) visitor(e, is_certain);
}

bool is_simple(const Statement &statement) {
  return std::holds_alternative<Declare>(statement) || std::holds_alternative<Assign>(statement) ||
         std::holds_alternative<Evaluate>(statement);
}

class SweepBuilder {
 public:
  SweepBuilder(const KernelBuilder &builder, ReductionRange range)
      : builder_(builder), program_(builder.program()), sweep_{std::move(range)} {}

  Sweep run(const Expr &body) {
    Block statements = iteration_of(body);
    for (const Statement &statement : statements) {
      if (const auto *declaration = std::get_if<Declare>(&statement))
        own_.insert(declaration->what.var);
    }
    own_.insert(sweep_.registers.begin(), sweep_.registers.end());
    find_windows(statements);
    for (Window &window : windows_) open(window);
    for (Statement &statement : statements) add(std::move(statement));
    for (const Window &window : windows_) close(window);
    return std::move(sweep_);
  }

 private:
  Var new_register(ArrayId id, const std::string &suffix) {
    const Array &array = program_[id];
    return sweep_.registers.emplace_back(
        make_var(array.name + suffix, array.type, array.range, id));
  }

  static std::string age_word(int64_t age) {
    return age == 1   ? "_last"
           : age > 1  ? fmt::format("_{}_back", age)
           : age == 0 ? "_here"
                      : "_next";
  }

  /// Previous nodes say what the registers start as, where memory may not have that.
  Block iteration_of(const Expr &body) {
    const auto age_of = [](const Expr &e) { return under_lets(e->args[1])->args.size(); };
    Expr oldest;
    for_each_node(body, [&](const Expr &e) {
      if (e->op == Op::Previous && (!oldest || age_of(e) > age_of(oldest))) oldest = e;
    });
    Block block;
    if (!oldest) {
      flatten(program_, body, block, builder_.lower_reduction);
      return block;
    }
    const ArrayId id = under_lets(body)->array;
    Exprs earlier;
    const Expr starts = flatten(program_, oldest->args[1], sweep_.start);
    for (const Expr &start : starts->args) {
      earlier.push_back(value_of(new_register(id, age_word(std::ssize(earlier) + 1))));
      sweep_.start.emplace_back(Assign{earlier.back(), start});
    }
    flatten(
        program_,
        rewrite(body,
                [&](const Expr &e) { return e->op == Op::Previous ? earlier[age_of(e) - 1] : e; }),
        block, builder_.lower_reduction);
    const Expr store = std::get<Evaluate>(block.back()).call;
    block.pop_back();
    Exprs args = store->args;
    if (earlier.size() > 1) args.back() = declare(block, new_value(id), args.back());
    for (size_t age = earlier.size(); age-- > 0;)
      block.emplace_back(Assign{earlier[age], age == 0 ? args.back() : earlier[age - 1]});
    args.back() = earlier[0];
    // Where the target stays put, only the last iteration's value is stored.
    (uses(tuple(target_of(store)), sweep_.range.var) ? block : sweep_.ending)
        .emplace_back(Evaluate{with_args(store, args)});
    return block;
  }

  [[nodiscard]] Var new_value(ArrayId id) const {
    return make_var("new_" + program_[id].name, program_[id].type, program_[id].range, id);
  }

  /// Whether `e` can be computed before any statement of the loop.
  [[nodiscard]] bool is_independent(const Expr &e) const {
    return !contains(e, [&](const Expr &node) {
      if (node->op == Op::Variable) return own_.contains(node->vars[0]);
      if (node->op == Op::Load) return is_written(node->array);
      return node->op != Op::Constant && node->op != Op::Tuple && !is_scalar_operation(node->op);
    });
  }

  [[nodiscard]] bool is_written(ArrayId id) const {
    return written_.contains(id) ||
           (builder_.writes_memory_of(id) && !llvm::is_contained(builder_.group().written(), id));
  }

  /// The window that holds the access, and its offset there. Null if none can.
  std::pair<Window *, int64_t> place_of(const Expr &access) {
    const Exprs indices = indices_in(access);
    for (Window &window : windows_) {
      if (window.array != access->array) continue;
      Int128 offset = 0;
      bool is_on_line = true;
      for (const auto &[axis, index] : llvm::enumerate(indices)) {
        const Linear distance = linearize(index) - linearize(window.origin[axis]);
        if (!distance.is_constant() ||
            std::max(distance.constant, -distance.constant) > gpu::most_carried)
          return {};
        if (axis == window.axis) offset = distance.constant * window.slope;
        is_on_line = is_on_line && (axis == window.axis || distance.constant == 0);
      }
      if (is_on_line) return {&window, static_cast<int64_t>(offset)};
    }
    Window window{access->array, indices};
    const Var &counter = sweep_.range.var;
    for (const auto &[axis, index] : llvm::enumerate(indices)) {
      if (!uses(index, counter)) continue;
      window.slope = linearize(index).factor_of(value_of(counter));
      if (window.axis || window.slope * window.slope != 1 || sweep_.range.step != 1 ||
          uses(to_wrapping_expr(linearize(index) - Linear::of(value_of(counter)) * window.slope),
               counter))
        return {};
      window.axis = axis;
    }
    return {&windows_.emplace_back(std::move(window)), 0};
  }

  void find_windows(const Block &statements) {
    const auto visit = [&](llvm::function_ref<void(const Expr &, bool)> visitor) {
      for (const Statement &statement : statements)
        visit_expressions(
            {statement}, [&](const Expr &e) { for_each_access(e, is_simple(statement), visitor); });
    };
    visit([&](const Expr &e, bool) {
      if (is_store(e)) written_.insert(e->array);
    });
    std::set<ArrayId> in_memory;
    visit([&](const Expr &e, bool is_certain) {
      if (!written_.contains(e->array)) return;
      const bool is_plain =
          is_certain && e->op != Op::Scatter && is_independent(tuple(indices_in(e)));
      const auto [window, offset] = is_plain ? place_of(e) : std::pair<Window *, int64_t>();
      if (window == nullptr) return void(in_memory.insert(e->array));
      is_store(e) ? void(window->stores[offset]++) : void(window->reads.insert(offset));
    });
    std::erase_if(windows_, [&](const Window &window) { return in_memory.contains(window.array); });
    for (const Window &window : windows_) held_.insert(window.array);
  }

  [[nodiscard]] Expr at_counter(const Expr &e, const Expr &position) const {
    return substitute(e, {sweep_.range.var}, {position});
  }

  [[nodiscard]] Expr load_at(const Window &window, int64_t offset) const {
    return read(window.array, program_[window.array].type, window.indices_at(offset), Op::Load);
  }

  [[nodiscard]] static Expr store_at(const Window &window, int64_t offset, const Expr &value) {
    return with_array(store(Op::Store, window.indices_at(offset), value), window.array);
  }

  /// Each element but the foremost has a register.
  void open(Window &window) {
    if (window.stores.empty()) return;
    std::set<int64_t> offsets = window.reads;
    for (const int64_t offset : llvm::make_first_range(window.stores)) offsets.insert(offset);
    const int64_t end = window.axis ? *offsets.rbegin() : 1;
    for (int64_t offset = *offsets.begin(); offset < end; offset++) {
      const Var var = new_register(window.array, age_word(window.stores.begin()->first - offset));
      window.values[offset] = value_of(window.registers[offset] = var);
      const bool is_needed = offset > *offsets.begin() || window.reads.contains(offset);
      sweep_.start.emplace_back(
          Assign{value_of(var), is_needed ? at_counter(load_at(window, offset), sweep_.range.start)
                                          : filler_for(program_[window.array])});
    }
  }

  void close(const Window &window) {
    for (const auto &[offset, var] : window.registers) {
      const int64_t next = window.axis ? offset + 1 : offset;
      const Expr load = load_at(window, next);
      sweep_.body.emplace_back(Assign{value_of(var), window.values.contains(next)
                                                         ? window.values.at(next)
                                                         : early(load, load)});
      // These are the stores that no later iteration has come to repeat.
      if (!window.axis ||
          (offset >= window.stores.begin()->first && offset < window.stores.rbegin()->first))
        sweep_.ending.emplace_back(
            Evaluate{at_counter(store_at(window, offset, value_of(var)), sweep_.range.end)});
    }
  }

  Expr early(const Expr &value, const Expr &load) {
    for (const Sweep::Load &known : sweep_.loads) {
      if (equal(known.value, value)) return value_of(known.var);
    }
    const Var var =
        Ranges(program_).variable_for(program_[load->array].name + "_element", value, load->array);
    return value_of(sweep_.loads.emplace_back(Sweep::Load{var, value}).var);
  }

  Expr from_registers(const Expr &e) {
    if (e->op == Op::Load && held_.contains(e->array)) {
      const auto [window, offset] = place_of(e);
      return window->values.contains(offset) ? window->values[offset] : early(e, e);
    }
    if (const Expr load = bordered_load(e); load && uses(e, sweep_.range.var) && is_independent(e))
      return early(e, load);
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++)
      args[i] = from_registers(args[i]);
    return with_args(e, std::move(args));
  }

  void add(Statement statement) {
    Block own{std::move(statement)};
    if (is_simple(own[0]))
      rewrite_expressions(own, [&](const Expr &e) { return from_registers(e); });
    const auto *evaluate = std::get_if<Evaluate>(own.data());
    if (evaluate == nullptr || !is_store(evaluate->call) || !held_.contains(evaluate->call->array))
      return llvm::append_range(sweep_.body, own);
    const auto [window, offset] = place_of(evaluate->call);
    Expr value = evaluate->call->args.back();
    // Only the last store to the hindmost element lasts.
    const bool lasts =
        --window->stores[offset] == 0 && offset == window->stores.begin()->first && window->axis;
    if (!window->registers.empty() || !window->reads.empty())
      value = window->values[offset] = declare(sweep_.body, new_value(window->array), value);
    if (lasts)
      sweep_.body.emplace_back(
          Evaluate{sweep_.stores.emplace_back(store_at(*window, offset, value))});
  }

  const KernelBuilder &builder_;
  const Program &program_;
  Sweep sweep_;
  /// The variables that an iteration sets.
  std::set<Var> own_;
  std::set<ArrayId> written_;
  std::vector<Window> windows_;
  /// The arrays whose every access is in a window.
  std::set<ArrayId> held_;
};

/// The loop, with the loads of several iterations before the first of them.
For with_loads_ahead(KernelBuilder &builder, Sweep &sweep) {
  const ReductionRange &range = sweep.range;
  const int64_t length = range.var->loop.split;
  const Var first = make_var(range.var->name + "_first", Type::I32, range.var->range);
  const Var i = make_counter(builder.own_letter("ahead"), 0, length - 1);
  const Expr left = make_exact(Op::Sub, {range.end, value_of(first)});
  const auto each_iteration = [&](Block work) {
    work.insert(work.begin(),
                Declare{{range.var}, make_exact(Op::Add, {value_of(first), value_of(i)})});
    return unrolled_loop(i, {If{make(Op::Lt, {value_of(i), left}), std::move(work)}});
  };
  Block body{Remark{{}, "These loads do not wait for one another."}};
  Block loads;
  std::vector<Var> vars;
  Exprs elements;
  for (const auto &[var, value] : sweep.loads) {
    const std::optional<ArrayId> array = var->array;
    const Var values =
        renamed(var, (array ? builder.program()[*array].name : var->name) + "_ahead");
    body.emplace_back(Declare{{.var = values, .dimensions = {integer(length)}, .is_writable = true},
                              tuple({integer(0, var->type)})});
    vars.push_back(var);
    loads.emplace_back(Assign{elements.emplace_back(element(values, {value_of(i)})), value});
  }
  rewrite_expressions(sweep.body, [&](const Expr &e) { return substitute(e, vars, elements); });
  body.insert(body.end(),
              {each_iteration(std::move(loads)), Remark{}, each_iteration(std::move(sweep.body))});
  return {first, range.start, range.end, next_value(first, range.end, length), std::move(body)};
}

void lower_sweep(KernelBuilder &builder, const Expr &loop, Block &block) {
  Sweep sweep = sweep_of(builder, loop, block);
  const ReductionRange &range = sweep.range;
  Block all = std::move(sweep.start);
  for (Statement &statement : all) {
    const auto *assign = std::get_if<Assign>(&statement);
    if (assign != nullptr && assign->target->op == Op::Variable &&
        llvm::is_contained(sweep.registers, assign->target->vars[0]))
      statement =
          Declare{{.var = assign->target->vars[0], .is_writable = true}, Expr(assign->value)};
  }
  if (range.var->loop.split > 1 && !sweep.loads.empty()) {
    all.emplace_back(with_loads_ahead(builder, sweep));
  } else {
    for (const auto &[var, value] : sweep.loads) {
      rewrite_expressions(sweep.body, [&, &own = var, &load = value](const Expr &e) {
        return substitute(e, {own}, {load});
      });
    }
    all.emplace_back(For{range.var, range.start, range.end,
                         next_value(range.var, range.end, range.step), std::move(sweep.body),
                         For::Hint::InOrder});
  }
  llvm::append_range(all, sweep.ending);
  const Expr runs = fold(make(Op::Gt, {range.end, range.start}));
  if (sweep.registers.empty() || is_integer_value(runs, 1)) return llvm::append_range(block, all);
  block.emplace_back(
      If{.condition = runs, .then = std::move(all), .is_uniform = is_entry_value(runs)});
}

}  // namespace

Sweep sweep_of(const KernelBuilder &builder, const Expr &loop, Block &before) {
  ReductionRange range = ranges_of(loop)[0];
  for (auto [bound, suffix] : {std::pair{&range.start, "_start"}, {&range.end, "_end"}}) {
    const Expr flat = flatten(builder.program(), *bound, before);
    *bound = contains(flat, is_read)
                 ? declare(before,
                           Ranges(builder.program()).variable_for(range.var->name + suffix, *bound),
                           flat)
                 : flat;
  }
  return SweepBuilder(builder, range).run(loop->args.back());
}

void lower_sweeps(KernelBuilder &builder, const Expr &value, Block &block) {
  if (value->op == Op::Let) {
    flatten(builder.program(), with_args(value, {value->args[0], tuple({})}), block,
            builder.lower_reduction);
    return lower_sweeps(builder, value->args[1], block);
  }
  if (value->op == Op::Tuple) {
    for (const Expr &item : value->args) lower_sweeps(builder, item, block);
  } else if (is_sweep(value)) {
    lower_sweep(builder, value, block);
  } else {
    flatten(builder.program(), value, block, builder.lower_reduction);
  }
}

}  // namespace sluice
