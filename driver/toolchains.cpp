#include "driver/toolchains.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/DynamicLibrary.h>
#include <llvm/Support/Process.h>

#include <regex>

#include "driver/errors.h"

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

bool has_cuda_device() {
  llvm::sys::DynamicLibrary driver = llvm::sys::DynamicLibrary::getPermanentLibrary("libcuda.so.1");
  auto *initialize = reinterpret_cast<int (*)(unsigned)>(driver.getAddressOfSymbol("cuInit"));
  auto *count_devices =
      reinterpret_cast<int (*)(int *)>(driver.getAddressOfSymbol("cuDeviceGetCount"));
  int count = 0;
  return initialize != nullptr && count_devices != nullptr && initialize(0) == 0 &&
         count_devices(&count) == 0 && count > 0;
}

class Builder {
 public:
  Builder(const TemporaryFolder &folder, const std::string &source)
      : folder_(folder), source_(folder / source), program_(folder / "program") {
    place("sluice_harness.h");
  }

  Executable for_c() {
    build(c_compiler() + Command{"-O3", "-march=native", "-fopenmp", source_} + hosted_harness() +
          Command{"-lm", "-o", program_});
    return {{program_}};
  }

  Executable for_opencl() {
    build(c_compiler() + Command{"-O1", source_} + hosted_harness() +
              Command{"-lOpenCL", "-lm", "-o", program_},
          {{"CL/cl.h", "ocl-icd-opencl-dev"}, {"find -lOpenCL", "ocl-icd-opencl-dev"}});
    return {{program_}};
  }

  Executable for_cuda() {
    build(Command{find_tool("nvcc", "the CUDA toolkit"), "-O3", "-arch=native", source_} +
          hosted_harness() + Command{"-o", program_});
    return {{program_}};
  }

  Executable for_emulated_cuda(uint64_t seed) {
    // Only the launch syntax changes: kernel<<<shape>>>(...) becomes a call.
    const std::string opened = std::regex_replace(read_file(source_), std::regex(R"((\w+)\s*<<<)"),
                                                  "sl_emulated_launch($1, ");
    const std::string copy = source_ + ".cpp";
    write_files({{copy, std::regex_replace(opened, std::regex(">>>"), ")")}});
    place("cuda_runtime.h");
    place("cuda_fp16.h");
    Command command = compiler_from("CXX", "c++", "g++, or set CXX") +
                      Command{"-O1",
                              "-U_FORTIFY_SOURCE",
                              fmt::format("-DSL_EMULATOR_SEED={}u", seed),
                              "-isystem",
                              folder_ / "harness",
                              copy,
                              "-o",
                              program_};
    for (const std::string &file : hosted_harness() + Command{place("cuda_emulator.c")})
      command.insert(command.end(), {"-x", "c", file});
    build(command);
    return {{program_}, "a CUDA emulator on the CPU, since there is no GPU"};
  }

  Executable for_hvx() {
    const std::string qemu = find_tool("qemu-hexagon", "qemu-user");
    const std::string counter = folder_ / "packet_counter.so";
    // rdf-opt can lose a register across a call; see docs/targets.md.
    build(Command{find_tool("clang-19", "clang-19"),
                  "--target=hexagon-unknown-linux-musl",
                  "-mv66",
                  "-mhvx",
                  "-mhvx-length=128b",
                  "-O2",
                  "-ffreestanding",
                  "-nostdlib",
                  "-static",
                  "-fuse-ld=lld",
                  "-mllvm",
                  "-rdf-opt=false",
                  source_,
                  folder_ / "harness/call.c",
                  place("harness.c"),
                  place("hexagon_system.c"),
                  place("hexagon_arithmetic.c"),
                  place("hexagon_math.c"),
                  "-o",
                  program_},
          {{"invalid linker name", "lld-19"}});
    build(c_compiler() + Command{"-O1", "-fno-sanitize=all", "-shared", "-fPIC",
                                 place("packet_counter.c"), "-o", counter});
    // QEMU reads a doubled comma as a plain one.
    return {
        {qemu, "-plugin", "file=" + std::regex_replace(counter, std::regex(","), ",,"), program_},
        "QEMU"};
  }

 private:
  /// The harness has a folder of its own, so that no generated file can take a name from it.
  std::string place(const std::string &name) {
    std::string path = folder_ / ("harness/" + name);
    write_files({{path, std::string(harness_file(name))}});
    return path;
  }

  Command hosted_harness() {
    return {folder_ / "harness/call.c", place("harness.c"), place("hosted_system.c")};
  }

  /// `hints` pairs a text in the compiler's errors with the package that is then missing.
  static void build(const Command &command,
                    const std::vector<std::pair<std::string, std::string>> &hints = {}) {
    const Outcome outcome = run_program(command);
    if (outcome.status == 0) return;
    for (const auto &[symptom, package] : hints) {
      if (outcome.errors.find(symptom) != std::string::npos)
        throw MissingTool(
            fmt::format("the generated code does not build here; install {}", package));
    }
    throw RunError(fmt::format("the generated code did not build:\n{}\n{}", fmt::join(command, " "),
                               outcome.errors));
  }

  const TemporaryFolder &folder_;
  std::string source_;
  std::string program_;
};

}  // namespace

Executable build_executable(const Target &target, const TemporaryFolder &folder,
                            const std::string &source, uint64_t seed) {
  Builder builder(folder, source);
  switch (target.id) {
    case Target::Id::Cuda:
      return has_cuda_device() ? builder.for_cuda() : builder.for_emulated_cuda(seed);
    case Target::Id::OpenCl: return builder.for_opencl();
    case Target::Id::Hvx: return builder.for_hvx();
    case Target::Id::C: break;
  }
  return builder.for_c();
}

}  // namespace sluice
