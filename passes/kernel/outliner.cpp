#include "passes/kernel/outliner.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "passes/kernel/roles.h"
#include "passes/kernel/unifier.h"

namespace sluice {
namespace {

/// With more, a call is no easier to read than the code.
constexpr size_t most_parameters = 12;

using Visible = std::map<Var, Declaration>;

bool is_memory(const Declaration &what) { return what.is_pointer || !what.dimensions.empty(); }

/// The dimensions of each of the things that it points to, or holds.
Exprs inner_dimensions(const Declaration &what) {
  return {what.dimensions.begin() + (what.is_pointer ? 0 : 1), what.dimensions.end()};
}

/// The stage that an array or a pointer is named for.
std::string stage_of(const Program &program, const Var &var) {
  const std::optional<ArrayId> array = var->array;
  const std::string own = array ? program[*array].name : "";
  return array && var->name.find(own) != std::string::npos ? own : stage_in_name(program, var);
}

/// The arrays from outside, in the order of their first use. Those that are written come last.
std::vector<Declaration> arrays_of(const Piece &piece) {
  const std::set<Var> written = written_in(piece.code);
  std::vector<Declaration> arrays;
  for (const bool is_written : {false, true}) {
    visit_nodes(piece.code, [&](const Expr &e) {
      const auto what = e->vars.empty() ? piece.visible.end() : piece.visible.find(e->vars[0]);
      if (what == piece.visible.end() || !is_memory(what->second) ||
          (what->second.is_writable && written.contains(what->first)) != is_written ||
          std::ranges::count(arrays, what->first, &Declaration::var) > 0)
        return;
      arrays.push_back({.var = what->first,
                        .is_pointer = true,
                        .dimensions = inner_dimensions(what->second),
                        .is_writable = is_written,
                        .space = what->second.space,
                        .may_alias = true});
    });
  }
  return arrays;
}

/// Has `code` reach `array` as one run of elements, so that its dimensions can be parameters.
void flatten_array(Declaration &array, Block &code) {
  const Exprs inner = std::exchange(array.dimensions, {});
  rewrite_nodes(code, [&](const Expr &e) {
    if (e->args.size() != inner.size() + 1 || e->vars != std::vector{array.var}) return e;
    Expr place = e->args[0];
    for (const auto &[extent, index] : llvm::zip(inner, llvm::drop_begin(e->args)))
      place = make_exact(Op::Add, {make_exact(Op::Mul, {place, extent}), index});
    return with_args(e, {place});
  });
}

/// A variable that only copies a parameter is that parameter.
void name_parameters_for_copies(Subroutine &function) {
  std::erase_if(function.body, [&, all = function.body](const Statement &statement) {
    const auto *copy = std::get_if<Declare>(&statement);
    if (copy == nullptr || !copy->value || copy->value->op != Op::Variable ||
        copy->what.is_writable)
      return false;
    int count = 0;
    visit_nodes(all, [&](const Expr &e) { count += equal(e, copy->value) ? 1 : 0; });
    const auto parameter =
        std::ranges::find(function.parameters, copy->value->vars[0], &Declaration::var);
    if (count > 1 || parameter == function.parameters.end()) return false;
    parameter->var = copy->what.var;
    return true;
  });
}

void visit_block(Block &block, Visible visible,
                 const std::function<bool(Statement &, const Visible &)> &visitor) {
  for (Statement &statement : block) {
    auto *loop = std::get_if<For>(&statement);
    if (loop != nullptr) visible[loop->var] = {loop->var};
    if (visitor(statement, visible)) {
      if (loop != nullptr) visit_block(loop->body, visible, visitor);
      if (auto *branch = std::get_if<If>(&statement)) {
        visit_block(branch->then, visible, visitor);
        visit_block(branch->otherwise, visible, visitor);
      }
    }
    if (loop != nullptr) visible.erase(loop->var);
    if (const auto *declaration = std::get_if<Declare>(&statement))
      visible[declaration->what.var] = declaration->what;
  }
}

}  // namespace

std::set<Var> written_in(Block code) {
  std::set<Var> written;
  for_each_block(code, [&](const Block &block) {
    for (const Statement &statement : block) {
      if (const auto *assign = std::get_if<Assign>(&statement))
        written.insert(assign->target->vars[0]);
      if (const auto *move = std::get_if<Move>(&statement))
        written.insert((move->is_store ? move->memory : move->registers)->vars[0]);
      const auto *declaration = std::get_if<Declare>(&statement);
      if (declaration != nullptr && declaration->what.is_pointer && declaration->what.is_writable)
        written.merge(variables_in({statement}));
    }
  });
  // A function that is given a pointer may store through it.
  visit_nodes(code, [&](const Expr &e) {
    for (const Expr &arg : e->op == Op::Intrinsic ? e->args : Exprs()) {
      if (arg->op == Op::Address) written.insert(arg->vars[0]);
    }
  });
  return written;
}

int64_t size_of(const Block &code) {
  int64_t nodes = 0;
  visit_nodes(code, [&](const Expr &) { nodes++; });
  return nodes;
}

void for_each_statement(Kernel &kernel,
                        const std::function<bool(Statement &, const Visible &)> &visitor) {
  Visible visible;
  for (const KernelParameter &parameter : kernel.parameters)
    visible[parameter.what.var] = parameter.what;
  visit_block(kernel.body, visible, visitor);
}

bool stands_alone(const Piece &piece) {
  bool is_free = true;
  visit_nodes(piece.code, [&](const Expr &e) {
    const auto what = e->vars.empty() ? piece.visible.end() : piece.visible.find(e->vars[0]);
    if (what == piece.visible.end()) return;
    const bool is_whole_array =
        is_memory(what->second) && e->args.size() != inner_dimensions(what->second).size() + 1;
    is_free = is_free && what->second.record.empty() && what->second.pointer_counts.empty() &&
              !is_whole_array;
  });
  Block code = piece.code;
  for_each_block(code, [&](const Block &block) {
    for (const Statement &statement : block) {
      const auto *assign = std::get_if<Assign>(&statement);
      const auto *declaration = std::get_if<Declare>(&statement);
      is_free = is_free && !std::holds_alternative<Barrier>(statement) &&
                (declaration == nullptr || declaration->what.is_pointer ||
                 declaration->what.space != Space::Shared) &&
                (assign == nullptr || assign->target->op != Op::Variable ||
                 !piece.visible.contains(assign->target->vars[0]));
    }
  });
  return is_free;
}

std::optional<Outlined> outline(const Module &module, const std::vector<const Piece *> &pieces) {
  auto arrays = each_of(pieces, [](const Piece *piece) { return arrays_of(*piece); });
  if (!llvm::all_equal(each_of(arrays, &std::vector<Declaration>::size))) return std::nullopt;
  auto codes = each_of(pieces, &Piece::code);
  Outlined outlined{.arguments = std::vector<Exprs>(pieces.size())};
  Roles roles;
  std::map<std::string, std::string> own_names;
  std::vector<Exprs> pitches;
  for (size_t i = 0; i < arrays[0].size(); i++) {
    const auto stages =
        each_of(arrays, [&](const auto &own) { return stage_of(module.program, own[i].var); });
    roles.add(stages, arrays[0][i].is_writable);
    if (arrays[0][i].is_writable && outlined.results.empty()) outlined.results = stages;
    // What tells a tile from its namesakes in a kernel means nothing here.
    const std::string &name = arrays[0][i].var->name;
    own_names[name] = name.substr(name.rfind(stages[0]));
    pitches.push_back(each_of(arrays, [&](const auto &own) {
      return own[i].dimensions.empty() ? integer(0) : own[i].dimensions.back();
    }));
    const bool are_alike = std::ranges::all_of(
        arrays, [&](const auto &own) { return equal(own[i].dimensions, arrays[0][i].dimensions); });
    for (auto [own, code, arguments, piece] :
         llvm::zip(arrays, codes, outlined.arguments, pieces)) {
      arguments.push_back(are_alike ? address(own[i].var, {integer(0)})
                                    : flat_address(own[i].var, {}, own[i].space));
      if (!are_alike) flatten_array(own[i], code);
      // C does not add `const` to a pointer to arrays unasked.
      if (!own[i].dimensions.empty())
        own[i].is_writable = piece->visible.at(own[i].var).is_writable;
    }
  }

  std::set<Var> constants;
  for (const NamedConstant &named : module.constants) constants.insert(named.var);
  Unifier unifier(
      each_of(pieces,
              [&](const Piece *piece) {
                std::set<Var> values = constants;
                for (const auto &[var, what] : piece->visible) {
                  if (!is_memory(what)) values.insert(var);
                }
                return values;
              }),
      [&](const std::string &text) {
        return roles.renamed(own_names.contains(text) ? own_names.at(text) : text);
      },
      constants);
  Subroutine &function = outlined.function;
  for (size_t i = 0; i < arrays[0].size(); i++) {
    if (!unifier.declaration(each_of(arrays, [&](const auto &own) { return own[i]; }),
                             function.parameters.emplace_back()))
      return std::nullopt;
    const llvm::StringRef name = function.parameters.back().var->name;
    unifier.name_input(name.rsplit('_').first.str() + "_columns", pitches[i]);
  }
  if (!unifier.block(each_of(codes, [](const Block &code) { return &code; }), function.body))
    return std::nullopt;
  std::set<std::string> names;
  for (const Unifier::Input &input : unifier.inputs()) {
    if (!input.is_used) continue;
    if (!names.insert(input.var->name).second) return std::nullopt;
    // A stride goes with its array.
    const llvm::StringRef name = input.var->name;
    const auto own = std::find_if(
        function.parameters.rbegin(), function.parameters.rend(), [&](const Declaration &what) {
          return name.ends_with("_stride") &&
                 name.split('_').first == llvm::StringRef(what.var->name).split('_').first;
        });
    const auto place = own == function.parameters.rend() ? std::ssize(function.parameters)
                                                         : function.parameters.rend() - own;
    function.parameters.insert(function.parameters.begin() + place, {input.var});
    for (auto [arguments, value] : llvm::zip(outlined.arguments, input.values))
      arguments.insert(arguments.begin() + place, value);
  }
  name_parameters_for_copies(function);
  if (function.parameters.size() > most_parameters) return std::nullopt;
  return outlined;
}

}  // namespace sluice
