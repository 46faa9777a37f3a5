// Usage: mpirun -np RANKS heat STEPS FILE
// Diffuses a hot patch, writes the whole field to FILE as floats, and prints each rank's copies.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "heat.h"

enum { rows = 96, columns = 128 };

static float field[rows][columns];
static float slab[rows + 2][columns];

static void require(bool holds, const char *otherwise) {
  if (holds) return;
  (void)fprintf(stderr, "heat: %s\n", otherwise);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv) {
  int rank = 0;
  int ranks = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  require(argc == 3, "give the number of steps, and a file");
  require(rows % ranks == 0, "the number of ranks must divide 96");
  const int32_t steps = (int32_t)strtol(argv[1], NULL, 10);
  const int share = rows / ranks;

  for (int y = 2; y < 50; y++) {
    for (int x = 30; x < 70; x++) field[y][x] = (float)(100 + x - y);
  }
  MPI_Scatter(field, share * columns, MPI_FLOAT, slab[1], share * columns, MPI_FLOAT, 0,
              MPI_COMM_WORLD);

  sl_context *ctx = sl_context_create();
  sl_buffer *u = sl_wrap2d(ctx, slab, SL_F32, share + 2, columns);
  const int above = (rank + ranks - 1) % ranks;
  const int below = (rank + 1) % ranks;
  const sl_status status = heat(ctx, u, 0.2f, steps, above, below, MPI_COMM_WORLD);
  require(status == SL_OK && sl_host_read(u) != NULL, sl_error(ctx));
  const sl_stats stats = sl_context_stats(ctx);
  printf("rank %d: %" PRId64 " bytes up, %" PRId64 " bytes down\n", rank, stats.to_device_bytes,
         stats.to_host_bytes);
  sl_release(u);
  sl_context_destroy(ctx);

  MPI_Gather(slab[1], share * columns, MPI_FLOAT, field, share * columns, MPI_FLOAT, 0,
             MPI_COMM_WORLD);
  if (rank == 0) {
    FILE *file = fopen(argv[2], "wb");
    require(file != NULL && fwrite(field, sizeof field, 1, file) == 1 && fclose(file) == 0,
            "the file cannot be written");
  }
  MPI_Finalize();
  return 0;
}
