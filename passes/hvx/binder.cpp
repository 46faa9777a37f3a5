#include "passes/hvx/binder.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace sluice::hvx {
namespace {

/// A longer expression of indices keeps its name.
constexpr int most_repeated_nodes = 12;

std::string without_column_word(const std::string &name) {
  llvm::StringRef stem = llvm::StringRef(name).rtrim("0123456789");
  return stem.consume_back("_left") || stem.consume_back("_right") ? stem.str() : name;
}

class Binder {
 public:
  Binder(Workspace &workspace, Values &values, const Frame &frame, Sources &sources,
         const Instance &instance, std::set<std::string> &names, bool is_noting)
      : workspace_(workspace),
        values_(values),
        frame_(frame),
        sources_(sources),
        instance_(instance),
        names_(names),
        is_noting_(is_noting) {}

  struct Place {
    bool is_guarded = false;
    /// In a loop, or in what stays scalar code.
    bool keeps_lets = false;
    /// In a loop that may not run.
    bool may_be_skipped = false;
  };

  Expr visit(const Expr &e, Place place) {
    if (e->op == Op::Variable) return meanings_.contains(e->vars[0]) ? meanings_.at(e->vars[0]) : e;
    if (e->op == Op::Let) return bind(e, place);
    if (is_shared_by_lanes(e))
      return map_args(e, [&](const Expr &arg) { return visit(arg, place); });
    const bool opens_scope = e->guards || e->op == Op::Reduce;
    const bool varies = opens_scope && may_vary(e);
    if (varies && e->op == Op::Select && !place.keeps_lets) {
      if (Expr value = constant_border(e, place)) return value;
    }
    if (e->op == Op::Call && place.is_guarded && !may_vary(e))
      throw Obstacle{
          fmt::format("it calls {} under a guard", workspace_.program[e->function].name)};
    if (e->op == Op::Reduce) of_loops_.insert(e->vars.begin(), e->vars.end());
    Exprs args;
    for (const Expr &arg : e->args) {
      Place inner = place;
      if (e->op == Op::Reduce && e->guards) inner.may_be_skipped = true;
      if (e->op == Op::Reduce || (opens_scope && !varies)) inner.keeps_lets = true;
      if (varies && e->op != Op::Reduce && !args.empty()) inner.is_guarded = true;
      args.push_back(visit(arg, inner));
    }
    const Expr visited = with_args(e, std::move(args));
    if (e->op == Op::Read && values_.varies(visited))
      return is_noting_ ? stand_in(e) : sources_.value_in_lines(visited);
    return e->op == Op::Load ? load(visited, place) : visited;
  }

 private:
  bool may_vary(const Expr &e) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && values_.varies(visit(node, {}));
    });
  }

  [[nodiscard]] bool uses_loop(const Expr &e) const {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && of_loops_.contains(node->vars[0]);
    });
  }

  static bool is_arithmetic(const Expr &e) {
    return !contains(e, [](const Expr &node) {
      return node->op > Op::Variable && !is_scalar_operation(node->op);
    });
  }

  /// Until the sources are open, a load has only to vary.
  Expr stand_in(const Expr &load) {
    const Var var = make_var("", load->type, workspace_.program[load->array].range);
    values_.add_varying(var);
    return value_of(var);
  }

  /// Accesses must see through such a value to the column.
  [[nodiscard]] bool is_index_arithmetic(const Expr &e) const {
    int nodes = 0;
    const bool has_other = contains(e, [&](const Expr &node) {
      nodes++;
      const bool is_index =
          node->op == Op::Variable && (node->vars[0]->is_entry || node->vars[0] == frame_.column ||
                                       node->vars[0] == frame_.row || node->vars[0]->is_counter);
      return !is_index && node->op != Op::Constant && !is_scalar_operation(node->op);
    });
    return !has_other && e->type == Type::I32 && nodes <= most_repeated_nodes &&
           (uses(e, frame_.column) || (frame_.row && uses(e, frame_.row)));
  }

  Expr bind(const Expr &e, Place place) {
    const Var &var = e->vars[0];
    const Expr value = visit(e->args[0], place);
    if ((value->op == Op::Variable || is_index_arithmetic(value)) && var->comment.empty()) {
      meanings_[var] = value;
    } else if (place.keeps_lets &&
               (!values_.varies(value) || uses_loop(value) || !is_arithmetic(value))) {
      const Var own = std::make_shared<Variable>(*var);
      of_loops_.insert(own);
      if (values_.varies(value)) values_.add_varying(own);
      meanings_[var] = value_of(own);
      return let(own, value, visit(e->args[1], place));
    } else {
      const bool is_first = names_.insert(var->name + instance_.row_suffix).second;
      const std::string suffix = (is_first ? "" : instance_.channel_suffix) + instance_.row_suffix;
      meanings_[var] = values_.bind(var->name + suffix,
                                    {value, without_column_word(var->name) + suffix, var->array},
                                    suffix.empty() ? var->comment : Comment());
    }
    return visit(e->args[1], place);
  }

  Expr tap(const Expr &load, const Access &access) {
    if (!is_noting_) return sources_.value_at(access);
    sources_.note(access);
    return stand_in(load);
  }

  /// A load where its indices are inside the array, and elsewhere a constant.
  Expr constant_border(const Expr &choice, Place place) {
    if (choice->args[1]->op != Op::Load || !is_entry_value(choice->args[2]) ||
        !is_integer(choice->type))
      return nullptr;
    const Exprs tests = terms_of(Op::And, choice->args[0]);
    const Array &array = workspace_.program[choice->args[1]->array];
    const Expr &outside = choice->args[2];
    if (!std::ranges::all_of(tests, [](const Expr &test) { return test->op == Op::Inside; }) ||
        !values_.ranges.of(outside).within(array.range))
      return nullptr;
    const Expr load =
        map_args(choice->args[1], [&](const Expr &index) { return visit(index, {true}); });
    std::optional<Access> access = access_of(workspace_, values_, frame_, load);
    if (!access) return nullptr;
    for (const Expr &test : tests) {
      const Expr index = visit(test->args[0], {true});
      size_t axis = 0;
      while (axis <= access->outer.size() &&
             !(equal(load->args[axis], index) && equal(array.shape[axis], test->args[1])))
        axis++;
      if (axis > access->outer.size()) return nullptr;
      std::optional<Op> &border =
          (axis < access->outer.size() ? access->outer[axis] : access->column).border;
      if (border) return nullptr;
      border = Op::Inside;
    }
    access->outside = outside;
    access->is_guarded = place.is_guarded || array.borders.empty();
    return tap(load, *access);
  }

  Expr load(const Expr &e, Place place) {
    if (!values_.varies(e))
      return place.is_guarded || (instance_.is_spare && values_.depends_on(e, frame_.row))
                 ? made_safe(e)
                 : e;
    if (std::optional<Access> access =
            uses_loop(e) ? std::nullopt : access_of(workspace_, values_, frame_, e)) {
      access->is_guarded = place.is_guarded || place.may_be_skipped;
      return tap(e, *access);
    }
    if (Expr value = place.keeps_lets ? nullptr : chosen_channel(e, place)) return value;
    Node left = *e;
    left.guards = place.is_guarded;
    return make(std::move(left));
  }

  /// For a channel that only the run knows: all of them are loaded, and one is chosen.
  Expr chosen_channel(const Expr &e, Place place) {
    const Expr &channel = e->args.back();
    const int64_t count = as_integer(workspace_.program[e->array].shape.back()).value_or(0);
    if (count < 1 || count > most_channels || channel->op == Op::Constant ||
        values_.varies(channel))
      return nullptr;
    Expr value;
    for (int64_t own = count - 1; own >= 0; own--) {
      Exprs indices = e->args;
      indices.back() = integer(own);
      const Expr one = with_args(e, indices);
      if (!access_of(workspace_, values_, frame_, one)) return nullptr;
      const Expr loaded = load(one, place);
      value =
          value ? make(Op::Select, {make(Op::Eq, {channel, integer(own)}), loaded, value}) : loaded;
    }
    return value;
  }

  Expr made_safe(const Expr &e) {
    Exprs tests;
    for (const auto &[axis, index] : llvm::enumerate(e->args)) {
      const Expr extent = workspace_.extent(e->array, axis);
      if (!values_.ranges.of(index).within({0, values_.ranges.of(extent).lo - 1}))
        tests.push_back(make(Op::Inside, {index, extent}));
    }
    if (tests.empty()) return e;
    return make({.op = Op::Select,
                 .type = e->type,
                 .args = {join(Op::And, tests), e, filler_for(workspace_.program[e->array])},
                 .guards = true});
  }

  Workspace &workspace_;
  Values &values_;
  const Frame &frame_;
  Sources &sources_;
  const Instance &instance_;
  std::set<std::string> &names_;
  bool is_noting_;
  std::map<Var, Expr> meanings_;
  /// The variables that only a loop or a guard has.
  std::set<Var> of_loops_;
};

}  // namespace

Exprs bind_instances(Workspace &workspace, Values &values, const Frame &frame, Sources &sources,
                     const std::vector<Instance> &instances) {
  std::set<std::string> names;
  for (const Instance &instance : instances)
    Binder(workspace, values, frame, sources, instance, names, true).visit(instance.value, {});
  sources.open();
  names.clear();
  Exprs bound;
  bound.reserve(instances.size());
  for (const Instance &instance : instances)
    bound.push_back(Binder(workspace, values, frame, sources, instance, names, false)
                        .visit(instance.value, {}));
  return bound;
}

}  // namespace sluice::hvx
