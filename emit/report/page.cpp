// All that the page says is markup, made here. Its script only follows links, and gets no user's
// text.
#include "emit/report/page.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Regex.h>

#include <nlohmann/json.hpp>

#include "emit/report/markup.h"
#include "emit/report/report.h"
#include "emit/report/svg.h"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;
using Cells = std::vector<std::string>;

std::string code(const Json &value) { return "<code>" + escaped_value(value) + "</code>"; }

/// A reason quotes code in backticks.
std::string prose(const Json &value) {
  const llvm::Regex quoted("`([^`]+)`");
  std::string markup = escaped_value(value);
  while (quoted.match(markup)) markup = quoted.sub("<code>\\1</code>", markup);
  return markup;
}

std::string note(const std::string &markup) { return "<p class=\"note\">" + markup + "</p>\n"; }

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string bytes_in(const Json &entry) {
  return entry.contains("bytes") ? escaped_value(entry["bytes"]) : "?";
}

/// On a narrow screen each row is a card, whose cells show their own headings.
std::string table(const Cells &headings, const std::vector<Cells> &rows) {
  std::string markup = "<table class=\"list\">\n<thead><tr>";
  for (const std::string &heading : headings)
    markup += fmt::format("<th data-name=\"{0}\">{0}</th>", heading);
  markup += "</tr></thead>\n";
  for (const Cells &row : rows) {
    markup += "<tr>";
    for (size_t i = 0; i < row.size(); i++)
      markup += fmt::format("<td data-name=\"{}\"><div>{}</div></td>", headings[i], row[i]);
    markup += "</tr>\n";
  }
  return markup + "</table>\n";
}

std::string listed_file(const ListedFile &file, size_t position, bool is_generated) {
  std::string markup =
      fmt::format("<div class=\"file\"><h3>{}</h3><div class=\"lines\">\n", escaped(file.name));
  for (size_t number = 1; number <= file.lines.size(); number++) {
    const ListedLine &line = file.lines[number - 1];
    Cells sources;
    for (const SourceLine &source : line.sources) sources.push_back(id_of(source));
    markup += fmt::format(
        "<div id=\"{}\"{}{}>{}</div>\n",
        is_generated ? id_of_generated(position, number) : id_of({position, number}),
        sources.empty() ? "" : fmt::format(" data-from=\"{}\"", fmt::join(sources, " ")),
        line.is_support && !sources.empty() ? " class=\"support\"" : "", escaped(line.text));
  }
  return markup + "</div></div>\n";
}

std::string pane(std::string_view id, const std::vector<ListedFile> &files, bool is_generated) {
  std::string markup = fmt::format("<div class=\"pane\" id=\"{}\" tabindex=\"0\">\n", id);
  for (size_t i = 0; i < files.size(); i++) markup += listed_file(files[i], i, is_generated);
  return markup + "</div>\n";
}

class Page {
 public:
  Page(const Json &report, const Listing &listing) : report_(report), listing_(listing) {}

  std::string run() {
    add("graph", "Graph", "Stage graph", graph());
    add("kernels", counted(report_["kernels"].size(), "kernel", "kernels"), "Kernels", kernels());
    add("transfers", counted(report_["transfers"].size(), "transfer", "transfers"), "Transfers",
        transfers());
    add("lifetimes", counted(report_["lifetimes"]["buffers"].size(), "buffer", "buffers"),
        "Buffer lifetimes", lifetimes());
    add("not-fused", fmt::format("{} not fused", report_["not_fused"].size()), "What did not fuse",
        not_fused());
    if (!report_["checks"].empty())
      add("checks", counted(report_["checks"].size(), "check", "checks"), "Checks on entry",
          checks());
    return fmt::format(fmt::runtime(page_file("page.html")),
                       fmt::arg("pipeline", escaped_value(report_["pipeline"])),
                       fmt::arg("target", escaped_value(report_["target"])),
                       fmt::arg("links", links_),
                       fmt::arg("panes", pane("source", listing_.sources, false) +
                                             pane("generated", listing_.generated, true)),
                       fmt::arg("sections", sections_), fmt::arg("style", page_file("page.css")),
                       fmt::arg("script", page_file("page.js")));
  }

 private:
  void add(std::string_view id, const std::string &link, std::string_view title,
           const std::string &markup) {
    links_ += fmt::format("<a href=\"#{}\">{}</a>\n", id, link);
    sections_ += fmt::format("<section id=\"{}\">\n<h2>{}</h2>\n{}</section>\n", id, title, markup);
  }

  [[nodiscard]] std::string place_of(const Json &entry) const {
    const std::optional<SourceLine> line = line_of(entry, listing_);
    if (!line) return "";
    const llvm::StringRef file = llvm::sys::path::filename(listing_.sources[line->file].name);
    return linked_to_source(
        fmt::format("{}{}", line->file == 0 ? "line " : escaped(file) + ":", line->number), entry,
        listing_);
  }

  [[nodiscard]] std::string graph() const {
    const std::string svg = report_as_svg(report_, listing_);
    if (svg.empty()) return note("There is no kernel and no host call.");
    return note(
               "Each box is a kernel or a host call, in the order of a call. A stage is "
               "<b class=\"inlined\">inlined</b> at each use, <b class=\"staged\">staged</b> in "
               "fast "
               "memory, or <b class=\"written\">written</b> to memory. An arrow between boxes goes "
               "through memory.") +
           "<div class=\"wide\">\n" + svg + "</div>\n";
  }

  [[nodiscard]] std::string kernel(const Json &entry) const {
    std::string facts = fmt::format("It runs {}. It reads about {} bytes, and writes about {}.",
                                    summary_of(entry), escaped_value(entry["estimated_bytes_read"]),
                                    escaped_value(entry["estimated_bytes_written"]));
    if (entry.contains("bound")) facts += fmt::format(" It {}.", bound_as_text(entry["bound"]));
    for (const Json &input : entry["copied_inputs"])
      facts += fmt::format(" {} is copied to fast memory.", code(input));
    std::string markup =
        fmt::format("<h3>{}</h3>\n{}",
                    linked_to_kernel(code(entry["name"]), entry["name"], listing_), note(facts));
    markup += "<pre class=\"nest\">";
    for (const Json &line : entry["nest"]) markup += escaped_value(line) + "\n";
    markup += "</pre>\n";
    const auto warn = [&](const std::string &text) {
      markup += "<p class=\"warning\">" + text + ".</p>\n";
    };
    if (entry.contains("scalar_reason")) {
      warn("This is scalar code, because " + prose(entry["scalar_reason"]));
    } else {
      for (const Json &warning : entry.value("warnings", Json::array()))
        warn(code(warning["stage"]) + " " + prose(warning["message"]));
    }
    std::vector<Cells> rows;
    for (const Json &placement : entry["placements"]) {
      std::string why = prose(placement["reason"]);
      if (placement.contains("lanes")) {
        why += fmt::format("<br>in {} lanes", code(placement["lanes"]));
        if (!placement["instructions"].empty()) why += ", with";
        for (const Json &instruction : placement["instructions"]) why += " " + code(instruction);
      }
      rows.push_back({code(placement["stage"]),
                      fmt::format("<b class=\"{0}\">{0}</b>", escaped_value(placement["kind"])),
                      why, place_of(placement)});
    }
    return markup + table({"stage", "place", "why", "source"}, rows);
  }

  [[nodiscard]] std::string kernels() const {
    if (report_["kernels"].empty()) return note("There is no kernel.");
    std::string markup = note(
        "The estimates of traffic take as 1024 any size that <code>--size</code> does not give.");
    for (const Json &each : report_["kernels"]) markup += kernel(each);
    return markup;
  }

  [[nodiscard]] std::string transfer_table(const Json &entries) const {
    std::vector<Cells> rows;
    for (const Json &entry : entries) {
      rows.push_back(
          {code(entry["array"]) + code(entry["region"]) +
               (entry.contains("elements") ? ", elements " + code(entry["elements"]) : ""),
           entry["direction"] == "to_device" ? "device" : "host", bytes_in(entry),
           prose(entry["reason"]) + (entry.contains("hoisted") ? "; hoisted out of its loop" : ""),
           place_of(entry)});
    }
    return table({"array", "to", "bytes", "why", "source"}, rows);
  }

  [[nodiscard]] std::string transfers() const {
    std::string markup =
        report_["transfers"].empty()
            ? note("Nothing is copied between host and device.")
            : note(
                  "Each copies only what is stale then, so its bytes are the most for one time. "
                  "They are known if <code>--size</code> fixes the region.") +
                  transfer_table(report_["transfers"]);
    if (!report_["removed_transfers"].empty())
      markup +=
          "<h3>Copies that are not made</h3>\n" + transfer_table(report_["removed_transfers"]);
    std::vector<Cells> rows;
    for (const Json &copy : report_["copies"])
      rows.push_back(
          {code(copy["array"]), copy["from"].is_null() ? "zeros" : code(copy["from"]),
           bytes_in(copy),
           prose(copy["reason"]) + (copy["in_loop"] == true ? "; in each iteration of a loop" : ""),
           place_of(copy)});
    if (!rows.empty())
      markup += "<h3>Copies and fills of whole arrays</h3>\n" +
                table({"array", "from", "bytes", "why", "source"}, rows);
    for (const Json &warning : report_.value("warnings", Json::array()))
      markup += fmt::format("<p class=\"warning\">{} {}.</p>\n", code(warning["stage"]),
                            prose(warning["message"]));
    return markup;
  }

  [[nodiscard]] std::string lifetime(size_t index) const {
    const Json &buffer = report_["lifetimes"]["buffers"][index];
    const bool on_both = buffer["on_host"] == true && buffer["on_device"] == true;
    const bool is_temporary = buffer["role"] == "temporary";
    std::string markup = fmt::format(
        "<tr><th>{}</th><td>{}{}</td><td>{}</td><td class=\"shape\">{}{}</td><td "
        "data-name=\"bytes\">{}</td>",
        code(buffer["name"]), escaped_value(buffer["role"]),
        is_temporary ? ", slot " + escaped_value(buffer["slot"]) : "",
        on_both ? "both" : (buffer["on_device"] == true ? "device" : "host"), code(buffer["type"]),
        code(buffer["shape"]), bytes_in(buffer));
    const Json &steps = report_["lifetimes"]["steps"];
    for (size_t step = 0; step < steps.size(); step++) {
      const auto has = [&](const char *key) {
        return std::ranges::count(steps[step][key], Json(index)) != 0;
      };
      const bool is_alive = buffer["first"] <= step && buffer["end"] > step;
      markup += fmt::format("<td class=\"step{}\"><div>{}{}</div></td>",
                            is_alive ? " " + escaped_value(buffer["role"]) : "",
                            has("reads") ? "R" : "", has("writes") ? "W" : "");
    }
    return markup + "</tr>\n";
  }

  [[nodiscard]] std::string lifetimes() const {
    const Json &record = report_["lifetimes"];
    if (record["buffers"].empty()) return note("No array is in memory.");
    std::string rows =
        "<thead><tr><th>buffer</th><th>role</th><th>side</th><th>shape</th>"
        "<th data-name=\"bytes\">bytes</th>";
    for (const Json &step : record["steps"]) {
      const std::string kind = step["kind"] == "kernel" ? "" : escaped_value(step["kind"]) + " ";
      rows += fmt::format("<th class=\"step\"><span>{}</span></th>",
                          linked_to_source(kind + code(step["name"]), step, listing_));
    }
    rows += "</tr></thead>\n";
    for (size_t i = 0; i < record["buffers"].size(); i++) rows += lifetime(i);
    for (const Json &loop : record["loops"]) {
      rows += fmt::format("<tr><td colspan=\"5\">the loop at {}</td>", place_of(loop));
      for (size_t step = 0; step < record["steps"].size(); step++)
        rows += fmt::format("<td class=\"step{}\"><div></div></td>",
                            loop["first"] <= step && loop["end"] > step ? " loop" : "");
      rows += "</tr>\n";
    }
    return note(
               "A bar spans the steps during which a buffer holds memory; R is a read, and W a "
               "write. Temporaries with the same slot take turns in one allocation.") +
           "<div class=\"wide\"><table class=\"chart\">\n" + rows + "</table></div>\n";
  }

  [[nodiscard]] std::string not_fused() const {
    if (report_["not_fused"].empty()) return note("Nothing is left unfused.");
    std::vector<Cells> rows;
    for (const Json &pair : report_["not_fused"]) {
      rows.push_back(
          {code(pair["producer"]), code(pair["consumer"]),
           prose(pair["reason"]) +
               (pair.contains("advice") ? "<br>to fuse them, " + prose(pair["advice"]) : ""),
           place_of(pair)});
    }
    return table({"producer", "consumer", "why", "source"}, rows);
  }

  [[nodiscard]] std::string checks() const {
    std::vector<Cells> rows;
    for (const Json &check : report_["checks"])
      rows.push_back({escaped_value(check["error"]), place_of(check)});
    return note("A call that fails one writes nothing.") + table({"error", "source"}, rows);
  }

  const Json &report_;
  const Listing &listing_;
  std::string links_;
  std::string sections_;
};

}  // namespace

std::string report_as_page(const Json &report, const Listing &listing) {
  return Page(report, listing).run();
}

}  // namespace sluice
