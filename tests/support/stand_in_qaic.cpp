#include "tests/support/stand_in_qaic.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include <regex>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

struct Sequence {
  std::string name;
  bool is_input = false;
  bool is_output = false;
};

std::smatch parse(const std::string &text, const char *pattern) {
  std::smatch match;
  REQUIRE_MESSAGE(std::regex_match(text, match, std::regex(pattern)), text);
  return match;
}

std::vector<Sequence> sequences_in(const std::string &list) {
  std::vector<Sequence> sequences;
  std::set<std::string> names;
  for (const llvm::StringRef part : llvm::split(list, ',')) {
    const std::string text = part.trim().str();
    const std::smatch match = parse(text, R"((in|rout|inrout) sequence<octet> ([A-Za-z]\w*))");
    sequences.push_back({match[2], match[1] != "rout", match[1] != "in"});
    REQUIRE_MESSAGE(names.insert(llvm::StringRef(sequences.back().name).lower()).second, text);
  }
  return sequences;
}

struct Sources {
  std::string header;
  std::string stub;
  std::string skeleton_cases;

  /// An `inrout` sequence crosses as an input and an output, and the skeleton joins them.
  void add_method(const std::string &function, int number, const std::vector<Sequence> &sequences) {
    const auto input_count = std::ranges::count(sequences, true, &Sequence::is_input);
    std::string parameters;
    std::string inputs;
    std::string outputs;
    std::string joins;
    std::string arguments;
    auto next_input = 0L;
    auto next_output = input_count;
    for (const auto &[name, is_input, is_output] : sequences) {
      parameters +=
          fmt::format(", {0}unsigned char *{1}, int {1}Len", is_output ? "" : "const ", name);
      const std::string buffer = fmt::format("{{{{(void *){0}, (size_t){0}Len}}}}, ", name);
      if (is_input && is_output)
        joins += fmt::format(
            "if (in[{0}].buf.pv != in[{1}].buf.pv) memmove(in[{0}].buf.pv, in[{1}].buf.pv, "
            "in[{1}].buf.nLen);\n",
            next_output, next_input);
      arguments += fmt::format(", in[{0}].buf.pv, (int)in[{0}].buf.nLen",
                               is_output ? next_output : next_input);
      inputs += is_input ? buffer : "";
      outputs += is_output ? buffer : "";
      next_input += is_input ? 1 : 0;
      next_output += is_output ? 1 : 0;
    }
    const std::string head = fmt::format("int {}(remote_handle64 _h{})", function, parameters);
    const std::string scalars = fmt::format("REMOTE_SCALARS_MAKEX(0, {}, {}, {}, 0, 0)", number,
                                            input_count, next_output - input_count);
    header += head + ";\n";
    stub += fmt::format(
        "{} {{\nremote_arg _all[] = {{{}{}}};\nreturn remote_handle64_invoke(_h, {}, _all);\n}}\n",
        head, inputs, outputs, scalars);
    skeleton_cases +=
        fmt::format("case {}:\n{}return {}(handle{});\n", scalars, joins, function, arguments);
  }
};

}  // namespace

std::vector<GeneratedFile> compile_idl(const std::string &idl) {
  const std::string code = std::regex_replace(idl, std::regex("//.*"), "");
  const std::smatch whole = parse(
      code,
      R"(\s*#include "remote.idl"\s+interface ([A-Za-z]\w*) : remote_handle64 \{([^}]*);\s*\};\s*)");
  const std::string name = whole[1];
  const std::string methods = whole[2];
  Sources sources;
  int number = 2;
  for (const llvm::StringRef part : llvm::split(methods, ';')) {
    const std::string text = part.trim().str();
    const std::smatch method = parse(text, R"(long ([A-Za-z]\w*)\(([^)]*)\))");
    sources.add_method(name + "_" + method[1].str(), number++, sequences_in(method[2]));
  }
  return {{name + ".h", fmt::format(R"(#include <remote.h>
#define {0}_URI "file:///lib{0}_skel.so?{0}_skel_handle_invoke&_modver=1.0"
int {0}_open(const char *uri, remote_handle64 *h);
int {0}_close(remote_handle64 h);
{1})",
                                    name, sources.header)},
          {name + "_stub.c", fmt::format(R"(#include "{0}.h"
int {0}_open(const char *uri, remote_handle64 *h) {{ return remote_handle64_open(uri, h); }}
int {0}_close(remote_handle64 h) {{ return remote_handle64_close(h); }}
{1})",
                                         name, sources.stub)},
          {name + "_skel.c", fmt::format(R"(#include <AEEStdErr.h>
#include <string.h>
#include "{0}.h"
int {0}_skel_handle_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *in) {{
switch (scalars) {{
case REMOTE_SCALARS_MAKEX(0, 0, 2, 0, 0, 1): return {0}_open(in[1].buf.pv, &in[2].h64);
case REMOTE_SCALARS_MAKEX(0, 1, 0, 0, 1, 0): return {0}_close(in[0].h64);
{1}default: return (int)AEE_EBADPARM;
}}
}}
)",
                                         name, sources.skeleton_cases)}};
}

}  // namespace sluice::testing
