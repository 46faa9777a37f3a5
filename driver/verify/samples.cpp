#include "driver/verify/samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <ranges>
#include <set>
#include <utility>

#include "ir/diagnostics/diagnostic_codes.h"
#include "ir/print.h"

namespace sluice {
namespace {

// Empty, smaller than a stencil, around a vector, and past a tile each way on every target.
constexpr auto awkward_shapes = std::to_array<std::array<int64_t, 2>>(
    {{0, 5}, {5, 0}, {1, 1}, {2, 3}, {97, 131}, {128, 129}, {33, 256}, {133, 5}, {3, 4231}});
constexpr auto other_sizes =
    std::to_array<int64_t>({1, 2, 3, 4, 5, 7, 16, 31, 64, 129, 256, 300, 1024, 65536});
constexpr int attempts_per_shape = 200;
constexpr int64_t most_elements = 1 << 21;
constexpr int64_t most_rounds = 128;
constexpr uint64_t longest_read_range = 48;

/// How often single scalars are changed, to pass the checks and then to give the call work to do.
constexpr int changes_per_attempt = 40;
constexpr int changes_for_work = 300;

void add_variables(const Expr &root, std::set<Var> &vars) {
  for_each_node(root, [&](const Expr &e) {
    if (e->op == Op::Variable) vars.insert(e->vars[0]);
  });
}

/// A check of a range's reads is "it is empty, or they are in bounds". Counts the excuses not made.
int excuses_unused(const Expr &condition, const EntryValues &entry, bool is_last = true) {
  if (condition->op == Op::Or)
    return excuses_unused(condition->args[0], entry, false) +
           excuses_unused(condition->args[1], entry, is_last);
  return !is_last && evaluate_entry(condition, entry).integer == 0 ? 1 : 0;
}

InputError misfit(const Parameter &parameter, const Tensor &tensor) {
  return {Code::BadInput, parameter.span,
          fmt::format("{} must be {}{}, but its input holds {}[{}], which does not fit that or the "
                      "other inputs",
                      parameter.name, name_of(parameter.type),
                      parameter.shape.empty() ? "" : describe_shape(parameter.shape),
                      name_of(tensor.type), fmt::join(tensor.shape, ", "))};
}

/// If one variable of `extent` has no value yet, gives it the least that makes `length` or more.
void solve_for_size(const Expr &extent, int64_t length, EntryValues &entry) {
  std::set<Var> unknown;
  add_variables(extent, unknown);
  std::erase_if(unknown, [&](const Var &var) { return entry.contains(var); });
  if (unknown.size() != 1 || !is_integer((*unknown.begin())->type)) return;
  const Var var = *unknown.begin();
  const auto is_short = [&](int64_t size) {
    entry[var] = scalar_from_integer(var->type, size);
    return evaluate_entry(extent, entry).integer < length;
  };
  int64_t enough = 1;
  while (enough < max_extent / 2 && is_short(enough)) enough *= 2;
  const int64_t size =
      *std::ranges::partition_point(std::views::iota(int64_t{0}, enough + 1), is_short);
  entry[var] = scalar_from_integer(var->type, size);
}

std::set<std::string> range_sources_of(const Program &program) {
  const Pipeline &pipeline = program.pipelines.back();
  std::vector<ArrayId> pending;
  const auto add_reads = [&](const Expr &e) {
    std::ranges::copy(arrays_read_by(program, e), std::back_inserter(pending));
  };
  for (const ArrayId id : definitions_in(pipeline.body)) {
    for_each_node(program[id].definition, [&](const Expr &e) {
      if (e->op == Op::Reduce) std::for_each(e->args.begin(), e->args.end() - 1, add_reads);
    });
  }
  std::set<ArrayId> sources;
  while (!pending.empty()) {
    const ArrayId id = pending.back();
    pending.pop_back();
    if (sources.insert(id).second && program[id].definition) add_reads(program[id].definition);
  }
  std::set<std::string> names;
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.has_array() && sources.contains(parameter.array) && is_integer(parameter.type) &&
        bytes_of(parameter.type) > 1)
      names.insert(parameter.name);
  }
  return names;
}

class Sampler {
 public:
  Sampler(const Pipeline &pipeline, const Givens &givens, uint64_t seed)
      : pipeline_(pipeline),
        fixed_(givens.entry),
        arrays_(givens.arrays),
        range_sources_(givens.range_sources),
        random_(seed),
        extents_(pipeline.sizes) {
    std::set<Var> in_shapes;
    for (size_t i = 0; i < pipeline.parameters.size(); i++) note_shape(i, in_shapes);
    std::erase_if(extents_, [&](const Size &size) { return fixed_.contains(size.var); });
    std::set<Var> checked;
    for (const Check &check : pipeline.checks) note_check(check.condition, checked);
    for_each_instruction(pipeline.body, [&](const Instruction &instruction) {
      if (instruction.as<Loop>() == nullptr) return;
      for (const Expr &bound : operands_of(instruction)) {
        add_variables(bound, loop_bounds_);
        loops_over_data_ = loops_over_data_ || contains(bound, is_read);
      }
    });
    for (const Parameter &parameter : pipeline.parameters) {
      if (checked.contains(parameter.scalar) && !in_shapes.contains(parameter.scalar) &&
          !fixed_.contains(parameter.scalar))
        adjustable_.push_back(parameter.scalar);
    }
  }

  [[nodiscard]] bool varies_shapes() const { return !extents_.empty(); }

  /// Strays further from the shape asked for each time that the pipeline refuses it.
  std::optional<EntryValues> sample(const std::array<int64_t, 2> &shape) {
    for (int attempt = 0; attempt < attempts_per_shape; attempt++) {
      EntryValues entry = entry_near(shape, attempt);
      repair(entry, attempt > 1);
      try {
        require_valid_entry(pipeline_, entry);
        require_given_shapes(entry);
      } catch (const InputError &error) {
        refusal = error;
        continue;
      }
      const auto is_huge = [&](const Parameter &parameter) {
        return !arrays_.contains(parameter.name) &&
               element_count(evaluate_shape(parameter.shape, entry)) > most_elements;
      };
      if (varies_shapes() && std::ranges::any_of(pipeline_.parameters, is_huge)) continue;
      // The smallest shapes keep their empty ranges.
      if (std::ranges::min(shape) > 2 || !varies_shapes()) seek_work(entry);
      return entry;
    }
    return std::nullopt;
  }

  Call fill(const EntryValues &entry, Grain grain) {
    Call call{.entry = entry};
    for (const Parameter &parameter : pipeline_.parameters) {
      if (const auto given = arrays_.find(parameter.name); given != arrays_.end()) {
        call.arguments.push_back(given->second);
        continue;
      }
      Tensor &tensor = call.arguments.emplace_back(blank_argument(parameter, entry));
      const bool is_small =
          parameter.shape.empty() ||
          (is_integer(parameter.type) && (loops_over_data_ || grain == Grain::Coarse));
      const bool gives_ranges = range_sources_.contains(parameter.name);
      for (int64_t i = 0, count = tensor.size();
           parameter.is_input && parameter.has_array() && i < count; i++)
        tensor.set(i, is_small ? small_value(parameter.type)
                      : gives_ranges
                          ? scalar_from_integer(parameter.type, below(longest_read_range))
                          : element(parameter.type, grain));
    }
    return call;
  }

  std::optional<InputError> refusal;

 private:
  void require_given_shapes(const EntryValues &entry) const {
    for (const Parameter &parameter : pipeline_.parameters) {
      const auto given = arrays_.find(parameter.name);
      if (given != arrays_.end() && given->second.shape != evaluate_shape(parameter.shape, entry))
        throw misfit(parameter, given->second);
    }
  }

  int64_t below(uint64_t limit) { return static_cast<int64_t>(random_() % limit); }
  double fraction() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  template <class List>
  auto pick(const List &list) {
    return list[static_cast<size_t>(below(list.size()))];
  }

  /// A record's scalars that give its arrays their shapes vary as sizes do.
  void note_shape(size_t array, std::set<Var> &in_shapes) {
    const Exprs &shape = pipeline_.parameters[array].shape;
    for (size_t axis = 0; axis < shape.size(); axis++) {
      for (const Parameter &member : pipeline_.parameters) {
        if (member.record && member.scalar && uses(shape[axis], member.scalar) &&
            !in_shapes.contains(member.scalar))
          extents_.push_back({member.scalar, array, axis});
      }
      add_variables(shape[axis], in_shapes);
    }
  }

  void note_check(const Expr &condition, std::set<Var> &checked) {
    add_variables(condition, checked);
    for_each_node(condition, [&](const Expr &e) {
      if (e->op != Op::Constant) return;
      const double value =
          is_float(e->type) ? e->value.real : static_cast<double>(e->value.integer);
      if (std::abs(value) <= static_cast<double>(other_sizes.back())) landmarks_.push_back(value);
    });
  }

  /// Scalars are small, since they are often offsets, gains, extents and numbers of rounds.
  Scalar small_value(Type type) {
    if (is_float(type)) return scalar_from_real(type, 0.25 + 2 * fraction());
    return scalar_from_integer(
        type, (is_signed_integer(type) ? -3 : 0) + below(type == Type::Bool ? 2 : 10));
  }

  /// With `may_be_large`, also one near an extent or near a number in a check.
  Scalar other_value(Type type, const EntryValues &entry, bool may_be_large) {
    if (!may_be_large || type == Type::Bool || below(2) == 0) return small_value(type);
    const double centre = varies_shapes() && below(2) == 0
                              ? static_cast<double>(entry.at(pick(extents_).var).integer)
                              : pick(landmarks_);
    return scalar_from_real(type, centre + (is_float(type) ? (fraction() - 0.5) * fraction()
                                                           : static_cast<double>(below(5) - 3)));
  }

  EntryValues entry_near(const std::array<int64_t, 2> &shape, int attempt) {
    EntryValues entry = fixed_;
    std::array<int64_t, 2> next = shape;
    for (const Size &size : extents_) {
      const Exprs &extents = pipeline_.parameters[size.parameter].shape;
      const auto later =
          std::count_if(extents.begin() + static_cast<ptrdiff_t>(size.axis) + 1, extents.end(),
                        [](const Expr &extent) { return extent->op != Op::Constant; });
      int64_t value = later < 2 ? shape[static_cast<size_t>(1 - later)] : 1 + below(3);
      // Sizes that are equal would hide one that is used for another, and make a resize a copy.
      if (attempt == 0 && later < 2 && value > 5) {
        int64_t &own = next[static_cast<size_t>(1 - later)];
        value = std::exchange(own, own * 3 / 8 * 2 + 1 - own % 2);
      }
      if (attempt > 1 && below(2) == 0)
        value = below(2) == 0 ? pick(other_sizes) : below(static_cast<uint64_t>(value) + 1);
      if (attempt > attempts_per_shape / 2 && below(2) == 0)
        value = static_cast<int64_t>(std::abs(pick(landmarks_)));
      entry[size.var] = scalar_from_integer(size.var->type, value);
    }
    for (const Parameter &parameter : pipeline_.parameters) {
      if (parameter.scalar) entry.try_emplace(parameter.scalar, small_value(parameter.type));
    }
    return entry;
  }

  [[nodiscard]] const Check *first_failure(const EntryValues &entry) const {
    const auto found = std::ranges::find_if(pipeline_.checks, [&](const Check &check) {
      return evaluate_entry(check.condition, entry).integer == 0;
    });
    return found == pipeline_.checks.end() ? nullptr : &*found;
  }

  [[nodiscard]] bool is_member(const Var &var) const {
    return std::ranges::find(pipeline_.parameters, var, &Parameter::scalar)->record.has_value();
  }

  /// A number of rounds grows only when small ones have been refused.
  void repair(EntryValues &entry, bool may_lengthen_loops) {
    for (int change = 0; change < changes_per_attempt; change++) {
      const Check *failure = first_failure(entry);
      std::vector<Var> culprits = adjustable_;
      std::erase_if(culprits, [&](const Var &var) {
        return failure == nullptr || !uses(failure->condition, var);
      });
      if (culprits.empty()) return;
      const Var var = pick(culprits);
      const bool is_bound = loop_bounds_.contains(var);
      const Scalar value = other_value(var->type, entry, !is_bound || may_lengthen_loops);
      if (!is_bound || value.integer <= most_rounds) entry[var] = value;
    }
  }

  /// Wanders among the scalars that pass the checks, towards those that leave fewer ranges empty.
  void seek_work(EntryValues &entry) {
    const auto work_in = [&](const EntryValues &values) {
      int work = 0;
      for (const Check &check : pipeline_.checks) work += excuses_unused(check.condition, values);
      return work;
    };
    for (int change = 0; change < changes_for_work && !adjustable_.empty(); change++) {
      EntryValues changed = entry;
      const Var var = pick(adjustable_);
      changed[var] = other_value(var->type, entry, !loop_bounds_.contains(var) && is_member(var));
      if (first_failure(changed) == nullptr && work_in(changed) >= work_in(entry))
        entry = std::move(changed);
    }
  }

  Scalar element(Type type, Grain grain) {
    if (is_float(type) && grain == Grain::Coarse)
      return scalar_from_real(type, static_cast<double>(below(9) - 4) / 4);
    if (is_float(type)) return scalar_from_real(type, 2 * fraction() - 1);
    if (type == Type::Bool) return {below(2)};
    switch (below(16)) {
      case 0: return scalar_from_integer(type, lowest_integer(type));
      case 1: return scalar_from_integer(type, highest_integer(type));
      case 2:
      case 3: return scalar_from_integer(type, below(7) - 3);
      case 4:
      case 5: return scalar_from_integer(type, below(600) - 300);
      default: return scalar_from_integer(type, random_());
    }
  }

  const Pipeline &pipeline_;
  const EntryValues &fixed_;
  const std::map<std::string, Tensor> &arrays_;
  const std::set<std::string> &range_sources_;
  std::mt19937_64 random_;
  /// The sizes and members that follow the shape asked for.
  std::vector<Size> extents_;
  /// The other scalars that checks mention.
  std::vector<Var> adjustable_;
  /// The numbers that checks mention.
  std::vector<double> landmarks_{1};
  std::set<Var> loop_bounds_;
  bool loops_over_data_ = false;
};

}  // namespace

Givens givens_of(const Program &program, const Sizes &sizes, std::map<std::string, Tensor> inputs) {
  const Pipeline &pipeline = program.pipelines.back();
  Givens givens{given_sizes(pipeline, sizes), std::move(inputs), range_sources_of(program)};
  std::vector<std::pair<Expr, int64_t>> extents;
  for (const Parameter &parameter : pipeline.parameters) {
    if (!givens.arrays.contains(parameter.name)) continue;
    const Tensor &tensor = givens.arrays.at(parameter.name);
    if (tensor.type != parameter.type || tensor.shape.size() != parameter.shape.size())
      throw misfit(parameter, tensor);
    if (parameter.scalar) givens.entry[parameter.scalar] = tensor.get(0);
    for (size_t axis = 0; axis < tensor.shape.size(); axis++)
      extents.emplace_back(parameter.shape[axis], tensor.shape[axis]);
  }
  // A size that stands alone has one value, where `(W + 1) / 2` leaves a choice.
  for (const auto &[extent, length] : extents) {
    if (extent->op == Op::Variable) solve_for_size(extent, length, givens.entry);
  }
  for (const auto &[extent, length] : extents) solve_for_size(extent, length, givens.entry);
  return givens;
}

std::optional<EntryValues> sample_entry(const Pipeline &pipeline, const Givens &givens,
                                        uint64_t seed, int64_t rows, int64_t columns) {
  return Sampler(pipeline, givens, seed).sample({rows, columns});
}

Call random_call(const Pipeline &pipeline, const Givens &givens, const EntryValues &entry,
                 uint64_t seed, Grain grain) {
  return Sampler(pipeline, givens, seed).fill(entry, grain);
}

std::vector<Call> sample_calls(const Pipeline &pipeline, const Sizes &fixed, uint64_t seed,
                               const EntryValues &fixed_scalars) {
  Givens givens{given_sizes(pipeline, fixed)};
  givens.entry.insert(fixed_scalars.begin(), fixed_scalars.end());
  return awkward_calls(pipeline, givens, seed);
}

std::vector<Call> awkward_calls(const Pipeline &pipeline, const Givens &givens, uint64_t seed) {
  Sampler sampler(pipeline, givens, seed);
  // With nothing left to vary but the data, one call for each layout will do.
  const size_t count = sampler.varies_shapes() ? awkward_shapes.size() : 3;
  std::vector<Call> calls;
  for (size_t i = 0; i < count; i++) {
    if (const std::optional<EntryValues> entry = sampler.sample(awkward_shapes[i]))
      calls.push_back(sampler.fill(*entry, Grain::Fine));
  }
  if (calls.empty())
    throw sampler.refusal.value_or(InputError(
        pipeline.span, "no sizes of a workable scale suit this pipeline; give them with --size"));
  return calls;
}

}  // namespace sluice
