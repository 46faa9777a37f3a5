#include <leptonica/allheaders.h>

#include <memory>

#include "driver/arrays/image_formats.h"

namespace sluice {
namespace {

using Picture = std::unique_ptr<PIX, void (*)(PIX *)>;

Picture owned(PIX *picture) {
  if (picture == nullptr) throw ImageError("it is damaged, cut short or compressed");
  return {picture, [](PIX *done) { pixDestroy(&done); }};
}

/// The library keeps a row as words, each with its first byte highest, and RGB as four bytes.
void for_each_sample(const Picture &picture, const Shape &shape, auto visitor) {
  const int step = shape[2] == 1 ? 1 : 4;
  size_t at = 0;
  for (int64_t y = 0; y < shape[0]; y++) {
    l_uint32 *row = pixGetData(picture.get()) + y * pixGetWpl(picture.get());
    for (int x = 0; x < shape[1]; x++) {
      for (int channel = 0; channel < shape[2]; channel++) visitor(at++, row, x * step + channel);
    }
  }
}

}  // namespace

Tensor decode_bmp(const std::string &bytes) {
  setMsgSeverity(L_SEVERITY_NONE);
  const Picture stored =
      owned(pixReadMemBmp(reinterpret_cast<const l_uint8 *>(bytes.data()), bytes.size()));
  if (pixGetDepth(stored.get()) == 16) throw ImageError("it has 16 bits for a pixel");
  const Picture picture = owned(pixConvertTo8Or32(stored.get(), L_CLONE, 0));
  Tensor image = blank_image(8, pixGetHeight(picture.get()), pixGetWidth(picture.get()),
                             pixGetDepth(picture.get()) == 8 ? 1 : 3);
  // Leptonica 1.82 leaves blue first if the file has 32 bits for a pixel.
  constexpr size_t place_of_bit_count = 28;
  const bool is_bgr = LIBLEPT_MINOR_VERSION <= 82 && bytes[place_of_bit_count] == 32;
  for_each_sample(picture, image.shape, [&](size_t at, const l_uint32 *row, int byte) {
    image.bytes[at] =
        static_cast<uint8_t>(l_getDataByte(row, is_bgr ? byte + 2 - byte % 4 * 2 : byte));
  });
  return image;
}

std::string encode_bmp(const Tensor &image) {
  setMsgSeverity(L_SEVERITY_NONE);
  const Picture picture =
      owned(pixCreate(static_cast<int>(image.shape[1]), static_cast<int>(image.shape[0]),
                      image.shape[2] == 1 ? 8 : 32));
  for_each_sample(picture, image.shape, [&](size_t at, l_uint32 *row, int byte) {
    l_setDataByte(row, byte, image.bytes[at]);
  });
  l_uint8 *bytes = nullptr;
  size_t count = 0;
  if (pixWriteMemBmp(&bytes, &count, picture.get()) != 0) throw ImageError("out of memory");
  const std::unique_ptr<void, void (*)(void *)> release(bytes, lept_free);
  return {bytes, bytes + count};
}

}  // namespace sluice
