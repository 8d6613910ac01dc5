#ifndef PREWAL_TOOLS_MEASURE_REPORT_H_
#define PREWAL_TOOLS_MEASURE_REPORT_H_

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tools/measure/experiment.h"

namespace prewal::bench {

std::string Fixed(double value, int decimals);

// Rounded for people: "100 B", "2.5 KB", "4 MB". The units are binary.
std::string ReadableSize(double bytes);

// "2.91x", or "noise".
std::string FormatGain(const Gain& gain);

// One row for each arm: the medians, and the gains over the first arm.
std::string FormatTable(const Experiment& experiment);

// Every sample and interval, with the kernel and the file system. `engine`
// names what was measured, with its version.
nlohmann::ordered_json ToJson(const std::vector<Experiment>& experiments,
                              const std::string& directory,
                              const std::string& engine);

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_MEASURE_REPORT_H_
