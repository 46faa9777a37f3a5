#include "ir/reference/evaluator.h"

#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/SaveAndRestore.h>

#include <cmath>

#include "ir/reference/imported_rounding.h"
#include "ir/reference/pending_stores.h"
#include "ir/reference/totals.h"

namespace sluice {
namespace {

/// If rounding can move an access to more places than this, it may give anything.
constexpr double most_places = 64;

bool is_true(Scalar value) { return value.integer != 0; }

/// Visits each point from `first` to `last` inclusive, unless they are too many.
template <class Point, class Visitor>
bool for_each_in_box(const Point &first, const Point &last, const Visitor &visitor) {
  double count = 1;
  for (size_t axis = 0; axis < first.size(); axis++)
    count *= std::max(1.0 + last[axis] - first[axis], 0.0);
  if (count > most_places) return false;
  Point point = first;
  for (int i = 0; i < count; i++) {
    visitor(point);
    for (size_t axis = 0; axis < point.size(); axis++) {
      const bool is_last = point[axis] == last[axis];
      point[axis] = is_last ? first[axis] : point[axis] + 1;
      if (!is_last) break;
    }
  }
  return true;
}

template <class Point>
void clip(Point &first, Point &last, const Shape &shape) {
  for (size_t axis = 0; axis < shape.size(); axis++) {
    first[axis] = std::max(first[axis], 0);
    last[axis] = std::min(last[axis], static_cast<int32_t>(shape[axis] - 1));
  }
}

}  // namespace

size_t Evaluator::PointHash::operator()(const Point &point) const {
  uint64_t hash = 0;
  for (const int32_t index : point) hash = hash * 1000003 + static_cast<uint32_t>(index);
  return hash;
}

Evaluator::Memo::Run &Evaluator::Memo::run_at(const Point &first) {
  auto &[recent_first, recent] = recent_[PointHash()(first) % recent_.size()];
  if (recent == nullptr || recent_first != first) {
    recent_first = first;
    recent = &runs_[first];
  }
  return *recent;
}

Evaluator::Evaluator(const Program &program, const EntryValues &entry, const Setup &setup)
    : program_(program),
      entry_(entry),
      setup_(setup),
      arithmetic_(setup.tracking, program.is_strict),
      arrays_(program.arrays.size()) {
  for (const auto &[var, value] : entry) cell(var) = value;
  for (size_t i = 0; i < program.arrays.size(); i++) {
    const Array &table = program.arrays[i];
    if (table.kind != Array::Kind::Table) continue;
    arrays_[i].data =
        std::make_shared<EstimateTensor>(Tensor(table.type, evaluate_shape(table.shape, entry)));
    int64_t index = 0;
    for (const Scalar &value : table.elements) arrays_[i].data->set(index++, value);
  }
}

void Evaluator::stop(const Span &span) const {
  throw TooManySteps(span,
                     fmt::format("ref was still at work here after {} steps", setup_.max_steps));
}

std::vector<Estimate *> Evaluator::cells_of(const std::vector<Var> &vars) {
  std::vector<Estimate *> cells;
  cells.reserve(vars.size());
  for (const Var &var : vars) cells.push_back(&cells_[var]);
  return cells;
}

const Evaluator::Code &Evaluator::prepared(const Expr &e) {
  const auto found = codes_.find(e);
  return found != codes_.end() ? found->second : codes_.emplace(e, prepare(e)).first->second;
}

Evaluator::Code Evaluator::prepare(const Expr &e) {
  const std::vector<Var> &vars = e->op == Op::Call ? program_[e->function].parameters : e->vars;
  if (e->op == Op::Call || e->op == Op::Let || e->op == Op::Procedure)
    named_values_.insert(vars.begin(), vars.end());
  Code code{e.get(), {}, cells_of(vars)};
  for (const Expr &arg : e->args) code.args.push_back(prepare(arg));
  if (e->op == Op::Extern) code.thunk = setup_.thunks(e->name);
  if (e->op == Op::Extern && setup_.fused_thunks) code.fused_thunk = setup_.fused_thunks(e->name);
  code.is_plain = e->op == Op::Constant || e->op == Op::Symbol ||
                  (e->op == Op::Variable && !named_values_.contains(e->vars[0])) ||
                  (is_scalar_operation(e->op) && !is_float(e->args[0]->type) &&
                   std::ranges::all_of(code.args, &Code::is_plain));
  return code;
}

void Evaluator::define_stage(ArrayId id) {
  const Array &stage = program_[id];
  ArrayState &target = state(id);
  target = {nullptr, &prepared(stage.definition), cells_of(stage.indices)};
  if (stage.is_shapeless()) return;
  const Shape shape = evaluate_shape(stage.shape, entry_);
  // Before the memory is taken.
  take_steps(element_count(shape), stage.span);
  EstimateTensor &tensor =
      *(target.data = std::make_shared<EstimateTensor>(Tensor(stage.type, shape)));
  Shape position(stage.rank());
  for (int64_t i = 0, count = tensor.size(); i < count; i++) {
    for (size_t axis = 0; axis < position.size(); axis++)
      target.index_cells[axis]->value.integer = position[axis];
    tensor.set_estimate(i, evaluate_narrowly(*target.definition));
    take_steps(0, stage.span);
    advance(position, tensor.shape);
  }
}

void Evaluator::apply_update(ArrayId id, EstimateTensor &target) {
  using Makers = PendingStores::Makers;
  const Code &each = prepared(program_[id].definition);
  const Code &store = each.args.back();
  const Shape &shape = target.shape;
  const auto offset_of = [&](const Point &point) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < shape.size(); axis++) offset = offset * shape[axis] + point[axis];
    return offset;
  };
  const auto is_inside = [&](const Point &point) {
    for (size_t axis = 0; axis < shape.size(); axis++) {
      if (point[axis] >= 0 && point[axis] < shape[axis]) continue;
      if (store.node->op == Op::Scatter) return false;
      throw InputError(sluice::Code::OutOfBounds, store.node->span,
                       fmt::format("'{}' is written at {} on an axis of extent {}",
                                   program_[id].name, point[axis], shape[axis]));
    }
    return true;
  };
  PendingStores stores(*store.node, arithmetic_);
  bool are_places_known = true;
  const bool are_ranges_exact = for_each_point(each, 0, [&] {
    Place place = place_of(store, shape.size());
    const bool is_made = is_inside(place.point);
    if (!is_made && place.is_exact) return;
    const llvm::SaveAndRestore guessing(is_guessing_, !is_made);
    const Estimate value = evaluate_narrowly(store.args.back());
    if (is_made)
      stores.add(offset_of(place.point), value, place.is_exact ? Makers::All : Makers::SomeAndRef);
    if (place.is_exact) return;
    clip(place.first, place.last, shape);
    are_places_known &= for_each_in_box(place.first, place.last, [&](const Point &other) {
      if (other != place.point) stores.add(offset_of(other), value, Makers::Others);
    });
  });
  stores.make_in(target);
  if (are_places_known && are_ranges_exact) return;
  for (int64_t i = 0, count = target.size(); i < count; i++)
    target.set_estimate(i, arithmetic_.anything(target.type, target.get(i)));
}

Scalar Evaluator::evaluate_plain(const Code &code) {
  const Node &node = *code.node;
  if (node.op == Op::Constant || node.op == Op::Symbol) return node.value;
  if (node.op == Op::Variable) return code.cells[0]->value;
  // Most of all operations are these, in indices.
  if (node.type == Type::I32 && (node.op == Op::Add || node.op == Op::Sub)) {
    const int64_t a = evaluate_plain(code.args[0]).integer;
    const int64_t b = evaluate_plain(code.args[1]).integer;
    return {static_cast<int32_t>(node.op == Op::Add ? a + b : a - b)};
  }
  std::array<Scalar, 3> values;
  for (size_t i = 0; i < code.args.size(); i++) values[i] = evaluate_plain(code.args[i]);
  return apply(node.op, node.type, code.args[0].node->type, values.data());
}

Estimate Evaluator::evaluate(const Code &code) {
  steps_++;
  if (code.is_plain) return {evaluate_plain(code)};
  const Node &node = *code.node;
  switch (node.op) {
    case Op::Variable: return *code.cells[0];
    case Op::Read:
    case Op::Load: return read(code);
    case Op::Call: return call(code);
    case Op::Extern: return call_c(code);
    case Op::Procedure: return run_procedure(code);
    case Op::Get: return element_of(code);
    case Op::Reduce: return finds_position(node.reduction) ? find_position(code) : reduce(code);
    case Op::Let: *code.cells[0] = evaluate(code.args[0]); return evaluate(code.args[1]);
    case Op::Select:
    case Op::And:
    case Op::Or: return choose(code);
    default: break;
  }
  const auto apply_to = [&](const auto &args) {
    return arithmetic_.apply(node.op, node.type, code.args[0].node->type, args);
  };
  const auto arg = [&](size_t i) { return evaluate(code.args[i]); };
  if (code.args.size() == 1) return apply_to(std::array<Estimate, 1>{arg(0)});
  if (code.args.size() == 2) return apply_to(std::array<Estimate, 2>{arg(0), arg(1)});
  return apply_to(std::array<Estimate, 3>{arg(0), arg(1), arg(2)});
}

Estimate Evaluator::evaluate_narrowly(const Code &code) {
  Estimate estimate = evaluate(code);
  if (!estimate.is_exact) arithmetic_.narrow(code.node->type, estimate);
  return estimate;
}

Estimate Evaluator::choose(const Code &code) {
  const Op op = code.node->op;
  const auto branch = [&](bool test) -> Estimate {
    if (op == Op::Select) return evaluate(code.args[test ? 1 : 2]);
    return test == (op == Op::And) ? evaluate(code.args[1]) : Estimate{{test ? 1 : 0}};
  };
  const Estimate test = evaluate(code.args[0]);
  if (test.is_exact) return branch(is_true(test.value));
  const Estimate taken = branch(is_true(test.value));
  const llvm::SaveAndRestore guessing(is_guessing_, true);
  return arithmetic_.either(code.node->type, taken, branch(!is_true(test.value)));
}

Estimate Evaluator::give_up_guess(Type type) {
  guesses_given_up_++;
  return arithmetic_.anything(type, {});
}

void Evaluator::bind(const Code &code, const std::vector<Code> &values) {
  // An argument may call the same function, so none is bound until all are known.
  llvm::SmallVector<Estimate, 4> known;
  for (const Code &value : values) known.push_back(evaluate(value));
  for (size_t i = 0; i < known.size(); i++) *code.cells[i] = known[i];
}

Estimate Evaluator::call(const Code &code) {
  bind(code, code.args);
  return evaluate(prepared(program_[code.node->function].body));
}

Estimate Evaluator::call_c(const Code &code) {
  // C may fault on an integer that the program would never give it.
  if (is_guessing_ && !std::ranges::all_of(code.node->args, is_float, &Node::type))
    return give_up_guess(code.node->type);
  llvm::SmallVector<Estimate, 4> values;
  for (const Code &arg : code.args) values.push_back(evaluate(arg));
  return estimate_pure_call(arithmetic_, *code.node, code.thunk, code.fused_thunk, values);
}

/// Returns whether a target has the same points.
template <class Visitor>
bool Evaluator::for_each_point(const Code &code, size_t range, const Visitor &visitor) {
  if (range == code.cells.size()) {
    visitor();
    return true;
  }
  const Estimate end = evaluate(code.args[3 * range + 1]);
  const int64_t step = evaluate(code.args[3 * range + 2]).value.integer;
  const Estimate start = evaluate(code.args[3 * range]);
  bool is_exact = start.is_exact && end.is_exact;
  for (int64_t i = start.value.integer; i < end.value.integer; i += step) {
    take_steps(1, code.node->span);
    code.cells[range]->value.integer = i;
    is_exact &= for_each_point(code, range + 1, visitor);
  }
  return is_exact;
}

Estimate Evaluator::reduce(const Code &code) {
  const Reduction reduction = code.node->reduction;
  const Code &body = code.args.back();
  const Type type = body.node->type;
  const Op combiner = combiner_of(reduction);
  Estimate total{identity_of(reduction, type)};
  const bool depends_on_order = is_float(type) && !program_.is_strict &&
                                (reduction == Reduction::Sum || reduction == Reduction::Prod);
  if (!depends_on_order) {
    const bool are_ranges_exact = for_each_point(code, 0, [&] {
      total = arithmetic_.apply(combiner, type, type, std::array{evaluate(body), total});
    });
    return are_ranges_exact ? total : arithmetic_.anything(type, total.value);
  }

  const bool is_sum = reduction == Reduction::Sum;
  AccurateSum sum(total.value.real);
  UnorderedTotal bounds(reduction, type);
  const bool are_ranges_exact = for_each_point(code, 0, [&] {
    const Estimate term = evaluate(body);
    if (arithmetic_.has_bounds()) bounds.add(arithmetic_, term);
    if (is_sum) return sum.add(term.value.real);
    total.value = apply(combiner, type, type, std::array{term.value, total.value}.data());
  });
  if (is_sum) total.value = scalar_from_real(type, sum.value());
  if (!arithmetic_.has_bounds()) return total;
  return are_ranges_exact ? bounds.around(arithmetic_, total.value,
                                          is_sum ? depth_of_sum(code.node->args.back()) : INT64_MAX)
                          : arithmetic_.anything(type, total.value);
}

Estimate Evaluator::find_position(const Code &code) {
  const Reduction reduction = code.node->reduction;
  const Code &body = code.args.back();
  const Type type = body.node->type;
  Scalar best = identity_of(reduction, type);
  const Scalar start = evaluate(code.args[0]).value;
  Scalar position = start;
  BestPositions candidates(reduction, type);
  const bool are_ranges_exact = for_each_point(code, 0, [&] {
    const Estimate term = evaluate(body);
    if (arithmetic_.has_bounds()) candidates.add(code.cells[0]->value.integer, term);
    if (is_true(
            apply(combiner_of(reduction), Type::Bool, type, std::array{term.value, best}.data())) ||
        (std::isnan(best.real) && !std::isnan(term.value.real))) {
      best = term.value;
      position = code.cells[0]->value;
    }
  });
  return are_ranges_exact ? candidates.around(arithmetic_, code.node->type, position, start.integer)
                          : arithmetic_.anything(code.node->type, position);
}

Evaluator::Place Evaluator::place_of(const Code &code, size_t rank) {
  const auto narrowed = [](auto index) {
    return static_cast<int32_t>(std::clamp<decltype(index)>(index, INT32_MIN, INT32_MAX));
  };
  Place place;
  for (size_t axis = 0; axis < rank; axis++) {
    const Code &arg = code.args[axis];
    if (arg.is_plain) {
      place.first[axis] = place.last[axis] = place.point[axis] =
          narrowed(evaluate_plain(arg).integer);
      continue;
    }
    const Estimate index = evaluate(arg);
    place.point[axis] = narrowed(index.value.integer);
    place.first[axis] = index.is_exact ? place.point[axis] : narrowed(index.bounds.lo);
    place.last[axis] = index.is_exact ? place.point[axis] : narrowed(index.bounds.hi);
    place.is_exact &= index.is_exact;
  }
  steps_ += static_cast<int64_t>(rank);
  return place;
}

Estimate Evaluator::read(const Code &code) {
  Place place = place_of(code, code.args.size());
  if (place.is_exact) return read_at(code, place.point);
  const Type type = code.node->type;
  Estimate estimate = read_at(code, place.point);
  // Without a border, the compiler has proved that no target reads outside.
  if (const auto &data = state(code.node->array).data;
      data != nullptr && program_[code.node->array].borders.empty())
    clip(place.first, place.last, data->shape);
  const llvm::SaveAndRestore guessing(is_guessing_, true);
  const bool is_known = for_each_in_box(place.first, place.last, [&](const Point &other) {
    steps_++;
    estimate = arithmetic_.either(type, estimate, read_at(code, other));
  });
  return is_known ? estimate : arithmetic_.anything(type, estimate.value);
}

Estimate Evaluator::read_at(const Code &code, const Point &point) {
  const Array &array = program_[code.node->array];
  ArrayState &source = state(code.node->array);
  if (source.data == nullptr) return read_shapeless(array, source, point);

  int64_t offset = 0;
  for (size_t axis = 0; axis < code.args.size(); axis++) {
    const int64_t extent = source.data->shape[axis];
    int64_t index = point[axis];
    if (index < 0 || index >= extent) {
      const Border *border =
          array.borders.empty() || code.node->op == Op::Load ? nullptr : &array.borders[axis];
      if (border != nullptr && border->outside) return evaluate(border->outside);
      if (border == nullptr || extent == 0) {
        if (is_guessing_) return give_up_guess(array.type);
        throw InputError(
            sluice::Code::OutOfBounds, code.node->span,
            fmt::format("'{}' is read at {} on an axis of extent {}", array.name, index, extent));
      }
      const std::array position{Scalar{index}, Scalar{extent}};
      index = apply(border->mode, Type::I32, Type::I32, position.data()).integer;
    }
    offset = offset * extent + index;
  }
  return source.data->estimate_at(offset);
}

Estimate Evaluator::read_shapeless(const Array &stage, ArrayState &source, const Point &point) {
  const size_t last = stage.rank() - 1;
  Point first = point;
  first[last] &= -Memo::run_length;
  const int64_t place = point[last] - first[last];
  Memo::Run &run = source.memo.run_at(first);
  if (run.values && (run.known >> place & 1U) != 0) return run.values->estimate_at(place);

  take_steps(1, stage.span);
  for (size_t axis = 0; axis <= last; axis++) source.index_cells[axis]->value.integer = point[axis];
  const int64_t given_up = guesses_given_up_;
  const Estimate estimate = evaluate_narrowly(*source.definition);
  // Its value may then not be the one that `ref` needs later.
  if (is_guessing_ && guesses_given_up_ != given_up) return estimate;
  if (!run.values) run.values.emplace(Tensor(stage.type, {Memo::run_length}));
  run.known |= uint64_t{1} << place;
  run.values->set_estimate(place, estimate);
  return estimate;
}

}  // namespace sluice
