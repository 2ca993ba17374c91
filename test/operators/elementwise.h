// What the tests of elementwise and row operators share.
#ifndef XNN_TEST_OPERATORS_ELEMENTWISE_H_
#define XNN_TEST_OPERATORS_ELEMENTWISE_H_

#include <algorithm>
#include <cmath>

#include "test/support/array.h"

namespace xnn_test {

inline bool IsFloat(xnn_type type) { return type == xnn_f32 || type == xnn_f16 || type == xnn_bf16; }

// The relative error of rounding to a float type.
inline double Epsilon(xnn_type type) { return type == xnn_f32 ? 0x1p-24 : type == xnn_f16 ? 0x1p-11 : 0x1p-8; }

inline double Lowest(xnn_type type) {
  return type == xnn_i8 ? -128 : type == xnn_i16 ? -32768 : type == xnn_i32 ? -0x1p31 : type == xnn_i64 ? -0x1p63 : 0;
}

inline double Highest(xnn_type type) { return type == xnn_bool ? 1 : type == xnn_u8 ? 255 : -Lowest(type) - 1; }

inline double Real(xnn_format format, double stored) {
  return format.scale != 0 ? format.scale * (stored - format.zero_point) : stored;
}

// What a format stores for a number, before rounding.
inline double Stored(xnn_format format, double real) {
  if (IsFloat(format.type)) return real;
  if (std::isnan(real)) real = 0;
  const double steps = format.scale != 0 ? real / format.scale + format.zero_point : std::trunc(real);
  return std::clamp(steps, Lowest(format.type), Highest(format.type));
}

inline double Clamped(xnn_activation activation, double x) {
  return activation.enabled ? std::clamp<double>(x, activation.min, activation.max) : x;
}

inline xnn_format RandomByteFormat(Random& random, float scale) {
  const xnn_type type = random.Pick({xnn_i8, xnn_u8});
  return {type, scale, random.Int(0, 255) + static_cast<int>(Lowest(type))};
}

// Floats in [-range, range]; bytes over their whole range; other integers up to 1000. Sometimes with gaps.
inline Array RandomArray(Random& random, xnn_type type, const Shape& shape, float range = 4) {
  Array array(type, shape, random.OneIn(4) ? random.Size(1, 5) : 0);
  const int lowest = static_cast<int>(std::max(Lowest(type), -1000.0));
  const int highest = static_cast<int>(std::min(Highest(type), 1000.0));
  array.Fill(
      [&] { return IsFloat(type) ? random.Real(-range, range) : static_cast<float>(random.Int(lowest, highest)); });
  return array;
}

inline Array RandomOutput(Random& random, xnn_type type, const Shape& shape) {
  return {type, shape, random.OneIn(4) ? random.Size(1, 5) : 0};
}

inline Array ArrayOf(xnn_type type, const std::vector<double>& values) {
  Array array(type, {values.size()});
  for (size_t i = 0; i < values.size(); i++) array.Set(i, values[i]);
  return array;
}

// The index in `shape` of what is broadcast to element `index` of `joint`.
inline size_t BroadcastIndex(const Shape& shape, const Shape& joint, size_t index) {
  size_t result = 0, stride = 1;
  for (size_t depth = 1; depth <= shape.size(); depth++) {
    const size_t size = shape[shape.size() - depth];
    result += index % size * stride;
    stride *= size;
    index /= joint[joint.size() - depth];
  }
  return result;
}

// Whether the scalar kernels on one thread give the same bytes as `output`.
template <typename Descriptor>
::testing::AssertionResult SameAsScalar(xnn_kind kind, Descriptor descriptor, const std::vector<const Array*>& inputs,
                                        const Array& output) {
  const Context scalar = MakeContext({.max_isa = "scalar"});
  Operator op;
  descriptor.context = scalar.get();
  const xnn_result created = xnn_create_sized(kind, &descriptor, sizeof descriptor, op.out());
  const Array expected(output.type(), output.shape());
  if (created != xnn_ok || !Runs(op, inputs, expected)) return ::testing::AssertionFailure() << xnn_last_error();
  return ::testing::AssertionResult(expected.Bytes() == output.Bytes()) << "compared with the scalar kernels";
}

}  // namespace xnn_test

#endif  // XNN_TEST_OPERATORS_ELEMENTWISE_H_
