// Which pointers a function plainly keeps after it returns. What cannot be seen is trusted.
#include <fmt/format.h>
#include <llvm/Support/Regex.h>

#include <map>

#include "frontend/c_import/clang_ast.h"

namespace sluice {
namespace {

using llvm::dyn_cast;
using llvm::isa;

/// Positions among the parameters of the function that the pipeline calls.
using Pointers = std::set<unsigned>;

bool is_request(clang::QualType type) {
  if (type->isPointerType() && type->getAs<clang::TypedefType>() == nullptr)
    type = type->getPointeeType();
  for (const auto *alias = type->getAs<clang::TypedefType>(); alias != nullptr;
       alias = alias->desugar()->getAs<clang::TypedefType>()) {
    if (alias->getDecl()->getName() == "MPI_Request") return true;
  }
  return false;
}

/// MPI's nonblocking and persistent operations end in a request. Its one-sided ones have none.
bool starts_transfer(const clang::FunctionDecl &function) {
  static const llvm::Regex mpi("^P?MPIX?_");
  static const llvm::Regex with_no_request(
      "_(Put|Get|Accumulate|Get_accumulate|Fetch_and_op|Compare_and_swap|Win_create|Win_attach|"
      "Buffer_attach|File_.*_begin)(_c)?$");
  const std::string name = function.getNameAsString();
  return mpi.match(name) &&
         (with_no_request.match(name) ||
          (!function.param_empty() && is_request(function.parameters().back()->getType()) &&
           function.parameters().back()->getType()->isPointerType() &&
           !llvm::StringRef(name).contains("MPI_Start") && function.param_size() > 1));
}

/// Whatever else takes a request may wait for it.
bool may_end_transfers(const clang::FunctionDecl &function) {
  static const llvm::Regex ends(
      "^P?MPI_(Win_(fence|flush.*|unlock.*|complete|free|detach)|Buffer_detach.*|File_.*_end)$");
  const std::string name = function.getNameAsString();
  return ends.match(name) ||
         (!llvm::StringRef(name).contains("MPI_Start") &&
          llvm::any_of(function.parameters(),
                       [](const clang::ParmVarDecl *each) { return is_request(each->getType()); }));
}

/// Follows the statements in the order of the source, and calls into the bodies of their callees.
class PointerFollower {
 public:
  std::map<unsigned, std::string> run(const clang::FunctionDecl &function) {
    std::vector<Pointers> arguments;
    for (const clang::ParmVarDecl *parameter : function.parameters()) {
      const auto position = static_cast<unsigned>(arguments.size());
      const clang::QualType type = parameter->getType();
      arguments.push_back(type->isPointerType() && !is_request(type) ? Pointers{position}
                                                                     : Pointers{});
      outermost_.insert(parameter);
    }
    enter(function, arguments);
    std::map<unsigned, std::string> reasons = transfers_;
    for (const auto &[place, stored] : stores_) {
      for (const unsigned position : stored)
        reasons[position] = fmt::format("it is stored in {}", place.front()->getNameAsString());
    }
    return reasons;
  }

 private:
  /// A variable, and the members that lead from it. Subscripts are left out.
  using Place = std::vector<const clang::ValueDecl *>;

  static constexpr int most_calls = 1000;

  Pointers enter(const clang::FunctionDecl &declared, const std::vector<Pointers> &arguments) {
    const clang::FunctionDecl *function = declared.getDefinition();
    if (starts_transfer(declared)) {
      for (const Pointers &argument : arguments) {
        for (const unsigned position : argument)
          transfers_[position] =
              fmt::format("{} goes on using it in the background", declared.getNameAsString());
      }
    } else if (function == nullptr && may_end_transfers(declared)) {
      transfers_.clear();
    }
    if (function == nullptr || !function->hasBody() || llvm::is_contained(active_, function) ||
        calls_++ >= most_calls)
      return {};
    for (const auto &[parameter, argument] : llvm::zip(function->parameters(), arguments))
      locals_[parameter] = argument;
    active_.push_back(function);
    follow(function->getBody());
    active_.pop_back();
    return std::exchange(results_[function], {});
  }

  /// Empty unless `e` starts from a variable.
  static Place place_of(const clang::Expr *e) {
    e = e->IgnoreParenCasts();
    if (const clang::VarDecl *variable = variable_in(e)) return {variable};
    if (const auto *subscript = dyn_cast<clang::ArraySubscriptExpr>(e))
      return place_of(subscript->getBase());
    if (const auto *unary = dyn_cast<clang::UnaryOperator>(e)) return place_of(unary->getSubExpr());
    const auto *member = dyn_cast<clang::MemberExpr>(e);
    Place place = member == nullptr ? Place() : place_of(member->getBase());
    if (!place.empty()) place.push_back(member->getMemberDecl());
    return place;
  }

  void assign(const clang::Expr *target, const Pointers &value) {
    const Place place = place_of(target);
    if (place.empty()) return;
    const auto *root = llvm::cast<clang::VarDecl>(place.front());
    const bool is_whole = variable_in(target) != nullptr;
    if (root->hasGlobalStorage() ||
        (!is_whole && root->getType()->isPointerType() && outermost_.contains(root))) {
      Pointers &stored = stores_[place];
      if (value.empty() || is_whole) stored.clear();
      stored.insert(value.begin(), value.end());
    } else if (is_whole) {
      locals_[root] = value;
    } else {
      locals_[root].insert(value.begin(), value.end());
    }
  }

  /// A callee that reads a stored pointer is what it was stored for, as with qsort's comparison.
  void note_read(const clang::Expr *e) {
    if (active_.size() > 1) stores_.erase(place_of(e));
  }

  Pointers call(const clang::CallExpr &e) {
    std::vector<Pointers> arguments;
    for (const clang::Expr *argument : e.arguments()) arguments.push_back(follow(argument));
    return e.getDirectCallee() == nullptr ? Pointers() : enter(*e.getDirectCallee(), arguments);
  }

  /// Returns the pointers that the value may hold, or the arrays that an lvalue may be in.
  Pointers follow(const clang::Stmt *statement) {
    if (statement == nullptr || isa<clang::UnaryExprOrTypeTraitExpr>(statement)) return {};
    if (const auto *invocation = dyn_cast<clang::CallExpr>(statement)) return call(*invocation);
    if (const auto *use = dyn_cast<clang::DeclRefExpr>(statement)) {
      if (const auto *callback = dyn_cast<clang::FunctionDecl>(use->getDecl()))
        enter(*callback, {});
      return locals_[use->getDecl()];
    }
    if (const auto *declarations = dyn_cast<clang::DeclStmt>(statement)) {
      for (const clang::Decl *each : declarations->decls()) {
        if (const auto *local = dyn_cast<clang::VarDecl>(each))
          locals_[local] = follow(local->getInit());
      }
      return {};
    }
    if (const auto *binary = dyn_cast<clang::BinaryOperator>(statement);
        binary != nullptr && binary->getOpcode() == clang::BO_Assign) {
      Pointers value = follow(binary->getRHS());
      assign(binary->getLHS(), value);
      return value;
    }
    Pointers all;
    for (const clang::Stmt *child : statement->children()) all.merge(follow(child));
    if (isa<clang::ReturnStmt>(statement)) results_[active_.back()].merge(all);
    const auto *e = dyn_cast<clang::Expr>(statement);
    if (e == nullptr) return {};
    if (const auto *load = dyn_cast<clang::ImplicitCastExpr>(e);
        load != nullptr && load->getCastKind() == clang::CK_LValueToRValue)
      note_read(load->getSubExpr());
    return e->isLValue() || !e->getType()->isArithmeticType() ? all : Pointers();
  }

  std::set<const clang::VarDecl *> outermost_;
  std::vector<const clang::FunctionDecl *> active_;
  int calls_ = 0;
  std::map<const clang::ValueDecl *, Pointers> locals_;
  std::map<const clang::FunctionDecl *, Pointers> results_;
  /// The places that outlive the call.
  std::map<Place, Pointers> stores_;
  std::map<unsigned, std::string> transfers_;
};

}  // namespace

void find_kept_pointers(const clang::FunctionDecl &function, std::vector<CParameter> &parameters) {
  for (auto &[position, reason] : PointerFollower().run(function))
    parameters[position].reason_kept = std::move(reason);
}

}  // namespace sluice
