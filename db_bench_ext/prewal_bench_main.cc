#include <gflags/gflags.h>

#include <algorithm>

#include "db_bench_ext/harness/program.h"
#include "db_bench_ext/loads/loads.h"
#include "env/core/os/units.h"
#include "rocksdb/version.h"
#include "tools/measure/report.h"

DEFINE_string(
    loads, "commit",
    "Any of commit, distinct (keys), first_wal, cold (a new database's first "
    "six WALs), unsynced, bursty, raft, compaction, switch, short_lived, "
    "crash_open and, if it was built with that engine, leveldb");
DEFINE_string(arms, "auto,floor",
              "Besides stock and its control, any of auto, zeros, fallocate, "
              "sparse, off, prealloc (zeros with prealloc_bytes=64M), "
              "recycled_cold, recycled_warm and floor (raw overwrite and "
              "fdatasync; one synced writer only); or all");
DEFINE_string(sizes, "100,2.5K,12K,25K,64K,128K,256K,1M,4M",
              "Bytes in each write");
DEFINE_string(writers, "1",
              "Threads that write, in the loads that can have several");
DEFINE_string(gaps, "1,3,10", "Seconds between two bursts of bursty");
DEFINE_string(options, "", "More prewal options for the plugin's arms");
DEFINE_uint64(commits, 0,
              "Of each writer in each repetition; 0 picks by the size");
DEFINE_string(write_buffer_sizes, "",
              "RocksDB's write_buffer_size, and so the size of a WAL. By "
              "default it follows from --commits");
DEFINE_string(wal_bytes, "64M", "The size of the WAL that crash_open replays");

namespace prewal::bench {
namespace {

using core::kMiB;

struct Load {
  const char* name;
  Arm (*prepare)(const LoadSpec&);
  bool has_writers;
};

constexpr Load kLoads[] = {
    {"commit", CommitLoad, true},
    {"distinct", DistinctLoad, true},
    {"first_wal", ColdLoad, true},
    {"cold", ColdLoad, true},
    {"unsynced", UnsyncedLoad, true},
    {"bursty", BurstyLoad, false},
    {"raft", RaftLoad, false},
    {"compaction", CompactionLoad, true},
    {"switch", SwitchLoad, false},
    {"short_lived", ShortLivedLoad, false},
    {"crash_open", CrashOpenLoad, false},
#ifdef PREWAL_WITH_LEVELDB
    {"leveldb", LevelDbLoad, true},
#endif
};

const Load& FindLoad(const std::string& name) {
  for (const Load& load : kLoads) {
    if (name == load.name) return load;
  }
  throw std::runtime_error("unknown load '" + name + "'; see --help");
}

std::vector<std::string> ArmNames() {
  std::string list = FLAGS_arms;
  if (list == "all") {
    list = "auto,zeros,fallocate,sparse,prealloc,floor";
    if (ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR >= 901) {
      list += ",recycled_cold,recycled_warm";
    }
  }
  std::vector<std::string> names = {"stock", "stock_again"};
  for (const std::string& name : SplitList(list)) {
    if (std::count(names.begin(), names.end(), name) == 0)
      names.push_back(name);
  }
  return names;
}

uint64_t UsualCommitsFor(const Load& load, const LoadSpec& spec) {
  if (FLAGS_commits != 0) return FLAGS_commits;
  if (load.prepare == BurstyLoad) return 200;
  const uint64_t most = load.prepare == UnsyncedLoad ? 20000 : 500;
  const uint64_t commits = std::min(most, 32 * kMiB / spec.value_bytes);
  return std::max<uint64_t>(commits / (1 + spec.writers / 4), 4);
}

// Six WALs leave four switches even to an arm that begins with a warm-up.
void FitCommitsToWals(const Load& load, int repetitions, LoadSpec* spec) {
  constexpr uint64_t kWals = 6;
  const uint64_t wal_bytes = spec->write_buffer_bytes =
      spec->WriteBufferBytes();
  if (FLAGS_commits != 0) return;
  if (load.name == std::string_view("first_wal")) {
    spec->commits =
        std::min(8 * spec->commits, spec->CommitsToWrite(wal_bytes * 3 / 4));
  } else if (load.prepare == ColdLoad) {
    spec->commits = spec->CommitsToWrite(kWals * wal_bytes);
  } else if (!FLAGS_write_buffer_sizes.empty() && load.prepare != BurstyLoad) {
    spec->commits =
        std::max(spec->commits,
                 spec->CommitsToWrite(kWals * wal_bytes / (repetitions + 1)));
  }
}

void Measure(const Load& load, LoadSpec spec, Session* session) {
  std::string title = load.name + (", " + ReadableSize(spec.value_bytes));
  if (spec.write_buffer_bytes > 0)
    title += ", WALs of " + ReadableSize(spec.write_buffer_bytes);
  spec.commits = UsualCommitsFor(load, spec);
  FitCommitsToWals(load, session->method().repetitions, &spec);
  const bool is_sweep = load.prepare == CommitLoad && spec.writers == 1;
  std::vector<Arm> arms;
  for (const std::string& name : ArmNames()) {
    spec.arm = name;
    if (name != "floor" || is_sweep)
      arms.push_back(WithProcessCosts(load.prepare(spec)));
  }
  if (spec.writers > 1)
    title += ", " + std::to_string(spec.writers) + " writers";
  if (spec.gap_seconds > 0)
    title += ", gaps of " + std::to_string(spec.gap_seconds) + " s";
  session->Compare(title, arms, is_sweep ? spec.value_bytes : 0);
}

Subject Run(Session* session, const std::vector<std::string>& rest) {
  if (!rest.empty())
    throw std::runtime_error("unexpected argument; see --help");
  LoadSpec spec;
  spec.directory = session->method().directory;
  spec.prewal_options = FLAGS_options;
  spec.wal_bytes = ParseSizes("wal_bytes", FLAGS_wal_bytes, 64 * core::kGiB)[0];
  const auto sizes = ParseSizes("sizes", FLAGS_sizes, 64 * kMiB);
  const auto writer_counts = ParseSizes("writers", FLAGS_writers, 1024);
  const auto gaps = ParseSizes("gaps", FLAGS_gaps, 3600);
  const auto write_buffers =
      FLAGS_write_buffer_sizes.empty()
          ? std::vector<uint64_t>{0}
          : ParseSizes("write_buffer_sizes", FLAGS_write_buffer_sizes,
                       core::kGiB);
  std::vector<Load> loads;
  for (const std::string& name : SplitList(FLAGS_loads)) {
    loads.push_back(FindLoad(name));
  }
  for (const Load& load : loads) {
    for (const uint64_t writers :
         load.has_writers ? writer_counts : std::vector<uint64_t>{1}) {
      for (const uint64_t value_bytes : sizes) {
        spec.writers = writers;
        spec.value_bytes = value_bytes;
        for (const uint64_t gap_seconds :
             load.prepare == BurstyLoad ? gaps : std::vector<uint64_t>{0}) {
          spec.gap_seconds = gap_seconds;
          for (const uint64_t write_buffer_bytes : write_buffers) {
            spec.write_buffer_bytes = write_buffer_bytes;
            Measure(load, spec, session);
          }
        }
      }
    }
  }
  return {"RocksDB " + ROCKSDB_NAMESPACE::GetRocksVersionAsString(),
          "prewal_bench calls DB::Put in its own process."};
}

}  // namespace
}  // namespace prewal::bench

int main(int argc, char** argv) {
  gflags::SetCommandLineOptionWithMode("details", "true",
                                       gflags::SET_FLAGS_DEFAULT);
  return prewal::bench::RunProgram(
      argc, argv,
      "usage: prewal_bench --dir=DIR [FLAG...]\n"
      "Compares stock RocksDB with prewal and the alternatives, in process.\n"
      "Lists are separated by commas.",
      __FILE__, prewal::bench::Run);
}
