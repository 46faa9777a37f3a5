#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/thread.h>

#include <CLI/CLI.hpp>

#include "driver/commands.h"
#include "driver/crash_report.h"
#include "driver/errors.h"
#include "driver/help_examples.h"
#include "emit/namer.h"
#include "frontend/frontend.h"
#include "ir/diagnostics/blame.h"

namespace sluice {
namespace {

/// Passes recurse over expressions, and a long sum is a deep one. Only what is touched is used.
constexpr unsigned stack_bytes = 1U << 30;

std::pair<std::string, std::string> split_assignment(const std::string &flag,
                                                     const std::string &text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0)
    throw UsageError(fmt::format("{} takes NAME=VALUE, not '{}'", flag, text));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", "sluice " SLUICE_VERSION);
    app_.footer(help_examples("sluice"));
    const std::vector<std::string> names{"cuda", "opencl", "hvx", "c"};

    CLI::App *compile =
        add_command("compile", "Write a pipeline's source files for one or more targets",
                    compile_command, names, true);
    compile->add_option("-o", options_.output_folder, "The folder to write to")->required();
    compile->add_flag("--check", options_.checks_only,
                      "Write nothing; fail if a file is missing or out of date");
    compile->add_option("--prefix", options_.prefix, "Goes before each exported name");
    compile->add_option("--style", options_.style_file,
                        "A .clang-format file to lay the output out by");
    compile->add_option("--depfile", options_.depfile, "Write a Makefile rule for the output here");
    compile->add_flag("--fastrpc", options_.writes_fastrpc,
                      "With hvx, also write the IDL and both ends of the remote call");
    compile->add_flag("--fortran", options_.writes_fortran,
                      "Also write a Fortran module that binds the C interface");

    const std::map<std::string, Runtime> runtimes{
        {"copy", Runtime::Copy}, {"external", Runtime::External}, {"none", Runtime::None}};
    compile
        ->add_option_function<std::string>(
            "--runtime",
            [this, runtimes](const std::string &name) { options_.runtime = runtimes.at(name); },
            "Write the runtime too, leave it to `sluice runtime`, or do without it")
        ->check(CLI::IsMember({"copy", "external", "none"}));

    CLI::App *runtime = add_subcommand("runtime", "Write the runtime once, for many pipelines");
    runtime->add_option("-o", options_.output_folder, "The folder to write to")->required();
    runtime->add_option("--target", options_.targets, "Only for these targets")
        ->check(CLI::IsMember(names))
        ->delimiter(',');
    runtime->add_flag("--check", options_.checks_only,
                      "Write nothing; fail if a file is missing or out of date");
    runtime->add_flag("--fastrpc", options_.writes_fastrpc, "Also write FastRPC's part");
    runtime->add_flag("--fortran", options_.writes_fortran, "Also write Fortran's part");

    CLI::App *run = add_command("run", "Build a pipeline and run it on files", run_command,
                                {"ref", "cuda", "opencl", "hvx", "c"}, false);
    add_assignments(*run, "--in", "NAME=FILE for an array, or NAME=VALUE for a scalar",
                    options_.inputs);
    add_assignments(*run, "--out", "NAME=FILE, as .npy, .png, .jpg, .pgm, .ppm, .tif or .bmp",
                    options_.outputs);
    run->add_option("--repeat", options_.repeat, "Call it this many times")
        ->check(CLI::Range(int64_t{1}, int64_t{100'000'000}));
    run->add_option("--stats", options_.stats_file,
                    "Write launches, copies and times here as JSON");

    run->add_flag("--count-accesses", options_.counts_accesses,
                  "Emulate cuda, and add each launch's sectors and bank conflicts to the stats");

    CLI::App *explain = add_command("explain", "Show the kernels and copies, each with its reason",
                                    explain_command, names, false);
    explain
        ->add_option("--format", options_.format, "text, json, dot for Graphviz, html, or schedule")
        ->check(CLI::IsMember({"text", "json", "dot", "html", "schedule"}));

    CLI::App *verify = add_command("verify", "Compare targets with ref on random inputs",
                                   verify_command, names, true);
    CLI::App *tune = add_command("tune", "Measure plans, and print the best as a schedule",
                                 tune_command, names, false);
    tune->add_option("--seconds", options_.search_seconds, "How long to search")
        ->check(CLI::Range(1, 1'000'000))
        ->capture_default_str();
    tune->add_option("--max-plans", options_.max_plans, "Stop after trying this many plans")
        ->check(CLI::Range(1, 1'000'000));
    for (CLI::App *command : {verify, tune}) {
      add_assignments(*command, "--in",
                      "NAME=FILE for an array, or NAME=VALUE; the rest are random",
                      options_.inputs);
      command
          ->add_option("--max-steps", options_.max_steps, "The most operations in one call of ref")
          ->check(CLI::Range(int64_t{1}, int64_t{1} << 60))
          ->capture_default_str();
      command
          ->add_option("--timeout", options_.timeout_seconds,
                       "Stop the generated code after this many seconds")
          ->check(CLI::Range(1, 1'000'000));
    }
    CLI::App *bundle = add_command(
        "bundle", "Write a folder that checks and times a pipeline on a machine with a GPU",
        bundle_command, {"cuda"}, false);
    bundle->add_option("-o", options_.output_folder, "The folder to write to")->required();
    bundle
        ->add_option("--stored-bytes", options_.most_stored_bytes,
                     "Leave out the small calls whose arrays would pass this total")
        ->check(CLI::NonNegativeNumber);

    CLI::App *format = add_subcommand("fmt", "Lay .pipe files out in the usual style");
    format->add_option("files", files_to_format_, "The .pipe files, which are rewritten")
        ->required();
    format->add_flag("--check", options_.checks_only, "Write nothing; fail if a file would change");

    CLI::App *lsp = add_subcommand("lsp", "Serve an editor, as a language server");
    lsp->add_option("--target", options_.targets, "The target that hovers and warnings are for")
        ->check(CLI::IsMember(names))
        ->expected(1)
        ->default_str("c");
    lsp->add_flag("--stdio")->description("Has no effect; some editors add it");
    add_source_options(*lsp);

    CLI::App *library = add_command("python-library", "Build what Python's sluice.load loads",
                                    python_library_command, {"cuda", "opencl", "c"}, false);
    library->add_option("-o", options_.output_file, "The shared library to write")->required();
    library->add_flag("--emulate", options_.emulates, "Build cuda for the emulator");
    library->add_option("--link", options_.link_files, "A C file that defines host calls")
        ->allow_extra_args(false);

    for (CLI::App *command : {run, explain, verify, tune, bundle})
      add_assignments(*command, "--size", "NAME=N, for a size that no input fixes", sizes_);
    add_assignments(*bundle, "--in", "NAME=VALUE, for a scalar or a parameter of an imported type",
                    options_.inputs);
    for (CLI::App *command : {run, verify, tune, bundle}) {
      command->add_option("--seed", options_.seed,
                          "Varies random inputs, and the CUDA emulator's order of threads");
      command->add_option("--link", options_.link_files, "A C file that defines host calls")
          ->allow_extra_args(false);
    }
    for (CLI::App *command : {run, verify, tune})
      command
          ->add_option("--vtcm", options_.vtcm_kib, "Lend hvx code this many KiB of emulated VTCM")
          ->check(CLI::Range(0, 8192));
    for (CLI::App *command : app_.get_subcommands({})) {
      command
          ->add_option("--diagnostics", "How to write errors and warnings; json gives one a line")
          ->type_name("TEXT")
          ->check(CLI::IsMember({"text", "json"}));
      command->add_option("--color", "Whether to colour them; auto does on a terminal")
          ->type_name("TEXT")
          ->check(CLI::IsMember({"auto", "always", "never"}));
    }
  }

  /// It holds even for an error in the rest of the command line.
  [[nodiscard]] Console styled(Console console) const {
    const std::string color = value_given("--color");
    if (value_given("--diagnostics") == "json") {
      console.style = Console::Style::Json;
    } else if (color == "always" || (color != "never" && console.wants_color())) {
      console.style = Console::Style::ColoredText;
    }
    return console;
  }

  int execute(const std::vector<std::string> &arguments, Console console) {
    try {
      app_.parse(std::vector(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success &request) {
      return app_.exit(request, console.out, console.err);
    } catch (const CLI::ParseError &error) {
      throw usage_error(error, arguments);
    }
    if (app_.got_subcommand("fmt")) return fmt_command(files_to_format_, options_.checks_only);
    if (app_.got_subcommand("runtime")) return runtime_command(options_, console);
    if (app_.got_subcommand("lsp")) return lsp_command(options_);
    for (const auto &[name, text] : sizes_) {
      if (llvm::StringRef(text).getAsInteger(10, options_.sizes[name]))
        throw UsageError(fmt::format("--size {} takes a whole number, not '{}'", name, text));
    }
    if (!options_.prefix.empty() && to_identifier(options_.prefix) != options_.prefix)
      throw UsageError("--prefix must be able to start a C name");
    if (options_.writes_fastrpc && std::ranges::count(options_.targets, "hvx") == 0)
      throw UsageError("--fastrpc needs --target hvx");
    if (options_.runtime == Runtime::None && (options_.writes_fastrpc || options_.writes_fortran))
      throw UsageError("--fastrpc and --fortran need the runtime, so not --runtime none");
    if (options_.runtime == Runtime::None && options_.targets.size() > 1)
      throw UsageError(
          "with --runtime none, each target has a header of its own; compile each "
          "into its own folder");
    // verify and tune also run ref, which is built for this machine.
    options_.source.is_for_hexagon =
        command_ != verify_command && command_ != tune_command && options_.targets[0] == "hvx";
    const Compilation compilation(
        read_source(options_.file), options_.pipelines,
        {options_.dumps_ir || !options_.dumped_pass.empty() ? &console.err : nullptr,
         options_.dumped_pass},
        options_.source);
    int status = 0;
    blaming(compilation.as_written().pipelines.back().span,
            [&] { status = command_(compilation, options_, styled(console)); });
    return status;
  }

 private:
  using Action = int (*)(const Compilation &, const Options &, Console);

  [[nodiscard]] std::string value_given(const std::string &flag) const {
    for (const CLI::App *command : app_.get_subcommands()) {
      const CLI::results_t &values = command->get_option(flag)->results();
      if (!values.empty()) return values.back();
    }
    return "";
  }

  /// A misspelt command or flag comes first, since it may be why another seems to be missing.
  [[nodiscard]] UsageError usage_error(const CLI::ParseError &error,
                                       const std::vector<std::string> &arguments) const {
    std::vector<std::string> known;
    if (app_.get_subcommands().empty()) {
      if (arguments.empty() || arguments[0].starts_with('-'))
        return UsageError("a subcommand is required; see 'sluice --help'");
      for (const CLI::App *command : app_.get_subcommands({})) known.push_back(command->get_name());
      return UsageError(fmt::format("unknown command '{}'; the commands are {}", arguments[0],
                                    fmt::join(known, ", ")),
                        closest_name(arguments[0], known));
    }
    const CLI::App &command = *app_.get_subcommands().front();
    for (const CLI::Option *option : command.get_options()) known.push_back(option->get_name());
    for (const std::string &extra : command.remaining()) {
      const std::string flag = extra.substr(0, extra.find('='));
      if (flag.starts_with('-') && flag != "--")
        return UsageError(fmt::format("{} has no option '{}'", command.get_name(), flag),
                          closest_name(flag, known));
    }
    return UsageError(fmt::format("{}; see 'sluice {} --help'", error.what(), command.get_name()));
  }

  CLI::App *add_subcommand(const std::string &name, const std::string &help) {
    return app_.add_subcommand(name, help)->footer(help_examples(name));
  }

  /// One that compiles a file.
  CLI::App *add_command(const std::string &name, const std::string &help, Action action,
                        const std::vector<std::string> &target_names, bool takes_many) {
    CLI::App *command = add_subcommand(name, help)->callback([this, action] { command_ = action; });
    command->add_option("file", options_.file, "The .pipe file")->required();
    CLI::Option *target = command->add_option(
        "--target", options_.targets, takes_many ? "Targets, with commas between" : "The target");
    target->required()->check(CLI::IsMember(target_names))->allow_extra_args(false)->delimiter(',');
    if (!takes_many) target->expected(1);
    CLI::Option *pipeline = command->add_option(
        "--pipeline", options_.pipelines,
        name == "compile" ? "Export only these" : "The pipeline, if not the file's last");
    pipeline->allow_extra_args(false)->delimiter(',');
    if (name != "compile") pipeline->expected(1);
    command->add_flag("--dump-ir", options_.dumps_ir, "Print the IR after each pass");
    command->add_option("--dump-after", options_.dumped_pass, "Print it after this pass alone")
        ->check(CLI::IsMember(pass_names()).description("PASS"));
    add_source_options(*command);
    return command;
  }

  void add_source_options(CLI::App &command) {
    command
        .add_option("-I", options_.source.include_folders,
                    "A folder for `use` and `import` to look in")
        ->allow_extra_args(false);
    command.add_option("-D", options_.source.replacements, "Replace a `const` or a `type`")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    command.add_flag("--strict-fp", options_.source.is_strict,
                     "Give floats the same bits as ref does");
    command
        .add_option("--hexagon", options_.source.hexagon,
                    "The oldest DSP that hvx code is for; from v68, floats are vector code")
        ->check(CLI::IsMember({"v66", "v68", "v69", "v73", "v75", "v79"}));
  }

  static void add_assignments(CLI::App &command, const std::string &flag, const std::string &help,
                              std::map<std::string, std::string> &values) {
    const auto store = [flag, &values](const std::vector<std::string> &texts) {
      for (const std::string &text : texts) {
        const auto [entry, is_new] = values.insert(split_assignment(flag, text));
        if (!is_new) throw UsageError(fmt::format("{} {} is given twice", flag, entry->first));
      }
    };
    command.add_option_function<std::vector<std::string>>(flag, store, help)
        ->type_name("NAME=VALUE");
  }

  CLI::App app_{"Compiles .pipe files to CUDA, OpenCL, Hexagon HVX and C.", "sluice"};
  Options options_;
  std::map<std::string, std::string> sizes_;
  std::vector<std::string> files_to_format_;
  Action command_ = nullptr;
};

int report_failures(const std::vector<std::string> &arguments, Console console) {
  CommandLine command_line;
  const auto fail = [&](int status, const std::vector<Diagnostic> &errors) {
    for (const Diagnostic &error : errors) command_line.styled(console).report(error);
    return status;
  };
  try {
    return command_line.execute(arguments, console);
  } catch (const InputError &error) {
    return fail(1, error.diagnostics());
  } catch (const RunError &error) {
    return fail(1, {{.code = Code::RunFailed, .message = error.what()}});
  } catch (const UsageError &error) {
    return fail(2,
                {{.code = Code::Usage, .message = error.what(), .suggestion = error.suggestion}});
  } catch (const MissingTool &error) {
    return fail(3, {{.code = Code::MissingTool, .message = error.what()}});
  } catch (const LocatedError &error) {
    return fail(1, {error.diagnostic()});
  } catch (const std::bad_alloc &) {
    return fail(1, {{.code = Code::RunFailed, .message = "out of memory"}});
  } catch (const std::exception &error) {
    return fail(1, {{.severity = Diagnostic::Severity::InternalError, .message = error.what()}});
  }
}

}  // namespace

int run_command_line(const std::vector<std::string> &arguments, Console console) {
  int status = 0;
  llvm::thread(std::optional(stack_bytes), [&] {
    const CrashReport last_word;
    status = report_failures(arguments, console);
  }).join();
  return status;
}

}  // namespace sluice
