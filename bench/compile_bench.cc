// The time to build and compile graphs of 1,000 and 10,000 nodes, which should be in proportion.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <vector>

#include "xnn.h"

namespace {

constexpr size_t kChannels = 16;

xnn_id Define(xnn_graph* graph, const xnn_graph_value& value) {
  xnn_id id = 0;
  xnn_graph_define(graph, &value, &id);
  return id;
}

// Four nodes: depthwise, pointwise, a residual add and an activation.
xnn_id AddBlock(xnn_graph* graph, xnn_id input) {
  static const std::vector<float> weights(kChannels * kChannels, 0.1F);
  const xnn_convolution depthwise = {.kernel = {3, 3},
                                     .padding = xnn_padding_same,
                                     .input_channels = kChannels,
                                     .output_channels = kChannels,
                                     .groups = kChannels,
                                     .weights = weights.data()};
  const xnn_convolution pointwise = {
      .kernel = {1, 1}, .input_channels = kChannels, .output_channels = kChannels, .weights = weights.data()};
  const xnn_binary add = {};
  const xnn_unary tanh = {.function = xnn_fn_tanh};
  const xnn_id filtered = Define(graph, {}), terms[] = {Define(graph, {}), input}, sum = Define(graph, {});
  const xnn_id output = Define(graph, {});
  xnn_graph_add_convolution(graph, &depthwise, &input, 1, filtered);
  xnn_graph_add_convolution(graph, &pointwise, &filtered, 1, terms[0]);
  xnn_graph_add_binary(graph, &add, terms, 2, sum);
  xnn_graph_add_unary(graph, &tanh, &sum, 1, output);
  return output;
}

// As before a program's first compile: no memory is mapped or cached. Otherwise only a small graph would find it so.
void CoolMemory(benchmark::State& state) {
  static std::vector<char> flood(64 << 20);
  state.PauseTiming();
  malloc_trim(0);
  for (size_t i = 0; i < flood.size(); i += 64) flood[i]++;
  benchmark::ClobberMemory();
  state.ResumeTiming();
}

// Blocks in a row, or side by side with every result alive until one concatenation.
void Compile(benchmark::State& state, bool wide, bool cold) {
  const size_t blocks = state.range(0) / 4;
  for (auto _ : state) {
    if (cold) CoolMemory(state);
    xnn_graph* graph;
    xnn_create_graph(nullptr, &graph);
    const xnn_id input = Define(graph, {xnn_role_input, {}, {nullptr, 4, {1, 32, 32, kChannels}}});
    std::vector<xnn_id> results;
    for (size_t i = 0; i < blocks; i++) {
      results.push_back(AddBlock(graph, wide || i == 0 ? input : results.back()));
    }
    const xnn_concatenate join = {.axis = 2};
    const size_t joined = wide ? blocks : 1;
    xnn_graph_add_concatenate(graph, &join, &results[blocks - joined], joined, Define(graph, {xnn_role_output}));
    if (xnn_graph_compile(graph, nullptr) != xnn_ok) state.SkipWithError(xnn_last_error());
    xnn_destroy_graph(graph);
  }
}

void Sizes(benchmark::internal::Benchmark* cases) { cases->Arg(1000)->Arg(10000)->Unit(benchmark::kMillisecond); }

BENCHMARK_CAPTURE(Compile, deep, false, false)->Apply(Sizes);
BENCHMARK_CAPTURE(Compile, wide, true, false)->Apply(Sizes);
BENCHMARK_CAPTURE(Compile, deep_cold, false, true)->Apply(Sizes);
BENCHMARK_CAPTURE(Compile, wide_cold, true, true)->Apply(Sizes);

}  // namespace

BENCHMARK_MAIN();
