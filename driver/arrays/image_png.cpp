#include <llvm/ADT/ScopeExit.h>
#include <png.h>

#include <cstring>

#include "driver/arrays/image_formats.h"

namespace sluice {
namespace {

[[noreturn]] void fail(png_structp /*png*/, const char *message) { throw ImageError(message); }
void ignore(png_structp /*png*/, const char * /*message*/) {}

void take_bytes(png_structp png, png_bytep to, size_t count) {
  auto &rest = *static_cast<std::string_view *>(png_get_io_ptr(png));
  if (rest.size() < count) throw ImageError("it is cut short");
  std::memcpy(to, rest.data(), count);
  rest.remove_prefix(count);
}

void append_bytes(png_structp png, png_bytep from, size_t count) {
  static_cast<std::string *>(png_get_io_ptr(png))->append(from, from + count);
}

}  // namespace

Tensor decode_png(const std::string &bytes) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, ignore);
  png_infop info = png_create_info_struct(png);
  const auto destroy =
      llvm::make_scope_exit([&] { png_destroy_read_struct(&png, &info, nullptr); });
  std::string_view rest = bytes;
  png_set_read_fn(png, &rest, take_bytes);
  png_set_user_limits(png, INT32_MAX, INT32_MAX);
  // Some writers leave the checksums out.
  png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  Tensor image = blank_image(png_get_bit_depth(png, info), png_get_image_height(png, info),
                             png_get_image_width(png, info), png_get_channels(png, info));
  for (int pass = 0; pass < passes; pass++) {
    for (size_t at = 0; at < image.bytes.size(); at += row_bytes(image))
      png_read_row(png, &image.bytes[at], nullptr);
  }
  return image;
}

std::string encode_png(const Tensor &image) {
  constexpr int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                  PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, ignore);
  png_infop info = png_create_info_struct(png);
  const auto destroy = llvm::make_scope_exit([&] { png_destroy_write_struct(&png, &info); });
  std::string bytes;
  png_set_write_fn(png, &bytes, append_bytes, [](png_structp) {});
  png_set_user_limits(png, INT32_MAX, INT32_MAX);
  png_set_IHDR(png, info, static_cast<png_uint_32>(image.shape[1]),
               static_cast<png_uint_32>(image.shape[0]), bits_of(image.type),
               colour_types[image.shape[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  png_set_swap(png);
  for (size_t at = 0; at < image.bytes.size(); at += row_bytes(image))
    png_write_row(png, &image.bytes[at]);
  png_write_end(png, nullptr);
  return bytes;
}

}  // namespace sluice
