#include "emit/bindings/fortran.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "emit/bindings/fortran_text.h"
#include "emit/interface.h"
#include "ir/print.h"

namespace sluice {
namespace {

constexpr std::ptrdiff_t most_continuation_lines = 255;
/// Within the module, its interface block and a function.
constexpr size_t function_depth = 2;
constexpr size_t argument_depth = 3;

struct FortranType {
  std::string_view base;
  /// A name from iso_c_binding.
  std::string_view kind;
};

constexpr FortranType handle{"type", "c_ptr"};

/// A signed integer holds the bits of an unsigned one, or of a half.
FortranType fortran_type(Type type) {
  if (type == Type::Bool) return {"logical", "c_bool"};
  if (type == Type::F32) return {"real", "c_float"};
  if (type == Type::F64) return {"real", "c_double"};
  switch (bytes_of(type)) {
    case 1: return {"integer", "c_int8_t"};
    case 2: return {"integer", "c_int16_t"};
    case 4: return {"integer", "c_int32_t"};
    default: return {"integer", "c_int64_t"};
  }
}

FortranNames names_beside_kinds() {
  FortranNames names;
  for (const char *kind : {"c_ptr", "c_bool", "c_float", "c_double", "c_int8_t", "c_int16_t",
                           "c_int32_t", "c_int64_t"})
    names.claim(kind);
  return names;
}

std::string_view direction_of(const Parameter &parameter) {
  if (!parameter.is_output) return "in";
  return parameter.is_input ? "inout" : "out";
}

/// The interface bodies of one pipeline's two functions.
class Binding {
 public:
  /// `names` holds those that no argument may have.
  Binding(const Pipeline &pipeline, FortranNames names)
      : pipeline_(pipeline), context_(names.claim("ctx")) {
    for (const Parameter &parameter : pipeline.parameters) {
      if (!parameter.c_type.empty() && !parameter.is_record)
        throw InputError(
            parameter.span,
            fmt::format("{} has the imported type {}, which Fortran cannot pass by value; pass a "
                        "scalar, or leave {} out with --pipeline",
                        parameter.name, parameter.c_type, pipeline.name));
      if (!parameter.record) arguments_.push_back({parameter, names.claim(parameter.name)});
    }
    for (const Size &size : pipeline.sizes) sizes_.push_back(names.claim(size.var->name));
  }

  /// `label` is the function's name in C.
  std::string on_buffers(const std::string &name, const std::string &label) {
    return fortran_comment(function_depth, description()) + function(name, label, false);
  }

  std::string on_arrays(const std::string &name, const std::string &label) {
    return fortran_comment(function_depth,
                           {"The same on arrays. It returns with the results in place."}) +
           function(name, label, true);
  }

 private:
  struct Argument {
    const Parameter &parameter;
    std::string name;
  };

  [[nodiscard]] Comment description() const {
    size_t name_width = 0;
    for (const Argument &each : arguments_) name_width = std::max(name_width, each.name.size());
    Comment lines = pipeline_.comment;
    if (!lines.empty()) lines.emplace_back();
    for (const auto &[parameter, name] : arguments_) {
      std::vector<std::string> extents;
      extents.reserve(parameter.shape.size());
      for (const Expr &extent : parameter.shape) extents.insert(extents.begin(), describe(extent));
      const std::string type =
          parameter.is_record ? "a bind(C) type with the members of " + parameter.c_type
          : extents.empty()
              ? std::string(name_of(parameter.type))
              : fmt::format("{}({})", name_of(parameter.type), fmt::join(extents, ", "));
      lines.push_back(
          fmt::format("  {:<{}}  {:<5}  {}", name, name_width, direction_of(parameter), type));
      for (const std::string &line : parameter.comment)
        lines.push_back(std::string(name_width + 11, ' ') + line);
    }
    return lines;
  }

  /// Reversed, since Fortran's first index moves fastest. Fortran would divide differently, so a
  /// shape that needs arithmetic is left to the caller.
  [[nodiscard]] std::string dimensions(const Exprs &shape) const {
    std::vector<std::string> extents;
    for (const Expr &extent : shape) {
      const auto size = std::ranges::find_if(
          pipeline_.sizes, [&](const Size &each) { return is_ref(extent, each.var); });
      if (size != pipeline_.sizes.end()) {
        extents.push_back(sizes_[static_cast<size_t>(size - pipeline_.sizes.begin())]);
      } else if (const std::optional<int64_t> constant = as_integer(extent)) {
        extents.push_back(std::to_string(*constant));
      } else {
        return "(*)";
      }
    }
    return fmt::format("({})", fmt::join(extents.rbegin(), extents.rend(), ", "));
  }

  std::string spelled(FortranType type) {
    kinds_.insert(type.kind);
    return fmt::format("{}({})", type.base, type.kind);
  }

  std::string declaration(const Argument &argument, bool is_plain) {
    const auto &[parameter, name] = argument;
    if (parameter.scalar)
      return fmt::format("{}, value :: {}", spelled(fortran_type(parameter.type)), name);
    // An assumed type cannot have intent(out).
    if (parameter.is_record)
      return fmt::format("type(*), intent({}) :: {}", parameter.is_output ? "inout" : "in", name);
    if (!parameter.shape.empty() && !is_plain)
      return fmt::format("{}, value :: {}", spelled(handle), name);
    return fmt::format("{}, intent({}) :: {}{}", spelled(fortran_type(parameter.type)),
                       direction_of(parameter), name,
                       parameter.shape.empty() ? "" : dimensions(parameter.shape));
  }

  std::string function(const std::string &name, const std::string &label, bool is_plain) {
    kinds_.clear();
    const std::string int32 = spelled(fortran_type(Type::I32));
    std::vector<std::string> names{context_};
    std::vector<std::string> declarations{spelled(handle) + ", value :: " + context_};
    if (is_plain && !sizes_.empty())
      declarations.push_back(fmt::format("{}, value :: {}", int32, fmt::join(sizes_, ", ")));
    for (const Argument &argument : arguments_) {
      names.push_back(argument.name);
      declarations.push_back(declaration(argument, is_plain));
    }
    if (is_plain) names.insert(names.end(), sizes_.begin(), sizes_.end());

    std::string text =
        fortran_statement(function_depth, fmt::format("{} function {}({}) bind(C, name=\"{}\")",
                                                      int32, name, fmt::join(names, ", "), label));
    if (std::ranges::count(text, '\n') - 1 > most_continuation_lines)
      throw InputError(pipeline_.span,
                       fmt::format("the parameters of {} do not fit in one Fortran statement; "
                                   "give it fewer, or shorter names",
                                   pipeline_.name));
    text += fortran_statement(argument_depth, fmt::format("import :: {}", fmt::join(kinds_, ", ")));
    for (const std::string &each : declarations) text += fortran_statement(argument_depth, each);
    return text + fortran_statement(function_depth, "end function");
  }

  const Pipeline &pipeline_;
  std::string context_;
  std::vector<Argument> arguments_;
  std::vector<std::string> sizes_;
  /// Those that the current function has used.
  std::set<std::string_view> kinds_;
};

std::string module_text(const Module &module, const EmitOptions &options) {
  Namer namer(module.program.c_code);
  const std::vector<Exports> labels = claim_exports(module, options, namer);
  FortranNames names = names_beside_kinds();
  std::vector<Exports> functions(labels.size());
  for (size_t i = 0; i < labels.size(); i++)
    functions[i].name = names.claim_for_function(labels[i].name);
  for (size_t i = 0; i < labels.size(); i++)
    functions[i].second_name = names.claim(labels[i].second_name);
  const std::string module_name =
      names.claim(options.prefix + to_identifier(options.stem) + "_pipe");

  std::string exports;
  std::vector<std::string> bodies;
  for (size_t i = 0; i < labels.size(); i++) {
    const auto &[name, second_name] = functions[i];
    // Other pipelines' names are left out, so that a new pipeline renames no argument.
    FortranNames taken = names_beside_kinds();
    for (const std::string &each : {name, second_name, module_name}) taken.claim(each);
    Binding binding(module.pipelines[i].pipeline, taken);
    exports += fortran_statement(1, fmt::format("public :: {}, {}", name, second_name));
    bodies.push_back(binding.on_buffers(name, labels[i].name));
    bodies.push_back(binding.on_arrays(second_name, labels[i].second_name));
  }
  const Comment opening{
      fmt::format("Generated by Sluice from {}.pipe. Change that file and compile it again.",
                  options.stem),
      "",
      "Shapes are in Fortran's order: a[y, x] in the source is a(x + 1, y + 1) here. Each function",
      "returns a status. Contexts, buffers and statuses come from sl_runtime, in sluice.f90."};
  return fmt::format(
      "{}module {}\n  use, intrinsic :: iso_c_binding, only: c_ptr, c_bool, c_float, c_double\n"
      "  use, intrinsic :: iso_c_binding, only: c_int8_t, c_int16_t, c_int32_t, c_int64_t\n"
      "  implicit none\n  private\n{}\n  interface\n{}  end interface\nend module\n",
      fortran_comment(0, opening), module_name, exports, fmt::join(bodies, "\n"));
}

}  // namespace

GeneratedFile emit_fortran(const Module &module, const EmitOptions &options) {
  return {options.stem + ".f90", module_text(module, options)};
}

std::vector<GeneratedFile> fortran_runtime_files() {
  std::vector<GeneratedFile> files;
  for (const char *name : {"sluice.f90", "sluice_fortran.c"})
    files.push_back({name, std::string(fortran_runtime_file(name))});
  return files;
}

}  // namespace sluice
