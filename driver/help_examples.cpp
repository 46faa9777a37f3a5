#include "driver/help_examples.h"

#include <map>

namespace sluice {

std::string help_examples(const std::string &command) {
  static const std::map<std::string, std::string> examples{{"sluice", R"(
  # Try a pipeline on an image, then write its CUDA.
  sluice run blur.pipe --target c --in src=photo.png --out dst=blurred.png
  sluice compile blur.pipe --target cuda -o generated
  # See one command's options.
  sluice compile --help

Exit status: 0 success, 1 a fault in the input or a failed check, 2 wrong usage,
3 a toolchain or a device is missing.)"},
                                                           {"compile", R"(
  # Write blur.h, blur.cu, blur.c and the runtime's headers.
  sluice compile blur.pipe --target cuda,c -o generated
  # In CI, fail if the committed files are out of date.
  sluice compile blur.pipe --target cuda,c -o generated --check)"},
                                                           {"runtime", R"(
  # Keep one copy, which the pipelines' code finds through -I.
  sluice runtime -o third_party/sluice
  sluice compile blur.pipe --target c -o generated --runtime external)"},
                                                           {"run", R"(
  # Get the right answer from the interpreter.
  sluice run blur.pipe --target ref --in src=photo.png --out dst=expected.npy
  # Time 20 calls of the generated C.
  sluice run blur.pipe --target c --in src=photo.png --repeat 20 --stats stats.json)"},
                                                           {"explain", R"(
  # See what was fused, and why.
  sluice explain blur.pipe --target hvx
  # Get the bytes that a 1080p frame copies.
  sluice explain blur.pipe --target cuda --size H=1080 --size W=1920 --format json)"},
                                                           {"verify", R"(
  # Compare the generated C with ref, at awkward sizes.
  sluice verify blur.pipe --target c
  # The same at one size, on other inputs.
  sluice verify blur.pipe --target c --size H=48 --size W=64 --seed 7)"},
                                                           {"tune", R"(
  # Search briefly. Append what it prints to the file, and commit that.
  sluice tune blur.pipe --target c --size H=1080 --size W=1920 --seconds 2)"},
                                                           {"bundle", R"(
  # Write the folder. On a machine with a GPU, run its run.sh.
  sluice bundle blur.pipe --target cuda -o on_gpu --size H=1080 --size W=1920)"},
                                                           {"lsp", R"(
  # What an editor starts, here with hovers that show the plan for CUDA.
  sluice lsp --target cuda -I include)"},
                                                           {"python-library", R"(
  # Only the Python package of this release can use the result.
  sluice python-library blur.pipe --target c -o blur.so)"},
                                                           {"fmt", R"(
  # Rewrite a file in place.
  sluice fmt blur.pipe
  # In CI, fail if it is not formatted.
  sluice fmt --check blur.pipe)"}};
  return "Examples:" + examples.at(command);
}

}  // namespace sluice
