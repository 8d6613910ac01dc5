#ifndef PREWAL_TESTS_SCAN_ENGINE_LOG_H_
#define PREWAL_TESTS_SCAN_ENGINE_LOG_H_

#include <cstdint>
#include <string>
#include <vector>

namespace prewal::test {

enum class LogKind {
  kPlain,
  kCompressed,
  kRecyclable,
  kTimestamps,
  kRecyclableTimestamps,
  kPredecessor,
};

// Whether this RocksDB writes the records that make `kind` what it is.
bool EngineWrites(LogKind kind);

struct EngineLog {
  std::string path;
  uint64_t number = 0;
  std::string bytes;
  std::vector<uint64_t> write_ends;  // The file's size after each write.
};

// Has stock RocksDB write about 3 MiB to a new database, and closes it. Small
// and large records alternate, and many end just short of a block's end.
EngineLog WriteEngineLog(LogKind kind, const std::string& directory);

}  // namespace prewal::test

#endif  // PREWAL_TESTS_SCAN_ENGINE_LOG_H_
