// tests/plans/NAME.TARGET.txt is the plan of NAME.pipe, and NAME.TARGET.PASS.txt is the program
// after that pass alone. Under examples/, the source is the project's. SLUICE_REFRESH=1 rewrites
// the files instead.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <filesystem>

#include "frontend/frontend.h"
#include "ir/print.h"
#include "ir/print_nest.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

namespace fs = std::filesystem;

struct PlanFile {
  std::string path;
  std::string source;
  std::string pass;
  bool is_example = false;
};

std::vector<PlanFile> files_for(std::string_view target_name) {
  const fs::path folder = project_file("tests/plans");
  std::vector<PlanFile> files;
  for (const fs::path &path : fs::recursive_directory_iterator(folder)) {
    const std::string relative = path.lexically_relative(folder);
    llvm::SmallVector<llvm::StringRef> parts;
    llvm::StringRef(relative).split(parts, '.');
    if (parts.size() < 3 || parts[1].str() != target_name) continue;
    const bool is_example = parts[0].starts_with("examples/");
    files.push_back({path,
                     project_file((is_example ? "" : "tests/plans/") + parts[0].str() + ".pipe"),
                     parts.size() > 3 ? parts[2].str() : "", is_example});
  }
  REQUIRE(!files.empty());
  return files;
}

/// A CPU's line buffers, tables and totals.
std::set<std::string> local_arrays(Kernel kernel) {
  std::set<std::string> names;
  for (const KernelParameter &parameter : kernel.parameters) {
    if (parameter.source == KernelParameter::Source::LineBuffer)
      names.insert(parameter.what.var->name);
  }
  for_each_block(kernel.body, [&](const Block &block) {
    for (const Statement &statement : block) {
      const auto *local = std::get_if<Declare>(&statement);
      if (local != nullptr && !local->what.is_pointer && !local->what.dimensions.empty())
        names.insert(local->what.var->name);
    }
  });
  return names;
}

std::string printed_plans(const Compilation &compilation, const Target &target) {
  const Module module = compilation.lower(target);
  std::string text;
  for (const auto &each : module.pipelines) {
    for (const auto &[i, group] : llvm::enumerate(each.plan.groups)) {
      text += fmt::format("{}kernel {}\n  {}\n", text.empty() ? "" : "\n", group.name,
                          fmt::join(print_nest(module.program, group, target), "\n  "));
      for (const Kernel &kernel : each.kernels) {
        if (kernel.group == i && target.is_plain_c() && !local_arrays(kernel).empty())
          text += fmt::format("  local arrays: {}\n", fmt::join(local_arrays(kernel), ", "));
      }
    }
    for (const Boundary &boundary : each.plan.boundaries)
      text += fmt::format("{} and {} are apart: {}\n", module.program[boundary.producer].name,
                          module.program[boundary.consumer].name, boundary.reason);
  }
  return text;
}

std::string after_pass(const Compilation &compilation, const std::string &pass,
                       const Target &target) {
  Program program = compilation.analysed_for(target).program;
  REQUIRE(run_alone(pass, program, target));
  return to_string(program);
}

void check_results(std::string_view target_name) {
  for (const PlanFile &file : files_for(target_name)) {
    if (file.is_example || !file.pass.empty()) continue;
    const Compilation whole(read_source(file.source));
    for (const Pipeline &pipeline : whole.as_written().pipelines) {
      const Compilation one(read_source(file.source), {pipeline.name});
      CHECK_MESSAGE(difference_on(one, target_name) == "", file.source, ": ", pipeline.name);
    }
  }
}

}  // namespace

TEST_CASE("each plan is as its file says") {
  for (const Target &each : targets) {
    for (const PlanFile &file : files_for(each.name)) {
      INFO(file.path);
      const Compilation compilation(read_source(file.source));
      const std::string text = file.pass.empty() ? printed_plans(compilation, each)
                                                 : after_pass(compilation, file.pass, each);
      if (std::getenv("SLUICE_REFRESH") != nullptr) write_files({{file.path, text}});
      CHECK(text == read_file(file.path));
    }
  }
}

TEST_CASE("the programs of the plan files make no stray access on c" *
          doctest::test_suite("long")) {
  const ScopedVariable compiler("CC",
                                "clang-19 -fsanitize=address,undefined -fno-sanitize-recover=all");
  check_results("c");
}
TEST_CASE("the programs of the plan files match ref on c" * doctest::test_suite("long")) {
  check_results("c");
}
TEST_CASE("the programs of the plan files match ref on cuda") { check_results("cuda"); }
TEST_CASE("the programs of the plan files match ref on opencl") { check_results("opencl"); }
TEST_CASE("the programs of the plan files match ref on hvx") { check_results("hvx"); }

}  // namespace sluice::testing
