// The state of the attention operator.
#ifndef XNN_OPERATORS_ATTENTION_ATTENTION_H_
#define XNN_OPERATORS_ATTENTION_ATTENTION_H_

#include "src/operators/attention/layout.h"

struct attention {
  xnn_operator op;
  struct xnn_attention d;
  bool has_own_layout;  // Else it follows from the shapes.
  struct xnn_attention_layout layout;

  bool has_mask;
  float scale;
  // The queries of a group of heads, token by token, are cut into `blocks` of whole vectors: one a work row.
  size_t queries, blocks;
  size_t copies_at;  // In scratch, of a head's keys and values. 0: they are read where they lie.
  bool is_thin;      // They would leave most lanes idle, so keys and channels take the lanes.
};

// Plans the work for the layout.
void xnn_plan_attention(struct attention* self);

#endif  // XNN_OPERATORS_ATTENTION_ATTENTION_H_
