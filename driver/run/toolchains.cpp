#include "driver/run/toolchains.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/DynamicLibrary.h>
#include <llvm/Support/Process.h>

#include <filesystem>
#include <regex>

#include "driver/errors.h"
#include "driver/run/build_cache.h"
#include "driver/run/python_library.h"
#include "emit/emit.h"

namespace sluice {
namespace {

/// The command in an environment variable such as CC, which may hold flags too.
Command compiler_from(const char *variable, const std::string &fallback,
                      const std::string &package) {
  const std::string text = llvm::sys::Process::GetEnv(variable).value_or("");
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words);
  Command command(words.begin(), words.end());
  if (command.empty()) command = {fallback};
  command[0] = find_tool(command[0], package);
  return command;
}

Command c_compiler() { return compiler_from("CC", "cc", "gcc, or set CC"); }

bool finds_cuda_device() {
  llvm::sys::DynamicLibrary driver = llvm::sys::DynamicLibrary::getPermanentLibrary("libcuda.so.1");
  auto *initialize = reinterpret_cast<int (*)(unsigned)>(driver.getAddressOfSymbol("cuInit"));
  auto *count_devices =
      reinterpret_cast<int (*)(int *)>(driver.getAddressOfSymbol("cuDeviceGetCount"));
  int count = 0;
  return initialize != nullptr && count_devices != nullptr && initialize(0) == 0 &&
         count_devices(&count) == 0 && count > 0;
}

/// It asks once, since the driver would refuse a process that is forked after that.
bool has_cuda_device() {
  static const bool is_found = finds_cuda_device();
  return is_found;
}

/// The harness has a folder of its own, so that no generated file can take a name from it.
std::string place_in_harness(const TemporaryFolder &folder, const std::string &name,
                             std::string_view text) {
  const std::filesystem::path path = folder / ("harness/" + name);
  std::filesystem::create_directories(path.parent_path());
  write_files({{path, std::string(text)}});
  return path;
}

/// A misaligned access traps, as it does on a GPU.
Command emulator_compiler(const TemporaryFolder &folder) {
  for (const char *name : {"cuda_runtime.h", "cuda_fp16.h", "cuda_counter.h"})
    place_in_harness(folder, name, harness_file(name));
  return compiler_from("CXX", "c++", "g++, or set CXX") +
         Command{"-O1",
                 "-U_FORTIFY_SOURCE",
                 "-fsanitize=alignment",
                 "-fsanitize-undefined-trap-on-error",
                 "-isystem",
                 folder / "harness"};
}

/// A copy of a .cu file in which kernel<<<shape>>>(...) is a call, and each launch tells the
/// emulator its kernel's name. Nothing else has changed.
std::string with_plain_launches(const TemporaryFolder &folder, const std::string &path) {
  const std::string named =
      std::regex_replace(read_file(path), std::regex(R"((sl_cuda_launch\(\s*ctx,\s*)(\w+))"),
                         "$1sl_named_kernel(\"$2\", $2)");
  const std::string opened =
      std::regex_replace(named, std::regex(R"((\w+)\s*<<<)"), "sl_emulated_launch(\"$1\", $1, ");
  std::string copy = folder / (std::filesystem::path(path).filename().string() + ".cpp");
  write_files({{copy, std::regex_replace(opened, std::regex(">>>"), ")")}});
  return copy;
}

/// A C++ compiler would take a .c file for C++.
Command as_emulator_input(const TemporaryFolder &folder, const std::string &path) {
  if (path.ends_with(".cu")) return {with_plain_launches(folder, path)};
  return path.ends_with(".c") ? Command{"-x", "c", path, "-x", "none"} : Command{path};
}

/// Pairs a text in a compiler's errors with the package that is then missing.
using Hints = std::vector<std::pair<std::string, std::string>>;

void build(const Command &command, const Hints &hints = {}) {
  const Outcome outcome = run_program(command);
  if (outcome.status == 0) return;
  for (const auto &[symptom, package] : hints) {
    if (outcome.errors.find(symptom) != std::string::npos)
      throw MissingTool(fmt::format("the generated code does not build here; install {}", package));
  }
  const bool lacks_function =
      std::regex_search(outcome.errors, std::regex("undefined (reference|symbol)"));
  throw RunError(fmt::format(
      "the generated code did not build:\n{}\n{}{}", fmt::join(command, " "), outcome.errors,
      lacks_function ? "note: name the C file that defines it with --link" : ""));
}

/// The object of a source in `folder` that includes nothing of the user's.
std::string object_of(const TemporaryFolder &folder, const Command &compiler,
                      const std::string &source, const Hints &hints = {}) {
  std::string object = source + ".o";
  build_once(folder, compiler, source, object,
             [&] { build(compiler + Command{"-c", source, "-o", object}, hints); });
  return object;
}

std::string emulator_object(const TemporaryFolder &folder, uint64_t seed,
                            const Command &flags = {}) {
  const Command compiler = emulator_compiler(folder) + flags +
                           Command{fmt::format("-DSL_EMULATOR_SEED={}u", seed), "-x", "c"};
  return object_of(folder, compiler,
                   place_in_harness(folder, "cuda_emulator.c", harness_file("cuda_emulator.c")));
}

Command native_c_compiler() { return c_compiler() + Command{"-O3", "-march=native", "-fopenmp"}; }
Command nvcc() { return {find_tool("nvcc", "the CUDA toolkit"), "-O3"}; }

Hints opencl_hints() {
  return {{"CL/cl.h", "ocl-icd-opencl-dev"}, {"find -lOpenCL", "ocl-icd-opencl-dev"}};
}

class Builder {
 public:
  Builder(const TemporaryFolder &folder, const std::string &source, const CCode &code,
          const Linkage &linkage)
      : folder_(folder),
        source_(folder / source),
        program_(folder / "program"),
        code_(code),
        linkage_(linkage) {
    place("sluice_harness.h");
    for (const std::string_view name : common_runtime_headers)
      place(std::string(name), runtime_header(name));
  }

  /// The library's own definitions win over this process's, and a missing one is an error now.
  std::string for_reference(const Command &flags) {
    build(c_compiler() +
          Command{"-O1", "-ffp-contract=off", "-fno-sanitize=all", "-shared", "-fPIC",
                  "-Wl,-Bsymbolic,-z,defs", source_} +
          flags + mpi_harness() + closing_arguments());
    return program_;
  }

  Executable for_c() {
    const Command compiler = native_c_compiler();
    build(compiler + generated(compiler, source_) + hosted_harness(c_compiler()) +
          closing_arguments());
    return {{program_}};
  }

  Executable for_opencl() {
    const Hints hints = opencl_hints();
    const Command compiler = c_compiler() + Command{"-O1"};
    build(compiler + generated(compiler, source_, hints) + hosted_harness(c_compiler()) +
              closing_arguments() + Command{"-lOpenCL"},
          hints);
    return {{program_}};
  }

  Executable for_cuda() {
    const Command compiler = nvcc();
    build(compiler + Command{"-arch=native", source_} + hosted_harness(compiler) +
          closing_arguments());
    return {{program_}};
  }

  Executable for_emulated_cuda(const Emulation &emulation) {
    const bool counts = emulation.counts_accesses;
    const Command compiler = emulator_compiler(folder_);
    const Command for_c = compiler + Command{"-x", "c"};
    Command files = generated(compiler + (counts ? Command{"-fsanitize=thread"} : Command{}),
                              with_plain_launches(folder_, source_));
    if (counts) files = files + harness_objects(for_c, {"cuda_counter.c"});
    build(cuda_emulator_command(folder_, files + hosted_harness(for_c) + linkage_.files,
                                emulation.seed) +
          search_flags() + library_flags(code_) + Command{"-o", program_});
    return {{program_},
            counts ? "a CUDA emulator on the CPU, which counts accesses"
                   : "a CUDA emulator on the CPU, since there is no GPU"};
  }

  Executable for_hvx() {
    const std::string qemu = find_tool("qemu-hexagon", "qemu-user");
    const Command harness = hexagon_harness();
    build(hexagon_compiler() + generated(hexagon_compiler(), source_) + harness + linkage_.files +
              search_flags() + Command{"-o", program_},
          {{"invalid linker name", "lld-19"}});
    const Command compiler = c_compiler() + Command{"-O1", "-fno-sanitize=all", "-shared", "-fPIC"};
    const std::string source = place("packet_counter.c");
    const std::string counter = folder_ / "packet_counter.so";
    build_once(folder_, compiler, source, counter,
               [&] { build(compiler + Command{source, "-o", counter}); });
    // QEMU reads a doubled comma as a plain one.
    return {
        {qemu, "-plugin", "file=" + std::regex_replace(counter, std::regex(","), ",,"), program_},
        "QEMU"};
  }

  PythonLibrary for_python(const Target &target, bool emulates_cuda) {
    const std::string shim = place("calls.c", python_shim_file("calls.c"));
    const Command shared{"-fPIC"};
    // The library's own definitions win over Python's, and a missing one is an error now.
    Command closing{"-shared",  "-Xlinker",       "-Bsymbolic",
                    "-Xlinker", "--no-undefined", folder_ / "harness/call.c"};
    for (const std::filesystem::path file : linkage_.files) {
      if (file.filename().string().find(".so") != std::string::npos)
        closing = closing + Command{"-Xlinker", "-rpath", "-Xlinker", absolute(file).parent_path()};
    }
    if (target.id != Target::Id::Cuda) {
      const bool is_opencl = target.id == Target::Id::OpenCl;
      const Command compiler =
          (is_opencl ? c_compiler() + Command{"-O2"} : native_c_compiler()) + shared;
      build(compiler + generated(compiler, source_, opencl_hints()) +
                Command{object_of(folder_, compiler, shim)} + closing + closing_arguments() +
                (is_opencl ? Command{"-lOpenCL"} : Command{}),
            opencl_hints());
    } else if (emulates_cuda) {
      const Command compiler = emulator_compiler(folder_) + shared;
      const Command objects =
          generated(compiler, with_plain_launches(folder_, source_)) +
          Command{emulator_object(folder_, 1, shared),
                  object_of(folder_, compiler + for_cuda_shim() + Command{"-x", "c"}, shim)};
      Command inputs;
      for (const std::string &word : closing + closing_arguments())
        inputs = inputs + as_emulator_input(folder_, word);
      build(compiler + objects + inputs);
    } else {
      const Command compiler = nvcc() + Command{"-arch=native", "-Xcompiler"} + shared;
      build(compiler + for_cuda_shim() + Command{source_, shim} + closing + closing_arguments());
    }
    return {program_, linked_headers()};
  }

 private:
  [[nodiscard]] Command for_cuda_shim() const { return {"-DSL_PYTHON_CUDA", "-I", folder_ / ""}; }

  /// Without those that were made for this build.
  [[nodiscard]] std::vector<std::string> linked_headers() const {
    std::vector<std::string> headers;
    for (const std::string &file : linkage_.files) {
      if (!file.ends_with(".c")) continue;
      const Outcome listing =
          run_program(c_compiler() + search_flags() + Command{"-fsyntax-only", "-w", "-H", file});
      for (llvm::StringRef line : llvm::split(listing.errors, '\n')) {
        const llvm::StringRef path = line.split(' ').second;
        if (line.starts_with(".") && !path.starts_with(folder_ / "")) headers.push_back(path.str());
      }
    }
    return headers;
  }

  std::string place(const std::string &name, std::string_view text) {
    return place_in_harness(folder_, name, text);
  }
  std::string place(const std::string &name) { return place(name, harness_file(name)); }

  Command mpi_harness() { return code_.uses_mpi ? Command{place("single_rank.c")} : Command{}; }

  /// The object of the generated file. With imports, its text does not say all that it is made of.
  Command generated(const Command &compiler, const std::string &source, const Hints &hints = {}) {
    if (code_.headers.empty())
      return {object_of(folder_, compiler + Command{"-I", folder_ / "harness"}, source, hints)};
    const std::string object = source + ".o";
    build(compiler + search_flags() + Command{"-c", source, "-o", object}, hints);
    return {object};
  }

  Command harness_objects(const Command &compiler, const std::vector<std::string> &names) {
    Command objects;
    for (const std::string &name : names)
      objects.push_back(object_of(folder_, compiler, place(name)));
    return objects;
  }

  Command hosted_harness(const Command &compiler) {
    return Command{folder_ / "harness/call.c"} +
           harness_objects(compiler, {"harness.c", "hosted_system.c"}) + mpi_harness();
  }

  Command hexagon_harness() {
    place("hexagon_library.h");
    std::vector<std::string> names{"harness.c", "hexagon_system.c", "hexagon_arithmetic.c",
                                   "hexagon_math.c"};
    if (!code_.headers.empty()) {
      for (const auto &[name, text] : freestanding_headers()) place(name, text);
      names.insert(names.end(), {"hexagon_library.c", "hexagon_math_imports.c"});
    }
    return Command{folder_ / "harness/call.c"} +
           harness_objects(hexagon_compiler() + Command{"-I", folder_ / "harness"}, names);
  }

  /// The user's headers and files may include the runtime's.
  [[nodiscard]] Command search_flags() const {
    return include_flags(code_) + Command{"-I", folder_ / "harness"};
  }

  [[nodiscard]] Command closing_arguments() const {
    return linkage_.files + search_flags() + library_flags(code_) + Command{"-o", program_};
  }

  const TemporaryFolder &folder_;
  std::string source_;
  std::string program_;
  const CCode &code_;
  const Linkage &linkage_;
};

}  // namespace

Command hexagon_compiler() {
  const Command target{"--target=hexagon-unknown-linux-musl", "-mv66", "-mhvx", "-mhvx-length=128b",
                       "-DSL_HVX_SCALAR_FLOATS"};
  const Command bare{"-ffreestanding", "-nostdlib", "-nostdlibinc", "-static", "-fuse-ld=lld"};
  // These avoid one fault in Clang 19 and one in QEMU 7.2; see docs/hvx.md.
  const Command workarounds{"-mllvm", "-rdf-opt=false", "-DSL_RDF_OPT_IS_OFF", "-mllvm",
                            "-slot1-store-slot0-load=false"};
  return Command{find_tool("clang-19", "clang-19"), "-O2"} + target + bare + workarounds;
}

Command cuda_emulator_command(const TemporaryFolder &folder, const Command &sources,
                              uint64_t seed) {
  Command command = emulator_compiler(folder) + Command{emulator_object(folder, seed)};
  for (const std::string &path : sources) command = command + as_emulator_input(folder, path);
  return command;
}

Executable build_executable(const Target &target, const TemporaryFolder &folder,
                            const std::string &source, const CCode &code, const Linkage &linkage,
                            const Emulation &emulation) {
  Builder builder(folder, source, code, linkage);
  switch (target.id) {
    case Target::Id::Cuda:
      return !emulation.counts_accesses && has_cuda_device() ? builder.for_cuda()
                                                             : builder.for_emulated_cuda(emulation);
    case Target::Id::OpenCl: return builder.for_opencl();
    case Target::Id::Hvx: return builder.for_hvx();
    case Target::Id::C: break;
  }
  return builder.for_c();
}

PythonLibrary build_python_library(const Target &target, const TemporaryFolder &folder,
                                   const std::string &source, const CCode &code,
                                   const Linkage &linkage, bool emulates_cuda) {
  return Builder(folder, source, code, linkage).for_python(target, emulates_cuda);
}

std::string build_library(const TemporaryFolder &folder, const std::string &source,
                          const CCode &code, const Linkage &linkage, const Command &flags) {
  write_files({{folder / "thunks.c", source}});
  return Builder(folder, "thunks.c", code, linkage).for_reference(flags);
}

}  // namespace sluice
