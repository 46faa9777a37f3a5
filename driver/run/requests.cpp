#include "driver/run/requests.h"

#include <cstdlib>
#include <cstring>

#include "ir/target.h"

namespace sluice {
namespace {

constexpr char canary = '\xA5';

}  // namespace

Placed::Placed(const Parameter &parameter, const Tensor &tensor, Layout layout)
    : shape_(tensor.shape),
      element_(bytes_of(tensor.type)),
      strides_(shape_.size()),
      is_buffer_(!parameter.record && !shape_.empty()) {
  const bool is_padded = layout != Layout::Dense && is_buffer_;
  int64_t span = 1;
  for (size_t axis = shape_.size(); axis-- > 0;) {
    if (is_padded && axis + 1 < shape_.size() && (layout == Layout::PaddedAxes || axis == 0))
      span += axis == 0 ? 7 : 1;
    strides_[axis] = span;
    span *= shape_[axis];
  }
  offset_ = is_padded ? 3 * element_ : 0;
  bytes_ = span * element_ + (is_padded ? offset_ + hvx_vector_bytes : 0);
}

Shape Placed::header(Type type) const {
  if (!is_buffer_) return {static_cast<int64_t>(type), 0, 0, bytes_};
  Shape numbers{static_cast<int64_t>(type), std::ssize(shape_), offset_, bytes_};
  numbers.insert(numbers.end(), shape_.begin(), shape_.end());
  numbers.insert(numbers.end(), strides_.begin(), strides_.end());
  return numbers;
}

void Placed::for_each_row(const std::function<void(size_t, size_t, size_t)> &visitor) const {
  Shape rows = shape_;
  const int64_t length = (rows.empty() ? 1 : std::exchange(rows.back(), 1)) * element_;
  Shape position(rows.size());
  for (int64_t row = 0; length > 0 && row < element_count(rows); row++, advance(position, rows)) {
    int64_t start = offset_;
    for (size_t axis = 0; axis < rows.size(); axis++)
      start += position[axis] * strides_[axis] * element_;
    visitor(static_cast<size_t>(row * length), static_cast<size_t>(start),
            static_cast<size_t>(length));
  }
}

std::string Placed::block_of(const Tensor *tensor) const {
  std::string block(bytes(), canary);
  if (tensor != nullptr)
    for_each_row([&](size_t dense, size_t placed, size_t length) {
      std::memcpy(&block[placed], &tensor->bytes[dense], length);
    });
  return block;
}

void append_numbers(std::string &stream, const Shape &numbers) {
  stream.append(reinterpret_cast<const char *>(numbers.data()), numbers.size() * sizeof(int64_t));
}

std::vector<std::string> request_parts(const Pipeline &pipeline,
                                       const std::vector<Request> &requests) {
  std::vector<std::string> parts;
  append_numbers(parts.emplace_back(), {std::ssize(requests)});
  for (const Request &request : requests) {
    append_numbers(parts.emplace_back(), {request.repeat, std::ssize(pipeline.parameters)});
    for (size_t i = 0; i < pipeline.parameters.size(); i++) {
      const Tensor &tensor = request.call->arguments[i];
      const Parameter &parameter = pipeline.parameters[i];
      const Placed placed(parameter, tensor, request.layout);
      append_numbers(parts.emplace_back(), placed.header(tensor.type));
      parts.push_back(
          placed.block_of(is_result(parameter) && !parameter.is_input ? nullptr : &tensor));
    }
  }
  return parts;
}

std::vector<Request> in_each_layout(const std::vector<Call> &calls) {
  std::vector layouts{Layout::Dense, Layout::PaddedRows, Layout::PaddedAxes};
  // That check of Oclgrind's forgets the earlier rows of a strided upload.
  if (std::getenv("OCLGRIND_UNINITIALIZED") != nullptr) layouts.resize(1);
  std::vector<Request> requests;
  requests.reserve(calls.size());
  for (const Call &call : calls)
    requests.push_back({&call, layouts[requests.size() % layouts.size()]});
  return requests;
}

}  // namespace sluice
