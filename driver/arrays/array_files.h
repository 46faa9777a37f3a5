// Arrays as files: .npy, or images as [H, W] or [H, W, C].
#pragma once

#include <string>

#include "ir/tensor.h"

namespace sluice {

/// The contents decide the format. A gray image has no axis of channels unless `rank` is 3.
Tensor read_array(const std::string &path, size_t rank);
/// Throws InputError unless the format that `path` names can hold such an array.
void require_format_holds(const std::string &path, Type type, const Shape &shape);
/// The bytes of the file, in the format that its extension names.
std::string encode_array(const std::string &path, const Tensor &tensor);

}  // namespace sluice
