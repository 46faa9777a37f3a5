// The three things that differ between targets once kernels exist: spelling, launching and files.
#pragma once

#include <functional>

#include "emit/c_printer.h"
#include "emit/emit.h"
#include "emit/includes.h"

namespace sluice {

/// One launch, with the host's text for each part.
struct LaunchText {
  const Kernel &kernel;
  std::string name;
  std::string tiles;
  std::string threads;
  /// One for each of the kernel's parameters.
  std::vector<std::string> arguments;
  /// The name of the tile loop's variable, or of the argument list.
  std::string local;
  std::string source_array;
  /// Of one thread's line buffers.
  int64_t line_bytes = 0;
  /// For plain C: the names of all threads' line buffers, and of one's.
  std::string lines;
  std::string own_lines;
  /// The host's names for the plan's buffers.
  std::map<size_t, std::string> buffers;

  [[nodiscard]] bool is_one_tile() const { return is_integer_value(kernel.tiles, 1); }
};

/// The address of a LineBuffer parameter, given that of its thread's memory.
inline std::string line_address(const KernelParameter &parameter, const std::string &lines) {
  return parameter.offset == 0 ? lines
                               : "(" + lines + " + " + std::to_string(parameter.offset) + ")";
}

struct ConstantText {
  Var var;
  std::string name;
  int64_t value = 0;
  /// Whether it is a count of threads that the device may lower.
  bool is_limited = false;
};

/// The pieces that a target's files are put together from.
struct Sections {
  std::string stem;
  /// What the names of tables and functions start with.
  std::string module;
  /// A free name for the kernels' text, for a target that embeds it.
  std::string source_array;
  /// The opening comment.
  std::string banner;
  std::string includes;
  std::vector<ConstantText> constants;
  /// Tables, functions and kernels.
  std::string device;
  std::string host;
  Helpers helpers;
  /// Used only where host code has a file of its own.
  Helpers host_helpers;
  bool is_strict = false;
  bool has_launches = false;
  std::function<std::string(const std::string &)> lay_out;

  /// `code`, after an enum of the constants that `used` has. `limit` is the device's, on threads.
  [[nodiscard]] std::string with_constants(const std::string &code, const Helpers &used,
                                           std::string_view limit = "") const;

  /// For a target whose kernels and host code are in one file.
  [[nodiscard]] GeneratedFile whole_file(const std::string &suffix) const {
    return {stem + suffix, lay_out(banner + includes +
                                   with_constants(helpers.definitions() + device + host, helpers))};
  }
};

struct Backend {
  Dialect dialect;
  /// Its own. Generated code includes the first.
  std::vector<std::string_view> runtime_headers;
  /// The call that readies the context's device. Null for a target that works in the caller's
  /// memory.
  std::string (*start)(const Program &program, const LoweredPipeline &lowered) = nullptr;
  bool has_separate_host_file = false;
  Language language = Language::C;
  /// What goes before a kernel's name, given the text of its thread count.
  std::string (*kernel_head)(const Kernel &kernel, const std::string &threads) = nullptr;
  /// What follows a kernel, if the host does not call it directly. It gets the parameters' names.
  std::string (*kernel_entry)(const Kernel &kernel, const std::string &name,
                              const std::vector<std::string> &parameters) = nullptr;
  std::string (*launch)(const LaunchText &launch) = nullptr;
  std::vector<GeneratedFile> (*files)(const Sections &sections) = nullptr;
};

Backend c_backend();
Backend cuda_backend();
Backend opencl_backend();
Backend hvx_backend();

}  // namespace sluice
