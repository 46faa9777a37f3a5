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
    for (auto next = body.begin(); next != body.end();) {
      const auto end = std::find_if(
          next, body.end(), [](const Instruction &each) { return each.as<Carry>() == nullptr; });
      if (next == end) {
        forward_operands(*next++);
      } else {
        forward_carries({std::exchange(next, end), end});
      }
    }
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
      const Expr &value = array.definition;
      if (array.shape.empty() || !array.reason_to_store.empty() || value->op != Op::Read ||
          !equal(value->args, values_of(array.indices)) ||
          !equal(program_[value->array].shape, array.shape))
        return id;
      source = value->array;
    }
  }

  void forward_operands(Instruction &instruction) {
    if (const auto *define = instruction.as<Define>()) {
      if (std::optional<ArrayId> &base = program_[define->array].base) base = original_of(*base);
    } else if (auto *call = instruction.as<HostCall>()) {
      for (HostArgument &argument : call->arguments) {
        if (!argument.is_array()) continue;
        argument.array = original_of(
            argument.array, !argument.result && argument.kind == HostArgument::Kind::Pointer);
        if (argument.result) program_[*argument.result].base = argument.array;
      }
    }
  }

  /// Carries happen one after another, so each must read its source before another replaces it.
  void forward_carries(std::span<Instruction> carries) {
    const auto carry = [](Instruction &instruction) -> Carry & {
      return std::get<Carry>(instruction.kind);
    };
    const auto source = [&](Instruction &instruction) {
      return original_of(carry(instruction).from);
    };
    for (; !carries.empty(); carries = carries.subspan(1)) {
      const auto reads = [&](ArrayId id, const Instruction &writer) {
        return std::ranges::any_of(
            carries, [&](Instruction &other) { return &other != &writer && source(other) == id; });
      };
      const auto ready = std::ranges::find_if(
          carries, [&](Instruction &each) { return !reads(carry(each).to, each); });
      // What is left is a cycle, and its copies stay.
      if (ready == carries.end()) return;
      std::rotate(carries.begin(), ready, ready + 1);
      carry(carries[0]).from = source(carries[0]);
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
