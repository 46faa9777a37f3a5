// `sluice lsp`, through Neovim and by its bytes. The scripts beside this file have Neovim's steps.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "driver/lsp/child.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;
using lsp::Json;

/// With the manual's lines for the oldest Neovim, which is Debian's.
void check_in_neovim(const std::string &script, int stride = 0) {
  const TemporaryFolder folder;
  const std::string project = folder / "a pröject #1";
  fs::copy(project_file("tests/editor/project"), project);
  const std::string manual = read_file(project_file("docs/editors/README.md"));
  const llvm::StringRef lines = llvm::StringRef(manual).rsplit("```lua\n").second;
  write_files({{folder / "init.lua", lines.split("```").first.str()}});
  const Outcome outcome = run_program(
      {find_tool("env", "coreutils"), "-C", project, "PATH=" + build_folder() + ":/usr/bin",
       "XDG_CACHE_HOME=" + folder / "cache", "XDG_DATA_HOME=" + folder / "data",
       "XDG_STATE_HOME=" + folder / "state", "LUA_PATH=" + project_file("tests/editor/?.lua;;"),
       fmt::format("STRIDE={}", stride), find_tool("nvim", "neovim"), "--headless", "-n", "-i",
       "NONE", "-u", folder / "init.lua", "-c", fmt::format("lua require('{}')", script)});
  CHECK_MESSAGE(outcome.output == "done", outcome.errors);
  CHECK(outcome.status == 0);
}

std::string framed(const std::string &text) {
  return fmt::format("Content-Length: {}\r\n\r\n{}", text.size(), text);
}

std::string request(int id, const std::string &method, const Json &parameters) {
  return framed(Json{{"id", id}, {"method", method}, {"params", parameters}}.dump());
}

/// The replies, by their ids.
std::map<Json, Json> replies_to(const std::string &input) {
  const Outcome outcome =
      run_program({build_folder() + "/sluice", "lsp", "--stdio"},
                  input + request(99, "shutdown", nullptr) + framed(R"({"method": "exit"})"));
  CHECK_MESSAGE(outcome.status == 0, outcome.errors);
  std::map<Json, Json> replies;
  for (llvm::StringRef rest = outcome.output; !(rest = rest.split("\r\n\r\n").second).empty();) {
    const Json message = Json::parse(rest.split("Content-Length").first);
    if (message.contains("id")) replies[message["id"]] = message;
  }
  return replies;
}

}  // namespace

TEST_CASE("Neovim gets diagnostics, definitions, hovers, completions and formatting") {
  check_in_neovim("features");
}

TEST_CASE("the language server survives half-typed files") { check_in_neovim("half_typed", 61); }

TEST_CASE("the language server survives a file that is cut anywhere" *
          doctest::test_suite("long")) {
  check_in_neovim("half_typed", 1);
}

TEST_CASE("the language server takes any line ends and refuses wrong messages") {
  const Json file{{"uri", "untitled:1"}};
  Json opened = file;
  opened["text"] =
      "\xEF\xBB\xBF"
      "const a=1;\r\nconst b = a;\rconst c = b;\r\n";
  const auto at = [&](int line, int character) {
    return Json{{"textDocument", file}, {"position", {{"line", line}, {"character", character}}}};
  };
  std::map<Json, Json> replies = replies_to(
      framed("{") + request(1, "textDocument/hover", at(0, 0)) + request(2, "unheard", nullptr) +
      framed(
          Json{{"method", "textDocument/didOpen"}, {"params", {{"textDocument", opened}}}}.dump()) +
      request(3, "textDocument/definition", {{"textDocument", file}}) +
      request(4, "textDocument/definition", at(1, 10)) +
      request(5, "textDocument/definition", at(2, 10)) +
      request(6, "textDocument/hover", at(900, 900)) +
      request(7, "textDocument/formatting", at(0, 0)));
  CHECK(replies[nullptr]["error"]["code"] == -32700);
  CHECK(replies[1]["error"]["message"] == "untitled:1 is not open");
  CHECK(replies[2]["error"]["code"] == -32601);
  CHECK(replies[3]["error"]["code"] == -32602);
  CHECK(replies[4]["result"]["uri"] == "untitled:1");
  CHECK(replies[4]["result"]["range"]["start"] == at(0, 7)["position"]);
  CHECK(replies[5]["result"]["range"]["start"] == at(1, 6)["position"]);
  CHECK(replies[6].at("result").is_null());
  CHECK(replies[7]["result"][0]["newText"] == "const a = 1;\r\nconst b = a;\r\nconst c = b;\r\n");
  CHECK(replies[7]["result"][0]["range"]["start"] == at(0, 1)["position"]);
}

TEST_CASE("the language server takes a target, and each -D where it applies") {
  check_in_neovim("options");
}

TEST_CASE("the language server outlives work that crashes or never ends") {
  const auto failure_of = [](void (*work)()) {
    lsp::Child child(1, [&](const lsp::Child::Send &send) {
      send("started");
      work();
    });
    std::vector<Json> messages;
    while (!child.has_ended()) llvm::append_range(messages, child.receive());
    CHECK(messages == std::vector<Json>{"started"});
    return child.failure();
  };
  CHECK(failure_of([] {}).empty());
  CHECK(has(failure_of([] { raise(SIGKILL); }), "failed"));
  CHECK(has(failure_of([] { pause(); }), "gave up"));
}

}  // namespace sluice::testing
