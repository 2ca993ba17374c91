#include "src/operators/weights_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FORMAT_VERSION 1

// A hash of the library's source, which the build computes.
extern const uint64_t xnn_source_fingerprint;

struct header {
  char magic[8];
  uint64_t version, fingerprint, size;
  struct xnn_digest key, checksum;
};
static_assert(sizeof(struct header) == XNN_CACHE_LINE, "the header keeps mapped weights aligned");

static struct header header_of(const xnn_context* context, struct xnn_digest key, const void* packed, size_t size) {
  return (struct header){.magic = "xnnwgts",
                         .version = FORMAT_VERSION,
                         .fingerprint = xnn_source_fingerprint,
                         .size = size,
                         .key = key,
                         .checksum = context->kernels->hash->digest(packed, size)};
}

static bool describes(const struct header* found, const xnn_context* context, struct xnn_digest key, const void* packed,
                      size_t size) {
  const struct header expected = header_of(context, key, packed, size);
  return memcmp(found, &expected, sizeof expected) == 0;
}

static bool name_file(const xnn_context* context, struct xnn_digest key, const char* suffix, char path[PATH_MAX]) {
  const int length =
      snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ".%s", context->cache_dir, key.high, key.low, suffix);
  return length > 0 && length < PATH_MAX;
}

// -1 unless it is a regular file of the right length. Opening a pipe must not wait.
static int open_file(const xnn_context* context, struct xnn_digest key, size_t size) {
  char path[PATH_MAX];
  const int file = name_file(context, key, "xnn", path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
  if (file < 0) return -1;
  struct stat status;
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
      (size_t)status.st_size == xnn_plus(sizeof(struct header), size)) {
    return file;
  }
  close(file);
  return -1;
}

const void* xnn_map_cached(const xnn_context* context, struct xnn_digest key, size_t size) {
  const int file = open_file(context, key, size);
  if (file < 0) return nullptr;
  const struct header* header = mmap(nullptr, sizeof *header + size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
  close(file);
  if (header == MAP_FAILED) return nullptr;
  if (describes(header, context, key, header + 1, size)) return header + 1;
  xnn_unmap_cached(header + 1, size);
  return nullptr;
}

void xnn_unmap_cached(const void* packed, size_t size) {
  munmap((struct header*)packed - 1, sizeof(struct header) + size);
}

bool xnn_read_cached(const xnn_context* context, struct xnn_digest key, void* packed, size_t size) {
  const int file = open_file(context, key, size);
  if (file < 0) return false;
  struct header header;
  const bool is_whole =
      read(file, &header, sizeof header) == sizeof header && read(file, packed, size) == (ssize_t)size;
  close(file);
  return is_whole && describes(&header, context, key, packed, size);
}

// Makes the folders on the way if they are missing.
static int create_file(char path[PATH_MAX]) {
  const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file = open(path, flags, 0666);
  if (file >= 0 || errno != ENOENT) return file;
  for (char* slash = strchr(path + 1, '/'); slash != nullptr; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0777);
    *slash = '/';
  }
  return open(path, flags, 0666);
}

static bool write_all(int file, const void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t written = write(file, xnn_at(data, done), size - done);
    if (written > 0) {
      done += (size_t)written;
    } else if (written == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

// Writing past the limit would end the process with a signal.
static bool is_within_limit(size_t file_size) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && file_size <= limit.rlim_cur;
}

// There is no fsync: a file that a power cut has damaged fails its checksum.
void xnn_write_cached(const xnn_context* context, struct xnn_digest key, const void* packed, size_t size) {
  // Containers share process ids, so the time is in the name too.
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  char suffix[64], draft[PATH_MAX], path[PATH_MAX];
  (void)snprintf(suffix, sizeof suffix, "%d-%ld.tmp", (int)getpid(), now.tv_nsec);
  if (!name_file(context, key, suffix, draft) || !name_file(context, key, "xnn", path)) return;
  const int file = is_within_limit(sizeof(struct header) + size) ? create_file(draft) : -1;
  if (file < 0) return;
  const struct header header = header_of(context, key, packed, size);
  const bool is_whole = write_all(file, &header, sizeof header) && write_all(file, packed, size);
  if (close(file) != 0 || !is_whole || rename(draft, path) != 0) unlink(draft);
}
