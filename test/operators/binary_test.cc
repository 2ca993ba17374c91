#include "test/operators/elementwise.h"

namespace xnn_test {
namespace {

double Reference(xnn_binary_function function, double a, double b) {
  const double results[] = {a + b,
                            a - b,
                            a * b,
                            a / b,
                            std::isnan(b) ? b : std::min(a, b),
                            std::isnan(b) ? b : std::max(a, b),
                            (a - b) * (a - b),
                            function == xnn_fn_power ? std::pow(a, b) : 0,
                            a < 0 ? a * b : a,
                            std::floor(a / b),
                            a - std::floor(a / b) * b};
  const bool truths[] = {a == b, a != b, (a < b), a <= b, (a > b), a >= b, a != 0 && b != 0, a != 0 || b != 0};
  return function < xnn_fn_equal ? results[function] : truths[function - xnn_fn_equal];
}

class BinaryTest : public IsaTest {
 protected:
  // Half are many short rows, which the operator joins.
  Shape JointShape() {
    if (random.OneIn(2)) return {random.Size(1, 2), random.Size(30, 140), random.Pick<size_t>({2, 3, 5, 8, 12, 24})};
    Shape shape(random.Size(0, 6));
    for (size_t& size : shape) size = random.Size(1, shape.size() > 3 ? 3 : 5);
    if (!shape.empty() && shape.size() < 4) shape.back() = random.OneIn(8) ? 1100 / shape.size() : random.Size(1, 150);
    return shape;
  }

  // Shapes that broadcast to `joint`.
  std::vector<Shape> Operands(const Shape& joint, size_t count) {
    std::vector<Shape> shapes(count, joint);
    const size_t whole = random.Size(0, count - 1);
    for (size_t axis = 0; axis < joint.size(); axis++) {
      const size_t keeper = random.OneIn(5) ? random.Size(0, count - 1) : whole;
      for (size_t i = 0; i < count; i++) shapes[i][axis] = i != keeper && random.OneIn(2) ? 1 : joint[axis];
    }
    Shape& other = shapes[(whole + 1) % count];
    while (!other.empty() && other[0] == 1) other.erase(other.begin());
    return shapes;
  }

  void CheckRandom(xnn_binary d, double steps = 0) {
    SCOPED_TRACE(::testing::Message() << "function " << d.function << ", type " << d.input.type);
    d.context = context;
    if (d.function >= xnn_fn_equal) d.output = {xnn_bool};
    if (d.function < xnn_fn_equal && random.OneIn(3)) d.activation = xnn_clamp(-1, 3);
    ASSERT_OK(xnn_create_binary(&d, op.out()));
    const Shape joint = JointShape();
    const std::vector<Shape> shapes = Operands(joint, 2);
    const Array a = RandomArray(random, d.input.type, shapes[0]), y = RandomOutput(random, d.output.type, joint);
    Array b = RandomArray(random, d.second.type, shapes[1]);
    const bool integers = d.input.type == xnn_i32 || d.input.type == xnn_i64;
    for (size_t i = 0; i < b.size(); i++) {
      if (integers && b[i] == 0) b.Set(i, 1);
      if (d.function == xnn_fn_power && (integers || i % 3 != 0)) b.Set(i, random.Int(1, 3));
      if (d.function >= xnn_fn_equal && d.input.type == d.second.type && i % 2 == 0) b.Set(i, a[i % a.size()]);
    }
    std::vector<double> expected;
    for (size_t i = 0; i < y.size(); i++) {
      const double result = Reference(d.function, Real(d.input, a[BroadcastIndex(a.shape(), joint, i)]),
                                      Real(d.second, b[BroadcastIndex(b.shape(), joint, i)]));
      const double stored = Stored(d.output, Clamped(d.activation, result));
      expected.push_back(IsFloat(d.output.type) ? Rounded(d.output.type, stored) : stored);
    }
    const bool in_place = steps == 0 && a.shape() == joint && a.type() == y.type() && random.OneIn(3);
    ASSERT_TRUE(Runs(op, {&a, &b}, in_place ? a : y, random.Size(1, 3)));
    const bool inexact = d.function == xnn_fn_power || d.function == xnn_fn_squared_difference;
    ASSERT_TRUE(Matches(in_place ? a : y, expected, [&](size_t i) {
      return IsFloat(y.type()) ? inexact * std::abs(expected[i]) * (2 * Epsilon(y.type()) + 2e-7) : steps;
    }));
    if (steps != 0) {
      ASSERT_TRUE(SameAsScalar(xnn_kind_binary, d, {&a, &b}, y));
    }
  }

  void Check(xnn_binary_function function, xnn_format format, const std::vector<double>& first,
             const std::vector<double>& second, const std::vector<double>& expected) {
    const xnn_binary d = {context, format, format, function >= xnn_fn_equal ? xnn_format{xnn_bool} : format, function};
    ASSERT_OK(xnn_create_binary(&d, op.out()));
    const Array a = ArrayOf(format.type, first), b = ArrayOf(format.type, second), y(d.output.type, a.shape());
    ASSERT_TRUE(Runs(op, {&a, &b}, y));
    EXPECT_TRUE(Matches(y, expected)) << "function " << function;
  }

  Operator op;
};

TEST_P(BinaryTest, BroadcastsEveryFunctionInEveryType) {
  for (int f = xnn_fn_add; f <= xnn_fn_logical_or; f++) {
    for (xnn_type type : {xnn_f32, xnn_f32, xnn_f16, xnn_bf16, xnn_i32, xnn_i64}) {
      const xnn_format format = {f >= xnn_fn_logical_and ? xnn_bool : type};
      CheckRandom({nullptr, format, format, format, static_cast<xnn_binary_function>(f)});
    }
  }
  for (int i = 0; i < 40; i++) {
    const auto format = [&] { return xnn_format{random.Pick({xnn_f32, xnn_f32, xnn_f16})}; };
    CheckRandom({nullptr, format(), format(), format(), xnn_fn_subtract});
  }
}

TEST_P(BinaryTest, RoundsEightBitResultsAtAnyScale) {
  for (xnn_binary_function function : {xnn_fn_add, xnn_fn_subtract, xnn_fn_multiply, xnn_fn_divide, xnn_fn_minimum,
                                       xnn_fn_maximum, xnn_fn_squared_difference, xnn_fn_prelu, xnn_fn_greater}) {
    for (int range : {0, 0, 1, 2, 3, 6, 30}) {
      const auto format = [&] {
        return RandomByteFormat(random, std::ldexp(random.Real(0.02F, 0.04F), random.Int(-range, range)));
      };
      CheckRandom({nullptr, format(), format(), format(), function}, function <= xnn_fn_subtract ? 0.625 : 0.501);
    }
  }
  Check(xnn_fn_add, {xnn_i8, 3e38F}, {100, -100, 5}, {100, 99, 6}, {127, -1, 11});
  Check(xnn_fn_maximum, {xnn_i8, 1e-44F}, {100, -100}, {3, -7}, {100, -7});
  Check(xnn_fn_multiply, {xnn_i8, 3e38F}, {100, -1, 0}, {100, 1, 6}, {127, -128, 0});
}

TEST_P(BinaryTest, HandlesSpecialValues) {
  for (xnn_type type : {xnn_f32, xnn_f16}) {
    Check(xnn_fn_minimum, {type}, {NAN, 1, -INFINITY}, {1, NAN, 2}, {NAN, NAN, -INFINITY});
    Check(xnn_fn_maximum, {type}, {NAN, 1, -INFINITY}, {1, NAN, 2}, {NAN, NAN, 2});
    Check(xnn_fn_divide, {type}, {0, -1, 1}, {0, 0, INFINITY}, {NAN, -INFINITY, 0});
    Check(xnn_fn_prelu, {type}, {NAN, 1, -1}, {1, NAN, NAN}, {NAN, 1, NAN});
    Check(xnn_fn_not_equal, {type}, {NAN, 0}, {NAN, -0.0}, {1, 0});
    Check(xnn_fn_greater_equal, {type}, {NAN, INFINITY}, {1, INFINITY}, {0, 1});
  }
  Check(xnn_fn_floor_divide, {xnn_f32}, {1, -1, 1}, {0.1, 0.1, 0}, {9, -10, INFINITY});
  Check(xnn_fn_floor_modulo, {xnn_f32}, {0x1p40, -1, 1}, {3, INFINITY, 0}, {1, INFINITY, NAN});
  Check(xnn_fn_power, {xnn_f32}, {3, 0, -2, 2, 2, 1, NAN, 81, -1}, {4, 0, 5, 1e30, -300, NAN, 0, 0.5, 0.5},
        {81, 1, -32, INFINITY, 0, 1, 1, 9, NAN});
  Check(xnn_fn_maximum, {xnn_u8}, {200, 3}, {100, 130}, {200, 130});
  Check(xnn_fn_minimum, {xnn_i8, 1, 5}, {-100, 3}, {100, -30}, {-100, -30});
  Check(xnn_fn_floor_divide, {xnn_i32}, {INT32_MIN, -5, INT32_MAX}, {-1, 0, INT32_MIN}, {INT32_MIN, 0, -1});
  Check(xnn_fn_floor_modulo, {xnn_i32}, {INT32_MIN, -5, INT32_MAX}, {-1, 0, INT32_MIN}, {0, 0, -1});
  Check(xnn_fn_add, {xnn_i32}, {INT32_MAX}, {1}, {INT32_MIN});
  Check(xnn_fn_divide, {xnn_i32}, {INT32_MIN, 5}, {-1, 0}, {INT32_MIN, 0});
  Check(xnn_fn_floor_modulo, {xnn_i64}, {-0x1p63, 5}, {-1, 0}, {0, 0});
  Check(xnn_fn_power, {xnn_i32}, {2, -1, 0}, {-1, -3, 0}, {0, -1, 1});
  Check(xnn_fn_add, {xnn_f32}, {}, {1}, {});
}

TEST_P(BinaryTest, ADenormalGivesTheSameBitsAnywhereInARow) {
  for (const xnn_binary_function function : {xnn_fn_add, xnn_fn_multiply, xnn_fn_prelu}) {
    const xnn_binary d = {.context = context, .function = function};
    ASSERT_OK(xnn_create_binary(&d, op.out()));
    Array a(xnn_f32, {75}), b(xnn_f32, {75});
    const Array y(xnn_f32, {75});
    a.Fill([] { return 1e-40; });
    b.Fill([&] { return function == xnn_fn_add ? 0 : 1; });
    ASSERT_TRUE(Runs(op, {&a, &b}, y));
    for (size_t i = 1; i < y.size(); i++) ASSERT_EQ(y[i], y[0]) << "function " << function << " at " << i;
  }
}

TEST_P(BinaryTest, Selects) {
  for (int round = 0; round < 40; round++) {
    const xnn_select d = {context, {random.Pick({xnn_f32, xnn_f16, xnn_i8, xnn_i64})}};
    ASSERT_OK(xnn_create_select(&d, op.out()));
    const Shape joint = JointShape();
    const std::vector<Shape> shapes = Operands(joint, 3);
    const Array condition = RandomArray(random, xnn_bool, shapes[0]),
                yes = RandomArray(random, d.format.type, shapes[1]);
    const Array no = RandomArray(random, d.format.type, shapes[2]), y = RandomOutput(random, d.format.type, joint);
    std::vector<double> expected;
    for (size_t i = 0; i < y.size(); i++) {
      const Array& chosen = condition[BroadcastIndex(shapes[0], joint, i)] != 0 ? yes : no;
      expected.push_back(chosen[BroadcastIndex(chosen.shape(), joint, i)]);
    }
    ASSERT_TRUE(Runs(op, {&condition, &yes, &no}, y, random.Size(1, 3)));
    ASSERT_TRUE(Matches(y, expected));
  }
}

INSTANTIATE_FOR_EACH_ISA(BinaryTest);

TEST(Binary, RefusesBadArguments) {
  Operator op;
  const auto create = [&](xnn_binary d) { return xnn_create_binary(&d, op.out()); };
  EXPECT_REFUSED(create({.function = static_cast<xnn_binary_function>(31)}), "function");
  EXPECT_REFUSED(create({.second = {xnn_u8, 1, 256}}), "second.zero_point");
  EXPECT_REFUSED(create({.second = {xnn_i32}}), "second.type");
  EXPECT_REFUSED(create({.function = xnn_fn_less}), "output.type");
  EXPECT_REFUSED(create({.output = {xnn_bool}, .function = xnn_fn_logical_or}), "input.type");
  ASSERT_OK(create({}));
  const Array a(xnn_f32, {2, 3}), b(xnn_f32, {2}), row(xnn_f32, {3});
  xnn_tensor inputs[] = {a.tensor(), b.tensor()}, output = a.tensor();
  EXPECT_REFUSED(xnn_setup(op, inputs, 2, &output), "inputs[1]");
  inputs[1] = row.tensor();
  output.data = row.data();
  EXPECT_REFUSED(xnn_setup(op, inputs, 2, &output), "in place");
}

}  // namespace
}  // namespace xnn_test
