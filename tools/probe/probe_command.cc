// prewal probe

#include <nlohmann/json.hpp>
#include <sstream>

#include "tools/common/command.h"
#include "tools/measure/machine.h"
#include "tools/measure/report.h"
#include "tools/probe/probe.h"

namespace prewal::tools {
namespace {

constexpr char kProbeHelp[] =
    R"(Compares a growing file with each way of pre-sizing one, and for larger commits
with a spare WAL. Prints the option string to use, or why not to. It needs
64 MiB in DIR, and a disk that is otherwise quiet.
)";

std::string DescribeCrossover(const std::optional<double>& bytes) {
  if (!bytes) return "at every size tried";
  return *bytes == 0 ? "at no size" : "up to " + bench::ReadableSize(*bytes);
}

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

  for (const bench::Experiment& experiment : probe) {
    std::istringstream table(bench::FormatTable(experiment) + "\n");
    for (std::string line; std::getline(table, line);) lines->push_back(line);
  }
  if (advice.options.empty()) {
    lines->push_back("Do not use it here: " + advice.why + ".");
  } else {
    lines->push_back(
        "Zeros improve p50 " + DescribeCrossover(advice.p50_crossover_bytes) +
        ", and p99 " + DescribeCrossover(advice.p99_crossover_bytes) + ".");
    lines->push_back("Use '" + advice.options + "': " + advice.why + ".");
  }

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
          {"seconds"},
          Probe};
}

}  // namespace prewal::tools
