#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <map>

#include "passes/roll/changes.h"
#include "passes/roll/passes.h"
#include "passes/roll/row_places.h"

namespace sluice {
namespace {

/// Reads of one row that follow each other, and are worth a pointer.
constexpr int least_reads = 3;

class RowNamer {
 public:
  explicit RowNamer(RowPlaces places) : places_(std::move(places)) {}

  void run(Block &block) {
    std::vector<std::pair<Expr, Var>> pointers;
    for (Statement &statement : std::exchange(block, {})) {
      Block own{std::move(statement)};
      for (const Expr &row : rows_to_name(own)) {
        auto known = std::ranges::find_if(pointers,
                                          [&](const auto &each) { return equal(each.first, row); });
        if (known == pointers.end())
          known = pointers.insert(known, {row, declare_pointer(row, block)});
        rewrite_nodes(own, [&](const Expr &e) {
          const RowPlace place = places_.of(e);
          return place.row && equal(place.row, row) ? element(known->second, {place.column}) : e;
        });
      }
      const Changes changes(own);
      std::erase_if(pointers, [&](const auto &each) { return changes.affect(each.first); });
      run_within(block.emplace_back(std::move(own[0])), block);
    }
  }

 private:
  void run_within(Statement &statement, const Block &before) {
    const llvm::SaveAndRestore outer(names_);
    const bool is_compound =
        std::holds_alternative<For>(statement) || std::holds_alternative<If>(statement);
    if (!is_compound) return;
    for (const Statement &earlier : before) {
      const auto *declaration = std::get_if<Declare>(&earlier);
      if (declaration != nullptr && declaration->what.is_pointer)
        names_.insert(declaration->what.var->name);
    }
    if (auto *loop = std::get_if<For>(&statement)) return run(loop->body);
    run(std::get<If>(statement).then);
    run(std::get<If>(statement).otherwise);
  }

  /// Counts the reads that `e` is sure to make. A row that is not read may be outside its array.
  void count_reads(const Expr &e, int each, std::vector<std::pair<Expr, int>> &counts) const {
    if (const Expr row = places_.of(e).row) {
      auto known =
          std::ranges::find_if(counts, [&](const auto &other) { return equal(other.first, row); });
      if (known == counts.end()) known = counts.insert(known, {row, 0});
      known->second += each;
    }
    for (const Expr &arg : std::span(e->args).first(e->guards ? 1 : e->args.size()))
      count_reads(arg, each, counts);
  }

  void count_reads(const Block &block, int each, std::vector<std::pair<Expr, int>> &counts) const {
    for (const Statement &statement : block) {
      if (const auto *loop = std::get_if<For>(&statement)) {
        if (loop->var->is_counter && loop->start->op == Op::Constant &&
            as_integer(loop->end) > as_integer(loop->start))
          count_reads(loop->body, least_reads, counts);
      } else if (const auto *assign = std::get_if<Assign>(&statement)) {
        count_reads(assign->value, each, counts);
      } else if (const auto *declaration = std::get_if<Declare>(&statement);
                 declaration != nullptr && declaration->value) {
        count_reads(declaration->value, each, counts);
      }
    }
  }

  /// Those that can be found before `statement`, and that it reads often.
  [[nodiscard]] Exprs rows_to_name(const Block &statement) const {
    std::vector<std::pair<Expr, int>> counts;
    count_reads(statement, 1, counts);
    if (counts.empty()) return {};
    const std::set<Var> own = declared_in(statement);
    const Changes changes(statement);
    Exprs rows;
    for (const auto &[row, count] : counts) {
      const auto is_own = [&](const Expr &e) {
        return !e->vars.empty() && own.contains(e->vars[0]);
      };
      if (count >= least_reads && !contains(row, is_own) && !changes.affect(row) &&
          !changes.affect(element(row->vars[0], row->args)))
        rows.push_back(row);
    }
    // Several rows of one array would need their distances in their names.
    std::map<Var, int> of_array;
    for (const Expr &row : rows) of_array[row->vars[0]]++;
    std::erase_if(rows, [&](const Expr &row) { return of_array[row->vars[0]] > 1; });
    return rows;
  }

  Var declare_pointer(const Expr &row, Block &block) const {
    // The point's own row may have a pointer too.
    Declaration what = places_.pointer_to(row, "_row", "_line");
    if (names_.contains(what.var->name))
      what = places_.pointer_to(row, "_window_row", "_window_line");
    block.emplace_back(Declare{what, row});
    return what.var;
  }

  RowPlaces places_;
  /// Those of the pointers around.
  std::set<std::string> names_;
};

}  // namespace

void name_rows(Module &module, const Target &target) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) RowNamer(RowPlaces(kernel, target)).run(kernel.body);
  }
}

}  // namespace sluice
