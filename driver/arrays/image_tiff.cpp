#include <tiffio.h>

#include <cstring>
#include <memory>
#include <sstream>
#include <tiffio.hxx>

#include "driver/arrays/image_formats.h"

namespace sluice {
namespace {

using Tiff = std::unique_ptr<TIFF, void (*)(TIFF *)>;

char last_error[1024];

void require(bool succeeded) {
  if (!succeeded) throw ImageError(last_error);
}

Tiff open_tiff(auto *stream) {
  TIFFSetWarningHandler(nullptr);
  TIFFSetErrorHandler([](const char * /*module*/, const char *format, va_list arguments) {
    std::ignore = vsnprintf(last_error, sizeof last_error, format, arguments);
  });
  Tiff tiff(TIFFStreamOpen("TIFF", stream), TIFFClose);
  require(tiff != nullptr);
  return tiff;
}

template <class Value>
Value field(const Tiff &tiff, ttag_t tag) {
  Value value = 0;
  TIFFGetFieldDefaulted(tiff.get(), tag, &value);
  return value;
}

/// Copies each strip or tile to its place. A planar file has them for each channel.
void read_samples(const Tiff &tiff, Tensor &image) {
  const bool is_tiled = TIFFIsTiled(tiff.get()) != 0;
  const auto height = static_cast<size_t>(image.shape[0]);
  const auto width = static_cast<size_t>(image.shape[1]);
  const size_t rows = field<uint32_t>(tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const size_t columns = is_tiled ? field<uint32_t>(tiff, TIFFTAG_TILEWIDTH) : width;
  const size_t pixel = row_bytes(image) / width;
  const size_t stored = field<uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE
                            ? static_cast<size_t>(bytes_of(image.type))
                            : pixel;
  Tensor block = blank_image(8, static_cast<int64_t>(is_tiled ? rows : std::min(rows, height)),
                             static_cast<int64_t>(columns), static_cast<int64_t>(stored));
  const auto read_block = is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  uint32_t number = 0;
  for (size_t plane = 0; plane < pixel; plane += stored) {
    for (size_t top = 0; top < height; top += rows) {
      for (size_t left = 0; left < width; left += columns) {
        require(read_block(tiff.get(), number++, block.bytes.data(), block.size()) >= 0);
        for (size_t y = top; y < std::min(top + rows, height); y++) {
          for (size_t x = left; x < std::min(left + columns, width); x++)
            std::memcpy(&image.bytes[(y * width + x) * pixel + plane],
                        &block.bytes[((y - top) * columns + x - left) * stored], stored);
        }
      }
    }
  }
}

/// For palettes, YCbCr, inks and depths under 8 bits, which the library turns into RGB.
void read_colours(const Tiff &tiff, Tensor &image) {
  std::vector<uint32_t> pixels(static_cast<size_t>(image.shape[0] * image.shape[1]));
  require(TIFFReadRGBAImageOriented(tiff.get(), static_cast<uint32_t>(image.shape[1]),
                                    static_cast<uint32_t>(image.shape[0]), pixels.data(),
                                    field<uint16_t>(tiff, TIFFTAG_ORIENTATION), 1) != 0);
  const auto channels = static_cast<size_t>(image.shape[2]);
  for (size_t i = 0; i < image.bytes.size(); i++)
    image.bytes[i] = static_cast<uint8_t>(pixels[i / channels] >> i % channels * 8);
}

}  // namespace

Tensor decode_tiff(const std::string &bytes) {
  std::istringstream stream(bytes);
  const Tiff tiff = open_tiff(static_cast<std::istream *>(&stream));
  const auto bits = field<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  const auto meaning = field<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC);
  if (bits > 16 || field<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT)
    throw ImageError("its samples are not unsigned integers of up to 16 bits; use .npy");
  const bool is_gray = meaning == PHOTOMETRIC_MINISBLACK || meaning == PHOTOMETRIC_MINISWHITE;
  const bool is_plain = bits % 8 == 0 && (is_gray || meaning == PHOTOMETRIC_RGB);
  const int64_t colours = is_gray ? 1 : 3;
  Tensor image = blank_image(is_plain ? bits : 8, field<uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
                             field<uint32_t>(tiff, TIFFTAG_IMAGEWIDTH),
                             is_plain ? field<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) : colours);
  if (image.size() == 0) throw ImageError("it has no pixels");
  (is_plain ? read_samples : read_colours)(tiff, image);
  return upright(std::move(image), field<uint16_t>(tiff, TIFFTAG_ORIENTATION));
}

std::string encode_tiff(const Tensor &image) {
  std::ostringstream stream;
  const Tiff tiff = open_tiff(static_cast<std::ostream *>(&stream));
  const auto channels = static_cast<int>(image.shape[2]);
  const uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
  TIFFSetField(tiff.get(), TIFFTAG_IMAGELENGTH, static_cast<uint32_t>(image.shape[0]));
  TIFFSetField(tiff.get(), TIFFTAG_IMAGEWIDTH, static_cast<uint32_t>(image.shape[1]));
  TIFFSetField(tiff.get(), TIFFTAG_SAMPLESPERPIXEL, channels);
  TIFFSetField(tiff.get(), TIFFTAG_BITSPERSAMPLE, bits_of(image.type));
  TIFFSetField(tiff.get(), TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  TIFFSetField(tiff.get(), TIFFTAG_PHOTOMETRIC,
               channels < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  if (channels % 2 == 0) TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, 1, &alpha);
  require(TIFFWriteEncodedStrip(tiff.get(), 0, const_cast<uint8_t *>(image.bytes.data()),
                                std::ssize(image.bytes)) >= 0);
  require(TIFFFlush(tiff.get()) != 0);
  return stream.str();
}

}  // namespace sluice
