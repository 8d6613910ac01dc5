#include "env/core/report/metrics_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "env/core/os/kernel.h"
#include "env/core/os/process.h"
#include "env/core/report/directory.h"
#include "env/core/report/metrics.h"

namespace prewal::core {
namespace {

constexpr uint64_t kRefreshNanos = 5 * kSecondNanos;

using Files = std::map<std::string, std::shared_ptr<MetricsFile>>;
Files* files PREWAL_GUARDED_BY(table_mutex) = nullptr;

std::atomic<pid_t> last_keeper_pid{0};
std::atomic<uint64_t> fork_count_when_kept{0};

Files AllFiles() {
  const MutexLock lock(&table_mutex);
  return *files;
}

}  // namespace

Errno MetricsFile::Keep(const std::string& path) {
  std::shared_ptr<MetricsFile> file = std::make_shared<MetricsFile>(path);
  {
    const MutexLock lock(&table_mutex);
    if (files == nullptr) files = new Files;
    file = files->emplace(path, file).first->second;
  }
  fork_count_when_kept = forks_finished.load();
  if (last_keeper_pid.exchange(getpid()) == 0) {
    static_cast<void>(atexit(WriteAllAtExit));
  }
  const bool is_new = file->keeper_pid_.exchange(getpid()) != getpid();
  const Errno write_error = is_new ? file->Write() : 0;
  pid_t watcher_thread = 0;
  if (Errno error = Background::Get().Start(&watcher_thread)) return error;
  Background::Get().Watch(file);
  return write_error;
}

void MetricsFile::TakeOverIfOrphaned() {
  if (last_keeper_pid == 0 || fork_count_when_kept == forks_finished ||
      getppid() == last_keeper_pid) {
    return;
  }
  for (const auto& [path, file] : AllFiles()) static_cast<void>(Keep(path));
}

void MetricsFile::WriteAllAtExit() {
  if (Mutex::IsAnyHeldByThisThread()) return;
  Survive([] {
    for (const auto& [path, file] : AllFiles()) {
      if (file->keeper_pid_ == getpid()) file->Write();
    }
  });
}

Errno MetricsFile::Write() {
  due_nanos_ = kernel().NowNanos() + kRefreshNanos;
  const std::string text = FormatMetrics(Directory::AllStats());
  if (Errno error = CheckSizeLimit(text.size())) return error;
  // node_exporter reads only names that end in .prom.
  const std::string draft_path = path_ + "." + std::to_string(gettid());
  unlink(draft_path.c_str());
  ScopedFd draft;
  size_t written_bytes = 0;
  Errno error = draft.Open(draft_path, O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (error != 0) return error;
  // The exporter is another user, whatever the host's umask.
  fchmod(draft.get(), 0644);
  error = WriteAt(draft.get(), 0, text, &written_bytes);
  if (error == 0 && rename(draft_path.c_str(), path_.c_str()) != 0)
    error = errno;
  if (error != 0) unlink(draft_path.c_str());
  return error;
}

bool MetricsFile::NeedsWork() { return kernel().NowNanos() >= due_nanos_; }

void MetricsFile::Work() {
  // The exporter shows a file that has gone stale by its modification time.
  Write();
}

}  // namespace prewal::core
