#include "tests/simulation/recorder.h"

#include <fcntl.h>

#include <filesystem>

#include "env/core/format/log_format.h"

namespace prewal::test {

Recorder::Recorder(HookedKernel& kernel)
    : hook_(kernel, [this](Call& call, const Proceed& proceed) {
        return Record(call, proceed);
      }) {}

std::vector<DiskEvent> Recorder::Events() {
  const std::lock_guard lock(mutex_);
  return events_;
}

size_t Recorder::CountEvents() {
  const std::lock_guard lock(mutex_);
  return events_.size();
}

ssize_t Recorder::Record(const Call& call, const Proceed& proceed) {
  std::unique_lock lock(mutex_);
  const std::string name = wal_names_[call.fd];
  const uint64_t sync_number = events_.size();
  if (call.op == Op::kClose) wal_names_.erase(call.fd);
  if (call.IsSync() && !name.empty()) {
    events_.push_back({DiskEvent::kSyncBegin, name, sync_number, ""});
  }
  lock.unlock();
  const ssize_t result = proceed();
  if (result < 0) return result;

  lock.lock();
  const auto* bytes = static_cast<const char*>(call.data);
  if (call.op == Op::kOpen) {
    wal_names_[result] =
        core::WalNumber(bytes) ? std::filesystem::path(bytes).filename() : "";
  } else if (call.op == Op::kFcntl && call.flags == F_DUPFD_CLOEXEC) {
    wal_names_[result] = name;
  } else if (name.empty()) {
    return result;
  } else if (call.op == Op::kPwrite) {
    events_.push_back(
        {DiskEvent::kWrite, name, call.offset, std::string(bytes, result)});
  } else if (call.op == Op::kFtruncate) {
    events_.push_back({DiskEvent::kResize, name, call.offset, ""});
  } else if (call.IsSync()) {
    events_.push_back({DiskEvent::kSyncEnd, name, sync_number, ""});
  }
  return result;
}

}  // namespace prewal::test
