// An index that a border brings inside its array is worked out once, however many reads use it.
#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/kernel/passes.h"

namespace sluice {
namespace {

constexpr int most_factor = 16;

/// Such as `clamped_x_minus2` or `clamped_2y`.
std::string name_for(Op border, const Linear &position) {
  std::string name = border == Op::ClampIndex    ? "clamped"
                     : border == Op::MirrorIndex ? "mirrored"
                     : border == Op::WrapIndex   ? "wrapped"
                                                 : "reflected";
  for (const Linear::Term &term : position.terms) {
    // Within a loop over a window, there is one such index for each axis.
    if (term.atom->vars[0]->is_counter && &term != position.terms.data()) return name;
    name += "_" + (term.factor == 1 ? "" : std::to_string(static_cast<int>(term.factor))) +
            term.atom->vars[0]->name;
  }
  const auto distance = static_cast<int64_t>(position.constant);
  if (distance == 0) return name;
  return name + (distance < 0 ? "_minus" : "_plus") + std::to_string(std::abs(distance));
}

class IndexNamer {
 public:
  explicit IndexNamer(const Program &program) : ranges_(program) {}

  /// Outer blocks come first. One border may apply to what another gave, which needs a name first.
  void run(Block &block) {
    for (size_t before = 0; before != block.size();) {
      before = block.size();
      name_innermost(block);
    }
  }

 private:
  void name_innermost(Block &block) {
    Exprs seen;
    std::vector<size_t> first_users;
    Exprs repeated;
    for (const auto &[place, statement] : llvm::enumerate(block)) {
      for (const Expr &index : indices_in(statement)) {
        const size_t known = seen.size();
        add_unique(seen, index);
        if (seen.size() == known) add_unique(repeated, index);
        first_users.resize(seen.size(), place);
      }
    }
    for (size_t i = seen.size(); i-- > 0;) {
      const auto is_it = [&](const Expr &e) { return equal(e, seen[i]); };
      if (std::ranges::none_of(repeated, is_it)) continue;
      const Linear position = interior_position(seen[i]);
      const Var var = ranges_.variable_for(name_for(seen[i]->op, position), seen[i]);
      interior_positions_[var] = position;
      for (Statement &statement : llvm::drop_begin(block, first_users[i])) {
        if (Expr *value = value_in(statement))
          *value = rewrite(*value, [&](const Expr &e) { return is_it(e) ? value_of(var) : e; });
      }
      block.insert(block.begin() + static_cast<ptrdiff_t>(first_users[i]), Declare{{var}, seen[i]});
    }
  }

  /// What the index equals where no border moves it.
  [[nodiscard]] Linear interior_position(const Expr &index) const {
    const Linear own = linearize(index->args[0]);
    Linear position = Linear::of(own.constant);
    for (const Linear::Term &term : own.terms) {
      const auto inner = interior_positions_.find(term.atom->vars[0]);
      position =
          position + (inner != interior_positions_.end() ? inner->second : Linear::of(term.atom)) *
                         term.factor;
    }
    return position;
  }

  static Expr *value_in(Statement &statement) {
    if (auto *assign = std::get_if<Assign>(&statement)) return &assign->value;
    auto *declaration = std::get_if<Declare>(&statement);
    return declaration != nullptr && declaration->value ? &declaration->value : nullptr;
  }

  Exprs indices_in(Statement &statement) {
    if (const auto *declaration = std::get_if<Declare>(&statement);
        declaration != nullptr && declaration->what.is_writable)
      writable_.insert(declaration->what.var);
    Exprs indices;
    if (const Expr *value = value_in(statement)) add_indices(*value, indices);
    return indices;
  }

  /// Only what is computed whenever `e` is.
  void add_indices(const Expr &e, Exprs &indices) const {
    if (is_index_remap(e->op) && is_nameable(e)) return indices.push_back(e);
    for (const Expr &arg : std::span(e->args).first(e->guards ? 1 : e->args.size()))
      add_indices(arg, indices);
  }

  [[nodiscard]] bool is_nameable(const Expr &index) const {
    const Linear position = linearize(index->args[0]);
    return !position.is_constant() && is_entry_value(index->args[1]) &&
           std::ranges::all_of(position.terms, [&](const Linear::Term &term) {
             return term.factor >= 1 && term.factor <= most_factor &&
                    term.atom->op == Op::Variable && !writable_.contains(term.atom->vars[0]);
           });
  }

  Ranges ranges_;
  std::set<Var> writable_;
  std::map<Var, Linear> interior_positions_;
};

}  // namespace

void name_border_indices(Module &module, const Target & /*target*/) {
  IndexNamer namer(module.program);
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels)
      for_each_block(kernel.body, [&](Block &block) { namer.run(block); });
  }
}

}  // namespace sluice
