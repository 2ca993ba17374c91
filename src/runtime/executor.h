// Runs a sequence of jobs, for one operator or a whole graph, in one dispatch to the thread pool.
#ifndef XNN_RUNTIME_EXECUTOR_H_
#define XNN_RUNTIME_EXECUTOR_H_

#include "src/params/common.h"

// Where the data of one computation is. Plans hold no addresses, so that a graph can move tensors and run bands.
struct xnn_call {
  void* const* inputs;
  void* output;
  void* workspace;  // Shared by the phases of one run.
  void* scratch;    // This thread's own, aligned to a cache line.
  const char** fault;
  bool resumes;  // This thread has just computed the rows before these, and its scratch is as it left it.
};

// Fails the run with a static message, once the remaining work is done. For what only the data can show.
static inline void xnn_raise(const struct xnn_call* call, const char* message) {
  __atomic_store_n(call->fault, message, __ATOMIC_RELAXED);
}

typedef void xnn_compute_fn(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                            struct xnn_range columns);

// A rectangle of independent work. Any way of cutting it must give the same bits.
struct xnn_phase {
  xnn_compute_fn* compute;
  size_t rows, columns;  // In units of the operator's choosing. 0 columns is 1.
  size_t row_grain;      // Rows are cut at multiples of this only. 0 is 1.
  bool prefer_columns;   // Cutting columns shares less data between threads than cutting rows.
  bool coarse;           // Each cut repeats some work, so a thread gets one tile.
  float nanoseconds;     // A rough time on one fast core, which decides how finely to cut.
};

struct xnn_job {
  const xnn_operator* op;
  const struct xnn_phase* phase;
  struct xnn_call call;  // The executor fills in scratch, fault and resumes.
};

struct xnn_schedule {
  const struct xnn_job* jobs;  // Each starts when all before it are done.
  size_t job_count;
  void* scratch;  // `workers` blocks of scratch_size, a multiple of the cache line.
  size_t scratch_size, workers;
};

// The most threads that can be of use, which is the number of scratch blocks to allocate.
size_t xnn_worker_limit();

// Makes xnn_worker_limit return `workers`, and even the smallest jobs run in parallel. 0 undoes it. For tests.
void xnn_force_workers(size_t workers);

xnn_result xnn_execute(const struct xnn_schedule* schedule, pthreadpool_t pool);

// Calls task(state, i) for each i below count, on the pool. For coarse work such as packing.
void xnn_parallel_for(pthreadpool_t pool, size_t count, void (*task)(void* state, size_t index), void* state);

#endif  // XNN_RUNTIME_EXECUTOR_H_
