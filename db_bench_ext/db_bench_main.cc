#include <gflags/gflags.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "db_bench_ext/harness/activity.h"
#include "db_bench_ext/harness/program.h"
#include "db_bench_ext/harness/shell.h"
#include "env/core/policy/options.h"
#include "tools/common/executable.h"

DEFINE_string(db_bench, "db_bench", "The unmodified db_bench to run");
DEFINE_string(loads, "single,threads,batched,readwhilewriting,unsynced",
              "Which of these to run");
DEFINE_string(options, "", "prewal's options");

namespace prewal::bench {
namespace {

using Words = std::vector<std::string>;

Words FlagsOf(const std::string& load) {
  const std::string fill = "--benchmarks=fillrandom";
  if (load == "single") return {fill, "--sync=1", "--num=1500"};
  if (load == "threads") return {fill, "--sync=1", "--num=600", "--threads=8"};
  if (load == "batched")
    return {fill, "--sync=1", "--num=30000", "--batch_size=20"};
  if (load == "unsynced") return {fill, "--num=100000"};
  // Its rate is the reader's, and its percentiles are too.
  if (load == "readwhilewriting") {
    return {"--benchmarks=readwhilewriting", "--sync=1", "--duration=1",
            "--num=10000"};
  }
  throw std::runtime_error("unknown load '" + load + "'; see --help");
}

// The word that lies `distance` words after the last `marker`, or before it.
const std::string& WordNear(const Words& output, const std::string& marker,
                            ptrdiff_t distance) {
  const auto found = std::find(output.rbegin(), output.rend(), marker);
  const size_t index = output.rend() - found - 1 + distance;
  if (found != output.rend() && index < output.size()) return output[index];
  throw std::runtime_error("db_bench printed no '" + marker + "'");
}

// From "... 7686 ops/sec 2.602 seconds 20000 operations; ... P50: 121.5 ...".
Sample ReadSample(const Words& output) {
  const auto number = [&](const char* marker, ptrdiff_t distance) {
    return std::stod(WordNear(output, marker, distance));
  };
  return {number("ops/sec", 3), number("ops/sec", -1), number("P50:", 1),
          number("P99:", 1), number("P99.9:", 1)};
}

// RocksDB accepts a --fs_uri that it cannot load.
void CheckProof(const std::string& db, bool uses_prewal, Sample* sample) {
  std::ostringstream text;
  text << std::ifstream(db + "/LOG").rdbuf();
  const std::string log = text.str();
  if (uses_prewal) {
    sample->presized_share = ProveByLog(log);
  } else if (log.find("prewal: version") != std::string::npos) {
    throw std::runtime_error("prewal was active in stock's arm");
  }
}

Sample RunDbBench(const std::string& db, bool uses_prewal, const Words& flags,
                  std::string* version) {
  Words words = {FLAGS_db_bench, "--histogram=1"};
  if (uses_prewal) {
    words.insert(words.begin(),
                 {"env", "LD_PRELOAD=" + tools::FindLibrary("libprewal.so")});
    words.push_back("--fs_uri=id=prewal;" + FLAGS_options);
  }
  words.insert(words.end(), flags.begin(), flags.end());
  // Last, so that no flag of the user's points it at a real database.
  words.push_back("--db=" + db);
  std::istringstream text(RunCommand(words));
  const Words output(std::istream_iterator<std::string>(text), {});
  *version = "RocksDB " + WordNear(output, "RocksDB:", 2);
  Sample sample = ReadSample(output);
  CheckProof(db, uses_prewal, &sample);
  std::filesystem::remove_all(db);
  return sample;
}

std::string Run(Session* session, const Words& user_flags) {
  Options options;
  std::string error;
  if (!core::ParseOptions(FLAGS_options, &options, &error)) {
    throw std::runtime_error(error);
  }
  const Words loads = SplitList(FLAGS_loads);
  for (const std::string& load : loads) FlagsOf(load);

  std::string version;
  const std::string db = session->method().directory + "/db";
  for (const std::string& load : loads) {
    Words flags = FlagsOf(load);
    flags.insert(flags.end(), user_flags.begin(), user_flags.end());
    const auto stock = [&] { return RunDbBench(db, false, flags, &version); };
    const auto plugin = [&] { return RunDbBench(db, true, flags, &version); };
    session->Compare(
        "db_bench, " + load,
        {{"stock", stock}, {"stock_again", stock}, {"prewal", plugin}});
  }
  return version;
}

}  // namespace
}  // namespace prewal::bench

int main(int argc, char** argv) {
  return prewal::bench::RunProgram(
      argc, argv,
      "usage: prewal_db_bench --dir=DIR [FLAG...] [-- DB_BENCH_FLAG...]\n"
      "Compares db_bench without and with prewal. Your own flags for it come\n"
      "after the load's, and so override them.",
      __FILE__, prewal::bench::Run);
}
