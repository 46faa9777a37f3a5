#include "driver/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include <algorithm>

#include "ir/source.h"

namespace sluice {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::string type_code(Type type) {
  const char kind = type == Type::Bool        ? 'b'
                    : is_float(type)          ? 'f'
                    : is_signed_integer(type) ? 'i'
                                              : 'u';
  return fmt::format("{}{}", kind, bytes_of(type));
}

struct Header {
  Type type = Type::U8;
  Shape shape;
  bool is_big_endian = false;
  bool is_fortran_order = false;
};

Header parse_header(llvm::StringRef text, const std::string &path) {
  const auto field = [&](const std::string &key, const std::string &pattern) {
    llvm::SmallVector<llvm::StringRef> groups;
    if (!llvm::Regex("['\"]" + key + "['\"] *: *" + pattern).match(text, &groups))
      throw InputError(path, fmt::format("the .npy header has no plain '{}'", key));
    return groups[1];
  };
  Header header{.is_fortran_order = field("fortran_order", "(True|False)") == "True"};
  const llvm::StringRef description = field("descr", "['\"]([^'\"]*)['\"]");
  header.is_big_endian = description.starts_with(">");
  while (type_code(header.type) != description.ltrim("<>|=")) {
    if (header.type == Type::Bool)
      throw InputError(path,
                       fmt::format("the element type '{}' is not a bool, an integer or a float",
                                   description.str()));
    header.type = header.type == Type::F64 ? Type::Bool
                                           : static_cast<Type>(static_cast<int>(header.type) + 1);
  }
  for (const llvm::StringRef extent : llvm::split(field("shape", "\\(([0-9L, ]*)\\)"), ',')) {
    if (!extent.trim().empty() && extent.trim(" L").getAsInteger(10, header.shape.emplace_back()))
      throw InputError(path, "the .npy header has a bad shape");
  }
  return header;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(magic); }

Tensor decode_npy(std::string_view bytes, const std::string &path) {
  const auto take = [&](size_t count) {
    if (bytes.size() < count) throw InputError(path, "the file ends inside its .npy header");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  const int version = static_cast<unsigned char>(take(magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3)
    throw InputError(path, fmt::format("this is .npy format {}; 1 to 3 can be read", version));
  const Type length_type = version == 1 ? Type::U16 : Type::U32;
  const int64_t length =
      load_scalar(length_type, take(static_cast<size_t>(bytes_of(length_type))).data()).integer;
  const Header header = parse_header(take(static_cast<size_t>(length)), path);

  const auto size = static_cast<size_t>(bytes_of(header.type));
  auto needed = static_cast<double>(size);
  for (const int64_t extent : header.shape) {
    if (extent > INT32_MAX)
      throw InputError(path, fmt::format("an extent of {} is too large", extent));
    needed *= static_cast<double>(extent);
  }
  if (needed != static_cast<double>(bytes.size())) {
    throw InputError(path,
                     fmt::format("the shape [{}] needs {:.0f} bytes of data, but the file has {}",
                                 fmt::join(header.shape, ", "), needed, bytes.size()));
  }
  Tensor tensor(header.type, header.shape);
  Shape position(header.shape.size());
  for (size_t at = 0; at < tensor.bytes.size(); at += size, advance(position, header.shape)) {
    size_t from = header.is_fortran_order ? 0 : at;
    for (size_t axis = position.size(); header.is_fortran_order && axis-- > 0;)
      from = from * static_cast<size_t>(header.shape[axis]) +
             static_cast<size_t>(position[axis]) * size;
    for (size_t i = 0; i < size; i++)
      tensor.bytes[at + i] =
          static_cast<uint8_t>(bytes[from + (header.is_big_endian ? size - 1 - i : i)]);
    if (header.type == Type::Bool && tensor.bytes[at] != 0) tensor.bytes[at] = 1;
  }
  return tensor;
}

std::string encode_npy(const Tensor &tensor) {
  constexpr size_t alignment = 64;
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  bytes_of(tensor.type) == 1 ? '|' : '<', type_code(tensor.type),
                  fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  const size_t before = magic.size() + 4;
  header.append(alignment - 1 - (before + header.size()) % alignment, ' ') += '\n';
  std::string bytes = std::string(magic) +
                      std::string{1, 0, static_cast<char>(header.size() % 256),
                                  static_cast<char>(header.size() / 256)} +
                      header;
  return bytes.append(tensor.bytes.begin(), tensor.bytes.end());
}

}  // namespace sluice
