#include <cmath>
#include <numeric>

#include "test/support/array.h"

extern "C" {
#include "src/jit/emitter.h"
#include "src/jit/gemm.h"
#include "src/params/gemm.h"
}

namespace xnn_test {
namespace {

// Packs small integers, whose sums are exact, and checks one call of a tile.
class GemmTester {
 public:
  GemmTester& m(size_t value) { return Set(m_, value); }
  GemmTester& n(size_t value) { return Set(n_, value); }
  GemmTester& k(size_t value) { return Set(k_, value); }
  GemmTester& runs(size_t value) { return Set(runs_, value); }
  GemmTester& gap(size_t value) { return Set(gap_, value); }
  GemmTester& steps(unsigned value) { return Set(steps_, value); }
  GemmTester& indirect() { return Set(indirect_, true); }  // Shuffled rows and runs.
  GemmTester& packed_a() { return Set(packed_a_, true); }  // [k][m]
  // Compares a generated kernel with the compiled one, on reals.
  GemmTester& generated_in(const xnn_context* value) { return Set(generated_in_, value); }
  GemmTester& accumulate() { return Set(accumulate_, true); }  // Each row has sums of its own to start from.

  ::testing::AssertionResult Test(const xnn_gemm_kernels& kernels, const xnn_gemm_tile& tile, Random& random) const {
    const bool paired = tile.weight_type == xnn_bf16;
    const size_t k = paired ? 2 * k_ : k_, size = xnn_type_size(kernels.row_type), padded_n = n_ + kernels.lanes;
    const size_t addend_columns = random.Pick({n_, random.Size(1, n_)});
    const auto small = [&] {
      return generated_in_ == nullptr ? random.Int(-4, 4) : random.OneIn(5000) ? INFINITY : random.Real(-2, 2);
    };
    Array a(kernels.row_type, packed_a_ ? Shape{k, m_} : Shape{m_ * runs_, k}, gap_);
    Array b(xnn_f32, {n_, runs_, k}), initial(xnn_f32, {m_, padded_n}), slopes(xnn_f32, {n_});
    Array addend(xnn_f32, {m_, addend_columns}, gap_), c(steps_ & xnn_step_narrow ? xnn_f16 : xnn_f32, {m_, n_}, gap_);
    for (Array* array : {&a, &b, &initial, &slopes, &addend}) array->Fill(small);

    const size_t run_bytes = xnn_gemm_run_bytes(&tile, k), panels = xnn_ceil_div(n_, tile.nr);
    const Buffer<uint8_t> packed(panels * runs_ * run_bytes);
    for (size_t part = 0; part < panels * runs_; part++) {
      const size_t column = part / runs_ * tile.nr;
      const xnn_gemm_pack_args args = {&tile,   b.At((column * runs_ + part % runs_) * k),
                                       xnn_f32, std::min(n_ - column, tile.nr),
                                       k,       runs_ * k,
                                       1,       &packed[part * run_bytes]};
      kernels.pack(&args);
    }

    std::vector<size_t> rows = Order(m_, random), runs = Order(runs_, random), row_offsets, run_offsets;
    const size_t pitch = (k + gap_) * size;
    for (const size_t row : rows) row_offsets.push_back(row * runs_ * pitch);
    for (const size_t run : runs) run_offsets.push_back(run * pitch);
    const xnn_gemm_args args = {
        .a = {m_, a.data(), packed_a_ ? 4 : runs_ * pitch, indirect_ ? row_offsets.data() : nullptr, run_offsets.data(),
              packed_a_ ? (m_ + gap_) * 4 : 0},
        .runs = runs_,
        .run = k_,
        .n = n_,
        .weights = packed.data(),
        .panel_stride = runs_ * run_bytes,
        .initial = static_cast<float*>(initial.data()),
        .initial_stride = accumulate_ ? padded_n * 4 : 0,
        .epilogue = {steps_, 0, kBounds, kSumBounds, c.data(), (n_ + gap_) * xnn_type_size(c.type()),
                     static_cast<float*>(addend.data()), (addend_columns + gap_) * 4, addend_columns,
                     static_cast<float*>(slopes.data())}};
    tile.multiply(&args);
    if (generated_in_ != nullptr) return GeneratedKernelAgrees(kernels, tile, args, c);

    std::vector<double> expected;
    for (size_t i = 0; i < m_; i++) {
      for (size_t j = 0; j < n_; j++) {
        double sum = initial[(accumulate_ ? i * padded_n : 0) + j];
        for (size_t p = 0; p < runs_ * k; p++) {
          sum += a[packed_a_ ? p * m_ + i : (rows[i] * runs_ + runs[p / k]) * k + p % k] * b[j * runs_ * k + p];
        }
        const double extra = j < addend_columns ? addend[i * addend_columns + j] : 0;
        expected.push_back(Rounded(c.type(), Finished(sum, extra, slopes[j])));
      }
    }
    const bool inexact = steps_ & xnn_step_hard_swish;
    auto result = Matches(c, expected, [&](size_t i) { return inexact * std::abs(expected[i]) / 1000; });
    if (!c.GapsAreUntouched()) result = ::testing::AssertionFailure() << "a gap was written";
    return result << " " << tile.name << " k " << k_ << " runs " << runs_ << " steps " << steps_;
  }

 private:
  static constexpr xnn_bounds kBounds = {-9, 11}, kSumBounds = {-7, 8};

  template <typename T>
  GemmTester& Set(T& field, T value) {
    field = value;
    return *this;
  }

  ::testing::AssertionResult GeneratedKernelAgrees(const xnn_gemm_kernels& kernels, const xnn_gemm_tile& tile,
                                                   xnn_gemm_args args, const Array& compiled) const {
    xnn_heap heap = {generated_in_};
    xnn_code_uses uses = {};
    const xnn_gemm_tile generated = xnn_generate_gemm(&tile, &kernels, &args, &uses, &heap);
    const Array c(compiled.type(), compiled.shape(), gap_);
    args.epilogue.output = c.data();
    generated.multiply(&args);
    xnn_release_code(&uses);
    xnn_heap_clear(&heap);
    std::vector<double> expected(c.size());
    for (size_t i = 0; i < c.size(); i++) expected[i] = compiled[i];
    if (generated.multiply == tile.multiply) return ::testing::AssertionFailure() << "none generated for " << tile.name;
    if (!c.GapsAreUntouched()) return ::testing::AssertionFailure() << "a gap was written";
    return Matches(c, expected) << " " << tile.name << " k " << k_ << " runs " << runs_ << " steps " << steps_;
  }

  std::vector<size_t> Order(size_t count, Random& random) const {
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 1; indirect_ && i < count; i++) std::swap(order[i], order[random.Size(0, i)]);
    return order;
  }

  double Finished(double x, double addend, double slope) const {
    if (steps_ & xnn_step_floor) x = std::max<double>(x, kBounds.min);
    if (steps_ & xnn_step_ceiling) x = std::min<double>(x, kBounds.max);
    if (steps_ & xnn_step_add) {
      x += addend;
      if (steps_ & xnn_step_sum_floor) x = std::max<double>(x, kSumBounds.min);
      if (steps_ & xnn_step_sum_ceiling) x = std::min<double>(x, kSumBounds.max);
    }
    if (steps_ & xnn_step_prelu) return x < 0 ? x * slope : x;
    return steps_ & xnn_step_hard_swish ? x * std::clamp(x + 3, 0.0, 6.0) / 6 : x;
  }

  size_t m_ = 1, n_ = 1, k_ = 1, runs_ = 1, gap_ = 0;
  unsigned steps_ = 0;
  const xnn_context* generated_in_ = nullptr;
  bool indirect_ = false, packed_a_ = false, accumulate_ = false;
};

class Gemm : public IsaTest {
 protected:
  // Calls check(tile, test) for each tile that this instruction set adds.
  template <typename Check>
  void ForEachTile(Check check) {
    size_t tested = 0;
    const auto of = [](const auto* format) { return format != nullptr ? &format->gemm : nullptr; };
    for (const xnn_gemm_kernels* family :
         {kernels->gemm, of(kernels->gemm_bf16), of(kernels->gemm_f16), of(kernels->gemm_widening)}) {
      for (size_t t = 0; family != nullptr && t < family->tile_count && !HasFailure(); t++) {
        const xnn_gemm_tile& tile = family->tiles[t];
        if (std::string(tile.name).rfind(std::string(kernels->isa) + " ", 0) != 0) continue;
        whole_ = (tile.nr - 1) / family->lanes * family->lanes;
        check(tile, [&](const GemmTester& tester) { return tester.Test(*family, tile, random); });
        tested++;
      }
    }
    if (tested == 0) GTEST_SKIP() << "the tiles are those of its parent";
  }

  // Any shape that the tile takes: only its last vector may be partial.
  GemmTester AnyShape(const xnn_gemm_tile& tile) {
    return GemmTester()
        .m(random.Size(1, 2 * tile.mr + 1))
        .n(random.Size(0, 1) * tile.nr + random.Size(whole_ + 1, tile.nr))
        .k(random.Size(1, 2 * tile.kr + 3))
        .gap(random.Pick({0, 3}));
  }

  size_t whole_ = 0;
};

TEST_P(Gemm, SizesAroundTheTile) {
  ForEachTile([&](const xnn_gemm_tile& tile, auto test) {
    for (size_t m = 1; m <= 2 * tile.mr + 1; m++) ASSERT_TRUE(test(AnyShape(tile).m(m)));
    for (size_t n = whole_ + 1; n <= tile.nr; n++) ASSERT_TRUE(test(AnyShape(tile).n(n)));
    for (size_t k = 1; k <= 2 * tile.kr + 17; k++) ASSERT_TRUE(test(AnyShape(tile).k(k)));
    ASSERT_TRUE(test(AnyShape(tile).m(1).n(9 * tile.nr)));
  });
}

TEST_P(Gemm, Indirect) {
  ForEachTile([&](const xnn_gemm_tile& tile, auto test) {
    for (size_t runs = 1; runs <= 9; runs++) ASSERT_TRUE(test(AnyShape(tile).runs(runs).indirect()));
  });
}

TEST_P(Gemm, AddsToGivenSums) {
  ForEachTile([&](const xnn_gemm_tile& tile, auto test) {
    for (int i = 0; i < 5; i++) ASSERT_TRUE(test(AnyShape(tile).accumulate()));
  });
}

TEST_P(Gemm, PackedLeftOperand) {
  ForEachTile([&](const xnn_gemm_tile& tile, auto test) {
    for (int i = 0; i < 5 && tile.kr == 1 && tile.weight_type == xnn_f32; i++) {
      ASSERT_TRUE(test(AnyShape(tile).packed_a()));
    }
  });
}

TEST_P(Gemm, Epilogues) {
  ForEachTile([&](const xnn_gemm_tile& tile, auto test) {
    for (const unsigned steps : {0, 1, 3}) ASSERT_TRUE(test(AnyShape(tile).steps(steps)));  // Linear, ReLU, min/max.
    // Whole tiles that only clamp, to f32 or f16, may have paths of their own.
    for (const unsigned steps : {0, 2, 3, 128, 129, 131}) {
      for (const size_t gap : {0, 3}) ASSERT_TRUE(test(AnyShape(tile).m(2 * tile.mr).n(tile.nr).gap(gap).steps(steps)));
    }
    for (int i = 0; i < 30; i++) ASSERT_TRUE(test(AnyShape(tile).steps(random.Int(0, 255))));
  });
}

TEST_P(Gemm, GeneratedKernelsEqualCompiledOnes) {
  if (kernels->gemm->lanes != xnn_emitter_lanes()) GTEST_SKIP() << "there is no generator for this instruction set";
  ForEachTile([&](const xnn_gemm_tile& tile, auto test) {
    const bool reads_f16 = tile.weight_type == xnn_f16 || std::string(tile.name).find("widening") != std::string::npos;
    for (int i = 0; i < 60 && !reads_f16; i++) {
      GemmTester tester =
          AnyShape(tile).m(random.Size(1, 40)).n(random.Pick({tile.nr, random.Size(whole_ + 1, tile.nr)}));
      tester.k(random.Size(1, random.Pick({9, 150}))).runs(random.Size(1, 3)).steps(random.Int(0, 255));
      ASSERT_TRUE(test(tester.generated_in(context)));
    }
  });
}

INSTANTIATE_FOR_EACH_ISA(Gemm);

}  // namespace
}  // namespace xnn_test
