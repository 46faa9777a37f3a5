#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CRC.h>

#include "driver/array_files.h"
#include "driver/npy.h"
#include "tests/support.h"

namespace sluice::testing {
namespace {

using namespace std::string_literals;
using Values = std::vector<double>;

std::string npy(const std::string &header, const std::string &data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::string big_endian(uint64_t word) {
  return {static_cast<char>(word >> 24), static_cast<char>(word >> 16),
          static_cast<char>(word >> 8), static_cast<char>(word)};
}

std::string chunk(const std::string &name, const std::string &data) {
  return big_endian(data.size()) + name + data +
         big_endian(llvm::crc32(llvm::arrayRefFromStringRef(name + data)));
}

enum Colour : char { Grey = 0, Rgb = 2, Palette = 3, GreyAlpha = 4 };

/// One row of two pixels, in a block that is not compressed.
std::string png(char bits, Colour colour, const std::string &pixels,
                const std::string &chunks = "") {
  const std::string row = '\0' + pixels;
  uint64_t sum = 1;
  uint64_t sums = 0;
  for (const char byte : row) sums += sum += static_cast<uint8_t>(byte);
  const auto length = static_cast<char>(row.size());
  const std::string stream = "\x78\1\1"s + length + '\0' + static_cast<char>(~length) + '\xFF' +
                             row + big_endian(sums << 16 | sum);
  return "\x89PNG\r\n\x1A\n" +
         chunk("IHDR",
               big_endian(2) + big_endian(1) + bits + static_cast<char>(colour) + "\0\0\0"s) +
         chunks + chunk("IDAT", stream) + chunk("IEND", "");
}

Tensor read_back(const std::string &bytes, size_t rank = 2) {
  const TemporaryFolder folder;
  write_files({{folder / "array", bytes}});
  return read_array(folder / "array", rank);
}

}  // namespace

TEST_CASE("npy files are written as NumPy writes them") {
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  CHECK(encode_npy(tensor_of(Type::I16, {2}, {1, -2})) ==
        npy(header + std::string(60, ' ') + "\n", "\1\0\xFE\xFF"s));
  for (const Shape &shape : {Shape{}, Shape{0, 5}, Shape{2, 1, 3}})
    CHECK(read_back(encode_npy(Tensor(Type::F16, shape))).shape == shape);
}

TEST_CASE("npy files are read in either byte order and axis order") {
  const Values expected{1, 2, 3, 4, 5, 6};
  CHECK(values_of(read_back(npy("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3), }",
                                "\1\4\2\5\3\6"))) == expected);
  CHECK(values_of(read_back(npy("{'shape': (6,), 'descr': '>u2', 'fortran_order': False}",
                                "\0\1\0\2\0\3\0\4\0\5\0\6"s, 2))) == expected);
  CHECK(values_of(read_back(npy("{'descr': '|b1', 'fortran_order': False, 'shape': (2,), }",
                                "\0\7"s, 3))) == Values{0, 1});
}

TEST_CASE("an array file that cannot be read says why") {
  const std::string image = encode_array("a.png", random_bytes({8, 8}));
  const std::vector<std::pair<std::string, std::string>> faults{
      {npy("{'descr': '<c8', 'fortran_order': False, 'shape': (), }", "12345678"), "'<c8'"},
      {npy("{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (), }", "1234"),
       "no plain 'descr'"},
      {npy("{'descr': '<i4', 'fortran_order': False, 'shape': (9999999, 9999999), }", "1234"),
       "but the file has 4"},
      {"\x93NUMPY\1"s, "ends inside"},
      {"1,2,3\n", "not a .npy, PNG"},
      {image.substr(0, image.size() / 2), "cut short"},
      {"P5\n4 4\n255\nabc", "cut short"},
      {"P5\n1 1\n65535\nab", "16-bit PGM"}};
  for (const auto &[bytes, message] : faults)
    CHECK_THROWS_WITH_AS(read_back(bytes), doctest::Contains(message.c_str()), InputError);
}

TEST_CASE("PNG files are read at any depth and with a palette or alpha") {
  const auto check = [](const std::string &bytes, Type type, const Values &expected) {
    const Tensor image = read_back(bytes, 3);
    CHECK(image.type == type);
    CHECK(image.shape == Shape{1, 2, std::ssize(expected) / 2});
    CHECK(values_of(image) == expected);
  };
  const std::string palette = chunk("PLTE", "\1\2\3\4\5\6");
  check(png(16, Grey, "\1\2\3\4"), Type::U16, {258, 772});
  check(png(16, GreyAlpha, "\1\2\0\3\0\4\0\5"s), Type::U16, {258, 3, 4, 5});
  check(png(8, GreyAlpha, "\1\2\3\4"), Type::U8, {1, 2, 3, 4});
  check(png(1, Grey, "\x80"), Type::U8, {255, 0});
  check(png(4, Palette, "\x10", palette), Type::U8, {4, 5, 6, 1, 2, 3});
  check(png(8, Palette, "\1\0"s, palette + chunk("tRNS", "\7")), Type::U8,
        {4, 5, 6, 255, 1, 2, 3, 7});
  check(png(8, Rgb, "\1\2\3\4\5\6", chunk("tRNS", "\0\4\0\5\0\6"s)), Type::U8,
        {1, 2, 3, 255, 4, 5, 6, 0});
}

TEST_CASE("images keep their pixels and their shape") {
  for (const auto &[name, shape] : std::map<std::string, Shape>{
           {"a.png", {3, 5}}, {"b.PNG", {3, 5, 4}}, {"a.pgm", {3, 5, 1}}, {"a.ppm", {3, 5, 3}}}) {
    const Tensor image = random_bytes(shape);
    const Tensor back = read_back(encode_array(name, image), shape.size());
    CHECK(back.shape == shape);
    CHECK(back.bytes == image.bytes);
  }
  const Tensor gray = tensor_of(Type::U8, {2, 2, 3}, Values(12, 128));
  CHECK(read_back(encode_array("a.jpg", gray), 3).bytes == gray.bytes);
  CHECK_THROWS_WITH(encode_array("a.png", Tensor(Type::F32, {2, 2})),
                    doctest::Contains("cannot hold f32[2, 2]; use .npy"));
  CHECK_THROWS_WITH(encode_array("a.pgm", gray), doctest::Contains("cannot hold"));
}

}  // namespace sluice::testing
