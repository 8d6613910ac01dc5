// Engines that write their logs in other ways than RocksDB does.

#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cwchar>
#include <map>
#include <thread>

#include "tests/preload/fixture.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

// As LevelDB up to 1.20.
bool CommitTo(FILE* stream, const std::string& record) {
  return fwrite_unlocked(record.data(), 1, 7, stream) == 7 &&
         fwrite_unlocked(&record[7], 1, record.size() - 7, stream) ==
             record.size() - 7 &&
         fflush_unlocked(stream) == 0 && fdatasync(fileno(stream)) == 0;
}

TEST_F(CallsTest, LogThatIsWrittenThroughStdioIsPresized) {
  WriteFile(dir_ / "LOCK", "");
  FILE* stream = fopen(path_.c_str(), "w");
  ASSERT_NE(stream, nullptr);
  for (const size_t bytes : {100, 20000, 100, 70000}) {
    ASSERT_TRUE(CommitTo(stream, log_.Add(bytes)));
    ASSERT_TRUE(HasTail());
  }
  ASSERT_GE(fputs("unflushed", stream), 0);
  ASSERT_EQ(fclose(stream), 0);
  EXPECT_TRUE(ReadAsOutsider() == log_.bytes() + "unflushed");
}

TEST_F(CallsTest, EachOfManyStreamsKnowsItsDescriptor) {
  WriteFile(dir_ / "LOCK", "");
  std::map<std::string, FILE*> streams;
  for (int number = 1; number <= 30; ++number) {
    const std::string path = dir_ / (std::to_string(number) + ".log");
    streams[path] = fopen(path.c_str(), "w");
    if (number % 3 == 0) {
      ASSERT_EQ(fclose(streams.extract(streams.begin()).mapped()), 0);
    }
  }
  for (const auto& [path, stream] : streams) {
    EXPECT_TRUE(std::filesystem::equivalent(
        path, "/proc/self/fd/" + std::to_string(fileno(stream))));
    EXPECT_EQ(fclose(stream), 0);
  }
}

TEST_F(CallsTest, StdioReportsAFailedWriteAndFlushesAtExit) {
  WriteFile(dir_ / "LOCK", "");
  const std::string record = log_.Add(100);
  EXPECT_EQ(WaitFor(Fork([&] {
              const rlimit limit = {150, 150};
              ASSERT_NE(signal(SIGXFSZ, SIG_IGN), SIG_ERR);
              ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
              FILE* stream = fopen(path_.c_str(), "w");
              EXPECT_TRUE(CommitTo(stream, record));
              EXPECT_FALSE(CommitTo(stream, record));
            })),
            0);
  EXPECT_EQ(WaitFor(Fork([&] {
              FILE* stream = fopen(path_.c_str(), "w");
              std::exit(CommitTo(stream, record) && fputs("last", stream) >= 0
                            ? 0
                            : 1);
            })),
            0);
  EXPECT_EQ(ReadAsOutsider(), record + "last");
}

TEST_F(CallsTest, ForksGoOnBesideAThreadThatFlushesEveryStream) {
  WriteFile(dir_ / "LOCK", "");
  FILE* stream = fopen(path_.c_str(), "w");
  std::atomic<bool> is_done{false};
  std::thread writer([&] {
    while (!is_done) {
      const std::string record = log_.Add(10);
      ASSERT_EQ(fwrite(record.data(), 1, record.size(), stream), record.size());
      ASSERT_EQ(fflush(nullptr), 0);
    }
  });
  for (int i = 0; i < 40; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    EXPECT_EQ(WaitFor(child), 0);
  }
  is_done = true;
  writer.join();
  ASSERT_EQ(fclose(stream), 0);
  EXPECT_TRUE(ReadAsOutsider() == log_.bytes());
}

// Its writer needs table_mutex with the stream locked.
TEST_F(CallsTest, ForksGoOnBesideAFlushThatWaitsForOurStream) {
  WriteFile(dir_ / "LOCK", "");
  EXPECT_EQ(WaitFor(Fork([&] {
              FILE* stream = fopen(path_.c_str(), "w");
              ASSERT_TRUE(CommitTo(stream, log_.Add(100)));
              flockfile(stream);
              std::thread flusher([] { EXPECT_EQ(fflush(nullptr), 0); });
              usleep(100000);
              std::thread forker([&] {
                const pid_t child = fork();
                if (child == 0) _exit(0);
                EXPECT_EQ(WaitFor(child), 0);
              });
              usleep(200000);  // For the fork to get as far as it can.
              EXPECT_EQ(fdatasync(fileno(stream)), 0);
              EXPECT_EQ(StatSize(), 107U);
              EXPECT_EQ(ftell(stream), 107);
              funlockfile(stream);
              flusher.join();
              forker.join();
            })),
            0);
}

TEST_F(CallsTest, ThreadThatOnlyCommitsCanBeCancelled) {
  WriteFile(dir_ / "LOCK", "");
  FILE* stream = fopen(path_.c_str(), "w");
  ASSERT_TRUE(CommitTo(stream, log_.Add(100)));
  const std::function<void()> calls[] = {
      [&] { fdatasync(fileno(stream)); },
      [&] { CommitTo(stream, log_.Add(100)); }};
  for (const auto& call : calls) {
    bool went_on = false;
    std::thread([&] {
      pthread_cancel(pthread_self());
      call();
      went_on = true;
    }).join();
    EXPECT_FALSE(went_on);
  }
  EXPECT_EQ(WaitFor(Fork([] {})), 0);
  ASSERT_EQ(fflush(stream), 0);
  std::thread([&] {
    pthread_cancel(pthread_self());
    static_cast<void>(fclose(stream));
  }).join();
  EXPECT_EQ(ReadAsOutsider(), log_.bytes().substr(0, FileSize(path_)));
}

TEST_F(CallsTest, OtherProgramsLogKeepsTheCLibrarysStream) {
  FILE* stream = fopen(path_.c_str(), "w");
  EXPECT_EQ(fwprintf(stream, L"wide"), 4);
  ASSERT_EQ(fclose(stream), 0);
}

TEST_F(CallsTest, LogWhoseHeadersComeAloneIsPresized) {
  Create(O_WRONLY);
  for (int i = 0; i < 3; ++i) {
    const std::string record = log_.Add(600);
    ASSERT_EQ(write(fd_, record.data(), 7), 7);
    ASSERT_EQ(write(fd_, &record[7], 600), 600);
    ASSERT_EQ(fdatasync(fd_), 0);
    EXPECT_TRUE(HasTail());
  }
  EXPECT_EQ(ReadAsOutsider(), log_.bytes());
}

// unserved_test.cc runs each of these, and reads what it reports.
class UnservedWriter : public CallsTest {
 protected:
  void CommitOften() {
    for (int i = 0; i < 64; ++i) Commit();
  }

  void CommitWithALockElsewhere() {
    const ScratchDir database;
    const int lock = open((database / "LOCK").c_str(), O_RDWR | O_CREAT, 0600);
    Create();
    Commit();
    ASSERT_EQ(close(lock), 0);
  }
};

TEST_F(UnservedWriter, WalDir) { CommitWithALockElsewhere(); }

TEST_F(UnservedWriter, Checkpoint) {
  WriteFile(dir_ / "MANIFEST-000005", "");
  CommitWithALockElsewhere();
}

TEST_F(UnservedWriter, Appending) {
  Create(O_WRONLY | O_APPEND);
  CommitOften();
}

TEST_F(UnservedWriter, Synchronous) {
  Create(O_WRONLY | O_DSYNC);
  CommitOften();
}

TEST_F(UnservedWriter, OpenedUnseen) {
  fd_ = openat(AT_FDCWD, path_.c_str(), O_WRONLY | O_CREAT, 0644);
  CommitOften();
}

TEST_F(UnservedWriter, Mapping) {
  WriteFile(dir_ / "LOCK", "");
  Create();
  ASSERT_EQ(ftruncate(fd_, 4096), 0);
  EXPECT_EQ(munmap(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, fd_, 0), 4096),
            0);
}

TEST_F(UnservedWriter, Encrypting) {
  WriteFile(dir_ / "LOCK", "");
  Create();
  ASSERT_EQ(write(fd_, "ciphertext", 10), 10);
  CommitOften();
}

TEST_F(UnservedWriter, NoDatabase) {
  Create();
  ASSERT_EQ(write(fd_, "daily text", 10), 10);
  CommitOften();
}

}  // namespace
}  // namespace prewal::test
