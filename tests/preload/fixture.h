#ifndef PREWAL_TESTS_PRELOAD_FIXTURE_H_
#define PREWAL_TESTS_PRELOAD_FIXTURE_H_

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>

#include "tests/support/files.h"
#include "tests/support/log_builder.h"
#include "tests/support/process.h"

namespace prewal::test {

// As LevelDB up to 1.20.
inline bool CommitTo(FILE* stream, const std::string& record) {
  return fwrite_unlocked(record.data(), 1, 7, stream) == 7 &&
         fwrite_unlocked(&record[7], 1, record.size() - 7, stream) ==
             record.size() - 7 &&
         fflush_unlocked(stream) == 0 && fdatasync(fileno(stream)) == 0;
}

// The bytes that are really there. The preload does not see this open, so a
// live WAL takes it for another program's.
inline std::string ReadUnseen(const std::string& path) {
  const int fd = openat(AT_FDCWD, path.c_str(), O_RDONLY);
  std::string bytes(FileSize(path), '\0');
  EXPECT_EQ(read(fd, bytes.data(), bytes.size()),
            static_cast<ssize_t>(bytes.size()));
  close(fd);
  return bytes;
}

// Writes a crashed WAL where the preload cannot see it.
inline void PlantAt(const std::string& path, const std::string& bytes) {
  WriteFile(path + ".planted", bytes);
  std::filesystem::rename(path + ".planted", path);
}

// Runs `body` in a child, which a deadlock ends with an alarm. What prewal
// learns there about a database's readers does not reach the next child.
inline void RunAlone(const std::function<void()>& body) {
  EXPECT_EQ(WaitFor(Fork(body)), 0);
}

// A WAL that is written through the C library, under the preload.
class CallsTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(IsPreloaded()); }
  void TearDown() override { close(fd_); }

  void Create(int flags = O_RDWR) {
    close(fd_);
    log_ = LogBuilder();
    fd_ = open(path_.c_str(), flags | O_CREAT | O_TRUNC, 0644);
    ASSERT_GE(fd_, 0);
  }

  void Commit() {
    const std::string record = log_.Add(300);
    ASSERT_EQ(write(fd_, record.data(), record.size()),
              static_cast<ssize_t>(record.size()));
    ASSERT_EQ(fdatasync(fd_), 0);
  }

  bool IsPadded() const { return FileSize(path_) > log_.size(); }

  std::string ReadAsOutsider() const { return ReadUnseen(path_); }

  std::string CloseAndRead() {
    EXPECT_EQ(close(std::exchange(fd_, -1)), 0);
    return ReadUnseen(path_);
  }

  // Has a reader make the WAL skip its padding.
  void Skip() {
    ReadAsOutsider();
    Commit();
  }

  void SkipAndMove() {
    const uint64_t inode = InodeOf(path_);
    Skip();
    ASSERT_TRUE(Eventually([&] { return InodeOf(path_) != inode; }));
    Commit();
  }

  void Plant(const std::string& bytes) { PlantAt(path_, bytes); }

  uint64_t StatSize() const { return std::filesystem::file_size(path_); }

  ScratchDir dir_;
  const std::string path_ = dir_ / "000005.log";
  LogBuilder log_;
  int fd_ = -1;
};

// A WAL that is written through a FILE.
class StreamTest : public CallsTest {
 protected:
  StreamTest() { WriteFile(dir_ / "LOCK", ""); }

  void Open() {
    log_ = LogBuilder();
    std::filesystem::remove(path_);
    stream_ = fopen(path_.c_str(), "w");
    ASSERT_NE(stream_, nullptr);
  }

  void OpenAndCommit() {
    Open();
    ASSERT_TRUE(CommitTo(stream_, log_.Add(100)));
    ASSERT_TRUE(IsPadded());
  }

  void Buffer(const std::string& bytes) {
    ASSERT_EQ(fwrite_unlocked(bytes.data(), 1, bytes.size(), stream_),
              bytes.size());
  }

  std::string CloseStreamAndRead() {
    EXPECT_EQ(fclose(stream_), 0);
    return ReadUnseen(path_);
  }

  FILE* stream_ = nullptr;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_PRELOAD_FIXTURE_H_
