#include "tests/support/installation.h"

#include <filesystem>
#include <thread>

#include "driver/arrays/array_files.h"

namespace sluice::testing {

Command cmake(const Command &arguments) { return Command{find_tool("cmake", "cmake")} + arguments; }

std::string output_of(const Command &command) {
  const Outcome outcome = run_program(command);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
  return outcome.output;
}

std::string install_into(const TemporaryFolder &folder) {
  require_success(cmake({"--install", build_folder(), "--prefix", folder / "staged"}));
  // Nothing may depend on where it was first put.
  std::filesystem::rename(folder / "staged", folder / "the prefix");
  return folder / "the prefix";
}

void check_installation(const std::string &prefix) {
  const TemporaryFolder folder;
  const Command installed = cmake({"-E", "chdir", folder / ".", prefix + "/bin/sluice"});
  const std::string examples = prefix + "/share/doc/sluice/examples/";
  const Command compile{"compile", examples + "blur.pipe", "--target", "cuda,opencl,hvx,c",
                        "-o",      folder / "out"};
  require_success(installed + compile);
  CHECK(sluice(compile + Command{"--check"}).errors == "");

  const Command run{"run", examples + "blur.pipe", "--in", "src=" + examples + "images/camera.png"};
  require_success(installed + run + Command{"--target", "c", "--out", "dst=c.png"});
  REQUIRE(sluice(run + Command{"--target", "ref", "--out", "dst=" + folder / "ref.png"}).status ==
          0);
  CHECK(read_array(folder / "c.png", 2).bytes == read_array(folder / "ref.png", 2).bytes);

  // Its header includes <stdbool.h>, which only Clang's resource folder has.
  require_success(installed +
                  Command{"compile", examples + "converge.pipe", "--target", "c,hvx", "-o", "out"});
  CHECK(std::filesystem::exists(prefix + "/share/cmake/Sluice/SluiceConfig.cmake"));
  CHECK(std::filesystem::exists(prefix + "/share/doc/sluice/docs/install.md"));
}

void edit(const std::string &path, const std::string &text) {
  const std::string clock = path + ".clock";
  const auto now = [&] {
    std::filesystem::remove(clock);
    write_files({{clock, ""}});
    return std::filesystem::last_write_time(clock);
  };
  create_folder(std::filesystem::path(path).parent_path());
  for (const auto start = now(); now() == start;)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  std::filesystem::remove(clock);
  std::filesystem::remove(path);
  write_files({{path, text}});
}

}  // namespace sluice::testing
