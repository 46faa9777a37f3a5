#include "frontend/limits.h"

#include <fmt/format.h>

#include <unordered_map>

#include "ir/diagnostics/diagnostic_codes.h"

namespace sluice {
namespace {

constexpr double most_operations = 250'000;

class Sizer {
 public:
  explicit Sizer(const Program &program) : program_(program) {}

  double size_of(const Expr &e) {
    if (const auto known = sizes_.find(e.get()); known != sizes_.end()) return known->second;
    double size = e->op == Op::Call ? size_of(program_[e->function].body) : 1;
    for (size_t i = 0; i < e->args.size(); i++)
      size += (is_repeated(e, i) ? 2 : 1) * size_of(e->args[i]);
    return sizes_[e.get()] = size;
  }

 private:
  /// A constant border tests an index and then reads at it, and `lerp` starts from what it
  /// subtracts.
  [[nodiscard]] bool is_repeated(const Expr &e, size_t operand) const {
    if (e->op == Op::Lerp) return operand == 0;
    return e->op == Op::Read && !program_[e->array].borders.empty() &&
           program_[e->array].borders[operand].outside;
  }

  const Program &program_;
  std::unordered_map<const Node *, double> sizes_;
};

}  // namespace

void require_workable_size(const Program &program, const Expr &e, const Span &span) {
  if (Sizer(program).size_of(e) <= most_operations) return;
  throw InputError(Code::TooLarge, span,
                   fmt::format("written out, this has more than {} operations; name its parts with "
                               "'let', or use a loop",
                               most_operations));
}

void require_workable_size(const Program &program, const Pipeline &pipeline) {
  for_each_instruction(pipeline.body, [&](const Instruction &instruction) {
    for (const Expr &operand : operands_of(instruction))
      require_workable_size(program, operand, instruction.span);
    if (const auto *define = instruction.as<Define>())
      require_workable_size(program, program[define->array].definition, instruction.span);
  });
}

}  // namespace sluice
