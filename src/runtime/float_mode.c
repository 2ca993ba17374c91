#include "src/runtime/float_mode.h"

uint64_t xnn_running_float_mode = xnn_float_flushing;

uint64_t xnn_swap_float_mode(uint64_t mode) {
  uint64_t previous = mode;
#if defined(__x86_64__)
  previous = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr((unsigned)mode);
#elif defined(__aarch64__)
  __asm__ volatile("mrs %0, fpcr" : "=r"(previous));
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
#endif
  return previous;
}

#if defined(__x86_64__)
void xnn_protect_f16_denormals() {
  typedef uint16_t halves __attribute__((vector_size(16)));
  halves smallest = {1};
  const uint64_t mode = xnn_swap_float_mode(xnn_float_flushing);
  __asm__ volatile("vcvtph2ps %0, %0; vcvtps2ph $0, %0, %0" : "+x"(smallest));
  xnn_swap_float_mode(mode);
  if (smallest[0] != 1) xnn_running_float_mode = xnn_float_exact;
}
#endif
