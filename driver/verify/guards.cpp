#include "driver/verify/guards.h"

#include <fmt/format.h>

namespace sluice {

void require_same_types(const Pipeline &reference, const Pipeline &pipeline) {
  const auto [own, other] = std::ranges::mismatch(reference.parameters, pipeline.parameters, {},
                                                  &Parameter::type, &Parameter::type);
  if (own != reference.parameters.end() || other != pipeline.parameters.end())
    throw InputError(reference.span,
                     "hvx cannot be compared with ref, since the imported headers give its "
                     "parameters other types; use those of <stdint.h>");
}

std::function<void(std::chrono::seconds)> exit_on_hang(Console console, const Span &pipeline) {
  return [console, pipeline](std::chrono::seconds limit) {
    console.report(error_at(Code::RunFailed, pipeline,
                            fmt::format("ref has not ended after {} s, which imported C can cause; "
                                        "give other inputs with --in, or raise --timeout",
                                        limit.count())));
    console.err << std::flush;
    std::_Exit(1);
  };
}

}  // namespace sluice
