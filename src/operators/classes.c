// The class of each kind of operator.
#include "src/operators/operator.h"

#define DECLARE(kind, descriptor) extern const struct xnn_operator_class xnn_##kind##_class;
XNN_OPERATOR_KINDS(DECLARE)

const struct xnn_operator_class* xnn_class_of(enum xnn_kind kind) {
#define ENTRY(kind, descriptor) &xnn_##kind##_class,
  static const struct xnn_operator_class* const classes[] = {XNN_OPERATOR_KINDS(ENTRY)};
  return (size_t)kind < XNN_COUNT(classes) ? classes[kind] : nullptr;
}
