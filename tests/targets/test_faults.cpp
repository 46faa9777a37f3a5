// The runtime when things fail, and when it is used for long or from many threads.
#include "tests/support/application.h"

namespace sluice::testing {
namespace {

Application &add_settle(Application &application) {
  return application.add("settling", read_file(project_file("tests/callers/faults/settle.pipe")));
}

}  // namespace

TEST_CASE("each failure at run time is named, leaks nothing, and gives no false result") {
  for (const char *name : hosted_targets) {
    Application application(name);
    const std::string stand_ins = std::string("faults/") + name + ".c";
    if (target(name).is_gpu)
      application.with({project_file("tests/callers/" + stand_ins)}).wrapping(stand_ins);
    add_settle(application).run("faults/each_in_turn.c");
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
