// Reads what harness.c leaves in `results`. The other end of `expected` and `timing` is
// driver/bundle_command.cpp. Every number is 64 bits.
//   check device            fails if there is no GPU
//   check results EXPECTED  compares the outputs
//   check feed TIMING       writes the request for the timed calls
//   check time TIMING       prints their median time, beside that of a copy
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include "sluice.h"

namespace {

[[noreturn]] void fail(const std::string &message) {
  (void)std::fprintf(stderr, "%s\n", message.c_str());
  std::exit(1);
}

void require(cudaError_t error) {
  if (error != cudaSuccess) fail(std::string("CUDA: ") + cudaGetErrorString(error));
}

class Reader {
 public:
  explicit Reader(const std::string &path) : path_(path), file_(path, std::ios::binary) {}

  std::string bytes(int64_t count) {
    std::string text(static_cast<size_t>(count), '\0');
    if (!file_.read(&text[0], count)) fail(path_ + " is missing or cut short");
    return text;
  }
  template <class Value = int64_t>
  Value number() {
    Value value;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }
  std::string text() { return bytes(number()); }

 private:
  std::string path_;
  std::ifstream file_;
};

template <class Element>
double element(const std::string &block, size_t at) {
  Element value;
  std::memcpy(&value, &block[at], sizeof value);
  return static_cast<double>(value);
}

double number_at(sl_type type, const std::string &block, size_t at) {
  switch (type) {
    case SL_I8: return element<int8_t>(block, at);
    case SL_U16: return element<uint16_t>(block, at);
    case SL_I16: return element<int16_t>(block, at);
    case SL_U32: return element<uint32_t>(block, at);
    case SL_I32: return element<int32_t>(block, at);
    case SL_U64: return element<uint64_t>(block, at);
    case SL_I64: return element<int64_t>(block, at);
    case SL_F16: return sl_f16_to_float(static_cast<sl_f16>(element<uint16_t>(block, at)));
    case SL_F32: return element<float>(block, at);
    case SL_F64: return element<double>(block, at);
    default: return element<uint8_t>(block, at);
  }
}

/// Returns the times of the request's calls.
std::vector<int64_t> read_head(Reader &results, int64_t repeat) {
  if (results.number() != SL_OK) fail(results.text());
  std::vector<int64_t> nanoseconds(static_cast<size_t>(repeat));
  for (int64_t &time : nanoseconds) time = results.number();
  results.number<sl_stats>();
  return nanoseconds;
}

void compare_argument(Reader &expected, Reader &results, int64_t request) {
  const std::string name = expected.text();
  const auto type = static_cast<sl_type>(expected.number());
  const std::string want = expected.text();
  const std::string least = expected.text();
  const std::string greatest = expected.text();
  const std::string nans = expected.text();
  const std::string got = results.bytes(static_cast<int64_t>(want.size()));
  const size_t step = sl_element_bytes(type);
  for (size_t at = 0; at < want.size(); at += step) {
    if (want.compare(at, step, got, at, step) == 0) continue;
    const double a = number_at(type, want, at);
    const double b = number_at(type, got, at);
    const bool is_float = type == SL_F16 || type == SL_F32 || type == SL_F64;
    const double lo = number_at(type, least, at);
    const double hi = number_at(type, greatest, at);
    if (((is_float || lo < hi) && lo <= b && b <= hi) ||
        (std::isnan(b) && std::isnan(number_at(type, nans, at))))
      continue;
    fail("in call " + std::to_string(request) + ", " + name + " has " + std::to_string(b) +
         " at byte " + std::to_string(at) + ", but ref gives " + std::to_string(a));
  }
}

void compare(Reader expected) {
  Reader results("results");
  const int64_t requests = expected.number();
  for (int64_t request = 0; request < requests; request++) {
    read_head(results, 1);
    for (int64_t left = expected.number(); left > 0; left--)
      compare_argument(expected, results, request);
  }
}

/// Each piece is repeated up to its length, which keeps a bundle small.
void feed(Reader timing) {
  timing.number();
  timing.number();
  for (int64_t pieces = timing.number(); pieces > 0; pieces--) {
    const std::string piece = timing.text();
    for (auto left = static_cast<size_t>(timing.number()); left > 0;) {
      const size_t count = std::min(left, piece.size());
      if (std::fwrite(piece.data(), 1, count, stdout) != count) fail("the program stopped reading");
      left -= count;
    }
  }
}

double median_ms(std::vector<int64_t> nanoseconds) {
  std::sort(nanoseconds.begin(), nanoseconds.end());
  return static_cast<double>(nanoseconds[nanoseconds.size() / 2]) / 1e6;
}

/// The copy reads and writes as many bytes as the pipeline must, and is timed in the same way.
void report_times(Reader timing) {
  const int64_t repeat = timing.number();
  const auto bytes = static_cast<size_t>(timing.number() / 2 + 1);
  Reader results("results");
  const double pipeline_ms = median_ms(read_head(results, repeat));
  void *from = nullptr;
  void *to = nullptr;
  require(cudaMalloc(&from, bytes));
  require(cudaMalloc(&to, bytes));
  std::vector<int64_t> nanoseconds(static_cast<size_t>(repeat));
  for (int64_t &time : nanoseconds) {
    const auto start = std::chrono::steady_clock::now();
    require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, nullptr));
    require(cudaStreamSynchronize(nullptr));
    time = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  }
  const double copy_ms = median_ms(nanoseconds);
  std::printf("%.4f | %.4f | %.0f%%\n", pipeline_ms, copy_ms, 100 * copy_ms / pipeline_ms);
}

}  // namespace

int main(int count, char **arguments) {
  const std::string command = count > 1 ? arguments[1] : "";
  if (command == "device") {
    void *memory = nullptr;
    require(cudaMalloc(&memory, 1));
  } else if (command == "results" && count == 3) {
    compare(Reader(arguments[2]));
  } else if (command == "feed" && count == 3) {
    feed(Reader(arguments[2]));
  } else if (command == "time" && count == 3) {
    report_times(Reader(arguments[2]));
  } else {
    fail("run.sh runs this program");
  }
}
