// The instructions that selection chooses from, each with the form of expression that it computes.
#pragma once

#include <string>
#include <vector>

#include "ir/range.h"

namespace sluice::hvx {

enum class Form : uint8_t {
  Min,
  Max,
  Abs,
  AbsDiff,
  Popcount,
  Clz,
  ShiftRight,          ///< a >> n, with one n for all lanes.
  ShiftRightByLane,    ///< a >> b.
  ShiftLeftByLane,     ///< a << b.
  Average,             ///< (a + b) >> 1.
  RoundedAverage,      ///< (a + b + 1) >> 1.
  HalfDifference,      ///< (a - b) >> 1.
  SaturatingAdd,       ///< sat(a + b).
  SaturatingSubtract,  ///< sat(a - b).
  FractionalProduct,   ///< sat((a * b + (1 << 14)) >> 15).

  // These give lanes of half the width.
  Saturate,            ///< sat(a).
  RoundHalf,           ///< sat((a + half) >> n), where n is the result's width.
  ShiftSaturate,       ///< sat(a >> n).
  RoundShiftSaturate,  ///< sat((a + half) >> n).

  // Terms of a sum. Weights w are the same in all lanes, and a[i] are neighbours along a row.
  FourNeighbours,   ///< w0 * a[0] + w1 * a[1] + w2 * a[2] + w3 * a[3].
  ThreeNeighbours,  ///< w0 * a[0] + w1 * a[1] + a[2].
  TwoNeighbours,    ///< w0 * a[0] + w1 * a[1].
  Sum,              ///< a + b.
  Difference,       ///< a - b.
  TwoTerms,         ///< w0 * a + w1 * b.
  OneTerm,          ///< w * a.
  Shifted,          ///< a << n.
  Product,          ///< a * b.
};

/// The types are those in the instruction's name.
struct Rule {
  Rule(Form computes, std::string name);

  Form form;
  std::string instruction;
  Type result;
  Type first;
  /// The last vector or scalar that has a type.
  Type last;

  [[nodiscard]] bool gives_pair() const { return instruction[0] == 'W'; }
  [[nodiscard]] bool widens() const { return bytes_of(result) > bytes_of(first); }
  /// The instruction that also adds to its first operand.
  [[nodiscard]] std::string accumulating() const;
};

/// In order of preference: narrow lanes first and, among terms, those that do the most.
const std::vector<Rule> &rules();

}  // namespace sluice::hvx
