#include "test/support/array.h"

#include <fp16.h>

#include <cmath>
#include <cstring>
#include <numeric>

namespace xnn_test {
namespace {

size_t SizeOf(xnn_type type) {
  constexpr size_t kSizes[] = {4, 2, 2, 1, 1, 1, 2, 4, 8, 1, 8};
  return kSizes[type];
}

template <typename T>
double Read(const void* p) {
  return static_cast<double>(*static_cast<const T*>(p));
}

double ReadAs(xnn_type type, const void* p) {
  switch (type) {
    case xnn_f32:
    case xnn_c64:
      return Read<float>(p);
    case xnn_f16:
      return fp16_ieee_to_fp32_value(*static_cast<const uint16_t*>(p));
    case xnn_bf16:
      return fp32_from_bits(uint32_t{*static_cast<const uint16_t*>(p)} << 16);
    case xnn_i8:
      return Read<int8_t>(p);
    case xnn_i16:
      return Read<int16_t>(p);
    case xnn_i32:
      return Read<int32_t>(p);
    case xnn_i64:
      return Read<int64_t>(p);
    default:
      return Read<uint8_t>(p);
  }
}

void WriteAs(xnn_type type, void* p, double value) {
  uint64_t bits;
  const uint32_t single = fp32_to_bits(static_cast<float>(value));
  if (type == xnn_f32 || type == xnn_c64) {
    bits = single;
  } else if (type == xnn_f16) {
    bits = fp16_ieee_from_fp32_value(static_cast<float>(value));
  } else if (type == xnn_bf16) {
    bits = std::isnan(value) ? 0x7FC0 : (single + 0x7FFF + (single >> 16 & 1)) >> 16;
  } else {
    bits = static_cast<uint64_t>(static_cast<int64_t>(value));
  }
  std::memcpy(p, &bits, SizeOf(type));
}

}  // namespace

Shape ShapeOf(const xnn_tensor& tensor) { return {tensor.shape, tensor.shape + tensor.rank}; }

size_t Elements(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
}

size_t Span(Shape shape) {
  std::replace(shape.begin(), shape.end(), 0, 1);
  return Elements(shape);
}

Array::Array(xnn_type type, const Shape& shape, size_t gap)
    : type_(type),
      shape_(shape),
      size_(Elements(shape)),
      channels_(shape.empty() ? 1 : shape.back()),
      gap_(gap),
      bytes_(size_ == 0 ? 0 : (size_ + (size_ / channels_ - 1) * gap) * SizeOf(type)) {}

xnn_tensor Array::tensor() const {
  xnn_tensor tensor = {.data = data(), .rank = shape_.size(), .channel_stride = gap_ != 0 ? channels_ + gap_ : 0};
  std::copy(shape_.begin(), shape_.end(), tensor.shape);
  return tensor;
}

void* Array::At(size_t index) const {
  return bytes_.data() + (gap_ != 0 ? index + index / channels_ * gap_ : index) * SizeOf(type_);
}

double Array::operator[](size_t index) const { return ReadAs(type_, At(index)); }

void Array::Set(size_t index, double value) { WriteAs(type_, At(index), value); }

Array& Array::Fill(const std::function<double()>& next) {
  for (size_t i = 0; i < size_; i++) Set(i, next());
  return *this;
}

bool Array::GapsAreUntouched() const {
  for (size_t row_start = channels_; gap_ != 0 && row_start < size_; row_start += channels_) {
    const auto* end = static_cast<const uint8_t*>(At(row_start));
    if (std::any_of(end - gap_ * SizeOf(type_), end, [](uint8_t byte) { return byte != kPoison; })) return false;
  }
  return true;
}

std::vector<uint8_t> Array::Bytes() const {
  std::vector<uint8_t> bytes(size_ * SizeOf(type_));
  for (size_t i = 0; i < size_; i += channels_)
    std::memcpy(&bytes[i * SizeOf(type_)], At(i), channels_ * SizeOf(type_));
  return bytes;
}

std::vector<xnn_tensor> Tensors(const std::vector<Array>& arrays) {
  std::vector<xnn_tensor> tensors;
  tensors.reserve(arrays.size());
  for (const Array& array : arrays) tensors.push_back(array.tensor());
  return tensors;
}

double Rounded(xnn_type type, double value) {
  union {
    int64_t wide;
    unsigned char bytes[8];
  } storage = {};
  WriteAs(type, &storage, value);
  return ReadAs(type, &storage);
}

::testing::AssertionResult Runs(xnn_operator* op, const std::vector<const Array*>& inputs, const Array& output,
                                size_t threads) {
  std::vector<xnn_tensor> tensors;
  tensors.reserve(inputs.size());
  for (const Array* input : inputs) tensors.push_back(input->tensor());
  const xnn_tensor result = output.tensor();
  if (xnn_setup(op, tensors.data(), tensors.size(), &result) != xnn_ok || xnn_run(op, Pool(threads)) != xnn_ok) {
    return ::testing::AssertionFailure() << xnn_last_error();
  }
  if (!output.GapsAreUntouched()) return ::testing::AssertionFailure() << "a gap between rows was written";
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult Matches(const Array& output, const std::vector<double>& expected,
                                   const std::function<double(size_t)>& tolerance) {
  if (output.size() != expected.size()) return ::testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < expected.size(); i++) {
    const double actual = output[i];
    if (actual == expected[i] || (std::isnan(actual) && std::isnan(expected[i]))) continue;
    if (tolerance && std::isfinite(expected[i]) && std::abs(actual - expected[i]) <= tolerance(i)) continue;
    return ::testing::AssertionFailure() << "element " << i << " of " << ::testing::PrintToString(output.shape())
                                         << " is " << actual << ", not " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

}  // namespace xnn_test
