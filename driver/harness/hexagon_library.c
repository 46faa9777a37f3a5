// The parts of hexagon_library.h that only imported C needs.
#include "hexagon_library.h"

#include <stdarg.h>

#include "sluice_harness.h"
#include "sluice_internal/freestanding_math.h"

struct sl_file {
  int descriptor;
};
static FILE files[] = {{1}, {2}};
FILE *const stdout = &files[0];
FILE *const stderr = &files[1];

int fputs(const char *text, FILE *file) {
  sl_harness_print(file->descriptor, text, strlen(text));
  return 0;
}

int putchar(int character) {
  const char byte = (char)character;
  sl_harness_print(stdout->descriptor, &byte, 1);
  return character;
}

int puts(const char *text) {
  (void)fputs(text, stdout);
  return putchar('\n');
}

/// Nothing is buffered.
int fflush(FILE *file) {
  (void)file;
  return 0;
}

/// Writes at least `least` digits backwards from `end`, and returns the first.
static char *digits_of(uint64_t value, unsigned base, int least, char *end) {
  for (; value != 0 || least > 0; value /= base, least--) *--end = "0123456789abcdef"[value % base];
  return end;
}

static char *decimals_of(double magnitude, int precision, char *end) {
  // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the text runs to `end`.
  if (!(magnitude < 0x1p63)) return memcpy(end - 3, isnan(magnitude) ? "nan" : "inf", 3);
  double scale = 1;
  for (int i = 0; i < precision; i++) scale *= 10;
  const double fraction = rint((magnitude - floor(magnitude)) * scale);
  const bool carries = fraction >= scale;
  end = digits_of(carries ? 0 : (uint64_t)fraction, 10, precision, end);
  if (precision > 0) *--end = '.';
  return digits_of((uint64_t)magnitude + carries, 10, 1, end);
}

typedef struct {
  bool is_left;
  bool has_zeros;
  bool is_wide;
  int width;
  int precision;
  char kind;
} conversion;

static const char *read_number(const char *at, int *number) {
  for (*number = 0; *at >= '0' && *at <= '9'; at++) *number = *number * 10 + (*at - '0');
  return at;
}

/// `at` follows a %. Returns the place of the conversion's last character.
static const char *read_conversion(const char *at, conversion *spec) {
  for (; *at == '-' || *at == '0' || *at == '+' || *at == ' ' || *at == '#'; at++) {
    spec->is_left |= *at == '-';
    spec->has_zeros |= *at == '0';
  }
  at = read_number(at, &spec->width);
  if (*at == '.') at = read_number(at + 1, &spec->precision);
  for (; *at == 'l' || *at == 'h' || *at == 'z'; at++)
    spec->is_wide |= at[0] == 'l' && at[1] == 'l';
  spec->kind = *at;
  return at;
}

/// The text of the next argument. A number's is written backwards from `end`.
static const char *convert(const conversion *spec, va_list *arguments, char *end,
                           bool *is_negative) {
  switch (spec->kind) {
    case 's': return va_arg(*arguments, const char *);
    case 'c': end[-1] = (char)va_arg(*arguments, int); return end - 1;
    case 'd':
    case 'i': {
      const int64_t value =
          spec->is_wide ? va_arg(*arguments, int64_t) : (int64_t)va_arg(*arguments, int);
      *is_negative = value < 0;
      return digits_of(value < 0 ? 0 - (uint64_t)value : (uint64_t)value, 10, 1, end);
    }
    case 'u':
    case 'x':
    case 'p':
      return digits_of(
          spec->is_wide ? va_arg(*arguments, uint64_t) : (uint64_t)va_arg(*arguments, unsigned),
          spec->kind == 'u' ? 10 : 16, 1, end);
    case 'e':
    case 'f':
    case 'g': {
      const double value = va_arg(*arguments, double);
      *is_negative = value < 0;
      return decimals_of(fabs(value), spec->precision < 18 ? spec->precision : 18, end);
    }
    default: return "%";
  }
}

static void repeat(const char *text, int count, FILE *file) {
  for (; count > 0; count--) (void)fputs(text, file);
}

static int print(FILE *file, const char *format, va_list *arguments) {
  int written = 0;
  for (const char *at = format; *at != '\0'; at++) {
    conversion spec = {.precision = 6};
    char room[48] = {*at};
    const char *text = room;
    bool is_negative = false;
    if (*at == '%') {
      at = read_conversion(at + 1, &spec);
      if (*at == '\0') break;
      text = convert(&spec, arguments, room + sizeof room - 1, &is_negative);
    }
    const int length = (int)strlen(text) + is_negative;
    const int padding = spec.width > length ? spec.width - length : 0;
    repeat(" ", spec.is_left || spec.has_zeros ? 0 : padding, file);
    repeat("-", is_negative, file);
    repeat("0", !spec.is_left && spec.has_zeros ? padding : 0, file);
    (void)fputs(text, file);
    repeat(" ", spec.is_left ? padding : 0, file);
    written += length + padding;
  }
  return written;
}

int printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int written = print(stdout, format, &arguments);
  va_end(arguments);
  return written;
}

int fprintf(FILE *file, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int written = print(file, format, &arguments);
  va_end(arguments);
  return written;
}

void abort(void) {
  (void)fputs("aborted\n", stderr);
  exit(EXIT_FAILURE);
}

void *calloc(size_t count, size_t bytes) {
  void *memory = __builtin_mul_overflow(count, bytes, &bytes) ? NULL : malloc(bytes);
  return memory == NULL ? NULL : memset(memory, 0, bytes);
}

int abs(int a) { return a < 0 ? -a : a; }
long labs(long a) { return a < 0 ? -a : a; }
long long llabs(long long a) { return a < 0 ? -a : a; }

void *memmove(void *to, const void *from, size_t bytes) {
  const bool is_forward = (uintptr_t)to < (uintptr_t)from;
  for (size_t done = 0; done < bytes; done++) {
    const size_t i = is_forward ? done : bytes - 1 - done;
    ((char *)to)[i] = ((const char *)from)[i];
  }
  return to;
}

int memcmp(const void *a, const void *b, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) {
    const int difference = ((const unsigned char *)a)[i] - ((const unsigned char *)b)[i];
    if (difference != 0) return difference;
  }
  return 0;
}

size_t strlen(const char *text) {
  size_t length = 0;
  while (text[length] != '\0') length++;
  return length;
}

int strcmp(const char *a, const char *b) { return memcmp(a, b, strlen(a) + 1); }

char *strstr(const char *text, const char *part) {
  for (; strlen(text) >= strlen(part); text++) {
    if (memcmp(text, part, strlen(part)) == 0) return (char *)text;
  }
  return NULL;
}
