#include "db_bench_ext/harness/result.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace prewal::bench {
namespace {

using Json = nlohmann::ordered_json;

std::string NameForPeople(const std::string& arm) {
  const std::map<std::string, std::string> names = {
      {"auto", "prewal"},
      {"preload", "prewal"},
      {"zeros", "prewal (zeros)"},
      {"fallocate", "prewal (fallocate)"},
      {"sparse", "prewal (sparse)"},
      {"prealloc", "prewal (prealloc)"},
      {"off", "prewal (off)"},
      {"floor", "bare overwrite"},
      {"recycled_warm", "recycling"},
      {"recycled_cold", "recycling (cold)"}};
  const auto found = names.find(arm);
  return found == names.end() ? arm : found->second;
}

Result::Entry ReadEntry(const Json& arm) {
  const Json& rate = arm.at("commits_per_second");
  const Json& gain = rate.at("gain");
  return {NameForPeople(arm.at("name")),
          rate.at("median"),
          {{gain.at("ratio"), gain.at("low"), gain.at("high")},
           gain.at("significant")},
          arm.at("presized_share").at("median") > 0};
}

Result::Case ReadCase(const Json& experiment) {
  const Json& arms = experiment.at("arms");
  Result::Case result;
  result.title = experiment.at("title");
  result.is_in_sweep = experiment.at("flush_bytes") != 0;
  result.counts_commits = experiment.value("unit", "commits") == "commits";
  result.repetitions = arms.at(0).at("commits_per_second").at("samples").size();
  result.stock_per_second = ReadEntry(arms.at(0)).per_second;
  result.noise = ReadEntry(arms.at(1)).gain.ratio;
  for (size_t i = 2; i < arms.size(); ++i) {
    result.entries.push_back(ReadEntry(arms[i]));
  }
  return result;
}

}  // namespace

const Result::Entry* Result::Case::Find(const std::string& name) const {
  for (const Entry& entry : entries) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

Result ReadResult(const Json& json) {
  const auto text = [&](const char* key) -> std::string {
    return json.at(key);
  };
  Result result;
  result.versions = text("engine") + ", prewal " + text("prewal");
  result.lacks_journal = json.value("lacks_journal", false);
  result.machine = text("file_system") +
                   (result.lacks_journal ? " without a journal" : "") + ", " +
                   text("kernel") + ", " + json.at("cores").dump() + " cores";
  if (const std::string processor = json.value("processor", "");
      !processor.empty()) {
    result.machine += " of " + processor;
  }
  result.load = json.value("load", "");
  result.why_not_here = json.value("why_not_here", "");
  for (const Json& experiment : json.at("experiments")) {
    for (const auto& entry :
         result.cases.emplace_back(ReadCase(experiment)).entries) {
      if (std::count(result.names.begin(), result.names.end(), entry.name) ==
          0) {
        result.names.push_back(entry.name);
      }
    }
  }
  if (result.cases.empty()) throw std::runtime_error("nothing was measured");
  return result;
}

}  // namespace prewal::bench
