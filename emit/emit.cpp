#include "emit/emit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>

#include "emit/carried_code.h"
#include "emit/host/host_code.h"
#include "emit/layout.h"
#include "emit/literals.h"
#include "emit/standalone/functions.h"
#include "emit/standalone/link.h"
#include "ir/called_functions.h"

namespace sluice {
namespace {

Backend backend_for(const Target &target) {
  switch (target.id) {
    case Target::Id::Cuda: return cuda_backend();
    case Target::Id::OpenCl: return opencl_backend();
    case Target::Id::Hvx: return hvx_backend();
    case Target::Id::C: break;
  }
  return c_backend();
}

std::string table_elements(const Dialect &dialect, const Array &array, Type type, size_t axis,
                           size_t &next) {
  if (axis == array.rank()) return literal(dialect, type, array.elements[next++]);
  std::string text;
  for (int64_t i = 0; i < array.shape[axis]->value.integer; i++)
    text += (i == 0 ? "" : ", ") + table_elements(dialect, array, type, axis + 1, next);
  return "{" + text + "}";
}

std::string table_definition(const Dialect &dialect, const Array &array, Type type,
                             std::string declarator) {
  for (const Expr &extent : array.shape) declarator += fmt::format("[{}]", extent->value.integer);
  size_t next = 0;
  return fmt::format("{}{} {} {} = {};\n\n", comment(array.comment), dialect.table_qualifiers,
                     dialect.type(type), declarator, table_elements(dialect, array, type, 0, next));
}

/// The host's copies of the imported tables that it uploads. A header's own may be out of its
/// reach.
std::string uploaded_tables(const Module &module, const std::string &prefix, Namer &namer) {
  std::string text;
  std::map<std::string, std::string> names;
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Kernel &kernel : lowered.kernels) {
      for (const KernelParameter &parameter : kernel.parameters) {
        const Var &table = parameter.table.constant;
        if (!table) continue;
        if (!names.contains(table->name)) {
          const std::string &source =
              std::ranges::find(module.program.c_code.definitions, table->name, &CDefinition::name)
                  ->text;
          text += fmt::format("// The imported {}.\nstatic const {} {}{}\n", table->name,
                              c_dialect().type(table->type),
                              names[table->name] = namer.claim(prefix + table->name),
                              source.substr(source.find('[')));
        }
        namer.alias(table, names[table->name]);
      }
    }
  }
  return text;
}

/// The runtime goes first, so that no name or macro of an imported header reaches it.
std::string opening_for(const std::string &code, const Module &module, const Target &target,
                        const Backend &backend, const EmitOptions &options, const Helpers &used) {
  const CCode &imported = module.program.c_code;
  const std::string assertions = assertion_lines(imported, target);
  const std::string rest =
      fmt::format("\n#include \"{}\"\n\n", header_name(options.stem)) +
      (exports_imported_types(module) ? ""
                                      : include_lines(imported, options.stem, backend.language)) +
      assertions;
  if (options.runtime != Runtime::None)
    return fmt::format(
        "{}#include \"{}\"\n{}{}", module.program.is_strict ? "#define SL_STRICT_FP\n\n" : "",
        backend.runtime_headers[0],
        assertions.empty() ? "" : fmt::format("#include \"{}\"\n", assertion_header), rest);
  std::vector<std::string_view> headers = backend.standalone.headers;
  if (module.program.is_strict) headers.emplace_back("sluice_internal/strict.h");
  if (!assertions.empty()) headers.push_back(assertion_header);
  if (target.selects_vectors &&
      (!imported.headers.empty() || std::ranges::any_of(used.types, is_float)))
    headers.emplace_back("sluice_internal/freestanding_math.h");
  return helpers_for(assertions + code, headers) + rest;
}

/// `limit` is the device's, on threads.
std::string enum_of(const std::vector<ConstantText> &constants, const Helpers &used,
                    std::string_view limit = "") {
  std::vector<std::string> named;
  for (const auto &[var, name, value, is_limited, is_placed] : constants) {
    if (is_placed || !used.variables.contains(var)) continue;
    named.push_back(!is_limited || limit.empty() ? fmt::format("{} = {}", name, value)
                    : value == gpu_block_threads
                        ? fmt::format("{} = {}", name, limit)
                        : fmt::format("{0} = {1} < {2} ? {1} : {2}", name, limit, value));
  }
  return named.empty() ? "" : fmt::format("enum {{ {} }};\n\n", fmt::join(named, ", "));
}

/// For a kernel that a schedule takes off the GPU. The file may be C++, and has no macros for
/// loops.
Dialect host_dialect_for(const Backend &backend) {
  Dialect dialect = c_dialect();
  dialect.vectorize = dialect.unroll = "";
  if (backend.language == Language::Cpp) dialect.restrict = backend.dialect.restrict;
  return dialect;
}

std::string function_text(CPrinter &printer, Namer &namer, const std::string &head,
                          const std::vector<Declaration> &parameters, const Block &body) {
  const Namer::Scope scope(namer);
  std::vector<std::string> list;
  list.reserve(parameters.size());
  for (const Declaration &parameter : parameters)
    list.push_back(printer.declaration(parameter, true));
  if (list.empty()) list.emplace_back("void");
  return fmt::format("{}({}) {{\n{}}}\n{}", head, fmt::join(list, ", "), printer.statements(body),
                     page_break);
}

std::string kernel_text(CPrinter &printer, Namer &namer, const Kernel &kernel,
                        const std::string &head, const std::string &name) {
  std::vector<Declaration> parameters;
  parameters.reserve(kernel.parameters.size());
  for (const KernelParameter &parameter : kernel.parameters) parameters.push_back(parameter.what);
  return function_text(printer, namer,
                       fmt::format("{}{} {}", comment({}, kernel.description), head, name),
                       parameters, kernel.body);
}

/// Writes what runs on the device: constants, tables, functions and kernels.
class DeviceWriter {
 public:
  DeviceWriter(const Module &module, const Target &target, const Backend &backend, Namer &namer,
               Sections &sections, Trace *trace)
      : module_(module),
        in_lanes_(functions_in_lanes(module.program, module.pipelines, target)),
        backend_(backend),
        namer_(namer),
        sections_(sections),
        printer_(backend.dialect, namer, sections.helpers, trace) {}

  /// Returns the kernels' names.
  std::map<const Kernel *, std::string> run() {
    std::map<const Kernel *, std::string> names;
    for (const LoweredPipeline &lowered : module_.pipelines) {
      for (const Kernel &each : lowered.kernels)
        names[&each] = each.same_as ? names[&lowered.code_of(each)] : namer_.claim(each.name);
    }
    for (const auto &[var, value] : module_.constants)
      sections_.constants.push_back(
          {var, namer_.declare(var), value, var->range.lo < var->range.hi});
    const std::string prefix = sections_.module + "_";
    if (backend_.dialect.library_function != nullptr)
      sections_.device += printer_.from(
          {calls_of_imports(module_), true},
          carry_c_code(module_, backend_.dialect, prefix, namer_, printer_, sections_.helpers));
    for (const auto &[id, var] : module_.tables)
      sections_.device += printer_.from({{whole_statement(module_.program[id].span)}},
                                        table_definition(backend_.dialect, module_.program[id],
                                                         var->type, namer_.declare(var, prefix)));
    for (const auto &[id, var] : module_.tables) sections_.helpers.types.insert(var->type);
    for (const Routine &each : module_.routines) routine(each);
    for (const LoweredPipeline &lowered : module_.pipelines) {
      for (const Kernel &each : lowered.kernels) {
        if (lowered.plan.groups[each.group].is_on_host || each.same_as) continue;
        sections_.has_launches = true;
        const std::string text = printer_.from_kernel(module_.program, lowered, each.group, [&] {
          return kernel_with_parts(each, names[&each]);
        });
        sections_.device += new_constants() + text;
      }
    }
    return names;
  }

 private:
  /// Defines those that the last kernel was the first to use.
  std::string new_constants() {
    std::string text = enum_of(sections_.constants, sections_.helpers, backend_.thread_limit);
    for (ConstantText &each : sections_.constants)
      each.is_placed = sections_.helpers.variables.contains(each.var);
    return text;
  }

  std::string kernel_with_parts(const Kernel &kernel, const std::string &name) {
    const std::string head =
        backend_.kernel_head(kernel, kernel.threads ? printer_.value(kernel.threads) : "");
    std::string text;
    for (const Subroutine *part : subroutines_in(module_, kernel.body)) {
      if (written_.insert(part).second) text += subroutine(*part, kernel);
    }
    text += kernel_text(printer_, namer_, kernel, head, name);
    return backend_.kernel_entry != nullptr ? text + entry(kernel, name) : text;
  }

  std::string subroutine(const Subroutine &part, const Kernel &caller) {
    // Packed strides are constants only where it is inlined.
    const std::string_view apart = backend_.dialect.apart_qualifiers;
    const std::string_view qualifiers =
        part.name->is_apart && !apart.empty() && !has_pixel_stride(caller)
            ? apart
            : backend_.dialect.subroutine_qualifiers;
    const std::string head =
        fmt::format("{}{} {} {}", comment({}, fmt::to_string(fmt::join(part.name->comment, " "))),
                    qualifiers, backend_.dialect.type(part.name->type), namer_.declare(part.name));
    return printer_.from_part(part.name,
                              function_text(printer_, namer_, head, part.parameters, part.body));
  }

  std::string entry(const Kernel &kernel, const std::string &name) {
    const Namer::Scope scope(namer_);
    std::vector<std::string> parameters;
    parameters.reserve(kernel.parameters.size());
    for (const KernelParameter &parameter : kernel.parameters)
      parameters.push_back(namer_.declare(parameter.what.var));
    return backend_.kernel_entry(kernel, name, parameters);
  }

  void routine(const Routine &routine) {
    const Function &source = module_.program[routine.function];
    const std::string name = namer_.claim(sections_.module + "_" + source.name);
    printer_.name_function(routine.function, name);
    sections_.helpers.types.insert(routine.type);
    std::vector<Declaration> parameters;
    parameters.reserve(routine.parameters.size());
    for (const Var &var : routine.parameters) parameters.push_back({var});
    // A call would leave its loop scalar.
    const std::string_view qualifiers = in_lanes_.contains(routine.function)
                                            ? backend_.dialect.subroutine_qualifiers
                                            : backend_.dialect.function_qualifiers;
    sections_.device += function_text(printer_, namer_,
                                      fmt::format("{}{} {} {}", comment(source.comment), qualifiers,
                                                  backend_.dialect.type(routine.type), name),
                                      parameters, routine.body);
  }

  const Module &module_;
  std::set<FunctionId> in_lanes_;
  const Backend &backend_;
  Namer &namer_;
  Sections &sections_;
  CPrinter printer_;
  std::set<const Subroutine *> written_;
};

}  // namespace

std::string Sections::other_constants(const Helpers &used) const {
  return enum_of(constants, used);
}

std::vector<GeneratedFile> runtime_files(const Target &target) {
  std::vector<GeneratedFile> files;
  const auto add = [&](std::string_view name) {
    files.push_back({std::string(name), std::string(runtime_header(name))});
  };
  std::ranges::for_each(common_runtime_headers, add);
  std::ranges::for_each(backend_for(target).runtime_headers, add);
  return files;
}

std::vector<GeneratedFile> emit(const Module &module, const Target &target,
                                const EmitOptions &options, Trace *trace) {
  const bool is_standalone = options.runtime == Runtime::None;
  Backend backend = backend_for(target);
  // That is how the runtime's workers call a kernel.
  if (is_standalone && target.selects_vectors) backend.kernel_entry = nullptr;
  const auto format = [&](const std::string &code) { return lay_out(code, options.style_file); };
  Sections sections{
      .stem = options.stem,
      .module = to_identifier(options.stem),
      .banner = banner(options),
      .is_strict = module.program.is_strict,
      .lay_out =
          [&](const std::string &code) {
            return trace != nullptr ? trace->lay_out(code, format) : format(code);
          },
  };
  sections.opening = [&](const std::string &code) {
    return opening_for(code, module, target, backend, options, sections.helpers);
  };
  Namer namer(module.program.c_code);
  const std::vector<Exports> exports = claim_exports(module, options, namer);
  const std::string builder =
      is_standalone ? namer.claim(options.prefix + sections.module + "_build_kernels") : "";
  sections.source_array = namer.claim(sections.module + "_source");
  const std::map<const Kernel *, std::string> kernel_names =
      DeviceWriter(module, target, backend, namer, sections, trace).run();

  const Dialect host_dialect = host_dialect_for(backend);
  for (const auto &[id, var] : module.host_tables)
    sections.host += table_definition(host_dialect, module.program[id], var->type,
                                      namer.declare(var, sections.module + "_"));
  if (target.is_gpu) sections.host += uploaded_tables(module, sections.module + "_", namer);
  CPrinter host_printer(host_dialect, namer,
                        backend.has_separate_host_file ? sections.host_helpers : sections.helpers,
                        trace);
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Kernel &kernel : lowered.kernels) {
      if (lowered.plan.groups[kernel.group].is_on_host)
        sections.host += host_printer.from_kernel(module.program, lowered, kernel.group, [&] {
          return kernel_text(host_printer, namer, kernel, "static void", kernel_names.at(&kernel));
        });
    }
  }
  const HostContext context{module.program, backend, target,      sections.source_array,
                            kernel_names,   namer,   host_printer};
  const StandaloneText standalone =
      is_standalone ? standalone_functions(module, exports, builder, context) : StandaloneText();
  sections.host += standalone.definitions;
  for (size_t i = 0; i < exports.size() && !is_standalone; i++)
    sections.host += host_functions(module.pipelines[i], exports[i], context);

  std::vector<GeneratedFile> files = backend.files(sections);
  const std::string header =
      is_standalone ? header_around(standalone.includes, standalone.declarations, module, options)
                    : header_text(module, options);
  files.push_back({header_name(options.stem), sections.lay_out(sections.banner + header)});
  std::ranges::move(copied_headers(module.program.c_code, options.stem), std::back_inserter(files));
  if (options.runtime == Runtime::Copy)
    std::ranges::move(runtime_files(target), std::back_inserter(files));
  return files;
}

}  // namespace sluice
