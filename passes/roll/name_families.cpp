#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"
#include "passes/roll/passes.h"
#include "passes/roll/placed_name.h"

namespace sluice {
namespace {

/// Fewer read well as `above`, `below` and the like.
constexpr size_t least_plain_members = 4;

struct Member {
  Declaration what;
  Expr value;
  PlacedName name;
};

using Family = std::vector<Member>;
using Names = std::set<std::string>;

/// A variable's new name, and its subscripts there.
struct Slot {
  Var var;
  Exprs subscripts;
};

bool can_share_array(const Member &a, const Member &b) {
  return a.name.with_axes({}) == b.name.with_axes({}) && a.what.var->type == b.what.var->type &&
         a.what.is_pointer == b.what.is_pointer &&
         (!a.what.is_pointer || a.what.is_writable == b.what.is_writable) &&
         a.what.space == b.what.space && a.what.is_aligned == b.what.is_aligned &&
         a.what.record == b.what.record && equal(a.what.dimensions, b.what.dimensions);
}

int64_t place_along(const Member &member, const std::string &axis) {
  const auto found = member.name.place.find(axis);
  return found == member.name.place.end() ? 0 : found->second;
}

/// The places that the members have along each axis on which they differ.
std::map<std::string, std::set<int64_t>> places_of(const Family &family) {
  std::map<std::string, std::set<int64_t>> places;
  for (const Member &member : family) {
    for (const auto &[axis, place] : member.name.place) places[axis];
  }
  for (auto &[axis, seen] : places) {
    for (const Member &member : family) seen.insert(place_along(member, axis));
  }
  std::erase_if(places, [](const auto &axis) { return axis.second.size() == 1; });
  // With few gaps, a subscript is better the distance itself.
  for (auto &[axis, seen] : places) {
    if (*seen.rbegin() - *seen.begin() > std::ssize(seen) || seen.size() == 2) continue;
    for (int64_t place = *seen.begin(); place < *seen.rbegin(); place++) seen.insert(place);
  }
  return places;
}

/// A window of a row starts as `{0}`, and so can an array of them.
bool starts_as_zero(const Member &member) {
  return member.value && member.value->op == Op::Tuple && member.value->args.size() == 1 &&
         is_integer_value(member.value->args[0], 0);
}

class FamilyNamer {
 public:
  explicit FamilyNamer(const Program &program) : program_(program), stages_(stage_names(program)) {}

  /// `taken` has the names of any other parameters.
  void run(const std::vector<Declaration *> &parameters, Block &body, Names taken) {
    std::vector<Member> members;
    for (const Declaration *what : parameters) {
      taken.insert(what->var->name);
      members.push_back({*what, nullptr, placed_name(*what->var, stages_)});
    }
    for (const Family &family : families_of(members)) shorten_names(family, taken);
    for (Declaration *what : parameters) {
      if (slots_.contains(what->var)) what->var = slots_.at(what->var).var;
    }
    visit(body, taken);
    rewrite_nodes(body, [&](const Expr &e) {
      const auto slot = e->vars.empty() ? slots_.end() : slots_.find(e->vars[0]);
      if (slot == slots_.end() || e->op == Op::Constant) return e;
      Exprs subscripts = slot->second.subscripts;
      llvm::append_range(subscripts, e->args);
      if (e->op == Op::Address || e->op == Op::Element)
        return with_args(with_variable(e, slot->first, slot->second.var), subscripts);
      return subscripts.empty() ? value_of(slot->second.var)
                                : element(slot->second.var, subscripts);
    });
  }

 private:
  static std::vector<Family> families_of(const std::vector<Member> &members) {
    std::vector<Family> families;
    for (const Member &member : members) {
      const auto family = std::ranges::find_if(
          families, [&](const Family &each) { return can_share_array(each[0], member); });
      (family != families.end() ? *family : families.emplace_back()).push_back(member);
    }
    return families;
  }

  /// Another scope declares the same variable, and may name it otherwise.
  void make_own(Var &var, Block &block) {
    const Var shared = std::exchange(var, std::make_shared<Variable>(*var));
    seen_.insert(var);
    rewrite_nodes(block, [&](const Expr &e) { return with_variable(e, shared, var); });
    for_each_block(block, [&](Block &inner) {
      for (Statement &statement : inner) {
        auto *again = std::get_if<Declare>(&statement);
        if (again != nullptr && again->what.var == shared) again->what.var = var;
      }
    });
  }

  void visit(Block &block, Names taken) {
    std::vector<Member> members;
    const Names outer = taken;
    for (Statement &statement : block) {
      auto *declaration = std::get_if<Declare>(&statement);
      if (declaration == nullptr) continue;
      taken.insert(declaration->what.var->name);
      if (!seen_.insert(declaration->what.var).second) make_own(declaration->what.var, block);
      members.push_back(
          {declaration->what, declaration->value, placed_name(*declaration->what.var, stages_)});
    }
    for (const Family &family : families_of(members)) {
      if (tell_stages_apart(family, taken)) continue;
      if (!suits_array(family)) {
        shorten_names(family, taken);
        continue;
      }
      for (const Member &member : family) {
        if (!outer.contains(member.what.var->name)) taken.erase(member.what.var->name);
      }
      make_array(family, taken);
    }
    std::set<Var> declared;
    for (Statement &statement : std::exchange(block, {})) {
      if (auto *loop = std::get_if<For>(&statement)) visit(loop->body, taken);
      if (auto *loop = std::get_if<Repeat>(&statement)) visit(loop->body, taken);
      if (auto *branch = std::get_if<If>(&statement)) {
        visit(branch->then, taken);
        visit(branch->otherwise, taken);
      }
      auto *declaration = std::get_if<Declare>(&statement);
      const auto slot = declaration != nullptr ? slots_.find(declaration->what.var) : slots_.end();
      if (slot == slots_.end() || slot->second.subscripts.empty()) {
        if (slot != slots_.end()) declaration->what.var = slot->second.var;
        block.push_back(std::move(statement));
        continue;
      }
      const Declare &array = arrays_.at(slot->second.var);
      if (declared.insert(slot->second.var).second) block.emplace_back(array);
      if (!declaration->value || array.value) continue;
      Node target = *element(slot->second.var, slot->second.subscripts);
      target.type = declaration->value->type;
      block.emplace_back(Assign{make(std::move(target)), declaration->value});
    }
  }

  static bool suits_array(const Family &family) {
    const auto is_plain = [](const Member &member) { return member.name.is_plain(); };
    const auto can_be_assigned = [](const Member &member) {
      const Declaration &what = member.what;
      if (!member.value) return !what.is_pointer;
      const bool needs_cast = what.is_pointer && (member.value->op != Op::Address ||
                                                  member.value->vars[0]->type != what.var->type);
      return what.dimensions.empty() && member.value->op != Op::Tuple && !needs_cast;
    };
    const bool is_of_vectors = family[0].what.var->type >= Type::Vector;
    if (family.size() == 1 || (family[0].what.is_pointer && is_of_vectors) ||
        (!std::ranges::all_of(family, can_be_assigned) &&
         (!family[0].what.dimensions.empty() || !std::ranges::all_of(family, starts_as_zero))))
      return false;
    // The levels of a recursion are stages of one name, and have nothing to do with each other.
    const auto is_of_other_stage = [&](const Member &member) {
      return member.what.var->array != family[0].what.var->array;
    };
    if (places_of(family).empty() && !is_of_vectors &&
        std::ranges::all_of(llvm::drop_begin(family), is_of_other_stage))
      return false;
    if (places_of(family).empty())
      return has_namesakes(family) && (is_of_vectors || family.size() > 2);
    return family.size() >= least_plain_members || !std::ranges::all_of(family, is_plain) ||
           has_namesakes(family);
  }

  static bool has_namesakes(const Family &family) {
    Names names;
    return !std::ranges::all_of(
        family, [&](const Member &member) { return names.insert(member.what.var->name).second; });
  }

  /// Two totals that are both `sum` become `blur_sum` and `edge_sum`.
  bool tell_stages_apart(const Family &family, Names &taken) {
    std::set<std::string> stages;
    for (const Member &member : family) {
      const Var &var = member.what.var;
      const std::optional<ArrayId> array = var->array;
      if (var->name != family[0].what.var->name || !array ||
          var->name.starts_with(program_[*array].name) ||
          !stages.insert(program_[*array].name).second)
        return false;
    }
    if (family.size() == 1) return false;
    for (const Member &member : family) {
      const Var &var = member.what.var;
      rename(var, program_[var->array.value_or(ArrayId())].name + "_" + var->name, taken);
    }
    return true;
  }

  void rename(const Var &var, const std::string &name, Names &taken) {
    if (taken.insert(name).second) slots_[var] = {renamed(var, name)};
  }

  /// A name need not say what all of the family have in common. Those that would still say too
  /// much are counted.
  void shorten_names(const Family &family, Names &taken) {
    if (std::ranges::all_of(family, [](const Member &member) { return member.name.is_plain(); }) &&
        (family.size() < 3 || !has_namesakes(family)))
      return;
    Names axes;
    for (const auto &[axis, seen] : places_of(family)) axes.insert(axis);
    const bool needs_counting = axes.size() > 1 || has_namesakes(family) ||
                                (axes.size() == 1 && !is_direction(*axes.begin()));
    for (const auto &[i, member] : llvm::enumerate(family)) {
      const std::string name = needs_counting ? ordinal(i) + "_" + member.name.with_axes({})
                                              : member.name.with_axes(axes);
      rename(member.what.var,
             taken.contains(name) && name == member.name.stem ? name + "_here" : name, taken);
    }
  }

  void make_array(const Family &family, Names &taken) {
    const auto places = places_of(family);
    std::vector<std::vector<int64_t>> points;
    std::map<std::vector<int64_t>, int64_t> namesakes;
    for (const Member &member : family) {
      std::vector<int64_t> point;
      point.reserve(places.size() + 1);
      for (const auto &[axis, seen] : places)
        point.push_back(std::distance(seen.begin(), seen.find(place_along(member, axis))));
      point.insert(point.begin(), namesakes[point]++);
      points.push_back(std::move(point));
    }
    std::vector<int64_t> extents(places.size() + 1);
    int64_t size = 1;
    for (const auto &[axis, extent] : llvm::enumerate(extents)) {
      for (const std::vector<int64_t> &point : points) extent = std::max(extent, point[axis] + 1);
      size *= extent;
    }
    // Memory has no room for gaps, and registers none for many.
    if (size > std::ssize(family) * (family[0].what.dimensions.empty() ? 3 : 1)) {
      const std::set<std::vector<int64_t>> in_order(points.begin(), points.end());
      for (std::vector<int64_t> &point : points)
        point = {std::distance(in_order.begin(), in_order.find(point))};
      extents = {std::ssize(family)};
    }
    Variable array = *family[0].what.var;
    array.name = family[0].name.with_axes({});
    if (family[0].what.is_pointer || family[0].what.record == "sl_hvx_row") array.name += "s";
    if (taken.contains(array.name) || stages_.contains(array.name)) array.name += "_at";
    taken.insert(array.name);
    for (const Member &member : family) array.range = hull(array.range, member.what.var->range);
    Declare whole{family[0].what, starts_as_zero(family[0]) ? family[0].value : nullptr};
    whole.what.var = std::make_shared<Variable>(std::move(array));
    whole.what.is_writable = whole.what.is_writable || !whole.what.is_pointer;
    Exprs &dimensions = whole.what.is_pointer ? whole.what.pointer_counts : whole.what.dimensions;
    for (const int64_t extent : llvm::reverse(extents)) {
      if (extent > 1) dimensions.insert(dimensions.begin(), integer(extent));
    }
    arrays_.emplace(whole.what.var, whole);
    for (const auto &[member, point] : llvm::zip(family, points)) {
      Slot &slot = slots_[member.what.var] = {whole.what.var};
      for (const auto &[extent, place] : llvm::zip(extents, point)) {
        if (extent > 1) slot.subscripts.push_back(integer(place));
      }
    }
  }

  const Program &program_;
  Names stages_;
  std::set<Var> seen_;
  std::map<Var, Slot> slots_;
  std::map<Var, Declare> arrays_;
};

}  // namespace

void name_families(Module &module, const Target & /*target*/) {
  const FamilyNamer fresh(module.program);
  for (Subroutine &part : module.subroutines) {
    std::vector<Declaration *> parameters;
    llvm::append_range(parameters, llvm::make_pointer_range(part.parameters));
    FamilyNamer(fresh).run(parameters, part.body, {});
  }
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      Names taken;
      std::vector<Declaration *> lines;
      for (KernelParameter &parameter : kernel.parameters) {
        taken.insert(parameter.what.var->name);
        if (parameter.source == KernelParameter::Source::LineBuffer)
          lines.push_back(&parameter.what);
      }
      FamilyNamer(fresh).run(lines, kernel.body, taken);
    }
  }
}

}  // namespace sluice
