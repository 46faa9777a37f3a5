#include "emit/bindings/fastrpc_interface.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CRC.h>

#include "ir/print.h"

namespace sluice {
namespace {

/// FastRPC takes 255 buffers each way. qaic's own and the call's block are two of them.
constexpr int most_arrays = 253;

void require_crossing(const Pipeline &pipeline) {
  int inputs = 0;
  int outputs = 0;
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.is_record)
      throw InputError(
          parameter.span,
          fmt::format("{} is a record, which cannot cross FastRPC; pass its arrays and "
                      "scalars as parameters, or leave {} out with --pipeline",
                      parameter.name, pipeline.name));
    if (!parameter.c_type.empty())
      throw InputError(parameter.span,
                       fmt::format("{} has the imported type {}, which cannot cross FastRPC; pass "
                                   "scalars or arrays, or leave {} out with --pipeline",
                                   parameter.name, parameter.c_type, pipeline.name));
    if (parameter.shape.empty()) continue;
    inputs += parameter.is_input ? 1 : 0;
    outputs += parameter.is_output ? 1 : 0;
    if (std::max(inputs, outputs) > most_arrays)
      throw InputError(
          parameter.span,
          fmt::format("a remote call takes at most {} {} arrays, and {} is one more", most_arrays,
                      inputs > outputs ? "input" : "output", parameter.name));
  }
}

std::string_view mode_of(const Parameter &parameter) {
  if (!parameter.is_output) return "in";
  return parameter.is_input ? "inrout" : "rout";
}

uint32_t checksum_of(const Pipeline &pipeline) {
  std::string text = pipeline.name;
  for (const Parameter &parameter : pipeline.parameters)
    text += fmt::format(" {} {} {} {}", mode_of(parameter), parameter.name, name_of(parameter.type),
                        parameter.shape.size());
  return llvm::crc32(llvm::arrayRefFromStringRef(text));
}

/// Names that differ only in case clash in IDL. `taken` holds them in lower case.
std::string claim_in_idl(std::set<std::string> &taken, const std::string &wanted) {
  std::string name = wanted;
  for (int attempt = 2; !taken.insert(llvm::StringRef(name).lower()).second; attempt++)
    name = fmt::format("{}_{}", wanted, attempt);
  return name;
}

/// The suffix keeps the names clear of IDL's keywords, and of the lengths that qaic adds.
std::vector<RemoteArray> arrays_of(const RemoteMethod &method, Namer &namer) {
  const Namer::Scope scope(namer);
  std::set<std::string> taken{llvm::StringRef(method.name).lower()};
  std::vector<RemoteArray> arrays;
  for (const auto &[index, parameter] : llvm::enumerate(method.lowered.pipeline.parameters)) {
    if (!parameter.shape.empty())
      arrays.push_back({index, claim_in_idl(taken, namer.claim(parameter.name + "_data"))});
  }
  return arrays;
}

void reserve_for_qaic(const std::string &name, const RemoteInterface &remote, Namer &namer) {
  for (const RemoteMethod &method : remote.methods) {
    if (method.exports.name == name || method.exports.second_name == name)
      throw InputError(method.lowered.pipeline.span,
                       fmt::format("FastRPC needs the name {}; rename this pipeline", name));
  }
  namer.reserve(name);
}

}  // namespace

RemoteInterface remote_interface(const Module &module, const EmitOptions &options, Namer &namer) {
  const std::vector<Exports> exports = claim_exports(module, options, namer);
  RemoteInterface remote{namer.claim(options.prefix + to_identifier(options.stem) + "_rpc")};
  std::set<std::string> taken{llvm::StringRef(remote.name).lower()};
  for (const auto &[lowered, exported] : llvm::zip(module.pipelines, exports)) {
    require_crossing(lowered.pipeline);
    const std::string name = claim_in_idl(taken, "run_" + lowered.pipeline.name);
    RemoteMethod method{lowered, exported, name, remote.name + "_" + name,
                        checksum_of(lowered.pipeline)};
    method.arrays = arrays_of(method, namer);
    remote.methods.push_back(std::move(method));
  }
  for (const char *suffix : {"_open", "_close", "_URI", "_skel_handle_invoke"})
    reserve_for_qaic(remote.name + suffix, remote, namer);
  for (const RemoteMethod &method : remote.methods)
    reserve_for_qaic(method.function, remote, namer);
  return remote;
}

std::string idl_text(const RemoteInterface &remote) {
  std::string methods;
  for (const RemoteMethod &method : remote.methods) {
    const Pipeline &pipeline = method.lowered.pipeline;
    const std::string head = fmt::format("  long {}(", method.name);
    methods += methods.empty() ? "" : "\n";
    std::string parameters = "inrout sequence<octet> block";
    for (const RemoteArray &array : method.arrays) {
      const Parameter &parameter = pipeline.parameters[array.parameter];
      methods += fmt::format("  // {}: {}{}\n", array.name, name_of(parameter.type),
                             describe_shape(parameter.shape));
      parameters += fmt::format(",\n{:{}}{} sequence<octet> {}", "", head.size(),
                                mode_of(parameter), array.name);
    }
    methods += head + parameters + ");\n";
  }
  return fmt::format(
      "#include \"remote.idl\"\n\n"
      "// A method's block holds the shapes and the scalars, and brings the status back. Its "
      "layout "
      "is in\n// sluice_rpc.h.\n"
      "interface {} : remote_handle64 {{\n{}}};\n",
      remote.name, methods);
}

}  // namespace sluice
