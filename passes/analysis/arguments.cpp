#include "passes/analysis/arguments.h"

#include <fmt/format.h>

#include "ir/diagnostic_codes.h"
#include "passes/passes.h"

namespace sluice {
namespace {

constexpr int64_t pointer_bytes = 8;

/// A narrower value still takes a word.
int64_t bytes_for(const Var &scalar) { return std::max<int64_t>(4, bytes_of(scalar->type)); }

class Arguments {
 public:
  explicit Arguments(const Program &program) : program_(program) {}

  void add(ArrayId id) {
    const Array &array = program_[id];
    if (array.kind == Array::Kind::Table || !arrays_.insert(id).second) return;
    for (const Expr &extent : array.shape) add(extent);
    for (const Border &border : array.borders) {
      if (border.outside) add(border.outside);
    }
  }

  void add(const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (is_read(e)) add(e->array);
      if (e->op == Op::Variable && e->vars[0]->is_entry) scalars_.insert(e->vars[0]);
    });
  }

  void remove(ArrayId id) { arrays_.erase(id); }

  [[nodiscard]] int64_t bytes() const {
    int64_t total = 0;
    for (const ArrayId id : arrays_)
      total += pointer_bytes * std::max<int64_t>(1, static_cast<int64_t>(program_[id].rank()));
    for (const Var &scalar : scalars_) total += bytes_for(scalar);
    return total;
  }

 private:
  const Program &program_;
  std::set<ArrayId> arrays_;
  std::set<Var> scalars_;
};

}  // namespace

int64_t argument_bytes(const Program &program, const Expr &e) {
  Arguments arguments(program);
  arguments.add(e);
  return arguments.bytes();
}

bool overflows_arguments(const Program &program, const Group &group, ArrayId stage,
                         const Target &target) {
  if (!target.is_gpu) return false;
  Arguments arguments(program);
  for (const Expr &e : group.expressions()) arguments.add(e);
  arguments.add(program[stage].definition);
  arguments.remove(stage);
  for (const Placement &placement : group.placements) arguments.remove(placement.array);
  for (const ArrayId id : group.written()) arguments.add(id);
  return arguments.bytes() > argument_budget(target);
}

void check_arguments(Module &module, const Target &target) {
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Kernel &kernel : lowered.kernels) {
      const Group &group = lowered.plan.groups[kernel.group];
      int64_t bytes = 0;
      for (const KernelParameter &parameter : kernel.parameters)
        bytes += parameter.what.is_pointer ? pointer_bytes : bytes_for(parameter.what.var);
      if (bytes <= group.runs_on(target).argument_bytes) continue;
      const Array &result = module.program[group.written().back()];
      throw InputError(
          Code::TooLarge, result.span,
          fmt::format("the kernel for '{}' needs {} bytes of arguments, and a launch on {} passes "
                      "{}; compute part of its value in a 'let' with a shape",
                      result.name, bytes, target.name, target.argument_bytes));
    }
  }
}

}  // namespace sluice
