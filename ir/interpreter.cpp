#include "ir/interpreter.h"

#include <fmt/format.h>
#include <llvm/ADT/Hashing.h>

#include <array>
#include <cmath>
#include <deque>
#include <unordered_map>

namespace sluice {
namespace {

using Point = std::array<int32_t, 6>;

struct PointHash {
  size_t operator()(const Point &point) const {
    return llvm::hash_combine_range(point.begin(), point.end());
  }
};

/// The points of a shapeless stage that have been computed, in runs along its last axis.
class Memo {
 public:
  static constexpr int32_t run_length = 64;
  struct Run {
    uint64_t known = 0;
    std::vector<uint8_t> bytes;
  };

  /// The run that starts at `first`. It stays where it is while others are added.
  Run &run_at(const Point &first) {
    const size_t hash = PointHash()(first);
    auto &[recent_first, recent] = recent_[hash % recent_.size()];
    if (recent == nullptr || recent_first != first) {
      recent_first = first;
      recent = &runs_[first];
    }
    return *recent;
  }

 private:
  std::unordered_map<Point, Run, PointHash> runs_;
  std::array<std::pair<Point, Run *>, 61> recent_{};
};

/// An expression with its variables and arrays looked up beforehand.
struct Code {
  const Node *node = nullptr;
  std::vector<Code> args;
  /// Nothing is recursive, so each variable needs only one cell.
  std::vector<Scalar *> cells;
};

struct ArrayState {
  Shape shape;
  Tensor computed;
  const Tensor *data = nullptr;
  Code definition;
  std::vector<Scalar *> index_cells;
  Memo memo;
};

class Interpreter {
 public:
  Interpreter(const Program &program, const EntryValues &entry)
      : program_(program), entry_(entry), cells_(entry), arrays_(program.arrays.size()) {
    for (const Function &function : program.functions) functions_.push_back(prepare(function.body));
    for (size_t i = 0; i < program.arrays.size(); i++) {
      if (program.arrays[i].kind == Array::Kind::Table) define_table(program.arrays[i], arrays_[i]);
    }
  }

  Scalar run(const Expr &e) { return evaluate(prepare(e)); }

  void run(const Pipeline &pipeline, std::vector<Tensor> &arguments) {
    for (size_t i = 0; i < arguments.size(); i++) {
      const Parameter &parameter = pipeline.parameters[i];
      if (parameter.is_output || parameter.scalar) continue;
      state(parameter.array).data = &arguments[i];
      state(parameter.array).shape = arguments[i].shape;
    }
    for (const ArrayId id : pipeline.body) define_stage(program_[id], state(id));
    for (size_t i = 0; i < arguments.size(); i++) {
      const Parameter &parameter = pipeline.parameters[i];
      if (parameter.is_output) arguments[i] = *state(parameter.array).data;
    }
  }

 private:
  ArrayState &state(ArrayId id) { return arrays_[static_cast<size_t>(id)]; }

  std::vector<Scalar *> cells_of(const std::vector<Var> &vars) {
    std::vector<Scalar *> cells;
    cells.reserve(vars.size());
    for (const Var &var : vars) cells.push_back(&cells_[var]);
    return cells;
  }

  Code prepare(const Expr &e) {
    Code code{
        e.get(), {}, cells_of(e->op == Op::Call ? program_[e->function].parameters : e->vars)};
    for (const Expr &arg : e->args) code.args.push_back(prepare(arg));
    return code;
  }

  void allocate(const Array &array, ArrayState &target) {
    target.shape = evaluate_shape(array.shape, entry_);
    target.computed = Tensor(array.type, target.shape);
    target.data = &target.computed;
  }

  void define_table(const Array &table, ArrayState &target) {
    allocate(table, target);
    int64_t index = 0;
    for (const Scalar &value : table.elements) target.computed.set(index++, value);
  }

  void define_stage(const Array &stage, ArrayState &target) {
    target.definition = prepare(stage.definition);
    target.index_cells = cells_of(stage.indices);
    if (stage.is_shapeless()) return;
    allocate(stage, target);
    Shape position(stage.rank());
    for (int64_t i = 0, count = target.computed.size(); i < count; i++) {
      for (size_t axis = 0; axis < position.size(); axis++)
        target.index_cells[axis]->integer = position[axis];
      target.computed.set(i, evaluate(target.definition));
      advance(position, target.shape);
    }
  }

  static bool is_true(Scalar value) { return value.integer != 0; }

  Scalar evaluate(const Code &code) {
    const Node &node = *code.node;
    switch (node.op) {
      case Op::Constant: return node.value;
      case Op::Variable: return *code.cells[0];
      case Op::Read: return read(code);
      case Op::Call: return call(code);
      case Op::Reduce: return reduce(code);
      case Op::Let: *code.cells[0] = evaluate(code.args[0]); return evaluate(code.args[1]);
      case Op::Select: return evaluate(code.args[is_true(evaluate(code.args[0])) ? 1 : 2]);
      case Op::And: return is_true(evaluate(code.args[0])) ? evaluate(code.args[1]) : Scalar{0};
      case Op::Or: return is_true(evaluate(code.args[0])) ? Scalar{1} : evaluate(code.args[1]);
      default: {
        std::array<Scalar, 3> values;
        for (size_t i = 0; i < code.args.size(); i++) values[i] = evaluate(code.args[i]);
        return apply(node.op, node.type, code.args[0].node->type, values.data());
      }
    }
  }

  Scalar call(const Code &code) {
    // An argument may call the same function, so none is bound until all are known.
    std::vector<Scalar> values;
    values.reserve(code.args.size());
    for (const Code &arg : code.args) values.push_back(evaluate(arg));
    for (size_t i = 0; i < values.size(); i++) *code.cells[i] = values[i];
    return evaluate(functions_[static_cast<size_t>(code.node->function)]);
  }

  template <class Visitor>
  void for_each_point(const Code &code, size_t range, const Visitor &visitor) {
    if (range == code.cells.size()) return visitor();
    const int64_t end = evaluate(code.args[3 * range + 1]).integer;
    const int64_t step = evaluate(code.args[3 * range + 2]).integer;
    for (int64_t i = evaluate(code.args[3 * range]).integer; i < end; i += step) {
      code.cells[range]->integer = i;
      for_each_point(code, range + 1, visitor);
    }
  }

  Scalar reduce(const Code &code) {
    const Reduction reduction = code.node->reduction;
    const Code &body = code.args.back();
    const Type type = body.node->type;
    const Op combiner = combiner_of(reduction);
    Scalar total = identity_of(reduction, type);
    Scalar position = evaluate(code.args[0]);
    for_each_point(code, 0, [&] {
      const std::array pair{evaluate(body), total};
      if (!finds_position(reduction)) {
        total = apply(combiner, type, type, pair.data());
      } else if (is_true(apply(combiner, Type::Bool, type, pair.data())) ||
                 (std::isnan(total.real) && !std::isnan(pair[0].real))) {
        total = pair[0];
        position = *code.cells[0];
      }
    });
    return finds_position(reduction) ? position : total;
  }

  Scalar read(const Code &code) {
    const Array &array = program_[code.node->array];
    ArrayState &source = state(code.node->array);
    Point point{};
    for (size_t axis = 0; axis < code.args.size(); axis++) {
      point[axis] = static_cast<int32_t>(evaluate(code.args[axis]).integer);
    }
    if (source.data == nullptr) return read_shapeless(array, source, point);

    int64_t offset = 0;
    for (size_t axis = 0; axis < code.args.size(); axis++) {
      const int64_t extent = source.shape[axis];
      int64_t index = point[axis];
      if (index < 0 || index >= extent) {
        const Border *border = array.borders.empty() ? nullptr : &array.borders[axis];
        if (border != nullptr && border->outside) return evaluate_entry(border->outside, entry_);
        if (border == nullptr || extent == 0) {
          throw InputError(
              code.node->span,
              fmt::format("'{}' is read at {} on an axis of extent {}", array.name, index, extent));
        }
        index = fold_back(border->mode, index, extent);
      }
      offset = offset * extent + index;
    }
    return source.data->get(offset);
  }

  static int64_t fold_back(Op mode, int64_t index, int64_t extent) {
    const std::array position{Scalar{index}, Scalar{extent}};
    return apply(mode, Type::I32, Type::I32, position.data()).integer;
  }

  Scalar read_shapeless(const Array &stage, ArrayState &source, const Point &point) {
    const size_t last = stage.rank() - 1;
    const auto size = static_cast<size_t>(bytes_of(stage.type));
    Point first = point;
    first[last] &= -Memo::run_length;
    const auto place = static_cast<size_t>(point[last] - first[last]);
    Memo::Run &run = source.memo.run_at(first);
    if ((run.known >> place & 1U) != 0) return load_scalar(stage.type, &run.bytes[place * size]);

    for (size_t axis = 0; axis <= last; axis++) source.index_cells[axis]->integer = point[axis];
    const Scalar value = evaluate(source.definition);
    run.bytes.resize(Memo::run_length * size);
    run.known |= uint64_t{1} << place;
    store_scalar(stage.type, value, &run.bytes[place * size]);
    return value;
  }

  const Program &program_;
  const EntryValues &entry_;
  std::map<Var, Scalar> cells_;
  std::deque<ArrayState> arrays_;
  std::vector<Code> functions_;
};

}  // namespace

Scalar evaluate_entry(const Expr &e, const EntryValues &values) {
  if (e->op == Op::Constant) return e->value;
  if (e->op == Op::Variable) return values.at(e->vars[0]);
  std::array<Scalar, 3> args;
  for (size_t i = 0; i < e->args.size(); i++) args[i] = evaluate_entry(e->args[i], values);
  return apply(e->op, e->type, e->args[0]->type, args.data());
}

Shape evaluate_shape(const Exprs &shape, const EntryValues &values) {
  Shape extents;
  for (const Expr &extent : shape) extents.push_back(evaluate_entry(extent, values).integer);
  return extents;
}

Scalar evaluate_closed(const Program &program, const Expr &e) {
  const EntryValues none;
  return Interpreter(program, none).run(e);
}

void interpret(const Program &program, const Pipeline &pipeline, const EntryValues &values,
               std::vector<Tensor> &arguments) {
  Interpreter(program, values).run(pipeline, arguments);
}

}  // namespace sluice
