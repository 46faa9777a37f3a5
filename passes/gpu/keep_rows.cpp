#include "passes/gpu/keep_rows.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/work.h"
#include "passes/gpu/thread_point.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

class RowKeeper {
 public:
  RowKeeper(KernelBuilder &builder, std::vector<For *> sweeps)
      : builder_(builder), sweeps_(std::move(sweeps)) {}

  /// Returns the declarations that must come before the first sweep.
  Block run() {
    const For &first = *sweeps_[0];
    const Linear stride = linearize(first.next) - Linear::of(value_of(first.var));
    for (For *sweep : sweeps_) {
      same_[sweep->var] = first.var;
      find_values(sweep->body, *sweep, nullptr);
    }
    for (Value &value : values_) {
      if (value.places.size() > 1 && take_room(value))
        value.is_load() ? keep_load(value) : keep_term(value);
    }
    if (declarations_.empty()) return {};
    for (For *sweep : sweeps_) take_runs_together(*sweep, stride);
    const Expr fits = make(Op::Le, {first.end, to_exact_expr(stride * gpu::kept_runs)});
    declarations_.insert(
        declarations_.begin(),
        {Remark{{}, "A row that fits stays in registers from one pass to the next."},
         Declare{{fits_}, fits}});
    return declarations_;
  }

 private:
  /// A run that is loaded, or a term that each of its points computes.
  struct Value {
    struct Place {
      For *sweep = nullptr;
      Var var;
      /// For a term: the counter of the run's points.
      Var point;
    };

    Expr key;
    int64_t length = 0;
    std::vector<Place> places;

    [[nodiscard]] bool is_load() const { return !places[0].point; }
  };

  /// With the first sweep's names for whatever is the same in all.
  [[nodiscard]] Expr key_of(const Expr &e) const {
    return rewrite(e, [&](const Expr &node) {
      if (node->vars.size() != 1 || !same_.contains(node->vars[0])) return node;
      Node own = *node;
      own.vars = {same_.at(node->vars[0])};
      return make(std::move(own));
    });
  }

  void note(const Expr &e, int64_t length, const Value::Place &place) {
    const Expr key = key_of(e);
    auto known = std::ranges::find_if(values_, [&](const Value &each) {
      return equal(each.key, key) && each.length == length &&
             each.places[0].var->type == place.var->type;
    });
    if (known == values_.end()) known = values_.insert(known, {key, length});
    if (!known->places.empty() && known->places.back().sweep == place.sweep) return;
    known->places.push_back(place);
    same_[place.var] = known->places[0].var;
  }

  /// `points` is the loop over the run's points that `block` is in, if any.
  void find_values(const Block &block, For &sweep, const For *points) {
    for (const Statement &statement : block) {
      if (const auto *move = std::get_if<Move>(&statement)) {
        if (points == nullptr && !move->is_store && move->space == Space::Global &&
            move->registers->args.size() == 1)
          note(move->memory, move->length, {&sweep, move->registers->vars[0]});
      } else if (const auto *loop = std::get_if<For>(&statement)) {
        if (points != nullptr || !is_integer_value(loop->start, 0) || !as_integer(loop->end))
          continue;
        same_[loop->var] = point_ = point_ ? point_ : loop->var;
        find_values(loop->body, sweep, loop);
      } else if (const auto *branch = std::get_if<If>(&statement)) {
        if (points != nullptr && is_within_row(branch->condition, sweep))
          find_values(branch->then, sweep, points);
      } else if (const auto *term = std::get_if<Declare>(&statement)) {
        if (points != nullptr && term->value && !term->what.is_writable && !term->what.is_pointer)
          note(term->value, as_integer(points->end).value_or(0),
               {&sweep, term->what.var, points->var});
      }
    }
  }

  /// Whether it fails only for the points past the row's end.
  static bool is_within_row(const Expr &test, const For &sweep) {
    return test && test->op == Op::Lt && test->args[0]->op == Op::Variable &&
           equal(test->args[1], sweep.end);
  }

  bool take_room(const Value &value) {
    const int64_t bytes = gpu::kept_runs * value.length * bytes_of(value.places[0].var->type);
    if (bytes_ + bytes > gpu::most_kept_bytes ||
        (!value.is_load() && work_of(builder_.program(), value.key) < gpu::least_kept_work))
      return false;
    bytes_ += bytes;
    return true;
  }

  Var declare_kept(const Value &value) {
    const Var &own = value.places[0].var;
    const Var var = renamed(own, own->name + (value.is_load() ? "s" : "_runs"));
    declarations_.emplace_back(
        Declare{{.var = var,
                 .dimensions = {integer(gpu::kept_runs), integer(value.length)},
                 .is_writable = true},
                tuple({tuple({integer(0, var->type)})})});
    return var;
  }

  void keep_load(const Value &value) {
    const Var kept = declare_kept(value);
    for (const Value::Place &place : value.places) {
      Block &body = place.sweep->body;
      std::erase_if(body, [&](const Statement &statement) {
        const auto *declaration = std::get_if<Declare>(&statement);
        return declaration != nullptr && declaration->what.var == place.var;
      });
      for (Statement &statement : body) {
        const auto *move = std::get_if<Move>(&statement);
        if (&place != &value.places[0] && move != nullptr && !move->is_store &&
            move->registers->vars[0] == place.var)
          statement = If{make(Op::Not, {value_of(fits_)}), {*move}};
      }
      rewrite_nodes(body, [&](const Expr &e) {
        if (e->vars.size() != 1 || e->vars[0] != place.var) return e;
        Node own = *e;
        own.vars = {kept};
        own.args.insert(own.args.begin(), value_of(run_of(*place.sweep)));
        return make(std::move(own));
      });
    }
  }

  void keep_term(const Value &value) {
    const Var kept = declare_kept(value);
    for (const Value::Place &place : value.places) {
      const Expr slot = element(kept, {value_of(run_of(*place.sweep)), value_of(place.point)});
      for_each_block(place.sweep->body, [&](Block &block) {
        const auto found = std::ranges::find_if(block, [&](const Statement &statement) {
          const auto *declaration = std::get_if<Declare>(&statement);
          return declaration != nullptr && declaration->what.var == place.var;
        });
        if (found == block.end()) return;
        Expr &term = std::get<Declare>(*found).value;
        if (&place == &value.places[0])
          return void(block.insert(found + 1, Assign{slot, value_of(place.var)}));
        term = make({.op = Op::Select,
                     .type = slot->type,
                     .args = {value_of(fits_), slot, term},
                     .guards = true});
      });
    }
  }

  const Var &run_of(const For &sweep) {
    Var &run = runs_[&sweep];
    if (!run) run = make_counter(builder_.own_name("run", "own_run"), 0, gpu::kept_runs - 1);
    return run;
  }

  /// Registers need constant subscripts, so each iteration now takes all the runs that are kept.
  void take_runs_together(For &sweep, const Linear &stride) {
    const Var start = renamed(sweep.var, "start");
    const Var &run = run_of(sweep);
    const auto for_each_run = [&](std::span<const Statement> work) {
      Block body{Declare{{sweep.var},
                         make_exact(Op::Add,
                                    {value_of(start),
                                     make_exact(Op::Mul, {value_of(run), to_exact_expr(stride)})})},
                 If{make(Op::Ge, {value_of(sweep.var), sweep.end}), {Leave{}}}};
      llvm::append_range(body, work);
      return unrolled_loop(run, std::move(body));
    };
    // In a loop of their own, the loads are all in flight at once.
    const auto rest = std::ranges::find_if(sweep.body, [](const Statement &statement) {
      return !std::holds_alternative<Move>(statement);
    });
    Block loops;
    if (rest != sweep.body.begin()) loops.emplace_back(for_each_run({sweep.body.begin(), rest}));
    loops.emplace_back(for_each_run({rest, sweep.body.end()}));
    sweep = counted_loop(start, sweep.start, sweep.end, std::move(loops),
                         to_exact_expr(stride * gpu::kept_runs));
  }

  KernelBuilder &builder_;
  std::vector<For *> sweeps_;
  Var fits_ = make_var("row_fits", Type::Bool);
  Var point_;
  std::map<Var, Var> same_;
  std::map<const For *, Var> runs_;
  std::vector<Value> values_;
  int64_t bytes_ = 0;
  Block declarations_;
};

}  // namespace

void keep_rows(KernelBuilder &builder, const std::vector<Var> &counters) {
  Block &body = builder.kernel().body;
  std::vector<For *> sweeps;
  for_each_loop(body, [&](For &loop) {
    if (llvm::is_contained(counters, loop.var)) sweeps.push_back(&loop);
  });
  // Each thread must have the same columns in each.
  const auto is_like_first = [&](const For *sweep) {
    return equal(sweep->start, sweeps[0]->start) &&
           equal(substitute(sweep->next, {sweep->var}, {value_of(sweeps[0]->var)}),
                 sweeps[0]->next);
  };
  if (sweeps.size() < 2 || !std::ranges::all_of(sweeps, is_like_first)) return;
  const Block declarations = RowKeeper(builder, std::move(sweeps)).run();
  auto place = std::ranges::find_if(body, [&](const Statement &statement) {
    return variables_in({statement}).contains(counters[0]);
  });
  // The first pass starts with its heading.
  while (place != body.begin()) {
    const auto *remark = std::get_if<Remark>(&*--place);
    if (remark != nullptr && !remark->text.empty()) break;
  }
  body.insert(place, declarations.begin(), declarations.end());
}

}  // namespace sluice
