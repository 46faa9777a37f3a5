// Stands in for the Hexagon SDK's header: what generated code, stubs and skeletons use of it.
#ifndef STAND_IN_REMOTE_H
#define STAND_IN_REMOTE_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t remote_handle64;

typedef union {
  struct {
    void *pv;
    size_t nLen;
  } buf;
  remote_handle64 h64;
} remote_arg;

#define REMOTE_SCALARS_MAKEX(attribute, method, in, out, in_handles, out_handles) \
  ((uint32_t)((method) << 24 | (in) << 16 | (out) << 8 | (in_handles) << 4 | (out_handles)))
#define REMOTE_SCALARS_METHOD(scalars) ((scalars) >> 24 & 31)
#define REMOTE_SCALARS_INBUFS(scalars) ((scalars) >> 16 & 255)
#define REMOTE_SCALARS_OUTBUFS(scalars) ((scalars) >> 8 & 255)
#define REMOTE_SCALARS_INHANDLES(scalars) ((scalars) >> 4 & 15)
#define REMOTE_SCALARS_OUTHANDLES(scalars) ((scalars) & 15)

int remote_handle64_open(const char *uri, remote_handle64 *handle);
int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *arguments);
int remote_handle64_close(remote_handle64 handle);
/// A descriptor of -1 undoes it.
void remote_register_buf(void *memory, int bytes, int fd);

#endif
