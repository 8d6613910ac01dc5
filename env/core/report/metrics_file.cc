#include "env/core/report/metrics_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "env/core/os/kernel.h"
#include "env/core/os/process.h"
#include "env/core/report/metrics.h"

namespace prewal::core {
namespace {

constexpr uint64_t kRefreshNanos = 5 * kSecondNanos;

using Files = std::map<std::string, std::shared_ptr<MetricsFile>>;
Files* files PREWAL_GUARDED_BY(table_mutex) = nullptr;

std::atomic<pid_t> last_keeper_pid{0};
std::atomic<uint64_t> fork_count_when_kept{0};
std::atomic<bool> is_exiting{false};

Files AllFiles() {
  const MutexLock lock(&table_mutex);
  return *files;
}

}  // namespace

void MetricsFile::Keep(const std::string& path,
                       const std::weak_ptr<Directory>& directory) {
  std::shared_ptr<MetricsFile> file = std::make_shared<MetricsFile>(path);
  {
    const MutexLock lock(&table_mutex);
    if (files == nullptr) files = new Files;
    file = files->emplace(path, file).first->second;
    if (!directory.expired()) file->directory_ = directory;
  }
  fork_count_when_kept = forks_finished.load();
  if (last_keeper_pid.exchange(getpid()) == 0) {
    static_cast<void>(atexit(WriteAllAtExit));
  }
  if (file->keeper_pid_.exchange(getpid()) != getpid()) file->Write();
  if (Errno error = Background::Get().Start()) {
    file->ReportTrouble("no thread could be started: " + ErrnoText(error));
  }
  Background::Get().Watch(file);
}

void MetricsFile::TakeOverIfOrphaned() {
  if (last_keeper_pid == 0 || fork_count_when_kept == forks_finished ||
      getppid() == last_keeper_pid) {
    return;
  }
  for (const auto& [path, file] : AllFiles()) Keep(path, {});
}

void MetricsFile::WriteAllAtExit() {
  if (Mutex::IsAnyHeldByThisThread()) return;
  is_exiting = true;
  Survive([] {
    for (const auto& [path, file] : AllFiles()) {
      if (file->keeper_pid_ == getpid()) file->Write();
    }
  });
}

void MetricsFile::Write() {
  due_nanos_ = kernel().NowNanos() + kRefreshNanos;
  struct stat status {};
  if (lstat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    // Replacing a device or a link, such as /dev/null, would harm others.
    return ReportTrouble("it is not a regular file");
  }
  std::vector<FullStats> all = Directory::AllStats();
  // Many programs exit without closing. Only a killed one should look stale.
  for (size_t i = 0; is_exiting && i < all.size(); ++i) {
    all[i].presizing = false;
    all[i].reason = Describe(Reason::kClosed).name;
  }
  const Errno error = Replace(FormatMetrics(all));
  ReportTrouble(error != 0 ? ErrnoText(error) : "");
}

void MetricsFile::ReportTrouble(const std::string& cause) {
  const std::string trouble =
      cause.empty() ? ""
                    : "cannot write the metrics_file " + path_ + ": " + cause;
  if (!ShowTrouble(path_, trouble) || trouble.empty()) return;
  table_mutex.Lock();
  const std::shared_ptr<Directory> directory = directory_.lock();
  table_mutex.Unlock();
  if (!directory) return;
  directory->Note(Severity::kWarning, trouble);
  directory->DeliverNotesUnasked();
}

Errno MetricsFile::Replace(const std::string& text) const {
  if (Errno error = CheckSizeLimit(text.size())) return error;
  // node_exporter reads only names that end in .prom.
  const std::string draft_path = path_ + "." + std::to_string(ThreadId());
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

void MetricsFile::Work() { Write(); }

}  // namespace prewal::core
