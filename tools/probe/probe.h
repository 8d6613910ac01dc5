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

struct ProbeAdvice {
  // The flush size up to which zeros gain. Empty: beyond all that were tried.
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
