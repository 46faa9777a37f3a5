// Each kernel is a box around its stages. An arrow between boxes is an array in memory.
#include "emit/report/graph.h"

#include <fmt/format.h>
#include <llvm/Support/GraphWriter.h>

#include <map>
#include <nlohmann/json.hpp>

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t label_columns = 40;

std::string label(const std::string &text) { return '"' + llvm::DOT::EscapeString(text) + '"'; }

std::string wrapped(std::string text) {
  for (size_t at = text.find(' ', label_columns); at != std::string::npos;
       at = text.find(' ', at + label_columns))
    text[at] = '\n';
  return text;
}

class Drawing {
 public:
  explicit Drawing(const Json &report) : report_(report) {}

  std::string run() {
    for (const Json &kernel : report_["kernels"]) add(kernel);
    return fmt::format("digraph {} {{\n  node [shape=box, style=rounded];\n{}{}}}\n",
                       label(report_["pipeline"]), nodes_, edges_);
  }

 private:
  [[nodiscard]] std::string reason_between(const std::string &producer,
                                           const std::string &consumer) const {
    for (const Json &pair : report_["not_fused"]) {
      if (!pair.contains("are_neighbours") && pair["producer"] == producer &&
          pair["consumer"] == consumer)
        return pair["reason"];
    }
    return "";
  }

  /// The node for the latest stage of that name, or else for the array as it comes in.
  std::string source_of(const std::string &name, const std::map<std::string, std::string> &own) {
    if (own.contains(name)) return own.at(name);
    if (!in_memory_.contains(name)) {
      in_memory_[name] = fmt::format("input_{}", count_++);
      nodes_ += fmt::format("  {} [label={}, shape=cylinder, style=solid];\n", in_memory_[name],
                            label(name));
    }
    return in_memory_[name];
  }

  void add(const Json &kernel) {
    const int64_t fast_bytes =
        kernel["shared_bytes"].get<int64_t>() + kernel["line_buffer_bytes"].get<int64_t>();
    std::string box = fmt::format(
        "  subgraph cluster_{} {{\n    label={};\n", count_++,
        label(fmt::format("{}\ntiles of {} by {}, {} bytes of fast memory",
                          kernel["name"].get<std::string>(), kernel["tile"][0].get<int64_t>(),
                          kernel["tile"][1].get<int64_t>(), fast_bytes)));
    std::map<std::string, std::string> own;
    std::map<std::string, std::string> written;
    for (const Json &placement : kernel["placements"]) {
      const std::string name = placement["stage"];
      const std::string node = fmt::format("stage_{}", count_++);
      box += fmt::format("    {} [label={}];\n", node,
                         label(name + "\n" + placement["kind"].get<std::string>()));
      for (const Json &source : placement["reads"]) {
        const std::string reason = own.contains(source) ? "" : reason_between(source, name);
        const std::string from = source_of(source, own);
        edges_ += fmt::format(
            "  {} -> {}{};\n", from, node,
            reason.empty() ? "" : fmt::format(" [style=dashed, label={}]", label(wrapped(reason))));
      }
      own[name] = node;
      if (placement["kind"] == "written") written[name] = node;
    }
    nodes_ += box + "  }\n";
    for (const auto &[name, node] : written) in_memory_[name] = node;
  }

  const Json &report_;
  std::string nodes_;
  std::string edges_;
  std::map<std::string, std::string> in_memory_;
  int count_ = 0;
};

}  // namespace

std::string report_as_dot(const Json &report) { return Drawing(report).run(); }

}  // namespace sluice
