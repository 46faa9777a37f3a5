#include "ir/schedule.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/program.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;

std::string to_string(const ArrayName &name) {
  return name.assignment == 0 ? name.text : fmt::format("{}[{}]", name.text, name.assignment);
}

}  // namespace

bool ArrayName::names(const Array &array) const {
  return array.name == text && (assignment == 0 || assignment == array.assignment);
}

bool ArrayName::overlaps(const ArrayName &other) const {
  return text == other.text &&
         (assignment == 0 || other.assignment == 0 || assignment == other.assignment);
}

const Directive::Axis *Directive::axis(const std::string &name) const {
  const auto found = std::ranges::find(axes, name, &Axis::name);
  return found == axes.end() ? nullptr : &*found;
}

InputError Directive::refusal(const std::string &reason) const { return refusal_at(span, reason); }

std::string_view name_of(Mapping mapping) {
  return mapping == Mapping::LookUps ? "look-ups" : mapping_words[static_cast<size_t>(mapping)];
}

bool may_be_scheduled(const std::string &name, const std::vector<std::string> &arrays) {
  return std::ranges::any_of(arrays, [&](const std::string &array) {
    return name == array || name.starts_with(array + "_") || name.starts_with(array + ".");
  });
}

std::string to_string(const Directive &line) {
  std::string text =
      fmt::format("{} {}", directive_verbs[static_cast<size_t>(line.kind)], to_string(line.array));
  std::vector<std::string> axes;
  axes.reserve(line.axes.size());
  for (const Directive::Axis &axis : line.axes)
    axes.push_back(line.has_extents() ? fmt::format("{}: {}", axis.name, axis.extent)
                   : line.kind == Kind::Map
                       ? fmt::format("{}: {}", axis.name, name_of(axis.mapping))
                       : axis.name);
  if (line.kind == Kind::March || line.kind == Kind::Ring) {
    text += " along " + axes[0];
  } else if (!axes.empty()) {
    text +=
        line.kind == Kind::Stage ? " per " + axes[0] : fmt::format(" ({})", fmt::join(axes, ", "));
  }
  if (line.kernel.text.empty()) return text;
  return text + (line.kind == Kind::Fuse ? " into " : " in ") + to_string(line.kernel);
}

InputError refusal_at(const Span &span, const std::string &reason) {
  return {span, "this line of the schedule cannot be honoured: " + reason};
}

const Directive *directive_for(const Schedule &schedule, Kind kind, const Array &array) {
  for (const Directive &line : schedule) {
    if (line.kind == kind && line.array.names(array)) return &line;
  }
  return nullptr;
}

bool names_loops(const Schedule &schedule, const Array &array, const std::vector<Var> &variables) {
  return std::ranges::any_of(schedule, [&](const Directive &line) {
    // After `per` comes a variable of whatever reads the array.
    return (line.kind == Kind::Stage || line.array.names(array)) &&
           std::ranges::any_of(variables, [&](const Var &var) { return line.axis(var->name); });
  });
}

}  // namespace sluice
