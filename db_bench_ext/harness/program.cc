#include "db_bench_ext/harness/program.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "db_bench_ext/harness/chart.h"
#include "db_bench_ext/harness/result_file.h"
#include "db_bench_ext/harness/summary.h"
#include "env/core/os/units.h"
#include "env/core/policy/text.h"
#include "prewal/version.h"
#include "tools/common/failure.h"
#include "tools/measure/report.h"
#include "tools/measure/workspace.h"

DEFINE_string(dir, "", "A directory on the disk to measure (required)");
DEFINE_int32(repetitions, 15, "The most runs of each arm, after one warm-up");
DEFINE_string(json, "", "Write every sample to this file");
DEFINE_string(svg, "", "Write a chart to this file");
DEFINE_string(from, "", "Measure nothing, but show or draw this saved --json");
DEFINE_bool(details, false,
            "Also print each case's latencies and disk traffic");
DECLARE_bool(help);

namespace prewal::bench {
namespace {

using Json = nlohmann::ordered_json;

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
  if (FLAGS_dir.empty() == FLAGS_from.empty()) {
    throw std::runtime_error("give either --dir or --from; see --help");
  }
  if (FLAGS_repetitions < 1) {
    throw std::runtime_error("--repetitions must be at least 1");
  }
  std::set<std::filesystem::path> files;
  for (const std::string* path : {&FLAGS_json, &FLAGS_svg, &FLAGS_from}) {
    if (path->empty()) continue;
    if (path != &FLAGS_from) CheckCanSave(*path);
    if (!files
             .insert(std::filesystem::weakly_canonical(
                 std::filesystem::absolute(*path)))
             .second) {
      throw std::runtime_error("two of --json, --svg and --from name " + *path);
    }
  }
}

// What is not valid UTF-8 in a user's flags is replaced.
std::string Dump(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json MeasureWith(const Program& program,
                 const std::vector<std::string>& passed_through) {
  const Workspace workspace(FLAGS_dir, 256 * core::kMiB);
  Session session({workspace.path(), FLAGS_repetitions});
  const Subject subject = program(&session, passed_through);
  Json json = ToJson(session.experiments(), workspace.path(), subject.engine);
  json["load"] = subject.load;
  return Json::parse(Dump(json));
}

Json ReadSaved(const std::string& path) {
  std::ifstream file(path);
  tools::Check(file ? 0 : errno, "read", path);
  try {
    Json json = Json::parse(file);
    ReadResult(json);
    return json;
  } catch (const std::exception& exception) {
    throw std::runtime_error(
        path + " is not a result that --json saved: " + exception.what());
  }
}

void Show(const Json& json) {
  const Result result = ReadResult(json);
  std::cout << '\n' << Summarize(result) << std::flush;
  if (!FLAGS_json.empty()) Save(FLAGS_json, Dump(json));
  if (FLAGS_svg.empty()) return;
  Save(FLAGS_svg, DrawChart(result));
  std::cout << "The chart is in " << FLAGS_svg << '\n';
}

}  // namespace

bool Session::SetTimes(double target_micros, double deadline_micros) {
  if (!gflags::GetCommandLineFlagInfoOrDie("repetitions").is_default)
    return true;
  method_.target_micros = target_micros;
  method_.deadline_micros = deadline_micros;
  return NowMicros() < deadline_micros;
}

void Session::SetStep(size_t step, size_t steps) {
  method_.step =
      "[" + std::to_string(step) + "/" + std::to_string(steps) + "] ";
}

void Session::Compare(const std::string& title, const std::vector<Arm>& arms,
                      uint64_t flush_bytes, const std::string& unit) {
  Experiment& experiment =
      experiments_.emplace_back(RunExperiment(method_, title, arms));
  experiment.flush_bytes = flush_bytes;
  experiment.unit = unit;
  if (FLAGS_details) std::cout << FormatTable(experiment) << std::endl;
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
    Show(FLAGS_from.empty() ? MeasureWith(program, passed_through)
                            : ReadSaved(FLAGS_from));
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
