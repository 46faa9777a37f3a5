// The exported functions' names and signatures, which are the same on every target.
#pragma once

#include "emit/emit.h"
#include "emit/namer.h"

namespace sluice {

/// A pipeline's two functions.
struct Exports {
  std::string name;
  /// The one on host pointers or, with no runtime, the one that sizes the scratch memory.
  std::string second_name;
};

/// Must be the first names that `namer` gives out.
std::vector<Exports> claim_exports(const Module &module, const EmitOptions &options, Namer &namer);

struct Signature {
  std::string text;
  /// One for each of the pipeline's parameters that is not a record's member.
  std::vector<std::string> names;
};

/// Declares the parameters, and for the form on plain pointers the sizes, in the current scope.
Signature signature_of(const Pipeline &pipeline, const Exports &exports, bool is_plain,
                       Namer &namer);

/// The `sl_argument` that describes a parameter to the runtime.
std::string runtime_argument(const Parameter &parameter, const std::string &pointer);

/// The opening comment of each generated file.
std::string banner(const EmitOptions &options);

/// The pipeline's own comment, and a table of its parameters.
Comment described_parameters(const Pipeline &pipeline, const Signature &signature);
/// The type of a parameter that is no buffer.
std::string plain_type(const Parameter &parameter);

/// Guards the declarations, and gives them C linkage.
std::string header_around(const std::string &includes, const std::string &declarations,
                          const Module &module, const EmitOptions &options);
/// The header, before layout and without its opening comment.
std::string header_text(const Module &module, const EmitOptions &options);

}  // namespace sluice
