#include "frontend/calls/pipeline_calls.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <span>

#include "frontend/entry_values.h"
#include "frontend/limits.h"
#include "frontend/parameters.h"
#include "frontend/slices.h"
#include "frontend/statements.h"
#include "frontend/survey.h"
#include "ir/print.h"

namespace sluice {
namespace {

bool same_borders(const std::vector<Border> &a, const std::vector<Border> &b) {
  return std::ranges::equal(a, b, [](const Border &one, const Border &other) {
    return one.mode == other.mode && (!one.outside || equal(one.outside, other.outside));
  });
}

class Inliner {
 public:
  Inliner(const ast::Expr &call, const ast::Pipeline &callee, Scope &caller, Builder &builder)
      : call_(call),
        callee_(callee),
        caller_(caller),
        scope_(caller.file()),
        builder_(builder),
        program_(builder.program) {}

  void run() {
    if (llvm::is_contained(builder_.callers, &callee_))
      throw InputError(Code::Recursion, call_.span,
                       fmt::format("this calls '{}' from within itself, and there is "
                                   "no recursion; use a 'for' or a 'while' loop",
                                   callee_.name.text));
    if (builder_.callers.size() == most_nesting)
      throw InputError(Code::TooDeep, call_.span,
                       fmt::format("calls are nested more than {} deep here", most_nesting));
    require_argument_count(call_, callee_.parameters.size());
    for (const auto &[parameter, argument] : llvm::zip(callee_.parameters, call_.args))
      bind(parameter, argument);
    declare_sizes(callee_, scope_, [&](size_t parameter, size_t axis) {
      return std::ranges::find(arrays_, &callee_.parameters[parameter], &Binding::source)
          ->shape[axis];
    });
    require_distinct_outputs();
    for (Binding &binding : arrays_) pass_in(binding);
    check_body(callee_, scope_, builder_);
    for (const Binding &binding : arrays_) {
      if (binding.is_output) pass_out(binding);
    }
  }

 private:
  /// An array, or a scalar that the callee writes.
  struct Binding {
    ast::Name name;
    /// Null for a record's member.
    const ast::Definition *source = nullptr;
    Slice slice;
    Exprs shape;
    bool is_input = true;
    bool is_output = false;
    /// Whether the callee's versions are the caller's own.
    bool is_direct = false;
  };

  [[nodiscard]] InputError mismatch(const ast::Definition &parameter, const ast::Expr &argument,
                                    std::string_view what) const {
    return InputError(error_at(Code::BadArgument, argument.span,
                               fmt::format("the parameter '{}' of '{}' {}", parameter.name.text,
                                           callee_.name.text, what))
                          .label(parameter.name.span, "declared here"));
  }

  void bind(const ast::Definition &parameter, const ast::Expr &argument) {
    if (argument.is_output && !parameter.is_output)
      throw mismatch(parameter, argument, "is not an output");
    const std::variant<Type, CType> declared = type_of(parameter, scope_.file());
    if (const auto *imported = std::get_if<CType>(&declared))
      return bind_imported(parameter, argument, *imported);
    const Type type = std::get<Type>(declared);
    if (parameter.shape.empty() && !parameter.is_output)
      return bind_scalar(parameter.name, stored_as(caller_.check(argument), type));

    std::optional<Slice> slice = slice_in(argument, caller_);
    if (!slice)
      throw mismatch(parameter, argument,
                     parameter.shape.empty() ? "is an output, so it takes a variable or an element"
                                             : "takes an array or a slice");
    slice->is_wide = type == Type::F64;
    const Binding &binding =
        add({parameter.name, &parameter, *slice, {}, parameter.is_input, parameter.is_output});
    const Type given = program_[slice->symbol(caller_).id].type;
    if (given != type)
      throw mismatch(parameter, argument,
                     fmt::format("holds {}, not {}", name_of(type), name_of(given)));
    if (binding.shape.size() != parameter.shape.size())
      throw mismatch(
          parameter, argument,
          fmt::format("has rank {}, not {}", parameter.shape.size(), binding.shape.size()));
  }

  const Binding &add(Binding binding) {
    if (binding.is_output) caller_.assignable(binding.slice.name);
    binding.shape = shape_of(binding.slice, caller_, builder_);
    scope_.declare(binding.name, ArraySymbol{binding.slice.symbol(caller_).id, binding.is_output});
    return arrays_.emplace_back(std::move(binding));
  }

  void bind_scalar(const ast::Name &name, const Expr &value) {
    if (const Expr known = as_entry_value(program_, value))
      return scope_.declare(name, typed_value(known, name.span));
    // A loop's counter stays one, so that it can still be seen to index in order.
    if (value->op == Op::Variable) return scope_.declare(name, value->vars[0]);
    scope_.declare(name, ArraySymbol{builder_.define_scalar(name.text, value)});
  }

  void bind_imported(const ast::Definition &parameter, const ast::Expr &argument,
                     const CType &type) {
    const auto *given = argument.kind == ast::Expr::Kind::Name
                            ? std::get_if<ImportedParameter>(&caller_.resolve(argument.name))
                            : nullptr;
    if (given == nullptr || given->identity != type.identity)
      throw mismatch(parameter, argument,
                     fmt::format("takes a parameter of the type '{}'", type.spelling));
    scope_.declare(parameter.name, *given);
    const Survey inside = survey(callee_, scope_.file());
    for (const Parameter &member : builder_.pipeline.parameters) {
      if (member.record != given->position) continue;
      const ast::Name name{parameter.name.text + "." + member.member(), parameter.name.span};
      if (!inside.mentioned.contains(name.text)) continue;
      if (member.scalar) {
        scope_.declare(name, member.scalar);
        continue;
      }
      const Slice whole{.name = {argument.name.text + "." + member.member(), argument.span},
                        .span = argument.span};
      add({name,
           nullptr,
           whole,
           {},
           parameter.is_input,
           parameter.is_output && inside.assigned.contains(name.text)});
    }
  }

  void require_distinct_outputs() {
    for (size_t i = 0; i < arrays_.size(); i++) {
      const Binding &later = arrays_[i];
      for (const Binding &earlier : std::span(arrays_).first(i)) {
        if (!earlier.is_output || !later.is_output ||
            earlier.slice.name.text != later.slice.name.text)
          continue;
        const std::string outputs =
            fmt::format("the outputs '{}' and '{}' of '{}'", earlier.name.text, later.name.text,
                        callee_.name.text);
        const Expr disjoint = are_disjoint(earlier.slice, later.slice, program_);
        if (is_integer_value(disjoint, 0))
          throw InputError(error_at(Code::OverlappingOutputs, later.slice.span,
                                    outputs + " may overlap; give one of them a 'var' of its own")
                               .label(earlier.slice.span, "the other output"));
        builder_.require(disjoint, outputs + " overlap", later.slice.span);
      }
    }
  }

  void pass_in(Binding &binding) {
    const Slice &slice = binding.slice;
    const ArrayId given = slice.symbol(caller_).id;
    Array own = builder_.next_version(given);
    own.shape = binding.shape;
    if (binding.source != nullptr) {
      const Exprs declared = scope_.shape(*binding.source);
      builder_.require_same_shape(
          binding.shape, declared,
          fmt::format("{} has the shape {}, but the parameter {} of {} needs {}",
                      slice.is_whole() ? slice.name.text : "a slice of " + slice.name.text,
                      describe_shape(binding.shape), binding.name.text, callee_.name.text,
                      describe_shape(declared)),
          slice.span);
      own.borders = scope_.borders(*binding.source, own.type);
    }
    binding.is_direct = slice.is_whole() && same_borders(own.borders, program_[given].borders);
    if (!binding.is_direct) own.name = binding.name.text;
    ArrayId first = given;
    if (!binding.is_input) {
      first = builder_.define_zero(std::move(own));
    } else if (!binding.is_direct) {
      first = define_slice(std::move(own), slice, given, builder_);
    }
    scope_.set_versions({{binding.name.text, first}});
  }

  void pass_out(const Binding &binding) {
    const ArrayId result = scope_.assignable(binding.name).id;
    ArrayId &variable = caller_.assignable(binding.slice.name).id;
    variable =
        binding.is_direct ? result : replace_slice(variable, binding.slice, result, builder_);
  }

  const ast::Expr &call_;
  const ast::Pipeline &callee_;
  Scope &caller_;
  Scope scope_;
  Builder &builder_;
  Program &program_;
  std::vector<Binding> arrays_;
};

}  // namespace

void inline_call(const ast::Expr &call, const ast::Pipeline &callee, Scope &caller,
                 Builder &builder) {
  Inliner(call, callee, caller, builder).run();
}

}  // namespace sluice
