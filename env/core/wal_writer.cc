#include "env/core/wal_writer.h"

#include <utility>

#include "env/core/crashed/leftover.h"
#include "env/core/format/log_format.h"
#include "env/core/live/live_table.h"
#include "env/core/os/process.h"
#include "env/core/report/metrics_file.h"

namespace prewal::core {
namespace {

void WarnIfFailed(Errno error, const std::string& action,
                  Directory* directory) {
  if (error == 0) return;
  directory->Note(Severity::kWarning,
                  "cannot " + action + ": " + ErrnoText(error));
}

// A later WAL may record an earlier one's size (track_and_verify_wals). If a
// crash left the earlier one padded, stock recovery would drop all later ones.
Errno SealOlderWals(const Directory& directory, const std::string& path) {
  for (const auto& segment : LiveIn(directory)) {
    if (WalNumber(segment->name()) >= WalNumber(path)) continue;
    if (Errno error = segment->Seal(Reason::kNone)) return error;
  }
  return 0;
}

// The engine has recovered, and trims only the last WAL itself. A failure here
// is no reason to keep the database closed: the files still read as they did.
void TrimLeftovers(Directory* directory) {
  std::vector<std::string> paths;
  const Errno list_error = ListWals(directory->path(), &paths);
  WarnIfFailed(list_error, "list " + directory->path(), directory);
  for (const std::string& path : paths) {
    WarnIfFailed(TrimLeftover(path), "trim " + path, directory);
  }
}

void KeepMetrics(const Segment& segment) {
  const std::string& path = segment.options().metrics_file;
  if (path.empty()) return;
  WarnIfFailed(MetricsFile::Keep(path), "write " + path, &segment.directory());
}

}  // namespace

Errno WalWriter::Adopt(ScopedFd* file, const std::string& path,
                       uint64_t fork_count, const Segment::Config& config,
                       LogSink sink, std::unique_ptr<WalWriter>* result) {
  struct stat status {};
  if (Errno error = StatOf(file->get(), &status)) return error;
  if (!S_ISREG(status.st_mode)) return EINVAL;

  const std::shared_ptr<Directory> directory = Directory::Containing(path);
  const auto segment = std::make_shared<Segment>(
      file->get(), status, directory, path.substr(path.rfind('/') + 1), config);
  // A borrowed WAL is first seen at its first write, often after the one before
  // it has been closed. So there, a database never closes for certain.
  if (config.borrows_descriptor ? !directory->is_open()
                                : LiveIn(*directory).empty()) {
    directory->Open(config.options, segment->volume().file_system,
                    config.may_be_a_copy);
    if (!config.borrows_descriptor) TrimLeftovers(directory.get());
    segment->ReportFirstDecision();
  }
  KeepMetrics(*segment);
  result->reset(new WalWriter(segment, std::move(sink), fork_count));
  file->Release();
  const bool is_unshared = AddLive(segment, fork_count);
  return (*result)->Finish(is_unshared ? 0 : segment->Seal(Reason::kForked));
}

WalWriter::~WalWriter() {
  Survive([&] { static_cast<void>(Close()); });
}

Errno WalWriter::Finish(Errno error) {
  segment_->directory().DeliverNotes(sink_);
  return error;
}

Errno WalWriter::SealOlder() {
  return Finish(SealOlderWals(segment_->directory(), segment_->name()));
}

Errno WalWriter::Append(std::string_view data) {
  if (is_closed_) return EBADF;
  if (segment_->end() == 0 && !data.empty()) {
    if (Errno error = SealOlder()) return error;
  }
  const Errno error = segment_->Append(data);
  if (error == 0) size_bytes_.store(segment_->end(), std::memory_order_relaxed);
  return Finish(error);
}

Errno WalWriter::Sync(SyncKind kind) {
  if (is_closed_) return EBADF;
  // A daemon takes the metrics file over once its parent has gone.
  if (const uint64_t forks = forks_finished;
      forks != fork_count_ && getppid() != adopter_pid_) {
    fork_count_ = forks;
    KeepMetrics(*segment_);
  }
  return Finish(segment_->Sync(kind));
}

Errno WalWriter::Reserve(uint64_t offset, uint64_t bytes) {
  return is_closed_ ? EBADF : segment_->Reserve(offset, offset + bytes);
}

Errno WalWriter::Truncate(uint64_t size_bytes) {
  if (is_closed_) return EBADF;
  const Errno error = segment_->Truncate(size_bytes);
  if (error == 0) size_bytes_ = size_bytes;
  return Finish(error);
}

Errno WalWriter::Close() {
  if (is_closed_.exchange(true)) return 0;
  // Readers and fork must find the segment for as long as it has a tail.
  const Errno seal_error = segment_->Seal(Reason::kNone);
  RemoveLive(segment_);
  const Errno error = segment_->Close(size_bytes_);
  if (LiveIn(segment_->directory()).empty()) {
    segment_->directory().Close(/*is_certain=*/!segment_->borrows_descriptor());
  }
  return Finish(seal_error != 0 ? seal_error : error);
}

int WalWriter::fd() const {
  return !is_closed_ && segment_->EnsureOpen() == 0 ? segment_->fd() : -1;
}

Errno ForwardNewWal(const std::string& path, Reason reason,
                    const LogSink& sink) {
  const std::shared_ptr<Directory> directory = Directory::Containing(path);
  const Errno error = SealOlderWals(*directory, path);
  directory->Decide(reason);
  directory->DeliverNotes(sink);
  return error;
}

}  // namespace prewal::core
