// prewal's threads write to a database's info log, which RocksDB closes.

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <thread>

#include "tests/support/log_builder.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

// Takes its time over the lines of prewal's threads that hold `text`.
class SlowLogger final : public rdb::Logger {
 public:
  SlowLogger(std::string text, bool writes_a_file)
      : text_(std::move(text)), writes_a_file_(writes_a_file) {}

  size_t GetLogFileSize() const override {
    return writes_a_file_ ? 0 : Logger::GetLogFileSize();
  }

  using Logger::Logv;
  void Logv(const char* format, va_list arguments) override {
    char line[512];
    static_cast<void>(vsnprintf(line, sizeof line, format, arguments));
    if (std::string_view(line).find(text_) == std::string_view::npos) return;
    if (std::this_thread::get_id() == engines_thread_) {
      ++lines_on_engines_thread;
      return;
    }
    ++lines_begun;
    usleep(300000);
    ++lines_ended;
  }

  int lines_on_engines_thread = 0;
  std::atomic<int> lines_begun{0};
  std::atomic<int> lines_ended{0};

 private:
  const std::string text_;
  const bool writes_a_file_;
  const std::thread::id engines_thread_ = std::this_thread::get_id();
};

class InfoLogTest : public DbTest {
 protected:
  Db OpenWithLogger(const std::string& prewal_options, const char* text,
                    bool writes_a_file = true) {
    rdb::Options options = PluginOptions(prewal_options);
    options.info_log = logger_ =
        std::make_shared<SlowLogger>(text, writes_a_file);
    return Open(options, path_);
  }

  std::shared_ptr<SlowLogger> logger_;
};

TEST_F(InfoLogTest, DatabaseClosesOnlyAfterALineThatIsUnderWay) {
  kernel_.StopClock();
  Db db = OpenWithLogger("mode=zeros", "(being_read)");
  // The line is to arrive though the first WAL has gone.
  PutRange(db.get(), 0, 3);
  ASSERT_OK(db->Flush({}));
  PutRange(db.get(), 3, 6);
  ReadFile(Wal());
  ASSERT_TRUE(Eventually([&] { return logger_->lines_begun == 1; }));
  db.reset();
  EXPECT_EQ(logger_->lines_ended, 1);
}

// It may take a lock that the host holds around its calls.
TEST_F(InfoLogTest, HostsOwnLoggerIsCalledByTheEngineAlone) {
  kernel_.StopClock();
  const Db db = OpenWithLogger("mode=zeros", "(being_read)", false);
  PutRange(db.get(), 0, 3);
  ReadFile(Wal());
  AwaitBackground();
  PutRange(db.get(), 3, 4);
  EXPECT_EQ(logger_->lines_begun, 0);
  EXPECT_EQ(logger_->lines_on_engines_thread, 1);
}

// It may use what main has destroyed.
TEST_F(InfoLogTest, HostsOwnLoggerIsNotCalledAtExit) {
  // The child's exit would wait for the threads of an earlier database.
  if (!GetStats().empty()) GTEST_SKIP() << "run it alone";
  struct FatalLogger : rdb::Logger {
    using Logger::Logv;
    void Logv(const char* /*format*/, va_list /*arguments*/) override {
      if (has_main_returned) _exit(1);
    }
    bool has_main_returned = false;
  };
  kernel_.StopClock();
  EXPECT_EQ(
      WaitFor(Fork([&] {
        const auto logger = std::make_shared<FatalLogger>();
        rdb::Options options = PluginOptions("mode=zeros");
        options.info_log = logger;
        const auto& file_system = options.env->GetFileSystem();
        std::unique_ptr<rdb::FSWritableFile> wal;
        ASSERT_OK(file_system->NewWritableFile(
            dir_ / "000001.log", file_system->OptimizeForLogWrite({}, options),
            &wal, nullptr));
        ASSERT_OK(wal->Append(LogBuilder().Add(100), {}, nullptr));
        // Its line is still to be written.
        EXPECT_EQ(WaitFor(Fork([] {})), 0);
        logger->has_main_returned = true;
        std::exit(7);
      })),
      7);
}

TEST_F(InfoLogTest, ClosedDatabaseGetsNoLine) {
  const std::string here = dir_ / "here";
  const std::string gone = dir_ / "gone";
  std::filesystem::create_directory(here);
  Db db = OpenWithLogger("metrics_file=" + here + "/m.prom", "cannot write");
  const auto fail_to_refresh = [&] {
    AwaitBackground();
    std::filesystem::rename(here, gone);
    kernel_.AdvanceClock(6 * core::kSecondNanos);
  };
  const auto refresh = [&] {
    std::filesystem::remove(gone + "/m.prom");
    std::filesystem::rename(gone, here);
    return Eventually([&] {
      kernel_.AdvanceClock(6 * core::kSecondNanos);
      return std::filesystem::exists(here + "/m.prom");
    });
  };
  fail_to_refresh();
  ASSERT_TRUE(Eventually([&] { return logger_->lines_ended == 1; }));
  ASSERT_TRUE(refresh());

  db.reset();
  fail_to_refresh();
  sleep(2);  // Four polls of the watcher.
  ASSERT_TRUE(refresh());
  EXPECT_EQ(logger_->lines_begun, 1);
}

}  // namespace
}  // namespace prewal::test
