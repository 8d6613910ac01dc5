#ifndef PREWAL_ENV_CORE_REPORT_METRICS_FILE_H_
#define PREWAL_ENV_CORE_REPORT_METRICS_FILE_H_

#include <atomic>
#include <memory>
#include <string>

#include "env/core/os/background.h"
#include "env/core/os/io.h"
#include "env/core/report/directory.h"

namespace prewal::core {

// A file with the metrics of all of this process's directories. It belongs to
// each process that writes a WAL with this option, so a daemon gets it along
// with its parent's WAL. Thread-safe.
class MetricsFile final : public Watched {
 public:
  // Has this process write the file every five seconds, and once more when it
  // exits. An empty `path` means none. Only the first call for a path writes it
  // now; a later one does no I/O, even in a forked child. A failure shows in
  // `prewal status` while it lasts, and is noted once in `directory`.
  static void Keep(const std::string& path,
                   const std::weak_ptr<Directory>& directory);

  explicit MetricsFile(std::string path) : path_(std::move(path)) {}

  dev_t device() const override { return kNoDevice; }
  bool NeedsWork() override;
  void Work() override;

 private:
  static void WriteAllAtExit();

  void Write();
  std::shared_ptr<Directory> directory() const;

  // An empty `cause` says that the file was written.
  void ReportOutcome(const std::string& cause);

  const std::string path_;
  std::weak_ptr<Directory> directory_ PREWAL_GUARDED_BY(table_mutex);
  std::atomic<pid_t> keeper_pid_{0};  // A child inherits its parent's.
  std::atomic<uint64_t> due_nanos_{0};
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_METRICS_FILE_H_
