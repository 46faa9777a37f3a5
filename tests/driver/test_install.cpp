// The ways to get the compiler: `cmake --install`, the two packages, and a clone.
#include <filesystem>
#include <thread>

#include "tests/support/installation.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

std::string package_in(const TemporaryFolder &folder, const std::string &generator) {
  require_success({find_tool("cpack", "cmake"), "--config", build_folder() + "/CPackConfig.cmake",
                   "-G", generator, "-B", folder / "package"});
  std::vector<std::string> files;
  for (const auto &entry : fs::directory_iterator(folder / "package")) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  REQUIRE(files.size() == 1);
  return files[0];
}

}  // namespace

TEST_CASE("the installed compiler runs blur and refers to neither checkout nor build") {
  const TemporaryFolder folder;
  const std::string prefix = install_into(folder);
  check_installation(prefix);

  std::string references =
      output_of({find_tool("readelf", "binutils"), "--dynamic", prefix + "/bin/sluice"});
  for (const auto &entry : fs::directory_iterator(prefix + "/share/cmake/Sluice"))
    references += read_file(entry.path());
  CHECK(has(references, "libclang-cpp"));
  CHECK_FALSE(has(references, project_file("")));
  CHECK_FALSE(has(references, build_folder()));
}

TEST_CASE("the Debian package installs and runs blur" * doctest::test_suite("long")) {
  const TemporaryFolder folder;
  const std::string package = package_in(folder, "DEB");
  const std::string depends =
      output_of({find_tool("dpkg-deb", "dpkg"), "--field", package, "Depends"});
  for (const char *name :
       {"libllvm19", "libclang-cpp19", "libclang-common-19-dev", "libpng16-16", "gcc"})
    CHECK_MESSAGE(has(depends, name), depends);
  CHECK_MESSAGE(!has(depends, "llvm-19-dev"), depends);

  // A root of its own, in which dpkg checks Depends against a copy of this system's list.
  create_folder(folder / "root/var/lib/dpkg/updates");
  fs::copy("/var/lib/dpkg/status", folder / "root/var/lib/dpkg/status");
  const Command dpkg{find_tool("dpkg", "dpkg"), "--root=" + folder / "root",
                     "--log=" + folder / "log", "--force-not-root,bad-path", "--path-include=*"};
  require_success(dpkg + Command{"--install", package});
  check_installation(folder / "root/usr");
  require_success(dpkg + Command{"--purge", "sluice"});
  CHECK_FALSE(fs::exists(folder / "root/usr/bin/sluice"));
}

TEST_CASE("the tarball unpacks anywhere and runs blur" * doctest::test_suite("long")) {
  const TemporaryFolder folder;
  create_folder(folder / "unpacked");
  require_success({find_tool("tar", "tar"), "-xf", package_in(folder, "TGZ"), "-C",
                   folder / "unpacked", "--strip-components=1"});
  check_installation(folder / "unpacked");
}

// This builds the last commit, with the default compiler and no optimisation.
TEST_CASE("a clone builds without doctest and its installation outlives it" *
          doctest::test_suite("long")) {
  const TemporaryFolder folder;
  const std::string clone = folder / "the clone";
  require_success(
      {find_tool("git", "git"), "clone", "--depth=1", "file://" + project_file(""), clone});
  require_success(cmake({"-S", clone, "-B", clone + "/build", "-DCMAKE_BUILD_TYPE=None",
                         "-DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON"}));
  require_success(cmake(
      {"--build", clone + "/build", "-j", std::to_string(std::thread::hardware_concurrency())}));
  require_success(cmake({"--install", clone + "/build", "--prefix", folder / "prefix"}));
  fs::remove_all(clone);
  check_installation(folder / "prefix");
}

}  // namespace sluice::testing
