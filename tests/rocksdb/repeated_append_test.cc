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
  // Creates the WAL and allocates its first blocks, as RocksDB does.
  void CreateWal(std::unique_ptr<rdb::FSWritableFile>* file) {
    options_.allow_fallocate = std::get<1>(GetParam());
    const auto& file_system = options_.env->GetFileSystem();
    ASSERT_OK(file_system->NewWritableFile(
        wal_,
        file_system->OptimizeForLogWrite(rdb::FileOptions(options_), options_),
        file, nullptr));
    ASSERT_OK((*file)->Allocate(0, 4096, {}, nullptr));
  }

  rdb::Options options_ = PluginOptions(std::get<0>(GetParam()));
  const std::string wal_ = dir_ / "000001.log";
};

INSTANTIATE_TEST_SUITE_P(Options, RepeatedAppendTest,
                         testing::Combine(testing::Values("mode=zeros",
                                                          "mode=auto"),
                                          testing::Bool()));

// RocksDB does so if a signal handler closes it before an append has returned.
TEST_P(RepeatedAppendTest, InsideTheFirstIsDroppedAtClose) {
  static std::unique_ptr<rdb::FSWritableFile> file;
  static const std::string record = LogBuilder().Add(100);
  EXPECT_EQ(
      WaitFor(Fork([&] {
        ASSERT_NO_FATAL_FAILURE(CreateWal(&file));
        ASSERT_NE(signal(SIGUSR1,
                         [](int) {
                           _exit(file->Append(record, {}, nullptr).ok() &&
                                         file->Close({}, nullptr).ok()
                                     ? 7
                                     : 1);
                         }),
                  SIG_ERR);
        kernel_.SetHook([](Call& call, const Proceed& proceed) {
          if (call.op == Op::kPwrite && call.offset == 0 && !call.WritesZeros())
            EXPECT_EQ(raise(SIGUSR1), 0);
          return proceed();
        });
        EXPECT_OK(file->Append(record, {}, nullptr));
      })),
      7);
  EXPECT_EQ(ReadFile(wal_), record);
}

// As when exit destroys the database while its writer waits for us.
TEST_P(RepeatedAppendTest, OfAnotherThreadIsDroppedAtClose) {
  const std::string record = LogBuilder().Add(100);
  std::unique_ptr<rdb::FSWritableFile> file;
  ASSERT_NO_FATAL_FAILURE(CreateWal(&file));

  std::thread closer;
  std::atomic<pid_t> closer_id{0};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite && call.offset == 0 && !call.WritesZeros()) {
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
  EXPECT_EQ(ReadFile(wal_), record);
}

}  // namespace
}  // namespace prewal::test
