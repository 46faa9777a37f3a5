#include "driver/samples.h"

#include <algorithm>
#include <array>
#include <random>

namespace sluice {
namespace {

// Empty, smaller than a stencil, around a vector, and past a tile each way on every target.
constexpr auto awkward_shapes = std::to_array<std::array<int64_t, 2>>(
    {{0, 5}, {5, 0}, {1, 1}, {2, 3}, {97, 131}, {128, 129}, {33, 256}, {133, 5}, {3, 4231}});
constexpr auto other_sizes =
    std::to_array<int64_t>({1, 2, 3, 4, 5, 7, 16, 31, 64, 129, 256, 300, 1024, 65536});
constexpr int attempts_per_shape = 200;
constexpr int64_t most_elements = 1 << 21;

class Sampler {
 public:
  Sampler(const Pipeline &pipeline, const Sizes &fixed, uint64_t seed)
      : pipeline_(pipeline), fixed_(given_sizes(pipeline, fixed)), random_(seed) {}

  /// Strays further from the shape asked for each time that the pipeline refuses it.
  std::optional<Call> sample(const std::array<int64_t, 2> &shape) {
    for (int attempt = 0; attempt < attempts_per_shape; attempt++) {
      const EntryValues entry = entry_near(shape, attempt);
      try {
        require_valid_entry(pipeline_, entry);
      } catch (const InputError &error) {
        refusal = error;
        continue;
      }
      const auto is_huge = [&](const Parameter &parameter) {
        return element_count(evaluate_shape(parameter.shape, entry)) > most_elements;
      };
      if (fixed_.size() == pipeline_.sizes.size() ||
          std::ranges::none_of(pipeline_.parameters, is_huge))
        return fill(entry);
    }
    return std::nullopt;
  }

  std::optional<InputError> refusal;

 private:
  int64_t below(uint64_t limit) { return static_cast<int64_t>(random_() % limit); }
  double fraction() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  EntryValues entry_near(const std::array<int64_t, 2> &shape, int attempt) {
    EntryValues entry = fixed_;
    for (const Size &size : pipeline_.sizes) {
      const Exprs &extents = pipeline_.parameters[size.parameter].shape;
      const auto later =
          std::count_if(extents.begin() + static_cast<ptrdiff_t>(size.axis) + 1, extents.end(),
                        [](const Expr &extent) { return extent->op != Op::Constant; });
      int64_t value = later < 2 ? shape[static_cast<size_t>(1 - later)] : 1 + below(3);
      if (attempt > 0 && below(2) == 0)
        value = below(2) == 0 ? other_sizes[static_cast<size_t>(below(other_sizes.size()))]
                              : below(static_cast<uint64_t>(value) + 1);
      entry.try_emplace(size.var, Scalar{value});
    }
    // Scalars are small, since they are often offsets, gains and extents.
    for (const Parameter &parameter : pipeline_.parameters) {
      if (!parameter.scalar) continue;
      const int64_t least = is_signed_integer(parameter.type) ? -3 : 0;
      entry[parameter.scalar] =
          is_float(parameter.type)
              ? scalar_from_real(parameter.type, 0.25 + 2 * fraction())
              : scalar_from_integer(parameter.type,
                                    least + below(parameter.type == Type::Bool ? 2 : 10));
    }
    return entry;
  }

  Scalar element(Type type) {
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

  Call fill(const EntryValues &entry) {
    Call call{.entry = entry};
    for (const Parameter &parameter : pipeline_.parameters) {
      Tensor &tensor =
          call.arguments.emplace_back(parameter.type, evaluate_shape(parameter.shape, entry));
      for (int64_t i = 0; !parameter.is_output && i < tensor.size(); i++)
        tensor.set(i, parameter.scalar ? entry.at(parameter.scalar) : element(parameter.type));
    }
    return call;
  }

  const Pipeline &pipeline_;
  EntryValues fixed_;
  std::mt19937_64 random_;
};

}  // namespace

std::vector<Call> sample_calls(const Pipeline &pipeline, const Sizes &fixed, uint64_t seed) {
  Sampler sampler(pipeline, fixed, seed);
  // With nothing left to vary but the data, one call for each layout will do.
  const size_t count = fixed.size() == pipeline.sizes.size() ? 3 : awkward_shapes.size();
  std::vector<Call> calls;
  for (size_t i = 0; i < count; i++) {
    if (std::optional<Call> call = sampler.sample(awkward_shapes[i]))
      calls.push_back(std::move(*call));
  }
  if (calls.empty())
    throw sampler.refusal.value_or(InputError(
        pipeline.span, "no sizes of a workable scale suit this pipeline; give them with --size"));
  return calls;
}

}  // namespace sluice
