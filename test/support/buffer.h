// Test data that lies against an inaccessible page, so that a stray read or write faults.
#ifndef XNN_TEST_SUPPORT_BUFFER_H_
#define XNN_TEST_SUPPORT_BUFFER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace xnn_test {

constexpr uint8_t kPoison = 0xFF;  // A NaN in every float type.

// Poisoned bytes. Successive buffers end or begin at their guard page by a fixed pseudo-random sequence, so a sweep
// tries both for each operand.
class GuardedBytes {
 public:
  explicit GuardedBytes(size_t size);
  GuardedBytes(GuardedBytes&& other) noexcept;
  ~GuardedBytes();
  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  uint8_t* pages_;
  size_t page_bytes_;
  uint8_t* data_;
  size_t size_;
};

template <typename T>
class Buffer {
 public:
  explicit Buffer(size_t count) : bytes_(count * sizeof(T)) {}
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size()) {
    std::copy(values.begin(), values.end(), data());
  }
  T* data() const { return reinterpret_cast<T*>(bytes_.data()); }
  size_t size() const { return bytes_.size() / sizeof(T); }
  T& operator[](size_t i) const { return data()[i]; }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }

 private:
  GuardedBytes bytes_;
};

}  // namespace xnn_test

#endif  // XNN_TEST_SUPPORT_BUFFER_H_
