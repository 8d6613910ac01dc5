// A record that RocksDB writes again because it is closed during the append.

#include <csignal>
#include <thread>
#include <tuple>

#include "tests/support/log_builder.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

// The parameters are prewal's options and RocksDB's allow_fallocate.
class RepeatedAppendTest
    : public DbTest,
      public testing::WithParamInterface<std::tuple<std::string, bool>> {
 protected:
  static rdb::Options EngineOptions() {
    rdb::Options options = PluginOptions(std::get<0>(GetParam()));
    options.allow_fallocate = std::get<1>(GetParam());
    return options;
  }
};

INSTANTIATE_TEST_SUITE_P(Options, RepeatedAppendTest,
                         testing::Combine(testing::Values("mode=zeros",
                                                          "mode=auto"),
                                          testing::Bool()));

// RocksDB does so if a signal handler closes it before an append has returned.
TEST_P(RepeatedAppendTest, InsideTheFirstIsDroppedAtClose) {
  const rdb::Options options = EngineOptions();
  const auto& file_system = options.env->GetFileSystem();
  const std::string path = dir_ / "000001.log";
  static std::unique_ptr<rdb::FSWritableFile> file;
  static const std::string record = LogBuilder().Add(100);
  EXPECT_EQ(WaitFor(Fork([&] {
              ASSERT_OK(file_system->NewWritableFile(
                  path,
                  file_system->OptimizeForLogWrite(rdb::FileOptions(options),
                                                   options),
                  &file, nullptr));
              ASSERT_OK(file->Allocate(0, 4096, {}, nullptr));
              ASSERT_NE(signal(SIGUSR1,
                               [](int) {
                                 _exit(file->Append(record, {}, nullptr).ok() &&
                                               file->Close({}, nullptr).ok()
                                           ? 7
                                           : 1);
                               }),
                        SIG_ERR);
              kernel_.SetHook([](Call& call, const Proceed& proceed) {
                if (call.op == Op::kPwrite && call.offset == 0)
                  EXPECT_EQ(raise(SIGUSR1), 0);
                return proceed();
              });
              EXPECT_OK(file->Append(record, {}, nullptr));
            })),
            7);
  EXPECT_EQ(ReadFile(path), record);
}

// As when exit destroys the database while its writer waits for us.
TEST_P(RepeatedAppendTest, OfAnotherThreadIsDroppedAtClose) {
  const rdb::Options options = EngineOptions();
  const auto& file_system = options.env->GetFileSystem();
  const std::string path = dir_ / "000001.log";
  const std::string record = LogBuilder().Add(100);
  std::unique_ptr<rdb::FSWritableFile> file;
  ASSERT_OK(file_system->NewWritableFile(
      path,
      file_system->OptimizeForLogWrite(rdb::FileOptions(options), options),
      &file, nullptr));
  ASSERT_OK(file->Allocate(0, 4096, {}, nullptr));

  std::thread closer;
  std::atomic<pid_t> closer_id{0};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite && call.offset == 0) {
      closer = std::thread([&] {
        closer_id = gettid();
        EXPECT_OK(file->Append(record, {}, nullptr));
      });
      EXPECT_TRUE(Eventually([&] { return IsAsleep(closer_id); }));
    }
    return proceed();
  });
  EXPECT_OK(file->Append(record, {}, nullptr));
  closer.join();
  EXPECT_OK(file->Close({}, nullptr));
  EXPECT_EQ(ReadFile(path), record);
}

}  // namespace
}  // namespace prewal::test
