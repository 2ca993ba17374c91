// Clamps one vector with XNNPACK and with xnn, in one translation unit and on one thread pool.
#include <stdio.h>
#include <xnn.h>
#include <xnnpack.h>

int main() {
  float values[4 + XNN_EXTRA_BYTES] = {-1, 2, 7, 5}, theirs[4], ours[4];
  pthreadpool_t pool = pthreadpool_create(2);

  xnn_operator_t their_op;
  if (xnn_initialize(nullptr) || xnn_create_clamp_nc_f32(4, 4, 4, 0, 6, 0, &their_op) ||
      xnn_setup_clamp_nc_f32(their_op, 1, values, theirs, pool) || xnn_run_operator(their_op, pool)) {
    return 1;
  }

  xnn_operator* op;
  const struct xnn_tensor input = {.data = values, .rank = 1, .shape = {4}};
  const struct xnn_tensor output = {.data = ours, .rank = 1, .shape = {4}};
  if (xnn_create_unary(&(struct xnn_unary){.activation = xnn_clamp(0, 6)}, &op) || xnn_setup(op, &input, 1, &output) ||
      xnn_run(op, pool)) {
    return 1;
  }

  for (int i = 0; i < 4; i++) printf("%g=%g ", theirs[i], ours[i]);
  xnn_destroy(op);
  xnn_delete_operator(their_op);
  pthreadpool_destroy(pool);
  return 0;
}
