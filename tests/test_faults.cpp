// The runtime when things fail, and when it is used for long or from many threads.
#include <regex>

#include "tests/application.h"

namespace sluice::testing {
namespace {

Application &add_settle(Application &application) {
  return application.add("settling", read_file(project_file("tests/callers/faults/settle.pipe")));
}

/// The file that stands in for a device's functions, and the flags that put it in their way.
Command stand_ins(const std::string &target_name) {
  if (target_name == "c") return {};
  Command arguments{project_file("tests/callers/faults/" + target_name + ".c")};
  const std::string text = read_file(arguments[0]);
  const std::regex call(R"(__real_(\w+)\()");
  for (std::sregex_iterator each(text.begin(), text.end(), call), end; each != end; ++each)
    arguments.push_back("-Wl,--wrap=" + each->str(1));
  return arguments;
}

}  // namespace

TEST_CASE("each failure at run time is named, leaks nothing, and gives no false result") {
  for (const char *name : hosted_targets) {
    Application application(name);
    add_settle(application).with(stand_ins(name)).run("faults/each_in_turn.c");
  }
}

TEST_CASE("eight threads with a context each are clean under ThreadSanitizer") {
  Application application("c");
  add_settle(application).with({"-fsanitize=thread", "-pthread"}).run("faults/threads.c");
}

TEST_CASE("100000 frames run in constant memory" * doctest::test_suite("long")) {
  for (const char *name : hosted_targets) {
    Application application(name);
    add_settle(application).run("faults/many_frames.c");
  }
}

}  // namespace sluice::testing
