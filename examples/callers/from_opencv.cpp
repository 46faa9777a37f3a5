// Blurs a region of one cv::Mat into a region of another, in the images' own memory.
#include <array>
#include <iostream>
#include <memory>
#include <opencv2/core.hpp>

#include "blur.h"

namespace {

using Context = std::unique_ptr<sl_context, decltype(&sl_context_destroy)>;
using Buffer = std::unique_ptr<sl_buffer, decltype(&sl_release)>;

/// A region keeps the row stride of the image that it is part of.
Buffer wrap(const Context &ctx, const cv::Mat1b &image) {
  const std::array<int64_t, 2> extents{image.rows, image.cols};
  const std::array<int64_t, 2> strides{static_cast<int64_t>(image.step1()), 1};
  return {sl_wrap(ctx.get(), image.data, SL_U8, 2, extents.data(), strides.data()), sl_release};
}

}  // namespace

int main() {
  // The border of blur applies at the region's edge, so none of the 255s are read.
  cv::Mat1b image(7, 9, 255);
  cv::Mat1b region = image(cv::Rect(3, 2, 5, 3));
  region = 0;
  region(0, 0) = 90;
  cv::Mat1b canvas(5, 8, 77);

  const Context ctx(sl_context_create(), sl_context_destroy);
  const Buffer src = wrap(ctx, region);
  const Buffer dst = wrap(ctx, canvas(cv::Rect(1, 1, 5, 3)));
  if (blur(ctx.get(), src.get(), dst.get()) != SL_OK || sl_host_read(dst.get()) == nullptr) {
    std::cerr << sl_error(ctx.get()) << "\n";
    return 1;
  }
  std::cout << canvas << "\n";
}
