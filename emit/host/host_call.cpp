#include "emit/host/host_call.h"

#include <fmt/ranges.h>

namespace sluice {
namespace {

class CallWriter {
 public:
  CallWriter(const HostCall &call, HostText &out, const Lender &lender)
      : call_(call), out_(out), lender_(lender), namer_(out.context.namer) {}

  void run() {
    for (const HostArgument &argument : call_.arguments) {
      if (lender_ || argument.kind != HostArgument::Kind::Pointer || !argument.is_array()) continue;
      const std::string name = namer_.claim(argument.name + "_part");
      out_.line("const sl_part {} = {};", name, out_.part(buffer_of(argument), argument.slice));
      parts_[&argument] = name;
    }
    std::vector<std::string> arguments;
    for (const HostArgument &argument : call_.arguments) {
      const std::string text = spell(argument);
      arguments.push_back(argument.c_type.empty() ? text
                                                  : fmt::format("({}){}", argument.c_type, text));
    }
    const std::string result = call_.returned
                                   ? fmt::format("const {} {} = ", c_type(call_.returned->type),
                                                 namer_.declare(call_.returned))
                                   : "";
    out_.line("{}{}({});", result, call_.function, fmt::join(arguments, ", "));
    out_.text += returns_;
  }

 private:
  [[nodiscard]] size_t buffer_of(const HostArgument &argument) const {
    return out_.lowered.plan.homes.at(argument.passed());
  }

  std::string spell(const HostArgument &argument) {
    switch (argument.kind) {
      case HostArgument::Kind::Value: {
        const std::string text = out_.context.printer.typed_value(argument.value);
        return argument.c_type.empty() || argument.value->args.empty() ? text : "(" + text + ")";
      }
      case HostArgument::Kind::Pointer:
        if (argument.cell) return "&" + namer_.name_of(argument.cell);
        return lender_ ? lender_(argument, returns_) : lend(argument);
      case HostArgument::Kind::Buffer: return out_.buffers.at(buffer_of(argument));
      case HostArgument::Kind::Verbatim: break;
    }
    return argument.parameter
               ? (argument.dereferences ? "*" : "") + out_.parameters[*argument.parameter]
               : argument.text;
  }

  std::string lend(const HostArgument &argument) {
    // Arrays are values, so what is only read must not change under the callee.
    std::vector<std::string> overlaps;
    for (const HostArgument &other : call_.arguments) {
      if (argument.result || !other.result || buffer_of(other) != buffer_of(argument)) continue;
      overlaps.push_back(parts_.contains(&other) ? fmt::format("sl_intersects({}, {})",
                                                               parts_[&argument], parts_[&other])
                                                 : "true");
    }
    if (overlaps.empty()) overlaps.emplace_back("false");
    std::string name = namer_.claim(argument.name + "_data");
    out_.line("void *{};", name);
    out_.attempt("sl_lend({}, {}, {}, &{})", parts_[&argument], out_.new_slot(),
                 fmt::join(overlaps, " || "), name);
    if (argument.result)
      returns_ += fmt::format("sl_take_back({}, {});\n", parts_[&argument], name);
    return name;
  }

  const HostCall &call_;
  HostText &out_;
  const Lender &lender_;
  Namer &namer_;
  std::map<const HostArgument *, std::string> parts_;
  std::string returns_;
};

}  // namespace

void write_call(const HostCall &call, HostText &out, const Lender &lender) {
  const bool lends = std::ranges::any_of(call.arguments, [](const HostArgument &argument) {
    return argument.kind == HostArgument::Kind::Pointer && argument.is_array();
  });
  if (!lends || call.returned) return CallWriter(call, out, lender).run();
  // In a scope of its own, each call can use the callee's names for its arguments.
  const std::string before = std::exchange(out.text, "");
  const std::string scope = out.context.printer.braced([&] {
    CallWriter(call, out, lender).run();
    return out.text;
  });
  out.text = before + scope + "\n";
}

}  // namespace sluice
