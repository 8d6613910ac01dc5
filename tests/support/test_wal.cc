#include "tests/support/test_wal.h"

#include <fcntl.h>

#include <stdexcept>
#include <utility>

#include "env/core/os/paths.h"
#include "env/core/os/process.h"
#include "env/core/policy/options.h"

namespace prewal::test {

TestWal::TestWal(std::string path, const std::string& options)
    : path_(std::move(path)) {
  core::LiveWal::Config config;
  std::string error;
  if (!core::ParseOptions(options, &config.options, &error)) {
    throw std::runtime_error(error);
  }
  config.sink = [lines = info_log_](core::Severity, const std::string& line) {
    const std::lock_guard lock(lines->mutex);
    lines->text += line + "\n";
  };
  const auto open = [](const std::string& name, core::ScopedFd* file) {
    return file->Open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
  };
  if (core::WalWriter::Open(path_, open, config, &writer_) != 0) {
    throw std::runtime_error("cannot create " + path_);
  }
}

core::Errno TestWal::Append(size_t payload_bytes) {
  const auto letter = static_cast<char>('a' + log_.size() % 26);
  return Write(log_.Add(std::string(payload_bytes, letter)));
}

void TestWal::Commit(int count, size_t payload_bytes) {
  for (int i = 0; i < count; ++i) {
    ASSERT_EQ(Append(payload_bytes), 0);
    ASSERT_EQ(Sync(), 0);
    AwaitBackground();
  }
}

void TestWal::AwaitMove() {
  for (int round = 0; round < 4 && IsPadded(); ++round) {
    PassTime(core::kLeftAloneNanos);
  }
  ASSERT_FALSE(IsPadded());
}

void TestWal::PassTime(uint64_t nanos) {
  // What has happened so far is noticed first, and so lies in the past.
  for (const uint64_t step_nanos : {uint64_t{0}, nanos}) {
    HookedKernel::Get().AdvanceClock(step_nanos);
    core::Background::Get().Request(&*writer_);
    AwaitBackground();
  }
}

DirectoryStats TestWal::Stats() const {
  return core::Directory::StatsOf(core::ParentOf(path_)).value();
}

std::string TestWal::InfoLog() {
  const std::lock_guard lock(info_log_->mutex);
  return info_log_->text;
}

}  // namespace prewal::test
