#ifndef PREWAL_DB_BENCH_EXT_HARNESS_RESULT_FILE_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_RESULT_FILE_H_

#include <string>

// Files for results. An older result stays whole until a new one is complete.

namespace prewal::bench {

// Throws if Save is bound to fail. It changes nothing.
void CheckCanSave(const std::string& path);

void Save(const std::string& path, const std::string& text);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_RESULT_FILE_H_
