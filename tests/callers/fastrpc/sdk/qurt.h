// Stands in for the Hexagon SDK's header. qurt.c has the functions.
#ifndef STAND_IN_QURT_H
#define STAND_IN_QURT_H

#define QURT_EOK 0

typedef enum { QURT_HVX_MODE_64B, QURT_HVX_MODE_128B } qurt_hvx_mode_t;

int qurt_hvx_get_units(void);
int qurt_hvx_lock(qurt_hvx_mode_t mode);
int qurt_hvx_unlock(void);

typedef struct {
  int value;
} qurt_sem_t;

void qurt_sem_init_val(qurt_sem_t *semaphore, unsigned short value);
void qurt_sem_destroy(qurt_sem_t *semaphore);
int qurt_sem_up(qurt_sem_t *semaphore);
int qurt_sem_down(qurt_sem_t *semaphore);

typedef unsigned int qurt_thread_t;
typedef struct {
  const char *name;
  unsigned short priority;
  void *stack;
  unsigned int stack_bytes;
} qurt_thread_attr_t;

void qurt_thread_attr_init(qurt_thread_attr_t *attributes);
void qurt_thread_attr_set_name(qurt_thread_attr_t *attributes, const char *name);
void qurt_thread_attr_set_priority(qurt_thread_attr_t *attributes, unsigned short priority);
void qurt_thread_attr_set_stack_addr(qurt_thread_attr_t *attributes, void *stack);
void qurt_thread_attr_set_stack_size(qurt_thread_attr_t *attributes, unsigned int bytes);
int qurt_thread_create(qurt_thread_t *thread, qurt_thread_attr_t *attributes, void (*start)(void *),
                       void *argument);
void qurt_thread_exit(int status);
int qurt_thread_join(qurt_thread_t thread, int *status);
qurt_thread_t qurt_thread_get_id(void);
int qurt_thread_get_priority(qurt_thread_t thread);

#endif
