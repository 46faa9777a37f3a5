// What the two ends of FastRPC agree on: a method for each pipeline, and the names in the IDL.
#pragma once

#include "emit/interface.h"

namespace sluice {

struct RemoteArray {
  /// Its place among the pipeline's parameters.
  size_t parameter = 0;
  /// In the IDL.
  std::string name;
};

struct RemoteMethod {
  const LoweredPipeline &lowered;
  Exports exports;
  /// In the IDL, and as the C function that qaic makes of it.
  std::string name;
  std::string function;
  /// A checksum by which the DSP refuses a CPU that was built for other parameters.
  uint32_t signature = 0;
  std::vector<RemoteArray> arrays;
};

struct RemoteInterface {
  /// qaic names its files, its functions and the DSP's library after it.
  std::string name;
  std::vector<RemoteMethod> methods;
};

/// Must give out the first names of `namer`. Throws InputError for what cannot cross.
RemoteInterface remote_interface(const Module &module, const EmitOptions &options, Namer &namer);

/// The IDL, without its opening comment.
std::string idl_text(const RemoteInterface &remote);

}  // namespace sluice
