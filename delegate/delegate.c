// The entry points, and their options.
#include "delegate/delegate.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "delegate/xnn_delegate.h"

struct settings {
  struct xnn_options options;
  bool verbose;
  const char* profile;
  char error[512];
};

// The position of `value` in `choices`, which are separated by ", "; or 0 with an error.
static int choose(struct settings* settings, const char* key, const char* value, const char* choices) {
  const char* choice = choices;
  for (int position = 0; *choice; position++) {
    const size_t length = strcspn(choice, ",");
    if (strlen(value) == length && !strncasecmp(value, choice, length)) return position;
    choice += length + strspn(choice + length, ", ");
  }
  snprintf(settings->error, sizeof settings->error, "xnn: %s is \"%.100s\", not one of %s", key, value, choices);
  return 0;
}

static void set_option(struct settings* settings, const char* key, const char* value) {
  if (!key || !value) {
    snprintf(settings->error, sizeof settings->error, "xnn: an option's key or value is NULL");
  } else if (!strcmp(key, "max_isa")) {
    settings->options.max_isa = value;
  } else if (!strcmp(key, "precision")) {
    settings->options.precision = (enum xnn_precision)choose(settings, key, value, "exact, bf16, f16");
  } else if (!strcmp(key, "jit")) {
    settings->options.jit = (enum xnn_jit)choose(settings, key, value, "auto, never, always");
  } else if (!strcmp(key, "cache_dir")) {
    settings->options.cache_dir = value;
  } else if (!strcmp(key, "verbose")) {
    settings->verbose = choose(settings, key, value, "0, 1, false, true") % 2;
  } else if (!strcmp(key, "profile")) {
    settings->profile = value;
  } else {
    snprintf(settings->error, sizeof settings->error,
             "xnn: the option \"%.100s\" is not one of max_isa, precision, jit, cache_dir, verbose, profile", key);
  }
}

static struct delegate* create(struct settings* settings) {
  struct delegate* delegate = calloc(1, sizeof *delegate);
  if (delegate) {
    delegate->references = 1;
    delegate->profile_path = settings->profile ? strdup(settings->profile) : nullptr;
  }
  if (!delegate || (settings->profile && !delegate->profile_path)) {
    snprintf(settings->error, sizeof settings->error, "xnn: out of memory");
  } else if (xnn_create_context(&settings->options, &delegate->context) != xnn_ok) {
    snprintf(settings->error, sizeof settings->error, "xnn: %s", xnn_last_error());
  } else {
    // Without this flag the host refuses any model in which it cannot infer every shape itself.
    delegate->host = (struct TfLiteDelegate){
        .data = delegate, .prepare = xnn_apply_delegate, .flags = tflite_flag_allow_dynamic_tensors};
    delegate->verbose = settings->verbose;
    return delegate;
  }
  xnn_release_delegate(delegate);
  return nullptr;
}

void xnn_release_delegate(struct delegate* delegate) {
  if (!delegate || --delegate->references) return;
  xnn_destroy_context(delegate->context);
  free(delegate->profile_path);
  free(delegate);
}

struct TfLiteDelegate* xnn_create_delegate(const char* const* keys, const char* const* values, size_t count,
                                           void (*report_error)(const char* message)) {
  struct settings settings = {};
  for (size_t i = 0; i < count && !*settings.error; i++) {
    set_option(&settings, keys ? keys[i] : nullptr, values ? values[i] : nullptr);
  }
  struct delegate* delegate = *settings.error ? nullptr : create(&settings);
  if (!delegate && report_error) report_error(settings.error);
  return delegate ? &delegate->host : nullptr;
}

void xnn_destroy_delegate(struct TfLiteDelegate* delegate) {
  if (delegate) xnn_release_delegate(delegate->data);
}

// The names by which TFLite loads a delegate from a shared library. Python passes the count as an int.

XNN_DELEGATE_API struct TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys,
                                                                      const char* const* values, unsigned count,
                                                                      void (*report_error)(const char* message)) {
  return xnn_create_delegate(keys, values, count, report_error);
}

XNN_DELEGATE_API void tflite_plugin_destroy_delegate(struct TfLiteDelegate* delegate) {
  xnn_destroy_delegate(delegate);
}
