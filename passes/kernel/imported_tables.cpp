// An imported table that OpenCL's constant memory cannot hold goes to its readers as an argument.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <regex>

#include "ir/diagnostics/diagnostic_codes.h"
#include "ir/tables/c_tables.h"
#include "ir/tables/imported_tables.h"
#include "passes/kernel/passes.h"

namespace sluice {
namespace {

/// Puts `first` before the other arguments in each call of `function`, or in its definition.
std::string with_first(const std::string &text, const std::string &function,
                       const std::vector<std::string> &first) {
  const std::string opening = fmt::format("{}({}", function, fmt::join(first, ", "));
  return std::regex_replace(
      std::regex_replace(text, std::regex(fmt::format(R"(\b{}\((?!\)))", function)),
                         opening + ", "),
      std::regex(fmt::format(R"(\b{}\(\))", function)), opening + ")");
}

void add_parameters(const CCode &code, const ImportedTables &tables, CDefinition &function) {
  std::map<std::string, std::string> names;
  std::vector<std::string> parameters;
  for (const std::string &name : tables.uploads.at(function.name)) {
    const CDefinition &table = definition_of(code, name);
    std::string &own = names[name] = name + "_copy";
    while (llvm::is_contained(function.locals, own) || llvm::is_contained(function.uses, own))
      own += "_";
    function.locals.push_back(own);
    if (std::erase(function.uses, name) > 0)
      function.text = std::regex_replace(without_sizeof(function.text, table),
                                         std::regex(R"(\b)" + name + R"(\b)"), own);
    const CTableLayout layout = layout_of(table);
    parameters.push_back(fmt::format(
        "__global const {} {}", layout.type == Type::Bool ? "unsigned char" : layout.element,
        layout.shape.size() == 1
            ? "*" + own
            : fmt::format("(*{})[{}]", own, fmt::join(llvm::drop_begin(layout.shape), "]["))));
  }
  function.text = with_first(function.text, function.name, parameters);
  for (const auto &[callee, read] : tables.uploads) {
    if (!llvm::is_contained(function.uses, callee)) continue;
    std::vector<std::string> arguments;
    for (const std::string &name : read) arguments.push_back(names.at(name));
    function.text = with_first(function.text, callee, arguments);
  }
}

void refuse_misfits(const ImportedTables &tables, const Kernel &kernel, const Span &span) {
  visit_expressions(kernel.body, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op != Op::Extern || !tables.misfits.contains(e->name)) return;
      throw InputError(
          Code::TooLarge, span,
          fmt::format("'{}' needs a pointer into '{}', which is past OpenCL's 64 KiB of constant "
                      "memory, and "
                      "imported pointers also reach local variables; subscript the table instead",
                      e->name, tables.misfits.at(e->name)));
    });
  });
}

void add_arguments(const CCode &code, const ImportedTables &tables, Kernel &kernel) {
  std::map<std::string, Var> pointers;
  const auto pointer_to = [&](const std::string &name) {
    if (!pointers.contains(name)) {
      const CTableLayout layout = layout_of(definition_of(code, name));
      KernelParameter parameter{{.var = pointers[name] = make_var(name + "_copy", layout.type),
                                 .is_pointer = true,
                                 .space = Space::Global},
                                KernelParameter::Source::Table};
      for (const int64_t extent : llvm::drop_begin(layout.shape))
        parameter.what.dimensions.push_back(integer(extent));
      parameter.table.constant = make_var(name, layout.type);
      kernel.parameters.push_back(std::move(parameter));
    }
    return address(pointers[name], {});
  };
  rewrite_expressions(kernel.body, [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      if (e->op != Op::Extern || !tables.uploads.contains(e->name)) return e;
      Exprs args;
      for (const std::string &name : tables.uploads.at(e->name)) args.push_back(pointer_to(name));
      llvm::append_range(args, e->args);
      return with_args(e, std::move(args));
    });
  });
}

}  // namespace

void pass_imported_tables(Module &module, const Target &target) {
  if (target.id != Target::Id::OpenCl) return;
  CCode &code = module.program.c_code;
  const ImportedTables tables(code);
  if (tables.uploads.empty() && tables.misfits.empty()) return;
  for (CDefinition &function : code.definitions) {
    if (tables.has_global_pointers && !function.is_table)
      function.text = std::regex_replace(function.text, pointer_type(), "__global $&");
    if (tables.uploads.contains(function.name)) add_parameters(code, tables, function);
  }
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      const Group &group = lowered.plan.groups[kernel.group];
      if (group.is_on_host) continue;
      refuse_misfits(tables, kernel, module.program[group.written().back()].span);
      add_arguments(code, tables, kernel);
    }
  }
}

}  // namespace sluice
