#include "db_bench_ext/harness/summary.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "tools/measure/report.h"

namespace prewal::bench {
namespace {

constexpr int kRateWidth = 11;
constexpr int kGainWidth = 7;

// With this much, it takes a large gain to stand out.
constexpr double kHighNoise = 0.3;

double NoiseOf(const Result::Case& row) {
  return std::max(row.noise.high - 1, 1 - row.noise.low);
}

}  // namespace

std::string VerdictOn(const Result& result) {
  if (result.names.empty()) return "Only stock was measured.";
  const std::string& name = result.names[0];
  if (name == "prewal" && !result.why_not_here.empty()) {
    return "prewal leaves the WAL alone here, since " + result.why_not_here +
           ".";
  }
  bool was_presized = false;
  int judged = 0;
  int wins = 0;
  double best_gain = 0;
  std::string best_title;
  std::string losses;
  for (const Result::Case& row : result.cases) {
    const Result::Entry* entry = row.Find(name);
    if (entry == nullptr || !row.counts_commits ||
        row.repetitions < kMinRepetitions)
      continue;
    ++judged;
    was_presized = was_presized || entry->was_presized;
    const double gain = entry->gain.ratio.value;
    if (!entry->gain.is_significant) continue;
    if (gain < 1) {
      losses += (losses.empty() ? "" : " and ") + Fixed(gain, 2) + "x at " +
                row.title;
      continue;
    }
    ++wins;
    if (gain > best_gain) best_title = row.title;
    best_gain = std::max(best_gain, gain);
  }
  if (judged == 0) {
    return "There is no verdict without " + std::to_string(kMinRepetitions) +
           " repetitions of a load that commits.";
  }
  if (name == "prewal" && !was_presized && losses.empty()) {
    return "prewal did not pre-size the WAL in these cases, so any difference "
           "is chance.";
  }
  const std::string slower = "slower than stock (" + losses + ").";
  if (wins == 0) {
    return name + (losses.empty() ? " makes no clear difference here."
                                  : " gains nothing here, and is " + slower);
  }
  if (judged == 1)
    return name + " commits " + Fixed(best_gain, 1) +
           " times as fast as stock here.";
  return name + " is faster in " + std::to_string(wins) + " of " +
         std::to_string(judged) + " cases, up to " + Fixed(best_gain, 1) +
         " times (" + best_title + "), " +
         (losses.empty() ? "and slower in none." : "but also " + slower);
}

std::string Summarize(const Result& result) {
  const std::string heading = "Commits per second";
  size_t title_width = heading.size();
  for (const Result::Case& row : result.cases) {
    title_width = std::max(title_width, row.title.size());
  }
  const auto width_of = [](const std::string& name) {
    return std::setw(std::max(kRateWidth, static_cast<int>(name.size()) + 2));
  };
  std::ostringstream out;
  const auto begin_row = [&](const std::string& title,
                             const std::string& stock) {
    out << '\n'
        << title << std::string(title_width - title.size(), ' ')
        << std::setw(kRateWidth) << stock;
  };
  out << result.versions << '\n' << result.machine << '\n';
  if (!result.load.empty()) out << result.load << '\n';
  begin_row(heading, "stock");
  for (const std::string& name : result.names) {
    out << width_of(name) << name << std::setw(kGainWidth) << "gain";
  }
  out << std::setw(kGainWidth + 1) << "noise";
  size_t unclear_cases = 0;
  for (const Result::Case& row : result.cases) {
    begin_row(row.title, Fixed(row.stock_per_second, 0));
    const bool is_judged = row.repetitions >= kMinRepetitions;
    if (!is_judged || NoiseOf(row) > kHighNoise) ++unclear_cases;
    for (const std::string& name : result.names) {
      const Result::Entry* entry = row.Find(name);
      std::string gain = "-";
      if (entry != nullptr && is_judged) {
        gain = entry->gain.is_significant ? FormatGain(entry->gain) : "none";
      }
      out << width_of(name)
          << (entry != nullptr ? Fixed(entry->per_second, 0) : "-")
          << std::setw(kGainWidth) << gain;
    }
    out << std::setw(kGainWidth + 1)
        << (is_judged ? Fixed(100 * NoiseOf(row), 0) + "%" : "-");
  }
  out << "\n\nThe gain is the median of the ratios to stock within each round, "
         "or \"none\" if\n"
         "it cannot be told from the noise, which is how far stock may differ "
         "from itself.\n";
  if (2 * unclear_cases >= result.cases.size()) {
    out << "There was much noise, or too few runs. Try --repetitions=15 on a "
           "quiet disk.\n";
  }
  if (result.lacks_journal) {
    out << "This ext4 has no journal, so stock's syncs are already cheaper "
           "here.\n"
           "Most servers have one. Measure on the disk that holds your WALs.\n";
  }
  out << "\nVerdict: " << VerdictOn(result) << '\n';
  return out.str();
}

}  // namespace prewal::bench
