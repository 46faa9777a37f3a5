// What real devices and drivers do that PoCL and the emulator do not, unless they are made to.
#include <fmt/format.h>

#include "frontend/frontend.h"
#include "tests/support/application.h"

namespace sluice::testing {
namespace {

/// One kernel of each shape in docs/gpu.md.
constexpr const char *shapes = R"(
pipeline shapes(a: u8[H, W] border clamp, narrow: i16[L, 8], thin: u8[L, S], long: i32[N],
                planes: i32[P, H, W] border clamp, inout few: u8[K, M], out blurred: i32[H, W],
                out rows: i32[H], out columns: i32[W], out short: i32[L], out shorter: i32[L],
                out total: f32, out centred: i32[H, W], out edges: i32[H], out tall: i32[L, S],
                out stacked: i32[H, W], out bins: i32[256], out running: i32[H, W]) {
  let across[y, x] = a[y, x - 1] + a[y, x] + a[y, x + 1];
  blurred[y, x] = across[y - 1, x] + across[y, x] + across[y + 1, x];
  few[y, x] = u8(few[y, x] >> 1);
  rows[y] = argmax(x in 0..W: a[y, x]);
  columns[x] = sum(y in 0..H: a[y, x]);
  short[y] = sum(i in 0..8: narrow[y, i]);
  shorter[y] = sum(i in 0..S: thin[y, i]);
  total = sum(i in 0..N: f32(long[i] & 3));
  let top[y] = max(x in 0..W: a[y, x]);
  centred[y, x] = top[y] - a[y, x];
  let slope[y, x] = absdiff(i32(a[y, x - 1]), a[y + 1, x + 1]) * a[y - 1, x];
  edges[y] = sum(x in 0..W: slope[y - 1, x] + slope[y, x + 1] + slope[y + 1, x]);
  let least[y] = min(x in 0..S: thin[y, x]);
  tall[y, x] = thin[y, x] - least[y];
  stacked[y, x] = sum(p in 0..P: planes[p, y - 1, x] + planes[p, y, x + 1] + planes[p, y + 1, x]);
  bins[a[y, x]] += 1 for y in 0..H, x in 0..W;
  running[y, x] = a[y, x];
  for x in 1..W { running[y, x] += running[y, x - 1] / 2; }
}
schedule shapes {
  tile few (y: 6, x: 256);
  tile tall (y: 128, x: 8);
  stage slope;
  stage planes per p;
})";

Tensor random_integers(Type type, const Shape &shape) {
  return tensor_of(type, shape, values_of(random_bytes(shape)));
}

void check_shapes(const std::string &most_threads) {
  const ScopedVariable limit("POCL_MAX_WORK_GROUP_SIZE", most_threads);
  const Compilation compilation = compile_text(shapes);
  const Generated generated(compilation, "opencl");
  for (const char *sign :
       {"shapes_total_combine", "column_threads", "this iteration's terms", "slope_tile",
        "has its own bins", "steps along each row", "SL_MOST_THREADS < 96"})
    CHECK_MESSAGE(has(generated.files[1].text, sign), std::string(sign));
  Runner runner = generated.build();
  const Call call =
      make_call(compilation.pipeline(), {{"a", random_bytes({70, 300})},
                                         {"few", random_bytes({13, 300})},
                                         {"narrow", random_integers(Type::I16, {300, 8})},
                                         {"thin", random_bytes({300, 3})},
                                         {"planes", random_integers(Type::I32, {3, 70, 300})},
                                         {"long", random_integers(Type::I32, {140'000})}});
  CHECK(difference_in(compilation, runner, {call}) == "");
}

Command oclgrind() { return {find_tool("oclgrind", "oclgrind"), "--data-races", "--check-api"}; }

}  // namespace

TEST_CASE("each shape of opencl kernel is right in work-groups of 64") { check_shapes("64"); }

TEST_CASE("opencl kernels are right in work-groups of other sizes" * doctest::test_suite("long")) {
  for (const char *most_threads : {"32", "192", "256"}) check_shapes(most_threads);
}

TEST_CASE("the test programs are right on opencl in work-groups of 64" *
          doctest::test_suite("long")) {
  const ScopedVariable limit("POCL_MAX_WORK_GROUP_SIZE", "64");
  for (const std::string &path : programs_in("tests/programs"))
    CHECK_MESSAGE(difference_on(Compilation(read_source(path)), "opencl") == "", path);
}

TEST_CASE("opencl copes with drivers that are busy, lazy, small or failing") {
  Application("opencl")
      .add("steps", R"(pipeline up(a: i32[N], out d: i32[N]) { d[i] = a[i] + 1; }
                       pipeline down(a: i32[N], out d: i32[N]) { d[i] = a[i] - 1; })")
      .add("strict", R"(fn third(x: f32) -> f32 { return x / 3.0; }
                        pipeline strict_half(a: i32[N], out d: i32[N]) { d[i] = a[i] / 2; }
                        pipeline strict_sum(a: f32[N], out d: f32[N]) { d[i] = a[i] + 2.0; }
                        pipeline strict_third(a: f32[N], out d: f32[N]) { d[i] = third(a[i]); })",
           {"--strict-fp"})
      .wrapping("faults/opencl_drivers.c")
      .run("faults/opencl_drivers.c");
}

TEST_CASE("cuda tells its own errors from the caller's, and waits before it lets memory go") {
  Application("cuda")
      .add("up", R"(import "faults/cuda_errors.h";
                    pipeline up(a: i32[N], out d: i32[N]) { try_for_memory(); d[i] = a[i] + 1; })")
      .wrapping("faults/cuda_errors.c")
      .run("faults/cuda_errors.c");
}

TEST_CASE("a view's results outlive it in the array around it") {
  for (const char *name : hosted_targets)
    Application(name)
        .add("fill", "pipeline fill(value: u8, out d: u8[N]) { d[x] = value; }")
        .run("views.c");
}

TEST_CASE("a narrow scatter stays within the caller's memory on cuda and opencl") {
  const std::string count =
      R"(pipeline count(src: u8[N], out bytes: u8[M], inout halfwords: u16[M]) {
      bytes[src[i]] += 1 for i in 0..N;
      halfwords[src[i]] += 1 for i in 0..N;
    })";
  Application("opencl").add("count", count).run("faults/narrow_bins.c", oclgrind());
  Application("cuda").add("count", count).with({"-DON_CUDA"}).run("faults/narrow_bins.c");
}

TEST_CASE("float scatters on cuda keep subnormals, and need no instruction for f64") {
  const Compilation compilation = compile_text(R"(
      pipeline p(at: u8[N], a: f32[N], inout few: f32[4], inout many: f32[M], inout wide: f64[M]) {
        few[at[i] & 3] += a[i] for i in 0..N;
        many[at[i] * 1000] += a[i] for i in 0..N;
        wide[at[i] * 1000] += f64(a[i]) for i in 0..N;
      })");
  // Subnormal terms, normal ones that cancel down to a subnormal, and a zero beside one.
  static constexpr double least = 0x1p-149;
  const Tensor at = tensor_of(Type::U8, {6}, {0, 0, 2, 2, 3, 1});
  const Tensor terms =
      tensor_of(Type::F32, {6}, {least, 2 * least, 0x1p-126 + least, -0x1p-126, 0, 1});
  const auto ones = [](Type type, int64_t count) {
    return tensor_of(type, {count}, std::vector(static_cast<size_t>(count), least));
  };
  const Call call = make_call(compilation.pipeline(), {{"at", at},
                                                       {"a", terms},
                                                       {"few", ones(Type::F32, 4)},
                                                       {"many", ones(Type::F32, 3001)},
                                                       {"wide", ones(Type::F64, 3001)}});
  const ScopedVariable no_gpu("CUDA_VISIBLE_DEVICES", "");
  Generated generated(compilation, "cuda");
  generated.files[0].text.insert(0, "#define __CUDA_ARCH__ 520\n");
  const std::vector<Tensor> results = generated.build().run({{&call}})[0].arguments;
  const std::vector<double> expected{4 * least, 1, 2 * least, least};
  CHECK(values_of(results[2]) == expected);
  for (size_t array = 3; array <= 4; array++) {
    for (size_t bin = 0; bin < 4; bin++)
      CHECK(values_of(results[array])[1000 * bin] == expected[bin]);
  }
}

TEST_CASE("nvcc compiles float scatters for its oldest architecture") {
  const TemporaryFolder folder;
  Generated(compile_text(R"(pipeline p(a: f32[N], out narrow: f32[256], out wide: f64[M]) {
                              narrow[u8(i)] += a[i] for i in 0..N;
                              wide[i / 3] += f64(a[i]) for i in 0..N;
                            })"),
            "cuda")
      .write_to(folder);
  const std::string nvcc = find_tool("nvcc", "the CUDA toolkit");
  const std::string architectures = run_program({nvcc, "--list-gpu-code"}).output;
  require_success({nvcc, "-arch=" + architectures.substr(0, architectures.find('\n')), "-Werror",
                   "all-warnings", "-c", folder / "test.cu", "-o", folder / "test.o"});
}

TEST_CASE("comments and names ask nothing of an opencl or cuda device") {
  const Compilation plain = compile_text(R"(pipeline doubled(src: u8[N], out double_it: u8[N]) {
      /// Make it double as bright, with no atom_cmpxchg( or sl_add_halves or __half.
      double_it[i] = sat_u8(src[i] * 2);
    })");
  CHECK(!has(Generated(plain, "opencl").files[1].text, "EXTENSION"));
  const std::string cuda = Generated(plain, "cuda").files[0].text;
  CHECK((!has(cuda, "cuda_fp16.h") && !has(cuda, "__hadd2")));
  const Compilation wide =
      compile_text("pipeline p(a: f64[N], out d: f64[4]) { d[i & 3] += a[i] for i in 0..N; }");
  CHECK(count_matches(Generated(wide, "opencl").files[1].text,
                      "cl_khr_fp64|cl_khr_int64_base_atomics") == 2);
}

TEST_CASE("imported tables past opencl's constant memory are uploaded once") {
  const auto check = [](const std::string &value, int64_t table_bytes) {
    // The parameter hides a table of the header's.
    const Compilation compilation =
        compile_text(fmt::format(R"(import "{}";
        fn at(k: u8) -> i64 {{ return {}; }}
        pipeline p(a: u8[N], out line: i64[N], out e: i64[N]) {{
          line[i] = at(a[i]);
          e[i] = line[N - 1 - i] + from_wide(a[i] & 1);
        }})",
                                 project_file("tests/callers/large_tables.h"), value));
    const Generated generated(compilation, "opencl");
    CHECK(generated.files[1].text.size() < 10'000);
    Runner runner = generated.build();
    const Call call =
        make_call(compilation.pipeline(), {{"a", tensor_of(Type::U8, {4}, {0, 1, 255, 9})}});
    CHECK(difference_in(compilation, runner, {call}) == "");
    CHECK(runner.run({{.call = &call, .repeat = 3}})[0].count("to_device_bytes") ==
          table_bytes + 4);
  };
  check("from_both(k) + from_own(k)", 131072 + 65544 + 65600);
  check("through_pointers(k)", 131072 + 65544);
  CHECK_THROWS_WITH_AS(check("through_two_kinds(k)", 0), doctest::Contains("a pointer into 'wide'"),
                       InputError);
}

}  // namespace sluice::testing
