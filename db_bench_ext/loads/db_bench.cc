#include "db_bench_ext/loads/db_bench.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "db_bench_ext/harness/activity.h"
#include "db_bench_ext/harness/shell.h"
#include "env/core/os/io.h"
#include "env/core/os/paths.h"
#include "tools/common/executable.h"

namespace prewal::bench {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// The word that lies `distance` words after the last `marker`, or before it.
const std::string& WordNear(const Words& output, const std::string& marker,
                            ptrdiff_t distance) {
  const auto found = std::find(output.rbegin(), output.rend(), marker);
  const size_t index = output.rend() - found - 1 + distance;
  if (found != output.rend() && index < output.size()) return output[index];
  throw std::runtime_error("db_bench printed no '" + marker + "'");
}

// From "... 7686 ops/sec 2.602 seconds 20000 operations; ... Microseconds per
// write: Count: 1000 ... P50: 121.5 ...". The operations are keys, whereas the
// histogram counts calls.
DbBench::Run ReadOutput(const std::string& text) {
  std::istringstream stream(text);
  const Words output(std::istream_iterator<std::string>(stream), {});
  const auto number = [&](const char* marker, ptrdiff_t distance) {
    return std::stod(WordNear(output, marker, distance));
  };
  DbBench::Run run;
  run.seconds = number("ops/sec", 3) / number("ops/sec", -1);
  const double calls = number("Count:", 1);
  run.sample = {calls, calls / run.seconds, number("P50:", 1),
                number("P99:", 1), number("P99.9:", 1)};
  run.unit = WordNear(output, "Count:", -1) == "write:" ? "commits" : "reads";
  run.value_bytes = std::stoull(WordNear(
      output, "Values:", WordNear(output, "Values:", 1) == "avg" ? 2 : 1));
  run.release = WordNear(output, "RocksDB:", 2);
  return run;
}

// LD_PRELOAD cannot hold a path with a space, so the library is found by name.
Words Preloading(const std::string& name) {
  const fs::path library = tools::FindLibrary(name);
  const char* others = std::getenv("LD_LIBRARY_PATH");
  return {"LD_PRELOAD=" + library.filename().string(),
          "LD_LIBRARY_PATH=" +
              (others != nullptr && *others != '\0' ? others + std::string(":")
                                                    : "") +
              library.parent_path().string()};
}

}  // namespace

DbBench::DbBench(std::string program, const std::string& directory)
    : program_(std::move(program)), db_(core::Resolved(directory) + "/db") {}

DbBench::Run DbBench::Execute(Flags environment, const Flags& flags,
                              bool uses_prewal) const {
  Words words = std::move(environment);
  words.insert(words.begin(), "env");
  words.insert(words.end(), {program_, "--histogram=1", "--db=" + db_});
  words.insert(words.end(), flags.begin(), flags.end());
  Run run = ReadOutput(RunCommand(words));

  // RocksDB accepts a --fs_uri that it cannot load.
  const std::string log =
      core::TextOf(db_ + "/LOG") + core::TextOf(db_ + ".txt");
  if (uses_prewal) {
    run.sample.presized_share = ProveByLog(log);
  } else if (log.find("prewal: version") != std::string::npos) {
    throw std::runtime_error("prewal was active in stock's arm");
  }
  run.has_recycled = log.find("reusing log") != std::string::npos;
  for (const fs::path& path : fs::directory_iterator(db_)) {
    if (path.filename().string().rfind("OPTIONS-", 0) == 0)
      run.options_file = core::TextOf(path);
  }
  fs::remove_all(db_);
  fs::remove(db_ + ".txt");
  return run;
}

DbBench::Run DbBench::RunStock(const Flags& flags) const {
  return Execute({}, flags, /*uses_prewal=*/false);
}

DbBench::Run DbBench::RunPrewal(const Flags& flags, const std::string& options,
                                bool preloads) const {
  Words environment =
      Preloading(preloads ? "libprewal_preload.so" : "libprewal.so");
  Flags all = flags;
  if (preloads) {
    environment.push_back("PREWAL_OPTIONS=" + options + ";log_file=" + db_ +
                          ".txt");
  } else {
    all.insert(all.begin(), "--fs_uri=id=prewal;" + options);
  }
  return Execute(environment, all, /*uses_prewal=*/true);
}

DbBench::Run DbBench::RunRecycling(const Flags& flags, const Run& stock) const {
  constexpr std::string_view kOff = "recycle_log_file_num=0";
  std::string options = stock.options_file;
  if (const size_t at = options.find(kOff); at != std::string::npos) {
    options[at + kOff.size() - 1] = '2';
  }
  std::ofstream(db_ + ".ini") << options;
  Flags all = flags;
  all.push_back("--options_file=" + db_ + ".ini");
  return RunStock(all);
}

}  // namespace prewal::bench
