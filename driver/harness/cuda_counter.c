// Counts what each warp's loads and stores would cost a GPU. The kernels are built with
// -fsanitize=thread, and the functions that this makes them call at each access are defined here.
// The nth time that each thread of a warp runs one instruction is taken as one access of the warp.
#include "cuda_counter.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { warp_threads = 32, sector_bytes = 32, banks = 32, bank_bytes = 4, widest_access = 16 };

typedef struct {
  uintptr_t instruction;
  /// Its place in the log, and later how often the thread had run the instruction before.
  size_t turn;
  uintptr_t address;
  unsigned bytes;
  unsigned lane;
  bool is_shared;
} access;

static access *accesses;
static size_t count;
static size_t capacity;
static struct {
  size_t sectors;
  size_t ideal_sectors;
  size_t shared_accesses;
  size_t bank_conflicts;
} totals;

static void record(const void *instruction, const void *address, unsigned bytes) {
  const sl_emulator_space space = sl_emulator_space_of(address);
  if (space == SL_OTHER_MEMORY) return;
  if (count == capacity) {
    capacity = 2 * capacity + 1024;
    access *larger = realloc(accesses, capacity * sizeof *accesses);
    if (larger == NULL) abort();
    accesses = larger;
  }
  accesses[count] =
      (access){(uintptr_t)instruction,   count, (uintptr_t)address, bytes, sl_emulator_lane(),
               space == SL_SHARED_MEMORY};
  count++;
}

static int compare(uintptr_t a, uintptr_t b) { return (a > b) - (a < b); }

static int by_thread(const void *left, const void *right) {
  const access *a = left;
  const access *b = right;
  if (a->instruction != b->instruction) return compare(a->instruction, b->instruction);
  return a->lane != b->lane ? compare(a->lane, b->lane) : compare(a->turn, b->turn);
}

static int by_turn(const void *left, const void *right) {
  const access *a = left;
  const access *b = right;
  if (a->instruction != b->instruction) return compare(a->instruction, b->instruction);
  return a->turn != b->turn ? compare(a->turn, b->turn) : compare(a->address, b->address);
}

/// The ideal is the fewest sectors that could hold the bytes that the warp wants.
static void count_sectors(const access *first, const access *end) {
  size_t bytes = 0;
  for (const access *each = first; each < end; each++) {
    if (each == first || each->address != each[-1].address) bytes += each->bytes;
    if (each == first || each->address / sector_bytes != each[-1].address / sector_bytes)
      totals.sectors++;
  }
  totals.ideal_sectors += (bytes + sector_bytes - 1) / sector_bytes;
}

/// Shared memory serves 128 bytes at once: half a warp's 8-byte accesses, or a quarter's 16-byte.
static void count_conflicts(const access *first, const access *end) {
  const unsigned words = (first->bytes + bank_bytes - 1) / bank_bytes;
  for (unsigned phase = 0; phase < words; phase++) {
    unsigned depth[banks] = {0};
    unsigned deepest = 0;
    uintptr_t last_word = 0;
    for (const access *each = first; each < end; each++) {
      const uintptr_t word = each->address / bank_bytes;
      if (each->lane * words / warp_threads != phase || word == last_word) continue;
      last_word = word;
      if (++depth[word % banks] > deepest) deepest = depth[word % banks];
    }
    if (deepest == 0) continue;
    totals.shared_accesses++;
    totals.bank_conflicts += deepest - 1;
  }
}

void sl_counter_end_warp(void) {
  if (count == 0) return;
  qsort(accesses, count, sizeof *accesses, by_thread);
  for (access *each = accesses; each < accesses + count; each++) {
    const bool repeats =
        each > accesses && each->instruction == each[-1].instruction && each->lane == each[-1].lane;
    each->turn = repeats ? each[-1].turn + 1 : 0;
  }
  qsort(accesses, count, sizeof *accesses, by_turn);
  for (const access *first = accesses, *end = accesses; first < accesses + count; first = end) {
    while (end < accesses + count && end->instruction == first->instruction &&
           end->turn == first->turn)
      end++;
    (first->is_shared ? count_conflicts : count_sectors)(first, end);
  }
  count = 0;
}

void sl_counter_end_launch(const char *kernel, size_t blocks) {
  (void)fprintf(stderr, "accesses %s %zu %zu %zu %zu %zu\n", kernel, blocks, totals.sectors,
                totals.ideal_sectors, totals.shared_accesses, totals.bank_conflicts);
  totals.sectors = totals.ideal_sectors = totals.shared_accesses = totals.bank_conflicts = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses these names.
#define SL_HOOK(name, bytes) \
  void __tsan_##name(const void *address) { record(__builtin_return_address(0), address, bytes); }
#define SL_HOOKS(bytes)                 \
  SL_HOOK(read##bytes, bytes)           \
  SL_HOOK(write##bytes, bytes)          \
  SL_HOOK(unaligned_read##bytes, bytes) \
  SL_HOOK(unaligned_write##bytes, bytes)
SL_HOOKS(1)
SL_HOOKS(2)
SL_HOOKS(4)
SL_HOOKS(8)
SL_HOOKS(16)

void __tsan_read_range(const void *address, size_t bytes) {
  if (bytes <= widest_access) record(__builtin_return_address(0), address, (unsigned)bytes);
}
void __tsan_write_range(const void *address, size_t bytes) {
  if (bytes <= widest_access) record(__builtin_return_address(0), address, (unsigned)bytes);
}
void __tsan_init(void) {}
void __tsan_func_entry(const void *caller) { (void)caller; }
void __tsan_func_exit(void) {}
// NOLINTEND(bugprone-reserved-identifier)
