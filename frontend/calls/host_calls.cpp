#include "frontend/calls/host_calls.h"

#include <fmt/format.h>

#include "frontend/calls/call_touches.h"
#include "frontend/calls/imported_names.h"
#include "frontend/entry_values.h"
#include "frontend/slices.h"

namespace sluice {
namespace {

using Passing = HostArgument::Kind;

class HostCallChecker {
 public:
  HostCallChecker(const ast::Expr &source, const CFunction &function, Scope &scope,
                  Builder &builder)
      : source_(source),
        function_(function),
        scope_(scope),
        builder_(builder),
        program_(builder.program),
        call_{.function = function.name} {}

  Expr run(bool uses_result) {
    const size_t count = function_.parameters.size();
    if (!function_.is_variadic || source_.args.size() < count)
      require_argument_count(source_, count);
    // Arguments may make host calls of their own, so arrays are looked up only after them all.
    for (size_t i = 0; i < source_.args.size(); i++)
      call_.arguments.push_back(
          with_names(i, i < count ? argument(i) : extra_argument(source_.args[i])));

    std::map<size_t, ArrayId> packed;
    for (const auto &[i, slice] : slices_) {
      if (needs_packing(slice)) packed.emplace(i, pack(slice));
    }
    for (size_t i = 0; i < count; i++) {
      if (call_.arguments[i].is_array()) call_.arguments[i].touches = touches_in(i);
    }
    for (const auto &[i, slice] : slices_)
      pass_array(i, slice, packed.contains(i) ? &packed.at(i) : nullptr);

    Expr result;
    if (uses_result && function_.result) {
      call_.result = program_.add({.kind = Array::Kind::HostResult,
                                   .name = function_.name + "_result",
                                   .type = *function_.result,
                                   .span = source_.span});
      scope_.file().imports().rely_on(function_.assumptions);
      result = read(*call_.result, *function_.result, {});
    }
    call_.site = builder_.next_site();
    program_.c_code.visible_names.insert(function_.name);
    builder_.emit(call_);
    for (const auto &[i, copy] : packed) {
      const std::optional<ArrayId> written = call_.arguments[i].result;
      if (!written) continue;
      ArrayId &variable = scope_.assignable(slices_.at(i).name).id;
      variable = replace_slice(variable, slices_.at(i), *written, builder_);
    }
    return result;
  }

 private:
  [[nodiscard]] InputError mismatch(size_t i, std::string_view what) const {
    const CParameter &parameter = function_.parameters[i];
    return {Code::BadArgument, source_.args[i].span,
            fmt::format("argument {} of '{}' is '{}', {}", i + 1, source_.name.text,
                        parameter.spelling, what)};
  }

  [[nodiscard]] const Symbol *symbol_in(const ast::Expr &e) {
    return e.kind == ast::Expr::Kind::Name && !e.is_output ? &scope_.resolve(e.name) : nullptr;
  }

  /// A C name that has no value here: MPI_DOUBLE, a global variable or a function.
  bool passes_c_name(const ast::Expr &e, HostArgument &result) {
    const Symbol *symbol = symbol_in(e);
    if (std::get_if<COpaque>(symbol) == nullptr && std::get_if<CFunction>(symbol) == nullptr)
      return false;
    result.kind = Passing::Verbatim;
    result.text = e.name.text;
    program_.c_code.visible_names.insert(result.text);
    return true;
  }

  HostArgument with_names(size_t i, HostArgument argument) {
    if (!argument.value || !only_passes_on(function_, i)) return argument;
    argument.value = with_imported_names(source_.args[i], argument.value, scope_.file());
    const Expr &bare = argument.value->op == Op::Cast ? argument.value->args[0] : argument.value;
    if (bare->op != Op::Symbol || !is_integer(argument.value->type)) return argument;
    return {.kind = Passing::Verbatim,
            .name = argument.name,
            .c_type = argument.c_type,
            .text = bare->name};
  }

  HostArgument argument(size_t i) {
    const CParameter &parameter = function_.parameters[i];
    const ast::Expr &e = source_.args[i];
    HostArgument result{.name = parameter.var->name};
    if (passes_c_name(e, result)) return result;
    if (const auto *imported = std::get_if<ImportedParameter>(symbol_in(e))) {
      pass_parameter(i, *imported, result);
    } else if (parameter.kind == CParameter::Kind::Scalar) {
      result.value = scope_.c_argument(e, parameter.var->type);
      if (parameter.needs_cast) result.c_type = parameter.spelling;
    } else if (parameter.kind == CParameter::Kind::Other) {
      throw mismatch(i, "so it takes a pipeline parameter of that type, or a name from the header");
    } else {
      prepare_array(i, result);
    }
    return result;
  }

  /// One that `...` takes, promoted as C does.
  HostArgument extra_argument(const ast::Expr &e) {
    HostArgument result{.name = "argument"};
    if (passes_c_name(e, result)) return result;
    const Value value = scope_.check(e);
    const Type type = value.is_bool() ? Type::I32 : promoted(value.natural_type());
    result.value = with_type(value, is_float(type) ? Type::F64 : type);
    return result;
  }

  void pass_parameter(size_t i, const ImportedParameter &given, HostArgument &result) const {
    const CParameter &parameter = function_.parameters[i];
    const std::vector<Parameter> &all = builder_.pipeline.parameters;
    const Parameter &own = all[given.position];
    const bool by_pointer = own.is_record && parameter.pointee_identity == given.identity;
    if (!by_pointer && parameter.identity != given.identity)
      throw mismatch(i, fmt::format("not '{}'", own.c_type));
    if (by_pointer && !parameter.is_const && !own.is_output)
      throw mismatch(
          i, fmt::format("but '{}' is read-only; make the pointer const, or the parameter 'inout'",
                         own.name));
    // C would see them as they were on entry.
    if (std::ranges::any_of(all, [&](const Parameter &member) {
          return member.record == given.position && member.is_output;
        }))
      throw InputError(Code::BadArgument, source_.args[i].span,
                       fmt::format("this pipeline assigns members of '{}', so a host call cannot "
                                   "take it whole; pass the members",
                                   own.name));
    result.kind = Passing::Verbatim;
    result.parameter = given.position;
    result.dereferences = own.is_record && !by_pointer;
  }

  void prepare_array(size_t i, HostArgument &result) {
    const CParameter &parameter = function_.parameters[i];
    const ast::Expr &e = source_.args[i];
    const bool is_buffer = parameter.kind == CParameter::Kind::Buffer;
    result.kind = is_buffer ? Passing::Buffer : Passing::Pointer;
    if (!is_buffer) result.c_type = parameter.spelling;
    scope_.file().imports().rely_on(parameter.assumptions);
    if (e.is_output && parameter.is_const) throw mismatch(i, "so it cannot be 'out'");
    if (!is_buffer && !parameter.reason_kept.empty())
      throw InputError(
          Code::BadArgument, e.span,
          fmt::format("'{}' keeps this pointer, since {}, but an array is lent only until the call "
                      "returns; start and finish its use in one C function",
                      source_.name.text, parameter.reason_kept));

    const std::optional<Slice> slice = slice_in(e, scope_);
    const bool is_assignable = slice && slice->symbol(scope_).is_assignable;
    if (is_buffer &&
        (!slice || !slice->is_whole() || program_[slice->symbol(scope_).id].rank() == 0))
      throw mismatch(i, "so it takes a whole array");
    // A function needs a writable sl_buffer even to ask for its data.
    if (!is_assignable && (e.is_output || (parameter.may_write() && !is_buffer)))
      throw mismatch(
          i,
          "which may be written, but this is read-only; make the pointer const, or pass a 'var'");
    if (!slice) {
      const Value value = scope_.check(e);
      result.array = builder_.define_scalar(
          result.name, stored_as(value, parameter.type.value_or(value.natural_type())));
      return;
    }
    const Type type = program_[slice->symbol(scope_).id].type;
    if (!c_memory_holds(parameter.type, type))
      throw mismatch(i, fmt::format("but '{}' holds {}", e.name.text, name_of(type)));
    slices_.emplace(i, *slice);
  }

  /// Whether no box of a buffer holds the slice.
  bool needs_packing(const Slice &slice) {
    return program_[slice.symbol(scope_).id].kind == Array::Kind::Table ||
           std::ranges::any_of(slice.axes,
                               [](const Slice::Axis &axis) { return axis.range.step != 1; });
  }

  ArrayId pack(const Slice &slice) {
    const ArrayId from = slice.symbol(scope_).id;
    return define_slice({.name = slice.name.text + "_packed",
                         .type = program_[from].type,
                         .shape = shape_of(slice, scope_, builder_),
                         .span = slice.span},
                        slice, from, builder_);
  }

  void pass_array(size_t i, const Slice &slice, const ArrayId *packed) {
    HostArgument &argument = call_.arguments[i];
    const ArraySymbol variable = slice.symbol(scope_);
    argument.array = packed != nullptr ? *packed : variable.id;
    for (size_t axis = 0; packed == nullptr && axis < slice.axes.size(); axis++) {
      const auto &[range, is_fixed] = slice.axes[axis];
      argument.slice.push_back(
          {range.start, is_fixed ? range.start : to_wrapping_expr(linearize(range.end) - 1)});
    }
    if (!variable.is_assignable ||
        (!source_.args[i].is_output && !function_.parameters[i].may_write()))
      return;
    Array next = builder_.next_version(argument.array, Array::Kind::HostResult);
    next.base = argument.array;
    const ArrayId written = program_.add(std::move(next));
    argument.result = written;
    if (packed == nullptr) scope_.assignable(slice.name).id = written;
  }

  [[nodiscard]] std::vector<Touch> touches_in(size_t i) const {
    const ast::Expr &e = source_.args[i];
    if (e.is_output) return {{.is_write = true, .is_certain = true}};
    const Exprs shape =
        slices_.contains(i) ? program_[slices_.at(i).symbol(scope_).id].shape : Exprs{};
    return touches_of(function_, call_, i, shape, program_, e.span);
  }

  const ast::Expr &source_;
  const CFunction &function_;
  Scope &scope_;
  Builder &builder_;
  Program &program_;
  HostCall call_;
  /// By the argument's position.
  std::map<size_t, Slice> slices_;
};

}  // namespace

Expr check_host_call(const ast::Expr &call, const CFunction &function, bool uses_result,
                     Scope &scope, Builder &builder) {
  return HostCallChecker(call, function, scope, builder).run(uses_result);
}

}  // namespace sluice
