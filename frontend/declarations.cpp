#include "frontend/declarations.h"

#include <llvm/ADT/STLExtras.h>

#include "frontend/assignment.h"
#include "frontend/cached.h"
#include "frontend/calls/imported_names.h"
#include "frontend/float_widths.h"

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

bool is_skipped(const ast::Statement &source, size_t part) {
  return source.targets.size() > 1 && source.targets[part].name.text == "_";
}

/// The array `from`, under the name, the comment and any border that `source` gives.
Array named_as(const ast::Name &name, const ast::Definition &source, ArrayId from, Scope &scope,
               Builder &builder) {
  Array array = builder.next_version(from);
  array.name = name.text;
  array.comment = source.comment;
  array.span = name.span;
  if (!source.borders.empty())
    array.borders = scope.borders(source, array.type, array.shape.size());
  return array;
}

class LetChecker {
 public:
  LetChecker(const ast::Statement &source, bool is_passed_on, Scope &scope, Builder &builder)
      : source_(source),
        definition_(source.definition),
        is_passed_on_(is_passed_on),
        scope_(scope),
        builder_(builder) {}

  void run() {
    const size_t count = source_.targets.size();
    const ast::Expr &value = definition_.value;
    std::vector<ast::Expr> parts;
    if (definition_.indices.empty() && scope_.pipeline_called_by(value) != nullptr) {
      std::vector<std::string> names;
      names.reserve(count);
      for (const ast::Expr &target : source_.targets) names.push_back(target.name.text);
      parts = scope_.results_of(value, count, names);
      are_results_ = true;
    } else if (count == 1 || value.kind == Kind::Tuple) {
      parts = count == 1 ? std::vector{value} : value.args;
      require_part_count(value, parts.size(), count);
    }
    for (size_t i = 0; i < count; i++)
      symbols_.push_back(define(source_.targets[i].name, parts.empty() ? nullptr : &parts[i]));
    for (size_t i = 0; i < count; i++) declare_part(source_, i, symbols_[i], scope_);
  }

 private:
  /// `own` is the part's own expression, if it has one.
  ArraySymbol define(const ast::Name &name, const ast::Expr *own) {
    const ArraySymbol *whole =
        own != nullptr && definition_.indices.empty() ? scope_.whole_array(*own) : nullptr;
    if (whole != nullptr) return define_whole(name, *whole, own->span);
    Array stage{.name = name.text,
                .shape = scope_.shape(definition_),
                .comment = symbols_.empty() ? definition_.comment : Comment(),
                .span = name.span};
    builder_.require_extents(stage.shape, name.text, name.span);
    const Value value = value_at_indices(stage, own);
    return define_forms(stage, value);
  }

  Value value_at_indices(Array &stage, const ast::Expr *own) {
    if (definition_.indices.empty()) return part(stage, own);
    const auto names = scope_.block();
    const auto pointwise = scope_.use_host(nullptr);
    for (const ast::Name &name : definition_.indices) {
      stage.indices.push_back(
          make_var(name.text, Type::I32,
                   stage.shape.empty() ? Range::of_type(Type::I32) : Range{0, max_extent - 1}));
      scope_.declare(name, stage.indices.back());
    }
    return part(stage, own);
  }

  Value part(const Array &stage, const ast::Expr *own) {
    if (own != nullptr) return scope_.check(*own);
    // A function's arguments may have effects, so a scalar's are computed only once.
    if (stage.indices.empty() && definition_.value.kind == Kind::Call) {
      if (scalars_.empty()) scalars_ = scope_.parts_of(definition_.value, source_.targets.size());
      return scalars_[symbols_.size()];
    }
    std::vector<Value> earlier;
    for (const ArraySymbol &symbol : symbols_) {
      const Expr read =
          located_read(builder_.program, symbol.id, values_of(stage.indices), Op::Read, stage.span);
      earlier.push_back(typed_value(cast(Type::I32, read), stage.span));
    }
    return scope_.next_part(definition_.value, source_.targets.size(), earlier);
  }

  ArraySymbol define_whole(const ast::Name &name, const ArraySymbol &from, const Span &span) {
    Array stage = named_as(name, definition_, from.id, scope_, builder_);
    const bool converts = definition_.type && scope_.type_of(definition_) != stage.type;
    if (are_results_ && !converts && !source_.is_cached)
      return {builder_.adopt(std::move(stage), from.id)};
    stage.indices = indices_for(builder_.program[from.id]);
    if (converts) stage.borders.clear();
    return define_forms(
        stage, element_of(from, located_read(builder_.program, from.id, values_of(stage.indices),
                                             Op::Read, span)));
  }

  ArraySymbol define_forms(const Array &stage, const Value &value) {
    Expr definition =
        definition_.type ? stored_as(value, scope_.type_of(definition_)) : named_form(value);
    if (is_passed_on_ && !is_float(definition->type))
      definition = with_imported_names(definition_.value, definition, scope_.file());
    ArraySymbol symbol{define_stage(stage, definition)};
    if (!definition_.type && has_no_width(value)) {
      symbol.wide = define_stage(stage, with_type(value, Type::F64));
      symbol.beyond_f32 = literal_beyond_f32(value);
      builder_.float_forms.emplace_back(symbol.id, *symbol.wide);
    }
    return symbol;
  }

  ArrayId define_stage(Array stage, const Expr &definition) {
    // Among a tuple's parts, a border is for the arrays.
    const bool may_have_border = source_.targets.size() == 1 || !stage.indices.empty();
    if (!definition_.borders.empty() && may_have_border)
      stage.borders = scope_.borders(definition_, definition->type, stage.shape.size());
    stage.type = definition->type;
    stage.range = Range::of_type(stage.type);
    // The two forms of a float may not share variables.
    const std::vector<Var> shared = stage.indices;
    for (Var &index : stage.indices) index = std::make_shared<Variable>(*index);
    stage.definition = substitute(definition, shared, values_of(stage.indices));
    return source_.is_cached ? define_cached(std::move(stage), builder_)
                             : builder_.define(std::move(stage));
  }

  const ast::Statement &source_;
  const ast::Definition &definition_;
  bool is_passed_on_;
  Scope &scope_;
  Builder &builder_;
  /// Whether the parts are those of a pipeline's call.
  bool are_results_ = false;
  std::vector<Value> scalars_;
  /// Of the parts so far.
  std::vector<ArraySymbol> symbols_;
};

/// A `var` with no type takes that of its value, and the shape too.
ArrayId define_inferred(const ast::Definition &source, const ast::Expr &value, bool is_result,
                        Scope &scope, Builder &builder) {
  const ArraySymbol *whole = scope.whole_array(value);
  if (whole == nullptr) {
    const Value scalar = scope.check(value);
    scope.borders(source, scalar.natural_type(), 0);
    return builder.define({.name = source.name.text,
                           .type = scalar.natural_type(),
                           .definition = stored_as(scalar, scalar.natural_type()),
                           .comment = source.comment,
                           .span = source.name.span});
  }
  if (builder.program[whole->id].is_shapeless())
    throw InputError(Code::NeedsShape, value.span,
                     "this has no shape, and a 'var' needs one; give it a type, as in 'var a: "
                     "f32[H, W] = ...;'");
  Array first = named_as(source.name, source, whole->id, scope, builder);
  return is_result ? builder.adopt(std::move(first), whole->id)
                   : builder.define_copy(std::move(first), whole->id);
}

ArrayId define_declared(const ast::Statement &source, const ast::Expr &value, bool is_result,
                        Scope &scope, Builder &builder) {
  const ast::Definition &definition = source.definition;
  const Type type = scope.type_of(definition);
  Array first{.name = definition.name.text,
              .type = type,
              .shape = scope.shape(definition),
              .borders = scope.borders(definition, type),
              .indices = implicit_indices(definition.shape.size()),
              .definition = integer(0, type),
              .comment = definition.comment,
              .span = definition.name.span};
  builder.require_extents(first.shape, first.name, first.span);
  if (source.has_initializer && first.shape.empty()) {
    first.definition = stored_as(scope.check(value), type);
  } else if (source.has_initializer) {
    const auto pointwise = scope.use_host(nullptr);
    const Value element = whole_value(value, first, values_of(first.indices), scope, builder);
    first.definition = stored_as(element, type);
    if (is_result && is_whole_copy(first)) return builder.adopt(first, first.definition->array);
  }
  return builder.define(std::move(first));
}

}  // namespace

void check_let(const ast::Statement &source, bool is_passed_on, Scope &scope, Builder &builder) {
  LetChecker(source, is_passed_on, scope, builder).run();
}

void check_variable(const ast::Statement &source, Scope &scope, Builder &builder) {
  const ast::Definition &definition = source.definition;
  const bool is_result =
      source.has_initializer && scope.pipeline_called_by(definition.value) != nullptr;
  const ast::Expr value = scope.with_result_named(definition.value, {definition.name.text});
  const ArrayId first = definition.type
                            ? define_declared(source, value, is_result, scope, builder)
                            : define_inferred(definition, value, is_result, scope, builder);
  scope.declare(definition.name, ArraySymbol{first, true});
}

void declare_part(const ast::Statement &source, size_t part, const Symbol &symbol, Scope &scope) {
  if (!is_skipped(source, part)) scope.declare(source.targets[part].name, symbol);
}

void declare_faulty(const ast::Statement &source, Scope &scope) {
  if (source.kind == ast::Statement::Kind::Var) scope.declare_faulty(source.definition.name);
  for (const ast::Expr &target : source.targets) {
    const bool defines_output =
        std::get_if<OpenOutput>(scope.find_local(target.name.text)) != nullptr;
    if (source.kind == ast::Statement::Kind::Let || defines_output)
      scope.declare_faulty(target.name);
  }
}

}  // namespace sluice
