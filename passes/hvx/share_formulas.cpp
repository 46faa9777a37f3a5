// Selection spells out each row of a pass, and each part of the lanes. A reader needs only one.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "ir/names.h"
#include "passes/hvx/formula.h"
#include "passes/hvx/passes.h"
#include "passes/roll/placed_name.h"

namespace sluice::hvx {
namespace {

using hvx::Formula;
using hvx::result_of;

constexpr int least_instructions = 3;
constexpr int64_t least_saved_instructions = 8;
constexpr size_t most_inputs = 9;

using Twins = std::vector<Formula>;

bool is_substantial(const Formula &formula) {
  return formula.instructions >= least_instructions && formula.inputs.size() <= most_inputs &&
         std::ssize(formula.inputs) <= formula.instructions;
}

bool is_worth_sharing(const Twins &twins) {
  return is_substantial(twins[0]) &&
         (std::ssize(twins) - 1) * twins[0].instructions >= least_saved_instructions;
}

/// The largest formulas that repeat, in the order of their first results.
std::vector<Twins> find_twins(const hvx::Formulas &formulas) {
  std::set<size_t> results;
  for (const size_t statement : formulas.statements()) {
    if (!formulas.is_private(statement)) results.insert(statement);
  }
  while (true) {
    std::map<std::string, size_t> numbers;
    std::vector<Twins> all;
    for (const size_t result : results) {
      Formula formula = formulas.of(result, results);
      const auto [number, is_new] = numbers.try_emplace(formula.shape, all.size());
      (is_new ? all.emplace_back() : all[number->second]).push_back(std::move(formula));
    }
    // What is a result in one place is one in all, so that their users can be alike too.
    std::set<size_t> more;
    for (const size_t statement : formulas.statements()) {
      if (results.contains(statement)) continue;
      const Formula formula = formulas.of(statement, results);
      if (is_substantial(formula) && numbers.contains(formula.shape)) more.insert(statement);
    }
    std::erase_if(all, [](const Twins &twins) { return !is_worth_sharing(twins); });
    if (more.empty()) {
      // The parts of a formula that does not repeat still may.
      std::set<size_t> alone = results;
      for (const Twins &twins : all) {
        for (const Formula &formula : twins) alone.erase(formula.statements.back());
      }
      for (const size_t statement : formulas.statements()) {
        if (!results.contains(statement) && alone.contains(formulas.user_of(statement)))
          more.insert(statement);
      }
    }
    if (more.empty()) return all;
    results.merge(more);
  }
}

class Sharer {
 public:
  Sharer(Kernel &kernel, Module &module)
      : stages_(stage_names(module.program)),
        subroutines_(module.subroutines),
        earlier_(subroutines_.size()) {
    for_each_block(kernel.body, [&](const Block &block) {
      for (const Statement &statement : block) {
        const auto *declaration = std::get_if<Declare>(&statement);
        if (declaration != nullptr && !declaration->what.record.empty() &&
            declaration->what.dimensions.empty())
          records_[declaration->what.var] = declaration->what.record;
      }
    });
  }

  void share_within(Block &block) {
    const hvx::Formulas formulas(block, records_);
    std::set<size_t> moved;
    for (const Twins &twins : find_twins(formulas)) {
      const Var function = define(twins, formulas, block);
      for (const Formula &formula : twins) {
        Statement &last = block[formula.statements.back()];
        auto *assign = std::get_if<Assign>(&last);
        (assign != nullptr ? assign->value : std::get<Declare>(last).value) =
            call_of(function, values_of(formula.inputs));
        moved.insert(formula.statements.begin(), formula.statements.end() - 1);
      }
    }
    if (subroutines_.size() == earlier_) return;
    Block kept;
    std::set<Var> used;
    for (size_t i = block.size(); i-- > 0;) {
      const auto *declaration = std::get_if<Declare>(&block[i]);
      if (moved.contains(i) || (declaration != nullptr && !used.contains(declaration->what.var) &&
                                formulas.names_a_half(declaration->what.var)))
        continue;
      used.merge(variables_in({block[i]}));
      kept.push_back(std::move(block[i]));
    }
    std::ranges::reverse(kept);
    block = std::move(kept);
  }

 private:
  Var define(const Twins &twins, const hvx::Formulas &formulas, const Block &block) {
    // For each input, each declaration and the result: the variable that each twin has there.
    std::vector<std::vector<Var>> roles(twins[0].inputs.size() + twins[0].statements.size());
    for (const Formula &formula : twins) {
      auto role = roles.begin();
      for (const Var &input : formula.inputs) (role++)->push_back(input);
      for (const size_t own : formula.statements) (role++)->push_back(result_of(block[own]));
    }
    const Expr &result = formulas.value(twins[0].statements.back());
    Subroutine part{.name = make_var(function_name(roles.back()), result->type,
                                     Range::of_type(result->type), roles.back()[0]->array)};
    roles.pop_back();

    std::set<std::string> names{""};
    const bool has_common_names = std::ranges::all_of(
        roles, [&](const auto &role) { return names.insert(common_name(role)).second; });
    std::vector<Var> first;
    Exprs own;
    for (const std::vector<Var> &role : roles) {
      first.push_back(role[0]);
      own.push_back(value_of(make_var(has_common_names ? common_name(role) : role[0]->name,
                                      role[0]->type, role[0]->range, role[0]->array)));
    }
    const auto renamed = [&](const Var &var) {
      return substitute(value_of(var), first, own)->vars[0];
    };
    for (const Var &input : twins[0].inputs)
      part.parameters.push_back(
          {.var = renamed(input), .record = records_.contains(input) ? records_.at(input) : ""});
    for (const size_t i : std::set(twins[0].statements.begin(), twins[0].statements.end() - 1))
      declare(part.body, renamed(result_of(block[i])), substitute(formulas.value(i), first, own));
    part.body.emplace_back(Return{substitute(result, first, own)});
    return subroutines_.emplace_back(std::move(part)).name;
  }

  [[nodiscard]] std::string function_name(const std::vector<Var> &results) const {
    const std::string common = common_name(results);
    const Variable result{.name = common.empty() ? results[0]->name : common, .type = Type::Vector};
    const std::string name = placed_name(result, stages_).with_axes({});
    llvm::StringRef stem = name;
    stem.consume_back("_out");
    return stem.str() + "_of";
  }

  std::set<std::string> stages_;
  std::vector<Subroutine> &subroutines_;
  /// How many of those are for other kernels.
  size_t earlier_;
  std::map<Var, std::string_view> records_;
};

}  // namespace

void share_formulas(Module &module, const Target &target) {
  if (target.id != Target::Id::Hvx) return;
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      Sharer sharer(kernel, module);
      for_each_block(kernel.body, [&](Block &block) { sharer.share_within(block); });
    }
  }
}

}  // namespace sluice::hvx
