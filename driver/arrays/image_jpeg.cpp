#include <cstdio>
// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <jpeglib.h>
//
#include <jerror.h>
#include <libexif/exif-data.h>
#include <llvm/ADT/ScopeExit.h>

#include <memory>

#include "driver/arrays/image_formats.h"

namespace sluice {
namespace {

constexpr int quality = 95;

[[noreturn]] void fail(j_common_ptr codec) {
  char message[JMSG_LENGTH_MAX];
  codec->err->format_message(codec, message);
  throw ImageError(message);
}

jpeg_error_mgr throwing_errors() {
  jpeg_error_mgr errors{};
  jpeg_std_error(&errors);
  errors.error_exit = fail;
  errors.emit_message = [](j_common_ptr codec, int /*level*/) {
    // The library would go on, and fill the rest of the image with gray.
    if (codec->err->msg_code == JWRN_JPEG_EOF) throw ImageError("it is cut short");
  };
  return errors;
}

int orientation_of(const uint8_t *bytes, size_t count) {
  const std::unique_ptr<ExifData, void (*)(ExifData *)> exif(
      exif_data_new_from_data(bytes, static_cast<unsigned>(count)), exif_data_unref);
  const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  return entry != nullptr && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
             ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get()))
             : 1;
}

/// A JPEG stores each ink inverted, so that 255 is none.
Tensor rgb_from_inks(const Tensor &inks) {
  Tensor image(Type::U8, {inks.shape[0], inks.shape[1], 3});
  for (size_t i = 0; i < image.bytes.size(); i++) {
    const uint8_t *pixel = &inks.bytes[i / 3 * 4];
    image.bytes[i] = static_cast<uint8_t>((pixel[i % 3] * pixel[3] + 127) / 255);
  }
  return image;
}

}  // namespace

Tensor decode_jpeg(const std::string &bytes) {
  jpeg_error_mgr errors = throwing_errors();
  jpeg_decompress_struct codec{.err = &errors};
  jpeg_create_decompress(&codec);
  const auto destroy = llvm::make_scope_exit([&] { jpeg_destroy_decompress(&codec); });
  const auto *data = reinterpret_cast<const uint8_t *>(bytes.data());
  jpeg_mem_src(&codec, data, bytes.size());
  jpeg_read_header(&codec, TRUE);
  Tensor image = blank_image(8, codec.image_height, codec.image_width, codec.num_components);
  jpeg_start_decompress(&codec);
  for (size_t at = 0; at < image.bytes.size(); at += row_bytes(image)) {
    JSAMPROW row = &image.bytes[at];
    jpeg_read_scanlines(&codec, &row, 1);
  }
  if (codec.out_color_space == JCS_CMYK) image = rgb_from_inks(image);
  return upright(std::move(image), orientation_of(data, bytes.size()));
}

std::string encode_jpeg(const Tensor &image) {
  jpeg_error_mgr errors = throwing_errors();
  jpeg_compress_struct codec{.err = &errors};
  jpeg_create_compress(&codec);
  uint8_t *bytes = nullptr;
  size_t count = 0;
  const auto destroy = llvm::make_scope_exit([&] {
    jpeg_destroy_compress(&codec);
    std::free(bytes);
  });
  jpeg_mem_dest(&codec, &bytes, &count);
  codec.image_height = static_cast<JDIMENSION>(image.shape[0]);
  codec.image_width = static_cast<JDIMENSION>(image.shape[1]);
  codec.input_components = static_cast<int>(image.shape[2]);
  codec.in_color_space = image.shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, quality, TRUE);
  // Colour keeps its full resolution.
  codec.comp_info[0].h_samp_factor = codec.comp_info[0].v_samp_factor = 1;
  jpeg_start_compress(&codec, TRUE);
  for (size_t at = 0; at < image.bytes.size(); at += row_bytes(image)) {
    auto *row = const_cast<JSAMPROW>(&image.bytes[at]);
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
  return {bytes, bytes + count};
}

}  // namespace sluice
