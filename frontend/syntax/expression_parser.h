// The grammar of names, expressions and ranges.
#pragma once

#include <llvm/Support/SaveAndRestore.h>

#include "frontend/syntax/ast.h"
#include "frontend/syntax/token_stream.h"

namespace sluice {

class ExpressionParser : public TokenStream {
 public:
  using TokenStream::TokenStream;

  /// Counts one more level while the result lives.
  [[nodiscard]] llvm::SaveAndRestore<size_t> nest();
  /// The arms of a chain of `else if` or `?:` stand side by side, though each is within the last.
  [[nodiscard]] llvm::SaveAndRestore<size_t> add_arm();
  /// Items between commas, up to and including `close`.
  void list(std::string_view close, llvm::function_ref<void()> item);

  ast::Name name();
  /// A member may have any name that C allows.
  ast::Name with_members(ast::Name path);
  ast::Expr expr();
  ast::Expr table_or_expr();
  ast::Expr primary();
  ast::Expr range_from(ast::Expr start, const ast::Name &variable = {});
  ast::Expr named_range();
  /// An index, or a range that makes a slice.
  ast::Expr subscript();

 private:
  ast::Expr argument();
  template <class... Operands>
  ast::Expr operation(Op op, Span first, Operands... operands);
  ast::Expr choice();
  ast::Expr binary(int least_precedence);
  ast::Expr unary();
  ast::Expr leaf(ast::Expr::Kind kind);
  ast::Expr parenthesized();
  void reduce(ast::Expr &e, Reduction reduction);

  size_t depth_ = 0;
  size_t arms_ = 0;
};

}  // namespace sluice
