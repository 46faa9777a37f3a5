#include "ir/reference/interpreter.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/reference/evaluator.h"
#include "ir/reference/imported_rounding.h"

namespace sluice {
namespace {

/// About as many as take the time of one operation.
constexpr int64_t elements_copied_per_step = 8;
/// A constant may call a function that never ends.
constexpr int64_t most_constant_steps = 1'000'000'000;

/// A dense copy of the part of an array that a C function is given.
class Slice {
 public:
  Slice(const Tensor &source, Shape origin, const Shape &shape)
      : dense(source.type, shape), origin_(std::move(origin)) {
    // A callee may be given the address of an empty array.
    dense.bytes.reserve(1);
    for_each_element(source.shape,
                     [&](int64_t own, int64_t theirs) { dense.set(own, source.get(theirs)); });
  }

  void describe(const EstimateTensor &source, HostInputs &inputs) const {
    for_each_element(source.shape, [&](int64_t /*own*/, int64_t theirs) {
      inputs.add(source.type, source.estimate_at(theirs));
    });
  }

  /// The elements of `target` that the callee has changed, each with its new value.
  [[nodiscard]] std::vector<std::pair<int64_t, Scalar>> changes_to(const Tensor &target) const {
    const auto size = static_cast<size_t>(bytes_of(dense.type));
    std::vector<std::pair<int64_t, Scalar>> changes;
    for_each_element(target.shape, [&](int64_t own, int64_t theirs) {
      if (std::memcmp(&dense.bytes[static_cast<size_t>(own) * size],
                      &target.bytes[static_cast<size_t>(theirs) * size], size) != 0)
        changes.emplace_back(theirs, dense.get(own));
    });
    return changes;
  }

  Tensor dense;

 private:
  void for_each_element(const Shape &whole,
                        const std::function<void(int64_t, int64_t)> &visitor) const {
    Shape position(whole.size());
    for (int64_t i = 0, count = dense.size(); i < count; i++, advance(position, dense.shape)) {
      int64_t offset = 0;
      for (size_t axis = 0; axis < whole.size(); axis++)
        offset = offset * whole[axis] + origin_[axis] + position[axis];
      visitor(i, offset);
    }
  }

  Shape origin_;
};

/// The updates and carries whose source is not read again, so that they need not copy it.
class LastUses {
 public:
  LastUses(const Program &program, const Pipeline &pipeline) : program_(program) {
    Live live;
    for (const Parameter &parameter : pipeline.parameters) {
      if (parameter.has_array() && parameter.is_output) live.insert(parameter.array);
    }
    walk(pipeline.body, live);
  }

  [[nodiscard]] bool contains(const Instruction &instruction) const {
    return found_.at(&instruction);
  }

 private:
  using Live = std::set<ArrayId>;

  /// A shapeless stage reads its own sources only when it is read.
  void add_reads(const Expr &e, Live &live) const {
    for (const ArrayId id : arrays_read_by(program_, e)) {
      if (live.insert(id).second && program_[id].is_shapeless())
        add_reads(program_[id].definition, live);
    }
  }

  /// Turns what is live after `body` into what is live before it.
  void walk(const Body &body, Live &live) {
    for (const Instruction &instruction : llvm::reverse(body)) {
      const auto pass_on = [&](ArrayId from) { found_[&instruction] = live.insert(from).second; };
      if (const auto *define = instruction.as<Define>()) {
        const Array &array = program_[define->array];
        live.erase(define->array);
        if (array.base) pass_on(*array.base);
        add_reads(array.definition, live);
      } else if (const auto *carry = instruction.as<Carry>()) {
        live.erase(carry->to);
        pass_on(carry->from);
      } else if (const auto *call = instruction.as<HostCall>()) {
        for (const HostArgument &argument : llvm::reverse(call->arguments)) {
          if (argument.result) live.erase(*argument.result);
          if (argument.is_array()) live.insert(argument.array);
        }
      } else {
        walk_control(instruction, live);
      }
      for (const Expr &operand : operands_of(instruction)) add_reads(operand, live);
    }
  }

  void walk_control(const Instruction &instruction, Live &live) {
    if (instruction.as<Break>() != nullptr) live = after_loop_;
    if (const auto *cached = instruction.as<Cached>()) walk(cached->body, live);
    if (const auto *branch = instruction.as<Branch>()) {
      Live otherwise = live;
      walk(branch->otherwise, otherwise);
      walk(branch->then, live);
      live.merge(otherwise);
    }
    if (const auto *loop = instruction.as<Loop>()) {
      const llvm::SaveAndRestore exit(after_loop_, live);
      for (bool has_grown = true; has_grown;) {
        Live at_start = live;
        walk(loop->body, at_start);
        has_grown = !std::ranges::includes(live, at_start);
        live.merge(at_start);
      }
    }
  }

  const Program &program_;
  std::map<const Instruction *, bool> found_;
  Live after_loop_;
};

class Interpreter {
 public:
  Interpreter(const Program &program, const Pipeline &pipeline, const EntryValues &entry,
              const Evaluator::Setup &setup)
      : program_(program),
        pipeline_(pipeline),
        thunks_(setup.thunks),
        values_(program, entry, setup),
        last_uses_(program, pipeline) {}

  Expectation run(std::vector<Tensor> arguments) {
    std::vector<void *> addresses;
    for (size_t i = 0; i < arguments.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.has_array() && parameter.is_input)
        values_.contents(parameter.array) = std::make_shared<EstimateTensor>(arguments[i]);
      addresses.push_back(arguments[i].bytes.data());
    }
    if (thunks_) thunks_("bind")(addresses.data(), nullptr);
    run(pipeline_.body);
    Expectation result{.steps = values_.steps(), .fork = fork_};
    for (size_t i = 0; i < arguments.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.has_array() && parameter.is_output) {
        result.arguments.push_back(*values_.contents(parameter.array));
      } else {
        result.arguments.emplace_back(std::move(arguments[i]));
      }
    }
    return result;
  }

 private:
  /// A value that decides what the statement at `span` does.
  int64_t decide(const Expr &e, const Span &span) {
    const Estimate estimate = values_.evaluate(e);
    if (!estimate.is_exact && !fork_) fork_ = span;
    return estimate.value.integer;
  }

  std::shared_ptr<EstimateTensor> copy_of(const EstimateTensor &source, const Span &span) {
    values_.take_steps(source.size() / elements_copied_per_step, span);
    return std::make_shared<EstimateTensor>(source);
  }

  /// Returns false at a Break.
  bool run(const Body &body) {
    for (const Instruction &instruction : body) {
      if (instruction.as<Break>() != nullptr) return false;
      if (const auto *define = instruction.as<Define>()) run(define->array, instruction);
      if (const auto *carry = instruction.as<Carry>()) run(*carry, instruction);
      if (const auto *loop = instruction.as<Loop>()) run(*loop, instruction.span);
      if (const auto *cached = instruction.as<Cached>()) run(cached->body);
      if (const auto *call = instruction.as<HostCall>()) run(*call, instruction.span);
      if (const auto *branch = instruction.as<Branch>();
          branch != nullptr &&
          !run(decide(branch->condition, instruction.span) != 0 ? branch->then : branch->otherwise))
        return false;
    }
    return true;
  }

  void run(const Carry &carry, const Instruction &instruction) {
    std::shared_ptr<EstimateTensor> &source = values_.contents(carry.from);
    values_.contents(carry.to) =
        last_uses_.contains(instruction) ? std::exchange(source, {}) : source;
  }

  void run(ArrayId id, const Instruction &instruction) {
    const std::optional<ArrayId> base = program_[id].base;
    if (!base) return values_.define_stage(id);
    std::shared_ptr<EstimateTensor> &source = values_.contents(*base);
    const bool is_in_place = last_uses_.contains(instruction) && source.use_count() == 1;
    std::shared_ptr<EstimateTensor> target =
        is_in_place ? source : copy_of(*source, instruction.span);
    values_.apply_update(id, *target);
    if (is_in_place) source.reset();
    values_.contents(id) = std::move(target);
  }

  void run(const Loop &loop, const Span &span) {
    if (!loop.counter) {
      while (run(loop.body)) values_.take_steps(1, span);
      return;
    }
    const int64_t start = decide(loop.start, span);
    const int64_t count = (decide(loop.end, span) - start + loop.step - 1) / loop.step;
    for (int64_t i = 0; i < count; i++) {
      values_.cell(loop.counter).integer =
          start + (loop.is_reversed ? count - 1 - i : i) * loop.step;
      if (!run(loop.body)) break;
      values_.take_steps(1, span);
    }
  }

  Slice slice_of(const HostArgument &argument, const Span &span, HostInputs &inputs) {
    // An argument that follows another of the same array starts from the same contents.
    ArrayId id = argument.array;
    while (pending_.contains(id)) id = pending_.at(id);
    if (argument.result) pending_[*argument.result] = id;
    const EstimateTensor &source = *values_.contents(id);
    Shape origin(source.shape.size());
    Shape shape = source.shape;
    for (size_t axis = 0; axis < argument.slice.size(); axis++) {
      origin[axis] = decide(argument.slice[axis].lo, span);
      shape[axis] = std::max<int64_t>(decide(argument.slice[axis].hi, span) - origin[axis] + 1, 0);
    }
    for (size_t axis = 0; axis < shape.size() && element_count(shape) > 0; axis++) {
      if (origin[axis] < 0 || origin[axis] + shape[axis] > source.shape[axis])
        throw InputError(Code::OutOfBounds, span,
                         fmt::format("a slice of '{}' is out of range", program_[id].name));
    }
    Slice slice(source, origin, shape);
    values_.take_steps(slice.dense.size(), span);
    slice.describe(source, inputs);
    return slice;
  }

  void run(const HostCall &call, const Span &span) {
    const size_t count = call.arguments.size();
    std::map<size_t, Slice> slices;
    std::vector<Shape> words(count, Shape(1));
    std::vector<void *> addresses(count);
    HostInputs inputs;
    for (size_t i = 0; i < count; i++) {
      const HostArgument &argument = call.arguments[i];
      if (argument.value) {
        const Estimate value = values_.evaluate(argument.value);
        inputs.add(argument.value->type, value);
        store_scalar(argument.value->type, value.value, words[i].data());
      }
      if (argument.is_array()) {
        Tensor &dense = slices.emplace(i, slice_of(argument, span, inputs)).first->second.dense;
        words[i][0] = reinterpret_cast<intptr_t>(dense.bytes.data());
        words[i].insert(words[i].end(), dense.shape.begin(), dense.shape.end());
      }
      addresses[i] = words[i].data();
    }
    pending_.clear();
    uint64_t returned = 0;
    thunks_(std::to_string(call.site))(addresses.data(), &returned);
    for (const auto &[i, slice] : slices) {
      const HostArgument &argument = call.arguments[i];
      if (!argument.result) continue;
      const auto target = copy_of(*values_.contents(argument.array), span);
      const auto changes = slice.changes_to(*target);
      for (const auto &[index, value] : changes)
        target->set_estimate(
            index, inputs.output(values_.arithmetic(), target->type, value, std::ssize(changes)));
      values_.contents(*argument.result) = target;
    }
    if (!call.result) return;
    const Type type = program_[*call.result].type;
    (values_.contents(*call.result) = std::make_shared<EstimateTensor>(Tensor(type, {})))
        ->set_estimate(0,
                       inputs.output(values_.arithmetic(), type, load_scalar(type, &returned), 1));
  }

  const Program &program_;
  const Pipeline &pipeline_;
  const Thunks &thunks_;
  Evaluator values_;
  LastUses last_uses_;
  std::optional<Span> fork_;
  /// The results of the host call that is being set up, each with what it starts from.
  std::map<ArrayId, ArrayId> pending_;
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
  return Evaluator(program, none, {.max_steps = most_constant_steps}).evaluate(e).value;
}

void interpret(const Program &program, const Pipeline &pipeline, const EntryValues &values,
               std::vector<Tensor> &arguments, const Thunks &thunks) {
  Expectation result = Interpreter(program, pipeline, values, {thunks}).run(arguments);
  std::ranges::move(result.arguments, arguments.begin());
}

Expectation expect(const Program &program, const Pipeline &pipeline, const EntryValues &values,
                   const std::vector<Tensor> &arguments, const Thunks &thunks, const Thunks &fused,
                   int64_t max_steps) {
  auto tracking = Arithmetic::Tracking::Bounds;
  for_each_instruction(pipeline.body, [&](const Instruction &instruction) {
    if (instruction.as<Loop>() != nullptr) tracking = Arithmetic::Tracking::BoundsAndDrift;
  });
  return Interpreter(program, pipeline, values, {thunks, fused, tracking, max_steps})
      .run(arguments);
}

}  // namespace sluice
