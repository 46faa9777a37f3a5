#include "frontend/cached.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

class CacheBuilder {
 public:
  explicit CacheBuilder(Builder &builder) : builder_(builder), program_(builder.program) {}

  /// An array that `e` depends on, and that is neither a stage nor an `in` parameter.
  std::optional<ArrayId> obstacle_in(const Expr &e) {
    for (const ArrayId id : arrays_read_by(program_, e)) {
      if (!visited_.insert(id).second || is_constant_input(id)) continue;
      if (program_[id].kind != Array::Kind::Stage) return id;
      if (const std::optional<ArrayId> deeper = obstacle_in(program_[id].definition)) return deeper;
    }
    return std::nullopt;
  }

  ArrayId define(Array stage) {
    stage.reason_to_store = "it is cached between calls";
    cached_.body =
        builder_.collect(nullptr, [&] { cached_.array = define_clone(std::move(stage)); });
    builder_.emit(cached_);
    return cached_.array;
  }

 private:
  [[nodiscard]] bool is_constant_input(ArrayId id) const {
    return std::ranges::any_of(builder_.pipeline.parameters, [&](const Parameter &parameter) {
      return parameter.has_array() && parameter.array == id && !parameter.is_output;
    });
  }

  void note_scalars(const Expr &e) {
    for_each_node(e, [&](const Expr &node) {
      if (node->op == Op::Variable && node->vars[0]->is_entry &&
          !llvm::is_contained(cached_.scalars, node->vars[0]))
        cached_.scalars.push_back(node->vars[0]);
    });
  }

  void note_edges(const Array &array) {
    for (const Expr &extent : array.shape) note_scalars(extent);
    for (const Border &border : array.borders) {
      if (border.outside) note_scalars(border.outside);
    }
  }

  ArrayId define_clone(Array stage) {
    const std::vector<Var> shared = stage.indices;
    for (Var &index : stage.indices) index = std::make_shared<Variable>(*index);
    stage.definition = rewrite(
        substitute(stage.definition, shared, values_of(stage.indices)),
        [&](const Expr &e) { return is_read(e) ? with_array(e, own_version(e->array)) : e; });
    note_scalars(stage.definition);
    note_edges(stage);
    return builder_.define(std::move(stage));
  }

  ArrayId own_version(ArrayId id) {
    if (const auto found = own_.find(id); found != own_.end()) return found->second;
    Array array = program_[id];
    if (array.kind == Array::Kind::Input) {
      cached_.inputs.push_back(id);
      note_edges(array);
    }
    array.reason_to_store.clear();
    return own_[id] = array.kind == Array::Kind::Stage ? define_clone(std::move(array)) : id;
  }

  Builder &builder_;
  Program &program_;
  Cached cached_;
  std::set<ArrayId> visited_;
  std::map<ArrayId, ArrayId> own_;
};

}  // namespace

ArrayId define_cached(Array stage, Builder &builder) {
  if (stage.is_shapeless())
    throw InputError(
        Code::NeedsShape, stage.span,
        fmt::format("'{}' has no shape, so it cannot be cached; give each index an extent",
                    stage.name));
  CacheBuilder cache(builder);
  const std::optional<ArrayId> obstacle = cache.obstacle_in(stage.definition);
  if (obstacle && builder.callers.size() == 1)
    throw InputError(
        error_at(Code::NotCacheable, stage.span,
                 fmt::format("'{}' depends on '{}', but what is cached may use only constants, "
                             "sizes, 'in' parameters and 'let's of those",
                             stage.name, builder.program[*obstacle].name))
            .label(builder.program[*obstacle].span, "it gets its value here"));
  return obstacle || !builder.is_at_top_level() ? builder.define(std::move(stage))
                                                : cache.define(std::move(stage));
}

}  // namespace sluice
