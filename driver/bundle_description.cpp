#include "driver/bundle_description.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cmath>

#include "driver/run/requests.h"
#include "driver/verify/reference.h"
#include "driver/verify/samples.h"
#include "ir/reference/expectation.h"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

/// Of the largest array, where the timed call is emulated, and where it runs under a sanitizer.
/// The second has interior tiles.
constexpr int64_t most_emulated_elements = 20000;
constexpr int64_t most_sanitized_elements = 200000;

int64_t bytes_in(const Call &call) {
  int64_t bytes = 0;
  for (const Tensor &argument : call.arguments) bytes += std::ssize(argument.bytes);
  return bytes;
}

Shape shape_of(const Parameter &parameter, const EntryValues &entry) {
  Shape shape = evaluate_shape(parameter.shape, entry);
  // Nothing checks the shape of an unused member.
  for (int64_t &extent : shape) extent = std::max<int64_t>(extent, 0);
  return shape;
}

bool is_valid(const Pipeline &pipeline, const EntryValues &entry) {
  try {
    require_valid_entry(pipeline, entry);
    return true;
  } catch (const InputError &) {
    return false;
  }
}

/// The sample's values, with the sizes and scalars that were given. If those do not pass the
/// checks, the others are searched for again.
EntryValues timed_entry(const Compilation &compilation, const Options &options,
                        const Call &sample) {
  const Pipeline &pipeline = compilation.pipeline();
  Givens givens = givens_of(compilation.as_written(), options.sizes, {});
  givens.entry.merge(given_scalars(pipeline, options));
  EntryValues entry = givens.entry;
  entry.insert(sample.entry.begin(), sample.entry.end());
  return is_valid(pipeline, entry) ? entry
                                   : awkward_calls(pipeline, givens, options.seed).back().entry;
}

/// The timed call, with its sizes and its records' integers cut down.
EntryValues shrunk(const Pipeline &pipeline, EntryValues entry, int64_t most_elements,
                   const Call &sample) {
  const auto is_small = [&](const Parameter &parameter) {
    return element_count(shape_of(parameter, entry)) <= most_elements;
  };
  for (int64_t most = most_elements;
       most > 0 && !std::ranges::all_of(pipeline.parameters, is_small); most = most * 7 / 8) {
    const auto cut = [&](const Var &var) {
      entry[var].integer = std::min(entry[var].integer, most);
    };
    for (const Size &size : pipeline.sizes) cut(size.var);
    for (const Parameter &member : pipeline.parameters) {
      if (member.record && member.scalar) cut(member.scalar);
    }
  }
  return is_valid(pipeline, entry) ? entry : sample.entry;
}

/// A call whose arrays are made from a seed where it runs.
Json seeded_call(const Pipeline &pipeline, const EntryValues &entry, const Call &sample) {
  Json call{{"sizes", Json::object()}, {"arguments", Json::array()}};
  for (const Size &size : pipeline.sizes)
    call["sizes"][size.var->name] = entry.at(size.var).integer;
  int64_t bytes = 0;
  for (size_t i = 0; i < pipeline.parameters.size(); i++) {
    const Parameter &parameter = pipeline.parameters[i];
    const Shape shape = shape_of(parameter, entry);
    Json argument{{"shape", shape}};
    if (shape.empty()) {
      argument["value"] = llvm::toHex(
          (parameter.scalar ? blank_argument(parameter, entry) : sample.arguments[i]).bytes);
    } else if (parameter.is_used) {
      bytes += element_count(shape) * bytes_of(parameter.type);
    }
    call["arguments"].push_back(argument);
  }
  call["array_bytes"] = bytes;
  return call;
}

/// Integers keep to the sample's range, which is small where they bound loops.
Json fill_like(const Tensor &sample) {
  if (is_float(sample.type)) return {{"low", -1}, {"high", 1}};
  std::vector<double> values{0};
  for (int64_t i = 0; i < sample.size(); i++)
    values.push_back(static_cast<double>(integer_value(sample.type, sample.get(i))));
  return {{"low", std::ranges::min(values)}, {"high", std::ranges::max(values)}};
}

/// At the timed size there is no `ref` to say how far rounding can move an element. This share of
/// its magnitude stands in, by the narrowest float that the program has.
double share_of_rounding(const Program &program) {
  const auto has = [&](Type type) {
    return std::ranges::count(program.arrays, type, &Array::type) > 0 ||
           std::ranges::any_of(program.arrays, [&](const Array &array) {
             return array.definition &&
                    contains(array.definition, [&](const Expr &e) { return e->type == type; });
           });
  };
  return has(Type::F16) ? 2e-3 : has(Type::F32) ? 1e-4 : has(Type::F64) ? 1e-9 : 0;
}

Json described(const Parameter &parameter, const Tensor &sample, double share) {
  const bool is_plain = parameter.shape.empty() || parameter.is_embedded;
  Json json{{"name", parameter.name},
            {"type", name_of(parameter.type)},
            {"input", parameter.is_input},
            {"output", is_result(parameter)},
            {"used", parameter.is_used},
            {"passed_as", is_plain           ? "address"
                          : parameter.record ? "member"
                                             : "buffer"}};
  if (parameter.is_input && !parameter.shape.empty()) json["fill"] = fill_like(sample);
  if (is_result(parameter)) json["share"] = share;
  return json;
}

/// `ref`'s values, with NaN where rounding allows one; then the least and the most that it allows.
std::array<Tensor, 3> with_bounds(const BoundedTensor &result) {
  std::array<Tensor, 3> parts{result, result, result};
  for (int64_t i = 0; i < result.size(); i++) {
    if (result.is_exact(i)) continue;
    const Bounds &bounds = result.bounds_at(i);
    if (bounds.may_be_nan) parts[0].set(i, {.real = NAN});
    parts[1].set(i, scalar_from_real(result.type, bounds.lo));
    parts[2].set(i, scalar_from_real(result.type, bounds.hi));
  }
  return parts;
}

/// Appends the request's arrays to `arrays`, and says where they are.
Json stored_call(const Program &program, const Request &request, const Expectation &expected,
                 std::string &arrays) {
  const std::vector<Parameter> &parameters = program.pipelines.back().parameters;
  Json arguments = Json::array();
  for (size_t i = 0; i < parameters.size(); i++) {
    const Tensor &before = request.call->arguments[i];
    const Placed placed(parameters[i], before, request.layout);
    // Its type, rank, offset and bytes; then, for a buffer, its shape and strides.
    const Shape header = placed.header(before.type);
    Json argument{{"shape", before.shape}, {"offset", header[2]}, {"bytes", header[3]}};
    if (header[1] > 0) argument["strides"] = Shape(header.end() - header[1], header.end());
    const auto store = [&](const char *key, const Tensor &tensor) {
      argument[key] = arrays.size();
      arrays += placed.block_of(&tensor);
    };
    if (parameters[i].is_input || !is_result(parameters[i])) store("before", before);
    // Where rounding can change the call's course, its outputs may be anything.
    if (is_result(parameters[i]) && !expected.fork) {
      const auto &[after, least, most] = with_bounds(expected.arguments[i]);
      store("after", after);
      if (!expected.arguments[i].is_exact()) {
        store("least", least);
        store("most", most);
      }
    }
    arguments.push_back(argument);
  }
  return {{"arguments", arguments}};
}

}  // namespace

BundleDescription describe_calls(const Compilation &compilation, const Options &options,
                                 const Linkage &linkage) {
  const Pipeline &pipeline = compilation.pipeline();
  const Program &program = compilation.as_written();
  std::vector<Call> calls = awkward_calls(pipeline, givens_of(program, {}, {}), options.seed);
  std::ranges::sort(calls, std::greater(), bytes_in);
  const Call sample = calls.front();
  const EntryValues timed = timed_entry(compilation, options, sample);

  // The largest calls that fit, and the smallest in any case.
  int64_t room = options.most_stored_bytes;
  std::vector<Call> kept;
  for (Call &call : calls) {
    if (bytes_in(call) > room && &call != &calls.back()) continue;
    room -= bytes_in(call);
    kept.push_back(std::move(call));
  }
  const std::vector<Expectation> results = Reference(program, linkage).expect(kept);
  if (std::ranges::all_of(results, [](const Expectation &each) { return each.fork.has_value(); }))
    throw InputError(
        results[0].fork.value_or(pipeline.span),
        "rounding can change the course of every small call here, so none can be checked");

  BundleDescription description;
  Json &json = description.json;
  json["seed"] = options.seed;
  json["parameters"] = Json::array();
  for (size_t i = 0; i < pipeline.parameters.size(); i++)
    json["parameters"].push_back(
        described(pipeline.parameters[i], sample.arguments[i], share_of_rounding(program)));
  json["timed"] = seeded_call(pipeline, timed, sample);
  for (const auto &[key, most] : {std::pair{"emulated", most_emulated_elements},
                                  std::pair{"sanitized", most_sanitized_elements}})
    json[key] = seeded_call(pipeline, shrunk(pipeline, timed, most, sample), sample);
  const std::vector<Request> requests = in_each_layout(kept);
  for (size_t i = 0; i < requests.size(); i++)
    json["calls"].push_back(stored_call(program, requests[i], results[i], description.arrays));
  return description;
}

}  // namespace sluice
