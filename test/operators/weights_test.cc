#include "test/operators/weights.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <map>
#include <thread>

#include "test/support/array.h"
#include "test/support/failing_allocator.h"

namespace xnn_test {
namespace {

namespace fs = std::filesystem;

pid_t StartChild(const std::function<bool()>& succeeds) {
  std::fflush(nullptr);  // A sanitizer flushes in the child, which may have a limit on file size.
  const pid_t child = fork();
  if (child == 0) _exit(succeeds() ? 0 : 1);
  return child;
}

bool Succeeded(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(SharedWeights, AreSharedByContentFormatAndInstructionSet) {
  const Holder first({}, 100), same({}, 100);
  EXPECT_TRUE(first.has_packed && !same.has_packed);
  EXPECT_EQ(first.packed, same.packed);
  EXPECT_TRUE(Holder({}, 100, 1).has_packed);
  EXPECT_TRUE(Holder({}, 100, 0, "another").has_packed);
  EXPECT_EQ(Holder({.max_isa = "scalar"}, 100).has_packed, std::string(xnn_isa(nullptr)) != "scalar");
}

TEST(SharedWeights, DifferIfAnyOneWeightDoes) {
  std::vector<int8_t> weights(130);
  Array ones(xnn_i8, {weights.size()}), sum(xnn_i8, {1});
  ones.Fill([] { return 1; });
  const xnn_fully_connected d = {.input = {xnn_i8, 1},
                                 .output = {xnn_i8, 1},
                                 .input_channels = weights.size(),
                                 .output_channels = 1,
                                 .weights = weights.data(),
                                 .weight_format = {.type = xnn_i8, .scale = 1}};
  Operator zeros, other;
  ASSERT_OK(xnn_create_fully_connected(&d, zeros.out()));
  for (int8_t& weight : weights) {
    weight = 1;
    ASSERT_OK(xnn_create_fully_connected(&d, other.out()));
    ASSERT_TRUE(Runs(other, {&ones}, sum));
    ASSERT_EQ(sum[0], 1) << "weight " << &weight - weights.data();
    weight = 0;
  }
}

TEST(SharedWeights, LiveAsLongAsAnyHolder) {
  Random random;
  std::multimap<size_t, std::unique_ptr<Holder>> holders;
  for (int round = 0; round < 3000; round++) {
    const size_t seed = random.Size(0, 200), others = holders.count(seed);
    if (others != 0 && !random.OneIn(3)) {
      ASSERT_TRUE(holders.find(seed)->second->IsRight());
      holders.erase(holders.find(seed));
    } else {
      ASSERT_EQ(holders.emplace(seed, std::make_unique<Holder>(xnn_options{}, 20, seed))->second->has_packed,
                others == 0);
    }
  }
}

TEST(SharedWeights, ArePackedOnceByManyThreads) {
  std::atomic<size_t> packings = 0;
  std::vector<std::unique_ptr<Holder>> holders[4];
  std::vector<std::thread> threads;
  for (auto& own : holders) {
    threads.emplace_back([&] {
      for (size_t seed = 0; seed < 50; seed++) {
        own.push_back(std::make_unique<Holder>(xnn_options{}, 5000, seed, "reversed", [&] {
          packings++;
          std::this_thread::yield();
        }));
        EXPECT_TRUE(own.back()->IsRight());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(packings, 50U);
}

TEST(SharedWeights, DoNotWaitForAThreadThatAForkLeftBehind) {
  std::promise<void> packing, forked;
  std::thread packer([&] {
    const Holder holder({}, 100, 0, "reversed", [&] {
      packing.set_value();
      forked.get_future().wait();
    });
  });
  packing.get_future().wait();
  EXPECT_TRUE(Succeeded(StartChild([] { return Holder({}, 100).IsRight(); })));
  forked.set_value();
  packer.join();
}

TEST(SharedWeights, StayWithTheirAllocator) {
  FailingAllocator one, another;
  const xnn_options ours = {.memory = one.hooks()}, theirs = {.memory = another.hooks()};
  {
    const Holder plain({}, 100), first(ours, 100), same(ours, 100), other(theirs, 100);
    EXPECT_TRUE(first.has_packed && !same.has_packed && other.has_packed);
  }
  EXPECT_EQ(one.live, 0);
  EXPECT_EQ(another.live, 0);
  for (int failing = 1; one.countdown <= 0; failing++) {
    one.countdown = failing;
    const bool succeeded = Holder(ours, 100).IsRight();
    EXPECT_EQ(succeeded, one.countdown > 0);
    EXPECT_EQ(one.live, 0);
  }
}

class SharedPackings : public IsaTest {};

// Layers that differ in anything but their weights must not get each other's layout. An allocator of its own keeps a
// second operator from sharing.
TEST_P(SharedPackings, SuitEveryLayerThatHasTheSameWeights) {
  for (int round = 0; round < 12; round++) {
    const xnn_type type = random.Pick({xnn_f32, xnn_i8, xnn_u8}), data = random.OneIn(3) ? xnn_f32 : type;
    const size_t outputs = random.Pick({8, 24, 80, 144}), taps = random.Pick({1, 9}), depth = random.Pick({1, 8});
    const size_t one_in = random.Pick({1, 8});
    Array weights(type == xnn_u8 && data == xnn_f32 ? xnn_i8 : type, {outputs, taps, depth});
    weights.Fill([&] { return random.OneIn(one_in) ? random.Int(0, 9) : 0; });
    std::vector<Operator> shared(16);
    for (Operator& op : shared) {
      const size_t height = taps == 1 ? 1 : random.Pick({3, 3, 1, 9}), side = random.Pick({1, 4, 14, 56});
      const size_t groups = depth == 1 ? random.Pick<size_t>({1, outputs}) : random.Size(1, 2);
      const xnn_format format = {data, data == xnn_f32 ? 0.0F : 1.0F, data == xnn_f32 ? 0 : random.Int(0, 1)};
      xnn_convolution d = {.context = context,
                           .input = format,
                           .output = format,
                           .kernel = {height, taps / height},
                           .stride = {random.Size(1, 2), random.Size(1, 2)},
                           .padding = xnn_padding_same,
                           .input_channels = groups * depth,
                           .output_channels = outputs,
                           .groups = groups,
                           .weights = weights.data(),
                           .weight_format = {.type = weights.type(), .scale = 0.02F},
                           .expected_size = {side, random.Pick<size_t>({side, 1})}};
      const xnn_kind kind = random.OneIn(4) ? xnn_kind_transposed_convolution : xnn_kind_convolution;
      ASSERT_OK(xnn_create_sized(kind, &d, sizeof d, op.out()));
      FailingAllocator own;
      const Context apart = MakeContext({.max_isa = kernels->isa, .memory = own.hooks()});
      d.context = apart.get();
      Operator alone;
      ASSERT_OK(xnn_create_sized(kind, &d, sizeof d, alone.out()));

      Array input(data, {1, 3, 3, d.input_channels});
      input.Fill([&] { return random.Int(0, 9); });
      xnn_tensor given = input.tensor(), result;
      ASSERT_OK(xnn_output_shape(op, &given, 1, &result));
      const Array output(data, {result.shape, result.shape + 4}), expected(data, output.shape());
      ASSERT_TRUE(Runs(op, {&input}, output) && Runs(alone, {&input}, expected));
      ASSERT_EQ(output.Bytes(), expected.Bytes()) << xnn_kernel_name(op);
    }
  }
}

INSTANTIATE_FOR_EACH_ISA(SharedPackings);

// With a size that is read, and one that is mapped.
class WeightsCache : public ::testing::TestWithParam<size_t> {
 protected:
  bool Packs(size_t seed = 0, const std::string& inside = "") const {
    const std::string path = folder.path + inside;
    const Holder holder({.cache_dir = path.c_str()}, GetParam(), seed);
    EXPECT_TRUE(holder.IsRight());
    return holder.has_packed;
  }

  fs::path Fill() const {
    EXPECT_TRUE(Packs());
    return folder.Files().at(0);
  }

  Folder folder;
};

TEST_P(WeightsCache, PacksNothingOnceWarm) {
  const Holder uncached({}, GetParam());
  EXPECT_TRUE(Packs(0, "/new/folder") && Packs(1, "/new/folder"));
  EXPECT_FALSE(Packs(0, "/new/folder") || Packs(1, "/new/folder"));
}

TEST_P(WeightsCache, RebuildsADamagedTruncatedOrForeignFile) {
  const fs::path file = Fill();
  const std::string good = ReadFile(file);
  ASSERT_EQ(good.size(), 64 + GetParam());
  ASSERT_EQ(good.substr(0, 9), std::string("xnnwgts\0\1", 9));
  std::vector<std::string> damaged = {"", good.substr(0, 64), good.substr(0, good.size() - 1), good + '\0'};
  for (size_t place = 0; place <= 65; place++) (damaged.emplace_back(good))[place < 65 ? place : good.size() - 1] ^= 1;
  fs::remove(file);
  Packs(1);
  damaged.push_back(ReadFile(folder.Files().at(0)));
  for (const std::string& bytes : damaged) {
    WriteFile(file, bytes);
    ASSERT_TRUE(Packs());
    ASSERT_EQ(ReadFile(file), good);
  }
}

TEST_P(WeightsCache, CopesWithWhatIsNoFile) {
  const fs::path file = Fill();
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  EXPECT_TRUE(Packs() && !Packs());
  fs::remove(file);
  fs::create_symlink(file, file);
  EXPECT_TRUE(Packs() && !Packs());
  fs::remove(file);
  fs::create_directory(file);
  EXPECT_TRUE(Packs() && Packs());
  EXPECT_EQ(folder.Files().size(), 1U);
}

TEST_P(WeightsCache, PassesOverAFolderThatCannotBeWritten) {
  WriteFile(folder.path + "/file", "");
  for (const std::string& inside : {std::string("/file"), std::string("/file/below"), std::string(5000, 'x')}) {
    EXPECT_TRUE(Packs(0, inside) && Packs(0, inside));
  }
  fs::remove(folder.path + "/file");
  fs::permissions(Fill(), fs::perms(0444));
  fs::permissions(folder.path, fs::perms(0555));
  EXPECT_TRUE(Succeeded(StartChild([&] {
    // Root may write anywhere until it gives up its capabilities.
    __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
    return syscall(SYS_capset, &header, none) == 0 && !Packs() && Packs(1) && Packs(1) && !HasFailure();
  })));
  fs::permissions(folder.path, fs::perms::owner_all);
  EXPECT_EQ(folder.Files().size(), 1U);
}

TEST_P(WeightsCache, KeepsToTheLimitOnFileSize) {
  EXPECT_TRUE(Succeeded(StartChild([&] {
    const rlimit limit = {GetParam(), GetParam()};
    return setrlimit(RLIMIT_FSIZE, &limit) == 0 && Holder(folder.options(), GetParam()).IsRight();
  })));
  EXPECT_TRUE(folder.Files().empty());
}

TEST_P(WeightsCache, IsFilledBySeveralProcessesAtOnce) {
  const auto fill = [&] {
    for (size_t seed = 0; seed < 30; seed++) Packs(seed);
    return !HasFailure();
  };
  for (const pid_t child : {StartChild(fill), StartChild(fill), StartChild(fill)}) EXPECT_TRUE(Succeeded(child));
  EXPECT_EQ(folder.Files().size(), 30U);
  for (size_t seed = 0; seed < 30; seed++) EXPECT_FALSE(Packs(seed));
}

TEST_P(WeightsCache, OutlivesItsFile) {
  const fs::path file = Fill();
  const Holder holder(folder.options(), GetParam());
  WriteFile(file, "replaced");
  EXPECT_TRUE(!holder.has_packed && holder.IsRight());
}

INSTANTIATE_TEST_SUITE_P(, WeightsCache, ::testing::Values(100, XNN_SMALLEST_MAPPED_WEIGHTS + 1));

TEST(WeightsCacheReader, SurvivesRandomFiles) {
  Random random;
  for (int round = 0; round < 300; round++) {
    std::vector<uint8_t> input(random.Pick({1, 5, 9, 105}));
    for (uint8_t& byte : input) byte = static_cast<uint8_t>(random.OneIn(4) ? 0 : random.Int(0, 255));
    ASSERT_TRUE(SurvivesFile(input.data(), input.size())) << round;
  }
}

TEST(WeightsCacheOfAnOperator, FollowsTheWeights) {
  const Folder folder;
  const xnn_options options = folder.options();
  xnn_context* context;
  ASSERT_OK(xnn_create_context(&options, &context));
  Array input(xnn_f32, {1, 100}), weights(xnn_f32, {100, 100}), output(xnn_f32, {1, 100});
  input.Fill([] { return 1; });
  for (const double weight : {1, 2, 1, 2}) {
    weights.Fill([&] { return weight; });
    const xnn_fully_connected d = {
        .context = context, .input_channels = 100, .output_channels = 100, .weights = weights.data()};
    Operator op;
    ASSERT_OK(xnn_create_fully_connected(&d, op.out()));
    ASSERT_TRUE(Runs(op, {&input}, output));
    EXPECT_TRUE(Matches(output, std::vector<double>(100, 100 * weight)));
    EXPECT_GT(xnn_bytes(op), weights.size() * sizeof(float));
  }
  EXPECT_EQ(folder.Files().size(), 2U);
  xnn_destroy_context(context);
}

}  // namespace
}  // namespace xnn_test
