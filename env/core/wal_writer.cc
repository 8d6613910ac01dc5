#include "env/core/wal_writer.h"

#include <unistd.h>

#include <cstdlib>

#include "env/core/crashed/leftover.h"
#include "env/core/live/live_table.h"
#include "env/core/os/names.h"
#include "env/core/report/metrics_file.h"

namespace prewal::core {
namespace {

// Whoever sets it for a plugin would otherwise believe that it applies.
const char* UnusedVariableRemark() {
  const char* value = std::getenv("PREWAL_OPTIONS");
  return value == nullptr || *value == '\0'
             ? ""
             : " (PREWAL_OPTIONS is set but not used: only the preload reads "
               "it)";
}

}  // namespace

Errno WalWriter::Adopt(ScopedFd* file, const std::string& path, NewWal new_wal,
                       const LiveWal::Config& config, WalWriter* result) {
  struct stat status {};
  if (Errno error = StatOf(file->get(), &status)) return error;
  if (!new_wal.state) return EINVAL;
  if (new_wal.state->turn == 0) lseek(file->get(), status.st_size, SEEK_SET);

  const auto wal = std::make_shared<LiveWal>(file->get(), IdOf(status),
                                             std::move(new_wal), path, config);
  Directory& directory = wal->directory();
  directory.Publish();
  if (IsFirstWal(directory, config)) {
    directory.Open(config.options,
                   config.sink_runs_host_code ? nullptr : config.sink,
                   wal->volume().file_system, config.may_be_a_copy,
                   config.borrows_descriptor ? "" : UnusedVariableRemark());
    if (!config.borrows_descriptor) TrimLeftovers(&directory);
    if (Errno error =
            config.may_be_a_copy ? 0 : RemoveDrafts(directory.path())) {
      directory.Note(Severity::kWarning,
                     "cannot remove the temporary files in " +
                         directory.path() + ": " + ErrnoText(error));
    }
    wal->ReportFirstDecision();
  }
  MetricsFile::Keep(config.options.metrics_file, directory.weak_from_this());
  AddLive(wal);
  result->wal_ = wal;
  file->Release();
  directory.DeliverNotes(config.sink);
  return 0;
}

Errno WalWriter::Open(const std::string& path, const NewWal::Opener& open,
                      const LiveWal::Config& config, WalWriter* result) {
  ScopedFd file;
  NewWal new_wal;
  if (Errno error =
          NewWal::Open(path, open, config.options, config.allow_fallocate,
                       /*is_in_database=*/true, &file, &new_wal)) {
    return error;
  }
  TagAsPluginOwned(file.get());
  return Adopt(&file, path, std::move(new_wal), config, result);
}

WalWriter::~WalWriter() {
  if (wal_) RunNoThrow([&] { static_cast<void>(wal_->Close()); });
}

Errno ForwardNewWal(const std::string& path, Reason reason,
                    const LogSink& sink) {
  const std::shared_ptr<Directory> directory = Directory::Containing(path);
  const Errno error = RetireOlderWals(*directory, path, /*is_forwarded=*/true);
  directory->Publish();
  directory->Report(reason);
  directory->DeliverNotes(sink);
  return error;
}

}  // namespace prewal::core
