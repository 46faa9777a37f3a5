// The plan promises lanes only where GCC and Clang both give them, on AVX2, AVX-512 and NEON.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "ir/linear.h"
#include "passes/cpu/kernel/rounds.h"
#include "passes/cpu/passes.h"
#include "passes/cpu/suited_loops.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

/// The bytes of a vector of NEON.
constexpr int64_t narrowest_vector = 16;
/// Compilers write out an inner loop of this many, if it is marked for that and if it is not.
constexpr int64_t most_inner_rounds = 16;
constexpr int64_t most_unmarked_rounds = 8;
constexpr int64_t widest_gap = 8;

int64_t rounds_of(const For &loop) { return fixed_rounds(loop).value_or(most_rounds(loop)); }

bool is_long(Type type) { return is_integer(type) && bytes_of(type) == 8; }

/// Whether processors multiply them as 32-bit values, into 64 bits.
bool are_widened(const Exprs &factors) {
  const auto is_from = [&](bool is_signed) {
    return std::ranges::all_of(factors, [&](const Expr &factor) {
      if (factor->op == Op::Constant)
        return linearize(factor).range().fits(integer_type(4, is_signed));
      return factor->op == Op::Cast && holds_all(integer_type(4, is_signed), factor->args[0]->type);
    });
  };
  return is_from(true) || is_from(false);
}

/// As a search does. A compiler makes choices of such assignments.
bool only_copies(const If &branch) {
  return branch.otherwise.empty() && std::ranges::all_of(branch.then, [](const Statement &each) {
           const auto *assign = std::get_if<Assign>(&each);
           return assign != nullptr && assign->target->op == Op::Variable &&
                  assign->value->args.empty();
         });
}

bool has_branch(const Expr &index) {
  return contains(index, [](const Expr &e) {
    return (is_index_remap(e->op) && e->op != Op::ClampIndex) ||
           ((e->op == Op::Div || e->op == Op::Mod) && e->args[1]->op != Op::Constant);
  });
}

class ObstacleFinder {
 public:
  ObstacleFinder(const Module &module, const Kernel &kernel, const For &loop)
      : module_(module), kernel_(kernel), loop_(loop) {
    slopes_[loop.var] = 1;
  }

  std::string run() {
    walk(loop_.body, 1);
    for (const auto &[memory, group] : stores_) {
      if (group.count % group.stride != 0) note("stores with gaps");
    }
    const int64_t rounds = rounds_of(loop_);
    const bool is_whole = fixed_rounds(loop_) && std::has_single_bit(static_cast<uint64_t>(rounds));
    const int64_t least = is_whole && narrowest_ == widest_ && stores_.empty()
                              ? narrowest_vector / 2
                              : narrowest_vector;
    if (rounds * narrowest_ < least || (!is_whole && !loop_.var->is_counter && rounds < 32))
      note("is too short");
    if (goes_backwards_ && narrowest_ != widest_)
      note("goes backwards, with values of several widths");
    return obstacle_;
  }

 private:
  /// How far a value moves from one iteration to the next. Nothing if that is not a constant.
  using Slope = std::optional<Int128>;

  struct Stores {
    Int128 stride = 1;
    Int128 count = 0;
  };

  void note(std::string obstacle) {
    if (obstacle_.empty()) obstacle_ = std::move(obstacle);
  }

  [[nodiscard]] Slope constant_in(const Expr &e) const {
    if (e->op == Op::Constant) return e->value.integer;
    for (const KernelParameter &parameter : kernel_.parameters) {
      if (is_ref(e, parameter.what.var)) return parameter.packed_stride;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool moves(const Expr &e) const {
    return contains(e, [&](const Expr &node) {
      const auto found = node->vars.empty() ? slopes_.end() : slopes_.find(node->vars[0]);
      return found != slopes_.end() && found->second != 0;
    });
  }

  [[nodiscard]] Slope slope_of(const Expr &e) const {
    if (!moves(e)) return 0;
    if (e->op == Op::Variable) return slopes_.at(e->vars[0]);
    if (!is_integer(e->type) || e->args.empty()) return std::nullopt;
    const Slope a = slope_of(e->args[0]);
    const Slope b = slope_of(e->args.back());
    if (!a || !b) return std::nullopt;
    switch (e->op) {
      case Op::Cast: return bytes_of(e->type) >= 4 ? a : std::nullopt;
      case Op::Neg: return -*a;
      case Op::Add: return *a + *b;
      case Op::Sub: return *a - *b;
      case Op::Mul: {
        const Slope factor = constant_in(e->args[a == 0 ? 0 : 1]);
        return factor ? Slope(*factor * (*a + *b)) : std::nullopt;
      }
      default: return std::nullopt;
    }
  }

  /// Elements from one iteration's access to the next.
  [[nodiscard]] Slope stride_of(const Expr &access) {
    const auto moved = slopes_.find(access->vars[0]);
    const Slope base = moved == slopes_.end() ? 0 : moved->second;
    if (access->args.empty()) return base;
    const Slope own = slope_of(access->args.back());
    const auto is_moving = [&](const Expr &index) { return moves(index); };
    if (!base || !own || std::ranges::any_of(llvm::drop_end(access->args), is_moving))
      return std::nullopt;
    if (has_branch(access)) note("works out a row's place in each iteration");
    return *base + *own;
  }

  /// `times` is how often an iteration gets there.
  void walk(const Block &block, int64_t times) {
    for (const Statement &statement : block) {
      if (const auto *declaration = std::get_if<Declare>(&statement)) {
        walk(*declaration);
      } else if (const auto *assign = std::get_if<Assign>(&statement)) {
        walk(assign->value);
        if (assign->target->op == Op::Element) check_store(assign->target, times);
      } else if (const auto *inner = std::get_if<For>(&statement)) {
        const bool is_written_out = inner->var->is_counter || as_integer(inner->end);
        const int64_t most =
            inner->hint == For::Hint::Unroll ? most_inner_rounds : most_unmarked_rounds;
        if (!is_written_out || rounds_of(*inner) > most) note("has a loop in it");
        walk(inner->body, times * std::min(rounds_of(*inner), most_inner_rounds));
      } else if (const auto *scope = std::get_if<If>(&statement)) {
        if (scope->condition) walk(scope->condition);
        if (scope->condition && !only_copies(*scope)) note("has a branch");
        walk(scope->then, times);
      } else if (const auto *end = std::get_if<Return>(&statement); end != nullptr && end->value) {
        walk(end->value);
      } else if (!std::holds_alternative<Remark>(statement)) {
        note("has a branch");
      }
    }
  }

  void walk(const Declare &declaration) {
    const auto &[what, value] = declaration;
    if (what.is_pointer && value && value->op == Op::Address) {
      slopes_[what.var] = stride_of(value);
      return;
    }
    if (value) walk(value);
    if (what.dimensions.empty())
      slopes_[what.var] = value && !what.is_writable ? slope_of(value) : std::nullopt;
  }

  void check_store(const Expr &target, int64_t times) {
    const Slope stride = check_access(target, "stores");
    if (!stride || *stride <= 1) return;
    Stores &group = stores_[target->vars[0]];
    group = {*stride, group.count + times};
  }

  Slope check_access(const Expr &access, std::string_view verb) {
    const Slope stride = stride_of(access);
    if (stride == 0) return stride;
    goes_backwards_ = goes_backwards_ || stride == -1;
    narrowest_ = std::min<int64_t>(narrowest_, bytes_of(access->type));
    widest_ = std::max<int64_t>(widest_, bytes_of(access->type));
    if (!stride) {
      note(fmt::format("{} elements that are not side by side", verb));
    } else if (*stride < -1) {
      note(fmt::format("{} backwards, {} elements at a time", verb, -*stride));
    } else if (*stride > widest_gap || *stride == 5 || *stride == 7) {
      note(fmt::format("{} {} elements apart", verb, *stride));
    }
    return stride;
  }

  void walk(const Expr &e) {
    if (e->op == Op::Element) {
      check_access(e, "reads");
      return;
    }
    if (is_choice(e->op)) check_choice(e);
    if (e->op == Op::Call) {
      const Routine &routine =
          *std::ranges::find(module_.routines, e->function, &Routine::function);
      for (const auto &[parameter, arg] : llvm::zip(routine.parameters, e->args))
        slopes_[parameter] = moves(arg) ? Slope() : 0;
      walk(routine.body, 1);
    }
    if (moves(e)) check_operation(e);
    for (const Expr &arg : e->args) walk(arg);
  }

  void check_choice(const Expr &e) {
    const auto is_imported = [](const Expr &node) { return node->op == Op::Extern; };
    if (e->guards) note("reads under a test");
    if (contains(e, is_imported)) note("has imported C in a choice");
  }

  void check_operation(const Expr &e) {
    if (is_float(e->type)) widest_ = std::max<int64_t>(widest_, bytes_of(e->type));
    if ((e->op == Op::Div || e->op == Op::Mod) && e->args[1]->op != Op::Constant &&
        bytes_of(e->type) == 4 && is_integer(e->type))
      widest_ = bytes_of(Type::F64);
    if (e->op == Op::Extern &&
        vectorizers_of(module_.program.c_code, e->name) != CDefinition::Vectorizers::All)
      note(fmt::format("calls {}", e->name));
    if (is_only_scalar(module_.program, e)) note(fmt::format("needs {}", name_of(e->op)));
    if (e->op == Op::Mul && is_long(e->type) && !are_widened(e->args))
      note("multiplies 64-bit integers");
    if (e->op != Op::Cast && e->op != Op::SatCast) return;
    const Type from = e->args[0]->type;
    if ((is_long(from) && is_float(e->type)) || (is_float(from) && is_long(e->type)))
      note("converts between 64-bit integers and floats");
  }

  const Module &module_;
  const Kernel &kernel_;
  const For &loop_;
  /// Of the variables and pointers that the loop declares.
  std::map<Var, Slope> slopes_;
  /// Those that are not side by side, through each pointer.
  std::map<Var, Stores> stores_;
  int64_t narrowest_ = 8;
  int64_t widest_ = 1;
  bool goes_backwards_ = false;
  std::string obstacle_;
};

}  // namespace

void find_obstacles(Module &module, const Target &target) {
  if (!target.is_plain_c()) return;
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      for_each_loop(kernel.body, [&](For &loop) {
        if (!loop.step || loop.may_stay_scalar) return;
        Group &group = lowered.plan.groups[loop.step->first];
        Step &step = *group.all_steps()[loop.step->second];
        // Clang needs the two stores of a pair together, and an update may read between them.
        const std::string obstacle = group.is_update && step.share(StepAxis::Role::Column) == 2
                                         ? "updates columns in pairs"
                                         : ObstacleFinder(module, kernel, loop).run();
        loop.may_stay_scalar = !obstacle.empty();
        if (step.obstacle.empty()) step.obstacle = obstacle;
      });
    }
  }
}

}  // namespace sluice::cpu
