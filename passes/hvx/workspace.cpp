#include "passes/hvx/workspace.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

namespace sluice::hvx {
namespace {

using Source = KernelParameter::Source;

int lane_bytes(const Program &program, Type type) {
  check_vectors_of(program, type);
  if (bytes_of(type) > 4) throw Obstacle{"it needs 64-bit lanes"};
  return bytes_of(type);
}

}  // namespace

int Workspace::element_bytes(ArrayId array) const {
  return lane_bytes(program, builder.memory_of(array)->type);
}

int Workspace::staged_bytes(ArrayId array) const {
  return std::max(lane_bytes(program, program[array].storage_type()), unit);
}

int Workspace::narrowest_load(const Expr &value, const Var &column) const {
  int bytes = 4;
  for_each_node(value, [&](const Expr &e) {
    if (e->op == Op::Load && uses(e, column))
      bytes = std::min(bytes, bytes_of(builder.memory_of(e->array)->type));
  });
  return bytes;
}

bool Workspace::is_ever_written(ArrayId array) const {
  const Plan &plan = builder.plan();
  return plan.buffer_of(array).is_swapped || std::ranges::any_of(plan.homes, [&](const auto &home) {
           return home.first != array && home.second == plan.homes.at(array);
         });
}

Expr Workspace::extent(ArrayId array, size_t axis) {
  const Expr &extent = program[array].shape.at(axis);
  builder.add_entry_values(extent);
  return extent;
}

Var Workspace::add_lines(const std::string &name, const std::vector<int64_t> &dimensions,
                         Type type) {
  Declaration what{.var = make_var(name, type, {}), .is_writable = true};
  for (const int64_t extent : dimensions) what.dimensions.push_back(integer(extent));
  builder.add_line_buffer(what, type == Type::Vector ? hvx_vector_bytes : bytes_of(type));
  return what.var;
}

Expr Workspace::table(const TableLayout &layout) {
  std::vector<KernelParameter> &parameters = builder.kernel().parameters;
  for (const KernelParameter &parameter : parameters) {
    if (parameter.source == Source::Table && parameter.table == layout)
      return value_of(parameter.what.var);
  }
  const Var var = make_var(program[layout.array].name + "_layout", Type::Void, {});
  parameters.push_back(
      {.what = {.var = var, .record = "sl_hvx_table"}, .source = Source::Table, .table = layout});
  return value_of(var);
}

Expr Workspace::worker() {
  std::vector<KernelParameter> &parameters = builder.kernel().parameters;
  const auto found = std::ranges::find(parameters, Source::Worker, &KernelParameter::source);
  if (found != parameters.end()) return value_of(found->what.var);
  return value_of(parameters
                      .emplace_back(KernelParameter{
                          {.var = make_var("worker", Type::Void, {}), .record = "sl_hvx_worker"},
                          Source::Worker})
                      .what.var);
}

void Workspace::warn(ArrayId stage, const std::string &message) {
  const Array &array = program[stage];
  if (std::ranges::none_of(scalar_work, [&](const SlowWork &work) {
        return work.span.begin == array.span.begin && work.stage == array.name &&
               work.message == message;
      }))
    scalar_work.push_back({SlowWork::Kind::Scalar, array.name, array.span, message});
}

Expr declare_record(Block &block, const std::string &name, std::string_view record,
                    const Expr &value, bool is_writable, int64_t count) {
  const Var var = make_var(name, Type::Void, {});
  block.emplace_back(Declare{{.var = var,
                              .dimensions = count == 0 ? Exprs() : Exprs{integer(count)},
                              .is_writable = is_writable,
                              .record = record},
                             value});
  return value_of(var);
}

}  // namespace sluice::hvx
