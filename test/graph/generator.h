// Grows a model by random nodes, with a liking for those that the graph fuses, views, chains and rewrites.
#ifndef XNN_TEST_GRAPH_GENERATOR_H_
#define XNN_TEST_GRAPH_GENERATOR_H_

#include <numeric>

#include "test/graph/model.h"

namespace xnn_test {

class Generator {
 public:
  // The model has two variants. With `reorders` it also gets the f32 patterns that the graph rounds differently; all
  // its functions are then continuous and its values small, so that the differences stay small too.
  Generator(Model& model, Random& random, xnn_type type, bool reorders = false)
      : m_(model), random_(random), type_(type), reorders_(reorders) {
    const size_t channels = Channels();
    const auto image = [&] { return Shape{random.Size(1, 2), random.Size(1, 14), random.Size(1, 10), channels}; };
    std::vector<Shape> shapes = {image(), image()};
    if (random.OneIn(8)) shapes[1][random.Size(0, 2)] = 0;
    live_ = {m_.Input(shapes, Format()), m_.Input(shapes, Format())};
  }

  void Grow(size_t count) {
    for (size_t attempt = 0; attempt < 4 * count && live_.size() < count + 2; attempt++) {
      const size_t first_new = m_.size();
      const xnn_id added = Node(Recent());
      if (added == kRefused || added < first_new || (reorders_ && !IsSmall(added))) continue;
      const bool goes_on = CanGoOn(added);
      if (goes_on) live_.push_back(added);
      if (!goes_on || random_.OneIn(10)) m_.Output(added);
    }
    if (live_.size() > 2) m_.Output(live_.back());
  }

 private:
  // ---- Choices ----

  size_t Channels() { return random_.Pick<size_t>({1, 3, 8, 16, 20, 32}); }
  xnn_id Recent() { return live_[live_.size() - (random_.OneIn(6) ? random_.Size(1, live_.size()) : 1)]; }
  xnn_activation Clamp() { return random_.OneIn(3) ? xnn_clamp(-0.5F, 2) : xnn_activation{}; }
  int Axis(xnn_id x) { return random_.OneIn(2) ? -1 : random_.Int(0, static_cast<int>(m_.shape(x).size()) - 1); }
  xnn_format Format() { return Format(type_); }

  xnn_format Format(xnn_type type) {
    if (!xnn_is_8_bit(type)) return {type};
    return {type, random_.Pick({0.01F, 0.02F}), random_.Int(-9, 9) + (type == xnn_u8 ? 128 : 0)};
  }

  // An earlier value of the same shape, or else x.
  xnn_id Peer(xnn_id x) {
    for (size_t i = live_.size(); i-- > 0;) {
      const xnn_id y = live_[i];
      if (y != x && m_.shape(y) == m_.shape(x) && m_.shape(y, 1) == m_.shape(x, 1) && !random_.OneIn(3)) return y;
    }
    return x;
  }

  xnn_id Operand(const std::vector<Shape>& shapes, xnn_format format) {
    return random_.OneIn(3) ? m_.Input(shapes, format) : m_.Constant(shapes[0], format);
  }

  // Weights grow with the square of the channels.
  bool CanGoOn(xnn_id x) const {
    const Shape& shape = m_.shape(x);
    return m_.format(x).type == type_ && !shape.empty() && Elements(shape) != 0 && shape.back() <= 200;
  }

  bool IsSmall(xnn_id x) const {
    for (size_t variant = 0; variant < 2; variant++) {
      const Array& data = m_.data(x, variant);
      for (size_t i = 0; i < data.size(); i++) {
        if (!(std::abs(data[i]) <= 8)) return false;
      }
    }
    return true;
  }

  xnn_id Node(xnn_id x) {
    switch (random_.Int(0, 7)) {
      case 0:
      case 1:
        return Move(x);
      case 2:
      case 3:
        return Compute(x);
      case 4:
      case 5:
        return Block(x);
      case 6:
        return Product(x);
      default:
        return reorders_ ? Pattern(x) : Any(x);
    }
  }

  // ---- Single nodes ----

  xnn_id Binary(xnn_binary_function function, xnn_id a, xnn_id b) {
    if (random_.OneIn(2) && function != xnn_fn_prelu) std::swap(a, b);
    return m_.Add(xnn_kind_binary, xnn_binary{.function = function, .activation = Clamp()}, {a, b}, Format());
  }

  xnn_id Activate(xnn_id x) {
    const xnn_unary_function function = random_.Pick({xnn_fn_identity, xnn_fn_relu, xnn_fn_tanh, xnn_fn_hard_swish,
                                                      xnn_fn_leaky_relu, xnn_fn_negate, xnn_fn_gelu, xnn_fn_silu});
    return m_.Add(xnn_kind_unary, xnn_unary{.function = function, .alpha = 0.25F, .activation = Clamp()}, {x},
                  Format());
  }

  xnn_id Convert(xnn_id x, xnn_format format) { return m_.Add(xnn_kind_unary, xnn_unary{}, {x}, format); }

  xnn_id Pool(xnn_id x, size_t kernel, size_t stride) {
    return m_.Add(xnn_kind_pooling,
                  xnn_pooling{.function = random_.Pick({xnn_pool_average, xnn_pool_max}),
                              .kernel = {kernel, kernel},
                              .stride = {stride, stride},
                              .padding = random_.Pick({xnn_padding_same, xnn_padding_explicit})},
                  {x});
  }

  xnn_id Reduce(xnn_reduction_function function, xnn_id x, int axis) {
    return m_.Add(xnn_kind_reduction,
                  xnn_reduction{.function = function, .axis_count = 1, .axes = {axis}, .keep_axes = true}, {x});
  }

  xnn_id Resize(xnn_id x, bool nearest) {
    const xnn_resize d = {.size = {random_.Size(2, 16), 6}, .nearest = nearest, .half_pixel_centers = random_.OneIn(2)};
    const xnn_id resized = m_.Add(xnn_kind_resize, d, {x});
    if (nearest || reorders_ || resized == kRefused) return resized;
    // A convolution straight after would be reordered, which changes bits.
    return Binary(xnn_fn_add, resized, m_.Constant({m_.shape(resized)[1], 6, m_.shape(x).back()}, Format()));
  }

  xnn_id Pad(xnn_id x) {
    const xnn_pad d = {.before = {0, random_.Size(0, 2), 1},
                       .after = {0, 1, random_.Size(0, 1), random_.Pick<size_t>({0, 0, 0, 5})}};
    return m_.Add(xnn_kind_pad, d, {x});
  }

  xnn_id Crop(xnn_id x) {
    xnn_slice d = {.mode = xnn_slice_size, .count = m_.shape(x).size(), .end = {-1, -1, -1, -1, -1, -1}};
    d.begin[random_.Size(0, d.count - 1)] = 1;
    return m_.Add(xnn_kind_slice, d, {x});
  }

  xnn_id Compute(xnn_id x) {
    const size_t channels = m_.shape(x).back();
    switch (random_.Int(0, 9)) {
      case 0:
        return Pool(random_.OneIn(4) ? Pad(x) : x, random_.Size(2, 3), random_.Size(1, 2));
      case 1:
      case 2:
        return Binary(random_.Pick({xnn_fn_add, xnn_fn_subtract, xnn_fn_multiply, xnn_fn_maximum}), x, Peer(x));
      case 3:
        return Binary(random_.Pick({xnn_fn_add, xnn_fn_multiply, xnn_fn_prelu}), x,
                      Operand({random_.Pick<Shape>({{channels}, {channels}, {1}, m_.shape(x)})}, Format()));
      case 4:
        return Resize(x, random_.OneIn(2));
      case 5:
        has_softmax_ = true;
        return m_.Add(xnn_kind_softmax, xnn_softmax{}, {x});
      case 6:
        return Binary(xnn_fn_subtract, x, Reduce(random_.Pick({xnn_fn_mean, xnn_fn_max}), x, Axis(x)));
      case 7:
        if (reorders_) return kRefused;
        return Convert(Convert(x, Format(random_.Pick({xnn_f32, xnn_f16, xnn_i8, xnn_u8}))), Format());
      default:
        return Activate(x);
    }
  }

  xnn_id Move(xnn_id x) {
    const size_t rank = m_.shape(x).size();
    const int axis = Axis(x);
    const auto channels = static_cast<int64_t>(m_.shape(x).back());
    Shape order(rank);
    std::iota(order.begin(), order.end(), 0);
    switch (random_.Int(0, 9)) {
      case 0:
      case 1:
        std::swap(order[random_.Size(0, rank - 1)], order[random_.Size(0, rank - 1)]);
        return m_.Transpose(x, order);
      case 2:
        return random_.OneIn(2) ? m_.Reshape(x, {1, -1, random_.Int(1, 2), channels}) : m_.Reshape(x, {1, -1, 1, 2});
      case 3:
        return m_.Add(
            xnn_kind_reshape,
            xnn_reshape{.mode = rank > 4 ? xnn_reshape_squeeze : xnn_reshape_expand, .count = 1, .values = {1}}, {x});
      case 4:
        return m_.Add(xnn_kind_reshape, xnn_reshape{},
                      {x, m_.Add(xnn_kind_shape, xnn_shape{}, {Recent()}, {{xnn_i32}})});
      case 5:
        return random_.OneIn(2) ? m_.Part(x, axis, random_.Int(0, 1), 2) : Crop(x);
      case 6:
        return m_.Concatenate({x, Peer(x), Activate(x)}, axis);
      case 7:
        return m_.Concatenate({Peer(x), x}, axis);
      case 8:
        return m_.Concatenate({m_.Add(xnn_kind_slice, xnn_slice{.count = 1}, {x}), x}, 0);  // The slice is empty.
      default:
        return Pad(x);
    }
  }

  // Any descriptor of a kind that takes any shape.
  xnn_id Any(xnn_id x) {
    const xnn_kind kind =
        random_.Pick({xnn_kind_unary, xnn_kind_binary, xnn_kind_select, xnn_kind_reduction, xnn_kind_normalization,
                      xnn_kind_reshape, xnn_kind_transpose, xnn_kind_slice, xnn_kind_update_slice, xnn_kind_concatenate,
                      xnn_kind_pad, xnn_kind_tile, xnn_kind_gather, xnn_kind_shuffle, xnn_kind_pooling});
    const AnyOperator any([&](size_t n) { return random_.Size(0, n - 1); }, kind, type_, m_.shape(x));
    if (kind == xnn_kind_unary && BeginsAPattern(any)) return kRefused;
    Ids inputs;
    for (size_t i = 0; i < any.shapes.size(); i++) {
      const xnn_format format = any.formats[i];
      const double bit = random_.Int(0, 1);
      inputs.push_back(i == (kind == xnn_kind_select) ? x
                       : format.type != type_
                           ? m_.Literal(any.shapes[i], std::vector(Elements(any.shapes[i]), bit), format)
                       : any.shapes[i] == m_.shape(x) ? Peer(x)
                                                      : Operand({any.shapes[i]}, m_.format(x)));
    }
    return m_.Add(any, inputs, xnn_same_format(any.output, any.formats[0]) ? m_.format(x) : any.output);
  }

  static bool BeginsAPattern(const AnyOperator& any) {
    xnn_unary d;
    std::memcpy(&d, any.descriptor.data(), sizeof d);
    return d.function == xnn_fn_sigmoid || d.function == xnn_fn_sqrt || d.function == xnn_fn_rsqrt;
  }

  // ---- Products ----

  xnn_type WeightType() {
    if (type_ != xnn_f32) return type_;
    return random_.Pick({xnn_f32, xnn_f32, xnn_f16, reorders_ ? xnn_f32 : xnn_i8});
  }

  xnn_id Convolution(xnn_id x) {
    if (x == kRefused || m_.shape(x).size() != 4) return kRefused;
    const Shape shape = m_.shape(x);
    xnn_convolution d = {.padding = random_.Pick({xnn_padding_same, xnn_padding_explicit}),
                         .input_channels = shape[3],
                         .groups = random_.Pick<size_t>({1, 1, shape[3], 2}),
                         .activation = Clamp()};
    d.output_channels = d.groups == 1 ? Channels() : d.groups * random_.Pick({1, 1, 2});
    for (size_t axis = 0; axis < 2; axis++) {
      d.kernel[axis] = random_.Size(1, 3);
      d.stride[axis] = random_.Pick({1, 1, 2});
      d.dilation[axis] = random_.Pick({1, 1, 1, 2});
      if (d.padding == xnn_padding_explicit) d.pad_before[axis] = random_.Size(0, 2);
      d.expected_size[axis] = random_.Pick<size_t>({shape[axis + 1], 56});
    }
    return m_.Weigh(random_.OneIn(4) ? xnn_kind_transposed_convolution : xnn_kind_convolution, d, x,
                    {d.output_channels, d.kernel[0], d.kernel[1], shape[3] / d.groups}, WeightType());
  }

  xnn_id Matmul(xnn_id a, xnn_id b, bool transpose_second) {
    if (has_softmax_ && !reorders_) return kRefused;  // It might complete an attention.
    // A transpose that reaches the left operand may change the order of its sums.
    if (type_ == xnn_f32 && !reorders_) a = m_.Add(xnn_kind_normalization, xnn_normalization{.epsilon = 1}, {a});
    return m_.Add(xnn_kind_batch_matmul, xnn_batch_matmul{.transpose_second = transpose_second}, {a, b});
  }

  xnn_id Product(xnn_id x) {
    const size_t k = m_.shape(x).back(), n = Channels();
    const xnn_fully_connected dense = {.input_channels = k,
                                       .output_channels = n,
                                       .activation = Clamp(),
                                       .expected_rows = random_.Pick<size_t>({1, 64})};
    switch (random_.Int(0, 5)) {
      case 0:
        return m_.Weigh(xnn_kind_fully_connected, dense, x, {n, k}, WeightType());
      case 1:
        return m_.Add(xnn_kind_fully_connected, dense, {x, m_.Unary(xnn_fn_abs, Operand({{n, k}}, Format()))});
      case 2:
        return Matmul(x, Peer(x), true);
      case 3:
        // A constant matrix is packed, and its floats may be summed in another order.
        return Matmul(x, reorders_ || xnn_is_8_bit(type_) ? Operand({{k, n}}, Format()) : m_.Input({{k, n}}, Format()),
                      false);
      default:
        return Convolution(random_.OneIn(3) ? Pad(x) : x);
    }
  }

  // What image networks are made of.
  xnn_id Block(xnn_id x) {
    const size_t stride = random_.OneIn(5) ? 2 : 1, channels = m_.shape(x).back();
    const xnn_padding padding = random_.OneIn(4) ? xnn_padding_explicit : xnn_padding_same;
    switch (random_.Int(0, 5)) {
      case 0:
        return m_.Convolve(x, random_.Size(2, 3), Channels(), stride, padding);
      case 1:
        return m_.Convolve(x, random_.Pick({3, 3, 5}), 0, stride, padding);
      case 2:
        return m_.Convolve(x, 1, Channels());
      case 3:
        return Binary(xnn_fn_add, x, m_.Convolve(m_.Convolve(x, 3, 0), 1, channels));
      case 4:
        return Binary(xnn_fn_add, m_.Convolve(x, 1, channels + 8),
                      m_.Add(xnn_kind_pad, xnn_pad{.after = {0, 0, 0, 8}}, {x}));
      default:
        return m_.Convolve(Binary(xnn_fn_multiply, x, Pool(x, 0, 1)), 1, Channels());
    }
  }

  // ---- Patterns ----

  // Mostly x itself, and else something that must keep a pattern from matching, or must not.
  xnn_id Nearly(xnn_id x) {
    if (x == kRefused || !random_.OneIn(8)) return x;
    if (random_.OneIn(2)) return random_.OneIn(2) ? Peer(x) : Move(x);
    return random_.OneIn(2) || x <= live_[1] || !IsSmall(x) ? Activate(x) : m_.Output(x);
  }

  xnn_id Plus(xnn_id a, xnn_id b) { return Commute(xnn_fn_add, a, b); }
  xnn_id Times(xnn_id a, xnn_id b) { return Commute(xnn_fn_multiply, a, b); }
  xnn_id Commute(xnn_binary_function function, xnn_id a, xnn_id b) {
    if (random_.OneIn(2)) std::swap(a, b);
    return Nearly(m_.Binary(function, a, b));
  }

  xnn_id Normalize(xnn_id x) {
    const int axis = random_.OneIn(4) ? Axis(x) : -1;
    const auto mean = [&](xnn_id v) { return Nearly(Reduce(xnn_fn_mean, v, axis)); };
    const xnn_id centered = random_.OneIn(2) ? x : m_.Binary(xnn_fn_subtract, x, mean(x));
    const xnn_id variance = m_.Binary(xnn_fn_add, mean(m_.Unary(xnn_fn_square, Nearly(centered))), m_.Scalar(0.75));
    xnn_id result = random_.OneIn(2) ? Times(centered, m_.Unary(xnn_fn_rsqrt, variance))
                                     : m_.Binary(xnn_fn_divide, centered, m_.Unary(xnn_fn_sqrt, variance));
    if (random_.OneIn(2)) result = Times(result, Operand({{m_.shape(x).back()}}, {}));
    return random_.OneIn(2) ? Plus(result, Operand({{m_.shape(x).back()}}, {})) : result;
  }

  xnn_id Attend(xnn_id x) {
    const xnn_id key = Nearly(Peer(x));
    xnn_id scores = Nearly(Matmul(x, key, true));
    if (random_.OneIn(2)) scores = Times(scores, m_.Scalar(0.25));
    if (random_.OneIn(4)) scores = Times(m_.Unary(xnn_fn_tanh, scores), m_.Scalar(2));
    if (random_.OneIn(2) && scores != kRefused) {
      scores = Plus(scores, m_.Input({{m_.shape(scores).back()}, {m_.shape(scores, 1).back()}}));
    }
    const xnn_id weights = Nearly(m_.Add(xnn_kind_softmax, xnn_softmax{}, {scores}));
    return Matmul(weights, Nearly(Peer(x)), false);
  }

  xnn_id Pattern(xnn_id x) {
    switch (random_.Int(0, 5)) {
      case 0:
        return Times(x, Nearly(m_.Unary(xnn_fn_sigmoid, Nearly(x))));
      case 1:
        return Times(Times(x, m_.Scalar(1.0 / 6)), m_.Binary(xnn_fn_add, x, m_.Scalar(3), xnn_clamp(0, 6)));
      case 2: {
        const xnn_id cubic = Plus(x, Times(Times(x, m_.Unary(xnn_fn_square, x)), m_.Scalar(0.044715)));
        const xnn_id gate = m_.Unary(xnn_fn_tanh, Times(cubic, m_.Scalar(0.7978845608)));
        return Times(Times(x, m_.Scalar(0.5)), Plus(gate, m_.Scalar(1)));
      }
      case 3:
        return Normalize(x);
      default:
        return Attend(x);
    }
  }

  Model& m_;
  Random& random_;
  xnn_type type_;
  bool reorders_, has_softmax_ = false;
  Ids live_;
};

}  // namespace xnn_test

#endif  // XNN_TEST_GRAPH_GENERATOR_H_
