// The preload on a file system with a journal, where it prepares spares.

#include "tests/power_cut/real_volume.h"
#include "tests/preload/fixture.h"

namespace prewal::test {
namespace {

class VolumeTest : public RealVolumeTest {};
PREWAL_ON_EACH_FILE_SYSTEM(VolumeTest);

// As after a flush. The preload never adopts the last WAL.
TEST_P(VolumeTest, DatabaseThatClosesAnEmptyWalLeavesNoSpare) {
  ASSERT_TRUE(IsPreloaded());
  const RealVolume volume(GetParam());
  const std::string prefix = volume.path() + "/";
  WriteFile(prefix + "LOCK", "");
  int number = 0;
  const auto create = [&] {
    const std::string path = prefix + std::to_string(++number) + ".log";
    return open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  };

  int wal = create();
  while (OpenFilesAt(prefix + "#").empty()) {
    ASSERT_LT(number, 20) << "no spare was prepared";
    LogBuilder log;
    for (int i = 0; i < 20; ++i) {
      const std::string record = log.Add(25000);
      ASSERT_EQ(write(wal, record.data(), record.size()),
                static_cast<ssize_t>(record.size()));
      ASSERT_EQ(fdatasync(wal), 0);
    }
    ASSERT_EQ(close(std::exchange(wal, create())), 0);
  }
  ASSERT_EQ(close(wal), 0);
  EXPECT_EQ(OpenFilesAt(prefix), OpenFiles());
}

}  // namespace
}  // namespace prewal::test
