#ifndef PREWAL_TESTS_POWER_CUT_OUTSIDER_H_
#define PREWAL_TESTS_POWER_CUT_OUTSIDER_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "env/core/os/io.h"
#include "tests/power_cut/crashed_wal.h"
#include "tests/power_cut/workload.h"

namespace prewal::test {

// How far a padded WAL had come in leaving its file to a reader.
enum class Stage {
  kOpened,     // The reader's file has the name, and ends in padding.
  kSkipped,    // It has records behind the padding.
  kLinked,     // The copy has the draft's name.
  kExchanged,  // The copy has the WAL's name, and the old file the draft's.
  kMoved,      // The draft is gone, and the WAL is plain.
  kFed,        // The WAL is still in use, and a reader holds the old file.
  kRepadded,   // The copy is padded in its turn.
  kSwitching,  // The next WAL exists, but has no record yet.

  // These are stages of one WAL following another.
  kOldPadding,   // A WAL is still padded, though a later one has records.
  kBorn,         // A WAL was born padded.
  kBornEmpty,    // It has no record.
  kBornTracked,  // RocksDB verifies it.
  kHalfReady,    // Its spare lacked some of its zeros.
  kOutgrown,     // Its records reach beyond the spare.
  kReadEmpty,    // A reader came before its first record.
  kReadLater,    // A reader came after that.
  kCopiedEmpty,  // A checkpoint was made before its first record.
  kCopiedLater,  // A checkpoint was made after that.
};

// Opens the files of a running database, as a backup or a secondary does, and
// afterwards tells what an accident has interrupted.
class Outsider {
 public:
  explicit Outsider(std::string directory) : directory_(std::move(directory)) {}

  // Does nothing if the file or the disk is gone.
  void Visit(Event::Kind kind);

  // Call it just before the accident.
  void NoteFeeding();

  // Closes what it holds.
  void Leave() { held_.reset(); }

  // Judges the WAL of the last visit that met padding, by the files that the
  // accident has left. `wals` are those, oldest first.
  std::vector<Stage> StagesOf(const std::vector<CrashedWal>& wals) const;

 private:
  const std::string directory_;
  std::string path_;
  ino_t inode_ = 0;
  std::optional<core::ScopedFd> held_;
  bool is_fed_ = false;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_OUTSIDER_H_
