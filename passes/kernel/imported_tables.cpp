#include "passes/kernel/imported_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <regex>

#include "ir/c_tables.h"
#include "ir/diagnostic_codes.h"

namespace sluice {
namespace {

/// Otherwise each thread has its own copy of a table that a function points into.
constexpr int64_t most_private_table_bytes = 1024;

const CDefinition &definition_of(const CCode &code, const std::string &name) {
  return *std::ranges::find(code.definitions, name, &CDefinition::name);
}

/// A pointer has another size than its table.
std::string without_sizeof(const std::string &text, const CDefinition &table) {
  return std::regex_replace(
      text, std::regex(fmt::format(R"(\bsizeof ?(\({0}\)|{0}\b(?!\[)))", table.name)),
      fmt::format("{}UL", layout_of(table).bytes()));
}

bool points_into_table(const CCode &code, const CDefinition &function, const std::string &name) {
  const CDefinition &table = definition_of(code, name);
  return table.is_table && points_into(without_sizeof(function.text, table), table);
}

/// The tables that functions do more with than read their elements.
std::set<std::string> tables_pointed_into(const CCode &code) {
  std::set<std::string> names;
  for (const CDefinition &function : code.definitions) {
    for (const std::string &used : function.uses) {
      if (points_into_table(code, function, used)) names.insert(used);
    }
  }
  return names;
}

constexpr std::string_view scalar_type =
    R"((?:(?:unsigned|signed|long) )*(?:bool|char|short|int|long|float|double))";

std::regex pointer_type() {
  return std::regex(fmt::format(R"(\b(?:const )?{} \(?\*)", scalar_type));
}

/// OpenCL's pointers have an address space, so this is when all can be made global.
bool pointers_are_only_into_tables(const CCode &code) {
  const auto has_pointers = [&](const std::string &name) {
    const CDefinition &each = definition_of(code, name);
    return !each.is_table && std::regex_search(each.text, pointer_type());
  };
  return std::ranges::none_of(code.definitions, [&](const CDefinition &function) {
    if (!has_pointers(function.name) && std::ranges::none_of(function.uses, has_pointers))
      return false;
    // Clang prints no space after a unary `&`.
    return std::regex_search(function.text,
                             std::regex(fmt::format(R"(\b{} \w+\[|&\(*({})\b(?!\[))", scalar_type,
                                                    fmt::join(function.locals, "|"))));
  });
}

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

ImportedTables::ImportedTables(const CCode &code) {
  const std::set<std::string> pointed_into = tables_pointed_into(code);
  const bool can_point_to_uploads = !pointed_into.empty() && pointers_are_only_into_tables(code);
  // Those that have to stay come first, and then the smallest.
  std::multimap<std::pair<bool, int64_t>, std::string> claims;
  for (const CDefinition &table : code.definitions) {
    const bool can_leave = can_point_to_uploads || !pointed_into.contains(table.name);
    if (table.is_table) claims.emplace(std::pair(can_leave, layout_of(table).bytes()), table.name);
  }
  std::set<std::string> left_over;
  for (const auto &[claim, name] : claims) {
    const auto [can_leave, bytes] = claim;
    ConstantMemory rest = room_left;
    const bool fits =
        rest.take(bytes) && (bytes <= most_private_table_bytes || !pointed_into.contains(name));
    if (!can_leave && bytes > ConstantMemory().bytes) {
      misfits[name] = name;
    } else if (fits || !can_leave) {
      room_left = rest;
    } else {
      left_over.insert(name);
      has_global_pointers = has_global_pointers || pointed_into.contains(name);
    }
  }
  if (has_global_pointers) left_over.insert(pointed_into.begin(), pointed_into.end());
  for (const CDefinition &function : code.definitions) {
    for (const std::string &used : function.uses) {
      if (left_over.contains(used)) uploads[function.name].insert(used);
      if (misfits.contains(used)) misfits[function.name] = misfits[used];
      if (const auto callee = uploads.find(used); callee != uploads.end())
        uploads[function.name].insert(callee->second.begin(), callee->second.end());
    }
  }
}

void pass_imported_tables(Module &module) {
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
