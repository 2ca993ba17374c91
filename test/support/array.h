// A tensor of any type for operator tests, read and written as doubles.
#ifndef XNN_TEST_SUPPORT_ARRAY_H_
#define XNN_TEST_SUPPORT_ARRAY_H_

#include <functional>
#include <vector>

#include "test/support/buffer.h"
#include "test/support/library.h"

namespace xnn_test {

using Shape = std::vector<size_t>;

Shape ShapeOf(const xnn_tensor& tensor);
size_t Elements(const Shape& shape);
size_t Span(Shape shape);  // The elements, were each empty axis of size 1.

// Guarded and poisoned, with `gap` unused elements between rows. Indices are those of the dense tensor.
class Array {
 public:
  Array(xnn_type type, const Shape& shape, size_t gap = 0);

  xnn_type type() const { return type_; }
  const Shape& shape() const { return shape_; }
  size_t size() const { return size_; }
  void* data() const { return bytes_.data(); }
  xnn_tensor tensor() const;

  // The stored number, with no scale applied; of a c64, the real part.
  double operator[](size_t index) const;
  void Set(size_t index, double value);
  void* At(size_t index) const;
  Array& Fill(const std::function<double()>& next);

  bool GapsAreUntouched() const;
  std::vector<uint8_t> Bytes() const;  // Of the elements alone.

 private:
  xnn_type type_;
  Shape shape_;
  size_t size_, channels_, gap_;
  GuardedBytes bytes_;
};

std::vector<xnn_tensor> Tensors(const std::vector<Array>& arrays);

// `value` as the type would store it.
double Rounded(xnn_type type, double value);

// Sets up and runs on `threads` threads, and checks that the output's gaps stay untouched.
::testing::AssertionResult Runs(xnn_operator* op, const std::vector<const Array*>& inputs, const Array& output,
                                size_t threads = 1);

// Whether |output[i] - expected[i]| <= tolerance(i) everywhere. A NaN or an infinity must be matched exactly.
::testing::AssertionResult Matches(const Array& output, const std::vector<double>& expected,
                                   const std::function<double(size_t)>& tolerance = nullptr);

}  // namespace xnn_test

#endif  // XNN_TEST_SUPPORT_ARRAY_H_
