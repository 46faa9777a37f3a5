// Kernels that differ only in their arrays and their sizes, such as a pyramid's levels, are one.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "ir/names.h"
#include "ir/sorting.h"
#include "passes/kernel/passes.h"
#include "passes/kernel/unifier.h"

namespace sluice {
namespace {

using Source = KernelParameter::Source;
using Kernels = std::vector<const Kernel *>;
using Parameters = std::vector<KernelParameter>;

bool is_entry(const KernelParameter &parameter) { return parameter.source == Source::Entry; }

bool is_of_array(const KernelParameter &parameter) {
  return parameter.source == Source::Data || parameter.source == Source::Stride;
}

/// The arrays come first, in the order of their first use, which unlike their own is the same in
/// each copy. Those that are written come last of them.
Parameters without_entries(const Kernel *kernel) {
  Parameters rest = kernel->parameters;
  std::erase_if(rest, is_entry);
  std::map<Var, size_t> first_uses;
  visit_expressions(kernel->body, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      for (const Var &var : e->vars) first_uses.try_emplace(var, first_uses.size());
    });
  });
  std::map<size_t, std::pair<int, size_t>> places;
  for (const KernelParameter &each : rest) {
    if (each.source == Source::Data)
      places[each.buffer] = {each.what.is_writable ? 1 : 0, first_uses[each.what.var]};
  }
  sort_by(rest, [&](const KernelParameter &each) {
    return is_of_array(each) ? places[each.buffer] : std::pair<int, size_t>(2, 0);
  });
  return rest;
}

std::set<Var> entries_of(const Kernel *kernel) {
  std::set<Var> vars;
  for (const KernelParameter &parameter : kernel->parameters) {
    if (is_entry(parameter)) vars.insert(parameter.what.var);
  }
  return vars;
}

/// The host passes them alike.
bool are_alike(const KernelParameter &a, const KernelParameter &b) {
  return a.source == b.source && a.axis == b.axis && a.packed_stride == b.packed_stride &&
         a.offset == b.offset;
}

bool can_match(const Kernel &a, const Kernel &b) {
  return a.body.size() == b.body.size() && a.resident_blocks == b.resident_blocks &&
         (!a.threads || equal(a.threads, b.threads)) &&
         std::ranges::equal(without_entries(&a), without_entries(&b), are_alike);
}

bool is_ordinal(llvm::StringRef word) {
  for (size_t i = 0; !ordinal(i).starts_with("number"); i++) {
    if (word == ordinal(i)) return true;
  }
  return word.consume_front("number") && !word.empty() && word.ltrim("0123456789").empty();
}

class Sharer {
 public:
  Sharer(const Program &program, const LoweredPipeline &lowered, Kernels copies)
      : program_(program),
        lowered_(lowered),
        copies_(std::move(copies)),
        parameters_(each_of(copies_, without_entries)),
        unifier_(each_of(copies_, entries_of),
                 [this](const std::string &text) { return with_names(text, names_); }) {}

  /// The first copy with the code of them all, and then the others with none. Empty if they differ.
  std::vector<Kernel> run() {
    name_arrays();
    Kernel shared = *copies_[0];
    for (size_t i = 0; i < parameters_[0].size(); i++) {
      Declaration what;
      if (!unifier_.declaration(
              each_of(parameters_, [&](const Parameters &own) { return own[i].what; }), what))
        return {};
      for (Parameters &own : parameters_) own[i].what = what;
    }
    if (!unifier_.block(each_of(copies_, [](const Kernel *each) { return &each->body; }),
                        shared.body))
      return {};
    shared.name = shared_name();
    shared.description =
        fmt::format("{} The same code is launched for {}.", shared.description, uses());
    std::vector<Kernel> kernels;
    for (size_t i = 0; i < copies_.size(); i++) {
      Kernel &kernel = kernels.emplace_back(i == 0 ? shared : *copies_[i]);
      kernel.parameters = parameters_for(i);
      if (i > 0) kernel.body.clear();
    }
    return kernels;
  }

 private:
  [[nodiscard]] const std::string &label_of(const Kernel *kernel) const {
    return lowered_.plan.groups[kernel->group].label;
  }

  [[nodiscard]] std::string uses() const {
    const std::string &first = label_of(copies_.front());
    const std::string &last = label_of(copies_.back());
    return copies_.size() == 2
               ? fmt::format("{} and {}", first, last)
               : fmt::format("{} arrays, from {} to {}", copies_.size(), first, last);
  }

  /// `level` for level1 and level2, and `sums_and_peaks` for those.
  [[nodiscard]] std::string shared_name() const {
    const auto stem_of = [](const Kernel *kernel) {
      const auto [before, last] = llvm::StringRef(kernel->name).rsplit('_');
      return is_ordinal(last) ? before : llvm::StringRef(kernel->name).rtrim("0123456789");
    };
    const llvm::StringRef stem = stem_of(copies_[0]);
    if (stem == stem_of(copies_[1])) return stem.str();
    return fmt::format("{}_{}_{}", copies_[0]->name, copies_.size() == 2 ? "and" : "to",
                       label_of(copies_.back()));
  }

  /// What a called pipeline calls the buffer, if the kernel has a stage that only stands for it.
  [[nodiscard]] std::string alias_of(const Kernel &kernel, size_t buffer) const {
    const Plan &plan = lowered_.plan;
    for (const Placement &placement : plan.groups[kernel.group].placements) {
      const Array &stage = program_[placement.array];
      const Expr &value = stage.definition;
      if (placement.kind != Placement::Kind::Written && is_read(value) &&
          plan.homes.contains(value->array) && plan.homes.at(value->array) == buffer &&
          equal(value->args, values_of(stage.indices)))
        return stage.name;
    }
    return "";
  }

  /// An array that differs from launch to launch is named for its role.
  void name_arrays() {
    std::set<std::string> taken;
    for (const auto &[i, first] : llvm::enumerate(parameters_[0])) {
      if (first.source != Source::Data) continue;
      const auto buffers =
          each_of(parameters_, [place = i](const Parameters &own) { return own[place].buffer; });
      std::string name = first.what.var->name;
      if (!llvm::all_equal(buffers)) {
        std::string role = first.what.is_writable ? "" : alias_of(*copies_[0], first.buffer);
        const auto stages = each_of(parameters_, [&, place = i](const Parameters &own) {
          const std::optional<ArrayId> array = own[place].what.var->array;
          return array ? program_[*array].name : "";
        });
        if (role.empty() && llvm::all_equal(stages)) role = stages[0];
        if (role.empty()) role = first.what.is_writable ? "dst" : "src";
        while (!taken.insert(role).second) role.insert(0, "other_");
        name = names_[name] = role;
      }
      const Exprs &shape = lowered_.buffer_shapes[first.buffer];
      const auto has_rank = [&](size_t buffer) {
        return lowered_.buffer_shapes[buffer].size() == shape.size();
      };
      if (!std::ranges::all_of(buffers, has_rank)) continue;
      constexpr std::array words{"width", "height", "depth"};
      size_t next = 0;
      for (size_t axis = shape.size(); axis-- > 0 && next < words.size();) {
        if (shape[axis]->op == Op::Constant) continue;
        unifier_.name_input(
            fmt::format("{}_{}", name, shape.size() == 1 ? "length" : words[next++]),
            each_of(buffers, [&](size_t buffer) { return lowered_.buffer_shapes[buffer][axis]; }));
      }
    }
  }

  /// The host's values follow the arrays.
  [[nodiscard]] Parameters parameters_for(size_t copy) const {
    Parameters all = parameters_[copy];
    Parameters inputs;
    for (const Unifier::Input &input : unifier_.inputs()) {
      if (input.is_used) inputs.push_back({.what = {input.var}, .value = input.values[copy]});
    }
    all.insert(std::ranges::find_if_not(all, is_of_array), inputs.begin(), inputs.end());
    return all;
  }

  const Program &program_;
  const LoweredPipeline &lowered_;
  Kernels copies_;
  std::vector<Parameters> parameters_;
  std::map<std::string, std::string> names_;
  Unifier unifier_;
};

/// An upper bound, with each taken as a pointer.
bool fits_a_launch(const Kernel &kernel, const Target &target) {
  return std::ssize(kernel.parameters) * 8 <= target.argument_bytes;
}

}  // namespace

void share_kernels(Module &module, const Target &target) {
  for (LoweredPipeline &lowered : module.pipelines) {
    std::vector<Kernels> families;
    for (const Kernel &kernel : lowered.kernels) {
      const Group &group = lowered.plan.groups[kernel.group];
      if (group.is_on_host) continue;
      const auto family = std::ranges::find_if(families, [&](const Kernels &each) {
        return can_match(*each[0], kernel) &&
               !Sharer(module.program, lowered, {each[0], &kernel}).run().empty();
      });
      (family != families.end() ? *family : families.emplace_back()).push_back(&kernel);
    }
    for (const Kernels &family : families) {
      if (family.size() == 1) continue;
      std::vector<Kernel> shared = Sharer(module.program, lowered, family).run();
      if (shared.empty() || !fits_a_launch(shared[0], target)) continue;
      const auto place_of = [&](const Kernel *kernel) {
        return static_cast<size_t>(kernel - lowered.kernels.data());
      };
      for (const auto &[old, kernel] : llvm::zip(family, shared)) {
        if (old != family[0]) kernel.same_as = place_of(family[0]);
        lowered.kernels[place_of(old)] = std::move(kernel);
      }
    }
  }
}

}  // namespace sluice
