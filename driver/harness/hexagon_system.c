// The harness on Hexagon Linux, where there is no C library.
#include "hexagon_library.h"
#include "sluice_harness.h"

enum {
  call_openat = 56,
  call_read = 63,
  call_write = 64,
  call_exit = 93,
  call_getpid = 172,
  call_munmap = 215,
  call_mmap = 222,
  call_mprotect = 226,
  call_clock_gettime = 403
};
enum { page = 65536, block = 128 };

static long system_call(long number, long a, long b, long c, long d) {
  register long r6 __asm__("r6") = number;
  register long r0 __asm__("r0") = a;
  register long r1 __asm__("r1") = b;
  register long r2 __asm__("r2") = c;
  register long r3 __asm__("r3") = d;
  register long r4 __asm__("r4") = -1;
  register long r5 __asm__("r5") = 0;
  __asm__ volatile("trap0(#1)"
                   : "+r"(r0)
                   : "r"(r6), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5)
                   : "memory");
  return r0;
}

int main(void);

void exit(int status) {
  system_call(call_exit, status, 0, 0, 0);
  __builtin_unreachable();
}

void _start(void) { exit(main()); }

static void stop(void) {
  static const char message[] = "the harness ran out of memory, or lost its input or output\n";
  system_call(call_write, 2, (long)message, sizeof message - 1, 0);
  exit(EXIT_FAILURE);
}

static void move_all(long number, long file, long address, size_t bytes) {
  for (long done = 0; done < (long)bytes;) {
    const long moved = system_call(number, file, address + done, (long)bytes - done, 0);
    if (moved <= 0) stop();
    done += moved;
  }
}

void sl_harness_read(void *to, size_t bytes) { move_all(call_read, 0, (long)to, bytes); }

void sl_harness_print(int file, const void *from, size_t bytes) {
  move_all(call_write, file, (long)from, bytes);
}

static int results;

void sl_harness_open_results(void) {
  enum { current_folder = -100, write_only = 1 };
  results = (int)system_call(call_openat, current_folder, (long)sl_harness_results, write_only, 0);
  if (results < 0) stop();
}

void sl_harness_write(const void *from, size_t bytes) { sl_harness_print(results, from, bytes); }

/// The last vector-sized block of each allocation is followed by a page that faults.
void *malloc(size_t bytes) {
  enum { read_and_write = 3, private_and_anonymous = 0x22 };
  if (bytes > INT32_MAX - 3 * page) return NULL;
  const size_t used = (bytes + block - 1) & -(size_t)block;
  const size_t mapped = ((used + block + page - 1) & -(size_t)page) + page;
  const long start = system_call(call_mmap, 0, (long)mapped, read_and_write, private_and_anonymous);
  if (start < 0 && start > -page) return NULL;
  char *guard = (char *)start + mapped - page;
  system_call(call_mprotect, (long)guard, page, 0, 0);
  long *header = (long *)(guard - used) - 2;
  header[0] = start;
  header[1] = (long)mapped;
  return guard - used;
}

void free(void *memory) {
  if (memory != NULL) system_call(call_munmap, ((long *)memory)[-2], ((long *)memory)[-1], 0, 0);
}

void *sl_harness_allocate(size_t bytes) {
  void *memory = malloc(bytes);
  if (memory == NULL) stop();
  return memory;
}

int64_t sl_harness_nanoseconds(void) {
  int64_t now[2] = {0, 0};
  system_call(call_clock_gettime, 1, (long)now, 0, 0);
  return now[0] * 1000000000 + (int32_t)now[1];
}

/// packet_counter.c watches for this harmless call.
void sl_harness_mark(sl_harness_event event) { system_call(call_getpid, event, 0, 0, 0); }

// The compiler calls these to copy and to clear structs.

void *memcpy(void *to, const void *from, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}

void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from,
                                                           size_t bytes) {
  const size_t words = ((uintptr_t)to | (uintptr_t)from) % 8 == 0 ? bytes / 8 : 0;
  for (size_t i = 0; i < words; i++) ((volatile uint64_t *)to)[i] = ((const uint64_t *)from)[i];
  memcpy((uint64_t *)to + words, (const uint64_t *)from + words, bytes - 8 * words);
}

void *memset(void *to, int byte, size_t bytes) {
  // By double words, as any C library does, since the packets count towards a first call.
  const size_t words = (uintptr_t)to % 8 == 0 ? bytes / 8 : 0;
  for (size_t i = 0; i < words; i++)
    ((volatile uint64_t *)to)[i] = (uint8_t)byte * 0x0101010101010101u;
  for (size_t i = 8 * words; i < bytes; i++) ((char *)to)[i] = (char)byte;
  return to;
}
