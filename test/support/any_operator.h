// Operators of every kind, made from a stream of choices: mostly valid, sometimes not. For fuzzers and seeded tests.
#ifndef XNN_TEST_SUPPORT_ANY_OPERATOR_H_
#define XNN_TEST_SUPPORT_ANY_OPERATOR_H_

#include <cstring>
#include <functional>
#include <optional>
#include <string>

#include "test/support/array.h"

namespace xnn_test {

// Returns a number below its argument.
using Chooser = std::function<size_t(size_t)>;

// A descriptor of any kind. Its first word is the context.
template <typename Descriptor>
std::vector<uint64_t> Words(const Descriptor& d) {
  std::vector<uint64_t> words(sizeof d / sizeof(uint64_t));
  std::memcpy(words.data(), &d, sizeof d);
  return words;
}

struct AnyOperator {
  // `shape` is that of input 0, for the kinds that take any.
  explicit AnyOperator(const Chooser& choose, std::optional<xnn_kind> kind = {}, std::optional<xnn_type> type = {},
                       const std::optional<Shape>& shape = {});
  xnn_result Create(const xnn_context* context, xnn_operator** op) const;
  std::vector<Array> Inputs(size_t gap) const;  // The same values on every call.

  xnn_kind kind;
  std::vector<uint64_t> descriptor;  // Its weights are in memory that lasts.
  size_t descriptor_size = 0;
  std::vector<xnn_format> formats;  // Of the inputs.
  std::vector<Shape> shapes;
  xnn_format output = {};
};

// While it lives, to read what any descriptor points to is a fault.
struct HiddenConstants {
  HiddenConstants();
  ~HiddenConstants();
};

// Calls an operator out of order and in order, with and without strides, threads and a batch, and in a graph and its
// bands. Returns what was wrong, if anything. `ran` says whether the operator and its shapes were accepted.
std::string Exercise(const Chooser& choose, bool* ran);

}  // namespace xnn_test

#endif  // XNN_TEST_SUPPORT_ANY_OPERATOR_H_
