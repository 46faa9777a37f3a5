#include <clang/Frontend/ASTUnit.h>
#include <clang/Lex/Preprocessor.h>

#include "frontend/c_import/assumptions.h"

namespace sluice {
namespace {

using llvm::dyn_cast;
using llvm::dyn_cast_or_null;

std::optional<Scalar> scalar_from(const clang::APValue &value, Type type) {
  if (value.isInt())
    return scalar_from_integer(type, value.getInt().isSigned()
                                         ? Int128{value.getInt().getSExtValue()}
                                         : Int128{value.getInt().getZExtValue()});
  if (value.isFloat()) return scalar_from_real(type, value.getFloat().convertToDouble());
  return std::nullopt;
}

/// The type of the elements, after the extents of any arrays have been added to `shape`.
clang::QualType without_extents(const clang::ASTContext &context, clang::QualType type,
                                Shape &shape) {
  while (const clang::ConstantArrayType *array = context.getAsConstantArrayType(type)) {
    shape.push_back(array->getSExtSize());
    type = array->getElementType();
  }
  return type;
}

bool add_elements(const clang::ASTContext &context, const clang::Expr *value, size_t axis,
                  CTable &table) {
  const Shape rest(table.shape.begin() + static_cast<ptrdiff_t>(axis), table.shape.end());
  const size_t end = table.elements.size() + static_cast<size_t>(element_count(rest));
  if (const auto *list = dyn_cast<clang::InitListExpr>(value); list != nullptr && !rest.empty()) {
    for (const clang::Expr *item : list->inits()) {
      if (item == nullptr) item = list->getArrayFiller();
      if (!add_elements(context, item, axis + 1, table)) return false;
    }
  } else if (const auto *text = dyn_cast<clang::StringLiteral>(value->IgnoreParenImpCasts())) {
    for (unsigned i = 0; i < text->getLength(); i++)
      table.elements.push_back(scalar_from_integer(table.type, text->getCodeUnit(i)));
  } else if (!llvm::isa<clang::ImplicitValueInitExpr>(value)) {
    clang::Expr::EvalResult result;
    const std::optional<Scalar> scalar = value->EvaluateAsRValue(result, context)
                                             ? scalar_from(result.Val, table.type)
                                             : std::nullopt;
    if (!scalar) return false;
    table.elements.push_back(*scalar);
  }
  table.elements.resize(end);
  return true;
}

/// An enum is a byte on Hexagon. As a value it is an `int` everywhere, so that signatures agree.
std::optional<Type> value_type_of(const clang::ASTContext &context, clang::QualType type) {
  return type->isEnumeralType() && context.getTypeSize(type) <= 32 ? Type::I32
                                                                   : scalar_type_of(context, type);
}

std::string identity_of(clang::QualType type) {
  return type.getCanonicalType().getUnqualifiedType().getAsString();
}

}  // namespace

std::optional<Type> scalar_type_of(const clang::ASTContext &context, clang::QualType type) {
  if (type->isBooleanType()) return Type::Bool;
  if (type->isSpecificBuiltinType(clang::BuiltinType::Float)) return Type::F32;
  if (type->isSpecificBuiltinType(clang::BuiltinType::Double)) return Type::F64;
  if (!type->isIntegerType() || type->isBitIntType() || context.getTypeSize(type) > 64)
    return std::nullopt;
  // C makes an enum unsigned if it can, though its enumerators are `int`.
  const auto bytes = static_cast<int>(context.getTypeSize(type) / 8);
  return integer_type(
      bytes, type->isSignedIntegerOrEnumerationType() || (type->isEnumeralType() && bytes == 4));
}

std::optional<CTable> constant_value_of(const clang::VarDecl &variable) {
  const clang::ASTContext &context = variable.getASTContext();
  CTable table;
  const clang::VarDecl *defined = nullptr;
  const clang::Expr *value = variable.getAnyInitializer(defined);
  if (value == nullptr) return std::nullopt;
  const clang::QualType element = without_extents(context, defined->getType(), table.shape);
  const std::optional<Type> type = scalar_type_of(context, element);
  if (!type || !element.isConstQualified() || element.isVolatileQualified()) return std::nullopt;
  table.type = *type;
  return element_count(table.shape) > 0 && add_elements(context, value, 0, table)
             ? std::optional(table)
             : std::nullopt;
}

struct Imports::State {
  CCode &code;
  std::unique_ptr<clang::ASTUnit> unit;
  std::map<std::string, const clang::NamedDecl *> names;
  std::map<std::string, const clang::TagDecl *> tags;
  /// Those that find() has given.
  std::map<std::string, CConstant> constants;

  [[nodiscard]] const clang::ASTContext &context() const { return unit->getASTContext(); }

  void index(const clang::DeclContext &scope) {
    for (const clang::Decl *each : scope.decls()) {
      const auto *named = dyn_cast<clang::NamedDecl>(each);
      if (named == nullptr || named->isImplicit() || llvm::isa<clang::FieldDecl>(named)) continue;
      if (const auto *tag = dyn_cast<clang::TagDecl>(named)) {
        tags[tag->getNameAsString()] = tag;
        index(*tag);
      } else {
        names[named->getNameAsString()] = named;
      }
      code.file_scope_names.insert(named->getNameAsString());
    }
  }

  [[nodiscard]] const clang::MacroInfo *macro(const std::string &name) const {
    const clang::Preprocessor &preprocessor = unit->getPreprocessor();
    return preprocessor.getMacroInfo(preprocessor.getIdentifierInfo(name));
  }

  /// What a macro stands for, if that is an expression.
  [[nodiscard]] const clang::Expr *expansion(const std::string &name) const {
    const auto found = names.find(probe_for(name));
    if (found == names.end()) return nullptr;
    const auto *body = dyn_cast_or_null<clang::CompoundStmt>(found->second->getBody());
    const auto *value =
        body != nullptr && body->size() == 1 ? dyn_cast<clang::Expr>(body->body_front()) : nullptr;
    if (value == nullptr || value->containsErrors()) return nullptr;
    const auto *probed = dyn_cast<clang::ParenExpr>(value->IgnoreImpCasts());
    return probed == nullptr ? nullptr : probed->getSubExpr()->IgnoreImpCasts();
  }

  /// Integers and floats only: the address of an object is no value of ours.
  [[nodiscard]] CName from_expansion(const std::string &name, const clang::Expr &value) {
    const std::optional<Type> type = scalar_type_of(context(), value.getType());
    clang::Expr::EvalResult result;
    if (!type || !value.EvaluateAsRValue(result, context()) || result.HasSideEffects)
      return COpaque{};
    const std::optional<Scalar> scalar = scalar_from(result.Val, *type);
    if (!scalar) return COpaque{};
    return constants[name] = {*type, *scalar, type == Type::I32 || type == Type::F64,
                              operand_for(name, value), same_value(name, value, context())};
  }

  [[nodiscard]] CName from_declaration(const std::string &name,
                                       const clang::NamedDecl &declaration) {
    if (const auto *enumerator = dyn_cast<clang::EnumConstantDecl>(&declaration))
      return constants[name] = {Type::I64,
                                {enumerator->getInitVal().getExtValue()},
                                true,
                                name,
                                same_value(name, *enumerator)};
    if (const auto *function = dyn_cast<clang::FunctionDecl>(&declaration))
      return describe(*function);
    const auto *variable = dyn_cast<clang::VarDecl>(&declaration);
    if (variable == nullptr) return CUnusable{"a type"};
    const std::optional<CTable> table = constant_value_of(*variable);
    if (!table) return COpaque{};
    if (!table->shape.empty()) return *table;
    return constants[name] = {table->type, table->elements[0], false, name};
  }

  [[nodiscard]] CParameter describe(const clang::ParmVarDecl &source) const {
    const clang::QualType type = source.getType();
    CParameter parameter{.type = scalar_type_of(context(), type),
                         .spelling = type.getUnqualifiedType().getAsString(),
                         .identity = identity_of(type),
                         .needs_cast = type->isEnumeralType()};
    parameter.var = make_var(source.getName().empty() ? "argument" : source.getNameAsString(),
                             parameter.type.value_or(Type::I32));
    if (parameter.type) parameter.kind = CParameter::Kind::Scalar;
    if (!type->isPointerType()) return parameter;

    Shape rows;
    const clang::QualType pointee = without_extents(context(), type->getPointeeType(), rows);
    parameter.spelling = context().getPointerType(type->getPointeeType()).getAsString();
    parameter.pointee_identity = identity_of(pointee);
    parameter.is_const = pointee.isConstQualified();
    parameter.type = scalar_type_of(context(), pointee);
    if (parameter.pointee_identity == "struct sl_buffer") {
      parameter.kind = CParameter::Kind::Buffer;
    } else if (parameter.type || pointee->isVoidType()) {
      parameter.kind = CParameter::Kind::Pointer;
      parameter.assumptions = same_type(pointee, Held::InMemory, context());
      parameter.touches = {{}};
      if (!parameter.is_const) parameter.touches.push_back({.is_write = true});
    }
    return parameter;
  }

  [[nodiscard]] CFunction describe(const clang::FunctionDecl &declared) const {
    const clang::FunctionDecl &source =
        declared.getDefinition() != nullptr ? *declared.getDefinition() : declared;
    CFunction function{.name = source.getNameAsString(),
                       .result = scalar_type_of(context(), source.getReturnType()),
                       .is_variadic = source.isVariadic(),
                       .impurity = impurity_of(source),
                       .assumptions = same_type(source.getReturnType(), Held::ByValue, context())};
    for (const clang::ParmVarDecl *parameter : source.parameters())
      function.parameters.push_back(describe(*parameter));
    if (source.hasBody()) narrow_touches(source, function.parameters);
    for (CParameter &parameter : function.parameters) {
      if (std::ranges::any_of(parameter.touches,
                              [](const CTouch &touch) { return touch.elements.lo != nullptr; }))
        llvm::append_range(parameter.assumptions,
                           same_constants_in(source, unit->getPreprocessor()));
    }
    find_kept_pointers(source, function.parameters);
    return function;
  }

  void add_members(const clang::RecordDecl &record, const std::string &prefix, CType &owner) const {
    for (const clang::FieldDecl *field : record.fields()) {
      CMember member{.path = prefix + field->getNameAsString()};
      clang::QualType type = without_extents(context(), field->getType(), member.shape);
      if (!member.shape.empty()) {
        member.kind = CMember::Kind::Embedded;
      } else if (const clang::RecordDecl *inner = type->getAsRecordDecl()) {
        add_members(*inner, field->getName().empty() ? prefix : member.path + ".", owner);
      } else if (type->isPointerType()) {
        member.kind = CMember::Kind::Pointer;
        type = type->getPointeeType();
      }
      member.type =
          (member.kind == CMember::Kind::Scalar ? value_type_of : scalar_type_of)(context(), type);
      member.is_const = type.isConstQualified();
      member.assumptions = same_member(owner.spelling, member.path, *field);
      if (!field->getName().empty() && (member.type || type->isVoidType()))
        owner.members.push_back(std::move(member));
    }
  }
};

Imports::Imports(const Sources &sources, const SearchOptions &options, CCode &code)
    : state_(new State{code, parse_headers(sources, options, code)}) {
  if (!state_->unit) return;
  state_->index(*state_->context().getTranslationUnitDecl());
  code.uses_mpi = state_->names.contains("MPI_Init");
  const clang::SourceManager &files = state_->unit->getSourceManager();
  for (const auto &[name, state] : state_->unit->getPreprocessor().macros()) {
    const clang::MacroInfo *macro = state_->macro(name->getName().str());
    // A macro with parameters leaves a variable of its name alone.
    if (macro != nullptr)
      (macro->isObjectLike() ? code.visible_names : code.file_scope_names)
          .insert(name->getName().str());
  }
  for (unsigned i = 0; i < files.local_sloc_entry_size(); i++) {
    const clang::SrcMgr::SLocEntry &entry = files.getLocalSLocEntry(i);
    if (!entry.isFile() || entry.getFile().getIncludeLoc().isInvalid() ||
        clang::SrcMgr::isSystem(entry.getFile().getFileCharacteristic()))
      continue;
    const std::string path = entry.getFile().getName().str();
    if (std::ranges::count(code.paths, path) == 0) code.paths.push_back(path);
  }
}

Imports::~Imports() = default;

std::optional<CName> Imports::find(const std::string &name) {
  if (!state_->unit) return std::nullopt;
  const auto found = state_->names.find(name);
  const clang::NamedDecl *declaration = found == state_->names.end() ? nullptr : found->second;
  const clang::MacroInfo *macro = state_->macro(name);
  if (macro != nullptr && macro->isObjectLike()) {
    // `linux` and `unix` come from no header.
    if (state_->unit->getSourceManager().isWrittenInBuiltinFile(macro->getDefinitionLoc()))
      return std::nullopt;
    const clang::Expr *value = state_->expansion(name);
    if (value == nullptr) return CUnusable{"a macro that is not a value"};
    const auto *alias = dyn_cast<clang::DeclRefExpr>(value->IgnoreParenImpCasts());
    if (alias == nullptr) return state_->from_expansion(name, *value);
    declaration = alias->getDecl();
  }
  if (declaration == nullptr)
    return macro == nullptr
               ? std::nullopt
               : std::optional<CName>(CUnusable{"a macro with parameters; wrap it in a function"});
  // Kernels declare the constants that they use, and must not hide the header's.
  if (llvm::isa<clang::VarDecl, clang::EnumConstantDecl>(declaration))
    state_->code.visible_names.insert(name);
  return state_->from_declaration(name, *declaration);
}

std::optional<CType> Imports::find_type(const std::string &name) {
  clang::QualType type;
  CType result{.spelling = name};
  const auto named = state_->names.find(name);
  if (const auto *alias = named == state_->names.end()
                              ? nullptr
                              : dyn_cast<clang::TypedefNameDecl>(named->second)) {
    type = alias->getUnderlyingType();
    state_->code.visible_names.insert(name);
    rely_on(same_type(state_->context().getTypedefType(alias), Held::ByValue, state_->context()));
  } else if (const auto tag = state_->tags.find(name); tag != state_->tags.end()) {
    type = state_->context().getTagDeclType(tag->second);
    result.spelling = tag->second->getKindName().str() + " " + name;
  } else {
    return std::nullopt;
  }
  result.identity = identity_of(type);
  result.scalar = value_type_of(state_->context(), type);
  if (const clang::RecordDecl *record = type->getAsRecordDecl()) {
    result.is_struct = true;
    if (record->getDefinition() != nullptr)
      state_->add_members(*record->getDefinition(), "", result);
  }
  return result;
}

std::vector<std::string> Imports::names(NameRole role) const {
  std::vector<std::string> found;
  if (!state_->unit) return found;
  for (const auto &[name, declaration] : state_->names) {
    const bool is_type = llvm::isa<clang::TypedefNameDecl>(declaration);
    const bool is_function = llvm::isa<clang::FunctionDecl>(declaration);
    if (is_type == (role == NameRole::Type) && is_function == (role == NameRole::Callee))
      found.push_back(name);
  }
  if (role == NameRole::Type) {
    for (const auto &[name, tag] : state_->tags) found.push_back(name);
  } else if (role == NameRole::Value) {
    for (const auto &[name, state] : state_->unit->getPreprocessor().macros())
      found.push_back(name->getName().str());
  }
  // Clang keeps its macros in no fixed order.
  std::ranges::sort(found);
  return found;
}

std::string Imports::origin_of(const std::string &name) const {
  const clang::MacroInfo *macro = state_->macro(name);
  const clang::SourceManager &files = state_->unit->getSourceManager();
  return files
      .getFilename(files.getExpansionLoc(macro != nullptr ? macro->getDefinitionLoc()
                                                          : state_->names.at(name)->getLocation()))
      .str();
}

void Imports::carry(const CFunction &function) {
  const auto &source = *llvm::cast<clang::FunctionDecl>(state_->names.at(function.name));
  add_definition(source, state_->code.definitions);
  rely_on(function.assumptions);
  for (const clang::ParmVarDecl *parameter : source.parameters())
    rely_on(same_type(parameter->getType(), Held::ByValue, state_->context()));
  rely_on(same_constants_in(source, state_->unit->getPreprocessor()));
}

void Imports::rely_on(const std::vector<CAssumption> &assumptions) {
  llvm::append_range(state_->code.assumptions, assumptions);
}

void Imports::rely_on_value(const std::string &name) {
  if (const auto found = state_->constants.find(name); found != state_->constants.end())
    rely_on(found->second.assumptions);
}

Expr Imports::by_name(const Expr &constant) {
  if (constant->op != Op::Constant || constant->vars.empty()) return nullptr;
  const auto found = state_->constants.find(constant->vars[0]->name);
  if (found == state_->constants.end() || !is_integer(found->second.type)) return nullptr;
  const CConstant &source = found->second;
  std::vector<CAssumption> &all = state_->code.assumptions;
  for (const CAssumption &assumption : source.assumptions) {
    if (const auto use = std::ranges::find(all, assumption); use != all.end()) all.erase(use);
  }
  return make(
      {.op = Op::Symbol, .type = source.type, .value = source.value, .name = source.spelling});
}

}  // namespace sluice
