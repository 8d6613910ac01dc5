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
Files* files = nullptr;  // Guarded by table_mutex.

}  // namespace

Errno MetricsFile::Keep(const std::string& path) {
  std::unique_lock lock(table_mutex);
  const bool is_first = files == nullptr;
  if (is_first) files = new Files;
  const std::shared_ptr<MetricsFile> file =
      files->emplace(path, std::make_shared<MetricsFile>(path)).first->second;
  lock.unlock();
  if (is_first) static_cast<void>(atexit(WriteAllAtExit));

  const bool is_new = file->keeper_pid_.exchange(getpid()) != getpid();
  const Errno write_error = is_new ? file->Write() : 0;
  pid_t watcher_thread = 0;
  if (Errno error = Background::Get().Start(&watcher_thread)) return error;
  Background::Get().Watch(file);
  return write_error;
}

void MetricsFile::WriteAllAtExit() {
  Survive([] {
    std::unique_lock lock = LockUnlessStuck(&table_mutex);
    if (!lock) return;
    const Files all = *files;
    lock.unlock();
    for (const auto& [path, file] : all) {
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

bool MetricsFile::NeedsTending() { return kernel().NowNanos() >= due_nanos_; }

void MetricsFile::Tend() {
  // The exporter shows a file that has gone stale by its modification time.
  Write();
}

}  // namespace prewal::core
