#include "driver/lsp/check.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <sstream>

#include "driver/console.h"
#include "driver/errors.h"
#include "driver/lsp/facts.h"
#include "driver/lsp/outline.h"
#include "driver/run/c_environment.h"
#include "frontend/syntax/sources.h"
#include "ir/diagnostics/blame.h"

namespace sluice::lsp {
namespace {

Span span_in(const SourceFile &file, const Json &place) {
  if (!place.contains("line")) return {&file};
  // An editor shows no line after the last line break.
  const size_t last = llvm::StringRef(file.text).rtrim().size();
  return {&file, std::min(offset_of(file, place["line"], place["column"]), last),
          std::min(offset_of(file, place["end_line"], place["end_column"]), last)};
}

/// Where a fault in another file is shown: at a place here that it names, or at the file's name.
Span blamed_here(const SourceFile &file, const Json &report) {
  for (const Json &label : report["labels"]) {
    if (label["file"] == file.path) return span_in(file, label);
  }
  const std::vector<ast::Name> uses = outline_of(file).uses;
  for (const ast::Name &name : uses) {
    if (report["file"].get<std::string>().ends_with(name.text)) return name.span;
  }
  return uses.empty() || report["file"] == "-D" ? Span{&file} : uses[0].span;
}

/// `report` is as `--diagnostics json` has it.
Json diagnostic_from(const Json &report, const SourceFile &file, const std::string &own_path) {
  Json related = Json::array();
  const auto relate = [&](const Json &place) {
    const SourceFile other = place["file"] == own_path ? file : source_at(place["file"]);
    if (!other.text.empty())
      related.push_back(
          {{"location", location_of(span_in(other, place))}, {"message", place["message"]}});
  };
  std::string message = report["message"];
  const bool is_here = report["file"].is_null() || report["file"] == own_path;
  if (!is_here) {
    message = fmt::format("{}:{}: {}", report["file"].get<std::string>(), report.value("line", 1),
                          message);
    relate(report);
  }
  for (const Json &label : report["labels"]) relate(label);
  if (report["severity"] == "internal error") message = "internal error: " + message;
  if (!report["suggestion"].is_null())
    message += fmt::format("; did you mean '{}'?", report["suggestion"].get<std::string>());
  Json diagnostic{{"range", range_of(is_here ? span_in(file, report) : blamed_here(file, report))},
                  {"severity", report["severity"] == "warning" ? 2 : 1},
                  {"source", "sluice"},
                  {"message", message},
                  {"relatedInformation", related}};
  if (!report["code"].is_null()) diagnostic["code"] = report["code"];
  return diagnostic;
}

/// One server has many files, and a `-D` is for those that have its name.
std::vector<std::string> replacements_for(const Sources &sources, const SourceOptions &options) {
  std::set<llvm::StringRef> names;
  for (const ast::File &file : sources.files) {
    for (const auto &each : llvm::concat<const ast::Definition>(file.constants, file.types)) {
      if (!each.name.span.file->is_standard) names.insert(each.name.text);
    }
  }
  std::vector<std::string> replacements = options.replacements;
  std::erase_if(replacements, [&](llvm::StringRef each) {
    return !names.contains(each.split('=').first.trim());
  });
  return replacements;
}

}  // namespace

SearchOptions search_for(const SourceOptions &options, const Target &target) {
  return search_options(options.include_folders, target.id == Target::Id::Hvx);
}

void check_file(const SourceFile &file, const SourceOptions &options, const Target &target,
                const Child::Send &send) {
  std::ostringstream reports;
  const Console console{reports, reports, Console::Style::Json};
  Facts facts(file);
  const auto send_all = [&] {
    const std::string own_path = Json::parse(text_of(file.path));
    const std::string lines = reports.str();
    Json diagnostics = Json::array();
    for (const llvm::StringRef line : llvm::split(lines, '\n')) {
      if (!line.empty()) diagnostics.push_back(diagnostic_from(Json::parse(line), file, own_path));
    }
    send({{"diagnostics", diagnostics}, {"facts", facts.json()}});
  };
  try {
    SearchOptions search = search_for(options, target);
    search.replacements = replacements_for(load_sources(file, search), options);
    Program program = check_source(file, search);
    program.is_strict = options.is_strict;
    program.has_hvx_floats = options.hexagon != "v66";
    const Analysed analysed = analyse(program);
    facts.add_types(analysed);
    send_all();
    if (program.pipelines.empty()) return;
    const Module module = lower(plan(analysed, target), target);
    console.report_warnings(module);
    facts.add_places(module, target);
  } catch (const InputError &error) {
    for (const Diagnostic &each : error.diagnostics()) console.report(each);
  } catch (const LocatedError &error) {
    console.report(error.diagnostic());
  } catch (const MissingTool &error) {
    console.report({.code = Code::MissingTool, .message = error.what()});
  }
  send_all();
}

}  // namespace sluice::lsp
