// A QEMU plugin that prints the packets executed inside each request's calls. To QEMU, one Hexagon
// packet is one instruction. Debian ships no header for plugins, so the few prototypes are here.
#include <inttypes.h>
#include <stdio.h>

#include "sluice_harness.h"

struct qemu_plugin_tb;
typedef void on_system_call(uint64_t, unsigned, int64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                            uint64_t, uint64_t, uint64_t, uint64_t);

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block,
                                          void (*callback)(unsigned, void *), int flags,
                                          void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, on_system_call *callback);

int qemu_plugin_version = 1;

static uint64_t executed;
static uint64_t executed_before_call;
static uint64_t executed_in_calls;

static void on_execution(unsigned cpu, void *packets) {
  (void)cpu;
  executed += (uintptr_t)packets;
}

static void on_translation(uint64_t id, struct qemu_plugin_tb *block) {
  (void)id;
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, 0,
                                       (void *)qemu_plugin_tb_n_insns(block));
}

static void on_mark(uint64_t id, unsigned cpu, int64_t number, uint64_t event, uint64_t a2,
                    uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8) {
  enum { call_getpid = 172 };
  (void)id, (void)cpu, (void)a2, (void)a3, (void)a4, (void)a5, (void)a6, (void)a7, (void)a8;
  if (number != call_getpid) return;
  if (event == SL_CALL_BEGINS) executed_before_call = executed;
  if (event == SL_CALL_ENDS) executed_in_calls += executed - executed_before_call;
  if (event != SL_REQUEST_ENDS) return;
  (void)fprintf(stderr, "packets %" PRIu64 "\n", executed_in_calls);
  executed_in_calls = 0;
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
  (void)info, (void)argc, (void)argv;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_mark);
  return 0;
}
