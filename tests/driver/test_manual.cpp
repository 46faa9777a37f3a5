// The README and docs/: their examples compile, their commands run and their links resolve.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include <filesystem>
#include <set>

#include "tests/support/support.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

struct CodeBlock {
  std::string language;
  /// The last line of prose before it.
  std::string lead;
  std::string text;
};

struct Page {
  std::string prose;
  std::vector<CodeBlock> blocks;
};

Page read_page(const fs::path &path) {
  const std::string text = read_file(path);
  Page page;
  bool is_in_block = false;
  std::string lead;
  for (const llvm::StringRef line : llvm::split(text, "\n")) {
    if (line.ltrim().starts_with("```")) {
      is_in_block = !is_in_block;
      if (is_in_block)
        page.blocks.push_back({line.trim().drop_front(3).str(), std::exchange(lead, "")});
    } else {
      (is_in_block ? page.blocks.back().text : page.prose) += line.str() + "\n";
      if (!is_in_block && !line.empty()) lead = line;
    }
  }
  return page;
}

std::set<fs::path> manual_pages() {
  std::set<fs::path> paths{project_file("README.md")};
  for (const auto &entry : fs::recursive_directory_iterator(project_file("docs"))) {
    if (entry.path().extension() == ".md") paths.insert(entry.path());
  }
  return paths;
}

/// The first group of each match.
std::vector<std::string> matches_in(llvm::StringRef text, const char *pattern) {
  const llvm::Regex regex(pattern, llvm::Regex::Newline);
  std::vector<std::string> found;
  for (llvm::SmallVector<llvm::StringRef> groups; regex.match(text, &groups);) {
    found.push_back(groups[1].str());
    text = text.drop_front(static_cast<size_t>(groups[0].end() - text.begin()));
  }
  return found;
}

std::vector<std::string> links_in(const fs::path &path) {
  return matches_in(read_page(path).prose, R"(\]\(([^) ]+)\))");
}

/// As GitHub makes them from headings.
std::set<std::string> anchors_in(const fs::path &path) {
  std::set<std::string> anchors;
  for (std::string heading : matches_in(read_page(path).prose, "^#+ (.*)")) {
    std::ranges::replace(heading, ' ', '-');
    std::erase_if(heading, [](char c) { return !llvm::isAlnum(c) && c != '-' && c != '_'; });
    anchors.insert(llvm::StringRef(heading).lower());
  }
  return anchors;
}

/// Runs in `folder`, with the sluice that was built with these tests, and no one's Git settings.
std::string run_script(const TemporaryFolder &folder, const std::string &script) {
  const std::string prelude = R"(
    cd "$1"
    export PATH="$2:$PATH" SLUICE="$3" GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
    export GIT_AUTHOR_NAME=reader GIT_COMMITTER_NAME=reader EMAIL=reader@example.invalid
    unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
  )";
  const Outcome outcome =
      run_program({find_tool("sh", "dash"), "-ec", prelude + script, "sh", folder / ".",
                   fs::canonical("/proc/self/exe").parent_path(), project_file(".")});
  REQUIRE_MESSAGE(outcome.status == 0, script, outcome.errors);
  return outcome.output;
}

}  // namespace

TEST_CASE("the manual's pipelines compile for every target") {
  const TemporaryFolder folder;
  size_t count = 0;
  for (const fs::path &path : manual_pages()) {
    for (const CodeBlock &block : read_page(path).blocks) {
      if ((!block.language.empty() && block.language != "pipe") ||
          matches_in(block.text, R"(^(pipeline) [A-Za-z_0-9]+\()").empty() ||
          has(block.text, ": error"))
        continue;
      write_files({{folder / "shown.pipe", block.text}});
      const Outcome outcome =
          sluice({"compile", folder / "shown.pipe", "--target", "cuda,opencl,hvx,c", "-I",
                  project_file("examples"), "-o", folder / "out"});
      CHECK_MESSAGE(outcome.status == 0, path.string(), "\n", outcome.errors);
      count++;
    }
  }
  CHECK(count >= 9);
}

TEST_CASE("the manual's plans are those of the pipelines above them") {
  const TemporaryFolder folder;
  size_t count = 0;
  for (const fs::path &path : manual_pages()) {
    for (const CodeBlock &block : read_page(path).blocks) {
      if (block.language.empty()) write_files({{folder / "shown.pipe", block.text}});
      llvm::StringRef words = block.language;
      if (!words.consume_front("text ")) continue;
      const auto [target, pass] = words.split(' ');
      const Outcome outcome = sluice({"explain", folder / "shown.pipe", "--target", target.str(),
                                      "--dump-after", pass.empty() ? "find_regions" : pass.str()});
      std::string nests;
      for (const std::string &line : matches_in(outcome.output, R"(^  \| (.*))"))
        nests += line + "\n";
      if (pass.empty()) CHECK_MESSAGE(nests == block.text, path.string());
      if (!pass.empty())
        CHECK_MESSAGE(has(outcome.output + outcome.errors, block.text), block.text);
      count++;
    }
  }
  CHECK(count >= 12);
}

TEST_CASE("the manual's recipes are the examples as they are") {
  const Page recipes = read_page(project_file("docs/recipes.md"));
  REQUIRE(recipes.blocks.size() == 5);
  std::set<std::string> examples;
  for (const std::string &path : programs_in("examples")) examples.insert(read_file(path));
  for (const CodeBlock &block : recipes.blocks)
    CHECK_MESSAGE(examples.contains(block.text), block.text);
}

TEST_CASE("the manual's tutorial runs as it is written") {
  const TemporaryFolder folder;
  std::string output;
  for (const CodeBlock &block : read_page(project_file("docs/tutorial.md")).blocks) {
    if (block.language == "sh") {
      output = run_script(folder, block.text);
    } else if (block.language == "text") {
      for (const llvm::StringRef line : llvm::split(block.text, "\n"))
        CHECK_MESSAGE(has(output, line), line.str(), " is not in\n", output);
    } else {
      const std::vector<std::string> names = matches_in(block.lead, "`([a-z.]+)`:$");
      REQUIRE_MESSAGE(names.size() == 1, block.lead);
      write_files({{folder / names[0], block.text}});
    }
  }
  // It ends with the diff that an edit makes.
  CHECK(matches_in(output, R"(^(\+) )").size() == 2);
  CHECK(has(read_file(folder / "filter.html"), "</html>"));
}

TEST_CASE("the manual's pictures are current") {
  const TemporaryFolder folder;
  run_script(folder, R"(sh "$SLUICE/docs/pictures/make.sh" .)");
  size_t count = 0;
  for (const auto &entry : fs::directory_iterator(folder / ".")) {
    const std::string name = entry.path().filename();
    const std::string committed = read_file(project_file("docs/pictures/" + name));
    // A JPEG's bytes depend on the library that wrote it.
    if (name.ends_with(".svg")) {
      CHECK(committed.ends_with("</svg>\n"));
      CHECK_MESSAGE((committed == read_file(entry.path())), name,
                    " is out of date; draw it again as docs/development.md says");
    }
    count++;
  }
  CHECK(count == 9);
}

TEST_CASE("the manual's links resolve and its index has every page") {
  for (const fs::path &path : manual_pages()) {
    for (const std::string &link : links_in(path)) {
      if (has(link, "://")) continue;
      INFO(path.string(), " links to ", link);
      const auto [file, anchor] = llvm::StringRef(link).split('#');
      const fs::path linked = file.empty() ? path : path.parent_path() / file.str();
      CHECK(fs::exists(linked));
      if (fs::exists(linked) && !anchor.empty()) CHECK(anchors_in(linked).contains(anchor.str()));
    }
  }
  const std::vector<std::string> indexed = links_in(project_file("docs/README.md"));
  for (const fs::path &path : manual_pages()) {
    const std::string name = fs::relative(path, project_file("docs"));
    if (path.filename() != "README.md") CHECK_MESSAGE(std::ranges::count(indexed, name) == 1, name);
  }
}

}  // namespace sluice::testing
