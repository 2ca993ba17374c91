#include "src/runtime/executor.h"

#include <sched.h>

#include "src/runtime/cpu.h"
#include "src/runtime/error.h"
#include "src/runtime/float_mode.h"

#define MAX_WORKERS 64
#define MAX_TILES_PER_WORKER 8
#define MAX_SHARE 1024  // More than the tiles of any share.
#define SPINS_BEFORE_STEALING 128
#define SPINS_BEFORE_YIELD 64  // Few, since the awaited thread may have been woken on this very core.
#define SPINS_IN_A_CROWD 2000  // With spare threads, one that yields may stay behind the pool's spinning caller.

// Times that make it pay to wake the pool, to share one job, and to cut a worker's share again.
#define WAKE_NANOSECONDS 30e3F
#define SHARE_NANOSECONDS 1.5e3F
#ifdef __aarch64__
// An Arm core takes over twice the estimates, and the fast cores of a chip must find work to take from slow ones.
#define TILE_NANOSECONDS 8e3F
#else
#define TILE_NANOSECONDS 20e3F
#endif

static size_t forced_workers;

struct counter {
  alignas(2 * XNN_CACHE_LINE) size_t value;  // Processors fetch lines in pairs.
};

// Each worker has a home share of every job, the same part from job to job so that its data stays in its cache. It
// then takes what is left of the others' shares, from the far end. Between jobs it waits for tiles, never for a worker,
// which may not be running.
struct team {
  const struct xnn_schedule* schedule;
  size_t workers;
  bool has_spare_threads;  // The pool has more than `workers`.
  const char** fault;
  struct counter left;                  // Threads other than the caller that are done.
  struct counter finished;              // Tiles, over all jobs.
  struct counter claimed[MAX_WORKERS];  // A share's tiles over all jobs * MAX_SHARE + those stolen in this job.
};

struct tiling {
  size_t row_units, row_parts, column_parts;
};

size_t xnn_worker_limit() { return forced_workers != 0 ? forced_workers : xnn_min(xnn_cpu()->cores, MAX_WORKERS); }

void xnn_force_workers(size_t workers) { forced_workers = workers; }

static size_t row_units(const struct xnn_phase* phase) {
  return xnn_ceil_div(phase->rows, xnn_or_one(phase->row_grain));
}

static bool is_shared(const struct xnn_phase* phase) {
  return (phase->nanoseconds >= SHARE_NANOSECONDS || forced_workers != 0) &&
         (phase->rows > xnn_or_one(phase->row_grain) || phase->columns > 1);
}

static struct tiling cut(const struct xnn_phase* phase, size_t workers) {
  const float pieces = phase->coarse ? 1 : phase->nanoseconds / (TILE_NANOSECONDS * (float)workers);
  const size_t tiles = workers * (pieces < MAX_TILES_PER_WORKER ? xnn_or_one((size_t)pieces) : MAX_TILES_PER_WORKER);
  const size_t rows = row_units(phase), columns = xnn_or_one(phase->columns);
  struct tiling tiling = {.row_units = rows};
  if (phase->prefer_columns) {
    tiling.column_parts = xnn_min(columns, tiles);
    tiling.row_parts = xnn_min(rows, xnn_ceil_div(workers, tiling.column_parts));
    // A few columns that the workers cannot share evenly are cut across as well.
    if (tiling.column_parts * tiling.row_parts % workers != 0 && columns < 4 * workers) {
      tiling.row_parts = xnn_min(rows, workers);
    }
  } else {
    tiling.row_parts = xnn_min(rows, tiles);
    tiling.column_parts = xnn_min(columns, xnn_ceil_div(tiles, tiling.row_parts));
  }
  return tiling;
}

static struct xnn_range part_of(size_t total, size_t parts, size_t index) {
  return (struct xnn_range){total * index / parts, total * (index + 1) / parts};
}

static void compute_whole(const struct xnn_job* job, void* scratch, const char** fault) {
  const struct xnn_phase* phase = job->phase;
  if (phase->rows == 0) return;
  struct xnn_call call = job->call;
  call.scratch = scratch;
  call.fault = fault;
  phase->compute(job->op, &call, (struct xnn_range){0, phase->rows}, (struct xnn_range){0, xnn_or_one(phase->columns)});
}

// *rows_done is where this thread's previous tile of the job ended.
static void compute_tile(const struct xnn_job* job, struct xnn_call* call, struct tiling tiling, size_t tile,
                         size_t* rows_done) {
  const struct xnn_phase* phase = job->phase;
  const size_t row = phase->prefer_columns ? tile % tiling.row_parts : tile / tiling.column_parts;
  const size_t column = phase->prefer_columns ? tile / tiling.row_parts : tile % tiling.column_parts;
  const struct xnn_range units = part_of(tiling.row_units, tiling.row_parts, row);
  const size_t grain = xnn_or_one(phase->row_grain);
  const struct xnn_range rows = {units.begin * grain, xnn_min(units.end * grain, phase->rows)};
  call->resumes = tiling.column_parts == 1 && rows.begin == *rows_done;
  phase->compute(job->op, call, rows, part_of(xnn_or_one(phase->columns), tiling.column_parts, column));
  *rows_done = rows.end;
}

// Whether the counter reached `goal` within this many spins.
static bool reaches(const struct counter* counter, size_t goal, size_t spins) {
  while (__atomic_load_n(&counter->value, __ATOMIC_ACQUIRE) < goal) {
    if (spins-- == 0) return false;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  return true;
}

static void wait_for(const struct team* team, const struct counter* counter, size_t goal) {
  size_t spins = team->has_spare_threads ? SPINS_IN_A_CROWD : SPINS_BEFORE_YIELD;
  for (; !reaches(counter, goal, spins); spins = 0) sched_yield();
}

// Claims a tile of a share whose claims are numbered `claims`: the first left for its owner, else the last.
static bool claim(struct counter* counter, struct xnn_range claims, bool is_owner, size_t* tile) {
  size_t seen = __atomic_load_n(&counter->value, __ATOMIC_RELAXED);
  while (seen / MAX_SHARE < claims.end) {
    const size_t number = seen / MAX_SHARE, stolen = number != claims.begin ? seen % MAX_SHARE : 0;
    const size_t next = (number + 1) * MAX_SHARE + stolen + !is_owner;
    if (__atomic_compare_exchange_n(&counter->value, &seen, next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      *tile = is_owner ? number - claims.begin - stolen : xnn_length(claims) - 1 - stolen;
      return true;
    }
  }
  return false;
}

struct worker {
  struct team* team;
  size_t index;
  void* scratch;
  size_t tiles, claims;  // Of the jobs that it has passed.
  bool stole;            // In the latest job.
};

static void share_job(struct worker* self, const struct xnn_job* job) {
  struct team* team = self->team;
  const struct tiling tiling = cut(job->phase, team->workers);
  const size_t tiles = tiling.row_parts * tiling.column_parts, share = xnn_ceil_div(tiles, team->workers);
  const struct xnn_range claims = {self->claims, self->claims + share};
  struct xnn_call call = job->call;
  call.scratch = self->scratch;
  call.fault = team->fault;
  // A look at another's share costs its owner a cache miss, so unless one is known to lag, it gets a moment to finish.
  const size_t patience = self->stole ? 0 : SPINS_BEFORE_STEALING;
  wait_for(team, &team->finished, self->tiles);
  self->tiles += share * team->workers;
  self->claims += share;
  self->stole = false;
  for (size_t i = 0, rows_done = SIZE_MAX; i < team->workers; i++) {
    const size_t home = (self->index + i) % team->workers;
    size_t tile, done = 0;
    for (; claim(&team->claimed[home], claims, i == 0, &tile); done++) {
      if (home * share + tile < tiles) compute_tile(job, &call, tiling, home * share + tile, &rows_done);
    }
    if (done != 0) __atomic_fetch_add(&team->finished.value, done, __ATOMIC_RELEASE);
    self->stole |= i != 0 && done != 0;
    if (reaches(&team->finished, self->tiles, i == 0 ? patience : 0)) return;
  }
}

static void work(struct team* team, size_t index) {
  const struct xnn_schedule* schedule = team->schedule;
  // The others take a while to wake, so the caller does not wait for them at first.
  struct worker self = {team, index, xnn_at(schedule->scratch, index * schedule->scratch_size), .stole = index == 0};
  const uint64_t mode = xnn_swap_float_mode(xnn_running_float_mode);
  for (const struct xnn_job *job = schedule->jobs, *end = job + schedule->job_count; job != end;) {
    if (is_shared(job->phase)) {
      share_job(&self, job++);
      continue;
    }
    // Worker 0, the caller, runs a stretch of small jobs as one tile.
    if (index == 0) wait_for(team, &team->finished, self.tiles);
    for (; job != end && !is_shared(job->phase); job++) {
      if (index == 0) compute_whole(job, self.scratch, team->fault);
    }
    if (index == 0) __atomic_fetch_add(&team->finished.value, 1, __ATOMIC_RELEASE);
    self.tiles++;
  }
  xnn_swap_float_mode(mode);
}

// The pool makes the caller spin until every thread has reported back, which takes a whole time slice if one of them
// is waiting for the caller's core. So the caller waits here instead, and yields. Spare threads never come here, so
// with those it would gain nothing.
static void take_part(void* state, size_t index) {
  struct team* team = state;
  work(team, index);
  if (index != 0) __atomic_fetch_add(&team->left.value, 1, __ATOMIC_RELAXED);
  if (index == 0 && !team->has_spare_threads) wait_for(team, &team->left, team->workers - 1);
}

static size_t useful_workers(const struct xnn_schedule* schedule, pthreadpool_t pool) {
  const size_t workers = xnn_min(pthreadpool_get_threads_count(pool), schedule->workers);
  float shared = 0;
  for (size_t j = 0; workers > 1 && j < schedule->job_count && shared < WAKE_NANOSECONDS; j++) {
    const struct xnn_phase* phase = schedule->jobs[j].phase;
    if (is_shared(phase)) shared += phase->nanoseconds - SHARE_NANOSECONDS;
  }
  return shared >= WAKE_NANOSECONDS || forced_workers != 0 ? workers : 1;
}

xnn_result xnn_execute(const struct xnn_schedule* schedule, pthreadpool_t pool) {
  const char* fault = nullptr;
  const size_t workers = pool != nullptr ? useful_workers(schedule, pool) : 1;
  if (workers == 1) {
    const uint64_t mode = xnn_swap_float_mode(xnn_running_float_mode);
    for (size_t j = 0; j < schedule->job_count; j++) compute_whole(&schedule->jobs[j], schedule->scratch, &fault);
    xnn_swap_float_mode(mode);
  } else {
    struct team team;
    team.schedule = schedule;
    team.workers = workers;
    team.fault = &fault;
    team.has_spare_threads = pthreadpool_get_threads_count(pool) > workers;
    team.finished.value = team.left.value = 0;
    for (size_t i = 0; i < workers; i++) team.claimed[i].value = 0;
    xnn_parallel_for(pool, workers, take_part, &team);
  }
  XNN_REQUIRE(fault == nullptr, "%s", fault);
  return xnn_ok;
}
