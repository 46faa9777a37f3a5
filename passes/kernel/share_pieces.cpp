// Steps that compute alike, and the values of one stage at many points, are each one function.
#include <llvm/ADT/STLExtras.h>

#include <list>

#include "passes/kernel/outliner.h"
#include "passes/kernel/passes.h"
#include "passes/kernel/roles.h"
#include "passes/kernel/unifier.h"

namespace sluice {
namespace {

/// A function takes some lines of its own, and each call one or two. A line holds a dozen nodes.
constexpr int64_t least_saved_nodes = 60;
constexpr int64_t least_step_nodes = 40;
constexpr int64_t least_value_nodes = 24;

using Visible = std::map<Var, Declaration>;

struct Candidate {
  Piece piece;
  /// Only those with the same key can be alike.
  std::string key;
  /// Puts a call in its place.
  std::function<void(const Expr &)> replace;
  std::optional<ArrayId> stage;
};

using Family = std::vector<const Candidate *>;

std::optional<Outlined> outline_family(const Module &module, const Family &family) {
  return outline(module, each_of(family, [](const Candidate *each) { return &each->piece; }));
}

/// `name_for` gives the function's name, from its first candidate.
void share(Module &module, const std::list<Candidate> &candidates,
           llvm::function_ref<Variable(const Candidate &, const Outlined &)> name_for) {
  std::vector<Family> families;
  for (const Candidate &candidate : candidates) {
    const auto family = std::ranges::find_if(families, [&](const Family &each) {
      if (each[0]->key != candidate.key) return false;
      // The last stands for the others, which would take too long to try each time.
      return outline_family(module, {each[0], each.back(), &candidate}).has_value();
    });
    (family != families.end() ? *family : families.emplace_back()).push_back(&candidate);
  }
  for (const Family &family : families) {
    std::optional<Outlined> outlined =
        family.size() > 1 ? outline_family(module, family) : std::nullopt;
    if (!outlined) continue;
    int64_t saved = -size_of(outlined->function.body);
    for (const auto &[each, arguments] : llvm::zip(family, outlined->arguments))
      saved += size_of(each->piece.code) - size_of({Evaluate{tuple(arguments)}});
    if (saved < least_saved_nodes) continue;
    outlined->function.name = std::make_shared<Variable>(name_for(*family[0], *outlined));
    for (const auto &[each, arguments] : llvm::zip(family, outlined->arguments))
      each->replace(call_of(outlined->function.name, arguments));
    module.subroutines.push_back(std::move(outlined->function));
  }
}

/// Host code has no subroutines.
void for_each_device_statement(Module &module,
                               const std::function<bool(Statement &, const Visible &)> &visitor) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      if (!lowered.plan.groups[kernel.group].is_on_host) for_each_statement(kernel, visitor);
    }
  }
}

/// The kinds of its statements, at any depth.
std::string outline_of(Block code) {
  std::string key;
  for_each_block(code, [&](const Block &block) {
    for (const Statement &statement : block) key += static_cast<char>('a' + statement.index());
    key += ' ';
  });
  return key;
}

/// The stage of the last array that the code stores to.
std::optional<ArrayId> stage_stored_in(Block code) {
  std::optional<ArrayId> stage;
  for_each_block(code, [&](const Block &block) {
    for (const Statement &statement : block) {
      const auto *assign = std::get_if<Assign>(&statement);
      if (assign != nullptr && assign->target->op == Op::Element)
        stage = assign->target->vars[0]->array;
    }
  });
  return stage;
}

/// Whether it only copies within one tile, at indices that a border has moved.
bool fills_border(const Subroutine &function) {
  bool has_border = false;
  visit_nodes(function.body,
              [&](const Expr &e) { has_border = has_border || is_index_remap(e->op); });
  return has_border &&
         std::ranges::count(function.parameters, true, &Declaration::is_pointer) == 1 &&
         function.parameters[0].space == Space::Shared;
}

std::string comment_for(const std::vector<std::string> &stages) {
  std::vector<std::string> names;
  for (const std::string &stage : stages) {
    if (!llvm::is_contained(names, stage)) names.push_back(stage);
  }
  if (names.size() < 2) return "Several steps compute this alike.";
  return names.size() == 2
             ? names[0] + " and " + names[1] + " are computed alike."
             : "The stages from " + names.front() + " to " + names.back() + " are computed alike.";
}

/// The body of a loop or a branch that may be a step, or null.
Block *body_of(Statement &statement) {
  auto *loop = std::get_if<For>(&statement);
  if (loop != nullptr)
    return loop->hint == For::Hint::None || loop->hint == For::Hint::InOrder ? &loop->body
                                                                             : nullptr;
  auto *branch = std::get_if<If>(&statement);
  return branch != nullptr && branch->otherwise.empty() && !branch->function ? &branch->then
                                                                             : nullptr;
}

/// Calls `visitor` on the bodies that have `depth` others around them. Returns whether there are
/// any.
bool for_each_body_at(Module &module, int depth,
                      const std::function<void(Block &, const Visible &)> &visitor) {
  std::map<const Statement *, int> depths;
  bool has_any = false;
  for_each_device_statement(module, [&](Statement &statement, const Visible &visible) {
    Block *body = body_of(statement);
    if (body == nullptr) return false;
    const int own = depths[&statement];
    for (const Statement &inner : *body) depths[&inner] = own + 1;
    if (own < depth) return true;
    has_any = true;
    visitor(*body, visible);
    return false;
  });
  return has_any;
}

}  // namespace

void share_steps(Module &module, const Target & /*target*/) {
  // Outer bodies go first, and those that stay are then looked into.
  for (int depth = 0;; depth++) {
    std::list<Candidate> candidates;
    const auto add = [&](Block &body, const Visible &visible) {
      const Piece piece{body, visible};
      if (size_of(body) < least_step_nodes || !stands_alone(piece)) return;
      candidates.push_back({piece, outline_of(body),
                            [&body](const Expr &call) { body = {Evaluate{call}}; },
                            stage_stored_in(body)});
    };
    if (!for_each_body_at(module, depth, add)) return;
    share(module, candidates, [&](const Candidate &first, const Outlined &outlined) {
      if (fills_border(outlined.function))
        return Variable{.name = "fill_border",
                        .type = Type::Void,
                        .range = {},
                        .array = first.stage,
                        .comment = {"Gives the points of a tile that are outside its stage the "
                                    "values that the border says."}};
      const std::string stem = outlined.results.empty() ? "step" : shared_stem(outlined.results);
      return Variable{.name = "compute_" + stem,
                      .type = Type::Void,
                      .range = {},
                      .array = first.stage,
                      .comment = {comment_for(outlined.results)}};
    });
  }
}

void share_values(Module &module, const Target & /*target*/) {
  std::list<Candidate> candidates;
  for_each_device_statement(module, [&](Statement &statement, const Visible &visible) {
    auto *declaration = std::get_if<Declare>(&statement);
    if (declaration == nullptr) return true;
    const Var &var = declaration->what.var;
    if (!declaration->value || declaration->what.is_pointer || !var->array ||
        var->type >= Type::Vector)
      return true;
    const Piece piece{{Return{declaration->value}}, visible};
    if (size_of(piece.code) >= least_value_nodes && stands_alone(piece))
      candidates.push_back({piece, module.program[*var->array].name,
                            [declaration](const Expr &call) { declaration->value = call; },
                            var->array});
    return true;
  });
  share(module, candidates, [&](const Candidate &first, const Outlined &) {
    return Variable{.name = first.key + "_of",
                    .type = std::get<Return>(first.piece.code[0]).value->type,
                    .array = first.stage};
  });
}

}  // namespace sluice
