// The promises about the sizes of tensors and descriptors.
#include <sys/mman.h>

#include <set>

#include "test/support/any_operator.h"

extern "C" {
#include "src/params/common.h"
}

namespace xnn_test {
namespace {

constexpr size_t kSpan = size_t{9} << 29;  // 4.5 GiB.

// Addresses of which only the pages that are touched take memory.
class Expanse {
 public:
  explicit Expanse(size_t size)
      : size_(size),
        data_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (data_ == MAP_FAILED) throw std::bad_alloc();
  }
  Expanse(const Expanse&) = delete;
  ~Expanse() { munmap(data_, size_); }
  char* data() const { return static_cast<char*>(data_); }

 private:
  size_t size_;
  void* data_;
};

size_t Rows(const Shape& shape) { return shape.empty() ? 1 : Elements({shape.begin(), shape.end() - 1}); }

// A tensor with the shape of `like`, whose rows lie evenly over kSpan bytes from `data` on.
struct Spread {
  Spread(const Array& like, char* data) : tensor(like.tensor()), rows(Rows(like.shape())) {
    const size_t size = xnn_type_size(like.type());
    row_bytes = like.size() / rows * size;
    tensor.data = data;
    tensor.channel_stride = rows > 1 ? kSpan / size / (rows - 1) / 4096 * 4096 : 0;
    stride = tensor.channel_stride * size;
  }
  void* Row(size_t row) const { return static_cast<char*>(tensor.data) + row * stride; }

  xnn_tensor tensor;
  size_t rows, row_bytes, stride;
};

class AnySize : public IsaTest {};

TEST_P(AnySize, EveryOperatorTakesRowsThatSpanOver4GiB) {
  constexpr size_t kMostRows = 60, kMostInputs = 4, kPart = kSpan + (1 << 20);
  const Expanse memory((kMostInputs + 1) * kPart);
  const Context generating = MakeContext({.max_isa = kernels->isa, .jit = xnn_jit_always});
  const auto suits = [](const Shape& shape) {
    return Elements(shape) != 0 && Span(shape) < 9999 && Rows(shape) <= kMostRows;
  };
  std::set<int> kinds;
  Diverge();
  for (int kind = 0; kind < xnn_kind_count; kind++) {
    for (int attempt = 0, left = kind <= xnn_kind_pooling ? 12 : 2; attempt < 2000 && left > 0; attempt++) {
      const AnyOperator any([&](size_t n) { return random.Size(0, n - 1); }, xnn_kind(kind));
      if (any.shapes.size() > kMostInputs || !std::all_of(any.shapes.begin(), any.shapes.end(), suits)) continue;
      const std::vector<Array> inputs = any.Inputs(1);
      Operator op;
      xnn_tensor inferred;
      if (Rows(any.shapes[0]) < 2 || any.Create(random.OneIn(2) ? context : generating.get(), op.out()) != xnn_ok ||
          xnn_output_shape(op, Tensors(inputs).data(), inputs.size(), &inferred) != xnn_ok ||
          !suits(ShapeOf(inferred))) {
        continue;
      }
      std::vector<xnn_tensor> far;
      std::vector<const Array*> near;
      for (const Array& input : inputs) {
        const Spread spread(input, memory.data() + (1 + far.size()) * kPart);
        for (size_t row = 0; row < spread.rows; row++) {
          std::memcpy(spread.Row(row), input.At(row * input.size() / spread.rows), spread.row_bytes);
        }
        far.push_back(spread.tensor);
        near.push_back(&input);
      }
      const Array expected(any.output.type, ShapeOf(inferred), 1);
      if (!Runs(op, near, expected)) continue;
      const Spread output(expected, memory.data());
      ASSERT_OK(xnn_setup(op, far.data(), far.size(), &output.tensor));
      ASSERT_OK(xnn_run(op, Pool(random.Size(1, 2))));
      for (size_t row = 0; row < output.rows; row++) {
        ASSERT_EQ(std::memcmp(output.Row(row), expected.At(row * expected.size() / output.rows), output.row_bytes), 0)
            << "kind " << kind << ", " << xnn_kernel_name(op) << ", row " << row;
      }
      kinds.insert(kind);
      left--;
    }
  }
  EXPECT_EQ(kinds.size(), size_t{xnn_kind_count});
}

INSTANTIATE_FOR_EACH_ISA(AnySize);

// The algorithms for larger layers, which the test above seldom reaches.
TEST(Sizes, WideLayersTakeRowsThatSpanOver4GiB) {
  constexpr size_t kRows = 20, kChannels = 32, kStride = (size_t{1} << 26) + 16,
                   kBytes = kRows * kStride * sizeof(float);
  const Expanse memory(kBytes);
  auto* values = reinterpret_cast<float*>(memory.data());
  const xnn_tensor input = {values, 4, {1, 5, 4, kChannels}, kStride};
  xnn_tensor output = input;
  output.data = values + kChannels;
  for (size_t row = 0; row < kRows; row++) std::fill_n(values + row * kStride, kChannels, static_cast<float>(row));
  const auto last_is = [&](xnn_operator* op, float expected) {
    ASSERT_OK(xnn_setup(op, &input, 1, &output));
    ASSERT_OK(xnn_run(op, Pool(2)));
    EXPECT_NEAR(values[(kRows - 1) * kStride + 2 * kChannels - 1], expected, 1e-4 * expected) << xnn_kernel_name(op);
    EXPECT_LT(xnn_bytes(op), size_t{1} << 24) << "the gaps cost memory in " << xnn_kernel_name(op);
  };
  const std::vector<float> ones(9 * kChannels * kChannels, 1);
  xnn_convolution d = {.kernel = {1, 1},
                       .padding = xnn_padding_same,
                       .input_channels = kChannels,
                       .output_channels = kChannels,
                       .weights = ones.data()};
  Operator op;
  ASSERT_OK(xnn_create_convolution(&d, op.out()));
  last_is(op, 19 * kChannels);
  d.kernel[0] = d.kernel[1] = 3;
  ASSERT_OK(xnn_create_convolution(&d, op.out()));
  last_is(op, (14 + 15 + 18 + 19) * kChannels);
  d.groups = kChannels;
  ASSERT_OK(xnn_create_convolution(&d, op.out()));
  last_is(op, 14 + 15 + 18 + 19);
  const xnn_pooling pooling = {.function = xnn_pool_max, .kernel = {3, 3}, .padding = xnn_padding_same};
  ASSERT_OK(xnn_create_pooling(&pooling, op.out()));
  last_is(op, 19);
  const xnn_unary unary = {.function = xnn_fn_square};
  ASSERT_OK(xnn_create_unary(&unary, op.out()));
  last_is(op, 19 * 19);
  const xnn_softmax softmax = {};
  ASSERT_OK(xnn_create_softmax(&softmax, op.out()));
  last_is(op, 1.0F / kChannels);
}

TEST(Sizes, AGraphReadsPastElement2To32) {
  constexpr size_t kChannels = 64, kRows = kSpan / kChannels;
  const Expanse table(kSpan);
  table.data()[kSpan - 1] = 7;
  int32_t index = kRows - 1;
  uint8_t row[kChannels] = {}, tail[kChannels] = {};
  xnn_graph* graph;
  ASSERT_OK(xnn_create_graph(nullptr, &graph));
  const xnn_graph_value values[] = {{xnn_role_input, {xnn_u8}, {table.data(), 2, {kRows, kChannels}}},
                                    {xnn_role_input, {xnn_i32}, {&index}},
                                    {xnn_role_output, {xnn_u8}, {row}},
                                    {xnn_role_output, {xnn_u8}, {tail}}};
  xnn_id ids[4];
  for (size_t i = 0; i < 4; i++) {
    ASSERT_OK(xnn_graph_define(graph, &values[i], &ids[i]));
    ASSERT_OK(xnn_graph_bind(graph, ids[i], values[i].tensor.data));
  }
  const xnn_gather gather = {};
  const xnn_slice slice = {.mode = xnn_slice_size, .count = 2, .begin = {kRows - 1}, .end = {-1, -1}};
  ASSERT_OK(xnn_graph_add_gather(graph, &gather, ids, 2, ids[2]));
  ASSERT_OK(xnn_graph_add_slice(graph, &slice, ids, 1, ids[3]));
  ASSERT_OK(xnn_graph_compile(graph, nullptr));
  ASSERT_OK(xnn_graph_run(graph, nullptr));
  xnn_destroy_graph(graph);
  EXPECT_EQ(row[kChannels - 1], 7);
  EXPECT_EQ(tail[kChannels - 1], 7);
}

TEST(Sizes, ThatOverflowAreRefused) {
  const xnn_unary d = {};
  Operator op;
  ASSERT_OK(xnn_create_unary(&d, op.out()));
  float value = 0;
  for (const xnn_tensor& tensor :
       {xnn_tensor{&value, 2, {size_t{1} << 32, size_t{1} << 32}}, xnn_tensor{&value, 3, {0, SIZE_MAX, 2}},
        xnn_tensor{&value, 2, {4, 1}, SIZE_MAX / 2}}) {
    EXPECT_REFUSED(xnn_setup(op, &tensor, 1, &tensor), "2^46");
  }
}

TEST(Descriptors, MayBeShorterOrLongerThanOurs) {
  struct {
    xnn_softmax known;
    uint64_t newer;
  } longer = {};
  Operator op;
  EXPECT_EQ(xnn_create_sized(xnn_kind_softmax, &longer, offsetof(xnn_softmax, beta), op.out()), xnn_ok);
  EXPECT_EQ(xnn_create_sized(xnn_kind_softmax, &longer, sizeof longer, op.out()), xnn_ok);
  longer.newer = 1;
  EXPECT_REFUSED(xnn_create_sized(xnn_kind_softmax, &longer, sizeof longer, op.out()), "newer");
  EXPECT_REFUSED(xnn_create_sized(xnn_kind_count, &longer, sizeof longer, op.out()), "kind");
}

}  // namespace
}  // namespace xnn_test
