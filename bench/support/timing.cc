#include "bench/support/timing.h"

#include <fp16.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <new>
#include <random>

namespace xnn_bench {

double BestSeconds(const std::function<void()>& call, double budget) {
  constexpr double kBlockSeconds = 300e-6;
  double best = INFINITY, spent = 0;
  for (size_t blocks = 0, calls = 1; spent < budget || blocks < 2; blocks++) {
    const auto start = std::chrono::steady_clock::now();
    for (size_t i = 0; i < calls; i++) call();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best = std::min(best, seconds / static_cast<double>(calls));
    spent += seconds;
    if (seconds < kBlockSeconds) calls *= 2;
  }
  return best;
}

std::shared_ptr<char> Memory(size_t bytes) {
  // Small pages fall on the sets of L2 at random, which moves the time of what nearly fills it by a fifth from run to
  // run. So a buffer that fits a huge page asks for one.
  constexpr size_t kHugePage = 2 << 20;
  const size_t size = std::max(bytes, kHugePage);
  void* memory = ::operator new(size, std::align_val_t{kHugePage});
  if (size == kHugePage) madvise(memory, size, MADV_HUGEPAGE);
  return {static_cast<char*>(std::memset(memory, 0, bytes)),
          [](char* used) { ::operator delete(used, std::align_val_t{kHugePage}); }};
}

std::shared_ptr<char> RandomValues(xnn_type type, size_t count, double zero_share) {
  std::shared_ptr<char> memory = Memory(count * (type == xnn_f16 ? 2 : 4));
  std::minstd_rand engine;
  std::uniform_real_distribution<float> unit(0, 1);
  for (size_t i = 0; i < count; i++) {
    const float value = zero_share > 0 && unit(engine) < zero_share ? 0 : 2 * unit(engine) - 1;
    if (type == xnn_f16) {
      reinterpret_cast<uint16_t*>(memory.get())[i] = fp16_ieee_from_fp32_value(value);
    } else {
      reinterpret_cast<float*>(memory.get())[i] = value;
    }
  }
  return memory;
}

}  // namespace xnn_bench
