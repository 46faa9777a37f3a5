// MPI for a process that no launcher started: one rank, which talks to no other process.
#include <mpi.h>
#include <stdlib.h>

static void finish(void) {
  int has_finished = 0;
  MPI_Finalized(&has_finished);
  if (!has_finished) MPI_Finalize();
}

void sl_harness_start_mpi(void) {
  int has_started = 0;
  MPI_Initialized(&has_started);
  if (has_started) return;
  // Open MPI would start a daemon, and look for networks.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  setenv("OMPI_MCA_pml", "ob1", 0);
  setenv("OMPI_MCA_btl", "self", 0);
  // Its survey of the hardware would load OpenCL drivers, whose Clang clashes with Sluice's.
  setenv("HWLOC_COMPONENTS", "-opencl,-gl", 0);
  MPI_Init(NULL, NULL);
  (void)atexit(finish);
}
