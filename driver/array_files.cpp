#include "driver/array_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/Path.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <cstring>
#include <memory>

#include "driver/files.h"
#include "driver/npy.h"
#include "ir/source.h"

namespace sluice {
namespace {

constexpr int jpeg_quality = 95;
constexpr int64_t most_jpeg_extent = 65535;

std::string extension_of(const std::string &path) {
  return llvm::sys::path::extension(path).lower();
}

Tensor decode_image(const std::string &bytes, const std::string &path, size_t rank) {
  const bool is_pnm = bytes.starts_with("P5") || bytes.starts_with("P6");
  if (!is_pnm && !bytes.starts_with("\x89PNG") && !bytes.starts_with("\xFF\xD8"))
    throw InputError(path, "this is not a .npy, PNG, JPEG or binary PGM or PPM file");
  const auto *data = reinterpret_cast<const stbi_uc *>(bytes.data());
  const auto length = static_cast<int>(std::min<size_t>(bytes.size(), INT32_MAX));
  const bool is_deep = stbi_is_16_bit_from_memory(data, length) != 0;
  // stb_image gets the byte order of these wrong.
  if (is_pnm && is_deep)
    throw InputError(path, "16-bit PGM and PPM files cannot be read; use PNG or .npy");
  int width = 0;
  int height = 0;
  int channels = 0;
  const std::unique_ptr<void, void (*)(void *)> pixels(
      is_deep ? static_cast<void *>(
                    stbi_load_16_from_memory(data, length, &width, &height, &channels, 0))
              : stbi_load_from_memory(data, length, &width, &height, &channels, 0),
      stbi_image_free);
  if (!pixels)
    throw InputError(path,
                     fmt::format("this image is damaged or cut short ({})", stbi_failure_reason()));
  Tensor image(is_deep ? Type::U16 : Type::U8,
               channels == 1 && rank != 3 ? Shape{height, width} : Shape{height, width, channels});
  std::memcpy(image.bytes.data(), pixels.get(), image.bytes.size());
  if (is_pnm &&
      bytes.find(std::string(image.bytes.begin(), image.bytes.end())) == std::string::npos)
    throw InputError(path, "this image is cut short");
  return image;
}

void append_to_string(void *text, void *data, int size) {
  static_cast<std::string *>(text)->append(static_cast<const char *>(data),
                                           static_cast<size_t>(size));
}

}  // namespace

Tensor read_array(const std::string &path, size_t rank) {
  const std::string bytes = read_file(path);
  return is_npy(bytes) ? decode_npy(bytes, path) : decode_image(bytes, path, rank);
}

void require_format_holds(const std::string &path, Type type, const Shape &shape) {
  const std::string extension = extension_of(path);
  if (extension == ".npy") return;
  const int64_t channels = shape.size() == 2 ? 1 : shape.size() == 3 ? shape[2] : 0;
  bool holds = false;
  if (extension == ".png") {
    holds = channels >= 1 && channels <= 4;
  } else if (extension == ".jpg" || extension == ".jpeg") {
    holds = (channels == 1 || channels == 3) && std::max(shape[0], shape[1]) <= most_jpeg_extent;
  } else if (extension == ".pgm" || extension == ".ppm") {
    holds = channels == (extension == ".pgm" ? 1 : 3);
  } else {
    throw InputError(path, "an output's name must end in .npy, .png, .jpg, .pgm or .ppm");
  }
  if (!holds || type != Type::U8 || element_count(shape) == 0 ||
      element_count(shape) > INT32_MAX / 2) {
    throw InputError(path, fmt::format("a {} file cannot hold {}[{}]; use .npy", extension,
                                       name_of(type), fmt::join(shape, ", ")));
  }
}

std::string encode_array(const std::string &path, const Tensor &tensor) {
  require_format_holds(path, tensor.type, tensor.shape);
  const std::string extension = extension_of(path);
  if (extension == ".npy") return encode_npy(tensor);
  const auto height = static_cast<int>(tensor.shape[0]);
  const auto width = static_cast<int>(tensor.shape[1]);
  const int channels = tensor.shape.size() == 2 ? 1 : static_cast<int>(tensor.shape[2]);
  std::string bytes;
  if (extension == ".png") {
    stbi_write_png_to_func(append_to_string, &bytes, width, height, channels, tensor.bytes.data(),
                           0);
  } else if (extension.starts_with(".jp")) {
    stbi_write_jpg_to_func(append_to_string, &bytes, width, height, channels, tensor.bytes.data(),
                           jpeg_quality);
  } else {
    bytes = fmt::format("P{}\n{} {}\n255\n", channels == 1 ? 5 : 6, width, height)
                .append(tensor.bytes.begin(), tensor.bytes.end());
  }
  if (bytes.empty()) throw InputError(path, "out of memory while encoding this image");
  return bytes;
}

}  // namespace sluice
