#include <atomic>
#include <thread>

#include "test/support/library.h"

extern "C" {
#include "src/runtime/executor.h"
}

namespace xnn_test {
namespace {

constexpr size_t kRows = 96, kThreads = 3;

std::atomic<size_t> slow_rows, other_rows;

// The first tile to start stands for one on a very slow core: it ends after all the others.
void Compute(const xnn_operator*, const xnn_call*, xnn_range rows, xnn_range) {
  size_t none = 0;
  if (!slow_rows.compare_exchange_strong(none, xnn_length(rows))) {
    other_rows += xnn_length(rows);
    return;
  }
  while (other_rows + slow_rows != kRows) std::this_thread::yield();
}

TEST(Executor, FastCoresTakeWorkFromASlowOne) {
#ifdef __aarch64__
  constexpr float kNanoseconds = 200e3F;  // As for a layer of MobileNet.
#else
  constexpr float kNanoseconds = 500e3F;
#endif
  const xnn_phase phase = {.compute = Compute, .rows = kRows, .nanoseconds = kNanoseconds};
  const xnn_job job = {.phase = &phase};
  char scratch = 0;
  const xnn_schedule schedule = {.jobs = &job, .job_count = 1, .scratch = &scratch, .workers = kThreads};
  slow_rows = other_rows = 0;
  ASSERT_OK(xnn_execute(&schedule, Pool(kThreads)));
  EXPECT_EQ(slow_rows, kRows / kThreads / 8);
}

}  // namespace
}  // namespace xnn_test
