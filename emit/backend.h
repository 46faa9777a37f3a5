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
  /// One for each of the kernel's parameters. It is empty if the one before stands for it too.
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

/// Those that are not empty, with commas between.
std::string argument_list(const std::vector<std::string> &arguments);
/// Calls a kernel of plain C for each tile, on one thread.
std::string tiles_in_turn(const LaunchText &launch, CPrinter &printer);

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
  /// Whether it is defined beside the first kernel that uses it.
  bool is_placed = false;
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
  /// What goes between the opening comment and `code`, in the file that the user compiles.
  std::function<std::string(const std::string &code)> opening;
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

  /// An enum of the constants that `used` has, apart from those placed beside kernels.
  [[nodiscard]] std::string other_constants(const Helpers &used) const;
  [[nodiscard]] GeneratedFile main_file(const std::string &suffix, const std::string &code) const {
    return {stem + suffix, lay_out(banner + opening(code) + code)};
  }
  /// For a target whose kernels and host code are in one file.
  [[nodiscard]] GeneratedFile whole_file(const std::string &suffix) const {
    return main_file(suffix, helpers.definitions() + other_constants(helpers) + device + host);
  }
};

/// What differs between targets with `--runtime none`.
struct Standalone {
  /// The runtime's headers that helpers are copied from, each after those that it uses.
  std::vector<std::string_view> headers;
  /// What the generated header needs for the types below.
  std::string_view includes;
  std::string_view status = "int";
  std::string_view success = "0";
  std::string_view refusal = "-1";
  /// If not empty, the type of an array, which is then a handle.
  std::string_view handle;
  /// The type and the name of the last parameter, if the target has a queue.
  std::string_view queue_type;
  std::string_view queue;
};

struct Backend {
  Dialect dialect;
  /// Its own. Generated code includes the first.
  std::vector<std::string_view> runtime_headers;
  /// The call that readies the context's device. Null for a target that works in the caller's
  /// memory.
  std::string (*start)(const Program &program, const LoweredPipeline &lowered) = nullptr;
  bool has_separate_host_file = false;
  /// The device's limit on a block's threads, if it has its own.
  std::string_view thread_limit;
  /// With a rank after it, the macro that gives an array's memory and strides as arguments.
  std::string_view view = "SL_VIEW";
  /// The format of any other argument.
  std::string_view argument = "{}";
  Language language = Language::C;
  /// What goes before a kernel's name, given the text of its thread count.
  std::string (*kernel_head)(const Kernel &kernel, const std::string &threads) = nullptr;
  /// What follows a kernel, if the host does not call it directly. It gets the parameters' names.
  std::string (*kernel_entry)(const Kernel &kernel, const std::string &name,
                              const std::vector<std::string> &parameters) = nullptr;
  std::string (*launch)(const LaunchText &launch) = nullptr;
  std::vector<GeneratedFile> (*files)(const Sections &sections) = nullptr;
  Standalone standalone;
};

/// Calls a kernel of `c` for each tile, on OpenMP's threads.
std::string tiles_on_threads(const LaunchText &launch);
/// The `cl_device_fp_config` that a pipeline needs, as bits: 1 for denormals, and 2 for rounding.
unsigned opencl_float_needs(const Program &program, const LoweredPipeline &lowered);

Backend c_backend();
Backend cuda_backend();
Backend opencl_backend();
Backend hvx_backend();

}  // namespace sluice
