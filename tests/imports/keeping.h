// Functions that keep a pointer after they return, and look-alikes that do not.
#include <stdlib.h>

// As much of MPI as tells a transfer in the background.
typedef int MPI_Request;
int MPI_Irecv(void *data, int count, MPI_Request *request);
int MPI_Put(const void *data, int count, int window);
int MPI_Wait(MPI_Request *request, void *status);
int MPI_Test(MPI_Request *request, int *flag, void *status);
int MPI_Win_fence(int assertions, int window);

static MPI_Request requests[2];
static struct {
  float *data;
  int count;
} pending;
static const float *keys;

static inline void start_receiving(float *halo, int count) {
  float *rest = halo + 1;
  MPI_Irecv(rest, count - 1, &requests[0]);
}

static inline void finish_receiving(void) { MPI_Wait(&requests[0], NULL); }

static inline void receive(float *halo, int count) {
  start_receiving(halo, count);
  finish_receiving();
}

static inline void put_and_fence(const float *data, int count) {
  MPI_Put(data, count, 0);
  MPI_Win_fence(0, 0);
}

static inline float *second_of(float *data) { return &data[1]; }

static inline void remember(const float *first, float *data, int count) {
  pending.data = second_of(data);
  pending.count = count + (int)first[0];
}

static inline void borrow(float *data) {
  pending.data = data;
  pending.data[0] = 1;
  pending.data = NULL;
}

static inline int by_key(const void *a, const void *b) {
  return (keys[*(const int *)a] > keys[*(const int *)b]) -
         (keys[*(const int *)a] < keys[*(const int *)b]);
}

static inline void sort_by(const float *values, int *order, int count) {
  keys = values;
  qsort(order, (size_t)count, sizeof *order, by_key);
}
