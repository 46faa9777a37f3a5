static inline void exchange(const double *send, double *recv, int n) {
  for (int i = 0; i < n; i++) recv[i] = send[i];
}
