#ifndef PREWAL_DB_BENCH_EXT_LOADS_DB_BENCH_H_
#define PREWAL_DB_BENCH_EXT_LOADS_DB_BENCH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tools/measure/experiment.h"

namespace prewal::bench {

// Runs the unmodified db_bench, each time on a new database. A run throws if it
// fails, or if its logs show that it was not the arm that it was meant to be.
class DbBench {
 public:
  using Flags = std::vector<std::string>;

  // Of the last benchmark that the flags name.
  struct Run {
    Sample sample;     // A batch of keys counts as one commit.
    std::string unit;  // "commits", or "reads" if the sample is a reader's.
    double seconds = 0;
    uint64_t value_bytes = 0;
    std::string release;       // Such as "7.8.3".
    std::string options_file;  // The text of the database's OPTIONS.
    bool has_recycled = false;
  };

  DbBench(std::string program, const std::string& directory);

  Run RunStock(const Flags& flags) const;
  Run RunPrewal(const Flags& flags, const std::string& options,
                bool preloads) const;

  // db_bench has no flag for recycling, so this edits the options of `stock`.
  // Releases before 9.1 ignore the option in the default recovery mode.
  Run RunRecycling(const Flags& flags, const Run& stock) const;

 private:
  Run Execute(Flags environment, const Flags& flags, bool uses_prewal) const;

  const std::string program_;
  const std::string db_;
};

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_LOADS_DB_BENCH_H_
