#include "db_bench_ext/harness/chart.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>

#include "tools/measure/report.h"

namespace prewal::bench {
namespace {

constexpr double kLeft = 60;
constexpr double kRight = 620;
constexpr double kTop = 50;
constexpr double kBottom = 330;

// Told apart with any kind of colour vision.
constexpr const char* kColours[] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                    "#d55e00", "#56b4e9", "#555555", "#b0a000"};

// Gain by flush size.
using Series = std::map<uint64_t, Ratio>;

class Canvas {
 public:
  Canvas(const std::set<uint64_t>& sizes, double max_gain)
      : log_min_(std::log(*sizes.begin()) - 0.3),
        log_max_(std::log(*sizes.rbegin()) + 0.3),
        max_gain_(max_gain) {
    svg_ << "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='390' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='760' height='390' fill='white'/>\n";
  }

  double X(uint64_t bytes) const {
    return kLeft + (kRight - kLeft) * (std::log(bytes) - log_min_) /
                       (log_max_ - log_min_);
  }
  double Y(double gain) const {
    return kBottom - (kBottom - kTop) * std::min(gain / max_gain_, 1.0);
  }

  void Line(double x1, double y1, double x2, double y2, const char* colour,
            double width) {
    svg_ << "<path d='M" << Fixed(x1, 1) << ' ' << Fixed(y1, 1) << 'L'
         << Fixed(x2, 1) << ' ' << Fixed(y2, 1) << "' stroke='" << colour
         << "' stroke-width='" << width << "' stroke-linecap='round'/>\n";
  }
  void Text(double x, double y, const char* anchor, const std::string& text) {
    svg_ << "<text x='" << Fixed(x, 1) << "' y='" << Fixed(y, 1)
         << "' text-anchor='" << anchor << "'>" << text << "</text>\n";
  }

  std::string Finish() const { return svg_.str() + "</svg>\n"; }

 private:
  double log_min_;
  double log_max_;
  double max_gain_;
  std::ostringstream svg_;
};

void DrawAxes(const std::set<uint64_t>& sizes, int max_gain, Canvas* canvas) {
  for (int gain = 0; gain <= max_gain; gain += 1 + max_gain / 10) {
    const double y = canvas->Y(gain);
    canvas->Line(kLeft, y, kRight, y, gain == 1 ? "black" : "#dddddd", 1);
    canvas->Text(kLeft - 8, y + 4, "end", std::to_string(gain) + "x");
  }
  double labelled_x = 0;
  for (const uint64_t bytes : sizes) {
    const double x = canvas->X(bytes);
    canvas->Line(x, kBottom, x, kBottom + 5, "#888888", 1);
    if (x - labelled_x < 44) continue;
    canvas->Text(x, kBottom + 20, "middle", ReadableSize(bytes));
    labelled_x = x;
  }
  canvas->Text((kLeft + kRight) / 2, kBottom + 45, "middle",
               "bytes per commit");
}

void DrawSeries(const Series& series, const char* colour, Canvas* canvas) {
  for (auto point = series.begin(); point != series.end(); ++point) {
    const auto& [bytes, gain] = *point;
    const double x = canvas->X(bytes);
    const double y = canvas->Y(gain.value);
    canvas->Line(x, canvas->Y(gain.low), x, canvas->Y(gain.high), colour, 1);
    canvas->Line(x, y, x, y, colour, 7);
    if (const auto next = std::next(point); next != series.end()) {
      canvas->Line(x, y, canvas->X(next->first), canvas->Y(next->second.value),
                   colour, 2);
    }
  }
}

}  // namespace

std::string DrawChart(const std::vector<Experiment>& experiments,
                      const std::string& title) {
  std::map<std::string, Series> series_by_arm;
  std::set<uint64_t> sizes;
  double max_gain = 2;
  for (const Experiment& experiment : experiments) {
    if (experiment.flush_bytes == 0) continue;
    sizes.insert(experiment.flush_bytes);
    for (size_t i = 2; i < experiment.arms.size(); ++i) {
      const ArmResult& arm = experiment.arms[i];
      const Gain gain = experiment.GainOver(experiment.arms[0], arm,
                                            &Sample::commits_per_second);
      series_by_arm[arm.name][experiment.flush_bytes] = gain.ratio;
      max_gain = std::max(max_gain, std::ceil(gain.ratio.value + 0.2));
    }
  }
  if (sizes.empty()) throw std::runtime_error("a chart needs a sweep of sizes");

  Canvas canvas(sizes, max_gain);
  canvas.Text(kLeft, 26, "start", "Commits per second over stock's: " + title);
  DrawAxes(sizes, static_cast<int>(max_gain), &canvas);
  size_t index = 0;
  for (const auto& [name, series] : series_by_arm) {
    const char* colour = kColours[index % std::size(kColours)];
    const double y = kTop + 20 * static_cast<double>(index++);
    DrawSeries(series, colour, &canvas);
    canvas.Line(kRight + 14, y, kRight + 30, y, colour, 3);
    canvas.Text(kRight + 36, y + 4, "start", name);
  }
  return canvas.Finish();
}

}  // namespace prewal::bench
