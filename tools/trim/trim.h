#ifndef PREWAL_TOOLS_TRIM_TRIM_H_
#define PREWAL_TOOLS_TRIM_TRIM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tools/common/survey.h"

namespace prewal::tools {

// What trim does to one WAL.
struct Trimmed {
  Wal wal;  // As it was found.
  // The name under which it is cut. It is another only for a hard link.
  std::string cut_path;
  uint64_t new_size_bytes = 0;
  // Whether an interrupted move left a file at the WAL's temporary name, which
  // trim removes.
  bool has_draft = false;

  // Whether it stays torn, because a later WAL has records.
  bool PrecedesGap() const {
    return wal.Is(core::Verdict::kTorn) && !wal.scan.is_newest;
  }
  bool IsCut() const { return new_size_bytes < wal.scan.file_bytes; }
  // Where the bytes that are cut are kept. Empty if all are zeros.
  std::string CopyPath() const;
};

enum class TrimMode { kCut, kDryRun };

struct TrimmedDatabase {
  std::string path;
  std::vector<Trimmed> wals;  // Oldest first, and at least one.
};

struct TrimResult {
  bool exists = false;
  std::vector<TrimmedDatabase> databases;
  std::vector<LeftAlone> left_alone;
};

// Leaves the WALs of each database in or below `directory` fit for an engine
// without the plugin, durably. Throws Failure. Every check of every database
// comes before the first change, and a run that is interrupted and repeated
// leaves the same files as a single one.
TrimResult TrimDirectory(const std::string& directory, TrimMode mode);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_TRIM_TRIM_H_
