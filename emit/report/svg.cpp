// Each kernel and host call is a box, in the order of the call. An arrow between boxes is memory.
#include "emit/report/svg.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "emit/report/graph_layout.h"
#include "emit/report/markup.h"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

constexpr int margin = 14;
constexpr int loop_pitch = 26;

/// In the fixed-width font of graph.css.
int width_of(std::string_view text) { return static_cast<int>(text.size() * 15 / 2); }

/// Sloping parts are curves, and corners are rounded.
std::string path_data(const std::vector<Point> &points) {
  static constexpr int radius = 5;
  const auto toward = [](const Point &from, const Point &to) {
    return Point{from.x + std::clamp((to.x - from.x) / 2, -radius, radius),
                 from.y + std::clamp((to.y - from.y) / 2, -radius, radius)};
  };
  std::string data = fmt::format("M{} {}", points[0].x, points[0].y);
  for (size_t i = 1; i < points.size(); i++) {
    const Point &from = points[i - 1];
    const Point &to = points[i];
    if (from.x != to.x && from.y != to.y) {
      data += fmt::format("C{0} {1} {0} {3} {2} {3}", (from.x + to.x) / 2, from.y, to.x, to.y);
    } else if (i + 1 < points.size() && (from.x == to.x || points[i + 1].x == to.x)) {
      const Point before = toward(to, from);
      const Point after = toward(to, points[i + 1]);
      data += fmt::format("L{} {}Q{} {} {} {}", before.x, before.y, to.x, to.y, after.x, after.y);
    } else {
      data += fmt::format("L{} {}", to.x, to.y);
    }
  }
  return data;
}

std::string rectangle(const Rectangle &area, int radius) {
  return fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" rx="{}"/>)", area.left, area.top,
                     area.width, area.height, radius);
}

class Drawing {
 public:
  Drawing(const Json &report, const Listing &listing)
      : report_(report), lifetimes_(report["lifetimes"]), listing_(listing) {}

  std::string run() {
    for (const Json &step : lifetimes_["steps"]) {
      boxes_before_.push_back(boxes_.size());
      add_step(step);
    }
    boxes_before_.push_back(boxes_.size());
    if (boxes_.empty()) return "";
    std::vector<int> title_widths;
    title_widths.reserve(boxes_.size());
    for (const Box &box : boxes_) title_widths.push_back(width_of(box.name + "  " + box.summary));
    layout_ = lay_out_graph(nodes_, title_widths);
    right_ = layout_.boxes[0].right();

    std::string body;
    for (size_t i = 0; i < boxes_.size(); i++) body += box(boxes_[i], layout_.boxes[i]);
    for (const GraphLayout::Edge &edge : layout_.edges)
      body += fmt::format("<path class=\"edge{}\" d=\"{}\"/>\n", edge.leaves_box ? " memory" : "",
                          path_data(edge.points));
    for (const GraphLayout::Shape &each : layout_.shapes) body += shape(each);
    body += loops();
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" class="graph" width="{0}" height="{1}" viewBox="-4 0 {0} {1}" aria-label="The stages of {2} on {3}">
<style>
{4}</style>
<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 1L8 4L0 7z"/></marker>
<rect class="paper" x="-4" width="{0}" height="{1}"/>
{5}</svg>
)",
        right_ + margin + 4, layout_.boxes.back().bottom() + margin,
        escaped_value(report_["pipeline"]), escaped_value(report_["target"]),
        page_file("graph.css"), body);
  }

 private:
  struct Box {
    std::string name;
    std::string summary;
    bool is_kernel = false;
    std::set<std::string> copied_inputs;
  };
  struct Label {
    std::string name;
    std::string kind;
    /// The placement or the step, for its line and its reason.
    const Json *entry = nullptr;
  };

  size_t add_node(Label label, std::optional<size_t> box, std::vector<size_t> inputs = {}) {
    const int width = std::max(width_of(label.name), width_of("in memory")) + margin;
    nodes_.push_back({width, box, std::move(inputs)});
    labels_.push_back(std::move(label));
    return nodes_.size() - 1;
  }

  /// The node for what a buffer holds now.
  size_t contents_of(size_t buffer) {
    const Json &entry = lifetimes_["buffers"][buffer];
    const bool is_input = entry["role"] == "in" || entry["role"] == "inout";
    if (!contents_.contains(buffer))
      contents_[buffer] = add_node({entry["name"], is_input ? "input" : "in memory"}, {});
    return contents_[buffer];
  }

  void add_step(const Json &step) {
    if (step["kind"] == "kernel") {
      add_kernel(report_["kernels"][step["kernel"].get<size_t>()]);
    } else if (step["kind"] == "call") {
      add_call(step);
    } else if (step["kind"] == "fill") {
      contents_[step["writes"][0]] = add_node({step["name"], "zeros", &step}, {});
    } else if (step["kind"] != "scalar") {
      contents_[step["writes"][0]] = contents_of(step["reads"][0]);
    }
  }

  void add_call(const Json &step) {
    std::vector<size_t> inputs;
    for (const Json &buffer : step["reads"]) inputs.push_back(contents_of(buffer));
    const size_t call = add_node({step["name"], "call", &step}, boxes_.size(), inputs);
    for (const Json &buffer : step["writes"])
      contents_[buffer] =
          add_node({lifetimes_["buffers"][buffer.get<size_t>()]["name"], "written", &step},
                   boxes_.size(), {call});
    boxes_.push_back({step["name"], "on the host"});
  }

  void add_kernel(const Json &kernel) {
    std::vector<size_t> own;
    std::map<size_t, size_t> written;
    for (const Json &placement : kernel["placements"]) {
      std::vector<size_t> inputs;
      for (const Json &input : placement["inputs"]) {
        if (input.value("placement", own.size()) < own.size())
          inputs.push_back(own[input["placement"]]);
        if (input.contains("buffer")) inputs.push_back(contents_of(input["buffer"]));
      }
      own.push_back(
          add_node({placement["stage"], placement["kind"], &placement}, boxes_.size(), inputs));
      if (placement.contains("buffer")) written[placement["buffer"]] = own.back();
    }
    for (const auto &[buffer, node] : written) contents_[buffer] = node;
    if (!own.empty())
      boxes_.push_back({kernel["name"], summary_of(kernel), true,
                        kernel["copied_inputs"].get<std::set<std::string>>()});
  }

  [[nodiscard]] std::string box(const Box &box, const Rectangle &area) const {
    const std::string name = "<tspan class=\"name\">" + escaped(box.name) + "</tspan>";
    return fmt::format(
        "<g class=\"box{}\">{}<text x=\"{}\" y=\"{}\">{}<tspan dx=\"12\">{}</tspan></text></g>\n",
        box.is_kernel ? "" : " host", rectangle(area, 8), area.left + margin, area.top + 20,
        box.is_kernel ? linked_to_kernel(name, box.name, listing_) : name, box.summary);
  }

  [[nodiscard]] std::string shape(const GraphLayout::Shape &shape) const {
    const Label &label = labels_[shape.node];
    const Rectangle &area = shape.area;
    std::string note = label.kind;
    if (const std::optional<size_t> home = nodes_[shape.node].box; home && shape.is_echo)
      note = home == shape.box ? "as above" : "in memory";
    std::string classes = shape.is_echo ? "echo" : label.kind;
    if (shape.is_echo && note != "as above" &&
        boxes_[shape.box].copied_inputs.contains(label.name)) {
      note = "staged";
      classes += " staged";
    }
    const bool has_reason = label.entry != nullptr && label.entry->contains("reason");
    const std::string markup = fmt::format(
        R"(<g class="node {0}">{1}{2}<text x="{3}" y="{4}">{5}</text><text class="note" x="{3}" y="{6}">{7}</text></g>)",
        classes, has_reason ? "<title>" + escaped_value((*label.entry)["reason"]) + "</title>" : "",
        rectangle(area, shape.is_echo ? 16 : 5), area.left + area.width / 2, area.top + 16,
        escaped(label.name), area.top + 29, note);
    return (label.entry != nullptr ? linked_to_source(markup, *label.entry, listing_) : markup) +
           "\n";
  }

  /// An arrow back up the right of each loop's boxes. Inner loops come first, and lie inside.
  std::string loops() {
    std::string markup;
    std::vector<int> reached(boxes_.size(), right_);
    for (const Json &loop : lifetimes_["loops"]) {
      const size_t first = boxes_before_[loop["first"]];
      const size_t end = boxes_before_[loop["end"]];
      if (first == end) continue;
      const std::span within = std::span(reached).subspan(first, end - first);
      const int x = std::ranges::max(within) + loop_pitch;
      std::ranges::fill(within, x);
      right_ = std::max(right_, x + margin / 2);
      const int top = layout_.boxes[first].top + margin;
      const int bottom = layout_.boxes[end - 1].bottom() - margin;
      const int side = layout_.boxes[first].right();
      markup +=
          linked_to_source(
              fmt::format(
                  R"svg(<g class="loop"><path class="edge" d="{}"/><text transform="translate({} {}) rotate(90)">loop</text></g>)svg",
                  path_data({{side, bottom}, {x, bottom}, {x, top}, {side, top}}), x + 5,
                  (top + bottom) / 2),
              loop, listing_) +
          "\n";
    }
    return markup;
  }

  const Json &report_;
  const Json &lifetimes_;
  const Listing &listing_;
  std::vector<Box> boxes_;
  /// For each step, and for the end.
  std::vector<size_t> boxes_before_;
  std::vector<GraphNode> nodes_;
  std::vector<Label> labels_;
  std::map<size_t, size_t> contents_;
  GraphLayout layout_;
  int right_ = 0;
};

}  // namespace

std::string report_as_svg(const Json &report, const Listing &listing) {
  return Drawing(report, listing).run();
}

}  // namespace sluice
