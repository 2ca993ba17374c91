// The core of all data movement: an output that is put together from boxes, each a strided part of an input.
#ifndef XNN_OPERATORS_COPIES_H_
#define XNN_OPERATORS_COPIES_H_

#include "src/operators/operator.h"
#include "src/params/copy.h"

// The output, whose axes an operator may have split into several. Strides count elements.
struct xnn_grid {
  size_t rank;
  size_t shape[XNN_MAX_COPY_AXES], strides[XNN_MAX_COPY_AXES];
};

struct xnn_box {
  size_t origin[XNN_MAX_COPY_AXES], size[XNN_MAX_COPY_AXES];
};

// Where a box comes from, in elements: the place of its origin, and a stride for each axis of the grid. A stride may
// be zero, or negative by wrapping around.
struct xnn_source {
  size_t offset, strides[XNN_MAX_COPY_AXES];
};

#define XNN_FILL_INPUT SIZE_MAX  // Stands for an input that holds the one element `fill`.

struct xnn_copies {
  const struct xnn_kernels* kernels;
  size_t element_size, count, rows;
  struct xnn_piece* pieces;
  uint64_t fill;
  size_t row_axes;  // The leading axes of the grid that make up the work rows.
  struct xnn_grid grid;
};

// What each operator on this core begins with.
struct xnn_mover {
  xnn_operator base;
  struct xnn_copies copies;
};

struct xnn_grid xnn_grid_of(const struct xnn_tensor* tensor);
struct xnn_box xnn_whole_box(const struct xnn_grid* grid);
struct xnn_source xnn_source_of(const struct xnn_tensor* tensor);

// Checks the format, and takes its element size.
xnn_result xnn_create_mover(xnn_operator* op, struct xnn_format format);

// Describing starts with room for `capacity` boxes. Empty ones are dropped; the others must cover the grid once.
xnn_result xnn_begin_copies(xnn_operator* op, struct xnn_copies* copies, const struct xnn_grid* grid, size_t capacity);
void xnn_add_copy(struct xnn_copies* copies, const struct xnn_box* box, const struct xnn_tensor* inputs, size_t input,
                  const struct xnn_source* source);

// The work of the copies, but for its compute function, which is to call xnn_run_copies.
struct xnn_phase xnn_copies_phase(const struct xnn_copies* copies);
void xnn_run_copies(const struct xnn_copies* copies, void* const* inputs, void* output, struct xnn_range rows);

// Makes a mover's copies its plan. `in_order` says that later rows read later parts of the inputs, so bands can pay.
void xnn_finish_mover(xnn_operator* op, bool in_order);

// All the above for an output that is one box of input 0.
xnn_result xnn_plan_one_copy(xnn_operator* op, const struct xnn_grid* grid, const struct xnn_tensor* input,
                             const struct xnn_source* source, bool in_order);

#endif  // XNN_OPERATORS_COPIES_H_
