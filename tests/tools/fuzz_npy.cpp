// For libFuzzer: any bytes are refused with a diagnostic, or give an array that is written whole.
#include "driver/npy.h"
#include "ir/source.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  using namespace sluice;
  Tensor read;
  try {
    read = decode_npy({data, size}, "fuzzed.npy");
  } catch (const InputError &) {
    return 0;
  }
  const Tensor again = decode_npy(encode_npy(read), "written.npy");
  if (again.type != read.type || again.shape != read.shape || again.bytes != read.bytes)
    std::abort();
  return 0;
}
