#include "passes/cpu/column_tables.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/work.h"
#include "passes/cpu/looked_up_rows.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

class ColumnTabler {
 public:
  ColumnTabler(KernelBuilder &builder, For &loop, Block &before)
      : builder_(builder),
        loop_(loop),
        before_(before),
        fill_(counted_loop(loop.var, loop.start, loop.end, {})) {
    fixed_.insert(loop.var);
    for (const KernelParameter &parameter : builder.kernel().parameters) {
      if (!parameter.what.is_writable) fixed_.insert(parameter.what.var);
    }
  }

  /// Returns what takes the loop's place.
  Statement run() {
    for (Statement &statement : loop_.body) {
      auto *declaration = std::get_if<Declare>(&statement);
      if (auto *assign = std::get_if<Assign>(&statement)) assign->value = tabled(assign->value);
      if (declaration == nullptr || !declaration->value || declaration->what.is_writable) continue;
      if (is_same_in_every_row(declaration->value) && !declaration->what.is_pointer) {
        fixed_.insert(declaration->what.var);
        definitions_[declaration->what.var] = declaration->value;
        fill_.body.push_back(statement);
      } else {
        declaration->value = tabled(declaration->value);
      }
    }
    if (tables_.empty()) return loop_;
    before_.emplace_back(Remark{{}, "These are the same in every row."});
    std::vector<Var> tables;
    int64_t bytes = 0;
    for (const Var &table : llvm::make_second_range(tables_)) {
      before_.emplace_back(Declare{
          {.var = table, .dimensions = {builder_.tile_extent(Role::Column)}, .is_writable = true}});
      tables.push_back(table);
      bytes += builder_.group().tile_width() * bytes_of(table->type);
    }
    before_.emplace_back(std::move(fill_));
    builder_.kernel().description += fmt::format(" Its tables of columns take {} bytes.", bytes);
    return with_rows_combined(builder_, loop_, tables, place(), before_);
  }

 private:
  [[nodiscard]] bool is_same_in_every_row(const Expr &e) const {
    return !contains(e, [&](const Expr &node) {
      const bool names = node->op == Op::Variable || node->op == Op::Element;
      return node->op == Op::Address || (names && !fixed_.contains(node->vars[0]));
    });
  }

  /// With the work of the constants that it names.
  [[nodiscard]] double work_behind(const Expr &e) const {
    double work = work_of(builder_.program(), e);
    for_each_node(e, [&](const Expr &node) {
      if (node->op == Op::Variable && definitions_.contains(node->vars[0]))
        work += work_of(builder_.program(), definitions_.at(node->vars[0]));
    });
    return work;
  }

  /// The first constant of the loop in `e`, or else its counter. Null if it has neither.
  [[nodiscard]] Var subject_of(const Expr &e) const {
    Var subject;
    for_each_node(e, [&](const Expr &node) {
      if (!subject && node->op == Op::Variable && definitions_.contains(node->vars[0]))
        subject = node->vars[0];
    });
    return subject || !uses(e, loop_.var) ? subject : loop_.var;
  }

  [[nodiscard]] Expr place() const {
    return make_exact(Op::Sub, {value_of(loop_.var), loop_.start});
  }
  [[nodiscard]] Expr entry_of(const Var &table) const { return element(table, {place()}); }

  Expr tabled(const Expr &e) {
    for (const auto &[value, table] : tables_) {
      if (equal(value, e)) return entry_of(table);
    }
    const Var subject = is_same_in_every_row(e) ? subject_of(e) : nullptr;
    if (subject && e->op != Op::Element && e->type != Type::Bool &&
        tables_.size() < most_column_tables && work_behind(e) >= least_tabled_work) {
      const std::string name = subject == loop_.var ? "term" : subject->name;
      const Var table =
          Ranges(builder_.program()).variable_for(name + "_by_column", e, subject->array);
      fill_.body.emplace_back(Assign{entry_of(table), e});
      return entry_of(tables_.emplace_back(e, table).second);
    }
    Exprs args = e->args;
    for (Expr &arg : std::span(args).first(e->guards ? 1 : args.size())) arg = tabled(arg);
    return with_args(e, std::move(args));
  }

  KernelBuilder &builder_;
  For &loop_;
  Block &before_;
  For fill_;
  /// What no row changes.
  std::set<Var> fixed_;
  std::map<Var, Expr> definitions_;
  std::vector<std::pair<Expr, Var>> tables_;
};

}  // namespace

Block take_column_tables(KernelBuilder &builder, For &rows) {
  Block before;
  const std::function<void(Block &)> search = [&](Block &block) {
    for (Statement &statement : block) {
      auto *scope = std::get_if<If>(&statement);
      if (scope != nullptr && !scope->condition) search(scope->then);
      auto *loop = std::get_if<For>(&statement);
      if (loop == nullptr) continue;
      if (fixed_rounds(*loop).value_or(0) > 0) search(loop->body);
      if (loop->hint == For::Hint::LooksUp && before.empty() &&
          equal(loop->end, builder.tile_end(Role::Column)) &&
          equal(loop->start, builder.tile_start(Role::Column)))
        statement = ColumnTabler(builder, *loop, before).run();
    }
  };
  search(rows.body);
  return before;
}

}  // namespace sluice::cpu
