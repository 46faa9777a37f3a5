typedef struct {
  int count;
  double *values;
} series;
