typedef struct {
  int height, width;
  float *data;
} plane;

typedef struct {
  int count;
  int *items;
} list;

void count_up(int *values, int count);
int next_number(void);
