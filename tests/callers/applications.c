// Prints a hash of what three applications make of fixed inputs. Builds for any processor must
// agree.
#include <inttypes.h>
#include <stdio.h>

#include "camera_pipe.h"
#include "depthwise_separable_conv.h"
#include "hist.h"

enum { height = 70, width = 150, margin = 40, raw_pixels = (height + margin) * (width + margin) };
enum { inputs = 12, outputs = 19 };

static uint16_t raw[raw_pixels];
static uint8_t colours[3 * height * width];
static uint8_t levelled[3 * height * width];
static float whole_numbers[height * width];
static float features[7 * 9 * outputs];

static void print_hash(const void *bytes, size_t count) {
  uint32_t hash = 0;
  for (size_t i = 0; i < count; i++) hash = hash * 31 + ((const uint8_t *)bytes)[i];
  printf("%" PRIx32 "\n", hash);
}

int main(void) {
  for (int i = 0; i < raw_pixels; i++) raw[i] = (uint16_t)((i * 37 + i / 11) % 1024);
  for (int i = 0; i < height * width; i++) whole_numbers[i] = (float)(i * 7 % 13 - 6);
  const float matrix[12] = {2, -0.5F, -0.5F, 8, -0.25F, 1.5F, 0, 4, 0, -0.5F, 2, 0};
  sl_context *ctx = sl_context_create();
  const bool has_run =
      camera_pipe_host(ctx, raw, matrix, matrix, 3200, 1, 0, 1, 25, 1023, colours, height + margin,
                       width + margin, height, width) == SL_OK &&
      hist_host(ctx, colours, levelled, height, width) == SL_OK &&
      depthwise_separable_conv_host(ctx, whole_numbers, whole_numbers + 1, whole_numbers + 2,
                                    whole_numbers + 3, features, 1, 7, 9, inputs, outputs) == SL_OK;
  sl_context_destroy(ctx);
  print_hash(colours, sizeof colours);
  print_hash(levelled, sizeof levelled);
  print_hash(features, sizeof features);
  return has_run ? 0 : 1;
}
