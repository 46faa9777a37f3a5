#include "tests/support/support.h"

#include <algorithm>
#include <filesystem>
#include <random>
#include <regex>
#include <sstream>

#include "driver/commands.h"
#include "driver/verify/comparison.h"
#include "driver/verify/samples.h"
#include "frontend/frontend.h"

namespace sluice::testing {

std::vector<std::string> programs_in(const std::string &folder) {
  std::vector<std::string> paths;
  for (const auto &entry : std::filesystem::directory_iterator(project_file(folder))) {
    if (entry.path().extension() == ".pipe") paths.push_back(entry.path());
  }
  REQUIRE(!paths.empty());
  std::ranges::sort(paths);
  return paths;
}

Compilation example(const std::string &name) {
  return Compilation(read_source(project_file("examples/" + name + ".pipe")));
}

Compilation compile_text(const std::string &text, bool is_strict) {
  return Compilation({"test.pipe", text}, {}, {}, {{project_file("tests/programs")}, is_strict});
}

std::string error_in(const std::string &text) {
  try {
    compile_text(text);
  } catch (const InputError &error) {
    return error.what();
  }
  return "";
}

const Target &target(std::string_view name) { return *target_named(name); }

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

ptrdiff_t count_matches(const std::string &text, const std::string &pattern) {
  const std::regex expression(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {});
}

std::string replace_first(std::string text, const std::string &old,
                          const std::string &replacement) {
  REQUIRE_MESSAGE(has(text, old), old);
  return text.replace(text.find(old), old.size(), replacement);
}

Tensor tensor_of(Type type, const Shape &shape, const std::vector<double> &values) {
  Tensor tensor(type, shape);
  REQUIRE(std::ssize(values) == tensor.size());
  int64_t next = 0;
  for (const double value : values) tensor.set(next++, scalar_from_real(type, value));
  return tensor;
}

Tensor random_bytes(const Shape &shape, uint64_t seed) {
  Tensor tensor(Type::U8, shape);
  std::mt19937_64 random(seed);
  for (uint8_t &byte : tensor.bytes) byte = static_cast<uint8_t>(random());
  return tensor;
}

std::vector<double> values_of(const Tensor &tensor) {
  std::vector<double> values;
  values.reserve(static_cast<size_t>(tensor.size()));
  for (int64_t i = 0; i < tensor.size(); i++)
    values.push_back(is_float(tensor.type) ? tensor.get(i).real
                                           : static_cast<double>(tensor.get(i).integer));
  return values;
}

Generated::Generated(const Compilation &compilation, std::string_view target_name)
    : target(testing::target(target_name)),
      module(compilation.lower(target)),
      options(compilation.emit_options()),
      files(emit(module, target, options)) {}

void Generated::write_to(const TemporaryFolder &folder) const {
  for (const GeneratedFile &file : files) write_tree({{folder / file.name, file.text}});
}

std::string difference_in(const Compilation &compilation, Runner &runner,
                          const std::vector<Call> &calls, const Command &launcher) {
  const std::vector<Expectation> expected = Reference(compilation.as_written()).expect(calls);
  return check_calls(compilation.as_written(), runner, calls, expected, launcher).value_or("");
}

std::string difference_on(const Compilation &compilation, std::string_view target_name) {
  Runner runner = Generated(compilation, target_name).build();
  return difference_in(compilation, runner, sample_calls(compilation.pipeline(), {}, 1));
}

void check_each_pipeline(const std::string &path, std::string_view target_name) {
  const Compilation all(read_source(path));
  for (const Pipeline &each : all.as_written().pipelines)
    CHECK_MESSAGE(difference_on(Compilation(read_source(path), {each.name}), target_name) == "",
                  path, ": ", each.name);
}

Command strict_warnings() {
  return {"-std=c11", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"};
}

void require_success(const Command &command) {
  const Outcome outcome = run_program(command);
  REQUIRE_MESSAGE(outcome.status == 0,
                  (outcome.errors.substr(0, 3000) + outcome.output.substr(0, 3000)));
}

Outcome sluice(const std::vector<std::string> &arguments) {
  std::ostringstream out;
  std::ostringstream err;
  const int status = run_command_line(arguments, {out, err});
  return {status, out.str(), err.str()};
}

ScopedVariable::ScopedVariable(std::string name, const std::string &value)
    : name_(std::move(name)) {
  if (const char *before = std::getenv(name_.c_str())) before_ = before;
  setenv(name_.c_str(), value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (before_) {
    setenv(name_.c_str(), before_->c_str(), 1);
  } else {
    unsetenv(name_.c_str());
  }
}

}  // namespace sluice::testing
