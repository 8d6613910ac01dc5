#include "env/core/report/metrics_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "env/core/os/kernel.h"
#include "env/core/os/process.h"
#include "env/core/report/board.h"
#include "env/core/report/metrics.h"

namespace prewal::core {
namespace {

constexpr uint64_t kRefreshNanos = 5 * kSecondNanos;

using MetricsFiles = std::map<std::string, std::shared_ptr<MetricsFile>>;
MetricsFiles* metrics_files PREWAL_GUARDED_BY(table_mutex) = nullptr;

std::atomic<bool> has_metrics_exit_handler{false};
std::atomic<bool> is_exiting{false};

// A reader sees either the old text or the new.
Errno ReplaceText(const std::string& path, const std::string& text) {
  if (Errno error = CheckSizeLimit(text.size())) return error;
  // node_exporter reads only names that end in .prom.
  const std::string draft_path = path + "." + std::to_string(ThreadId());
  unlink(draft_path.c_str());
  ScopedFd draft;
  Errno error = draft.Open(draft_path, O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (error != 0) return error;
  // The exporter runs as another user, who must read it whatever our umask is.
  fchmod(draft.get(), 0644);
  size_t written_bytes = 0;
  error = WriteAt(draft.get(), 0, text, &written_bytes);
  if (error == 0 && rename(draft_path.c_str(), path.c_str()) != 0) {
    error = errno;
  }
  if (error != 0) unlink(draft_path.c_str());
  return error;
}

}  // namespace

void MetricsFile::Keep(const std::string& path,
                       const std::weak_ptr<Directory>& directory) {
  if (path.empty()) return;
  std::shared_ptr<MetricsFile> file = std::make_shared<MetricsFile>(path);
  {
    const MutexLock lock(&table_mutex);
    if (metrics_files == nullptr) metrics_files = new MetricsFiles;
    file = metrics_files->emplace(path, file).first->second;
    file->directory_ = directory;
  }
  if (!has_metrics_exit_handler.exchange(true)) {
    static_cast<void>(atexit(WriteAllAtExit));
  }
  if (file->keeper_pid_.exchange(getpid()) == 0) file->Write();
  if (Errno error = Background::Get().Start()) {
    file->ReportOutcome("no thread could be started: " + ErrnoText(error));
  }
  Background::Get().Watch(file);
}

void MetricsFile::WriteAllAtExit() {
  if (Mutex::IsAnyHeldByThisThread()) return;
  is_exiting = true;
  RunNoThrow([] {
    MetricsFiles files;
    {
      const MutexLock lock(&table_mutex);
      files = *metrics_files;
    }
    for (const auto& [path, file] : files) {
      if (file->keeper_pid_ == getpid()) file->Work();
    }
  });
}

bool MetricsFile::NeedsWork() { return kernel().NowNanos() >= due_nanos_; }

void MetricsFile::Work() {
  Write();
  if (const auto noted = directory()) noted->DeliverNotesUnasked();
}

void MetricsFile::Write() {
  due_nanos_ = kernel().NowNanos() + kRefreshNanos;
  struct stat status {};
  if (lstat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    // Replacing a device or a link, such as /dev/null, would harm others.
    return ReportOutcome("it is not a regular file");
  }
  std::vector<FullStats> all = Directory::AllStats();
  // Many programs exit without closing. Only a killed one should look stale.
  for (size_t i = 0; is_exiting && i < all.size(); ++i) {
    all[i].presizing = false;
    all[i].reason = Describe(Reason::kClosed).name;
  }
  const Errno error = ReplaceText(path_, FormatMetrics(all));
  ReportOutcome(error != 0 ? ErrnoText(error) : "");
}

std::shared_ptr<Directory> MetricsFile::directory() const {
  const MutexLock lock(&table_mutex);
  return directory_.lock();
}

void MetricsFile::ReportOutcome(const std::string& cause) {
  const std::string warning =
      cause.empty() ? ""
                    : "cannot write the metrics_file " + path_ + ": " + cause;
  if (!SetWarning(path_, warning) || warning.empty()) return;
  if (const auto noted = directory()) noted->Note(Severity::kWarning, warning);
}

}  // namespace prewal::core
