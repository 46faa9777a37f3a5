#include "passes/hvx/select/lanes.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/SaveAndRestore.h>

namespace sluice::hvx {
namespace {

/// A lane of each in turn. If both were shuffled from two vectors of bytes, so can this be.
Expr shuffled(const Expr &even, const Expr &odd, int bytes) {
  if (bytes == 2 && even->name == "Q6_Vb_vshuffe_VbVb" && odd->name == "Q6_Vb_vshuffo_VbVb" &&
      equal(even->args, odd->args))
    return instruction("W_vshuff_VVR", {even->args[0], even->args[1], integer(-1)});
  return instruction("W_vshuff_VVR", {odd, even, integer(-bytes)});
}

}  // namespace

void check_vectors_of(const Program &program, Type type, std::optional<ArrayId> stage) {
  if (type == Type::F64) throw Obstacle{"it computes with f64, which HVX has no vectors of", stage};
  if (is_float(type) && !program.has_hvx_floats)
    throw Obstacle{
        "it computes with floats, which are vector code only with --hexagon v68 or later", stage};
}

Expr instruction(std::string_view name, Exprs args) {
  const Type type = name[0] == 'W'   ? Type::VectorPair
                    : name[0] == 'Q' ? Type::VectorMask
                    : name[0] == 'R' ? Type::I32
                                     : Type::Vector;
  return intrinsic(fmt::format("Q6_{}", name), type, std::move(args));
}

std::string lane_name(int bytes, bool is_signed) {
  return fmt::format("V{}{}", is_signed ? "" : "u", bytes == 1 ? 'b' : bytes == 2 ? 'h' : 'w');
}

Lanes each(std::string_view name, const std::vector<Lanes> &operands, const Expr &scalar) {
  Lanes result;
  for (size_t part = 0; part < operands[0].size(); part++) {
    Exprs args;
    for (const Lanes &operand : operands) args.push_back(operand.at(part));
    if (scalar) args.push_back(scalar);
    result.push_back(instruction(name, std::move(args)));
  }
  return result;
}

Lanes each_call(std::string_view name, const std::vector<Lanes> &operands, const Exprs &scalars,
                Type type) {
  Lanes result;
  for (size_t part = 0; part < operands[0].size(); part++) {
    Exprs args;
    for (const Lanes &operand : operands) args.push_back(operand.at(part));
    llvm::append_range(args, scalars);
    result.push_back(intrinsic(fmt::format("sl_hvx_{}", name), type, std::move(args)));
  }
  return result;
}

Lanes pack(const Lanes &lanes, std::string_view name, const Expr &scalar) {
  const auto middle = lanes.begin() + std::ssize(lanes) / 2;
  return each(name, {{middle, lanes.end()}, {lanes.begin(), middle}}, scalar);
}

std::string part_name(const std::string &name, size_t part, size_t count) {
  if (count > 2) return fmt::format("{}_part{}", name, part);
  return count == 1 ? name : name + (part == 0 ? "_even" : "_odd");
}

std::string numbered(const std::string &name, size_t number, size_t count) {
  return count == 1 ? name : name + std::to_string(number);
}

void LaneWriter::within(Block &inner, const std::function<void()> &write) {
  const llvm::SaveAndRestore outer(block_, &inner);
  const size_t known = shared_.size();
  write();
  shared_.resize(known);
}

void LaneWriter::note_lanes(Type type) {
  Type &widest = stages_[subject.stage].lanes;
  if (bytes_of(type) > bytes_of(widest) || (bytes_of(type) == bytes_of(widest) && type > widest))
    widest = type;
}

void LaneWriter::note_instructions(const Expr &value) {
  for_each_node(value, [&](const Expr &e) {
    if (e->op != Op::Intrinsic || !e->name.starts_with("Q6_")) return;
    const auto [operation, operands] =
        llvm::StringRef(e->name).split('_').second.split('_').second.split('_');
    if (llvm::is_contained({"lo", "hi", "vcombine", "vsplat", "vzero"}, operation)) return;
    stages_[subject.stage].instructions.insert(
        fmt::format("{}{}{}", operation.str(), operands.contains("_rnd") ? ":rnd" : "",
                    operands.contains("_sat") ? ":sat" : ""));
  });
}

Expr LaneWriter::share(const std::string &name, const Expr &value) {
  const bool is_call = value->op == Op::Intrinsic ||
                       (value->op == Op::Member && value->args[0]->op == Op::Intrinsic);
  if (!is_call) return value;
  for (const auto &[known, variable] : shared_) {
    if (equal(known, value)) return variable;
  }
  note_instructions(value);
  return shared_
      .emplace_back(
          value,
          declare(*block_, make_var(name, value->type, Range::of_type(value->type), subject.stage),
                  value))
      .second;
}

Lanes LaneWriter::named(const std::string &name, const Lanes &lanes) {
  Lanes result;
  for (const auto &[part, vector] : llvm::enumerate(lanes))
    result.push_back(share(part_name(name, part, lanes.size()), vector));
  return result;
}

void LaneWriter::assign(const Expr &target, const Expr &value) {
  note_instructions(value);
  block_->emplace_back(Assign{target, value});
}

void LaneWriter::accumulate(const std::string &name, Lanes &accumulator, const Lanes &lanes) {
  for (const auto &[part, vector] : llvm::enumerate(lanes)) {
    if (part < accumulator.size()) {
      assign(accumulator[part], vector);
      continue;
    }
    note_instructions(vector);
    const Var var = make_var(part_name(name, part, lanes.size()), vector->type,
                             Range::of_type(vector->type), subject.stage);
    block_->emplace_back(Declare{{.var = var, .is_writable = true}, vector});
    accumulator.push_back(value_of(var));
  }
}

Lanes LaneWriter::halves(const std::string &name, const Exprs &pairs) {
  const Exprs shared = named(name, pairs);
  Lanes lanes = each("V_lo_W", {shared});
  llvm::append_range(lanes, each("V_hi_W", {shared}));
  return lanes;
}

Exprs LaneWriter::pairs_of(const Lanes &lanes) {
  Exprs pairs = pack(lanes, "W_vcombine_VV");
  for (Expr &pair : pairs) {
    const Expr high = pair->args[0];
    const Expr low = pair->args[1];
    if (high->name == "Q6_V_hi_W" && low->name == "Q6_V_lo_W" && equal(high->args, low->args))
      pair = high->args[0];
  }
  return pairs;
}

Lanes LaneWriter::splat(const Expr &scalar, int bytes) const {
  const char *name = bytes == 1 ? "Vb_vsplat_R" : bytes == 2 ? "Vh_vsplat_R" : "V_vsplat_R";
  Lanes lanes(static_cast<size_t>(bytes / unit_),
              is_integer_value(scalar, 0) ? instruction("V_vzero", {})
                                          : instruction(name, {cast(Type::I32, scalar)}));
  return lanes;
}

Lanes LaneWriter::narrow(Lanes lanes, int bytes) const {
  while (bytes_in(lanes) > bytes)
    lanes = pack(lanes, bytes_in(lanes) == 4 ? "Vh_vshuffe_VhVh" : "Vb_vshuffe_VbVb");
  return lanes;
}

Lanes LaneWriter::widen(Lanes lanes, int bytes, bool is_signed) {
  const std::string name =
      lanes.size() == 1 && lanes[0]->op == Op::Variable ? lanes[0]->vars[0]->name : subject.name;
  while (bytes_in(lanes) < bytes) {
    const bool is_bytes = bytes_in(lanes) == 1;
    const char *extend = is_bytes ? (is_signed ? "Wh_vsxt_Vb" : "Wuh_vzxt_Vub")
                                  : (is_signed ? "Ww_vsxt_Vh" : "Wuw_vzxt_Vuh");
    lanes = halves(name + (is_bytes ? "_halfwords" : "_words"), each(extend, {lanes}));
  }
  return lanes;
}

Expr LaneWriter::deal(const std::string &name, const Exprs &vectors, size_t first, int bytes) {
  if (vectors.size() == 1) return vectors[0];
  const size_t ways = vectors.size() % 2 == 0 ? 2 : 3;
  Exprs taken;
  for (size_t i = 0; i < vectors.size(); i += ways) {
    if (ways == 2) {
      const Expr pair = instruction("W_vdeal_VVR", {vectors[i + 1], vectors[i], integer(-bytes)});
      taken.push_back(
          halves(numbered(name + "_dealt", i / 2, vectors.size() / 2), {pair})[first % 2]);
    } else {
      taken.push_back(intrinsic(
          "sl_hvx_deal3", Type::Vector,
          {vectors[i], vectors[i + 1], vectors[i + 2], integer(first % 3), integer(bytes)}));
    }
  }
  return deal(part_name(name, first % ways, ways), taken, first / ways, bytes);
}

Exprs LaneWriter::weave(const std::string &name, const Exprs &vectors, int bytes) {
  if (vectors.size() == 1) return vectors;
  const size_t ways = vectors.size() % 2 == 0 ? 2 : 3;
  std::vector<Exprs> strands(ways);
  for (const auto &[i, vector] : llvm::enumerate(vectors))
    strands[i % ways].push_back(
        ways == 3 ? share(numbered(name + "_strand", i, vectors.size()), vector) : vector);
  for (const auto &[i, strand] : llvm::enumerate(strands))
    strand = weave(part_name(name, i, ways), strand, bytes);
  Exprs woven;
  for (size_t i = 0; i < strands[0].size(); i++) {
    if (ways == 2) {
      const Expr pair = shuffled(strands[0][i], strands[1][i], bytes);
      llvm::append_range(woven, halves(numbered(name + "_woven", i, strands[0].size()), {pair}));
      continue;
    }
    for (int part = 0; part < 3; part++)
      woven.push_back(
          intrinsic("sl_hvx_shuffle3", Type::Vector,
                    {strands[0][i], strands[1][i], strands[2][i], integer(part), integer(bytes)}));
  }
  return woven;
}

}  // namespace sluice::hvx
