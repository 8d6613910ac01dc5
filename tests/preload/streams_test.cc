// A WAL that is written through a FILE, as by LevelDB up to 1.20.

#include <sys/resource.h>

#include <csignal>
#include <cwchar>
#include <functional>
#include <map>

#include "env/core/format/log_format.h"
#include "tests/preload/fixture.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

TEST_F(StreamTest, IsPresized) {
  Open();
  for (const size_t bytes : {100, 20000, 100, 65500, 70000, 100}) {
    ASSERT_TRUE(CommitTo(stream_, log_.Add(bytes)));
    ASSERT_TRUE(IsPadded());
    ASSERT_EQ(StatSize(), log_.size());
  }
  ASSERT_GE(fputs("unflushed", stream_), 0);
  EXPECT_TRUE(CloseStreamAndRead() == log_.bytes() + "unflushed");
}

TEST_F(StreamTest, IsPresizedIfMadeOfADescriptor) {
  stream_ = fdopen(open(path_.c_str(), O_WRONLY | O_CREAT, 0644), "w");
  ASSERT_TRUE(CommitTo(stream_, log_.Add(100)));
  EXPECT_TRUE(IsPadded());
  EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
}

TEST_F(StreamTest, GoesOnOverAMove) {
  OpenAndCommit();
  const uint64_t inode = InodeOf(path_);
  ReadAsOutsider();
  EXPECT_TRUE(Eventually([&] {
    return CommitTo(stream_, log_.Add(100)) && InodeOf(path_) != inode;
  }));
  EXPECT_TRUE(CloseStreamAndRead() == log_.bytes());
}

TEST_F(StreamTest, EachOfManyWritesItsOwnFile) {
  std::map<std::string, FILE*> streams;
  const std::string record = log_.Add(100);
  const auto close_first = [&] {
    const auto [path, stream] = *streams.begin();
    streams.erase(path);
    ASSERT_EQ(fclose(stream), 0);
    EXPECT_EQ(ReadFile(path), record + path);
  };
  for (int number = 1; number <= 30; ++number) {
    const std::string path = dir_ / (std::to_string(number) + ".log");
    streams[path] = fopen(path.c_str(), "w");
    ASSERT_TRUE(CommitTo(streams[path], record));
    ASSERT_GE(fputs(path.c_str(), streams[path]), 0);
    if (number % 3 == 0) close_first();
  }
  while (!streams.empty()) close_first();
}

TEST_F(StreamTest, BytesOfCallsWithoutAHookKeepTheirOrder) {
  // The larger makes the C library flush by itself.
  for (const size_t bytes : {100, 200000}) {
    OpenAndCommit();
    const std::string first = log_.Add(100);
    const std::string text(bytes, 't');
    Buffer(first);
    ASSERT_EQ(fputc('c', stream_), 'c');
    ASSERT_GT(fprintf(stream_, "%d%s", 7, text.c_str()), 0);
    Buffer("last");
    ASSERT_EQ(fflush_unlocked(stream_), 0);
    ASSERT_EQ(fdatasync(fileno(stream_)), 0);
    EXPECT_TRUE(CloseStreamAndRead() == log_.bytes() + "c7" + text + "last");
  }
}

TEST_F(StreamTest, AnyOtherUseSealsAndWritingGoesOn) {
  fpos_t position;
  const std::function<bool()> uses[] = {
      [&] { return fflush(stream_) == 0; },
      [&] { return fflush(nullptr) == 0; },
      [&] { return fflush_unlocked(nullptr) == 0; },
      [&] { return fwrite(log_.Add(9).data(), 1, 16, stream_) == 16; },
      [&] { return ftell(stream_) == 3 * 107; },
      [&] { return ftello(stream_) == 3 * 107; },
      [&] { return fseek(stream_, 0, SEEK_END) == 0; },
      [&] {
        return fgetpos(stream_, &position) == 0 &&
               fsetpos(stream_, &position) == 0;
      },
      [&] { return freopen(path_.c_str(), "a", stream_) == stream_; },
  };
  for (const auto& use : uses) {
    SCOPED_TRACE(&use - uses);
    RunAlone([&] {
      OpenAndCommit();
      // After a skip, the descriptor's offset is not the log's.
      ReadAsOutsider();
      ASSERT_TRUE(CommitTo(stream_, log_.Add(100)));
      Buffer(log_.Add(100));
      EXPECT_TRUE(use());
      EXPECT_FALSE(IsPadded());
      ASSERT_TRUE(CommitTo(stream_, log_.Add(100)));
      EXPECT_EQ(ftell(stream_), log_.size());
      EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
    });
  }
}

TEST_F(StreamTest, HostMayChooseItsOwnBuffering) {
  static char buffer[1000];
  for (const int mode : {_IOFBF, _IOLBF, _IONBF}) {
    Open();
    ASSERT_EQ(setvbuf(stream_, buffer, mode, sizeof buffer), 0);
    for (const size_t bytes : {100, 70000, 100}) {
      ASSERT_TRUE(CommitTo(stream_, log_.Add(bytes)));
      EXPECT_EQ(FileSize(path_), log_.size());
    }
    EXPECT_TRUE(CloseStreamAndRead() == log_.bytes());
  }
}

TEST_F(StreamTest, TakesWideCharacters) {
  Open();
  EXPECT_EQ(fwprintf(stream_, L"wide"), 4);
  EXPECT_EQ(fflush_unlocked(stream_), 0);
  EXPECT_EQ(fwprintf(stream_, L"r"), 1);
  EXPECT_EQ(CloseStreamAndRead(), "wider");
}

TEST_F(StreamTest, ReportsAFailedWrite) {
  RunAlone([&] {
    const rlimit limit = {150, 150};
    ASSERT_NE(signal(SIGXFSZ, SIG_IGN), SIG_ERR);
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    Open();
    EXPECT_TRUE(CommitTo(stream_, log_.Add(100)));
    EXPECT_EQ(ferror(stream_), 0);
    EXPECT_FALSE(CommitTo(stream_, log_.Add(100)));
    EXPECT_EQ(errno, EFBIG);
    EXPECT_NE(ferror(stream_), 0);
    Buffer("more");
    EXPECT_EQ(fclose(stream_), EOF);
    EXPECT_EQ(errno, EFBIG);
  });
  EXPECT_EQ(FileSize(path_), 150U);
}

TEST_F(StreamTest, IsFlushedAtExit) {
  RunAlone([&] {
    OpenAndCommit();
    Buffer("last");
    std::exit(HasFailure() ? 1 : 0);
  });
  EXPECT_EQ(ReadAsOutsider(), log_.Add(100) + "last");
}

TEST_F(StreamTest, ChildThatFlushesAndClosesLeavesTheWalToItsParent) {
  OpenAndCommit();
  const pid_t child = fork();
  if (child == 0) _exit(fflush(nullptr) == 0 && fclose(stream_) == 0 ? 0 : 1);
  EXPECT_EQ(WaitFor(child), 0);
  ASSERT_TRUE(CommitTo(stream_, log_.Add(100)));
  EXPECT_TRUE(IsPadded());
  EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
}

TEST_F(StreamTest, ChildMayGoOnWriting) {
  OpenAndCommit();
  const std::string record = log_.Add(100);
  const pid_t child = fork();
  if (child == 0) _exit(CommitTo(stream_, record) ? 0 : 1);
  EXPECT_EQ(WaitFor(child), 0);
  ASSERT_TRUE(CommitTo(stream_, log_.Add(100)));
  EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
}

TEST_F(StreamTest, ChildMayFlushEveryStreamAfterItsParentsMove) {
  OpenAndCommit();
  const uint64_t inode = InodeOf(path_);
  ReadAsOutsider();
  ASSERT_TRUE(CommitTo(stream_, log_.Add(100)));
  const std::string record = log_.Add(100);
  const pid_t child = Fork([&] {
    ASSERT_TRUE(Eventually([&] { return InodeOf(path_) != inode; }));
    Buffer(record);
    EXPECT_EQ(fflush(nullptr), 0);
    EXPECT_EQ(fdatasync(fileno(stream_)), 0);
  });
  EXPECT_EQ(WaitFor(child), 0);
  EXPECT_TRUE(CloseStreamAndRead() == log_.bytes());
}

TEST_F(StreamTest, ExitInASignalHandlerThatClosesItLeavesAStockFile) {
  for (int round = 0; round < 5; ++round) {
    EXPECT_EQ(
        WaitFor(Fork([&] {
          OpenAndCommit();
          static FILE* const stream = stream_;
          // NOLINTNEXTLINE: as the handlers of some programs do.
          ASSERT_NE(
              signal(SIGALRM, [](int) { _exit(fclose(stream) == 0 ? 7 : 1); }),
              SIG_ERR);
          // The handler must not meet the lock of the allocator.
          const std::string record = log_.Add(100);
          ualarm(5000, 0);
          for (const int fd = fileno(stream);;) {
            ASSERT_EQ(write(fd, record.data(), 107), 107);
            fdatasync(fd);
          }
        })),
        7);
    // A padded file's size is a multiple of the block's.
    EXPECT_NE(FileSize(path_) % core::kBlockBytes, 0U);
  }
}

TEST_F(StreamTest, StreamWithoutADescriptorKeepsErrno) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer's own fclose asks for the descriptor";
#endif
  OpenAndCommit();
  char text[10] = "";
  FILE* memory = fmemopen(text, sizeof text, "w");
  errno = EDOM;
  EXPECT_EQ(fwrite_unlocked("text", 1, 4, memory), 4U);
  EXPECT_EQ(fclose(memory), 0);
  EXPECT_EQ(errno, EDOM);
  EXPECT_STREQ(text, "text");
  EXPECT_EQ(CloseStreamAndRead(), log_.bytes());
}

TEST_F(CallsTest, OtherProgramsStreamIsLeftAlone) {
  FILE* stream = fopen(path_.c_str(), "w");
  EXPECT_TRUE(CommitTo(stream, log_.Add(100)));
  EXPECT_FALSE(IsPadded());
  ASSERT_EQ(fclose(stream), 0);
}

}  // namespace
}  // namespace prewal::test
