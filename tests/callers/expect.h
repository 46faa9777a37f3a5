// A caller's checks. It exits with the number that failed.
#include <stdbool.h>
#include <stdio.h>

static int failures;

static void expect(bool holds, const char *file, int line) {
  if (!holds) printf("%s:%d does not hold\n", file, line);
  failures += !holds;
}
#define EXPECT(condition) expect(condition, __FILE__, __LINE__)
