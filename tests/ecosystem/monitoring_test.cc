// The log and the shared counters, in hosts that make them hard to keep.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "env/core/report/board.h"
#include "tests/support/process.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using testing::IsSubstring;

class MonitoringTest : public CoreTest {
 protected:
  // A child starts with no board.
  static void InChild(const std::function<void()>& body) {
    EXPECT_EQ(WaitFor(Fork(body)), 0);
  }

  static std::vector<int> Boards() {
    std::vector<int> fds;
    for (const auto& [fd, path] : OpenFilesAt("/memfd:")) {
      if (path.find(core::kBoardName) != std::string::npos) fds.push_back(fd);
    }
    return fds;
  }

  static uint64_t SharedPlainSyncs() {
    core::StatsBlock slot;
    EXPECT_GT(pread(Boards().at(0), static_cast<void*>(&slot), sizeof slot,
                    sizeof(core::BoardHeader)),
              0);
    return slot.plain.count;
  }

  static void LogTo(const std::string& path, const std::string& line) {
    Options options;
    options.log_file = path;
    core::ChooseSink(options, nullptr)(core::Severity::kInfo, line);
  }
};

TEST_F(MonitoringTest, ProcessHasOneSealedBoardFromItsFirstWalOn) {
  InChild([&] {
    EXPECT_TRUE(Boards().empty());
    const ScratchDir other;
    close(STDIN_FILENO);
    core::Directory::Containing(path_)->Publish();
    const TestWal first(path_);
    const TestWal second(other / "1.log");
    ASSERT_EQ(Boards().size(), 1U);
    EXPECT_GT(Boards()[0], STDERR_FILENO);
    EXPECT_EQ(fcntl(Boards()[0], F_GETFD), FD_CLOEXEC);
    EXPECT_NE(ftruncate(Boards()[0], 0), 0);
  });
}

TEST_F(MonitoringTest, ChildDoesNotCountForItsParent) {
  InChild([&] {
    TestWal wal(path_, "mode=off");
    wal.Commit(3);
    InChild([&] {
      EXPECT_TRUE(Boards().empty());
      wal.Commit(1);
      EXPECT_EQ(wal.Stats().plain_syncs, 4U);
      EXPECT_EQ(SharedPlainSyncs(), 4U);
    });
    EXPECT_EQ(wal.Stats().plain_syncs, 3U);
    EXPECT_EQ(SharedPlainSyncs(), 3U);
  });
}

TEST_F(MonitoringTest, HostMayReuseTheBoardsNumber) {
  InChild([&] {
    TestWal wal(path_, "mode=off");
    const int number = Boards().at(0);
    const std::string own = dir_ / "own";
    ASSERT_EQ(dup2(open(own.c_str(), O_RDWR | O_CREAT, 0600), number), number);
    wal.Commit(3);
    InChild([&] { EXPECT_NE(fcntl(number, F_GETFD), -1); });
    TestWal(dir_ / "000008.log", "mode=off").Commit(2);
    EXPECT_EQ(SharedPlainSyncs(), 5U);
    EXPECT_EQ(FileSize(own), 0U);
  });
}

TEST_F(MonitoringTest, DatabaseRunsWithoutABoard) {
  for (const bool is_filtered : {false, true}) {
    InChild([&] {
      const rlimit limit = {sizeof(core::Board) - 1, RLIM_INFINITY};
      if (is_filtered) ForbidSystemCall(SYS_memfd_create, 0);
      if (!is_filtered) ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
      TestWal wal(path_, "mode=zeros");
      wal.Commit(3);
      EXPECT_EQ(wal.Stats().presized_syncs, 3U);
      EXPECT_TRUE(Boards().empty());
    });
  }
}

TEST_F(MonitoringTest, StderrMayBeASocketOrAPipeAndMayBreak) {
  for (const bool is_socket : {true, false}) {
    InChild([&] {
      int ends[2];
      ASSERT_EQ(
          is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends),
          0);
      ASSERT_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
      ASSERT_EQ(fcntl(ends[0], F_SETFL, O_NONBLOCK), 0);
      ASSERT_NE(signal(SIGPIPE, SIG_DFL), SIG_ERR);
      LogTo("/dev/stderr", "first");
      char text[100] = {};
      EXPECT_GT(read(ends[0], text, sizeof text - 1), 0);
      EXPECT_PRED_FORMAT2(IsSubstring, " first\n", text);
      for (int i = 0; i < 300; ++i)
        LogTo("/dev/stderr", std::string(3000, 'x'));
      close(ends[0]);
      LogTo("/dev/stderr", "last");
    });
  }
}

TEST_F(MonitoringTest, LogFileIsTriedAgainWithEachLine) {
  const std::string file = dir_ / "later/log";
  LogTo(file, "first");
  std::filesystem::create_directory(dir_ / "later");
  LogTo(file, "second");
  EXPECT_PRED_FORMAT2(IsSubstring, " second\n", ReadFile(file));
}

TEST_F(MonitoringTest, RecordingASyncTakesNoLockAndMakesNoSystemCall) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "the sanitizers make system calls of their own";
#endif
  InChild([&] {
    TestWal wal(path_, "mode=off");
    // Any call but the one that ends the process kills it. Taking a lock would
    // make one, to block signals.
    sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    const sock_fprog filter = {std::size(rules), rules};
    core::Directory& directory = wal.writer().directory();
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    directory.RecordSync({}, /*is_repeated=*/true);
    syscall(SYS_exit_group, directory.counters().plain.count == 1 ? 0 : 1);
  });
}

TEST_F(MonitoringTest, HistogramCountsAPowerOfTwoInTheBucketThatItEnds) {
  for (int bit = 1; bit < 32; ++bit) {
    const uint64_t power = uint64_t{1} << bit;
    core::StatsBlock block;
    for (const uint64_t value : {power / 2 + 1, power, power + 1}) {
      block.AddSync({true, value, 0, value * core::kMicrosecondNanos});
    }
    std::vector<uint64_t> expected(bit);
    expected.insert(expected.end(), {2, 1});
    Histogram micros;
    Histogram bytes;
    block.presized.all.AddTo(&micros);
    block.flush_bytes.AddTo(&bytes);
    EXPECT_EQ(micros.buckets, expected);
    EXPECT_EQ(bytes.buckets, expected);
  }
}

TEST_F(MonitoringTest, DirectoryThatIsMadeAgainIsShownUnderItsNewInode) {
  const std::string db = dir_ / "db";
  for (const char* former : {"first", "second"}) {
    std::filesystem::create_directory(db);
    struct stat status {};
    ASSERT_EQ(stat(db.c_str(), &status), 0);
    EXPECT_EQ(TestWal(db + "/1.log").writer().directory().counters().inode,
              status.st_ino);
    std::filesystem::rename(db, dir_ / former);
  }
}

TEST_F(MonitoringTest, LineNeedsNoLaterWrite) {
  TestWal wal(path_, "mode=zeros");
  const auto is_logged = [&](const char* text) {
    return Eventually(
        [&] { return wal.InfoLog().find(text) != std::string::npos; });
  };
  wal.Commit(1);
  ReadFile(path_);
  EXPECT_TRUE(is_logged("(being_read)"));

  for (int i = 0; i < 20; ++i) {
    wal.writer().directory().Report(core::Reason::kNoGain);
    wal.writer().directory().Report(core::Reason::kIdle);
  }
  kernel_.AdvanceClock(10 * core::kSecondNanos);
  EXPECT_TRUE(is_logged("earlier changes not logged"));
}

TEST_F(MonitoringTest, MetricsFileReplacesNoLink) {
  const std::string file = dir_ / "db.prom";
  std::filesystem::create_symlink("elsewhere", file);
  InChild([&] {
    TestWal wal(path_, "metrics_file=" + file);
    EXPECT_PRED_FORMAT2(IsSubstring, "not a regular file", wal.InfoLog());
  });
  EXPECT_TRUE(std::filesystem::is_symlink(file));
}

// If RocksDB has started threads, a child's exit would wait for them.
TEST_F(MonitoringTest, ExitWithoutCloseLeavesMetricsThatSayClosed) {
  if (!core::Directory::AllStats().empty()) GTEST_SKIP() << "run it alone";
  const std::string file = dir_ / "db.prom";
  InChild([&] {
    static auto* const wal =
        new TestWal(path_, "mode=zeros;metrics_file=" + file);
    wal->Commit(1);
    std::exit(0);
  });
  EXPECT_PRED_FORMAT2(IsSubstring,
                      "prewal_presizing{directory=\"" + dir_.path() + "\"} 0",
                      ReadFile(file));
}

}  // namespace
}  // namespace prewal::test
