// What generic definitions, functions, tuples and lists mean, and that they cost nothing.
#include <numeric>

#include "ir/reference/expectation.h"
#include "tests/support/plans.h"

namespace sluice::testing {
namespace {

using Values = std::vector<double>;

/// What `ref` leaves in the last parameter, given an array `a` of i32 that counts up from 1.
Values result_of(const std::string &source, const Shape &shape = {2, 3}) {
  const Compilation compilation = compile_text(source);
  Values counted(static_cast<size_t>(element_count(shape)));
  std::iota(counted.begin(), counted.end(), 1);
  const Call call =
      make_call(compilation.pipeline(), {{"a", tensor_of(Type::I32, shape, counted)}});
  return values_of(Reference(compilation.as_written()).expect(call).arguments.back());
}

Json plan_in(const std::string &file, const std::string &pipeline, std::string_view target_name) {
  return plan_of(
      Compilation(read_source(project_file("tests/language/" + file + ".pipe")), {pipeline}),
      target_name);
}

/// A plan without its names and lines.
Json counts_of(const std::string &source, std::string_view target_name) {
  const Json plan = plan_of(compile_text(source), target_name);
  Json counts{plan["transfers"].size(), plan["copies"].size()};
  for (const Json &kernel : plan["kernels"]) {
    for (const char *key : {"tile", "shared_bytes", "line_buffer_bytes", "estimated_bytes_read",
                            "estimated_bytes_written"})
      counts.push_back(kernel[key]);
  }
  return counts;
}

void check_language(std::string_view target_name) {
  for (const std::string &path : programs_in("tests/language"))
    check_each_pipeline(path, target_name);
}

}  // namespace

TEST_CASE("a type parameter comes from the arguments") {
  CHECK(result_of(R"(
      type wide = i16;
      fn twice<T>(v: T) -> T { return T.sat(2 * v); }
      fn most<T>(v: T, w: T) -> T { return T.max; }
      pipeline p(a: i32[H, W], out r: f64[6]) {
        r[0] = twice(u8(200)); r[1] = twice(wide(200)); r[2] = twice(0.75);
        r[3] = most(1, u8(1)); r[4] = most(u8(1), wide(1)); r[5] = f16.min + extent(a, 1);
      })") == Values{255, 400, 1.5, 255, 32767, -65501});
}

TEST_CASE("the new words stay legal names") {
  CHECK(result_of(R"(
      fn extent(v: i32) -> i32 { return -v; }
      pipeline p(a: i32[H, W], out append: i32[2]) {
        let _ = 2;
        var type = extent(_);
        type *= 3;
        append[i] = type;
        append min= -7;
      })") == Values{-7, -7});
}

TEST_CASE("-D replaces a type or a constant") {
  const TemporaryFolder folder;
  write_files(
      {{folder / "p.pipe", "type real = f64; const n = 2; pipeline p(out r: real[n]) { r = 1; }"}});
  const auto compile = [&](const std::string &first, const std::string &second) {
    return sluice({"compile", folder / "p.pipe", "--target", "c", "-o", folder / ".", "-D", first,
                   "-D", second});
  };
  REQUIRE(compile("real=f32", "n=3 * 4").status == 0);
  CHECK(has(read_file(folder / "p.h"), "f32[12]"));
  CHECK(has(compile("reel=f32", "n=1").errors, "did you mean 'real'"));
  CHECK(has(compile("real=f32", "n=m").errors, "-D:1:11: error: unknown name 'm'"));
}

TEST_CASE("a parameter with no shape reads through its argument's border") {
  const std::string shift =
      "pipeline left(a: i32[.., ..], out b: i32[.., ..]) { b[y, x] = a[y, x + 1]; }\n";
  CHECK(
      result_of(shift +
                "pipeline p(a: i32[H, W] border wrap, out r: i32[H, W]) { r = left(left(a)); }") ==
      Values{3, 1, 2, 6, 4, 5});
  CHECK(result_of(
            shift +
            "pipeline p(a: i32[H, W] border clamp, out r: i32[H, W]) { left(a[.., 0..2], r); }") ==
        Values{2, 2, 2, 5, 5, 5});
}

TEST_CASE("a function's statements run in order") {
  CHECK(result_of(R"(
      fn find(a: i32[H, W], wanted: i32) -> (i32, i32) {
        for y in reverse 0..H { for x in 0..W { if a[y, x] % 3 == wanted { return (y, x); } } }
        return (-1, -1);
      }
      fn spill(n: i32) -> i32 {
        var w: i32[3];
        var end = n;
        for i in 0..end { w[i] += i + 1; end = 0; }
        w[i] = w[i - 1];
        return 100 * w[0] + 10 * w[1] + w[2] + w[n];
      }
      pipeline p(a: i32[H, W], out r: i32[5]) {
        (r[0], r[1]) = find(a, 2); (r[2], r[3]) = find(a, 7); r[4] = spill(a[1, 2]);
      })") == Values{1, 1, -1, -1, 12});
}

TEST_CASE("a search over several ranges gives the first best point") {
  CHECK(result_of(R"(
      pipeline p(a: i32[H, W], out r: i32[6]) {
        (r[0], r[1]) = argmin(y in 0..H, x in 0..W: absdiff(2 * a[y, x], 7));
        (r[2], r[3]) = argmin(y in 0..H, x in 0..y: i32.max);
        (r[4], r[5]) = argmax(y in 5..H, x in 1..W: a[y, x]);
      })") == Values{0, 2, 1, 0, 5, 1});
}

TEST_CASE("a swap leaves each border with its name") {
  CHECK(result_of(R"(
      pipeline p(a: i32[N], out r: i32[N]) {
        var u: i32[N] border wrap = a;
        var v: i32[N] border constant(0) = 10;
        (u, v) = (v, u);
        r[i] = u[i + 1] + v[i + 1];
      })",
                  {3}) == Values{12, 13, 10});
}

TEST_CASE("append keeps the order, and counts what it drops") {
  CHECK(result_of(R"(
      pipeline p(a: i32[H, W], out r: i32[5, 2]) {
        var count = 1;
        append r[count] = (y, x) for y in 0..H, x in 0..W if a[y, x] % 31 == 0;
        r[0, 0] = count;
      })",
                  {4, 70}) == Values{10, 0, 0, 30, 0, 61, 1, 22, 1, 53});
  CHECK(result_of(R"(
      pipeline p(a: i32[N], out r: i32[4]) {
        var count: i32;
        append r[count] = a[i] for i in 0..N if a[i] % 3000 == 0;
      })",
                  {9500}) == Values{3000, 6000, 9000, 0});
}

TEST_CASE("append has no loop over its points on one thread") {
  for (const char *name : {"c", "cuda", "opencl"}) {
    const Json plan = plan_in("lists", "bright_points", name);
    for (const Json &kernel : plan["kernels"]) {
      // That one goes down the rows' totals.
      if (!has(kernel["name"].get<std::string>(), "_above"))
        CHECK_FALSE(has(kernel["loops"].get<std::string>(), "on one"));
    }
  }
}

TEST_CASE("a swap copies nothing in a loop") {
  for (const Target &each : targets) {
    for (const char *pipeline : {"wave", "inner_wave", "turns"}) {
      const Json plan = plan_in("tuples", pipeline, each.name);
      CHECK_MESSAGE(plan["copies"].empty(), each.name, pipeline);
      CHECK_MESSAGE(plan["kernels"].size() == 1, each.name, pipeline);
    }
  }
}

TEST_CASE("a call has the plan of the same code written by hand") {
  const std::vector<std::pair<std::string, std::string>> pairs{
      {R"(pipeline soften<T>(a: T[.., ..], const n: i32, out b: T[.., ..]) {
            let once[y, x] = T((a[y - 1, x] + a[y, x + 1] + a[y + 1, x - 1]) / 3);
            if n == 1 { b = once; } else { b = soften(once, n - 1); }
          }
          pipeline p(a: u8[H, W] border clamp, out b: u8[H, W]) { b = soften(a, 3); })",
       R"(pipeline p(a: u8[H, W] border clamp, out b: u8[H, W]) {
            let s[y, x] = u8((a[y - 1, x] + a[y, x + 1] + a[y + 1, x - 1]) / 3);
            let t[y, x] = u8((s[y - 1, x] + s[y, x + 1] + s[y + 1, x - 1]) / 3);
            b[y, x] = u8((t[y - 1, x] + t[y, x + 1] + t[y + 1, x - 1]) / 3);
          })"},
      {R"(pipeline edge(a: i16[H, W] border mirror, out b: i16[H, W]) { b[y, x] = i16(a[y, x - 1] - a[y + 1, x]); }
          pipeline p(a: i16[H, W], out b: i16[H, W]) { b = edge(edge(a)); })",
       R"(pipeline p(a: i16[H, W] border mirror, out b: i16[H, W]) {
            let s[y: H, x: W] border mirror = i16(a[y, x - 1] - a[y + 1, x]);
            b[y, x] = i16(s[y, x - 1] - s[y + 1, x]);
          })"},
      {R"(fn rise(a: f32[.., ..], y: i32, x: i32) -> f32 { let up = y - 1; return a[y + 1, x] - a[up, x]; }
          pipeline p(a: f32[H, W] border wrap, out b: f32[H, W]) { b[y, x] = rise(a, y, x - 1) * rise(a, y, x + 1); })",
       R"(pipeline p(a: f32[H, W] border wrap, out b: f32[H, W]) {
            b[y, x] = (a[y + 1, x - 1] - a[y - 1, x - 1]) * (a[y + 1, x + 1] - a[y - 1, x + 1]);
          })"}};
  for (const auto &[called, by_hand] : pairs) {
    for (const Target &each : targets)
      CHECK_MESSAGE(counts_of(called, each.name) == counts_of(by_hand, each.name), each.name,
                    called);
  }
}

TEST_CASE("only the part of a result that is read is computed") {
  for (const Target &each : targets) {
    for (const char *pipeline : {"window", "second_window"}) {
      const Compilation compilation(read_source(project_file("tests/language/generics.pipe")),
                                    {pipeline});
      const Module module = compilation.lower(each);
      const PlannedPipeline &own = module.pipelines.back();
      EntryValues known;
      for (const Size &size : own.pipeline.sizes)
        known[size.var] = {size.var->name[0] == 'R' ? 32 : 4000};
      known[own.pipeline.parameters[1].scalar] = {1};
      const Json plan = report_plan(module.program, module.pipelines.back(), each, known);
      for (const Json &kernel : plan["kernels"])
        CHECK_MESSAGE(kernel["estimated_bytes_written"] < 4000, each.name, pipeline);
    }
  }
}

TEST_CASE("a callee's schedule applies, unless it cannot or the caller's differs") {
  const std::string callee = R"(
      pipeline blur<T>(a: T[.., ..], out b: T[.., ..]) {
        let rows[y, x] = a[y, x - 1] + a[y, x + 1];
        b[y, x] = T(rows[y - 1, x] + rows[y + 1, x]);
      }
      schedule blur { materialize rows; tile b (y: 16, x: 256); }
      pipeline p(src: u8[H, W] border clamp, out dst: u8[H, W]) { dst = blur(src); }
      pipeline q(src: u8[H, W] border clamp, out dst: u8[H, W]) {
        let soft = blur(src);
        dst[y, x] = soft[y, x * src[y, x] * 1000000];
      })";
  const auto plan = [&](const std::string &more, const std::string &pipeline) {
    return plan_of(Compilation({"test.pipe", callee + more}, {pipeline}), "c");
  };
  const Json inherited = plan("", "p");
  CHECK(placement_of(inherited, "rows") == "written");
  CHECK(kernel_of(inherited, "dst")["tile"] == Json{16, 256});
  CHECK_FALSE(inherited.contains("dropped_schedule_lines"));

  const Json overridden = plan("schedule p { inline rows; }", "p");
  CHECK(placement_of(overridden, "rows") == "inlined");
  CHECK(kernel_of(overridden, "dst")["tile"] == Json{16, 256});
  CHECK(has(report_as_text(overridden), "materialize rows (line 6): it contradicts `inline rows`"));

  CHECK(has(report_as_text(plan("", "q")), "materialize rows (line 6): the indices at which"));
}

TEST_CASE("a function with loops is one function in the output, called once for all its results") {
  const Compilation compilation(read_source(project_file("tests/language/functions.pipe")),
                                {"counted", "divided"});
  for (const Target &each : targets) {
    std::string code;
    for (const GeneratedFile &file : Generated(compilation, each.name).files) {
      if (code.empty() && has(file.text, "while (n > 1)")) code = file.text;
    }
    CHECK_MESSAGE(count_matches(code, R"(\bhailstones\()") == 2, each.name);
    CHECK_MESSAGE(count_matches(code, R"(while \(smaller)") == 1, each.name);
  }
}

TEST_CASE("the language's programs match ref on c") { check_language("c"); }

TEST_SUITE("long") {
  TEST_CASE("the language's programs match ref on cuda") { check_language("cuda"); }
  TEST_CASE("the language's programs match ref on opencl") { check_language("opencl"); }
  TEST_CASE("the language's programs match ref on hvx") { check_language("hvx"); }
}

}  // namespace sluice::testing
