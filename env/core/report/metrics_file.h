#ifndef PREWAL_ENV_CORE_REPORT_METRICS_FILE_H_
#define PREWAL_ENV_CORE_REPORT_METRICS_FILE_H_

#include <atomic>
#include <memory>
#include <string>

#include "env/core/os/background.h"
#include "env/core/os/io.h"
#include "env/core/report/directory.h"

namespace prewal::core {

// A file with the metrics of all of this process's directories, which the
// background keeps fresh. Thread-safe.
class MetricsFile final : public Watched {
 public:
  // Has the file written every five seconds, and once more when the process
  // exits. The first call for a path also writes it now. A failure shows in
  // `prewal status` while it lasts, and is noted once in the latest
  // `directory`.
  static void Keep(const std::string& path,
                   const std::weak_ptr<Directory>& directory);

  // A forked daemon keeps its parent's files, once that has gone.
  static void TakeOverIfOrphaned();

  explicit MetricsFile(std::string path) : path_(std::move(path)) {}

  // No disk has this number, so a slow file holds up no WAL's work.
  dev_t device() const override { return 0; }
  bool NeedsWork() override;
  void Work() override;

 private:
  static void WriteAllAtExit();

  void Write();
  void ReportTrouble(const std::string& cause);

  // Atomically.
  Errno Replace(const std::string& text) const;

  const std::string path_;
  std::weak_ptr<Directory> directory_ PREWAL_GUARDED_BY(table_mutex);
  std::atomic<pid_t> keeper_pid_{0};
  std::atomic<uint64_t> due_nanos_{0};
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_METRICS_FILE_H_
