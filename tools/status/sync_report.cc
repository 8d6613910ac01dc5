#include "tools/status/sync_report.h"

#include <cmath>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>

#include "env/core/os/kernel.h"
#include "tools/common/process_stats.h"

namespace prewal::tools {
namespace {

std::string Decimal(double value, int digits) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(digits) << value;
  return text.str();
}

// What the syncs of one kind did between the two copies.
struct KindSummary {
  double count = 0;
  double median_micros = 0;  // 0 if there is none.
  std::string median_text;
};

// Also adds the JSON fields whose names start with `kind`.
KindSummary Summarize(const core::SyncTimes& earlier,
                      const core::SyncTimes& now, const std::string& kind,
                      const std::string& label, Json* json) {
  const uint64_t total = now.count;
  (*json)[kind + "_syncs"] = total;
  const std::optional<uint64_t> median = MedianMicros(earlier, now);
  if (!median) return {0, 0, "none yet " + label};

  const uint64_t now_nanos = core::kernel().NowNanos();
  const uint64_t age_seconds =
      (now_nanos - std::min<uint64_t>(now.last_nanos, now_nanos)) /
      core::kSecondNanos;
  (*json)[kind + "_median_micros"] = *median;
  (*json)[kind + "_median_age_seconds"] = age_seconds;
  std::string text = std::to_string(*median) + " us " + label;
  if (age_seconds >= 2) text += " (" + std::to_string(age_seconds) + " s ago)";
  return {static_cast<double>(total - std::min<uint64_t>(earlier.count, total)),
          static_cast<double>(*median), text};
}

}  // namespace

void ReportSyncs(const core::StatsBlock& earlier, const core::StatsBlock& now,
                 uint64_t apart_nanos, Words* lines, Json* json) {
  const KindSummary presized = Summarize(earlier.presized, now.presized,
                                         "presized", "with pre-sizing", json);
  const KindSummary plain =
      Summarize(earlier.plain, now.plain, "plain", "without", json);

  const double all = presized.count + plain.count;
  const double rate =
      all * core::kSecondNanos / static_cast<double>(apart_nanos);
  (*json)["syncs_per_second"] = std::round(rate * 10) / 10;
  if (all > 0) {
    (*json)["presized_share"] = presized.count / all;
    lines->push_back("  syncs:   " + Decimal(rate, 0) + " a second, " +
                     Decimal(100 * presized.count / all, 1) +
                     "% of them pre-sized");
  } else {
    lines->emplace_back(
        "  syncs:   none passed through prewal in the last second");
  }

  lines->push_back("  median:  WAL sync " + presized.median_text + ", " +
                   plain.median_text);
  if (presized.median_micros == 0 || plain.median_micros == 0) return;
  const double gain = plain.median_micros / presized.median_micros;
  (*json)["gain"] = std::round(100 * gain) / 100;
  lines->back() += ": " + Decimal(gain, 1) + " times as fast";

  const double saved = plain.median_micros - presized.median_micros;
  (*json)["saved_micros_per_commit"] = std::llround(saved);
  lines->push_back((saved < 0 ? "  costs:   " : "  saves:   ") +
                   Decimal(std::abs(saved), 0) +
                   " us for each commit whose WAL sync is pre-sized");
  lines->emplace_back(
      "           The rest of a commit, such as a binlog's sync, is no "
      "faster.");
}

}  // namespace prewal::tools
