// What the processor offers, and the kernels for it.
#ifndef XNN_RUNTIME_CPU_H_
#define XNN_RUNTIME_CPU_H_

#include "src/params/common.h"
#include "src/params/kernels.h"

struct xnn_cpu {
  size_t cores;
  size_t l1_bytes, l2_bytes;  // Of data, for one core. They steer blocking, never results.
};

const struct xnn_cpu* xnn_cpu();

// The instruction sets of this build in rising order; NULL past the last.
const char* xnn_isa_name(size_t index);

// The complete table of an instruction set, or NULL if the processor lacks it.
const struct xnn_kernels* xnn_isa_kernels(size_t index);

// The best table that `max_isa`, which may be NULL, and XNN_MAX_ISA allow.
xnn_result xnn_choose_kernels(const char* max_isa, const struct xnn_kernels** kernels);

#endif  // XNN_RUNTIME_CPU_H_
