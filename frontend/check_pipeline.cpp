#include "frontend/check_pipeline.h"

#include "frontend/entry_values.h"
#include "frontend/float_widths.h"
#include "frontend/limits.h"
#include "frontend/parameters.h"
#include "frontend/records.h"
#include "frontend/statements.h"
#include "frontend/survey.h"

namespace sluice {
namespace {

class PipelineChecker {
 public:
  PipelineChecker(const ast::Pipeline &source, FileScope &file, size_t &host_calls)
      : source_(source),
        program_(file.program()),
        scope_(file),
        survey_(survey(source, file)),
        pipeline_{.name = source.name.text, .comment = source.comment, .span = source.name.span},
        builder_(program_, pipeline_, host_calls) {}

  CheckedPipeline run() {
    // Every name is declared before any shape is checked, since a shape may use a later parameter.
    for (const ast::Definition &parameter : source_.parameters) add_parameter(parameter);
    for (const auto &[position, type] : records_) add_members(position, type);
    declare_sizes(source_, scope_, [&](size_t parameter, size_t axis) {
      const std::string &name = source_.parameters[parameter].shape[axis].name.text;
      pipeline_.sizes.push_back(
          {entry_variable(name, Type::I32, {0, max_extent}), parameter, axis});
      return value_of(pipeline_.sizes.back().var);
    });
    require_fixed_sizes(source_, scope_);
    for (size_t i = 0; i < source_.parameters.size(); i++)
      add_shape(source_.parameters[i], pipeline_.parameters[i]);
    for (const Parameter &member : pipeline_.parameters) {
      if (member.record && member.is_used)
        builder_.require_extents(member.shape, member.name, member.span);
    }
    for (const Parameter &parameter : pipeline_.parameters) start(parameter);

    const llvm::SaveAndRestore current(scope_.file().builder, &builder_);
    check_body(source_, scope_, builder_);
    require_workable_size(program_, pipeline_);
    drop_unread_forms(program_, pipeline_.body, builder_.float_forms);
    for (const Parameter &parameter : pipeline_.parameters) {
      if (!parameter.has_array() || !parameter.is_output) continue;
      const ArrayId latest = symbol_of(parameter).id;
      if (latest != parameter.array) builder_.emit(Carry{latest, parameter.array});
    }
    return {std::move(pipeline_), std::move(builder_.inlined), std::move(builder_.skipped_names)};
  }

 private:
  ArraySymbol &symbol_of(const Parameter &parameter) {
    return std::get<ArraySymbol>(*scope_.find_local(parameter.name));
  }

  ArrayId add_array(const Parameter &parameter, std::vector<Border> borders) {
    return program_.add({.kind = parameter.is_input ? Array::Kind::Input : Array::Kind::Merge,
                         .name = parameter.name,
                         .type = parameter.type,
                         .shape = parameter.shape,
                         .borders = std::move(borders),
                         .span = parameter.span});
  }

  void add_parameter(const ast::Definition &source) {
    const size_t position = pipeline_.parameters.size();
    Parameter &parameter =
        pipeline_.parameters.emplace_back(Parameter{.name = source.name.text,
                                                    .is_input = source.is_input,
                                                    .is_output = source.is_output,
                                                    .shape = Exprs(source.shape.size(), integer(0)),
                                                    .comment = source.comment,
                                                    .span = source.name.span});
    const std::variant<Type, CType> type = type_of(source, scope_);
    if (const auto *imported = std::get_if<CType>(&type)) {
      parameter.c_type = imported->spelling;
      parameter.is_record = imported->is_struct;
      if (parameter.is_record) records_.emplace(position, *imported);
      return scope_.declare(source.name, ImportedParameter{position, imported->identity});
    }
    parameter.type = std::get<Type>(type);
    if (source.shape.empty() && !source.is_output) {
      parameter.scalar =
          entry_variable(parameter.name, parameter.type, Range::of_type(parameter.type));
      return scope_.declare(source.name, parameter.scalar);
    }
    parameter.array = add_array(parameter, {});
    scope_.declare(source.name, ArraySymbol{parameter.array, source.is_output});
  }

  void add_members(size_t position, const CType &type) {
    const ast::Definition &owner = source_.parameters[position];
    std::vector<Member> members = members_of(owner.name.text, type, scope_.file());
    for (Member &member : members) {
      Parameter &parameter = member.parameter;
      const ast::Name name{parameter.name, owner.name.span};
      parameter.record = position;
      parameter.span = name.span;
      parameter.is_used = survey_.mentioned.contains(name.text) ||
                          (parameter.scalar && shapes_use(members, parameter.scalar));
      if (parameter.is_used)
        scope_.file().imports().rely_on(
            std::ranges::find(type.members, parameter.member(), &CMember::path)->assumptions);
      if (parameter.scalar) {
        scope_.declare(name, parameter.scalar);
      } else {
        const bool is_assignable = owner.is_output && !member.is_const;
        parameter.is_output = is_assignable && survey_.assigned.contains(name.text);
        parameter.is_input = owner.is_input || !parameter.is_output;
        parameter.array = add_array(parameter, member.borders);
        scope_.declare(name, ArraySymbol{parameter.array, is_assignable});
      }
      pipeline_.parameters.push_back(parameter);
    }
  }

  /// Whether a member that is used needs `scalar` for its shape or its borders.
  [[nodiscard]] bool shapes_use(const std::vector<Member> &members, const Var &scalar) const {
    const auto needs = [&](const Expr &e) { return e && uses(e, scalar); };
    return std::ranges::any_of(members, [&](const Member &member) {
      return survey_.mentioned.contains(member.parameter.name) &&
             (std::ranges::any_of(member.parameter.shape, needs) ||
              std::ranges::any_of(member.borders, needs, &Border::outside));
    });
  }

  void add_shape(const ast::Definition &source, Parameter &parameter) {
    parameter.shape = scope_.shape(source);
    std::vector<Border> borders = scope_.borders(source, parameter.type);
    if (!parameter.has_array()) return;
    program_[parameter.array].shape = parameter.shape;
    program_[parameter.array].borders = std::move(borders);
  }

  /// What is `out` starts as 0.
  void start(const Parameter &parameter) {
    const bool is_out =
        !(parameter.record ? pipeline_.parameters[*parameter.record] : parameter).is_input;
    if (!is_out || !parameter.has_array() || !parameter.is_used) return;
    const llvm::SaveAndRestore place(builder_.span, parameter.span);
    symbol_of(parameter).id = builder_.define_zero(builder_.next_version(parameter.array));
  }

  const ast::Pipeline &source_;
  Program &program_;
  Scope scope_;
  Survey survey_;
  Pipeline pipeline_;
  Builder builder_;
  std::map<size_t, CType> records_;
};

}  // namespace

CheckedPipeline check_pipeline(const ast::Pipeline &source, FileScope &file, size_t &host_calls) {
  return PipelineChecker(source, file, host_calls).run();
}

}  // namespace sluice
