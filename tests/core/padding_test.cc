// When a WAL has padding, and what that looks like.

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>

#include <filesystem>
#include <future>
#include <thread>

#include "env/core/format/log_format.h"
#include "env/core/os/invariant.h"
#include "tests/support/process.h"
#include "tests/support/system_calls.h"
#include "tests/support/test_wal.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;
using core::kKiB;
using core::kMiB;
using core::kSecondNanos;
using testing::IsSubstring;

using PaddingTest = CoreTest;

void ExpectMarked(const TestWal& wal) {
  const std::string file = PeekFile(wal.path());
  ASSERT_EQ(file.size() % kBlockBytes, 0U);
  ASSERT_GE(file.size(), wal.expected().size() + kBlockBytes);
  EXPECT_EQ(file.compare(0, wal.expected().size(), wal.expected()), 0);
  EXPECT_TRUE(core::IsBlank(file.substr(wal.expected().size())));
}

TEST_F(PaddingTest, EveryModeKeepsABlankLastBlockAndClosesAsStock) {
  for (const char* mode : {"auto", "zeros", "fallocate", "sparse"}) {
    SCOPED_TRACE(mode);
    TestWal wal(path_, std::string("mode=") + mode);
    wal.Commit(40);
    for (int i = 0; i < 60; ++i) {
      wal.Commit(4, 4000);
      ExpectMarked(wal);
    }
    ASSERT_EQ(wal.writer().Close(), 0);
    EXPECT_TRUE(ReadFile(path_) == wal.expected());
  }
}

TEST_F(PaddingTest, SyncsWithoutDataEarnNone) {
  TestWal wal(path_);
  for (int i = 0; i < 100; ++i) ASSERT_EQ(wal.Sync(), 0);
  wal.Commit(2);
  EXPECT_FALSE(wal.IsPadded());
}

TEST_F(PaddingTest, CommitsLandOnWrittenZeros) {
  TestWal wal(path_);
  std::atomic<uint64_t> zeros_end{0};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.WritesZeros()) zeros_end = call.offset + call.bytes;
    return proceed();
  });
  wal.Commit(40);
  for (int i = 0; i < 500; ++i) {
    ASSERT_GT(zeros_end, wal.expected().size() + 2600);
    wal.Commit(1, 2500);
  }
  const DirectoryStats stats = wal.Stats();
  EXPECT_TRUE(stats.presizing);
  EXPECT_EQ(stats.plain_syncs, 32U);
  EXPECT_EQ(stats.presized_syncs, 508U);
  EXPECT_EQ(stats.sync_micros.count, 540U);
  EXPECT_EQ(stats.flush_bytes.sum, wal.expected().size());
  EXPECT_GT(stats.zero_bytes, 500U * 2500);
}

// Beside the write and the sync: two to block signals, two checks for readers,
// and one for writes that have bypassed us.
TEST_F(PaddingTest, CommitMakesSevenSystemCalls) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer makes calls of its own";
#endif
  EXPECT_EQ(UsualSystemCalls([&] {
              core::SetKernel(new core::Kernel);
              core::checks_invariants = false;
              auto wal = std::make_shared<TestWal>(path_, "mode=zeros");
              wal->Commit(3);
              return [wal] { EXPECT_EQ(wal->Append(100) + wal->Sync(), 0); };
            }),
            7);
}

// The page cache charges a commit with every piece of zeros that it touches.
TEST_F(PaddingTest, ZerosAreWrittenInSmallPiecesForSmallCommits) {
  for (const uint64_t payload_bytes : {200, 70000}) {
    TestWal wal(path_, "mode=zeros");
    wal.Commit(100, payload_bytes);
    std::atomic<uint64_t> largest_bytes{0};
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.WritesZeros())
        largest_bytes = std::max<uint64_t>(largest_bytes, call.bytes);
      return proceed();
    });
    while (largest_bytes == 0) wal.Commit(10, payload_bytes);
    EXPECT_EQ(largest_bytes, payload_bytes == 200 ? 4 * kKiB : 16 * kKiB);
  }
}

TEST_F(PaddingTest, QuietWalHasLittlePaddingAndLosesItWhenIdle) {
  TestWal wal(path_);
  for (int i = 0; i < 100; ++i) {
    wal.Commit(10);
    ASSERT_LE(FileSize(path_) - wal.expected().size(), 256 * kKiB);
  }
  ASSERT_TRUE(wal.IsPadded());
  wal.PassTime(core::kIdleNanos);
  EXPECT_EQ(wal.Stats().reason, "idle");
  EXPECT_FALSE(wal.IsPadded());
  wal.Commit(40);
  EXPECT_TRUE(wal.IsPadded());
}

TEST_F(PaddingTest, PreallocGivesTheFullSizeBeforeTheFirstByte) {
  TestWal wal(path_, "mode=zeros;prealloc_bytes=1M");
  EXPECT_EQ(FileSize(path_), 0U);
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite) {
      EXPECT_GE(FileSize(path_), kMiB);
    }
    return proceed();
  });
  wal.Commit(10);
  EXPECT_EQ(FileSize(path_), kMiB);
  wal.Commit(100, 20000);
  ExpectMarked(wal);
}

TEST_F(PaddingTest, AutoAppliesPreallocOnceItPresizes) {
  TestWal wal(path_, "prealloc_bytes=8M");
  wal.Commit(10);
  EXPECT_FALSE(wal.IsPadded());
  wal.Commit(30);
  EXPECT_EQ(FileSize(path_), 8 * kMiB);
}

TEST_F(PaddingTest, ResumedWalIsCutAtItsEndAndSyncedBeforeItGrows) {
  LogBuilder log;
  WriteFile(path_, log.Add(100));
  const auto open = [](const std::string& name, core::ScopedFd* file) {
    return file->Open(name, O_RDWR);
  };
  Options options = {Mode::kSparse};
  options.guard_readers = false;  // Otherwise it would move first.
  core::WalWriter writer;
  ASSERT_EQ(core::WalWriter::Open(path_, open, {options}, &writer), 0);
  ASSERT_EQ(writer->Sync(core::SyncKind::kData), 0);
  std::string calls;
  {
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.op == Op::kFtruncate)
        calls += call.offset == 107 ? "cut " : "grow ";
      if (call.IsSync()) calls += "sync ";
      return proceed();
    });
    const std::string record = log.Add(100);
    std::string_view rest = record;
    ASSERT_EQ(writer->Append(&rest), 0);
  }
  EXPECT_EQ(calls, "cut sync grow ");
  ASSERT_EQ(writer->Close(), 0);
  EXPECT_EQ(ReadFile(path_), log.bytes());
}

TEST_F(PaddingTest, OnlyALogGetsPadding) {
  TestWal wal(path_, "mode=zeros");
  std::string ciphertext = wal.log().Add(100);
  ciphertext[20] ^= 1;
  ASSERT_EQ(wal.Write(ciphertext), 0);
  wal.Commit(5);
  EXPECT_FALSE(wal.IsPadded());
  EXPECT_EQ(wal.Stats().reason, "not_a_log");
}

TEST_F(PaddingTest, AutoStandsAsideOnFileSystemsThatDoNotGain) {
  const std::pair<uint32_t, std::string> cases[] = {
      {XFS_SUPER_MAGIC, ""},           {BTRFS_SUPER_MAGIC, "copy_on_write_fs"},
      {TMPFS_MAGIC, "memory_fs"},      {NFS_SUPER_MAGIC, "network_fs"},
      {AFS_SUPER_MAGIC, "network_fs"}, {0x12345678, "unknown_fs"}};
  for (const auto& [magic, reason] : cases) {
    kernel_.file_system_magic = magic;
    for (const std::string mode : {"auto", "sparse"}) {
      TestWal wal(path_, "mode=" + mode);
      wal.Commit(40);
      const bool binds = mode == "auto" || reason == "network_fs";
      EXPECT_EQ(wal.Stats().reason, binds ? reason : "");
      EXPECT_EQ(wal.IsPadded(), wal.Stats().presizing);
    }
  }
}

TEST_F(PaddingTest, AutoFollowsTheFlushSize) {
  TestWal wal(path_, "max_flush_bytes=8K");
  wal.Commit(40);
  wal.Commit(40, 20000);
  EXPECT_FALSE(wal.IsPadded());
  EXPECT_EQ(wal.Stats().reason, "large_flushes");
  wal.Commit(100);
  wal.PassTime(core::kSecondNanos);
  wal.Commit(1);
  EXPECT_TRUE(wal.IsPadded());
  EXPECT_EQ(wal.Stats().fallbacks["large_flushes"], 1U);
}

TEST_F(PaddingTest, AtMostTwoMebibytesAreUnsyncedInPadding) {
  for (const std::string mode : {"auto", "zeros"}) {
    std::filesystem::remove(path_);
    TestWal wal(path_, "mode=" + mode);
    wal.Commit(40);
    uint64_t end = wal.expected().size();
    uint64_t synced_end = end;
    const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
      if (call.IsSync()) synced_end = end;
      if (call.op == Op::kPwrite && !call.WritesZeros()) {
        end = call.offset + call.bytes;
        if (FileSize(path_) > end) {
          EXPECT_LE(end - synced_end, 2 * kMiB);
        }
      }
      return proceed();
    });
    for (int i = 0; i < 300; ++i) ASSERT_EQ(wal.Append(10000), 0);
    ASSERT_EQ(wal.Append(5 * kMiB), 0);
    EXPECT_EQ(wal.IsPadded(), mode == "zeros");
  }
}

TEST_F(PaddingTest, AutoStandsAsideForSplitRecords) {
  TestWal wal(path_);
  wal.Commit(40);
  const std::string record = wal.log().Add(3000);
  ASSERT_EQ(wal.Write(record.substr(0, 1000)), 0);
  ASSERT_EQ(wal.Write(record.substr(1000)), 0);
  EXPECT_EQ(wal.Stats().reason, "split_records");
  EXPECT_TRUE(PeekFile(path_) == wal.expected());
}

TEST_F(PaddingTest, HeaderAndPayloadAsTwoWritesCostNoSync) {
  TestWal wal(path_);
  int syncs = 0;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kFdatasync) ++syncs;
    return proceed();
  });
  for (int i = 0; i < 40; ++i) {
    const std::string record = wal.log().Add(700);
    ASSERT_EQ(wal.Write(record.substr(0, 7)), 0);
    ASSERT_EQ(wal.Write(record.substr(7)), 0);
    ASSERT_EQ(wal.Sync(), 0);
  }
  EXPECT_EQ(wal.Stats().presized_syncs, 8U);
  EXPECT_EQ(syncs, 40);
}

TEST_F(PaddingTest, GivesUpItsPaddingWhenSpaceRunsLow) {
  TestWal wal(path_);
  wal.Commit(40);
  kernel_.free_bytes = 10 * kMiB;
  wal.Commit(100, 3000);
  EXPECT_FALSE(wal.IsPadded());
  EXPECT_EQ(wal.Stats().reason, "low_space");
  kernel_.free_bytes = core::kNever;
  kernel_.AdvanceClock(3 * kSecondNanos / 2);
  wal.Commit(2);
  EXPECT_TRUE(wal.IsPadded());
}

TEST_F(PaddingTest, WritesUpToTheFileSizeLimitWithoutASignal) {
  EXPECT_EQ(WaitFor(Fork([&] {
              const rlimit limit = {kMiB, kMiB};
              ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
              TestWal wal(path_, "mode=zeros");
              wal.Commit(104, 10000);
              EXPECT_EQ(wal.Stats().reason, "file_size_limit");
              EXPECT_EQ(wal.Stats().activations, 1U);
            })),
            0);
}

TEST_F(PaddingTest, WriterWaitsForZerosThatAreOnTheirWay) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  std::promise<void> filling;
  std::atomic<bool> is_first{true};
  std::atomic<bool> is_writing{false};
  const pid_t writer = core::ThreadId();
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.WritesZeros() && is_first.exchange(false)) {
      filling.set_value();
      EXPECT_TRUE(Eventually([&] { return is_writing && IsAsleep(writer); }));
    }
    return proceed();
  });
  ASSERT_EQ(wal.Append(70000), 0);
  ASSERT_EQ(wal.Sync(), 0);
  filling.get_future().wait();
  is_writing = true;
  ASSERT_EQ(wal.Append(120000), 0);
  wal.Commit(1);
  ExpectMarked(wal);
}

TEST_F(PaddingTest, OlderWalIsSealedEvenIfTheNextWasSealedWhileEmpty) {
  TestWal older(path_);
  older.Commit(40);
  TestWal newer(dir_ / "000009.log");
  ASSERT_EQ(newer.writer().Seal(core::Reason::kOtherUse), 0);
  ASSERT_TRUE(older.IsPadded());
  newer.Commit(1);
  EXPECT_FALSE(older.IsPadded());
}

TEST_F(PaddingTest, FillDoesNotCutOffAWriteThatBypassedIt) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(1);
  ASSERT_EQ(wal.Append(FileSize(path_) - 2 * core::kBlockBytes), 0);
  const std::string record = wal.log().Add(8 * core::kMiB);
  ASSERT_EQ(
      write(wal.writer().descriptor().number(), record.data(), record.size()),
      static_cast<ssize_t>(record.size()));
  ASSERT_EQ(wal.Sync(), 0);
  AwaitBackground();
  ASSERT_EQ(wal.writer().Close(), 0);
  EXPECT_TRUE(ReadFile(path_) == wal.expected());
}

TEST_F(PaddingTest, OlderWalIsSealedAndSyncedBeforeTheNextTakesAByte) {
  TestWal older(path_);
  older.Commit(40);
  TestWal newer(dir_ / "000009.log");
  older.Commit(1);
  ASSERT_TRUE(older.IsPadded());
  EXPECT_EQ(FileSize(newer.path()), 0U);

  std::atomic<bool> synced_after_trim{false};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kFstat) return proceed();
    const bool is_older =
        core::IsOpenOn(call.fd, older.writer().descriptor().id());
    if (is_older && call.IsSync() && !older.IsPadded()) {
      synced_after_trim = true;
    }
    if (!is_older && call.op == Op::kPwrite) {
      EXPECT_TRUE(synced_after_trim);
    }
    return proceed();
  });
  newer.Commit(1);
  EXPECT_TRUE(newer.IsPadded());
  older.Commit(1);
  EXPECT_TRUE(PeekFile(path_) == older.expected());
  EXPECT_TRUE(newer.Stats().presizing);
}

TEST_F(PaddingTest, ErrorOfAPrivateSyncReachesTheEngine) {
  TestWal wal(path_, "mode=zeros");
  std::atomic<bool> failed{false};
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    return call.IsSync() && !failed.exchange(true) ? Fail(EIO) : proceed();
  });
  ASSERT_EQ(wal.Append(3 * kMiB), 0);
  ASSERT_TRUE(failed);
  EXPECT_EQ(wal.Sync(), EIO);
  EXPECT_EQ(wal.Stats().reason, "io_error");
}

TEST_F(PaddingTest, WhatAFailedSyncDroppedIsWrittenAgainBeforeTheTrim) {
  TestWal wal(path_, "mode=sparse");
  wal.Commit(1, 100);
  ASSERT_EQ(wal.Append(100), 0);
  std::string calls;
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kPwrite)
      calls += "write " + std::to_string(call.offset) + " ";
    if (call.op == Op::kFtruncate) calls += "cut ";
    if (call.IsSync()) calls += "sync ";
    return call.IsSync() && calls == "sync " ? Fail(EIO) : proceed();
  });
  EXPECT_EQ(wal.Sync(), EIO);
  EXPECT_EQ(calls, "sync sync write 107 sync cut sync ");
  EXPECT_EQ(PeekFile(path_), wal.expected());
}

TEST_F(PaddingTest, TruncateDiscardsBytes) {
  TestWal wal(path_, "mode=zeros");
  wal.Commit(3);
  const std::string kept = wal.expected();
  wal.Commit(1);
  ASSERT_EQ(wal.writer().Truncate(kept.size()), 0);
  EXPECT_EQ(wal.writer().end(), kept.size());
  ASSERT_EQ(wal.writer().Close(), 0);
  EXPECT_EQ(ReadFile(path_), kept);
}

TEST_F(PaddingTest, LogsEachDecisionButNotAFlood) {
  TestWal wal(path_, "mode=sparse");
  for (int i = 0; i < 50; ++i) {
    wal.Commit(1);
    wal.writer().directory().Report(core::Reason::kIdle);
    wal.writer().directory().Report(core::Reason::kNone);
  }
  ASSERT_EQ(wal.writer().Close(), 0);
  const std::string log = wal.InfoLog();
  EXPECT_PRED_FORMAT2(IsSubstring, dir_.path() + " (ext4) with mode=sparse",
                      log);
  EXPECT_PRED_FORMAT2(IsSubstring, "prewal: pre-sizing the WAL", log);
  EXPECT_PRED_FORMAT2(IsSubstring, "not pre-sizing (idle)", log);
  EXPECT_PRED_FORMAT2(IsSubstring, "earlier changes not logged", log);
  EXPECT_LT(std::count(log.begin(), log.end(), '\n'), 20);
  EXPECT_EQ(wal.Stats().fallbacks["idle"], 50U);
}

}  // namespace
}  // namespace prewal::test
