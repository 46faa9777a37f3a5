/* As much of MPI as examples/heat needs on a ring of one rank, for a machine that has no MPI. */
#ifndef ONE_RANK_MPI_H
#define ONE_RANK_MPI_H

typedef struct one_rank_communicator *MPI_Comm;

#define MPI_COMM_WORLD ((MPI_Comm)0)
#define MPI_FLOAT 4
#define MPI_STATUS_IGNORE 0

/* A type is its size in bytes. */
static inline int MPI_Sendrecv(const void *sent, int count, int type, int to, int tag,
                               void *received, int room, int received_type, int from,
                               int received_tag, MPI_Comm comm, int status) {
  (void)to, (void)tag, (void)room, (void)received_type, (void)from, (void)received_tag;
  (void)comm, (void)status;
  __builtin_memcpy(received, sent, (unsigned long)count * (unsigned long)type);
  return 0;
}

#endif
