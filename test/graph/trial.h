// A random graph of many nodes, called well and badly in a random order.
#ifndef XNN_TEST_GRAPH_TRIAL_H_
#define XNN_TEST_GRAPH_TRIAL_H_

#include "test/graph/generator.h"
#include "test/support/failing_allocator.h"

namespace xnn_test {

class Trial {
 public:
  Trial(Random& random, const char* isa, xnn_type type, bool reorders)
      : random_(random),
        context_(MakeContext(
            {.max_isa = isa, .jit = random.OneIn(4) ? xnn_jit_always : xnn_jit_auto, .memory = allocator_.hooks()})),
        model_(context_.get(), values_, 2, kMostElements),
        tolerance_(reorders ? 5e-3 : 0) {
    Generator(model_, random, type, reorders).Grow(random.Size(2, 20));
  }

  // Whether the graph gives what its operators give one by one, whatever came before, and leaks nothing.
  ::testing::AssertionResult Passes() {
    const ForcedBands bands(random_.OneIn(3) ? 0 : random_.Size(2, 12));
    if (random_.OneIn(4)) CompileWithABadNode();
    ::testing::AssertionResult result = CompileAndCall();
    if (result && allocator_.live != 1) return ::testing::AssertionFailure() << "more than the context is left";
    return result;
  }

  const Model& model() const { return model_; }

 private:
  static constexpr size_t kMostElements = 10000;

  Graph Create() {
    xnn_graph* graph = nullptr;
    xnn_create_graph(context_.get(), &graph);
    return {graph, xnn_destroy_graph};
  }

  // The node may be bad for one set of shapes only, so any status will do.
  void CompileWithABadNode() {
    const Graph graph = Create();
    model_.Build(graph.get());
    model_.BuildRefused(graph.get());
    xnn_graph_compile(graph.get(), Pool(random_.Size(1, 2)));
    for (const size_t variant : {1, 0}) model_.Reshape(graph.get(), variant);
  }

  // Now and then one of the call's allocations fails, and it is made again.
  xnn_result Retrying(const std::function<xnn_result()>& call) {
    if (!random_.OneIn(4)) return call();
    allocator_.countdown = random_.Int(1, 1 << random_.Int(2, 8));
    const xnn_result result = call();
    allocator_.countdown = 0;
    return result == xnn_out_of_memory ? call() : result;
  }

  void Misuse(xnn_graph* graph) {
    const auto id = static_cast<xnn_id>(random_.Size(0, random_.OneIn(2) ? 1 : model_.size()));
    xnn_tensor tensor = model_.data(0, 0).tensor();
    if (random_.OneIn(4)) tensor.rank = random_.Size(0, XNN_MAX_RANK + 1);
    tensor.shape[random_.Size(0, 3)] = random_.Pick<size_t>({0, 1, 2, 40, size_t{1} << 47, SIZE_MAX});
    const Ids ids = {id, id ^ 1};
    const xnn_tensor shapes[] = {tensor, tensor};
    xnn_graph_reshape(graph, ids.data(), shapes, random_.Size(1, 2));
    xnn_graph_shape(graph, id, &tensor);
    xnn_graph_bind(graph, id, nullptr);
    xnn_graph_compile(graph, nullptr);
  }

  ::testing::AssertionResult CompileAndCall() {
    const Graph graph = Create();
    pthreadpool_t pool = Pool(random_.Size(1, 2));
    if (model_.Build(graph.get()) != xnn_ok ||
        Retrying([&] { return xnn_graph_compile(graph.get(), pool); }) != xnn_ok) {
      return ::testing::AssertionFailure() << xnn_last_error() << '\n' << model_.Listing(0);
    }
    size_t variant = random_.Size(0, 1);
    for (size_t round = random_.Size(2, 3); round > 0; round--, variant ^= 1) {
      if (random_.OneIn(4)) Misuse(graph.get());
      Retrying([&] { return model_.Reshape(graph.get(), variant); });
      ::testing::AssertionResult result = model_.Agrees(graph.get(), variant, random_.Size(1, 3), tolerance_);
      if (!result) return result;
    }
    return ::testing::AssertionSuccess();
  }

  Random& random_;
  Random values_;
  FailingAllocator allocator_;
  Context context_;
  Model model_;
  double tolerance_;
};

}  // namespace xnn_test

#endif  // XNN_TEST_GRAPH_TRIAL_H_
