// The harness on a system with a C library.
#include <stdio.h>
#include <time.h>

#include "sluice_harness.h"

static void require(bool holds, const char *fault) {
  if (holds) return;
  (void)fputs(fault, stderr);
  exit(1);
}

/// Oclgrind's check for uninitialised values stops at the `freeze` that optimised code has
/// wherever a pipeline takes both `a / b` and `a % b`.
__attribute__((constructor)) static void suit_oclgrind(void) {
  if (getenv("OCLGRIND_UNINITIALIZED") != NULL)
    setenv("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable", 0);
}

static FILE *results;

void sl_harness_open_results(void) {
  results = fopen(sl_harness_results, "wb");
  require(results != NULL, "the harness cannot open its results\n");
}

void sl_harness_read(void *to, size_t bytes) {
  require(fread(to, 1, bytes, stdin) == bytes, "the harness lost its input\n");
}

void sl_harness_write(const void *from, size_t bytes) {
  require(fwrite(from, 1, bytes, results) == bytes, "the harness cannot write its results\n");
}

void *sl_harness_allocate(size_t bytes) {
  // Exactly as large as asked for, so that a sanitizer sees any overrun.
  void *memory = NULL;
  require(posix_memalign(&memory, 128, bytes) == 0, "out of memory\n");
  return memory;
}

int64_t sl_harness_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void sl_harness_mark(sl_harness_event event) { (void)event; }
