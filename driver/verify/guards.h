// What a command needs around a Verifier.
#pragma once

#include "driver/console.h"
#include "driver/verify/verifier.h"

namespace sluice {

/// A header may give a member or a parameter another type on Hexagon than here, where ref runs.
/// Throws InputError then.
void require_same_types(const Pipeline &reference, const Pipeline &pipeline);

/// For Verifier::Setup::on_hang. It ends the process, since nothing else stops C that has been
/// called.
std::function<void(std::chrono::seconds)> exit_on_hang(Console console, const Span &pipeline);

}  // namespace sluice
