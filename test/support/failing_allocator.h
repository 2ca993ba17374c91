#ifndef XNN_TEST_SUPPORT_FAILING_ALLOCATOR_H_
#define XNN_TEST_SUPPORT_FAILING_ALLOCATOR_H_

#include <atomic>
#include <cstdlib>
#include <functional>

#include "xnn.h"

namespace xnn_test {

// Refuses one allocation, the `countdown`-th from now.
struct FailingAllocator {
  static constexpr size_t kLargest = 1 << 26;

  static void* Allocate(void* user, size_t size) {
    auto* self = static_cast<FailingAllocator*>(user);
    if (--self->countdown == 0 || size > kLargest) return nullptr;
    self->live++;
    return std::aligned_alloc(64, size);
  }
  static void Release(void* user, void* memory) {
    static_cast<FailingAllocator*>(user)->live--;
    std::free(memory);
  }

  xnn_memory_hooks hooks() { return {Allocate, Release, this}; }

  // Makes the call fail at each of its allocations in turn, until it has none left to fail at.
  xnn_result Exhaust(const std::function<xnn_result()>& call) {
    for (ptrdiff_t failing = 1;; failing++) {
      countdown = failing;
      const xnn_result result = call();
      if (countdown.exchange(0) > 0 || result != xnn_out_of_memory) return result;
    }
  }

  std::atomic<ptrdiff_t> countdown = 0, live = 0;
};

}  // namespace xnn_test

#endif  // XNN_TEST_SUPPORT_FAILING_ALLOCATOR_H_
