#include "passes/kernel/roles.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"

namespace sluice {

std::string stage_in_name(const Program &program, const Var &var) {
  llvm::StringRef stem = var->name;
  while (stem.contains('_') && std::ranges::count(program.arrays, stem, &Array::name) == 0)
    stem = stem.rsplit('_').first;
  return stem.str();
}

std::string shared_stem(const std::vector<std::string> &stages) {
  if (llvm::all_equal(stages)) return stages[0];
  const auto stem_of = [](llvm::StringRef name) {
    return name.rtrim("0123456789").rtrim('_').str();
  };
  std::vector<std::string> stems;
  for (const std::string &stage : stages) {
    if (llvm::is_contained(stems, stem_of(stage))) return stem_of(stage);
    stems.push_back(stem_of(stage));
  }
  return stages.front() + (stages.size() == 2 ? "_or_" : "_to_") + stages.back();
}

void Roles::add(const std::vector<std::string> &stages, bool is_written) {
  if (llvm::all_equal(stages) || roles_.contains(stages[0])) return;
  const std::string role = is_written ? "dst" : "src";
  for (const std::string &name : {role, "other_" + role}) {
    if (!llvm::is_contained(llvm::make_second_range(roles_), name))
      return void(roles_[stages[0]] = name);
  }
}

std::string Roles::renamed(const std::string &text) const { return with_names(text, roles_); }

}  // namespace sluice
