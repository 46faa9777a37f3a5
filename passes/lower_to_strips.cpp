// A call goes down its strip row by row. Each stage runs as many rows ahead as its readers need.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/interior.h"
#include "passes/row_pointers.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

class RowLowerer {
 public:
  /// `right` is the column past the strip's last.
  RowLowerer(KernelBuilder &builder, const Step &step, const Expr &right, Block &block)
      : builder_(builder),
        step_(step),
        column_(*step.axis(Role::Column)),
        block_(block),
        pointers_(builder, step, invariants_, block),
        start_(plus(builder.tile_start(Role::Column), column_.lo)),
        end_(plus(right, column_.hi)) {
    for (const StepAxis &axis : step.axes) {
      if (axis.role != Role::Column && axis.role != Role::Fixed) invariants_.add(axis.var);
    }
  }

  void run(Expr value) {
    Block hoisted;
    flatten(builder_.program(), invariants_.take_lets(value), hoisted, builder_.lower_reduction);
    rewrite_expressions(hoisted, [&](const Expr &e) { return pointers_.locate(e, true); });
    block_.insert(block_.end(), hoisted.begin(), hoisted.end());
    const Interior interior =
        find_interior(builder_.program(), value, column_.var, start_, end_, invariants_);
    if (!interior.start) return block_.push_back(fast_loop(value, pointers_, start_, end_));

    const Expr first = declare(block_, make_var("inner_left", Type::I32), interior.start);
    const Expr last = declare(block_, make_var("inner_right", Type::I32), interior.end);
    if (interior.depends_on_row) {
      If has_interior{make(Op::Lt, {first, last})};
      RowPointers inner_pointers(builder_, step_, invariants_, has_interior.then);
      has_interior.then.push_back(fast_loop(interior.value, inner_pointers, first, last));
      block_.emplace_back(std::move(has_interior));
    } else {
      block_.push_back(fast_loop(interior.value, pointers_, first, last));
    }
    const auto skip = [&](const Expr &column) {
      return intrinsic("skip", Type::I32, {column, first, last});
    };
    For edges{column_.var, skip(start_), end_, skip(plus(value_of(column_.var), 1)),
              point(value, pointers_)};
    if (builder_.kernel().is_serial) edges.hint = For::Hint::InOrder;
    block_.emplace_back(Remark{{}, "The columns on either side, where the border applies."});
    block_.emplace_back(std::move(edges));
  }

 private:
  Block point(const Expr &value, RowPointers &pointers) {
    return builder_.compute_point(step_, value, [&](const Expr &e) { return pointers.locate(e); });
  }

  Statement fast_loop(const Expr &value, RowPointers &pointers, const Expr &start,
                      const Expr &end) {
    For loop = counted_loop(column_.var, start, end, point(value, pointers));
    if (!builder_.target().selects_vectors) loop.hint = For::Hint::Vectorize;
    if (builder_.kernel().is_serial) loop.hint = For::Hint::InOrder;
    return loop;
  }

  KernelBuilder &builder_;
  const Step &step_;
  const StepAxis &column_;
  Block &block_;
  Invariants invariants_;
  RowPointers pointers_;
  Expr start_;
  Expr end_;
};

void lower_row(KernelBuilder &builder, const Step &step, const Expr &right, Block &block) {
  if (!step.initial) return RowLowerer(builder, step, right, block).run(step.value);
  If start;
  RowLowerer(builder, step, right, start.then).run(step.initial);
  block.emplace_back(std::move(start));
  Block round;
  RowLowerer(builder, step, right, round).run(step.value);
  llvm::append_range(block, in_rounds(builder.group(), std::move(round)));
}

std::string describe_strip(const Group &group) {
  if (group.output().axis(Role::Row) == nullptr)
    return fmt::format("Each call takes a run of {} elements.", group.tile_width);
  const std::string strip = fmt::format("Each call takes a strip of {} rows by {} columns",
                                        group.tile_height, group.tile_width);
  return group.steps.size() == 1 ? strip + "."
                                 : fmt::format("{}, whose {} bytes of line buffers stay in cache.",
                                               strip, group.fast_bytes);
}

}  // namespace

Kernel lower_to_strips(KernelBuilder &builder) {
  const Group &group = builder.group();
  Kernel &kernel = builder.kernel();
  const Step &output = group.output();
  builder.declare_staging();
  builder.locate_strip();
  if (output.axis(Role::Column) == nullptr) {
    const Invariants none;
    RowPointers pointers(builder, output, none, kernel.body);
    kernel.body.emplace_back(builder.introduce(output));
    for (Statement &statement : builder.compute_point(
             output, output.value, [&](const Expr &e) { return pointers.locate(e, true); }))
      kernel.body.push_back(std::move(statement));
    return kernel;
  }
  kernel.description = describe_strip(group);
  const Expr right = builder.declare_end(Role::Column);
  const StepAxis *output_row = output.axis(Role::Row);
  const Expr bottom = output_row != nullptr ? builder.declare_end(Role::Row) : nullptr;
  int64_t lead = 0;
  for (const Step &step : group.steps)
    lead = std::max(lead, bottom ? step.axis(Role::Row)->halo() : 0);

  const bool is_single = group.steps.size() == 1;
  const Var row = is_single && bottom ? output_row->var : make_var("row", Type::I32);
  Block body;
  for (const Step &step : group.steps) {
    body.emplace_back(builder.introduce(step));
    If scope;
    if (const StepAxis *axis = step.axis(Role::Row); axis != nullptr && !is_single) {
      if (axis->halo() < lead)
        scope.condition =
            make(Op::Ge, {value_of(row), plus(builder.tile_start(Role::Row), -axis->halo())});
      declare(scope.then, axis->var, plus(value_of(row), axis->hi));
    }
    lower_row(builder, step, right, is_single ? body : scope.then);
    if (!is_single) body.emplace_back(std::move(scope));
  }
  if (bottom)
    body = {Remark{},
            counted_loop(row, plus(builder.tile_start(Role::Row), -lead), bottom, std::move(body))};
  kernel.body.insert(kernel.body.end(), body.begin(), body.end());
  return kernel;
}

}  // namespace sluice
