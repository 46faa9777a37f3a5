// Images as [H, W, C] of u8 or u16, each format through its own library.
#pragma once

#include <stdexcept>
#include <string>

#include "ir/tensor.h"

namespace sluice {

/// What a library, or a check around it, says of an image. The caller adds the file's name.
class ImageError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws ImageError for a size that only a damaged header would give.
Tensor blank_image(int bits, int64_t height, int64_t width, int64_t channels);
/// Turns and mirrors an image as the orientation tag of TIFF and EXIF says, which is from 1 to 8.
Tensor upright(Tensor image, int orientation);

inline size_t row_bytes(const Tensor &image) {
  return static_cast<size_t>(image.shape[1] * image.shape[2] * bytes_of(image.type));
}

Tensor decode_bmp(const std::string &bytes);
Tensor decode_jpeg(const std::string &bytes);
Tensor decode_netpbm(const std::string &bytes);
Tensor decode_png(const std::string &bytes);
Tensor decode_tiff(const std::string &bytes);

std::string encode_bmp(const Tensor &image);
std::string encode_jpeg(const Tensor &image);
std::string encode_netpbm(const Tensor &image);
std::string encode_png(const Tensor &image);
std::string encode_tiff(const Tensor &image);

}  // namespace sluice
