#include "driver/arrays/array_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/Path.h>

#include <algorithm>

#include "driver/arrays/image_formats.h"
#include "driver/arrays/npy.h"
#include "driver/files.h"
#include "ir/diagnostics/source.h"

namespace sluice {
namespace {

struct ImageFormat {
  std::vector<std::string_view> extensions;
  /// How its files can start.
  std::vector<std::string_view> signatures;
  Tensor (*decode)(const std::string &);
  std::string (*encode)(const Tensor &);
  std::vector<int64_t> channels;
  bool holds_u16 = false;
  int64_t most_extent = INT32_MAX;
};

const std::vector<ImageFormat> &image_formats() {
  static const std::vector<ImageFormat> formats{
      {{".png"}, {"\x89PNG"}, decode_png, encode_png, {1, 2, 3, 4}, true},
      {{".jpg", ".jpeg"}, {"\xFF\xD8"}, decode_jpeg, encode_jpeg, {1, 3}, false, 65500},
      {{".pgm"}, {"P2", "P5"}, decode_netpbm, encode_netpbm, {1}, true},
      {{".ppm"}, {"P3", "P6"}, decode_netpbm, encode_netpbm, {3}, true},
      {{".tif", ".tiff"}, {"II", "MM"}, decode_tiff, encode_tiff, {1, 2, 3, 4}, true},
      {{".bmp"}, {"BM"}, decode_bmp, encode_bmp, {1, 3}, false, 1000000}};
  return formats;
}

std::string extension_of(const std::string &path) {
  return llvm::sys::path::extension(path).lower();
}

const ImageFormat &format_named_by(const std::string &path) {
  for (const ImageFormat &format : image_formats()) {
    if (std::ranges::count(format.extensions, extension_of(path)) > 0) return format;
  }
  throw InputError(path, "an output's name must end in .npy, .png, .jpg, .pgm, .ppm, .tif or .bmp");
}

Tensor decode_image(const std::string &bytes, const std::string &path) {
  for (const ImageFormat &format : image_formats()) {
    if (std::ranges::none_of(format.signatures,
                             [&](std::string_view start) { return bytes.starts_with(start); }))
      continue;
    try {
      return format.decode(bytes);
    } catch (const ImageError &error) {
      throw InputError(path, fmt::format("cannot read this image: {}", error.what()));
    }
  }
  throw InputError(path, "this is not a .npy, PNG, JPEG, PGM, PPM, TIFF or BMP file");
}

/// As [H, W] if it has one channel, or three that are equal, as from a palette of grays.
Tensor without_channels(Tensor image) {
  const int64_t channels = image.shape[2];
  if (channels != 1 && channels != 3) return image;
  Tensor gray(image.type, {image.shape[0], image.shape[1]});
  for (int64_t i = 0; i < gray.size(); i++) {
    gray.set(i, image.get(i * channels));
    for (int64_t channel = 1; channel < channels; channel++) {
      if (image.get(i * channels + channel).integer != gray.get(i).integer) return image;
    }
  }
  return gray;
}

}  // namespace

Tensor read_array(const std::string &path, size_t rank) {
  const std::string bytes = read_file(path);
  if (is_npy(bytes)) return decode_npy(bytes, path);
  Tensor image = decode_image(bytes, path);
  return rank == 3 ? std::move(image) : without_channels(std::move(image));
}

void require_format_holds(const std::string &path, Type type, const Shape &shape) {
  if (extension_of(path) == ".npy") return;
  const ImageFormat &format = format_named_by(path);
  const int64_t channels = shape.size() == 2 ? 1 : shape.size() == 3 ? shape[2] : 0;
  if (std::ranges::count(format.channels, channels) == 0 ||
      std::max(shape[0], shape[1]) > format.most_extent ||
      (type != Type::U8 && (type != Type::U16 || !format.holds_u16)) || element_count(shape) == 0 ||
      element_count(shape) > INT32_MAX / 2) {
    throw InputError(path, fmt::format("a {} file cannot hold {}[{}]; use .npy", extension_of(path),
                                       name_of(type), fmt::join(shape, ", ")));
  }
}

std::string encode_array(const std::string &path, const Tensor &tensor) {
  require_format_holds(path, tensor.type, tensor.shape);
  if (extension_of(path) == ".npy") return encode_npy(tensor);
  Tensor image = tensor;
  image.shape.resize(3, 1);
  try {
    return format_named_by(path).encode(image);
  } catch (const ImageError &error) {
    throw InputError(path, fmt::format("cannot write this image: {}", error.what()));
  }
}

}  // namespace sluice
