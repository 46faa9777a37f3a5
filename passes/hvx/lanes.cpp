#include "passes/hvx/lanes.h"

#include <fmt/format.h>

namespace sluice::hvx {
namespace {

std::string part_name(const std::string &name, size_t part, size_t count) {
  if (count == 4) return fmt::format("{}_phase{}", name, part);
  return count == 1 ? name : name + (part == 0 ? "_even" : "_odd");
}

}  // namespace

Expr vector_op(const std::string &name, Exprs args) {
  return intrinsic("Q6_" + name, Type::Vector, std::move(args));
}

Expr pair_op(const std::string &name, Exprs args) {
  return intrinsic("Q6_" + name, Type::VectorPair, std::move(args));
}

std::string lane_name(Type type) {
  return fmt::format("V{}{}", is_signed_integer(type) ? "" : "u",
                     bytes_of(type) == 1   ? 'b'
                     : bytes_of(type) == 2 ? 'h'
                                           : 'w');
}

Lanes each(const std::string &name, const std::vector<Lanes> &operands, const Expr &scalar) {
  Lanes result;
  for (size_t part = 0; part < operands[0].size(); part++) {
    Exprs args;
    for (const Lanes &operand : operands) args.push_back(operand[part]);
    if (scalar) args.push_back(scalar);
    result.push_back(
        intrinsic("Q6_" + name, name[0] == 'Q' ? Type::VectorMask : Type::Vector, std::move(args)));
  }
  return result;
}

Lanes splat(const Expr &scalar, size_t bytes) {
  const char *name = bytes == 1 ? "Vb_vsplat_R" : bytes == 2 ? "Vh_vsplat_R" : "V_vsplat_R";
  Lanes lanes(bytes, is_integer_value(scalar, 0) ? vector_op("V_vzero", {})
                                                 : vector_op(name, {cast(Type::I32, scalar)}));
  return lanes;
}

Lanes pack(const Lanes &lanes, const std::string &instruction) {
  const auto middle = lanes.begin() + std::ssize(lanes) / 2;
  return each(instruction, {{middle, lanes.end()}, {lanes.begin(), middle}});
}

Lanes narrow(Lanes lanes, size_t bytes) {
  while (lanes.size() > bytes)
    lanes = pack(lanes, lanes.size() == 4 ? "Vh_vshuffe_VhVh" : "Vb_vshuffe_VbVb");
  return lanes;
}

Expr LaneWriter::share(const std::string &name, const Expr &value) {
  if (value->op != Op::Intrinsic) return value;
  for (const auto &[known, variable] : shared_) {
    if (equal(known, value)) return variable;
  }
  return shared_.emplace_back(value, declare(*block_, make_var(name, value->type), value)).second;
}

Lanes LaneWriter::named(const std::string &name, const Lanes &lanes) {
  Lanes result;
  for (size_t part = 0; part < lanes.size(); part++) {
    result.push_back(share(part_name(name, part, lanes.size()), lanes[part]));
  }
  return result;
}

void LaneWriter::accumulate(const std::string &name, Lanes &accumulator, const Lanes &lanes) {
  for (size_t part = 0; part < lanes.size(); part++) {
    if (part < accumulator.size()) {
      block_->emplace_back(Assign{accumulator[part], lanes[part]});
      continue;
    }
    const Var var = make_var(part_name(name, part, lanes.size()), lanes[part]->type);
    block_->emplace_back(Declare{{.var = var, .is_writable = true}, lanes[part]});
    accumulator.push_back(value_of(var));
  }
}

Lanes LaneWriter::halves(const std::string &name, const Expr &pair) {
  const Expr shared = share(name, pair);
  return {vector_op("V_lo_W", {shared}), vector_op("V_hi_W", {shared})};
}

Lanes LaneWriter::widen(Lanes lanes, size_t bytes, bool is_signed) {
  while (lanes.size() < bytes) {
    const size_t count = lanes.size();
    const char *instruction = count == 1 ? (is_signed ? "Wh_vsxt_Vb" : "Wuh_vzxt_Vub")
                                         : (is_signed ? "Ww_vsxt_Vh" : "Wuw_vzxt_Vuh");
    Lanes wide(2 * count);
    for (size_t part = 0; part < count; part++) {
      const Expr &source = lanes[part];
      const std::string name =
          source->op == Op::Variable ? source->vars[0]->name : part_name(subject, part, count);
      const Lanes pair = halves(name + "_wide", pair_op(instruction, {source}));
      wide[part] = pair[0];
      wide[part + count] = pair[1];
    }
    lanes = std::move(wide);
  }
  return lanes;
}

Lanes LaneWriter::deal(const std::string &name, const Exprs &vectors, size_t bytes) {
  if (vectors.size() == 1) return vectors;
  std::array<Exprs, 2> sorted;
  for (size_t i = 0; i < vectors.size(); i += 2) {
    const std::string suffix = vectors.size() == 2 ? "_pair" : i == 0 ? "_low" : "_high";
    const Lanes pair =
        halves(name + suffix,
               pair_op("W_vdeal_VVR", {vectors[i + 1], vectors[i], integer(-Int128{bytes})}));
    sorted[0].push_back(pair[0]);
    sorted[1].push_back(pair[1]);
  }
  const Lanes even = deal(name + "_even", sorted[0], bytes);
  const Lanes odd = deal(name + "_odd", sorted[1], bytes);
  Lanes lanes;
  for (size_t i = 0; i < even.size(); i++) lanes.insert(lanes.end(), {even[i], odd[i]});
  return lanes;
}

Exprs LaneWriter::interleave(const std::string &name, const Lanes &lanes, size_t bytes) {
  if (lanes.size() == 1) return lanes;
  std::array<Lanes, 2> sorted;
  for (size_t part = 0; part < lanes.size(); part++) sorted[part % 2].push_back(lanes[part]);
  const Exprs even = interleave(name + "_even", sorted[0], bytes);
  const Exprs odd = interleave(name + "_odd", sorted[1], bytes);
  Exprs vectors;
  for (size_t i = 0; i < even.size(); i++) {
    const std::string suffix = even.size() == 1 ? "_pair" : i == 0 ? "_low" : "_high";
    for (const Expr &half :
         halves(name + suffix, pair_op("W_vshuff_VVR", {odd[i], even[i], integer(-Int128{bytes})})))
      vectors.push_back(half);
  }
  return vectors;
}

}  // namespace sluice::hvx
