// A call finds its strip, and what each kernel must compute for it. Each is then a function.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "passes/analysis/symbolic.h"
#include "passes/cpu/passes.h"
#include "passes/cpu/strips/parts.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;
using Source = KernelParameter::Source;

/// Whether the axis needs no loop over tiles, because nothing depends on how long a tile is.
bool takes_at_once(const Group &group, const StepAxis &axis) {
  const NestLoop *loop = group.nest.loop_over(axis.along);
  const StripPart *part = group.strip_part(axis.along);
  if (loop == nullptr) return true;
  if (part != nullptr) {
    const Linear length = length_of(*part);
    if (length.is_constant() && length.constant <= loop->step) return true;
  }
  if (group.is_update || group.marched_axis(group.output()) == nullptr) return false;
  if (axis.role == Role::Column)
    return group.steps.size() == 1 && !group.output().has_column_tables;
  return &axis == group.marched_axis(group.output()) &&
         std::ranges::all_of(llvm::drop_end(group.steps),
                             [&](const Step &step) { return group.is_ring(step); });
}

/// The loops over a kernel's tiles in one strip, with their code.
Block lower_part(KernelBuilder &builder) {
  const Group &group = builder.group();
  Block &body = builder.kernel().body;
  builder.declare_staging();
  Block block = std::exchange(body, {});
  std::vector<For> loops;
  Exprs tests;
  Block slices;
  for (const StepAxis &axis : group.output().axes) {
    if (axis.role == Role::Fixed) continue;
    const StripPart *part = group.strip_part(axis.along);
    const Expr begin = part != nullptr ? value_of(part->begin) : integer(0);
    const Expr end = part != nullptr ? value_of(part->end) : builder.extent_along(axis);
    const bool has_points = part != nullptr && !group.strip_consumer;
    if (axis.role == Role::Outer && has_points && is_integer_value(part->step, 1)) {
      declare(block, axis.var, begin);
    } else if (part != nullptr && is_one_slice(group, *part)) {
      declare(slices, axis.var, begin);
      tests.push_back(make(Op::Inside, {begin, builder.extent_along(axis)}));
    } else if (axis.role == Role::Outer) {
      loops.push_back(counted_loop(axis.var, begin, end, {}));
    } else if (takes_at_once(group, axis)) {
      builder.set_tile_ends(axis.along, begin, end);
      if (!has_points) tests.push_back(make(Op::Lt, {begin, end}));
    } else {
      const Var start = make_var(builder.edge_name(axis, false), Type::I32, axis.var->range);
      const Expr tile = builder.tile_extent(axis.along);
      For &loop = loops.emplace_back(counted_loop(start, begin, end, {}, tile));
      builder.set_tile_ends(axis.along, value_of(start),
                            declare(loop.body, count_variable(builder.edge_name(axis, true)),
                                    make(Op::Min, {loop.next, end})));
    }
  }
  lower_tile(builder);
  for (For &loop : llvm::reverse(loops)) {
    llvm::append_range(loop.body, body);
    body = {std::move(loop)};
  }
  body.insert(body.begin(), slices.begin(), slices.end());
  add_if(block, tests.empty() ? nullptr : join(Op::And, tests), std::move(body));
  return block;
}

class StripLowerer {
 public:
  StripLowerer(const Planned &planned, const PlannedPipeline &pipeline, const Group &last,
               const Target &target, Module &module)
      : planned_(planned),
        pipeline_(pipeline),
        last_(last),
        target_(target),
        module_(module),
        whole_(planned, pipeline, last, target, module),
        kernel_(whole_.kernel()) {
    for (const size_t index : last.strip_producers) groups_.push_back(&pipeline.plan.groups[index]);
    groups_.push_back(&last);
  }

  Kernel run() {
    for (const Group *group : groups_) whole_.add_entry_values(tuple(group->expressions()));
    std::vector<ArrayId> kept;
    for (const Group *group : groups_) llvm::append_range(kept, group->written());
    std::erase_if(kept, [&](ArrayId id) { return !whole_.plan().buffer_of(id).strips; });
    for (const ArrayId id : kept) whole_.add_entry_values(tuple(whole_.plan().buffer_of(id).shape));
    kernel_.tiles = whole_.plan().buffer_of(kept[0]).strips;
    const Var strip = count_variable("strip", Type::I64);
    kernel_.parameters.push_back({{strip}, Source::Tile});
    locate(value_of(strip));
    for (const StripPart &part : last_.strip) declare_ends(last_, part);

    kernel_.body.emplace_back(Remark{{}, "Threads have their own parts of the temporaries."});
    const Expr own =
        declare(kernel_.body, count_variable("part", Type::I64),
                intrinsic("SL_STRIP_PART", Type::I64, {value_of(strip), kernel_.tiles}));
    std::vector<std::string> names;
    for (const ArrayId id : kept) {
      take_own_part(id, own);
      names.push_back(whole_.plan().buffer_of(id).name);
    }
    for (const Group *group : llvm::drop_end(groups_)) {
      if (loop_around(*group)) continue;
      kernel_.body.emplace_back(Remark{});
      for (const StripPart &part : group->strip) declare_ends(*group, part);
      kernel_.body.emplace_back(producer(*group));
    }
    add_last();
    name_steps();
    kernel_.description =
        fmt::format("Each call takes a strip, and has in memory only that strip's part of {}.",
                    fmt::join(names, ", "));
    return std::move(kernel_);
  }

 private:
  /// Neighbouring strips differ along the innermost axis.
  void locate(Expr strip) {
    for (const StripPart &part : llvm::reverse(last_.strip)) {
      const std::string &name = last_.axis_name(part.axis);
      Expr place = strip;
      if (&part != &last_.strip.front()) {
        const Expr count =
            cast(Type::I64, declare(kernel_.body,
                                    make_var(name + "_strips", Type::I32,
                                             Range::between(1, max_extent + extent_slack)),
                                    strips_along(last_.nest.domain[part.axis], part.step)));
        strip = declare(kernel_.body, count_variable(name + "_group", Type::I64),
                        make(Op::Div, {strip, count}));
        place = remainder_after(place, strip, count);
      }
      const long double most = (max_extent + extent_slack) / linearize(part.step).range().lo;
      numbers_[part.along] =
          declare(kernel_.body, make_var(name + "_strip", Type::I32, {0, std::floor(most)}),
                  cast(Type::I32, place));
    }
  }

  void declare_ends(const Group &group, const StripPart &part) {
    const Expr &number = numbers_.at(part.along);
    if (&group == &last_) {
      const Expr begin = declare(
          kernel_.body, part.begin,
          is_integer_value(part.step, 1) ? number : make_exact(Op::Mul, {number, part.step}));
      declare(
          kernel_.body, part.end,
          make(Op::Min, {make_exact(Op::Add, {begin, part.step}), group.nest.domain[part.axis]}));
      return;
    }
    const StripPart &lead = *last_.strip_part(part.along);
    const Linear start = equal(part.step, lead.step)
                             ? Linear::of(value_of(lead.begin))
                             : Linear::of(number) * part.step->value.integer;
    declare_reach(group, part, start, start + exact_value(part.step), kernel_.body);
  }

  /// What the last kernel's points from `start` up to `end` need of a producer's axis.
  static void declare_reach(const Group &group, const StripPart &part, const Linear &start,
                            const Linear &end, Block &block) {
    if (is_one_slice(group, part)) {
      declare(block, part.begin, to_wrapping_expr(start + exact_value(part.lo)));
      return;
    }
    const Prover prover({});
    const Linear extent = exact_value(group.nest.domain[part.axis]);
    const auto within_axis = [&](const Linear &position) {
      return cast(Type::I32, to_expr(prover.min(prover.max(position, {}), extent)));
    };
    declare(block, part.begin, within_axis(start + exact_value(part.lo)));
    declare(block, part.end, within_axis(end + exact_value(part.hi)));
  }

  void take_own_part(ArrayId id, const Expr &own) {
    const size_t index = whole_.plan().homes.at(id);
    const Buffer &buffer = whole_.plan().buffers[index];
    Declaration &all = std::ranges::find_if(kernel_.parameters, [&](const KernelParameter &each) {
                         return each.source == Source::Data && each.buffer == index;
                       })->what;
    all.is_writable = true;
    Declaration part = all;
    all.var = renamed(part.var, part.var->name + "_parts");
    // The host has named a producer's extents by now, which is shorter.
    Expr slices = buffer.shape[0];
    for (const Group *group : llvm::drop_end(groups_)) {
      if (!llvm::is_contained(group->written(), id)) continue;
      slices = group->nest.domain[0];
      if (const StripPart *first = group->strip_part(0)) slices = most_points(*first, slices);
    }
    Expr offset =
        is_integer_value(slices, 1) ? own : make_exact(Op::Mul, {own, cast(Type::I64, slices)});
    if (buffer.shape.size() > 1) offset = make_exact(Op::Mul, {offset, whole_.stride_of(id, 0)});
    kernel_.body.emplace_back(Declare{part, address(all.var, {offset})});
  }

  /// The innermost of the last kernel's reductions whose loop the group goes in, if any.
  [[nodiscard]] std::optional<size_t> loop_around(const Group &group) const {
    std::optional<size_t> axis;
    for (const NestLoop &loop : last_.nest.loops) {
      if (last_.nest.is_reduction(loop.axis) &&
          std::ranges::count(group.strip, loop.axis, &StripPart::along) != 0)
        axis = loop.axis;
    }
    return axis;
  }

  [[nodiscard]] If as_function(KernelBuilder &builder, Block code) const {
    const Group &group = builder.group();
    return {
        .then = std::move(code),
        .function = std::make_shared<Variable>(Variable{
            .name = group.label + "_in_strip",
            .type = Type::Void,
            .range = {},
            .is_apart = last_.output().share(Role::Row) > 1,
            .array = group.result,
            .comment = {describe_stages(planned_.program, group) + builder.kernel().description}})};
  }

  If producer(const Group &group) {
    KernelBuilder builder(planned_, pipeline_, group, target_, module_);
    builder.share_memory_with(whole_);
    const Block code = lower_part(builder);
    return as_function(builder, code);
  }

  void add_last() {
    KernelBuilder builder(planned_, pipeline_, last_, target_, module_);
    builder.share_memory_with(whole_);
    Block code = lower_part(builder);
    std::map<Var, Block> before_iterations;
    for (const Group *group : llvm::drop_end(groups_)) {
      const std::optional<size_t> axis = loop_around(*group);
      if (!axis) continue;
      Block &block = before_iterations[last_.nest.reduction(*axis).var];
      for (const StripPart &part : group->strip) {
        const Linear start = exact_value(builder.tile_start(part.along));
        const bool is_one =
            part.is_iteration || last_.output().axes[part.along].role == Role::Outer;
        declare_reach(*group, part, start,
                      is_one ? start + 1 : exact_value(builder.tile_end(part.along)), block);
      }
      block.insert(block.end(), {producer(*group), Remark{}});
    }
    for_each_loop(code, [&](For &loop) {
      if (const auto found = before_iterations.find(loop.var); found != before_iterations.end())
        loop.body.insert(loop.body.begin(), found->second.begin(), found->second.end());
    });
    kernel_.body.emplace_back(Remark{});
    // As a function, it would have to pass on all of its producers' arguments.
    if (!before_iterations.empty()) return llvm::append_range(kernel_.body, code);
    kernel_.body.emplace_back(as_function(builder, code));
  }

  /// A length that depends on a halo is long to write.
  void name_steps() {
    for (const StripPart &part : llvm::reverse(last_.strip)) {
      const Linear step = exact_value(part.step);
      if (step.terms.size() != 1 || step.constant != 0 || step.terms[0].factor != 1) continue;
      const Var named = make_var(last_.axis_name(part.axis) + "_step", Type::I32, step.range());
      rewrite_nodes(kernel_.body, [&](const Expr &e) {
        if (e->op == Op::Cast && e->type == Type::I32 && e->args[0]->op == Op::Cast &&
            is_ref(e->args[0]->args[0], named))
          return value_of(named);
        return equal(e, step.terms[0].atom) ? cast(e->type, value_of(named)) : e;
      });
      kernel_.body.insert(kernel_.body.begin(), Declare{{named}, part.step});
    }
  }

  const Planned &planned_;
  const PlannedPipeline &pipeline_;
  const Group &last_;
  const Target &target_;
  Module &module_;
  KernelBuilder whole_;
  Kernel &kernel_;
  std::vector<const Group *> groups_;
  /// Which strip it is, along each axis that is cut.
  std::map<size_t, Expr> numbers_;
};

}  // namespace

Kernel lower_strips(const Planned &planned, const PlannedPipeline &pipeline, const Group &last,
                    const Target &target, Module &module) {
  return StripLowerer(planned, pipeline, last, target, module).run();
}

}  // namespace sluice::cpu
