// Stands in for the Hexagon SDK's header.
#ifndef STAND_IN_HAP_POWER_H
#define STAND_IN_HAP_POWER_H

typedef struct {
  enum { HAP_power_set_HVX = 2, HAP_power_set_DCVS_v2 = 7 } type;
  union {
    struct {
      unsigned char power_up;
    } hvx;
    struct {
      unsigned char dcvs_enable;
      enum { HAP_DCVS_V2_ADJUST_UP_DOWN = 1 } dcvs_option;
      unsigned char set_dcvs_params;
      struct {
        enum { HAP_DCVS_VCORNER_DISABLE, HAP_DCVS_VCORNER_NOM = 4 } target_corner;
      } dcvs_params;
    } dcvs_v2;
  };
} HAP_power_request_t;

int HAP_power_set(void *client, HAP_power_request_t *request);
int HAP_power_destroy(void *client);

#endif
