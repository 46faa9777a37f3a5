#include "frontend/schedules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "frontend/calls/forward_borders.h"
#include "frontend/entry_values.h"
#include "frontend/scope.h"
#include "ir/sorting.h"
#include "ir/target.h"

namespace sluice {
namespace {

/// Small enough that no index of a tile leaves i32.
constexpr int64_t longest_tile = 1 << 16;

int64_t tile_extent(const ast::Expr &e, FileScope &file) {
  const std::optional<int64_t> extent =
      as_integer(expand(file.program(), Scope(file).position(e, "a tile's extent")));
  if (!extent || *extent < 1 || *extent > longest_tile)
    throw InputError(Code::BadTile, e.span,
                     fmt::format("a tile's extent must be a constant from 1 to {}", longest_tile));
  return *extent;
}

/// Gives each array the number by which a schedule tells it from others of its name.
void number_assignments(Program &program, const Pipeline &pipeline) {
  std::map<std::string, int> counts;
  for (const ArrayId id : definitions_in(pipeline.body)) {
    Array &array = program[id];
    // The zeros that an array starts as are no assignment.
    if (array.base || !equal(array.definition, integer(0, array.type)))
      array.assignment = ++counts[array.name];
  }
}

/// Checks the number, if it is told how many `assignments` there are.
ArrayName array_named(const ast::ScheduledArray &written, std::optional<int> assignments,
                      FileScope &file) {
  const ast::Name &name = written.name;
  if (!written.assignment) return {name.text};
  const int64_t number =
      as_integer(expand(file.program(),
                        Scope(file).position(*written.assignment, "an assignment's number")))
          .value_or(0);
  if (assignments && (number < 1 || number > *assignments))
    throw InputError(Code::UnknownName, written.assignment->span,
                     fmt::format("'{}' has {} assignment{}, counted from 1", name.text,
                                 *assignments, assignments == 1 ? "" : "s"));
  return {name.text, static_cast<int>(number)};
}

/// All but the names of its arrays.
Directive check_line(const ast::ScheduleLine &line, const ast::Schedule &schedule,
                     FileScope &file) {
  Directive directive{.kind = line.kind, .span = line.span};
  for (const ast::Name &target : schedule.targets) directive.targets.push_back(target.text);
  for (const auto &[i, axis] : llvm::enumerate(line.axes)) {
    const auto earlier = std::ranges::find(directive.axes, axis.text, &Directive::Axis::name);
    if (earlier != directive.axes.end())
      throw InputError(
          error_at(Code::DuplicateName, axis.span, fmt::format("'{}' is named twice", axis.text))
              .label(earlier->span, "first named here"));
    directive.axes.push_back(
        {axis.text, axis.span, line.extents.empty() ? 0 : tile_extent(line.extents[i], file)});
    if (!line.mappings.empty()) directive.axes.back().mapping = line.mappings[i];
  }
  return directive;
}

class ScheduleCollector {
 public:
  ScheduleCollector(const Sources &sources, FileScope &file, CheckedPipeline &checked)
      : sources_(sources),
        file_(file),
        program_(file.program()),
        checked_(checked),
        lines_(checked.pipeline.schedule) {}

  void run(size_t first_array) {
    std::vector<ArrayName> named;
    for (const ast::Schedule *schedule :
         schedules_of(checked_.pipeline.name, checked_.pipeline.span)) {
      for (const ast::ScheduleLine &line : schedule->lines) {
        file_.faults().attempt([&] {
          named.push_back(array_named(line.array, std::nullopt, file_));
          if (line.kernel) named.push_back(array_named(*line.kernel, std::nullopt, file_));
        });
      }
    }
    // Copies are numbered too, so that no number depends on which of them stay.
    number_assignments(program_, checked_.pipeline);
    forwarded_ = forward_borders(program_, checked_.pipeline, named);
    add_lines({.first = first_array, .end = program_.arrays.size()}, checked_.pipeline.name,
              checked_.pipeline.span);
    // The nearer caller has the first say.
    sort_by(checked_.inlined, [](const InlinedCall &call) { return call.depth; });
    for (const InlinedCall &call : checked_.inlined)
      add_lines(call, call.callee->name.text, call.callee->name.span);
  }

 private:
  std::vector<const ast::Schedule *> schedules_of(const std::string &name, const Span &definition) {
    std::vector<const ast::Schedule *> found;
    for (const ast::File &file : sources_.files) {
      for (const ast::Schedule &schedule : file.schedules) {
        const auto *pipeline = schedule.pipeline.text == name
                                   ? std::get_if<PipelineSymbol>(file_.find(schedule.pipeline))
                                   : nullptr;
        if (pipeline != nullptr && pipeline->source->name.span.file == definition.file)
          found.push_back(&schedule);
      }
    }
    return found;
  }

  void add_lines(const InlinedCall &call, const std::string &pipeline, const Span &definition) {
    for (const ast::Schedule *schedule : schedules_of(pipeline, definition)) {
      const size_t block = blocks_.try_emplace(schedule, blocks_.size()).first->second;
      for (const ast::ScheduleLine &line : schedule->lines) {
        file_.faults().attempt([&] {
          Directive directive = check_line(line, *schedule, file_);
          directive.block = block;
          directive.call_depth = call.depth;
          const std::vector<ArrayName> arrays = names_in(call, line.array, pipeline);
          const std::vector<ArrayName> kernels =
              line.kernel ? names_in(call, *line.kernel, pipeline) : std::vector<ArrayName>(1);
          for (const ArrayName &array : kernels.empty() ? std::vector<ArrayName>() : arrays) {
            directive.array = array;
            directive.kernel = kernels.back();
            add(directive);
          }
        });
      }
    }
  }

  void add(const Directive &line) {
    const auto is_same = [&](const Directive &known) {
      return known.targets == line.targets && to_string(known) == to_string(line);
    };
    if (line.call_depth == 0 || std::ranges::none_of(lines_, is_same)) lines_.push_back(line);
  }

  /// What the pipeline as a whole calls the arrays that a line of `call` names.
  std::vector<ArrayName> names_in(const InlinedCall &call, const ast::ScheduledArray &written,
                                  const std::string &pipeline) {
    const ast::Name &name = written.name;
    const auto parameter = call.parameters.find(name.text);
    const std::string own =
        parameter != call.parameters.end() ? program_[parameter->second].name : name.text;
    std::vector<std::string> known;
    std::vector<ArrayId> assigned;
    for (size_t i = call.first; i < call.end; i++) {
      const Array &array = program_.arrays[i];
      known.push_back(array.name);
      if (array.name == own && array.assignment > 0) assigned.push_back(static_cast<ArrayId>(i));
    }
    llvm::append_range(known, llvm::make_first_range(call.parameters));
    if (!may_be_scheduled(name.text, known)) {
      if (may_be_scheduled(name.text, checked_.skipped_names)) return {};
      throw InputError(error_at(Code::UnknownName, name.span,
                                fmt::format("'{}' has no array '{}'", pipeline, name.text))
                           .suggest(name.text, known));
    }
    const ArrayName found = array_named(written, static_cast<int>(assigned.size()), file_);
    if (call.depth == 0) return {found};
    if (found.assignment > 0) assigned = {assigned[static_cast<size_t>(found.assignment - 1)]};
    if (assigned.empty() && parameter != call.parameters.end()) assigned = {parameter->second};
    std::vector<ArrayName> names;
    for (const ArrayId id : assigned) {
      const Array &array = program_[forwarded_.contains(id) ? forwarded_[id] : id];
      names.push_back({array.name, array.assignment});
    }
    return names.empty() ? std::vector{found} : names;
  }

  const Sources &sources_;
  FileScope &file_;
  Program &program_;
  CheckedPipeline &checked_;
  Schedule &lines_;
  std::map<ArrayId, ArrayId> forwarded_;
  std::map<const ast::Schedule *, size_t> blocks_;
};

}  // namespace

void check_schedule_head(const ast::Schedule &schedule, FileScope &file) {
  const ast::Name &name = schedule.pipeline;
  if (std::get_if<PipelineSymbol>(file.find(name)) == nullptr && !file.is_faulty(name))
    file.faults().add(
        error_at(Code::UnknownName, name.span, fmt::format("unknown pipeline '{}'", name.text))
            .suggest(name.text, file.pipeline_names()));
  const std::vector<std::string> known{"c", "cuda", "hvx", "opencl"};
  for (const ast::Name &target : schedule.targets) {
    if (target_named(target.text) == nullptr)
      file.faults().add(error_at(Code::UnknownTarget, target.span,
                                 fmt::format("unknown target '{}'; the targets are {}", target.text,
                                             fmt::join(known, ", ")))
                            .suggest(target.text, known));
  }
}

void add_schedules(const Sources &sources, FileScope &file, size_t first_array,
                   CheckedPipeline &checked) {
  ScheduleCollector(sources, file, checked).run(first_array);
}

}  // namespace sluice
