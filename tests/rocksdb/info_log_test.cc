// prewal's threads write to a database's info log, which RocksDB closes.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

#include "env/core/os/io.h"
#include "env/core/os/process.h"
#include "tests/support/log_builder.h"
#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

// Counts the lines that hold `text`, and can stall prewal's threads in them.
class CountingLogger final : public rdb::Logger {
 public:
  CountingLogger(std::string text, bool writes_a_file)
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
    EXPECT_TRUE(Eventually([&] { return !stalls; }));
    ++lines_ended;
  }

  std::atomic<bool> stalls{false};
  int lines_on_engines_thread = 0;
  std::atomic<int> lines_begun{0};
  std::atomic<int> lines_ended{0};

 private:
  const std::string text_;
  const bool writes_a_file_;
  const std::thread::id engines_thread_ = std::this_thread::get_id();
};

bool IsNapping(pid_t thread) {
  int call = 0;
  std::ifstream("/proc/self/task/" + std::to_string(thread) + "/syscall") >>
      call;
  return call == SYS_clock_nanosleep || call == SYS_nanosleep;
}

class InfoLogTest : public DbTest {
 protected:
  Db OpenWithLogger(const std::string& prewal_options, const char* text,
                    bool writes_a_file = true) {
    rdb::Options options = PluginOptions(prewal_options);
    options.info_log = logger_ =
        std::make_shared<CountingLogger>(text, writes_a_file);
    return Open(options, path_);
  }

  std::shared_ptr<CountingLogger> logger_;
};

TEST_F(InfoLogTest, DatabaseClosesOnlyAfterALineThatIsUnderWay) {
  kernel_.StopClock();
  Db db = OpenWithLogger("mode=zeros", "(being_read)");
  // The line is to arrive though the first WAL has gone.
  PutRange(db.get(), 0, 3);
  ASSERT_OK(db->Flush({}));
  PutRange(db.get(), 3, 6);
  logger_->stalls = true;
  ReadFile(Wal());
  ASSERT_TRUE(Eventually([&] { return logger_->lines_begun == 1; }));

  std::atomic<pid_t> closer_id{0};
  std::atomic<bool> is_closed{false};
  std::thread closer([&] {
    closer_id = core::ThreadId();
    db.reset();
    EXPECT_EQ(logger_->lines_ended, 1);
    is_closed = true;
  });
  // Nothing in a close naps but the wait for that line.
  EXPECT_TRUE(Eventually([&] { return is_closed || IsNapping(closer_id); }));
  EXPECT_FALSE(is_closed);
  logger_->stalls = false;
  closer.join();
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
  std::atomic<int> failures{0};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    const ssize_t result = proceed();
    if (call.op == Op::kOpen && result < 0 &&
        std::string_view(static_cast<const char*>(call.data)).rfind(here, 0) ==
            0) {
      ++failures;
    }
    return result;
  });
  const auto refresh_until = [&](const std::function<bool()>& condition) {
    EXPECT_TRUE(Eventually([&] {
      kernel_.AdvanceClock(6 * core::kSecondNanos);
      return condition();
    }));
    AwaitBackground();
  };
  const auto fail_and_recover = [&] {
    const int earlier_failures = failures;
    std::filesystem::rename(here, gone);
    refresh_until([&] { return failures > earlier_failures; });
    std::filesystem::remove(gone + "/m.prom");
    std::filesystem::rename(gone, here);
    refresh_until([&] { return std::filesystem::exists(here + "/m.prom"); });
  };
  fail_and_recover();
  EXPECT_EQ(logger_->lines_ended, 1);

  db.reset();
  fail_and_recover();
  EXPECT_EQ(logger_->lines_begun, 1);
}

}  // namespace
}  // namespace prewal::test
