// Each operator that only moves elements, against the definition of where an output element comes from.
#include <cstring>
#include <numeric>

#include "test/support/array.h"

extern "C" {
#include "src/operators/operator.h"
}

namespace xnn_test {
namespace {

constexpr int kTrials = 60;
constexpr size_t kFill = SIZE_MAX;

struct Origin {
  size_t input;  // Or kFill.
  Shape at;
};

size_t Flatten(const Shape& shape, const Shape& at) {
  size_t index = 0;
  for (size_t axis = 0; axis < shape.size(); axis++) index = index * shape[axis] + at[axis];
  return index;
}

Array Integers(const std::vector<int>& values) {
  Array array(xnn_i32, {values.size()});
  for (size_t i = 0; i < values.size(); i++) array.Set(i, values[i]);
  return array;
}

class MovementTest : public IsaTest {
 protected:
  void Next() {
    type = random.Pick({xnn_u8, xnn_f16, xnn_f32, xnn_i64});
    inputs.clear();
  }

  // Of at most `limit` elements; now and then empty.
  Shape AnyShape(size_t rank, size_t limit = 2000) {
    Shape shape(rank);
    for (size_t& size : shape) {
      size = random.OneIn(40) ? 0 : random.Size(1, std::min(limit, random.Pick<size_t>({1, 3, 9, 40, 300})));
      limit /= std::max<size_t>(size, 1);
    }
    for (size_t i = 1; i < rank; i++) std::swap(shape[i], shape[random.Size(0, i)]);
    return shape;
  }

  size_t Gap() { return gaps && random.OneIn(3) ? random.Size(1, 3) : 0; }

  void AddInput(const Shape& shape) {
    inputs.emplace_back(type, shape, Gap()).Fill([&] { return random.Int(0, 255); });
  }

  // Also holds the operator's view and its bands to the same definition.
  void Check(const Shape& shape, const std::function<Origin(Shape)>& origin_of, double fill = 0) {
    const Array output(type, shape, Gap());
    std::vector<const Array*> arrays;
    std::vector<xnn_tensor> tensors;
    for (const Array& input : inputs) arrays.push_back(&input), tensors.push_back(input.tensor());
    ASSERT_TRUE(Runs(op, arrays, output, random.Size(1, 3)));

    const xnn_operator* inner = op;
    xnn_tensor view = output.tensor();
    size_t offset = 0;
    viewed = inner->type->view != nullptr && inner->type->view(op, tensors.data(), tensors.size(), &view, &offset);
    std::vector<double> expected(output.size(), fill);
    Shape at(shape.size());
    for (size_t i = 0; i < output.size(); i++) {
      const Origin origin = origin_of(at);
      for (size_t axis = at.size(); axis-- > 0 && ++at[axis] == shape[axis];) at[axis] = 0;
      if (origin.input == kFill) continue;
      const Array& input = inputs[origin.input];
      const size_t index = Flatten(input.shape(), origin.at), channels = xnn_channels(&view);
      expected[i] = input[index];
      const size_t place = offset + i / channels * xnn_row_stride(&view) + i % channels;
      ASSERT_TRUE(!viewed || xnn_at(inputs[0].data(), place * xnn_type_size(type)) == input.At(index)) << i;
      if (inner->plan.reads != nullptr && i % 7 == 0) {
        const size_t row = i / (output.size() / inner->plan.phases[0].rows);
        const xnn_range read = inner->plan.reads(op, origin.input, {row - std::min(row, i % 3), row + 1});
        ASSERT_TRUE(read.begin <= index && index < read.end && read.end <= input.size()) << i;
      }
    }
    ASSERT_TRUE(Matches(output, expected)) << "of " << xnn_type_name(type) << " by " << xnn_kernel_name(op);
  }

  void CheckTranspose(const Shape& shape, const Shape& permutation) {
    AddInput(shape);
    xnn_transpose d = {context, {type}, shape.size()};
    Shape result(d.rank);
    for (size_t i = 0; i < d.rank; i++) result[i] = shape[d.permutation[i] = permutation[i]];
    ASSERT_OK(xnn_create_transpose(&d, op.out()));
    Check(result, [&](const Shape& at) {
      Shape from(d.rank);
      for (size_t i = 0; i < d.rank; i++) from[permutation[i]] = at[i];
      return Origin{0, from};
    });
  }

  void CheckConcatenate(const Shape& shape, size_t axis, const Shape& sizes, bool new_axis) {
    Shape part = shape, whole = shape;
    if (new_axis) part.erase(part.begin() + axis);
    for (size_t size : sizes) {
      if (!new_axis) part[axis] = size;
      AddInput(part);
    }
    whole[axis] = std::accumulate(sizes.begin(), sizes.end(), size_t{0});
    const xnn_concatenate d = {context, {type}, static_cast<int>(axis - random.Size(0, 1) * shape.size()), new_axis};
    ASSERT_OK(xnn_create_concatenate(&d, op.out()));
    Check(whole, [&](Shape at) {
      size_t input = 0;
      for (; at[axis] >= sizes[input]; input++) at[axis] -= sizes[input];
      if (new_axis) at.erase(at.begin() + axis);
      return Origin{input, at};
    });
  }

  xnn_result Infer() {
    std::vector<xnn_tensor> tensors;
    for (const Array& input : inputs) tensors.push_back(input.tensor());
    xnn_tensor output;
    return xnn_output_shape(op, tensors.data(), tensors.size(), &output);
  }

  xnn_type type = xnn_f32;
  std::vector<Array> inputs;
  Operator op;
  bool gaps = true, viewed = false;
};

#define FOR_EACH_TRIAL for (int trial = 0; Next(), trial < kTrials && !HasFailure(); trial++)

TEST_P(MovementTest, Reshape) {
  FOR_EACH_TRIAL {
    const Shape from = AnyShape(random.Size(0, 4));
    const Shape to(from.rbegin(), from.rend());
    AddInput(from);
    xnn_reshape d = {context, {type}, xnn_reshape_to, to.size()};
    std::copy(to.begin(), to.end(), d.values);
    if (!to.empty() && inputs[0].size() != 0) d.values[random.Size(0, to.size() - 1)] = -1;
    if (random.OneIn(2)) inputs.push_back(Integers({d.values, d.values + d.count})), d.count = 0;
    ASSERT_OK(xnn_create_reshape(&d, op.out()));
    Check(to, [&](const Shape& at) {
      Shape origin(from.size());
      if (!origin.empty()) origin.back() = Flatten(to, at);
      return Origin{0, origin};
    });
  }
}

TEST_P(MovementTest, ExpandAndSqueeze) {
  AddInput({1, 3, 1, 2});
  const std::pair<xnn_reshape, Shape> cases[] = {{{context, {}, xnn_reshape_expand, 2, {0, -2}}, {1, 1, 3, 1, 1, 2}},
                                                 {{context, {}, xnn_reshape_squeeze, 1, {-2}}, {1, 3, 2}},
                                                 {{context, {}, xnn_reshape_squeeze}, {3, 2}}};
  for (const auto& item : cases) {
    ASSERT_OK(xnn_create_reshape(&item.first, op.out()));
    Check(item.second, [&](const Shape& at) { return Origin{0, {0, 0, 0, Flatten(item.second, at)}}; });
    EXPECT_TRUE(viewed);
  }
}

TEST_P(MovementTest, Transpose) {
  FOR_EACH_TRIAL {
    Shape permutation(random.Size(0, 6));
    std::iota(permutation.begin(), permutation.end(), 0);
    for (size_t i = 1; i < permutation.size(); i++) std::swap(permutation[i], permutation[random.Size(0, i)]);
    CheckTranspose(AnyShape(permutation.size()), permutation);
  }
  Next();
  gaps = false;
  CheckTranspose({1, 1, 9}, {0, 2, 1});
  EXPECT_TRUE(viewed);
}

TEST_P(MovementTest, TransposesMatricesOfEachKind) {
  for (xnn_type each : {xnn_u8, xnn_f16, xnn_f32, xnn_i64}) {
    for (size_t side : {2, 3, 4, 7, 17, 67}) {
      for (size_t length : {19, 70}) {
        for (const Shape& shape : {Shape{2, side, length}, Shape{2, length, side}}) {
          Next();
          type = each;
          gaps = side > 16;
          CheckTranspose(shape, {0, 2, 1});
        }
      }
    }
  }
}

TEST_P(MovementTest, TransposesIntoRowsThatShareCacheSets) {
  for (xnn_type each : {xnn_u8, xnn_f16, xnn_f32, xnn_i64}) {
    Next();
    type = each;
    gaps = false;
    CheckTranspose({each == xnn_u8 ? 2048U : 1024U, 19}, {1, 0});
  }
}

TEST_P(MovementTest, Slice) {
  FOR_EACH_TRIAL {
    const Shape shape = AnyShape(random.Size(1, 5), 5000);
    AddInput(shape);
    xnn_slice d = {context, {type}, xnn_slice_range, shape.size()};
    std::vector<Shape> taken(d.count);
    Shape result;
    for (size_t i = 0; i < d.count; i++) {
      const int size = static_cast<int>(shape[i]), step = random.Pick({1, 1, 1, 2, -1, -3});
      const int first = random.Int(0, size / 3), last = size - 1 - random.Int(0, size / 3);
      const int begin = step > 0 ? first : last, end = step > 0 ? last + 1 : first - 1;
      for (int at = begin; at >= first && at <= last; at += step) taken[i].push_back(at);
      d.begin[i] = begin - (begin >= 0 && random.OneIn(2) ? size : 0);
      d.end[i] = end < 0 ? INT32_MIN : end == size ? INT32_MAX : end - size * random.Int(0, 1);
      d.step[i] = step;
      if (begin == (step > 0 ? 0 : size - 1) && random.OneIn(2)) d.begin_mask |= 1 << i, d.begin[i] = 1;
      if (end == (step > 0 ? size : -1) && random.OneIn(2)) d.end_mask |= 1 << i, d.end[i] = 1;
      if (size != 0 && random.OneIn(6)) d.shrink_mask |= 1 << i;
      if (!(d.shrink_mask >> i & 1)) result.push_back(taken[i].size());
    }
    if (random.OneIn(3)) {
      for (int64_t* field : {d.begin, d.end, d.step}) inputs.push_back(Integers({field, field + d.count}));
      d.begin[0] = d.end[0] = d.step[0] = 5;
    }
    ASSERT_OK(xnn_create_slice(&d, op.out()));
    Check(result, [&](const Shape& at) {
      Shape from;
      for (size_t i = 0, next = 0; i < d.count; i++) from.push_back(taken[i][d.shrink_mask >> i & 1 ? 0 : at[next++]]);
      return Origin{0, from};
    });
  }
}

TEST_P(MovementTest, ReversesLongRows) {
  FOR_EACH_TRIAL {
    const size_t length = 60 + trial;
    AddInput({2, length});
    const xnn_slice d = {context, {type}, xnn_slice_range, 2, {}, {}, {1, -1}, 3, 3};
    ASSERT_OK(xnn_create_slice(&d, op.out()));
    Check({2, length}, [&](const Shape& at) { return Origin{0, {at[0], length - 1 - at[1]}}; });
  }
}

TEST_P(MovementTest, SlicesBySizePartAndEllipsis) {
  AddInput({3, 4, 6});
  xnn_slice d = {context, {}, xnn_slice_size, 2, {1, 1}, {-1, 2}};
  ASSERT_OK(xnn_create_slice(&d, op.out()));
  Check({2, 2, 6}, [](const Shape& at) { return Origin{0, {at[0] + 1, at[1] + 1, at[2]}}; });
  d = {.context = context, .mode = xnn_slice_part, .begin = {2}, .end = {3}, .axis = -1};
  ASSERT_OK(xnn_create_slice(&d, op.out()));
  Check({3, 4, 2}, [](const Shape& at) { return Origin{0, {at[0], at[1], at[2] + 4}}; });
  EXPECT_TRUE(viewed);
  d = {.context = context, .count = 3, .begin = {0, 0, 1}, .end = {0, 0, 3}, .new_axis_mask = 1, .ellipsis_mask = 2};
  ASSERT_OK(xnn_create_slice(&d, op.out()));
  Check({1, 3, 4, 2}, [](const Shape& at) { return Origin{0, {at[1], at[2], at[3] + 1}}; });
}

TEST_P(MovementTest, CopiesOneLongRun) {
  Array from(xnn_f32, {40001}), to(xnn_f32, {40001});
  for (size_t i = 0; i < from.size(); i++) from.Set(i, static_cast<double>(i));
  const xnn_reshape d = {.context = context, .mode = xnn_reshape_expand};
  ASSERT_OK(xnn_create_reshape(&d, op.out()));
  ASSERT_TRUE(Runs(op, {&from}, to));
  EXPECT_EQ(to.Bytes(), from.Bytes());
}

TEST_P(MovementTest, UpdateSlice) {
  FOR_EACH_TRIAL {
    const Shape shape = AnyShape(random.Size(0, 4));
    Shape part;
    std::vector<int> position;
    for (size_t size : shape) part.push_back(random.Size(size / 2, size)), position.push_back(random.Int(-1, size));
    AddInput(shape);
    AddInput(part);
    inputs.push_back(Integers(position));
    const xnn_update_slice d = {context, {type}};
    ASSERT_OK(xnn_create_update_slice(&d, op.out()));
    const auto origin_of = [&](const Shape& at) {
      Shape within;
      for (size_t i = 0; i < at.size(); i++) {
        within.push_back(at[i] - std::clamp<int>(position[i], 0, shape[i] - part[i]));
        if (within[i] >= part[i]) return Origin{0, at};
      }
      return Origin{1, within};
    };
    Check(shape, origin_of);
    const Array copied(type, shape);
    ASSERT_TRUE(Runs(op, {&inputs[0], &inputs[1], &inputs[2]}, copied));
    ASSERT_TRUE(Runs(op, {&inputs[0], &inputs[1], &inputs[2]}, inputs[0]));
    EXPECT_EQ(inputs[0].Bytes(), copied.Bytes());
  }
}

TEST_P(MovementTest, Concatenate) {
  FOR_EACH_TRIAL {
    Shape shape = AnyShape(random.Size(0, 4), 300), sizes(random.Size(1, 5), 1);
    const size_t axis = random.Size(0, shape.size());
    shape.insert(shape.begin() + axis, 1);
    const bool new_axis = random.OneIn(3);
    for (size_t& size : sizes) size = new_axis ? 1 : random.Size(0, random.Pick({2, 20}));
    CheckConcatenate(shape, axis, sizes, new_axis);
  }
}

TEST_P(MovementTest, InterleavesNarrowInputs) {
  gaps = false;
  FOR_EACH_TRIAL CheckConcatenate({random.Size(1, 200), 1}, 1, Shape(2 + trial % 16, random.Size(1, 2)), false);
}

TEST_P(MovementTest, CopiesLargeOutputsInPasses) {
  type = xnn_i64;
  CheckConcatenate({3, 5, 1}, 2, {2200, 3}, false);
}

TEST_P(MovementTest, Pad) {
  FOR_EACH_TRIAL {
    const Shape shape = AnyShape(random.Size(0, 4), 500);
    AddInput(shape);
    xnn_pad d = {
        context, {type}, random.Pick({xnn_pad_constant, xnn_pad_constant, xnn_pad_reflect, xnn_pad_symmetric})};
    d.value = random.Int(0, 200);
    const size_t reflect = d.mode == xnn_pad_reflect;
    Shape result;
    std::vector<int> borders;
    for (size_t i = 0; i < shape.size(); i++) {
      const size_t most = d.mode != xnn_pad_constant ? shape[i] - std::min(shape[i], reflect) : shape[i] / 2 + 2;
      for (size_t* border : {&d.before[i], &d.after[i]})
        borders.push_back(*border = random.Size(0, most) * random.Size(0, 1));
      result.push_back(d.before[i] + shape[i] + d.after[i]);
    }
    if (random.OneIn(3)) inputs.push_back(Integers(borders)), d.before[0] = 9;
    ASSERT_OK(xnn_create_pad(&d, op.out()));
    const auto origin_of = [&](Shape at) {
      for (size_t i = 0; i < at.size(); i++) {
        const size_t before = borders[2 * i], inside = at[i] - before;
        if (inside >= shape[i] && d.mode == xnn_pad_constant) return Origin{kFill};
        at[i] = at[i] < before      ? -inside - 1 + reflect
                : inside < shape[i] ? inside
                                    : 2 * shape[i] - 1 - reflect - inside;
      }
      return Origin{0, at};
    };
    Check(result, origin_of, d.value);
  }
}

TEST_P(MovementTest, PadsWithTheNearestElement) {
  const std::tuple<xnn_format, double, double> cases[] = {{{xnn_i8, 0.5F, -3}, 0, -3},
                                                          {{xnn_u8, 0.5F, 7}, 2.2, 11},
                                                          {{xnn_i8, 0.5F, 0}, -INFINITY, -128},
                                                          {{xnn_u8, 1, 0}, 1e9, 255},
                                                          {{xnn_i32}, INFINITY, INT32_MAX},
                                                          {{xnn_bf16}, -1.5, -1.5},
                                                          {{xnn_f16}, NAN, NAN},
                                                          {{xnn_bool}, 3, 1}};
  for (const auto& [format, value, stored] : cases) {
    Next();
    type = format.type;
    AddInput({0});
    const xnn_pad d = {.context = context, .format = format, .after = {3}, .value = value};
    ASSERT_OK(xnn_create_pad(&d, op.out()));
    Check({3}, [](const Shape&) { return Origin{kFill}; }, stored);
  }
}

TEST_P(MovementTest, Tile) {
  FOR_EACH_TRIAL {
    const Shape shape = AnyShape(random.Size(0, 5), 100);
    AddInput(shape);
    xnn_tile d = {context, {type}, random.OneIn(2)};
    const size_t added = d.broadcast ? random.Size(0, 1) : 0;
    Shape result = AnyShape(d.count = shape.size() + added, 40);
    for (size_t i = 0; i < d.count; i++) {
      if (d.broadcast && i >= added && shape[i - added] != 1) result[i] = shape[i - added];
      d.values[i] = result[i];
      if (!d.broadcast) result[i] *= shape[i];
    }
    if (random.OneIn(3)) inputs.push_back(Integers({d.values, d.values + d.count})), d.count = 0;
    ASSERT_OK(xnn_create_tile(&d, op.out()));
    Check(result, [&](const Shape& at) {
      Shape from;
      for (size_t i = 0; i < shape.size(); i++) from.push_back(at[i + added] % shape[i]);
      return Origin{0, from};
    });
  }
}

TEST_P(MovementTest, Gather) {
  FOR_EACH_TRIAL {
    Shape shape = AnyShape(random.Size(1, 4), 300);
    xnn_gather d = {context, {type}, {random.Pick({xnn_i32, xnn_i64})}, 0, 0, random.OneIn(2)};
    const size_t axis = d.axis = random.Size(0, shape.size() - 1),
                 depth = d.nd ? random.Size(0, shape.size() - axis) : 1;
    d.batch_axes = d.nd ? axis : random.Size(0, axis);
    for (size_t i = 0; i < depth; i++) shape[axis + i] += shape[axis + i] == 0;
    const Shape picks = AnyShape(random.Size(0, 2), shape.size() == 1 ? 300 : 20);
    Shape index_shape(shape.begin(), shape.begin() + d.batch_axes), result = shape;
    index_shape.insert(index_shape.end(), picks.begin(), picks.end());
    const Shape pick_shape = index_shape;
    if (d.nd) index_shape.push_back(depth);
    result.insert(result.erase(result.begin() + axis, result.begin() + axis + depth), picks.begin(), picks.end());
    AddInput(shape);
    Array& indices = inputs.emplace_back(d.indices.type, index_shape, Gap());
    for (size_t i = 0; i < indices.size(); i++) indices.Set(i, random.Size(0, shape[axis + i % depth] - 1));
    ASSERT_OK(xnn_create_gather(&d, op.out()));
    Check(result, [&](Shape at) {
      Shape pick(at.begin(), at.begin() + d.batch_axes);
      pick.insert(pick.end(), at.begin() + axis, at.begin() + axis + picks.size());
      at.erase(at.begin() + axis, at.begin() + axis + picks.size());
      for (size_t i = 0; i < depth; i++)
        at.insert(at.begin() + axis + i, indices[Flatten(pick_shape, pick) * depth + i]);
      return Origin{0, at};
    });
  }
}

TEST_P(MovementTest, GatherFailsOnAnIndexOutOfRange) {
  AddInput({3, 2});
  for (bool nd : {false, true}) {
    for (int index : {-1, 3}) {
      const xnn_gather d = {.context = context, .indices = {xnn_i32}, .nd = nd};
      ASSERT_OK(xnn_create_gather(&d, op.out()));
      const Array indices = Integers({index, 0});
      EXPECT_FALSE(Runs(op, {&inputs[0], &indices}, Array(xnn_f32, nd ? Shape{} : Shape{2, 2})));
      EXPECT_STREQ(xnn_last_error(), "gather: one of the indices is out of range");
    }
  }
}

TEST_P(MovementTest, Shuffle) {
  FOR_EACH_TRIAL {
    const Shape base = AnyShape(4, 500);
    const size_t n = base[0], h = base[1], w = base[2], c = base[3], bh = random.Size(1, 3), bw = random.Size(1, 3);
    const xnn_shuffle d = {context, {type}, static_cast<xnn_shuffle_function>(trial % 5), {bh, bw}};
    const Shape space = {n, h * bh, w * bw, c}, depth = {n, h, w, bh * bw * c}, batch = {bh * bw * n, h, w, c};
    const Shape shapes[][2] = {{depth, space}, {space, depth}, {batch, space}, {space, batch}, {depth, depth}};
    AddInput(shapes[d.function][0]);
    ASSERT_OK(xnn_create_shuffle(&d, op.out()));
    Check(shapes[d.function][1], [&](const Shape& at) {
      const size_t i = at[0], y = at[1], x = at[2], k = at[3], place = y % bh * bw + x % bw;
      const Shape origins[] = {{i, y / bh, x / bw, place * c + k},
                               {i, y * bh + k / c / bw, x * bw + k / c % bw, k % c},
                               {place * n + i, y / bh, x / bw, k},
                               {i % n, y * bh + i / n / bw, x * bw + i / n % bw, k},
                               {i, y, x, k % bh * bw * c + k / bh}};
      return Origin{0, origins[d.function]};
    });
  }
}

TEST_P(MovementTest, Shape) {
  AddInput({4, 0, 7});
  for (xnn_type result : {xnn_i32, xnn_i64}) {
    const xnn_shape d = {context, {}, {result}};
    ASSERT_OK(xnn_create_shape(&d, op.out()));
    const Array output(result, {3});
    ASSERT_TRUE(Runs(op, {&inputs[0]}, output));
    EXPECT_TRUE(Matches(output, {4, 0, 7}));
  }
}

TEST_P(MovementTest, RefusesWhatDoesNotFit) {
  const auto attempt = [&](xnn_kind kind, const auto& descriptor) {
    const xnn_result created = xnn_create_sized(kind, &descriptor, sizeof descriptor, op.out());
    return created != xnn_ok ? created : Infer();
  };
  AddInput({1, 3, 4, 6});
  EXPECT_REFUSED(attempt(xnn_kind_reshape, xnn_reshape{.format = {xnn_i4}}), "format.type");
  EXPECT_REFUSED(attempt(xnn_kind_reshape, xnn_reshape{.count = 2, .values = {5, -1}}), "values");
  EXPECT_REFUSED(attempt(xnn_kind_reshape, xnn_reshape{.count = 2, .values = {-1, -1}}), "values[1]");
  EXPECT_REFUSED(attempt(xnn_kind_reshape, xnn_reshape{.mode = xnn_reshape_squeeze, .count = 1, .values = {1}}),
                 "values");
  EXPECT_REFUSED(attempt(xnn_kind_transpose, xnn_transpose{.rank = 2, .permutation = {1, 1}}), "permutation[1]");
  EXPECT_REFUSED(attempt(xnn_kind_transpose, xnn_transpose{.rank = 1}), "rank");
  EXPECT_REFUSED(attempt(xnn_kind_slice, xnn_slice{.count = 5}), "count");
  EXPECT_REFUSED(attempt(xnn_kind_slice, xnn_slice{.count = 1, .begin = {1}, .shrink_mask = 1}), "begin[0]");
  EXPECT_REFUSED(attempt(xnn_kind_slice, xnn_slice{.count = 3, .new_axis_mask = 7}), "new_axis_mask");
  EXPECT_REFUSED(attempt(xnn_kind_slice, xnn_slice{.mode = xnn_slice_size, .count = 1, .end = {2}}), "end[0]");
  EXPECT_REFUSED(attempt(xnn_kind_slice, xnn_slice{.mode = xnn_slice_part, .end = {2}, .axis = 1}), "end[0]");
  EXPECT_REFUSED(attempt(xnn_kind_pad, xnn_pad{.mode = xnn_pad_reflect, .before = {0, 3}}), "before[1]");
  EXPECT_REFUSED(attempt(xnn_kind_pad, xnn_pad{.after = {0, 0, 0, 0, 1}}), "after");
  EXPECT_REFUSED(attempt(xnn_kind_tile, xnn_tile{.broadcast = true, .count = 4, .values = {2, 6, 4, 6}}), "values[1]");
  EXPECT_REFUSED(attempt(xnn_kind_tile, xnn_tile{.count = 4, .values = {SIZE_MAX, 2, 1, 1}}), "2^46");
  EXPECT_REFUSED(attempt(xnn_kind_shuffle, xnn_shuffle{.block = {2, 2}}), "block");
  EXPECT_REFUSED(attempt(xnn_kind_shape, xnn_shape{}), "output.type");
  AddInput({1, 3, 5, 7});
  EXPECT_REFUSED(attempt(xnn_kind_concatenate, xnn_concatenate{.axis = 3}), "inputs[1]");
  EXPECT_REFUSED(attempt(xnn_kind_concatenate, xnn_concatenate{.axis = 4}), "axis");
  EXPECT_REFUSED(attempt(xnn_kind_gather, xnn_gather{}), "indices.type");
  EXPECT_REFUSED(attempt(xnn_kind_gather, xnn_gather{.indices = {xnn_i32}, .batch_axes = 1}), "batch_axes");
  inputs.push_back(Integers({0, 0, 0, 0}));
  EXPECT_REFUSED(attempt(xnn_kind_update_slice, xnn_update_slice{}), "inputs[1]");
}

INSTANTIATE_FOR_EACH_ISA(MovementTest);

}  // namespace
}  // namespace xnn_test
