#include "frontend/statements.h"

#include <fmt/format.h>

#include <array>

#include "frontend/append.h"
#include "frontend/assignment.h"
#include "frontend/calls/host_calls.h"
#include "frontend/calls/imported_names.h"
#include "frontend/calls/pipeline_calls.h"
#include "frontend/declarations.h"
#include "frontend/entry_values.h"
#include "frontend/float_widths.h"
#include "frontend/limits.h"
#include "frontend/operators.h"
#include "frontend/survey.h"
#include "ir/diagnostics/blame.h"
#include "ir/print.h"

namespace sluice {
namespace {

using Kind = ast::Statement::Kind;
using Versions = Scope::Versions;

/// Whether every path through `body` ends in a Break.
bool always_breaks(const Body &body) {
  if (body.empty()) return false;
  const auto *branch = body.back().as<Branch>();
  if (branch == nullptr) return body.back().as<Break>() != nullptr;
  return always_breaks(branch->then) && always_breaks(branch->otherwise);
}

/// Ends each path through a chain of `else if`s with `carry`, so that nothing follows the chain.
void end_each_case(Body &body, const Instruction &carry) {
  if (always_breaks(body)) return;
  auto *next = body.empty() ? nullptr : body.back().as<Branch>();
  if (next == nullptr) return body.push_back(carry);
  if (!always_breaks(next->then)) next->then.push_back(carry);
  end_each_case(next->otherwise, carry);
}

void add_declared_names(const std::vector<ast::Statement> &statements,
                        std::vector<std::string> &names) {
  for (const ast::Statement &each : statements) {
    if (each.kind == Kind::Var) names.push_back(each.definition.name.text);
    for (const ast::Expr &target : each.targets) names.push_back(target.name.text);
    add_declared_names(each.body, names);
    add_declared_names(each.otherwise, names);
  }
}

class StatementChecker : public HostEffects {
 public:
  StatementChecker(const ast::Pipeline &source, Scope &scope, Builder &builder)
      : scope_(scope),
        builder_(builder),
        program_(builder.program),
        top_level_(builder.body),
        passed_on_(lets_for_host_calls(source.body, scope.file())) {}

  void block(const std::vector<ast::Statement> &statements) {
    const auto names = scope_.block();
    for (const ast::Statement &each : statements) {
      count_statement();
      if (attempt([&] { if_reached([&] { blaming(each.span, [&] { statement(each); }); }); }))
        continue;
      declare_faulty(each, scope_);
    }
  }

  Value call(const ast::Expr &e, const CFunction &function) override {
    return typed_value(check_host_call(e, function, true, scope_, builder_), e.span);
  }

  std::vector<ast::Expr> results(const ast::Expr &e, const ast::Pipeline &callee,
                                 const std::vector<std::string> &names) override {
    if (e.args.size() == callee.parameters.size())
      throw InputError(Code::UnusedValue, e.span,
                       fmt::format("this call of '{}' gives no value; leave out its last 'out' "
                                   "argument, or make it a statement of its own",
                                   e.name.text));
    std::vector<ast::Expr> named;
    for (const ArrayId id : inline_call(e, callee, names, scope_, builder_))
      named.push_back(scope_.declare_hidden(e, ArraySymbol{id}));
    return named;
  }

  Value choose(const ast::Expr &e) override {
    const Value test = typed_value(scope_.condition(e.args[0]), e.args[0].span);
    std::array<Value, 2> values;
    const auto operand = [&](size_t side) {
      if (e.op == Op::Select) return scope_.check(e.args[side + 1]);
      const bool is_decided = (e.op == Op::Or) == (side == 0);
      return typed_value(
          is_decided ? integer(side == 0 ? 1 : 0, Type::Bool) : scope_.condition(e.args[1]),
          e.span);
    };
    std::array arms{arm(test.typed, [&] { values[0] = operand(0); }),
                    arm(negation_of(test.typed), [&] { values[1] = operand(1); })};
    const Value chosen = apply_operator(Op::Select, {test, values[0], values[1]}, e.span);
    // The cases of a chain share one merge.
    const Expr &rest = values[1].typed;
    arms[1].is_chain = e.op == Op::Select && e.args[2].op == Op::Select && rest &&
                       rest->op == Op::Read && rest->type == chosen.natural_type() &&
                       is_own_merge(arms[1], rest->array);
    // Returns the scalars that the arms carry, and then their merge.
    const auto merge_as = [&](Type type) {
      const ArrayId merge =
          arms[1].is_chain
              ? with_type(values[1], type)->array
              : program_.add(
                    {.kind = Array::Kind::Merge, .name = "chosen", .type = type, .span = e.span});
      std::vector<ArrayId> arrays;
      for (size_t side = 0; side < arms.size() && !arms[side].is_chain; side++) {
        const llvm::SaveAndRestore inside(builder_.body, &arms[side].body);
        arrays.push_back(builder_.define_scalar("chosen", with_type(values[side], type)));
        builder_.emit(Carry{arrays.back(), merge});
      }
      arrays.push_back(merge);
      return arrays;
    };
    const std::vector arrays = merge_as(chosen.natural_type());
    ArraySymbol result{arrays.back()};
    if (has_no_width(chosen)) {
      const std::vector wide = merge_as(Type::F64);
      for (size_t i = 0; i < wide.size(); i++)
        builder_.float_forms.emplace_back(arrays[i], wide[i]);
      result.wide = wide.back();
    }
    branch(test.typed, std::move(arms), {});
    return element_of(result, located_read(program_, result.id, {}, Op::Read, e.span));
  }

 private:
  struct Arm {
    Body body;
    Versions versions;
    /// The first array that it defines.
    ArrayId first{};
    /// Whether it is the rest of a chain, as `else if` is.
    bool is_chain = false;
  };

  [[nodiscard]] bool is_own_merge(const Arm &arm, ArrayId id) const {
    return id >= arm.first && program_[id].kind == Array::Kind::Merge;
  }

  bool attempt(llvm::function_ref<void()> work) { return scope_.file().faults().attempt(work); }

  void count_statement() {
    if (++builder_.statements <= most_statements) return;
    throw InputError(Code::TooLarge, builder_.pipeline.span,
                     fmt::format("with those of its calls, '{}' has more than {} statements; use a "
                                 "loop, or divide it",
                                 builder_.pipeline.name, most_statements));
  }

  /// A faulty one has a stand-in, so that the blocks under it are still checked.
  Expr test_of(const ast::Expr &e) {
    Expr test;
    if (attempt([&] { test = scope_.condition(e); })) return test;
    return value_of(make_var("faulty", Type::Bool));
  }

  /// What follows a break is checked, and dropped.
  void if_reached(const std::function<void()> &work) {
    if (!always_breaks(*builder_.body)) return work();
    builder_.collect(integer(0, Type::Bool), work);
  }

  void statement(const ast::Statement &source) {
    const llvm::SaveAndRestore place(builder_.span, source.span);
    switch (source.kind) {
      case Kind::Let: return let(source);
      case Kind::Var: return check_variable(source, scope_, builder_);
      case Kind::Assignment: return check_assignment(source, scope_, builder_);
      case Kind::Append: return check_append(source, scope_, builder_);
      case Kind::Return:
        throw InputError(Code::Misplaced, source.span,
                         "only a 'fn' returns; a pipeline assigns its 'out' parameters, and skips "
                         "work with 'if'");
      case Kind::Call: return call_statement(source.definition);
      case Kind::Require: return require(source.definition);
      case Kind::Break: return leave_loop(source.definition.comment);
      case Kind::If: return conditional(source);
      case Kind::For:
      case Kind::While:
      case Kind::Do: return loop(source);
    }
  }

  void let(const ast::Statement &source) {
    if (source.is_cached && builder_.body != top_level_)
      throw InputError(
          Code::Misplaced, source.span,
          "a 'cached let' must stand at the top level of its pipeline; move it out of this block");
    check_let(source, passed_on_.contains(&source), scope_, builder_);
  }

  void call_statement(const ast::Definition &source) {
    const ast::Expr &e = source.value;
    const Symbol *callee = scope_.file().find_callee(e.name);
    Body &body = *builder_.body;
    size_t commented = body.size();
    if (const auto *pipeline = std::get_if<PipelineSymbol>(callee)) {
      if (!inline_call(e, *pipeline->source, {}, scope_, builder_).empty())
        throw InputError(
            Code::ArgumentCount, e.span,
            fmt::format("'{0}' takes {1} arguments, not {2}; pass the rest, or name its result, as "
                        "in 'let r = {0}(...);'",
                        e.name.text, pipeline->source->parameters.size(), e.args.size()));
    } else if (const auto *function = std::get_if<CFunction>(callee)) {
      check_host_call(e, *function, false, scope_, builder_);
      while (body[commented].as<HostCall>() == nullptr) commented++;
    } else {
      scope_.check(e);
      throw InputError(
          Code::UnusedValue, e.span,
          fmt::format("'{}' only gives a value; assign it, or name it with 'let'", e.name.text));
    }
    if (commented == body.size()) return;
    Comment &comment = body[commented].comment;
    comment.insert(comment.begin(), source.comment.begin(), source.comment.end());
  }

  void require(const ast::Definition &source) {
    const Span &span = source.value.span;
    const Expr condition =
        entry_value(program_, scope_.condition(source.value), span, "a 'require'");
    builder_.require(condition,
                     fmt::format("the requirement {} does not hold",
                                 condition->op == Op::Constant ? span.text() : describe(condition)),
                     span);
    // It makes no instruction, and what it asks is the caller's business.
    Comment &comment = builder_.pipeline.comment;
    comment.insert(comment.end(), source.comment.begin(), source.comment.end());
  }

  Arm arm(const Expr &condition, const std::function<void()> &work) {
    const Versions before = scope_.versions();
    const auto first = static_cast<ArrayId>(program_.arrays.size());
    Arm result{builder_.collect(condition, work), scope_.versions(), first};
    scope_.set_versions(before);
    return result;
  }

  /// Merges each variable that an arm changes, unless that arm leaves the loop.
  void branch(const Expr &condition, std::array<Arm, 2> arms, const Comment &comment) {
    std::vector<Arm *> open;
    for (Arm &each : arms) {
      if (!always_breaks(each.body)) open.push_back(&each);
    }
    Versions versions = scope_.versions();
    for (auto &[name, id] : versions) {
      if (std::ranges::all_of(open, [&](Arm *each) { return each->versions.at(name) == id; }))
        continue;
      const ArrayId rest = arms[1].versions.at(name);
      id = arms[1].is_chain && is_own_merge(arms[1], rest)
               ? rest
               : program_.add(builder_.next_version(id, Array::Kind::Merge));
      for (Arm *each : open) {
        const Instruction carry{Carry{each->versions.at(name), id}, builder_.span};
        if (!each->is_chain) {
          each->body.push_back(carry);
        } else if (id != rest) {
          end_each_case(each->body, carry);
        }
      }
    }
    scope_.set_versions(versions);
    builder_.emit(Branch{condition, std::move(arms[0].body), std::move(arms[1].body)}, comment);
  }

  void conditional(const ast::Statement &source) {
    const Expr condition = test_of(source.definition.value);
    if (const std::optional<bool> holds = constant_test(program_, condition)) {
      add_declared_names(*holds ? source.otherwise : source.body, builder_.skipped_names);
      block(*holds ? source.body : source.otherwise);
      last_decided_ = &source;
      return;
    }
    std::array arms{arm(condition, [&] { block(source.body); }),
                    arm(negation_of(condition), [&] { block(source.otherwise); })};
    arms[1].is_chain = source.otherwise.size() == 1 && source.otherwise[0].kind == Kind::If &&
                       last_decided_ != source.otherwise.data();
    branch(condition, std::move(arms), source.definition.comment);
  }

  void carry_into(const Versions &merges) {
    const Versions latest = scope_.versions();
    for (const auto &[name, merge] : merges) {
      if (latest.at(name) != merge) builder_.emit(Carry{latest.at(name), merge});
    }
    scope_.set_versions(merges);
  }

  void leave_loop(const Comment &comment) {
    if (loop_merges_ == nullptr)
      throw InputError(Code::Misplaced, builder_.span, "'break' must be inside a loop");
    carry_into(*loop_merges_);
    builder_.emit(Break{}, comment);
  }

  void leave_loop_unless(const ast::Expr &test) {
    const llvm::SaveAndRestore place(builder_.span, test.span);
    const Expr is_done = negation_of(test_of(test));
    if (!is_integer_value(is_done, 0))
      builder_.emit(Branch{is_done, arm(is_done, [&] { leave_loop({}); }).body});
  }

  Versions new_merges(const std::set<std::string> &assigned) {
    Versions merges;
    for (const auto &[name, id] : scope_.versions()) {
      if (assigned.contains(name))
        merges.emplace(name, program_.add(builder_.next_version(id, Array::Kind::Merge)));
    }
    return merges;
  }

  void loop(const ast::Statement &source) {
    const ast::Expr &head = source.definition.value;
    const auto names = scope_.block();
    Loop result{.is_reversed = source.is_reversed};
    std::set<std::string> assigned = survey(source.body, scope_.file()).assigned;
    const std::set<std::string> assigned_by_head = survey(head, scope_.file()).assigned;
    if (source.kind == Kind::For) {
      const bool has_range = attempt([&] {
        const ReductionRange range = scope_.declare_range(head);
        result = {range.var, range.start, range.end, range.step, source.is_reversed};
      });
      if (!has_range) scope_.declare_faulty(head.name);
    } else {
      assigned.insert(assigned_by_head.begin(), assigned_by_head.end());
    }
    const Versions merges = new_merges(assigned);
    carry_into(merges);

    const llvm::SaveAndRestore innermost(loop_merges_, &merges);
    result.body = builder_.collect(nullptr, [&] {
      if (source.kind == Kind::While) leave_loop_unless(head);
      block(source.body);
      if_reached([&] {
        if (source.kind == Kind::Do) {
          // A test that writes is followed by carries in any case.
          if (assigned_by_head.empty()) carry_into(merges);
          leave_loop_unless(head);
        }
        carry_into(merges);
      });
    });
    builder_.emit(std::move(result), source.definition.comment);
  }

  Scope &scope_;
  Builder &builder_;
  Program &program_;
  const Body *top_level_;
  std::set<const ast::Statement *> passed_on_;
  const Versions *loop_merges_ = nullptr;
  /// The last `if` that a constant decided, and that so left no Branch.
  const ast::Statement *last_decided_ = nullptr;
};

}  // namespace

void check_body(const ast::Pipeline &source, Scope &scope, Builder &builder) {
  StatementChecker checker(source, scope, builder);
  const auto host = scope.use_host(&checker);
  builder.callers.push_back(&source);
  const auto leave = llvm::make_scope_exit([&] { builder.callers.pop_back(); });
  checker.block(source.body);
}

}  // namespace sluice
