#include "delegate/flexbuffer.h"

#include <string.h>

enum { type_int = 1, type_uint = 2, type_float = 3, type_map = 9, type_bool = 26 };

// Positions wrap around freely: every read is checked, and one out of bounds clears `valid`.
struct reader {
  const uint8_t* bytes;
  size_t size;
  bool valid;
};

static uint64_t read_unsigned(struct reader* reader, size_t position, size_t width) {
  uint64_t value = 0;
  reader->valid &= width >= 1 && width <= sizeof value && position < reader->size && width <= reader->size - position;
  if (reader->valid) memcpy(&value, reader->bytes + position, width);
  return value;
}

// Offsets point backwards from where they stand.
static size_t follow(struct reader* reader, size_t position, size_t width) {
  return position - read_unsigned(reader, position, width);
}

static double read_number(struct reader* reader, size_t position, size_t width, unsigned type) {
  const union {
    uint64_t bits;
    double f64;
    float f32;
  } value = {read_unsigned(reader, position, width)};
  if (!reader->valid || type == type_uint || type == type_bool) return (double)value.bits;
  if (type == type_int) {
    const size_t spare_bits = 64 - 8 * width;
    return (double)((int64_t)(value.bits << spare_bits) >> spare_bits);
  }
  reader->valid &= type == type_float && width >= sizeof(float);
  return width == sizeof(float) ? value.f32 : value.f64;
}

static bool has_text_at(const struct reader* reader, size_t position, const char* text) {
  const size_t length = strlen(text) + 1;
  return position < reader->size && length <= reader->size - position &&
         !memcmp(reader->bytes + position, text, length);
}

bool xnn_read_number_map(const uint8_t* bytes, size_t size, const char* const* keys, size_t key_count,
                         bool allows_others, double* values) {
  if (!size) return true;
  struct reader reader = {bytes, size, true};
  // The buffer ends with the root's offset, its type and width, and the width of that offset.
  const size_t root_width = read_unsigned(&reader, size - 1, 1), root_type = read_unsigned(&reader, size - 2, 1);
  const size_t map = follow(&reader, size - 2 - root_width, root_width), width = (size_t)1 << (root_type & 3);
  // Before its values a map has the offset of its keys, their width, and its length; after them, their types.
  const size_t names = follow(&reader, map - 3 * width, width);
  const size_t name_width = read_unsigned(&reader, map - 2 * width, width);
  const size_t length = read_unsigned(&reader, map - width, width);
  if (root_type >> 2 != type_map || length > size) return false;
  for (size_t i = 0; i < length; i++) {
    const size_t name = follow(&reader, names + i * name_width, name_width);
    size_t key = 0;
    while (key < key_count && !has_text_at(&reader, name, keys[key])) key++;
    if (key == key_count && allows_others) continue;
    if (key == key_count) return false;
    const unsigned type = read_unsigned(&reader, map + length * width + i, 1) >> 2;
    values[key] = read_number(&reader, map + i * width, width, type);
  }
  return reader.valid;
}
