#include "driver/lsp/facts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/print.h"

namespace sluice::lsp {
namespace {

std::string described_range(Type type, const Range &range) {
  if (type == Type::Bool) return "";
  if (range.lo == 0 && range.hi == 0 && !range.may_be_nan) return ", all 0";
  if (is_integer(type))
    return fmt::format(", from {} to {}", to_string(static_cast<Int128>(range.lo)),
                       to_string(static_cast<Int128>(range.hi)));
  if (std::isinf(range.lo) && std::isinf(range.hi)) return ", of any value";
  return fmt::format(", from {:.6g} to {:.6g}{}", static_cast<double>(range.lo),
                     static_cast<double>(range.hi), range.may_be_nan ? ", or NaN" : "");
}

std::string described_type(const Array &array) {
  const std::vector<std::string> open(array.rank(), "..");
  return fmt::format("`{}{}`{}", name_of(array.type),
                     array.rank() == 0      ? ""
                     : array.is_shapeless() ? fmt::format("[{}]", fmt::join(open, ", "))
                                            : describe_shape(array.shape),
                     described_range(array.type, array.range));
}

/// Whether both come from one call at that depth, and from the same calls around it.
bool share_call(const Instruction &a, const Instruction &b, size_t depth) {
  return b.calls.size() > depth &&
         std::equal(a.calls.begin(), a.calls.begin() + static_cast<ptrdiff_t>(depth) + 1,
                    b.calls.begin(), [](const Span &one, const Span &other) {
                      return one.file == other.file && one.begin == other.begin;
                    });
}

std::string why_unplaced(const Program &program, const Array &array) {
  if (array.rank() == 0) return "the host computes it, or it is a part of what reads it";
  if (const std::optional<ArrayId> from = copied_array(program, array))
    return fmt::format("no kernel computes it: it has the elements of `{}`", program[*from].name);
  if (array.kind == Array::Kind::Stage && array.definition->op == Op::Constant)
    return "no kernel computes it: it is a fill, or a constant in what reads it";
  return "no kernel computes it by itself; `sluice explain` shows the work that took its place";
}

}  // namespace

Facts::Entry *Facts::add(const Pipeline &pipeline, const Array &array, const Span &place,
                         bool is_read) {
  if (place.file != &file_) return nullptr;
  Entry &entry = entries_[{place.begin, array.name}];
  // A float with no width of its own has a form of each, and one may go unread.
  if (!is_read && !entry.types.empty()) return &entry;
  if (is_read && !std::exchange(entry.is_read, true)) entry.types.clear();
  entry.types.insert(described_type(array));
  by_identity_.emplace(Identity{pipeline.name, array.name, array.span.file, array.span.begin},
                       &entry);
  return &entry;
}

void Facts::add_pipeline(const Program &program, const Pipeline &pipeline) {
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.has_array() && parameter.is_input)
      add(pipeline, program[parameter.array], parameter.span, true);
  }
  std::vector<const Instruction *> instructions;
  for_each_instruction(pipeline.body,
                       [&](const Instruction &each) { instructions.push_back(&each); });
  std::map<ArrayId, std::vector<const Instruction *>> readers;
  for (const Instruction *instruction : llvm::reverse(instructions)) {
    const auto *define = instruction->as<Define>();
    const bool is_read = define == nullptr || readers.contains(define->array);
    for (const ArrayId source : effects_of(program, {}, *instruction).reads) {
      if (is_read) readers[source].push_back(instruction);
    }
    if (define == nullptr) continue;
    const Array &array = program[define->array];
    if (!is_read && array.assignment == 0) continue;
    // What a call leaves for its caller is defined at the call too.
    std::vector<Span> places{array.span};
    for (size_t depth = 0; is_read && depth < instruction->calls.size(); depth++) {
      if (!std::ranges::all_of(readers[define->array], [&](const Instruction *reader) {
            return share_call(*instruction, *reader, depth);
          }))
        places.push_back(instruction->calls[depth]);
    }
    for (const Span &place : places) {
      if (Entry *entry = add(pipeline, array, place, is_read))
        entry->why_unplaced = why_unplaced(program, array);
    }
  }
}

void Facts::add_types(const Analysed &analysed) {
  // Only the program as written knows which call each stage comes from.
  Program program = analysed.written;
  for (const auto &[array, narrowed] : llvm::zip(program.arrays, analysed.program.arrays))
    array.range = narrowed.range;
  for (const Pipeline &pipeline : program.pipelines) add_pipeline(program, pipeline);
  // A copy that only gave a border has left the pipeline's body.
  for (Array copy : program.arrays) {
    const std::optional<ArrayId> from =
        copy.span.file == &file_ ? copied_array(program, copy) : std::nullopt;
    if (!from || program[*from].name == copy.name ||
        entries_.contains({copy.span.begin, copy.name}))
      continue;
    copy.range = program[*from].range;
    entries_[{copy.span.begin, copy.name}] = {
        {described_type(copy)}, {}, why_unplaced(program, copy), true};
  }
}

void Facts::add_places(const Module &module, const Target &target) {
  constexpr std::array kinds{"inlined in", "staged in", "written by"};
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Group &group : lowered.plan.groups) {
      for (const Placement &placement : group.placements) {
        const Array &array = module.program[placement.array];
        const Identity identity{lowered.pipeline.name, array.name, array.span.file,
                                array.span.begin};
        for (const auto &[same, entry] : llvm::make_range(by_identity_.equal_range(identity)))
          entry->places.insert(fmt::format(
              "On `{}`, it is {} the kernel `{}`{}: {}.", target.name,
              kinds.at(static_cast<size_t>(placement.kind)), group.name,
              target.is_gpu && group.is_on_host ? ", on the host" : "", placement.reason));
      }
    }
  }
  for (auto &[key, entry] : entries_) {
    if (entry.places.empty() && entry.is_read && !entry.why_unplaced.empty())
      entry.places.insert(fmt::format("On `{}`, {}.", target.name, entry.why_unplaced));
  }
}

Json Facts::json() const {
  Json facts = Json::array();
  for (const auto &[key, entry] : entries_) {
    std::string text = fmt::format("{}.", fmt::join(entry.types, "; or "));
    if (!entry.is_read) text += "\n\nNo output depends on it, so it is not computed.";
    for (const std::string &place : entry.places) text += "\n\n" + place;
    facts.push_back({{"offset", key.first}, {"name", key.second}, {"text", text}});
  }
  return facts;
}

}  // namespace sluice::lsp
