#include "test/support/any_operator.h"

#include <sys/mman.h>

#include <cmath>

namespace xnn_test {
namespace {

// Enough for any descriptor below. Sizes that are powers of two fill whole pages.
const Buffer<uint8_t>& AnyWeights() {
  static const Buffer<uint8_t> weights = [] {
    Buffer<uint8_t> bytes(1 << 21);  // Small and finite in every type.
    for (size_t i = 0; i < bytes.size(); i++) bytes[i] = static_cast<uint8_t>(i % 2 == 1 ? 0x38 + i % 7 : i * i % 251);
    return bytes;
  }();
  return weights;
}

const Buffer<float>& AnyScales() {
  static const Buffer<float> scales(std::vector<float>(1 << 14, 0.02F));
  return scales;
}

void ProtectConstants(int protection) {
  mprotect(AnyWeights().data(), AnyWeights().size(), protection);
  mprotect(AnyScales().data(), AnyScales().size() * sizeof(float), protection);
}

class Maker {
 public:
  Maker(const Chooser& choose, AnyOperator* result) : choose_(choose), r_(*result) {}

  void Make(std::optional<xnn_type> type, const std::optional<Shape>& shape) {
    const xnn_format in = type ? FormatOf(*type) : Format(), out = Rarely() ? Format() : in;
    shape_ = shape ? *shape : AnyShape(choose_(XNN_MAX_RANK + 1));
    r_.output = in;
    if (r_.kind <= xnn_kind_batch_matmul) return MakeProduct(in, out);
    if (r_.kind <= xnn_kind_resize) return MakeArithmetic(in, out);
    if (r_.kind <= xnn_kind_shape) return MakeMovement(in);
    MakeSequence(in);
  }

 private:
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[choose_(choices.size())];
  }
  template <typename T>
  T Enum(T last) {
    return static_cast<T>(choose_(last + 1));
  }
  bool Rarely() { return choose_(24) == 23; }
  bool Coin() { return choose_(2) == 1; }
  size_t Small() { return Rarely() ? 0 : 1 + choose_(4); }
  size_t Channels() {
    return Rarely() ? Pick<size_t>({0, SIZE_MAX, size_t{1} << 31}) : Pick<size_t>({1, 3, 8, 19, 32});
  }
  size_t Step() { return Rarely() ? Pick<size_t>({INT32_MAX, SIZE_MAX, 1000}) : choose_(3); }
  int Axis() { return Rarely() ? INT32_MIN : static_cast<int>(choose_(2 * shape_.size() + 1) - shape_.size()); }
  int64_t Index() { return Rarely() ? Pick({INT64_MIN, INT64_MAX}) : static_cast<int64_t>(choose_(8)) - 3; }
  float Real() { return Rarely() ? Pick({NAN, INFINITY, -1.0F, 1e-40F, 3e38F}) : Pick({0.0F, 1.0F, 0.25F}); }
  xnn_activation Activation() { return Coin() ? xnn_activation{} : xnn_clamp(-Real(), 1 + Real()); }

  xnn_format Format() {
    return FormatOf(Rarely() ? Enum(xnn_c64) : Pick({xnn_f32, xnn_f32, xnn_f16, xnn_i8, xnn_u8, xnn_i32}));
  }

  xnn_format FormatOf(xnn_type type) {
    if (type != xnn_i8 && type != xnn_u8) return {type};
    return {type, Rarely() ? Real() : Pick({0.1F, 3.0F}), Rarely() ? 255 : static_cast<int32_t>(choose_(128))};
  }

  Shape AnyShape(size_t rank) {
    Shape shape(rank);
    for (size_t& size : shape) size = Small();
    if (rank != 0 && Coin()) shape.back() = 1 + choose_(70);
    return shape;
  }

  Shape Image(size_t spatial_rank, size_t channels) {
    Shape shape = {Small()};
    for (size_t a = 0; a < spatial_rank; a++) shape.push_back(Rarely() ? 0 : 1 + choose_(18 / spatial_rank));
    shape.push_back(channels <= 1000 ? channels : 1);
    return shape;
  }

  Shape Broadcasting(Shape shape) {
    for (size_t& size : shape) size = choose_(3) == 2 ? 1 : size;
    shape.erase(shape.begin(), shape.begin() + static_cast<ptrdiff_t>(Coin() ? choose_(shape.size() + 1) : 0));
    return shape;
  }

  template <typename Descriptor>
  void Window(Descriptor& d, size_t rank) {
    d.padding = Enum(xnn_padding_same);
    for (size_t a = 0; a < rank; a++) {
      d.kernel[a] = Small();
      d.stride[a] = Step();
      d.dilation[a] = Step();
      if (d.padding == xnn_padding_explicit) d.pad_before[a] = Step(), d.pad_after[a] = Step();
    }
    d.activation = Activation();
  }

  xnn_weight_format Weights(xnn_format in) {
    const xnn_type type = in.scale != 0 || Rarely() ? Pick({xnn_i8, xnn_u8, xnn_i4}) : Pick({xnn_f32, xnn_f16, xnn_i8});
    return {type,           Enum(xnn_weights_output_last),
            0.01F,          Coin() ? AnyScales().data() : nullptr,
            Coin() ? 0 : 3, Rarely() ? 32U : 0};
  }

  template <typename Descriptor>
  void Set(const Descriptor& d, std::vector<xnn_format> formats, std::vector<Shape> shapes) {
    r_.descriptor = Words(d);
    r_.descriptor_size = sizeof d;
    r_.formats = std::move(formats);
    r_.shapes = std::move(shapes);
    if (Rarely()) r_.shapes.back() = AnyShape(choose_(XNN_MAX_RANK + 1));
  }

  void MakeProduct(xnn_format in, xnn_format out) {
    r_.output = out;
    const size_t k = Channels(), n = Channels(), rank = 1 + choose_(3);
    const void* bias = Coin() ? AnyWeights().data() : nullptr;
    if (r_.kind == xnn_kind_fully_connected) {
      return Set(xnn_fully_connected{{}, in, out, k, n, AnyWeights().data(), bias, Weights(in), Activation(), Step()},
                 {in}, {Image(rank, k)});
    }
    if (r_.kind == xnn_kind_batch_matmul) {
      const xnn_batch_matmul d = {{}, in, in, out, Coin(), Coin()};
      const size_t depth = choose_(20), rows = choose_(20), columns = choose_(70);
      Shape a = AnyShape(choose_(3)), b = Broadcasting(a);
      a.insert(a.end(), {d.transpose_input ? depth : rows, d.transpose_input ? rows : depth});
      b.insert(b.end(), {d.transpose_second ? columns : depth, d.transpose_second ? depth : columns});
      return Set(d, {in, in}, {a, b});
    }
    xnn_convolution d = {.input = in,
                         .output = out,
                         .input_channels = k,
                         .output_channels = n,
                         .weights = AnyWeights().data(),
                         .bias = bias};
    if (Coin()) d.groups = k, d.output_channels = k * Pick({1, 1, 2});
    d.weight_format = Weights(in);
    Window(d, rank);
    Set(d, {in}, {Image(rank, k)});
  }

  void MakeArithmetic(xnn_format in, xnn_format out) {
    if (r_.kind != xnn_kind_select && r_.kind != xnn_kind_resize) r_.output = out;
    const xnn_format index = {Pick({xnn_i32, xnn_i64})};
    switch (r_.kind) {
      case xnn_kind_pooling: {
        xnn_pooling d = {.input = in, .second = {xnn_i32}, .function = Enum(xnn_pool_unpool), .count_padding = Coin()};
        if (d.function == xnn_pool_arg_max) r_.output = {xnn_i32};
        d.output = r_.output;
        Window(d, Rarely() ? 0 : 2);
        const Shape image = Image(2, Channels());
        return d.function == xnn_pool_unpool ? Set(d, {in, d.second}, {image, image}) : Set(d, {in}, {image});
      }
      case xnn_kind_unary:
        if (Coin()) r_.output = Format();
        return Set(xnn_unary{{},
                             in,
                             r_.output,
                             Coin() ? xnn_fn_identity : Enum(xnn_fn_logical_not),
                             Real(),
                             Real(),
                             Real(),
                             Activation()},
                   {in}, {shape_});
      case xnn_kind_binary: {
        const xnn_binary_function function = Enum(xnn_fn_logical_or);
        if (function >= xnn_fn_equal) r_.output = {xnn_bool};
        return Set(xnn_binary{{}, in, in, r_.output, function, Activation()}, {in, in},
                   {Broadcasting(shape_), Broadcasting(shape_)});
      }
      case xnn_kind_select:
        return Set(xnn_select{{}, in}, {{xnn_bool}, in, in},
                   {Broadcasting(shape_), Broadcasting(shape_), Broadcasting(shape_)});
      case xnn_kind_reduction: {
        const xnn_reduction_function function = Enum(xnn_fn_product);
        if (function == xnn_fn_arg_min || function == xnn_fn_arg_max) r_.output = index;
        return Set(xnn_reduction{{}, in, r_.output, function, Step(), {Axis(), Axis()}, Coin()}, {in}, {shape_});
      }
      case xnn_kind_softmax:
        return Set(xnn_softmax{{}, in, out, Real(), Coin()}, {in}, {shape_});
      case xnn_kind_normalization:
        return Set(xnn_normalization{{},
                                     in,
                                     out,
                                     Enum(xnn_norm_l2),
                                     Real(),
                                     shape_.empty() ? 1 : shape_.back(),
                                     Coin() ? AnyScales().data() : nullptr,
                                     Coin() ? AnyScales().data() : nullptr},
                   {in}, {shape_});
      default:
        return Set(xnn_resize{{}, in, {3 * Step(), 5 * Small()}, Coin(), Coin(), Coin()}, {in}, {Image(2, Channels())});
    }
  }

  void MakeMovement(xnn_format in) {
    const size_t rank = shape_.size();
    const auto mask = [&] { return static_cast<uint32_t>(Coin() ? 0 : choose_(8)); };
    switch (r_.kind) {
      case xnn_kind_reshape:
        return Set(xnn_reshape{{}, in, Enum(xnn_reshape_squeeze), Step(), {Coin() ? -1 : Index(), Index()}}, {in},
                   {shape_});
      case xnn_kind_transpose: {
        xnn_transpose d = {{}, in, rank, {0, 1, 2, 3, 4, 5}};
        for (size_t i = 1; i < rank; i++) std::swap(d.permutation[i], d.permutation[choose_(i + 1)]);
        if (Rarely()) d.permutation[0] = Step();
        return Set(d, {in}, {shape_});
      }
      case xnn_kind_slice: {
        xnn_slice d = {
            {},     in,    Enum(xnn_slice_part), Coin() ? rank : Step(), {}, {}, {}, mask(), mask(), mask(), mask(),
            mask(), Axis()};
        for (size_t i = 0; i < XNN_MAX_RANK; i++)
          d.begin[i] = Coin() ? 0 : Index(), d.end[i] = Index(), d.step[i] = Index();
        return Set(d, {in}, {shape_});
      }
      case xnn_kind_update_slice: {
        Shape update = shape_;
        for (size_t& size : update) size = Coin() ? size : choose_(size + 1);
        return Set(xnn_update_slice{{}, in}, {in, in, {xnn_i32}}, {shape_, update, {rank}});
      }
      case xnn_kind_concatenate: {
        const size_t count = 1 + choose_(10);
        return Set(xnn_concatenate{{}, in, Axis(), Coin()}, std::vector<xnn_format>(count, in),
                   std::vector<Shape>(count, shape_));
      }
      case xnn_kind_pad: {
        xnn_pad d = {{}, in, Enum(xnn_pad_symmetric), {}, {}, Real()};
        for (size_t i = 0; i < rank; i++) d.before[i] = Coin() ? 0 : Step(), d.after[i] = Coin() ? 0 : Step();
        return Set(d, {in}, {shape_});
      }
      case xnn_kind_tile: {
        xnn_tile d = {{}, in, Coin(), rank};
        for (size_t i = 0; i < rank; i++) d.values[i] = d.broadcast ? shape_[i] : Coin() ? 1 : Step();
        return Set(d, {in}, {d.broadcast ? Broadcasting(shape_) : shape_});
      }
      case xnn_kind_gather: {
        const xnn_gather d = {{}, in, {Pick({xnn_i32, xnn_i64})}, Axis(), Coin() ? 0 : Step(), Coin()};
        return Set(d, {in, d.indices}, {shape_, AnyShape(choose_(3))});
      }
      case xnn_kind_shuffle:
        return Set(xnn_shuffle{{}, in, Enum(xnn_shuffle_channels), {Step(), Step()}}, {in}, {Image(2, Channels())});
      default:
        r_.output = {Pick({xnn_i32, xnn_i64})};
        return Set(xnn_shape{{}, in, r_.output}, {in}, {shape_});
    }
  }

  void MakeSequence(xnn_format in) {
    const xnn_format f32 = {};
    const size_t batch = Small(), tokens = choose_(20), channels = choose_(40);
    r_.output = r_.kind == xnn_kind_lstm ? in : r_.kind == xnn_kind_real_fft ? xnn_format{xnn_c64} : f32;
    if (r_.kind == xnn_kind_real_fft)
      return Set(xnn_real_fft{{}, Coin() ? Channels() : size_t{1} << choose_(9)}, {f32}, {shape_});
    if (r_.kind == xnn_kind_rotary) {
      const Shape angles = {tokens, channels / 2};
      return Set(xnn_rotary{{}, Coin()}, {f32, f32, f32}, {{batch, tokens, channels}, angles, angles});
    }
    if (r_.kind == xnn_kind_detection) {
      const xnn_detection d = {{}, Small(), Real(), Coin() ? 0.5F : Real(), {Real(), Real(), Real(), Real()}};
      return Set(d, {f32, f32, f32, f32},
                 {{batch, tokens, 3 + Small()}, {batch, tokens}, {batch, tokens}, {tokens, 4}});
    }
    if (r_.kind == xnn_kind_attention) {
      const xnn_attention d = {{}, Real(), Real(), Coin(), Coin()};
      const size_t key_heads = Small(), heads = key_heads * Small(), keys = choose_(70);
      const auto laid = [&](size_t h, size_t t) {
        return d.tokens_first ? Shape{batch, t, h, channels} : Shape{batch, h, t, channels};
      };
      std::vector<Shape> shapes = {laid(heads, tokens), laid(key_heads, keys), laid(key_heads, keys)};
      if (Coin()) shapes.push_back(Broadcasting({batch, heads, tokens, keys}));
      return Set(d, std::vector<xnn_format>(shapes.size()), shapes);
    }
    xnn_lstm d = {{}, in, in, in.scale != 0 ? xnn_format{xnn_i16, 1.0F / 2048} : in, channels, Channels()};
    for (size_t gate = 0; gate < 4; gate++) {
      d.input_weights[gate] = d.recurrent_weights[gate] = AnyWeights().data();
      d.input_weight_scales[gate] = d.recurrent_weight_scales[gate] = Rarely() ? Real() : 0.01F;
    }
    d.cell_clip = Real();
    const Shape state = {batch, d.units <= 1000 ? d.units : 1};
    Set(d, {in, in, d.cell}, {{batch, tokens, channels}, state, state});
  }

  const Chooser& choose_;
  AnyOperator& r_;
  Shape shape_;
};

}  // namespace

HiddenConstants::HiddenConstants() { ProtectConstants(PROT_NONE); }
HiddenConstants::~HiddenConstants() { ProtectConstants(PROT_READ); }

AnyOperator::AnyOperator(const Chooser& choose, std::optional<xnn_kind> kind, std::optional<xnn_type> type,
                         const std::optional<Shape>& shape)
    : kind(kind ? *kind : static_cast<xnn_kind>(choose(xnn_kind_count))) {
  Maker(choose, this).Make(type, shape);
}

xnn_result AnyOperator::Create(const xnn_context* context, xnn_operator** op) const {
  std::vector<uint64_t> own = descriptor;
  own[0] = reinterpret_cast<uintptr_t>(context);
  return xnn_create_sized(kind, own.data(), descriptor_size, op);
}

// Integers start at 0 and rise slowly, so that many are valid indices.
std::vector<Array> AnyOperator::Inputs(size_t gap) const {
  std::vector<Array> arrays;
  for (size_t i = 0; i < shapes.size(); i++) {
    const xnn_format format = formats[i];
    Array& array = arrays.emplace_back(format.type, shapes[i], gap);
    for (size_t at = 0; at < array.size(); at++) {
      const size_t mixed = (at + i) * 37 % 101;
      const bool is_index = format.type == xnn_bool || format.type == xnn_i32 || format.type == xnn_i64;
      array.Set(at, is_index            ? static_cast<double>(mixed / 70)
                    : format.scale != 0 ? static_cast<double>(mixed)
                                        : static_cast<double>(mixed) / 16 - 2);
    }
  }
  return arrays;
}

}  // namespace xnn_test
