// A step in a chain is asked for rows on its own grain, whatever the step after it reads.
#include "test/graph/model.h"

namespace xnn_test {
namespace {

class Bands : public IsaTest {};

TEST_P(Bands, BeginOnTheGrainOfEachStep) {
  for (const size_t outputs : {0, 32}) {  // Depthwise computes whole lines, and Winograd several.
    Model m(context, random);
    const xnn_id x = m.Convolve(m.Unary(xnn_fn_abs, m.Input({{1, 13, 29, 32}})), 3, outputs);
    m.Output(m.Add(xnn_kind_softmax, xnn_softmax{}, {x}));
    for (const size_t bands : {5, 7, 11}) {
      const ForcedBands forced(bands);
      ASSERT_TRUE(m.Agrees(m.Compile().get(), 0, 3));
      ASSERT_EQ(m.Steps(), "chain | unary | convolution | softmax");
    }
  }
}

TEST_P(Bands, OfBytesWithFusedNeighbours) {
  Model m(context, random);
  const xnn_id x = m.Unary(xnn_fn_abs, m.Input({{2, 13, 18, 32}}, {xnn_i8, 0.02F, 3}));
  const xnn_id padded = m.Add(xnn_kind_pad, xnn_pad{.before = {0, 1, 2}, .after = {0, 1, 0}}, {x});
  const xnn_id sum = m.Binary(xnn_fn_add, m.Convolve(padded, 3, 32, 1, xnn_padding_explicit), x);
  m.Output(m.Convolve(m.Unary(xnn_fn_hard_swish, sum), 3, 40));
  for (const size_t bands : {1, 3, 7}) {
    const ForcedBands forced(bands);
    ASSERT_TRUE(m.Agrees(m.Compile().get(), 0, 3));
    ASSERT_TRUE(m.Steps().contains("convolution+3")) << m.Steps();
  }
}

INSTANTIATE_FOR_EACH_ISA(Bands);

}  // namespace
}  // namespace xnn_test
