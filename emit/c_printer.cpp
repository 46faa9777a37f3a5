#include "emit/c_printer.h"

#include <fmt/format.h>
#include <llvm/Support/SaveAndRestore.h>

#include <array>

#include "emit/literals.h"

namespace sluice {
namespace {

constexpr int unary_precedence = 11;

bool widens(const Expr &e) {
  return e->op == Op::Cast && is_integer(e->type) && is_integer(e->args[0]->type) &&
         holds_all(e->type, e->args[0]->type);
}

/// Whether `e` would be written in a narrower type than its own where C converts it.
bool relies_on_conversion(const Expr &e) { return e->op == Op::Constant || widens(e); }

bool is_bitwise(Op op) { return op >= Op::BitAnd && op <= Op::BitXor; }

/// Whether compilers ask for parentheses that precedence does not.
bool is_confusing(Op outer, Op inner) {
  if (inner == Op::Not) return is_comparison(outer) || is_bitwise(outer);
  if (precedence_of(inner) == 0) return false;
  if (outer == Op::Or || outer == Op::And)
    return inner == Op::And ? outer == Op::Or : is_bitwise(inner);
  if (is_comparison(outer)) return is_comparison(inner);
  return outer >= Op::Shl && outer <= Op::BitXor && (inner != outer || outer <= Op::Shr);
}

std::string enclose_if(bool needed, const std::string &text) {
  return needed ? "(" + text + ")" : text;
}

}  // namespace

std::string CPrinter::print(const Expr &e, int context, bool is_converted) {
  helpers_.types.insert(e->type);
  if (e->op == Op::Variable) helpers_.variables.insert(e->vars[0]);
  if (e->op == Op::Intrinsic && dialect_.operators.contains(e->name))
    return print(make(dialect_.operators.at(e->name), e->args), context, is_converted);
  if (const int precedence = precedence_of(e->op))
    return enclose_if(precedence < context, infix(e));
  switch (e->op) {
    case Op::Constant: return constant(e, is_converted);
    case Op::Variable: return namer_.name_of(e->vars[0]);
    case Op::Element: return namer_.name_of(e->vars[0]) + subscripts(e->args);
    case Op::Address:
      if (!e->name.empty())
        return fmt::format(
            "({} *){}{}",
            qualified_type({.var = e->vars[0],
                            .is_pointer = true,
                            .space = e->name == "shared" ? Space::Shared : Space::Private},
                           false),
            namer_.name_of(e->vars[0]), subscripts(e->args));
      if (e->args.empty()) return namer_.name_of(e->vars[0]);
      if (is_integer_value(e->args.back(), 0))
        return namer_.name_of(e->vars[0]) + subscripts({e->args.begin(), e->args.end() - 1});
      return "&" + namer_.name_of(e->vars[0]) + subscripts(e->args);
    case Op::PointerTo: return "&" + value(e->args[0]);
    case Op::Pointee: return "*" + value(e->args[0]);
    case Op::Symbol: return e->name;
    case Op::Member: return value(e->args[0]) + "." + e->name;
    case Op::Field: return fmt::format(".{} = {}", e->name, value(e->args[0]));
    case Op::Tuple: return "{" + arguments(e->args, true) + "}";
    case Op::BlockIndex: return std::string(dialect_.block_index);
    case Op::ThreadIndex: return std::string(dialect_.thread_index);
    case Op::Cast:
      if (widens(e) && (is_converted || (e->type == Type::I32 && context > 0)))
        return print(e->args[0], context, is_converted);
      return fmt::format("({}){}", dialect_.type(e->type), print(e->args[0], unary_precedence));
    case Op::Neg:
    case Op::Not:
    case Op::BitNot: {
      const std::string operand = print(e->args[0], unary_precedence);
      return std::string(name_of(e->op)) + enclose_if(operand[0] == '-', operand);
    }
    case Op::Select:
      return enclose_if(
          context > 0,
          fmt::format("{} ? {} : {}", enclose_if(is_bitwise(e->args[0]->op), print(e->args[0], 1)),
                      print(e->args[1], 1, !relies_on_conversion(e->args[2])),
                      print(e->args[2], e->args[2]->op == Op::Select ? 0 : 1,
                            !relies_on_conversion(e->args[1]))));
    default: return call(e);
  }
}

std::string CPrinter::infix(const Expr &e) {
  return fmt::format("{} {} {}", infix_operand(e, 0), name_of(e->op), infix_operand(e, 1));
}

std::string CPrinter::infix_operand(const Expr &e, size_t side) {
  const Expr &operand = e->args[side];
  const bool is_shift = e->op == Op::Shl || e->op == Op::Shr;
  // One operand must carry the type, and that is the left unless only the right can.
  const bool is_converted =
      side == 1 ? is_shift || !relies_on_conversion(e->args[0]) || relies_on_conversion(operand)
                : !is_shift && !relies_on_conversion(e->args[1]);
  if (is_bitwise(e->op) && operand->op == Op::Constant)
    return constant(operand, is_converted, true);
  const Expr &shown =
      widens(operand) && (is_converted || operand->type == Type::I32) ? operand->args[0] : operand;
  const int context = precedence_of(e->op) + static_cast<int>(side);
  return is_confusing(e->op, shown->op) ? "(" + print(shown, 0) + ")"
                                        : print(operand, context, is_converted);
}

std::string CPrinter::constant(const Expr &e, bool is_converted, bool is_mask) {
  const bool is_small = is_integer(e->type) && bytes_of(e->type) == 8 &&
                        Range::of_value(e->type, e->value).fits(Type::I32);
  return literal(
      dialect_, is_converted && is_small ? (e->type == Type::U64 ? Type::U32 : Type::I32) : e->type,
      e->value, is_mask);
}

std::string CPrinter::call(const Expr &e) {
  if (e->op == Op::Call)
    return fmt::format("{}({})", functions_.at(e->function), arguments(e->args, true));
  if (e->op == Op::Intrinsic && !e->vars.empty())
    return fmt::format("{}({})", namer_.name_of(e->vars[0]), arguments(e->args, true));
  if (e->op == Op::Extern) {
    // C++ and OpenCL overload the functions of <math.h>, so the arguments keep their casts.
    return fmt::format("{}({})", imports_.contains(e->name) ? imports_.at(e->name) : e->name,
                       arguments(e->args, false));
  }
  const std::string operation = e->op == Op::Intrinsic ? e->name : std::string(name_of(e->op));
  const Type operand = e->args.empty() || operation == "choose" ? e->type : e->args[0]->type;
  helpers_.operations.emplace(operation, e->type);
  const std::string key = fmt::format("{}:{}", operation, name_of(operand));
  for (const std::string &candidate : {fmt::format("{}:{}", key, name_of(e->type)), key}) {
    // The target's own functions may be overloaded, so their arguments keep their casts.
    if (const auto found = dialect_.functions.find(candidate); found != dialect_.functions.end())
      return fmt::format(fmt::runtime(found->second), arguments(e->args, false));
  }
  return fmt::format("{}({})",
                     helpers_.use(dialect_, operation, operand, e->type).value_or(operation),
                     arguments(e->args, true));
}

std::string CPrinter::arguments(const Exprs &args, bool is_converted) {
  std::string text;
  for (const Expr &arg : args) text += (text.empty() ? "" : ", ") + print(arg, 0, is_converted);
  return text;
}

std::string CPrinter::subscripts(const Exprs &indices) {
  std::string text;
  for (const Expr &index : indices) text += "[" + value(index) + "]";
  return text;
}

std::string CPrinter::qualified_type(const Declaration &what, bool is_const) const {
  std::string_view space;
  if (what.space == Space::Global) space = dialect_.global_space;
  if (what.space == Space::Shared)
    space = what.is_pointer ? dialect_.shared_pointer_space : dialect_.shared_space;
  return fmt::format(
      "{}{}{}{}{}", space, what.is_aligned ? dialect_.aligned : "", space.empty() ? "" : " ",
      is_const           ? "const "
      : what.is_volatile ? "volatile "
                         : "",
      what.record.empty() ? dialect_.type(what.var->type) : std::string(what.record));
}

std::string CPrinter::declaration(const Declaration &what, bool is_parameter) {
  helpers_.types.insert(what.var->type);
  std::string declarator = namer_.declare(what.var);
  declarator += subscripts(what.pointer_counts);
  if (what.is_pointer)
    declarator =
        enclose_if(!what.dimensions.empty(),
                   fmt::format("*{} {}", is_parameter && !what.may_alias ? dialect_.restrict : "",
                               declarator));
  const bool is_const = !what.is_writable && (what.is_pointer || !is_parameter);
  return fmt::format("{} {}{}", qualified_type(what, is_const), declarator,
                     subscripts(what.dimensions));
}

std::string CPrinter::statements(const Block &block) {
  std::string text;
  const std::vector<Origin> origins =
      trace_ != nullptr ? origins_.of(block) : std::vector<Origin>(block.size());
  for (size_t i = 0; i < block.size(); i++)
    text += from(origins[i],
                 std::visit([&](const auto &kind) { return this->statement(kind); }, block[i]));
  return text;
}

std::string CPrinter::from_kernel(const Program &program, const LoweredPipeline &lowered,
                                  size_t group, const std::function<std::string()> &lines) {
  if (trace_ == nullptr) return lines();
  const llvm::SaveAndRestore names(origins_, StatementOrigins(program, lowered, group));
  const Group &planned = lowered.plan.groups[group];
  return from({results_of(program, planned), true, planned.name}, lines());
}

std::string CPrinter::braced(const std::function<std::string()> &contents) {
  const Namer::Scope names(namer_);
  depth_++;
  const std::string text = contents();
  depth_--;
  return "{\n" + text + "}";
}

std::string CPrinter::scope(const Block &block) {
  return braced([&] { return statements(block); });
}

std::string CPrinter::loop_head(const For &loop) {
  const std::string name = namer_.declare(loop.var);
  return fmt::format("for ({} {} = {}; {} < {}; {})", dialect_.type(loop.var->type), name,
                     value(loop.start), name, print(loop.end, precedence_of(Op::Lt) + 1),
                     update(value_of(loop.var), loop.next));
}

std::string CPrinter::statement(const Declare &declare) {
  if (!declare.value) return declaration(declare.what, false) + ";\n";
  std::string initial = value(declare.value);
  const Declaration &what = declare.what;
  if (what.is_pointer && declare.value->op == Op::Address &&
      declare.value->vars[0]->type != what.var->type)
    initial = fmt::format("({} *){}", qualified_type(what, !what.is_writable), initial);
  if (what.is_pointer && !what.dimensions.empty())
    initial = fmt::format("({} (*){}){}", qualified_type(what, !what.is_writable),
                          subscripts(what.dimensions), initial);
  return fmt::format("{} = {};\n", declaration(declare.what, false), initial);
}

std::string CPrinter::update(const Expr &target, const Expr &new_value) {
  const bool accumulates =
      (new_value->op == Op::Add || new_value->op == Op::Mul) && equal(new_value->args[0], target);
  if (!accumulates) return fmt::format("{} = {}", value(target), value(new_value));
  if (new_value->op == Op::Add && is_integer_value(new_value->args[1], 1) &&
      value(target)[0] != '*')
    return value(target) + "++";
  return fmt::format("{} {}= {}", value(target), name_of(new_value->op), value(new_value->args[1]));
}

std::string CPrinter::statement(const Assign &assign) {
  return update(assign.target, assign.value) + ";\n";
}

std::string CPrinter::in_runs(const For &loop) {
  const Var from = make_var("from", loop.var->type);
  const Var to = make_var("to", loop.var->type);
  namer_.declare(from);
  namer_.declare(to);
  const std::string hint =
      fmt::format("{}_ROW({}, {}, {}, {}, {})", dialect_.vectorize, namer_.name_of(from),
                  namer_.name_of(to), value(loop.start), value(loop.end), loop.lanes);
  const std::string head = loop_head({loop.var, value_of(from), value_of(to), loop.next});
  return fmt::format("{}\n{} {}\n", hint, head, scope(loop.body));
}

std::string CPrinter::statement(const For &loop) {
  const Namer::Scope names(namer_);
  const std::array hints{std::string_view(),   dialect_.vectorize, dialect_.unroll,
                         dialect_.keep_rolled, dialect_.in_order,  dialect_.exclusive,
                         dialect_.looks_up};
  std::string hint(loop.may_stay_scalar ? dialect_.independent
                                        : hints[static_cast<size_t>(loop.hint)]);
  const std::optional<int64_t> rounds = fixed_rounds(loop);
  const bool is_short = rounds ? rounds == loop.lanes : loop.var->is_counter;
  if (loop.may_repeat && !loop.may_stay_scalar && !is_short && loop.lanes > 2) return in_runs(loop);
  if (loop.hint == For::Hint::Vectorize && loop.lanes > 2 && is_short) {
    hint += fmt::format("_ALL({})", loop.lanes);
  } else if (loop.lanes > 0) {
    hint += fmt::format(fmt::runtime(hint[0] == '#' ? " {}" : "_BY({})"), loop.lanes);
  }
  // clang-format would take a comment above to the margin too, if it were lined up with the pragma.
  if (hint.starts_with('#')) hint.insert(0, " ");
  const std::string head = loop_head(loop);
  return fmt::format("{}{}{} {}\n", hint, hint.empty() ? "" : "\n", head, scope(loop.body));
}

std::string CPrinter::statement(const Repeat &loop) {
  const std::string body = scope(loop.body);
  if (loop.tests_first) return fmt::format("while ({}) {}\n", value(loop.condition), body);
  return fmt::format("{}{}do {} while ({});\n", dialect_.in_order,
                     dialect_.in_order.empty() ? "" : "\n", body, value(loop.condition));
}

std::string CPrinter::statement(const Leave & /*exit*/) { return "break;\n"; }

std::string CPrinter::statement(const If &branch) {
  std::string text = branch.condition ? fmt::format("if ({}) ", value(branch.condition)) : "";
  text += scope(branch.then);
  return text + (branch.otherwise.empty() ? "" : " else " + scope(branch.otherwise)) + "\n";
}

std::string CPrinter::statement(const Barrier &barrier) {
  return fmt::format("{};\n", barrier.covers_global ? dialect_.global_barrier : dialect_.barrier);
}

std::string CPrinter::statement(const Move &move) {
  Exprs args =
      move.is_store ? Exprs{move.memory, move.registers} : Exprs{move.registers, move.memory};
  if (move.count || move.pixel_stride)
    args.push_back(move.count ? move.count : integer(move.length / move.channels));
  if (move.pixel_stride) args.push_back(move.pixel_stride);
  return dialect_.move(dialect_, {move, arguments(args, true)}, helpers_) + ";\n";
}

std::string CPrinter::statement(const Evaluate &evaluate) { return value(evaluate.call) + ";\n"; }

std::string CPrinter::statement(const Return &result) {
  return result.value ? fmt::format("return {};\n", value(result.value)) : "return;\n";
}

std::string CPrinter::statement(const Remark &remark) const {
  return "\n" + comment(remark.source, remark.text, depth_);
}

}  // namespace sluice
