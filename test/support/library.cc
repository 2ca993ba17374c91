#include "test/support/library.h"

#include <cstdlib>

extern "C" {
#include "src/graph/passes.h"
#include "src/runtime/cpu.h"
#include "src/runtime/executor.h"
}

namespace xnn_test {
namespace {

constexpr size_t kMaxThreads = 8;
const bool kWorkersForced = (xnn_force_workers(kMaxThreads), true);

unsigned Seed() {
  const char* text = std::getenv("XNN_TEST_SEED");
  return text != nullptr ? static_cast<unsigned>(std::strtoul(text, nullptr, 10)) : 1;
}

}  // namespace

size_t IsaCount() {
  size_t count = 0;
  while (xnn_isa_name(count) != nullptr) count++;
  return count;
}

std::string IsaLabel(const ::testing::TestParamInfo<size_t>& info) { return xnn_isa_name(info.param); }

pthreadpool_t Pool(size_t threads) {
  static pthreadpool_t pools[kMaxThreads + 1];
  if (threads > 1 && pools[threads] == nullptr) {
    pools[threads] = pthreadpool_create(threads);
    // New workers spin until their first task.
    xnn_parallel_for(pools[threads], threads, [](void*, size_t) {}, nullptr);
  }
  return pools[threads];
}

Context MakeContext(const xnn_options& options) {
  xnn_context* context = nullptr;
  xnn_create_context(&options, &context);
  return {context, xnn_destroy_context};
}

ForcedBands::ForcedBands(size_t bands) { xnn_force_bands(bands); }
ForcedBands::~ForcedBands() { xnn_force_bands(0); }

Random::Random(std::string_view steering)
    : steering_(steering),
      seed_(Seed()),
      engine_(seed_),
      trace_(__FILE__, __LINE__, "XNN_TEST_SEED=" + std::to_string(seed_)) {}

size_t Random::Size(size_t min, size_t max) {
  if (steering_.empty()) return std::uniform_int_distribution<size_t>(min, max)(engine_);
  const auto byte = static_cast<uint8_t>(steering_[0]);
  steering_.remove_prefix(1);
  return min + byte % (max - min + 1);
}

// Under clang, the standard library's distribution takes two logarithms for each number.
float Random::Real(float min, float max) {
  return std::min(static_cast<float>(engine_()) * 0x1p-32F, 1 - 0x1p-24F) * (max - min) + min;
}

void IsaTest::SetUp() {
  kernels = xnn_isa_kernels(GetParam());
  if (kernels == nullptr) GTEST_SKIP() << "this processor lacks " << xnn_isa_name(GetParam());
  const xnn_options options = {.max_isa = kernels->isa};
  ASSERT_OK(xnn_create_context(&options, &context));
  if (std::string(xnn_isa(context)) != kernels->isa) GTEST_SKIP() << "XNN_MAX_ISA is lower";
}

}  // namespace xnn_test
