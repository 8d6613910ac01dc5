#include <gflags/gflags.h>
#include <regex.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>

#include "db_bench_ext/harness/activity.h"
#include "db_bench_ext/harness/program.h"
#include "db_bench_ext/harness/shell.h"
#include "db_bench_ext/loads/db_bench.h"
#include "env/core/os/io.h"
#include "env/core/os/paths.h"
#include "env/core/os/units.h"
#include "tools/measure/report.h"

DEFINE_string(db_bench, "db_bench", "The unmodified db_bench to run");
DEFINE_string(loads, "single,threads,unsynced",
              "Any of single (one writer, at each of --sizes), threads, "
              "unsynced, batched and readwhilewriting");
DEFINE_string(sizes, "100,4K,16K,64K", "Bytes in each value of single");
DEFINE_string(options, "", "prewal's options");
DEFINE_bool(preload, false,
            "Use the preload and not the plugin, as for a db_bench with "
            "RocksDB built in. Another release of RocksDB implies this");
DEFINE_double(seconds, 65,
              "About how long to measure. With --repetitions, it only sets "
              "the length of each");

namespace prewal::bench {
namespace {

using Words = std::vector<std::string>;

// The runs are short enough for this many of each arm to fit in the time.
constexpr double kPlannedRuns = 9;
constexpr uint64_t kMaxWalBytes = 16 * core::kMiB;

struct Load {
  const char* name;
  const char* title;
  Words flags;
  uint64_t pilot_keys;  // Enough to estimate the rate.
  uint64_t value_bytes = 100;
};

// Recycling and prewal's spare both begin with a database's third WAL. The
// last result that db_bench prints is the one that counts.
constexpr char kThreeWals[] =
    "--benchmarks=fillrandom,flush,overwrite,flush,overwrite";

std::vector<Load> ChosenLoads() {
  const Load loads[] = {
      {"single", "1 writer", {kThreeWals, "--sync=1"}, 20},
      {"threads", "8 writers", {kThreeWals, "--sync=1", "--threads=8"}, 10},
      {"unsynced", "unsynced", {kThreeWals}, 2000},
      {"batched",
       "20 keys a commit",
       {kThreeWals, "--sync=1", "--batch_size=20"},
       400},
      {"readwhilewriting",
       "reads beside a writer",
       {"--benchmarks=readwhilewriting", "--sync=1"},
       10000}};
  const std::vector<uint64_t> sizes =
      ParseSizes("sizes", FLAGS_sizes, core::kMiB);
  std::vector<Load> chosen;
  for (const std::string& name : SplitList(FLAGS_loads)) {
    const Load* load =
        std::find_if(std::begin(loads), std::end(loads),
                     [&](const Load& each) { return name == each.name; });
    if (load == std::end(loads)) {
      throw std::runtime_error("unknown load '" + name + "'; see --help");
    }
    for (const uint64_t value_bytes :
         load == loads ? sizes : std::vector<uint64_t>{100}) {
      chosen.emplace_back(*load).value_bytes = value_bytes;
    }
  }
  if (chosen.empty()) throw std::runtime_error("--loads is empty; see --help");
  return chosen;
}

// Whether a line of `text` matches an extended regular expression.
bool HasMatch(const std::string& text, const char* pattern) {
  regex_t compiled;
  if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
    throw std::bad_alloc();
  const bool has_match = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return has_match;
}

// db_bench deletes or overwrites whatever it finds in a directory that it is
// given, so no flag may name one, not even through a file.
void RefuseDirectories(const Words& flags) {
  constexpr char kNamesDirectory[] =
      "^--?(db|flagfile|(try)?fromenv|[a-z0-9_-]*[-_](dir|paths?))?(=|$)";
  constexpr char kSetsDirectory[] =
      "^[[:blank:]]*[a-z_]*_dir[[:blank:]]*=[[:blank:]]*[^[:space:]]";
  for (const std::string& flag : flags) {
    const std::string file = flag.substr(flag.find('=') + 1);
    std::error_code ignored;
    if (HasMatch(flag, kNamesDirectory) ||
        (std::filesystem::is_regular_file(file, ignored) &&
         HasMatch(core::TextOf(file), kSetsDirectory))) {
      throw std::runtime_error(
          "'" + flag +
          "' could point db_bench at a real database; leave it "
          "out, and give a directory on the WALs' disk as --dir");
    }
  }
}

class Comparison {
 public:
  Comparison(Session* session, Words user_flags)
      : session_(session),
        user_flags_(std::move(user_flags)),
        db_bench_(FLAGS_db_bench, session->method().directory) {}

  void Measure(const Load& load, double seconds);

  Subject subject() const {
    std::string load = user_flags_.empty()
                           ? "db_bench, after two WALs of warm-up"
                           : "db_bench with " + CommandLine(user_flags_);
    if (!FLAGS_options.empty())
      load += ", and prewal's options " + FLAGS_options;
    if (recycles_ == false)
      load +=
          ". RocksDB's own recycle_log_file_num is not compared, since it has "
          "no effect here";
    return {"RocksDB " + release_, load + "."};
  }

 private:
  Words FlagsOf(const Load& load, uint64_t keys) const {
    Words flags = load.flags;
    flags.push_back("--num=" + std::to_string(keys));
    flags.push_back("--value_size=" + std::to_string(load.value_bytes));
    flags.insert(flags.end(), user_flags_.begin(), user_flags_.end());
    return flags;
  }

  Session* const session_;
  const Words user_flags_;
  const DbBench db_bench_;
  std::set<std::string> titles_;
  std::string release_;
  std::optional<bool> recycles_;  // Empty until a load has tried it.
};

void Comparison::Measure(const Load& load, double seconds) {
  const double start_micros = NowMicros();
  const DbBench::Run pilot = db_bench_.RunStock(FlagsOf(load, load.pilot_keys));
  const double pilot_seconds = (NowMicros() - start_micros) / 1e6;
  release_ = pilot.release;
  // A --value_size of the user's makes all sizes the same case.
  const std::string title = ReadableSize(pilot.value_bytes) + ", " + load.title;
  if (!titles_.insert(title).second) return;
  const bool has_three_wals = load.flags[0] == kThreeWals;
  if (has_three_wals && !recycles_) {
    recycles_ = db_bench_.RunRecycling(FlagsOf(load, load.pilot_keys), pilot)
                    .has_recycled;
  }
  const bool recycles = has_three_wals && *recycles_;

  // A run takes a fixed time to open and flush, and then some for each key.
  const double writing_seconds = pilot.seconds * (has_three_wals ? 3 : 1);
  const double run_seconds = seconds / kPlannedRuns / (recycles ? 4 : 3);
  const double scale =
      (run_seconds - std::max(pilot_seconds - writing_seconds, 0.0)) /
      writing_seconds;
  const uint64_t max_keys = kMaxWalBytes / (pilot.value_bytes + 32);
  const auto keys = static_cast<uint64_t>(
      std::clamp<double>(scale * load.pilot_keys, 0, max_keys));
  const Words flags = FlagsOf(load, std::max(keys, load.pilot_keys));

  const bool preloads = FLAGS_preload || release_ != PREWAL_ROCKSDB_VERSION;
  const auto stock = [&] { return db_bench_.RunStock(flags).sample; };
  std::vector<Arm> arms = {
      {"stock", stock},
      {"stock_again", stock},
      {"prewal", [&] {
         return db_bench_.RunPrewal(flags, FLAGS_options, preloads).sample;
       }}};
  if (recycles) {
    arms.push_back({"recycling", [&] {
                      return db_bench_.RunRecycling(flags, pilot).sample;
                    }});
  }
  session_->Compare(
      title, arms,
      load.name == std::string_view("single") ? pilot.value_bytes : 0,
      pilot.unit);
}

Subject Run(Session* session, const Words& user_flags) {
  PrewalOptionsOf("auto", FLAGS_options);
  if (!(FLAGS_seconds > 0))
    throw std::runtime_error("--seconds must be above 0");
  RefuseDirectories(user_flags);
  const std::vector<Load> loads = ChosenLoads();
  std::cerr
      << "Comparing db_bench with and without prewal. Keep the disk quiet.\n";
  const double end_micros = NowMicros() + 1e6 * FLAGS_seconds;
  Comparison comparison(session, user_flags);
  for (size_t i = 0; i < loads.size(); ++i) {
    const double now_micros = NowMicros();
    const double share_micros =
        (end_micros - now_micros) / static_cast<double>(loads.size() - i);
    // On a slow disk, a verdict on some cases is better than none on all.
    if (!session->SetTimes(now_micros + share_micros,
                           end_micros + 0.15e6 * FLAGS_seconds) &&
        i > 0) {
      std::cerr << "The other cases need more --seconds on this disk.\n";
      break;
    }
    session->SetStep(i + 1, loads.size());
    comparison.Measure(loads[i], share_micros / 1e6);
  }
  return comparison.subject();
}

}  // namespace
}  // namespace prewal::bench

int main(int argc, char** argv) {
  return prewal::bench::RunProgram(
      argc, argv,
      "usage: prewal_db_bench --dir=DIR [FLAG...] [-- DB_BENCH_FLAG...]\n"
      "Compares db_bench on stock RocksDB, with prewal and, where the release\n"
      "allows it, with recycle_log_file_num. Your own flags for db_bench come\n"
      "after the load's, and so override them.",
      __FILE__, prewal::bench::Run);
}
