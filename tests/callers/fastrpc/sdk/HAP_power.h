// Stands in for the Hexagon SDK's header.
#ifndef STAND_IN_HAP_POWER_H
#define STAND_IN_HAP_POWER_H

typedef struct {
  enum { HAP_power_set_HVX = 2 } type;
  struct {
    unsigned char power_up;
  } hvx;
} HAP_power_request_t;

int HAP_power_set(void *client, HAP_power_request_t *request);

#endif
