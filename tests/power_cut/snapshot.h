#ifndef PREWAL_TESTS_POWER_CUT_SNAPSHOT_H_
#define PREWAL_TESTS_POWER_CUT_SNAPSHOT_H_

#include <string>
#include <vector>

#include "tests/support/files.h"

namespace prewal::test {

// A crashed database, read once, of which copies are cheap. All methods throw
// if they fail.
class Snapshot {
 public:
  struct Wal {
    std::string name;
    std::string bytes;
  };

  explicit Snapshot(const std::string& directory);

  // Oldest first.
  const std::vector<Wal>& wals() const { return wals_; }

  // Returns a new directory, in memory if possible, that lasts as long as this.
  // All but the WALs are hard links. An opening may write over a file that the
  // MANIFEST does not know yet, but no other opening reads that.
  std::string NewCopy();

  // Whether the WALs in `copy` are still what they were.
  bool Matches(const std::string& copy) const;

 private:
  ScratchDir scratch_{ScratchDir::Medium::kMemoryIfPossible};
  std::vector<std::string> shared_names_;
  std::vector<Wal> wals_;
  int copies_ = 0;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_SNAPSHOT_H_
