// Every name here starts with sl_, since the imported headers may have any other.
#include "driver/run/glue.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "driver/errors.h"
#include "driver/run/call.h"
#include "emit/emit.h"
#include "emit/literals.h"

namespace sluice {
namespace {

std::string scalar_at(Type type, size_t i) {
  return fmt::format("*({} *)sl_values[{}]", c_type(type), i);
}

std::string given_value(const Parameter &parameter, const Linkage &linkage) {
  if (linkage.values.contains(parameter.name)) return linkage.values.at(parameter.name);
  if (parameter.c_type == "MPI_Comm") return "MPI_COMM_WORLD";
  throw UsageError(fmt::format("{0} has the C type {1}; give --in {0}=VALUE, as C spells it",
                               parameter.name, parameter.c_type));
}

/// Declares the struct `sl_record_N` for parameter N. `sl_values` has its members' addresses.
std::string record_definition(const Pipeline &pipeline, size_t record) {
  std::string members;
  std::string copies;
  for (size_t i = 0; i < pipeline.parameters.size(); i++) {
    const Parameter &member = pipeline.parameters[i];
    if (member.record != record) continue;
    if (member.is_embedded) {
      copies += fmt::format(
          "__builtin_memcpy((void *)sl_record_{0}.{1}, sl_values[{2}], sizeof "
          "sl_record_{0}.{1});\n",
          record, member.member(), i);
    } else {
      members += fmt::format(
          ".{} = {}, ", member.member(),
          member.shape.empty() ? scalar_at(member.type, i) : fmt::format("sl_values[{}]", i));
    }
  }
  return fmt::format("{} sl_record_{} = {{{}}};\n{}", pipeline.parameters[record].c_type, record,
                     members, copies);
}

/// Copies out the results that a record holds in itself.
std::string record_results(const Pipeline &pipeline) {
  std::string text;
  for (size_t i = 0; i < pipeline.parameters.size(); i++) {
    const Parameter &member = pipeline.parameters[i];
    if (member.record && member.is_output && member.is_embedded)
      text += fmt::format(
          "__builtin_memcpy(sl_values[{2}], sl_record_{0}.{1}, sizeof sl_record_{0}.{1});\n",
          *member.record, member.member(), i);
  }
  return text;
}

/// One use of each pure function, by name.
std::map<std::string, Expr> pure_calls_in(const Program &program) {
  std::map<std::string, Expr> calls;
  const auto add = [&](const Expr &root) {
    if (!root) return;
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Extern) calls.emplace(e->name, e);
    });
  };
  for (const Array &array : program.arrays) {
    add(array.definition);
    for (const Border &border : array.borders) add(border.outside);
  }
  for (const Function &function : program.functions) add(function.body);
  for_each_instruction(program.pipelines.back().body, [&](const Instruction &instruction) {
    std::ranges::for_each(operands_of(instruction), add);
  });
  return calls;
}

std::map<size_t, const HostCall *> host_calls_in(const Pipeline &pipeline) {
  std::map<size_t, const HostCall *> calls;
  for_each_instruction(pipeline.body, [&](const Instruction &instruction) {
    if (const auto *call = instruction.as<HostCall>()) calls.emplace(call->site, call);
  });
  return calls;
}

std::string thunk(const std::string &name, const std::string &body) {
  return fmt::format("void sl_thunk_{}(void **sl_values, void *sl_returned) {{\n{}}}\n", name,
                     body);
}

std::string invocation(const std::string &function, const std::vector<std::string> &arguments,
                       std::optional<Type> result) {
  return fmt::format("{}{}({});\n",
                     result ? fmt::format("*({} *)sl_returned = ", c_type(*result)) : "", function,
                     fmt::join(arguments, ", "));
}

std::string pure_thunk(const Expr &call) {
  std::vector<std::string> arguments;
  for (const Expr &argument : call->args)
    arguments.push_back(scalar_at(argument->type, arguments.size()));
  return thunk(call->name, invocation(call->name, arguments, call->type));
}

std::string verbatim_text(const Pipeline &pipeline, const HostArgument &argument,
                          const Linkage &linkage) {
  if (!argument.parameter) return argument.text;
  const Parameter &parameter = pipeline.parameters[*argument.parameter];
  if (!parameter.is_record) return "(" + given_value(parameter, linkage) + ")";
  return fmt::format("{}sl_bound_{}", argument.dereferences ? "" : "&", *argument.parameter);
}

std::string host_thunk(const Program &program, const HostCall &call, const Linkage &linkage) {
  std::vector<std::string> arguments;
  std::string before;
  std::string after;
  for (const HostArgument &argument : call.arguments) {
    const size_t i = arguments.size();
    std::string text = fmt::format("*(void **)sl_values[{}]", i);
    if (argument.kind == HostArgument::Kind::Value) text = scalar_at(argument.value->type, i);
    if (argument.kind == HostArgument::Kind::Verbatim)
      text = verbatim_text(program.pipelines.back(), argument, linkage);
    if (argument.kind == HostArgument::Kind::Buffer) {
      const Array &array = program[argument.array];
      before += fmt::format(
          "sl_buffer *sl_buffer_{0} = sl_wrap(sl_ctx, {1}, {2}, {3}, (int64_t *)sl_values[{0}] + "
          "1, NULL);\n",
          i, text, runtime_type(array.type), array.rank());
      text = fmt::format("sl_buffer_{}", i);
      after += fmt::format("sl_host_read({0});\nsl_release({0});\n", text);
    }
    arguments.push_back(argument.c_type.empty() ? text
                                                : fmt::format("({})({})", argument.c_type, text));
  }
  std::string body =
      invocation(call.function, arguments,
                 call.result ? std::optional(program[*call.result].type) : std::nullopt);
  if (!before.empty())
    body = "sl_context *sl_ctx = sl_context_create();\n" + before + body + after +
           "sl_context_destroy(sl_ctx);\n";
  return thunk(std::to_string(call.site), body);
}

std::string mpi_start(const CCode &code) {
  return code.uses_mpi ? "void sl_harness_start_mpi(void);\nsl_harness_start_mpi();\n" : "";
}

}  // namespace

std::string call_statements(const Pipeline &pipeline, const Linkage &linkage,
                            const std::string &function) {
  std::vector<std::string> arguments{"sl_ctx"};
  std::string records;
  for (size_t i = 0; i < pipeline.parameters.size() && !pipeline.parameters[i].record; i++) {
    const Parameter &parameter = pipeline.parameters[i];
    if (parameter.is_record) {
      records += record_definition(pipeline, i);
      arguments.push_back(fmt::format("&sl_record_{}", i));
    } else if (!has_numbers(parameter)) {
      arguments.push_back("(" + given_value(parameter, linkage) + ")");
    } else {
      arguments.push_back(parameter.scalar ? scalar_at(parameter.type, i)
                                           : fmt::format("sl_values[{}]", i));
    }
  }
  return fmt::format("{}const sl_status sl_outcome = {}({});\n{}return sl_outcome;\n", records,
                     function, fmt::join(arguments, ", "), record_results(pipeline));
}

std::string call_source(const CCode &code, const Pipeline &pipeline, const Linkage &linkage,
                        const std::string &header, const std::string &function,
                        const std::string &results_path, int64_t vtcm_bytes) {
  std::string lending;
  if (vtcm_bytes > 0)
    lending = fmt::format(
        "static _Alignas(128) char sl_vtcm[{}];\nif (sl_ctx->extension == NULL) "
        "SL_TRY(sl_hvx_use_vtcm(sl_ctx, sl_vtcm, sizeof sl_vtcm));\n",
        vtcm_bytes);
  return fmt::format(
      "{}#include \"{}\"\nconst char sl_harness_results[] = {};\nvoid sl_harness_prepare(void) "
      "{{\n{}}}\n"
      "sl_status sl_harness_call(sl_context *sl_ctx, void **sl_values) {{\n{}{}}}\n",
      vtcm_bytes > 0 ? "#include \"../sluice_hvx.h\"\n" : "", header, string_literal(results_path),
      mpi_start(code), lending, call_statements(pipeline, linkage, function));
}

bool calls_imported_c(const Program &program) {
  return !pure_calls_in(program).empty() || !host_calls_in(program.pipelines.back()).empty();
}

std::string thunk_source(const Program &program, const Linkage &linkage) {
  const Pipeline &pipeline = program.pipelines.back();
  std::string text = "#include \"sluice.h\"\n";
  for (const Header &header : program.c_code.headers)
    text += header.is_system ? "#include <" + header.name + ">\n"
                             : "#include \"" + header.path + "\"\n";
  std::string binding = mpi_start(program.c_code);
  for (size_t i = 0; i < pipeline.parameters.size(); i++) {
    if (!pipeline.parameters[i].is_record) continue;
    text += fmt::format("static {} sl_bound_{};\n", pipeline.parameters[i].c_type, i);
    binding +=
        record_definition(pipeline, i) +
        fmt::format("__builtin_memcpy(&sl_bound_{0}, &sl_record_{0}, sizeof sl_record_{0});\n", i);
  }
  text += thunk("bind", binding);
  for (const auto &[name, call] : pure_calls_in(program)) text += pure_thunk(call);
  for (const auto &[site, call] : host_calls_in(pipeline))
    text += host_thunk(program, *call, linkage);
  return text;
}

}  // namespace sluice
