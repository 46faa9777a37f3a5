#include "passes/plan/schedule/schedule_lines.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/diagnostics/diagnostic.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;

/// For two lines of one kind.
bool differ(const Directive &a, const Directive &b) {
  if (a.kind == Kind::Materialize) return a.array == b.array && a.kernel != b.kernel;
  if (a.kind == Kind::Stage || a.kind == Kind::March || a.kind == Kind::Ring)
    return a.kernel == b.kernel && !a.axes.empty() && !b.axes.empty() &&
           a.axes[0].name != b.axes[0].name;
  const Directive::Axis *last = nullptr;
  for (const Directive::Axis &axis : a.axes) {
    const Directive::Axis *other = b.axis(axis.name);
    if (other == nullptr) continue;
    if (other->extent != axis.extent || other->mapping != axis.mapping ||
        (a.kind == Kind::Reorder && last != nullptr && other < last))
      return true;
    last = other;
  }
  return false;
}

void add_variables(const Array &array, std::set<std::string> &names) {
  for (const Var &index : array.indices) names.insert(index->name);
  if (!array.definition) return;
  for_each_node(array.definition, [&](const Expr &e) {
    if (!is_reduce(e)) return;
    for (const Var &var : e->vars) names.insert(var->name);
  });
}

}  // namespace

bool contradicts(const Directive &a, const Directive &b) {
  if (a.kind == b.kind) return a.array.overlaps(b.array) && differ(a, b);
  const auto either_is = [&](Kind kind) {
    return (a.kind == kind && (kind == Kind::Fuse || a.kernel.text.empty())) ||
           (b.kind == kind && (kind == Kind::Fuse || b.kernel.text.empty()));
  };
  const bool is_stored = either_is(Kind::Materialize) || either_is(Kind::Host);
  const bool is_kept = either_is(Kind::Stage) || either_is(Kind::Ring) || either_is(Kind::Tile);
  // A callee's line names one assignment, where its caller may name them all.
  const bool is_same_array =
      a.call_depth == b.call_depth ? a.array == b.array : a.array.overlaps(b.array);
  if (is_same_array && a.call_depth != b.call_depth && is_stored &&
      (either_is(Kind::Stage) || either_is(Kind::Ring)))
    return true;
  return is_same_array && ((either_is(Kind::Inline) && (is_stored || is_kept)) ||
                           (either_is(Kind::Fuse) && is_stored));
}

Schedule lines_for(const Schedule &all, const Target &target, std::vector<DroppedLine> &dropped) {
  Schedule own;
  std::ranges::copy_if(all, std::back_inserter(own), [&](const Directive &line) {
    return (line.targets.empty() || llvm::is_contained(line.targets, target.name)) &&
           (line.kind != Kind::Host || target.is_gpu);
  });
  Schedule lines;
  for (const Directive &line : own) {
    const auto overrides = [&](const Directive &other) {
      return !other.targets.empty() && other.call_depth == line.call_depth &&
             contradicts(other, line);
    };
    if (line.targets.empty() && std::ranges::any_of(own, overrides)) continue;
    const auto other = std::ranges::find_if(
        lines, [&](const Directive &known) { return contradicts(known, line); });
    if (other == lines.end()) {
      lines.push_back(line);
      continue;
    }
    const std::string reason =
        fmt::format("it contradicts `{}` on line {}", other->span.text(), other->span.line());
    if (line.call_depth == 0) throw line.refusal(reason);
    dropped.push_back({line, reason});
  }
  return lines;
}

void check_names(const Program &written, const Pipeline &source, const Program &program,
                 const Plan &plan, const Directive &line) {
  const bool is_read = line.kind == Kind::Stage || line.kind == Kind::Ring;
  for (const ArrayName &name : {line.array, line.kernel}) {
    if (!name.text.empty() && std::ranges::count(program.arrays, name.text, &Array::name) == 0)
      throw InputError(
          Code::UnknownName, line.span,
          fmt::format("'{}' has no array '{}' on this target", source.name, name.text));
  }
  std::set<std::string> names;
  bool is_computed = false;
  for_each_instruction(source.body, [&](const Instruction &instruction) {
    const auto *loop = instruction.as<Loop>();
    if (loop != nullptr && loop->counter &&
        std::ranges::any_of(definitions_in(loop->body),
                            [&](ArrayId id) { return line.array.names(written[id]); }))
      names.insert(loop->counter->name);
    const auto *define = instruction.as<Define>();
    if (define == nullptr) return;
    is_computed = is_computed || line.array.names(written[define->array]);
    if (is_read || line.array.names(written[define->array]))
      add_variables(written[define->array], names);
  });
  if (!is_computed && !is_read &&
      std::ranges::count(source.parameters, line.array.text, &Parameter::name) != 0)
    throw line.refusal(fmt::format("{} does not compute {}", source.name, line.array.text));
  // The compiler's own stages and axes can be named too.
  for (const Group &group : plan.groups) {
    for (const Placement &placement : group.placements) {
      if (!is_read && !line.array.names(program[placement.array])) continue;
      is_computed = true;
      add_variables(program[placement.array], names);
      for (const Step *step : group.all_steps()) add_variables({.definition = step->value}, names);
      if (placement.kind != Placement::Kind::Written) continue;
      for (const StepAxis &axis : group.output().axes) names.insert(axis.var->name);
    }
  }
  for (const Directive::Axis &axis : line.axes) {
    if (is_computed && !names.contains(axis.name))
      throw InputError(error_at(Code::UnknownName, axis.span,
                                fmt::format("{} has no index or reduction variable '{}'",
                                            is_read ? source.name : line.array.text, axis.name))
                           .suggest(axis.name, {names.begin(), names.end()}));
  }
}

}  // namespace sluice
