// Reads a FlexBuffers map of numbers, the form in which custom and composite operators get their options.
#ifndef XNN_DELEGATE_FLEXBUFFER_H_
#define XNN_DELEGATE_FLEXBUFFER_H_

#include <stddef.h>
#include <stdint.h>

// Sets values[i] to the number under keys[i], where the map has that key. No bytes are an empty map.
// False if the map is malformed, has anything but a number or a boolean under one of those, or has another key
// and `allows_others` is not set.
bool xnn_read_number_map(const uint8_t* bytes, size_t size, const char* const* keys, size_t key_count,
                         bool allows_others, double* values);

#endif  // XNN_DELEGATE_FLEXBUFFER_H_
