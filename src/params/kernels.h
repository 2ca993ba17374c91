// The kernel table: for each family, the kernels of one instruction set.
#ifndef XNN_PARAMS_KERNELS_H_
#define XNN_PARAMS_KERNELS_H_

// Family `name` is `struct xnn_name_kernels` in src/params, and is defined as XNN_KERNELS(name) in src/ukernels.
// clang-format off
#define XNN_KERNEL_FAMILIES(X) \
  X(gemm) \
  X(gemm_bf16) \
  X(gemm_f16) \
  X(gemm_widening) \
  X(winograd)                      \
  X(copy)                      \
  X(transpose)                 \
  X(pooling)                   \
  X(resize)                    \
  X(fft)                       \
  X(lstm)                      \
  X(depthwise)                 \
  X(sparse)                    \
  X(convert)                   \
  X(unary)                     \
  X(lookup)                    \
  X(binary)                    \
  X(reduce)                    \
  X(softmax)                   \
  X(normalize)                 \
  X(rotary)                    \
  X(attention)                 \
  X(hash)                      \
  X(quantized_gemm) \
  X(quantized_depthwise) \
  X(quantized_pairs) \
  X(integer_winograd) \
  /* The last line. */
// clang-format on

#define XNN_FAMILY_MEMBER(name) const struct xnn_##name##_kernels* name;
struct xnn_kernels {
  const char* isa;
  XNN_KERNEL_FAMILIES(XNN_FAMILY_MEMBER)
};
#undef XNN_FAMILY_MEMBER

#endif  // XNN_PARAMS_KERNELS_H_
