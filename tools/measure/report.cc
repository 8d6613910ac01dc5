#include "tools/measure/report.h"

#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "prewal/version.h"
#include "tools/measure/machine.h"

namespace prewal::bench {
namespace {

using Json = nlohmann::ordered_json;

struct Column {
  Metric metric;
  const char* key;
  const char* heading;
  int decimals;
  const char* gain_heading;  // Null if the arms are not compared on it.
};

constexpr Column kColumns[] = {
    {&Sample::commits_per_second, "commits_per_second", "commits/s", 0, "gain"},
    {&Sample::p50_micros, "p50_micros", "p50 us", 0, "gain"},
    {&Sample::p99_micros, "p99_micros", "p99 us", 0, "gain"},
    {&Sample::p999_micros, "p999_micros", "p99.9 us", 0, nullptr},
    {&Sample::device_bytes, "device_bytes", "disk bytes", 0, nullptr},
    {&Sample::device_flushes, "device_flushes", "flushes", 2, nullptr},
    {&Sample::write_bytes, "write_bytes", "charged", 0, nullptr},
    {&Sample::cpu_micros, "cpu_micros", "CPU us", 0, nullptr},
    {&Sample::presized_share, "presized_share", "pre-sized", 2, nullptr},
};

// Arms that `auto` is measured against, besides stock.
constexpr const char* kYardsticks[] = {"floor", "recycled_warm"};

Json ToJson(const Gain& gain) {
  return {{"ratio", gain.ratio.value},
          {"low", gain.ratio.low},
          {"high", gain.ratio.high},
          {"significant", gain.is_significant}};
}

Json ToJson(const Experiment& experiment, const ArmResult& arm) {
  Json json = {{"name", arm.name}};
  for (const Column& column : kColumns) {
    const std::vector<double> values = arm.Values(column.metric);
    json[column.key] = {{"median", Median(values)}, {"samples", values}};
    if (column.gain_heading == nullptr) continue;
    json[column.key]["gain"] =
        ToJson(experiment.GainOver(experiment.arms[0], arm, column.metric));
  }
  return json;
}

void CompareWithYardsticks(const Experiment& experiment, std::ostream& out) {
  for (const char* name : kYardsticks) {
    const ArmResult* yardstick = experiment.Find(name);
    for (const ArmResult& arm : experiment.arms) {
      if (yardstick == nullptr ||
          Median(arm.Values(&Sample::presized_share)) == 0) {
        continue;
      }
      const Gain gain =
          experiment.GainOver(*yardstick, arm, &Sample::commits_per_second);
      out << "  " << arm.name << " / " << name << ": "
          << Fixed(gain.ratio.value, 2) << "x commits/s"
          << (gain.is_significant ? "\n" : " (noise)\n");
    }
  }
}

}  // namespace

std::string Fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string ReadableSize(double bytes) {
  const char* unit = " B";
  for (const char* larger : {" KB", " MB", " GB"}) {
    if (bytes < 1024) break;
    bytes /= 1024;
    unit = larger;
  }
  const bool has_fraction = bytes < 10 && Fixed(bytes, 1).back() != '0';
  return Fixed(bytes, has_fraction ? 1 : 0) + unit;
}

std::string FormatGain(const Gain& gain) {
  return gain.is_significant ? Fixed(gain.ratio.value, 2) + "x" : "noise";
}

std::string FormatTable(const Experiment& experiment) {
  std::ostringstream out;
  out << experiment.title << '\n' << std::setw(18) << "";
  for (const Column& column : kColumns) {
    out << std::setw(11)
        << (&column == kColumns ? experiment.unit + "/s" : column.heading);
    if (column.gain_heading != nullptr)
      out << std::setw(7) << column.gain_heading;
  }
  out << '\n';
  for (const ArmResult& arm : experiment.arms) {
    out << "  " << std::left << std::setw(16) << arm.name << std::right;
    for (const Column& column : kColumns) {
      const double median = Median(arm.Values(column.metric));
      const int decimals = median > 0 && median < 10 ? 2 : column.decimals;
      out << std::setw(11) << (median == 0 ? "-" : Fixed(median, decimals));
      if (column.gain_heading == nullptr) continue;
      const Gain gain =
          experiment.GainOver(experiment.arms[0], arm, column.metric);
      // The control's row shows the gap that a gain has to exceed.
      std::string cell = FormatGain(gain);
      if (&arm == experiment.arms.data()) cell = "";
      if (&arm == &experiment.arms[1]) cell = Fixed(gain.ratio.value, 2);
      out << std::setw(7) << cell;
    }
    out << '\n';
  }
  CompareWithYardsticks(experiment, out);
  return out.str();
}

Json ToJson(const std::vector<Experiment>& experiments,
            const std::string& directory, const std::string& engine) {
  const core::Volume volume = VolumeOf(directory);
  Json json = {{"prewal", PREWAL_VERSION},
               {"engine", engine},
               {"kernel", KernelVersion()},
               {"cores", std::thread::hardware_concurrency()},
               {"processor", ProcessorName()},
               {"file_system", volume.file_system},
               {"lacks_journal", volume.needs_dense_files},
               {"why_not_here", core::Describe(volume.objection).explanation},
               {"experiments", Json::array()}};
  for (const Experiment& experiment : experiments) {
    Json arms = Json::array();
    for (const ArmResult& arm : experiment.arms) {
      arms.push_back(ToJson(experiment, arm));
    }
    json["experiments"].push_back({{"title", experiment.title},
                                   {"flush_bytes", experiment.flush_bytes},
                                   {"unit", experiment.unit},
                                   {"arms", arms}});
  }
  return json;
}

}  // namespace prewal::bench
