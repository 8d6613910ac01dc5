#include "db_bench_ext/harness/program.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "db_bench_ext/harness/chart.h"
#include "env/core/os/units.h"
#include "env/core/policy/text.h"
#include "prewal/version.h"
#include "tools/common/failure.h"
#include "tools/measure/machine.h"
#include "tools/measure/report.h"
#include "tools/measure/workspace.h"

DEFINE_string(dir, "", "A directory on the disk to measure (required)");
DEFINE_int32(repetitions, 15, "Measured runs of each arm, after one warm-up");
DEFINE_string(json, "", "Write every sample to this file");
DEFINE_string(svg, "", "Write a chart of the sweep of sizes to this file");
DECLARE_bool(help);

namespace prewal::bench {
namespace {

void Save(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  file << text << std::flush;
  tools::Check(file ? 0 : errno, "write", path);
}

void PrintHelp(const char* usage, const char* flag_file) {
  std::cout << usage << "\n\n";
  std::vector<gflags::CommandLineFlagInfo> flags;
  gflags::GetAllFlags(&flags);
  for (const auto& flag : flags) {
    if (flag.filename != __FILE__ && flag.filename != flag_file) continue;
    std::cout << "  --" << flag.name << '=' << flag.default_value << "\n      "
              << flag.description << '\n';
  }
}

void CheckFlags(int operands) {
  if (operands > 0) throw std::runtime_error("unexpected argument; see --help");
  if (FLAGS_dir.empty()) throw std::runtime_error("--dir is required");
  if (FLAGS_repetitions < 1) {
    throw std::runtime_error("--repetitions must be at least 1");
  }
  // Better to fail now than after the measurement.
  for (const std::string& path : {FLAGS_json, FLAGS_svg}) {
    if (!path.empty()) Save(path, "");
  }
}

}  // namespace

void Session::Compare(const std::string& title, const std::vector<Arm>& arms,
                      uint64_t flush_bytes) {
  experiments_.push_back(RunExperiment(method_, title, arms));
  experiments_.back().flush_bytes = flush_bytes;
  std::cout << FormatTable(experiments_.back()) << std::endl;
}

void Session::Finish(const std::string& engine) const {
  if (!FLAGS_json.empty()) {
    Save(FLAGS_json,
         ToJson(experiments_, method_.directory, engine).dump(1) + "\n");
  }
  if (!FLAGS_svg.empty()) {
    Save(FLAGS_svg,
         DrawChart(experiments_,
                   engine + ", " + VolumeOf(method_.directory).file_system));
  }
}

int RunProgram(int argc, char** argv, const char* usage, const char* flag_file,
               const Program& program) {
  const std::string name = std::filesystem::path(argv[0]).filename();
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string("--"));
  const std::vector<std::string> passed_through(std::min(dashes + 1, end), end);
  argc = static_cast<int>(dashes - argv);
  gflags::SetVersionString(PREWAL_VERSION);
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, true);
  if (FLAGS_help) {
    PrintHelp(usage, flag_file);
    return 0;
  }
  gflags::HandleCommandLineHelpFlags();
  try {
    CheckFlags(argc - 1);
    const Workspace workspace(FLAGS_dir, 256 * core::kMiB);
    Session session({workspace.path(), FLAGS_repetitions});
    session.Finish(program(&session, passed_through));
    return 0;
  } catch (const std::exception& exception) {
    std::cerr << name << ": " << exception.what() << '\n';
    return 1;
  }
}

std::vector<std::string> SplitList(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream text(list);
  for (std::string item; std::getline(text, item, ',');) {
    items.push_back(core::Normalized(item));
  }
  return items;
}

std::vector<uint64_t> ParseSizes(const char* flag, const std::string& list,
                                 uint64_t limit) {
  std::vector<uint64_t> sizes;
  for (const std::string& item : SplitList(list.empty() ? "," : list)) {
    sizes.push_back(core::ParseSize(item).value_or(0));
    if (sizes.back() == 0 || sizes.back() > limit) {
      throw std::runtime_error("bad value '" + item + "' in --" + flag +
                               ": expected 1 to " + core::FormatSize(limit));
    }
  }
  return sizes;
}

}  // namespace prewal::bench
