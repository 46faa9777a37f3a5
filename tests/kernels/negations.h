static inline int opposite(int v) { return (int)(0U - (unsigned)v); }

static inline int top_of(int a, int b, int c) {
  const int first = a > b ? a : b;
  return first > c ? first : c;
}
