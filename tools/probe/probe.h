#ifndef PREWAL_TOOLS_PROBE_PROBE_H_
#define PREWAL_TOOLS_PROBE_PROBE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "env/core/policy/volume.h"
#include "tools/measure/experiment.h"

// "Will it help on this disk?", answered with no database.

namespace prewal::bench {

// Stock against one way of pre-sizing, at one size of commit.
struct ProbeRow {
  uint64_t commit_bytes = 0;
  double stock_per_second = 0;
  Gain rate;
  Gain p50;
  Gain p99;
};

struct ProbeAdvice {
  // Of the advised mechanism, or else of the best. Every claim is read from
  // these. The smallest size is first.
  std::vector<ProbeRow> rows;
  // The largest size tried up to which every row gains in that latency and in
  // its rate; 0 if the first does not. Empty if there are several, and all do.
  std::optional<double> p50_crossover_bytes;
  std::optional<double> p99_crossover_bytes;
  std::string options;  // The option string to use; empty for "do not".
  std::string why;
};

// Each mechanism with fdatasync and with fsync, then larger flushes into a
// spare where the file system can have one. Takes about `seconds`, and longer
// on a disk with very slow syncs.
std::vector<Experiment> Probe(const std::string& directory, double seconds);

ProbeAdvice Advise(const std::vector<Experiment>& probe,
                   const core::Volume& volume);

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_PROBE_PROBE_H_
