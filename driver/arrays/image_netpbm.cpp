// PGM and PPM, binary or text.
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/ScopeExit.h>

#include <csetjmp>
#include <memory>

#include "driver/arrays/image_formats.h"
// Last, since it defines macros with common names.
#include <netpbm/pam.h>

namespace sluice {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE *)>;

/// The library reports an error with longjmp, so `calls` must own nothing.
void guarded(llvm::function_ref<void()> calls) {
  static std::string message;
  pm_setusererrormsgfn([](const char *text) { message = text; });
  const auto forget = llvm::make_scope_exit([] { pm_setjmpbuf(nullptr); });
  jmp_buf failure;
  pm_setjmpbuf(&failure);
  if (setjmp(failure) != 0) throw ImageError(message);  // NOLINT(cert-err52-cpp)
  calls();
}

/// One row, as the library wants it.
struct Row {
  explicit Row(const Tensor &image)
      : samples(static_cast<size_t>(image.shape[1] * image.shape[2])) {
    for (size_t at = 0; at < samples.size(); at += static_cast<size_t>(image.shape[2]))
      pixels.push_back(&samples[at]);
  }

  std::vector<sample> samples;
  std::vector<tuple> pixels;
};

}  // namespace

Tensor decode_netpbm(const std::string &bytes) {
  const File file(fmemopen(const_cast<char *>(bytes.data()), bytes.size(), "rb"), fclose);
  pam header{};
  guarded([&] { pnm_readpaminit(file.get(), &header, sizeof header); });
  const bool is_binary = header.format == RPGM_FORMAT || header.format == RPPM_FORMAT;
  const auto start = static_cast<size_t>(ftell(file.get()));
  const Int128 spare = Int128{bytes.size() - start} - Int128{header.height} * header.width *
                                                          header.depth *
                                                          (is_binary ? header.bytes_per_sample : 1);
  if (spare < 0) throw ImageError("it is cut short");
  // The format ends a header with one byte, so the library takes a CRLF's LF for a pixel.
  if (is_binary && spare > 0 && bytes.compare(start - 1, 2, "\r\n") == 0) {
    if (spare > 1) throw ImageError("its line ends were changed to CRLF, as if it were text");
    std::ignore = fgetc(file.get());
  }
  Tensor image = blank_image(8 * static_cast<int>(header.bytes_per_sample), header.height,
                             header.width, header.depth);
  // A sample is taken as stored, even above the largest value that the header gives.
  header.maxval = static_cast<sample>(highest_integer(image.type));
  Row row(image);
  for (int64_t at = 0; at < image.size();) {
    guarded([&] { pnm_readpamrow(&header, row.pixels.data()); });
    for (const sample value : row.samples) image.set(at++, {static_cast<int64_t>(value)});
  }
  return image;
}

std::string encode_netpbm(const Tensor &image) {
  char *bytes = nullptr;
  size_t count = 0;
  const auto release = llvm::make_scope_exit([&] { std::free(bytes); });
  const File file(open_memstream(&bytes, &count), fclose);
  pam header{.size = sizeof header,
             .len = sizeof header,
             .file = file.get(),
             .format = image.shape[2] == 1 ? RPGM_FORMAT : RPPM_FORMAT,
             .height = static_cast<int>(image.shape[0]),
             .width = static_cast<int>(image.shape[1]),
             .depth = static_cast<unsigned>(image.shape[2]),
             .maxval = static_cast<sample>(highest_integer(image.type))};
  guarded([&] { pnm_writepaminit(&header); });
  Row row(image);
  for (int64_t at = 0; at < image.size();) {
    for (sample &value : row.samples) value = static_cast<sample>(image.get(at++).integer);
    guarded([&] { pnm_writepamrow(&header, row.pixels.data()); });
  }
  if (fflush(file.get()) != 0) throw ImageError("out of memory");
  return {bytes, count};
}

}  // namespace sluice
