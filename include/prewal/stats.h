#ifndef PREWAL_STATS_H_
#define PREWAL_STATS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace prewal {

struct Histogram {
  uint64_t count = 0;
  uint64_t sum = 0;
  // buckets[i] counts the samples in (2^(i-1), 2^i]; buckets[0], those up to 1.
  std::vector<uint64_t> buckets;
};

// What this process has done in one WAL directory. Counters only grow, and
// outlive the database's close.
struct DirectoryStats {
  std::string directory;    // Absolute, with symbolic links resolved.
  std::string file_system;  // For example "ext4".

  bool presizing = false;
  // Why not, for example "rarely_synced". Empty while pre-sizing.
  std::string reason;

  uint64_t presized_syncs = 0;  // Syncs into pre-sized space.
  uint64_t plain_syncs = 0;     // Syncs of a growing file.
  Histogram sync_micros;        // The duration of each sync.
  Histogram flush_bytes;        // The bytes written between two syncs.

  uint64_t activations = 0;  // How often a WAL was given padding.
  uint64_t zero_bytes = 0;   // Zeros written.
  // How often another program opened a pre-sized WAL, or was about to. No lease
  // is involved.
  uint64_t lease_breaks = 0;
  // How often each reason became the one for appending plainly.
  std::map<std::string, uint64_t> fallbacks;
};

}  // namespace prewal

#endif  // PREWAL_STATS_H_
