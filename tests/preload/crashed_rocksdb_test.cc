// RocksDB on a crashed WAL, under the preload.

#include "env/core/os/io.h"
#include "tests/preload/fixture.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

class CrashedRocksDbTest : public DbTest {
 protected:
  CrashedRocksDbTest() {
    options_.wal_recovery_mode = RecoveryMode::kAbsoluteConsistency;
    options_.avoid_flush_during_recovery = true;
  }

  // Leaves nine whole records of 512 bytes, and a torn one.
  void Crash() {
    PutRange(Open(options_, path_).get(), 0, 10, 479);
    wal_ = WalsIn(options_.wal_dir.empty() ? path_ : options_.wal_dir).back();
    torn_ = Padded(ReadFile(wal_).substr(0, kWholeBytes + 100));
    PlantAt(wal_, torn_);
  }

  static constexpr size_t kWholeBytes = size_t{9} * 512;
  rdb::Options options_ = StockOptions();
  std::string wal_;
  std::string torn_;
};

TEST_F(CrashedRocksDbTest, ReadOnlyOpenChangesNothing) {
  Crash();
  EXPECT_EQ(CountPrefix(OpenReadOnly(options_, path_).get()), 9);
  EXPECT_TRUE(ReadUnseen(wal_) == torn_);
}

TEST_F(CrashedRocksDbTest, SecondaryReadsTheFileItselfAndFollowsANewPrimary) {
  Crash();
  const core::ScopedFd elsewhere(openat(AT_FDCWD, wal_.c_str(), O_RDONLY));
  const Db secondary = OpenSecondary(options_, path_);
  EXPECT_EQ(CountPrefix(secondary.get()), 9);
  EXPECT_EQ(OpenFilesAt(wal_).size(), 2U);
  EXPECT_TRUE(ReadUnseen(wal_) == torn_);

  const Db primary = Open(options_, path_);
  PutRange(primary.get(), 9, 20);
  ASSERT_OK(secondary->TryCatchUpWithPrimary());
  EXPECT_EQ(CountPrefix(secondary.get()), 20);
}

TEST_F(CrashedRocksDbTest, WalInAWalDirIsCutOnlyWhenTheEngineWrites) {
  options_.wal_dir = dir_ / "wals";
  Crash();
  EXPECT_EQ(CountPrefix(OpenReadOnly(options_, path_).get()), 9);
  EXPECT_TRUE(ReadUnseen(wal_) == torn_);
  PutRange(Open(options_, path_).get(), 9, 20);
  EXPECT_EQ(FileSize(wal_), kWholeBytes);
  EXPECT_EQ(CountPrefix(Open(options_, path_).get()), 20);
}

TEST_F(CrashedRocksDbTest, OpenThatIsRefusedCutsNothing) {
  Crash();
  torn_.replace(1024, 512, 512, '\0');
  PlantAt(wal_, torn_);
  Db db;
  EXPECT_TRUE(TryOpen(options_, path_, &db).IsCorruption());
  EXPECT_TRUE(ReadUnseen(wal_) == torn_);
}

}  // namespace
}  // namespace prewal::test
