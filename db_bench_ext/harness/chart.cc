#include "db_bench_ext/harness/chart.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "db_bench_ext/harness/summary.h"
#include "tools/measure/report.h"

namespace prewal::bench {
namespace {

// In pixels.
constexpr double kMargin = 20;
constexpr double kLeft = 90;
constexpr double kMinPlotWidth = 660;
constexpr double kMinCaseWidth = 90;
constexpr double kPlotHeight = 270;
constexpr double kLineHeight = 17;
constexpr double kLetterWidth = 6.8;  // A generous mean, at the usual size.

// Told apart with any kind of colour vision.
constexpr const char* kColours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                    "#e69f00", "#56b4e9", "#b0a000"};
constexpr char kStockColour[] = "#333333";
constexpr char kNoiseColour[] = "#d0d0d0";

std::string Escaped(const std::string& text) {
  std::string escaped;
  for (const unsigned char letter : text) {
    if (letter == '&') {
      escaped += "&amp;";
    } else if (letter == '<' || letter == '>') {
      escaped += letter == '<' ? "&lt;" : "&gt;";
    } else {
      escaped += static_cast<char>(std::max<unsigned char>(letter, ' '));
    }
  }
  return escaped;
}

class Canvas {
 public:
  void Line(double x1, double y1, double x2, double y2, const char* colour,
            double width) {
    svg_ << "<path d='M" << Fixed(x1, 1) << ' ' << Fixed(y1, 1) << 'L'
         << Fixed(x2, 1) << ' ' << Fixed(y2, 1) << "' stroke='" << colour
         << "' stroke-width='" << width << "'/>\n";
  }

  void Dot(double x, double y, const char* colour, bool is_filled) {
    svg_ << "<circle cx='" << Fixed(x, 1) << "' cy='" << Fixed(y, 1)
         << "' r='4' stroke-width='2' stroke='" << colour << "' fill='"
         << (is_filled ? colour : "white") << "'/>\n";
  }

  void Text(double x, double y, const std::string& style,
            const std::string& text) {
    svg_ << "<text x='" << Fixed(x, 1) << "' y='" << Fixed(y, 1) << "' "
         << style << '>' << Escaped(text) << "</text>\n";
  }

  // Breaks `text` into lines that fit `width`. Returns the y of the next line.
  double Paragraph(double x, double y, double width, const std::string& style,
                   const std::string& text) {
    std::istringstream words(text);
    std::string line;
    const auto end_line = [&] {
      if (line.empty()) return;
      Text(x, y, style, std::exchange(line, ""));
      y += kLineHeight;
    };
    for (std::string word; words >> word;
         line += line.empty() ? word : " " + word) {
      if (static_cast<double>(line.size() + word.size()) * kLetterWidth > width)
        end_line();
    }
    end_line();
    return y;
  }

  std::string Finish(double width, double height) const {
    const std::string size =
        "width='" + Fixed(width, 0) + "' height='" + Fixed(height, 0) + "'";
    return "<svg xmlns='http://www.w3.org/2000/svg' " + size +
           " font-family='sans-serif' font-size='12'>\n<rect " + size +
           " fill='white'/>\n" + svg_.str() + "</svg>\n";
  }

 private:
  std::ostringstream svg_;
};

// Where the cases and the gains lie.
struct Plot {
  double top;
  double width;
  double case_width;
  double max_gain;

  double X(size_t index) const {
    return kLeft + case_width * (static_cast<double>(index) + 0.5);
  }
  double Y(double gain) const {
    return top + kPlotHeight * (1 - std::clamp(gain / max_gain, 0.0, 1.0));
  }
};

constexpr char kCentred[] = "text-anchor='middle'";
constexpr char kRightAligned[] = "text-anchor='end'";

// Returns the y below the labels.
double DrawAxesAndStock(const Result& result, const Plot& plot,
                        Canvas* canvas) {
  const double step = plot.max_gain <= 4 ? 0.5 : std::ceil(plot.max_gain / 8);
  for (int tick = 0; tick <= plot.max_gain / step; ++tick) {
    const double y = plot.Y(tick * step);
    canvas->Line(kLeft, y, kLeft + plot.width, y, "#e8e8e8", 1);
    canvas->Text(kLeft - 8, y + 4, kRightAligned, Fixed(tick * step, 1) + "x");
  }
  const double rates_y = plot.Y(0) + kLineHeight;
  canvas->Text(kLeft - 8, rates_y,
               std::string("fill='#666666' ") + kRightAligned, "stock's rate");
  double bottom = 0;
  for (size_t i = 0; i < result.cases.size(); ++i) {
    const Result::Case& row = result.cases[i];
    const double x = plot.X(i);
    canvas->Line(x, plot.Y(row.noise.low), x, plot.Y(row.noise.high),
                 kNoiseColour, 36);
    canvas->Text(x, rates_y, std::string("fill='#666666' ") + kCentred,
                 Fixed(row.stock_per_second, 0) + "/s");
    double y = rates_y + kLineHeight;
    std::istringstream parts(row.title);
    for (std::string part; std::getline(parts, part, ',');) {
      y = canvas->Paragraph(x, y, plot.case_width, kCentred, part);
    }
    bottom = std::max(bottom, y);
  }
  canvas->Line(kLeft, plot.Y(1), kLeft + plot.width, plot.Y(1), kStockColour,
               2);
  return bottom;
}

void DrawEntries(const Result& result, size_t index, const Plot& plot,
                 Canvas* canvas) {
  const char* colour = kColours[index % std::size(kColours)];
  const std::string& name = result.names[index];
  // Later entries stand a little to the left, clear of the first's figures.
  const double shift = -7.0 * static_cast<double>(index);
  for (size_t i = 0; i < result.cases.size(); ++i) {
    const Result::Entry* entry = result.cases[i].Find(name);
    if (entry == nullptr) continue;
    const Ratio& gain = entry->gain.ratio;
    const double x = plot.X(i) + shift;
    const double y = plot.Y(gain.value);
    const bool goes_on = i + 1 < result.cases.size() &&
                         result.cases[i].is_in_sweep &&
                         result.cases[i + 1].is_in_sweep;
    if (const Result::Entry* next =
            goes_on ? result.cases[i + 1].Find(name) : nullptr) {
      canvas->Line(x, y, x + plot.case_width, plot.Y(next->gain.ratio.value),
                   colour, 2);
    }
    canvas->Line(x, plot.Y(gain.low), x, plot.Y(gain.high), colour, 1);
    canvas->Dot(x, y, colour, entry->gain.is_significant);
    if (index > 0 || !entry->gain.is_significant) continue;
    canvas->Text(x + 8, y + (gain.value < 1 ? 18 : -8),
                 std::string("font-weight='bold' fill='") + colour + "'",
                 Fixed(gain.value, 2) + "x");
  }
}

// Returns the y below it.
double DrawLegend(const Result& result, double y, double width,
                  Canvas* canvas) {
  double x = kLeft;
  const auto add = [&](const std::string& name, const char* colour,
                       double thickness) {
    const double item_width =
        44 + kLetterWidth * static_cast<double>(name.size());
    if (x + item_width > width) {
      x = kLeft;
      y += kLineHeight;
    }
    canvas->Line(x, y - 4, x + 20, y - 4, colour, thickness);
    canvas->Text(x + 26, y, "", name);
    x += item_width;
  };
  for (size_t i = 0; i < result.names.size(); ++i) {
    add(result.names[i], kColours[i % std::size(kColours)], 3);
  }
  add("stock", kStockColour, 3);
  add("noise (stock against itself)", kNoiseColour, 12);
  return y + kLineHeight;
}

}  // namespace

std::string DrawChart(const Result& result) {
  const auto cases = static_cast<double>(result.cases.size());
  const double plot_width = std::max(kMinPlotWidth, kMinCaseWidth * cases);
  const double width = kLeft + plot_width + kMargin;
  const double text_width = width - 2 * kMargin;
  double max_gain = 1.5;
  size_t repetitions = result.cases[0].repetitions;
  for (const Result::Case& row : result.cases) {
    repetitions = std::min(repetitions, row.repetitions);
    for (const Result::Entry& entry : row.entries) {
      max_gain =
          std::max(max_gain, std::ceil(2 * entry.gain.ratio.value + 0.6) / 2);
    }
  }

  Canvas canvas;
  canvas.Text(kMargin, 30, "font-size='17' font-weight='bold'",
              "Commits per second, as a multiple of stock's");
  double y = canvas.Paragraph(kMargin, 52, text_width, "", VerdictOn(result));
  y = DrawLegend(result, y + 12, width, &canvas);
  const Plot plot = {y, plot_width, plot_width / cases, max_gain};
  y = DrawAxesAndStock(result, plot, &canvas) + 10;
  for (size_t i = result.names.size(); i-- > 0;)
    DrawEntries(result, i, plot, &canvas);
  for (const std::string& note :
       {result.versions, result.machine, result.load,
        "Medians of " + std::to_string(repetitions) +
            " or more runs in random order, with 95% intervals. A hollow dot "
            "cannot be told from noise."}) {
    y = canvas.Paragraph(kMargin, y, text_width, "fill='#666666'", note);
  }
  return canvas.Finish(width, y);
}

}  // namespace prewal::bench
