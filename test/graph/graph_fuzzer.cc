// Graphs of many nodes, their reshapes, failed allocations and bad calls.
#include <cstdio>
#include <cstdlib>

#include "test/graph/trial.h"

extern "C" {
#include "src/runtime/cpu.h"
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  xnn_test::Random random({reinterpret_cast<const char*>(data), size});
  const char* isa = xnn_isa_name(xnn_test::IsaCount() - random.Size(1, xnn_test::IsaCount()));
  const xnn_type type = random.Pick({xnn_f32, xnn_f32, xnn_f32, xnn_i8, xnn_u8, xnn_f16});
  const bool reorders = type == xnn_f32 && random.OneIn(2);
  const ::testing::AssertionResult result = xnn_test::Trial(random, isa, type, reorders).Passes();
  if (result) return 0;
  std::fprintf(stderr, "FAULT on %s: %s\n", isa, result.message());
  std::abort();
}
