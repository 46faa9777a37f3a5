#include "frontend/calls/forward_borders.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/plan.h"

namespace sluice {
namespace {

/// How the arrays of a pipeline are used.
struct Uses {
  Uses(const Program &program, const Body &body) {
    for_each_instruction(body, [&](const Instruction &instruction) {
      if (instruction.as<Define>() != nullptr) return;
      const std::set<ArrayId> read = effects_of(program, {}, instruction).reads;
      in_memory.insert(read.begin(), read.end());
      if (instruction.as<Carry>() == nullptr) read_elsewhere.insert(read.begin(), read.end());
    });
    const std::vector<ArrayId> definitions = definitions_in(body);
    for (const ArrayId id : llvm::reverse(definitions)) {
      const Array &reader = program[id];
      if (reader.base) in_memory.insert(*reader.base);
      // Inlining takes a stage's reads to wherever it is read itself.
      const bool moves = reader.borders.empty() && read_elsewhere.contains(id);
      for_each_node(reader.definition, [&](const Expr &e) {
        if (is_read(e) && (moves || !equal(reader.shape, program[e->array].shape) ||
                           !equal(e->args, values_of(reader.indices))))
          read_elsewhere.insert(e->array);
      });
    }
  }

  /// Those that are carried, updated, or given to the host.
  std::set<ArrayId> in_memory;
  /// Those with a read that a border could change.
  std::set<ArrayId> read_elsewhere;
};

}  // namespace

std::map<ArrayId, ArrayId> forward_borders(Program &program, Pipeline &pipeline,
                                           const std::vector<ArrayName> &kept) {
  Uses uses(program, pipeline.body);
  std::map<ArrayId, ArrayId> forwarded;
  for (const ArrayId id : definitions_in(pipeline.body)) {
    const Array &copy = program[id];
    const std::optional<ArrayId> copied = copied_array(program, copy);
    const auto means_copy = [&](const ArrayName &name) {
      return name.names(copy) &&
             (name.assignment > 0 ||
              std::ranges::count(pipeline.parameters, name.text, &Parameter::name) == 0);
    };
    if (!copied || copy.borders.empty() || uses.in_memory.contains(id) ||
        std::ranges::any_of(kept, means_copy))
      continue;
    const ArrayId original = forwarded.contains(*copied) ? forwarded[*copied] : *copied;
    Array &source = program[original];
    // A merge may have other contents by the time that the copy is read.
    const bool may_change =
        !uses.read_elsewhere.contains(original) &&
        (source.kind == Array::Kind::Input || source.kind == Array::Kind::Stage);
    if (source.kind == Array::Kind::Merge || (source.borders != copy.borders && !may_change))
      continue;
    source.borders = copy.borders;
    if (uses.read_elsewhere.contains(id)) uses.read_elsewhere.insert(original);
    forwarded[id] = original;
  }
  if (forwarded.empty()) return forwarded;
  for_each_body(pipeline.body, [&](Body &body) {
    for (size_t i = body.size(); i-- > 0;) {
      if (body[i].as<Define>() != nullptr && forwarded.contains(body[i].as<Define>()->array))
        erase_instruction(body, i);
    }
  });
  rewrite_body(program, pipeline.body, [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      return is_read(e) && forwarded.contains(e->array) ? with_array(e, forwarded[e->array]) : e;
    });
  });
  return forwarded;
}

}  // namespace sluice
