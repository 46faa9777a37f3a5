// explain's page, and the lifetimes that it is drawn from.
#include <llvm/ADT/StringExtras.h>

#include <nlohmann/json.hpp>

#include "emit/report/listing.h"
#include "frontend/frontend.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

using Json = nlohmann::json;

std::string explain(const std::string &path, std::string_view target_name,
                    const std::string &format, const Command &more = {}) {
  const Outcome outcome = sluice(
      Command{"explain", path, "--target", std::string(target_name), "--format", format} + more);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  return outcome.output;
}

std::string example_file(const std::string &name) {
  return project_file("examples/" + name + ".pipe");
}

Listing listing_of(const Compilation &compilation, std::string_view target_name) {
  const Target &chosen = target(target_name);
  return list_code(compilation.lower(chosen), chosen, compilation.emit_options());
}

/// The source of the first generated line that has `part`.
std::string source_of(const Listing &listing, std::string_view part) {
  for (const ListedFile &file : listing.generated) {
    for (const ListedLine &line : file.lines) {
      if (!has(line.text, part)) continue;
      std::string text;
      for (const SourceLine &source : line.sources)
        text += listing.sources.at(source.file).lines.at(source.number - 1).text + "\n";
      return text;
    }
  }
  FAIL("no generated line has ", std::string(part));
  return "";
}

/// The part of `text` after the first `start`, up to the next `end`.
std::string between(llvm::StringRef text, llvm::StringRef start, llvm::StringRef end) {
  return text.split(start).second.split(end).first.str();
}

}  // namespace

TEST_CASE("the report lists the very files that compile writes") {
  for (const char *name :
       {"examples/converge", "examples/field", "examples/half_chain", "tests/programs/names"}) {
    const Compilation compilation(read_source(project_file(name + std::string(".pipe"))));
    for (const Target &each : targets) {
      INFO(std::string(name), " on ", each.name);
      const Generated plain(compilation, each.name);
      const Listing listing = list_code(plain.module, each, plain.options);
      CHECK(listing.generated.size() == (each.name == "opencl" ? 3 : 2));
      for (const ListedFile &file : listing.generated) {
        std::string text;
        for (const ListedLine &line : file.lines) {
          text += line.text + "\n";
          if (!line.kernel.empty()) CHECK_MESSAGE(!line.sources.empty(), line.text);
        }
        const auto written = std::ranges::find(plain.files, file.name, &GeneratedFile::name);
        REQUIRE(written != plain.files.end());
        CHECK(text == written->text);
      }
    }
  }
}

TEST_CASE("the report links each stage to the lines that compute it") {
  const Compilation harris = example("harris");
  for (const Target &each : targets) {
    INFO(each.name);
    const Listing listing = listing_of(harris, each.name);
    std::set<size_t> computed;
    for (const ListedLine &line : listing.generated[0].lines) {
      for (const SourceLine &source : line.sources) {
        if (!line.is_support && !line.kernel.empty()) computed.insert(source.number);
      }
    }
    for (size_t number = 3; number <= 12; number++)
      CHECK_MESSAGE(computed.contains(number), number);
    CHECK(source_of(listing, "float trace =") == "  let trace[y, x] = xx[y, x] + yy[y, x];\n");
    CHECK(has(source_of(listing, "0.587f"), "let gray"));
    CHECK(has(source_of(listing, "must have the shape"), "pipeline harris"));
  }
  // Instructions have no spans.
  const Listing blur = listing_of(example("blur"), "hvx");
  CHECK(has(source_of(blur, "vtmpy"), "let rows"));
  CHECK_FALSE(has(source_of(blur, "vtmpy"), "dst[y, x] ="));
}

TEST_CASE("the report links host code and imports") {
  const Listing converge = listing_of(example("converge"), "opencl");
  CHECK(source_of(converge, "for (;;)") == "  do {\n");
  CHECK(has(source_of(converge, "settled("), "while !settled"));
  CHECK(has(source_of(converge, "sl_need_on_device(sl_whole(mask))"), "in mask"));
  REQUIRE(converge.sources.size() == 2);
  CHECK(converge.sources[1].name.ends_with("converge.h"));
  CHECK(has(source_of(listing_of(example("field"), "cuda"), "0.5 * (a + b)"), "midpoint(p.data"));
}

TEST_CASE("the report counts lines with any line ends") {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const std::vector<std::string> lines{"pipeline p(in a: f32[N], out b: f32[N]) {", "",
                                         "  b[i] = a[i] *", "      2.5;", "}"};
    CHECK(source_of(listing_of(compile_text(llvm::join(lines, end)), "c"), "2.5f") ==
          "  b[i] = a[i] *\n      2.5;\n");
  }
}

TEST_CASE("the report gives lifetimes that hold every use and keep slots apart") {
  const Json chain = Json::parse(explain(example_file("applications/stencil_chain"), "c", "json",
                                         {"--size", "H=10", "--size", "W=20"}))["lifetimes"];
  size_t shared = 0;
  for (size_t i = 0; i < chain["buffers"].size(); i++) {
    const Json &buffer = chain["buffers"][i];
    CHECK(buffer["bytes"] >= 400);
    if (buffer["role"] != "temporary") continue;
    const size_t first = buffer["first"];
    CHECK(buffer["end"] == first + 2);
    CHECK(chain["steps"][first]["writes"] == Json{i});
    CHECK(chain["steps"][first + 1]["reads"] == Json{i});
    for (size_t j = 0; j < i; j++) {
      const Json &other = chain["buffers"][j];
      if (other.value("slot", -1) != buffer["slot"]) continue;
      shared++;
      CHECK((other["end"] <= buffer["first"] || buffer["end"] <= other["first"]));
    }
  }
  CHECK(shared > 0);

  const Json loop = Json::parse(explain(example_file("converge"), "cuda", "json"))["lifetimes"];
  std::string kinds;
  for (const Json &step : loop["steps"]) kinds += step["kind"].get<std::string>() + " ";
  CHECK(kinds == "kernel swap call ");
  CHECK(loop["loops"] == Json::parse(R"([{"first": 0, "end": 3, "line": 6}])"));
  const Json &changes = loop["buffers"][loop["steps"][2]["reads"][0].get<size_t>()];
  CHECK(changes["name"] == "changes");
  CHECK((changes["on_host"] == true && changes["on_device"] == true && !changes.contains("bytes")));
}

TEST_CASE("the report's page has the plan's facts and needs no other file") {
  const std::string page =
      explain(example_file("tone"), "cuda", "html", {"--size", "H=100", "--size", "W=200"});
  const auto section = [&](const std::string &id) {
    return between(page, "<section id=\"" + id + "\">", "</section>");
  };
  const Json report = Json::parse(explain(example_file("tone"), "cuda", "json"));
  REQUIRE(report["kernels"].size() == 2);
  for (const Json &kernel : report["kernels"])
    CHECK(has(section("graph"), kernel["name"].get<std::string>()));
  CHECK(has(section("graph"), "edge memory"));
  CHECK(has(section("transfers"), "20,000"));
  CHECK(has(section("transfers"), report["transfers"].at(0)["reason"].get<std::string>()));
  CHECK(has(section("lifetimes"), "<code>curve</code></th><td>cached"));
  CHECK(has(section("not-fused"), report["not_fused"].at(0)["reason"].get<std::string>()));
  for (const char *outside : {"<link", "<img", " src=", "@import"}) CHECK_FALSE(has(page, outside));
  for (const llvm::StringRef rest : llvm::drop_begin(llvm::split(page, "href=\""))) {
    REQUIRE(rest.starts_with("#"));
    CHECK(has(page, "id=\"" + between(rest, "#", "\"") + "\""));
  }
}

TEST_CASE("the report's links work both ways in Chromium") {
  const TemporaryFolder folder;
  const std::string library = folder / "<i>\"'<!--";
  create_folder(library);
  write_files({{library + "/steps.pipe", "fn twice(v: f32) -> f32 { return v + v; }  // \x01"},
               {folder / "awkward.pipe",
                "use \"steps.pipe\"; pipeline p(in src: f32[H, W], out dst: f32[H, W]) {\n"
                "  /// </script><!-- <i title=\"a'b\">&amp;\n"
                "  dst[y, x] = twice(src[y, x]);\n}\n"}});
  write_files(
      {{folder / "awkward.html", explain(folder / "awkward.pipe", "c", "html", {"-I", library})},
       {folder / "laplacian.html", explain(example_file("applications/laplacian"), "cuda", "html")},
       {folder / "drive.html", read_file(project_file("tests/report/drive.html"))}});
  // Chromium's sandbox refuses to run as root, as tests in a container do.
  const Outcome browser = run_program(
      {find_tool("chromium", "chromium"), "--headless", "--no-sandbox", "--disable-gpu",
       "--disable-dev-shm-usage", "--disable-background-networking", "--disable-component-update",
       "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files",
       "--user-data-dir=" + folder / "profile", "--virtual-time-budget=60000", "--dump-dom",
       "file://" + folder / "drive.html"});
  REQUIRE_MESSAGE(browser.status == 0, browser.errors);
  const std::string log = between(browser.output, "<pre id=\"log\">", "</pre>");
  CHECK_MESSAGE((has(log, "ok: finished") && !has(log, "FAILED")), log);
}

}  // namespace sluice::testing
