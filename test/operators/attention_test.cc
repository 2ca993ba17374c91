#include <cfloat>
#include <cmath>
#include <optional>

#include "test/support/array.h"

namespace xnn_test {
namespace {

struct Sizes {
  size_t batch, key_heads, group, tokens, keys, channels;
};

class Problem {
 public:
  Problem(const xnn_attention& d, const Sizes& s, Random& random)
      : d(d),
        s(s),
        query(xnn_f32, ShapeOf(s.key_heads * s.group, s.tokens), random.Pick({0, 3})),
        key(xnn_f32, ShapeOf(s.key_heads, s.keys), random.Pick({0, 1})),
        value(xnn_f32, key.shape(), random.Pick({0, 2})),
        output(xnn_f32, query.shape(), random.Pick({0, 5})) {
    for (Array* array : {&query, &key, &value}) array->Fill([&] { return random.Real(-2, 2); });
  }

  // The index of the first channel.
  size_t Row(const Array& array, size_t batch, size_t head, size_t token) const {
    const Shape& shape = array.shape();
    const size_t outer = d.tokens_first ? token : head, inner = d.tokens_first ? head : token;
    return ((batch * shape[1] + outer) * shape[2] + inner) * s.channels;
  }

  ::testing::AssertionResult Run(size_t threads) const {
    Operator op;
    if (xnn_create_attention(&d, op.out()) != xnn_ok) return ::testing::AssertionFailure() << xnn_last_error();
    std::vector<const Array*> inputs = {&query, &key, &value};
    if (mask) inputs.push_back(&*mask);
    return Runs(op, inputs, output, threads);
  }

  ::testing::AssertionResult IsRight(size_t threads = 1) const {
    if (auto ran = Run(threads); !ran) return ran;
    std::vector<double> expected(output.size());
    const size_t heads = s.key_heads * s.group;
    for (size_t i = 0; i < s.batch * heads * s.tokens; i++) {
      Attend(i / s.tokens / heads, i / s.tokens % heads, i % s.tokens, expected);
    }
    return Matches(output, expected, [](size_t) { return 1e-5; });
  }

  const xnn_attention d;
  const Sizes s;
  Array query, key, value, output;
  std::optional<Array> mask;

 private:
  Shape ShapeOf(size_t heads, size_t tokens) const {
    return {s.batch, d.tokens_first ? tokens : heads, d.tokens_first ? heads : tokens, s.channels};
  }

  double MaskAt(const Shape& position) const {
    if (!mask) return 0;
    const Shape& shape = mask->shape();
    size_t index = 0;
    for (size_t i = 0; i < shape.size(); i++) index = index * shape[i] + position[4 - shape.size() + i] % shape[i];
    return (*mask)[index];
  }

  void Attend(size_t batch, size_t head, size_t token, std::vector<double>& expected) const {
    const size_t row = Row(query, batch, head, token);
    std::vector<double> weights(s.keys, -INFINITY);
    double maximum = -DBL_MAX, total = 0;
    for (size_t k = 0; k < s.keys; k++) {
      const double added = MaskAt({batch, head, token, k});
      if ((d.causal && k + s.tokens > token + s.keys) || added == -INFINITY) continue;
      double score = 0;
      for (size_t c = 0; c < s.channels; c++) score += query[row + c] * key[Row(key, batch, head / s.group, k) + c];
      score *= d.scale != 0 ? d.scale : 1 / std::sqrt(s.channels);
      weights[k] = (d.logit_cap != 0 ? d.logit_cap * std::tanh(score / d.logit_cap) : score) + added;
      maximum = std::fmax(maximum, weights[k]);
    }
    for (double& weight : weights) total += weight = weight == maximum ? 1 : std::exp(weight - maximum);
    for (size_t k = 0; k < s.keys; k++) {
      for (size_t c = 0; weights[k] != 0 && c < s.channels; c++) {
        expected[row + c] += weights[k] / total * value[Row(value, batch, head / s.group, k) + c];
      }
    }
  }
};

class Attention : public IsaTest {
 protected:
  // Stretches of keys that are open, biased or hidden, long enough to cover whole blocks.
  void AddMask(Problem& p) {
    Shape shape = {p.s.batch, p.s.key_heads * p.s.group, p.s.tokens, p.s.keys};
    for (size_t axis = 0; axis < 4; axis++) shape[axis] = random.OneIn(axis == 3 ? 8 : 2) ? 1 : shape[axis];
    shape.erase(shape.begin(), shape.begin() + random.Pick({0, 0, 1, 2, 3, 4}));
    p.mask.emplace(xnn_f32, shape, random.Pick({0, 1}));
    const size_t keys = shape.empty() ? 1 : shape.back(), edge = random.Size(0, keys);
    const double kinds[] = {0, 1, -INFINITY, -FLT_MAX};
    const double before = kinds[random.Size(0, 3)], after = kinds[random.Size(0, 3)];
    size_t index = 0;
    p.mask->Fill([&] {
      const double kind = index++ % keys < edge + random.Size(0, 3) ? before : after;
      return kind == 1 ? random.Real(-3, 3) : kind;
    });
  }
};

TEST_P(Attention, MatchesTheDefinition) {
  for (int round = 0; round < 80; round++) {
    SCOPED_TRACE(round);
    Sizes s = {random.Size(1, 2), random.Size(1, 2),   random.Size(1, 3),
               random.Size(0, 5), random.Size(0, 220), random.Size(1, 24)};
    if (round % 8 == 0) s = {1, 1, s.group, random.Size(6, 70), s.keys, random.Size(1, 5)};
    if (round % 8 == 1) s = {1, 1, random.Size(1, 8), 1, s.keys, random.Size(60, 120)};
    if (round % 8 == 2) s = {1, 1, 1, random.Size(6, 70), random.Size(1, 9), random.Size(1, 40)};
    if (round % 16 == 3) s = {1, 2, 1, random.Size(30, 130), random.Size(90, 110), random.Size(5, 13)};
    Problem p(
        {context, random.Pick({0.0F, 0.2F, -0.1F}), random.Pick({0.0F, 0.0F, 2.5F}), random.OneIn(2), random.OneIn(2)},
        s, random);
    if (!random.OneIn(3)) AddMask(p);
    ASSERT_TRUE(p.IsRight());
    const std::vector<uint8_t> alone = p.output.Bytes();
    ASSERT_TRUE(p.Run(random.Size(2, 3)));
    ASSERT_EQ(p.output.Bytes(), alone);
  }
}

TEST_P(Attention, FollowsScoresThatKeepRising) {
  for (const double rise : {0.125, 2.0, -2.0}) {
    Problem p({context, 1}, {1, 1, 1, 20, 300, 1}, random);
    size_t index = 0;
    p.query.Fill([&] { return random.Int(-1, 1); });
    p.key.Fill([&] { return rise * static_cast<double>(index++); });
    ASSERT_TRUE(p.IsRight());
  }
}

TEST_P(Attention, TakesScoresFarFromZero) {
  for (const double score : {-200.0, -20.0, -9.0, 15.0, 200.0}) {
    Problem p({context, 1}, {1, 1, 1, 70, 101, 1}, random);
    p.query.Fill([] { return 1; });
    p.key.Fill([&] { return score + random.Int(-8, 8) / 4.0; });
    ASSERT_TRUE(p.IsRight());
  }
}

TEST_P(Attention, NoticesOneOddEntryAmongEqualRowsOfAMask) {
  for (const size_t odd : {0, 100, 101, 30 * 101 - 1, 30 * 101}) {
    Problem p({context}, {1, 1, 1, 30, 101, 2}, random);
    p.mask.emplace(xnn_f32, Shape{p.s.tokens, p.s.keys});
    for (size_t i = 0; i < p.mask->size(); i++) p.mask->Set(i, i == odd ? 2 : i % p.s.keys < 90 ? 0 : -FLT_MAX);
    ASSERT_TRUE(p.IsRight());
  }
}

TEST_P(Attention, GivesTheSameBitsInAnyBatch) {
  for (const size_t tokens : {1, 19}) {
    Problem both({context}, {2, 1, 2, tokens, 100, 20}, random), first({context}, {1, 1, 2, tokens, 100, 20}, random);
    for (const auto array : {&Problem::query, &Problem::key, &Problem::value}) {
      size_t index = 0;
      (first.*array).Fill([&] { return (both.*array)[index++]; });
    }
    ASSERT_TRUE(both.Run(2));
    ASSERT_TRUE(first.Run(1));
    for (size_t i = 0; i < first.output.size(); i++) ASSERT_EQ(first.output[i], both.output[i]);
  }
}

TEST_P(Attention, NanAndInfinityReachOnlyWhatDependsOnThem) {
  for (int round = 0; round < 40; round++) {
    SCOPED_TRACE(round);
    Problem p({context, 0, 0, round % 2 == 0}, {1, 1, 1, random.Pick<size_t>({2, 20}), 24, 3}, random);
    p.mask.emplace(xnn_f32, Shape{p.s.tokens, p.s.keys});
    p.mask->Fill([&] { return random.OneIn(2) ? -INFINITY : 0; });
    Array& spoilt = *random.Pick({&p.query, &p.key, &p.value, &*p.mask});
    spoilt.Set(random.Size(0, spoilt.size() - 1), random.Pick({NAN, INFINITY, -INFINITY}));
    ASSERT_TRUE(p.IsRight());
  }
}

INSTANTIATE_FOR_EACH_ISA(Attention);

TEST(AttentionMemory, DoesNotGrowWithTheSequence) {
  Operator op;
  const xnn_attention d = {};
  ASSERT_OK(xnn_create_attention(&d, op.out()));
  std::vector<size_t> bytes;
  for (const size_t tokens : {100, 1000000}) {
    float data[2];
    const xnn_tensor input = {data, 4, {1, 2, tokens, 64}}, inputs[] = {input, input, input};
    const xnn_tensor output = {data + 1, 4, {1, 2, tokens, 64}};
    ASSERT_OK(xnn_setup(op, inputs, 3, &output));
    bytes.push_back(xnn_bytes(op));
  }
  EXPECT_EQ(bytes[0], bytes[1]);
}

TEST(AttentionErrors, NameTheField) {
  Operator op;
  xnn_attention d = {.scale = NAN};
  EXPECT_REFUSED(xnn_create_attention(&d, op.out()), "scale");
  d = {.logit_cap = -1};
  EXPECT_REFUSED(xnn_create_attention(&d, op.out()), "logit_cap");
  d = {};
  ASSERT_OK(xnn_create_attention(&d, op.out()));
  const auto infer = [&](std::vector<xnn_tensor> inputs) {
    xnn_tensor output;
    return xnn_output_shape(op, inputs.data(), inputs.size(), &output);
  };
  const xnn_tensor query = {nullptr, 4, {1, 4, 5, 8}}, key = {nullptr, 4, {1, 2, 7, 8}};
  const xnn_tensor three_heads = {nullptr, 4, {1, 3, 7, 8}}, narrow = {nullptr, 4, {1, 2, 7, 4}};
  EXPECT_REFUSED(infer({query, key, {nullptr, 3, {2, 7, 8}}}), "rank of the value");
  EXPECT_REFUSED(infer({query, key, narrow}), "the value");
  EXPECT_REFUSED(infer({query, narrow, narrow}), "channels");
  EXPECT_REFUSED(infer({query, three_heads, three_heads}), "key heads");
  EXPECT_REFUSED(infer({query, key, key, {nullptr, 2, {7, 5}}}), "mask");
}

}  // namespace
}  // namespace xnn_test
