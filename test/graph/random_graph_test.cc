// A short, seeded run of what graph_fuzzer.cc does.
#include "test/graph/trial.h"

namespace xnn_test {
namespace {

constexpr size_t kGraphs = 30;

class RandomGraph : public IsaTest {
 protected:
  void Check(xnn_type type, bool reorders, const std::vector<std::string>& expected_steps) {
    Diverge();
    std::string steps;
    for (size_t i = 0; i < kGraphs; i++) {
      Trial trial(random, kernels->isa, type, reorders);
      ASSERT_TRUE(trial.Passes()) << "graph " << i;
      steps += trial.model().Steps();
    }
    for (const std::string& step : expected_steps) EXPECT_NE(steps.find(step), std::string::npos) << "no " << step;
  }
};

const std::vector<std::string> kFusedAndChained = {"convolution+", "| convolution"};

TEST_P(RandomGraph, Float) { Check(xnn_f32, false, kFusedAndChained); }
TEST_P(RandomGraph, Half) { Check(xnn_f16, false, kFusedAndChained); }
TEST_P(RandomGraph, Signed) { Check(xnn_i8, false, kFusedAndChained); }
TEST_P(RandomGraph, Unsigned) { Check(xnn_u8, false, kFusedAndChained); }
TEST_P(RandomGraph, WithPatterns) { Check(xnn_f32, true, {"attention"}); }

INSTANTIATE_FOR_EACH_ISA(RandomGraph);

}  // namespace
}  // namespace xnn_test
