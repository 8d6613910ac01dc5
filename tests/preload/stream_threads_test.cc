// A WAL's stream beside forks, flushes of every stream, and cancellation.

#include <pthread.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "tests/preload/fixture.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

// Runs in each fork after the preload's handlers, as that of a library which
// was initialised earlier does. The fork has table_mutex by then.
std::function<void()>* late_fork_handler = nullptr;

void InstallLateForkHandler() {
  pthread_atfork(
      [] {
        if (late_fork_handler != nullptr) (*late_fork_handler)();
      },
      nullptr, nullptr);
}
__attribute__((used, section(".preinit_array"))) void (*const kInstall)() =
    InstallLateForkHandler;

void ForkAndWait(std::function<void()> handler = [] {}) {
  late_fork_handler = &handler;
  const pid_t child = fork();
  if (child == 0) _exit(0);
  late_fork_handler = nullptr;
  EXPECT_EQ(WaitFor(child), 0);
}

// A thread that is expected to block.
class Blocker {
 public:
  // `work` calls Arm just before the call that blocks.
  explicit Blocker(const std::function<void(Blocker*)>& work)
      : thread_(work, this) {}

  void Arm() { id_ = gettid(); }
  std::thread& thread() { return thread_; }

  // It opens no FILE, since the C library's list of them may be locked.
  bool Blocks() const {
    return Eventually([&] {
      const std::string path = "/proc/self/task/" + std::to_string(id_);
      const int fd = open((path + "/stat").c_str(), O_RDONLY);
      std::string status(1000, '\0');
      const bool is_read = read(fd, status.data(), status.size()) > 0;
      close(fd);
      return is_read && status.find(") S ") != std::string::npos;
    });
  }

 private:
  std::atomic<pid_t> id_{0};
  std::thread thread_;
};

TEST_F(StreamTest, ForksGoOnBesideAThreadThatFlushesEveryStream) {
  OpenAndCommit();
  std::atomic<int> flushes{0};
  std::atomic<bool> is_done{false};
  std::thread writer([&] {
    for (; !is_done; ++flushes) {
      Buffer(log_.Add(10));
      EXPECT_EQ(fflush(nullptr), 0);
    }
  });
  for (int i = 0; i < 40; ++i) {
    const int before = flushes;
    EXPECT_TRUE(Eventually([&] { return flushes > before; }));
    ForkAndWait();
  }
  is_done = true;
  writer.join();
  EXPECT_TRUE(CloseStreamAndRead() == log_.bytes());
}

// The first commit needs table_mutex, and so waits for the fork.
TEST_F(StreamTest, ForksGoOnBesideACommitThatWaitsForThem) {
  RunAlone([&] {
    Open();
    std::atomic<bool> is_forking{false};
    Blocker writer([&](Blocker* self) {
      Buffer(log_.Add(100));
      EXPECT_TRUE(Eventually([&] { return is_forking.load(); }));
      self->Arm();
      EXPECT_EQ(fflush_unlocked(stream_), 0);
    });
    ForkAndWait([&] {
      is_forking = true;
      EXPECT_TRUE(writer.Blocks());
      // This takes every stream's lock.
      EXPECT_EQ(fflush(nullptr), 0);
    });
    writer.thread().join();
    EXPECT_TRUE(IsPadded());
    EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
  });
}

// The flush waits for the stream, and the fork for the flush.
TEST_F(StreamTest, ForksGoOnBesideAFlushThatWaitsForOurStream) {
  for (const auto flush : {fflush, fflush_unlocked}) {
    RunAlone([&] {
      OpenAndCommit();
      ASSERT_EQ(flush(nullptr), 0);  // The next has nothing else to wait for.
      flockfile(stream_);
      Blocker flusher([&](Blocker* self) {
        self->Arm();
        EXPECT_EQ(flush(nullptr), 0);
      });
      EXPECT_TRUE(flusher.Blocks());
      EXPECT_TRUE(CommitTo(stream_, log_.Add(100)));
      EXPECT_EQ(StatSize(), log_.size());
      EXPECT_EQ(ftell(stream_), log_.size());
      Blocker forker([](Blocker* self) { ForkAndWait([&] { self->Arm(); }); });
      EXPECT_TRUE(forker.Blocks());
      funlockfile(stream_);
      flusher.thread().join();
      forker.thread().join();
      EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
    });
  }
}

TEST_F(StreamTest, ForksGoOnBesideAHandlerThatFlushesARecord) {
  const std::function<int()> flushes[] = {
      [] { return fflush(nullptr); }, [&] { return fflush(stream_); },
      [&] { return fflush_unlocked(stream_); }};
  for (const auto& flush : flushes) {
    for (const bool is_padded : {false, true}) {
      RunAlone([&] {
        is_padded ? OpenAndCommit() : Open();
        Buffer(log_.Add(100));
        ForkAndWait([&] { EXPECT_EQ(flush(), 0); });
        ASSERT_TRUE(CommitTo(stream_, log_.Add(100)));
        EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
      });
    }
  }
}

TEST_F(StreamTest, ForksGoOnBesideAHandlerThatClosesAnEmptyWal) {
  RunAlone([&] {
    OpenAndCommit();
    const int empty =
        open((dir_ / "9.log").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
    ForkAndWait([&] { EXPECT_EQ(close(empty), 0); });
    EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
  });
}

// The cancelled thread's cleanup needs a lock that the fork holds.
TEST_F(StreamTest, ForksGoOnBesideAFlushThatIsCancelled) {
  static std::mutex mutex;
  struct Cleanup {
    ~Cleanup() { const std::lock_guard lock(mutex); }
  };
  RunAlone([&] {
    OpenAndCommit();
    ASSERT_EQ(fflush(nullptr), 0);  // The next has nothing else to wait for.
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    const std::string fill(fcntl(ends[1], F_GETPIPE_SZ), 'f');
    ASSERT_GT(write(ends[1], fill.data(), fill.size()), 0);
    ASSERT_GE(fputs("one too many", fdopen(ends[1], "w")), 0);
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, nullptr);
    Blocker flusher([](Blocker* self) {
      const Cleanup cleanup;
      self->Arm();
      ADD_FAILURE() << fflush(nullptr);
    });
    EXPECT_TRUE(flusher.Blocks());
    Blocker forker([](Blocker* self) { ForkAndWait([&] { self->Arm(); }); });
    EXPECT_TRUE(forker.Blocks());
    pthread_cancel(flusher.thread().native_handle());
    flusher.thread().join();
    forker.thread().join();
    _exit(HasFailure() ? 1 : 0);  // Another flush would block on the pipe.
  });
}

TEST_F(StreamTest, ThreadThatOnlyCommitsCanBeCancelled) {
  OpenAndCommit();
  const std::function<void()> calls[] = {
      [&] { fdatasync(fileno(stream_)); },
      [&] { CommitTo(stream_, log_.Add(100)); }};
  for (const auto& call : calls) {
    bool went_on = false;
    std::thread([&] {
      pthread_cancel(pthread_self());
      call();
      went_on = true;
    }).join();
    EXPECT_FALSE(went_on);
  }
  RunAlone([] {});
  Buffer(log_.Add(100));
  std::thread([&] {
    pthread_cancel(pthread_self());
    static_cast<void>(fclose(stream_));
  }).join();
  EXPECT_EQ(ReadAsOutsider(), log_.bytes());
}

}  // namespace
}  // namespace prewal::test
