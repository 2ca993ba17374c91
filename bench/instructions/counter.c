// A qemu plugin that counts the instructions of a program with one thread. See counter.h.
#include "bench/instructions/counter.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

// Debian ships no header for qemu's plugin interface.
struct block;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*call)(uint64_t plugin, struct block* block));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block* block, void (*call)(unsigned cpu, void* data), int flags,
                                          void* data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, void (*call)(uint64_t plugin, unsigned cpu, int64_t number,
                                                                        uint64_t first_argument));
size_t qemu_plugin_tb_n_insns(const struct block* block);

int qemu_plugin_version = 1;

static uint64_t count;

static void on_execution(unsigned, void* instructions) { count += (uintptr_t)instructions; }

static void on_translation(uint64_t, struct block* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, 0, (void*)qemu_plugin_tb_n_insns(block));
}

static void on_system_call(uint64_t, unsigned, int64_t number, uint64_t file) {
  if (number == COUNTER_SYSTEM_CALL && write((int)file, &count, sizeof count) != sizeof count) abort();
}

int qemu_plugin_install(uint64_t plugin) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_system_call);
  return 0;
}
