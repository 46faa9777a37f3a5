// The runtime's own f16 conversions, against LLVM's.
#include <cmath>

#include "runtime_headers/sluice.h"
#include "tests/support/support.h"

namespace sluice::testing {

TEST_CASE("halves convert exactly and round to even") {
  const auto rounded = [](double value) {
    sl_f16 bits = 0;
    store_scalar(Type::F16, scalar_from_real(Type::F16, value), &bits);
    return bits;
  };
  int wrong = 0;
  for (sl_f16 bits = 0; bits < 0x7C00; bits++) {
    const double value = load_scalar(Type::F16, &bits).real;
    const double next = bits == 0x7BFF ? 65536 : sl_f16_to_float(static_cast<sl_f16>(bits + 1));
    const double tie = (value + next) / 2;
    wrong += sl_f16_to_float(bits) != value || sl_f16_to_float(bits | 0x8000) != -value ? 1 : 0;
    for (const double near :
         {value, tie, -tie, std::nextafter(tie, 0.0), -std::nextafter(tie, next), tie * 1.000001}) {
      wrong += sl_f16_from_double(near) != rounded(near) ? 1 : 0;
      wrong +=
          sl_f16_from_float(static_cast<float>(near)) != rounded(static_cast<float>(near)) ? 1 : 0;
    }
  }
  CHECK(wrong == 0);
  CHECK(sl_f16_from_double(1e300) == 0x7C00);
  CHECK(sl_f16_from_double(-1e-300) == 0x8000);
  CHECK(std::isnan(sl_f16_to_float(sl_f16_from_float(NAN))));
  CHECK(sl_f16_to_float(0xFC00) == -INFINITY);
}

}  // namespace sluice::testing
