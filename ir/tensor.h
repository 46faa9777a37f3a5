// Array data in the compiler's own memory.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/scalar.h"

namespace sluice {

using Shape = std::vector<int64_t>;

inline int64_t element_count(const Shape &shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

/// Dense and row-major. At rank 0 it holds one scalar.
struct Tensor {
  Type type = Type::U8;
  Shape shape;
  std::vector<uint8_t> bytes;

  Tensor() = default;
  Tensor(Type element_type, Shape extents)
      : type(element_type), shape(std::move(extents)), bytes(offset(size())) {}

  [[nodiscard]] int64_t size() const { return element_count(shape); }
  [[nodiscard]] Scalar get(int64_t index) const { return load_scalar(type, &bytes[offset(index)]); }
  void set(int64_t index, Scalar value) { store_scalar(type, value, &bytes[offset(index)]); }

 private:
  [[nodiscard]] size_t offset(int64_t index) const {
    return static_cast<size_t>(index * bytes_of(type));
  }
};

/// Moves `position` to the next point of `shape` in row-major order, and from the last to the
/// first.
inline void advance(Shape &position, const Shape &shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return;
    position[axis] = 0;
  }
}

}  // namespace sluice
