// Functions of one byte as tables of 256 entries, which are indexed by the byte's bits.
#ifndef XNN_OPERATORS_BYTE_TABLE_H_
#define XNN_OPERATORS_BYTE_TABLE_H_

#include "src/operators/operator.h"
#include "src/params/map.h"

#define XNN_TABLE_ENTRIES 256

// The table of a valid descriptor whose input and output are each i8, u8 or bool.
void xnn_unary_table(const struct xnn_unary* unary, uint8_t table[XNN_TABLE_ENTRIES]);

// The format of the result if `fusion` depends on one element alone: if it is a following unary or table, or a
// following binary with a constant scalar.
bool xnn_tabulates(const struct xnn_fusion* fusion, struct xnn_format* result);

// Passes 256 entries through such a fusion's own operator, so that the bits are its bits. The entries have the format
// of its input, and `results` has that of its output; it may be `entries`. False if memory ran out.
bool xnn_tabulate(const xnn_operator* op, const struct xnn_fusion* fusion, const void* entries, void* results);

// Both of the above for a fusion from bytes to bytes, in place. If false, the table is unchanged.
bool xnn_extend_table(const xnn_operator* op, const struct xnn_fusion* fusion, uint8_t table[XNN_TABLE_ENTRIES]);

// Whether a table only clamps, or changes the signedness, which needs no lookup.
bool xnn_table_is_clamp(const uint8_t table[XNN_TABLE_ENTRIES], struct xnn_byte_clamp* clamp);

// Whether a ramp that bends at the input's zero point gives every entry. One mostly does for a change of scale, with or
// without a clamp, a leaky ReLU or an absolute value.
bool xnn_table_is_ramp(const uint8_t table[XNN_TABLE_ENTRIES], struct xnn_format input, enum xnn_type output,
                       struct xnn_byte_ramp* ramp);

#endif  // XNN_OPERATORS_BYTE_TABLE_H_
