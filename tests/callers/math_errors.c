// Prints the worst error of each function of math_functions.pipe, against the library's doubles.
// It takes every STRIDE-th float, and fails if an error is over what docs/c.md states.
#include <float.h>
#include <math.h>
#include <string.h>

#include "expect.h"
#include "math_functions.h"

#ifndef STRIDE
#define STRIDE 4099
#endif

enum { BATCH = 4096 };
#define COUNT(array) ((int32_t)(sizeof(array) / sizeof *(array)))

// With their negatives. The last four are very near to multiples of pi / 2.
static const float edges[] = {0,
                              1,
                              2,
                              3,
                              0.5f,
                              2.5f,
                              0x1.fffffep-1f,
                              0x1.000002p0f,
                              INFINITY,
                              NAN,
                              FLT_MAX,
                              FLT_MIN,
                              0x1p24f,
                              FLT_TRUE_MIN,
                              0x1.fffffep23f,
                              0x1.fffffep22f,
                              0x1p31f,
                              128,
                              149,
                              0x1p50f,
                              0x1p76f,
                              0x1p102f,
                              0x1.f9cbe2p7f,
                              0x1.47d0fep34f,
                              0x1.f37c8ap95f,
                              0x1.f37c8ap96f};

static sl_context *ctx;
static float a[BATCH], b[BATCH], d[BATCH];

static float edge(int32_t i) { return i % 2 ? -edges[i / 2] : edges[i / 2]; }

static void fill_from(uint64_t bits) {
  for (int32_t i = 0; i < BATCH; i++) {
    const uint32_t pattern = (uint32_t)(bits + (uint64_t)i * STRIDE);
    memcpy(&a[i], &pattern, sizeof pattern);
  }
}

/// In units of the last place. A wrong sign counts even on a zero, and so does a missed exact
/// result.
static double error_of(float actual, double exact, bool must_hit) {
  if (isnan(exact) || isnan(actual)) return isnan(exact) && isnan(actual) ? 0 : HUGE_VAL;
  if (!signbit(actual) != !signbit(exact)) return HUGE_VAL;
  if (isinf(actual) && actual == (float)exact) return 0;
  if (isinf(exact) || exact == 0 || (must_hit && exact == (double)(float)exact))
    return (double)actual == exact ? 0 : HUGE_VAL;
  const int exponent = ilogb(exact);
  return ldexp(fabs((double)actual - exact), 23 - (exponent < -126 ? -126 : exponent));
}

static void report(const char *name, double worst, double allowed) {
  printf("%s: %.3f ulp\n", name, worst);
  EXPECT(worst <= allowed);
}

typedef struct {
  const char *name;
  sl_status (*call)(sl_context *, const float *, float *, int32_t);
  double (*exact)(double);
  double allowed;
  float greatest;
} function;

static double worst_of_batch(const function *f) {
  EXPECT(f->call(ctx, a, d, BATCH) == SL_OK);
  double worst = 0;
  for (int32_t i = 0; i < BATCH; i++) {
    const double error = error_of(d[i], f->exact((double)a[i]), a[i] == 0);
    worst = fmax(worst, fabsf(d[i]) > f->greatest ? HUGE_VAL : error);
  }
  return worst;
}

static void sweep(const function *f) {
  for (int32_t i = 0; i < BATCH; i++) a[i] = edge(i % (2 * COUNT(edges)));
  double worst = worst_of_batch(f);
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += (uint64_t)BATCH * STRIDE) {
    fill_from(bits);
    worst = fmax(worst, worst_of_batch(f));
  }
  report(f->name, worst, f->allowed);
}

static double worst_power(void) {
  EXPECT(powers_host(ctx, a, b, d, BATCH) == SL_OK);
  double worst = 0;
  for (int32_t i = 0; i < BATCH; i++)
    worst = fmax(worst, error_of(d[i], pow((double)a[i], (double)b[i]), true));
  return worst;
}

static void sweep_powers(void) {
  const int32_t count = 2 * COUNT(edges);
  for (int32_t i = 0; i < BATCH; i++) a[i] = edge(i % count), b[i] = edge(i / count % count);
  double worst = worst_power();
  for (int32_t i = 0; i < BATCH; i++) a[i] = (float)((i >> 5) - 64), b[i] = (float)((i & 31) - 8);
  worst = fmax(worst, worst_power());
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += (uint64_t)BATCH * STRIDE) {
    fill_from(bits);
    // These exponents spread the results over all the floats, and a little beyond.
    for (int32_t i = 0; i < BATCH; i++) {
      b[i] = ((float)(i * 1237 % BATCH) * 290 / (float)BATCH - 155) / log2f(fabsf(a[i]));
      if (i % 3 == 0) b[i] = rintf(b[i]);
    }
    worst = fmax(worst, worst_power());
  }
  report("pow", worst, 1);
}

static double worst_angle(void) {
  EXPECT(angles_host(ctx, a, b, d, BATCH) == SL_OK);
  double worst = 0;
  for (int32_t i = 0; i < BATCH; i++)
    worst = fmax(worst, error_of(d[i], atan2((double)a[i], (double)b[i]), false));
  return worst;
}

static void sweep_angles(void) {
  const int32_t count = 2 * COUNT(edges);
  for (int32_t i = 0; i < BATCH; i++) a[i] = edge(i % count), b[i] = edge(i / count % count);
  double worst = worst_angle();
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += (uint64_t)BATCH * STRIDE) {
    fill_from(bits);
    // These spread the angles over the half circle.
    for (int32_t i = 0; i < BATCH; i++) b[i] = a[i] * tanf((float)i);
    worst = fmax(worst, worst_angle());
  }
  report("atan2", worst, 3);
}

int main(void) {
  static const function functions[] = {
      {"exp", exps_host, exp, 3, INFINITY},    {"log", logs_host, log, 2, INFINITY},
      {"exp2", exp2s_host, exp2, 3, INFINITY}, {"log2", log2s_host, log2, 3, INFINITY},
      {"sin", sines_host, sin, 1, 1},          {"cos", cosines_host, cos, 1, 1},
      {"tanh", tanhs_host, tanh, 3, 1}};
  ctx = sl_context_create();
  for (int32_t i = 0; i < COUNT(functions); i++) sweep(&functions[i]);
  sweep_powers();
  sweep_angles();
  sl_context_destroy(ctx);
  return failures;
}
