// Each call of a `fn` with statements gets a subroutine, which also takes the memory and the sizes
// that its reads need. Those that come out alike are made one later.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"
#include "ir/procedures/procedure.h"
#include "passes/analysis/work.h"
#include "passes/kernel/passes.h"
#include "passes/lower/flatten.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Declarations = std::vector<Declaration>;

void add_declarations(Block &body, Declarations &known) {
  for_each_block(body, [&](const Block &block) {
    for (const Statement &statement : block) {
      if (const auto *declaration = std::get_if<Declare>(&statement))
        known.push_back(declaration->what);
      if (const auto *loop = std::get_if<For>(&statement)) known.push_back({loop->var});
    }
  });
}

/// How a function that only reads the variable takes it.
Declaration as_parameter(const Declaration &what) {
  if (!what.is_pointer && what.dimensions.empty()) return {what.var};
  const Exprs inner{what.dimensions.begin() + (what.is_pointer ? 0 : 1), what.dimensions.end()};
  // C does not add `const` to a pointer to arrays unasked.
  return {.var = what.var,
          .is_pointer = true,
          .dimensions = inner,
          .is_writable = what.is_writable && !inner.empty(),
          .space = what.space,
          .may_alias = true};
}

void return_by_pointers(Block &body, const std::vector<Var> &results) {
  for_each_block(body, [&](Block &block) {
    const auto *last = block.empty() ? nullptr : std::get_if<Return>(&block.back());
    if (last == nullptr) return;
    const Exprs values = last->value->args;
    block.pop_back();
    for (const auto &[result, value] : llvm::zip(results, values))
      block.emplace_back(Assign{
          make({.op = Op::Pointee, .type = result->type, .args = {value_of(result)}}), value});
    if (&block != &body) block.emplace_back(Return{});
  });
}

/// Has the function speak of its arrays in its own words, and take their extents as parameters. It
/// is then the same for each level of a pyramid.
class OwnNames {
 public:
  OwnNames(const Program &program, const ProcedureHead &head) : program_(program), head_(head) {}

  /// Adds a parameter and an argument for each extent that is used.
  void take_extents(Subroutine &function, Exprs &args) const {
    for (const auto &[array, name, sizes] : head_.arrays) {
      const Exprs &shape = program_[array].shape;
      for (const auto &[axis, extent] : llvm::enumerate(shape)) {
        if (extent->op == Op::Constant) continue;
        const std::string word = shape.size() == 2   ? (axis == 0 ? "height" : "width")
                                 : shape.size() == 1 ? "length"
                                                     : ordinal(axis) + "_extent";
        const Var size =
            make_var(sizes[axis].empty() ? fmt::format("{}_{}", name, word) : sizes[axis],
                     Type::I32, {0, max_extent});
        const Rewriter replace = [&, old = extent](const Expr &e) {
          return equal(e, old) ? value_of(size) : map_args(e, replace);
        };
        rewrite_expressions(function.body, replace);
        if (!variables_in(function.body).contains(size)) continue;
        function.parameters.push_back({size});
        args.push_back(extent);
      }
    }
  }

  void rename_memory(Subroutine &function) const {
    std::map<std::string, std::string> latest;
    for (Declaration &what : function.parameters) {
      // A stride follows its array, and is named for it.
      if (what.is_pointer) latest = {{what.var->name, name_of(what.var)}};
      const std::string name = with_names(what.var->name, latest);
      if (name == what.var->name) continue;
      const Var old = std::exchange(what.var, make_var(name, what.var->type, what.var->range));
      rewrite_nodes(function.body, [&](const Expr &e) { return with_variable(e, old, what.var); });
    }
  }

 private:
  [[nodiscard]] std::string name_of(const Var &memory) const {
    for (const ProcedureHead::ArrayParameter &parameter : head_.arrays) {
      for (std::optional id = parameter.array; id; id = copied_array(program_, program_[*id])) {
        if (memory->array == id) return parameter.name;
      }
    }
    return memory->name;
  }

  const Program &program_;
  const ProcedureHead &head_;
};

void outline_within(Block &body, Declarations known, Module &module);

Expr outlined(const Expr &call, const Declarations &outside, Module &module) {
  const ProcedureHead &head = head_of(module.program, call);
  Subroutine function{std::make_shared<Variable>(
      Variable{.name = head.name, .type = call->type, .range = {}, .comment = head.comment})};
  flatten(module.program, call->args[1], function.body);
  Declarations inside = outside;
  for (const Var &parameter : call->vars) inside.push_back({parameter});
  outline_within(function.body, inside, module);

  Exprs args;
  const auto add = [&](const Declaration &what, const Expr &value) {
    function.parameters.push_back(what);
    args.push_back(value);
  };
  const OwnNames names(module.program, head);
  names.take_extents(function, args);
  const Declarations extents = std::exchange(function.parameters, {});
  const Exprs lengths = std::exchange(args, {});
  std::set<Var> used = variables_in(function.body);
  for (const Declaration &what : outside) {
    if (used.erase(what.var) > 0) add(as_parameter(what), value_of(what.var));
  }
  names.rename_memory(function);
  for (const auto &[extent, length] : llvm::zip(extents, lengths)) add(extent, length);
  const Exprs &values = call->args[0]->args;
  for (const auto &[parameter, value] : llvm::zip(call->vars, values)) {
    if (used.contains(parameter)) add({parameter}, value);
  }
  std::vector<Var> results;
  for (const auto &[result, pointer] :
       llvm::zip(head.results, llvm::drop_begin(values, call->vars.size())))
    add({.var = results.emplace_back(renamed(result, result->name + "_out")),
         .is_pointer = true,
         .is_writable = true,
         .may_alias = true},
        pointer);
  if (!results.empty()) return_by_pointers(function.body, results);
  return call_of(module.subroutines.emplace_back(std::move(function)).name, std::move(args));
}

void outline_within(Block &body, Declarations known, Module &module) {
  add_declarations(body, known);
  const Rewriter replace = [&](const Expr &e) {
    if (e->op != Op::Procedure) return map_args(e, replace);
    return outlined(with_args(e, {replace(e->args[0]), e->args[1]}), known, module);
  };
  rewrite_expressions(body, replace);
}

}  // namespace

void outline_procedures(Module &module, const Target &target) {
  if (module.program.procedures.empty()) return;
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      Declarations parameters;
      for (const KernelParameter &parameter : kernel.parameters)
        parameters.push_back(parameter.what);
      // Unless it hears that one block at a time will do, nvcc spills to fit in another.
      visit_nodes(kernel.body, [&](const Expr &e) {
        if (target.is_gpu && e->op == Op::Procedure &&
            work_of(module.program, e) > gpu::most_function_work)
          kernel.resident_blocks = 1;
      });
      outline_within(kernel.body, parameters, module);
    }
  }
}

}  // namespace sluice
