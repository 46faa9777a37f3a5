#include "driver/arrays/image_formats.h"

#include <fmt/format.h>

#include <cstring>

namespace sluice {

Tensor blank_image(int bits, int64_t height, int64_t width, int64_t channels) {
  if (Int128{height} * width * channels > INT32_MAX)
    throw ImageError(fmt::format("{} by {} pixels are too many", width, height));
  return {bits > 8 ? Type::U16 : Type::U8, {height, width, channels}};
}

Tensor upright(Tensor image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposes = orientation >= 5;
  const bool flips_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flips_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t height = image.shape[0];
  const int64_t width = image.shape[1];
  const int64_t pixel = image.shape[2] * bytes_of(image.type);
  Tensor turned(image.type, transposes ? Shape{width, height, image.shape[2]} : image.shape);
  for (int64_t y = 0; y < height; y++) {
    for (int64_t x = 0; x < width; x++) {
      const int64_t row = flips_rows ? height - 1 - y : y;
      const int64_t column = flips_columns ? width - 1 - x : x;
      const int64_t to = transposes ? column * height + row : row * width + column;
      std::memcpy(turned.bytes.data() + to * pixel, image.bytes.data() + (y * width + x) * pixel,
                  static_cast<size_t>(pixel));
    }
  }
  return turned;
}

}  // namespace sluice
