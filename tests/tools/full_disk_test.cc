// Cutting a torn WAL when there is no room for the copy of its last bytes.

#include "env/core/crashed/leftover.h"
#include "tests/tools/fixture.h"
#include "tools/common/failure.h"
#include "tools/trim/trim.h"

namespace prewal::test {
namespace {

using core::kBlockBytes;

class FullDiskTest : public ToolTest {
 protected:
  FullDiskTest() {
    log_.Add(100);
    log_.Add(20000);
  }

  // Lays out a WAL that is torn at 107, and takes its blocks for all there are.
  void Fill(size_t size_bytes, const std::string& next_wal = "") {
    fs::remove_all(path_);
    fs::create_directory(path_);
    bytes_ = log_.bytes().substr(0, kDataBytes);
    bytes_.resize(size_bytes);
    WriteFile(wal_, bytes_);
    if (!next_wal.empty()) WriteFile(path_ + "/10.log", next_wal);
    disk_bytes_ = WalDiskBytes();
  }

  // Only what the WALs have given up can be written.
  ssize_t OnFullDisk(Call& call, const Proceed& proceed) const {
    const bool fits = WalDiskBytes() + call.offset + call.bytes <= disk_bytes_;
    return call.op == Op::kPwrite && !fits ? Fail(ENOSPC) : proceed();
  }

  Hook FullDisk() const {
    return [this](Call& call, const Proceed& proceed) {
      return OnFullDisk(call, proceed);
    };
  }

  bool Trim(const Hook& hook) {
    const ScopedHook scoped(kernel_, hook);
    try {
      tools::TrimDirectory(path_, tools::TrimMode::kCut);
      return true;
    } catch (const tools::Failure& failure) {
      EXPECT_EQ(failure.exit_code, tools::ExitCode::kFailed);
      return false;
    }
  }

  Files CutAt(size_t offset) const {
    return {{"9.log", bytes_.substr(0, offset)},
            {"9.log.cut-" + std::to_string(offset),
             bytes_.substr(offset, kDataBytes - offset)}};
  }

  static constexpr size_t kDataBytes = 5000;
  const std::string wal_ = path_ + "/9.log";
  LogBuilder log_;
  std::string bytes_;

 private:
  uint64_t WalDiskBytes() const {
    uint64_t bytes = 0;
    for (const std::string& wal : WalsIn(path_)) {
      struct stat status {};
      EXPECT_EQ(stat(wal.c_str(), &status), 0);
      bytes += status.st_blocks * 512;
    }
    return bytes;
  }

  uint64_t disk_bytes_ = 0;
};

TEST_F(FullDiskTest, BlankPartMakesRoom) {
  // Long padding, the shortest padding, and a plain WAL.
  for (const size_t size_bytes :
       {32 * kBlockBytes, 2 * kBlockBytes, log_.size()}) {
    Fill(size_bytes);
    EXPECT_TRUE(Trim(FullDisk())) << size_bytes;
    EXPECT_TRUE(FilesIn(path_) == CutAt(107));
  }
}

TEST_F(FullDiskTest, EnginesCutMakesRoomEvenWithoutHoles) {
  Fill(32 * kBlockBytes);
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    return call.op == Op::kFallocate ? Fail(EOPNOTSUPP)
                                     : OnFullDisk(call, proceed);
  });
  EXPECT_EQ(core::TrimLeftover(wal_), 0);
  EXPECT_TRUE(FilesIn(path_) == CutAt(107));
}

TEST_F(FullDiskTest, BlankPartOfALaterWalMakesRoom) {
  Fill(kDataBytes, Padded(log_.bytes().substr(0, 50)));
  EXPECT_TRUE(Trim(FullDisk()));
  EXPECT_EQ(FileSize(wal_), 107U);
}

TEST_F(FullDiskTest, NoRoomAtAllChangesNothing) {
  Fill(kDataBytes);
  EXPECT_FALSE(Trim(FullDisk()));
  EXPECT_TRUE(FilesIn(path_) == (Files{{"9.log", bytes_}}));
}

TEST_F(FullDiskTest, EveryStepLeavesATornWalAndNoPartOfACopy) {
  int step = 0;
  for (bool done = false; !done; ++step) {
    SCOPED_TRACE(step);
    ASSERT_LT(step, 100);
    Fill(32 * kBlockBytes);
    int calls = 0;
    done = Trim([&](Call& call, const Proceed& proceed) {
      // As a kill would leave it.
      if (fs::exists(wal_ + ".cut-107")) {
        EXPECT_EQ(FileSize(wal_ + ".cut-107"), kDataBytes - 107);
      }
      return call.op == Op::kClose || calls++ < step ? OnFullDisk(call, proceed)
                                                     : Fail(EIO);
    });
    const tools::Wal wal = tools::SurveyFile(wal_, std::nullopt);
    EXPECT_EQ(wal.scan.ShownBytes(), wal.scan.marked ? 108U : 107U);
    EXPECT_EQ(FilesIn(path_).size(), 1U + fs::exists(wal_ + ".cut-107"));
    ASSERT_TRUE(Trim(FullDisk()));
    ASSERT_TRUE(FilesIn(path_) == CutAt(107));
  }
  EXPECT_GT(step, 15);
}

}  // namespace
}  // namespace prewal::test
