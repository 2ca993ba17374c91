// The thread's floating-point control register, which results must not depend on.
#ifndef XNN_RUNTIME_FLOAT_MODE_H_
#define XNN_RUNTIME_FLOAT_MODE_H_

#include <stdint.h>

// Both modes round to nearest and mask exceptions. Runs flush denormals; create and setup keep them.
#if defined(__x86_64__)
enum { xnn_float_exact = 0x1F80, xnn_float_flushing = 0x9FC0 };
#else
enum { xnn_float_exact = 0, xnn_float_flushing = 1 << 24 };
#endif

// Returns the mode that it replaces. Out of line, so that no arithmetic moves across it.
uint64_t xnn_swap_float_mode(uint64_t mode);

// The mode of runs: xnn_float_flushing, unless xnn_protect_f16_denormals has found that it changes results.
extern uint64_t xnn_running_float_mode;

#if defined(__x86_64__)
// Call once, before any run, if there is F16C. Processors convert f16 denormals in any mode, but qemu 7.2 flushes them.
void xnn_protect_f16_denormals();
#endif

#endif  // XNN_RUNTIME_FLOAT_MODE_H_
