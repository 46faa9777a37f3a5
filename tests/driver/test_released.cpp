// What was written against a release keeps working. docs/compatibility.md says what is promised.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/application.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

fs::directory_iterator releases() { return fs::directory_iterator(project_file("tests/released")); }

/// Such as ".kernels[].name: string".
void add_fields(const json &value, const std::string &path, std::set<std::string> &fields) {
  fields.insert(path + ": " + value.type_name());
  if (!value.is_structured()) return;
  for (const auto &[key, member] : value.items())
    add_fields(member, value.is_array() ? path + "[]" : (path + ".").append(key), fields);
}

void check_command(const json &command) {
  INFO(command["arguments"].dump());
  const Outcome outcome = sluice(command["arguments"]);
  REQUIRE_MESSAGE(outcome.status == command.value("status", 0), outcome.errors);
  write_files({{"stdout", outcome.output}, {"stderr", outcome.errors}});
  for (const std::string &path : command.value("writes", Command()))
    CHECK_MESSAGE(fs::exists(path), path);
  for (const auto &[path, frozen] : command.value("equal", std::map<std::string, std::string>())) {
    CHECK_MESSAGE(read_file(path) == read_file(frozen), path);
    fs::remove(path);
  }
  for (const auto &[path, frozen] : command.value("fields", std::map<std::string, Command>())) {
    std::set<std::string> fields;
    add_fields(json::parse(read_file(path)), "", fields);
    for (const std::string &field : frozen) CHECK_MESSAGE(fields.contains(field), field);
  }
}

}  // namespace

TEST_CASE("released command lines give their results, files and JSON fields") {
  const fs::path before = fs::current_path();
  for (const fs::path &release : releases()) {
    const TemporaryFolder folder;
    fs::copy(release, folder / ".");
    fs::current_path(folder / ".");
    for (const json &command : json::parse(read_file("commands.json"))) check_command(command);
    fs::current_path(before);
  }
}

TEST_CASE("a released caller works with new generated files") {
  for (const fs::path &release : releases()) {
    const std::string caller = fs::relative(release / "caller.c", project_file("tests/callers"));
    for (const char *name : hosted_targets)
      Application(name).add("frames", read_file(release / "frames.pipe")).run(caller);
  }
}

}  // namespace sluice::testing
