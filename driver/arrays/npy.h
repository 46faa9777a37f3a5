// NumPy's .npy format.
#pragma once

#include <string>

#include "ir/tensor.h"

namespace sluice {

bool is_npy(std::string_view bytes);
/// Takes either byte order and either axis order. `path` is for messages.
Tensor decode_npy(std::string_view bytes, const std::string &path);
std::string encode_npy(const Tensor &tensor);

}  // namespace sluice
