#include "env/rocksdb/info_log.h"

#include <unistd.h>

#include <string>
#include <utility>

#include "env/core/os/mutex.h"

namespace prewal {

struct InfoLogLoan::Shared {
  // A child may have inherited the lock without its holder.
  bool IsInherited() const { return getpid() != pid; }

  const pid_t pid = getpid();
  core::Mutex mutex;
  std::weak_ptr<rdb::Logger> log PREWAL_GUARDED_BY(mutex);
};

InfoLogLoan::InfoLogLoan(std::weak_ptr<rdb::Logger> log)
    : shared_(std::make_shared<Shared>()) {
  const core::MutexLock lock(&shared_->mutex);
  shared_->log = std::move(log);
}

core::LogSink InfoLogLoan::Sink() const {
  return [shared = shared_](core::Severity severity, const std::string& line) {
    if (shared->IsInherited()) return;
    const core::MutexLock lock(&shared->mutex);
    const std::shared_ptr<rdb::Logger> log = shared->log.lock();
    if (!log) return;
    rdb::Log(severity == core::Severity::kWarning ? rdb::WARN_LEVEL
                                                  : rdb::INFO_LEVEL,
             log, "%s", line.c_str());
    log->Flush();
  };
}

void InfoLogLoan::End() {
  if (!shared_ || shared_->IsInherited()) return;
  const core::MutexLock lock(&shared_->mutex);
  shared_->log.reset();
}

}  // namespace prewal
