// A timer, and memory to time things on.
#ifndef XNN_BENCH_SUPPORT_TIMING_H_
#define XNN_BENCH_SUPPORT_TIMING_H_

#include <functional>
#include <memory>

#include "xnn.h"

namespace xnn_bench {

// Seconds a call in the fastest of the short blocks of calls that fit into `budget` seconds. Other work on the
// machine only ever adds time.
double BestSeconds(const std::function<void()>& call, double budget);

// Aligned to a huge page, and zeroed.
std::shared_ptr<char> Memory(size_t bytes);

// Seeded f32 or f16 values in [-1, 1], of which a share is zero.
std::shared_ptr<char> RandomValues(xnn_type type, size_t count, double zero_share = 0);

}  // namespace xnn_bench

#endif  // XNN_BENCH_SUPPORT_TIMING_H_
