#include "examples/classify/photo.h"

#include <errno.h>
#include <libexif/exif-data.h>
#include <math.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "examples/support/program.h"

// The publisher's recipe: scale the shorter side to 256, keep the middle 224, and normalise each channel.
enum { SCALED_SIDE = 256, RGBA = 4 };
static const float MEAN[3] = {0.485f, 0.456f, 0.406f};
static const float DEVIATION[3] = {0.229f, 0.224f, 0.225f};

struct image {
  uint8_t* pixels;  // RGBA
  int width, height;
};

// stb reads zeros past the end of a file, and so would decode half a photo without a word.
struct source {
  FILE* file;
  bool read_past_end;
};

static int read_bytes(void* user, char* bytes, int count) {
  struct source* source = user;
  const size_t got = fread(bytes, 1, count, source->file);
  source->read_past_end |= got == 0 && count != 0;
  return got;
}

static void skip_bytes(void* user, int count) { fseek(((struct source*)user)->file, count, SEEK_CUR); }

static int at_end(void* user) { return ((struct source*)user)->read_past_end; }

static struct image decode(const char* path) {
  struct source source = {.file = fopen(path, "rb")};
  if (!source.file) fail("%s: %s", path, strerror(errno));
  struct image image;
  const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, at_end};
  image.pixels = stbi_load_from_callbacks(&callbacks, &source, &image.width, &image.height, nullptr, RGBA);
  fclose(source.file);
  const char* problem = !image.pixels && stbi_failure_reason() ? stbi_failure_reason() : "damaged";
  if (source.read_past_end || strcmp(problem, "outofdata") == 0) fail("%s: the file is cut short", path);
  if (!image.pixels) fail("%s: not a readable JPEG, PNG or BMP image (%s)", path, problem);
  if (image.width < 1 || image.height < 1) fail("%s: the image is empty", path);
  return image;
}

// The part of an axis that stays, as fractions of its length.
static void middle(int length, int shorter, float* begin, float* end) {
  const double scaled = floor((double)length * SCALED_SIDE / shorter), margin = floor((scaled - PHOTO_SIDE) / 2);
  *begin = margin / scaled;
  *end = (margin + PHOTO_SIDE) / scaled;
}

static uint8_t* scale_and_crop(const struct image* image) {
  const int shorter = image->width < image->height ? image->width : image->height;
  float left, right, top, bottom;
  middle(image->width, shorter, &left, &right);
  middle(image->height, shorter, &top, &bottom);
  uint8_t* square = allocate(PHOTO_SIDE * PHOTO_SIDE, RGBA);
  if (!stbir_resize_region(image->pixels, image->width, image->height, 0, square, PHOTO_SIDE, PHOTO_SIDE, 0,
                           STBIR_TYPE_UINT8, RGBA, /*alpha_channel=*/3, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP,
                           STBIR_FILTER_CATMULLROM, STBIR_FILTER_CATMULLROM, STBIR_COLORSPACE_LINEAR, nullptr, left,
                           top, right, bottom)) {
    fail("out of memory");
  }
  return square;
}

// A camera stores the sensor's rows, and a number from 1 (upright) to 8 that says how it was held.
static int exif_orientation(const char* path) {
  ExifData* exif = exif_data_new_from_file(path);
  if (!exif) return 1;
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  const int orientation = entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif)) : 1;
  exif_data_unref(exif);
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

// The stored pixel that shows at (x, y).
static int stored_index(int x, int y, int orientation) {
  const bool transposed = orientation >= 5;
  int column = transposed ? y : x, row = transposed ? x : y;
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) column = PHOTO_SIDE - 1 - column;
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) row = PHOTO_SIDE - 1 - row;
  return row * PHOTO_SIDE + column;
}

float* load_photo(const char* path) {
  const struct image image = decode(path);
  uint8_t* square = scale_and_crop(&image);
  stbi_image_free(image.pixels);

  const int orientation = exif_orientation(path);
  float* input = allocate(PHOTO_SIDE * PHOTO_SIDE * 3, sizeof(float));
  for (int i = 0; i < PHOTO_SIDE * PHOTO_SIDE; i++) {
    const uint8_t* pixel = square + RGBA * stored_index(i % PHOTO_SIDE, i / PHOTO_SIDE, orientation);
    const float opacity = pixel[3] / 255.0f;
    for (int c = 0; c < 3; c++) {
      const float on_white = pixel[c] / 255.0f * opacity + (1 - opacity);
      input[3 * i + c] = (on_white - MEAN[c]) / DEVIATION[c];
    }
  }
  free(square);
  return input;
}
