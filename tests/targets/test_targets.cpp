// Generated code against `ref`.
#include <fmt/format.h>

#include "driver/arrays/array_files.h"
#include "driver/verify/comparison.h"
#include "driver/verify/samples.h"
#include "frontend/frontend.h"
#include "tests/random/abstractions.h"
#include "tests/random/program.h"
#include "tests/random/shapes.h"
#include "tests/random/solvers.h"
#include "tests/random/statements.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

void check_budget(const Target &each, const Call &call, const Result &result, int64_t launches) {
  const int64_t copies = each.is_gpu ? 1 : 0;
  CHECK(result.count("launches") == launches);
  CHECK(result.count("to_device_copies") == copies);
  CHECK(result.count("to_host_copies") == copies);
  CHECK(result.count("to_device_bytes") == copies * std::ssize(call.arguments[0].bytes));
  CHECK(result.count("to_host_bytes") == copies * std::ssize(call.arguments[1].bytes));
  CHECK(result.count("device_allocations") == 2 * copies);
  CHECK(result.count("fills") + result.count("device_copy_bytes") == 0);
}

void check_example(const std::string &name, const std::string &photograph) {
  const Compilation compilation = example(name);
  const Pipeline &pipeline = compilation.pipeline();
  const Parameter &input = pipeline.parameters[0];
  const Call photo = make_call(
      pipeline, {{input.name,
                  read_array(project_file("examples/images/" + photograph), input.shape.size())}});
  const Expectation expected = Reference(compilation.as_written()).expect(photo);
  const std::vector<Call> samples = sample_calls(pipeline, {}, 1);
  REQUIRE(samples.size() == 9);
  for (const Target &each : targets) {
    INFO(each.name);
    Runner runner = Generated(compilation, each.name).build();
    CHECK(difference_in(compilation, runner, samples) == "");
    const std::vector<Result> results = runner.run({{&photo}, {&photo, Layout::PaddedRows, 2}});
    for (const Result &result : results)
      CHECK(first_difference(compilation.as_written(), expected, result.arguments).value_or("") ==
            "");
    check_budget(each, photo, results[0], 1);
    // A second call copies and allocates nothing more.
    check_budget(each, photo, results[1], 2);
  }
}

void check_other_examples(std::string_view target_name) {
  for (const char *name : {"channels", "converge", "edge_rows", "equalize", "field", "half_chain",
                           "integral", "lut", "tone", "two_reductions", "warp"})
    CHECK_MESSAGE(difference_on(example(name), target_name) == "", std::string(name));
}

void check_programs(std::string_view target_name) {
  for (const std::string &path : programs_in("tests/programs")) {
    INFO(path);
    CHECK(difference_on(Compilation(read_source(path)), target_name) == "");
  }
}

void check_random_programs(std::string_view target_name, uint64_t first, uint64_t count,
                           std::string (*generate)(uint64_t) = random_program) {
  for (uint64_t seed = first; seed < first + count; seed++) {
    const std::string source = generate(seed);
    INFO("seed ", seed, " on ", target_name, ":\n", source);
    CHECK(difference_on(compile_text(source), target_name) == "");
  }
}

}  // namespace

TEST_CASE("blur is right and within budget on every target") {
  check_example("blur", "camera.png");
}
TEST_CASE("gaussian5 is right and within budget on every target") {
  check_example("gaussian5", "camera.png");
}
TEST_CASE("sobel is right and within budget on every target") {
  check_example("sobel", "camera.png");
}
TEST_CASE("harris is right and within budget on every target") {
  check_example("harris", "astronaut.png");
}

// On cuda and opencl, the tests of their budgets compare them too.
TEST_CASE("the other examples match ref on c") { check_other_examples("c"); }

TEST_CASE("strict floats have the reference's bits on every target") {
  const Compilation compilation = compile_text(R"(
      pipeline p(a: f32[H, W] border clamp, inout b: f64[H, W], out d: f32[H, W], out s: f32, g: f32) {
        let t[y, x] = a[y, x] * a[y, x + 1] + g * g - lerp(a[y - 1, x], a[y, x], g);
        d[y, x] = sqrt(abs(t[y, x])) / a[y, x] + sum(j in -1..2, i in -1..2: t[y + j, x + i] * 0.1);
        b[y, x] = b[y, x] * b[y, x] - f64(t[y, x]) / 3.0;
        s = sum(y in 0..H, x in 0..W: t[y, x] * g) + g * 0.3;
      })",
                                               true);
  const Call call = sample_calls(compilation.pipeline(), {{"H", 9}, {"W", 20}}, 1)[0];
  for (const BoundedTensor &tensor : Reference(compilation.as_written()).expect(call).arguments)
    REQUIRE(tensor.is_exact());
  for (const Target &each : targets)
    CHECK_MESSAGE(difference_on(compilation, each.name) == "", each.name);
}

TEST_CASE("the test programs match ref on c") { check_programs("c"); }
TEST_CASE("the test programs match ref on cuda") { check_programs("cuda"); }
TEST_CASE("the test programs match ref on hvx") { check_programs("hvx"); }

TEST_CASE("a few random programs match ref") {
  uint64_t first = 0;
  for (const Target &each : targets) {
    check_random_programs(each.name, first += 4, 2);
    check_random_programs(each.name, first, 1, random_statements);
    check_random_programs(each.name, first, 1, random_abstractions);
    check_random_programs(each.name, first, 1, random_solvers);
  }
}

TEST_CASE("a store between rows is caught") {
  const Compilation blur = example("blur");
  Generated generated(blur, "c");
  generated.files[0].text =
      replace_first(generated.files[0].text, "to, left, right,", "to, left, right + 1,");
  const Call call = make_call(blur.pipeline(), {{"src", random_bytes({4, 9})}});
  CHECK_THROWS_WITH(generated.build().run({{&call, Layout::PaddedRows}}),
                    doctest::Contains("between the rows of dst"));
}

TEST_SUITE("long") {
  TEST_CASE("the other examples match ref on cuda") { check_other_examples("cuda"); }
  TEST_CASE("the other examples match ref on opencl") { check_other_examples("opencl"); }
  TEST_CASE("the other examples match ref on hvx") { check_other_examples("hvx"); }
  TEST_CASE("the test programs match ref on opencl") { check_programs("opencl"); }

  // On hvx, the tests of their packets compare them.
  TEST_CASE("the fixed-point examples match ref") {
    for (const char *name :
         {"conv3x3", "demosaic", "dilate", "downsample", "fir", "median", "nv12_to_rgb"}) {
      for (const char *target_name : {"c", "cuda", "opencl"})
        CHECK_MESSAGE(difference_on(example(name), target_name) == "", std::string(name));
    }
  }

  TEST_CASE("random programs match ref on c") { check_random_programs("c", 100, 80); }
  TEST_CASE("random programs match ref on cuda") { check_random_programs("cuda", 300, 40); }
  TEST_CASE("random programs match ref on opencl") { check_random_programs("opencl", 400, 20); }
  TEST_CASE("random programs match ref on hvx") { check_random_programs("hvx", 500, 70); }

  TEST_CASE("random statements match ref on c") {
    check_random_programs("c", 100, 50, random_statements);
  }
  TEST_CASE("random statements match ref on cuda") {
    check_random_programs("cuda", 300, 60, random_statements);
  }
  TEST_CASE("random statements match ref on opencl") {
    check_random_programs("opencl", 400, 15, random_statements);
  }
  TEST_CASE("random statements match ref on hvx") {
    check_random_programs("hvx", 500, 25, random_statements);
  }

  TEST_CASE("random abstractions match ref on c") {
    check_random_programs("c", 100, 30, random_abstractions);
  }
  TEST_CASE("random abstractions match ref on cuda") {
    check_random_programs("cuda", 200, 20, random_abstractions);
  }
  TEST_CASE("random abstractions match ref on opencl") {
    check_random_programs("opencl", 300, 8, random_abstractions);
  }
  TEST_CASE("random abstractions match ref on hvx") {
    check_random_programs("hvx", 400, 15, random_abstractions);
  }

  TEST_CASE("random solvers match ref on c") {
    check_random_programs("c", 100, 30, random_solvers);
  }
  TEST_CASE("random solvers match ref on cuda") {
    check_random_programs("cuda", 200, 40, random_solvers);
  }
  TEST_CASE("random solvers match ref on opencl") {
    check_random_programs("opencl", 300, 12, random_solvers);
  }

  TEST_CASE("random shapes of kernel match ref on cuda") {
    check_random_programs("cuda", 100, 50, random_shapes);
  }
  TEST_CASE("random shapes of kernel match ref on opencl") {
    check_random_programs("opencl", 200, 10, random_shapes);
  }

  TEST_CASE("generated C is clean under AddressSanitizer and UndefinedBehaviorSanitizer") {
    const ScopedVariable compiler(
        "CC", "gcc -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all");
    check_programs("c");
    check_random_programs("c", 700, 15);
    check_random_programs("c", 700, 10, random_statements);
  }
}

}  // namespace sluice::testing
