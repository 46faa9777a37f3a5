#include "passes/hvx/formula.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace sluice::hvx {
namespace {

bool is_half(const Expr &e) { return e->name == "Q6_V_lo_W" || e->name == "Q6_V_hi_W"; }

bool is_vector(Type type) {
  return type == Type::Vector || type == Type::VectorPair || type == Type::VectorMask;
}

bool reads_no_memory(const Expr &e, const std::map<Var, std::string_view> &records) {
  constexpr std::array loads{"sl_hvx_at",           "sl_hvx_ahead",   "sl_hvx_unaligned_at",
                             "sl_hvx_pixels_at",    "sl_hvx_load",    "sl_hvx_every_nth",
                             "sl_hvx_load_clamped", "sl_hvx_entries", "sl_hvx_pick_entries",
                             "sl_hvx_look_up",      "sl_hvx_gather",  "sl_hvx_resample",
                             "sl_hvx_slide"};
  if (e->op == Op::Member)
    return is_vector(e->type) &&
           (e->args[0]->op == Op::Variable
                ? records.contains(e->args[0]->vars[0])
                : e->args[0]->op == Op::Intrinsic && reads_no_memory(e->args[0], records));
  const bool is_instruction = e->op == Op::Intrinsic &&
                              (e->name.starts_with("Q6_") || (e->name.starts_with("sl_hvx_") &&
                                                              !llvm::is_contained(loads, e->name)));
  return (is_instruction || e->op == Op::Variable || e->op == Op::Constant || e->op == Op::Cast) &&
         std::ranges::all_of(e->args,
                             [&](const Expr &arg) { return reads_no_memory(arg, records); });
}

const Declare *as_constant(const Statement &statement) {
  const auto *declaration = std::get_if<Declare>(&statement);
  return declaration != nullptr && !declaration->what.is_writable && !declaration->what.is_pointer
             ? declaration
             : nullptr;
}

/// Whether a computation on registers can move down past it, and stay under its own comment.
bool lets_values_pass(const Statement &statement) {
  const auto *assign = std::get_if<Assign>(&statement);
  return assign != nullptr ? assign->target->op == Op::Element
                           : std::holds_alternative<Declare>(statement);
}

}  // namespace

const Var &result_of(const Statement &statement) {
  const auto *assign = std::get_if<Assign>(&statement);
  return assign != nullptr ? assign->target->vars.at(0) : std::get<Declare>(statement).what.var;
}

Formulas::Formulas(const Block &block, const std::map<Var, std::string_view> &records)
    : block_(block) {
  find_values(records);
  find_users();
}

void Formulas::find_values(const std::map<Var, std::string_view> &records) {
  for (const auto &[i, statement] : llvm::enumerate(block_)) {
    const Declare *constant = as_constant(statement);
    const auto *assign = std::get_if<Assign>(&statement);
    Expr value = constant != nullptr ? constant->value
                 : assign != nullptr ? assign->value
                                     : nullptr;
    if (!value || !is_vector(value->type) || !reads_no_memory(value, records)) continue;
    const bool is_commented = i > 0 && std::holds_alternative<Remark>(block_[i - 1]);
    if (constant != nullptr && !is_commented && is_half(value) &&
        value->args[0]->op == Op::Variable && places_.contains(value->args[0]->vars[0])) {
      halves_[constant->what.var] = value;
      continue;
    }
    statements_.push_back(i);
    values_[i] = rewrite(value, [&](const Expr &e) {
      return e->op == Op::Variable && names_a_half(e->vars[0]) ? halves_.at(e->vars[0]) : e;
    });
    if (constant != nullptr) places_[constant->what.var] = i;
  }
}

void Formulas::find_users() {
  std::map<size_t, std::set<size_t>> all;
  std::vector<int> paragraphs;
  int paragraph = 0;
  for (size_t i = 0; i < block_.size(); i++) {
    const Statement &statement = block_[i];
    paragraphs.push_back(paragraph);
    if (!lets_values_pass(statement)) paragraph++;
    if (as_constant(statement) != nullptr && names_a_half(result_of(statement))) continue;
    visit_expressions({statement}, [&](const Expr &root) {
      for_each_node(root, [&](const Expr &e) {
        if (e->op != Op::Variable) return;
        const Var &var = (names_a_half(e->vars[0]) ? halves_.at(e->vars[0])->args[0] : e)->vars[0];
        if (places_.contains(var)) all[places_.at(var)].insert(i);
      });
    });
  }
  for (const auto &[place, users] : all) {
    const size_t user = *users.begin();
    if (users.size() == 1 && values_.contains(user) && paragraphs[user] == paragraphs[place])
      users_[place] = user;
  }
}

Formula Formulas::of(size_t statement, const std::set<size_t> &results) const {
  Formula formula{.shape =
                      llvm::StringRef(result_of(block_[statement])->name).split('_').first.str()};
  std::map<Var, size_t> numbers;
  const std::function<void(size_t)> add = [&](size_t own) {
    for_each_node(value(own), [&](const Expr &e) {
      formula.shape += fmt::format(" {} {} {} {} {:a}", static_cast<int>(e->op), name_of(e->type),
                                   e->name, e->value.integer, e->value.real);
      if (e->op == Op::Intrinsic && is_vector(e->type) && !is_half(e)) formula.instructions++;
      if (e->op != Op::Variable) return;
      const Var &var = e->vars[0];
      const auto [number, is_new] = numbers.try_emplace(var, numbers.size());
      formula.shape += fmt::format(" #{}", number->second);
      if (!is_new) return;
      const auto place = places_.find(var);
      if (place == places_.end() || !is_private(place->second) || results.contains(place->second))
        return formula.inputs.push_back(var);
      formula.shape += " =";
      add(place->second);
    });
    formula.statements.push_back(own);
  };
  add(statement);
  return formula;
}

}  // namespace sluice::hvx
