#include "emit/bindings/fastrpc.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "emit/bindings/fastrpc_interface.h"
#include "emit/host/host_code.h"
#include "emit/includes.h"
#include "emit/layout.h"
#include "emit/literals.h"
#include "emit/targets/hvx_stack.h"

namespace sluice {
namespace {

constexpr auto rpc_runtime_headers = std::to_array<std::string_view>(
    {"sluice_rpc.h", "sluice_rpc_cpu.h", "sluice_rpc_dsp.h", "sluice_rpc_qurt.h"});

/// The generated header would be found before the SDK's namesake.
void require_sdk_headers_visible(const Module &module, const std::string &stem) {
  for (const char *header :
       {"remote", "rpcmem", "qurt", "HAP_power", "HAP_farf", "AEEStdDef", "AEEStdErr"}) {
    if (llvm::StringRef(stem).equals_insensitive(header))
      throw InputError(
          module.pipelines[0].pipeline.span.file->path,
          fmt::format("its header would hide the Hexagon SDK's {}.h; rename this file", header));
  }
}

std::string includes(std::string_view runtime, const RemoteInterface &remote,
                     const std::string &stem) {
  return fmt::format("#include \"{}\"\n\n#include \"{}\"\n#include \"{}.h\"\n\n", runtime,
                     header_name(stem), remote.name);
}

// The CPU's side.

std::string remote_call(const RemoteMethod &method, const std::string &interface_variable,
                        Namer &namer) {
  const Namer::Scope scope(namer);
  const Pipeline &pipeline = method.lowered.pipeline;
  const Signature signature = signature_of(pipeline, method.exports, false, namer);
  std::vector<std::string> described;
  for (const auto &[parameter, name] : llvm::zip(pipeline.parameters, signature.names))
    described.push_back(runtime_argument(parameter, parameter.scalar ? "&" + name : name));
  const std::string arguments = namer.claim("arguments");
  const std::string request = namer.claim("request");
  const std::string call = namer.claim("call");
  const std::string arrays = method.arrays.empty() ? "NULL" : namer.claim("arrays");
  const std::string error = namer.claim("error");

  std::string body =
      fmt::format("const sl_argument {}[] = {{{}}};\n", arguments, fmt::join(described, ", "));
  body +=
      fmt::format("const sl_rpc_request {} = {{&{}, \"{}\", 0x{:08X}u, {}, {}}};\n", request,
                  interface_variable, pipeline.name, method.signature, arguments, described.size());
  body += fmt::format("sl_rpc_call {};\n", call);
  if (!method.arrays.empty())
    body += fmt::format("sl_rpc_bytes {}[{}];\n", arrays, method.arrays.size());
  body += fmt::format("SL_TRY(sl_rpc_begin(ctx, &{}, &{}, {}));\n", request, call, arrays);
  body += fmt::format("const int {0} = {1}({2}.handle, {2}.block.data, {2}.block.length", error,
                      method.function, call);
  for (size_t i = 0; i < method.arrays.size(); i++)
    body += fmt::format(", {0}[{1}].data, {0}[{1}].length", arrays, i);
  return fmt::format("{}{} {{\n{});\nreturn sl_rpc_finish(ctx, &{}, {});\n}}\n\n",
                     comment(pipeline.comment), signature.text, body, request, error);
}

std::string cpu_text(const Module &module, const EmitOptions &options) {
  Namer namer(module.program.c_code);
  const RemoteInterface remote = remote_interface(module, options, namer);
  // The plain form computes shapes here, so it is spelled as for the `c` target.
  const Backend backend = c_backend();
  Helpers helpers;
  CPrinter printer(backend.dialect, namer, helpers);
  const std::string no_source;
  const std::map<const Kernel *, std::string> no_kernels;
  const HostContext context{module.program, backend, *target_named("c"), no_source, no_kernels,
                            namer,          printer};

  const std::string variable = namer.claim(remote.name + "_interface");
  std::string text = fmt::format(
      "static const sl_rpc_interface {0} = {{{1}_URI SL_RPC_DOMAIN, {1}_open, {1}_close}};\n\n",
      variable, remote.name);
  for (const RemoteMethod &method : remote.methods) {
    text += remote_call(method, variable, namer);
    text += plain_function(method.lowered, method.exports, context);
  }
  return includes("sluice_rpc_cpu.h", remote, options.stem) + helpers.definitions() + text;
}

// The DSP's side.

/// Turns what crossed into the pipeline's arguments.
std::string local_call(const RemoteMethod &method, const std::string &name, Namer &namer) {
  const Namer::Scope scope(namer);
  namer.claim("ctx");
  const std::string values = namer.claim("values");
  const std::string arrays = namer.claim("arrays");
  std::string body = method.arrays.empty() ? fmt::format("(void){};\n", arrays) : "";
  std::vector<std::string> arguments;
  size_t next_array = 0;
  for (const auto &[index, parameter] : llvm::enumerate(method.lowered.pipeline.parameters)) {
    if (parameter.shape.empty()) {
      arguments.push_back(
          fmt::format("{}{}[{}].{}", parameter.scalar ? "" : "&", values, index,
                      parameter.type == Type::Bool ? "boolean" : name_of(parameter.type)));
      continue;
    }
    arguments.push_back(namer.claim(parameter.name));
    body += fmt::format(
        "sl_buffer *{0};\nSL_TRY(sl_rpc_wrap(ctx, __func__, {1}, {2}, {3}, &{4}[{1}], {5}[{6}], "
        "&{0}));\n",
        arguments.back(), index, runtime_type(parameter.type), parameter.shape.size(), values,
        arrays, next_array++);
  }
  return fmt::format(
      "static sl_status {}(sl_context *ctx, sl_rpc_value *{}, const sl_rpc_bytes *{}) {{\n{}return "
      "{}(ctx, {});\n}}\n\n",
      name, values, arrays, body, method.exports.name, fmt::join(arguments, ", "));
}

/// The function that qaic's skeleton calls.
std::string entry(const RemoteMethod &method, const std::string &callee, Namer &namer) {
  const Namer::Scope scope(namer);
  const Pipeline &pipeline = method.lowered.pipeline;
  const std::string handle = namer.claim("handle");
  const std::string block = namer.claim("block");
  const std::string block_length = namer.claim("block_length");
  const std::string description = namer.claim("method");
  const std::string arrays = method.arrays.empty() ? "NULL" : namer.claim("arrays");
  std::string parameters =
      fmt::format("remote_handle64 {}, unsigned char *{}, int {}", handle, block, block_length);
  std::vector<std::string> sequences;
  for (const RemoteArray &array : method.arrays) {
    const Parameter &parameter = pipeline.parameters[array.parameter];
    const std::string data = namer.claim(array.name);
    const std::string length = namer.claim(parameter.name + "_length");
    parameters += fmt::format(", {}unsigned char *{}, int {}", parameter.is_output ? "" : "const ",
                              data, length);
    sequences.push_back(
        fmt::format("{{{}{}, {}}}", parameter.is_output ? "" : "(unsigned char *)", data, length));
  }
  std::string body = fmt::format("static const sl_rpc_method {} = {{{}, 0x{:08X}u, {}}};\n",
                                 description, callee, method.signature, pipeline.parameters.size());
  if (!sequences.empty())
    body += fmt::format("const sl_rpc_bytes {}[] = {{{}}};\n", arrays, fmt::join(sequences, ", "));
  return fmt::format("int {}({}) {{\n{}return sl_rpc_serve({}, &{}, {}, {}, {});\n}}\n\n",
                     method.function, parameters, body, handle, description, block, block_length,
                     arrays);
}

std::string open_and_close(const RemoteInterface &remote, Namer &namer) {
  const Namer::Scope scope(namer);
  const std::string uri = namer.claim("uri");
  return fmt::format(
      "int {0}_open(const char *{1}, remote_handle64 *{2}) {{\n(void){1};\nreturn "
      "sl_rpc_open({2});\n}}\n\n"
      "int {0}_close(remote_handle64 {2}) {{ return sl_rpc_close({2}); }}\n\n",
      remote.name, uri, namer.claim("handle"));
}

std::string stack_size(const Module &module) {
  const int64_t bytes = hvx_stack_bytes(module);
  if (bytes == usual_hvx_stack_bytes) return "";
  return fmt::format(
      "// These kernels are long, and need this much if they are not optimised.\n#ifndef "
      "SL_RPC_STACK_BYTES\n#define SL_RPC_STACK_BYTES {}\n#endif\n\n",
      bytes);
}

std::string vtcm_size(const Module &module) {
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Kernel &kernel : lowered.kernels) {
      if (std::ranges::count(kernel.parameters, KernelParameter::Source::Worker,
                             &KernelParameter::source) != 0)
        return "// Gathers are faster from VTCM.\n#ifndef SL_RPC_VTCM_BYTES\n#define "
               "SL_RPC_VTCM_BYTES 262144\n#endif\n\n";
    }
  }
  return "";
}

std::string dsp_text(const Module &module, const EmitOptions &options) {
  Namer namer(module.program.c_code);
  const RemoteInterface remote = remote_interface(module, options, namer);
  std::string text = stack_size(module) + vtcm_size(module) +
                     includes("sluice_rpc_dsp.h", remote, options.stem) +
                     open_and_close(remote, namer);
  for (const RemoteMethod &method : remote.methods) {
    const std::string callee = namer.claim("call_" + method.lowered.pipeline.name);
    text += local_call(method, callee, namer);
    text += entry(method, callee, namer);
  }
  return text;
}

}  // namespace

std::vector<GeneratedFile> emit_fastrpc(const Module &module, const EmitOptions &options) {
  require_sdk_headers_visible(module, options.stem);
  Namer namer(module.program.c_code);
  const RemoteInterface remote = remote_interface(module, options, namer);
  const auto source = [&](std::string_view suffix, const std::string &role,
                          const std::string &text) {
    return GeneratedFile{
        options.stem + std::string(suffix),
        lay_out(banner(options) + comment({}, role) + "\n" + text, options.style_file)};
  };
  std::vector<GeneratedFile> files{
      {remote.name + ".idl", banner(options) + idl_text(remote)},
      source("_cpu.c",
             fmt::format("For the CPU, with qaic's {}_stub.c. Each call is one remote call.",
                         remote.name),
             cpu_text(module, options)),
      source("_dsp.c",
             fmt::format("For the DSP, with {0}_hvx.c and qaic's {1}_skel.c, as lib{1}_skel.so.",
                         options.stem, remote.name),
             dsp_text(module, options))};
  if (options.runtime == Runtime::Copy)
    std::ranges::move(fastrpc_runtime_files(), std::back_inserter(files));
  return files;
}

std::vector<GeneratedFile> fastrpc_runtime_files() {
  std::vector<GeneratedFile> files;
  files.reserve(rpc_runtime_headers.size());
  for (const std::string_view name : rpc_runtime_headers)
    files.push_back({std::string(name), std::string(runtime_header(name))});
  return files;
}

}  // namespace sluice
