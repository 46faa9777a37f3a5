// Subroutines that differ only in their names, such as those for a chain's stages, are one.
#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"
#include "passes/kernel/passes.h"
#include "passes/kernel/roles.h"
#include "passes/kernel/unifier.h"

namespace sluice {
namespace {

using Copies = std::vector<const Subroutine *>;

std::optional<Subroutine> unified(const Program &program, const Copies &copies) {
  if (!llvm::all_equal(each_of(copies, [](const Subroutine *part) {
        return std::tuple(part->parameters.size(), part->body.size(), part->name->type);
      })))
    return std::nullopt;
  const auto stages =
      each_of(copies, [&](const Subroutine *part) { return stage_in_name(program, part->name); });
  Roles roles;
  roles.add(stages, true);
  for (const auto &[i, what] : llvm::enumerate(copies[0]->parameters)) {
    if (!what.is_pointer && what.record.empty()) continue;
    roles.add(each_of(copies,
                      [&, place = i](const Subroutine *part) {
                        return stage_in_name(program, part->parameters[place].var);
                      }),
              what.is_writable);
  }
  Unifier unifier(std::vector<std::set<Var>>(copies.size()),
                  [&](const std::string &text) { return roles.renamed(text); });
  Subroutine shared = *copies[0];
  for (const auto &[i, what] : llvm::enumerate(shared.parameters)) {
    if (!unifier.declaration(
            each_of(copies,
                    [place = i](const Subroutine *part) { return part->parameters[place]; }),
            what))
      return std::nullopt;
  }
  if (!unifier.block(each_of(copies, [](const Subroutine *part) { return &part->body; }),
                     shared.body))
    return std::nullopt;
  Variable name = *unifier.bind(each_of(copies, &Subroutine::name));
  name.name = shared_stem(stages) + shared.name->name.substr(stages[0].size());
  shared.name = std::make_shared<Variable>(std::move(name));
  return shared;
}

/// Returns whether there were any to share.
bool share_once(Module &module) {
  std::vector<Copies> families;
  for (const Subroutine &part : module.subroutines) {
    const auto family = std::ranges::find_if(families, [&](const Copies &each) {
      return unified(module.program, {each[0], &part}).has_value();
    });
    (family != families.end() ? *family : families.emplace_back()).push_back(&part);
  }
  std::vector<Subroutine> kept;
  std::map<Var, Var> replacements;
  for (const Copies &family : families) {
    kept.push_back(family.size() == 1 ? *family[0]
                                      : unified(module.program, family).value_or(*family[0]));
    for (const Subroutine *part : family) replacements[part->name] = kept.back().name;
  }
  if (kept.size() == module.subroutines.size()) return false;
  module.subroutines = std::move(kept);
  for_each_body(module, [&](Block &body) {
    rewrite_nodes(body, [&](const Expr &e) {
      return e->op == Op::Intrinsic && !e->vars.empty()
                 ? call_of(replacements.at(e->vars[0]), e->args)
                 : e;
    });
  });
  return true;
}

/// Those of one name say their type, as `block_max_f32` does, or else are counted.
void tell_apart(Module &module) {
  std::map<std::string, std::multiset<Type>> types;
  const auto type_of = [](const Subroutine &part) {
    return part.parameters.empty() ? Type::Void : part.parameters[0].var->type;
  };
  for (const Subroutine &part : module.subroutines) types[part.name->name].insert(type_of(part));
  std::map<std::string, size_t> taken;
  for (Subroutine &part : module.subroutines) {
    Variable name = *part.name;
    if (types[name.name].count(type_of(part)) < types[name.name].size() &&
        type_of(part) < Type::Vector)
      name.name += "_" + std::string(name_of(type_of(part)));
    if (const size_t earlier = taken[name.name]++; earlier > 0)
      name.name.insert(0, ordinal(earlier) + "_");
    if (name.name == part.name->name) continue;
    const Var old = std::exchange(part.name, std::make_shared<Variable>(std::move(name)));
    for_each_body(module, [&](Block &body) {
      rewrite_nodes(body, [&](const Expr &e) {
        return e->op == Op::Intrinsic && e->vars == std::vector{old} ? call_of(part.name, e->args)
                                                                     : e;
      });
    });
  }
}

}  // namespace

void share_subroutines(Module &module, const Target & /*target*/) {
  // Two may be alike only once those that they call are one.
  while (share_once(module)) {
  }
  tell_apart(module);
}

}  // namespace sluice
