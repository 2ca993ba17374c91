// The promises about threads, and about being a good guest in a process.
#include <malloc.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <cfloat>
#include <thread>

#include "test/graph/model.h"
#include "test/support/convolution.h"

extern "C" {
#include "src/runtime/float_mode.h"
}

namespace xnn_test {
namespace {

// Multiplies a vector by itself.
class Square {
 public:
  explicit Square(float value, size_t size = 4096) : input_(xnn_f32, {size}), output_(xnn_f32, {size}) {
    const xnn_binary d = {.function = xnn_fn_multiply};
    const xnn_tensor inputs[] = {input_.Fill([&] { return value; }).tensor(), input_.tensor()},
                     output = output_.tensor();
    EXPECT_EQ(xnn_create_binary(&d, op_.out()), xnn_ok);
    EXPECT_EQ(xnn_setup(op_, inputs, 2, &output), xnn_ok);
  }

  bool Gives(float expected, pthreadpool_t pool) {
    output_.Set(0, -1);
    const auto* values = static_cast<const float*>(output_.data());
    return xnn_run(op_, pool) == xnn_ok &&
           std::all_of(values, values + output_.size(), [&](float value) { return value == expected; });
  }

 private:
  Array input_, output_;
  Operator op_;
};

template <typename Body>
int StatusOfChild(Body body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(Guest, FlushesDenormalsOnEveryThreadAndRestoresTheMode) {
  Square square(1e-20F);
  if (xnn_running_float_mode != xnn_float_flushing) GTEST_SKIP() << "this emulator would flush f16 denormals too";
  EXPECT_TRUE(square.Gives(0, Pool(3)));
  volatile float tiny = 1e-20F;
  EXPECT_GT(tiny * tiny, 0);
}

TEST(Guest, IgnoresAndKeepsTheCallersRounding) {
  Square square(1 + FLT_EPSILON);
  std::fesetround(FE_UPWARD);
  const bool right = square.Gives(1 + 2 * FLT_EPSILON, nullptr);
  volatile float x = 1 + FLT_EPSILON;
  const volatile float rounded_up = x * x;
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(right);
  EXPECT_EQ(rounded_up, 1 + 3 * FLT_EPSILON);
}

TEST(Guest, WorkersSleepBetweenRuns) {
  ASSERT_TRUE(Square(3).Gives(9, Pool(2)));
  // A spinning worker would burn this whole pause.
  const std::clock_t before = std::clock();
  usleep(20000);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
}

TEST(Guest, ManySmallRunsOnMoreThreadsThanCores) {
  Square square(3, 512);
  const char* runs = std::getenv("XNN_TEST_RUNS");
  for (long i = runs != nullptr ? std::strtol(runs, nullptr, 10) : 300; i > 0; i--)
    ASSERT_TRUE(square.Gives(9, Pool(8)));
}

TEST(Guest, SeparateObjectsRunAtOnceOnOnePool) {
  pthreadpool_t pool = Pool(2);
  std::vector<std::thread> threads;
  for (int t = 1; t <= 4; t++) {
    threads.emplace_back([=] {
      const auto value = static_cast<float>(t);
      for (int round = 0; round < 20; round++) EXPECT_TRUE(Square(value).Gives(value * value, t % 2 ? pool : nullptr));
      Random random;  // The same in each thread, so that they share packed weights and generated code.
      const xnn_convolution d = {.kernel = {1, 1}, .input_channels = 64, .output_channels = 80};
      EXPECT_TRUE(ConvolutionTester(d, {1, 8, 8, 64}).one_thread().Test(random));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Guest, SeparateGraphsAreCompiledAndRunAtOnce) {
  const Context context = MakeContext({.jit = xnn_jit_always});
  Pool(2);
  std::vector<std::thread> threads;
  for (size_t t = 0; t < 4; t++) {
    threads.emplace_back([&, pool_size = 1 + t % 2] {
      Random random;
      Model model(context.get(), random, 2);
      const xnn_id x = model.Input({{1, 9, 8, 16}, {2, 5, 7, 16}});
      model.Output(model.Binary(xnn_fn_add, x, model.Convolve(model.Convolve(x, 3, 0), 1, 16)));
      for (size_t round = 0; round < 4; round++)
        EXPECT_TRUE(model.Agrees(model.Compile(pool_size).get(), round % 2, pool_size));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Guest, RunsInAForkedChild) {
  Square square(3);
  ASSERT_TRUE(square.Gives(9, Pool(2)));
  EXPECT_EQ(StatusOfChild([&] { return square.Gives(9, nullptr) && Square(2).Gives(4, nullptr) ? 0 : 1; }), 0);
}

// The threadsafe style starts the program afresh, so nothing has been detected yet.
TEST(GuestDeathTest, StartsSilentlyWithoutSysAndProc) {
  const std::string empty = ::testing::TempDir();
  const auto hide = [&] {
    return (chroot(empty.c_str()) == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot(empty.c_str()) == 0));
  };
  if (StatusOfChild([&] { return hide() ? 0 : 1; }) != 0) GTEST_SKIP() << "chroot is not allowed";
  if (StatusOfChild([] { return execl("/proc/self/exe", "self", "--gtest_filter=-*", nullptr); }) != 0) {
    GTEST_SKIP() << "under this emulator the program cannot start itself";
  }
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(hide() && std::string(xnn_isa(nullptr)) != "scalar" && Square(3).Gives(9, nullptr) ? 0 : 1),
              ::testing::ExitedWithCode(0), "^$");
}

TEST(Guest, MemoryStaysFlat) {
  Random random;
  Model model(nullptr, random, 2);
  const xnn_id x = model.Input({{1, 2, 2, 2}, {2, 1, 3, 2}});
  model.Output(model.Binary(xnn_fn_add, x, model.Convolve(x, 1, 2)));
  const Graph lasting = model.Compile();
  const auto rounds = [&](size_t count) {
    for (size_t i = 0; i < count; i++) {
      ASSERT_TRUE(Square(2, 1 + i % 100).Gives(4, nullptr));
      ASSERT_OK(model.Reshape(model.Compile().get(), 1));
      ASSERT_OK(model.Reshape(lasting.get(), i % 2));
    }
  };
  const auto held = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  rounds(200);
  const size_t before = held();
  rounds(10000);
  EXPECT_LE(held(), before + (64 << 10));
  EXPECT_TRUE(model.Agrees(lasting.get()));
}

TEST(Version, IsThatOfTheHeader) { EXPECT_STREQ(xnn_version(), XNN_VERSION); }

TEST(InstructionSet, IsCappedByTheOptionAndByTheEnvironment) {
  xnn_context* context = nullptr;
  const xnn_options unknown = {.max_isa = "z80"};
  EXPECT_REFUSED(xnn_create_context(&unknown, &context), "scalar");
  EXPECT_EQ(StatusOfChild(
                [] { return setenv("XNN_MAX_ISA", "scalar", 1) + std::string(xnn_isa(nullptr)).compare("scalar"); }),
            0);
  EXPECT_EQ(StatusOfChild([] { return setenv("XNN_MAX_ISA", "z80", 1) + (xnn_isa(nullptr) != nullptr); }), 0);
}

}  // namespace
}  // namespace xnn_test
