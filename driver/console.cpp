#include "driver/console.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Process.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "ir/kernel.h"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(const std::string &text) { return text.empty() ? Json() : Json(text); }

Json place_of(const Excerpt &range) {
  return {{"file", range.path},
          {"line", range.line},
          {"column", range.column},
          {"end_line", range.end_line},
          {"end_column", range.end_column}};
}

/// One line of ASCII, whatever bytes a path or a message holds.
std::string to_json(const Diagnostic &diagnostic) {
  Json json{{"severity", name_of(diagnostic.severity)},
            {"code", diagnostic.code ? Json(name_of(*diagnostic.code)) : Json()},
            {"message", diagnostic.message},
            {"file", or_null(diagnostic.path)}};
  Json labels = Json::array();
  if (!diagnostic.ranges.empty()) {
    json.update(place_of(diagnostic.ranges.front()));
    for (const Excerpt &range : llvm::drop_begin(diagnostic.ranges))
      labels.emplace_back(place_of(range))["message"] = range.label;
  }
  json["labels"] = labels;
  json["suggestion"] = or_null(diagnostic.suggestion);
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

void Console::report(const Diagnostic &diagnostic) const {
  err << (style == Style::Json ? to_json(diagnostic)
                               : to_text(diagnostic, style == Style::ColoredText))
      << "\n";
}

void Console::report_warnings(const Module &module) const {
  std::vector<Diagnostic> warnings;
  for (const LoweredPipeline &lowered : module.pipelines) {
    std::vector<SlowWork> all;
    for (const Group &group : lowered.plan.groups) llvm::append_range(all, group.slow_work);
    llvm::append_range(all, lowered.plan.slow_work);
    for (const auto &[kind, stage, span, message] : all) {
      Diagnostic warning =
          error_at(kind == SlowWork::Kind::Scalar ? Code::ScalarCode : Code::SerialCode,
                   span.file != nullptr ? span : lowered.pipeline.span,
                   fmt::format("{} {}", stage, message));
      warning.severity = Diagnostic::Severity::Warning;
      if (!llvm::is_contained(warnings, warning)) report(warnings.emplace_back(warning));
    }
  }
}

bool Console::wants_color() const {
  using llvm::sys::Process;
  return &err == &std::cerr && Process::StandardErrIsDisplayed() &&
         Process::GetEnv("NO_COLOR").value_or("").empty() && Process::GetEnv("TERM") != "dumb";
}

}  // namespace sluice
