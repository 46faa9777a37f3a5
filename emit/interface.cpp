#include "emit/interface.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

#include "emit/dialect.h"
#include "emit/includes.h"
#include "emit/literals.h"
#include "ir/print.h"

namespace sluice {
namespace {

std::string_view direction_of(const Parameter &parameter) {
  if (!parameter.is_output) return "in";
  return parameter.is_input ? "inout" : "out";
}

std::string described_type(const Parameter &parameter) {
  if (!parameter.c_type.empty()) return parameter.c_type;
  return fmt::format("{}{}", name_of(parameter.type),
                     parameter.shape.empty() ? "" : describe_shape(parameter.shape));
}

/// The parameters with their C names, each record followed by those of its arrays that are used.
std::vector<std::pair<std::string, const Parameter *>> documented(const Pipeline &pipeline,
                                                                  const Signature &signature) {
  std::vector<std::pair<std::string, const Parameter *>> rows;
  for (size_t i = 0; i < signature.names.size(); i++) {
    rows.emplace_back(signature.names[i], &pipeline.parameters[i]);
    for (const Parameter &member : pipeline.parameters) {
      if (member.record == i && member.is_used && !member.shape.empty())
        rows.emplace_back(signature.names[i] + "->" + member.member(), &member);
    }
  }
  return rows;
}

std::string document(const Pipeline &pipeline, const Signature &signature) {
  const auto rows = documented(pipeline, signature);
  size_t name_width = 0;
  size_t direction_width = 3;
  for (const auto &[name, parameter] : rows) {
    name_width = std::max(name_width, name.size());
    direction_width = std::max(direction_width, direction_of(*parameter).size());
  }
  Comment lines = pipeline.comment;
  if (!lines.empty()) lines.emplace_back();
  for (const auto &[name, parameter] : rows) {
    lines.push_back(fmt::format("  {:<{}}  {:<{}}  {}", name, name_width, direction_of(*parameter),
                                direction_width, described_type(*parameter)));
    for (const std::string &line : parameter->comment)
      lines.push_back(std::string(name_width + direction_width + 6, ' ') + line);
  }
  lines.emplace_back();
  return comment(lines,
                 "Sizes come from the buffers, and an output may not overlap another argument. A "
                 "call that breaks a rule writes nothing; sl_error(ctx) says which.");
}

std::string declared_type(const Parameter &parameter, bool is_plain) {
  std::string type = parameter.c_type.empty() ? c_type(parameter.type) : parameter.c_type;
  if (!parameter.has_array() && !parameter.is_record) return type;
  if (!parameter.shape.empty() && !is_plain) return "sl_buffer *";
  return fmt::format("{}{} *", parameter.is_output ? "" : "const ", type);
}

}  // namespace

std::string c_type(Type type) { return c_dialect().type(type); }

std::string runtime_type(Type type) { return "SL_" + llvm::StringRef(name_of(type)).upper(); }

std::vector<Exports> claim_exports(const Module &module, const EmitOptions &options, Namer &namer) {
  std::vector<Exports> exports;
  exports.reserve(module.pipelines.size());
  for (const LoweredPipeline &lowered : module.pipelines)
    exports.push_back({namer.claim(options.prefix + lowered.pipeline.name)});
  for (size_t i = 0; i < exports.size(); i++)
    exports[i].host_name =
        namer.claim(options.prefix + module.pipelines[i].pipeline.name + "_host");
  return exports;
}

std::string exported_name(const Module &module, size_t pipeline, const EmitOptions &options) {
  Namer namer(module.program.c_code);
  return claim_exports(module, options, namer)[pipeline].name;
}

Signature signature_of(const Pipeline &pipeline, const Exports &exports, bool is_plain,
                       Namer &namer) {
  Signature signature;
  // No name at file scope can be `ctx`, unless a pipeline is, and hiding that is harmless.
  namer.claim("ctx");
  std::vector<std::string> parameters{"sl_context *ctx"};
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.record) continue;
    signature.names.push_back(parameter.scalar ? namer.declare(parameter.scalar)
                                               : namer.claim(parameter.name));
    parameters.push_back(declared_type(parameter, is_plain) + " " + signature.names.back());
  }
  for (const Size &size : pipeline.sizes) {
    if (is_plain) parameters.push_back("int32_t " + namer.declare(size.var));
  }
  signature.text = fmt::format("sl_status {}({})", is_plain ? exports.host_name : exports.name,
                               fmt::join(parameters, ", "));
  return signature;
}

std::string runtime_argument(const Parameter &parameter, const std::string &pointer) {
  return fmt::format("{{\"{}\", {}, {}, {}, SL_{}}}", parameter.name, pointer,
                     runtime_type(parameter.type), parameter.shape.size(),
                     llvm::StringRef(direction_of(parameter)).upper());
}

std::string banner(const EmitOptions &options) {
  return comment({fmt::format(
             "Generated by Sluice from {}.pipe. Change that file and compile it again.",
             options.stem)}) +
         "\n";
}

std::string header_text(const Module &module, const EmitOptions &options) {
  Namer namer(module.program.c_code);
  const std::vector<Exports> exports = claim_exports(module, options, namer);
  std::string declarations;
  for (size_t i = 0; i < exports.size(); i++) {
    for (const bool is_plain : {false, true}) {
      const Namer::Scope scope(namer);
      const Pipeline &pipeline = module.pipelines[i].pipeline;
      const Signature signature = signature_of(pipeline, exports[i], is_plain, namer);
      declarations += is_plain ? comment({},
                                         "The same on dense arrays in host memory. It returns with "
                                         "the results in place.")
                               : document(pipeline, signature);
      declarations += signature.text + ";\n\n";
    }
  }
  const std::string guard = "SLUICE_GENERATED_" +
                            llvm::StringRef(options.prefix + to_identifier(options.stem)).upper() +
                            "_H";
  return fmt::format(
      "#ifndef {0}\n#define {0}\n\n#include \"sluice.h\"\n\n{2}#ifdef __cplusplus\nextern \"C\" "
      "{{\n#endif\n\n{1}#ifdef __cplusplus\n}}\n#endif\n\n#endif\n",
      guard, declarations,
      exports_imported_types(module)
          ? include_lines(module.program.c_code, options.stem, Language::Either)
          : "");
}

}  // namespace sluice
