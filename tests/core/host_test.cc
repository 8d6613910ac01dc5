// Living in someone else's process: fork, exit, signals and threads.

#include <fcntl.h>
#include <linux/magic.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <filesystem>
#include <list>
#include <thread>

#include "env/core/os/paths.h"
#include "env/core/os/process.h"
#include "env/core/wal_reader.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

class HostTest : public CoreTest {
 protected:
  // Processes signal each other through files.
  void Announce(const char* event) { WriteFile(dir_ / event, ""); }
  bool Await(const char* event) {
    return Eventually([&] { return std::filesystem::exists(dir_ / event); });
  }
};

// Tests of a host whose main ends with pthread_exit.
class LastThreadTest : public CoreTest {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    GTEST_SKIP() << "the sanitizers do not follow main's thread to its end";
#endif
  }

  // Runs `body` as the main of a child, and returns the child's exit code. The
  // thread is a new one, since GoogleTest's would catch the pthread_exit.
  static int RunMain(const std::function<void()>& body) {
    pid_t child = 0;
    std::thread([&] {
      static_cast<void>(fflush(nullptr));
      child = fork();
      if (child != 0) return;
      body();
      if (HasFailure()) _exit(1);
      pthread_exit(nullptr);
    }).join();
    // An alarm could not end it, since our threads block every signal.
    const bool has_ended = Eventually([&] {
      siginfo_t info{};
      waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT);
      return info.si_pid == child;
    });
    if (!has_ended) kill(child, SIGKILL);
    return WaitFor(child);
  }

  static bool HasMainEnded() {
    char byte = 0;
    return readlink("/proc/self/exe", &byte, 1) < 0;
  }
};

TEST_F(HostTest, ThreadsStartOnFirstNeedAndDoNotMultiply) {
  EXPECT_EQ(WaitFor(Fork([&] {
              std::list<ScratchDir> dirs;
              std::list<TestWal> wals;
              for (int i = 0; i < 20; ++i) {
                wals.emplace_back(dirs.emplace_back() / "1.log").Commit(1);
              }
              EXPECT_EQ(CountPrewalThreads(), 0);
              for (TestWal& wal : wals) wal.Commit(40);
              EXPECT_TRUE(wals.back().IsPadded());
              EXPECT_EQ(CountPrewalThreads(), 2);
            })),
            0);
}

TEST_F(HostTest, IdleThreadsEndAndComeBack) {
  EXPECT_EQ(
      WaitFor(Fork([&] {
        TestWal wal(path_, "mode=zeros");
        for (uint64_t round = 1; round <= 2; ++round) {
          wal.Commit(1);
          EXPECT_EQ(wal.Stats().activations, round);
          EXPECT_TRUE(Eventually([] { return CountPrewalThreads() == 2; }));
          kernel_.AdvanceClock(10 * core::kSecondNanos);
          EXPECT_TRUE(Eventually([] { return CountPrewalThreads() == 0; }));
          EXPECT_EQ(wal.Stats().reason, "idle");
        }
      })),
      0);
}

TEST_F(HostTest, WithoutAThreadItAppendsPlainly) {
  EXPECT_EQ(WaitFor(Fork([&] {
              kernel_.SetHook([](Call& call, const Proceed& proceed) {
                return call.op == Op::kStartThread ? Fail(EAGAIN) : proceed();
              });
              TestWal wal(path_, "mode=zeros");
              wal.Commit(5);
              EXPECT_EQ(wal.Stats().reason, "no_thread");
              EXPECT_EQ(ReadFile(path_), wal.expected());
            })),
            0);
}

TEST_F(HostTest, ExitWithoutCloseLeavesAStockFile) {
  EXPECT_EQ(WaitFor(Fork([&] {
              static auto* const wal = new TestWal(path_, "mode=zeros");
              wal->Commit(1, 100);
              std::exit(wal->IsPadded() ? 0 : 1);
            })),
            0);
  EXPECT_EQ(FileSize(path_), 107U);
}

// Needs a process in which no WAL has been opened yet.
TEST_F(HostTest, SealsBeforeAnOlderExitHandlerEndsTheProcess) {
  if (!core::Directory::AllStats().empty()) GTEST_SKIP() << "run it alone";
  EXPECT_EQ(WaitFor(Fork([&] {
              ASSERT_EQ(atexit([] { _exit(7); }), 0);
              static auto* const wal = new TestWal(path_, "mode=zeros");
              wal->Commit(1, 100);
              std::exit(0);
            })),
            7);
  EXPECT_EQ(FileSize(path_), 107U);
}

TEST_F(HostTest, SignalHandlerThatExitsMayStillWriteAndClose) {
  for (const Op op : {Op::kPwrite, Op::kFdatasync}) {
    EXPECT_EQ(WaitFor(Fork([&] {
                static TestWal* wal = nullptr;
                wal = new TestWal(path_, "mode=zeros");
                wal->Commit(1, 100);
                ASSERT_EQ(atexit([] {
                            if (wal->Append(100) != 0 || wal->Sync() != 0 ||
                                wal->writer().Close() != 0)
                              _exit(1);
                          }),
                          0);
                ASSERT_NE(signal(SIGUSR1, [](int) { std::exit(7); }), SIG_ERR);
                kernel_.SetHook([op](Call& call, const Proceed& proceed) {
                  const ssize_t result = proceed();
                  static std::atomic<bool> has_raised{false};
                  if (call.op == op && !call.WritesZeros() &&
                      !has_raised.exchange(true))
                    EXPECT_EQ(raise(SIGUSR1), 0);
                  return result;
                });
                wal->Commit(1, 100);
              })),
              7);
    EXPECT_EQ(FileSize(path_), 3 * 107U);
  }
}

TEST_F(HostTest, NoHandlerRunsUnderALockThatWasWaitedForOrHeldOverIo) {
  for (const bool waits : {false, true}) {
    EXPECT_EQ(WaitFor(Fork([&] {
                static std::atomic<bool> is_done{false};
                ASSERT_NE(signal(SIGUSR1, [](int) { _exit(is_done ? 7 : 1); }),
                          SIG_ERR);
                core::Mutex mutex{core::Mutex::Robust{}};
                std::atomic<pid_t> id{0};
                std::optional<core::MutexLock> other;
                if (waits) other.emplace(&mutex);
                std::thread syncer([&] {
                  sigset_t none{};
                  pthread_sigmask(SIG_SETMASK, &none, nullptr);
                  id = gettid();
                  const core::BriefLock lock(&mutex);
                  if (!waits) {
                    const core::SignalBlock for_io;
                    EXPECT_EQ(raise(SIGUSR1), 0);
                  }
                  is_done = true;
                });
                if (waits) {
                  EXPECT_TRUE(Eventually([&] { return IsAsleep(id); }));
                  pthread_kill(syncer.native_handle(), SIGUSR1);
                  other.reset();
                }
                syncer.join();
              })),
              7);
  }
}

TEST_F(HostTest, HandlerBorrowsTheBriefLockThatItHasInterrupted) {
  core::Mutex mutex{core::Mutex::Robust{}};
  std::atomic<pid_t> id{0};
  std::atomic<bool> has_entered{false};
  std::thread other;
  {
    const core::BriefLock interrupted(&mutex);
    EXPECT_FALSE(core::Mutex::IsAnyHeldByThisThread());
    const auto handler = [&]() PREWAL_UNCHECKED_LOCKING {
      {
        const core::MutexLock to_append(&mutex);
        EXPECT_TRUE(mutex.is_borrowed());
      }
      const core::BriefLock to_sync(&mutex);
    };
    handler();
    other = std::thread([&] {
      id = gettid();
      const core::MutexLock lock(&mutex);
      has_entered = true;
    });
    EXPECT_TRUE(Eventually([&] { return has_entered || IsAsleep(id); }));
    EXPECT_FALSE(has_entered);
  }
  other.join();
  EXPECT_TRUE(has_entered);
}

TEST_F(HostTest, SignalsAreBlockedAgainAfterAHandlerThatBlockedThemReturns) {
  const auto is_blocked = [](int number) {
    sigset_t mask{};
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, number) == 1;
  };
  const auto body = [&] {
    ASSERT_NE(signal(SIGUSR1, [](int) { const core::SignalBlock block; }),
              SIG_ERR);
    core::Mutex mutex{core::Mutex::Robust{}};
    {
      const core::BriefLock interrupted(&mutex);
      ASSERT_EQ(raise(SIGUSR1), 0);
      for (int i = 0; i < 2; ++i) {
        const core::SignalBlock for_io;
        EXPECT_TRUE(is_blocked(SIGUSR1) && is_blocked(SIGUSR2));
      }
    }
    EXPECT_FALSE(is_blocked(SIGUSR1) || is_blocked(SIGUSR2));
  };
  EXPECT_EQ(WaitFor(Fork(body)), 0);
}

// The worker takes one WAL's lock and then the policy's. A handler that exits
// takes every WAL's, so it must not run under the policy's.
class LockOrderTest : public CoreTest {
 protected:
  // Runs `test` in a child, with two WALs of which only the older has a record.
  void WithTwoWals(bool are_the_first,
                   const std::function<void(TestWal&, TestWal&)>& test) {
    const ScratchDir dir(ScratchDir::Medium::kMemoryIfPossible);
    const auto body = [&] {
      kernel_.StopClock();
      kernel_.file_system_magic = XFS_SUPER_MAGIC;
      std::optional<TestWal> earlier;
      if (!are_the_first)
        earlier.emplace(dir / "1.log", "mode=zeros").Commit(1);
      TestWal older(dir / "2.log", "mode=zeros");
      older.Commit(1);
      TestWal newer(dir / "3.log", "mode=zeros");
      test(older, newer);
    };
    EXPECT_EQ(WaitFor(Fork(body)), 0);
  }

  // Repeats `step` under thousands of signals. Each handler has the worker tend
  // `wal`, and then takes its lock.
  static void RepeatUnderSignals(TestWal& wal,
                                 const std::function<void()>& step) {
    static core::LiveWal* tended = nullptr;
    static sem_t handled;
    tended = &wal.writer();
    ASSERT_TRUE(wal.IsPadded());
    ASSERT_EQ(sem_init(&handled, 0, 0), 0);
    const auto handler = [](int) {
      core::Background::Get().Request(tended);
      usleep(20);
      static_cast<void>(tended->MustSeeAppends());
      sem_post(&handled);
    };
    step();
    ASSERT_NE(signal(SIGUSR1, handler), SIG_ERR);
    std::atomic<bool> is_done{false};
    std::thread sender([&, writer = pthread_self()] {
      for (const time_t end = time(nullptr) + 3; time(nullptr) < end;) {
        usleep(1);
        pthread_kill(writer, SIGUSR1);
        const timespec deadline = {time(nullptr) + 30, 0};
        if (sem_timedwait(&handled, &deadline) != 0) _exit(2);
      }
      is_done = true;
    });
    while (!is_done) step();
    sender.join();
  }
};

TEST_F(LockOrderTest, HoldsForAHandlerInTheSyncOfAnEmptyWal) {
  WithTwoWals(/*are_the_first=*/true, [](TestWal& older, TestWal& newer) {
    RepeatUnderSignals(older, [&] { EXPECT_EQ(newer.Sync(), 0); });
  });
}

// A database's first WAL is trimmed at once, and a later one by the background.
TEST_F(LockOrderTest, HoldsForAHandlerInTheSyncOfARetiredWal) {
  for (const bool are_the_first : {true, false}) {
    WithTwoWals(are_the_first, [](TestWal& older, TestWal& newer) {
      ASSERT_EQ(newer.Append(100), 0);
      RepeatUnderSignals(newer, [&] {
        EXPECT_EQ(older.Append(1), 0);
        EXPECT_EQ(older.Sync(), 0);
      });
    });
  }
}

// The handler of a fault can do this, since a lock does not block that signal.
TEST_F(HostTest, EnteringAgainInsideAnAppendDoesNotBlock) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  std::atomic<bool> has_entered{false};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    const ssize_t result = proceed();
    if (call.op == Op::kPwrite && !call.WritesZeros() &&
        !has_entered.exchange(true)) {
      EXPECT_EQ(wal.Append(100), 0);
      EXPECT_EQ(wal.Sync(), 0);
    }
    return result;
  });
  wal.Commit(2);
  ASSERT_EQ(wal.writer().Close(), 0);
  EXPECT_EQ(ReadFile(path_), wal.expected());
}

// LevelDB forgets its buffer only once the write has returned.
TEST_F(HostTest, BufferThatAHandlerFlushesAgainIsWrittenOnce) {
  for (const char* options : {"mode=zeros", "mode=off"}) {
    static TestWal* wal = nullptr;
    static std::string buffer;
    TestWal owned(path_, options);
    wal = &owned;
    wal->Commit(2);
    buffer = wal->log().Add(100);
    ASSERT_NE(signal(SIGUSR1, [](int) { EXPECT_EQ(wal->Write(buffer), 0); }),
              SIG_ERR);
    std::atomic<bool> has_raised{false};
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      const ssize_t result = proceed();
      if (call.data == buffer.data() && !has_raised.exchange(true)) {
        EXPECT_EQ(raise(SIGUSR1), 0);
      }
      return result;
    });
    ASSERT_EQ(wal->Write(buffer), 0);
    EXPECT_TRUE(has_raised);
    EXPECT_EQ(PeekFile(path_), wal->expected());
  }
  ASSERT_NE(signal(SIGUSR1, SIG_DFL), SIG_ERR);
}

TEST_F(HostTest, CommitsGoOnWhileTheProcessWideLockIsHeld) {
  for (const char* options : {"mode=auto", "mode=off"}) {
    TestWal wal(path_, options);
    wal.Commit(40);
    const core::MutexLock lock(&core::table_mutex);
    std::thread([&] {
      for (int i = 0; i < 500; ++i) {
        ASSERT_EQ(wal.Append(2000), 0);
        ASSERT_EQ(wal.Sync(), 0);
      }
    }).join();
  }
}

TEST_F(HostTest, AsynchronousCancellationWaitsAndThenEndsOnlyItsThread) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer does not follow asynchronous cancellation";
#endif
  bool has_finished = false;
  bool went_on = false;
  std::thread([&] {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    core::RunNoThrow(
        [&] { has_finished = pthread_cancel(pthread_self()) == 0; });
    went_on = true;
  }).join();
  EXPECT_TRUE(has_finished);
  EXPECT_FALSE(went_on);
}

TEST_F(LastThreadTest, ProcessEndsWithTheHostsLastThreadAndNoSooner) {
  kernel_.StopClock();  // A WAL that is left open stays padded.
  const std::string metrics = dir_ / "db.prom";
  for (const std::string& options :
       {std::string(), "metrics_file=" + metrics}) {
    for (const bool closes : {false, true}) {
      EXPECT_EQ(RunMain([&] {
                  auto* const wal = new TestWal(path_, "mode=zeros;" + options);
                  wal->Commit(1);
                  std::thread([wal, closes] {
                    if (!Eventually(HasMainEnded)) _exit(2);
                    wal->Commit(1);
                    // The background still serves this thread.
                    ReadFile(wal->path());
                    wal->Commit(1);
                    wal->AwaitMove();
                    if (closes) EXPECT_EQ(wal->writer().Close(), 0);
                    if (HasFailure()) _exit(3);
                  }).detach();
                }),
                0);
      EXPECT_EQ(FileSize(path_), 3 * 207U);
    }
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "reason=\"closed\"} 1",
                      ReadFile(metrics));
}

TEST_F(LastThreadTest, ExitHandlerOnOurThreadMayWriteANewWal) {
  static std::string next_path;
  next_path = dir_ / "000008.log";
  EXPECT_EQ(RunMain([&] {
              (new TestWal(path_, "mode=zeros"))->Commit(1);
              ASSERT_EQ(
                  atexit([] {
                    TestWal next(next_path, "mode=zeros");
                    next.Commit(3);
                    _exit(next.Stats().presizing && !HasFailure() ? 7 : 1);
                  }),
                  0);
            }),
            7);
}

TEST_F(LastThreadTest, ThreadOfAnotherOfOurLibrariesIsNotTheHosts) {
  EXPECT_EQ(RunMain([&] {
              TestWal(path_, "mode=zeros").Commit(1);
              std::thread([] {
                prctl(PR_SET_NAME, "prewal-watcher");
                // It too waits until it is the last.
                while (CountPrewalThreads() > 1) usleep(1000);
              }).detach();
            }),
            0);
}

TEST_F(LastThreadTest, IdleThreadsDoNotCutAnExitHandlerShort) {
  static std::string next_path;
  next_path = dir_ / "000008.log";
  EXPECT_EQ(RunMain([&] {
              TestWal(path_, "mode=zeros").Commit(1);
              ASSERT_EQ(atexit([] {
                          TestWal(next_path, "mode=zeros").Commit(1);
                          sleep(3);  // Idle threads end after two seconds.
                          _exit(7);
                        }),
                        0);
            }),
            7);
}

TEST_F(LastThreadTest, SignalsThatMainBlockedStayBlockedForExitHandlers) {
  EXPECT_EQ(RunMain([&] {
              (new TestWal(path_, "mode=zeros"))->Commit(1);
              sigset_t blocked;
              sigemptyset(&blocked);
              for (const int number : {SIGTERM, SIGPIPE, SIGUSR1}) {
                sigaddset(&blocked, number);
              }
              pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
              ASSERT_NE(signal(SIGTERM, [](int) { _exit(2); }), SIG_ERR);
              kill(getpid(), SIGTERM);
              kill(getpid(), SIGUSR1);
              ASSERT_NE(signal(SIGPIPE, SIG_DFL), SIG_ERR);
              ASSERT_EQ(atexit([] { _exit(raise(SIGPIPE) == 0 ? 7 : 1); }), 0);
            }),
            7);
}

// A writer may hold its stream's lock, for which fflush(NULL) waits.
TEST_F(HostTest, WalIsWrittenWhileTheListOfStreamsIsLocked) {
  kernel_.is_linux_6_1 = true;
  EXPECT_EQ(WaitFor(Fork([&] {
              flockfile(stderr);
              std::atomic<pid_t> flusher_id{0};
              std::thread flusher([&] {
                flusher_id = core::ThreadId();
                EXPECT_EQ(fflush(nullptr), 0);
              });
              // This reads /proc without a FILE, which would need the lock too.
              EXPECT_TRUE(Eventually([&] {
                return core::TextOf("/proc/self/task/" +
                                    std::to_string(flusher_id) + "/stat")
                           .find(") S ") != std::string::npos;
              }));
              TestWal(path_, "mode=zeros").Commit(3);
              funlockfile(stderr);
              flusher.join();
            })),
            0);
}

TEST_F(HostTest, ChildThatClosesDoesNotCutItsParentsWal) {
  TestWal wal(path_, "mode=zeros");
  ASSERT_EQ(wal.writer().Reserve(0, core::kMiB), 0);
  wal.Commit(1);
  const pid_t child = Fork([&] {
    ASSERT_TRUE(Await("written"));
    EXPECT_EQ(wal.writer().Close(), 0);
  });
  wal.Commit(5);
  Announce("written");
  EXPECT_EQ(WaitFor(child), 0);
  EXPECT_TRUE(wal.IsPadded());
  ASSERT_EQ(wal.writer().Close(), 0);
  EXPECT_EQ(ReadFile(path_), wal.expected());
}

TEST_F(HostTest, SizeAskedInAnotherProcessIsLogical) {
  const pid_t asker = Fork([&] {
    ASSERT_TRUE(Await("written"));
    uint64_t size_bytes = 0;
    ASSERT_EQ(core::ShownSize(path_, &size_bytes), 0);
    EXPECT_EQ(size_bytes, 107U);
  });
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1, 100);
  EXPECT_TRUE(wal.IsPadded());
  Announce("written");
  EXPECT_EQ(WaitFor(asker), 0);
}

TEST_F(HostTest, SignalMaskAndHandlersAreLeftAlone) {
  const auto signal_settings = [] {
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    std::vector<std::pair<int, sighandler_t>> settings;
    for (int number = 1; number <= SIGSYS; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      settings.emplace_back(sigismember(&mask, number), action.sa_handler);
    }
    return settings;
  };
  EXPECT_EQ(WaitFor(Fork([&] {
              const auto before = signal_settings();
              TestWal wal(path_, "mode=zeros");
              wal.Commit(1);
              ReadFile(path_);
              wal.Commit(1);
              wal.AwaitMove();
              EXPECT_EQ(signal_settings(), before);
            })),
            0);
}

TEST_F(HostTest, HandlersThatInterruptTheWriterLoseNothing) {
  EXPECT_EQ(WaitFor(Fork([&] {
              static std::atomic<int> signals{0};
              struct sigaction without_restart {};
              without_restart.sa_handler = [](int) { ++signals; };
              ASSERT_EQ(sigaction(SIGUSR1, &without_restart, nullptr), 0);
              std::atomic<bool> done{false};
              std::thread storm([&, writer = pthread_self()] {
                for (; !done; usleep(100)) pthread_kill(writer, SIGUSR1);
              });
              TestWal wal(path_, "mode=zeros");
              for (int i = 0; i < 200 || signals < 200; ++i)
                wal.Commit(1, 2500);
              EXPECT_TRUE(wal.IsPadded());
              EXPECT_EQ(wal.writer().Close(), 0);
              done = true;
              storm.join();
              EXPECT_TRUE(ReadFile(path_) == wal.expected());
            })),
            0);
}

TEST_F(HostTest, ForksWhileOtherThreadsWrite) {
  const ScratchDir other_dir;
  std::list<TestWal> wals;
  wals.emplace_back(path_, "mode=zeros");
  wals.emplace_back(other_dir / "000007.log", "mode=zeros");
  std::atomic<bool> done{false};
  std::vector<std::thread> writers;
  writers.reserve(wals.size());
  for (TestWal& wal : wals) {
    writers.emplace_back([&] {
      while (!done && !HasFailure()) wal.Commit(1);
    });
  }
  constexpr uint64_t kForks = 20;
  for (uint64_t fork = 0; fork < kForks; ++fork) {
    for (TestWal& wal : wals) {
      EXPECT_TRUE(
          Eventually([&] { return wal.Stats().presized_syncs > fork; }));
    }
    EXPECT_EQ(WaitFor(Fork([&] {
                for (TestWal& wal : wals) EXPECT_EQ(wal.writer().Close(), 0);
              })),
              0);
  }
  done = true;
  for (std::thread& writer : writers) writer.join();
  for (TestWal& wal : wals) {
    EXPECT_EQ(wal.Stats().plain_syncs, 0U);
    ASSERT_EQ(wal.writer().Close(), 0);
    EXPECT_TRUE(ReadFile(wal.path()) == wal.expected());
  }
}

TEST_F(HostTest, ExitWhileAnotherThreadWritesLeavesNoPadding) {
  EXPECT_EQ(
      WaitFor(Fork([&] {
        static auto* const wal = new TestWal(path_, "mode=zeros");
        wal->Commit(1);
        std::thread([] {
          while (wal->Append(100) == 0 && wal->Sync() == 0) {
          }
        }).detach();
        std::exit(Eventually([] { return wal->Stats().presized_syncs > 20; })
                      ? 0
                      : 1);
      })),
      0);
  EXPECT_NE(ReadFile(path_).back(), '\0');
}

}  // namespace
}  // namespace prewal::test
