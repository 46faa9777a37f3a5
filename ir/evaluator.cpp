#include "ir/evaluator.h"

#include <fmt/format.h>
#include <llvm/ADT/Hashing.h>

#include <cmath>

#include "ir/accurate_sum.h"
#include "ir/diagnostic_codes.h"

namespace sluice {
namespace {

bool is_true(Scalar value) { return value.integer != 0; }

Scalar convert(Type to, Type from, Scalar value) {
  return to == from ? value : apply(Op::Cast, to, from, &value);
}

}  // namespace

size_t Evaluator::PointHash::operator()(const Point &point) const {
  return llvm::hash_combine_range(point.begin(), point.end());
}

Evaluator::Memo::Run &Evaluator::Memo::run_at(const Point &first) {
  auto &[recent_first, recent] = recent_[PointHash()(first) % recent_.size()];
  if (recent == nullptr || recent_first != first) {
    recent_first = first;
    recent = &runs_[first];
  }
  return *recent;
}

Evaluator::Evaluator(const Program &program, const EntryValues &entry, Thunks thunks)
    : program_(program),
      entry_(entry),
      thunks_(std::move(thunks)),
      cells_(entry),
      arrays_(program.arrays.size()) {
  for (size_t i = 0; i < program.arrays.size(); i++) {
    const Array &table = program.arrays[i];
    if (table.kind != Array::Kind::Table) continue;
    arrays_[i].data = std::make_shared<Tensor>(table.type, evaluate_shape(table.shape, entry));
    int64_t index = 0;
    for (const Scalar &value : table.elements) arrays_[i].data->set(index++, value);
  }
}

std::vector<Scalar *> Evaluator::cells_of(const std::vector<Var> &vars) {
  std::vector<Scalar *> cells;
  cells.reserve(vars.size());
  for (const Var &var : vars) cells.push_back(&cells_[var]);
  return cells;
}

const Evaluator::Code &Evaluator::prepared(const Expr &e) {
  const auto found = codes_.find(e);
  return found != codes_.end() ? found->second : codes_.emplace(e, prepare(e)).first->second;
}

Evaluator::Code Evaluator::prepare(const Expr &e) {
  Code code{e.get(), {}, cells_of(e->op == Op::Call ? program_[e->function].parameters : e->vars)};
  for (const Expr &arg : e->args) code.args.push_back(prepare(arg));
  if (e->op == Op::Extern) code.thunk = thunks_(e->name);
  return code;
}

void Evaluator::define_stage(ArrayId id) {
  const Array &stage = program_[id];
  ArrayState &target = state(id);
  target = {nullptr, &prepared(stage.definition), cells_of(stage.indices)};
  if (stage.is_shapeless()) return;
  Tensor &tensor =
      *(target.data = std::make_shared<Tensor>(stage.type, evaluate_shape(stage.shape, entry_)));
  Shape position(stage.rank());
  for (int64_t i = 0, count = tensor.size(); i < count; i++) {
    for (size_t axis = 0; axis < position.size(); axis++)
      target.index_cells[axis]->integer = position[axis];
    tensor.set(i, evaluate(*target.definition));
    advance(position, tensor.shape);
  }
}

void Evaluator::apply_update(ArrayId id, Tensor &target) {
  const Code &each = prepared(program_[id].definition);
  const Code &store = each.args.back();
  std::vector<std::pair<int64_t, Scalar>> stores;
  for_each_point(each, 0, [&] {
    int64_t offset = 0;
    for (size_t axis = 0; axis < target.shape.size(); axis++) {
      const int64_t index = evaluate(store.args[axis]).integer;
      if (index < 0 || index >= target.shape[axis]) {
        if (store.node->op == Op::Scatter) return;
        throw InputError(sluice::Code::OutOfBounds, store.node->span,
                         fmt::format("'{}' is written at {} on an axis of extent {}",
                                     program_[id].name, index, target.shape[axis]));
      }
      offset = offset * target.shape[axis] + index;
    }
    stores.emplace_back(offset, evaluate(store.args.back()));
  });
  const Type type = store.args.back().node->type;
  for (auto [offset, value] : stores) {
    if (store.node->reduction != Reduction::Each) {
      const std::array pair{convert(type, target.type, target.get(offset)), value};
      value = convert(target.type, type,
                      apply(combiner_of(store.node->reduction), type, type, pair.data()));
    }
    target.set(offset, value);
  }
}

Scalar Evaluator::evaluate(const Code &code) {
  const Node &node = *code.node;
  switch (node.op) {
    case Op::Constant: return node.value;
    case Op::Variable: return *code.cells[0];
    case Op::Read:
    case Op::Load: return read(code);
    case Op::Call: return call(code);
    case Op::Extern: return call_c(code);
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

Scalar Evaluator::call(const Code &code) {
  // An argument may call the same function, so none is bound until all are known.
  std::vector<Scalar> values;
  values.reserve(code.args.size());
  for (const Code &arg : code.args) values.push_back(evaluate(arg));
  for (size_t i = 0; i < values.size(); i++) *code.cells[i] = values[i];
  return evaluate(prepared(program_[code.node->function].body));
}

Scalar Evaluator::call_c(const Code &code) {
  std::vector<uint64_t> bits(code.args.size());
  std::vector<void *> values(code.args.size());
  for (size_t i = 0; i < values.size(); i++)
    store_scalar(code.args[i].node->type, evaluate(code.args[i]), values[i] = &bits[i]);
  uint64_t result = 0;
  code.thunk(values.data(), &result);
  return load_scalar(code.node->type, &result);
}

template <class Visitor>
void Evaluator::for_each_point(const Code &code, size_t range, const Visitor &visitor) {
  if (range == code.cells.size()) return visitor();
  const int64_t end = evaluate(code.args[3 * range + 1]).integer;
  const int64_t step = evaluate(code.args[3 * range + 2]).integer;
  for (int64_t i = evaluate(code.args[3 * range]).integer; i < end; i += step) {
    code.cells[range]->integer = i;
    for_each_point(code, range + 1, visitor);
  }
}

Scalar Evaluator::reduce(const Code &code) {
  const Reduction reduction = code.node->reduction;
  const Code &body = code.args.back();
  const Type type = body.node->type;
  const Op combiner = combiner_of(reduction);
  Scalar total = identity_of(reduction, type);
  if (reduction == Reduction::Sum && is_float(type) && !program_.is_strict) {
    AccurateSum sum(total.real);
    for_each_point(code, 0, [&] { sum.add(evaluate(body).real); });
    return scalar_from_real(type, sum.value());
  }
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

Scalar Evaluator::read(const Code &code) {
  const Array &array = program_[code.node->array];
  ArrayState &source = state(code.node->array);
  Point point{};
  for (size_t axis = 0; axis < code.args.size(); axis++)
    point[axis] = static_cast<int32_t>(evaluate(code.args[axis]).integer);
  if (source.data == nullptr) return read_shapeless(array, source, point);

  int64_t offset = 0;
  for (size_t axis = 0; axis < code.args.size(); axis++) {
    const int64_t extent = source.data->shape[axis];
    int64_t index = point[axis];
    if (index < 0 || index >= extent) {
      const Border *border =
          array.borders.empty() || code.node->op == Op::Load ? nullptr : &array.borders[axis];
      if (border != nullptr && border->outside) return evaluate_entry(border->outside, entry_);
      if (border == nullptr || extent == 0) {
        throw InputError(
            sluice::Code::OutOfBounds, code.node->span,
            fmt::format("'{}' is read at {} on an axis of extent {}", array.name, index, extent));
      }
      const std::array position{Scalar{index}, Scalar{extent}};
      index = apply(border->mode, Type::I32, Type::I32, position.data()).integer;
    }
    offset = offset * extent + index;
  }
  return source.data->get(offset);
}

Scalar Evaluator::read_shapeless(const Array &stage, ArrayState &source, const Point &point) {
  const size_t last = stage.rank() - 1;
  const auto size = static_cast<size_t>(bytes_of(stage.type));
  Point first = point;
  first[last] &= -Memo::run_length;
  const auto place = static_cast<size_t>(point[last] - first[last]);
  Memo::Run &run = source.memo.run_at(first);
  if ((run.known >> place & 1U) != 0) return load_scalar(stage.type, &run.bytes[place * size]);

  for (size_t axis = 0; axis <= last; axis++) source.index_cells[axis]->integer = point[axis];
  const Scalar value = evaluate(*source.definition);
  run.bytes.resize(Memo::run_length * size);
  run.known |= uint64_t{1} << place;
  store_scalar(stage.type, value, &run.bytes[place * size]);
  return value;
}

}  // namespace sluice
