#include "frontend/records.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "frontend/entry_values.h"
#include "frontend/scope.h"

namespace sluice {
namespace {

const CMember &declared_member(const ast::Definition &source, const CType &owner, FileScope &file) {
  const ast::Name &name = source.name;
  const auto member = std::ranges::find(owner.members, name.text, &CMember::path);
  if (member == owner.members.end()) {
    std::vector<std::string> paths;
    paths.reserve(owner.members.size());
    for (const CMember &each : owner.members) paths.push_back(each.path);
    throw InputError(
        error_at(Code::UnknownMember, name.span,
                 fmt::format(
                     "'{}' has no member '{}' that is a scalar, an array or a pointer to scalars",
                     owner.spelling, name.text))
            .suggest(name.text, paths));
  }
  if (!c_memory_holds(member->type, Scope(file).type_of(source)))
    throw InputError(
        Code::BadRecord, name.span,
        fmt::format("'{}' holds {} in C", name.text, name_of(member->type.value_or(Type::U8))));
  if (source.shape.empty() != (member->kind == CMember::Kind::Scalar))
    throw InputError(Code::BadRecord, name.span,
                     fmt::format("'{}' is {}", name.text,
                                 source.shape.empty() ? "not a scalar in C, so give it a shape"
                                                      : "a scalar in C, so it has no shape"));
  return *member;
}

Member array_member(const std::string &owner, const CMember &member, const ast::Definition *source,
                    Scope &scope) {
  Member result{.parameter = {.name = owner + "." + member.path,
                              .type = member.type.value_or(Type::U8),
                              .is_embedded = member.kind == CMember::Kind::Embedded},
                .is_const = member.is_const};
  Parameter &parameter = result.parameter;
  for (const int64_t extent : member.shape) parameter.shape.push_back(integer(extent));
  if (source == nullptr) return result;
  const Exprs shape = scope.shape(*source);
  if (parameter.is_embedded && !equal(shape, parameter.shape))
    throw InputError(
        Code::BadRecord, source->name.span,
        fmt::format("'{}' has the shape [{}] in C", member.path, fmt::join(member.shape, ", ")));
  parameter.type = scope.type_of(*source);
  parameter.shape = shape;
  parameter.comment = source->comment;
  result.borders = scope.borders(*source, parameter.type);
  return result;
}

}  // namespace

std::vector<Member> members_of(const std::string &owner, const CType &type, FileScope &file) {
  std::map<const CMember *, const ast::Definition *> definitions;
  if (const ast::Record *record = file.record_for(type)) {
    for (const ast::Definition &source : record->members) {
      const auto [entry, is_new] =
          definitions.emplace(&declared_member(source, type, file), &source);
      if (!is_new) throw declared_twice(source.name, entry->second->name.span);
    }
  }
  std::vector<Member> members;
  Scope scope(file);
  for (const CMember &member : type.members) {
    if (member.kind != CMember::Kind::Scalar || !member.type) continue;
    const Var var =
        entry_variable(owner + "." + member.path, *member.type, Range::of_type(*member.type));
    scope.declare({.text = member.path}, var);
    members.push_back({.parameter = {.name = var->name, .type = var->type, .scalar = var}});
  }
  for (const CMember &member : type.members) {
    const ast::Definition *source = definitions[&member];
    const bool has_own_shape =
        member.kind == CMember::Kind::Embedded && member.shape.size() <= ast::max_rank;
    if (has_own_shape || (source != nullptr && member.kind == CMember::Kind::Pointer))
      members.push_back(array_member(owner, member, source, scope));
  }
  return members;
}

}  // namespace sluice
