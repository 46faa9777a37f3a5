#include "driver/python/entry_points.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "driver/run/call.h"
#include "driver/run/glue.h"
#include "emit/c_printer.h"
#include "emit/includes.h"
#include "emit/literals.h"
#include "ir/print.h"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

bool is_opaque(const Parameter &parameter) {
  return !has_numbers(parameter) && !parameter.is_record;
}

bool shapes_use(const Pipeline &pipeline, const Var &var) {
  return std::ranges::any_of(pipeline.parameters, [&](const Parameter &array) {
    return (array.is_used || !array.record) &&
           std::ranges::any_of(array.shape, [&](const Expr &extent) { return uses(extent, var); });
  });
}

/// The sizes, and then the scalars that shapes depend on.
std::vector<Var> shape_variables(const Pipeline &pipeline) {
  std::vector<Var> variables;
  variables.reserve(pipeline.sizes.size());
  for (const Size &size : pipeline.sizes) variables.push_back(size.var);
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.scalar && shapes_use(pipeline, parameter.scalar))
      variables.push_back(parameter.scalar);
  }
  return variables;
}

std::string name_in(const Pipeline &pipeline, const Var &var) {
  const auto owner = std::ranges::find(pipeline.parameters, var, &Parameter::scalar);
  return owner == pipeline.parameters.end() ? var->name : owner->name;
}

Json described(const Pipeline &pipeline, const Parameter &parameter) {
  Json alone = Json::array();
  for (const Expr &extent : parameter.shape) {
    const Expr &value = extent->op == Op::Cast ? extent->args[0] : extent;
    alone.push_back(value->op == Op::Variable && is_integer(value->type)
                        ? Json(name_in(pipeline, value->vars[0]))
                        : Json());
  }
  return {
      {"name", parameter.name},
      {"type", has_numbers(parameter) ? std::string(name_of(parameter.type)) : parameter.c_type},
      {"shape", parameter.shape.empty() ? "" : describe_shape(parameter.shape)},
      {"variables", alone},
      {"is_input", parameter.is_input},
      {"is_output",
       parameter.is_record || parameter.is_embedded ? parameter.is_output : is_result(parameter)},
      {"is_used", parameter.is_used || !parameter.record},
      {"is_record", parameter.is_record},
      {"is_opaque", is_opaque(parameter)},
      {"is_embedded", parameter.is_embedded},
      {"comment", parameter.comment}};
}

Json described(const Pipeline &pipeline) {
  Json json{{"name", pipeline.name},
            {"comment", pipeline.comment},
            {"parameters", Json::array()},
            {"shape_variables", Json::array()}};
  for (const Parameter &parameter : pipeline.parameters)
    json["parameters"].push_back(described(pipeline, parameter));
  for (const Var &var : shape_variables(pipeline))
    json["shape_variables"].push_back(name_in(pipeline, var));
  return json;
}

/// It takes each variable in 8 bytes. An unused member's extents are 0, unless they are its own.
std::string shapes_function(const Module &module, size_t number, Helpers &helpers) {
  const LoweredPipeline &lowered = module.pipelines[number];
  const Dialect dialect = c_dialect();
  Namer namer(module.program.c_code);
  CPrinter printer(dialect, namer, helpers);
  std::string body;
  size_t count = 0;
  for (const Var &var : shape_variables(lowered.pipeline)) {
    namer.alias(var, fmt::format("sl_value_{}", count));
    body += fmt::format("{0} sl_value_{1};\nmemcpy(&sl_value_{1}, &sl_values[{1}], sizeof({0}));\n",
                        c_type(var->type), count++);
  }
  for (size_t i = 0; i < lowered.parameter_shapes.size(); i++) {
    const Parameter &parameter = lowered.pipeline.parameters[i];
    const bool matters = parameter.is_used || !parameter.record || parameter.is_embedded;
    for (const Expr &extent : lowered.parameter_shapes[i])
      body += fmt::format("*sl_extents++ = {};\n", matters ? printer.value(extent) : "0");
  }
  return fmt::format(
      "void sl_python_shapes_{}(const int64_t *sl_values, int64_t *sl_extents) {{\n{}}}\n", number,
      body);
}

std::string pipeline_function(const Module &module, size_t number, const EmitOptions &options) {
  const Pipeline &pipeline = module.pipelines[number].pipeline;
  Linkage linkage;
  std::vector<std::string> bytes;
  for (const Parameter &parameter : pipeline.parameters) {
    if (is_opaque(parameter))
      linkage.values[parameter.name] =
          fmt::format("*({} *)sl_values[{}]", parameter.c_type, bytes.size());
    bytes.push_back(is_opaque(parameter) ? "sizeof(" + parameter.c_type + ")" : "0");
  }
  bytes.emplace_back("0");
  return fmt::format(
      "const int64_t sl_python_bytes_{0}[] = {{{1}}};\n"
      "sl_status sl_python_pipeline_{0}(sl_context *sl_ctx, void **sl_values) {{\n{2}}}\n",
      number, fmt::join(bytes, ", "),
      call_statements(pipeline, linkage, exported_name(module, number, options)));
}

}  // namespace

std::string python_entry_points(const Module &module, const EmitOptions &options) {
  Json description = Json::array();
  Helpers helpers;
  std::string shapes;
  std::string calls;
  for (size_t number = 0; number < module.pipelines.size(); number++) {
    description.push_back(described(module.pipelines[number].pipeline));
    shapes += shapes_function(module, number, helpers);
    calls += pipeline_function(module, number, options);
  }
  // The shapes come before any imported header, whose macros could reach them.
  return fmt::format(
      "{}#include <math.h>\n#include \"sluice.h\"\n"
      "const char *const sl_python_description = {};\n{}{}#include \"../{}\"\n{}",
      module.program.is_strict ? "#define SL_STRICT_FP\n" : "",
      string_literal(description.dump(-1, ' ', true)), helpers.definitions(), shapes,
      header_name(options.stem), calls);
}

}  // namespace sluice
