#ifndef PREWAL_TESTS_SUPPORT_TEST_WAL_H_
#define PREWAL_TESTS_SUPPORT_TEST_WAL_H_

#include <gtest/gtest.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "env/core/wal_writer.h"
#include "tests/support/files.h"
#include "tests/support/hooked_kernel.h"
#include "tests/support/log_builder.h"

namespace prewal::test {

// A WAL that is written through the core alone, beside the bytes that a stock
// file would hold.
class TestWal {
 public:
  explicit TestWal(std::string path, const std::string& options = "");

  const std::string& path() const { return path_; }
  const std::string& expected() const { return log_.bytes(); }
  LogBuilder& log() { return log_; }
  core::LiveWal& writer() { return *writer_; }

  core::Errno Append(size_t payload_bytes);
  core::Errno Write(std::string_view bytes) { return writer_->Append(&bytes); }
  core::Errno Sync() { return writer_->Sync(core::SyncKind::kData); }

  // Appends and syncs `count` records, expecting success. The background
  // catches up after each.
  void Commit(int count, size_t payload_bytes = 200);

  // Moves the clock, and lets the background do what is then due.
  void PassTime(uint64_t nanos);

  // Lets as much time pass as a skipped WAL takes to move, expecting that.
  void AwaitMove();

  // Also true of a WAL with a skip.
  bool IsPadded() const { return FileSize(path_) > writer_->end(); }
  DirectoryStats Stats() const;
  std::string InfoLog();

 private:
  struct Lines {
    std::mutex mutex;
    std::string text;
  };

  std::string path_;
  LogBuilder log_;
  const std::shared_ptr<Lines> info_log_ = std::make_shared<Lines>();
  core::WalWriter writer_;
};

class CoreTest : public testing::Test {
 protected:
  HookedKernel& kernel_ = HookedKernel::Install();
  ScratchDir dir_;
  const std::string path_ = dir_ / "000007.log";
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SUPPORT_TEST_WAL_H_
