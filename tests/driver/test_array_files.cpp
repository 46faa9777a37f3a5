#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CRC.h>

#include "driver/arrays/array_files.h"
#include "driver/arrays/npy.h"
#include "tests/support/support.h"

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
  CHECK(values_of(read_back(
            npy(R"({"descr":"u1","fortran_order":False,"shape":(2L,3L)})" + std::string(130, ' '),
                "\1\2\3\4\5\6"))) == expected);
}

TEST_CASE("an array file that cannot be read says why") {
  const auto first_half = [](const std::string &name) {
    const std::string bytes = encode_array(name, random_bytes({64, 64}));
    return bytes.substr(0, bytes.size() / 2);
  };
  const std::vector<std::pair<std::string, std::string>> faults{
      {npy("{'descr': '<c8', 'fortran_order': False, 'shape': (), }", "12345678"), "'<c8'"},
      {npy("{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (), }", "1234"),
       "no plain 'descr'"},
      {npy("{'descr': '<i4', 'fortran_order': False, 'shape': (9999999, 9999999), }", "1234"),
       "but the file has 4"},
      {"\x93NUMPY\1"s, "ends inside"},
      {"1,2,3\n", "not a .npy, PNG"},
      {npy("{'descr': '|u1', 'fortran_order': False, 'shape': (-1,), }", "1"), "cannot be -1"},
      {npy("", ""), "no plain"},
      {first_half("a.png"), "cut short"},
      {"P5\n4 4\n255\nabc", "cut short"},
      {"P2\n2 1\n255\n1 x\n", "cannot read this image"},
      {"P5\r\n2 1\r\n255\r\n\r\na", "CRLF"},
      {first_half("a.jpg"), "cut short"},
      {first_half("a.tif"), "cannot read this image"},
      {first_half("a.bmp"), "cut short"}};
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

TEST_CASE("an image whose colours are all gray is read as one channel") {
  const Tensor image = read_back(png(8, Palette, "\1\0"s, chunk("PLTE", "\7\7\7\11\11\11")));
  CHECK(image.shape == Shape{1, 2});
  CHECK(values_of(image) == Values{9, 7});
  CHECK(read_back(png(8, Palette, "\1\0"s, chunk("PLTE", "\7\7\7\11\11\12"))).shape ==
        Shape{1, 2, 3});
}

TEST_CASE("a BMP of 24 or 32 bits is read as red, green and blue") {
  for (const char bits : {'\30', '\40'}) {
    const std::string head = "BM\72\0\0\0\0\0\0\0\66\0\0\0\50\0\0\0\1\0\0\0\1\0\0\0\1\0"s + bits;
    CHECK(values_of(read_back(head + std::string(25, '\0') + "\3\2\1\0"s, 3)) == Values{1, 2, 3});
  }
}

TEST_CASE("PGM and PPM samples keep their stored values") {
  const auto check = [](const std::string &bytes, Type type, const Values &expected) {
    const Tensor image = read_back(bytes, 3);
    CHECK(image.type == type);
    CHECK(values_of(image) == expected);
  };
  check("P5\n2 1\n1023\n\3\xFF\1\2", Type::U16, {1023, 258});
  check("P5\n1 1\n65535\n\xFF\xFE", Type::U16, {65534});
  check("P5 2 1 15 \3\x20\n", Type::U8, {3, 32});
  check("P2\n# A comment.\n2 1\n1000\n999 7\n", Type::U16, {999, 7});
  check("P3\r\n1 1\r\n255\r\n1 2 3\r\n", Type::U8, {1, 2, 3});
  check("P5\r\n2 1\r\n255\r\n\1\2", Type::U8, {1, 2});
  check("P5\r2 1\r255\r\n\2", Type::U8, {10, 2});
  CHECK(encode_array("a.pgm", tensor_of(Type::U16, {1, 1}, {258})) == "P5\n1 1\n65535\n\1\2");
}

TEST_CASE("a JPEG is turned as its EXIF orientation says") {
  // Flat blocks of 8 by 8 survive compression. They are 0 40 80 above 120 160 200.
  Tensor stored(Type::U8, {16, 24});
  for (int64_t i = 0; i < stored.size(); i++) stored.set(i, {(i / 24 / 8 * 3 + i % 24 / 8) * 40});
  const std::string jpeg = encode_array("a.jpg", stored);
  const std::vector<std::string> blocks{"012345", "210543", "543210", "345012",
                                        "031425", "304152", "524130", "251403"};
  for (size_t tag = 1; tag <= blocks.size(); tag++) {
    const std::string exif = "\xFF\xE1\0\42Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0"s +
                             static_cast<char>(tag) + std::string(6, '\0');
    const Tensor image = read_back(std::string(jpeg).insert(2, exif));
    REQUIRE(image.shape == (tag < 5 ? Shape{16, 24} : Shape{24, 16}));
    std::string seen;
    for (int64_t y = 0; y < image.shape[0]; y += 8) {
      for (int64_t x = 0; x < image.shape[1]; x += 8)
        seen += std::to_string((image.get(y * image.shape[1] + x).integer + 20) / 40);
    }
    CHECK(seen == blocks[tag - 1]);
  }
}

TEST_CASE("an input file is converted to its parameter's type, unless a value does not fit") {
  const TemporaryFolder folder;
  const auto run = [&](Type from, double value, const std::string &to) {
    write_files(
        {{folder / "in.npy", encode_npy(tensor_of(from, {2}, {1, value}))},
         {folder / "p.pipe", "pipeline p(in a: " + to + "[N], out b: " + to + "[N]) { b = a; }"}});
    return sluice({"run", folder / "p.pipe", "--target", "ref", "--in", "a=" + folder / "in.npy",
                   "--out", "b=" + folder / "out.npy"});
  };
  const auto converted = [&](Type from, double value, const std::string &to) {
    REQUIRE(run(from, value, to).status == 0);
    return values_of(read_array(folder / "out.npy", 1))[1];
  };
  CHECK(converted(Type::F64, 0.1, "f32") == static_cast<double>(0.1F));
  CHECK(converted(Type::I64, INT32_MIN, "i32") == INT32_MIN);
  CHECK(converted(Type::F32, 255, "u8") == 255);
  CHECK(converted(Type::U8, 200, "f16") == 200);
  CHECK(has(run(Type::I64, 0x1p31, "i32").errors, "cannot hold the 2147483648 at [1] in"));
  CHECK(has(run(Type::F64, 1e300, "f32").errors, "cannot hold the 1e+300 at [1] in"));
  CHECK(has(run(Type::I8, -1, "u64").errors, "cannot hold the -1 at"));
  CHECK(has(run(Type::I32, 16777217, "f32").errors, "cannot hold the 16777217 at"));
  CHECK(has(run(Type::U8, 2, "bool").errors, "cannot hold the 2 at"));
}

TEST_CASE("images keep their pixels and their shape") {
  const std::map<std::string, Shape> shapes{
      {"a.png", {3, 5}},     {"b.PNG", {3, 5, 4}}, {"a.pgm", {3, 5, 1}},
      {"a.ppm", {3, 5, 3}},  {"a.tif", {3, 5}},    {"b.tif", {3, 5, 2}},
      {"c.tiff", {3, 5, 3}}, {"a.bmp", {3, 5, 1}}, {"b.bmp", {3, 5, 3}}};
  for (const auto &[name, shape] : shapes) {
    for (const Type type : {Type::U8, Type::U16}) {
      if (type == Type::U16 && name.ends_with(".bmp")) continue;
      Tensor image(type, shape);
      image.bytes = random_bytes({std::ssize(image.bytes)}).bytes;
      const Tensor back = read_back(encode_array(name, image), shape.size());
      CHECK(back.shape == shape);
      CHECK(back.bytes == image.bytes);
    }
  }
  CHECK(read_back(encode_array("a.jpg", random_bytes({3, 5})), 3).shape == Shape{3, 5, 1});
  const Tensor gray = tensor_of(Type::U8, {2, 2, 3}, Values(12, 128));
  CHECK(read_back(encode_array("a.jpg", gray), 3).bytes == gray.bytes);
  CHECK_THROWS_WITH(encode_array("a.png", Tensor(Type::F32, {2, 2})),
                    doctest::Contains("cannot hold f32[2, 2]; use .npy"));
  CHECK_THROWS_WITH(encode_array("a.pgm", gray), doctest::Contains("cannot hold"));
}

}  // namespace sluice::testing
