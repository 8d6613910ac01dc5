#ifndef PREWAL_TESTS_POWER_CUT_REAL_VOLUME_H_
#define PREWAL_TESTS_POWER_CUT_REAL_VOLUME_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <string>

#include "tests/power_cut/loop_disk.h"

namespace prewal::test {

// A newly made and mounted file system on a LoopDisk. Whatever destroys data
// refuses any target but this mount. All methods throw if they fail.
class RealVolume {
 public:
  // `type` is "ext4", which has a journal, "ext4_no_journal" or "xfs".
  explicit RealVolume(std::string type);
  RealVolume(const RealVolume&) = delete;
  ~RealVolume();

  const std::string& path() const { return path_; }
  bool has_journal() const { return type_ != "ext4_no_journal"; }
  LoopDisk& disk() { return disk_; }

  // Cuts the power, if the disk's plan has not, and mounts what survives. No
  // file may be open. Returns whether the plan had failed any request.
  bool PowerCycle(uint64_t seed);

  // What e2fsck said after the last cut, if there is no journal.
  const std::string& repairs() const { return repairs_; }

  // Whether it has discarded blocks of the file at `path`, because the cut fell
  // between the writes of its inode and of its extent tree.
  bool HasDiscardedExtentsOf(const std::string& path) const;

  // Makes a small disk of this one, by a file in `directory`. Returns its path.
  std::string LeaveFree(const std::string& directory, uint64_t free_bytes);

  // Removes a file or a tree, durably.
  void Remove(const std::string& target);

 private:
  bool Owns(const std::string& target) const;
  void RequireOwn(const std::string& target) const;
  void Mount();
  void Sync();

  const std::string type_;
  const std::string path_;
  LoopDisk disk_;
  std::string repairs_;
  std::string mount_id_;  // Empty while nothing is mounted.
};

// Call from SetUp. Skips the test if this process cannot mount disks, or fails
// it if the environment has CI set.
void RequireRealDisks();

// A test for each type of file system.
class RealVolumeTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { RequireRealDisks(); }
};

#define PREWAL_ON_EACH_FILE_SYSTEM(suite)                               \
  INSTANTIATE_TEST_SUITE_P(Real, suite, testing::Values("ext4", "xfs"), \
                           [](const auto& type) { return type.param; })

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_REAL_VOLUME_H_
