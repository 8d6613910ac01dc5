#ifndef PREWAL_TOOLS_MEASURE_EXPERIMENT_H_
#define PREWAL_TOOLS_MEASURE_EXPERIMENT_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "tools/measure/statistics.h"

// The method of every comparison. Errors are thrown as std::runtime_error.

namespace prewal::bench {

// One arm's result in one repetition.
struct Sample {
  double commits = 0;
  double commits_per_second = 0;
  double p50_micros = 0;
  double p99_micros = 0;
  double p999_micros = 0;
  double device_bytes = 0;    // Written, per commit. 0 without a block device.
  double device_flushes = 0;  // Per commit.
  double write_bytes = 0;     // Per commit, as /proc/PID/io and iotop count.
  double cpu_micros = 0;      // Per commit, on all threads.
  double presized_share = 0;  // Of the syncs, in a plugin arm.
};

using Metric = double Sample::*;

// From the latency of each commit, and the time that they took together.
Sample SampleOf(const std::vector<double>& latencies_micros,
                double elapsed_micros);

double NowMicros();

// Calls `commit` `count` times in a row.
Sample TimeEach(uint64_t count, const std::function<void()>& commit);

struct Arm {
  std::string name;
  std::function<Sample()> run;
};

// Also measures what the arm costs this process.
Arm WithProcessCosts(const Arm& arm);

struct ArmResult {
  std::string name;
  std::vector<Sample> samples;  // One for each repetition.

  std::vector<double> Values(Metric metric) const;
};

// How much better one arm is than another; above 1 is better for any metric.
struct Gain {
  Ratio ratio;
  bool is_significant = false;
};

// With fewer, an interval means nothing, and no gain is significant.
constexpr size_t kMinRepetitions = 5;

struct Experiment {
  std::string title;
  uint64_t flush_bytes = 0;  // Its place in a sweep; 0 if it is in none.
  // The baseline, then the baseline again as the A-A control, then the rest.
  std::vector<ArmResult> arms;
  std::string unit = "commits";  // What its samples count.

  // Null if there is none of that name.
  const ArmResult* Find(const std::string& name) const;

  Gain GainOver(const ArmResult& base, const ArmResult& arm,
                Metric metric) const;
};

struct Method {
  std::string directory;  // On the device whose counters are read.
  int repetitions = 15;
  bool shows_progress = true;  // On standard error.
  std::string step{};          // Leads each line of progress.

  // By NowMicros. A repetition that would end after the target is left out if
  // there are enough for a verdict. After the deadline, one is enough.
  double target_micros = std::numeric_limits<double>::infinity();
  double deadline_micros = std::numeric_limits<double>::infinity();
};

// Runs each arm once to warm up and once in each repetition, in a new random
// order each time: a fixed rotation can favour one of two identical arms.
Experiment RunExperiment(const Method& method, const std::string& title,
                         const std::vector<Arm>& arms);

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_MEASURE_EXPERIMENT_H_
