// The preload on a file system with a journal, where it prepares spares.

#include "tests/power_cut/real_volume.h"
#include "tests/preload/fixture.h"

namespace prewal::test {
namespace {

class VolumeTest : public RealVolumeTest {
 protected:
  void SetUp() override {
    ASSERT_TRUE(IsPreloaded());
    RealVolumeTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    prefix_ = volume_.emplace(GetParam()).path() + "/";
    WriteFile(prefix_ + "LOCK", "");
  }

  std::string NextPath() const {
    return prefix_ + std::to_string(wals_ + 1) + ".log";
  }

  // As both engines do, it creates the new WAL before it closes the old one.
  bool Switch() {
    const int next =
        open(NextPath().c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (next < 0) return false;
    if (wals_++ > 0) EXPECT_EQ(close(wal_), 0);
    wal_ = next;
    return true;
  }

  void WriteUntilThereIsASpare() {
    while (OpenFilesAt(prefix_ + "#").empty()) {
      ASSERT_LT(wals_, 20) << "no spare was prepared";
      ASSERT_TRUE(Switch());
      LogBuilder log;
      for (int i = 0; i < 20; ++i) {
        const std::string record = log.Add(25000);
        ASSERT_EQ(write(wal_, record.data(), record.size()),
                  static_cast<ssize_t>(record.size()));
        ASSERT_EQ(fdatasync(wal_), 0);
      }
    }
  }

  void ExpectCloseLeavesNothingOpen() const {
    ASSERT_EQ(close(wal_), 0);
    EXPECT_EQ(OpenFilesAt(volume_->path()), OpenFiles());
  }

  std::optional<RealVolume> volume_;
  std::string prefix_;
  int wals_ = 0;
  int wal_ = -1;
};
PREWAL_ON_EACH_FILE_SYSTEM(VolumeTest);

// As after a flush. The preload never adopts the last WAL.
TEST_P(VolumeTest, DatabaseThatClosesAnEmptyWalLeavesNoSpare) {
  ASSERT_NO_FATAL_FAILURE(WriteUntilThereIsASpare());
  ASSERT_TRUE(Switch());
  ExpectCloseLeavesNothingOpen();
}

TEST_P(VolumeTest, DatabaseThatFailedToSwitchLeavesNoSpare) {
  ASSERT_NO_FATAL_FAILURE(WriteUntilThereIsASpare());
  std::filesystem::create_directory(NextPath());
  ASSERT_FALSE(Switch());
  ExpectCloseLeavesNothingOpen();
}

}  // namespace
}  // namespace prewal::test
