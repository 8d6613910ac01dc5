// Power cuts after each step of real RocksDB's work and of its recovery. Each
// result is opened in all four recovery modes, beside its stock equivalent.

#include <filesystem>
#include <set>

#include "env/core/format/log_format.h"
#include "env/core/live/live_table.h"
#include "env/core/os/paths.h"
#include "rocksdb/utilities/checkpoint.h"
#include "tests/simulation/oracle.h"
#include "tests/simulation/recorder.h"
#include "tests/simulation/succession_run.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

using Keys = std::set<int64_t>;

Files ReadDirectory(const std::string& path, bool wals) {
  Files files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    const std::string name = entry.path().filename();
    const bool is_needless =
        name.rfind("LO", 0) == 0 || name.rfind("OPTIONS", 0) == 0;
    const bool is_wal_or_draft = name.find(".log") != std::string::npos;
    if (is_wal_or_draft == wals && !is_needless) {
      files[name] = PeekFile(entry.path());
    }
  }
  return files;
}

// Nothing is flushed, so between two opens only the WALs change.
rdb::Options KeepingWals(rdb::Options options,
                         [[maybe_unused]] bool tracks_wals) {
  options.avoid_flush_during_recovery = true;
  options.max_write_buffer_number = 64;
  options.allow_fallocate = false;
#if ROCKSDB_MAJOR >= 10
  options.track_and_verify_wals = tracks_wals;
#endif
  return options;
}

// Whether the call is for a checkpoint, whose files have the database's names.
bool IsForCheckpoint(const Call& call) {
  const bool has_path =
      call.op == Op::kOpen || call.op == Op::kUnlink || call.op == Op::kRename;
  const std::string path = call.op == Op::kLink ? call.new_path
                           : has_path
                               ? static_cast<const char*>(call.data)
                               : core::TargetOfLink(core::ProcFdPath(call.fd));
  return path.find("/db.checkpoint") != std::string::npos;
}

Keys KeysOf(rdb::DB* db) {
  Keys keys;
  const std::unique_ptr<rdb::Iterator> entry(db->NewIterator({}));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    keys.insert(std::stoll(entry->key().ToString()));
  }
  return keys;
}

class EngineCrashTest : public testing::TestWithParam<const char*> {
 protected:
  // What holds from a step on.
  struct Milestone {
    size_t events;
    Files others;  // The files that are no WALs.
    Keys acknowledged;
  };

  EngineCrashTest() { kernel_.StopClock(); }

  void Lay(const Files& others, const Files& wals) {
    std::filesystem::remove_all(path_);
    std::filesystem::create_directory(path_);
    for (const Files* files : {&others, &wals}) {
      for (const auto& [name, bytes] : *files) {
        WriteFile(path_ + "/" + name, bytes);
      }
    }
  }

  std::optional<Keys> Reopen(rdb::Options options, RecoveryMode mode,
                             const Files& wals) {
    Lay(state_.others, wals);
    options.wal_recovery_mode = mode;
    Db db;
    if (!TryOpen(KeepingWals(options, tracks_wals_), path_, &db).ok())
      return std::nullopt;
    return KeysOf(db.get());
  }

  void ExpectAcknowledged(const std::optional<Keys>& keys) const {
    EXPECT_TRUE(keys && std::includes(keys->begin(), keys->end(),
                                      state_.acknowledged.begin(),
                                      state_.acknowledged.end()));
  }

  void CheckCrash(const Files& wals) {
    const Files stock_wals = StockEquivalents(wals, written_);
    // With track_and_verify_wals, stock too refuses a database that has lost
    // its first WAL before anything was synced.
    if (stock_wals.empty() && state_.acknowledged.empty()) return;
    constexpr RecoveryMode kDefault = RecoveryMode::kPointInTimeRecovery;
    ExpectAcknowledged(Reopen(StockOptions(), kDefault, wals));
    if (std::includes(wals.begin(), wals.end(), stock_wals.begin(),
                      stock_wals.end())) {
      // They are stock files, but a draft may lie beside them.
      if (stock_wals != wals)
        ExpectAcknowledged(Reopen(plugin_, kDefault, wals));
      return;
    }
    ++padded_crashes_;
    for (const RecoveryMode mode : kRecoveryModes) {
      SCOPED_TRACE("recovery mode " + std::to_string(static_cast<int>(mode)));
      const std::optional<Keys> keys = Reopen(plugin_, mode, wals);
      EXPECT_EQ(keys, Reopen(StockOptions(), mode, stock_wals));
      if (mode == kDefault) ExpectAcknowledged(keys);
    }
  }

  void Put(size_t value_bytes, bool sync) {
    ASSERT_OK(test::Put(db_.get(), next_key_, value_bytes, sync));
    unsynced_.insert(next_key_++);
    if (sync) {
      Milestone milestone = milestones_.back();
      milestone.events = recorder_->CountEvents();
      milestone.acknowledged.merge(unsynced_);
      milestones_.push_back(milestone);
    }
    AwaitBackground();
  }

  // Where WALs are born padded, it prefers what only they can leave.
  Files DrawCrashToOpen() {
    Files wals = disk_.Crash(&random_);
    if (older_padding_ == OlderPadding::kNever) return wals;
    for (int i = 0; i < 40 && !HasOlderPadding(wals) &&
                    (blank_crashes_ >= 4 || !EndsInBlankWal(wals));
         ++i) {
      wals = disk_.Crash(&random_);
    }
    blank_crashes_ += EndsInBlankWal(wals);
    older_padding_crashes_ += HasOlderPadding(wals);
    return wals;
  }

  // Opens what is in the directory, does `work`, and is killed. Then cuts the
  // power after each step of that. Returns the WALs as the kill left them.
  Files Run(const std::function<void()>& work) {
    recorder_.emplace();
    std::optional<ScopedHook> hook(
        std::in_place, kernel_, [&](Call& call, const Proceed& proceed) {
          if (const auto result = AnswerForSpare(call, false)) return *result;
          return IsForCheckpoint(call) ? proceed()
                                       : recorder_->Record(call, proceed);
        });
    db_ = Open(KeepingWals(plugin_, tracks_wals_), path_);
    EXPECT_OK(db_->PauseBackgroundWork());
    milestones_ = {{recorder_->CountEvents(), ReadDirectory(path_, false),
                    state_.acknowledged}};
    unsynced_.clear();
    work();
    const std::vector<DiskEvent> events = recorder_->Events();
    hook.reset();
    Files killed = ReadDirectory(path_, true);
    db_.reset();
    // Closing has made them stock files.
    for (const std::string& wal : WalsIn(path_)) {
      written_.emplace(wal.substr(path_.size() + 1), ReadFile(wal));
    }

    // A new database's first MANIFEST precedes its first WAL.
    if (state_.others.empty()) state_ = milestones_.front();
    auto milestone = milestones_.begin();
    Files previous;
    Files judged = written_;
    judged.erase(recovered_with_skip_);
    for (size_t step = 0; step < events.size() && !HasFailure(); ++step) {
      SCOPED_TRACE("after step " + std::to_string(step));
      disk_.Apply(events[step]);
      while (milestone != milestones_.end() && milestone->events <= step + 1) {
        state_ = *milestone++;
        previous.clear();
      }
      if (step < first_step_) continue;
      // Judging the bytes is much cheaper than opening them.
      for (int i = 0; i < judged_crashes_; ++i) {
        const Shape shape = ExpectAllRecoverable(disk_.Crash(&random_), judged,
                                                 {}, older_padding_);
        if (shape == Shape::kSkipped) ++skipped_crashes_;
      }
      const Files wals = DrawCrashToOpen();
      if (wals != previous) CheckCrash(wals);
      previous = wals;
    }
    return killed;
  }

  // Lets the background do what is due now, and then what is due later.
  void PassTime(uint64_t nanos) {
    for (const uint64_t step_nanos : {uint64_t{0}, nanos}) {
      kernel_.AdvanceClock(step_nanos);
      for (const auto& wal : core::LiveIn(nullptr)) {
        core::Background::Get().Request(wal.get());
      }
      AwaitBackground();
    }
  }

  void SwitchWal() {
    rdb::FlushOptions no_wait;
    no_wait.wait = false;
    no_wait.allow_write_stall = true;
    ASSERT_OK(db_->Flush(no_wait));
  }

  // Earns padding, and ends with unsynced records in it.
  void LeaveWorkInPadding() {
    for (int i = 0; i < 70 && !StatsOf(path_).presizing; ++i) Put(30, true);
    Put(700, true);
    for (int i = 0; i < 3; ++i) Put(15000, false);
    Put(30, false);
    ASSERT_TRUE(StatsOf(path_).presizing);
  }

  HookedKernel& kernel_ = HookedKernel::Install();
  ScratchDir dir_{ScratchDir::Medium::kMemoryIfPossible};
  const std::string path_ = dir_ / "db";
  const rdb::Options plugin_ = PluginOptions(GetParam());
  std::mt19937_64 random_{std::hash<std::string>()(GetParam())};
  DiskModel disk_;
  std::optional<Recorder> recorder_;
  Db db_;
  Files written_;
  Milestone state_;
  std::vector<Milestone> milestones_;
  Keys unsynced_;
  int64_t next_key_ = 0;
  bool tracks_wals_ = true;
  OlderPadding older_padding_ = OlderPadding::kNever;
  size_t first_step_ = 0;    // No earlier one gets a power cut.
  int judged_crashes_ = 16;  // After each step.
  int blank_crashes_ = 0;
  int older_padding_crashes_ = 0;
  int padded_crashes_ = 0;
  int skipped_crashes_ = 0;
  // Recovery leaves a skip in place, since no later WAL records that one's
  // size.
  std::string recovered_with_skip_;
};

INSTANTIATE_TEST_SUITE_P(Modes, EngineCrashTest,
                         testing::Values("mode=auto", "mode=zeros",
                                         "mode=fallocate;prealloc_bytes=256K"));

TEST_P(EngineCrashTest, FillingAnIdleTrimAndASwitch) {
  Run([&] {
    LeaveWorkInPadding();
    for (int i = 0; i < 4; ++i) Put(40000, i % 2 == 0);
    PassTime(15 * core::kSecondNanos);
    ASSERT_FALSE(StatsOf(path_).presizing);
    Put(2000, true);
    LeaveWorkInPadding();
    SwitchWal();
    Put(3000, false);
    Put(3000, true);
  });
  EXPECT_GT(padded_crashes_, 10);
}

TEST_P(EngineCrashTest, RecoveryAfterAKill) {
  const Files killed = Run([&] { LeaveWorkInPadding(); });
  Lay(state_.others, killed);
  Run([&] { LeaveWorkInPadding(); });
  EXPECT_GT(padded_crashes_, 10);
}

TEST_P(EngineCrashTest, RecoveryAfterATornWriteAndAgain) {
  for (int round = 0; round < 3 && !HasFailure(); ++round) {
    Run([&] { LeaveWorkInPadding(); });
    Files wals;
    // By turns, a tear that is hidden and one that has a record behind it.
    const auto has_hole = [&] {
      const std::string& name = written_.rbegin()->first;
      const std::string& image = wals.at(name);
      const std::string torn = StockEquivalent(image, written_[name]);
      const bool is_hidden = StockEquivalents(wals, written_)[name] != torn;
      return IsMarked(image) && is_hidden == (round % 2 == 0) &&
             core::LengthWithoutTrailingZeros(image) > torn.size() + 1024;
    };
    for (wals = disk_.Crash(&random_); !has_hole() && !HasFailure();) {
      wals = disk_.Crash(&random_);
    }
    disk_ = DiskModel(wals);
    Lay(state_.others, wals);
  }
  EXPECT_GT(padded_crashes_, 10);
}

class EngineMoveCrashTest : public EngineCrashTest {
 protected:
  // Leaves an unsynced record before the skip, and an acknowledged one in it.
  void Skip() {
    Put(700, true);
    Put(1500, false);
    ASSERT_TRUE(StatsOf(path_).presizing);
    ReadFile(WalsIn(path_).back());
    Put(40000, true);
  }

  uint64_t Inode() const { return InodeOf(WalsIn(path_).front()); }
};

INSTANTIATE_TEST_SUITE_P(Modes, EngineMoveCrashTest,
                         testing::Values("mode=sparse"));

TEST_P(EngineMoveCrashTest, MoveInTheBackgroundAndAtASwitch) {
  Run([&] {
    for (const bool switches : {false, true}) {
      const uint64_t inode = Inode();
      Skip();
      Put(1500, false);
      switches ? SwitchWal() : PassTime(3 * core::kSecondNanos);
      Put(700, true);
      EXPECT_NE(Inode(), inode);
    }
  });
  EXPECT_GT(skipped_crashes_, 100);
}

TEST_P(EngineMoveCrashTest, MoveWithoutASkipAtASwitch) {
  Run([&] {
    Put(700, true);
    Put(1500, false);
    const uint64_t inode = Inode();
    ReadFile(WalsIn(path_).back());
    SwitchWal();
    Put(700, true);
    EXPECT_NE(Inode(), inode);
  });
}

TEST_P(EngineMoveCrashTest, RecoveryAfterAKillBehindASkip) {
  const Files killed = Run([&] { Skip(); });
  EXPECT_GT(skipped_crashes_, 10);
  recovered_with_skip_ = written_.rbegin()->first;
  Lay(state_.others, killed);
  Run([&] {
    Put(700, true);
    SwitchWal();
    Put(700, true);
  });
}

class EngineSpareCrashTest : public EngineCrashTest {
 protected:
  EngineSpareCrashTest() {
    FeignJournal(&kernel_);
    judged_crashes_ = 1;
    Track(false);
  }

  void Track(bool tracks_wals) {
    tracks_wals_ = tracks_wals;
    older_padding_ =
        tracks_wals ? OlderPadding::kUntilNextRecord : OlderPadding::kIfWhole;
  }

  std::string Wal() const { return WalsIn(path_).back(); }
  void CutFromHere() { first_step_ = recorder_->CountEvents(); }

  void PutBytes(uint64_t bytes, size_t value_bytes = 4500) {
    for (uint64_t put = 0; put < bytes; put += value_bytes) {
      Put(value_bytes, true);
    }
  }

  // Fills two WALs, of which the second is padded and has a spare.
  void EarnASpare() {
    PutBytes(kSpareWorthyBytes);
    SwitchWal();
    PutBytes(kSpareWorthyBytes);
    ASSERT_TRUE(HasPaddedSize(Wal()));
    CutFromHere();
  }

  // A tracked WAL has its first record from the start.
  void BeginInSpare() {
    if (!tracks_wals_) {
      ASSERT_EQ(FileSize(Wal()), 0U);
      Put(700, true);
    }
    // Padding that begins by itself is longer, for such a busy database.
    ASSERT_GT(FileSize(Wal()), kSpareWorthyBytes);
    ASSERT_LT(FileSize(Wal()), core::kMiB);
  }

  void SwitchToSpare() {
    SwitchWal();
    ASSERT_EQ(WalsIn(path_).size(), 3U);
    BeginInSpare();
  }

  void SwitchAndCommit(bool leaves_unsynced) {
    Run([&] {
      EarnASpare();
      if (leaves_unsynced) Put(3000, false);
      SwitchToSpare();
      Put(3000, true);
      Put(3000, true);
    });
    EXPECT_GT(blank_crashes_, 0);
    // Otherwise RocksDB syncs the old WAL, and so its trim, a moment later.
    if (tracks_wals_ || !leaves_unsynced) {
      EXPECT_EQ(older_padding_crashes_ > 0, !tracks_wals_);
    }
  }

  void ExpectGoodCheckpoint(const std::string& path) {
    rdb::Checkpoint* created = nullptr;
    ASSERT_OK(rdb::Checkpoint::Create(db_.get(), &created));
    ASSERT_OK(std::unique_ptr<rdb::Checkpoint>(created)->CreateCheckpoint(
        path, /*log_size_for_flush=*/UINT64_MAX));
    checkpoints_[path] = next_key_;
    for (const std::string& wal : WalsIn(path)) {
      EXPECT_FALSE(HasPaddedSize(wal)) << wal;
    }
  }

  void ExpectCheckpointsOpen() {
    for (const auto& [path, keys] : checkpoints_) {
      for (const RecoveryMode mode : kRecoveryModes) {
        EXPECT_EQ(Recover(StockOptions(), path, mode), keys) << path;
      }
    }
  }

  // A stock secondary follows the WAL through its skip and its move.
  void FollowWithSecondary() {
    const uint64_t inode = InodeOf(Wal());
    const Db secondary = OpenSecondary(StockOptions(), path_);
    EXPECT_EQ(CountPrefix(secondary.get()), next_key_);
    for (int i = 0; i < 2; ++i) {
      Put(700, true);
      EXPECT_OK(secondary->TryCatchUpWithPrimary());
      EXPECT_EQ(CountPrefix(secondary.get()), next_key_);
      if (i == 0) PassTime(3 * core::kSecondNanos);
    }
    EXPECT_NE(InodeOf(Wal()), inode);
  }

  std::map<std::string, int64_t> checkpoints_;  // With their numbers of keys.
};

INSTANTIATE_TEST_SUITE_P(Modes, EngineSpareCrashTest,
                         testing::Values("mode=auto"));

TEST_P(EngineSpareCrashTest, Switch) { SwitchAndCommit(false); }

TEST_P(EngineSpareCrashTest, SwitchWithUnsyncedRecords) {
  SwitchAndCommit(true);
}

#if ROCKSDB_MAJOR >= 10
TEST_P(EngineSpareCrashTest, TrackedSwitch) {
  Track(true);
  SwitchAndCommit(false);
}

TEST_P(EngineSpareCrashTest, TrackedSwitchWithUnsyncedRecords) {
  Track(true);
  SwitchAndCommit(true);
}
#endif

TEST_P(EngineSpareCrashTest, HalfReadyAndOutgrown) {
  Run([&] {
    PutBytes(3 * kSpareWorthyBytes, 20000);
    SwitchWal();
    PutBytes(kSpareWorthyBytes, 20000);
    const uint64_t zero_bytes = StatsOf(path_).zero_bytes;
    SwitchToSpare();
    ASSERT_LT(zero_bytes, FileSize(Wal()) * 2 / 3);
    PutBytes(zero_bytes - 30000, 20000);
    ASSERT_TRUE(HasPaddedSize(Wal()));
    CutFromHere();
    PutBytes(60000, 20000);
    EXPECT_FALSE(HasPaddedSize(Wal()));
  });
  EXPECT_GT(padded_crashes_, 0);
}

TEST_P(EngineSpareCrashTest, CheckpointWhileEmptyAndLater) {
  Run([&] {
    EarnASpare();
    SwitchWal();
    CutFromHere();
    ExpectGoodCheckpoint(path_ + ".checkpoint1");
    BeginInSpare();
    Put(1500, false);
    ASSERT_TRUE(HasPaddedSize(Wal()));
    ExpectGoodCheckpoint(path_ + ".checkpoint2");
    Put(700, true);
  });
  EXPECT_GT(padded_crashes_, 0);
  ExpectCheckpointsOpen();
}

TEST_P(EngineSpareCrashTest, SecondaryWhileEmpty) {
  Run([&] {
    EarnASpare();
    SwitchWal();
    CutFromHere();
    ASSERT_EQ(FileSize(Wal()), 0U);
    const Db secondary = OpenSecondary(StockOptions(), path_);
    Put(700, true);
    EXPECT_OK(secondary->TryCatchUpWithPrimary());
    EXPECT_EQ(CountPrefix(secondary.get()), next_key_);
  });
}

TEST_P(EngineSpareCrashTest, SecondaryLater) {
  Run([&] {
    EarnASpare();
    SwitchToSpare();
    Put(700, true);
    CutFromHere();
    FollowWithSecondary();
  });
  EXPECT_GT(skipped_crashes_, 0);
}

}  // namespace
}  // namespace prewal::test
