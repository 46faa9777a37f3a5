#include "emit/interface.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

#include "emit/dialect.h"
#include "emit/literals.h"
#include "ir/print.h"

namespace sluice {
namespace {

std::string document(const Pipeline &pipeline, const Signature &signature) {
  size_t longest = 0;
  for (const std::string &name : signature.names) longest = std::max(longest, name.size());
  Comment lines = pipeline.comment;
  if (!lines.empty()) lines.emplace_back();
  for (size_t i = 0; i < signature.names.size(); i++) {
    const Parameter &parameter = pipeline.parameters[i];
    lines.push_back(fmt::format("  {:<{}}  {:<3}  {}{}", signature.names[i], longest,
                                parameter.is_output ? "out" : "in", name_of(parameter.type),
                                parameter.shape.empty() ? "" : describe_shape(parameter.shape)));
    for (const std::string &line : parameter.comment)
      lines.push_back(std::string(longest + 9, ' ') + line);
  }
  lines.emplace_back();
  return comment(lines,
                 "Sizes come from the buffers, and an output may not overlap another argument. A "
                 "call that breaks a rule writes nothing; sl_error(ctx) says which.");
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
  Namer namer;
  return claim_exports(module, options, namer)[pipeline].name;
}

Signature signature_of(const Pipeline &pipeline, const Exports &exports, bool is_plain,
                       Namer &namer) {
  Signature signature;
  // No name at file scope can be `ctx`, unless a pipeline is, and hiding that is harmless.
  namer.claim("ctx");
  std::vector<std::string> parameters{"sl_context *ctx"};
  for (const Parameter &parameter : pipeline.parameters) {
    signature.names.push_back(parameter.scalar ? namer.declare(parameter.scalar)
                                               : namer.claim(parameter.name));
    std::string type = c_type(parameter.type);
    if (!parameter.scalar)
      type = !parameter.shape.empty() && !is_plain
                 ? "sl_buffer *"
                 : fmt::format("{}{} *", parameter.is_output ? "" : "const ", type);
    parameters.push_back(type + " " + signature.names.back());
  }
  for (const Size &size : pipeline.sizes) {
    if (is_plain) parameters.push_back("int32_t " + namer.declare(size.var));
  }
  signature.text = fmt::format("sl_status {}({})", is_plain ? exports.host_name : exports.name,
                               fmt::join(parameters, ", "));
  return signature;
}

std::string header_text(const Module &module, const EmitOptions &options) {
  Namer namer;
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
      "#ifndef {0}\n#define {0}\n\n#include \"sluice.h\"\n\n#ifdef __cplusplus\nextern \"C\" "
      "{{\n#endif\n\n{1}#ifdef __cplusplus\n}}\n#endif\n\n#endif\n",
      guard, declarations);
}

}  // namespace sluice
