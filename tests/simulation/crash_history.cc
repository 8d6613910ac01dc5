#include "tests/simulation/crash_history.h"

#include <gtest/gtest.h>

namespace prewal::test {

CrashHistory::Tally CrashHistory::CrashAtEveryStep(
    size_t first_step, int crashes, std::mt19937_64* random) const {
  DiskModel disk;
  std::map<std::string, size_t> synced_bytes;
  auto acknowledged = acknowledgements.begin();
  Tally tally;
  for (size_t step = 0; step < events.size() && !testing::Test::HasFailure();
       ++step) {
    SCOPED_TRACE("after step " + std::to_string(step));
    disk.Apply(events[step]);
    for (; acknowledged != acknowledgements.end() &&
           acknowledged->events <= step + 1;
         ++acknowledged) {
      synced_bytes[acknowledged->name] = acknowledged->bytes;
    }
    if (step < first_step) continue;
    // A removal shows only in the crashes that also undo a change of name.
    const int factor = !disk.HasUnsyncedNames()                  ? 1
                       : events[step].kind == DiskEvent::kUnlink ? 12
                                                                 : 3;
    for (int i = 0; i < factor * crashes; ++i) {
      if (disk.has_failed_wal_sync()) {
        ExpectSyncedBytes(disk.Crash(random), written, synced_bytes);
        continue;
      }
      const Files images = disk.Crash(random);
      const Shape shape =
          ExpectAllRecoverable(images, written, synced_bytes, older_padding);
      if (EndsInBlankWal(images)) ++tally.blank;
      if (HasOlderPadding(images)) ++tally.older_marked;
      if (shape == Shape::kMarked) ++tally.marked;
      if (shape == Shape::kSkipped) ++tally.skipped;
    }
  }
  return tally;
}

}  // namespace prewal::test
