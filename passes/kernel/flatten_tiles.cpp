// Oclgrind checks an index against a row's length even through a pointer to the whole tile. So on
// `opencl` a tile that a function gets whole is one row of elements, with a view of rows onto it.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <map>

#include "passes/kernel/passes.h"

namespace sluice {
namespace {

bool is_flat(const Expr &e) { return e->op == Op::Address && !e->name.empty(); }

Expr product_of(std::span<const Expr> factors) {
  Expr product = factors[0];
  for (const Expr &factor : factors.subspan(1))
    product = fold(make_exact(Op::Mul, {product, factor}));
  return product;
}

void flatten_within(Block &body) {
  std::set<Var> passed;
  visit_nodes(body, [&](const Expr &e) {
    if (is_flat(e)) passed.insert(e->vars[0]);
  });
  std::map<Var, Declare> views;
  for (Statement &statement : std::exchange(body, {})) {
    auto *tile = std::get_if<Declare>(&statement);
    if (tile != nullptr && tile->what.space == Space::Shared && passed.contains(tile->what.var)) {
      Declaration &what = tile->what;
      if (!what.is_pointer) {
        Declaration pool = what;
        pool.var =
            renamed(what.var, llvm::StringRef(what.var->name).rsplit('_').first.str() + "_pool");
        pool.dimensions = {product_of(what.dimensions)};
        body.emplace_back(Declare{pool});
        what.dimensions.erase(what.dimensions.begin());
        what.is_pointer = true;
        what.is_aligned = false;
        tile->value = address(pool.var, {integer(0)});
      }
      views.emplace(what.var, *tile);
    }
    body.push_back(std::move(statement));
  }
  rewrite_nodes(body, [&](const Expr &e) {
    if (!is_flat(e) || !views.contains(e->vars[0])) return e;
    const Declare &view = views.at(e->vars[0]);
    Expr offset;
    for (const auto &[axis, index] : llvm::enumerate(e->args)) {
      const Expr term =
          make_exact(Op::Mul, {index, product_of(std::span(view.what.dimensions).subspan(axis))});
      offset = offset ? make_exact(Op::Add, {offset, term}) : term;
    }
    return address(view.value->vars[0], {offset ? offset : integer(0)});
  });
  // A view that only such calls used is left over.
  const std::set<Var> used = variables_in(body);
  std::erase_if(body, [&](const Statement &statement) {
    const auto *view = std::get_if<Declare>(&statement);
    return view != nullptr && views.contains(view->what.var) && !used.contains(view->what.var);
  });
}

}  // namespace

void flatten_tiles(Module &module, const Target &target) {
  if (target.id == Target::Id::OpenCl) for_each_body(module, flatten_within);
}

}  // namespace sluice
