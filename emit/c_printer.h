// Kernels' expressions and statements as C. layout.h indents the text and breaks its lines.
#pragma once

#include "emit/helpers.h"
#include "emit/namer.h"
#include "emit/statement_origins.h"
#include "ir/kernel.h"

namespace sluice {

class CPrinter {
 public:
  CPrinter(const Dialect &dialect, Namer &namer, Helpers &helpers, Trace *trace = nullptr)
      : dialect_(dialect), namer_(namer), helpers_(helpers), trace_(trace) {}

  /// `lines`, marked with where they come from if there is a trace.
  [[nodiscard]] std::string from(Origin origin, const std::string &lines) const {
    return trace_ != nullptr ? trace_->mark(std::move(origin), lines) : lines;
  }
  /// The same for a part of a kernel, which is named for its stage.
  [[nodiscard]] std::string from_part(const Var &name, const std::string &lines) const {
    return from({origins_.spans_of(name), true}, lines);
  }
  /// What `lines` gives for one of the group's kernels, marked likewise.
  std::string from_kernel(const Program &program, const LoweredPipeline &lowered, size_t group,
                          const std::function<std::string()> &lines);

  void name_function(FunctionId function, std::string name) {
    functions_[function] = std::move(name);
  }

  /// An imported function that is not named here is called by its own name.
  void name_import(const std::string &function, std::string name) {
    imports_[function] = std::move(name);
  }

  /// For a place that converts to the expression's type, such as an argument or an initialiser.
  std::string value(const Expr &e) { return print(e, 0, true); }
  /// For a place that converts nothing, such as an argument of a C function that takes `...`.
  std::string typed_value(const Expr &e) { return print(e, 0); }
  /// Claims the variable's name in the current scope.
  std::string declaration(const Declaration &what, bool is_parameter);
  /// The statements, in the current scope.
  std::string statements(const Block &block);
  /// The start of the loop, without its body. Claims the counter's name in the current scope.
  std::string loop_head(const For &loop);
  /// A vector loop with no scalar tail.
  std::string in_runs(const For &loop);
  /// Braces around what `contents` gives in a scope of its own.
  std::string braced(const std::function<std::string()> &contents);
  [[nodiscard]] size_t depth() const { return depth_; }

 private:
  /// Encloses `e` if it binds less tightly than `context`. With `is_converted`, C widens it anyway.
  std::string print(const Expr &e, int context, bool is_converted = false);
  std::string infix(const Expr &e);
  std::string infix_operand(const Expr &e, size_t side);
  std::string constant(const Expr &e, bool is_converted, bool is_mask = false);
  std::string call(const Expr &e);
  std::string arguments(const Exprs &args, bool is_converted);
  std::string subscripts(const Exprs &indices);
  [[nodiscard]] std::string qualified_type(const Declaration &what, bool is_const) const;

  std::string scope(const Block &block);
  std::string statement(const Declare &declare);
  std::string statement(const Assign &assign);
  std::string statement(const For &loop);
  std::string statement(const Repeat &loop);
  static std::string statement(const Leave &exit);
  std::string statement(const If &branch);
  std::string statement(const Barrier &barrier);
  std::string statement(const Move &move);
  std::string statement(const Evaluate &evaluate);
  std::string statement(const Return &result);
  [[nodiscard]] std::string statement(const Remark &remark) const;
  std::string update(const Expr &target, const Expr &new_value);

  const Dialect &dialect_;
  Namer &namer_;
  Helpers &helpers_;
  Trace *trace_;
  StatementOrigins origins_;
  std::map<FunctionId, std::string> functions_;
  std::map<std::string, std::string> imports_;
  size_t depth_ = 1;
};

}  // namespace sluice
