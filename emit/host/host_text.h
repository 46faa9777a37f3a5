// The text of one host function, as it is written.
#pragma once

#include <fmt/format.h>

#include "emit/host/host_code.h"

namespace sluice {

class HostText {
 public:
  HostText(const LoweredPipeline &pipeline, const HostContext &shared)
      : lowered(pipeline), context(shared) {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args &&...args) {
    text += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  /// A call of the runtime, whose failure ends the function.
  template <class... Args>
  void attempt(fmt::format_string<Args...> format, Args &&...args) {
    line("SL_TRY({});", fmt::format(format, std::forward<Args>(args)...));
  }
  /// Ends the function with that status and message.
  void fail_if(const std::string &condition, std::string_view status, const std::string &message,
               const Span &span);
  /// Marks the lines that `write` adds as coming from `origin`.
  void from(const Origin &origin, const std::function<void()> &write);
  /// Starts a paragraph.
  void remark(const Comment &source, const std::string &sentence);

  [[nodiscard]] std::string value(const Expr &e) const { return context.printer.value(e); }
  /// Declares the extents as an array, and returns its name.
  std::string declare_shape(const std::string &name, const Exprs &shape);
  /// The same, but returns the arguments that give a type and a shape.
  std::string layout(const std::string &name, Type type, const Exprs &shape);
  /// An `sl_part` of a buffer.
  [[nodiscard]] std::string part(size_t buffer, const Box &box,
                                 const Interval &elements = {}) const;
  /// The arguments that name a slot of the context which nothing else in the function uses.
  std::string new_slot();

  const LoweredPipeline &lowered;
  const HostContext &context;
  std::string text;
  /// With no runtime: what `fail_if` returns instead.
  std::string refusal;
  /// The C names of the pipeline's parameters, and of the plan's buffers.
  std::vector<std::string> parameters;
  std::map<size_t, std::string> buffers;

 private:
  size_t extra_slots_ = 0;
};

/// An expression that is printed as `text`.
Expr verbatim(const std::string &text, Namer &namer, Type type = Type::I32);

}  // namespace sluice
