// The library's C headers as tests see them, and a fixture that runs a test on each instruction set.
#ifndef XNN_TEST_SUPPORT_LIBRARY_H_
#define XNN_TEST_SUPPORT_LIBRARY_H_

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <string>
#include <string_view>

#include "xnn.h"

extern "C" {
#include "src/params/kernels.h"
}

#define ASSERT_OK(call) ASSERT_EQ(call, xnn_ok) << xnn_last_error()

// Expects a failure whose message names `field`.
#define EXPECT_REFUSED(call, field)                                                              \
  do {                                                                                           \
    EXPECT_NE(call, xnn_ok);                                                                     \
    EXPECT_NE(std::string(xnn_last_error()).find(field), std::string::npos) << xnn_last_error(); \
  } while (0)

#define INSTANTIATE_FOR_EACH_ISA(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Range(size_t{0}, xnn_test::IsaCount()), xnn_test::IsaLabel)

namespace xnn_test {

size_t IsaCount();
std::string IsaLabel(const ::testing::TestParamInfo<size_t>& info);

// A pool of 2 to 8 threads across which even the smallest work is cut, or NULL for 1.
pthreadpool_t Pool(size_t threads);

// Seeded by XNN_TEST_SEED, or with 1. A failure shows the seed.
class Random {
 public:
  // A fuzzer steers the first calls of Size, and of what is made of it, by a byte each.
  explicit Random(std::string_view steering = {});
  size_t Size(size_t min, size_t max);
  int Int(int min, int max) { return static_cast<int>(min + Size(0, int64_t{max} - min)); }
  float Real(float min, float max);
  bool OneIn(size_t n) { return Size(1, n) == 1; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Size(0, choices.size() - 1)];
  }

 private:
  std::string_view steering_;
  unsigned seed_;
  std::mt19937 engine_;
  ::testing::ScopedTrace trace_;
};

// Skips an instruction set that the machine lacks.
class IsaTest : public ::testing::TestWithParam<size_t> {
 protected:
  void SetUp() override;
  void TearDown() override { xnn_destroy_context(context); }

  // From here on, each instruction set gets other random numbers.
  void Diverge() {
    for (size_t i = 0; i < GetParam(); i++) random.Size(0, 1);
  }

  const xnn_kernels* kernels = nullptr;
  xnn_context* context = nullptr;
  Random random;
};

using Context = std::unique_ptr<xnn_context, decltype(&xnn_destroy_context)>;

// Null if the options are refused.
Context MakeContext(const xnn_options& options);

// While it lives, a graph makes every possible chain.
struct ForcedBands {
  explicit ForcedBands(size_t bands);
  ~ForcedBands();
};

// Owns an operator: xnn_create_unary(&descriptor, op.out()).
class Operator {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  ~Operator() { xnn_destroy(op_); }
  xnn_operator** out() {
    xnn_destroy(op_);
    op_ = nullptr;
    return &op_;
  }
  operator xnn_operator*() const { return op_; }  // NOLINT(google-explicit-constructor)

 private:
  xnn_operator* op_ = nullptr;
};

}  // namespace xnn_test

#endif  // XNN_TEST_SUPPORT_LIBRARY_H_
