// Calls as harness/harness.c reads them.
#pragma once

#include "driver/run/call.h"

namespace sluice {

/// How a call's arrays are laid out in the caller's memory.
enum class Layout : uint8_t {
  Dense,
  /// Rows are padded, and arrays start at odd addresses.
  PaddedRows,
  /// Every axis but the last is padded.
  PaddedAxes,
};

struct Request {
  const Call *call = nullptr;
  Layout layout = Layout::Dense;
  int64_t repeat = 1;
};

/// Where a tensor's elements are within a larger block.
class Placed {
 public:
  Placed(const Parameter &parameter, const Tensor &tensor, Layout layout);

  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(bytes_); }
  [[nodiscard]] Shape header(Type type) const;
  /// Calls `visitor` with each row's first byte in the tensor and in the block, and its length.
  void for_each_row(const std::function<void(size_t, size_t, size_t)> &visitor) const;
  /// The bytes that are not the tensor's are a canary. So are all of them if it is null.
  [[nodiscard]] std::string block_of(const Tensor *tensor) const;

 private:
  Shape shape_;
  int64_t element_;
  Shape strides_;
  /// A scalar or a record's member is plain memory.
  bool is_buffer_;
  int64_t offset_ = 0;
  int64_t bytes_ = 0;
};

void append_numbers(std::string &stream, const Shape &numbers);
/// The harness's input, with each array's block as a part of its own.
std::vector<std::string> request_parts(const Pipeline &pipeline,
                                       const std::vector<Request> &requests);
/// One request for each call. They take the layouts in turn.
std::vector<Request> in_each_layout(const std::vector<Call> &calls);

}  // namespace sluice
