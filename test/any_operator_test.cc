#include "test/support/any_operator.h"

#include <fstream>
#include <set>
#include <sstream>

#include "test/support/failing_allocator.h"

namespace xnn_test {
namespace {

// A short, seeded run of what operators_fuzzer.cc does.
TEST(AnyOperator, IsRefusedOrRunsAlikeEveryWay) {
  Random random;
  size_t accepted = 0, faults = 0;
  for (int round = 0; round < 4000 && faults < 20; round++) {
    bool ran;
    const std::string fault = Exercise([&](size_t n) { return random.Size(0, n - 1); }, &ran);
    EXPECT_EQ(fault, "") << "round " << round;
    accepted += ran;
    faults += !fault.empty();
  }
  EXPECT_GT(accepted, 1000U);
}

// docs/operators.md has a row for each kind, with the types that input 0 may have.
TEST(AnyOperator, TakesTheTypesThatTheManualLists) {
#define NAME(kind, descriptor) #kind,
  const char* const kinds[] = {XNN_OPERATOR_KINDS(NAME)};
  const char* const types[] = {"f32", "f16", "bf16", "i8", "u8", "i4", "i16", "i32", "i64", "bool", "c64"};
  std::ostringstream manual;
  manual << std::ifstream("docs/operators.md").rdbuf();
  Random random;
  for (int kind = 0; kind < xnn_kind_count; kind++) {
    std::string taken;
    for (int type = 0; type <= xnn_c64; type++) {
      bool accepted = false;
      for (int attempt = 0; attempt < 300 && !accepted; attempt++) {
        const AnyOperator any([&](size_t n) { return random.Size(0, n - 1); }, xnn_kind(kind), xnn_type(type));
        Operator op;
        accepted = any.formats[kind == xnn_kind_select].type == type && any.Create(nullptr, op.out()) == xnn_ok;
      }
      if (accepted) taken += std::string(taken.empty() ? "" : " ") + types[type];
    }
    if (taken == "f32 f16 bf16 i8 u8 i16 i32 i64 bool c64") taken = "any";
    const std::string row = "| `" + std::string(kinds[kind]) + "` | " + taken + " |";
    EXPECT_NE(manual.str().find(row), std::string::npos) << row;
  }
}

TEST(AnyOperator, SurvivesEveryFailedAllocation) {
  Random random;
  FailingAllocator allocator;
  const xnn_options options = {.jit = xnn_jit_always, .memory = allocator.hooks()};
  xnn_context* context = nullptr;
  ASSERT_OK(xnn_create_context(&options, &context));
  std::set<xnn_kind> kinds;
  for (int round = 0; round < 1500; round++) {
    const AnyOperator any([&](size_t n) { return random.Size(0, n - 1); });
    // Setup reads no data, so any distinct addresses do.
    std::vector<xnn_tensor> tensors(any.shapes.size() + 1);
    for (size_t i = 0; i < any.shapes.size(); i++) tensors[i] = Array(xnn_u8, any.shapes[i]).tensor();
    for (xnn_tensor& tensor : tensors) tensor.data = &tensor;
    const auto prepare = [&](Operator& op) {
      xnn_result result = op == nullptr ? any.Create(context, op.out()) : xnn_ok;
      if (result == xnn_ok) result = xnn_output_shape(op, tensors.data(), any.shapes.size(), &tensors.back());
      return result == xnn_ok ? xnn_setup(op, tensors.data(), any.shapes.size(), &tensors.back()) : result;
    };
    allocator.countdown = 0;
    if (Operator op; prepare(op) != xnn_ok) continue;
    kinds.insert(any.kind);
    for (ptrdiff_t failing = -allocator.countdown; failing > 0; failing--) {
      Operator op;
      allocator.countdown = failing;
      const xnn_result result = prepare(op);  // What is only a speed-up may be done without.
      ASSERT_TRUE(result == xnn_out_of_memory || result == xnn_ok) << xnn_last_error();
      ASSERT_OK(prepare(op));
    }
    ASSERT_EQ(allocator.live, 1) << "kind " << any.kind;
  }
  EXPECT_EQ(kinds.size(), size_t{xnn_kind_count});
  xnn_destroy_context(context);
  EXPECT_EQ(allocator.live, 0);
}

}  // namespace
}  // namespace xnn_test
