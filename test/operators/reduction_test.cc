#include <cstring>

#include "test/operators/elementwise.h"

namespace xnn_test {
namespace {

bool FindsPosition(xnn_reduction_function function) { return function == xnn_fn_arg_min || function == xnn_fn_arg_max; }

double Reference(xnn_reduction_function function, const std::vector<double>& terms) {
  double sum = 0, product = 1;
  for (double term : terms) {
    sum += term;
    product *= term;
  }
  const auto min = std::min_element(terms.begin(), terms.end()), max = std::max_element(terms.begin(), terms.end());
  const double results[] = {
      sum, sum / terms.size(), *min, *max, 1.0 * (min - terms.begin()), 1.0 * (max - terms.begin()), product};
  return results[function];
}

class ReductionTest : public IsaTest {
 protected:
  Shape RandomShape() {
    const auto few = [&] { return random.Pick<size_t>({1, 2, 3, 4, 7, 8, 16, 21, 24}); };
    switch (random.Int(0, 4)) {
      case 0:
        return {random.Size(1, 2), random.Size(100, 300), few()};
      case 1:
        return {random.Size(1, 40), random.Size(60, 150)};
      case 2:
        return random.OneIn(2) ? Shape{random.Size(4000, 4500)} : Shape{random.Size(1030, 1100), 2};
      default:
        Shape shape(random.Size(1, 6));
        for (size_t& size : shape) size = random.Size(1, 4);
        return shape;
    }
  }

  void CheckRandom(xnn_reduction d) {
    const Shape shape = RandomShape();
    const int rank = static_cast<int>(shape.size());
    Shape kept = shape, squeezed;
    std::vector<bool> reduced(rank);
    d.context = context;
    d.keep_axes = random.OneIn(2);
    d.axis_count = FindsPosition(d.function) ? 1 : random.Size(!random.OneIn(10), shape.size());
    if (FindsPosition(d.function)) d.output = {random.Pick({xnn_i32, xnn_i64})};
    for (size_t i = 0; i < d.axis_count; i++) {
      d.axes[i] = random.Int(-rank, rank - 1);
      reduced[(d.axes[i] + rank) % rank] = true;
      kept[(d.axes[i] + rank) % rank] = 1;
    }
    for (int axis = 0; axis < rank; axis++) {
      if (!reduced[axis]) squeezed.push_back(shape[axis]);
    }
    SCOPED_TRACE(::testing::Message() << "function " << d.function << ", type " << d.input.type << ", "
                                      << ::testing::PrintToString(shape) << " to " << ::testing::PrintToString(kept));
    ASSERT_OK(xnn_create_reduction(&d, op.out()));
    Array x = RandomArray(random, d.input.type, shape);
    if (d.function == xnn_fn_product) x.Fill([&] { return random.OneIn(x.size() / 4 + 2) ? 2 : random.Pick({-1, 1}); });
    const Array y = RandomOutput(random, d.output.type, d.keep_axes ? kept : squeezed);
    std::vector<std::vector<double>> terms(y.size());
    for (size_t i = 0; i < x.size(); i++) terms[BroadcastIndex(kept, shape, i)].push_back(Real(d.input, x[i]));
    std::vector<double> expected;
    for (const std::vector<double>& group : terms) expected.push_back(Stored(d.output, Reference(d.function, group)));
    ASSERT_TRUE(Runs(op, {&x}, y, random.Size(1, 3)));
    const double magnitudes = d.function == xnn_fn_sum ? 2.0 * terms[0].size() : d.function == xnn_fn_mean ? 2 : 0;
    ASSERT_TRUE(Matches(y, expected, [&](size_t i) {
      if (!IsFloat(y.type())) return d.output.scale != 0 ? 0.5001 : 0;
      return 1e-6 * magnitudes + std::abs(expected[i]) * 2 * Epsilon(y.type());
    }));
  }

  // Along a row and down a column, with copies of each so that whole vectors are in use.
  void Check(xnn_reduction_function function, xnn_type type, const std::vector<double>& terms, double expected) {
    for (int axis : {0, 1}) {
      const xnn_reduction d = {context, {type}, {FindsPosition(function) ? xnn_i32 : type}, function, 1, {axis}};
      ASSERT_OK(xnn_create_reduction(&d, op.out()));
      const size_t copies = 70, n = terms.size();
      Array x(type, axis == 0 ? Shape{n, copies} : Shape{copies, n}), y(d.output.type, {copies});
      for (size_t i = 0; i < x.size(); i++) x.Set(i, terms[axis == 0 ? i / copies : i % n]);
      ASSERT_TRUE(Runs(op, {&x}, y));
      EXPECT_TRUE(Matches(y, std::vector<double>(copies, expected))) << "function " << function;
    }
  }

  Operator op;
};

TEST_P(ReductionTest, ReducesAnyAxes) {
  for (int f = xnn_fn_sum; f <= xnn_fn_product; f++) {
    const auto function = static_cast<xnn_reduction_function>(f);
    for (int round = 0; round < 4; round++) {
      for (xnn_type type : {xnn_f32, xnn_f16, xnn_i32, random.Pick({xnn_f32, xnn_bf16, xnn_i64})}) {
        CheckRandom({nullptr, {type}, {type}, function});
      }
      if (function == xnn_fn_product) continue;
      const xnn_format input = RandomByteFormat(random, 0.03F);
      CheckRandom({nullptr, input, input, function});
      CheckRandom({nullptr, input, RandomByteFormat(random, function == xnn_fn_sum ? 3 : 0.02F), function});
    }
  }
}

TEST_P(ReductionTest, HandlesSpecialValuesAndNoTerms) {
  for (xnn_type type : {xnn_f32, xnn_f16}) {
    for (xnn_reduction_function f : {xnn_fn_sum, xnn_fn_min, xnn_fn_max}) Check(f, type, {1, NAN, 3}, NAN);
    for (size_t at = 0; at < 21; at += 4) {
      std::vector<double> terms(21, 1);
      terms[at] = NAN;
      Check(xnn_fn_max, type, terms, NAN);
      Check(xnn_fn_arg_max, type, terms, at);
    }
    Check(xnn_fn_arg_min, type, {-5, NAN, NAN}, 1);
    Check(xnn_fn_arg_max, type, {-INFINITY, -INFINITY}, 0);
    Check(xnn_fn_arg_max, type, {-1, -0.0, 0}, 1);
    Check(xnn_fn_min, type, {}, INFINITY);
    Check(xnn_fn_sum, type, {}, 0);
    Check(xnn_fn_mean, type, {}, NAN);
    Check(xnn_fn_product, type, {}, 1);
  }
  Check(xnn_fn_mean, xnn_f16, std::vector<double>(300, 60000), 60000);
  Check(xnn_fn_mean, xnn_u8, std::vector<double>(1024, 255), 255);
  Check(xnn_fn_mean, xnn_i32, {INT32_MAX, INT32_MAX}, INT32_MAX);
  Check(xnn_fn_min, xnn_i32, {INT32_MAX, INT32_MIN}, INT32_MIN);
  Check(xnn_fn_max, xnn_i8, {}, -128);
  Check(xnn_fn_max, xnn_bool, {0, 1, 0}, 1);
  Check(xnn_fn_min, xnn_bool, {1, 1, 0}, 0);
}

TEST_P(ReductionTest, SumsDoNotDependOnBatchStrideOrThreads) {
  for (const Shape& image :
       {Shape{300, 3}, Shape{49, 200}, Shape{21, 1}, Shape{5, 1}, Shape{7, 1}, Shape{128, 1}, Shape{333, 1}}) {
    const xnn_reduction d = {.context = context, .function = xnn_fn_mean, .axis_count = 1, .axes = {1}};
    ASSERT_OK(xnn_create_reduction(&d, op.out()));
    Array batch(xnn_f32, {19, image[0], image[1]}), one(xnn_f32, {1, image[0], image[1]}, 2);
    batch.Fill([&] { return random.Real(-1, 1); });
    const Array means(xnn_f32, {19, image[1]}), mean(xnn_f32, {1, image[1]});
    ASSERT_TRUE(Runs(op, {&batch}, means, 3));
    for (size_t member : {5, 17}) {
      for (size_t i = 0; i < one.size(); i++) one.Set(i, batch[member * one.size() + i]);
      ASSERT_TRUE(Runs(op, {&one}, mean));
      for (size_t i = 0; i < mean.size(); i++) ASSERT_EQ(mean[i], means[member * mean.size() + i]);
    }
  }
}

INSTANTIATE_FOR_EACH_ISA(ReductionTest);

TEST(Reduction, AveragesMoreBytesThanAnI32Holds) {
  const xnn_reduction d = {nullptr, {xnn_u8, 1, 3}, {xnn_u8, 1, 0}, xnn_fn_mean, 1};
  Operator op;
  ASSERT_OK(xnn_create_reduction(&d, op.out()));
  const Array x(xnn_u8, {8500000}), y(xnn_u8, {});
  std::memset(x.data(), 255, x.size());
  ASSERT_TRUE(Runs(op, {&x}, y));
  EXPECT_EQ(y[0], 252);
}

TEST(Reduction, RefusesBadArguments) {
  Operator op;
  const auto create = [&](xnn_reduction d) { return xnn_create_reduction(&d, op.out()); };
  EXPECT_REFUSED(create({.function = static_cast<xnn_reduction_function>(7)}), "function");
  EXPECT_REFUSED(create({.axis_count = 7}), "axis_count");
  EXPECT_REFUSED(create({.output = {xnn_i32}, .function = xnn_fn_arg_max, .axis_count = 2}), "axis_count");
  EXPECT_REFUSED(create({.function = xnn_fn_arg_max, .axis_count = 1}), "output.type");
  EXPECT_REFUSED(create({.output = {xnn_i8, 1}}), "output.type");
  ASSERT_OK(create({.output = {xnn_i32}, .function = xnn_fn_arg_max, .axis_count = 1, .axes = {1}}));
  xnn_tensor input = {.rank = 1, .shape = {2, 0}}, output;
  EXPECT_REFUSED(xnn_output_shape(op, &input, 1, &output), "axes");
  input.rank = 2;
  EXPECT_REFUSED(xnn_output_shape(op, &input, 1, &output), "axis 1");
}

}  // namespace
}  // namespace xnn_test
