// The state that the partitions of one interpreter share: its variables and its thread pool.
#include <pthread.h>

#include "delegate/delegate.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;  // Guards the list, and the references to its entries.
static struct interpreter* interpreters;
static size_t fork_count;

static void lock() { pthread_mutex_lock(&mutex); }
static void unlock() { pthread_mutex_unlock(&mutex); }

static void enter_child() {
  fork_count++;
  unlock();
}

static void watch_forks() { pthread_atfork(lock, unlock, enter_child); }

struct interpreter* xnn_attach_interpreter(struct delegate* delegate, struct tflite_context* context) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  const struct tflite_context* identity = xnn_acquire_host_subgraph(context, 0);
  if (!identity) return nullptr;
  context->release_subgraph(context, 0);

  lock();
  struct interpreter* interpreter = interpreters;
  while (interpreter && (interpreter->identity != identity || interpreter->delegate != delegate)) {
    interpreter = interpreter->next;
  }
  if (!interpreter) {
    interpreter = calloc(1, sizeof *interpreter);
    if (interpreter) {
      *interpreter = (struct interpreter){.next = interpreters, .delegate = delegate, .identity = identity};
      interpreters = interpreter;
      delegate->references++;
    }
  }
  if (interpreter) interpreter->references++;
  unlock();
  return interpreter;
}

void xnn_retain_interpreter(struct interpreter* interpreter) {
  lock();
  interpreter->references++;
  unlock();
}

static void drop_pool(struct interpreter* interpreter) {
  // A forked child has none of the pool's threads, and would wait for them for ever.
  if (interpreter->pool && interpreter->fork_count == fork_count) pthreadpool_destroy(interpreter->pool);
  interpreter->pool = nullptr;
}

void xnn_release_interpreter(struct interpreter* interpreter) {
  if (!interpreter) return;
  lock();
  const bool last = --interpreter->references == 0;
  if (last) {
    struct interpreter** link = &interpreters;
    while (*link != interpreter) link = &(*link)->next;
    *link = interpreter->next;
  }
  unlock();
  if (!last) return;
  drop_pool(interpreter);
  scratch_free(interpreter->variables.memory);
  xnn_release_delegate(interpreter->delegate);
  free(interpreter);
}

pthreadpool_t xnn_interpreter_pool(struct interpreter* interpreter, const struct tflite_context* context) {
  if (interpreter->thread_count != context->thread_count || interpreter->fork_count != fork_count) {
    drop_pool(interpreter);
    interpreter->thread_count = context->thread_count;
    interpreter->fork_count = fork_count;
    // If no pool can be made, the calling thread does all the work.
    if (context->thread_count > 1) interpreter->pool = pthreadpool_create(context->thread_count);
  }
  return interpreter->pool;
}
