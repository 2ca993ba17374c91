// Other tests have scratch for eight threads, in which one thread's overrun goes unseen. Here there is one thread's,
// and it lies against a guard page, as does all else that the library allocates.
#include <algorithm>
#include <map>

#include "test/support/any_operator.h"
#include "test/support/quantized_convolution.h"

extern "C" {
#include "src/runtime/executor.h"
}

namespace xnn_test {
namespace {

class Scratch : public IsaTest {
 protected:
  using Blocks = std::map<void*, GuardedBytes>;

  void SetUp() override {
    IsaTest::SetUp();
    if (IsSkipped()) return;
    xnn_force_workers(1);
    xnn_options options = {.max_isa = kernels->isa};
    options.memory = {[](void* user, size_t size) -> void* {
                        if (size > 1 << 22) return nullptr;
                        GuardedBytes bytes(size);
                        void* data = bytes.data();
                        static_cast<Blocks*>(user)->emplace(data, std::move(bytes));
                        return data;
                      },
                      [](void* user, void* data) { static_cast<Blocks*>(user)->erase(data); }, &blocks_};
    xnn_destroy_context(context);
    ASSERT_OK(xnn_create_context(&options, &context));
  }

 private:
  Blocks blocks_;
};

TEST_P(Scratch, HoldsWhatAnyOperatorTouches) {
  size_t runs = 0;
  for (int i = 0; i < 60 * xnn_kind_count; i++) {
    const AnyOperator any([&](size_t n) { return random.Size(0, n - 1); }, xnn_kind(i % xnn_kind_count));
    if (std::any_of(any.shapes.begin(), any.shapes.end(), [](const Shape& shape) { return Span(shape) > 9999; }))
      continue;
    const std::vector<Array> inputs = any.Inputs(1);
    const std::vector<xnn_tensor> tensors = Tensors(inputs);
    Operator op;
    xnn_tensor inferred;
    if (any.Create(context, op.out()) != xnn_ok ||
        xnn_output_shape(op, tensors.data(), tensors.size(), &inferred) != xnn_ok || Span(ShapeOf(inferred)) > 9999) {
      continue;
    }
    const Array output(any.output.type, ShapeOf(inferred));
    const xnn_tensor result = output.tensor();
    runs += xnn_setup(op, tensors.data(), tensors.size(), &result) == xnn_ok && xnn_run(op, nullptr) == xnn_ok;
  }
  EXPECT_GT(runs, 10U * xnn_kind_count);
}

TEST_P(Scratch, HoldsWhatCommonWindowsTouch) {
  for (int i = 0; i < 48; i++) {
    const size_t channels = random.Pick({3, 16, 40, 130}), size = random.Pick({3, 5});
    const bool depthwise = channels > 16 || random.OneIn(2);
    const xnn_convolution d = {.context = context,
                               .kernel = {size, size},
                               .stride = {random.Size(1, 2), random.Size(1, 2)},
                               .padding = xnn_padding_same,
                               .input_channels = channels,
                               .output_channels = depthwise ? channels * random.Size(1, 2) : 32,
                               .groups = depthwise ? channels : 1};
    const Shape shape = {1, random.Size(1, 6), random.Size(1, 9), channels};
    ASSERT_TRUE(QuantizedTester(d, shape).TestStatic(random));
    ASSERT_TRUE(ConvolutionTester(d, shape).reals(true).Test(random));
  }
}

TEST_P(Scratch, HoldsWhatWinogradTilesTouch) {
  for (size_t width = 1; width <= 37; width += 4) {
    const xnn_convolution d = {
        .context = context, .kernel = {3, 3}, .padding = xnn_padding_same, .input_channels = 34, .output_channels = 32};
    const Shape shape = {1, random.Size(1, 5), width, 34};
    ASSERT_TRUE(QuantizedTester(d, shape).TestStatic(random));
    ASSERT_TRUE(ConvolutionTester(d, shape).reals(true).Test(random));
  }
}

INSTANTIATE_FOR_EACH_ISA(Scratch);

}  // namespace
}  // namespace xnn_test
