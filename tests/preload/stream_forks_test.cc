// A WAL's stream beside forks, flushes of every stream, and cancellation.

#include <pthread.h>
#include <stdio_ext.h>
#include <sys/resource.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "tests/preload/fixture.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

// Runs in each fork after the preload's handlers, as that of a library which
// was initialised earlier does.
std::atomic<void (*)()> late_fork_handler{nullptr};

void InstallLateForkHandler() {
  pthread_atfork(
      [] {
        if (const auto handler = late_fork_handler.load()) handler();
      },
      nullptr, nullptr);
}
__attribute__((used, section(".preinit_array"))) void (*const kInstall)() =
    InstallLateForkHandler;

void ForkAndWait() {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  EXPECT_EQ(WaitFor(child), 0);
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
  for (int i = 0; i < 40; ++i) ForkAndWait();
  is_done = true;
  writer.join();
  ASSERT_EQ(fclose(stream), 0);
  EXPECT_TRUE(ReadAsOutsider() == log_.bytes());
}

// Its writer needs table_mutex with the stream locked.
TEST_F(CallsTest, ForksGoOnBesideAFlushThatWaitsForOurStream) {
  WriteFile(dir_ / "LOCK", "");
  const auto run = [&](int (*flush)(FILE*), bool forks_first) {
    FILE* stream = fopen(path_.c_str(), "w");
    ASSERT_TRUE(CommitTo(stream, log_.Add(100)));
    flockfile(stream);
    if (forks_first) late_fork_handler = [] { usleep(600000); };
    std::thread flusher([&] {
      if (forks_first) usleep(100000);
      EXPECT_EQ(flush(nullptr), 0);
    });
    if (!forks_first) usleep(100000);
    std::thread forker(ForkAndWait);
    usleep(400000);  // For both to get as far as they can.
    EXPECT_EQ(fdatasync(fileno(stream)), 0);
    EXPECT_EQ(StatSize(), 107U);
    EXPECT_EQ(ftell(stream), 107);
    funlockfile(stream);
    flusher.join();
    forker.join();
  };
  int (*const flushes[])(FILE*) = {fflush, fflush_unlocked, [](FILE*) {
                                     _flushlbf();
                                     return 0;
                                   }};
  for (const auto flush : flushes) {
    for (const bool forks_first : {false, true}) {
      EXPECT_EQ(WaitFor(Fork([&] { run(flush, forks_first); })), 0);
    }
  }
}

TEST_F(CallsTest, ForksGoOnBesideAHandlerThatFlushesEveryStream) {
  WriteFile(dir_ / "LOCK", "");
  FILE* stream = fopen(path_.c_str(), "w");
  ASSERT_TRUE(CommitTo(stream, log_.Add(100)));
  // To wait for its own fork, it would nap hundreds of times.
  late_fork_handler = [] {
    rusage before{};
    rusage after{};
    getrusage(RUSAGE_THREAD, &before);
    EXPECT_EQ(fflush(nullptr), 0);
    getrusage(RUSAGE_THREAD, &after);
    EXPECT_LT(after.ru_nvcsw - before.ru_nvcsw, 100);
  };
  ForkAndWait();
  late_fork_handler = nullptr;
  ASSERT_EQ(fclose(stream), 0);
}

TEST_F(CallsTest, ForksGoOnBesideAHandlerThatFlushesARecord) {
  WriteFile(dir_ / "LOCK", "");
  const auto run = [&](int earlier_commits) {
    FILE* stream = fopen(path_.c_str(), "w");
    for (int i = 0; i < earlier_commits; ++i) {
      ASSERT_TRUE(CommitTo(stream, log_.Add(100)));
    }
    const std::string record = log_.Add(100);
    ASSERT_EQ(fwrite(record.data(), 1, record.size(), stream), record.size());
    late_fork_handler = [] { EXPECT_EQ(fflush(nullptr), 0); };
    ForkAndWait();
    late_fork_handler = nullptr;
    ASSERT_TRUE(CommitTo(stream, log_.Add(100)));
    ASSERT_EQ(fclose(stream), 0);
    EXPECT_TRUE(ReadAsOutsider() == log_.bytes());
  };
  EXPECT_EQ(WaitFor(Fork([&] { run(0); })), 0);
  EXPECT_EQ(WaitFor(Fork([&] { run(2); })), 0);
}

// The cancelled thread's cleanup needs a lock that the fork holds.
TEST_F(CallsTest, ForksGoOnBesideAFlushThatIsCancelled) {
  static std::mutex mutex;
  struct Cleanup {
    ~Cleanup() { const std::lock_guard lock(mutex); }
  };
  WriteFile(dir_ / "LOCK", "");
  EXPECT_EQ(WaitFor(Fork([&] {
              ASSERT_TRUE(CommitTo(fopen(path_.c_str(), "w"), log_.Add(100)));
              int ends[2];
              ASSERT_EQ(pipe(ends), 0);
              const std::string fill(fcntl(ends[1], F_GETPIPE_SZ), 'f');
              ASSERT_GT(write(ends[1], fill.data(), fill.size()), 0);
              ASSERT_GE(fputs("one too many", fdopen(ends[1], "w")), 0);
              pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                             nullptr);
              std::thread flusher([] {
                const Cleanup cleanup;
                ADD_FAILURE() << fflush(nullptr);
              });
              usleep(100000);
              std::thread forker(ForkAndWait);
              usleep(100000);
              pthread_cancel(flusher.native_handle());
              flusher.join();
              forker.join();
              _exit(HasFailure() ? 1 : 0);  // Without another flush.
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

}  // namespace
}  // namespace prewal::test
