// Chooses which steps to chain, and in how many bands, for the least estimated time.
#include "src/graph/chain.h"
#include "src/graph/passes.h"
#include "src/runtime/cpu.h"

// The model is rough. Its figures are fitted to whole networks, and steer only speed.
#define SPILL_NANOSECONDS 0.012F   // For a byte that leaves L2 and comes back.
#define L2_NANOSECONDS 0.004F      // Likewise for L1.
#define MOVE_NANOSECONDS 0.012F    // For a byte of halo that slides within a buffer.
#define WEIGHT_NANOSECONDS 0.003F  // For a byte of weights that another band reads again.
#define CALL_NANOSECONDS 60.0F
#define BARRIER_NANOSECONDS 700.0F
#define FOREIGN_NANOSECONDS 0.03F  // For a byte that another core wrote.
#define CACHE_SHARE 0.6F
#define MISALIGNED_GRAINS 0.5F      // Recomputed at a cut, on average.
#define THREADED_NANOSECONDS 30e3F  // A shorter run stays on the calling thread.

#define MAX_BANDS 4096

static size_t forced_bands;

void xnn_force_bands(size_t bands) { forced_bands = bands; }

struct machine {
  size_t threads;
  float l1_bytes, l2_bytes;  // What can be counted on.
};

// Of the steps up to some step: the time that it saves, and its last group.
struct grouping {
  float saving;
  size_t count, bands;
};

// Sums over consecutive steps.
struct run {
  size_t count, units;
  float input_bytes, inner_bytes, output_bytes, weight_bytes, halo_bytes;
  float reach;          // The part of the input that two neighbouring bands both depend on.
  float work, at_cuts;  // Nanoseconds: in all, and again at each cut between threads.
  float alone;          // The elapsed time of the steps one by one.
};

struct step {
  struct xnn_node* node;
  bool can_end, can_be_inner;
  size_t units;  // The most bands that it can be cut into.
  float input_bytes, output_bytes, weight_bytes;
  float halo_bytes;     // What two neighbouring bands both read.
  float halo_fraction;  // The same, as a part of the input.
  struct grouping best;
};

static void measure_halo(struct step* step, size_t input) {
  const struct xnn_node* node = step->node;
  const struct xnn_phase* phase = &node->op->plan.phases[0];
  const size_t cut = step->units * 3 / 7 * xnn_or_one(phase->row_grain);  // Unlikely to lie between two images.
  const size_t overlap = xnn_minus_or_zero(xnn_bytes_read(node, input, (struct xnn_range){0, cut}).end,
                                           xnn_bytes_read(node, input, (struct xnn_range){cut, phase->rows}).begin);
  if (overlap == 0) return;
  step->halo_bytes += (float)overlap;
  step->halo_fraction = fmaxf(step->halo_fraction, (float)overlap / (float)xnn_value_bytes(node->inputs[input]));
}

static struct step describe(struct xnn_node* node, size_t index) {
  const struct xnn_plan* plan = &node->op->plan;
  const struct xnn_value* output = node->output;
  struct step step = {.node = node, .best.count = 1, .output_bytes = (float)xnn_value_bytes(output)};
  step.can_end =
      plan->reads != nullptr && plan->phases[0].rows != 0 && !node->pinned && node->input_count <= XNN_FEW_INPUTS;
  if (!step.can_end) return step;
  step.can_be_inner = output->base == nullptr && output->port == nullptr && output->last_step > index;
  step.units = xnn_ceil_div(plan->phases[0].rows, xnn_or_one(plan->phases[0].row_grain));
  step.weight_bytes = (float)(xnn_bytes(node->op) - node->op->plan_heap.bytes - node->op->type->size);
  for (size_t i = 0; i < node->input_count; i++) {
    step.input_bytes += (float)xnn_value_bytes(node->inputs[i]);
    if (xnn_root(node->inputs[i])->producer != nullptr) measure_halo(&step, i);
  }
  return step;
}

static float clamped(float x, float min, float max) { return x < min ? min : x > max ? max : x; }

// The part of a working set that misses a cache, of which `bytes` can be counted on.
static float missed(float working_set, float bytes) { return clamped((working_set - bytes) / (1.5F * bytes), 0, 1); }

// For a byte that is written and then read, with `working_set` bytes touched in between.
static float traffic_time(const struct machine* machine, float working_set) {
  return L2_NANOSECONDS * missed(working_set, machine->l1_bytes) +
         SPILL_NANOSECONDS * missed(working_set, machine->l2_bytes);
}

// The largest part that one thread gets of `pieces` equal pieces.
static float largest_share(size_t pieces, size_t threads) {
  return (float)xnn_ceil_div(pieces, threads) / (float)pieces;
}

// Puts `step` at the front of the run. `next` is the run's first step so far, or NULL.
static void extend(struct run* run, const struct step* step, const struct step* next, const struct machine* machine) {
  const struct xnn_phase* phase = &step->node->op->plan.phases[0];
  const float t = (float)machine->threads;
  run->alone += phase->nanoseconds * largest_share(step->units * xnn_or_one(phase->columns), machine->threads);
  if (machine->threads > 1) run->alone += BARRIER_NANOSECONDS + step->halo_bytes / 2 * FOREIGN_NANOSECONDS;
  if (next != nullptr) {
    const float touched = fmaxf(step->input_bytes + step->output_bytes, next->input_bytes + next->output_bytes);
    run->alone += step->output_bytes / t * traffic_time(machine, touched / t);
    run->inner_bytes += step->output_bytes;
    run->halo_bytes += next->halo_bytes;
    // Threads on both sides of a cut compute the rows that straddle it.
    run->at_cuts += phase->nanoseconds * clamped(run->reach + MISALIGNED_GRAINS / (float)step->units, 0, 1);
  } else {
    run->output_bytes = step->output_bytes;
  }
  run->count++;
  run->units = xnn_min(run->units, step->units);
  run->work += phase->nanoseconds;
  run->input_bytes = step->input_bytes;
  run->weight_bytes += step->weight_bytes;
  run->reach += step->halo_fraction;
  // On its own, such a step would have had each thread read only its part of the weights.
  if (phase->prefer_columns) run->work += (t - 1) * step->weight_bytes * SPILL_NANOSECONDS;
}

// The elapsed time of the run as a chain.
static float time_together(const struct run* run, size_t bands, const struct machine* machine) {
  const float n = (float)bands, t = (float)machine->threads;
  const float footprint =
      (run->input_bytes + run->inner_bytes + run->output_bytes) / n + run->halo_bytes + run->weight_bytes;
  const float per_band =
      (float)run->count * CALL_NANOSECONDS + run->halo_bytes * MOVE_NANOSECONDS +
      run->weight_bytes * (WEIGHT_NANOSECONDS + SPILL_NANOSECONDS * missed(footprint, machine->l2_bytes));
  const float work = run->work + (n > t ? n - t : 0) * per_band + run->inner_bytes * traffic_time(machine, footprint);
  if (machine->threads == 1) return work;
  const float cut = run->at_cuts + run->reach * run->input_bytes * FOREIGN_NANOSECONDS;
  return work * largest_share(bands, machine->threads) + (machine->threads == 2 ? cut / 2 : cut) + BARRIER_NANOSECONDS;
}

// Ends the grouping with this run, in its best number of bands, if that saves more than `best` does.
static void consider(const struct run* run, float saved_before, const struct machine* machine, struct grouping* best) {
  for (size_t each = 1; each == 1 || each * machine->threads <= run->units; each += 1 + each / 2) {
    const size_t bands = forced_bands != 0 ? forced_bands : xnn_min(each * machine->threads, run->units);
    const float saving = saved_before + (forced_bands != 0 ? (float)(run->count * run->count)
                                                           : run->alone - time_together(run, bands, machine));
    if (saving > best->saving && bands > 1) *best = (struct grouping){saving, run->count, bands};
  }
}

static void choose(struct step* steps, size_t step_count, const struct machine* machine) {
  for (size_t last = 1; last < step_count; last++) {
    steps[last].best.saving = steps[last - 1].best.saving;
    if (!steps[last].can_end) continue;
    struct run run = {.units = MAX_BANDS};
    extend(&run, &steps[last], nullptr, machine);
    for (size_t first = last; first-- > 0 && run.count < XNN_MAX_CHAIN;) {
      if (!steps[first].can_be_inner || steps[first].node->output->last_step > last) break;
      extend(&run, &steps[first], &steps[first + 1], machine);
      consider(&run, first != 0 ? steps[first - 1].best.saving : 0, machine, &steps[last].best);
    }
  }
}

xnn_result xnn_form_chains(struct xnn_net* net, size_t threads) {
  const size_t step_count = xnn_mark_last_steps(net);
  struct step* steps = xnn_obtain(net->heap.context, step_count * sizeof *steps);
  XNN_ALLOCATED(steps);
  struct xnn_node* node = net->first;
  float total = 0;
  for (size_t i = 0; i < step_count; i++, node = node->next) {
    steps[i] = describe(node, i);
    for (size_t k = 0; k < XNN_MAX_PHASES; k++) total += node->op->plan.phases[k].nanoseconds;
  }
  const struct machine machine = {total < THREADED_NANOSECONDS ? 1 : threads, (float)xnn_cpu()->l1_bytes * CACHE_SHARE,
                                  (float)xnn_cpu()->l2_bytes * CACHE_SHARE};
  choose(steps, step_count, &machine);
  xnn_result result = xnn_ok;
  for (size_t end = step_count; end != 0 && result == xnn_ok; end -= steps[end - 1].best.count) {
    const struct grouping* last = &steps[end - 1].best;
    if (last->count > 1) result = xnn_make_chain(net, steps[end - last->count].node, last->count, last->bands);
  }
  xnn_release(net->heap.context, steps);
  return result;
}
