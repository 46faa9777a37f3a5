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
  const std::string png = encode_array("a.png", random_bytes({8, 8}));
  const std::vector<std::pair<std::string, std::string>> faults{
      {npy("{'descr': '<c8', 'fortran_order': False, 'shape': (), }", "12345678"), "'<c8'"},
      {npy("{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (), }", "1234"),
       "no plain 'descr'"},
      {npy("{'descr': '<i4', 'fortran_order': False, 'shape': (9999999, 9999999), }", "1234"),
       "but the file has 4"},
      {"\x93NUMPY\1"s, "ends inside"},
      {"1,2,3\n", "not a .npy, PNG"},
      {png.substr(0, png.size() / 2), "cut short"},
      {"P5\n4 4\n255\nabc", "cut short"},
      {"P5\n1 1\n65535\nab", "16-bit PGM"}};
  for (const auto &[bytes, message] : faults)
    CHECK_THROWS_WITH_AS(read_back(bytes), doctest::Contains(message.c_str()), InputError);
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
