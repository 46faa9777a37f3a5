// Passes a record, with and without a buffer attached to its member.
#include "members.h"

#include "expect.h"
#include "sluice.h"

// s.cells[y in s.first..s.rows, x] += 1.
sl_status raise_rows(sl_context *ctx, sheet *s);

int main(void) {
  static int32_t cells[4][5];
  const int64_t row = sizeof cells[0];
  sheet s = {4, 5, 2, cells[0], NULL};
  sl_context *ctx = sl_context_create();
  EXPECT(raise_rows(ctx, &s) == SL_OK && cells[1][4] == 0 && cells[2][0] == 1);
  EXPECT(sl_context_stats(ctx).to_device_bytes == 2 * row);
  EXPECT(sl_context_stats(ctx).to_host_bytes == 2 * row);

  sl_buffer *resident = sl_wrap2d(ctx, cells, SL_I32, 4, 5);
  EXPECT(sl_attach(resident) == SL_OK);
  for (int call = 0; call < 3; call++) EXPECT(raise_rows(ctx, &s) == SL_OK);
  EXPECT(cells[3][0] == 1 && sl_context_stats(ctx).to_device_bytes == 4 * row);
  EXPECT(sl_detach(resident) == SL_OK && cells[3][0] == 4);
  EXPECT(sl_context_stats(ctx).to_host_bytes == 4 * row);
  sl_release(resident);

  s.first = -1;
  EXPECT(raise_rows(ctx, &s) == SL_ERROR_SHAPE && cells[3][0] == 4);
  s.first = 0;
  s.cells = NULL;
  EXPECT(raise_rows(ctx, &s) == SL_ERROR_ARGUMENT && strstr(sl_error(ctx), "s.cells is NULL"));
  EXPECT(raise_rows(ctx, NULL) == SL_ERROR_ARGUMENT);
  EXPECT(raise_rows(NULL, &s) == SL_ERROR_ARGUMENT);
  sl_context_destroy(ctx);
  return failures;
}
