#include <algorithm>
#include <array>
#include <cmath>

#include "test/support/array.h"

namespace xnn_test {
namespace {

using Box = std::array<double, 7>;

double Overlap(const Box& a, const Box& b) {
  const auto area = [](const Box& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const double height = std::min(a[2], b[2]) - std::max(a[0], b[0]),
               width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  return height > 0 && width > 0 ? height * width / (area(a) + area(b) - height * width) : 0;
}

std::vector<Box> Suppressed(std::vector<Box> boxes, const xnn_detection& d) {
  const auto drop_if = [&](const auto& test) {
    boxes.erase(std::remove_if(boxes.begin(), boxes.end(), test), boxes.end());
  };
  drop_if([&](const Box& box) { return !(box[5] >= d.min_score); });
  std::vector<Box> kept;
  while (!boxes.empty()) {
    const auto best =
        std::max_element(boxes.begin(), boxes.end(), [](const Box& a, const Box& b) { return a[5] < b[5]; });
    kept.push_back(*best);
    boxes.erase(best);
    drop_if([&](const Box& box) { return Overlap(box, kept.back()) > d.max_overlap; });
  }
  kept.resize(d.max_boxes);
  return kept;
}

TEST(Detection, KeepsTheBestOfBoxesThatOverlap) {
  Random random;
  for (int round = 0; round < 60; round++) {
    const size_t batch = random.Size(1, 3), count = random.Size(0, 90), values = random.Size(4, 6);
    const size_t gap = random.Pick({0, 2});
    const xnn_detection d = {
        nullptr, random.Size(1, 40), random.Pick({-9.0F, 0.0F, 2.0F}), random.Real(0, 1), {4, 0, 2, 3}};
    Array encodings(xnn_f32, {batch, count, values}, gap), anchors(xnn_f32, {count, 4}, gap);
    Array scores(xnn_f32, {batch, count}, gap), labels(xnn_f32, {batch, count}, gap);
    encodings.Fill([&] { return random.Real(-1, 1); });
    anchors.Fill([&] { return random.OneIn(30) ? 0 : random.Real(0.2F, 1); });
    scores.Fill([&] { return random.OneIn(9) ? random.Pick({NAN, -0.0F, INFINITY}) : random.Int(-5, 5) * 0.5F; });
    labels.Fill([&] { return random.Int(0, 99); });

    std::vector<double> expected;
    for (size_t image = 0; image < batch; image++) {
      std::vector<Box> boxes;
      for (size_t a = 0, i = image * count; a < count; a++, i++) {
        const double y = anchors[4 * a] + encodings[i * values] / 4 * anchors[4 * a + 2];
        const double x = anchors[4 * a + 1] + encodings[i * values + 1] * anchors[4 * a + 3];
        const double height = anchors[4 * a + 2] * std::exp(encodings[i * values + 2] / 2);
        const double width = anchors[4 * a + 3] * std::exp(encodings[i * values + 3] / 3);
        boxes.push_back({y - height / 2, x - width / 2, y + height / 2, x + width / 2, labels[i], scores[i], 1});
      }
      for (const Box& box : Suppressed(boxes, d)) expected.insert(expected.end(), box.begin(), box.end());
    }
    Operator op;
    ASSERT_OK(xnn_create_detection(&d, op.out()));
    const Array output(xnn_f32, {batch, d.max_boxes, 7}, gap);
    ASSERT_TRUE(Runs(op, {&encodings, &scores, &labels, &anchors}, output, random.Size(1, 3)));
    ASSERT_TRUE(Matches(output, expected, [](size_t) { return 1e-6; }));
  }
}

TEST(Detection, NamesWhatItRefuses) {
  Operator op;
  const auto attempt = [&](xnn_detection d) { return xnn_create_detection(&d, op.out()); };
  EXPECT_REFUSED(attempt({.max_boxes = SIZE_MAX}), "max_boxes");
  EXPECT_REFUSED(attempt({.min_score = NAN}), "min_score");
  EXPECT_REFUSED(attempt({.max_overlap = 2}), "max_overlap");
  EXPECT_REFUSED(attempt({.scales = {1, INFINITY}}), "scales[1]");
  ASSERT_OK(attempt({.max_boxes = 3}));
  xnn_tensor inputs[] = {{nullptr, 3, {1, 9, 4}}, {nullptr, 2, {1, 9}}, {nullptr, 2, {1, 9}}, {nullptr, 2, {8, 4}}},
             output;
  EXPECT_REFUSED(xnn_output_shape(op, inputs, 4, &output), "inputs[3]");
  inputs[0].shape[2] = 3;
  EXPECT_REFUSED(xnn_output_shape(op, inputs, 4, &output), "inputs[0]");
}

}  // namespace
}  // namespace xnn_test
