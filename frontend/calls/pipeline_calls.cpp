#include "frontend/calls/pipeline_calls.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <span>

#include "frontend/assignment.h"
#include "frontend/entry_values.h"
#include "frontend/limits.h"
#include "frontend/parameters.h"
#include "frontend/slices.h"
#include "frontend/statements.h"
#include "frontend/survey.h"
#include "ir/print.h"

namespace sluice {
namespace {

class Inliner {
 public:
  Inliner(const ast::Expr &call, const ast::Pipeline &callee, Scope &caller, Builder &builder)
      : call_(call),
        callee_(callee),
        caller_(caller),
        scope_(caller.file()),
        builder_(builder),
        program_(builder.program) {}

  std::vector<ArrayId> run(const std::vector<std::string> &names) {
    check_depth();
    take_arguments();
    const size_t record = builder_.inlined.size();
    builder_.inlined.push_back({&callee_, builder_.callers.size(), program_.arrays.size()});
    declare_types(callee_, hints_, call_.span, scope_);
    for (size_t i = 0; i < callee_.parameters.size(); i++) {
      i < arguments_.size() ? bind(i) : bind_result(i, names);
    }
    fix_sizes();
    require_distinct_outputs();
    for (Binding &binding : arrays_) pass_in(binding);
    check_callee();
    std::vector<ArrayId> results;
    for (const Binding &binding : arrays_) {
      const ArrayId last = builder_.inlined[record].parameters[binding.name.text] =
          last_version(binding);
      if (binding.is_result())
        results.push_back(last);
      else if (binding.is_output)
        pass_out(binding, last);
    }
    builder_.inlined[record].end = program_.arrays.size();
    return results;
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
    /// Whether `shape` is the argument's. Otherwise only the callee's signature can give it one.
    bool has_shape = true;
    /// For an output that the call leaves out: what its array is called.
    std::string result_name;

    [[nodiscard]] bool is_result() const { return !result_name.empty(); }
    [[nodiscard]] bool is_open() const { return source != nullptr && source->is_shapeless(); }
  };

  void check_depth() {
    if (builder_.has_given_up) throw AlreadyReported();
    if (std::cmp_greater(std::ranges::count(builder_.callers, &callee_), most_levels)) {
      builder_.has_given_up = true;
      throw endless_recursion(call_);
    }
    if (builder_.callers.size() == most_nesting)
      throw InputError(Code::TooDeep, call_.span,
                       fmt::format("calls are nested more than {} deep here", most_nesting));
  }

  /// Computes each argument once, from the left.
  void take_arguments() {
    const auto is_out = [](const ast::Definition &parameter) { return !parameter.is_input; };
    if (call_.args.size() > callee_.parameters.size() ||
        !llvm::all_of(llvm::drop_begin(callee_.parameters, call_.args.size()), is_out))
      require_argument_count(call_, callee_.parameters.size());
    for (const auto &[parameter, given] : llvm::zip(callee_.parameters, call_.args)) {
      if (given.is_output && !parameter.is_output)
        throw mismatch(parameter, given, "is not an output");
      const ast::Expr &argument =
          arguments_.emplace_back(parameter.is_output ? given : caller_.with_result_named(given));
      const bool is_named =
          argument.kind == ast::Expr::Kind::Name || argument.kind == ast::Expr::Kind::Subscript;
      const auto *open = is_named && parameter.is_output
                             ? std::get_if<OpenOutput>(caller_.find_local(argument.name.text))
                             : nullptr;
      const Symbol *symbol =
          is_named && open == nullptr && (parameter.is_output || !parameter.shape.empty())
              ? &caller_.resolve(argument.name)
              : nullptr;
      TypeHint &hint = hints_.emplace_back();
      Value &scalar = scalars_.emplace_back();
      if (open != nullptr) hint.type = open->type;
      if (const auto *array = std::get_if<ArraySymbol>(symbol)) hint = hint_of(*array, program_);
      if (is_scalar_input(parameter)) hint = hint_of(scalar = caller_.check(argument));
    }
  }

  [[nodiscard]] bool is_scalar_input(const ast::Definition &parameter) {
    if (!parameter.shape.empty() || parameter.is_output) return false;
    return (parameter.type && std::ranges::count(callee_.type_parameters, parameter.type->text,
                                                 &ast::Name::text) != 0) ||
           std::holds_alternative<Type>(type_of(parameter, scope_));
  }

  void check_callee() {
    Faults &faults = scope_.file().faults();
    const size_t failures = faults.failures();
    // Any other callee has its errors whoever calls it.
    const bool depends_on_call = callee_.is_generic() || callee_.name.span.file->is_standard;
    const auto shown =
        faults.within(depends_on_call ? std::vector{call_.span} : std::vector<Span>());
    builder_.calls.push_back(call_.span);
    const auto leave = llvm::make_scope_exit([&] { builder_.calls.pop_back(); });
    check_body(callee_, scope_, builder_);
    const auto is_undefined = [&](const Binding &binding) {
      return std::holds_alternative<OpenOutput>(*scope_.find_local(binding.name.text));
    };
    if (faults.failures() != failures && std::ranges::any_of(arrays_, is_undefined))
      throw AlreadyReported();
  }

  ArrayId last_version(const Binding &binding) {
    if (const auto *array = std::get_if<ArraySymbol>(scope_.find_local(binding.name.text)))
      return array->id;
    throw InputError(
        error_at(
            Code::NeedsShape, binding.name.span,
            fmt::format(
                "'{0}' is never defined; give it a value for all indices, as in '{0}[y, x] = ...;'",
                binding.name.text))
            .label(call_.span, "called from here"));
  }

  void fix_sizes() {
    declare_sizes(callee_, scope_, [&](size_t parameter, size_t axis) {
      const Binding &binding =
          *std::ranges::find(arrays_, &callee_.parameters[parameter], &Binding::source);
      return binding.has_shape ? binding.shape[axis] : nullptr;
    });
    for (const Binding &binding : arrays_) {
      for (const ast::Expr &extent :
           binding.has_shape ? std::vector<ast::Expr>() : binding.source->shape) {
        if (!scope_.introduces(extent, "a size")) continue;
        const std::string remedy =
            binding.is_result()
                ? fmt::format("pass a 'var' as '{}'", binding.name.text)
                : fmt::format("'{}' has no shape, so give it one, as in 'let t[y: H, x: W]'",
                              binding.slice.name.text);
        throw InputError(error_at(Code::UnfixedSize,
                                  binding.is_result() ? call_.span : binding.slice.span,
                                  fmt::format("no argument fixes the size '{}' of '{}'; {}",
                                              extent.name.text, callee_.name.text, remedy))
                             .label(extent.span, "declared here"));
      }
    }
    require_fixed_sizes(callee_, scope_);
  }

  [[nodiscard]] InputError mismatch(const ast::Definition &parameter, const ast::Expr &argument,
                                    std::string_view what) const {
    return bad_argument(callee_, parameter, argument.span, what);
  }

  void bind(size_t position) {
    const ast::Definition &parameter = callee_.parameters[position];
    const ast::Expr &argument = arguments_[position];
    const std::variant<Type, CType> declared = type_of(parameter, scope_);
    if (const auto *imported = std::get_if<CType>(&declared))
      return bind_imported(parameter, argument, *imported);
    const Type type = std::get<Type>(declared);
    if (parameter.is_const)
      return scope_.declare(parameter.name,
                            constant_argument(parameter, type, scalars_[position], program_));
    if (parameter.shape.empty() && !parameter.is_output)
      return bind_scalar(parameter.name, stored_as(scalars_[position], type));
    const auto [given, rank] = bind_array(parameter, argument, type);
    if (given != type)
      throw mismatch(parameter, argument,
                     fmt::format("holds {}, not {}", name_of(type), name_of(given)));
    if (rank != parameter.shape.size())
      throw mismatch(parameter, argument,
                     fmt::format("has rank {}, not {}", parameter.shape.size(), rank));
  }

  /// Returns the argument's type and rank.
  std::pair<Type, size_t> bind_array(const ast::Definition &parameter, const ast::Expr &argument,
                                     Type type) {
    Binding binding{parameter.name,
                    &parameter,
                    {.name = argument.name, .span = argument.span, .is_wide = type == Type::F64},
                    {},
                    parameter.is_input,
                    parameter.is_output};
    const bool is_name = argument.kind == ast::Expr::Kind::Name;
    if (const auto *open = is_name && !parameter.is_input
                               ? std::get_if<OpenOutput>(caller_.find_local(argument.name.text))
                               : nullptr) {
      binding.has_shape = false;
      scope_.declare(parameter.name, ArraySymbol{});
      arrays_.push_back(std::move(binding));
      return {open->type, open->rank};
    }
    const auto *symbol =
        is_name ? std::get_if<ArraySymbol>(&caller_.resolve(argument.name)) : nullptr;
    binding.has_shape = symbol == nullptr || !program_[symbol->id].is_shapeless();
    if (binding.has_shape) {
      const std::optional<Slice> slice = slice_in(argument, caller_);
      if (!slice)
        throw mismatch(parameter, argument,
                       parameter.shape.empty()
                           ? "is an output, so it takes a variable or an element"
                           : "takes an array or a slice");
      binding.slice.axes = slice->axes;
    }
    const Binding &added = add(std::move(binding));
    const Array &array = program_[added.slice.symbol(caller_).id];
    return {array.type, added.has_shape ? added.shape.size() : array.rank()};
  }

  /// As in `halve_left`, for `halve(left)`.
  [[nodiscard]] std::string subject() const {
    const bool is_named = !call_.args.empty() && call_.args[0].kind == ast::Expr::Kind::Name &&
                          call_.args[0].name.text.find('.') == std::string::npos;
    return is_named ? "_" + call_.args[0].name.text : "";
  }

  void bind_result(size_t position, const std::vector<std::string> &names) {
    const ast::Definition &parameter = callee_.parameters[position];
    const size_t result = position - arguments_.size();
    const bool is_only = callee_.parameters.size() == arguments_.size() + 1;
    const std::string unnamed =
        callee_.name.text + (is_only ? subject() : "_" + parameter.name.text);
    scope_.declare(parameter.name, ArraySymbol{.is_assignable = true});
    arrays_.push_back(
        {.name = parameter.name,
         .source = &parameter,
         .slice = {.span = call_.span},
         .is_input = false,
         .is_output = true,
         .has_shape = false,
         .result_name = result < names.size() && names[result] != "_" ? names[result] : unnamed});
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
        if (!earlier.is_output || !later.is_output || later.is_result() ||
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

  /// The array of a parameter that gets its shape from the callee's signature.
  Array as_declared(const Binding &binding, const std::string &name) {
    const ast::Definition &source = *binding.source;
    const Type type = scope_.type_of(source);
    Array own{.name = name,
              .type = type,
              .shape = scope_.shape(source),
              .borders = scope_.borders(source, type),
              .span = binding.slice.span};
    builder_.require_extents(own.shape, name, call_.span);
    return own;
  }

  /// What the caller calls the array of an output.
  std::string name_outside(const Binding &binding) {
    if (binding.is_result()) return binding.result_name;
    if (!binding.has_shape)
      return std::get<OpenOutput>(*caller_.find_local(binding.slice.name.text)).name;
    return binding.slice.is_whole() ? program_[binding.slice.symbol(caller_).id].name
                                    : binding.name.text;
  }

  void pass_open(const Binding &binding) {
    const Type type = scope_.type_of(*binding.source);
    scope_.borders(*binding.source, type);
    Symbol &own = *scope_.find_local(binding.name.text);
    if (binding.is_output) {
      own = OpenOutput{name_outside(binding), type, binding.source->shape.size(), builder_.body,
                       static_cast<ArrayId>(program_.arrays.size())};
      return;
    }
    const ArrayId given = binding.slice.symbol(caller_).id;
    own = ArraySymbol{given};
    if (binding.slice.is_whole()) return;
    Array part{.name = binding.name.text,
               .type = type,
               .shape = binding.shape,
               .span = binding.slice.span};
    for (const auto &[border, axis] : llvm::zip(program_[given].borders, binding.slice.axes)) {
      if (!axis.is_fixed) part.borders.push_back(border);
    }
    own = ArraySymbol{define_slice(std::move(part), binding.slice, given, builder_)};
  }

  void pass_in(Binding &binding) {
    if (binding.is_open()) return pass_open(binding);
    const Slice &slice = binding.slice;
    if (!binding.has_shape) {
      const ArrayId first = binding.is_input
                                ? builder_.define_copy(as_declared(binding, binding.name.text),
                                                       slice.symbol(caller_).id)
                                : builder_.define_zero(as_declared(binding, name_outside(binding)));
      *scope_.find_local(binding.name.text) = ArraySymbol{first, binding.is_output};
      return;
    }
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
    binding.is_direct = slice.is_whole() && own.borders == program_[given].borders;
    if (!binding.is_direct) own.name = binding.name.text;
    ArrayId first = given;
    if (!binding.is_input) {
      first = builder_.define_zero(std::move(own));
    } else if (!binding.is_direct) {
      first = define_slice(std::move(own), slice, given, builder_);
    }
    scope_.set_versions({{binding.name.text, first}});
  }

  void pass_out(const Binding &binding, ArrayId result) {
    if (!binding.has_shape) return define_output(binding.slice.name, result, caller_, builder_);
    ArrayId &variable = caller_.assignable(binding.slice.name).id;
    if (binding.is_open() && binding.slice.is_whole()) {
      variable = builder_.adopt(builder_.next_version(variable), result);
    } else {
      variable =
          binding.is_direct ? result : replace_slice(variable, binding.slice, result, builder_);
    }
  }

  const ast::Expr &call_;
  const ast::Pipeline &callee_;
  Scope &caller_;
  Scope scope_;
  Builder &builder_;
  Program &program_;
  /// With names in place of calls. These three have an entry for each argument.
  std::vector<ast::Expr> arguments_;
  std::vector<TypeHint> hints_;
  std::vector<Value> scalars_;
  std::vector<Binding> arrays_;
};

}  // namespace

std::vector<ArrayId> inline_call(const ast::Expr &call, const ast::Pipeline &callee,
                                 const std::vector<std::string> &names, Scope &caller,
                                 Builder &builder) {
  return Inliner(call, callee, caller, builder).run(names);
}

}  // namespace sluice
