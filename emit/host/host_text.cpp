#include "emit/host/host_text.h"

#include <fmt/ranges.h>

#include "emit/literals.h"

namespace sluice {

void HostText::from(const Origin &origin, const std::function<void()> &write) {
  const size_t start = text.size();
  write();
  text.replace(start, std::string::npos, context.printer.from(origin, text.substr(start)));
}

void HostText::fail_if(const std::string &condition, std::string_view status,
                       const std::string &message, const Span &span) {
  from({{span}}, [&] {
    if (!refusal.empty())
      return line("{}if ({}) return {};", comment({}, "Refused if " + message + "."), condition,
                  refusal);
    line("if ({}) {{\nreturn sl_fail(ctx, {}, {});\n}}", condition, status,
         string_literal(lowered.pipeline.name + ": " + message));
  });
}

void HostText::remark(const Comment &source, const std::string &sentence) {
  text += "\n" + comment(source, sentence, context.printer.depth());
}

std::string HostText::declare_shape(const std::string &name, const Exprs &shape) {
  if (shape.empty()) return "NULL";
  std::vector<std::string> extents;
  extents.reserve(shape.size());
  for (const Expr &extent : shape) extents.push_back(value(extent));
  std::string array = context.namer.claim(name + "_shape");
  line("const int64_t {}[] = {{{}}};", array, fmt::join(extents, ", "));
  return array;
}

std::string HostText::layout(const std::string &name, Type type, const Exprs &shape) {
  return fmt::format("{}, {}, {}", runtime_type(type), shape.size(), declare_shape(name, shape));
}

std::string HostText::part(size_t buffer, const Box &box, const Interval &elements) const {
  std::string result = fmt::format("sl_whole({})", buffers.at(buffer));
  for (size_t axis = 0; axis < box.size(); axis++) {
    if (box[axis].lo)
      result = fmt::format("sl_narrow({}, {}, {}, {})", result, axis, value(box[axis].lo),
                           value(box[axis].hi));
  }
  return elements.lo ? fmt::format("sl_elements({}, {}, {})", result, value(elements.lo),
                                   value(elements.hi))
                     : result;
}

std::string HostText::new_slot() {
  size_t planned = 0;
  for (const Buffer &buffer : lowered.plan.buffers) {
    if (buffer.slot) planned = std::max(planned, *buffer.slot + 1);
  }
  return fmt::format("__func__, {}", planned + extra_slots_++);
}

Expr verbatim(const std::string &text, Namer &namer, Type type) {
  const Var var = make_var("", type);
  namer.alias(var, text);
  return value_of(var);
}

}  // namespace sluice
