// The Python package, as `cmake --install` leaves it and as a wheel. The scripts beside this file
// have the cases.
#include <llvm/ADT/StringExtras.h>

#include <filesystem>
#include <regex>

#include "tests/support/installation.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

std::string users_cache() {
  const char *cache = std::getenv("XDG_CACHE_HOME");
  const char *home = std::getenv("HOME");
  REQUIRE((cache != nullptr || home != nullptr));
  return (cache != nullptr ? cache : home + std::string("/.cache")) + "/sluice";
}

/// Its cache of libraries starts empty. The objects that they are made of are the user's.
class Python {
 public:
  /// `./setup test` installs NumPy for this one.
  explicit Python(const std::string &target_name)
      : Python(target_name, users_cache() + "/venv/bin/python") {
    command_.push_back("PYTHONPATH=" + install_into(folder_) + "/lib/python3/dist-packages");
  }

  Python(const std::string &target_name, std::string program) : program_(std::move(program)) {
    create_folder(folder_ / "cache/sluice");
    create_folder(users_cache() + "/objects");
    fs::create_directory_symlink(users_cache() + "/objects", folder_ / "cache/sluice/objects");
    command_ = {find_tool("env", "coreutils"),
                "-C",
                project_file("tests/python"),
                "TARGET=" + target_name,
                "XDG_CACHE_HOME=" + folder_ / "cache",
                "POCL_CACHE_DIR=" + users_cache() + "/../pocl/kcache"};
  }

  [[nodiscard]] Outcome run(const Command &arguments, const Command &variables = {}) const {
    Outcome outcome = run_program(command_ + variables + Command{program_, "-B"} + arguments);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
    return outcome;
  }

  void check_cases(const Command &scripts) const {
    CHECK(count_matches(run(Command{"-m", "unittest"} + scripts).errors, "Ran [1-9]") == 1);
  }

 private:
  TemporaryFolder folder_;
  std::string program_;
  Command command_;
};

}  // namespace

TEST_CASE("Python calls pipelines on c") { Python("c").check_cases({"calls", "imported"}); }

TEST_CASE("Python compiles only what has changed") { Python("c").check_cases({"caching"}); }

TEST_CASE("Python calls pipelines on opencl, where their results stay") {
  const Python python("opencl");
  python.check_cases({"calls"});
  const TemporaryFolder folder;
  require_success({find_tool("cc", "gcc"), "-D_GNU_SOURCE", "-shared", "-fPIC",
                   project_file("tests/callers/opencl_counter.c"), "-o", folder / "counter.so",
                   "-Wl,--no-as-needed", "-lOpenCL"});
  // In 41 launches, one array goes up and one comes down: by the runtime's count, and by PoCL's.
  const Outcome outcome = python.run({"resident.py"}, {"LD_PRELOAD=" + folder / "counter.so"});
  CHECK(outcome.output == "41 4000 4000\n");
  CHECK_MESSAGE(has(outcome.errors, "41 4000 4000\n"), outcome.errors);
}

TEST_SUITE("long") {
  TEST_CASE("Python calls imported C on opencl") { Python("opencl").check_cases({"imported"}); }

  TEST_CASE("Python calls pipelines on cuda, where their results stay") {
    const Python python("cuda");
    python.check_cases({"calls", "imported", "cuda_tensors"});
    CHECK(python.run({"resident.py"}).output == "21 4000 4000\n");
  }

  TEST_CASE("nvcc builds a library for Python") {
    const TemporaryFolder folder;
    const Outcome outcome =
        sluice({"python-library", project_file("tests/python/imports.pipe"), "--target", "cuda",
                "--link", project_file("tests/python/host.c"), "-o", folder / "imports.so"});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
    CHECK(has(read_file(folder / "imports.so"), ".nv_fatbin"));
  }

  TEST_CASE("the manual's Python runs as it is written") {
    const std::string page = read_file(project_file("docs/python.md"));
    std::string script;
    for (llvm::StringRef rest = page; !(rest = rest.split("```python\n").second).empty();)
      script += rest.split("```").first;
    CHECK(count_matches(script, "sluice.load") >= 3);
    std::ignore = Python("c").run({"-c", "import os; os.chdir('../..')\n" + script});
  }

  // This builds the last commit.
  TEST_CASE("pip installs from a Git URL, and the result needs no LLVM") {
    const TemporaryFolder folder;
    const std::string prefix = folder / "venv";
    require_success({"/usr/bin/python3", "-m", "venv", prefix});
    {
      const ScopedVariable compiler("CXX", "clang++-19");
      require_success({prefix + "/bin/pip", "install", "git+file://" + project_file("")});
    }
    check_installation(prefix);
    const Python python("c", prefix + "/bin/python");
    python.check_cases({"calls", "imported"});
    CHECK(python.run({"-c", "from importlib.metadata import *; print('sluice', version('sluice'))"})
              .output == output_of({prefix + "/bin/sluice", "--version"}));

    const std::string libraries = output_of({find_tool("ldd", "libc-bin"), prefix + "/bin/sluice"});
    const std::regex of_any_system(R"(vdso|ld-linux|lib(c|m|z|gcc_s|stdc\+\+)\.so)");
    for (const llvm::StringRef line : llvm::split(llvm::StringRef(libraries).trim(), '\n')) {
      CHECK_MESSAGE((line.contains("/lib/sluice/") || std::regex_search(line.str(), of_any_system)),
                    line.str());
    }
    CHECK_FALSE(has(libraries, "LLVM"));

    // CMake finds the package through the PATH of the environment.
    write_files({{folder / "CMakeLists.txt",
                  "cmake_minimum_required(VERSION 3.25)\nproject(P C)\n"
                  "find_package(Sluice 0.1 REQUIRED)\n"
                  "sluice_add_pipeline(p SOURCE p.pipe TARGET c)\n"},
                 {folder / "p.pipe", "import \"stddef.h\"; pipeline p(out v: i32) { v = MARK; }"},
                 {prefix + "/lib/sluice/clang/include/stddef.h", "#define MARK 1\n"}});
    const ScopedVariable path("PATH", prefix + "/bin:/usr/bin");
    require_success(cmake({"-S", folder / "", "-B", folder / "build"}));
    // Only the wheel's own copy of the header has that macro.
    require_success(cmake({"--build", folder / "build"}));
  }
}

}  // namespace sluice::testing
