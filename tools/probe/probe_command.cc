// prewal probe

#include <nlohmann/json.hpp>
#include <sstream>

#include "tools/common/command.h"
#include "tools/measure/machine.h"
#include "tools/measure/report.h"
#include "tools/probe/probe.h"
#include "tools/probe/probe_report.h"

namespace prewal::tools {
namespace {

constexpr char kProbeHelp[] =
    R"(Compares a growing file with each way of pre-sizing one, and for larger commits
with a spare WAL. Prints a verdict, a table of the gain at each size of commit,
and how to start the database, or why not to use prewal. It needs 64 MiB in DIR,
and a disk that is otherwise quiet.
)";

Json NumberOrNull(const std::optional<double>& value) {
  return value ? Json(*value) : Json();
}

ExitCode Probe(const Words& operands, Words* lines, Json* json) {
  if (!(given.seconds > 0 && given.seconds <= 3600)) {
    throw Failure(ExitCode::kUsage, "--seconds must be above 0, up to 3600");
  }
  const std::string& directory = operands[0];
  const auto probe = bench::Probe(directory, given.seconds);
  const bench::ProbeAdvice advice =
      bench::Advise(probe, bench::VolumeOf(directory));

  std::istringstream report(bench::FormatProbe(
      advice, given.details ? probe : std::vector<bench::Experiment>()));
  for (std::string line; std::getline(report, line);) lines->push_back(line);

  *json = bench::ToJson(probe, directory, "none");
  (*json)["p50_crossover_bytes"] = NumberOrNull(advice.p50_crossover_bytes);
  (*json)["p99_crossover_bytes"] = NumberOrNull(advice.p99_crossover_bytes);
  (*json)["options"] = advice.options.empty() ? Json() : Json(advice.options);
  (*json)["why"] = advice.why;
  return ExitCode::kSuccess;
}

}  // namespace

Command ProbeCommand() {
  return {"probe",
          "DIR",
          1,
          1,
          "Measure whether prewal will help on DIR's disk",
          kProbeHelp,
          {"seconds", "details"},
          Probe};
}

}  // namespace prewal::tools
