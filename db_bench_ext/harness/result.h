#ifndef PREWAL_DB_BENCH_EXT_HARNESS_RESULT_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_RESULT_H_

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tools/measure/experiment.h"

// What the summary and the chart show. Both read it from the JSON, so a saved
// result looks just as it did when it was measured.

namespace prewal::bench {

struct Result {
  struct Entry {
    std::string name;  // For people, such as "prewal" or "recycling".
    double per_second = 0;
    Gain gain;  // Over stock.
    bool was_presized = true;
  };

  struct Case {
    std::string title;
    bool is_in_sweep = false;
    bool counts_commits = true;
    size_t repetitions = 0;
    double stock_per_second = 0;
    Ratio noise;  // Stock over itself.
    std::vector<Entry> entries;

    // Null if there is none of that name.
    const Entry* Find(const std::string& name) const;
  };

  std::string versions;
  std::string machine;
  std::string load;          // Empty if the titles say it all.
  std::string why_not_here;  // Empty if the file system can be pre-sized.
  bool lacks_journal = false;
  std::vector<std::string> names;  // Of all entries, in order of appearance.
  std::vector<Case> cases;         // At least one.
};

// Throws unless `json` is what --json saves, in this release or an earlier one.
Result ReadResult(const nlohmann::ordered_json& json);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_RESULT_H_
