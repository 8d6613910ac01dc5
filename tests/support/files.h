#ifndef PREWAL_TESTS_SUPPORT_FILES_H_
#define PREWAL_TESTS_SUPPORT_FILES_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace prewal::test {

// A new directory under $PREWAL_TEST_DIR or the working directory, removed with
// the object.
class ScratchDir {
 public:
  enum class Medium { kDisk, kMemoryIfPossible };

  explicit ScratchDir(Medium medium = Medium::kDisk);
  ScratchDir(const ScratchDir&) = delete;
  ~ScratchDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const;

 private:
  std::string path_;
};

// Reads as an outsider does, whom a live WAL notices.
std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, std::string_view bytes);

// These open nothing. The size is the real one, even under the preload.
uint64_t FileSize(const std::string& path);
uint64_t InodeOf(const std::string& path);
bool HasPaddedSize(const std::string& path);

// Whether this program runs under libprewal_preload.so.
bool IsPreloaded();

// This process's descriptors on files whose paths begin with `prefix`, as /proc
// gives those. An unnamed file is "#INODE (deleted)" in its directory.
using OpenFiles = std::map<int, std::string>;
OpenFiles OpenFilesAt(const std::string& prefix);

// Oldest first.
std::vector<std::string> WalsIn(const std::string& directory);

// The bytes that kill -9 would leave now, padding included. A live WAL of this
// process does not notice.
std::string PeekFile(const std::string& path);

// Replaces `to` with what kill -9 would leave of the directory `from` now.
void SnapshotDirectory(const std::string& from, const std::string& to);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SUPPORT_FILES_H_
