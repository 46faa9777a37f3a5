// tests/diagnostics/CODE.pipe must print CODE.txt. SLUICE_REFRESH=1 rewrites those instead.
#include <fmt/format.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>

#include <filesystem>
#include <list>
#include <set>

#include "ir/diagnostics/diagnostic.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

/// A first line of `// $ NAME=VALUE sluice ...` replaces the usual command. OUT is a scratch path.
Outcome run_file(const std::string &name) {
  const TemporaryFolder scratch;
  const std::string text = read_file(name);
  llvm::StringRef line = llvm::StringRef(text).split('\n').first;
  if (!line.consume_front("// $ ")) return sluice({"explain", name, "--target", "c"});
  const auto [settings, words] = line.split("sluice ");
  std::list<ScopedVariable> variables;
  for (const llvm::StringRef setting : llvm::split(settings, ' ')) {
    const auto [variable, value] = setting.split('=');
    if (!variable.empty()) variables.emplace_back(variable.str(), value.str());
  }
  Command command;
  for (const llvm::StringRef word : llvm::split(words, ' '))
    command.push_back(word == "OUT" ? scratch / "out" : word.str());
  return sluice(command);
}

int status_for(Code code) {
  switch (code) {
    case Code::ScalarCode:
    case Code::SerialCode: return 0;
    case Code::Usage: return 2;
    case Code::MissingTool: return 3;
    default: return 1;
  }
}

std::set<std::string> code_names() {
  std::set<std::string> names;
  for (const Code code : all_codes()) names.emplace(name_of(code));
  return names;
}

}  // namespace

TEST_CASE("each diagnostic's file prints what is expected") {
  const auto go_back = llvm::make_scope_exit([from = fs::current_path()] {
    std::error_code ignored;
    fs::current_path(from, ignored);
  });
  fs::current_path(project_file("tests/diagnostics"));
  const std::string folder = fs::current_path() / "";
  for (const Code code : all_codes()) {
    const std::string name(name_of(code));
    INFO(name);
    Outcome outcome = run_file(name + ".pipe");
    while (has(outcome.errors, folder)) outcome.errors = replace_first(outcome.errors, folder, "");
    CHECK(outcome.status == status_for(code));
    CHECK(has(outcome.errors, fmt::format(" [{}]\n", name)));
    // One mistake must not bring errors of other kinds with it.
    for (const Code other : all_codes()) {
      if (other != code && code != Code::TooManyErrors)
        CHECK_FALSE(has(outcome.errors, fmt::format(" [{}]\n", name_of(other))));
    }
    if (std::getenv("SLUICE_REFRESH") != nullptr) write_files({{name + ".txt", outcome.errors}});
    CHECK(outcome.errors == read_file(name + ".txt"));
  }
}

TEST_CASE("the diagnostic codes are those that have a file and those in the manual") {
  std::set<std::string> tested;
  for (const std::string &path : programs_in("tests/diagnostics"))
    tested.insert(fs::path(path).stem());
  CHECK(tested == code_names());

  std::set<std::string> documented;
  const std::string manual = read_file(project_file("docs/diagnostics.md"));
  for (llvm::StringRef line :
       llvm::split(llvm::StringRef(manual).split("\n## Codes").second, '\n')) {
    if (line.consume_front("| `")) documented.insert(line.split('`').first.str());
  }
  CHECK(documented == code_names());
  CHECK(code_names().size() == all_codes().size());
}

}  // namespace sluice::testing
