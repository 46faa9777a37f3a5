#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <map>

#include "ir/linear.h"
#include "passes/roll/changes.h"
#include "passes/roll/passes.h"

namespace sluice {
namespace {

/// Reads of one row that follow each other, and are worth a pointer.
constexpr int least_reads = 3;

/// An element of memory, as the start of its row and its column.
struct Place {
  Expr row;
  Expr column;
};

/// What is declared or counted in `block`, at any depth.
std::set<Var> declared_in(Block block) {
  std::set<Var> vars;
  for_each_block(block, [&](const Block &inner) {
    for (const Statement &statement : inner) {
      if (const auto *loop = std::get_if<For>(&statement)) vars.insert(loop->var);
      if (const auto *declaration = std::get_if<Declare>(&statement))
        vars.insert(declaration->what.var);
    }
  });
  return vars;
}

class RowNamer {
 public:
  RowNamer(const Kernel &kernel, const Target &target) : target_(target) {
    for (const KernelParameter &parameter : kernel.parameters) note(parameter.what);
    for (const KernelParameter &parameter : kernel.parameters) {
      if (parameter.source == KernelParameter::Source::Stride && !parameter.packed_stride)
        strides_.insert(parameter.what.var);
    }
  }

  void run(Block &block) {
    std::vector<std::pair<Expr, Var>> pointers;
    for (Statement &statement : std::exchange(block, {})) {
      if (const auto *declaration = std::get_if<Declare>(&statement)) note(declaration->what);
      Block own{std::move(statement)};
      for (const Expr &row : rows_to_name(own)) {
        auto known = std::ranges::find_if(pointers,
                                          [&](const auto &each) { return equal(each.first, row); });
        if (known == pointers.end())
          known = pointers.insert(known, {row, declare_pointer(row, block)});
        rewrite_nodes(own, [&](const Expr &e) {
          const Place place = place_of(e);
          return place.row && equal(place.row, row) ? element(known->second, {place.column}) : e;
        });
      }
      const Changes changes(own);
      std::erase_if(pointers, [&](const auto &each) { return changes.affect(each.first); });
      run_within(block.emplace_back(std::move(own[0])), block);
    }
  }

 private:
  static bool is_line(const Expr &row) { return row->vars[0]->name.ends_with("_lines"); }

  static std::string stem_of(const Expr &row) {
    llvm::StringRef stem = row->vars[0]->name;
    if (!stem.consume_back("_lines")) stem.consume_back("_row");
    return stem.str();
  }

  [[nodiscard]] Declaration pointer_to(const Expr &row) const {
    const Declaration &whole = memory_.at(row->vars[0]);
    return {.var = whole.var, .is_pointer = true, .space = whole.space};
  }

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

  void note(const Declaration &what) {
    const bool has_lines = !target_.is_gpu && what.dimensions.size() >= (what.is_pointer ? 1U : 2U);
    if ((what.is_pointer && what.dimensions.empty() && what.pointer_counts.empty()) || has_lines)
      memory_[what.var] = what;
  }

  [[nodiscard]] bool has_stride(const Expr &e) const {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && strides_.contains(node->vars[0]);
    });
  }

  [[nodiscard]] Place place_of(const Expr &e) const {
    if (e->op != Op::Element || !memory_.contains(e->vars[0])) return {};
    if (e->args.size() > 1) {
      Exprs row = e->args;
      row.back() = integer(0);
      return {address(e->vars[0], row), e->args.back()};
    }
    // Rows come first in an offset, and each term is an operand of its own.
    Exprs columns;
    Expr row = e->args[0];
    for (; row->op == Op::Add && has_stride(row) && !has_stride(row->args[1]);
         row = Expr(row->args[0]))
      columns.insert(columns.begin(), row->args[1]);
    if (columns.empty()) return {};
    Expr column = columns[0];
    for (const Expr &more : llvm::drop_begin(columns)) column = make_exact(Op::Add, {column, more});
    const bool is_widened = column->op == Op::Cast && column->args[0]->type == Type::I32;
    return {address(e->vars[0], {row}), is_widened ? column->args[0] : column};
  }

  /// Counts the reads that `e` is sure to make. A row that is not read may be outside its array.
  void count_reads(const Expr &e, int each, std::vector<std::pair<Expr, int>> &counts) const {
    if (const Expr row = place_of(e).row) {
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
    const std::string word = is_line(row) ? "_line" : "_row";
    Declaration what = pointer_to(row);
    what.var = renamed(
        what.var, stem_of(row) + (names_.contains(stem_of(row) + word) ? "_window" : "") + word);
    block.emplace_back(Declare{what, row});
    return what.var;
  }

  const Target &target_;
  std::map<Var, Declaration> memory_;
  std::set<Var> strides_;
  /// Those of the pointers around.
  std::set<std::string> names_;
};

}  // namespace

void name_rows(Module &module, const Target &target) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) RowNamer(kernel, target).run(kernel.body);
  }
}

}  // namespace sluice
