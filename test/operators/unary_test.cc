#include <cstring>

#include "test/operators/elementwise.h"
#include "test/support/float_functions.h"

extern "C" {
#include "src/operators/operator.h"
#include "src/params/map.h"
}

namespace xnn_test {
namespace {

class UnaryTest : public IsaTest {
 protected:
  Shape RandomShape() { return {random.Size(1, 5), random.OneIn(8) ? random.Size(1000, 1100) : random.Size(1, 140)}; }

  void Check(xnn_unary d, const std::vector<double>& input, const std::vector<double>& expected) {
    d.context = context;
    ASSERT_OK(xnn_create_unary(&d, op.out()));
    const Array x = ArrayOf(d.input.type, input), y(d.output.type, x.shape());
    ASSERT_TRUE(Runs(op, {&x}, y));
    EXPECT_TRUE(Matches(y, expected));
  }

  Operator op;
};

// A sample of what bench/ulp sweeps.
TEST_P(UnaryTest, KeepsItsErrorBounds) {
  std::vector<double> values;
  for (float x : {0.0F, 1e-40F, FLT_MIN, 0.5F, 1.0F, 1.5F, 2.5F, 3.0F, 87.3F, 88.72F, 88.73F, 104.0F, 0x1p23F, 3e9F,
                  FLT_MAX, INFINITY, NAN, static_cast<float>(M_PI), static_cast<float>(M_PI / 2)}) {
    values.insert(values.end(), {x, -x});
  }
  for (int i = 0; i < 600; i++) {
    values.insert(values.end(), {std::ldexp(random.Real(-1, 1), random.Int(-126, 128)),
                                 std::ldexp(random.Real(-1, 1), random.Int(-4, 20)), random.Real(-10, 10)});
  }
  const Array x = ArrayOf(xnn_f32, values), y(xnn_f32, x.shape());
  for (const FloatFunction& f : kFloatFunctions) {
    const xnn_unary d = f.Descriptor(context);
    ASSERT_OK(xnn_create_unary(&d, op.out()));
    ASSERT_TRUE(Runs(op, {&x}, y));
    for (size_t i = 0; i < x.size(); i++) {
      ASSERT_LE(UlpErrorAt(f, x[i], y[i]), f.bound) << f.name << " of " << x[i] << " is " << y[i];
    }
  }
}

TEST_P(UnaryTest, RoundsSquareRootsExactly) {
  const Array x(xnn_f32, {8192}), y(xnn_f32, x.shape());
  std::vector<double> expected;
  for (size_t i = 0; i < x.size(); i++) {
    // The root of a product of neighbours is almost a tie.
    const float root = random.Real(1, 2), hard = root * std::nextafter(root, 2.0F);
    const float value = std::ldexp(i % 2 ? hard : random.Real(1, 4), static_cast<int>(i / 64 * 250 / 128) - 125);
    *static_cast<float*>(x.At(i)) = value;
    expected.push_back(std::sqrt(value));
  }
  const xnn_unary d = {.context = context, .function = xnn_fn_sqrt};
  ASSERT_OK(xnn_create_unary(&d, op.out()));
  ASSERT_TRUE(Runs(op, {&x}, y));
  EXPECT_TRUE(Matches(y, expected, [](size_t) { return 0; }));
}

TEST_P(UnaryTest, StaysWithinOneUnitOfF16) {
  const Array x(xnn_f16, {2048}), y(xnn_f16, x.shape());
  // The multiples of 64 include the zeros, the infinities and NaNs.
  for (size_t i = 0; i < x.size(); i++) *static_cast<uint16_t*>(x.At(i)) = i / 2 * 64 + i % 2 * random.Size(1, 63);
  for (const FloatFunction& f : kFloatFunctions) {
    xnn_unary d = f.Descriptor(context);
    d.input = d.output = {xnn_f16};
    ASSERT_OK(xnn_create_unary(&d, op.out()));
    ASSERT_TRUE(Runs(op, {&x}, y));
    std::vector<double> expected;
    for (size_t i = 0; i < x.size(); i++) {
      const double exact = f.reference(x[i]);
      expected.push_back(std::isinf(Rounded(xnn_f16, exact)) ? exact * INFINITY : exact);
    }
    EXPECT_TRUE(Matches(y, expected, [&](size_t i) {
      return std::ldexp(1.0, std::ilogb(std::max(std::abs(expected[i]), 0x1p-14)) - 10);
    })) << f.name;
  }
}

TEST_P(UnaryTest, TakesEveryFloatTypeWithStridesAndClamps) {
  for (const FloatFunction& f : kFloatFunctions) {
    for (xnn_type type : {xnn_f32, xnn_f16, xnn_bf16}) {
      xnn_unary d = f.Descriptor(context);
      d.input.type = type;
      d.output.type = random.OneIn(4) ? random.Pick({xnn_f32, xnn_f16, xnn_bf16}) : type;
      if (random.OneIn(3)) d.activation = xnn_clamp(-0.5F, 2);
      ASSERT_OK(xnn_create_unary(&d, op.out()));
      const Array x = RandomArray(random, type, RandomShape()), y = RandomOutput(random, d.output.type, x.shape());
      std::vector<double> expected;
      for (size_t i = 0; i < x.size(); i++) expected.push_back(Clamped(d.activation, f.reference(x[i])));
      const Array& output = d.output.type == type && random.OneIn(3) ? x : y;
      ASSERT_TRUE(Runs(op, {&x}, output, random.Size(1, 3)));
      ASSERT_TRUE(Matches(output, expected, [&](size_t i) {
        return std::abs(expected[i]) * (Epsilon(d.output.type) + (d.output.type == xnn_f16 ? 2e-4 : 5e-7)) + 2e-7;
      })) << f.name;
    }
  }
}

TEST_P(UnaryTest, RoundsEightBitFunctionsToNearest) {
  for (const FloatFunction& f : kFloatFunctions) {
    xnn_unary d = f.Descriptor(context);
    d.input = RandomByteFormat(random, random.Real(0.01F, 0.1F));
    const bool only_clamps = f.function == xnn_fn_relu;
    d.output = only_clamps ? d.input : RandomByteFormat(random, random.Real(0.005F, 0.1F));
    if (random.OneIn(3)) d.activation = xnn_clamp(-0.5F, 2);
    ASSERT_OK(xnn_create_unary(&d, op.out()));
    const Array x = RandomArray(random, d.input.type, {3, random.Size(200, 400)});
    const Array y = RandomOutput(random, d.output.type, x.shape());
    std::vector<double> expected;
    for (size_t i = 0; i < x.size(); i++) {
      expected.push_back(Stored(d.output, Clamped(d.activation, f.reference(Real(d.input, x[i])))));
    }
    ASSERT_TRUE(Runs(op, {&x}, y, random.Size(1, 3)));
    ASSERT_TRUE(Matches(y, expected, [](size_t) { return 0.5001; })) << f.name;
    if (only_clamps) {
      EXPECT_STREQ(xnn_kernel_name(op), "byte_clamp");
    }
  }
}

// Some instruction sets compute these tables rather than look them up.
TEST_P(UnaryTest, GivesEveryByteOfStraightAndBentLines) {
  const int rounds = 400;
  int ramps = 0;
  for (int round = 0; round < rounds; round++) {
    // Powers of two make ties.
    const auto scale = [&] { return std::exp2(random.OneIn(4) ? random.Int(-8, -1) : random.Real(-8, -1)); };
    xnn_unary d = {context, RandomByteFormat(random, scale()), RandomByteFormat(random, scale()), xnn_fn_leaky_relu};
    d.alpha = random.Pick<float>({1, 1, 0, -1, 0.2F, random.Real(-2, 2)});
    if (random.OneIn(3)) d.activation = xnn_clamp(-3 * d.output.scale, 90 * d.output.scale);
    ASSERT_OK(xnn_create_unary(&d, op.out()));
    Array x(d.input.type, {random.Size(256, 330)}), y(d.output.type, x.shape());
    std::vector<double> expected;
    for (size_t i = 0; i < x.size(); i++) {
      x.Set(i, Lowest(x.type()) + i % 256);
      const double real = Real(d.input, x[i]), bent = Clamped(d.activation, real < 0 ? d.alpha * real : real);
      expected.push_back(std::rint(Stored(d.output, std::rint(bent / d.output.scale) * d.output.scale)));
    }
    ASSERT_TRUE(Runs(op, {&x}, y));
    ASSERT_TRUE(Matches(y, expected, [](size_t) { return 0; })) << xnn_kernel_name(op);
    ramps += std::strcmp(xnn_kernel_name(op), "byte_ramp") == 0;
  }
  const xnn_operator* last = op;
  EXPECT_EQ(ramps > rounds * 3 / 4, last->kernels->lookup->ramp != nullptr) << ramps;
}

TEST_P(UnaryTest, ConvertsBetweenAllFormats) {
  const xnn_format formats[] = {
      {xnn_f32}, {xnn_f16},  {xnn_bf16},          {xnn_i8},         {xnn_u8},          {xnn_i16},          {xnn_i32},
      {xnn_i64}, {xnn_bool}, {xnn_i8, 0.25F, -7}, {xnn_u8, 2, 130}, {xnn_i16, 0.125F}, {xnn_i32, 0.5F, 10}};
  for (const xnn_format& from : formats) {
    for (const xnn_format& to : formats) {
      const xnn_unary d = {.context = context, .input = from, .output = to};
      ASSERT_OK(xnn_create_unary(&d, op.out()));
      const Array x = RandomArray(random, from.type, RandomShape(), 300), y = RandomOutput(random, to.type, x.shape());
      std::vector<double> expected;
      for (size_t i = 0; i < x.size(); i++) {
        const double real = Real(from, x[i]);
        const double rounded = to.scale != 0 ? std::rint(real / to.scale) * to.scale : real;
        expected.push_back(to.type == xnn_bool ? real != 0 : Rounded(to.type, Stored(to, rounded)));
      }
      ASSERT_TRUE(Runs(op, {&x}, y, random.Size(1, 3)));
      ASSERT_TRUE(Matches(y, expected)) << "from " << &from - formats << " to " << &to - formats;
    }
  }
}

TEST_P(UnaryTest, Saturates) {
  const std::vector<double> extremes = {NAN, INFINITY, -INFINITY, 3e9, -1e30};
  Check({.output = {xnn_i8, 0.1F, 5}}, extremes, {5, 127, -128, 127, -128});
  Check({.output = {xnn_u8}}, extremes, {0, 255, 0, 255, 0});
  Check({.output = {xnn_i16}}, extremes, {0, 32767, -32768, 32767, -32768});
  Check({.output = {xnn_i32}}, extremes, {0, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN});
  Check({.output = {xnn_i64}}, extremes, {0, 0x1p63, -0x1p63, 3e9, -0x1p63});
  Check({.output = {xnn_bool}}, extremes, {1, 1, 1, 1, 1});
  Check({.output = {xnn_f16}}, extremes, {NAN, INFINITY, -INFINITY, INFINITY, -INFINITY});
  Check({.input = {xnn_i64}, .output = {xnn_i32}}, {1e12, -1e12, 16777217}, {INT32_MAX, INT32_MIN, 16777217});
  Check({.output = {xnn_i8, 0x1p127F}}, {0x1p127, 0x1p125, -0x1.8p127}, {1, 0, -2});
  Check({.output = {xnn_i8, 0x1p-130F}}, {0x1p-125, 0, -1}, {32, 0, -128});
}

TEST_P(UnaryTest, QuantizesOneExtremeAmongOrdinaryValues) {
  const std::pair<double, double> cases[] = {{NAN, 5}, {INFINITY, 127}, {3e9, 127}, {32767, 127}, {-32768, -128}};
  for (const auto& [extreme, byte] : cases) {
    for (size_t at = 0; at < 67; at += 3) {
      std::vector<double> x(67, 2.5), expected(67, 7);
      x[at] = extreme;
      expected[at] = byte;
      Check({.output = {xnn_i8, 1, 5}}, x, expected);
    }
  }
}

TEST_P(UnaryTest, ComputesOtherTypesAndParameters) {
  for (xnn_type type : {xnn_i32, xnn_i64}) {
    const std::vector<double> x = {-16777217, -3, 0, 7};
    Check({.input = {type}, .output = {type}, .function = xnn_fn_abs}, x, {16777217, 3, 0, 7});
    Check({.input = {type}, .output = {type}, .function = xnn_fn_negate}, x, {16777217, 3, 0, -7});
    Check({.input = {type}, .output = {type}, .function = xnn_fn_sign}, x, {-1, -1, 0, 1});
    Check({.input = {type}, .output = {type}, .function = xnn_fn_relu, .activation = xnn_clamp(-9, 6)}, x,
          {0, 0, 0, 6});
    Check({.input = {type}, .output = {type}, .function = xnn_fn_square}, {-40001, 3}, {1600080001, 9});
  }
  Check({.input = {xnn_bool}, .output = {xnn_bool}, .function = xnn_fn_logical_not}, {0, 1}, {1, 0});
  Check({.function = xnn_fn_elu, .alpha = 2, .beta = 3, .prescale = 100}, {-1, 2}, {-2, 6});
  Check({.function = xnn_fn_elu, .alpha = 2}, {-100, 2}, {-2, 2});
  Check({.function = xnn_fn_elu, .beta = 3}, {-100, 2}, {-1, 6});
  Check({.input = {xnn_f16}, .output = {xnn_f16}, .function = xnn_fn_elu, .prescale = 100}, {-1, 2}, {-1, 2});
  Check({.function = xnn_fn_sigmoid}, {}, {});
}

TEST_P(UnaryTest, TakesComplexMagnitudesOverTheWholeRange) {
  const xnn_unary d = {.context = context, .input = {xnn_c64}, .function = xnn_fn_abs};
  ASSERT_OK(xnn_create_unary(&d, op.out()));
  const Array x(xnn_c64, {3, 57}, 1), y(xnn_f32, x.shape());
  std::vector<double> expected;
  for (size_t i = 0; i < x.size(); i++) {
    const float scale = std::ldexp(1.0F, random.Int(-100, 126));
    const float parts[2] = {random.Real(-1, 1) * scale, random.Real(-1, 1) * scale};
    std::memcpy(x.At(i), parts, sizeof parts);
    expected.push_back(std::hypot<double, double>(parts[0], parts[1]));
  }
  ASSERT_TRUE(Runs(op, {&x}, y));
  EXPECT_TRUE(Matches(y, expected, [&](size_t i) { return expected[i] * 2e-7; }));
}

TEST_P(UnaryTest, FoldsWhatFollowsAByteIntoOneTable) {
  const xnn_unary cast = {.context = context, .input = {xnn_u8}};
  const xnn_unary quantize = {.context = context, .output = {xnn_i8, 2, 1}};
  const xnn_binary subtract = {.context = context, .function = xnn_fn_subtract};
  float hundred = 100;
  const xnn_tensor constant = {.data = &hundred}, variable = {};
  xnn_fusion binary = {
      .kind = xnn_fusion::xnn_fuse_binary, .binary = &subtract, .operand = &variable, .operand_first = true};
  const xnn_fusion unary = {.kind = xnn_fusion::xnn_fuse_unary, .unary = &quantize};
  const Array x = ArrayOf(xnn_u8, {0, 10, 20, 30, 254}), floats(xnn_f32, {5}), bytes(xnn_i8, {1, 5});
  ASSERT_OK(xnn_create_unary(&cast, op.out()));
  EXPECT_FALSE(xnn_class_of(xnn_kind_unary)->fuse(op, &binary));
  binary.operand = &constant;
  ASSERT_TRUE(xnn_class_of(xnn_kind_unary)->fuse(op, &binary));
  ASSERT_TRUE(Runs(op, {&x}, floats));
  EXPECT_TRUE(Matches(floats, {100, 90, 80, 70, -154}));
  ASSERT_TRUE(xnn_class_of(xnn_kind_unary)->fuse(op, &unary));
  Array row(xnn_u8, {1, 5});  // A new shape, for a new plan.
  std::memcpy(row.data(), x.data(), x.size());
  ASSERT_TRUE(Runs(op, {&row}, bytes));
  EXPECT_TRUE(Matches(bytes, {51, 46, 41, 36, -76}));
  xnn_class_of(xnn_kind_unary)->unfuse(op);
  ASSERT_TRUE(Runs(op, {&x}, floats));
  EXPECT_TRUE(Matches(floats, {0, 10, 20, 30, 254}));
}

TEST_P(UnaryTest, LooksUpFloatsInRowsOfEveryLength) {
  const xnn_unary cast = {.context = context, .input = {xnn_u8}},
                  negate = {.context = context, .function = xnn_fn_negate};
  const xnn_fusion fusion = {.kind = xnn_fusion::xnn_fuse_unary, .unary = &negate};
  ASSERT_OK(xnn_create_unary(&cast, op.out()));
  ASSERT_TRUE(xnn_class_of(xnn_kind_unary)->fuse(op, &fusion));
  for (size_t length = 1; length <= 35; length++) {
    const Array x = RandomArray(random, xnn_u8, {2, length}), y(xnn_f32, x.shape(), 1);
    std::vector<double> expected;
    for (size_t i = 0; i < x.size(); i++) expected.push_back(-x[i]);
    ASSERT_TRUE(Runs(op, {&x}, y));
    ASSERT_TRUE(Matches(y, expected));
  }
}

INSTANTIATE_FOR_EACH_ISA(UnaryTest);

TEST(Unary, RefusesBadDescriptors) {
  Operator op;
  const auto create = [&](xnn_unary d) { return xnn_create_unary(&d, op.out()); };
  EXPECT_REFUSED(create({.function = static_cast<xnn_unary_function>(31)}), "function");
  EXPECT_REFUSED(create({.input = {xnn_i8, -1}}), "input.scale");
  EXPECT_REFUSED(create({.output = {xnn_f32, 1}}), "output.scale");
  EXPECT_REFUSED(create({.input = {xnn_c64}}), "input.type");
  EXPECT_REFUSED(create({.output = {xnn_i8, 1}, .function = xnn_fn_exp}), "output.type");
  EXPECT_REFUSED(create({.function = xnn_fn_logical_not}), "input.type");
  EXPECT_REFUSED(create({.function = xnn_fn_elu, .prescale = -1}), "prescale");
  EXPECT_REFUSED(create({.alpha = NAN}), "alpha");
  EXPECT_REFUSED(create({.activation = xnn_clamp(1, 0)}), "activation");
}

}  // namespace
}  // namespace xnn_test
