// Output that lives in someone else's repository: stable, safely written, and built without Sluice.
#include <filesystem>
#include <map>

#include "tests/support/installation.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

using Files = std::map<std::string, std::string>;

std::string compiler() { return build_folder() + "/sluice"; }
Command in_folder(const std::string &folder) { return cmake({"-E", "chdir", folder}); }
Command all_targets() { return {"--target", "cuda,opencl,hvx,c"}; }

Files files_in(const std::string &folder) {
  Files files;
  for (const auto &entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory())
      files[entry.path().lexically_relative(folder)] = read_file(entry.path());
  }
  return files;
}

std::vector<std::string> names_that_differ(const Files &one, const Files &other) {
  std::vector<std::string> names;
  for (const auto &[name, text] : one) {
    if (!other.contains(name) || other.at(name) != text) names.push_back(name);
  }
  for (const auto &[name, text] : other) {
    if (!one.contains(name)) names.push_back(name);
  }
  return names;
}

/// Compiles each file in two processes that differ in folder, locale, time zone and heap layout.
void check_reproducible(const std::vector<std::string> &paths) {
  const TemporaryFolder folder;
  const std::string copy = folder / "another place/ü";
  create_folder(copy);
  // It has a decimal comma, and its own upper case for i.
  require_success(
      {find_tool("localedef", "locales"), "-i", "tr_TR", "-f", "ISO-8859-9", folder / "tr_own"});
  const Command abroad{find_tool("env", "coreutils"),
                       "LOCPATH=" + folder / ".",
                       "LC_ALL=tr_own",
                       "TZ=XYZ-14",
                       "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
                       "MALLOC_PERTURB_=85"};
  REQUIRE(output_of(abroad + Command{"locale", "decimal_point"}) == ",\n");
  for (const fs::path path : paths) {
    INFO(path);
    fs::copy(path.parent_path(), copy,
             fs::copy_options::recursive | fs::copy_options::skip_existing);
    require_success(Command{compiler(), "compile", path, "--fortran", "-o", folder / "first"} +
                    all_targets());
    require_success(in_folder(copy) + abroad +
                    Command{compiler(), "compile", path.filename(), "--fortran", "--target",
                            "c,hvx,opencl,cuda", "-o", "../second"});
  }
  const Files first = files_in(folder / "first");
  CHECK(first.size() > 7 * paths.size());
  for (const std::string &name :
       names_that_differ(first, files_in(folder / "another place/second")))
    FAIL_CHECK(name << " differs");
}

/// Sources in a folder whose name needs each escape of a depfile.
struct OddProject {
  OddProject() {
    edit(path("p.pipe"), "use \"a b.pipe\"; import \"h.h\"; pipeline p(out d: i32) { d = a + h; }");
    edit(path("a b.pipe"), "const a = 1;");
    edit(path("h.h"), "#include \"deep.h\"\n");
    edit(path("deep.h"), "enum { h = 10 };\n");
    edit(folder / "style", "IndentWidth: 4\n");
    fs::create_symlink(compiler(), folder / "sluice");
  }

  [[nodiscard]] std::string path(const std::string &name) const {
    return folder / ("o d#d$:%ü/" + name);
  }

  /// `build` prints the command when it runs it.
  void check_rebuilds(const Command &build) const {
    const auto rebuilds = [&] { return has(output_of(build), "sluice compile"); };
    CHECK(rebuilds());
    CHECK_FALSE(rebuilds());
    for (const auto &[file, text] : {std::pair{path("a b.pipe"), "const a = 2;"},
                                     {path("deep.h"), "enum { h = 20 };\n"},
                                     {path("deep.h"), "enum { h = 20 }; /* the same */\n"},
                                     {folder / "style", "IndentWidth: 3\n"}}) {
      INFO(text);
      edit(file, text);
      CHECK(rebuilds());
      CHECK_FALSE(rebuilds());
    }
    CHECK(has(read_file(folder / "out%/p.c"), "22"));
    edit(path("p.pipe"), "pipeline p(out d: i32) { d = 7; }");
    fs::remove(path("a b.pipe"));
    fs::remove(path("deep.h"));
    CHECK(rebuilds());
    CHECK_FALSE(rebuilds());
  }

  /// Make and Ninja both double a dollar sign.
  static constexpr const char *command =
      "./sluice compile 'o d#d$$:%ü/p.pipe' --target c -o out% --style style --depfile deps/p.d";
  TemporaryFolder folder;
};

}  // namespace

TEST_CASE("output is the same from any folder and in any locale") {
  check_reproducible({project_file("examples/harris.pipe"), project_file("examples/field.pipe"),
                      project_file("examples/equalize.pipe")});
}

TEST_CASE("every program's output is reproducible" * doctest::test_suite("long")) {
  for (const char *folder : {"examples", "examples/applications"})
    check_reproducible(programs_in(folder));
}

TEST_CASE("compile replaces whole files and only those that change") {
  const TemporaryFolder folder;
  const std::string source = read_file(project_file("examples/blur.pipe"));
  const Command compile{"compile", folder / "blur.pipe", "--target", "c", "-o", folder / "out"};
  write_files({{folder / "blur.pipe", source}});
  REQUIRE(sluice(compile).status == 0);
  const Files before = files_in(folder / "out");
  // A second name for each file shows whether it was replaced, or written in place.
  fs::copy(folder / "out", folder / "links",
           fs::copy_options::recursive | fs::copy_options::create_hard_links);
  fs::permissions(folder / "out/blur.c", fs::perms::owner_read);

  write_files({{folder / "blur.pipe", replace_first(source, "/ 9", "/ 10")}});
  CHECK(sluice(compile + Command{"--check", "--depfile", folder / "deps"}).errors ==
        folder / "out/blur.c: error: out of date\n");
  CHECK_FALSE(fs::exists(folder / "deps"));
  // The depfile is written last, and cannot be.
  CHECK(sluice(compile + Command{"--depfile", folder / "links"}).status == 1);
  CHECK(names_that_differ(before, files_in(folder / "out")).empty());

  REQUIRE(sluice(compile).status == 0);
  CHECK(names_that_differ(before, files_in(folder / "out")) == std::vector<std::string>{"blur.c"});
  CHECK(names_that_differ(before, files_in(folder / "links")).empty());
  for (const auto &[name, text] : before)
    CHECK(fs::equivalent(folder / ("out/" + name), folder / ("links/" + name)) ==
          (name != "blur.c"));
  CHECK(fs::status(folder / "out/blur.c").permissions() == fs::perms::owner_read);

  for (const Command &option :
       {Command{"--prefix", "p_"}, Command{"--fortran"}, Command{"--strict-fp"}})
    CHECK(sluice(compile + option + Command{"--check"}).status == 1);
}

TEST_CASE("compile replaces none of its sources") {
  const TemporaryFolder folder;
  const std::string text = "pipeline p(out d: i32) {}";
  const std::vector<OutputFile> sources{
      {folder / "p.pipe", text}, {folder / "q.c", text}, {folder / "line\nbreak/p.pipe", text}};
  create_folder(folder / "line\nbreak");
  write_files(sources);
  const auto error_for = [&](const OutputFile &source, const std::string &depfile) {
    return sluice({"compile", source.path, "--target", "c", "-o", folder / ".", "--depfile",
                   folder / depfile})
        .errors;
  };
  CHECK(has(error_for(sources[0], "./p.pipe"), "the depfile would replace"));
  CHECK(has(error_for(sources[0], "p.h"), "the depfile would replace"));
  CHECK(has(error_for(sources[1], "deps"), "a generated file would replace"));
  CHECK(has(error_for(sources[2], "deps"), "line break"));
  for (const OutputFile &source : sources) CHECK(is_current(source));
  CHECK_FALSE(fs::exists(folder / "p.c"));
}

TEST_CASE("no pipeline's header replaces one of the runtime's") {
  const TemporaryFolder folder;
  for (const auto &header : fs::directory_iterator(project_file("runtime_headers"))) {
    if (header.path().extension() != ".h") continue;
    const std::string source = folder / (header.path().stem().string() + ".pipe");
    write_files({{source, "pipeline p(out d: i32) { d = 1; }"}});
    CHECK_MESSAGE(has(sluice({"compile", source, "--target", "c", "-o", folder / "out"}).errors,
                      "rename this file"),
                  source);
  }
  CHECK_FALSE(fs::exists(folder / "out"));
}

TEST_CASE("Make follows the depfile") {
  const OddProject project;
  edit(project.folder / "Makefile",
       std::string("out\\%/p.c:\n\t") + OddProject::command + "\n\ttouch $@\n-include deps/p.d\n");
  project.check_rebuilds({find_tool("make", "make"), "-C", project.folder / ".", "out%/p.c"});
}

TEST_CASE("Ninja follows the depfile") {
  const OddProject project;
  edit(project.folder / "build.ninja",
       std::string("rule sluice\n  command = ") + OddProject::command +
           "\n  depfile = deps/p.d\n  deps = gcc\n  restat = 1\nbuild out%/p.c: sluice\n");
  project.check_rebuilds({find_tool("ninja", "ninja-build"), "-C", project.folder / "."});
}

TEST_CASE("styled output passes that style's clang-format check and builds") {
  const TemporaryFolder folder;
  const Command compile =
      Command{"compile", project_file("examples/blur.pipe"), "-o", folder / "out"} + all_targets();
  const Command styled = compile + Command{"--style", folder / "style"};
  const std::string out = folder / "out/";
  for (const char *style : {"BasedOnStyle: Google", "BasedOnStyle: Microsoft\nUseTab: Always",
                            "BasedOnStyle: GNU\nInsertBraces: true\nLineEnding: CRLF"}) {
    INFO(std::string(style));
    write_files({{folder / "style", style}});
    REQUIRE(sluice(styled).errors == "");
    const Outcome check = run_program(
        {find_tool("clang-format-19", "clang-format-19"), "--style=file:" + folder / "style",
         "--dry-run", "--sort-includes=false", out + "blur.h", out + "blur.c", out + "blur.cu",
         out + "blur.cl", out + "blur_opencl.c", out + "blur_hvx.c"});
    CHECK(check.errors == "");
    require_success(
        Command{find_tool("gcc", "gcc"), "-fsyntax-only", out + "blur.c", out + "blur_opencl.c"} +
        strict_warnings());
  }
  write_files({{folder / "style", "DisableFormat: true"}});
  REQUIRE(sluice(styled).status == 0);
  CHECK(sluice(compile + Command{"--check"}).status == 0);

  write_files({{folder / "style", "ColumnLimit: wide"}});
  const Outcome outcome = run_program(Command{compiler()} + styled);
  CHECK(outcome.status == 1);
  CHECK(has(outcome.errors, folder / "style:1:14: error"));
}

TEST_CASE("a project builds the committed files with no Sluice") {
  const TemporaryFolder folder;
  fs::copy(project_file("examples/generated"), folder / "generated", fs::copy_options::recursive);
  fs::copy(project_file("examples/callers/from_c.c"), folder / "main.c");
  write_files({{folder / "Makefile",
                "CPPFLAGS = -Igenerated\nall: on_c on_opencl\n"
                "on_c: main.o generated/blur.o\n\t$(CC) $^ -o $@\n"
                "on_opencl: main.o generated/blur_opencl.o\n\t$(CC) $^ -lOpenCL -o $@\n"}});
  require_success({find_tool("make", "make"), "-C", folder / "."});
  // Nor does a program need any of the files when it runs.
  fs::remove_all(folder / "generated");
  for (const char *program : {"on_c", "on_opencl"})
    CHECK(output_of({folder / program}).ends_with("  0  0 10 10 10  0\n"));
}

}  // namespace sluice::testing
