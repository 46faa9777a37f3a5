// A small edit to a source gives a small diff to review, on every target.
#include <llvm/ADT/StringExtras.h>

#include <map>
#include <regex>

#include "emit/bindings/fortran.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

std::string source_of(const std::string &name) {
  return read_file(project_file("examples/" + name + ".pipe"));
}

/// The lines that the shortest diff removes or changes.
size_t lines_lost(const std::string &before, const std::string &after) {
  if (before == after) return 0;
  const TemporaryFolder folder;
  write_files({{folder / "before", before}, {folder / "after", after}});
  const Outcome diff = run_program(
      {find_tool("diff", "diffutils"), "--minimal", folder / "before", folder / "after"});
  REQUIRE(diff.status == 1);
  return llvm::StringRef(diff.output).count("\n<");
}

/// Each file of code keeps all but `most` of its lines, and the interface keeps all of its own.
void check_edit(const std::string &source, const std::string &edited, size_t most) {
  INFO(edited);
  REQUIRE(source != edited);
  const Compilation one = compile_text(source);
  const Compilation other = compile_text(edited);
  for (const Target &each : targets) {
    const auto files_of = [&](const Compilation &compilation) {
      const Generated generated(compilation, each.name);
      std::map<std::string, std::string> files;
      for (const auto &list :
           {generated.files, {emit_fortran(generated.module, generated.options)}}) {
        for (const GeneratedFile &file : list) files[file.name] = file.text;
      }
      return files;
    };
    const auto after = files_of(other);
    for (const auto &file : files_of(one)) {
      const std::string &name = file.first;
      INFO(name);
      const bool is_interface = name.ends_with(".h") || name.ends_with(".f90");
      CHECK(lines_lost(file.second, after.at(name)) <= (is_interface ? 0 : most));
      if (most == 0) CHECK(file.second.size() == after.at(name).size());
    }
  }
}

void check_replacement(const std::string &name, const std::string &old, const std::string &with,
                       size_t most) {
  check_edit(source_of(name), replace_first(source_of(name), old, with), most);
}

}  // namespace

TEST_CASE("blank lines and plain comments and moved definitions change no output") {
  for (const char *name : {"blur", "equalize"}) {
    const std::string source = source_of(name);
    check_edit(source, "// A note.\n\n" + std::regex_replace(source, std::regex(";\n"), ";\n\n"),
               0);
  }
  const std::string source = source_of("gaussian5");
  const size_t pipeline = source.find("///");
  check_edit(source, source.substr(pipeline) + source.substr(0, pipeline), 0);
}

TEST_CASE("a changed constant changes only the lines that hold it") {
  check_replacement("blur", "/ 9", "/ 10", 6);
  check_replacement("harris", "0.04", "0.06", 3);
  check_replacement("nv12_to_rgb", "409", "410", 8);
  check_replacement("tone", "255.0 * pow", "250.0 * pow", 3);
}

TEST_CASE("an added stage changes few lines") {
  check_replacement("blur", "dst[y, x] = u8((rows[y - 1, x] + rows[y, x] + rows[y + 1, x]) / 9);",
                    "let total[y, x] = rows[y - 1, x] + rows[y, x] + rows[y + 1, x];\n"
                    "dst[y, x] = u8(total[y, x] / 9);",
                    20);
  check_replacement("harris", "response[y, x] = xx[y, x] * yy[y, x] - xy[y, x] * xy[y, x]",
                    "let det[y, x] = xx[y, x] * yy[y, x] - xy[y, x] * xy[y, x];\n"
                    "response[y, x] = det[y, x]",
                    25);
}

TEST_CASE("a pipeline added at the end leaves the first one's kernel alone") {
  const std::string second =
      "pipeline invert(a: u8[H, W], out b: u8[H, W]) { b[y, x] = u8(255 - a[y, x]); }\n";
  // What changes is the list of tile sizes, and the end of OpenCL's embedded source.
  for (const char *name : {"blur", "harris", "tone", "equalize"})
    check_edit(source_of(name), source_of(name) + second, 3);
}

}  // namespace sluice::testing
