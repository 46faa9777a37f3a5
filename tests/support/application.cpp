#include "tests/support/application.h"

#include <regex>

namespace sluice::testing {

Application &Application::add(const std::string &stem, const std::string &text,
                              const Command &flags) {
  write_files({{folder_ / (stem + ".pipe"), text}});
  const Outcome compiled =
      sluice(Command{"compile", folder_ / (stem + ".pipe"), "-I", project_file("tests/callers"),
                     "--target", target_, "-o", folder_ / "."} +
             flags);
  REQUIRE_MESSAGE(compiled.status == 0, compiled.errors);
  const char *ending = target_ == "cuda" ? ".cu" : target_ == "c" ? ".c" : "_opencl.c";
  return with({folder_ / (stem + ending)});
}

Application &Application::with(const Command &arguments) {
  arguments_ = arguments_ + arguments;
  return *this;
}

Application &Application::wrapping(const std::string &file) {
  const std::string text = read_file(project_file("tests/callers/" + file));
  const std::regex call(R"(__real_(\w+)\()");
  for (std::sregex_iterator each(text.begin(), text.end(), call), end; each != end; ++each)
    arguments_.push_back("-Wl,--wrap=" + each->str(1));
  return *this;
}

void Application::run(const std::string &caller, const Command &launcher) {
  INFO(caller, " on ", target_);
  const Command files = arguments_ + Command{project_file("tests/callers/" + caller)};
  const Command rest{"-I", folder_ / ".",      "-I", project_file("tests/callers"),
                     "-o", folder_ / "program"};
  require_success(target_ == "cuda" ? cuda_emulator_command(folder_, files, 1) + rest
                                    : Command{find_tool("gcc", "gcc")} + strict_warnings() + files +
                                          rest + Command{target_ == "c" ? "-lm" : "-lOpenCL"});
  const Outcome outcome = run_program(launcher + Command{folder_ / "program"});
  REQUIRE_MESSAGE(outcome.status == 0, (outcome.output + outcome.errors).substr(0, 3000));
  if (!launcher.empty()) CHECK(outcome.errors.substr(0, 500) == "");
}

}  // namespace sluice::testing
