// How far an output may stray from the reference's, given all that leads to it.
#pragma once

#include "ir/program.h"

namespace sluice {

struct Tolerance {
  /// 0 if nothing inexact leads to the output.
  double relative = 0;
  /// Whether a float is compared, rounded or made an integer on the way.
  bool has_steps = false;
};

/// `output` is an array of the last pipeline of `program`.
Tolerance tolerance_of(const Program &program, ArrayId output);

}  // namespace sluice
