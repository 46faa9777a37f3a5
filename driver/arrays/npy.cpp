#include "driver/arrays/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/YAMLTraits.h>

#include <algorithm>
#include <xtensor/xnpy.hpp>

#include "ir/diagnostics/source.h"

namespace sluice {
namespace {

struct Header {
  std::string description;
  bool is_fortran_order = false;
  std::vector<std::string> extents;
};

}  // namespace
}  // namespace sluice

template <>
struct llvm::yaml::MappingTraits<sluice::Header> {
  static void mapping(IO &io, sluice::Header &header) {
    io.mapRequired("descr", header.description);
    io.mapRequired("fortran_order", header.is_fortran_order);
    io.mapRequired("shape", header.extents);
  }
};

namespace sluice {
namespace {

std::string type_code(Type type) {
  const char kind = type == Type::Bool        ? 'b'
                    : is_float(type)          ? 'f'
                    : is_signed_integer(type) ? 'i'
                                              : 'u';
  return fmt::format("{}{}", kind, bytes_of(type));
}

Type element_type(const Header &header, const std::string &path) {
  for (int i = 0; i <= static_cast<int>(Type::F64); i++) {
    if (type_code(static_cast<Type>(i)) == llvm::StringRef(header.description).ltrim("<>|="))
      return static_cast<Type>(i);
  }
  throw InputError(path, fmt::format("the element type '{}' is not a bool, an integer or a float",
                                     header.description));
}

std::string header_text(std::istream &stream, const std::string &path) {
  stream.exceptions(std::ios::failbit);
  try {
    unsigned char major = 0;
    unsigned char minor = 0;
    xt::detail::read_magic(stream, &major, &minor);
    if (major < 1 || major > 3)
      throw InputError(path, fmt::format("this is .npy format {}; 1 to 3 can be read", major));
    return major == 1 ? xt::detail::read_header_1_0(stream) : xt::detail::read_header_2_0(stream);
  } catch (const std::ios::failure &) {
    throw InputError(path, "the file ends inside its .npy header");
  }
}

/// xtensor wants the keys sorted, which the format forbids a reader to rely on. With a list for its
/// tuple, the dictionary is YAML.
Header header_from(std::string text, const std::string &path) {
  std::ranges::replace(text, '(', '[');
  std::ranges::replace(text, ')', ']');
  Header header;
  llvm::yaml::Input input(text, nullptr, [](const llvm::SMDiagnostic &, void *) {});
  input.setAllowUnknownKeys(true);
  if ((input >> header).error())
    throw InputError(path, "the .npy header has no plain 'descr', 'fortran_order' and 'shape'");
  return header;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(xt::detail::magic_string); }

Tensor decode_npy(std::string_view bytes, const std::string &path) {
  std::istringstream stream{std::string(bytes)};
  const Header header = header_from(header_text(stream, path), path);
  bytes.remove_prefix(static_cast<size_t>(stream.tellg()));
  const Type type = element_type(header, path);
  const auto size = static_cast<size_t>(bytes_of(type));
  auto needed = static_cast<double>(size);
  Shape shape;
  for (const llvm::StringRef text : header.extents) {
    uint32_t extent = 0;
    // Python 2 wrote 3L.
    if (text.rtrim('L').getAsInteger(10, extent) || extent > INT32_MAX)
      throw InputError(path, fmt::format("an extent cannot be {}", text.str()));
    shape.push_back(extent);
    needed *= extent;
  }
  if (needed != static_cast<double>(bytes.size())) {
    throw InputError(path,
                     fmt::format("the shape [{}] needs {:.0f} bytes of data, but the file has {}",
                                 fmt::join(shape, ", "), needed, bytes.size()));
  }
  const bool is_big_endian = header.description.starts_with('>');
  Tensor tensor(type, shape);
  Shape position(shape.size());
  for (size_t at = 0; at < tensor.bytes.size(); at += size, advance(position, shape)) {
    size_t from = header.is_fortran_order ? 0 : at;
    for (size_t axis = position.size(); header.is_fortran_order && axis-- > 0;)
      from = from * static_cast<size_t>(shape[axis]) + static_cast<size_t>(position[axis]) * size;
    for (size_t i = 0; i < size; i++)
      tensor.bytes[at + i] = static_cast<uint8_t>(bytes[from + (is_big_endian ? size - 1 - i : i)]);
    if (type == Type::Bool && tensor.bytes[at] != 0) tensor.bytes[at] = 1;
  }
  return tensor;
}

std::string encode_npy(const Tensor &tensor) {
  std::ostringstream stream;
  xt::detail::write_header(stream,
                           (bytes_of(tensor.type) == 1 ? "|" : "<") + type_code(tensor.type), false,
                           tensor.shape);
  return std::move(stream).str().append(tensor.bytes.begin(), tensor.bytes.end());
}

}  // namespace sluice
