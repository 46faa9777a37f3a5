// `ref`: the interpreter, with the imported C that it calls.
#pragma once

#include "driver/run/c_environment.h"
#include "driver/run/call.h"

namespace sluice {

struct Expectation;

class Reference {
 public:
  /// Builds and loads the C that the last pipeline of `program` calls, if there is any.
  explicit Reference(const Program &program, const Linkage &linkage = {});

  /// Returns all the arguments.
  [[nodiscard]] std::vector<Tensor> run(const Call &call) const;
  /// Also says how far rounding can move each output. Throws TooManySteps.
  [[nodiscard]] Expectation expect(const Call &call, int64_t max_steps = INT64_MAX) const;
  /// C's static variables keep their values from one call to the next, as they do on a target.
  [[nodiscard]] std::vector<Expectation> expect(const std::vector<Call> &calls) const;

 private:
  const Program &program_;
  Thunks thunks_;
  Thunks fused_thunks_;
};

inline std::vector<Tensor> run_reference(const Program &program, const Call &call) {
  return Reference(program).run(call);
}

}  // namespace sluice
