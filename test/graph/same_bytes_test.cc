// An 8-bit network gives the same bytes on every CPU, instruction set and compiler.
#include <cmath>

#include "test/graph/model.h"

namespace xnn_test {
namespace {

// A small image classifier whose numbers come straight from std::mt19937, which the standard defines.
class Network {
 public:
  Network(Model& model, xnn_type type) : m_(model), type_(type) {
    xnn_id x = m_.Input({{1, 22, 18, 3}}, Format(0.02F, -1));
    std::generate_n(static_cast<uint8_t*>(m_.data(x, 0).data()), m_.data(x, 0).size(), std::ref(engine_));
    x = Convolve(x, 3, 24, 2);
    x = m_.Binary(xnn_fn_add, x, Convolve(Convolve(Convolve(x, 1, 100), 3, 0), 1, 24));
    x = m_.Output(Convolve(m_.Unary(xnn_fn_hard_swish, Convolve(x, 1, 40)), 5, 0, 2));
    const xnn_id mean = m_.Add(xnn_kind_pooling, xnn_pooling{.function = xnn_pool_average}, {x});
    x = m_.Binary(xnn_fn_multiply, x, m_.Unary(xnn_fn_tanh, Convolve(mean, 1, 40)));
    x = m_.Add(xnn_kind_resize, xnn_resize{.size = {9, 7}}, {x});
    x = m_.Add(xnn_kind_pooling, xnn_pooling{.function = xnn_pool_max, .kernel = {2, 2}}, {x});
    m_.Output(m_.Add(xnn_kind_softmax, xnn_softmax{}, {m_.Output(Convolve(x, 3, 10))}, Format(1.0F / 256, -128)));
  }

  // FNV-1a, over every value.
  uint64_t Digest() const {
    uint64_t digest = 0xCBF29CE484222325;
    for (xnn_id id = 0; id < m_.size(); id++) {
      for (const uint8_t byte : m_.data(id, 0).Bytes()) digest = (digest ^ byte) * 0x100000001B3;
    }
    return digest;
  }

 private:
  xnn_format Format(float scale, int zero_point) const { return {type_, scale, zero_point + (type_ == xnn_u8) * 128}; }

  xnn_id Bytes(const Shape& shape, xnn_format format) {
    std::vector<double> numbers(Array(format.type, shape).size());
    for (double& number : numbers) number = static_cast<int>(engine_() % 256) - (format.type == xnn_u8 ? 0 : 128);
    return m_.Literal(shape, numbers, format);
  }

  // 0 outputs: depthwise.
  xnn_id Convolve(xnn_id x, size_t kernel, size_t outputs, size_t stride = 1) {
    const size_t channels = m_.shape(x)[3], depth = outputs == 0 ? 1 : channels, n = outputs == 0 ? channels : outputs;
    const xnn_convolution d = {.kernel = {kernel, kernel},
                               .stride = {stride, stride},
                               .padding = xnn_padding_same,
                               .input_channels = channels,
                               .output_channels = n,
                               .groups = channels / depth};
    const float scale = 0.012F / std::sqrt(static_cast<float>(kernel * kernel * depth));
    const Ids inputs = {x, Bytes({n, kernel, kernel, depth}, {type_, scale, type_ == xnn_u8 ? 121 : 0}),
                        Bytes({n}, {xnn_i32})};
    return m_.Add(xnn_kind_convolution, d, inputs, Format(0.021F, 5));
  }

  Model& m_;
  xnn_type type_;
  std::mt19937 engine_{1};  // NOLINT(cert-msc51-cpp)
};

class SameBytes : public IsaTest {
 protected:
  // The digests are those of the scalar kernels on x86-64.
  void Check(xnn_type type, uint64_t digest) {
    Model model(context, random);
    EXPECT_EQ(Network(model, type).Digest(), digest);
    EXPECT_TRUE(model.Agrees(model.Compile().get(), 0, 2));
  }
};

TEST_P(SameBytes, Signed) { Check(xnn_i8, 13624659965272059279U); }
TEST_P(SameBytes, Unsigned) { Check(xnn_u8, 2953745673879615066U); }

INSTANTIATE_FOR_EACH_ISA(SameBytes);

}  // namespace
}  // namespace xnn_test
