// `a = b` needs no kernel if b is in memory already: whatever wants a's memory can take b's.
#include "passes/program/passes.h"

namespace sluice {
namespace {

class Forwarder {
 public:
  Forwarder(Program &program, const Pipeline &pipeline) : program_(program) {
    for (const Parameter &parameter : pipeline.parameters) {
      if (parameter.has_array() && !parameter.is_output) read_only_.insert(parameter.array);
    }
  }

  void run(Body &body) {
    Body carries;
    for (Instruction &instruction : std::exchange(body, {})) {
      if (instruction.as<Carry>() != nullptr) {
        carries.push_back(std::move(instruction));
        continue;
      }
      forward_carries(std::exchange(carries, {}), body);
      forward_operands(body.emplace_back(std::move(instruction)));
    }
    forward_carries(std::move(carries), body);
  }

 private:
  /// The array in memory that `id` is a copy of, or `id`.
  [[nodiscard]] ArrayId original_of(ArrayId id, bool is_only_read = false) const {
    for (ArrayId source = id;;) {
      const Array &array = program_[source];
      if (array.kind != Array::Kind::Stage)
        return array.kind == Array::Kind::Table || (read_only_.contains(source) && !is_only_read)
                   ? id
                   : source;
      const std::optional<ArrayId> copied = copied_array(program_, array);
      if (!copied) return id;
      source = *copied;
    }
  }

  void forward_operands(Instruction &instruction) {
    if (const auto *define = instruction.as<Define>()) {
      if (std::optional<ArrayId> &base = program_[define->array].base) base = original_of(*base);
    } else if (auto *call = instruction.as<HostCall>()) {
      for (HostArgument &argument : call->arguments) {
        // What the callee overwrites comes from no earlier array.
        if (!argument.is_array() || argument.result == argument.array) continue;
        argument.array = original_of(
            argument.array, !argument.result && argument.kind == HostArgument::Kind::Pointer);
        if (argument.result) program_[*argument.result].base = argument.array;
      }
    }
  }

  /// Whether `id` is `origin`, or may be that array updated in place.
  [[nodiscard]] bool stems_from(ArrayId id, ArrayId origin) const {
    const std::optional<ArrayId> base = program_[id].base;
    return id == origin || (base && program_[id].rank() > 0 && stems_from(*base, origin));
  }

  /// Has the carry's source wait in an array of its own. With the carries that follow, that is a
  /// swap.
  void set_aside(Instruction &instruction, Body &body) {
    Carry &carry = std::get<Carry>(instruction.kind);
    const ArrayId from = original_of(carry.from);
    Array waiting = program_[carry.to];
    waiting.kind = Array::Kind::Merge;
    carry.from = program_.add(std::move(waiting));
    body.push_back({Carry{from, carry.from}, instruction.span});
  }

  /// Carries happen one after another, so each must read its source before another replaces it.
  void forward_carries(Body carries, Body &body) {
    const auto carry = [](Instruction &instruction) -> Carry & {
      return std::get<Carry>(instruction.kind);
    };
    const auto source = [&](Instruction &instruction) {
      return original_of(carry(instruction).from);
    };
    while (!carries.empty()) {
      const auto is_needed = [&](Instruction &writer) {
        return std::ranges::any_of(carries, [&](Instruction &other) {
          return &other != &writer && source(other) == carry(writer).to;
        });
      };
      auto next = std::ranges::find_if_not(carries, is_needed);
      if (next == carries.end()) next = carries.begin();
      for (Instruction &other : carries) {
        if (&other != &*next && stems_from(source(other), carry(*next).to)) set_aside(other, body);
      }
      carry(*next).from = source(*next);
      body.push_back(std::move(*next));
      carries.erase(next);
    }
  }

  Program &program_;
  std::set<ArrayId> read_only_;
};

}  // namespace

void forward_copies(Program &program, const Target & /*target*/) {
  for (Pipeline &pipeline : program.pipelines) {
    Forwarder forwarder(program, pipeline);
    for_each_body(pipeline.body, [&](Body &body) {
      forwarder.run(body);
      std::erase_if(body, [](const Instruction &instruction) {
        const auto *carry = instruction.as<Carry>();
        return carry != nullptr && carry->from == carry->to;
      });
    });
  }
}

}  // namespace sluice
