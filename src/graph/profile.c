// Times each step within whole runs, and writes a table or a trace.
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "src/graph/chain.h"
#include "src/graph/graph.h"

// Text is written twice: first with no data, to learn its length.
struct text {
  char* data;
  size_t length, capacity;
};

// One line of the report.
struct row {
  const struct xnn_node* node;
  double start, duration;  // Nanoseconds.
  bool is_member;
};

__attribute__((format(printf, 2, 3))) static void print(struct text* text, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text->length += (size_t)vsnprintf(text->data != nullptr ? text->data + text->length : nullptr,
                                    xnn_minus_or_zero(text->capacity, text->length), format, arguments);
  va_end(arguments);
}

// As inside a JSON string, and in ASCII whatever the bytes are, so that a name cannot break a line or a terminal.
static void print_name(struct text* text, const char* name) {
  for (const unsigned char* c = (const unsigned char*)name; c != nullptr && *c != 0; c++) {
    if (*c < ' ' || *c > '~') {
      print(text, "\\u%04x", *c);
    } else {
      print(text, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    }
  }
}

// printf's %f would follow the locale.
static void print_microseconds(struct text* text, int width, double nanoseconds) {
  const uint64_t hundredths = (uint64_t)(nanoseconds / 10 + 0.5);
  print(text, "%*" PRIu64 ".%02" PRIu64, width, hundredths / 100, hundredths % 100);
}

static void print_shapes(struct text* text, const struct xnn_node* node) {
  print(text, "%s %s", xnn_type_name(node->inputs[0]->format.type), xnn_shape_text(&node->inputs[0]->tensor).text);
  print(text, " -> %s", xnn_shape_text(&node->output->tensor).text);
}

static void pad_to(struct text* text, size_t length) {
  print(text, "%*s", (int)xnn_minus_or_zero(length, text->length) + 1, "");
}

static double giga_operations(struct row row) {
  return row.duration > 0 ? row.node->op->plan.operations / row.duration : 0;
}

static void print_line(struct text* text, struct row row, double total) {
  const size_t line = text->length;
  print(text, "%5" PRIu32 " ", row.node->number);
  print_microseconds(text, 7, row.duration);
  print(text, " %4.0f%% %6.0f  %s%s", total > 0 ? 100 * row.duration / total : 0, giga_operations(row),
        row.is_member ? "| " : "", row.node->op->type->name);
  if (row.node->fusions != 0) print(text, "+%" PRIu32, row.node->fusions);
  pad_to(text, line + 51);
  print(text, "%s", xnn_kernel_name(row.node->op));
  pad_to(text, line + 76);
  print_shapes(text, row.node);
  if (row.node->output->name != nullptr) pad_to(text, line + 122);
  print_name(text, row.node->output->name);
  print(text, "\n");
}

static void print_event(struct text* text, struct row row) {
  print(text, "{\"name\": \"%s\", \"ph\": \"X\", \"pid\": 0, \"tid\": 0, \"ts\": ", row.node->op->type->name);
  print_microseconds(text, 1, row.start);
  print(text, ", \"dur\": ");
  print_microseconds(text, 1, row.duration);
  print(text, ", \"args\": {\"node\": %" PRIu32 ", \"fused\": %" PRIu32 ", \"kernel\": \"%s\", \"GOP/s\": %.0f",
        row.node->number, row.node->fusions, xnn_kernel_name(row.node->op), giga_operations(row));
  print(text, ", \"shapes\": \"");
  print_shapes(text, row.node);
  print(text, "\", \"output\": \"");
  print_name(text, row.node->output->name);
  print(text, "\"}}");
}

static void print_report(struct text* text, enum xnn_profile_format format, const struct row* rows, size_t count,
                         double total) {
  if (format == xnn_profile_table) {
    print(text, " node         us share  GOP/s  %-20s %-24s %-45s output\n", "operator", "kernel", "shapes");
    for (size_t i = 0; i < count; i++) print_line(text, rows[i], total);
    print(text, "total ");
    print_microseconds(text, 7, total);
    print(text, "\n");
    return;
  }
  print(text, "{\"traceEvents\": [");
  for (size_t i = 0; i < count; i++) {
    print(text, i != 0 ? ",\n" : "\n");
    print_event(text, rows[i]);
  }
  print(text, "\n]}\n");
}

static void read_clock(const xnn_operator*, const struct xnn_call* call, struct xnn_range, struct xnn_range) {
  *(int64_t*)call->output = xnn_nanoseconds_now();
}

// The graph's schedule, with a job before and after each step that writes the time to `stamps`.
static xnn_result add_clocks(xnn_graph* graph, size_t steps, int64_t* stamps, struct xnn_schedule* timed) {
  static const struct xnn_phase clock = {.compute = read_clock, .rows = 1};
  const struct xnn_schedule* plain = &graph->schedule;
  struct xnn_job* jobs = xnn_heap_zeroed(&graph->report, plain->job_count + steps + 1, sizeof *jobs);
  XNN_ALLOCATED(jobs);
  *timed = *plain;
  timed->jobs = jobs;
  timed->job_count += steps + 1;
  size_t j = 0;
  for (const struct xnn_node* node = graph->planned.first;; node = node->next) {
    *jobs++ = (struct xnn_job){.phase = &clock, .call.output = stamps++};
    if (node == nullptr) return xnn_ok;
    while (j < plain->job_count && plain->jobs[j].op == node->op) *jobs++ = plain->jobs[j++];
  }
}

// Lists the steps, each followed by its members, and returns the number of rows. `rows` may be NULL.
static size_t list_rows(const struct xnn_node* first, bool is_member, struct row* rows, size_t count) {
  for (const struct xnn_node* node = first; node != nullptr; node = node->next) {
    if (rows != nullptr) rows[count] = (struct row){.node = node, .duration = INFINITY, .is_member = is_member};
    count = list_rows(node->members, true, rows, count + 1);
  }
  return count;
}

// `tallies` is by row, or NULL to stop.
static void time_members(const struct row* rows, size_t count, int64_t* tallies) {
  for (size_t i = 0; i < count; i++) {
    if (rows[i].node->members != nullptr)
      xnn_time_chain(rows[i].node->op, tallies != nullptr ? &tallies[i + 1] : nullptr);
  }
}

// Each row's duration is the least of its runs; that of a member is summed over the threads.
static xnn_result measure(xnn_graph* graph, pthreadpool_t pool, size_t runs, struct row* rows, size_t count) {
  size_t steps = 0;
  for (size_t i = 0; i < count; i++) steps += !rows[i].is_member;
  int64_t* stamps = xnn_heap_zeroed(&graph->report, steps + 1 + count, sizeof *stamps);
  XNN_ALLOCATED(stamps);
  int64_t* tallies = stamps + steps + 1;
  struct xnn_schedule timed;
  XNN_TRY(add_clocks(graph, steps, stamps, &timed));
  xnn_result result = xnn_ok;
  time_members(rows, count, tallies);
  for (size_t run = 0; run < runs && result == xnn_ok; run++) {
    result = xnn_execute(&timed, pool);
    for (size_t i = 0, step = 0; i < count; step += !rows[i++].is_member) {
      rows[i].duration =
          fmin(rows[i].duration, (double)(rows[i].is_member ? tallies[i] : stamps[step + 1] - stamps[step]));
      tallies[i] = 0;
    }
  }
  time_members(rows, count, nullptr);
  return result;
}

// Puts the steps end to end, shares out the time of each chain among its members, and returns the total.
static double lay_out(struct row* rows, size_t count) {
  double now = 0;
  for (size_t i = 0, end; i < count; i = end) {
    double members = 0, start = now;
    for (end = i + 1; end < count && rows[end].is_member; end++) members += rows[end].duration;
    for (size_t k = i + 1; k < end; start += rows[k++].duration) {
      rows[k].start = start;
      rows[k].duration *= members > 0 ? rows[i].duration / members : 0;
    }
    rows[i].start = now;
    now += rows[i].duration;
  }
  return now;
}

xnn_result xnn_graph_profile(xnn_graph* graph, pthreadpool_t pool, size_t runs, enum xnn_profile_format format,
                             const char** text) {
  XNN_TRY(xnn_check_ready(graph));
  XNN_REQUIRE(runs != 0, "runs is 0");
  XNN_REQUIRE((unsigned)format <= xnn_profile_trace, "format is unknown: %u", format);
  XNN_REQUIRE(text != nullptr, "text is NULL");
  xnn_heap_clear(&graph->report);
  const size_t count = list_rows(graph->planned.first, false, nullptr, 0);
  struct row* rows = xnn_heap_zeroed(&graph->report, count, sizeof *rows);
  XNN_ALLOCATED(rows);
  list_rows(graph->planned.first, false, rows, 0);
  XNN_TRY(measure(graph, pool, runs, rows, count));
  const double total = lay_out(rows, count);

  struct text sizing = {};
  print_report(&sizing, format, rows, count, total);
  struct text report = {.data = xnn_heap_untouched(&graph->report, 1, sizing.length + 1),
                        .capacity = sizing.length + 1};
  XNN_ALLOCATED(report.data);
  print_report(&report, format, rows, count, total);
  *text = report.data;
  return xnn_ok;
}
