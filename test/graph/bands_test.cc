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

INSTANTIATE_FOR_EACH_ISA(Bands);

}  // namespace
}  // namespace xnn_test
