#include "emit/dialect.h"

#include <fmt/format.h>

namespace sluice {

void add_math_functions(Dialect &dialect, std::string_view float_suffix) {
  const auto add = [&](std::string_view operation, std::string_view name) {
    dialect.functions[fmt::format("{}:f32", operation)] =
        fmt::format("{}{}({{}})", name, float_suffix);
    dialect.functions[fmt::format("{}:f64", operation)] = fmt::format("{}({{}})", name);
  };
  for (const char *name : {"floor", "ceil", "trunc", "sqrt", "exp", "exp2", "log", "log2", "pow",
                           "sin", "cos", "tan", "tanh", "atan2", "fma"})
    add(name, name);
  add("abs", "fabs");
  add("round", "rint");
}

Dialect c_dialect() {
  Dialect dialect{
      .types = {"bool", "uint8_t", "int8_t", "uint16_t", "int16_t", "uint32_t", "int32_t",
                "uint64_t", "int64_t", "sl_f16", "float", "double", "HVX_Vector", "HVX_VectorPair",
                "HVX_VectorPred", "void *", "void"},
      .vectorize = "SL_VECTORIZE",
      .unroll = "SL_UNROLL",
      .functions = {{"from_f16:f16", "sl_f16_to_float({})"},
                    {"to_f16:f32", "sl_f16_from_float({})"},
                    {"to_f16:f64", "sl_f16_from_double({})"},
                    {"rsqrt:f32", "(1.0f / sqrtf({}))"},
                    {"rsqrt:f64", "(1.0 / sqrt({}))"}},
  };
  add_math_functions(dialect, "f");
  return dialect;
}

}  // namespace sluice
