#include "ir/interpreter.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <utility>

#include "ir/diagnostic_codes.h"
#include "ir/evaluator.h"

namespace sluice {
namespace {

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

  void write_back(Tensor &target) const {
    for_each_element(target.shape,
                     [&](int64_t own, int64_t theirs) { target.set(theirs, dense.get(own)); });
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
              const Thunks &thunks)
      : program_(program),
        pipeline_(pipeline),
        thunks_(thunks),
        values_(program, entry, thunks),
        last_uses_(program, pipeline) {}

  void run(std::vector<Tensor> &arguments) {
    std::vector<void *> addresses;
    for (size_t i = 0; i < arguments.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.has_array() && parameter.is_input)
        values_.contents(parameter.array) = std::make_shared<Tensor>(arguments[i]);
      addresses.push_back(arguments[i].bytes.data());
    }
    if (thunks_) thunks_("bind")(addresses.data(), nullptr);
    run(pipeline_.body);
    for (size_t i = 0; i < arguments.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.has_array() && parameter.is_output)
        arguments[i] = *values_.contents(parameter.array);
    }
  }

 private:
  /// Returns false at a Break.
  bool run(const Body &body) {
    for (const Instruction &instruction : body) {
      if (instruction.as<Break>() != nullptr) return false;
      if (const auto *define = instruction.as<Define>()) run(define->array, instruction);
      if (const auto *carry = instruction.as<Carry>()) run(*carry, instruction);
      if (const auto *loop = instruction.as<Loop>()) run(*loop);
      if (const auto *cached = instruction.as<Cached>()) run(cached->body);
      if (const auto *call = instruction.as<HostCall>()) run(*call, instruction.span);
      if (const auto *branch = instruction.as<Branch>();
          branch != nullptr &&
          !run(values_.evaluate(branch->condition).integer != 0 ? branch->then : branch->otherwise))
        return false;
    }
    return true;
  }

  void run(const Carry &carry, const Instruction &instruction) {
    std::shared_ptr<Tensor> &source = values_.contents(carry.from);
    values_.contents(carry.to) =
        last_uses_.contains(instruction) ? std::exchange(source, {}) : source;
  }

  void run(ArrayId id, const Instruction &instruction) {
    const std::optional<ArrayId> base = program_[id].base;
    if (!base) return values_.define_stage(id);
    std::shared_ptr<Tensor> &source = values_.contents(*base);
    const bool is_in_place = last_uses_.contains(instruction) && source.use_count() == 1;
    std::shared_ptr<Tensor> target = is_in_place ? source : std::make_shared<Tensor>(*source);
    values_.apply_update(id, *target);
    if (is_in_place) source.reset();
    values_.contents(id) = std::move(target);
  }

  void run(const Loop &loop) {
    if (!loop.counter) {
      while (run(loop.body)) {
      }
      return;
    }
    const int64_t start = values_.evaluate(loop.start).integer;
    const int64_t count = (values_.evaluate(loop.end).integer - start + loop.step - 1) / loop.step;
    for (int64_t i = 0; i < count; i++) {
      values_.cell(loop.counter).integer =
          start + (loop.is_reversed ? count - 1 - i : i) * loop.step;
      if (!run(loop.body)) break;
    }
  }

  Slice slice_of(const HostArgument &argument, const Span &span) {
    // An argument that follows another of the same array starts from the same contents.
    ArrayId id = argument.array;
    while (pending_.contains(id)) id = pending_.at(id);
    if (argument.result) pending_[*argument.result] = id;
    const Tensor &source = *values_.contents(id);
    Shape origin(source.shape.size());
    Shape shape = source.shape;
    for (size_t axis = 0; axis < argument.slice.size(); axis++) {
      origin[axis] = values_.evaluate(argument.slice[axis].lo).integer;
      shape[axis] = std::max<int64_t>(
          values_.evaluate(argument.slice[axis].hi).integer - origin[axis] + 1, 0);
    }
    for (size_t axis = 0; axis < shape.size() && element_count(shape) > 0; axis++) {
      if (origin[axis] < 0 || origin[axis] + shape[axis] > source.shape[axis])
        throw InputError(Code::OutOfBounds, span,
                         fmt::format("a slice of '{}' is out of range", program_[id].name));
    }
    return {source, origin, shape};
  }

  void run(const HostCall &call, const Span &span) {
    const size_t count = call.arguments.size();
    std::map<size_t, Slice> slices;
    std::vector<Shape> words(count, Shape(1));
    std::vector<void *> addresses(count);
    for (size_t i = 0; i < count; i++) {
      const HostArgument &argument = call.arguments[i];
      if (argument.value)
        store_scalar(argument.value->type, values_.evaluate(argument.value), words[i].data());
      if (argument.is_array()) {
        Tensor &dense = slices.emplace(i, slice_of(argument, span)).first->second.dense;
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
      if (argument.result)
        slice.write_back(*(values_.contents(*argument.result) =
                               std::make_shared<Tensor>(*values_.contents(argument.array))));
    }
    if (!call.result) return;
    const Type type = program_[*call.result].type;
    (values_.contents(*call.result) = std::make_shared<Tensor>(type, Shape{}))
        ->set(0, load_scalar(type, &returned));
  }

  const Program &program_;
  const Pipeline &pipeline_;
  const Thunks &thunks_;
  Evaluator values_;
  LastUses last_uses_;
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
  return Evaluator(program, none, nullptr).evaluate(e);
}

void interpret(const Program &program, const Pipeline &pipeline, const EntryValues &values,
               std::vector<Tensor> &arguments, const Thunks &thunks) {
  Interpreter(program, pipeline, values, thunks).run(arguments);
}

}  // namespace sluice
