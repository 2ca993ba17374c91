// A short, seeded run of what graph_fuzzer.cc does.
#include "test/graph/trial.h"

namespace xnn_test {
namespace {

constexpr size_t kGraphs = 30, kMostGraphs = 200;

class RandomGraph : public IsaTest {
 protected:
  void Check(xnn_type type, bool reorders, const std::vector<std::string>& expected_steps) {
    Diverge();
    std::string steps;
    const auto is_missing = [&](const std::string& step) { return steps.find(step) == std::string::npos; };
    // Some steps are rare, and the graphs differ from compiler to compiler.
    for (size_t i = 0; i < kMostGraphs; i++) {
      if (i >= kGraphs && std::none_of(expected_steps.begin(), expected_steps.end(), is_missing)) break;
      Trial trial(random, kernels->isa, type, reorders);
      ASSERT_TRUE(trial.Passes()) << "graph " << i;
      steps += trial.model().Steps();
    }
    for (const std::string& step : expected_steps) EXPECT_FALSE(is_missing(step)) << "no " << step;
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
